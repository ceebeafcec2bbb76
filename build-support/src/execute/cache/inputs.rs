//! The present state of what compiles read and looked for. Every path here is [masked](Places::mask).
//!
//! A *list* has one input a line: `f` and a file that was read, `?` and a name that was looked for, or `@` and a place
//! that the product spells out. The compiler's own headers come after an empty line, since many lists share them.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use kernwright_probes::Machine;

use super::earlier::Edited;
use super::places::Places;
use super::stamps::{self, Moment, Stamp, hash_bytes};
use super::store::names_in;

/// A file as it was when this round of compiles first looked.
struct Seen {
    /// `None` if there is no such file.
    stamp: Option<Stamp>,
    /// Which name it was included by is not known, so each ending of its path counts.
    endings: Vec<Ending>,
}

struct Ending {
    start: usize,
    /// The number of its first part in [`Inputs::holders`].
    first: usize,
}

/// The folders that a command searches for headers, by their numbers.
#[derive(Clone)]
pub(in crate::execute) struct Search {
    name: String,
    folders: Vec<usize>,
    has: Vec<bool>,
}

impl Search {
    fn add(&mut self, folder: usize) {
        if self.has.len() <= folder {
            self.has.resize(folder + 1, false);
        }
        if !self.has[folder] {
            self.has[folder] = true;
            self.folders.push(folder);
        }
    }

    fn includes(&self, folder: usize) -> bool {
        folder < self.has.len() && self.has[folder]
    }
}

pub(super) struct Inputs {
    places: Arc<Places>,
    start: Moment,
    /// From the last build, so that unchanged files need not be read again.
    remembered: HashMap<String, Stamp>,
    /// For the next build.
    stamps: HashMap<String, Stamp>,
    seen: HashMap<String, Arc<Seen>>,
    folders: Vec<String>,
    folder_numbers: HashMap<String, usize>,
    /// For each name, in lower case, the folders that have it.
    holders: Vec<Vec<usize>>,
    name_numbers: HashMap<String, usize>,
    /// The states of the compiler's own headers, by their lines and the search.
    shared_states: HashMap<String, Option<String>>,
    /// The folders in which a new file would matter.
    searched: HashSet<String>,
}

impl Inputs {
    /// `saved` is what [`Inputs::close`] gave the last time.
    pub fn new(places: Arc<Places>, saved: &str) -> Self {
        let (start, stamps, seen, folders, folder_numbers, holders, name_numbers) = Default::default();
        let (remembered, shared_states, searched) = (stamps::parse(saved), HashMap::new(), HashSet::new());
        Self {
            places,
            start,
            remembered,
            stamps,
            seen,
            folders,
            folder_numbers,
            holders,
            name_numbers,
            shared_states,
            searched,
        }
    }

    /// Forgets what it has seen, since other steps may have written files. Each [`Search`] must be made anew.
    pub fn start_round(&mut self, start: Moment) {
        self.start = start;
        self.seen.clear();
        self.folders.clear();
        self.folder_numbers.clear();
        self.holders.clear();
        self.name_numbers.clear();
        self.shared_states.clear();
    }

    pub fn search(&mut self, folders: &[String]) -> Search {
        let name = hash_bytes(folders.join("\n").as_bytes());
        let mut search = Search { name, folders: Vec::new(), has: Vec::new() };
        for folder in folders {
            self.searched.insert(folder.clone());
            search.add(self.folder_number(folder));
        }
        // An assembler and `-include` look here first.
        search.add(self.folder_number("."));
        search
    }

    fn name_number(&mut self, name: &str) -> usize {
        let number = *self.name_numbers.entry(name.to_lowercase()).or_insert(self.holders.len());
        if number == self.holders.len() {
            self.holders.push(Vec::new());
        }
        number
    }

    /// Each folder is listed once.
    fn folder_number(&mut self, folder: &str) -> usize {
        if let Some(number) = self.folder_numbers.get(folder) {
            return *number;
        }
        let number = self.folders.len();
        self.folders.push(folder.to_owned());
        self.folder_numbers.insert(folder.to_owned(), number);
        for name in names_in(&self.places.locate(folder)) {
            let name = self.name_number(&name);
            self.holders[name].push(number);
        }
        number
    }

