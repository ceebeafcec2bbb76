//! The generated test finds each kind of planted bug and says what it is, and fails no kernel that is right.
#![cfg(target_arch = "x86_64")]

use kernwright_tests::{Downstream, holds, run};

const BYTES: &str = "fn(n: usize, x: &[u8; n], y: &mut [u8; n])";
const FLOATS: &str = "fn(n: usize, x: &[f32; n], y: &mut [f32; n])";

/// Each kernel's name, signature and settings, and what the report of its bug holds.
#[rustfmt::skip]
const BUGS: &[(&str, &str, &str, &str)] = &[
    ("one_length", BYTES, "", "; n = 291; KERNWRIGHT_SEED=5"),
    ("reads_past_the_end", BYTES, "", "it read or wrote past the end of a buffer; n = 77;"),
    ("reads_before_the_start", BYTES, "", "it read or wrote before the start of a buffer; n = 78;"),
    ("writes_past_the_end", BYTES, "", "it wrote past the end of `y`; n = "),
    ("writes_its_input", BYTES, "", "it wrote to the input `x`; n = 5;"),
    ("leaves_one_unwritten", BYTES, "", ", as it was before the call, but portable gives"),
    ("reads_what_is_uninitialised", "fn(n: usize, x: &[u8; n], y: &mut [MaybeUninit<u8>; n])", "", "; n = 1;"),
    ("wants_alignment", BYTES, "", "it crashed on misaligned buffers, went far outside them or ran out of stack; n = 16;"),
    ("stack_grows", BYTES, "", "; n = "),
    ("short_index", BYTES, "", "y[65536] is "),
    ("two_steps_off", BYTES, "tolerance = 1", "; n = 1;"),
    ("drops_nan", FLOATS, "", "y[0] is 0.5, but portable gives NaN; n = 1;"),
    ("flushes_subnormals", FLOATS, "", "0.0, but portable gives "),
    ("loses_the_sign_of_zero", FLOATS, "", "y[0] is 0.0, but portable gives -0.0"),
    ("floors_through_an_int", FLOATS, "tolerance = 1e-6", " is 0.0"),
    ("rounds_ties_up", FLOATS, "range = [1, 1000]", ".0, but portable gives"),
    ("small_results_are_zero", FLOATS, "tolerance = 1e-3\nrange = [-12, 4]", " is 0.0"),
    ("infinity_becomes_nan", FLOATS, "tolerance = 1e-5", "is NaN, but portable gives "),
    ("three_ulps_off", FLOATS, "tolerance = { ulps = 2 }\nrange = [1, 1.9]", "y[40] is "),
    ("twice_the_tolerance", FLOATS, "tolerance = { relative = 2e-6 }", "; n = 65;"),
    ("half_is_far_off", "fn(n: usize, x: &[f16; n], y: &mut [f16; n])", "tolerance = 2e-3\nrange = [1, 9]", "; n = 1;"),
    ("all_equal_but_the_first", "fn(n: usize, x: &[u8; n], y: &[u8; n]) -> u8", "", "the result is 1"),
    ("any_set_but_the_last", "fn(n: usize, x: &[u8; n]) -> u8", "", "the result is 0"),
    ("equal_in_the_first_page", "fn(n: usize, x: &[u8; n], y: &[u8; n]) -> u8", "", "; n = 4097;"),
    ("last_of_a_tie", "fn(n: usize, x: &[i32; n]) -> usize", "", ", but portable gives "),
    ("narrow_sum", "fn(n: usize, x: &[i8; n], y: &[i8; n]) -> i64", "", "the result is -"),
    ("narrow_sum_of_bytes", "fn(n: usize, x: &[u8; n]) -> u64", "", "; n = 168"),
    ("narrow_stride", "fn(rows: usize, stride: usize, x: &[u8; strided(rows, 1, stride)]) -> u32", "", "the result"),
    ("unsigned_stride", "fn(stride: i32, x: &[u8; strided(2, 1, stride)]) -> u32", "", "; stride = -1;"),
    ("forgets_a_block", "fn(m: usize, n: usize, k: usize, a: &[f32; m * k], b: &[f32; k * n], c: &mut [f32; m * n])",
     "tolerance = 1e-5", "; m = 9, n = 33, k = 513;"),
    ("needs_the_end_of_its_range", BYTES, "range = { n = [0, 30_000_000] }", "; n = 30000000;"),
    ("ignores_none", "fn(n: usize, bias: Option<&[f32; n]>, y: &mut [f32; n])", "", "; n = 1, bias = None;"),
];

