//! [`ForkState`]: what a pool keeps so that the `fork` module can decide its fate in a child process.

use core::sync::atomic::{AtomicUsize, Ordering::Relaxed, Ordering::SeqCst};

use super::settings::Settings;
use crate::task::InheritedPool;

const HAS_STARTED: usize = 1;
pub(super) const CALL: usize = 2;

pub(super) struct ForkState {
    /// `HAS_STARTED`, and a count of the calls in `unless_inherited`. Only the child reads it.
    pub(super) uses: AtomicUsize,
    pub(super) entry: InheritedPool,
    /// What an inherited pool reports, since the current settings are behind a lock.
    pub(super) first_settings: Settings,
}

impl ForkState {
    pub(super) fn new(first_settings: Settings) -> Self {
        Self { uses: AtomicUsize::new(0), entry: InheritedPool::default(), first_settings }
    }

    #[inline]
    pub(super) fn on_start(&self) {
        // Relaxed: this only saves an update that another thread has made.
        if self.uses.load(Relaxed) & HAS_STARTED == 0 {
            // SeqCst: as in `count_call`. If weaker, a child could use a pool that has begun to start a
            // worker, and no check can show it.
            self.uses.fetch_or(HAS_STARTED, SeqCst);
        }
    }
}
