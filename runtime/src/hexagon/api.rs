//! The functions of FastRPC that we call, and their errors.

use std::ffi::{c_char, c_int, c_void};
use std::sync::OnceLock;

use crate::error::error;
use crate::{Error, ErrorKind, Result};

/// The names that the system's library has: in distributions, and on Android and in Qualcomm's own images.
const LIBRARIES: &[&str] = if cfg!(windows) { &["libcdsprpc.dll"] } else { &["libcdsprpc.so.1", "libcdsprpc.so"] };
const WITHOUT_A_DEVICE: &str =
    "without a Qualcomm device, `cargo kernwright matrix hexagon-dsp` tests on an emulated DSP";

const COMPUTE_DOMAIN: c_int = 3;
/// The DSP adds this to the codes that the CPU's side gives plain.
const FROM_THE_DSP: u32 = 0x8000_0400;
const EUNSUPPORTED: u32 = 0x14;
const EUNSUPPORTEDAPI: u32 = 0x6c;

/// One argument of a call: FastRPC's `remote_arg`, in its form as a buffer.
#[repr(C, align(8))]
#[derive(Clone, Copy)]
pub(super) struct Remote {
    pub start: *mut c_void,
    pub bytes: usize,
}

crate::loader::api! {
    remote_handle64_open(*const c_char, *mut u64) -> c_int;
    remote_handle64_invoke(u64, u32, *mut Remote) -> c_int;
    remote_handle64_close(u64) -> c_int;
    remote_handle_control(u32, *mut c_void, u32) -> c_int;
    remote_session_control(u32, *mut c_void, u32) -> c_int;
    rpcmem_alloc(c_int, u32, c_int) -> *mut c_void;
    rpcmem_free(*mut c_void) -> ();
}

pub(super) fn api() -> Result<&'static Api> {
    static API: OnceLock<Result<Api>> = OnceLock::new();
    API.get_or_init(load).as_ref().map_err(Clone::clone)
}

fn load() -> Result<Api> {
    let mut reasons = String::new();
    for name in LIBRARIES {
        match Api::load(name, &[]) {
            Ok(api) => return Ok(api),
            Err(reason) => reasons += &format!("\n  {reason}"),
        }
    }
    Err(error!(
        Missing,
        "no Hexagon DSP: FastRPC's library cannot be loaded{reasons}\n  \
         help: on Debian install libfastrpc1; an Android app names libcdsprpc.so in `uses-native-library`\n  \
         help: {WITHOUT_A_DEVICE}"
    ))
}

impl Api {
    /// 68 for v68. `None` where the library is too old to say.
    pub fn dsp_version(&self) -> Result<Option<u32>> {
        const GET_DSP_INFO: u32 = 2;
        const VERSION: c_int = 6;
        let mut query = [COMPUTE_DOMAIN, VERSION, 0];
        // SAFETY: this request takes three integers, and writes the last.
        let code = unsafe { (self.remote_handle_control)(GET_DSP_INFO, query.as_mut_ptr().cast(), 12) };
        match plain(code) {
            // The version's decimal digits are the answer's hexadecimal ones.
            0 if query[2] != 0 => Ok(format!("{:x}", query[2] & 0xff).parse().ok()),
            EUNSUPPORTED | EUNSUPPORTEDAPI => Ok(None),
            _ => Err(error!(
                Missing,
                "no Hexagon DSP answers: FastRPC gave {}\n  \
                 help: check that /dev/fastrpc-cdsp or /dev/adsprpc-smd exists, and that this user may open it\n  \
                 help: {WITHOUT_A_DEVICE}",
                explain(code)
            )),
        }
    }

    /// Has the session, which the first handle starts, take unsigned code and give it a stack of `stack_bytes`.
    pub fn prepare_session(&self, stack_bytes: c_int) -> Result<()> {
        const THREAD_PARAMETERS: u32 = 1;
        const UNSIGNED_MODULE: u32 = 2;
        const USUAL_PRIORITY: c_int = -1;
        let control = |request: u32, fields: &mut [c_int]| {
            // SAFETY: each request is given the integers that it takes, and their size.
            let code = unsafe {
                (self.remote_session_control)(request, fields.as_mut_ptr().cast(), size_of_val(fields) as u32)
            };
            check("remote_session_control", code)
        };
        let help =
            "help: if the process has another session on the compute DSP, open that one in the unsigned domain too";
        let unsigned = control(UNSIGNED_MODULE, &mut [COMPUTE_DOMAIN, 1]);
        let stack = || control(THREAD_PARAMETERS, &mut [COMPUTE_DOMAIN, USUAL_PRIORITY, stack_bytes]);
        let outcome = unsigned.and_then(|()| stack());
        outcome
            .map_err(|error| Error::new(error.kind().clone(), format!("cannot set up the session: {error}\n  {help}")))
    }
}

pub(super) fn check(call: &'static str, code: c_int) -> Result<()> {
    if code == 0 {
        return Ok(());
    }
    Err(Error::new(ErrorKind::Driver { call, code }, format!("{call} gave {}", explain(code))))
}

fn plain(code: c_int) -> u32 {
    let code = code as u32;
    if code & !0x3ff == FROM_THE_DSP { code - FROM_THE_DSP } else { code }
}

fn explain(code: c_int) -> String {
    let meaning = match plain(code) {
        0x02 => "there is no memory",
        0x06 | 0x45 => "the library was not found, or cannot be loaded",
        0x0e => "a bad parameter",
        0x27 | 0x68 => "the DSP's process has ended, as it does when a kernel crashes",
        0x3b | 0x57 | 0x72 => "the device cannot be opened",
        0x42 => "a symbol is missing",
        0x81 | 0x82 => "the DSP takes only signed libraries",
        _ => return format!("{code:#x}"),
    };
    format!("{code:#x} ({meaning})")
}
