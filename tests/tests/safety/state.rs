//! Kernels that share variables see one copy of them.

use kernwright_tests::{Project, holds, run};

use crate::{output, program};

fn kernels(name: &str, store: &str, fetch: &str) -> String {
    format!(
        "[kernel.{name}_store]\nsignature = 'fn(value: i32)'\n{store}\n[kernel.{name}_fetch]\nsignature = 'fn() -> i32'\n{fetch}\n"
    )
}

fn rows(isas: &[&str], sources: &str) -> String {
    isas.iter().map(|isa| format!("{isa} = {sources}\n")).collect()
}

#[test]
fn what_one_kernel_stores_another_fetches_under_every_cap() {
    let (fewer, more) = (["portable", "sse2"], ["portable", "sse2", "sse41"]);
    let manifest = [
        kernels("one", &rows(&fewer, "'one.c'"), &rows(&more, "'one.c'")),
        kernels("helper", &rows(&more, "['put.c', 'cell.c']"), &rows(&more, "['get.c', 'cell.c']")),
        kernels("global", &rows(&fewer, "'defines.c'"), &rows(&more, "'uses.c'")),
        kernels("inline", &rows(&more, "'writes.cpp'"), &rows(&more, "'reads.cpp'")),
        kernels("constant", &rows(&fewer, "'constant.c'"), &rows(&more, "'constant.c'")),
    ];
    let code = r#"
        macro_rules! show { ($($store:ident $fetch:ident)*) => {$(
            $store(42);
            print!("{} {}, ", $fetch(), $fetch::selected().name());
        )*} }
        fn main() {
            show!(one_store one_fetch helper_store helper_fetch global_store global_fetch inline_store inline_fetch
                  constant_store constant_fetch);
            print!("{:?}", KERNWRIGHT_DROPPED.iter().map(|(kernel, isa, _)| (kernel, isa)).collect::<Vec<_>>());
        }"#;
    let user = program("shared_state", &format!("standard = 'c++17'\n{}", manifest.concat()), code);
    user.file(
        "one.c",
        "static int kept;\nvoid one_store(int value) { kept = value; }\nint one_fetch(void) { return kept; }",
    );
    user.file("cell.c", "static int kept;\nint *cell(void) { return &kept; }");
    // Each has a helper of one name, which stays its own.
    user.file(
        "put.c",
        "int *cell(void);\nint own(void) { return 0; }\nvoid helper_store(int value) { *cell() = value; }",
    );
    user.file("get.c", "int *cell(void);\nint own(void) { return 1; }\nint helper_fetch(void) { return *cell(); }");
    user.file("defines.c", "int level;\nvoid global_store(int value) { level = value; }");
    user.file("uses.c", "extern int level;\nint global_fetch(void) { return level; }");
    user.file("writes.cpp", "inline int gain;\nextern \"C\" void inline_store(int value) { gain = value; }");
    user.file("reads.cpp", "inline int gain;\nextern \"C\" int inline_fetch() { return gain; }");
    let constant = "const int values[] = {41, 42};\nvoid constant_store(int value) {}\n\
                    int constant_fetch(void) { volatile int index = 1; return values[index]; }";
    user.file("constant.c", constant);
    run(&mut user.command(&["build"]))
        .succeeds()
        .says("`one_store`, with which it shares the variables of `one.c`, lacks it");
    let dropped = r#"[("one_fetch", "sse41"), ("global_fetch", "sse41")]"#;
    assert_eq!(output(&user, ""), format!("42 sse2, 42 sse41, 42 sse2, 42 sse41, 42 sse41, {dropped}"));
    assert_eq!(output(&user, "portable"), "42 portable, ".repeat(5) + dropped);
}

#[test]
fn state_that_cannot_be_one_copy_is_refused() {
    let source = "static int kept;\nvoid a_store(int value) { kept = value; }\nint a_fetch(void) { return kept; }";
    let error = |store: &str, fetch: &str| {
        let project = Project::new(&[("kernels.toml", &kernels("a", store, fetch)), ("pair.c", source)]);
        project.build().unwrap_err().to_string()
    };
    let plain = "portable = 'pair.c'";
    holds(
        &error(plain, "portable = 'pair.c'\ndefines = { A = 1 }"),
        &["`a_store`", "the variables of `pair.c`", "same options"],
    );
    let required = "portable = 'pair.c'\nsse41 = { source = 'pair.c', required = true }";
    holds(&error(plain, required), &["the sse41 variant of `a_fetch` is dropped", "`a_store`"]);
}
