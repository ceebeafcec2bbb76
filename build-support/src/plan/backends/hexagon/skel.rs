//! Compiles, links and checks one library for one version of the DSP.

use std::path::PathBuf;
use std::sync::Arc;

use kernwright_probes::{Compiler, Result, Sdk, hexagon};

use super::checks::DspLibrary;
use super::exports::Loader;
use crate::manifest::node::Place;
use crate::manifest::source::Options;
use crate::model::{Action, Job, Link, SourceKind};
use crate::plan::backends::stage::STAGE;
use crate::plan::backends::vendor;
use crate::plan::context::Context;
use crate::plan::draft::Draft;
use crate::plan::flags;

const COMPILE_FLAGS: &[&str] =
    &["-O2", "-mhvx", "-mhvx-length=128B", "-fdata-sections", "-fno-zero-initialized-in-bss"];
/// The DSP's loader exports its allocators under these names alone.
const WRAPPED: &str = "-Wl,--wrap=malloc,--wrap=calloc,--wrap=free,--wrap=realloc,--wrap=memalign";
/// Some devices lack them.
const CXX_LIBRARIES: [&str; 2] = ["libc++.so.1", "libc++abi.so.1"];

/// Below `OUT_DIR`.
const LIBC_FOLDER: &str = "hexagon/libc";
const LIBC_HEADERS: [(&str, &str); 7] = [
    ("assert.h", include_str!("../../../../templates/hexagon/libc/assert.h")),
    ("inttypes.h", include_str!("../../../../templates/hexagon/libc/inttypes.h")),
    ("math.h", include_str!("../../../../templates/hexagon/libc/math.h")),
    ("stdio.h", include_str!("../../../../templates/hexagon/libc/stdio.h")),
    ("stdlib.h", include_str!("../../../../templates/hexagon/libc/stdlib.h")),
    ("string.h", include_str!("../../../../templates/hexagon/libc/string.h")),
    ("sys/types.h", include_str!("../../../../templates/hexagon/libc/sys/types.h")),
];

/// The SDK's compiler and linker or LLVM's, for one version.
pub(super) struct Tools {
    pub version: u32,
    compiler: Compiler,
    linker: Compiler,
    /// The headers that the plan writes, and that any source may include.
    headers: Vec<PathBuf>,
    /// The SDK's linker for C++.
    cxx_linker: Option<PathBuf>,
    /// The folder of the SDK's C and C++ libraries.
    library_dir: Option<PathBuf>,
}

impl Tools {
    /// For LLVM, which has no C library for the DSP, this adds the steps that write its headers.
    pub fn find(context: &Context, draft: &mut Draft, sdk: Option<&Sdk>, version: u32) -> Result<Self> {
        let machine = context.machine;
        let found = match sdk.and_then(|sdk| sdk.tool("hexagon-clang")) {
            Some(program) => hexagon::KernelCompiler { program: program.to_owned(), args: Vec::new() },
            None => hexagon::kernel_compiler(machine)?,
        };
        let tool = |flags: &[&str]| {
            let mut tool = vendor::tool(machine, &found.program, &[], &[]);
            tool.args = [&found.args[..], &[format!("-mv{version}")]].concat();
            tool.args.extend(["-G0", "-fpic"].iter().chain(flags).map(|flag| (*flag).to_owned()));
            tool
        };
        let mut tools = Self {
            version,
            compiler: tool(COMPILE_FLAGS),
            linker: tool(&["-shared", "-Wl,-Bsymbolic", WRAPPED]),
            headers: Vec::new(),
            cxx_linker: sdk.and_then(|sdk| sdk.tool("hexagon-clang++")).map(PathBuf::from),
            library_dir: None,
        };
        if found.is_llvm() {
            tools.use_own_libc(draft);
            tools.linker.args.extend(["-nostdlib", "-fuse-ld=lld", "-Wl,--hash-style=sysv"].map(str::to_owned));
        } else {
            tools.linker.args.push("-lc".to_owned());
        }
        if let Some(sdk) = sdk {
            let parts = hexagon::dsp(machine, sdk, version)?;
            tools.compiler.args.extend(parts.include_dirs.iter().map(|folder| format!("-I{}", folder.display())));
            tools.linker.args.extend(parts.library_dir.iter().map(|folder| format!("-L{}", folder.display())));
            tools.library_dir = parts.library_dir;
        }
        Ok(tools)
    }

