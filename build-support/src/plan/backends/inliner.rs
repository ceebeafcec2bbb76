//! Puts an OpenCL source and its headers into one text, since the machine that builds it will not have the files.
//!
//! Conditions and macros are left for the driver, whose answers differ from one device to another.

use std::path::{Path, PathBuf};

use kernwright_probes::{Error, Result};

use crate::plan::files::Files;

const MAX_BYTES: usize = 16 << 20;
const MAX_DEPTH: usize = 64;

pub(super) struct Inliner<'a> {
    files: Files<'a>,
    folders: Vec<&'a str>,
    /// The files being read, outermost first.
    open: Vec<PathBuf>,
    /// Every file so far; the position names its `#pragma once` guard.
    seen: Vec<PathBuf>,
    pub text: String,
}

impl<'a> Inliner<'a> {
    pub fn new(files: Files<'a>, folders: Vec<&'a str>, text: String) -> Self {
        Self { files, folders, open: Vec::new(), seen: Vec::new(), text }
    }

    /// Appends the file at `name`, relative to the crate.
    pub fn add(&mut self, name: &Path) -> Result<()> {
        let real = self.files.resolved(name)?;
        // A header that includes itself, by whatever route, is stopped by its guard.
        if self.open.contains(&real) {
            return Ok(());
        }
        if self.text.len() as u64 + self.files.size(name)? > MAX_BYTES as u64 || self.open.len() == MAX_DEPTH {
            let problem = format!(
                "the source is over 16 MiB with {}, or its includes nest over {MAX_DEPTH} deep",
                name.display()
            );
            return Err(Error::new(problem).help("split it into several sources"));
        }
        let bytes = self.files.read(name)?;
        let id = self.seen.iter().position(|seen| *seen == real).unwrap_or(self.seen.len());
        if id == self.seen.len() {
            self.seen.push(real.clone());
        }
        self.open.push(real);
        self.text += &format!("#ifndef KERNWRIGHT_ONCE_{id}\n");
        self.add_lines(name, String::from_utf8_lossy(&bytes).trim_start_matches('\u{feff}'), id)?;
        self.text += "\n#endif\n";
        self.open.pop();
        Ok(())
    }

    fn add_lines(&mut self, name: &Path, source: &str, id: usize) -> Result<()> {
        let mark = |line: usize| format!("#line {line} {:?}\n", name.to_string_lossy().replace('\\', "/"));
        self.text += &mark(1);
        let mut in_comment = false;
        for (index, line) in source.lines().enumerate() {
            let began_in_comment = in_comment;
            let code = without_comments(line, &mut in_comment);
            let directive = code.trim().strip_prefix('#').unwrap_or_default().trim_start();
            let is_once = directive.split_whitespace().eq(["pragma", "once"]);
            let header = directive.strip_prefix("include").map(str::trim_start);
            if header.is_none() && !is_once {
                self.text += line;
                self.text += "\n";
                // A skipped branch takes the marks inside it along.
                if (directive.starts_with("el") || directive.starts_with("endif"))
                    && !in_comment
                    && !line.ends_with('\\')
                {
                    self.text += &mark(index + 2);
                }
                continue;
            }
            self.text += if began_in_comment { "*/\n" } else { "" };
            match header {
                Some(header) => self.include(name, header)?,
                None => self.text += &format!("#define KERNWRIGHT_ONCE_{id}\n"),
            }
            self.text += &mark(index + 2);
            self.text += if in_comment { "/*" } else { "" };
        }
        Ok(())
    }

    /// A header that is not found is an error only where the driver reaches it.
    fn include(&mut self, from: &Path, header: &str) -> Result<()> {
        let quoted = header.strip_prefix('"').and_then(|rest| rest.strip_suffix('"'));
        let angled = header.strip_prefix('<').and_then(|rest| rest.strip_suffix('>'));
        let mut folders: Vec<&Path> = Vec::from_iter(from.parent().filter(|_| quoted.is_some()));
        folders.extend(self.folders.iter().copied().map(Path::new));
        for folder in folders.into_iter().filter(|_| quoted.or(angled).is_some()) {
            let name = folder.join(quoted.or(angled).unwrap_or_default());
            if self.files.is_file(&name) {
                return self.add(&name);
            }
            self.files.machine.watch_folder(&self.files.root.join(folder));
        }
        self.text += &match angled {
            Some(_) => format!("#include {header}\n"),
            None => format!("#error there is no header {header} beside this file or in the `include` folders\n"),
        };
        Ok(())
    }
}

/// `line` with its comments blanked. `in_comment` says whether a block comment is open, before and after.
fn without_comments(line: &str, in_comment: &mut bool) -> String {
    let (mut code, mut quote, mut characters) = (String::new(), None, line.chars().peekable());
    while let Some(character) = characters.next() {
        match (character, quote) {
            _ if *in_comment => *in_comment = !(character == '*' && characters.next_if_eq(&'/').is_some()),
            ('/', None) if characters.peek() == Some(&'/') => break,
            ('/', None) if characters.next_if_eq(&'*').is_some() => {
                *in_comment = true;
                code.push(' ');
            }
            ('\\', Some(_)) => code.extend([character].into_iter().chain(characters.next())),
            ('"' | '\'', _) if quote.is_none_or(|open| open == character) => {
                quote = quote.xor(Some(character));
                code.push(character);
            }
            _ => code.push(character),
        }
    }
    code
}
