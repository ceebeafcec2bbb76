//! Settles every condition, and turns checks and templates into plain options. The rest of planning sees none of them.

use std::collections::HashMap;

use kernwright_probes::{Directive, Machine, Result};

use super::checks::{self, Answer, Question};
use super::context::Context;
use super::draft::Draft;
use super::sdk::Sdks;
use super::toolchain::{self, Attempt, Owner};
use crate::generate::template::{self, Setting, Unknown};
use crate::manifest::Manifest;
use crate::manifest::checks::{Check, Template};
use crate::manifest::library::LibrarySpec;
use crate::manifest::source::{Gate, Options, SourceSpec};
use crate::manifest::syntax::cfg::Fact;
use crate::manifest::syntax::names;
use crate::model::SourceKind;

/// Under `OUT_DIR`, with a folder for each library.
const TEMPLATE_FOLDER: &str = "templates";

/// Settles `has_NAME` in `gate` by the SDKs so far. Its checks must be among `checks`, where it may have any.
pub(super) fn settle_gate(gate: &mut Gate, sdks: &Sdks, checks: Option<&[&str]>) -> Result<()> {
    gate.settle(&|fact| match fact {
        Fact::Sdk(name) => sdks.was_found(name),
        Fact::Check(_) => None,
    });
    let Some((_, place)) = &gate.when else { return Ok(()) };
    for fact in gate.facts() {
        return Err(match (fact, checks) {
            (Fact::Check(name), Some(known)) if known.contains(&name.as_str()) => continue,
            (Fact::Check(name), Some(known)) => {
                place.error(format!("the library has no check `{name}`")).help(names::suggest(name, known))
            }
            (Fact::Check(_), None) => {
                let help =
                    "a check belongs to its library's sources, options and bindings; another check cannot name it";
                place.error("no check is known here").help(help)
            }
            (Fact::Sdk(name), _) => {
                let help = format!("add `[sdk.{name}]`, above any SDK whose condition names it");
                place.error(format!("the manifest has no SDK `{name}`")).help(help)
            }
        });
    }
    Ok(())
}

impl Sdks {
    /// `None` if the manifest has no SDK of this name.
    pub(super) fn was_found(&self, name: &str) -> Option<bool> {
        let cfg = format!("has_{}", name.to_lowercase());
        if !self.directives.contains(&Directive::CheckCfg(format!("cfg({cfg})"))) {
            return None;
        }
        Some(self.directives.contains(&Directive::Cfg(cfg)))
    }
}

/// `original`, with what is known of the SDKs put into its conditions.
pub(super) fn with_sdks(original: &Manifest, sdks: &Sdks, machine: &Machine) -> Result<Manifest> {
    let mut manifest = original.clone();
    let mut checks: HashMap<&str, Vec<&str>> = HashMap::new();
    for library in &original.libraries {
        checks.insert(&library.name, library.configuration.checks.iter().map(|check| check.name.as_str()).collect());
    }
    for mut part in manifest.parts() {
        let known = part.library.map(|library| checks[library].as_slice());
        for gate in part.gates() {
            settle_gate(gate, sdks, known)?;
        }
    }
    for (library, before) in manifest.libraries.iter_mut().zip(&original.libraries) {
        let mut without_sdks = before.gate.clone();
        without_sdks.settle(&|fact| if let Fact::Sdk(_) = fact { Some(false) } else { None });
        if without_sdks.is_open(machine) && !library.gate.is_open(machine) {
            library.replaced_by = before.gate.facts().into_iter().find_map(|fact| match fact {
                Fact::Sdk(name) if sdks.was_found(name) == Some(true) => Some(name.clone()),
                _ => None,
            });
        }
    }
    Ok(manifest)
}

/// The manifest of `context`, with its checks answered and the steps of its templates added to `draft`.
pub(super) fn finish(context: &Context, draft: &mut Draft) -> Result<Manifest> {
    let machine = context.machine;
    let mut answers: HashMap<&str, Vec<(&Check, Answer)>> = HashMap::new();
    for library in &context.manifest.libraries {
        answers.insert(&library.name, answer_checks(context, library)?);
    }
    let mut manifest = context.manifest.clone();
    for mut part in manifest.parts() {
        let own = part.library.map_or(&[][..], |library| &answers[library]);
        let holds = |name: &str| own.iter().any(|(check, answer)| check.name == name && answer.is_some());
        for gate in part.gates() {
            gate.settle(&|fact| Some(matches!(fact, Fact::Check(name) if holds(name))));
        }
        *part.options = part.options.settled(machine);
    }
    for library in manifest.libraries.iter_mut().filter(|library| library.gate.is_open(machine)) {
        let answers = &answers[library.name.as_str()];
        configure(context, draft, library, &manifest.options, answers)?;
    }
    for bindings in &mut manifest.bindings {
        let mut outer = manifest.options.clone();
        let library = manifest.libraries.iter().find(|library| bindings.library.as_ref() == Some(&library.name));
        if let Some(library) = library.filter(|library| library.replaced_by.is_none()) {
            outer = outer.then(&library.options);
        }
        for header in &mut bindings.headers {
            header.options = outer.then(&header.options);
        }
    }
    Ok(manifest)
}

fn answer_checks<'a>(context: &Context, library: &'a LibrarySpec) -> Result<Vec<(&'a Check, Answer)>> {
    let machine = context.machine;
    let mut answers: Vec<(&Check, Answer)> = Vec::new();
    if !library.gate.is_open(machine) {
        return Ok(answers);
    }
    let outer = context.manifest.options.settled(machine).then(&library.options.settled(machine));
    let (mut questions, mut positions): (Vec<Question>, Vec<usize>) = Default::default();
    for check in &library.configuration.checks {
        let mut answer: Answer = None;
        if check.gate.is_open(machine) {
            if let Some(declared) = checks::declared(check, machine)? {
                answer = declared;
            } else if let Some(question) = question(context, check, &outer)? {
                questions.push(question);
                positions.push(answers.len());
            }
        }
        answers.push((check, answer));
    }
    for (position, answer) in positions.into_iter().zip(checks::ask_all(&questions, context.files)?) {
        answers[position].1 = answer;
    }
    Ok(answers)
}

