//! Finds the symbols that shared libraries use, and that nothing which they load defines.

use std::path::Path;

use super::Link;
use super::loader::Loader;
use crate::LibraryKind;
use crate::binary::elf;

/// Keeps each of `links` that defines such a symbol, as a BLAS does for GSL. Returns the rest, which are the program's to
/// define.
pub(super) fn settle(loader: &Loader, links: &mut [Link]) -> Vec<String> {
    let (mut open, mut doubtful) = (Vec::new(), Vec::new());
    for link in links.iter().filter(|link| link.is_kept) {
        let imports = elf::imports(&link.library.path).unwrap_or_default();
        let mut names: Vec<String> = imports.into_iter().filter(|it| !it.is_weak()).map(|it| it.name).collect();
        if names.is_empty() {
            continue;
        }
        let (dependencies, are_all) = loader.dependencies(&link.library.path);
        for file in &dependencies {
            remove_defined(&mut names, file);
        }
        // A file that is not here may define any of them.
        if are_all { open.extend(names) } else { doubtful.extend(names) }
    }
    for link in links.iter_mut().filter(|link| matches!(link.library.kind, LibraryKind::Shared | LibraryKind::Driver)) {
        let is_needed =
            remove_defined(&mut open, &link.library.path) | remove_defined(&mut doubtful, &link.library.path);
        link.is_kept |= is_needed && link.can_be_kept();
    }
    // Every Rust program links these.
    for name in ["libm.so.6", "libc.so.6", "libgcc_s.so.1"] {
        if open.is_empty() {
            break;
        }
        if let Some(file) = loader.choice(name) {
            remove_defined(&mut open, &file);
        }
    }
    open.sort_unstable();
    open.dedup();
    open
}

/// Takes what `file` defines out of `names`, and says whether there was any.
fn remove_defined(names: &mut Vec<String>, file: &Path) -> bool {
    if names.is_empty() {
        return false;
    }
    names.sort_unstable();
    names.dedup();
    let mut is_defined = vec![false; names.len()];
    for symbol in elf::exports(file).unwrap_or_default() {
        if let Ok(index) = names.binary_search(&symbol.name) {
            is_defined[index] = true;
        }
    }
    let mut verdicts = is_defined.iter();
    names.retain(|_| verdicts.next() == Some(&false));
    is_defined.contains(&true)
}
