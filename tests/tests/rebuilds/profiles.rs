//! A library's portable sources follow Cargo's profile, and the rest stay optimised.

use kernwright_tests::{Project, archives};

use crate::support::compiled;

const MANIFEST: &str = "
[kernel.k]
signature = 'fn() -> i32'
portable = 'c/kernel.c'
[library.l]
portable = ['c/plain.c', { source = 'c/hot.c', optimize = true }]
avx2 = 'c/row.c'
[library.asked]
optimize = true
portable = 'c/asked.c'
";
const SOURCES: [&str; 5] = ["kernel", "plain", "hot", "row", "asked"];

fn project() -> Project {
    let project = Project::new(&[("kernels.toml", MANIFEST)]);
    for name in SOURCES {
        project.write(&format!("c/{name}.c"), format!("int {}(void) {{ return 1; }}", name.replace("kernel", "k")));
    }
    project
}

#[test]
fn each_level_reaches_only_plain_portable_sources() {
    let project = project();
    let (linux, windows) = ("x86_64-unknown-linux-gnu", "x86_64-pc-windows-msvc");
    let cases = [
        (linux, "gcc", "0", "-O0", "-O3"),
        (linux, "gcc", "2", "-O2", "-O3"),
        (linux, "gcc", "z", "-Os", "-O3"),
        (linux, "clang", "z", "-Oz", "-O3"),
        (windows, "cl.exe", "0", "-Od", "-O2"),
        (windows, "cl.exe", "s", "-O1", "-O2"),
    ];
    for (target, compiler, level, followed, highest) in cases {
        let machine = project.fixture().target(target).var("CC", compiler).var("OPT_LEVEL", level);
        let commands = project.manifest().unwrap().plan(&machine).unwrap().compile_commands();
        for name in SOURCES {
            let command = commands.lines().find(|line| line.contains(&format!("c/{name}.c"))).unwrap();
            let levels: Vec<&str> = command.split('"').filter(|word| word.starts_with("-O")).collect();
            assert_eq!(levels, [if name == "plain" { followed } else { highest }], "{compiler} {level} {name}");
        }
    }
}

#[test]
fn release_compiles_only_what_dev_built_differently() {
    let project = project();
    let (dev, release) = (project.path("t/debug/build/demo-1/out"), project.path("t/release/build/demo-2/out"));
    project.build_on(&project.machine().var("OUT_DIR", &dev).var("OPT_LEVEL", "0")).unwrap();
    assert_eq!(compiled(&project, &project.machine().var("OUT_DIR", &release).var("OPT_LEVEL", "3")), ["c/plain.c"]);
    assert!(archives(&dev) != archives(&release));
}
