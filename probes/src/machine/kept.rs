//! Where the results of earlier builds are: this package's other `OUT_DIR`s, and the cache that the user names.

use std::fs;
use std::path::{Path, PathBuf};

use super::{Compiler, Machine, fingerprint, lock};
use crate::{Error, Result};

const OBJECT_CACHE: &str = "KERNWRIGHT_OBJECT_CACHE";
/// Below the user's folder. Nothing outside it is ever written or removed.
const LAYOUT: &str = "kernwright-1";

impl Machine {
    /// The other `OUT_DIR`s that this package has in the target folder, from other profiles, features and versions.
    /// They may be read, and never written.
    pub fn other_out_dirs(&self) -> &[PathBuf] {
        self.other_out_dirs.get_or_init(|| self.find_other_out_dirs())
    }

    /// Cargo's layout is `ROOT/[TRIPLE/]PROFILE/build/NAME-HASH/out`, or has `NAME/HASH` for the last but one.
    fn find_other_out_dirs(&self) -> Vec<PathBuf> {
        let (own, package, triple) = (self.out_dir(), self.package().0, &self.target.triple);
        let build = own.ancestors().skip(2).take(2).find(|above| above.ends_with("build") && own.ends_with("out"));
        let Some(profiles) = build.and_then(Path::parent).and_then(Path::parent) else { return Vec::new() };
        let root = profiles.parent().filter(|_| profiles.ends_with(triple)).unwrap_or(profiles);

        let mut found: Vec<PathBuf> = Vec::new();
        for profile in [entries(root), entries(&root.join(triple))].concat() {
            let mut units = entries(&profile.join("build").join(&package));
            for unit in entries(&profile.join("build")) {
                let name = unit.file_name().and_then(|name| name.to_str()?.rsplit_once('-'));
                if name.is_some_and(|(name, _)| name == package) {
                    units.push(unit);
                }
            }
            found.extend(units.iter().map(|unit| unit.join("out")).filter(|out| *out != own && out.is_dir()));
        }
        found
    }

    /// kernwright's folder in the one that `KERNWRIGHT_OBJECT_CACHE` names, if that is set.
    ///
    /// # Errors
    /// If the path is relative, or the folder cannot be made.
    pub fn object_cache(&self) -> Result<Option<PathBuf>> {
        let Some(named) = self.env(OBJECT_CACHE) else { return Ok(None) };
        if Path::new(&named).is_relative() {
            let error = Error::new(format!("{OBJECT_CACHE} is the relative path {named:?}"));
            return Err(error.help("give an absolute path, since each build script runs in its own crate's folder"));
        }
        let folder = Path::new(&named).join(LAYOUT);
        if let Err(cause) = fs::create_dir_all(&folder) {
            let error = Error::io("make a cache in", Path::new(&named), &cause);
            return Err(error.help(format!("name another folder in {OBJECT_CACHE}, or unset it")));
        }
        Ok(Some(folder))
    }

    /// What `compiler` says of itself, which its file does not show if that is a script or a cache.
    pub(super) fn introduction(&self, compiler: &Compiler) -> String {
        let mut question = Compiler { wrapper: None, args: Vec::new(), ..compiler.clone() };
        // As in `zig cc`.
        let subcommand = compiler.args.iter().take_while(|arg| !arg.starts_with(['-', '/', '@'])).count();
        question.args.extend_from_slice(&compiler.args[..subcommand]);
        match compiler.args.iter().find(|arg| arg.starts_with("-m") && arg.ends_with("=native")) {
            // Its macros also say what this computer's CPU has.
            Some(native) => question.args.extend([native, "-dM", "-E", "-xc", "-"].map(str::to_owned)),
            None => question.args.push("--version".to_owned()),
        }
        let mut known = lock(&self.introductions);
        if let Some((_, answer)) = known.iter().find(|(asked, _)| *asked == question) {
            return answer.clone();
        }
        // A compiler that gives no answer fails in its trial too, with a better message.
        let answer = self.run_command(&mut question.command()).map_or_else(|why| why, |answer| answer.text());
        known.push((question, answer.clone()));
        answer
    }

    /// Where the answer to a question may be, this build's own place first and the user's cache last.
    fn places_of_answer(&self, name: &str) -> (Vec<PathBuf>, Option<PathBuf>) {
        let mut places = vec![self.out_dir().join("trials").join(name)];
        places.extend(self.other_out_dirs().iter().map(|out_dir| out_dir.join("trials").join(name)));
        // A bad setting is reported when the plan is executed.
        let shared = self.object_cache().ok().flatten();
        (places, shared.map(|cache| cache.join(&name[..1]).join("trials").join(name)))
    }

    /// The first text that an earlier build [kept](Self::keep) under the fingerprint `name`, and that `holds`.
    pub(super) fn recall(&self, name: &str, holds: &dyn Fn(&str) -> bool) -> Option<String> {
        let (places, shared) = self.places_of_answer(name);
        for (position, file) in places.iter().chain(&shared).enumerate() {
            let Ok(record) = fs::read_to_string(file) else { continue };
            let Some((checksum, text)) = record.split_once('\n') else { continue };
            if checksum == fingerprint(&[name, text]) && holds(text) {
                if position > 0 || shared.as_ref().is_some_and(|file| !file.exists()) {
                    self.keep(name, text);
                }
                return Some(text.to_owned());
            }
        }
        None
    }

    /// Keeps a tool's answer for later builds.
    pub(super) fn keep(&self, name: &str, text: &str) {
        let (places, shared) = self.places_of_answer(name);
        // The checksum tells a whole record from one that is damaged, or still being written.
        let record = format!("{}\n{text}", fingerprint(&[name, text]));
        for file in places[..1].iter().chain(&shared) {
            // One that is forgotten costs only time.
            let _ = fs::create_dir_all(file.with_file_name("")).and_then(|()| fs::write(file, &record));
        }
    }
}

fn entries(folder: &Path) -> Vec<PathBuf> {
    fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path()).collect()
}
