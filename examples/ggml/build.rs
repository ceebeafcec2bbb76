//! Builds what `kernels.toml` describes.

fn main() {
    kernwright::build();
}
