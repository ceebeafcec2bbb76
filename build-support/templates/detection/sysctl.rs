/// Whether the setting with this name, which ends in a NUL, is on.
fn sysctl_has(name: &'static [u8]) -> bool {
    unsafe extern "C" {
        fn sysctlbyname(name: *const u8, old: *mut i32, old_size: *mut usize, new: *const u8, new_size: usize) -> i32;
    }
    let (mut value, mut size) = (0, 4);
    // SAFETY: the name is a C string, and at most `size` bytes are written to `value`.
    let status = unsafe { sysctlbyname(name.as_ptr(), &mut value, &mut size, core::ptr::null(), 0) };
    status == 0 && value != 0
}
