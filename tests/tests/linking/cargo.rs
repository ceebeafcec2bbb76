//! What Cargo, and those who build through it, see of a build script.

use std::process::Command;

use kernwright_tests::{Downstream, Project, run, write_script};

use crate::support::shared_library;

#[test]
fn a_crate_for_an_old_rust_builds_and_fails_cleanly() {
    let user = Downstream::new("linking_old_rust");
    let package = user.read("Cargo.toml").replace("\"2024\"", "\"2021\"\nrust-version = \"1.66\"\nlinks = \"old\"");
    write_script(&user.root().join("tools/ar"), "exec ar \"$@\"");
    user.file("Cargo.toml", package)
        .file("kernels.toml", "[library.l]\nportable = 'a.cpp'\n[sdk.m]\nheaders = ['math.h']")
        .file("a.cpp", format!("const char *never_cached = {:?};", user.root()));
    let mut build = user.command(&["build", "-vv"]);
    build.env("AR", "./tools/ar").env("CXXSTDLIB", "").env("CC_ENABLE_DEBUG_OUTPUT", "1");
    run(&mut build)
        .succeeds()
        .says("] cargo:rustc-cfg=l_portable")
        .says("] cargo:m_root=")
        .says("\"a.cpp\"")
        .never_says("stdc++");

    user.file("kernels.toml", "[library.l]\nportable = 'missing.c'");
    user.cargo(&["build"]).fails().says("exit status: 1").says("missing.c").never_says("panicked");
}

#[test]
fn an_install_is_awaited_with_no_dangling_link_and_no_scan() {
    let project = Project::named("awaited", &[("log", ""), ("neighbour/file", "")]);
    let user = Downstream::new("linking_awaited");
    let sdk = format!("[sdk.late]\noptional = true\nlink = ['late']\nplaces = [{:?}]", project.path("opt/late"));
    user.file("kernels.toml", sdk).file("src/main.rs", "fn main() { print!(\"{}\", cfg!(has_late)); }");
    user.cargo(&["run", "-q"]).succeeds().says("false");
    let mut find = Command::new("find");
    find.arg(Downstream::target_dir().join("debug/build")).args(["-path", "*/linking_awaited-*", "-xtype", "l"]);
    assert_eq!(run(&mut find).stdout, "");

    project.write("log", "more");
    project.write("neighbour/other", "");
    user.cargo(&["build", "-v"]).succeeds().says("Fresh linking_awaited");

    // A package's files keep the times at which they were built.
    shared_library(&project, "staged/late/lib/liblate.so", "int late;", &[]);
    run(Command::new("find").arg(project.path("staged")).args(["-exec", "touch", "-d", "2001-01-01", "{}", "+"]))
        .succeeds();
    std::fs::rename(project.path("staged"), project.path("opt")).unwrap();
    user.cargo(&["run", "-q"]).succeeds().says("true");

    user.file("kernels.toml", "[sdk.late]\noptional = true\nlink = ['late']\nplaces = ['vendor/late']");
    user.cargo(&["run", "-q"]).succeeds().says("false");
    user.file("src/unused.txt", "").cargo(&["build", "-v"]).succeeds().says("Fresh linking_awaited");
    std::fs::rename(project.path("opt"), user.root().join("vendor")).unwrap();
    user.cargo(&["run", "-q"]).succeeds().says("true");
}

#[test]
#[ignore = "needs zlib"]
fn a_staticlib_lists_the_libraries_by_their_own_names() {
    let project = Project::named("staticlib", &[("main.c", "int both(void); int main(void) { return both() != 42; }")]);
    shared_library(&project, "lib/libinner.so", "int inner(void) { return 42; }", &[]);
    shared_library(
        &project,
        "lib/libfoo.so",
        "int inner(void); int foo(void) { return inner(); }",
        &["lib/libinner.so"],
    );
    let user = Downstream::new("linking_staticlib");
    user.cargo_toml(
        "[lib]\ncrate-type = ['staticlib', 'lib']\n[build-dependencies]\nkernwright = { path = '$REPO/build-support' }",
    )
    .file(
        "kernels.toml",
        "[sdk.zlib]\npkg_config = 'zlib'\nlink = ['z']\n[sdk.foo]\nvariables = ['FOO']\nlink = ['foo']",
    )
    .file("src/main.rs", "fn main() { print!(\"{}\", linking_staticlib::both()); }")
    .file(
        "src/lib.rs",
        "unsafe extern \"C\" { safe fn zlibCompileFlags() -> u64; safe fn foo() -> i32; }
            #[unsafe(no_mangle)] pub extern \"C\" fn both() -> i32 { if zlibCompileFlags() == 0 { 0 } else { foo() } }",
    );
    let cargo = |args: &[&str]| run(user.command(args).env("FOO", project.root())).succeeds();
    cargo(&["run", "-q"]).says("42");
    run(&mut Downstream::outside_cargo(user.binary())).succeeds().says("42");

    // Cargo puts the linker's folders on the loader's path, where a stub has the very name that the program asks for.
    run(user.command(&["run", "-q"]).env("FOO", project.root()).env("KERNWRIGHT_LINK", "portable"))
        .succeeds()
        .says("42");

    let printed = cargo(&["rustc", "--lib", "--", "--print=native-static-libs"]).stderr;
    let listed = printed.lines().find_map(|line| line.split_once("native-static-libs: ")).unwrap().1;
    assert!(listed.contains("-lz -lfoo") && !listed.contains("inner"), "{listed}");
    let mut cc = Command::new("cc");
    cc.arg("main.c")
        .arg(Downstream::target_dir().join("debug/liblinking_staticlib.a"))
        .args(["-Llib", "-Wl,-rpath-link,lib"]);
    run(cc.args(listed.split(' ')).current_dir(project.root())).succeeds();
    run(Command::new(project.path("a.out")).env("LD_LIBRARY_PATH", project.path("lib"))).succeeds();
}
