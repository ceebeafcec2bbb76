//! Random edits, settings, kills and damage under Cargo, with every cache on and other builds running beside it.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use kernwright::{Machine, Manifest};
use kernwright_tests::{Downstream, Outcome, archives, run, write_script};
use proptest::prelude::*;
use proptest::strategy::ValueTree;
use proptest::test_runner::{Config, RngSeed, TestRunner};

use crate::support::{files_below, point};

/// A file beside it makes it misbehave once, after it has written half an object.
fn compiler_script(version: u32) -> String {
    format!(
        r#"here=$(dirname "$0"); previous=
for word; do [ "$previous" = -o ] && output=$word; previous=$word; done
cc -DCOMPILER={version} $(cat "$here/behind") "$@" || exit
[ "$previous" = c/a.c ] || exit 0
if mv "$here/kill" "$here/done" 2>/dev/null; then truncate -s 100 "$output"; kill -9 $PPID; fi
if mv "$here/full" "$here/done" 2>/dev/null; then truncate -s 100 "$output"; echo No space left on device; exit 1; fi"#
    )
}

const SOURCE: &str = r#"#include <outer.h>
#include <iso646.h>
#include <linked.h>
#if __has_include(<optional.h>)
#include <optional.h>
#endif
#define EMBED(file) __asm__(".pushsection .rodata\n.incbin \"" file "\"\n.popsection")
EMBED("data/table");
int NAME(int x) {
    static const int values[] = { VALUE, INNER, FLAG, VARIABLE, COMPILER, BEHIND, LINKED, RESPONSE,
#ifdef OPTIONAL
        OPTIONAL,
#endif
#ifdef SHADOWED
        SHADOWED,
#endif
    };
    return values[x];
}
"#;

#[derive(Clone, Copy, Debug)]
enum Change {
    Source,
    NestedHeader,
    /// Replaced by a file from long ago, as by a package manager.
    OlderHeader,
    /// Rewritten in place with its size and time kept, which Cargo cannot see until something else reruns the script.
    DisguisedHeader,
    /// Cargo cannot see this either.
    BehindTheScript,
    ToggleShadow,
    ToggleSystemShadow,
    ToggleOptionalHeader,
    ToggleSource,
    RenameSource,
    EmbeddedFile,
    ResponseFile,
    Link,
    Flag,
    Variable,
    Compiler,
    Profile,
    Feature,
    Killed,
    DiskFull,
    Damage,
    Clean,
}

const CHANGES: [Change; 22] = {
    use Change::*;
    [
        Source,
        NestedHeader,
        OlderHeader,
        DisguisedHeader,
        BehindTheScript,
        ToggleShadow,
        ToggleSystemShadow,
        ToggleOptionalHeader,
        ToggleSource,
        RenameSource,
        EmbeddedFile,
        ResponseFile,
        Link,
        Flag,
        Variable,
        Compiler,
        Profile,
        Feature,
        Killed,
        DiskFull,
        Damage,
        Clean,
    ]
};
const MOST_VALUE: u32 = 4;

struct Changing {
    name: &'static str,
    user: Downstream,
    tools: PathBuf,
    /// That of the last build.
    out_dir: PathBuf,
    variable: u32,
    flag: u32,
    profile: u32,
    has_feature: bool,
    failures: u32,
}

impl Changing {
    fn new(name: &'static str) -> Self {
        let user = Downstream::new(name);
        user.cargo_toml("[features]\nrust = []\n[build-dependencies]\nkernwright = { path = '$REPO/build-support' }\n");
        user.file("first/readme", "").file("second/outer.h", "#include <deep/inner.h>\n");
        user.file("c/bystander.c", "#include <outer.h>\nint uses_no_macro;\n");
        for value in 0..=MOST_VALUE {
            user.file(&format!("../sdk/{value}/linked.h"), format!("#define LINKED {value}\n"));
        }
        let (tools, out_dir) = (user.root().parent().unwrap().to_owned(), PathBuf::new());
        let mut project =
            Self { name, user, tools, out_dir, variable: 0, flag: 0, profile: 0, has_feature: false, failures: 0 };
        project.source("b", 0);
        use Change::*;
        for change in [Source, NestedHeader, BehindTheScript, EmbeddedFile, ResponseFile, Link, Compiler] {
            project.apply(change, 0);
        }
        project
    }

    fn source(&self, name: &str, value: u32) {
        self.user.file(&format!("c/{name}.c"), SOURCE.replace("NAME", name).replace("VALUE", &value.to_string()));
    }

