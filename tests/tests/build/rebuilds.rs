//! An incremental build equals a clean one, and compiles no more than it must.
#![cfg(unix)]

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use kernwright::{Machine, Manifest};
use kernwright_tests::{Downstream, Project, archives, files_in, run, write_script};
use proptest::prelude::*;
use proptest::strategy::ValueTree;
use proptest::test_runner::{Config, RngSeed, TestRunner};

/// Logs each compile of a source. A file beside it makes it misbehave once, after it has written half an object.
fn compiler_script(version: u32) -> String {
    format!(
        r#"here=$(dirname "$0"); previous=
for word; do [ "$previous" = -o ] && output=$word; previous=$word; done
cc -DCOMPILER={version} "$@" || exit
case "$*" in *-MD*) echo "$previous" >> "$here/log";; *) exit 0;; esac
if mv "$here/kill" "$here/done" 2>/dev/null; then truncate -s 100 "$output"; kill -9 $PPID; fi
if mv "$here/full" "$here/done" 2>/dev/null; then truncate -s 100 "$output"; echo No space left on device; exit 1; fi
if mv "$here/edit" "$here/done" 2>/dev/null; then echo 'int late = 1;' >> "$previous"; fi"#
    )
}

#[derive(Clone, Copy, Debug)]
enum Change {
    Source,
    NestedHeader,
    /// Replaced by a file from long ago, as by a package manager.
    OlderHeader,
    /// Rewritten in place with its size and time kept, which Cargo cannot see until something else reruns the script.
    DisguisedHeader,
    ToggleShadow,
    ToggleSystemShadow,
    ToggleOptionalHeader,
    ToggleSource,
    RenameSource,
    Flag,
    Variable,
    Compiler,
    Killed,
    DiskFull,
}

const CHANGES: [Change; 14] = {
    use Change::*;
    [
        Source,
        NestedHeader,
        OlderHeader,
        DisguisedHeader,
        ToggleShadow,
        ToggleSystemShadow,
        ToggleOptionalHeader,
        ToggleSource,
        RenameSource,
        Flag,
        Variable,
        Compiler,
        Killed,
        DiskFull,
    ]
};

struct Changing {
    user: Downstream,
    tools: PathBuf,
    variable: u32,
    flag: u32,
}

impl Changing {
    fn source(&self, name: &str, value: u32) {
        let includes =
            "#include <outer.h>\n#include <iso646.h>\n#if __has_include(<optional.h>)\n#include <optional.h>\n#endif";
        let optional = "#ifdef OPTIONAL\nOPTIONAL,\n#endif\n#ifdef SHADOWED\nSHADOWED,\n#endif";
        let values = format!("{value}, INNER, FLAG, VARIABLE, COMPILER,\n{optional}\n");
        self.user.file(&format!("c/{name}.c"), format!("{includes}\nint {name}[] = {{ {values} }};\n"));
    }

    fn manifest(&self) {
        let options = format!("include = ['first', 'second']\ndefines = {{ FLAG = {} }}", self.flag);
        self.user.file("kernels.toml", format!("{options}\n[library.l]\nportable = 'c/*.c'\n"));
    }

    fn toggle(&self, path: &str, text: String) {
        if fs::remove_file(self.user.root().join(path)).is_err() {
            self.user.file(path, text);
        }
    }

    fn apply(&mut self, change: Change, value: u32) {
        let (root, inner) = (self.user.root().to_owned(), format!("#define INNER {value}\n"));
        let header = root.join("second/deep/inner.h");
        let set_time = |path: &Path, time| File::options().write(true).open(path).unwrap().set_modified(time).unwrap();
        match change {
            Change::Source => self.source("a", value),
            Change::NestedHeader => fs::write(header, inner).unwrap(),
            Change::OlderHeader => {
                fs::write(root.join("new.h"), inner).unwrap();
                set_time(&root.join("new.h"), SystemTime::UNIX_EPOCH + Duration::from_secs(1 << 30));
                fs::rename(root.join("new.h"), header).unwrap();
            }
            Change::DisguisedHeader => {
                let time = header.metadata().unwrap().modified().unwrap();
                fs::write(&header, inner).unwrap();
                set_time(&header, time);
                self.manifest();
            }
            Change::ToggleShadow => self.toggle("first/deep/inner.h", inner),
            Change::ToggleSystemShadow => self.toggle("second/iso646.h", format!("#define SHADOWED {value}\n")),
            Change::ToggleOptionalHeader => self.toggle("first/optional.h", format!("#define OPTIONAL {value}\n")),
            Change::ToggleSource => self.toggle("c/extra.c", format!("int extra = {value};")),
            Change::RenameSource => {
                let (from, to) = (root.join("c/b.c"), root.join("c/renamed.c"));
                fs::rename(&from, &to).or_else(|_| fs::rename(&to, &from)).unwrap();
            }
            Change::Flag => {
                self.flag = value;
                self.manifest();
            }
            Change::Variable => self.variable = value,
            Change::Compiler => write_script(&self.tools.join("cc.sh"), &compiler_script(value)),
            Change::Killed | Change::DiskFull => {
                // A value that no build has had, so that the compiler runs.
                self.source("a", self.log_length() + 1000);
                fs::write(self.tools.join(if matches!(change, Change::Killed) { "kill" } else { "full" }), "").unwrap();
                self.cargo_build().fails();
            }
        }
    }

