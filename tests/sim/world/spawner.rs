//! A spawner whose pool can wait for its threads.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use corepool::platform::{SpawnError, Spawner, Token};

use super::{block_until, detach};

/// Starts simulated threads, and counts those that are alive.
#[derive(Default)]
pub struct Threads(Arc<AtomicUsize>);

impl Spawner for Threads {
    fn spawn(&self, _slot: usize, token: Token) -> Result<(), SpawnError> {
        let alive = Arc::clone(&self.0);
        alive.fetch_add(1, Relaxed);
        detach(move || {
            token.run();
            alive.fetch_sub(1, Relaxed);
        });
        Ok(())
    }

    fn join_all(&self) {
        block_until(|| self.0.load(Relaxed) == 0);
    }
}
