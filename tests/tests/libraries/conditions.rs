//! `when`, and options that have one.

use kernwright_tests::{Project, holds, lacks};

use crate::plan;

const MANIFEST: &str = r#"
[[options]]
feature = "trace"
defines = { LEVEL = 1, TRACE = true }

[sdk.zlib]
when = 'cfg(not(feature = "vendored"))'
variables = ["ZLIB_HOME"]
headers = ["zlib.h"]
optional = true

[library.zip]
when = 'cfg(not(has_zlib))'
defines = { LEVEL = 2 }
optional_flags = ["-ftaken", "-frefused"]
portable = ["a.c", { source = "posix.c", when = 'cfg(check = "HAVE_UNISTD_H")' }]
checks.HAVE_UNISTD_H.header = "unistd.h"
checks.SIZEOF_LONG.size_of = "long"

[[library.zip.options]]
when = 'cfg(all(feature = "threads", check = "HAVE_UNISTD_H", not(target_family = "wasm")))'
defines = { ZIP_THREADS = true }

[kernel.plain]
when = 'cfg(has_zlib)'
signature = "fn() -> i32"
portable = "a.c"
"#;

#[test]
fn conditions_see_features_targets_checks_and_sdks() {
    let project = Project::new(&[("kernels.toml", MANIFEST), ("a.c", ""), ("posix.c", ""), ("z/include/zlib.h", "")]);
    let machine = || project.fixture().rejects_flag("-frefused").var("KERNWRIGHT_CHECK_SIZEOF_LONG", "4");
    let usual = plan(&project, &machine());
    holds(&usual, &["posix.c", "-DHAVE_UNISTD_H=1", "-DSIZEOF_LONG=4", "-ftaken"]);
    lacks(&usual, &["ZIP_THREADS", "TRACE", "-frefused", "kernel plain"]);

    let featured = || machine().feature("threads").feature("trace");
    let text = plan(&project, &featured());
    holds(&text, &["-DZIP_THREADS", "-DTRACE", "-DLEVEL=2"]);
    lacks(&text, &["-DLEVEL=1"]);
    lacks(&plan(&project, &featured().target("wasm32-wasip1")), &["ZIP_THREADS"]);
    let text = plan(&project, &featured().var("KERNWRIGHT_CHECK_HAVE_UNISTD_H", "no"));
    lacks(&text, &["ZIP_THREADS", "posix.c", "-DHAVE_UNISTD_H"]);

    let with_zlib = || machine().var("ZLIB_HOME", project.path("z"));
    let text = plan(&project, &with_zlib());
    holds(&text, &["kernel plain"]);
    lacks(&text, &["posix.c"]);
    holds(&plan(&project, &with_zlib().feature("vendored")), &["posix.c"]);
    holds(&plan(&project, &project.fixture()), &["KERNWRIGHT_CHECK_SIZEOF_LONG"]);
}

#[test]
fn a_name_that_would_be_silently_false_is_refused() {
    for (text, cause) in [
        ("when = 'cfg(check = \"HAVE_B\")'\nchecks.HAVE_A.header = 'a.h'", "did you mean `HAVE_A`?"),
        ("when = 'cfg(has_zlib)'", "[sdk.zlib]"),
        ("when = 'cfg(featur = \"a\")'", "did you mean `feature`?"),
        ("target = 'cfg(feature = \"a\")'", "write `when`"),
        ("checks.A = { header = 'a.h', when = 'cfg(check = \"A\")' }", "another check"),
        ("checks.A = {}", "it checks nothing"),
        ("checks.A = { type = 'a', symbol = 'b' }", "two checks"),
        ("options = [{ defines = { A = 1 } }]", "`when`"),
        ("templates = { '../a.h' = 'a.c' }", "as sources include it"),
    ] {
        let project = Project::new(&[("kernels.toml", &format!("[library.l]\nportable = 'a.c'\n{text}")), ("a.c", "")]);
        holds(&plan(&project, &project.fixture()), &["kernels.toml:", cause]);
    }
}
