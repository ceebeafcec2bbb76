//! Answers a library's checks by compiling and linking samples. None is run, so they work in a cross build.

use std::sync::atomic::{AtomicUsize, Ordering};

use kernwright_probes::{Compiler, Machine, Result, Sample, Trial};

use super::files::Files;
use crate::manifest::checks::{Check, Subject};

const ALIGN_OF: &str = "#if defined(_MSC_VER)\n#define KERNWRIGHT_ALIGN_OF(...) __alignof(__VA_ARGS__)\n\
    #elif defined(__cplusplus)\n#define KERNWRIGHT_ALIGN_OF(...) alignof(__VA_ARGS__)\n\
    #else\n#define KERNWRIGHT_ALIGN_OF(...) _Alignof(__VA_ARGS__)\n#endif\n";
const EMPTY_PROGRAM: &str = "int main(void) { return 0; }\n";

/// The macro's value if a check holds: 1, or the number that it asked for.
pub(super) type Answer = Option<i64>;

/// One check, ready to be asked.
pub(super) struct Question<'a> {
    pub check: &'a Check,
    pub compiler: Compiler,
}

/// The answer that `KERNWRIGHT_CHECK_NAME` gives in the compiler's place, if it is set.
pub(super) fn declared(check: &Check, machine: &Machine) -> Result<Option<Answer>> {
    let variable = format!("KERNWRIGHT_CHECK_{}", check.name);
    let is_number = matches!(check.subject, Subject::Number(_));
    let Some(text) = machine.env(&variable) else {
        if is_number && machine.is_fixture() && !machine.is_docs_rs() {
            let help = format!("declare it, as in `.var(\"{variable}\", \"8\")`");
            return Err(check.place.error("a fixture cannot find this number").help(help));
        }
        return Ok(None);
    };
    match (text.as_str(), text.parse::<i64>()) {
        ("no" | "false", _) => Ok(Some(None)),
        (_, Ok(number)) if is_number => Ok(Some(Some(number))),
        ("0", _) => Ok(Some(None)),
        ("yes" | "true" | "1", _) if !is_number => Ok(Some(Some(1))),
        _ => {
            let help = if is_number { "set it to a number, or to `no`" } else { "set it to `yes` or `no`" };
            Err(check.place.error(format!("{variable} is {text:?}")).help(help))
        }
    }
}

/// Asks several at once. The answers are in the order of `questions`.
pub(super) fn ask_all(questions: &[Question], files: Files) -> Result<Vec<Answer>> {
    let machine = files.machine;
    let cpus = || std::thread::available_parallelism().map_or(1, usize::from);
    let jobs = machine.env("NUM_JOBS").and_then(|jobs| jobs.parse().ok()).unwrap_or_else(cpus);
    let answers: Vec<std::sync::OnceLock<Result<Answer>>> = questions.iter().map(|_| Default::default()).collect();
    let next = AtomicUsize::new(0);
    let work = || {
        loop {
            let index = next.fetch_add(1, Ordering::Relaxed);
            let Some(question) = questions.get(index) else { return };
            answers[index].get_or_init(|| question.ask(files));
        }
    };
    std::thread::scope(|scope| {
        for _ in 1..jobs.min(questions.len()) {
            scope.spawn(work);
        }
        work();
    });
    answers.into_iter().map(|answer| answer.into_inner().expect("every question was asked")).collect()
}

