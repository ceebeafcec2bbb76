//! One source, the tool that compiles it, and how that tool is called.

use std::path::Path;
use std::process::Command;

use kernwright_probes::{Compiler, Family, Target};

use crate::manifest::syntax::Parsed;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum SourceKind {
    C,
    Cxx,
    /// GNU assembly, which the C compiler assembles.
    Assembly,
    Nasm,
    Masm,
    /// For nvcc. A trailer is the whole translation unit.
    Cuda,
    /// Likewise for NVRTC, whose library is the job's program.
    Nvrtc,
    /// For another vendor's compiler, which takes clang's options.
    Device,
}

impl SourceKind {
    pub fn of(path: &str, target: &Target) -> Parsed<Self> {
        Ok(match path.rsplit_once('.').map_or("", |(_, extension)| extension) {
            "c" => Self::C,
            "cc" | "cpp" | "cxx" | "c++" | "C" => Self::Cxx,
            "S" | "s" | "sx" => Self::Assembly,
            "asm" if target.is_msvc() => Self::Masm,
            "asm" | "nasm" => Self::Nasm,
            _ => {
                return Err(format!(
                    "`{path}` is not a source; those end in .c, .cc, .cpp, .cxx, .S, .s, .asm or .nasm"
                ));
            }
        })
    }

    pub fn is_assembly(self) -> bool {
        matches!(self, Self::Assembly | Self::Nasm | Self::Masm)
    }
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Job {
    /// Relative to the crate's folder, where the tool runs, so that objects do not depend on the checkout's place.
    pub source: String,
    pub kind: SourceKind,
    /// The program, with every argument but the files.
    pub tool: Compiler,
    /// What the source is built for, in messages.
    pub row: String,
    /// C that is compiled after the source, in the same translation unit.
    pub trailer: Option<String>,
    /// The extension of what it makes.
    pub product: &'static str,
    /// For a link, how many of the jobs just before it make its inputs.
    pub links: usize,
}

impl Job {
    pub fn new(source: String, kind: SourceKind, tool: Compiler, row: &str) -> Self {
        // A tool would take these for an option or a file of options.
        let source = if source.starts_with(['-', '@']) { format!("./{source}") } else { source };
        Self { source, kind, tool, row: row.to_owned(), trailer: None, product: "o", links: 0 }
    }

    pub(super) fn may_be_lto(&self) -> bool {
        self.tool.args.iter().any(|arg| arg.starts_with("-flto"))
    }

    /// The folders that are searched for headers before the system's.
    pub(super) fn include_dirs(&self) -> Vec<&str> {
        let mut folders: Vec<&str> = Vec::new();
        let mut args = self.tool.args.iter();
        while let Some(arg) = args.next() {
            match ["-I", "-iquote", "-isystem"].iter().find_map(|option| arg.strip_prefix(option)) {
                Some("") => folders.extend(args.next().map(String::as_str)),
                folder => folders.extend(folder),
            }
        }
        folders
    }

    /// The command that writes `output`, and the headers that it read to `depfile` or else to its standard output.
    /// `trailer` is the file that holds [`Job::trailer`].
    pub(super) fn command(&self, extra: &[String], trailer: Option<&Path>, output: &Path, depfile: &Path) -> Command {
        let mut command = self.tool.command();
        command.args(extra);
        match self.kind {
            SourceKind::Cuda => return self.nvcc_command(trailer, output, depfile),
            _ if self.links > 0 => {
                command.arg("-o").arg(output);
                return command;
            }
            SourceKind::Nasm => command.arg("-MD").arg(depfile).args(["-MT", "object", "-o"]).arg(output),
            SourceKind::Masm => command.args(["-c", "-Fo"]).arg(output),
            _ if self.tool.is_like_msvc() => {
                command.args(["-c", "-showIncludes"]).arg(format!("-Fo{}", output.display()));
                command.args(trailer.iter().flat_map(|_| ["-I.", "-FI", &self.source]));
                command.args((self.tool.family == Family::ClangCl).then_some("--"))
            }
            _ => {
                command.args(["-c", "-MD", "-MT", "object", "-MF"]).arg(depfile).arg("-o").arg(output);
                command.args(trailer.iter().flat_map(|_| ["-include", &self.source]))
            }
        };
        command.arg(trailer.unwrap_or(Path::new(&self.source)));
        command
    }

    /// nvcc splits lists of folders at commas, and puts files' names between a shell's double quotes.
    fn nvcc_command(&self, trailer: Option<&Path>, output: &Path, depfile: &Path) -> Command {
        let escaped = |text: &str, special: &str| {
            let special = if cfg!(unix) { special } else { "" };
            special.chars().fold(text.to_owned(), |text, c| text.replace(c, &format!("\\{c}")))
        };
        let file = |path: &Path| escaped(&path.to_string_lossy(), "$`");
        let mut tool = self.tool.clone();
        for (position, arg) in tool.args.iter_mut().enumerate() {
            *arg = match arg.split_at_checked(2) {
                _ if position < self.links => file(arg.as_ref()),
                // Its own escape of an apostrophe is wrong.
                Some(("-I", folder)) if folder.contains('\'') => {
                    format!("-Xcompiler=\"{}\"", escaped(&escaped(arg, "$`"), "\\'"))
                }
                Some((flag @ ("-I" | "-L"), folder)) if folder.contains([',', '`']) => {
                    format!("{flag}\"{}\"", escaped(folder, "`"))
                }
                _ => continue,
            };
        }
        let mut command = tool.command();
        command.args(["-o", &file(output)]);
        if self.links == 0 {
            command.args((self.product == "o").then_some("-c")).args(trailer.map(|_| "-I."));
            command.args(["-MD", "-MT", "object", "-MF"]).arg(depfile);
            command.args(["-x", "cu", &file(trailer.unwrap_or(self.source.as_ref()))]);
        }
        command
    }
}