    fn look_at(&mut self, path: &str) -> Arc<Seen> {
        if let Some(seen) = self.seen.get(path) {
            return Arc::clone(seen);
        }
        let stamp = Stamp::take(&self.places.locate(path), self.remembered.get(path), self.start);
        let mut endings: Vec<Ending> = Vec::new();
        if let Some(stamp) = &stamp {
            self.stamps.insert(path.to_owned(), stamp.clone());
            let mut start = 0;
            for part in path.split(['/', '\\']) {
                if !part.is_empty() && part != "." {
                    endings.push(Ending { start, first: self.name_number(part) });
                }
                start += part.len() + 1;
            }
        }
        let seen = Arc::new(Seen { stamp, endings });
        self.seen.insert(path.to_owned(), Arc::clone(&seen));
        seen
    }

    /// Adds to `found` each file but `itself` that `#include "name"` could mean.
    fn find_name(&mut self, name: &str, first: usize, search: &Search, itself: &str, found: &mut Vec<String>) {
        let holders = if name.starts_with("..") { search.folders.clone() } else { self.holders[first].clone() };
        for folder in holders {
            if !search.includes(folder) {
                continue;
            }
            let path = join(&self.folders[folder], name);
            if path == itself {
                continue;
            }
            if self.look_at(&path).stamp.is_some() {
                found.push(path);
            } else if name.contains(['/', '\\']) {
                self.searched.insert(folder_of(&path).to_owned());
            }
        }
    }

    /// The files that could take the place of `path`.
    fn find_rivals(&mut self, path: &str, seen: &Seen, search: &Search, found: &mut Vec<String>) {
        for ending in &seen.endings {
            let (above, name) = path.split_at(ending.start);
            // Toolchains have `..` in their own folders' paths, and such a name must be tried in every folder.
            let is_possible = if name.starts_with("..") {
                self.folder_numbers.get(folder_of(above)).is_some_and(|folder| search.includes(*folder))
            } else {
                !self.holders[ending.first].is_empty()
            };
            if is_possible {
                self.find_name(name, ending.first, search, path, found);
            }
        }
    }

    /// The files that a name which was looked for could mean.
    fn find_looked_for(&mut self, name: &str, search: &Search, found: &mut Vec<String>) {
        let name = name.trim_start_matches("./");
        if Path::new(&self.places.unmask(name)).is_relative() {
            let first = self.name_number(name.split(['/', '\\']).next().unwrap_or(name));
            self.find_name(name, first, search, "", found);
        } else if self.look_at(name).stamp.is_some() {
            found.push(name.to_owned());
        } else {
            self.searched.insert(folder_of(name).to_owned());
        }
    }

    /// `search`, with the folders of the files in `lines`, which may include their neighbours.
    fn widen(&mut self, search: &Search, lines: &str) -> Search {
        let mut wider = search.clone();
        let mut last = "";
        for line in lines.lines() {
            let Some(path) = line.strip_prefix('f') else { continue };
            let folder = folder_of(path);
            if folder == last {
                continue;
            }
            last = folder;
            let number = self.folder_number(folder);
            if !wider.includes(number) {
                wider.add(number);
                wider.name += &format!(" {number}");
                self.searched.insert(folder.to_owned());
            } else if folder == "." {
                self.searched.insert(folder.to_owned());
            }
        }
        wider
    }

    /// A hash that changes when anything in `list` does, as it would be without the edits `undone`. `None` if a file is gone.
    pub fn state(&mut self, list: &str, search: &Search, undone: &[Edited]) -> Option<String> {
        let (own, shared) = split(list);
        let search = self.widen(search, own);
        let key = format!("{}\n{shared}", search.name);
        let shared_state = match self.shared_states.get(&key) {
            Some(known) => known.clone(),
            None => {
                let state = self.state_of_lines(shared, &search, &[]);
                self.shared_states.insert(key, state.clone());
                state
            }
        };
        Some(self.state_of_lines(own, &search, undone)? + &shared_state?)
    }

    fn state_of_lines(&mut self, lines: &str, search: &Search, undone: &[Edited]) -> Option<String> {
        let mut state = String::new();
        let mut found: Vec<String> = Vec::new();
        for line in lines.lines() {
            match line.split_at_checked(1)? {
                ("f", path) => {
                    let seen = self.look_at(path);
                    let mut contents = &seen.stamp.as_ref()?.contents;
                    for edit in undone {
                        if edit.path == path {
                            contents = &edit.old_hash;
                        }
                    }
                    state += contents;
                    self.find_rivals(path, &seen, search, &mut found);
                }
                ("?", name) => self.find_looked_for(name, search, &mut found),
                (_, place) => state += &self.places.unmask(place),
            }
            if !found.is_empty() {
                found.sort_unstable();
                state += &found.join("\0");
                found.clear();
            }
            state.push('\n');
        }
        Some(hash_bytes(state.as_bytes()))
    }

