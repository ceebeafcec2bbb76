//! Builds the kernels that `kernels.toml` lists.

/// Set in this repository's `.cargo/config.toml`. A new compiler's warning must not break a dependent's build.
const DENY_WARNINGS: &str = "KERNWRIGHT_KERNELS_DENY_WARNINGS";

fn main() {
    println!("cargo:rerun-if-env-changed={DENY_WARNINGS}");
    let mut manifest = kernwright::Manifest::read("kernels.toml").unwrap_or_else(|error| error.exit_build());
    if std::env::var_os(DENY_WARNINGS).is_some() {
        manifest = manifest.flag("-Werror");
    }
    manifest.build();
}
