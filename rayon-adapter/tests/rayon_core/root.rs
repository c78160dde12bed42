//! The root of the crate in which `ci/rayon` runs rayon-core's unit tests. It supplies the private
//! items that those tests use.

#![cfg(test)]

use std::sync::mpsc;

pub use rayon_core::*;

// The file is there only while `ci/rayon` runs.
#[rustfmt::skip]
mod test;

macro_rules! test_modules {
    ($($name:ident)*) => {$(
        mod $name {
            #[allow(unused_imports)]
            pub use crate::*;
            mod test;
        }
    )*};
}

test_modules!(broadcast join scope spawn thread_pool);

pub mod unwind {
    use std::panic::{self, AssertUnwindSafe};

    pub fn halt_unwinding<R>(work: impl FnOnce() -> R) -> std::thread::Result<R> {
        panic::catch_unwind(AssertUnwindSafe(work))
    }
}

pub mod registry {
    /// Runs `work` inside the current pool.
    pub fn in_worker(work: impl FnOnce((), ()) + Send) {
        rayon_core::scope(|_| work((), ()));
    }
}

/// Counts the threads of a pool as they exit.
pub struct Exits(usize, mpsc::Receiver<usize>);

impl Exits {
    /// Also returns the pool's exit handler.
    pub fn new(threads: usize) -> (Self, impl Fn(usize) + Send + Sync) {
        let (sender, receiver) = mpsc::channel();
        (Self(threads, receiver), move |index| sender.send(index).unwrap())
    }

    pub fn wait_until_stopped(self) {
        assert_eq!(self.1.iter().take(self.0).count(), self.0);
    }
}
