//! What a wrong manifest or source is told.

use kernwright::{Library, Manifest, Source};
use kernwright_tests::Project;
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

const KERNEL: &str = "[kernel.k]\nportable = 'k.c'\n";
const WHOLE: &str = "[kernel.k]\nportable = 'k.c'\nsignature = 'fn(n: usize, x: &[f32; n])'\n";

fn plan(manifest: &str) -> kernwright::Result<String> {
    let project =
        Project::new(&[("kernels.toml", manifest), ("k.c", ""), ("k.S", ""), ("k.txt", ""), ("more.toml", WHOLE)]);
    Ok(project.manifest()?.plan(&project.fixture())?.to_string())
}

#[test]
fn manifest_errors_name_the_line_the_key_and_the_next_step() {
    let signature = |text: &str| format!("{KERNEL}signature = '{text}'\n");
    let with = |line: &str| format!("{WHOLE}{line}\n");
    let packed = "[packed.P]\ndims = ['n']\nelement = 'u8'\nlength = 'n'\n";
    let cases = [
        "[kernels.k]".to_owned(),
        "[kernel.k\n".to_owned(),
        "[kernel.match]".to_owned(),
        "[kernel.'a b']".to_owned(),
        KERNEL.to_owned(),
        "[kernel.k]\nsignature = 'fn()'".to_owned(),
        signature("fn(n: size_t)"),
        signature("fn(x: &[f32])"),
        signature("fn(len: usize, x: &[f32; lem])"),
        signature("fn(n: usize x: u8)"),
        signature("fn(n: usize, n: usize)"),
        signature("fn(n: usize, x: &[u8; strided(n)])"),
        signature("fn(n: usize, w: &Weights<n>)"),
        with("avx-2 = 'k.c'"),
        with("tolerence = 1e-5"),
        with("tolerance = '1e-5'"),
        with("avx2 = 'K.c'"),
        with("avx2 = 'k.txt'"),
        with("avx2 = '*.cpp'"),
        with("avx2 = \"c\\new.c\""),
        with("avx2 = { source = 'k.c', taget = 'cfg(unix)' }"),
        with("avx2 = { source = 'k.c', target = 'cfg(target_arc = \"x86\")' }"),
        with("avx2 = { source = 'k.S', abi = 'sysv' }"),
        with("neon = 'k.S'"),
        with("flags = ['-march=native']"),
        with("include = ['inc']"),
        with("defines = { A = \"1\\n#include <b>\" }"),
        with("requires = ['x < 3']"),
        with("requires = ['n % 32']"),
        with("range = { y = [0, 1] }"),
        with("range = [1, 0]"),
        with("[isa.fast]\nextends = 'avx3'"),
        with(packed),
        format!(
            "{packed}{}avx2 = 'k.c'\n[kernel.r]\nportable = 'k.c'\nsignature = 'fn(n: usize, p: &P<n>)'",
            signature("fn(n: usize) -> P<n>")
        ),
        format!("import = ['more.toml']\n{WHOLE}"),
    ];
    let errors: Vec<_> = cases.iter().map(|manifest| plan(manifest).expect_err(manifest).to_string()).collect();
    insta::assert_snapshot!(errors.join("\n\n"));
}

#[test]
fn a_manifest_as_people_save_it_gives_the_same_plan() {
    let clean = format!("{WHOLE}doc = '''a\nb'''\navx2 = './k.c'\n");
    for saved in [
        clean.replace('\n', "\r\n"),
        format!("\u{feff}{clean}"),
        clean.trim_end().to_owned(),
        clean.replace("./", ".\\"),
    ] {
        assert_eq!(plan(&saved).unwrap(), plan(&clean).unwrap(), "{saved:?}");
    }
}

#[test]
fn input_past_a_limit_is_refused() {
    let deep = format!("{KERNEL}signature = 'fn(x: &[u8; {}1{}])'", "(".repeat(1000), ")".repeat(1000));
    let long = format!("{KERNEL}signature = 'fn(x: &[u8; {}1])'", "1 + ".repeat(100_000));
    let many: String = (0..2001).map(|index| format!("[library.l{index}]\n")).collect();
    for (manifest, limit) in
        [(deep, "32 levels"), (long, "4096 bytes"), (many, "2000 tables"), ("#".repeat(5 << 20), "4 MiB")]
    {
        assert!(plan(&manifest).unwrap_err().to_string().contains(limit), "{limit}");
    }
    assert!(plan(&format!("a = {}", "[".repeat(100_000))).is_err());
}

