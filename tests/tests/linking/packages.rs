//! What an install's pkg-config files ask for.

use kernwright::probes::{Binary, Description, Request};
use kernwright_tests::{Project, holds};

use crate::support::*;

fn package(project: &Project, name: &str, prefix: &str, lines: &str) {
    let text = format!(
        "prefix={}\nrelease=1.2.3\nName: {name}\nDescription: {name}\nVersion: ${{release}}\n{lines}\n",
        prefix.replace(' ', "\\ ")
    );
    project.write(&format!("sdk/lib/pkgconfig/{name}.pc"), text);
}

fn own_prefix(project: &Project) -> String {
    project.path("sdk").display().to_string()
}

#[test]
#[ignore = "needs pkg-config"]
fn macros_folders_and_the_version_are_the_packages() {
    let keys = "pkg_config = 'foo'\nheaders = ['foo.h']\nlink = ['foo']\nversion = '>=1.2'";
    let project = project(keys, "#include <foo.h>\nint answer(void) { return foo() + (EXTRA); }");
    project.write("sdk/include/foo-1/foo.h", "int foo(void);");
    shared_library(&project, "sdk/lib/libfoo.so", "int foo(void) { return 41; }", &[]);
    let lines = "Cflags: -I${prefix}/include/foo-1 -DEXTRA=1==1 -pthread -std=c++17\nLibs: -L${prefix}/lib -lfoo";
    package(&project, "foo", &own_prefix(&project), lines);
    let machine = project.machine().var("PKG_CONFIG_PATH", project.path("sdk/lib/pkgconfig"));
    assert_eq!(answer(&project, &machine), "42");

    let mut foo = Description::new("dep");
    foo.pkg_config = Some("foo".into());
    assert_eq!(
        Request::described(foo.clone()).find(&machine).unwrap().compile_flags(),
        ["-DEXTRA=1==1", "-pthread", "-std=c++17"]
    );
    holds(
        &Request::described(foo).version(">=2").unwrap().find(&machine).unwrap_err().to_string(),
        &["1.2.3, but >=2"],
    );

    // An install that was unpacked elsewhere than it was built for is still read, once it is named.
    package(&project, "foo", "/usr/local", lines);
    assert_eq!(output_of(&link(&project, &named(&project), LLD).unwrap()), "42");
}

#[test]
fn macros_are_read_with_no_pkg_config_at_all() {
    let project = project("link = ['foo']", "int foo(void); int answer(void) { return foo() + EXTRA; }");
    shared_library(&project, "sdk/lib/libfoo.so", "int foo(void) { return 40; }", &[]);
    package(&project, "libfoo", "/", "Cflags: -I${prefix}/include -DEXTRA=2");
    assert_eq!(output_of(&link(&project, &named(&project).var("PKG_CONFIG", "/missing"), LLD).unwrap()), "42");
}

#[test]
#[ignore = "needs pkg-config and zlib"]
fn a_static_library_brings_its_private_needs_in_order() {
    let project = project("link_static = ['inner', 'foo']", "int foo(void); int answer(void) { return foo(); }");
    archive(&project, "sdk/lib/libfoo.a", "int inner(void); int foo(void) { return inner(); }", "rcs");
    archive(&project, "sdk/lib/libinner.a", "int last(void); int inner(void) { return last(); }", "rcs");
    let last = "const char *zlibVersion(void); int last(void) { return zlibVersion() ? 42 : 0; }";
    archive(&project, "sdk/lib/liblast.a", last, "rcs");
    shared_library(&project, "sdk/lib/liblast.so", "int last(void) { return 0; }", &[]);
    let lines = "Requires.private: zlib\nLibs: -L${prefix}/lib -lfoo\nLibs.private: -linner -llast -lm -pthread";
    package(&project, "foo", &own_prefix(&project), lines);
    assert_eq!(answer(&project, &named(&project)), "42");
    let needed = Binary::read(&project.path("main")).unwrap().needed;
    assert!(needed.contains(&"libz.so.1".to_owned()) && needed.iter().all(|name| !name.contains("last")), "{needed:?}");
}

#[test]
#[ignore = "needs pkg-config"]
fn a_library_that_leaves_its_needs_to_the_program_gets_them() {
    let project = project("link = ['foo']", "int foo(void); int answer(void) { return foo(); }");
    shared_library(&project, "sdk/lib/libfoo.so", "int blas(void); int foo(void) { return blas(); }", &[]);
    shared_library(&project, "sdk/lib/libblas.so", "int blas(void) { return 42; }", &[]);
    shared_library(&project, "sdk/lib/libunused.so", "int unused;", &[]);
    package(&project, "foo", &own_prefix(&project), "Libs: -L${prefix}/lib -lfoo -lblas -lunused");
    assert_eq!(answer(&project, &named(&project)), "42");
    assert!(Binary::read(&project.path("main")).unwrap().needed.iter().all(|name| !name.contains("unused")));
}
