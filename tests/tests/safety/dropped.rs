//! Only a compiler that lacks the instructions drops a variant, and even that can be made an error.

use kernwright_tests::{Project, holds, path_with, write_script};

fn project(avx2: &str) -> Project {
    let manifest = format!("[kernel.one]\nsignature = 'fn() -> i32'\nportable = 'k.c'\navx2 = {avx2}");
    Project::new(&[("kernels.toml", &manifest), ("k.c", "int one(void) { return 1; }"), ("k.asm", "")])
}

#[test]
fn a_missing_assembler_is_an_error() {
    let project = project("'k.asm'");
    let error = project.manifest().unwrap().plan(&project.fixture()).unwrap_err().to_string();
    holds(&error, &["kernels.toml:4", "`k.asm` needs `nasm`", "name it in NASM"]);
}

#[test]
fn required_and_strict_make_a_drop_an_error() {
    let (plain, required) = (project("'k.c'"), project("{ source = 'k.c', required = true }"));
    let plan = |project: &Project, strict: &str| {
        let machine = project.fixture().rejects_flag("-mavx2").var("KERNWRIGHT_STRICT", strict);
        project.manifest().unwrap().plan(&machine).map_or_else(|error| error.to_string(), |plan| plan.to_string())
    };
    holds(&plan(&plain, ""), &["warning=the avx2 variant of `one` is dropped"]);
    holds(&plan(&plain, "1"), &["error: ", "-mavx2", "unset KERNWRIGHT_STRICT"]);
    holds(&plan(&required, ""), &["error: ", "-mavx2", "`required = true`"]);
    let on_arm = required.fixture().target("aarch64-unknown-linux-gnu").var("KERNWRIGHT_STRICT", "1");
    holds(
        &required.manifest().unwrap().plan(&on_arm).unwrap().to_string(),
        &["avx2: not built: not for this architecture"],
    );
}

#[test]
fn a_compiler_that_breaks_down_drops_nothing() {
    let project = project("'k.c'");
    let build = |fault: &str| {
        write_script(
            &project.path("bin/flaky-cc"),
            &format!("case \"$*\" in *-mavx2*) {fault};; esac\nexec cc \"$@\""),
        );
        project.build_on(&project.machine().var("PATH", path_with(&project.path("bin"))).var("CC", "flaky-cc"))
    };
    holds(&build("kill -KILL $$").unwrap_err().to_string(), &["killed"]);
    holds(&build("echo 'No space left on device' >&2; exit 1").unwrap_err().to_string(), &["disk"]);

    build("echo 'error: no \"such\" option' >&2; exit 1").unwrap();
    let generated = std::fs::read_to_string(project.path("out/kernels.rs")).unwrap();
    holds(&generated, &[r#"("one", "avx2", "`flaky-cc "#, "-mavx2", r#"no \"such\" option"),"#]);
}
