//! The process-wide barrier, with which a thief pays for the fences that an owner skips.
//!
//! Each system has two functions. `exists` says whether owners may skip their fences from now on.
//! `run` makes every thread pass a fence, or else returns false.

#[cfg_attr(target_os = "linux", path = "linux.rs")]
#[cfg_attr(windows, path = "windows.rs")]
#[cfg(any(target_os = "linux", windows))]
mod os;

#[cfg(not(any(target_os = "linux", windows)))]
mod os {
    pub(crate) fn exists() -> bool {
        false
    }

    pub(crate) fn run() -> bool {
        false
    }
}

pub(crate) use os::{exists, run};
