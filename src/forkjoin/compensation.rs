//! Compensation: keeping `parallelism` workers running while some are blocked.
//!
//! A worker is *blocked* while it sleeps in the middle of a task. The pool aims to have `parallelism`
//! workers that are not. With fewer, it asks the engine for one more, which reuses a parked spare if it
//! can. With more, as after a blocked worker has woken, the next worker that polls for a job is
//! *surplus*, and becomes a parked spare.
//!
//! A joiner that sleeps does not count as blocked, so a join adds no thread. But it does while any
//! worker is blocked: it may be waiting for that worker, which may wait for a task that is queued.
//! The joiner of a fork also blocks if that fork has made further forks, which it may not run itself.
//!
//! A stalled joiner makes every sleeping joiner count in the same way.
//!
//! Each guest takes the place of one worker. If guests have all places, the last worker does not park,
//! because a submitter would then start another. It is on *standby* instead, and takes no job.
//!
//! # Why no work waits for a worker that the pool could add
//!
//! A worker must be added when there is work, no idle worker, and too few that run. Each thread that
//! makes one of these true then checks the other two, all in the `SeqCst` order. It is a thread that
//! pushes work, or a worker that takes a job, blocks, sleeps in a join, parks or retires, or a guest
//! that leaves.

use core::cell::Cell;

use super::pool_state::ForkJoinKind;
use crate::platform::Platform;
use crate::pool::{Growth, NotStarted};
use crate::sync::{Relaxed, SeqCst, between_seq_cst};

/// After a thread has failed to start, so many attempts are left out, which keeps forks cheap.
const SPAWN_BACKOFF: usize = 1024;

/// What a stalled joiner adds to `blocked`.
const STALLED: usize = 1 << (usize::BITS / 2);

impl<P: Platform> ForkJoinKind<P> {
    /// How many workers the pool should have.
    #[inline]
    pub(super) fn wanted_workers(&self) -> usize {
        self.places().saturating_sub(self.guests())
    }

    /// How many workers and guests the pool should have.
    #[inline]
    fn places(&self) -> usize {
        // SeqCst: pairs with the addition in `while_blocked`. If weaker, a thread that pushes work
        // could miss a worker that has just blocked, while that one misses the work.
        let replaced = match self.blocked.load(SeqCst) {
            0 => 0,
            blocked => blocked % STALLED + self.shared.registry.sleepy_joiners(),
        };
        self.parallelism + replaced
    }

    /// Whether a spare could replace one more worker that blocks.
    pub(super) fn can_add_spare(&self) -> bool {
        self.wanted_workers() < self.engine.limits().max
    }

    #[inline]
    pub(super) fn needs_worker(&self) -> bool {
        let on_standby = usize::from(self.shared.standby.has_waiters());
        let workers = self.engine.control.load().workers();
        // The fields that change most often are read last.
        workers < self.places() + on_standby
            && !self.shared.registry.idle.has_waiters()
            && workers < self.wanted_workers() + on_standby
    }

    #[inline]
    pub(super) fn compensate_for_backlog(&self) {
        // If weaker, a submitter and a worker that blocks could each miss the other's write, and
        // neither would add a worker.
        between_seq_cst();
        if self.needs_worker() && self.has_work() {
            self.compensate();
        }
    }

    #[cold]
    pub(super) fn compensate(&self) {
        self.shared.standby.wake_all();
        let wanted = self.wanted_workers().min(self.engine.limits().max);
        // Relaxed, both: the count is a hint.
        if self.engine.control.load().workers() < wanted
            && self.spawns_to_skip.fetch_update(Relaxed, Relaxed, |n| n.checked_sub(1)).is_err()
            && self.engine.start_worker(Growth::UpTo(wanted), &mut None).err()
                == Some(NotStarted::SpawnFailed)
        {
            self.spawns_to_skip.store(SPAWN_BACKOFF, Relaxed);
        }
    }

    /// Makes the next [`compensate`](Self::compensate) try the spawner, even if it has just failed.
    #[inline]
    pub(super) fn reset_spawn_backoff(&self) {
        // Relaxed: the count is a hint. Loading first keeps the cache line shared.
        if self.spawns_to_skip.load(Relaxed) != 0 {
            self.spawns_to_skip.store(0, Relaxed);
        }
    }

    /// Counts the calling joiner as stalled until the result is dropped.
    pub(super) fn count_stalled(&self) -> impl Drop {
        // SeqCst, and then Relaxed: as in `while_blocked`.
        self.blocked.fetch_add(STALLED, SeqCst);
        self.reset_spawn_backoff();
        crate::queue::OnDrop(|| _ = self.blocked.fetch_sub(STALLED, Relaxed))
    }

    /// Whether any worker is blocked or stalled.
    pub(super) fn has_blocked(&self) -> bool {
        // Relaxed: a spare that parks on a stale answer then calls `compensate_for_backlog`.
        self.blocked.load(Relaxed) != 0
    }

    /// Calls `sleep`, during which the calling worker counts as blocked, once however waits nest.
    pub(super) fn while_blocked(&self, is_blocked: &Cell<bool>, sleep: &mut dyn FnMut()) {
        if is_blocked.replace(true) {
            return sleep();
        }
        // SeqCst: pairs with the load in `places`. If weaker, we could miss new work while its pusher
        // misses that we block.
        self.blocked.fetch_add(1, SeqCst);
        let _unblock = crate::queue::OnDrop(|| {
            is_blocked.set(false);
            // Relaxed: a thread that misses this adds a worker, as it would have a moment earlier.
            self.blocked.fetch_sub(1, Relaxed);
        });
        self.reset_spawn_backoff();
        self.compensate_for_backlog();
        sleep();
    }
}
