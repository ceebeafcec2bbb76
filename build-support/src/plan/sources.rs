//! From a manifest's paths and patterns to files.

use std::path::Path;

use glob::{MatchOptions, Pattern};
use kernwright_probes::Result;

use super::Planner;
use crate::compile::watch_folder;
use crate::manifest::source::SourceSpec;
use crate::manifest::syntax::names;

const MAX_MATCHES: usize = 20_000;
const MAX_DEPTH: usize = 32;
/// Editors keep their lock and swap files under names that start with a dot.
const MATCHING: MatchOptions =
    MatchOptions { case_sensitive: true, require_literal_separator: true, require_literal_leading_dot: true };
/// The folders above a file may start with a dot, as `.cargo` does.
const EXCLUDING: MatchOptions = MatchOptions { require_literal_leading_dot: false, ..MATCHING };

/// `pattern` with every character but `*` made literal.
fn escape(pattern: &str) -> String {
    pattern.split('*').map(Pattern::escape).collect::<Vec<String>>().join("*")
}

impl Planner<'_> {
    /// The files that `source` names, in order, spelled as in the manifest.
    pub fn files(&self, source: &SourceSpec) -> Result<Vec<String>> {
        let Some((fixed, _)) = source.pattern.split_once('*') else {
            self.require_file(source)?;
            return Ok(vec![source.pattern.clone()]);
        };
        let base = &fixed[..fixed.rfind('/').map_or(0, |slash| slash + 1)];
        let folder = self.manifest.root.join(base);
        watch_folder(self.machine, &folder);

        let malformed = |why: glob::PatternError| source.place.error(format!("bad pattern: {}", why.msg));
        let excluded: Vec<Pattern> = source
            .exclude
            .iter()
            .map(|pattern| Pattern::new(&escape(pattern)).map_err(malformed))
            .collect::<Result<_>>()?;
        let start = Pattern::escape(&folder.to_string_lossy());
        let matches = |rest: &str| glob::glob_with(&Path::new(&start).join(rest).to_string_lossy(), MATCHING);
        let too_many = || {
            let problem = format!("the pattern matches over {MAX_MATCHES} files, or folders over {MAX_DEPTH} deep");
            source.place.error(problem).help("narrow it, and look for a symbolic link to a parent folder")
        };
        let rest = escape(&source.pattern[base.len()..]);
        // A loop of links is found first, since a search that matches nothing in it would hardly end.
        if let Some((above, _)) = rest.split_once("**") {
            let deepest = folder.components().count() + MAX_DEPTH;
            let mut folders = matches(&format!("{above}**")).map_err(malformed)?.flatten();
            if folders.any(|path| path.components().count() > deepest) {
                return Err(too_many());
            }
        }
        let mut files: Vec<String> = Vec::new();
        for entry in matches(&rest).map_err(malformed)? {
            let path = entry.map_err(|why| source.place.error(why))?;
            let below = path.strip_prefix(&folder).unwrap_or(&path);
            let file = format!("{base}{}", below.to_string_lossy().replace(std::path::MAIN_SEPARATOR, "/"));
            if files.len() == MAX_MATCHES || below.components().count() > MAX_DEPTH {
                return Err(too_many());
            }
            if !path.is_dir() && !excluded.iter().any(|pattern| pattern.matches_with(&file, EXCLUDING)) {
                files.push(file);
            }
        }
        if files.is_empty() {
            let error = source.place.error(format!("no file matches `{}`", source.pattern));
            return Err(error.help("patterns are relative to the folder of Cargo.toml"));
        }
        Ok(files)
    }

    fn require_file(&self, source: &SourceSpec) -> Result<()> {
        let path = self.manifest.root.join(&source.pattern);
        if path.is_file() {
            return Ok(());
        }
        let entries = path.parent().and_then(|folder| folder.read_dir().ok()).into_iter().flatten().flatten();
        let mut siblings: Vec<String> = entries.map(|entry| entry.file_name().to_string_lossy().into_owned()).collect();
        siblings.sort();
        let siblings: Vec<&str> = siblings.iter().map(String::as_str).collect();
        let help = match names::nearest(&path.file_name().unwrap_or_default().to_string_lossy(), &siblings) {
            Some((name, true)) => format!("did you mean `{name}` in that folder?"),
            _ => "paths are relative to the folder of Cargo.toml".to_owned(),
        };
        Err(source.place.missing("file", &self.manifest.root, &source.pattern).help(help))
    }
}
