//! `cargo kernwright bench`.
#![cfg(target_arch = "x86_64")]

use kernwright_tests::{Downstream, Outcome, cargo_kernwright, holds, run};

#[test]
fn it_times_each_variant_at_each_size_against_a_baseline() {
    let user = Downstream::new("benchmarked");
    let source = |extra: &str| {
        format!("#include <stddef.h>\nvoid twice(size_t n, unsigned *x) {{ while (n--) x[n] *= 2; {extra} }}")
    };
    let manifest = "[kernel.twice]\nsignature = 'fn(n: usize, x: &mut [u32; n])'\nportable = 'k.c'\n\
                    sse2 = { source = 'fast.c', requires = ['n % 4 == 0'] }";
    user.file("kernels.toml", manifest).file("k.c", source("")).file("fast.c", source(""));
    let bench = |args: &str| -> Outcome {
        let mut command = Downstream::outside_cargo(cargo_kernwright());
        command.args(["bench", "--profile=dev"]).args(args.split_whitespace()).current_dir(user.root());
        run(command.env("CARGO_TARGET_DIR", Downstream::target_dir()).env("KERNWRIGHT_TEST_SECONDS", "0"))
    };
    bench("--save-baseline first --chart chart.svg").succeeds().says("over portable").says("n=1048576  sse2");
    holds(&user.read("chart.svg"), &["<svg", ">twice<", ">n=4096<", ">sse2<"]);

    let rows = bench("twi --size n=16 --size n=7 --baseline first --json").succeeds().json_lines();
    let shown =
        rows.iter().map(|row| format!("{} {} {}", row["sizes"], row["variant"], row["baseline_nanoseconds"].is_f64()));
    assert_eq!(
        shown.collect::<Vec<_>>().join(", ").replace('"', ""),
        "n=16 portable true, n=16 sse2 true, n=7 portable false"
    );

    // No timing is as quick as this baseline's.
    let quick = r#"[{"kernel":"twice","sizes":"n=16","variant":"sse2","nanoseconds":0.001,"speedup":1}]"#;
    std::fs::write(Downstream::target_dir().join("kernwright-bench/benchmarked/quick.json"), quick).unwrap();
    bench("--size n=16 --baseline quick --fail-above 50").fails().says("slower: twice sse2 at n=16, by ");

    bench("--baseline other").fails().says("there is no baseline `other`");
    bench("thrice").fails().says("has no such kernel to time");
    bench("--size n").fails().says("write it as `n=4096`");
    user.file("fast.c", source("x[0] = 1;"));
    bench("").fails().says("a kernel fails its test").says("twice sse2 FAILED");
}
