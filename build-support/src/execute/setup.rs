//! What the cache must know of a command, which all the sources that it compiles share.

use std::fs;
use std::path::Path;
use std::sync::Arc;

use kernwright_probes::fingerprint;

use super::Executor;
use super::cache::{Request, Search};
use super::survey::Survey;
use crate::model::{Driver, Job, SourceKind};

/// Changes with the way that commands are run or their inputs are found.
const FORMAT: &str = concat!(env!("CARGO_PKG_VERSION"), "/1");

/// Variables that add header folders.
const FOLDER_VARIABLES: &[&str] = &["CPATH", "C_INCLUDE_PATH", "CPLUS_INCLUDE_PATH", "INCLUDE"];
/// Variables that change what a tool makes in another way, beyond those in a compiler's identity.
const VARIABLES: &[&str] = &[
    "SOURCE_DATE_EPOCH",
    "GCC_EXEC_PREFIX",
    "COMPILER_PATH",
    "CCC_OVERRIDE_OPTIONS",
    "DEVELOPER_DIR",
    "CL",
    "_CL_",
    "NASMENV",
    "ML",
];

/// The starts of the flags with which a compiler writes or reads files that are named after the object.
const OBJECT_BOUND: &[&str] = &[
    "-gsplit-dwarf",
    "--coverage",
    "-coverage",
    "-ftest-coverage",
    "-fprofile-arcs",
    "-fprofile-generate",
    "-fprofile-use",
    "-fprofile-instr-use",
    "-fauto-profile",
    "-fbranch-probabilities",
    "-save-temps",
    "--save-temps",
    "-fmodules",
    "-Zi",
    "/Zi",
    "-ZI",
    "/ZI",
];
const MAX_RESPONSE_FILES: usize = 64;

pub(super) struct Setup {
    key: String,
    search: Search,
    pub survey: Arc<Survey>,
    /// The header folders that the flags and variables add.
    pub folders: Vec<String>,
    /// The files that the command names.
    pub named_files: Vec<String>,
    /// A flag for which the object must be made in its final place, each time.
    pub object_bound_flag: Option<String>,
}

impl Setup {
    pub fn request<'a>(&'a self, executor: &Executor, job: &Job, extension: &'a str) -> Request<'a> {
        let source = executor.cache.places.mask(&job.source);
        let key = fingerprint(&[&self.key, &source, job.trailer.as_deref().unwrap_or(""), extension]);
        Request { key, search: &self.search, extension }
    }
}

pub(super) fn is_object_bound(flag: &str) -> bool {
    OBJECT_BOUND.iter().any(|start| flag.trim_start_matches("-clang:").starts_with(start))
}

impl Executor<'_> {
    /// It holds for one round.
    pub(super) fn setup(&self, job: &Job) -> Setup {
        let (tool, places) = (&job.tool, &self.cache.places);
        let survey = self.survey(job);
        let mut key = format!("{FORMAT} {:?} {} {}\n", job.kind, tool.identity, survey.identity);
        key += &format!("{} {:?}\n", tool.wrapper.is_some(), places.mask(&tool.program.to_string_lossy()));
        let mut previous = "";
        for arg in &tool.args {
            // A path in a macro is part of the program.
            let is_macro = previous == "-D" || arg.starts_with("-D") || arg.starts_with("/D");
            key += &format!("{:?}\n", if is_macro { arg.clone() } else { places.mask(arg) });
            previous = arg;
        }
        if let Driver::Words { words, .. } = &job.driver {
            key += &format!("{words:?}\n");
        }

        let mut folders: Vec<String> = job.include_dirs().into_iter().map(str::to_owned).collect();
        for name in VARIABLES.iter().chain(FOLDER_VARIABLES) {
            let own = tool.env.iter().rfind(|(known, _)| known == name);
            let value = own.map(|(_, value)| value.to_string_lossy().into_owned()).or(self.machine.env(name));
            let Some(value) = value.filter(|value| !value.is_empty()) else { continue };
            key += &format!("{name}={value:?}\n");
            if FOLDER_VARIABLES.contains(name) {
                folders.extend(std::env::split_paths(&value).map(|folder| folder.to_string_lossy().into_owned()));
            }
        }
        if job.kind == SourceKind::Device {
            // These run a gcc that lists headers by their resolved paths, which do not show that a link has moved.
            for folder in &folders {
                let resolved = self.root.join(folder).canonicalize().ok();
                key += &format!("{:?}\n", resolved.map(|folder| places.mask(&folder.to_string_lossy())));
            }
        }

        let words = with_response_files(&tool.args, self.root);
        Setup {
            key: fingerprint(&[&key]),
            search: self.cache.search(&[folders.as_slice(), &survey.folders].concat()),
            survey,
            folders,
            named_files: named_files(&words, self.root),
            object_bound_flag: words.into_iter().find(|word| is_object_bound(word)),
        }
    }
}

/// `args`, and the words of each file of options that they name.
fn with_response_files(args: &[String], root: &Path) -> Vec<String> {
    let mut words: Vec<String> = args.to_vec();
    let (mut next, mut opened) = (0, 0);
    while next < words.len() && opened < MAX_RESPONSE_FILES {
        let file = words[next].split(',').find_map(|piece| piece.strip_prefix('@'));
        if let Some(text) = file.and_then(|file| fs::read_to_string(root.join(file)).ok()) {
            opened += 1;
            // Every second piece is between quotes.
            for (position, piece) in text.split(['"', '\'']).enumerate() {
                if position % 2 == 1 {
                    words.push(piece.to_owned());
                } else {
                    words.extend(piece.split_whitespace().map(str::to_owned));
                }
            }
        }
        next += 1;
    }
    words
}

/// Each part of a word that is the path of a file, as in `@file`, `-Pfile`, `-specs=file` or `-Wl,-T,file`, and the
/// libraries of `-l` in the folders of `-L`.
fn named_files(words: &[String], root: &Path) -> Vec<String> {
    let mut paths: Vec<String> = Vec::new();
    for word in words.iter().filter(|word| !word.starts_with("-D") && !word.starts_with("-I")) {
        paths.push(word.clone());
        for piece in word.split(',').chain(word.contains(',').then_some(word.as_str())) {
            paths.push(piece.trim_start_matches('@').to_owned());
            paths.extend(piece.split_once('=').map(|(_, value)| value.to_owned()));
            if piece.starts_with('-') {
                paths.extend(piece.get(2..).map(str::to_owned));
            }
        }
        if let Some(library) = word.strip_prefix("-l") {
            for folder in words.iter().filter_map(|word| word.strip_prefix("-L")) {
                paths.push(format!("{folder}/lib{library}.a"));
                paths.push(format!("{folder}/lib{library}.so"));
            }
        }
    }
    paths.sort_unstable();
    paths.dedup();
    paths.retain(|path| root.join(path).is_file());
    paths
}
