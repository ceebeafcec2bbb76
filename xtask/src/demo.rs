//! `cargo xtask demo`: the main job, with nothing but Rust and a C compiler.

use anyhow::{Result, ensure};
use cargo_kernwright::{Check, Table, Verdict};
use kernwright_probes::{Description, Machine, Request};

use crate::shell;

const KERNEL_TESTS: [&str; 4] = ["test", "--package", "kernwright-kernels", "--lib"];

pub fn run() -> Result<()> {
    eprintln!("Building the kernels from kernels-c/kernels.toml");
    shell::run(shell::cargo(&KERNEL_TESTS).arg("--no-run"))?;
    println!("\n{}", sdks());

    eprintln!("Checking and timing each variant");
    let mut tests = shell::cargo(&KERNEL_TESTS);
    let output = tests.args(["--", "kernwright_checks", "--test-threads=1"]).env("KERNWRIGHT_BENCH", "1").output()?;
    let printed = String::from_utf8_lossy(&output.stderr);
    println!("\n{}", variants(&Check::find_all(&printed)));
    ensure!(output.status.success(), "a check failed:\n{printed}");
    Ok(())
}

fn sdks() -> Table {
    let machine = Machine::real();
    let mut table = Table::new(["SDK", "Found", "Where"]);
    for description in Description::all() {
        let name: &str = &description.name;
        match Request::new(name).find(&machine) {
            Ok(sdk) => table.row([name, &sdk.label(), &format!("{} ({})", sdk.root.display(), sdk.origin)]),
            Err(error) if error.is_not_installed() => table.row([name, "not found", ""]),
            Err(error) => table.row([name, "not usable", error.headline()]),
        };
    }
    table
}

fn variants(checks: &[Check]) -> Table {
    let mut table = Table::new(["Kernel", "Variant", "Selected", "Against portable", "Speed-up"]);
    let mut last_kernel: &str = "";
    for check in checks.iter().filter(|check| !check.is_for_another_target()) {
        let details: Vec<&str> = check.details.split("; ").collect();
        let outcome = match check.verdict {
            Verdict::Passed if check.variant == "portable" => format!("the reference, {}", details[0]),
            Verdict::Passed => format!("agrees, {}", details[0]),
            Verdict::Skipped => format!("skipped: {}", check.details),
            Verdict::Failed => format!("FAILED: {}", check.details),
        };
        table.row([
            if std::mem::replace(&mut last_kernel, &check.kernel) == check.kernel { "" } else { &check.kernel },
            &check.variant,
            if details.contains(&"selected") { "yes" } else { "" },
            &outcome,
            details.iter().find_map(|detail| detail.strip_suffix(" portable")).unwrap_or_default(),
        ]);
    }
    table
}
