//! Committed bindings and preprocessed headers, from which the checks of layouts are made.

#[allow(dead_code, clippy::all)]
#[path = "../../build-support/src/plan/bindings/layouts.rs"]
mod layouts;

use kernwright_probes::Target;

/// The text is Rust, a NUL, and C. Only their names reach the assertions, which no line end or comment changes.
pub fn layout_assertions(text: &str) {
    let Some((rust, c)) = text.split_once('\0') else { return };
    let target = Target::from_triple("x86_64-unknown-linux-gnu");
    let assertions = layouts::assertions(rust, c, false, &target);
    for line in assertions.lines().skip(1) {
        assert!(line.starts_with("#undef ") || line.starts_with("typedef char kernwright_"), "{line}");
        assert!(!line.contains(['"', '\'']) && !line.contains("/*") && !line.contains("//"), "{line}");
    }
    let commented = format!("/* pub type a = u8; */\n{}", rust.replace('\n', "\r\n"));
    assert_eq!(layouts::assertions(&commented, &c.replace('\n', "\r\n"), false, &target), assertions);
}
