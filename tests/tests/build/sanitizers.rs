//! Sanitizers find what the generated test cannot.
#![cfg(target_arch = "x86_64")]

use kernwright_tests::{Downstream, run};

#[test]
#[ignore = "needs the runtimes of gcc's sanitizers"]
fn sanitizers_find_what_guard_pages_cannot() {
    let user = Downstream::new("sanitized");
    let kernel =
        |name: &str| format!("[kernel.{name}]\nsignature = 'fn(i: i32) -> i32'\nportable = 'k.c'\ntest = false\n");
    user.file("kernels.toml", kernel("peek") + &kernel("twice")).file(
        "k.c",
        "#include <stdint.h>\nint32_t twice(int32_t i) { return 2 * i; }\n\
         int32_t peek(int32_t i) { int32_t own[4] = {0}; int32_t *volatile p = own; return p[i]; }",
    );
    user.file(
        "src/main.rs",
        "fn main() { if std::env::args().len() > 1 { sanitized::peek(4) } else { sanitized::twice(i32::MAX) }; }",
    );
    user.cargo(&["run"]).succeeds();
    let sanitized = |args: &[&str]| run(user.command(args).env("KERNWRIGHT_SANITIZE", "undefined,address"));
    sanitized(&["run"]).fails().says("signed integer overflow");
    sanitized(&["run", "--", "peek"]).fails().says("stack-buffer-overflow");
}
