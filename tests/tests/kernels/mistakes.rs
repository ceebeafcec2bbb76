//! What a manifest is told when it has something that the language lacks.

use kernwright_tests::Project;
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

const TYPES: &str = "[type.Mode]\nvalues = ['Fast', 'Exact']\n[type.P]\nfields = { rows = 'u8', scale = 'f32' }\n";

fn error(manifest: &str) -> String {
    let project = Project::new(&[("kernels.toml", manifest), ("k.c", ""), ("k.cl", "")]);
    project.manifest().and_then(|manifest| manifest.plan(&project.fixture())).expect_err(manifest).to_string()
}

#[test]
fn each_hint_fits_the_signature_that_was_written() {
    let signatures = [
        "void k(size_t n)",
        "fn k(n: usize)",
        "fn<T>(x: T)",
        "fn(const float *x)",
        "fn(n: int)",
        "fn(x: &[half; 4])",
        "fn(x: &[half::f16; 4])",
        "fn(x: *const f32)",
        "fn(x: Vec<f32>)",
        "fn(x: &str)",
        "fn(x: [f32; 4])",
        "fn(x: &[[f32; 4]; 2])",
        "fn(x: Option<f32>)",
        "fn(x: &Params)",
        "fn(x: Mod)",
        "fn(x: &[MaybeUninit<f32>; 1])",
        "fn(f: fn(f32))",
        "fn() -> (f32, f32)",
        "fn() -> Option<u32>",
        "fn(x: &[u8; 1], y: &[u8; x.len()])",
        "fn(n: usize, x: &[u8; (n + 7) & 8])",
        "fn(n: usize, x: &[u8; n.pow(2)])",
        "fn(n: f32, x: &[u8; n])",
        "fn(p: &P, x: &[u8; p.row])",
    ];
    let told = |signature: &str| error(&format!("[kernel.k]\nsignature = '{signature}'\nportable = 'k.c'\n{TYPES}"));
    let errors = signatures.map(|signature| format!("{signature}\n  {}", told(signature)));
    insta::assert_snapshot!(errors.join("\n"));
}

#[test]
fn wrong_settings_types_and_families_are_named() {
    let kernel =
        |lines: &str| format!("[kernel.k]\nsignature = 'fn(n: usize, mode: Mode, x: &mut [u8; n])'\n{lines}\n{TYPES}");
    let with = |line: &str| kernel(&format!("portable = 'k.c'\n{line}"));
    let family =
        |name: &str, values: &str| format!("[kernel.'{name}']\nsignature = 'fn()'\nportable = 'k.c'\n{values}");
    let manifests = [
        with("requires = ['mode == Mode::Fats']"),
        with("requires = ['n']"),
        with("requires = ['aligned(x, 24)']"),
        with("requires = ['x.is_some()']"),
        with("tolerance = { y = 1 }"),
        with("tolerance = { ulp = 1 }"),
        with("range = { mode = [5, 6] }"),
        with("avx2 = { source = 'k.c', symbol = 'a b' }"),
        with("avx2 = { source = 'k.c', requires = ['x[..] < 4'] }"),
        with("avx2 = [{ source = 'k.c', symbol = 'a' }, { source = 'k.c', symbol = 'b' }]"),
        kernel("portable = { source = 'k.c', requires = ['n > 0'] }"),
        kernel("portable = { rust = 'plain' }"),
        kernel("portable = { rust = 'crate::plain(); evil' }"),
        "[type.A]\nfields = { b = 'B' }\n[type.B]\nfields = { a = '[A; 2]' }".to_owned(),
        "[type.A]\nfields = { next = '*const u8' }".to_owned(),
        "[type.A]\nvalues = { B = 256 }\nrepr = 'u8'".to_owned(),
        "[type.A]\nvalues = { B = 1, C = 1 }".to_owned(),
        "[kernel.k]\nsignature = 'unsafe fn(x: *mut u8)'\nportable = 'k.c'\ntest = true".to_owned(),
        format!("table = true\n[kernel.k]\nsignature = 'fn(p: &P)'\nportable = 'k.c'\n{TYPES}"),
        family("k_{W}", ""),
        family("k", "for = { W = [1, 2] }"),
        family("k_{W}_{H}", "for = { W = [1, 2] }"),
        family("k_{W}", "for = { W = ['a b'] }"),
        family("k_{W}_{H}", &format!("for = {{ W = {0:?}, H = {0:?} }}", Vec::from_iter(0..50))),
    ];
    insta::assert_snapshot!(manifests.map(|manifest| error(&manifest)).join("\n\n"));
}

/// The words of the language, in any order.
fn soup() -> impl Strategy<Value = String> {
    let words = "n s x o f m p p.rows x[..] Mode::Fast 0 8 - + * / % << ( ) , .min( .abs() == < >= || && ! if { } else \
                 aligned(x,16) o.is_some() strided( at_least(";
    prop::collection::vec(prop::sample::select(Vec::from_iter(words.split_whitespace())), 1..4)
        .prop_map(|words| words.join(" "))
}

proptest! {
    #![proptest_config(Config { cases: 300, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn any_length_or_condition_is_generated_or_refused_with_its_place(text in soup(), place in 0..4_usize) {
        let [length, stride, always, for_sse2] = [0, 1, 2, 3].map(|own| if own == place { &text } else { ["n", "s", "f", "f"][own] });
        let manifest = format!(
            "[kernel.k]\nsignature = 'fn(n: u32, s: i32, f: bool, m: Mode, p: &P, x: &[i8; {length}], o: Option<&[u8; strided(n, 2, {stride})]>)'\n\
             requires = ['{always}']\nportable = 'k.c'\nsse2 = {{ source = 'k.c', requires = ['{for_sse2}'] }}\n{TYPES}"
        );
        let project = Project::new(&[("kernels.toml", &manifest), ("k.c", "")]);
        if let Err(error) = project.build_on(&project.machine().var("DOCS_RS", "1")) {
            prop_assert!(error.headline().starts_with("kernels.toml:"), "{}", error);
        }
    }
}
