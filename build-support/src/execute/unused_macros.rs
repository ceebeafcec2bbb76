//! Keeps an object after an edit that changed only the values of macros which its source never uses.
//!
//! If the preprocessor consults none of them now, it took the same course before the edit, and gave the same tokens at
//! the same lines and columns. Only gcc says which macros it consults.

use std::collections::{HashMap, HashSet};
use std::sync::Mutex;
use std::sync::atomic::{AtomicIsize, Ordering};
use std::time::Instant;

use kernwright_probes::Result;

use super::cache::{Earlier, Edited, occurrences};
use super::compile::{Task, describe};
use super::record::Outcome;
use super::{Executor, command, definitions, depfile, files, lock, pool};

/// Asking takes up to a third of a compile. So it stops once this many more sources have needed their compile than the
/// kept ones have paid for.
const PATIENCE: isize = 6;
const PAID_BY_ONE_KEPT: isize = 2;

/// What is known of the files of one round.
#[derive(Default)]
struct Known {
    /// `None` for a header in which something else changed.
    changed_macros: HashMap<String, Option<Vec<String>>>,
    /// The files that take in no other's bytes.
    plain: HashSet<String>,
}

impl Executor<'_> {
    /// Gives each task that can have it its earlier object, and returns the others.
    pub(super) fn keep_unaffected<'t>(&self, tasks: Vec<Task<'t>>) -> Result<Vec<Task<'t>>> {
        let mut known = Known::default();
        let mut candidates: Vec<(usize, Earlier, Vec<String>)> = Vec::new();
        for (index, task) in tasks.iter().enumerate() {
            if !task.job.is_usual_c() || !task.setup.survey.tells_macro_use {
                continue;
            }
            let Some(earlier) = self.cache.earlier(&task.request(self)) else { continue };
            if let Some(macros) = self.changed_macros(task, &earlier, &mut known) {
                candidates.push((index, earlier, macros));
            }
        }

        let is_kept: Mutex<Vec<bool>> = Mutex::new(vec![false; tasks.len()]);
        let patience = AtomicIsize::new(PATIENCE);
        pool::run(self.machine, candidates.len(), &|number| {
            let (index, earlier, macros) = &candidates[number];
            if patience.load(Ordering::Relaxed) > 0 {
                let kept = self.keep_if_unused(&tasks[*index], earlier, macros)?;
                patience.fetch_add(if kept { PAID_BY_ONE_KEPT } else { -1 }, Ordering::Relaxed);
                lock(&is_kept)[*index] = kept;
            }
            Ok(())
        })?;

        let mut remaining: Vec<Task> = Vec::new();
        for (index, task) in tasks.into_iter().enumerate() {
            if !lock(&is_kept)[index] {
                remaining.push(task);
            }
        }
        Ok(remaining)
    }

    /// `None` if anything else has changed, or may have.
    fn changed_macros(&self, task: &Task, earlier: &Earlier, known: &mut Known) -> Option<Vec<String>> {
        let mut macros: Vec<String> = Vec::new();
        for Edited { path, old_hash, new_hash } in &earlier.edited {
            if !known.changed_macros.contains_key(path) {
                let texts = self.cache.header_versions(path, old_hash, new_hash);
                let changed = texts.and_then(|(old, new)| definitions::changed_values(&old, &new));
                known.changed_macros.insert(path.clone(), changed);
            }
            macros.extend_from_slice(known.changed_macros[path].as_ref()?);
        }
        // One header may be included by several paths.
        macros.sort_unstable();
        macros.dedup();
        // The header may be taken in as bytes too.
        for path in self.cache.own_files_of(&earlier.product) {
            if !known.plain.contains(&path) && self.takes_in_bytes(&path, task.job.kind) {
                return None;
            }
            known.plain.insert(path);
        }
        Some(macros)
    }

    fn keep_if_unused(&self, task: &Task, earlier: &Earlier, macros: &[String]) -> Result<bool> {
        let started = Instant::now();
        let Some((text, included)) = self.preprocess(task)? else { return Ok(false) };
        let is_included = |edited: &Edited| included.iter().any(|path| path.trim_start_matches("./") == edited.path);
        if !earlier.edited.iter().all(is_included) || macros.iter().any(|name| has_word(&text, name)) {
            return Ok(false);
        }
        let Some(product) = self.cache.renew(&task.request(self), &earlier.product)? else { return Ok(false) };
        files::link(&product.path, task.output)?;
        let why = format!("it does not use {}", macros.join(" or "));
        self.record.add(Outcome::Reused, started, describe(task.job, &why));
        Ok(true)
    }

    /// The source's text, with the definition of each macro that was consulted, and the files that it includes. `None`
    /// if the preprocessor has anything to say, which the compile will repeat.
    fn preprocess(&self, task: &Task) -> Result<Option<(String, Vec<String>)>> {
        let job = task.job.without_wrapper();
        let (output, depfile, trailer) = (self.cache.scratch("i"), self.cache.scratch("d"), self.trailer(&job)?);
        let flags = ["-E", "-dU", "-fno-canonical-system-headers"].map(str::to_owned);
        let names = command::Files { trailer: trailer.as_deref(), output: &output, depfile: &depfile };
        let ran = command::run(command::for_job(&job, &flags, &names).current_dir(self.root))?;
        let text = std::fs::read(&output);
        // Thousands of them would fill a disk before the build ends.
        let _ = std::fs::remove_file(&output);
        match (text, depfile::read(&depfile)) {
            (Ok(text), Some(included)) if ran.succeeded && ran.printed.is_empty() => {
                Ok(Some((String::from_utf8_lossy(&text).into_owned(), included)))
            }
            _ => Ok(None),
        }
    }
}

fn has_word(text: &str, word: &str) -> bool {
    let is_in_name = |c: char| c.is_ascii_alphanumeric() || c == '_';
    occurrences(text, word)
        .any(|start| !text[..start].ends_with(is_in_name) && !text[start + word.len()..].starts_with(is_in_name))
}
