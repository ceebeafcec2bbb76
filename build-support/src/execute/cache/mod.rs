//! Compiled objects, named by everything that went into them.
//!
//! A job's *key* covers its tool, flags and variables. `KEY.inputs` lists what its last compile read, one a line:
//! `f` and a file, `?` and a name that was looked for, or `@` and a list of system headers that many jobs share. The
//! object's name is a hash of the key and of the present state of those inputs. Files enter by renaming, so an
//! interrupted build leaves nothing half written.

mod inputs;

use std::collections::{HashMap, HashSet};
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::SystemTime;

use kernwright_probes::{Error, Machine, Result, fingerprint};

use super::{depfile, lock};
use crate::model::Job;
pub(super) use inputs::hash_bytes;
use inputs::{Inputs, SearchPath};

/// Variables that change what a tool makes, beyond those in a compiler's identity.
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
/// The most that is kept of files that this build did not use, for a switch back to another branch.
const SPARE_BYTES: u64 = 256 << 20;
const SPARE_FILES: usize = 64;

pub(super) struct Cache {
    folder: PathBuf,
    root: PathBuf,
    pub inputs: Inputs,
    settings: String,
    /// Header folders that no flag names.
    implicit_dirs: Vec<String>,
    /// The state of each shared list, by its name and the search path.
    lists: Mutex<HashMap<String, String>>,
    used: Mutex<HashSet<PathBuf>>,
    scratch_count: AtomicUsize,
    /// What the plan's steps write. Each is finished before a compile reads it, however new it looks.
    generated: HashSet<PathBuf>,
    /// This build's own folder of unfinished files.
    scratch: PathBuf,
}

/// A compile's result, and the lines of its inputs.
#[derive(Clone)]
pub(super) struct Product {
    pub path: PathBuf,
    pub inputs: String,
}

impl Cache {
    pub fn open(root: &Path, machine: &Machine, generated: HashSet<PathBuf>) -> Result<Self> {
        let folder = machine.out_dir().join("cache");
        // The compilers of a killed build may still be writing to theirs.
        let scratch = folder.join(format!("scratch/{}", std::process::id()));
        let _ = fs::remove_dir_all(folder.join("scratch"));
        let started = fs::create_dir_all(&scratch).and_then(|()| File::create(scratch.join("start"))?.metadata());
        let started = started.map_err(|cause| Error::io("write in", &folder, &cause))?;
        let mut implicit_dirs: Vec<String> = vec!["/usr/local/include".to_owned()];
        for list in ["CPATH", "C_INCLUDE_PATH", "CPLUS_INCLUDE_PATH"].iter().filter_map(|name| machine.env(name)) {
            implicit_dirs.extend(std::env::split_paths(&list).map(|folder| folder.to_string_lossy().into_owned()));
        }
        Ok(Self {
            inputs: Inputs::new(root, &started, &fs::read_to_string(folder.join("stamps")).unwrap_or_default()),
            settings: VARIABLES.iter().map(|name| machine.env(name).unwrap_or_default() + "\n").collect(),
            root: root.to_owned(),
            folder,
            implicit_dirs,
            lists: Mutex::default(),
            used: Mutex::default(),
            scratch_count: AtomicUsize::new(0),
            generated,
            scratch,
        })
    }

    /// A new name for an unfinished file.
    pub fn scratch(&self, extension: &str) -> PathBuf {
        let count = self.scratch_count.fetch_add(1, Ordering::Relaxed);
        self.scratch.join(format!("{count}.{extension}"))
    }

    fn entry(&self, name: &str) -> PathBuf {
        let path = self.folder.join(name);
        lock(&self.used).insert(path.clone());
        path
    }

    fn write(&self, name: &str, text: &str) -> Result<PathBuf> {
        let (scratch, path) = (self.scratch("text"), self.entry(name));
        let written = fs::write(&scratch, text).and_then(|()| fs::rename(&scratch, &path));
        written.map_err(|cause| Error::io("write", &path, &cause))?;
        Ok(path)
    }

    /// A file that holds `text`, and is named after it.
    pub fn keep(&self, text: &str, extension: &str) -> Result<PathBuf> {
        let name = format!("{}.{extension}", fingerprint(&[text]));
        let path = self.entry(&name);
        if fs::read(&path).is_ok_and(|kept| kept == text.as_bytes()) { Ok(path) } else { self.write(&name, text) }
    }

    fn key(&self, job: &Job, extension: &str) -> String {
        let (program, args) = (job.tool.program.to_string_lossy(), job.tool.args.join("\0"));
        let trailer = job.trailer.as_deref().unwrap_or_default();
        let version = env!("CARGO_PKG_VERSION");
        fingerprint(&[version, &job.tool.identity, &program, &args, &self.settings, &job.source, trailer, extension])
    }

    pub fn find(&self, job: &Job, extension: &str) -> Option<Product> {
        let key = self.key(job, extension);
        let inputs = fs::read_to_string(self.entry(&format!("{key}.inputs"))).ok()?;
        let path = self.product_path(job, extension, &key, &inputs)?;
        fs::metadata(&path).is_ok_and(|found| found.len() > 0).then_some(Product { path, inputs })
    }

    fn product_path(&self, job: &Job, extension: &str, key: &str, inputs: &str) -> Option<PathBuf> {
        let state = self.state(inputs, &self.search_path(job, inputs))?;
        Some(self.entry(&format!("{}.{extension}", fingerprint(&[key, inputs, &state]))))
    }

