//! Headers and library come from one install.

use kernwright_tests::{Project, holds};

use crate::support::*;

/// Release 2 of `foo` in `sdk`, and release 1's header beside `bar` in `prefix`. The answer is 11 times the release.
fn two_releases(tables: &str) -> Project {
    let project = project("", "#include <foo.h>\nint foo(void); int answer(void) { return 10 * RELEASE + foo(); }");
    let sdk = "[sdk.foo]\nvariables = ['DEP_HOME']\nheaders = ['foo.h']\nlink = ['foo']";
    project.write("kernels.toml", format!("{tables}\n{sdk}\n[library.l]\nportable = 'c/a.c'"));
    project.write("sdk/include/foo.h", "#define RELEASE 2");
    shared_library(&project, "sdk/lib/libfoo.so", "int foo(void) { return 2; }", &[]);
    project.write("prefix/include/foo.h", "#define RELEASE 1");
    project.write("prefix/include/bar.h", "#define BAR 1");
    project
}

#[test]
fn another_prefix_does_not_come_first() {
    let project = two_releases("[sdk.bar]\nheaders = ['bar.h']");
    let folders = ["prefix/include", "sdk/include"].map(|folder| project.path(folder).display().to_string());
    let machine = || named(&project).var("CONDA_PREFIX", project.path("prefix")).var("CC_SHELL_ESCAPED_FLAGS", "1");
    let both_as_system = format!("-isystem '{}' -isystem '{}'", folders[0], folders[1]);
    for flags in ["", &format!("'-I{}'", folders[0]), &both_as_system] {
        assert_eq!(output_of(&link(&project, &machine().var("CFLAGS", flags), LLD).unwrap()), "22", "{flags}");
    }

    // Now each install has an old copy of the other's header.
    project.write("sdk/include/bar.h", "#define BAR 0");
    holds(&link(&project, &machine(), LLD).unwrap_err(), &["would come from another install", "KERNWRIGHT_"]);
}

#[test]
fn the_crates_own_copy_is_refused_and_its_wrapper_is_not() {
    let project = two_releases("include = 'prefix/include'");
    holds(&link(&project, &named(&project), LLD).unwrap_err(), &["`foo.h`", "prefix/include/foo.h", "DEP_HOME"]);
    project.write("prefix/include/foo.h", "#include_next <foo.h>");
    assert_eq!(output_of(&link(&project, &named(&project), LLD).unwrap()), "22");
}

#[test]
#[ignore = "needs zlib"]
fn a_systems_header_that_a_variable_hides_is_refused() {
    let project = project("headers = ['zlib.h']\nlink = ['z']", "#include <zlib.h>");
    project.write("old/zlib.h", "#define ZLIB_VERSION \"0.1\"");
    let error = project.build_on(&project.machine().var("CPATH", project.path("old"))).unwrap_err();
    holds(&error.to_string(), &["/usr/include/zlib.h", "old/zlib.h (CPATH)"]);
}
