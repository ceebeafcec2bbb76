//! NVRTC, the compiler of installs that have no nvcc. It is a library, so the build script loads it.
#![allow(clippy::disallowed_methods, reason = "this is the compiler of a step, and runs when the plan is executed")]

use std::ffi::{CString, c_char, c_int, c_void};
use std::fs;
use std::mem::ManuallyDrop;
use std::path::{Component, Path, PathBuf};
use std::ptr::null_mut;

use kernwright_probes::{Error, Machine, Result};

use crate::model::{Job, Translate, Translated};

const STANDARD_HEADERS: &[&str] = &[
    "stdint.h",
    "cstdint",
    "stddef.h",
    "cstddef",
    "math.h",
    "cmath",
    "float.h",
    "cfloat",
    "limits.h",
    "climits",
    "assert.h",
    "cassert",
    "stdbool.h",
];
/// The compiler recurses deeply, and expects a main thread's stack.
const STACK_BYTES: usize = 64 << 20;
const FIRST_WITH_CACHE: (c_int, c_int) = (12, 9);

type Program = *mut c_void;
type Texts = *const *const c_char;

/// NVRTC's library. It is never unloaded, since it leaves destructors for the ends of threads.
struct Library<'a> {
    path: &'a Path,
    loaded: ManuallyDrop<libloading::Library>,
}

/// Calls one of NVRTC's functions, and gives its status: 0 for success.
macro_rules! call {
    ($library:expr, $name:expr, $($argument:expr => $type:ty),*) => {{
        let function = $library.loaded.get::<unsafe extern "C" fn($($type),*) -> c_int>($name.as_bytes());
        function.map_err(|cause| unusable($library.path, &cause))?($($argument),*)
    }};
}

fn unusable(path: &Path, cause: &libloading::Error) -> Error {
    let error = Error::new(format!("cannot load {}", path.display())).detail(cause.to_string());
    error.help("install NVRTC 11.2 or later for this computer, or a toolkit with nvcc")
}

fn c_text(text: &str) -> CString {
    CString::new(text).expect("the manifest holds no NUL, and no path can")
}

impl<'a> Library<'a> {
    fn open(path: &'a Path) -> Result<Self> {
        // SAFETY: the library is the toolkit's own, whose initialisers ask nothing of their caller.
        #[cfg(not(windows))]
        let loaded = unsafe { libloading::Library::new(path) };
        // SAFETY: as above. Its own libraries are beside it.
        #[cfg(windows)]
        let loaded = unsafe {
            use libloading::os::windows::{LOAD_WITH_ALTERED_SEARCH_PATH, Library};
            Library::load_with_flags(path, LOAD_WITH_ALTERED_SEARCH_PATH).map(libloading::Library::from)
        };
        Ok(Self { path, loaded: ManuallyDrop::new(loaded.map_err(|cause| unusable(path, &cause))?) })
    }

    fn version(&self) -> Result<(c_int, c_int)> {
        let (mut major, mut minor): (c_int, c_int) = (0, 0);
        // SAFETY: the types are those of nvrtc.h.
        unsafe { call!(self, "nvrtcVersion", &mut major => *mut c_int, &mut minor => *mut c_int) };
        Ok((major, minor))
    }

    /// One of a program's results: its `ProgramLog`, `CUBIN` or `PTX`.
    ///
    /// # Safety
    /// `program` is null or one that this library made.
    unsafe fn result(&self, program: Program, part: &str) -> Result<Vec<u8>> {
        let mut size: usize = 0;
        // SAFETY: the types are those of nvrtc.h. It refuses a null program, and leaves the size 0.
        unsafe { call!(self, format!("nvrtcGet{part}Size"), program => Program, &mut size => *mut usize) };
        let mut bytes = vec![0_u8; size];
        if size > 0 {
            // SAFETY: there are as many bytes as NVRTC asked for.
            unsafe { call!(self, format!("nvrtcGet{part}"), program => Program, bytes.as_mut_ptr() => *mut u8) };
        }
        Ok(bytes)
    }

    fn compile(&self, source: &str, options: &[CString]) -> Result<Translated> {
        let pointers = |texts: &[CString]| texts.iter().map(|text| text.as_ptr()).collect::<Vec<*const c_char>>();
        let names: Vec<CString> = STANDARD_HEADERS.iter().map(|name| c_text(name)).collect();
        let (standard, source) = (c_text(include_str!("../../../templates/cuda/standard.h")), c_text(source));
        let headers = vec![standard.as_ptr(); names.len()];
        let mut program: Program = null_mut();
        // SAFETY: the types are those of nvrtc.h. Every text ends with a NUL and outlives its call, and every list has
        // the length given. NVRTC refuses a null program.
        let (status, log, code) = unsafe {
            call!(self, "nvrtcCreateProgram", &mut program => *mut Program, source.as_ptr() => *const c_char,
                c"kernwright.cu".as_ptr() => *const c_char, names.len() as c_int => c_int, headers.as_ptr() => Texts,
                pointers(&names).as_ptr() => Texts);
            let status = call!(self, "nvrtcCompileProgram", program => Program, options.len() as c_int => c_int,
                pointers(options).as_ptr() => Texts);
            // There is machine code unless the architecture is a virtual one.
            let (log, machine_code) = (self.result(program, "ProgramLog")?, self.result(program, "CUBIN")?);
            let code = if machine_code.is_empty() { self.result(program, "PTX")? } else { machine_code };
            call!(self, "nvrtcDestroyProgram", &mut program => *mut Program);
            (status, log, code)
        };
        let log = String::from_utf8_lossy(&log).replace('\0', "");
        // No option turns this notice off.
        let lines: Vec<&str> = log.lines().filter(|line| !line.contains("Architectures prior to")).collect();
        Ok(Translated { product: (status == 0).then_some(code), read: Vec::new(), messages: lines.join("\n") })
    }
}

