//! The process-wide barrier, with which a thief pays for the fences that an owner skips.
//!
//! Each system has two functions. `exists` says whether owners may skip their fences from now on.
//! `run` makes every thread pass a fence, or else returns false. Miri has no barrier.

#[cfg_attr(target_os = "linux", path = "linux.rs")]
#[cfg_attr(windows, path = "windows.rs")]
#[cfg(all(any(target_os = "linux", windows), not(miri)))]
mod os;

#[cfg(any(not(any(target_os = "linux", windows)), miri))]
mod os {
    pub(crate) fn exists() -> bool {
        false
    }

    pub(crate) fn run() -> bool {
        false
    }
}

pub(crate) use os::{exists, run};
