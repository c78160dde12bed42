//! Waiting until a pool has no task that is ready or running.
//!
//! A job that a worker has just taken is in neither the queue nor the statistics, and counting it
//! would slow every task. So the waiter starts a new *epoch* instead. Each worker *acknowledges* the
//! epoch when it next finds the queue empty. If all have done so and no task has finished meanwhile,
//! then no task can have queued another behind a worker's back, and all earlier work is done.
//!
//! A waiter that finds this publishes the epoch in which it began to look. That also ends the waits that
//! began no later, which might otherwise find the pool busy with the tasks that the first waiter submits next.

use core::time::Duration;

use super::storage::{AllocEngine, AllocStorage};
use crate::platform::{self, Clock, Platform};
use crate::pool::engine::{PoolStorage, SlotOf};
use crate::pool::slot::{NOT_ACKED, SlotState, WorkerSet};
use crate::queue::WorkQueue;
use crate::sync::{Acquire, Relaxed, Release};
use crate::wait::Wait;

impl<P: Platform> AllocEngine<P> {
    /// On one of the pool's own threads this returns false at once, as it would wait for itself.
    pub(crate) fn await_idle(&self, wait: &Wait<'_, P>) -> bool {
        if self.is_own_thread() {
            return false;
        }
        // Acquire: pairs with the update below, so we see what the finished tasks did.
        let idle_epoch = || self.storage.idle_epoch.load(Acquire);
        // This one may be so old that it compares as later.
        let (stale_epoch, mut first_epoch) = (idle_epoch(), None);
        loop {
            // Relaxed: the epoch changes under this lock, so we see the tasks of each wait that has begun.
            let began = self.with_workers(|_| self.epoch.load(Relaxed));
            let completed = self.stats().completed;
            // A surplus fork/join worker acknowledges without checking the queue, so we check it.
            let had_backlog = self.queue().has_ready_job();
            let epoch = self.interrupt_idle_workers();
            let first = *first_epoch.get_or_insert(epoch);
            let is_news = |idle| idle != stale_epoch && is_at_least(idle, first);
            let was_idle = || is_news(idle_epoch());
            let have_all_acked = || was_idle() || self.have_all_acked(epoch);
            let mut is_acked = self.cold.events.wait_until_even_if_full(wait, have_all_acked);
            // Idle workers acknowledge in a moment, so a short timeout must not hide that they are idle.
            while !is_acked && self.seems_idle() {
                platform::sleep_briefly::<P>();
                is_acked = have_all_acked();
            }
            if was_idle() {
                return true;
            }
            if is_acked && !had_backlog && self.stats().completed == completed {
                let later = |old| (old == stale_epoch || is_at_least(began, old)).then_some(began);
                // Release: pairs with the load in `idle_epoch`.
                let _published = self.storage.idle_epoch.fetch_update(Release, Relaxed, later);
                self.cold.events.wake_all();
                return true;
            }
            if !is_acked || (wait.check().is_err() && !self.seems_idle()) {
                return false;
            }
            if had_backlog && self.storage.has_guests() {
                Self::pause_for_guests(wait);
            }
        }
    }

    /// Guests may have every place. The workers then acknowledge at once, and the next look would too.
    fn pause_for_guests(wait: &Wait<'_, P>) {
        const PAUSE: Duration = Duration::from_millis(1);
        match P::Clock::EXISTS {
            true => {
                wait.with_alarm(platform::now::<P>().saturating_add(PAUSE)).park_unless(|| false)
            }
            false => platform::sleep_briefly::<P>(),
        }
    }

    /// Whether no job is ready or running, and every worker has been idle at least once.
    fn seems_idle(&self) -> bool {
        let stats = self.stats();
        // Relaxed: the answer only decides whether we go on waiting for the acknowledgements.
        let has_been_idle =
            |slot: &SlotOf<AllocStorage<P>>| slot.acked_epoch.load(Relaxed) != NOT_ACKED;
        self.with_workers(|workers| self.all_workers(workers, has_been_idle))
            && stats.active == 0
            && (stats.queued == 0 || (stats.threads > 0 && !self.queue().has_ready_job()))
    }

    fn have_all_acked(&self, epoch: usize) -> bool {
        let has_acked = |slot: &SlotOf<AllocStorage<P>>| {
            // Acquire: pairs with the store in `ack_epoch`. If weaker, we could see the
            // acknowledgement with an old `completed`, and call a busy pool idle.
            let acked = slot.acked_epoch.load(Acquire);
            acked != NOT_ACKED && is_at_least(acked, epoch)
        };
        self.with_workers(|workers| {
            (workers.confirmed > 0 || self.queue().queued_jobs() == 0)
                && self.all_workers(workers, has_acked)
        })
    }

    /// Whether `holds` is true for every worker, and no other thread is working for the pool. A spare
    /// does not count: if it runs a job, its lender is in the middle of a task.
    fn all_workers(
        &self,
        workers: &mut WorkerSet,
        holds: impl Fn(&SlotOf<AllocStorage<P>>) -> bool,
    ) -> bool {
        workers.termination_guards == 0
            && self.slots.iter().all(|slot| {
                slot.state(workers) == SlotState::Vacant || slot.is_spare(workers) || holds(slot)
            })
    }
}

/// Compares two epochs, which wrap.
fn is_at_least(epoch: usize, other: usize) -> bool {
    epoch.wrapping_sub(other) <= usize::MAX / 2
}