/// Kernels whose fast variants only round differently.
const RIGHT: &[(&str, &str, &str)] = &[
    ("dot_in_lanes", "fn(n: usize, x: &[f32; n], y: &[f32; n]) -> f32", "tolerance = 1e-5"),
    ("sum_in_double", "fn(n: usize, x: &[f32; n]) -> f32", "tolerance = 1e-5"),
    ("fused", "fn(n: usize, a: f32, x: &[f32; n], y: &mut [f32; n])", "tolerance = 1e-6"),
    ("tanh_from_exp", FLOATS, "tolerance = 1e-5"),
    ("softmax_by_reciprocal", FLOATS, "tolerance = 1e-5"),
];

fn table(name: &str, signature: &str, settings: &str) -> String {
    let variant = |isa: &str, fast: u8, bug: u8| {
        format!("{isa} = {{ source = 'bugs.c', defines = {{ FAST = {fast}, BUG = {bug} }} }}\n")
    };
    let variants = [variant("portable", 0, 0), variant("sse2", 1, 0), variant("sse41", 1, 1)].concat();
    format!("[kernel.{name}]\nsignature = '{signature}'\n{variants}{settings}\n")
}

/// The line of one variant in a test's output.
pub fn verdict<'a>(output: &'a str, kernel: &str, variant: &str) -> &'a str {
    let start = format!("kernwright-check: {kernel} {variant} ");
    let (_, rest) = output.split_once(&start).unwrap_or_else(|| panic!("no `{start}` in:\n{output}"));
    rest.lines().next().unwrap()
}

#[test]
fn each_bug_is_found_shrunk_and_repeated_and_no_right_kernel_fails() {
    let user = Downstream::new("planted_bugs");
    let mut manifest: String =
        BUGS.iter().map(|(name, signature, settings, _)| table(name, signature, settings)).collect();
    manifest.extend(RIGHT.iter().map(|(name, signature, settings)| table(name, signature, settings)));
    user.file("kernels.toml", manifest).file("bugs.c", include_str!("planted/bugs.c"));
    // With time to spare, so that a slow machine tries the same cases.
    let mut test = user.command(&["test", "--lib"]);
    let output = run(test.env("KERNWRIGHT_SEED", "5").env("KERNWRIGHT_TEST_SECONDS", "6")).fails().text();
    let mut wrong: Vec<String> = Vec::new();
    let mut expect = |kernel: &str, variant: &str, parts: &[&str]| {
        let line = verdict(&output, kernel, variant);
        if !parts.iter().all(|part| line.contains(part)) {
            wrong.push(format!("{kernel} {variant} {line}"));
        }
    };
    for (name, .., report) in BUGS {
        expect(name, "sse2", &["passed"]);
        expect(name, "sse41", &["FAILED", report]);
    }
    for (name, ..) in RIGHT {
        expect(name, "sse2", &["passed"]);
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));

    // A failure shows its inputs, and the command that it prints runs that case alone.
    let (_, failure) = output.split_once("the sse41 variant of `drops_nan`").unwrap();
    holds(failure.lines().nth(1).unwrap(), &["x = [NaN]"]);
    let (_, command) = failure.split_once("to repeat it: ").unwrap();
    let (variables, arguments) = command.lines().next().unwrap().split_once(" cargo ").unwrap();
    let mut again = user.command(&arguments.split(' ').collect::<Vec<_>>());
    again.envs(variables.split(' ').map(|pair| pair.split_once('=').unwrap()));
    run(&mut again)
        .fails()
        .says("drops_nan sse2 passed (1 cases")
        .says("sse41 FAILED (y[0] is 0.5, but portable gives NaN");
}
