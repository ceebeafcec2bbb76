//! The examples that build real projects.

use kernwright_tests::{Downstream, cargo_kernwright, in_example, run};

/// Runs the example's tests, which must cover each of `isas` that this CPU has.
fn passes_on_each_isa(name: &str, isas: &[&str]) {
    let outcome =
        run(in_example(name, env!("CARGO")).args(["test", "--lib", "--locked"])).succeeds().never_says("warning");
    for isa in isas {
        let passed = outcome.stderr.contains(&format!("kernwright-check: {name} {isa} passed"));
        assert_eq!(passed, can_run(isa), "{isa}:\n{}", outcome.text());
    }
}

fn can_run(isa: &str) -> bool {
    match isa {
        #[cfg(target_arch = "x86_64")]
        "sse41" => is_x86_feature_detected!("sse4.1"),
        #[cfg(target_arch = "x86_64")]
        "avx2" => is_x86_feature_detected!("avx2"),
        #[cfg(target_arch = "x86_64")]
        "avx512" => is_x86_feature_detected!("avx512vl"),
        "sse2" => cfg!(target_arch = "x86_64"),
        "neon" => cfg!(target_arch = "aarch64"),
        _ => isa == "portable",
    }
}

#[test]
fn blake3_matches_its_crate_on_each_isa() {
    // On AArch64, BLAKE3 has no way to turn NEON off.
    let isas = ["portable", "sse2", "sse41", "avx2", "avx512", "neon"];
    passes_on_each_isa("blake3", &isas[usize::from(cfg!(target_arch = "aarch64"))..]);
}

#[test]
fn opus_gives_the_same_packets_on_each_isa() {
    passes_on_each_isa("opus", &["portable", "sse2", "sse41", "avx2", "neon"]);
}

#[test]
#[ignore = "needs libclang"]
fn the_committed_bindings_are_current() {
    for name in ["blake3", "opus", "zlib-ng", "zstd"] {
        run(in_example(name, cargo_kernwright()).args(["bindings", "--check"]))
            .succeeds()
            .says("bindings/ffi.rs: current");
    }
}

#[test]
#[ignore = "needs the platforms that `setup` installs"]
fn blake3_matches_its_crate_on_arm_and_windows() {
    run(Downstream::outside_cargo(cargo_kernwright()).args(["setup", "aarch64", "windows"])).succeeds();
    let outcome =
        run(in_example("blake3", cargo_kernwright()).args(["matrix", "aarch64-neon", "windows", "--lib", "--json"]));
    let outcome = outcome.succeeds();
    let rows: Vec<serde_json::Value> = outcome.stdout.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    for (platform, isa) in [("aarch64-neon", "neon"), ("windows", "sse2")] {
        let row = rows.iter().find(|row| row["platform"] == platform).expect("a row for each platform");
        assert_eq!(row["status"], "tested", "{row}");
        assert!(row["variants"].as_array().unwrap().contains(&isa.into()), "{row}");
    }
}
