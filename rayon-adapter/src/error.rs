//! Why a pool could not be built.

use std::error::Error;
use std::{fmt, io};

/// Why a pool could not be built.
#[derive(Debug)]
pub struct ThreadPoolBuildError(pub(crate) Cause);

#[derive(Debug)]
pub(crate) enum Cause {
    GlobalPoolExists,
    ThreadHasPool,
    Spawn(io::Error),
}

impl fmt::Display for ThreadPoolBuildError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.0 {
            // Programs compare this message, since the type offers no other way to tell the cause.
            Cause::GlobalPoolExists => {
                f.write_str("The global thread pool has already been initialized.")
            }
            Cause::ThreadHasPool => f.write_str("This thread belongs to another thread pool."),
            Cause::Spawn(error) => error.fmt(f),
        }
    }
}

impl Error for ThreadPoolBuildError {
    fn source(&self) -> Option<&(dyn Error + 'static)> {
        match &self.0 {
            Cause::Spawn(error) => Some(error),
            _ => None,
        }
    }
}
