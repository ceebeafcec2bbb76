//! Loading a driver's library at run time.

use std::ffi::{CString, c_void};

use crate::driver::Handle;
use crate::error::error;

/// Declares `Api`, a table of C functions that `Api::load(path)` fills from one library.
///
/// The loaders of `cl3` and `cudarc` try names of their own, so they could not keep the promise that the file which
/// the probe found is the one loaded; `cudarc` would also take the toolkit's stub before the driver.
macro_rules! api {
    ($($name:ident($($parameter:ty),*) -> $result:ty;)*) => {
        #[allow(non_snake_case)]
        pub(super) struct Api {
            $(pub $name: unsafe extern "system" fn($($parameter),*) -> $result,)*
        }

        impl Api {
            /// `needs` are libraries that it depends on and that the system would not find.
            fn load(path: &str, needs: &[&str]) -> Result<Self, String> {
                let explain = |error: libloading::Error| match std::error::Error::source(&error) {
                    Some(cause) => cause.to_string(),
                    None => error.to_string(),
                };
                // SAFETY: this is the vendor's library, and each type is the one in its header. It is never unloaded,
                // since drivers start threads.
                unsafe {
                    let open = |path: &str| libloading::Library::new(path).map(std::mem::ManuallyDrop::new).map_err(explain);
                    needs.iter().try_for_each(|path| open(path).map(|_| ()))?;
                    let library = open(path)?;
                    Ok(Self { $($name: *library.get(stringify!($name).as_bytes()).map_err(explain)?,)* })
                }
            }
        }
    };
}
pub(crate) use api;

/// The text in a buffer that C has filled.
#[cfg(any(feature = "opencl", feature = "cuda"))]
pub(crate) fn text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes.split(|&byte| byte == 0).next().unwrap_or_default()).trim().to_owned()
}

pub(crate) fn c_string(text: &str) -> crate::Result<CString> {
    CString::new(text).map_err(|_| error!(Invalid, "{text:?} holds a NUL character"))
}

pub(crate) fn handle(object: *mut c_void) -> Handle {
    object.expose_provenance() as Handle
}

pub(crate) fn raw(handle: Handle) -> *mut c_void {
    std::ptr::with_exposed_provenance_mut(handle as usize)
}