/// `None` if the check cannot hold, whatever the compiler would say of it.
fn question<'a>(context: &Context, check: &'a Check, outer: &Options) -> Result<Option<Question<'a>>> {
    let machine = context.machine;
    let isa = context.manifest.isas.iter().find(|isa| isa.name == check.isa && isa.applies_to(machine.platform()));
    let Some(isa) = isa.filter(|_| !machine.is_docs_rs()) else { return Ok(None) };
    let mut leniency = Options::default();
    // A warning is no answer. A call of an undeclared function is one, although older compilers only warn of it.
    leniency.flags.push("-Wno-error".to_owned());
    leniency.msvc_flags.push("-WX-".to_owned());
    if !check.is_cxx {
        leniency.flags.push("-Werror=implicit-function-declaration".to_owned());
        leniency.msvc_flags.push("-we4013".to_owned());
    }
    let mut options = outer.clone();
    options.flags.retain(|flag| !flag.starts_with("-Werror=") && flag != "-pedantic-errors");
    let options = options.then(&leniency).then(&check.options.settled(machine));
    context.files.require_folders(&options)?;
    let options = context.files.anchored(&options);

    let kind = if check.is_cxx { SourceKind::Cxx } else { SourceKind::C };
    let owner = if isa.is_portable() { Owner::PlainLibrary } else { Owner::DispatchingLibrary };
    let spec = SourceSpec::plain(check.name.clone(), check.place.clone());
    Ok(match toolchain::tool(context, isa, kind, &spec, &options, owner)? {
        Attempt::Built(compiler) => Some(Question { check, compiler }),
        Attempt::Dropped(_) => None,
    })
}

/// Gives `library` the macros of its checks and the folder of its templates.
fn configure(
    context: &Context,
    draft: &mut Draft,
    library: &mut LibrarySpec,
    outer: &Options,
    answers: &[(&Check, Answer)],
) -> Result<()> {
    if answers.is_empty() && library.configuration.templates.is_empty() {
        return Ok(());
    }
    draft.section(format!("configuration of {}", library.name));
    let mut found = Options::default();
    for (check, answer) in answers {
        draft.note(format!("{}: {}", check.name, answer.map_or("no".to_owned(), |number| number.to_string())));
        found.defines.extend(answer.map(|number| format!("{}={number}", check.name)));
    }
    // What the manifest says outright wins over a check.
    library.options = found.then(&library.options);

    let settings = settings(library, &outer.then(&library.options), answers);
    let folder = format!("{TEMPLATE_FOLDER}/{}", library.name);
    for template in &library.configuration.templates {
        let text = match fill(context, template, &settings) {
            Err(_) if context.machine.is_docs_rs() => continue,
            text => text?,
        };
        library.options.generated.push(draft.write(&format!("{folder}/{}", template.name), text));
    }
    if let Some(first) = library.configuration.templates.first() {
        library.options.include.insert(0, (draft.output(&folder).display().to_string(), first.place.clone()));
    }
    Ok(())
}

/// What the library's templates can name, each once.
fn settings(library: &LibrarySpec, options: &Options, answers: &[(&Check, Answer)]) -> Vec<Setting> {
    let mut settings: Vec<Setting> = Vec::new();
    let mut positions: HashMap<String, usize> = HashMap::new();
    let mut set = |name: &str, value: Option<&str>, is_macro: bool| {
        let setting = Setting { name: name.to_owned(), value: value.map(str::to_owned), is_macro };
        let position = *positions.entry(name.to_owned()).or_insert(settings.len());
        if position < settings.len() {
            settings[position] = setting;
        } else {
            settings.push(setting);
        }
    };
    for (check, _) in answers {
        set(&check.name, None, false);
    }
    for name in &options.undefines {
        set(name, None, false);
    }
    for define in &options.defines {
        let (name, value) = define.split_once('=').unwrap_or((define, "1"));
        set(name, Some(value), true);
    }
    for (name, value) in &library.configuration.values {
        set(name, value.as_deref(), false);
    }
    settings
}

fn fill(context: &Context, template: &Template, settings: &[Setting]) -> Result<Vec<u8>> {
    let Some(input) = &template.input else { return Ok(template::listing(&template.name, settings).into_bytes()) };
    if !context.files.is_file(input) {
        return Err(context.files.missing(&template.place, "file", input));
    }
    let bytes = context.files.read(input)?;
    // An old template may be in Latin-1 or the like, and keeps its bytes.
    let filled = match std::str::from_utf8(&bytes) {
        Ok(text) => template::fill(&template.name, text, settings).map(String::into_bytes),
        Err(_) => {
            let text: String = bytes.iter().copied().map(char::from).collect();
            let byte = |letter: char| u8::try_from(letter).unwrap_or(b'?');
            template::fill(&template.name, &text, settings).map(|text| text.chars().map(byte).collect())
        }
    };
    filled.map_err(|Unknown { line, name }| {
        let known: Vec<&str> = settings.iter().map(|setting| setting.name.as_str()).collect();
        let error = template.place.error(format!("{input}:{line} names `{name}`, which has no value"));
        let error = match names::nearest(&name, &known) {
            Some((near, true)) => error.help(format!("did you mean `{near}`?")),
            _ => error,
        };
        error.help(format!("give the library a check of that name, or `values = {{ {name} = \"..\" }}`"))
    })
}
