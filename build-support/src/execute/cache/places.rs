//! Names for the folders that differ between checkouts and `OUT_DIR`s, so that those can share entries.

use std::path::{Path, PathBuf};

/// Stands on both sides of a place's name. No real path has it.
const MARK: char = '\u{1}';

pub(in crate::execute) struct Places {
    root: PathBuf,
    /// Each marked name and its folder, the longest folder first.
    named: Vec<(String, String)>,
}

impl Places {
    /// `folders` are further names and their folders.
    pub fn new(root: &Path, out_dir: &Path, folders: &[(String, String)]) -> Self {
        let mut named: Vec<(String, String)> = Vec::new();
        let mut add = |name: &str, folder: &Path| {
            let folder = folder.to_string_lossy().trim_end_matches(['/', '\\']).to_owned();
            if Path::new(&folder).is_absolute() {
                let position = named.iter().take_while(|(_, other)| other.len() >= folder.len()).count();
                named.insert(position, (format!("{MARK}{name}{MARK}"), folder));
            }
        };
        add("OUT_DIR", out_dir);
        add("crate", root);
        if let Ok(resolved) = root.canonicalize() {
            add("crate", &resolved);
        }
        for (name, folder) in folders {
            add(name, Path::new(folder));
        }
        Self { root: root.to_owned(), named }
    }

    /// `text` with names in place of the folders.
    pub fn mask(&self, text: &str) -> String {
        let mut text = text.to_owned();
        for (name, folder) in &self.named {
            let mut start = 0;
            loop {
                let Some(found) = occurrences(&text[start..], folder).next() else { break };
                let (from, to) = (start + found, start + found + folder.len());
                start = to;
                if to == text.len() || text[to..].starts_with(['/', '\\', '=', ',', ' ', '"', '\'', '\n']) {
                    text.replace_range(from..to, name);
                    start = from + name.len();
                }
            }
        }
        text
    }

    /// The text that [`Places::mask`] would turn into `masked` here.
    pub fn unmask(&self, masked: &str) -> String {
        let mut text = masked.to_owned();
        if masked.contains(MARK) {
            for (name, folder) in &self.named {
                text = text.replace(name, folder);
            }
        }
        text
    }

    /// Where a masked path is on this computer.
    pub fn locate(&self, masked: &str) -> PathBuf {
        self.root.join(self.unmask(masked))
    }

    /// The names of the folders that a product spells out. It is right only where they are the same.
    pub fn spelled_in(&self, product: &[u8]) -> Vec<&str> {
        let text = String::from_utf8_lossy(product);
        let mut names: Vec<&str> = Vec::new();
        for (name, folder) in &self.named {
            if occurrences(&text, folder).next().is_some() {
                names.push(name);
            }
        }
        names
    }
}

/// Where `wanted` starts in `text`. A search for one character is quick even in a build script, which is not optimised.
pub(crate) fn occurrences(text: &str, wanted: &str) -> impl Iterator<Item = usize> {
    let first = wanted.chars().next().expect("a folder or a macro has a name");
    text.match_indices(first).map(|(start, _)| start).filter(move |start| text[*start..].starts_with(wanted))
}

#[cfg(all(test, unix))]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn places(root: &str) -> Places {
        Places::new(root.as_ref(), &Path::new(root).join("o"), &[])
    }

    #[test]
    fn only_a_whole_folder_is_masked() {
        assert_eq!(places("/a/b").mask("-I/a/b/o/x -m=/a/b=."), places("/c").mask("-I/c/o/x -m=/c=."));
        assert_eq!(places("/a/b").mask("-I/a/b2/x"), "-I/a/b2/x");
    }

    proptest! {
        #![proptest_config(crate::tests::seeded(500))]

        #[test]
        fn masking_loses_nothing(text in "(/é|/o|/|x|=| ){0,10}") {
            prop_assert_eq!(places("/é").unmask(&places("/é").mask(&text)), text);
        }
    }
}
