//! Has the builds that share an `OUT_DIR` take turns. Cargo does that too, but other build systems may not.

use std::fs::File;
use std::io;
use std::path::Path;

/// Waits for the file at `path`, which is this build's until it is closed or the process ends.
#[cfg(unix)]
pub(super) fn wait_for(path: &Path) -> io::Result<File> {
    use std::ffi::c_int;
    use std::os::fd::AsRawFd;

    const EXCLUSIVE: c_int = 2;
    // SAFETY: this is the C library's declaration, and no argument can make the call unsound.
    unsafe extern "C" {
        safe fn flock(descriptor: c_int, operation: c_int) -> c_int;
    }
    let file = File::create(path)?;
    // Some network file systems have no locks; Cargo's own then keeps builds apart.
    flock(file.as_raw_fd(), EXCLUSIVE);
    Ok(file)
}

/// Waits for the file at `path`, which is this build's until it is closed or the process ends.
#[cfg(windows)]
pub(super) fn wait_for(path: &Path) -> io::Result<File> {
    use std::os::windows::fs::OpenOptionsExt;

    const SHARING_VIOLATION: i32 = 32;
    loop {
        match File::options().write(true).create(true).truncate(true).share_mode(0).open(path) {
            Err(cause) if cause.raw_os_error() == Some(SHARING_VIOLATION) => {
                std::thread::sleep(std::time::Duration::from_millis(20));
            }
            opened => return opened,
        }
    }
}
