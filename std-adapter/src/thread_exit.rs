//! Whether the calling thread is ending, on Windows.
//!
//! Windows drops a thread's thread-locals under the loader lock, which every other thread needs in
//! order to start or to end. A pool that is dropped there must therefore not wait for its workers. When
//! the process ends, the workers have been killed before that.
//!
//! The loader calls the functions in the sections `.CRT$XL*` in the order of the sections' names. The
//! standard library drops the thread-locals from `.CRT$XLB`, so we enclose that with two of our own.

use std::ffi::c_void;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

const PROCESS_DETACH: u32 = 0;
const THREAD_DETACH: u32 = 3;

#[link(name = "kernel32")]
unsafe extern "system" {
    safe fn GetCurrentThreadId() -> u32;
}

#[link(name = "ntdll")]
unsafe extern "system" {
    safe fn RtlDllShutdownInProgress() -> u8;
}

/// The thread that is between our two functions, or 0. The loader lock admits one at a time. Relaxed:
/// a thread only looks for its own id, which only it writes.
static ENDING: AtomicU32 = AtomicU32::new(0);

type Callback = extern "system" fn(*mut c_void, u32, *mut c_void);

#[used]
#[unsafe(link_section = ".CRT$XLAB")]
static BEFORE: Callback = before;

#[used]
#[unsafe(link_section = ".CRT$XLY")]
static AFTER: Callback = after;

extern "system" fn before(_module: *mut c_void, reason: u32, _reserved: *mut c_void) {
    if reason == THREAD_DETACH || reason == PROCESS_DETACH {
        ENDING.store(GetCurrentThreadId(), Relaxed);
    }
    if reason == PROCESS_DETACH && RtlDllShutdownInProgress() != 0 {
        // SAFETY: a process that ends has killed all its other threads by now.
        unsafe { crate::fork::run_hooks() };
    }
}

extern "system" fn after(_module: *mut c_void, _reason: u32, _reserved: *mut c_void) {
    ENDING.store(0, Relaxed);
}

pub(crate) fn is_under_way() -> bool {
    // The linker would drop the two statics if no code referred to them.
    std::hint::black_box((&BEFORE, &AFTER));
    ENDING.load(Relaxed) == GetCurrentThreadId()
}
