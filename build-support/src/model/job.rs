//! One source, and the tool that compiles it.

use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use kernwright_probes::{Compiler, Error, Machine, Result, Target};

/// The options that add a folder of headers, which is joined to them or is the next word.
const FOLDER_OPTIONS: &[&str] = &["-I", "/I", "-iquote", "-isystem", "-idirafter", "-imsvc", "-external:I"];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum SourceKind {
    C,
    Cxx,
    /// GNU assembly, which the C compiler assembles.
    Assembly,
    Nasm,
    Masm,
    /// It was built beforehand.
    Object,
    /// For a vendor's compiler, which may list the headers of only one of its passes, or none.
    Device,
}

impl SourceKind {
    pub fn of(path: &str, target: &Target) -> std::result::Result<Self, String> {
        match path.rsplit_once('.').map_or("", |(_, extension)| extension) {
            "c" => Ok(Self::C),
            "cc" | "cpp" | "cxx" | "c++" | "C" => Ok(Self::Cxx),
            "S" | "s" | "sx" => Ok(Self::Assembly),
            "asm" if target.is_msvc() => Ok(Self::Masm),
            "asm" | "nasm" => Ok(Self::Nasm),
            "o" | "obj" => Ok(Self::Object),
            _ => Err(format!("`{path}` is not a source; those end in .c, .cc, .cpp, .cxx, .S, .s, .asm, .nasm or .o")),
        }
    }

    pub fn is_assembly(self) -> bool {
        matches!(self, Self::Assembly | Self::Nasm | Self::Masm | Self::Object)
    }
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Job {
    /// Relative to the crate's folder, where the tool runs, so that objects do not depend on the checkout's place.
    pub source: String,
    pub kind: SourceKind,
    /// The program, with every argument but the files. The sources of one pattern share it.
    pub tool: Arc<Compiler>,
    /// What the source is built for, in messages.
    pub row: String,
    /// C that is compiled after the source, in the same translation unit. For any but the usual driver it is the whole
    /// unit, and includes the source itself.
    pub trailer: Option<String>,
    /// Parts of the trailer that the tool must have nothing to say of, each with an argument to try if it has.
    pub checks: Vec<Check>,
    pub driver: Driver,
    /// The outputs of other steps that the source may include.
    pub needs: Vec<PathBuf>,
    /// What to say above the tool's messages if it fails, in place of the usual words.
    pub failure: Option<Error>,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Check {
    /// The name that the tool's messages give it.
    pub label: String,
    pub second_try: String,
}

/// How a tool is given its files.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Driver {
    /// As the C compiler or the assembler of the source's kind takes them.
    Usual,
    /// These words follow the tool's arguments.
    Words {
        words: Vec<Word>,
        /// The characters of the unit's and the output's names that the tool needs a backslash before.
        escaped: &'static str,
    },
    /// The compiler is a library.
    InProcess(Translator),
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Word {
    Text(&'static str),
    /// The file of the trailer if there is one, and otherwise the source.
    Unit,
    Output,
    /// Where the tool writes a Makefile rule of what it read.
    Depfile,
    /// An empty folder for the tool's intermediate files.
    Scratch,
}

/// A compiler that runs inside the build script.
pub(crate) trait Translate: Send + Sync {
    /// `named` is what a [`SourceKind::Device`] source may include, and `scratch` a free name for a folder.
    fn translate(&self, job: &Job, named: &[String], scratch: &Path, machine: &Machine) -> Result<Translated>;
}

#[derive(Clone)]
pub(crate) struct Translator(pub Arc<dyn Translate>);

impl fmt::Debug for Translator {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str("Translator")
    }
}

impl PartialEq for Translator {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

/// What a compiler gave.
pub(crate) struct Translated {
    /// `None` if the source does not compile.
    pub product: Option<Vec<u8>>,
    /// The files that it read, as far as it says.
    pub read: Vec<String>,
    pub messages: String,
}

impl Job {
    pub fn new(source: String, kind: SourceKind, tool: Arc<Compiler>, row: &str) -> Self {
        // A tool would take these for an option or a file of options.
        let source = if source.starts_with(['-', '@']) { format!("./{source}") } else { source };
        let row = row.to_owned();
        Self {
            source,
            kind,
            tool,
            row,
            trailer: None,
            checks: Vec::new(),
            driver: Driver::Usual,
            needs: Vec::new(),
            failure: None,
        }
    }

    /// Whether it is one of the sources that share the command of `other`.
    pub fn has_command_of(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.tool, &other.tool) && self.kind == other.kind && self.driver == other.driver
    }

    /// Whether it is C or C++, for a compiler that takes its files in the usual way.
    pub fn is_usual_c(&self) -> bool {
        matches!(self.kind, SourceKind::C | SourceKind::Cxx) && self.driver == Driver::Usual
    }

    /// The same job, past any compiler cache.
    pub fn without_wrapper(&self) -> Self {
        let mut direct = self.clone();
        Arc::make_mut(&mut direct.tool).wrapper = None;
        direct
    }

    pub fn may_be_lto(&self) -> bool {
        self.tool.args.iter().any(|arg| arg.starts_with("-flto"))
    }

    /// The folders that its flags add to the search for headers.
    pub fn include_dirs(&self) -> Vec<&str> {
        let mut folders: Vec<&str> = Vec::new();
        let mut args = self.tool.args.iter();
        while let Some(arg) = args.next() {
            let options = if self.kind == SourceKind::Nasm { &["-I", "-i"] } else { FOLDER_OPTIONS };
            match options.iter().find_map(|option| arg.trim_start_matches("-Wa,").strip_prefix(option)) {
                Some("") => folders.extend(args.next().map(String::as_str)),
                folder => folders.extend(folder),
            }
        }
        folders
    }
}

/// Ends the arguments of each job with `added`, moving any that it already has.
pub(crate) fn add_arguments(jobs: &mut [Job], added: &[String]) {
    for sharing in jobs.chunk_by_mut(|a, b| Arc::ptr_eq(&a.tool, &b.tool)) {
        let mut tool = Compiler::clone(&sharing[0].tool);
        tool.args.retain(|arg| !added.contains(arg));
        tool.args.extend_from_slice(added);
        let tool = Arc::new(tool);
        for job in sharing {
            job.tool = Arc::clone(&tool);
        }
    }
}
