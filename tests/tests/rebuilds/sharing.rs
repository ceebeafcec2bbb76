//! Objects are shared between the `OUT_DIR`s of a target folder, and through `KERNWRIGHT_OBJECT_CACHE`.

use std::fs;
use std::path::Path;

use kernwright::Machine;
use kernwright_tests::{Downstream, Project, archives, holds, run, write_script};

use crate::support::{LIBRARY, NOTHING, clean, compiled, files_below};

const MIXED: [(&str, &str); 4] = [
    (
        "kernels.toml",
        "include = ['{OUT_DIR}']\n[kernel.k]\nsignature = 'fn() -> i32'\nportable = 'c/k.c'\n\
        [library.l]\nportable = 'c/l.c'\ntemplates = { 'made.h' = 'c/made.in' }\n\
        checks = { HAVE_STDIO = { header = 'stdio.h' } }",
    ),
    ("c/k.c", "int k(void) { return __FILE__[0]; }"),
    ("c/l.c", "#include <stdio.h>\n#include \"made.h\"\nconst char *l = __FILE__;"),
    ("c/made.in", "const char *made = __FILE__;"),
];

fn debug_build(project: &Project, out: &str) -> Machine {
    fs::create_dir_all(project.path(out)).unwrap();
    project.machine().var("OUT_DIR", project.path(out)).var("DEBUG", "true").var("CARGO_MANIFEST_DIR", project.root())
}

fn cached(project: &Project, cache: &Path) -> Machine {
    debug_build(project, "out").var("KERNWRIGHT_OBJECT_CACHE", cache)
}

#[test]
fn every_layout_of_a_target_folder_shares_objects_and_is_left_alone() {
    let project = Project::new(&MIXED);
    let first = "t/debug/build/demo-1/out";
    assert_eq!(compiled(&project, &debug_build(&project, first)).len(), 2);
    let times = || -> Vec<_> {
        files_below(&project.path(first)).iter().map(|file| file.metadata().unwrap().modified().unwrap()).collect()
    };
    let before = times();
    let for_target = format!("t/{}/debug/build/demo-3/out", project.machine().platform().triple);
    for out in ["t/debug/build/demo-2/out", "t/release/build/demo/4/out", &for_target] {
        assert_eq!(compiled(&project, &debug_build(&project, out)), NOTHING, "{out}");
        assert!(archives(&project.path(out)) == archives(&project.path(first)));
    }
    assert_eq!(times(), before);
    let next_version = debug_build(&project, "t/debug/build/demo-5/out").var("CARGO_PKG_VERSION", "2.0.0");
    assert_eq!(compiled(&project, &next_version), NOTHING);
}

#[test]
fn a_feature_or_clippy_compiles_nothing_for_a_script_that_uses_cc() {
    let user = Downstream::new("shared_with_cc");
    let script = r#"fn main() {
        let out_dir = std::env::var("OUT_DIR").unwrap();
        std::fs::write(format!("{out_dir}/config.h"), "typedef int number;").unwrap();
        kernwright::compile(kernwright::cc::Build::new().debug(true).include(out_dir).file("c/a.c"), "a");
    }"#;
    user.cargo_toml("[features]\nrust = []\n[build-dependencies]\nkernwright = { path = '$REPO/build-support' }\n");
    user.file("build.rs", script).file("src/lib.rs", "").file("c/a.c", "#include <config.h>\nnumber a = 1;");
    let compiler = user.root().with_file_name("cc.sh");
    write_script(&compiler, "echo \"$*\" >> \"$(dirname \"$0\")/log\"; exec cc \"$@\"");
    for args in [&["build"][..], &["build", "--features=rust"], &["clippy"]] {
        run(user.command(args).env("CC", &compiler)).succeeds();
        assert_eq!(user.read("../log").matches("c/a.c").count(), 1, "{args:?}");
    }
}

