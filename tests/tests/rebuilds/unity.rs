//! `unity = true` compiles several sources as one.

use std::process::Command;

use kernwright_tests::{Project, files_in, holds, run};

use crate::support::compiled;

#[test]
fn sources_are_joined_and_each_stays_an_input() {
    let project = Project::new(&[("kernels.toml", "[library.l]\nunity = true\nportable = 'c/*.c'")]);
    let write = |index: usize, value: usize| {
        project.write(&format!("c/{index:02}.c"), format!("int f{index}(void) {{ return {value}; }}\n"));
    };
    (0..18).for_each(|index| write(index, index));
    assert_eq!(compiled(&project, &project.machine()), ["c/15.c", "c/17.c"]);
    write(3, 100);
    assert_eq!(compiled(&project, &project.machine()), ["c/15.c"]);

    project.write("main.c", "int f3(void), f17(void);\nint main(void) { return f3() + f17() != 117; }");
    let archives = files_in(&project.path("out/archives"), ".a");
    run(Command::new("cc").args(["main.c", "-o", "main"]).args(archives).current_dir(project.root())).succeeds();
    run(&mut Command::new(project.path("main"))).succeeds();
}

#[test]
fn a_clash_is_explained_and_can_be_left_out() {
    let manifest = |more: &str| format!("[library.l]\nunity = true\nportable = ['c/*.c', {more}]");
    let project = Project::new(&[("kernels.toml", &manifest("")), ("c/a.c", "static int x = 1;"), ("c/c.c", "int c;")]);
    project.write("c/b.c", "static int x = 2;");
    holds(&project.build().unwrap_err().to_string(), &["`c/a.c` to `c/c.c`", "unity = false"]);
    project.write("kernels.toml", manifest("{ source = 'c/b.c', unity = false }"));
    assert_eq!(compiled(&project, &project.machine()), ["c/b.c", "c/c.c"]);
}