    /// The include folders, the folders of the files that may include others, and the one that assemblers run in.
    fn search_path<'a>(&'a self, job: &'a Job, inputs: &'a str) -> SearchPath<'a> {
        let own_files = inputs.lines().filter_map(|line| line.strip_prefix('f'));
        let mut folders: Vec<&str> = job.include_dirs();
        folders.extend(self.implicit_dirs.iter().map(String::as_str));
        folders.extend(own_files.map(|file| file.rsplit_once(['/', '\\']).map_or(".", |(folder, _)| folder)));
        folders.push(".");
        folders.sort_unstable();
        folders.dedup();
        self.inputs.search_path(&folders)
    }

    /// `None` if a file is gone.
    fn state(&self, inputs: &str, search: &SearchPath) -> Option<String> {
        let mut state = String::new();
        for line in inputs.lines() {
            match line.split_at_checked(1)? {
                ("f", path) => state += &self.inputs.file_state(path, search)?,
                ("?", name) => {
                    for path in self.inputs.candidates(name, search) {
                        state += &format!("{path}{:?}", self.inputs.contents(&path));
                    }
                }
                (_, list) => state += &self.list_state(list, search)?,
            }
            state.push('\n');
        }
        Some(fingerprint(&[&state]))
    }

    fn list_state(&self, name: &str, search: &SearchPath) -> Option<String> {
        let key = format!("{name}{}", search.key);
        if let Some(known) = lock(&self.lists).get(&key) {
            return Some(known.clone());
        }
        let state = self.state(&fs::read_to_string(self.entry(name)).ok()?, search)?;
        lock(&self.lists).insert(key, state.clone());
        Some(state)
    }

    /// Takes in what `job` made from the files `read`, and from the inputs of its precompiled header if it had one.
    pub fn store(
        &self,
        job: &Job,
        extension: &str,
        made: PathBuf,
        read: &[String],
        inherited: &str,
    ) -> Result<Product> {
        let (inputs, files) = self.list_inputs(job, read)?;
        let (key, inputs) = (self.key(job, extension), inputs + inherited);
        let is_settled =
            |file: &String| !self.inputs.is_unsettled(file) || self.generated.contains(&self.root.join(file));
        match self.product_path(job, extension, &key, &inputs).filter(|_| files.iter().all(is_settled)) {
            Some(path) => {
                fs::rename(&made, &path).map_err(|cause| Error::io("write", &path, &cause))?;
                self.write(&format!("{key}.inputs"), &inputs)?;
                Ok(Product { path, inputs })
            }
            // A file changed under the compiler. This build uses the object, and Cargo will start another.
            None => Ok(Product { path: made, inputs }),
        }
    }

    /// The lines of `KEY.inputs`, and every file that they stand for.
    fn list_inputs(&self, job: &Job, read: &[String]) -> Result<(String, Vec<String>)> {
        let mut own_dirs: Vec<&str> = job.include_dirs();
        own_dirs.retain(|folder| !folder.starts_with("/usr/"));
        own_dirs.extend(job.source.rsplit_once(['/', '\\']).map(|(folder, _)| folder));
        let mut listed: HashSet<&str> = HashSet::new();
        let (mut own, mut files): (Vec<String>, Vec<String>) = std::iter::once(&job.source)
            .chain(read)
            .map(|path| path.trim_start_matches("./"))
            // The cache's own files are named after their contents, which the key covers.
            .filter(|path| !Path::new(path).starts_with(&self.folder) && listed.insert(path))
            .map(str::to_owned)
            .partition(|path| Path::new(path).is_relative() || own_dirs.iter().any(|folder| path.starts_with(folder)));

        let lines = |paths: &[String]| paths.iter().map(|path| format!("f{path}\n")).collect::<String>();
        let (own_lines, system_list) = (lines(&own), self.keep(&lines(&files), "list")?);
        let mut inputs = format!("{own_lines}@{}\n", system_list.file_name().unwrap_or_default().to_string_lossy());
        let search = self.search_path(job, &own_lines);
        let mut mentioned: HashSet<String> = HashSet::new();
        while let Some(path) = own.pop() {
            let bytes = fs::read(self.root.join(&path)).unwrap_or_default();
            for name in depfile::mentions(&String::from_utf8_lossy(&bytes), job.kind.is_assembly()) {
                if mentioned.insert(name.to_owned()) {
                    inputs += &format!("?{name}\n");
                    own.extend(self.inputs.candidates(name, &search));
                }
            }
            files.push(path);
        }
        Ok((inputs, files))
    }

    /// Saves what the next build can reuse, and drops the oldest of what this one did not use.
    pub fn close(&self) {
        // Without its stamps the next build only reads more.
        let _ = self.write("stamps", &self.inputs.save());
        let used = lock(&self.used);
        let mut spare: Vec<(SystemTime, u64, PathBuf)> = Vec::new();
        for entry in fs::read_dir(&self.folder).into_iter().flatten().flatten() {
            let Ok(metadata) = entry.metadata() else { continue };
            if !used.contains(&entry.path()) {
                spare.push((metadata.modified().unwrap_or(SystemTime::UNIX_EPOCH), metadata.len(), entry.path()));
            }
        }
        spare.sort_unstable();
        let mut bytes: u64 = 0;
        for (rank, (_, size, path)) in spare.iter().rev().enumerate() {
            bytes += size;
            // A precompiled header is unused in a build that compiles nothing, and wanted at the next edit.
            let is_wanted = rank < used.len() + SPARE_FILES || path.extension().is_some_and(|end| end == "gch");
            if bytes > SPARE_BYTES || !is_wanted {
                let _ = fs::remove_file(path);
            }
        }
    }
}