    fn manifest(&self) {
        let options = format!("include = ['first', 'second']\ndefines = {{ FLAG = {} }}", self.flag);
        let library = "[library.l]\nportable = 'c/*.c'\nflags = ['@response', '-isystem', '../sdk/current']";
        self.user.file("kernels.toml", format!("{options}\n{library}\n"));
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
            Change::NestedHeader => drop(self.user.file("second/deep/inner.h", inner)),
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
            Change::BehindTheScript => {
                fs::write(self.tools.join("behind"), format!("-DBEHIND={value}")).unwrap();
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
            Change::EmbeddedFile => drop(self.user.file("data/table", value.to_string())),
            Change::ResponseFile => drop(self.user.file("response", format!("-DRESPONSE={value}"))),
            Change::Link => point(&root.join("../sdk/current"), &value.to_string()),
            Change::Flag => {
                self.flag = value;
                self.manifest();
            }
            Change::Variable => self.variable = value,
            Change::Compiler => write_script(&self.tools.join("cc.sh"), &compiler_script(value)),
            Change::Profile => self.profile = value,
            Change::Feature => self.has_feature ^= true,
            Change::Killed | Change::DiskFull => {
                // A value that no build has had, so that the compiler runs.
                self.failures += 1;
                self.source("a", MOST_VALUE + self.failures);
                fs::write(self.tools.join(if matches!(change, Change::Killed) { "kill" } else { "full" }), "").unwrap();
                self.cargo_build().fails();
            }
            Change::Damage => {
                let files = [files_below(&self.tools.join("cache")), files_below(&self.out_dir.join("cache"))].concat();
                for file in files.iter().step_by(value as usize) {
                    File::options().write(true).open(file).unwrap().set_len(u64::from(value) * 20).unwrap();
                }
                self.manifest();
            }
            Change::Clean => drop(self.user.cargo(&["clean", "--package", self.name]).succeeds()),
        }
    }

    fn variables(&self) -> [(&str, String); 3] {
        [
            ("CC", self.tools.join("cc.sh").display().to_string()),
            ("CFLAGS", format!("-DVARIABLE={}", self.variable)),
            ("KERNWRIGHT_OBJECT_CACHE", self.tools.join("cache").display().to_string()),
        ]
    }

    /// The optimisation level, and whether there is debug information.
    fn profile(&self) -> (u32, bool) {
        (self.profile.min(3), self.profile % 2 == 1)
    }

    fn cargo_build(&self) -> Outcome {
        let (level, debug) = self.profile();
        let mut cargo = self.user.command(&["build", "--message-format=json"]);
        // For this package alone, so that kernwright is not compiled again.
        for setting in [format!("opt-level={level}"), format!("debug={debug}")] {
            cargo.arg(format!("--config=profile.dev.package.{}.{setting}", self.name));
        }
        run(cargo.args(self.has_feature.then_some("--features=rust")).envs(self.variables()))
    }

    fn incremental(&self) -> PathBuf {
        let messages = self.cargo_build().succeeds().json_lines();
        messages.iter().rev().find_map(|message| message["out_dir"].as_str()).unwrap().into()
    }

    /// Builds without Cargo, and with `variable` changed.
    fn direct(&self, variable: &str, value: &Path) -> Vec<Vec<u8>> {
        let (level, debug) = self.profile();
        let machine = self.variables().iter().fold(Machine::real(), |machine, (name, value)| machine.var(name, value));
        let machine = machine.var("OPT_LEVEL", level.to_string()).var("DEBUG", debug.to_string());
        let machine = machine.var("PROFILE", "debug").var("CARGO_PKG_NAME", self.name).var(variable, value);
        let manifest = Manifest::read(self.user.root().join("kernels.toml")).unwrap();
        manifest.plan(&machine).unwrap().execute(&machine).unwrap();
        archives(&machine.out_dir())
    }
}

fn after_random_changes(name: &'static str, seed: u64, rounds: usize) {
    let mut project = Changing::new(name);
    project.out_dir = project.incremental();
    let sibling = Downstream::target_dir().join(format!("debug/build/{name}-beside/out"));
    let mut runner = TestRunner::new(Config { rng_seed: RngSeed::Fixed(seed), ..Config::default() });
    // Values repeat, so that old objects come back into use.
    let values = prop::collection::vec(1..=MOST_VALUE, rounds * CHANGES.len());
    let (changes, values) =
        (Just(CHANGES.repeat(rounds)).prop_shuffle(), values).new_tree(&mut runner).unwrap().current();
    for (step, (change, value)) in changes.into_iter().zip(values).enumerate() {
        project.apply(change, value);
        let (out_dir, beside) = std::thread::scope(|scope| {
            let beside = scope.spawn(|| project.direct("OUT_DIR", &sibling));
            (project.incremental(), beside.join().unwrap())
        });
        let clean = project.direct("KERNWRIGHT_OBJECT_CACHE", "".as_ref());
        assert!(archives(&out_dir) == clean && beside == clean, "step {step}, {change:?}, left a stale object");
        project.out_dir = out_dir;
    }
}

#[test]
fn after_random_changes_cargo_builds_what_a_clean_build_would() {
    after_random_changes("random_changes", 1, 1);
}

#[test]
#[ignore = "takes minutes"]
fn heavy_many_more_random_changes() {
    after_random_changes("many_random_changes", 2, 20);
}