    /// Has Cargo watch what `list` names, though one of its files is gone.
    pub fn notice(&mut self, list: &str, search: &Search) {
        let search = self.widen(search, split(list).0);
        for line in list.lines() {
            self.state_of_lines(line, &search, &[]);
        }
    }

    /// An input that has changed since the round began, so that a compile may have seen either version.
    pub fn unsettled(&mut self, list: &str, search: &Search) -> Option<String> {
        let search = self.widen(search, split(list).0);
        let mut paths: Vec<String> = Vec::new();
        for line in list.lines() {
            if let Some(path) = line.strip_prefix('f') {
                let seen = self.look_at(path);
                self.find_rivals(path, &seen, &search, &mut paths);
                paths.push(path.to_owned());
            } else if let Some(name) = line.strip_prefix('?') {
                self.find_looked_for(name, &search, &mut paths);
                // One that came after its folder was listed.
                for folder in &search.folders {
                    let path = join(&self.folders[*folder], name);
                    if self.places.locate(&path).is_file() {
                        paths.push(path);
                    }
                }
            }
        }
        let root = self.places.locate("");
        let mut checked = PathBuf::new();
        for path in paths {
            let file = self.places.locate(&path);
            let mut ways = file.ancestors().take_while(|above| !checked.starts_with(above) && !root.starts_with(above));
            let is_exchanged = ways.any(|above| self.start.precedes_exchange_of(above));
            if is_exchanged || !self.look_at(&path).stamp.as_ref().is_some_and(|stamp| stamp.still_holds(&file)) {
                return Some(self.places.unmask(&path));
            }
            checked = file;
        }
        None
    }

    /// A file of `list` whose contents are not those that the last build saw.
    pub fn changed(&mut self, list: &str) -> Option<String> {
        for path in list.lines().filter_map(|line| line.strip_prefix('f')) {
            let seen = self.look_at(path);
            let before = self.remembered.get(path).map(|stamp| &stamp.contents);
            if seen.stamp.as_ref().is_none_or(|stamp| before.is_some_and(|before| *before != stamp.contents)) {
                return Some(self.places.unmask(path));
            }
        }
        None
    }

    /// The user's files in `list` that the last build saw with other contents.
    pub fn edited(&mut self, list: &str) -> Vec<Edited> {
        let mut edited: Vec<Edited> = Vec::new();
        for path in own_files(list) {
            let seen = self.look_at(path);
            let (Some(old), Some(new)) = (self.remembered.get(path), &seen.stamp) else { continue };
            if old.contents != new.contents {
                let (old_hash, new_hash) = (old.contents.clone(), new.contents.clone());
                edited.push(Edited { path: path.to_owned(), old_hash, new_hash });
            }
        }
        edited
    }

    /// The files that were read and are wanted, each with the hash of its contents.
    pub fn hashes(&self, is_wanted: fn(&str) -> bool) -> Vec<(String, String)> {
        let mut hashes: Vec<(String, String)> = Vec::new();
        for (path, stamp) in &self.stamps {
            if is_wanted(path) {
                hashes.push((path.clone(), stamp.contents.clone()));
            }
        }
        hashes
    }

    /// Has Cargo watch every file that was read and every folder that was searched. Returns the stamps to save.
    pub fn close(&self, machine: &Machine) -> String {
        let out_dir = machine.out_dir();
        for path in self.stamps.keys() {
            let file = self.places.locate(path);
            // The build script wrote these itself, so they would always look new.
            if !file.starts_with(&out_dir) {
                machine.watch(&file);
            }
        }
        let root = self.places.locate("");
        for folder in &self.searched {
            machine.watch_searched(&self.places.locate(folder), &root);
        }
        stamps::print(&self.stamps)
    }
}

/// The files of a list, but for the compiler's own.
pub(super) fn own_files(list: &str) -> Vec<&str> {
    split(list).0.lines().filter_map(|line| line.strip_prefix('f')).collect()
}

/// The lines of a list above and below its empty one.
fn split(list: &str) -> (&str, &str) {
    let mut position = 0;
    for line in list.split('\n') {
        if line.is_empty() {
            return (&list[..position], list.get(position + 1..).unwrap_or(""));
        }
        position += line.len() + 1;
    }
    (list, "")
}

/// As a compiler would spell it.
fn join(folder: &str, name: &str) -> String {
    if folder == "." { name.to_owned() } else { format!("{folder}/{name}") }
}

fn folder_of(path: &str) -> &str {
    match path.rfind('/').max(path.rfind('\\')) {
        Some(0) => "/",
        Some(slash) => &path[..slash],
        None => ".",
    }
}
