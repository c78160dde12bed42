//! The process-wide barrier, with which a thief pays for the fences that an owner skips.
//!
//! On Linux it is `membarrier(2)`. Elsewhere, and where a sandbox refuses that call, there is none
//! and every join fences.

#[cfg(target_os = "linux")]
mod os {
    use std::sync::LazyLock;

    use rustix::thread::{MembarrierCommand, membarrier};

    /// A process must register before its first barrier. Trying one shows that both calls are allowed.
    static WORKS: LazyLock<bool> = LazyLock::new(|| {
        membarrier(MembarrierCommand::RegisterPrivateExpedited).is_ok()
            && membarrier(MembarrierCommand::PrivateExpedited).is_ok()
    });

    pub(crate) fn exists() -> bool {
        *WORKS
    }

    pub(crate) fn run() {
        while let Err(error) = membarrier(MembarrierCommand::PrivateExpedited) {
            // Some kernels allocate a mask of CPUs for the call. To go on without it is unsound.
            assert!(error == rustix::io::Errno::NOMEM, "membarrier no longer works: {error}");
            std::thread::yield_now();
        }
    }
}

#[cfg(not(target_os = "linux"))]
mod os {
    pub(crate) fn exists() -> bool {
        false
    }

    pub(crate) fn run() {}
}

pub(crate) use os::{exists, run};
