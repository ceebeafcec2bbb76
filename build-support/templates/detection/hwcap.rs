/// Whether Linux sets `bit` in that entry of the auxiliary vector.
fn hwcap_has(entry: core::ffi::c_ulong, bit: u32) -> bool {
    unsafe extern "C" {
        safe fn getauxval(entry: core::ffi::c_ulong) -> core::ffi::c_ulong;
    }
    getauxval(entry).checked_shr(bit).is_some_and(|bits| bits & 1 != 0)
}
