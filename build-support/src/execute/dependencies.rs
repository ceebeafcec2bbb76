//! Completes a tool's list of what it read, or says why that cannot be done.

use std::collections::HashSet;
use std::fs;
use std::path::Path;
use std::sync::Arc;

use super::cache::Dependencies;
use super::mentions::{self, Mentions};
use super::setup::Setup;
use super::{Executor, command, depfile, lock};
use crate::model::{Driver, Job, SourceKind};

/// The starts of NASM's other options that can include a file.
const NASM_INCLUDES: &[&str] = &["-P", "-p", "--include", "-@", "@"];

/// What a tool said of a compile's inputs.
#[derive(Default)]
pub(super) struct Reported {
    pub read: Vec<String>,
    /// `None` if the assembler was not asked, or cannot say.
    pub assembled: Option<Vec<String>>,
    pub doubt: Option<String>,
}

/// What is known of one compile while its files are looked through.
struct Gathering<'a> {
    job: &'a Job,
    setup: &'a Setup,
    needs: Dependencies,
    listed: HashSet<String>,
}

impl Gathering<'_> {
    fn add(&mut self, path: &str) {
        let path = path.trim_start_matches("./");
        if !self.listed.insert(path.to_owned()) {
            return;
        }
        let is_below = |folders: &[String]| folders.iter().any(|folder| path.starts_with(folder.as_str()));
        let is_system = is_below(&self.setup.survey.folders) && Path::new(path).is_absolute();
        if is_system && !is_below(&self.setup.folders) && path != self.job.source {
            self.needs.system_files.push(path.to_owned());
        } else {
            self.needs.files.push(path.to_owned());
        }
    }
}

impl Executor<'_> {
    fn text(&self, path: &str) -> String {
        // A file that is gone is noticed when the product is stored.
        String::from_utf8_lossy(&fs::read(self.root.join(path)).unwrap_or_default()).into_owned()
    }

    fn mentions(&self, path: &str, kind: SourceKind) -> Arc<Mentions> {
        let key = format!("{kind:?} {path}");
        if let Some(known) = lock(&self.mentions).get(&key) {
            return Arc::clone(known);
        }
        let found = Arc::new(Mentions::of(&self.text(path), kind));
        lock(&self.mentions).insert(key, Arc::clone(&found));
        found
    }

    /// Whether an assembler takes in files for a compile that read these.
    pub(super) fn embeds(&self, job: &Job, read: &[String]) -> bool {
        self.mentions(&job.source, job.kind).embeds() || read.iter().any(|path| self.mentions(path, job.kind).embeds())
    }

    /// Whether a file has the assembler or the preprocessor take in another's bytes.
    pub(super) fn takes_in_bytes(&self, path: &str, kind: SourceKind) -> bool {
        self.mentions(path, kind).embeds() || mentions::has_embed_directive(&self.text(path))
    }

    pub(super) fn dependencies(&self, job: &Job, setup: &Setup, reported: Reported) -> Dependencies {
        let needs = Dependencies { doubt: reported.doubt, ..Dependencies::default() };
        let mut all = Gathering { job, setup, needs, listed: HashSet::new() };
        // The cache's own files are named after their contents, which the key covers.
        for path in std::iter::once(&job.source).chain(&reported.read) {
            if !self.cache.holds(Path::new(path)) {
                all.add(path);
            }
        }
        let (mut tests_by_macro, mut has_unknown_embed) = (false, false);
        if job.kind == SourceKind::Nasm {
            for arg in &job.tool.args {
                match arg.strip_prefix("-P").filter(|name| !name.is_empty()) {
                    Some(name) => has_unknown_embed |= !self.add_embedded(&mut all, name),
                    None => has_unknown_embed |= NASM_INCLUDES.iter().any(|start| arg.starts_with(start)),
                }
            }
            has_unknown_embed |= self.machine.env("NASMENV").is_some();
        }
        let mut unread: Vec<Arc<Mentions>> = vec![Arc::new(Mentions::of(&job.tool.args.join("\n"), job.kind))];
        for path in &all.needs.system_files {
            unread.push(self.mentions(path, job.kind));
        }
        let mut next_file = 0;
        loop {
            for path in &all.needs.files[next_file..] {
                unread.push(self.mentions(path, job.kind));
            }
            next_file = all.needs.files.len();
            let Some(found) = unread.pop() else { break };
            all.needs.names.extend_from_slice(&found.tested);
            tests_by_macro |= found.tests_by_macro;
            if reported.assembled.is_none() {
                has_unknown_embed |= found.embeds_by_macro;
                for name in &found.embedded {
                    has_unknown_embed |= !self.add_embedded(&mut all, name);
                }
            }
        }
        if tests_by_macro {
            let mut text = job.tool.args.join("\n");
            for path in &all.needs.files {
                text += &mentions::conditions_and_macros(&self.text(path));
            }
            all.needs.names.extend(mentions::possible_names(&text));
        }
        if has_unknown_embed {
            self.resolve_unknown_embeds(&mut all);
        }
        for path in reported.assembled.unwrap_or_default().iter().chain(&setup.named_files) {
            all.add(path);
        }

        let mut needs = all.needs;
        needs.names.sort_unstable();
        needs.names.dedup();
        if job.kind == SourceKind::Masm {
            needs.doubt = Some("MASM does not list what it reads".to_owned());
        } else if self.tells_the_time(job) {
            needs.doubt = Some("it holds the time of its compile".to_owned());
        }
        needs
    }

    /// Adds each file that an assembler could take for `name`. False if there is none.
    fn add_embedded(&self, all: &mut Gathering, name: &str) -> bool {
        all.needs.names.push(name.to_owned());
        let beside = Path::new(&all.job.source).parent().unwrap_or(Path::new(""));
        let folders = all.setup.folders.iter().map(Path::new).chain([Path::new(""), beside]);
        let mut is_found = false;
        for path in folders.map(|folder| folder.join(name)) {
            if self.root.join(&path).is_file() {
                all.add(&path.to_string_lossy());
                is_found = true;
            }
        }
        is_found
    }

    /// For an assembler that has not listed its files, where the text does not say which they are.
    fn resolve_unknown_embeds(&self, all: &mut Gathering) {
        let job = all.job;
        if job.kind == SourceKind::Nasm && job.driver == Driver::Usual {
            // Some releases list included files only in a run of its own, which costs a further pass.
            let mut listing = job.tool.command();
            let ran = command::run(listing.args(["-w-all", "-M", "-MT", "object", &job.source]).current_dir(self.root));
            if let Some(ran) = ran.ok().filter(|ran| ran.succeeded) {
                depfile::parse(&ran.printed).iter().for_each(|path| all.add(path));
                return;
            }
        }
        all.needs.doubt = Some("the assembler does not list the files that it takes in".to_owned());
        // So that Cargo watches them.
        let mut text = job.tool.args.join("\n");
        for path in &all.needs.files {
            text += &self.text(path);
        }
        all.needs.names.extend(mentions::possible_names(&text));
    }

    fn tells_the_time(&self, job: &Job) -> bool {
        let is_c = matches!(job.kind, SourceKind::C | SourceKind::Cxx);
        if !is_c || self.machine.env("SOURCE_DATE_EPOCH").is_some() {
            return false;
        }
        let text = self.text(&job.source);
        let mut names = text.match_indices("__").map(|(start, _)| &text[start + 2..]);
        names.any(|name| ["DATE__", "TIME__", "TIMESTAMP__"].iter().any(|known| name.starts_with(known)))
    }
}