    fn log_length(&self) -> u32 {
        fs::metadata(self.tools.join("log")).map_or(0, |log| log.len() as u32)
    }

    fn variables(&self) -> [(&str, String); 2] {
        [("CC", self.tools.join("cc.sh").display().to_string()), ("CFLAGS", format!("-DVARIABLE={}", self.variable))]
    }

    fn cargo_build(&self) -> kernwright_tests::Outcome {
        run(self.user.command(&["build", "--message-format=json"]).envs(self.variables()))
    }

    fn incremental(&self) -> Vec<Vec<u8>> {
        let messages = self.cargo_build().succeeds().stdout;
        let script = messages.lines().rfind(|line| line.contains("build-script-executed")).unwrap();
        archives(Path::new(serde_json::from_str::<serde_json::Value>(script).unwrap()["out_dir"].as_str().unwrap()))
    }

    fn clean(&self) -> Vec<Vec<u8>> {
        let machine = self.variables().iter().fold(Machine::real(), |machine, (name, value)| machine.var(name, value));
        Manifest::read(self.user.root().join("kernels.toml"))
            .unwrap()
            .plan(&machine)
            .unwrap()
            .execute(&machine)
            .unwrap();
        archives(&machine.out_dir())
    }
}

#[test]
fn after_random_changes_cargo_builds_what_a_clean_build_would() {
    let user = Downstream::new("random_changes");
    let mut project = Changing { tools: user.root().parent().unwrap().to_owned(), user, variable: 0, flag: 0 };
    project.user.file("first/readme", "").file("second/outer.h", "#include <deep/inner.h>\n");
    project.user.file("second/deep/inner.h", "#define INNER 0\n");
    project.source("b", 0);
    for change in [Change::Source, Change::Flag, Change::Compiler] {
        project.apply(change, 0);
    }
    let mut runner = TestRunner::new(Config { rng_seed: RngSeed::Fixed(1), ..Config::default() });
    // Each change four times, in a random order. Values repeat, so that old objects come back into use.
    let steps = (Just(CHANGES.repeat(4)).prop_shuffle(), prop::collection::vec(1..6_u32, 4 * CHANGES.len()));
    let (changes, values) = steps.new_tree(&mut runner).unwrap().current();
    for (step, (change, value)) in changes.into_iter().zip(values).enumerate() {
        project.apply(change, value);
        assert!(project.incremental() == project.clean(), "step {step}, {change:?}, left a stale object");
    }
}

/// A project of three sources, two of which include a header, and a function that builds it and lists the compiles.
fn counted() -> (Project, impl Fn(&Project) -> Vec<String>) {
    let project = Project::new(&[
        ("kernels.toml", "[library.l]\nportable = 'c/*.c'"),
        ("c/h.h", "#define H 1"),
        ("c/a.c", "#include \"h.h\"\nint a = H;\n"),
        ("c/b.c", "#include \"h.h\"\nint b = H;\n"),
        ("c/c.c", "int c;\n"),
    ]);
    write_script(&project.path("cc.sh"), &compiler_script(0));
    (project, |project: &Project| {
        project.write("log", "");
        project.build_on(&project.machine().var("CC", project.path("cc.sh"))).unwrap();
        let mut compiled: Vec<_> =
            fs::read_to_string(project.path("log")).unwrap().lines().map(str::to_owned).collect();
        compiled.sort();
        compiled
    })
}

#[test]
fn only_what_changed_is_compiled() {
    let (project, build) = counted();
    assert_eq!(build(&project).len(), 3);
    project.write("c/c.c", "int c;\n");
    project.write("c/unrelated.h", "");
    assert_eq!(build(&project), [""; 0]);
    project.write("c/h.h", "#define H 2");
    assert_eq!(build(&project), ["c/a.c", "c/b.c"]);
    project.write("c/h.h", "#define H 1");
    assert_eq!(build(&project), [""; 0]);
}

#[test]
fn a_source_that_is_edited_during_its_compile_is_compiled_again() {
    let (project, build) = counted();
    build(&project);
    project.write("c/c.c", "int c = 5;\n");
    project.write("edit", "");
    assert_eq!(build(&project), ["c/c.c"]);
    assert_eq!(build(&project), ["c/c.c"]);
    assert_eq!(build(&project), [""; 0]);
}

#[test]
fn the_cache_stops_growing() {
    let (project, build) = counted();
    for value in 0..90 {
        project.write("c/c.c", format!("int c = {value};"));
        build(&project);
    }
    assert!(files_in(&project.path("out/cache"), ".o").len() < 80);
}

#[test]
fn builds_at_once_and_in_other_folders_give_the_same_archives() {
    let files = [
        ("kernels.toml", "[kernel.k]\nsignature = 'fn() -> i32'\nportable = 'c/k.c'\n[library.l]\nportable = 'c/l.c'"),
        ("c/k.c", "int k(void) { return __FILE__[0]; }"),
        ("c/l.c", "const char *l = __FILE__;"),
    ];
    let (shared, elsewhere) = (Project::new(&files), Project::new(&files));
    let build = |project: &Project| project.build_on(&project.machine().var("DEBUG", "true")).unwrap();
    std::thread::scope(|scope| {
        [&shared, &shared, &shared, &elsewhere].map(|project| scope.spawn(|| build(project))).map(drop)
    });
    assert!(archives(&shared.path("out")) == archives(&elsewhere.path("out")));
}
