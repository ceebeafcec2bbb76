//! The DSP libraries that a module's image holds, and opening one.

use super::api::{Api, check};
use super::call;
use crate::describe::Module;
use crate::error::{Error, Result, error};
use crate::loader::c_string;

const HOW_TO_STAGE: &str = "help: copy the crate's `OUT_DIR/stage` with the program, and run it through \
                            `sh stage/with-stage.sh`; or call `hexagon::write_libraries`, for a folder in DSP_LIBRARY_PATH";

/// One source, built for one version of the DSP.
pub(super) struct Library {
    version: u32,
    pub file: &'static str,
    /// What it answers when asked which build it is from.
    stamp: &'static str,
    pub bytes: &'static [u8],
}

impl Library {
    /// Lowest version first. In the image each follows a line of its version, file name, stamp and size.
    pub fn all_in(module: &Module) -> Result<Vec<Self>> {
        let (mut all, mut rest) = (Vec::new(), module.image);
        while !rest.is_empty() {
            let damaged = || error!(Invalid, "the image of `{}` holds no DSP library", module.name);
            let (library, after) = Self::first_in(rest).ok_or_else(damaged)?;
            all.push(library);
            rest = after;
        }
        Ok(all)
    }

    fn first_in(image: &'static [u8]) -> Option<(Self, &'static [u8])> {
        let end = image.iter().position(|byte| *byte == b'\n')?;
        let fields: Vec<&str> = std::str::from_utf8(&image[..end]).ok()?.split(' ').collect();
        let [version, file, stamp, size] = fields[..] else { return None };
        let (bytes, rest) = image[end + 1..].split_at_checked(size.parse().ok()?)?;
        Some((Self { version: version.parse().ok()?, file, stamp, bytes }, rest))
    }

    /// The newest that a DSP of `version` runs, or the oldest where that is not known.
    pub fn choose(module: &Module, version: Option<u32>) -> Result<Self> {
        let mut all = Self::all_in(module)?.into_iter();
        let chosen = match version {
            Some(version) => all.rfind(|library| library.version <= version),
            None => all.next(),
        };
        chosen.ok_or_else(|| {
            let name = module.name;
            error!(Missing, "`{name}` was built only for newer DSPs\n  help: add this one to `hexagon_architectures`")
        })
    }

    /// Has the DSP load it, and returns FastRPC's handle.
    pub fn open(&self, api: &Api) -> Result<u64> {
        let file = self.file;
        let uri = c_string(&format!("file:///{file}?kernwright_skel_handle_invoke&_modver=1.0&_dom=cdsp"))?;
        let mut handle = 0;
        // SAFETY: the URI ends in NUL, and the library writes one handle.
        let code = unsafe { (api.remote_handle64_open)(uri.as_ptr(), &mut handle) };
        check("remote_handle64_open", code).map_err(|error| {
            Error::new(error.kind().clone(), format!("the DSP cannot load {file}: {error}\n  {HOW_TO_STAGE}"))
        })?;
        let refusal = match call::stamp(api, handle) {
            Ok(stamp) if stamp == self.stamp.as_bytes() => return Ok(handle),
            Ok(_) => error!(Invalid, "the {file} that the DSP found is from another build\n  {HOW_TO_STAGE}"),
            Err(error) => error.within(file),
        };
        // SAFETY: the handle is open, and nothing else has it.
        unsafe { (api.remote_handle64_close)(handle) };
        Err(refusal)
    }
}