impl Question<'_> {
    fn ask(&self, files: Files) -> Result<Answer> {
        let (source, machine) = (self.source(files)?, files.machine);
        let ask = || {
            let holds = match &self.check.subject {
                Subject::Number(expression) => return self.number(&source, expression, machine),
                Subject::Function(_) | Subject::File { links: true, .. } => self.links(&source, machine)?,
                _ => self.compiles(&source, machine)?,
            };
            Ok(if holds { Some(1) } else { None })
        };
        // Nothing tracks which file a library's name leads to.
        if !self.check.link.is_empty() {
            return ask();
        }
        let as_text = || Ok(ask()?.map_or("no".to_owned(), |number| number.to_string()));
        let question = format!("{:?}", self.check.subject);
        Ok(self.sample(&source).remember(machine, &question, &as_text)?.parse().ok())
    }

    fn sample<'a>(&'a self, source: &'a str) -> Sample<'a> {
        Sample { compiler: &self.compiler, extension: if self.check.is_cxx { "cpp" } else { "c" }, source }
    }

    fn source(&self, files: Files) -> Result<String> {
        let check = self.check;
        let mut text = String::new();
        if check.headers.is_empty() && matches!(check.subject, Subject::Type(_) | Subject::Number(_)) {
            text += "#include <stddef.h>\n#include <stdint.h>\n";
            text += "#if defined(__has_include)\n#if __has_include(<sys/types.h>)\n#include <sys/types.h>\n#endif\n#endif\n";
        }
        for header in &check.headers {
            text += &format!("#include <{header}>\n");
        }
        text += &match &check.subject {
            Subject::Nothing => EMPTY_PROGRAM.to_owned(),
            // The declaration is only there to name the symbol.
            Subject::Function(name) if check.headers.is_empty() => format!(
                "#ifdef __cplusplus\nextern \"C\"\n#endif\nchar {name}(void);\n\
                 int main(void) {{ char (*volatile pointer)(void) = {name}; return !pointer; }}\n"
            ),
            Subject::Function(name) => format!(
                "int main(void) {{\n#ifndef {name}\nvoid (*volatile pointer)(void) = (void (*)(void))&{name};\n\
                 return !pointer;\n#endif\n}}\n"
            ),
            Subject::Symbol(name) => {
                format!("int main(void) {{\n#ifndef {name}\n(void){name};\n#endif\nreturn 0; }}\n")
            }
            // `sizeof` alone would take a variable too.
            Subject::Type(name) => format!("int main(void) {{ return !sizeof({name}) + !sizeof({name} *); }}\n"),
            Subject::Member { record, field } => {
                format!("int main(void) {{ static {record} value; (void)value.{field}; return 0; }}\n")
            }
            Subject::Number(_) => ALIGN_OF.to_owned(),
            Subject::Code(code) => format!("{code}\n"),
            Subject::File { path, .. } => {
                if !files.is_file(path) {
                    return Err(files.missing(&check.place, "file", path));
                }
                // Included, so that it finds its neighbours.
                format!("#include \"{}\"\n", files.root.join(path).display())
            }
        };
        Ok(text)
    }

    fn compiles(&self, source: &str, machine: &Machine) -> Result<bool> {
        Ok(matches!(self.sample(source).compile(machine)?, Trial::Accepted))
    }

    fn links(&self, source: &str, machine: &Machine) -> Result<bool> {
        let check = self.check;
        let link = |source: &str, libraries: &[String]| {
            let sample = self.sample(source);
            match machine.try_link(sample.compiler, &[], sample.extension, source, libraries) {
                // There is no linker at all.
                Err(error) if error.headline().contains("could not start") => {
                    Ok(Trial::Rejected { message: error.details().join("\n") })
                }
                trial => trial,
            }
        };
        let spell =
            |name: &String| if self.compiler.is_like_msvc() { format!("{name}.lib") } else { format!("-l{name}") };
        let mut libraries: Vec<String> = check.link.iter().map(spell).collect();
        // Every Rust program for such a system links the maths library.
        if matches!(machine.platform().os.as_str(), "linux" | "android" | "freebsd" | "netbsd" | "openbsd") {
            libraries.push("-lm".to_owned());
        }
        if matches!(link(source, &libraries)?, Trial::Accepted) {
            return Ok(true);
        }
        // Many cross compilers have headers and no libraries, and would say no to everything.
        let Trial::Rejected { message } = link(EMPTY_PROGRAM, &[])? else { return Ok(false) };
        if matches!(check.subject, Subject::Function(_)) && !check.headers.is_empty() {
            return self.compiles(source, machine);
        }
        let help = format!("give a `function` its `header`, or set KERNWRIGHT_CHECK_{} to `yes` or `no`", check.name);
        Err(check.place.error("the target's C compiler cannot link a program").detail(message).help(help))
    }

    /// Finds a constant's value by asking whether comparisons compile.
    fn number(&self, start: &str, expression: &str, machine: &Machine) -> Result<Answer> {
        let holds = |comparison: String| {
            let test = format!("extern char holds[((long long)({expression}) {comparison}) ? 1 : -1];\n");
            self.compiles(&format!("{start}{test}"), machine)
        };
        for usual in [8, 4] {
            if holds(format!("== {usual}"))? {
                return Ok(Some(usual));
            }
        }
        let is_negative = !holds(">= 0".to_owned())?;
        if is_negative && !holds("< 0".to_owned())? {
            return Ok(None);
        }
        // The search is for the least `distance` that is no nearer to 0 than the value.
        let at = |distance: i64| if is_negative { -1 - distance } else { distance };
        let is_within = |distance: i64| {
            holds(if is_negative { format!(">= -1 - {distance}LL") } else { format!("<= {distance}LL") })
        };
        let (mut low, mut high): (i64, i64) = (0, 3);
        while high < i64::MAX && !is_within(high)? {
            (low, high) = (high + 1, high.saturating_mul(8));
        }
        while low < high {
            let middle = low + (high - low) / 2;
            if is_within(middle)? {
                high = middle;
            } else {
                low = middle + 1;
            }
        }
        Ok(Some(at(low)))
    }
}