/// The GPU architectures that it can build for, lowest first.
pub(super) fn architectures(machine: &Machine, path: &Path) -> Result<Vec<u32>> {
    let mut listed: Vec<u32> = Vec::new();
    if machine.is_fixture() {
        let answer = machine.run(path, &["nvrtcGetSupportedArchs"]).map_err(Error::new)?;
        listed.extend(answer.stdout.split_whitespace().filter_map(|number| number.parse::<u32>().ok()));
    } else {
        let library = Library::open(path)?;
        let mut count: u32 = 0;
        // SAFETY: the types are those of nvrtc.h, and the list has the length that was asked for.
        unsafe {
            call!(library, "nvrtcGetNumSupportedArchs", &mut count => *mut u32);
            listed.resize(count as usize, 0);
            call!(library, "nvrtcGetSupportedArchs", listed.as_mut_ptr() => *mut u32);
        }
    }
    listed.sort_unstable();
    Ok(listed)
}

/// Compiles a job whose program is NVRTC's library, and whose trailer is the whole translation unit.
#[derive(Debug)]
pub(super) struct Nvrtc {
    /// The folder that the job's paths start from.
    pub root: PathBuf,
}

impl Translate for Nvrtc {
    fn translate(&self, job: &Job, named: &[String], scratch: &Path, _: &Machine) -> Result<Translated> {
        let root = &without_byte_order_marks(named, &self.root, scratch)?;
        std::thread::scope(|scope| {
            let thread = std::thread::Builder::new().stack_size(STACK_BYTES).spawn_scoped(scope, || compile(job, root));
            let thread = thread.map_err(|cause| Error::io("start a thread for", &job.tool.program, &cause))?;
            thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
        })
    }
}

/// NVRTC cannot read a byte-order mark. If the crate's files among `named` have one, this copies them below `folder`
/// without it, and returns what then stands for `root`.
fn without_byte_order_marks(named: &[String], root: &Path, folder: &Path) -> Result<PathBuf> {
    const MARK: &[u8] = b"\xef\xbb\xbf";
    let mut files: Vec<(&str, Vec<u8>)> = Vec::new();
    for name in named.iter().filter(|name| Path::new(name).is_relative()) {
        let path = root.join(name);
        files.push((name, fs::read(&path).map_err(|cause| Error::io("read", &path, &cause))?));
    }
    if !files.iter().any(|(_, bytes)| bytes.starts_with(MARK)) {
        return Ok(root.to_owned());
    }
    // Deep enough that no `..` leads out of the folder.
    let ups = |name: &str| Path::new(name).components().filter(|part| *part == Component::ParentDir).count();
    let copy = folder.join("_/".repeat(files.iter().map(|(name, _)| ups(name)).max().unwrap_or(0)));
    for (name, bytes) in &files {
        let path = copy.join(name);
        let written = fs::create_dir_all(path.parent().unwrap_or(&copy))
            .and_then(|()| fs::write(&path, bytes.strip_prefix(MARK).unwrap_or(bytes)));
        written.map_err(|cause| Error::io("write", &path, &cause))?;
    }
    Ok(copy)
}

fn compile(job: &Job, root: &Path) -> Result<Translated> {
    let library = Library::open(&job.tool.program)?;
    let mut options: Vec<CString> = vec![c_text("-default-device"), c_text("--pre-include=stdint.h")];
    if library.version()? >= FIRST_WITH_CACHE {
        // Its cache starts the GPU's driver, and writes outside `OUT_DIR`.
        options.push(c_text("--no-cache"));
    }
    for arg in job.tool.args.iter().map(String::as_str).chain(["-I."]) {
        options.push(match arg.strip_prefix("-I") {
            Some(folder) => c_text(&format!("-I{}", root.join(folder).display())),
            None => c_text(arg),
        });
    }
    let unit = job.trailer.clone().unwrap_or_else(|| format!("#include \"{}\"\n", job.source));
    let mut translated = library.compile(&unit, &options)?;
    translated.messages = translated.messages.replace(&*root.join("./").to_string_lossy(), "");
    Ok(translated)
}
