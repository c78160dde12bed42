//! The id by which the operating system's tools show a thread.

/// The calling thread's id, where this crate knows how to ask for it.
#[allow(unreachable_code, reason = "each system has its own early return")]
pub(crate) fn current() -> Option<u64> {
    #[cfg(all(target_os = "linux", not(miri)))]
    return u64::try_from(rustix::thread::gettid().as_raw_nonzero().get()).ok();
    #[cfg(target_vendor = "apple")]
    {
        let mut id = 0;
        // SAFETY: the thread is the caller, and `id` is valid for a write.
        let status = unsafe { libc::pthread_threadid_np(libc::pthread_self(), &raw mut id) };
        return (status == 0).then_some(id);
    }
    #[cfg(windows)]
    {
        #[link(name = "kernel32")]
        // SAFETY: the function takes nothing, and cannot fail.
        unsafe extern "system" {
            safe fn GetCurrentThreadId() -> u32;
        }
        return Some(GetCurrentThreadId().into());
    }
    None
}
