//! A platform that tells a test when a thread has gone to sleep.

use std::cell::OnceCell;
use std::thread::{Scope, ScopedJoinHandle};

use corepool::platform::{Parker, Platform};
use corepool_std::Std;

use crate::support::{Counter, eventually};

thread_local! {
    static SLEEPS: OnceCell<Counter> = const { OnceCell::new() };
}

pub enum Observed {}

impl Parker for Observed {
    type Unparker = <Std as Parker>::Unparker;

    fn unparker() -> Self::Unparker {
        Std::unparker()
    }

    fn park() {
        SLEEPS.with(|sleeps| sleeps.get().map(Counter::bump));
        Std::park();
    }

    fn unpark(thread: Self::Unparker) {
        Std::unpark(thread);
    }

    fn yield_now() {
        Std::yield_now();
    }
}

// SAFETY: every default is kept.
unsafe impl Platform for Observed {
    type Parker = Self;
    type Clock = Std;
    type Lock = <Std as Platform>::Lock;
}

/// Starts a call on another thread, and returns once that has gone to sleep with no deadline.
pub fn blocked<'scope, R: Send + 'scope>(
    threads: &'scope Scope<'scope, '_>,
    call: impl FnOnce() -> R + Send + 'scope,
) -> ScopedJoinHandle<'scope, R> {
    let sleeps = Counter::default();
    let shared = sleeps.clone();
    let thread = threads.spawn(move || {
        SLEEPS.with(|sleeps| sleeps.set(shared)).unwrap();
        call()
    });
    eventually(|| sleeps.get() > 0);
    thread
}
