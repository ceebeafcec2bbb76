//! cuDNN and NCCL, which are installed apart from the toolkit.

use std::path::PathBuf;

use super::wheel_folders;
use crate::search::{self, Install, Wanted, names, prefix_roots};
use crate::{Binary, Description, Machine, Version};

struct Companion {
    library: &'static str,
    title: &'static str,
    variables: &'static [&'static str],
    version_macros: &'static [&'static str],
}

const COMPANIONS: [Companion; 2] = [
    Companion {
        library: "cudnn",
        title: "cuDNN",
        variables: &["CUDNN_PATH", "CUDNN_HOME", "CUDNN_ROOT"],
        version_macros: &["CUDNN_MAJOR", "CUDNN_MINOR", "CUDNN_PATCHLEVEL"],
    },
    Companion {
        library: "nccl",
        title: "NCCL",
        variables: &["NCCL_HOME", "NCCL_ROOT"],
        version_macros: &["NCCL_MAJOR", "NCCL_MINOR", "NCCL_PATCH"],
    },
];

/// Finds each companion that is wanted, by a search of its own that starts from the toolkit.
pub(super) fn add(install: &mut Install) {
    for companion in &COMPANIONS {
        let (name, title) = (companion.library, companion.title);
        let mut wanted = Wanted { version: None, headers: Vec::new(), tools: Vec::new(), ..install.wanted.clone() };
        wanted.link.retain(|library| library.name.starts_with(name));
        wanted.load.retain(|library| library.starts_with(name));
        let mut libraries: Vec<String> = wanted.link.iter().map(|library| library.name.clone()).collect();
        libraries.extend_from_slice(&wanted.load);
        if libraries.is_empty() {
            continue;
        }
        let found = search::find(install.machine, &describe(install, companion), &wanted);
        for library in &libraries {
            let folders = found.as_ref().map(|found| found.library_dirs.clone()).unwrap_or_default();
            install.own_dirs.push((library.trim_end_matches("_static").into(), folders));
        }
        match found {
            Ok(found) => {
                check_release(install, &found);
                let version = found.version.as_ref().map_or("of no known version".into(), Version::to_string);
                install.fact(name, &format!("{version} at {} ({})", found.root.display(), found.origin));
                install
                    .dll_dirs
                    .extend(found.libraries.values().filter_map(|it| Some(it.dll.as_ref()?.parent()?.into())));
                install.sdk.warnings.extend(found.warnings);
                for folder in found.include_dirs {
                    install.add_include_dir(folder);
                }
            }
            Err(error) => {
                install.is_misnamed |= !error.is_not_installed();
                install.advice.push(format!("for {title}, {}:\n{}", error.helps()[0], error.details().join("\n")));
            }
        }
    }
}

fn describe(install: &Install, known: &Companion) -> Description {
    let name = known.library;
    let mut companion = Description::new(name);
    companion.is_built_in = true;
    companion.title = known.title.into();
    companion.variables = names(known.variables);
    companion.version_macros = names(known.version_macros);
    let root = crate::machine::resolved(&install.sdk.root);
    let mut beside = vec![root.clone()];
    if let Some(wheels) = root.parent().filter(|parent| parent.ends_with("nvidia")) {
        beside.push(wheels.to_owned());
    }
    if let (Some(hpc_sdk), Some(release)) = (root.ancestors().nth(2), root.file_name()) {
        let folder = hpc_sdk.join("comm_libs").join(release).join(name);
        if install.machine.is_folder(&folder) {
            beside.push(folder);
        }
    }
    companion.first_places = beside;
    companion.layout.arrange = arrange;
    companion.layout.roots_in =
        if name == "cudnn" { |m, f| roots_in(m, f, "cudnn") } else { |m, f| roots_in(m, f, "nccl") };
    companion
}

fn roots_in(machine: &Machine, folder: &std::path::Path, name: &str) -> Vec<PathBuf> {
    let mut roots = prefix_roots(machine, folder);
    let wheels = wheel_folders(machine, folder).into_iter().map(|nvidia| nvidia.join(name));
    roots.extend(wheels.filter(|wheel| machine.has_folder(wheel)));
    roots
}

fn arrange(install: &mut Install) {
    let (root, name) = (install.root(), &install.description.name);
    install.add_prefix(&root);
    install.add_include_dir(root.join("include").join(install.target().multiarch()));
    if let Ok(Some(tree)) = super::target_tree(install.machine, &root) {
        install.add_prefix(&tree);
    }
    let header = install.require_header(&format!("{name}.h"));
    if let Some(header) = install.header(&format!("{name}_version.h")).or(header) {
        let macros: Vec<&str> = install.description.version_macros.iter().map(String::as_str).collect();
        install.version_from(&header, Version::from_macros(&install.machine.read_start(&header), &macros));
        // A toolkit's or an environment's folder may hold another CUDA's headers too, so only the one is passed on.
        install.sdk.include_dirs.retain(|folder| header.parent() == Some(folder));
    }
}

/// A companion is built for one major release of CUDA.
fn check_release(install: &mut Install, companion: &crate::Sdk) {
    let Some(major) = install.sdk.version.as_ref().map(|version| version.number(0)) else { return };
    for library in companion.libraries.values() {
        let needed = Binary::read(&library.path).map(|binary| binary.needed).unwrap_or_default();
        let theirs = needed
            .iter()
            .find_map(|name| Version::after("libcudart.so.", name).or(Version::after("libcublas.so.", name)));
        if let Some(theirs) = theirs.filter(|theirs| theirs.number(0) != major) {
            let part = install.sdk.relative(&library.path);
            install.is_misnamed |= companion.is_named;
            install.fault(&part, &format!("is for CUDA {}, but this is CUDA {major}", theirs.number(0)));
        }
    }
}
