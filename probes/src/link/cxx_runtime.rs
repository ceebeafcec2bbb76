//! The C++ runtime of a compiler that is newer than the system's, as conda's is.

use std::path::Path;

use super::loader::{CXX_RUNTIME, Loader};
use super::{LinkPlan, planner};
use crate::sdk::Linked;
use crate::{Compiler, Family, Library, LibraryKind, Machine, Result, Sdk};

impl LinkPlan {
    /// Links and loads the shared `libstdc++` that came with `compiler`, if that is newer than the system's. rustc's linker
    /// may be another compiler, and the loader would take the system's.
    ///
    /// # Errors
    /// As for [`Sdk::link_plan`].
    pub fn for_cxx_runtime(machine: &Machine, compiler: &Compiler) -> Result<Option<Self>> {
        let file = machine.which_unwatched(&compiler.program.to_string_lossy());
        let is_systems = file.is_none_or(|file| file.starts_with(machine.path("/usr/bin")) || file.starts_with("/bin"));
        if is_systems || machine.is_cross() || !matches!(compiler.family, Family::Gcc | Family::Clang) {
            return Ok(None);
        }
        let Ok(answer) = machine.run_command(compiler.command().arg(format!("-print-file-name={CXX_RUNTIME}"))) else {
            return Ok(None);
        };
        let path = crate::machine::resolved(Path::new(answer.stdout.trim()));
        let Some(folder) = path.parent().filter(|_| machine.is_file(&path)) else { return Ok(None) };
        let mut sdk = Sdk { name: "cxx".into(), title: "the C++ compiler".into(), ..Sdk::default() };
        (sdk.root, sdk.library_dirs) = (folder.to_owned(), vec![folder.to_owned()]);
        if Loader::new(machine, &sdk, true).pinned_cxx_runtime()?.is_none() {
            return Ok(None);
        }
        let library = Library { name: "stdc++".into(), path, kind: LibraryKind::Shared, dll: None };
        sdk.linked.push(Linked { library, is_asked_for: true });
        planner::plan(machine, &sdk).map(Some)
    }
}
