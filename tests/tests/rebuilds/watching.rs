//! Cargo runs the build script again when an input changes, and only then.

use std::fs;

use kernwright_tests::{Downstream, run};

use crate::support::point;

const MAIN: &str = "unsafe extern \"C\" { safe fn get() -> i32; }\nfn main() { print!(\"{}\", get()); }";
const TOTAL: &str = "int total; int get(void) { return total; }";
const PLUGIN: &str = "extern int total; __attribute__((constructor)) static void add(void) { total++; }";

fn user(name: &str, library: &str) -> Downstream {
    let user = Downstream::new(name);
    fs::remove_file(user.root().join("src/lib.rs")).unwrap();
    user.file("src/main.rs", MAIN).file("kernels.toml", format!("[library.l]\nwhole_archive = true\n{library}"));
    user
}

/// What the program prints. A further build must do nothing.
#[track_caller]
fn output(user: &Downstream) -> String {
    user.cargo(&["build"]).succeeds();
    let printed = run(&mut Downstream::outside_cargo(user.binary())).succeeds().stdout;
    // One more run is allowed, for files that were saved as the first began.
    if user.cargo(&["build"]).succeeds().stderr.contains("Compiling") {
        user.cargo(&["build", "--verbose"]).succeeds().never_says("Compiling");
    }
    printed
}

#[test]
fn a_pattern_sees_new_files_in_folders_that_cannot_be_watched_whole() {
    let user = user("watched_patterns", "portable = ['*.c', 'vendor/**/*.c']");
    user.file("get.c", TOTAL).file("vendor/Cargo.toml", "").file("vendor/deep/first.c", PLUGIN);
    assert_eq!(output(&user), "1");
    assert_eq!(output(user.file("top.c", PLUGIN)), "2");
    assert_eq!(output(user.file("vendor/deep/second.c", PLUGIN)), "3");
    user.file("src/notes.txt", "").cargo(&["build"]).succeeds().never_says("Compiling");
}

#[test]
fn a_folder_that_is_exchanged_is_seen() {
    let user = user("watched_folders", "portable = 'vendor/current/src/get.c'");
    let vendor = user.root().join("vendor");
    for value in 1..=3 {
        user.file(&format!("vendor/{value}/src/get.c"), format!("int get(void) {{ return {value}; }}"));
    }
    // A second link, outside the crate.
    let outside = user.root().with_file_name("outside");
    point(&outside, &vendor.join("1").to_string_lossy());
    point(&vendor.join("current"), &outside.to_string_lossy());
    assert_eq!(output(&user), "1");
    point(&outside, &vendor.join("2").to_string_lossy());
    assert_eq!(output(&user), "2");
    fs::remove_file(vendor.join("current")).unwrap();
    fs::rename(vendor.join("1"), vendor.join("current")).unwrap();
    assert_eq!(output(&user), "1");
    fs::rename(vendor.join("current"), vendor.join("old")).unwrap();
    fs::rename(vendor.join("3"), vendor.join("current")).unwrap();
    assert_eq!(output(&user), "3");
}

#[test]
fn a_new_header_outside_the_crate_is_seen() {
    let user = user("watched_headers", "include = ['../first', '../second']\nportable = 'c/get.c'");
    user.file("c/get.c", "#include <deep/v.h>\nint get(void) { return V; }").file("../first/deep/other.h", "");
    assert_eq!(output(user.file("../second/deep/v.h", "#define V 1")), "1");
    assert_eq!(output(user.file("../first/deep/v.h", "#define V 2")), "2");
}