#[test]
fn a_second_checkout_asks_the_compiler_only_what_it_is() {
    let (tools, cache) = (Project::new(&[]), tempfile::tempdir().unwrap());
    write_script(&tools.path("cc.sh"), "echo \"$*\" >> \"$(dirname \"$0\")/log\"\nexec cc \"$@\"");
    let (first, second) = (Project::new(&MIXED), Project::new(&MIXED));
    let build = |project| compiled(project, &cached(project, cache.path()).var("CC", tools.path("cc.sh")));
    assert_eq!(build(&first).len(), 2);
    tools.write("log", "");
    assert_eq!(build(&second), NOTHING);
    let calls = fs::read_to_string(tools.path("log")).unwrap();
    assert!(!calls.contains("trial"), "{calls}");
    assert!(archives(&first.path("out")) == archives(&second.path("out")));
}

#[test]
fn an_object_that_spells_out_its_folder_is_not_shared() {
    let cache = tempfile::tempdir().unwrap();
    let sources = [("-DROOT=\"$\"", "int a = sizeof ROOT;"), ("-I$/c", "#include <h.h>")];
    for (flag, source) in sources {
        for prefix in ["short", "much-longer"] {
            let project = Project::named(prefix, &[LIBRARY, ("c/a.c", source), ("c/h.h", "const char *h = __FILE__;")]);
            let flags = flag.replace('$', &project.root().to_string_lossy());
            let machine = || cached(&project, cache.path()).var("CFLAGS", &flags);
            assert_eq!(compiled(&project, &machine()), ["c/a.c"], "{flag}");
            assert_eq!(compiled(&project, &machine()), NOTHING, "{flag}");
        }
    }
}

#[test]
fn damaged_entries_are_replaced() {
    let cache = tempfile::tempdir().unwrap();
    let build = || {
        let project = Project::new(&MIXED);
        (compiled(&project, &cached(&project, cache.path())).len(), archives(&project.path("out")))
    };
    let (_, right) = build();
    let damages: [fn(&mut Vec<u8>); 2] =
        [|bytes| bytes.truncate(bytes.len() / 2), |bytes| *bytes.last_mut().unwrap() ^= 1];
    for (damage, ending) in damages.iter().flat_map(|damage| [(damage, ".o"), (damage, "")]) {
        for file in files_below(cache.path()).iter().filter(|file| file.to_string_lossy().ends_with(ending)) {
            let mut bytes = fs::read(file).unwrap();
            damage(&mut bytes);
            fs::write(file, bytes).unwrap();
        }
        assert!(build() == (2, right.clone()));
        assert!(build() == (0, right.clone()));
    }
}

#[test]
fn the_shared_cache_keeps_to_its_size_and_to_its_own_files() {
    let (project, cache) = (Project::new(&[LIBRARY]), Project::new(&[("mine.txt", "")]));
    for index in 0..60 {
        project.write(&format!("c/{index}.c"), format!("char a{index}[40000] = {{1}};"));
    }
    project.build_on(&cached(&project, cache.root()).var("KERNWRIGHT_OBJECT_CACHE_MIB", "1")).unwrap();
    let bytes: u64 = files_below(cache.root()).iter().map(|file| file.metadata().unwrap().len()).sum();
    assert!((100_000..=1 << 20).contains(&bytes), "{bytes}");
    assert!(cache.path("mine.txt").exists());
}

#[test]
fn bad_settings_of_the_shared_cache_are_named() {
    let project = Project::new(&[LIBRARY, ("c/a.c", "int a;")]);
    let refusal = |machine: Machine| project.build_on(&machine).unwrap_err().to_string();
    holds(&refusal(cached(&project, "cache".as_ref())), &["KERNWRIGHT_OBJECT_CACHE", "absolute"]);
    holds(&refusal(cached(&project, &project.path("c/a.c"))), &["KERNWRIGHT_OBJECT_CACHE", "c/a.c"]);
    holds(&refusal(project.machine().var("KERNWRIGHT_OBJECT_CACHE_MIB", "5G")), &["\"5G\"", "mebibytes"]);
}

#[test]
fn builds_at_once_give_the_archives_of_a_clean_build() {
    let (one, other, cache) = (Project::new(&MIXED), Project::new(&MIXED), tempfile::tempdir().unwrap());
    std::thread::scope(|scope| {
        for project in [&one, &one, &one, &other] {
            scope.spawn(|| project.build_on(&cached(project, cache.path())).unwrap());
        }
    });
    let right = clean(&one, debug_build(&one, "out"));
    assert!(archives(&one.path("out")) == right && archives(&other.path("out")) == right);
}
