//! The barrier on Windows: `FlushProcessWriteBuffers`, which interrupts every processor that runs a
//! thread of this process.

use std::ffi::{c_char, c_void};
use std::sync::LazyLock;

#[link(name = "kernel32")]
unsafe extern "system" {
    safe fn FlushProcessWriteBuffers();
    fn GetModuleHandleA(name: *const c_char) -> *mut c_void;
    fn GetProcAddress(module: *mut c_void, name: *const c_char) -> *mut c_void;
}

/// Wine 8 has the function, but it does nothing there. So we do not rely on it under any Wine.
static IS_WINE: LazyLock<bool> = LazyLock::new(|| {
    // SAFETY: both names end in a NUL, and every process has `ntdll.dll` loaded until it ends.
    unsafe {
        let ntdll = GetModuleHandleA(c"ntdll.dll".as_ptr());
        !GetProcAddress(ntdll, c"wine_get_version".as_ptr()).is_null()
    }
});

#[inline]
pub(crate) fn exists() -> bool {
    !*IS_WINE
}

pub(crate) fn run() -> bool {
    FlushProcessWriteBuffers();
    exists()
}
