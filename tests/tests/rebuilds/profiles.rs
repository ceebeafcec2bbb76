//! A library's portable sources follow Cargo's profile, and the rest stay optimised.

use kernwright::Machine;
use kernwright_tests::{Project, archives};

use crate::support::{clean, compiled};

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
    project.build_on(&in_profile(project.machine(), "debug", "true").var("OUT_DIR", &dev)).unwrap();
    let machine = || in_profile(project.machine(), "release", "false").var("OUT_DIR", &release);
    assert_eq!(compiled(&project, &machine()), ["c/plain.c"]);
    assert!(archives(&dev) != archives(&release));
    assert!(archives(&release) == clean(&project, machine()));
}

fn in_profile(machine: Machine, profile: &str, debug: &str) -> Machine {
    machine.var("PROFILE", profile).var("DEBUG", debug).var("OPT_LEVEL", if profile == "debug" { "0" } else { "3" })
}

#[test]
fn optimised_sources_have_line_tables_unless_more_is_asked_for() {
    let project = project();
    let (full, lines) = ("-g -gdwarf-4 -fno-omit-frame-pointer", "-gdwarf-4 -g1");
    for (profile, debug, user_flags, plain, optimised) in [
        ("debug", "true", "", full, lines),
        ("debug", "false", "", "", lines),
        ("release", "false", "", "", lines),
        ("release", "true", "", full, full),
        ("release", "false", "-g -fno-omit-frame-pointer", "", lines),
        ("debug", "true", "-g -fno-omit-frame-pointer", full, lines),
    ] {
        let fixture = project.fixture().target("x86_64-unknown-linux-gnu").var("CFLAGS", user_flags);
        let plan = project.manifest().unwrap().plan(&in_profile(fixture, profile, debug)).unwrap();
        let commands = plan.compile_commands();
        for name in SOURCES {
            let command = commands.lines().find(|line| line.contains(&format!("c/{name}.c"))).unwrap();
            let words = command.split('"').filter(|word| word.starts_with("-g") || word.starts_with("-fno-omit"));
            let expected = format!("{} {user_flags}", if name == "plain" { plain } else { optimised });
            assert_eq!(words.collect::<Vec<_>>().join(" "), expected.trim(), "{profile} {debug} {name}");
        }
    }
}
