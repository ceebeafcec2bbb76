//! Puts an OpenCL source and its headers into one text, since the machine that builds it will not have the files.
//!
//! Conditions and macros are left for the driver, whose answers differ from one device to another. The text means what
//! the files would, and what cannot be kept so is refused: at once, or by an `#error` if the driver may never reach it.

use std::path::{Path, PathBuf};

use kernwright_probes::{Error, Result};

use super::lines::{self, Line};
use crate::plan::backends::vendor::{HEADER, HEADER_NAME};
use crate::plan::files::Files;

const MAX_BYTES: usize = 16 << 20;
const MAX_DEPTH: usize = 64;
/// How many times a header without a guard can be inside itself.
const MAX_RECURSION: usize = 4;
/// Their values come from files that the driver will not have.
const FILE_QUESTIONS: &[&str] = &["__has_include", "__has_include_next", "__has_embed"];
const FILE_MACROS: &[&str] = &["__INCLUDE_LEVEL__", "__BASE_FILE__"];

pub(super) struct Inliner<'a> {
    files: Files<'a>,
    folders: Vec<&'a str>,
    /// Functions whose definitions get the prefix `kernwright_`.
    to_rename: Vec<&'a str>,
    follows_void: bool,
    /// The files being read, outermost first, each with its guard.
    open: Vec<(usize, Option<String>)>,
    /// Every file so far; the position names its `#pragma once` guard.
    seen: Vec<PathBuf>,
    /// Those that it met, each with its new name.
    pub renamed: Vec<(String, String)>,
    pub text: String,
}

enum Header {
    File(PathBuf),
    Own,
    Absent,
}

impl<'a> Inliner<'a> {
    pub fn new(files: Files<'a>, folders: Vec<&'a str>, to_rename: Vec<&'a str>, text: String) -> Self {
        let (open, seen, renamed) = Default::default();
        Self { files, folders, to_rename, follows_void: false, open, seen, renamed, text }
    }

    /// Appends the file at `name`, relative to the crate.
    pub fn add(&mut self, name: &Path) -> Result<()> {
        if self.text.len() as u64 + self.files.size(name)? > MAX_BYTES as u64 || self.open.len() == MAX_DEPTH {
            let name = name.display();
            let problem = format!("the source is over 16 MiB with {name}, or its includes nest over {MAX_DEPTH} deep");
            return Err(Error::new(problem).help("split it into several sources"));
        }
        self.add_text(name, self.files.resolved(name)?, &self.files.read(name)?)
    }

    fn add_text(&mut self, name: &Path, identity: PathBuf, bytes: &[u8]) -> Result<()> {
        let id = self.seen.iter().position(|seen| *seen == identity).unwrap_or(self.seen.len());
        if id == self.seen.len() {
            self.seen.push(identity);
        }
        self.text += &format!("#ifndef KERNWRIGHT_ONCE_{id}\n");
        let outer: Vec<&Option<String>> = self.open.iter().filter(|open| open.0 == id).map(|open| &open.1).collect();
        let refusal = format!("#error {:?} includes itself too deeply to be embedded\n", shown(name));
        match outer.first() {
            Some(Some(guard)) => self.text += &format!("#ifndef {guard}\n{refusal}#endif\n"),
            Some(None) if outer.len() > MAX_RECURSION => self.text += &refusal,
            _ => self.add_lines(name, id, bytes)?,
        }
        self.text += "#endif\n";
        Ok(())
    }

    fn add_lines(&mut self, name: &Path, id: usize, bytes: &[u8]) -> Result<()> {
        let Some(lines) = lines::split(bytes) else {
            return Err(Error::new(format!("{} ends inside a comment", shown(name))).help("close it with `*/`"));
        };
        let once = lines.iter().any(Line::is_pragma_once).then(|| format!("KERNWRIGHT_ONCE_{id}"));
        self.open.push((id, lines::guard(&lines).map(str::to_owned).or(once)));
        let mark = |number: usize| format!("#line {number} {:?}\n", shown(name));
        self.text += &mark(1);
        for line in &lines {
            let (directive, rest) = line.directive().unwrap_or(("", ""));
            match directive {
                _ if line.is_pragma_once() => self.text += &format!("#define KERNWRIGHT_ONCE_{id}\n"),
                "include" => self.include(name, rest)?,
                "include_next" | "import" | "embed" => {
                    self.text += &format!("#error #{directive} cannot be embedded\n")
                }
                _ => match self.rewritten(name, line)? {
                    Some(code) => self.text += &format!("{code}\n"),
                    None => {
                        self.text += &line.raw;
                        // A skipped branch takes the marks inside it along.
                        if !directive.starts_with("el") && directive != "endif" {
                            continue;
                        }
                    }
                },
            }
            self.text += &mark(line.next_number);
        }
        self.open.pop();
        Ok(())
    }

