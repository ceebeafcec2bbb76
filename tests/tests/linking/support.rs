//! Libraries to find, and programs that are linked as Cargo would link them.

use std::path::{Path, PathBuf};
use std::process::Command;

use kernwright::{Directive, Machine};
use kernwright_tests::{Downstream, Outcome, Project, run};

/// rustc's flags for each of the linkers that it uses on Linux.
pub const LLD: &[&str] = &[];
pub const GNU_LD: &[&str] = &["-Clinker-features=-lld", "-Clink-arg=-fuse-ld=bfd"];

/// A library that defines `answer` in `c/a.c`, and an SDK of the given `keys`.
pub fn project(keys: &str, source: &str) -> Project {
    let manifest = format!("[library.l]\nportable = 'c/*.c'\n[sdk.dep]\nvariables = ['DEP_HOME']\n{keys}\n");
    Project::named("a b ç", &[("kernels.toml", &manifest), ("c/a.c", source)])
}

/// Runs a tool in the project's folder.
pub fn tool(project: &Project, words: &[&str]) -> Outcome {
    run(Command::new(words[0]).args(&words[1..]).current_dir(project.root())).succeeds()
}

/// Makes the shared library at `path`, which is also its name for the loader.
pub fn shared_library(project: &Project, path: &str, source: &str, flags: &[&str]) {
    let name = path.rsplit('/').next().unwrap();
    project.write(&format!("{path}.c"), source);
    let (source, soname) = (format!("{path}.c"), format!("-Wl,-soname,{name}"));
    tool(project, &[&["cc", "-shared", "-fPIC", &source, &soname, "-o", path], flags].concat());
    std::fs::remove_file(project.path(&source)).unwrap();
}

/// Makes the archive at `path`, with `ar`'s `modifiers`.
pub fn archive(project: &Project, path: &str, source: &str, modifiers: &str) {
    let stem = format!("objects/{}", path.replace('/', "-"));
    project.write(&format!("{stem}.c"), source);
    std::fs::create_dir_all(project.path(path).parent().unwrap()).unwrap();
    tool(project, &["cc", "-c", "-fPIC", &format!("{stem}.c"), "-o", &format!("{stem}.o")]);
    tool(project, &["ar", modifiers, path, &format!("{stem}.o")]);
}

/// This computer, with the project's `sdk` folder named as the SDK's root.
pub fn named(project: &Project) -> Machine {
    project.machine().var("DEP_HOME", project.path("sdk"))
}

/// Builds the project as a dependency of a program that prints C's `int answer(void)`.
pub fn link(project: &Project, machine: &Machine, rustflags: &[&str]) -> Result<PathBuf, String> {
    let directives = project.build_on(machine).map_err(|error| error.to_string())?;
    project.write("sys.rs", "unsafe extern \"C\" { pub safe fn answer() -> i32; }");
    project.write("main.rs", "fn main() { print!(\"{}\", sys::answer()); }");
    let (mut search, mut libraries) = (Vec::new(), Vec::new());
    for directive in directives {
        match directive {
            Directive::LinkSearch(folder) => search.push(format!("-Lnative={}", folder.display())),
            Directive::LinkLib(library) => libraries.push(format!("-l{library}")),
            _ => {}
        }
    }
    for args in [
        [&["sys.rs".to_owned(), "--crate-type=lib".to_owned()], &libraries[..]].concat(),
        vec!["main.rs".to_owned(), "--extern=sys=libsys.rlib".to_owned()],
    ] {
        let mut rustc = Downstream::outside_cargo("rustc");
        let ran = run(rustc.arg("--edition=2024").args(args).args(&search).args(rustflags).current_dir(project.root()));
        if ran.code != Some(0) {
            return Err(ran.text());
        }
    }
    Ok(project.path("main"))
}

/// What a program prints outside Cargo, or why it does not start.
pub fn output_of(program: &Path) -> String {
    run(&mut Downstream::outside_cargo(program)).text()
}

/// What the program prints, which must be the same with each linker.
#[track_caller]
pub fn answer(project: &Project, machine: &Machine) -> String {
    let [first, second] = [LLD, GNU_LD].map(|linker| output_of(&link(project, machine, linker).unwrap()));
    assert_eq!(first, second, "LLD and GNU ld differ");
    first
}

/// The plan of `manifest` on a fixture that `describe` gives its variables. It has one C and one C++ source.
pub fn plan(manifest: &str, describe: impl FnOnce(Machine) -> Machine) -> String {
    let project = Project::new(&[("kernels.toml", manifest), ("a.c", ""), ("a.cpp", "")]);
    match project.manifest().unwrap().plan(&describe(project.fixture())) {
        Ok(plan) => plan.to_string(),
        Err(error) => error.to_string(),
    }
}
