//! The Rust of `[module.*]` tables, and of the check that a GPU can run a module or a library.

use std::collections::BTreeSet;

use super::{ALLOW_IN_MODULES, indent};
use crate::manifest::architecture::TEGRA;

/// A module's files for one backend.
pub(crate) struct Backend {
    pub name: &'static str,
    /// Whether each file is a module of its own. Otherwise there is one.
    pub is_set: bool,
    pub files: Vec<File>,
}

/// One source of a module.
pub(crate) struct File {
    /// As a Rust module.
    pub name: String,
    pub source: String,
    /// What the names of its outputs start with, below `OUT_DIR`.
    pub stem: String,
    pub has_ptx: bool,
    pub gpus: Gpus,
    /// For OpenCL, the build options.
    pub options: Option<String>,
}

/// What a file or a library is built for.
pub(crate) struct Gpus {
    pub architectures: Vec<String>,
    /// No build could serve an older GPU.
    pub min_arch: u32,
}

impl File {
    pub fn image(&self) -> String {
        format!("{}.image", self.stem)
    }

    pub fn entries(&self) -> String {
        format!("{}.entries.rs", self.stem)
    }

    pub fn ptx(&self) -> String {
        format!("{}.ptx", self.stem)
    }

    /// `support` is the path of `kernwright_gpus` from where these will be.
    fn items(&self, backend: &str, support: &str) -> String {
        let path = |name: String| format!("concat!(env!(\"OUT_DIR\"), \"/{name}\")");
        let image_doc = match backend {
            "cuda" => "Machine code and PTX, for `cuModuleLoadData`.",
            "hip" => "Machine code for each GPU, for `hipModuleLoadData`.",
            _ => "The bytes of [`SOURCE`].",
        };
        let mut items = format!(
            "static KW_IMAGE: &{support}::Aligned<[u8]> = &{support}::Aligned(*include_bytes!({}));\n\
             /// {image_doc}\npub const IMAGE: &[u8] = &KW_IMAGE.0;\n\
             /// The names of its kernels, sorted.\npub const ENTRIES: &[&str] = include!({});\n",
            path(self.image()),
            path(self.entries())
        );
        if self.has_ptx {
            let text = path(self.ptx());
            items += &format!("/// Its PTX for the oldest GPU.\npub const PTX: &str = include_str!({text});\n");
        }
        match &self.options {
            Some(options) => {
                items += &format!(
                    "/// The source with all that it includes, for `clCreateProgramWithSource`.\n\
                     pub const SOURCE: &str = include_str!({});\n\
                     /// The options for `clBuildProgram`.\npub const OPTIONS: &str = {options:?};\n",
                    path(self.image())
                );
            }
            None => items += &architectures(&self.gpus, backend, support),
        }
        items
    }
}

/// The expression that [`File::entries`] holds.
pub(crate) fn entries(names: BTreeSet<String>) -> String {
    format!("&{:?}\n", Vec::from_iter(names))
}

/// The first of `backends` also gives its items to the module itself.
pub(crate) fn module(name: &str, backends: &[Backend]) -> String {
    let Some(first) = backends.first() else { return String::new() };
    let mut body = format!("pub use self::{}::*;\n", first.name);
    for backend in backends {
        let items = if backend.is_set {
            set(backend)
        } else {
            backend.files[0].items(backend.name, "super::super::kernwright_gpus")
        };
        body += &rust_module(&format!("The `{}` code.", backend.name), backend.name, &items);
    }
    format!("\n{ALLOW_IN_MODULES}\n{}", rust_module("Device code to load by name.", name, &body))
}

fn set(backend: &Backend) -> String {
    let (mut modules, mut list) = (String::new(), String::new());
    for file in &backend.files {
        let (name, items) = (&file.name, file.items(backend.name, "super::super::super::kernwright_gpus"));
        modules += &rust_module("The code of the file of this name.", name, &items);
        let ptx = if file.has_ptx { format!("Some(self::{name}::PTX)") } else { "None".to_owned() };
        list += &format!(
            "    super::super::kernwright_gpus::Module {{ name: {name:?}, image: self::{name}::IMAGE, \
             entries: self::{name}::ENTRIES, ptx: {ptx} }},\n"
        );
    }
    format!(
        "{modules}/// Every one of these.\npub const ALL: &[super::super::kernwright_gpus::Module] = &[\n{list}];\n"
    )
}

/// `kernwright_gpus`, with a module for each library that has code for these architectures of a backend.
pub(crate) fn support(libraries: &[(String, Gpus)]) -> String {
    let mut body = include_str!("../../templates/device/gpus.rs").to_owned();
    body += &format!("\nconst TEGRA: &[i32] = &{TEGRA:?};\n");
    for (name, built) in libraries {
        body +=
            &rust_module("The CUDA code of the library of this name.", name, &architectures(built, "cuda", "super"));
    }
    format!("\n{ALLOW_IN_MODULES}\n{}", rust_module("What device code was built for.", "kernwright_gpus", &body))
}

fn architectures(gpus: &Gpus, backend: &str, support: &str) -> String {
    let Gpus { architectures: names, min_arch } = gpus;
    let mut items = format!("/// What it was built for.\npub const ARCHITECTURES: &[&str] = &{names:?};\n");
    if backend == "cuda" {
        items += &format!(
            "/// Whether a GPU of this compute capability can run it. The error says what to set.\n\
             pub fn check_gpu(major: i32, minor: i32) -> ::core::result::Result<(), {support}::OtherGpu> {{\n    \
             {support}::check(ARCHITECTURES, {min_arch}, major, minor)\n}}\n"
        );
    }
    items
}

fn rust_module(doc: &str, name: &str, items: &str) -> String {
    format!("/// {doc}\npub mod {name} {{\n{}}}\n", indent(items))
}