    /// Without `-nostdlibinc`, clang would take the host's headers.
    fn use_own_libc(&mut self, draft: &mut Draft) {
        let folder = draft.output(LIBC_FOLDER);
        if !draft.has_output(&|output| output.starts_with(&folder)) {
            for (name, text) in LIBC_HEADERS {
                draft.write(&format!("{LIBC_FOLDER}/{name}"), text);
            }
        }
        self.headers = LIBC_HEADERS.iter().map(|(name, _)| draft.output(&format!("{LIBC_FOLDER}/{name}"))).collect();
        self.add_flags(&["-ffreestanding", "-fbuiltin", "-nostdlibinc", &format!("-idirafter{}", folder.display())]);
    }

    pub fn add_flags(&mut self, flags: &[&str]) {
        self.compiler.args.extend(flags.iter().map(|flag| (*flag).to_owned()));
    }

    fn row(&self) -> String {
        format!("hexagon v{}", self.version)
    }

    pub fn job(&self, file: &str, options: &Options) -> Job {
        let mut tool = self.compiler.clone();
        let language = if file.ends_with(".c") { SourceKind::C } else { SourceKind::Cxx };
        tool.args.extend(flags::from_options(options, language, false));
        tool.args.extend_from_slice(&options.flags);
        let mut job = Job::new(file.to_owned(), SourceKind::Device, Arc::new(tool), &self.row());
        job.needs.clone_from(&self.headers);
        job
    }
}

pub(super) struct Skel<'a> {
    /// Its name in the stage.
    pub file: String,
    /// Where the manifest asks for it.
    pub place: &'a Place,
    pub jobs: Vec<Job>,
    /// What the names of the functions that its sources must define start with.
    pub methods: Vec<String>,
    /// What it may import, beside what the loader is known to export.
    pub imports: Vec<String>,
}

impl Skel<'_> {
    /// Adds the steps that put it in the stage.
    pub fn plan(self, context: &Context, draft: &mut Draft, tools: &Tools) -> Result<()> {
        let name = format!("{STAGE}/{}", self.file);
        let staged = draft.output(&name);
        if draft.has_output(&|output| output == staged) {
            let error = self.place.error(format!("another part of the manifest makes {} too", self.file));
            return Err(error.help("rename one of the two"));
        }
        let is_cxx = |job: &Job| SourceKind::of(&job.source, context.machine.platform()) == Ok(SourceKind::Cxx);
        let mut linker = tools.linker.clone();
        let mut companions: Vec<PathBuf> = Vec::new();
        if self.jobs.iter().any(is_cxx) {
            linker.program = tools.cxx_linker.clone().unwrap_or(linker.program);
            companions = stage_cxx_libraries(context, draft, tools);
        }
        linker.args.push(format!("-Wl,-soname,{}", self.file));

        let objects: Vec<PathBuf> = draft.compile(self.jobs).into_iter().map(|object| object.path).collect();
        let linked = draft.product(&self.file, &tools.row(), "so");
        draft.step(objects, vec![linked.clone()], Action::Link(Link { tool: linker, row: tools.row(), escaped: "" }));
        let loader = Loader::choose(context, tools.version)?;
        let check = DspLibrary { name, version: tools.version, methods: self.methods, imports: self.imports, loader };
        draft.call([vec![linked], companions].concat(), vec![staged], check);
        Ok(())
    }
}

/// Returns the SDK's files. The stage has room for one version of each, and the lowest, which comes first, serves all.
fn stage_cxx_libraries(context: &Context, draft: &mut Draft, tools: &Tools) -> Vec<PathBuf> {
    let mut found: Vec<PathBuf> = Vec::new();
    for name in CXX_LIBRARIES {
        let library = tools.library_dir.as_ref().map(|folder| folder.join(name));
        let Some(library) = library.filter(|file| context.machine.has_file(file)) else { continue };
        let staged = draft.output(&format!("{STAGE}/{name}"));
        if !draft.has_output(&|output| output == staged) {
            draft.step(vec![library.clone()], vec![staged], Action::Copy);
        }
        found.push(library);
    }
    found
}
