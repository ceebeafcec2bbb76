//! What tells one SDK from another. The search itself is the same for all.

use std::path::{Path, PathBuf};

use super::Install;
use crate::Machine;

/// Where an SDK is kept and what it holds. Describe your own with [`Description::new`].
///
/// ```
/// # use kernwright_probes::{Description, Request};
/// let mut zstd = Description::new("zstd");
/// zstd.headers = vec!["zstd.h".into()];
/// zstd.libraries = vec!["zstd".into()];
/// zstd.version_macros = vec!["ZSTD_VERSION_MAJOR".into(), "ZSTD_VERSION_MINOR".into()];
/// zstd.pkg_config = Some("libzstd".into());
/// let request = Request::described(zstd).link(["zstd"]);
/// ```
#[derive(Clone, Debug)]
pub struct Description {
    /// Its name in lower case. `KERNWRIGHT_<NAME>_ROOT` names its root.
    pub name: String,
    /// Its name in messages.
    pub title: String,
    /// Its own variables that name a root, strongest first.
    pub variables: Vec<String>,
    /// The headers that every install has, as they are included.
    pub headers: Vec<String>,
    /// The libraries that an install may have, without prefix or extension.
    pub libraries: Vec<String>,
    /// The programs that an install may have. Finding the first on `PATH` leads to an install.
    pub tools: Vec<String>,
    /// The macros in `headers` that hold its version: one for all of it, or one for each number.
    pub version_macros: Vec<String>,
    /// A file below the root whose first number is its version.
    pub version_file: Option<String>,
    /// The name of its `.pc` file.
    pub pkg_config: Option<String>,
    /// Its usual roots, in groups. The first group with an install that fits is used, and in it the newest. A root may
    /// start with `$VARIABLE` and have a `*` in any name; `$SYSTEM` stands for the target's system folders.
    pub places: Vec<Vec<String>>,
    /// How to install it.
    pub remedy: Option<String>,
    /// For an addition to another SDK, the folders of that one, which are tried before any environment.
    pub(crate) first_places: Vec<PathBuf>,
    /// Whether its layout has code of its own, and is not only a prefix.
    pub(crate) is_built_in: bool,
    pub(crate) layout: Layout,
}

/// The parts of an SDK's layout that take code.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Layout {
    /// The roots that a named folder, an environment or a usual place may stand for.
    pub roots_in: fn(&Machine, &Path) -> Vec<PathBuf>,
    /// The root of a program on `PATH`.
    pub root_of: fn(&Machine, &Path) -> PathBuf,
    /// Notes the install's folders, version and facts.
    pub arrange: fn(&mut Install),
    /// Checks the install once its parts are found.
    pub verify: fn(&mut Install),
    /// What a static library needs.
    pub static_needs: fn(&Install, &str) -> StaticNeeds,
    /// Roots that only a tool or another search can name. They are tried last.
    pub last_places: fn(&Machine) -> Vec<PathBuf>,
    /// Something more to say when no install serves.
    pub hint: fn(&Machine) -> Option<String>,
}

/// Other libraries of the SDK, which are linked where it has them, and libraries of the system.
pub(crate) type StaticNeeds = (Vec<String>, Vec<&'static str>);

/// The folder above a program's `bin`.
pub(crate) fn above_bin(_: &Machine, program: &Path) -> PathBuf {
    let program = crate::machine::resolved(program);
    program.ancestors().nth(2).unwrap_or(&program).to_owned()
}

/// `folder`, and on Windows the `Library` in which conda keeps native packages.
pub(crate) fn prefix_roots(machine: &Machine, folder: &Path) -> Vec<PathBuf> {
    let library = folder.join("Library");
    let is_conda = machine.host_platform().os == "windows" && machine.has_folder(&library.join("include"));
    vec![if is_conda { library } else { folder.to_owned() }]
}

/// `list`, as the owned names that a description holds.
pub(crate) fn names(list: &[&str]) -> Vec<String> {
    list.iter().map(|name| (*name).to_owned()).collect()
}

/// A name as it is spelt within a variable's.
pub(crate) fn shouted(name: &str) -> String {
    name.replace(|letter: char| !letter.is_ascii_alphanumeric(), "_").to_uppercase()
}

impl Description {
    /// An SDK with `include`, `lib` and `bin` below its root, which is searched for in the system's folders.
    pub fn new(name: &str) -> Self {
        Self {
            name: name.to_owned(),
            title: name.to_owned(),
            variables: Vec::new(),
            headers: Vec::new(),
            libraries: Vec::new(),
            tools: Vec::new(),
            version_macros: Vec::new(),
            version_file: None,
            pkg_config: None,
            places: vec![names(&["$SYSTEM"])],
            remedy: None,
            first_places: Vec::new(),
            is_built_in: false,
            layout: Layout {
                roots_in: prefix_roots,
                root_of: above_bin,
                arrange: |install| install.add_prefix(&install.root()),
                verify: |_| {},
                static_needs: |_, _| Default::default(),
                last_places: |_| Vec::new(),
                hint: |_| None,
            },
        }
    }

    /// The variable that names its root before all others.
    pub fn root_variable(&self) -> String {
        format!("KERNWRIGHT_{}_ROOT", shouted(&self.name))
    }
}