    /// The line's code, if anything in it has to change.
    fn rewritten(&mut self, file: &Path, line: &Line) -> Result<Option<String>> {
        let refuse = |what: &str| {
            let problem = format!("{}:{}: this `{what}` cannot be embedded", shown(file), line.next_number - 1);
            let help = "the driver gets one text and no files; `#if __has_include(\"NAME\")` and `#pragma once` work";
            Err(Error::new(problem).help(help))
        };
        let is_condition = matches!(line.directive(), Some(("if" | "elif", _)));
        let pieces = lines::pieces(&line.code);
        let (mut code, mut previous, mut at) = (String::new(), "", 0);
        while let Some(&piece) = pieces.get(at) {
            at += 1;
            let is_call = || pieces[at..].iter().find(|next| !next.trim().is_empty()) == Some(&"(");
            if FILE_QUESTIONS.contains(&piece) && previous != "define" && is_call() {
                let end = pieces[at..].iter().position(|next| *next == ")").map_or(pieces.len(), |end| at + end + 1);
                let call = pieces[at..end].concat();
                let header = call.trim().trim_start_matches('(').trim_end_matches(')').trim();
                match self.find(file, header).filter(|_| is_condition && piece == "__has_include") {
                    None => return refuse(piece),
                    // The driver may have such a header of its own.
                    Some(Header::Absent) if header.starts_with('<') => code += &format!("{piece}{call}"),
                    Some(Header::Absent) => code += " 0 ",
                    Some(_) => code += " 1 ",
                }
                at = end;
            } else if FILE_MACROS.contains(&piece) || (piece == "\"once\"" && pieces.contains(&"_Pragma")) {
                return refuse(piece);
            } else if self.follows_void && self.to_rename.contains(&piece) {
                let given = format!("kernwright_{piece}");
                code += &given;
                self.renamed.push((piece.to_owned(), given));
            } else {
                code += piece;
            }
            if !piece.trim().is_empty() {
                (previous, self.follows_void) = (piece, piece == "void");
            }
        }
        Ok(if code == line.code { None } else { Some(code) })
    }

    /// `None` if `header` is neither in quotes nor in angle brackets.
    fn find(&self, from: &Path, header: &str) -> Option<Header> {
        let mut folders: Vec<&Path> = self.folders.iter().copied().map(Path::new).collect();
        let name = match header.strip_prefix('"') {
            Some(rest) => {
                folders.splice(0..0, from.parent());
                rest.split_once('"')?.0
            }
            None => header.strip_prefix('<')?.split_once('>')?.0,
        };
        for folder in folders {
            let path = folder.join(name);
            if self.files.is_file(&path) {
                return Some(Header::File(path));
            }
            self.files.machine.watch_folder(&self.files.root.join(folder));
        }
        Some(if name == HEADER_NAME { Header::Own } else { Header::Absent })
    }

    fn include(&mut self, from: &Path, header: &str) -> Result<()> {
        let line = match self.find(from, header) {
            Some(Header::File(path)) => return self.add(&path),
            Some(Header::Own) => return self.add_text(Path::new(HEADER_NAME), HEADER_NAME.into(), HEADER.as_bytes()),
            Some(Header::Absent) if header.starts_with('<') => format!("#include {header}\n"),
            Some(Header::Absent) => {
                format!("#error there is no header {header} beside this file or in the `include` folders\n")
            }
            None => format!("#error a header that a macro names cannot be embedded: #include {header}\n"),
        };
        self.text += &line;
        Ok(())
    }
}

fn shown(name: &Path) -> String {
    name.to_string_lossy().replace('\\', "/")
}