#[test]
fn wrong_sources_are_named() {
    let record =
        "[kernel.k]\nportable = 'k.c'\nsignature = 'fn(x: &[T; 1])'\n[type.T]\nfields = { a = 'u32', b = 'f32' }";
    let typed =
        |fields: &str| format!("#include <stdint.h>\ntypedef struct {{ {fields} }} T;\nvoid k(const T *x) {{}}");
    let library = "[library.l]\nportable = '*.c'\nsse2 = 'k.c'\nneon = 'k.c'";
    for (manifest, source, wanted) in [
        (WHOLE, "void kay(void) {}".to_owned(), "the portable variant of `k` does not define `k`"),
        (WHOLE, "int oops = ;".to_owned(), "k.c:1:12: error: expected expression"),
        (WHOLE, "#include <stddef.h>\nvoid k(size_t n, float *x) {}".to_owned(), "conflicting types"),
        (record, typed("uint32_t a; float b, c;"), "size_of_T_differs_from_the_manifest"),
        (record, typed("float b; uint32_t a;"), "offset_of_T_a_differs_from_the_manifest"),
        (record, typed("uint32_t a, b;"), "type_of_T_b"),
        (library, "void twice(void) {}".to_owned(), "`twice` is defined twice"),
    ] {
        let error = Project::new(&[("kernels.toml", manifest), ("k.c", &source)]).build().unwrap_err().to_string();
        assert!(error.contains(wanted), "{error}");
    }
}

#[test]
fn the_builder_is_checked_like_a_manifest_and_points_at_its_caller() {
    let project = Project::new(&[("k.c", "")]);
    let empty = || Manifest::new(project.path("")).unwrap();
    let error = empty().library(Library::new("l").source("avx-2", "k.c")).unwrap_err().to_string();
    assert!(error.contains("errors.rs:") && error.contains("did you mean `avx2`?"), "{error}");

    let library = Library::new("l").define("A", "1").standard("c11").source("avx2", Source::new("k.c").flag("-g0"));
    let built = empty().library(library).unwrap().plan(&project.fixture()).unwrap();
    let written = "[library.l]\ndefines = { A = 1 }\nstandard = 'c11'\navx2 = { source = 'k.c', flags = ['-g0'] }";
    assert_eq!(built.to_string(), plan(written).unwrap());
}

proptest! {
    #![proptest_config(Config { cases: 400, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn a_damaged_manifest_is_read_or_refused_with_its_place(
        edits in prop::collection::vec((any::<prop::sample::Index>(), 0..4_usize, "[a-z0-9é\\[\\]()<>&;,.*%='\" ]{0,2}"), 1..3),
    ) {
        let mut text: Vec<char> = include_str!("wrappers/kernels.toml").chars().collect();
        for (at, removed, added) in edits {
            let at = at.index(text.len() - removed);
            text.splice(at..at + removed, added.chars());
        }
        let project = Project::new(&[("kernels.toml", &String::from_iter(text)), ("c/kernels.c", "")]);
        if let Err(error) = project.manifest().and_then(|manifest| manifest.plan(&project.fixture())) {
            prop_assert!(error.headline().starts_with("kernels.toml:"), "{}", error);
        }
    }
}

#[test]
fn a_table_that_needs_a_missing_feature_names_it() {
    let user = kernwright_tests::Downstream::new("libraries_only");
    user.cargo_toml("[build-dependencies]\nkernwright = { path = '$REPO/build-support', default-features = false }\n");
    user.file("a.c", "int a;").file("kernels.toml", "[library.l]\nportable = 'a.c'");
    user.cargo(&["check"]).succeeds().never_says("warning");
    for (table, feature) in
        [("[kernel.k]", "kernels"), ("[sdk.cuda]", "sdks"), ("[library.l]\ncuda = 'a.cu'", "devices")]
    {
        user.file("kernels.toml", table).cargo(&["check"]).fails().says(&format!("kernwright's feature `{feature}`"));
    }

    // An SDK that this build does not ask for needs no search.
    let dependency = "kernwright = { path = '$REPO/build-support', default-features = false }";
    user.cargo_toml(&format!("[features]\nsystem = []\n[build-dependencies]\n{dependency}\n"));
    let sdk = "[sdk.z]\nfeature = 'system'\nlink = ['z']\ncfgs = { new_z = '>=2' }";
    user.file("kernels.toml", format!("{sdk}\n[library.l]\nwhen = 'cfg(not(has_z))'\nportable = 'a.c'"));
    let main =
        "unsafe extern \"C\" { safe static a: i32; }\nfn main() { print!(\"{a} {}\", cfg!(any(has_z, new_z))); }";
    std::fs::remove_file(user.root().join("src/lib.rs")).unwrap();
    user.file("src/main.rs", main).cargo(&["run"]).succeeds().says("0 false").never_says("warning");
    user.cargo(&["check", "--features=system"]).fails().says("turn on `kernwright/sdks`");
}
