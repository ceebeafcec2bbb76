/// One file of a module that has several.
#[derive(Clone, Copy)]
pub struct Module {
    /// The name of its Rust module.
    pub name: &'static str,
    /// Its `IMAGE`.
    pub image: &'static [u8],
    /// Its `ENTRIES`.
    pub entries: &'static [&'static str],
    /// Its `PTX`, if the manifest asks for that.
    pub ptx: ::core::option::Option<&'static str>,
}

impl ::core::fmt::Debug for Module {
    fn fmt(&self, out: &mut ::core::fmt::Formatter<'_>) -> ::core::fmt::Result {
        write!(out, "{} with {} kernels", self.name, self.entries.len())
    }
}

// Drivers read an image's headers in place.
#[repr(C, align(16))]
pub(super) struct Aligned<T: ?Sized>(pub(super) T);

/// A GPU that can run none of the code that was built.
#[derive(Clone, Copy)]
pub struct OtherGpu {
    built: &'static [&'static str],
    min_arch: i32,
    number: i32,
}

impl ::core::fmt::Display for OtherGpu {
    fn fmt(&self, out: &mut ::core::fmt::Formatter<'_>) -> ::core::fmt::Result {
        if self.number < self.min_arch {
            return write!(out, "this GPU is sm_{}, and the code needs sm_{} or later", self.number, self.min_arch);
        }
        write!(
            out,
            "this GPU is sm_{0}, and the code was built for {1:?}\n  \
             help: build it with KERNWRIGHT_CUDA_ARCHITECTURES={0}, or with KERNWRIGHT_LINK=portable for many GPUs",
            self.number, self.built
        )
    }
}

// `main` and `unwrap` print this form.
impl ::core::fmt::Debug for OtherGpu {
    fn fmt(&self, out: &mut ::core::fmt::Formatter<'_>) -> ::core::fmt::Result {
        ::core::fmt::Display::fmt(self, out)
    }
}

impl ::core::error::Error for OtherGpu {}

// Nothing is known of a source whose own flags chose its GPUs, so `built` is then empty.
pub(super) fn check(
    built: &'static [&'static str],
    min_arch: i32,
    major: i32,
    minor: i32,
) -> ::core::result::Result<(), OtherGpu> {
    let number = major.saturating_mul(10).saturating_add(minor);
    let serves = |name: &&str| {
        let own: i32 = name.trim_matches(|c: char| !c.is_ascii_digit()).parse().unwrap_or(i32::MAX);
        let is_tegras = name.starts_with("sm_") && (TEGRA.contains(&own) || TEGRA.contains(&number));
        if name.ends_with('a') || is_tegras {
            own == number
        } else if name.starts_with("sm_") || name.ends_with('f') {
            own / 10 == major && own <= number
        } else {
            own <= number
        }
    };
    if built.is_empty() || built.iter().any(serves) { Ok(()) } else { Err(OtherGpu { built, min_arch, number }) }
}
