//! Knowledge of compiler flags: which select an instruction set, and which a manifest's options become.

use kernwright_probes::{Compiler, Error, Family, Machine, Result, Target};

use crate::manifest::source::Options;
use crate::model::SourceKind;

/// The values of rustc's `-C name=value`, in order.
pub(super) fn rustc_settings(machine: &Machine, name: &str) -> Vec<String> {
    let mut values: Vec<String> = Vec::new();
    for flag in machine.rustflags() {
        let setting = flag.trim_start_matches("-C").trim_start_matches("--codegen=");
        if let Some(value) = setting.strip_prefix(&format!("{name}=")) {
            values.push(value.to_owned());
        }
    }
    values
}

/// The starts of the names of x86's extensions, as in `-mavx2`.
const X86_EXTENSIONS: &[&str] = &[
    "sse",
    "ssse3",
    "avx",
    "fma",
    "f16c",
    "bmi",
    "lzcnt",
    "abm",
    "popcnt",
    "aes",
    "pclmul",
    "sha",
    "gfni",
    "vaes",
    "vpclmulqdq",
    "amx",
    "apx",
    "movbe",
    "adx",
    "xop",
    "tbm",
    "crc32",
];

/// Whether `flag` may give the compiler more instructions, on an architecture whose rows decide that.
pub(super) fn adds_instructions(flag: &str, target: &Target) -> bool {
    let option = flag.strip_prefix("-m").unwrap_or("");
    let is_any = |starts: &[&str]| starts.iter().any(|start| option.starts_with(start));
    match target.arch.as_str() {
        "x86" | "x86_64" => is_any(&["arch=", "cpu="]) || is_any(X86_EXTENSIONS) || flag.get(1..6) == Some("arch:"),
        // On a microcontroller these flags describe the target itself.
        "arm" | "aarch64" | "riscv64" if target.os != "none" => is_any(&["arch=", "cpu=", "fpu="]),
        "wasm32" | "wasm64" => is_any(&["simd128", "relaxed-simd"]),
        "hexagon" => matches!(option.split('=').next(), Some("hvx" | "hvx-length")),
        _ => false,
    }
}

/// The Hexagon version that `args` select, such as 68.
pub(super) fn hexagon_version(args: &[String]) -> Option<u32> {
    let version =
        |flag: &String| flag.strip_prefix("-mv").or(flag.strip_prefix("-mcpu=hexagonv"))?.get(..2)?.parse().ok();
    args.iter().rev().find_map(version)
}

/// A flag of gcc and clang as `compiler` takes it; `cl` has no such flag.
pub(super) fn gnu_flag(compiler: &Compiler, flag: &str) -> Option<String> {
    match compiler.family {
        Family::Msvc => None,
        Family::ClangCl => Some(format!("-clang:{flag}")),
        Family::Gcc | Family::Clang => Some(flag.to_owned()),
    }
}

/// The manifest's folders, macros and standard, for a compiler or an assembler.
pub(super) fn from_options(options: &Options, kind: SourceKind, is_like_msvc: bool) -> Vec<String> {
    let mut flags: Vec<String> = Vec::new();
    for (folder, _) in &options.include {
        flags.push(format!("-I{folder}"));
    }
    for define in &options.defines {
        flags.push(format!("-D{define}"));
    }
    if kind != SourceKind::Masm {
        // `CFLAGS` or an SDK may have defined them.
        for name in &options.undefines {
            flags.push(format!("-U{name}"));
        }
    }
    if !kind.is_assembly() {
        let standard = options.standards.iter().rfind(|standard| standard.contains("++") == (kind != SourceKind::C));
        flags.extend(standard.map(|standard| format!("-std{}{standard}", if is_like_msvc { ':' } else { '=' })));
    }
    flags
}

/// The sanitizers that Rust is built with, and those named in `KERNWRIGHT_SANITIZE`.
#[derive(Default)]
pub(super) struct Sanitizers {
    pub flags: Vec<String>,
    /// The libraries to link, where rustc brings none.
    pub runtimes: Vec<String>,
}

impl Sanitizers {
    pub fn read(machine: &Machine) -> Result<Self> {
        let mut sanitizers = Self::default();
        let of_rust = machine.env("CARGO_CFG_SANITIZE").unwrap_or_default();
        let of_rust: Vec<&str> =
            of_rust.split(',').filter(|name| ["address", "memory", "thread"].contains(name)).collect();
        let asked = machine.env("KERNWRIGHT_SANITIZE").unwrap_or_default();
        for name in of_rust.iter().copied().chain(asked.split(',').map(str::trim)).filter(|name| !name.is_empty()) {
            sanitizers.flags.push(format!("-fsanitize={name}"));
            match name {
                _ if of_rust.contains(&name) => {}
                // Its runtime must be the first library that a program loads.
                "address" => sanitizers.runtimes.insert(0, "asan".to_owned()),
                "undefined" => sanitizers.runtimes.push("ubsan".to_owned()),
                _ => {
                    let error = Error::new(format!("KERNWRIGHT_SANITIZE names an unknown sanitizer, {name:?}"));
                    return Err(error.help("use `address`, `undefined` or `address,undefined`"));
                }
            }
        }
        if !sanitizers.flags.is_empty() {
            sanitizers.flags.extend(["-fno-sanitize-recover=all", "-fno-omit-frame-pointer"].map(str::to_owned));
        }
        Ok(sanitizers)
    }
}
