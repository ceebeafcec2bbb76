//! The folders in which the compiler itself finds `<foo.h>` and `-lfoo`.

use std::path::PathBuf;

use super::places::{apple_sdk, values_of};
use crate::machine::resolved;
use crate::{Language, Machine};

/// A folder, and what brought it in: a variable's name, or the compiler.
pub(super) struct Folder {
    pub path: PathBuf,
    pub origin: &'static str,
}

#[derive(Default)]
pub(super) struct CompilerFolders {
    pub libraries: Vec<Folder>,
    pub includes: Vec<Folder>,
    /// Whether the compiler searches them with no flag or variable.
    pub are_built_in: bool,
}

impl CompilerFolders {
    /// Those that variables add, as environment modules, Nix and Visual Studio's prompt set them.
    pub fn from_variables(machine: &Machine) -> Self {
        let mut folders = Self::default();
        let in_flags = |option: &str, origin: &'static str, flags: &[String]| -> Vec<Folder> {
            let values = values_of(option, flags).into_iter();
            values.map(|value| Folder { path: machine.path(value.trim_start_matches("native=")), origin }).collect()
        };
        let in_list = |origin: &'static str| -> Vec<Folder> {
            let list = machine.env(origin).unwrap_or_default();
            machine.split_paths(&list).into_iter().map(|path| Folder { path, origin }).collect()
        };
        folders.libraries.extend(in_flags("-L", "RUSTFLAGS", &machine.rustflags()));
        for variable in ["LDFLAGS", "NIX_LDFLAGS"] {
            folders.libraries.extend(in_flags("-L", variable, &machine.flags_in(variable)));
        }
        for option in ["-I", "-isystem"] {
            for variable in ["CPPFLAGS", "CFLAGS", "CXXFLAGS", "NIX_CFLAGS_COMPILE"] {
                folders.includes.extend(in_flags(option, variable, &machine.flags_in(variable)));
            }
        }
        if machine.platform().is_msvc() {
            folders.libraries.extend(in_list("LIB"));
            folders.includes.extend(in_list("INCLUDE"));
        } else if !machine.is_cross() {
            folders.libraries.extend(in_list("LIBRARY_PATH"));
            for variable in ["CPATH", "C_INCLUDE_PATH", "CPLUS_INCLUDE_PATH"] {
                folders.includes.extend(in_list(variable));
            }
        }
        folders
    }

    /// Those that it has by itself, which takes running it.
    pub fn built_in(machine: &Machine) -> Self {
        let mut folders = Self { are_built_in: true, ..Self::default() };
        if let Some(sdk) = apple_sdk(machine) {
            let origin = "Apple's SDK";
            folders.libraries.push(Folder { path: sdk.join("usr/lib"), origin });
            folders.includes.push(Folder { path: sdk.join("usr/include"), origin });
        }
        let Ok(compiler) = machine.compiler(Language::C) else { return folders };
        let folder = |path: &str| Folder { path: resolved(&machine.path(path.trim())), origin: "the compiler" };
        if compiler.is_like_msvc() {
            for (name, list) in &compiler.env {
                let listed = list.to_string_lossy();
                if name == "LIB" {
                    folders.libraries.extend(listed.split_terminator(';').map(folder));
                } else if name == "INCLUDE" {
                    folders.includes.extend(listed.split_terminator(';').map(folder));
                }
            }
            return folders;
        }
        let ask = |question: &[&str]| match machine.run_command(compiler.command().args(question)) {
            Ok(answer) => answer.text(),
            Err(_) => String::new(),
        };
        if let Some(list) = ask(&["-print-search-dirs"]).lines().find_map(|line| line.strip_prefix("libraries: =")) {
            folders.libraries.extend(machine.split_paths(list).iter().map(|path| folder(&path.to_string_lossy())));
        }
        if let Some((_, list)) = ask(&["-E", "-v", "-xc", "-"]).split_once("#include <...> search starts here:") {
            folders.includes.extend(list.lines().skip(1).take_while(|line| line.starts_with(' ')).map(folder));
        }
        folders
    }
}
