//! Claiming a task while its job is still queued: to cancel it, or to run it on a joiner in a static pool.
//!
//! A [`Canceller`] is a reference to a task that gives no access to the outcome. A task's handle
//! contains one. If it claims the task, the job stays in the pool's queue and becomes *spent*: running
//! that job does nothing. A timer's entry is removed instead; the `timer` module explains that race.

use core::mem::ManuallyDrop;

use super::job::Abandoned;
use super::pool_id::PoolId;
use super::state::{LAST_RUN, Phase};
use super::task_ref::{Canceller, Timing};
use crate::platform::{Context, Instant, Platform};
use crate::sync::{Acquire, Relaxed};
use crate::wait::{Spin, Wait};

opaque_debug!(Canceller<P> where [P: Platform]);

impl<P: Platform> Clone for Canceller<P> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<P: Platform> Canceller<P> {
    /// The same as [`TaskHandle::cancel`](super::TaskHandle::cancel).
    pub fn cancel(&self) -> bool {
        #[cfg(all(feature = "alloc", target_has_atomic = "ptr"))]
        if self.deferred().is_some() {
            return !self.is_inherited() && self.cancel_deferred(true);
        }
        let is_cancelled = self.cancel_if_unstarted();
        if !self.is_finished() {
            self.0.notify(self.0.state().request_cancel());
        }
        is_cancelled
    }

    /// The same as [`TaskHandle::cancel_if_unstarted`](super::TaskHandle::cancel_if_unstarted).
    pub fn cancel_if_unstarted(&self) -> bool {
        if self.is_inherited() {
            return false;
        }
        #[cfg(all(feature = "alloc", target_has_atomic = "ptr"))]
        if self.deferred().is_some() {
            return self.cancel_deferred(false);
        }
        if self.0.header().vtable.timing != Timing::Immediate {
            return self.cancel_timer();
        }
        if !self.0.state().claim() {
            return false;
        }
        self.report_empty_job();
        // SAFETY: this thread has just claimed the task.
        unsafe { self.0.abandon_claimed(Abandoned::Cancelled) };
        true
    }

    cfg_arc! {
        /// Tells the task's pool that the place of the task's job in its queue is free.
        pub(super) fn report_empty_job(&self) {
            let (links, pool) = (&self.0.header().links, self.0.header().pool.load(Relaxed));
            if let Some(link) = links.find(pool).filter(|_| !self.is_wrapped(pool)) {
                crate::platform::contain::<P>(&link.on_job_emptied);
            }
        }

        /// Whether the pool at this address has the task's job only inside the closure of another.
        pub(super) fn is_wrapped(&self, pool: usize) -> bool {
            let newest = self.0.header().links.bindings_to(pool).next();
            newest.is_some_and(|binding| binding.wrapper.is_some())
        }
    }

    cfg_arc! {
        /// Whether the task's pool, or that of an input, is in the parent of this process. The task
        /// will then not finish here.
        #[inline]
        pub(crate) fn is_inherited(&self) -> bool {
            super::inherited::InheritedPool::any_exists() && self.needs_inherited_pool()
        }

        #[cold]
        fn needs_inherited_pool(&self) -> bool {
            self.pools().iter().any(|pools| pools.has_inherited_pool())
        }

        /// The pool that is to run the task, and the pools that its inputs need.
        #[inline]
        pub(super) fn pools(&self) -> [super::inherited::PoolSet; 2] {
            use super::inherited::PoolSet;
            let header = self.0.header();
            let own = header.pool.load(Relaxed);
            match self.deferred() {
                None => [PoolSet::of(own), PoolSet::EMPTY],
                Some(deferred) => {
                    let own = if own == 0 { header.links.first_pool() } else { own };
                    [PoolSet::of(own), deferred.input_pools()]
                }
            }
        }
    }

    cfg_not_arc! {
        #[inline]
        pub(super) fn is_inherited(&self) -> bool {
            false
        }

        fn report_empty_job(&self) {}
    }

    /// The same as [`TaskHandle::is_finished`](super::TaskHandle::is_finished).
    #[inline]
    pub fn is_finished(&self) -> bool {
        self.0.state().load().is_finished()
    }

    /// Returns true if this call kept the timer from starting, or from starting again.
    fn cancel_timer(&self) -> bool {
        let task = &self.0;
        let before = task.state().end_runs();
        if before.phase() != Phase::Queued {
            let is_periodic = task.header().vtable.timing == Timing::Periodic;
            return is_periodic && !before.is_finished() && !before.is_set(LAST_RUN);
        }
        if let Some(entry) = task.extension().remove_entry().map(ManuallyDrop::new) {
            assert!(entry.0 == task.0, "a timer removed another timer's entry");
            // SAFETY: `end_runs` claimed the task, so the payload holds the closure.
            unsafe { task.clear(Phase::Claimed) };
            // This gives up the reference in `entry`, which is never dropped.
            let before = task.state().finish_and_release(Phase::Cancelled);
            task.notify(before);
            // SAFETY: this thread has just finished the task.
            unsafe { task.after_finish(before, false) };
        } else {
            // SAFETY: `end_runs` claimed the task, so the payload holds the closure.
            unsafe { task.abandon_claimed(Abandoned::Cancelled) };
        }
        true
    }

    /// Makes sure that the task runs, if it is queued in the pool that the calling thread works for.
    /// The caller is about to wait for it without a deadline.
    #[inline]
    pub(super) fn help_join(&self, wait: &Wait<'_, P>) {
        let has_helped = Context::with::<P, _>(|context| {
            context.pool().is_some_and(|pool| pool.thread().help_join(self, wait.is_cancellable()))
        });
        // Any thread runs the task of a static pool that has no workers.
        let has_no_workers = || self.0.header().pool.load(Relaxed) == PoolId::NO_WORKERS;
        if !wait.is_cancellable() && (!has_helped || has_no_workers()) {
            self.run_if_ours();
        }
    }

    /// Spins and then sleeps until the task finishes or `wait` ends. Returns true if it has finished.
    pub(crate) fn sleep(&self, wait: &Wait<'_, P>) -> bool {
        if wait.check().is_err() {
            return self.is_finished();
        }
        let mut spin = Spin::<P>::for_reply(wait.deadline());
        while !self.is_finished() {
            if !spin.pause() || (spin.is_yielding() && wait.check().is_err()) {
                let sleep = || self.0.subscribe().wait_until(wait, &|| self.is_finished());
                return Spin::<P>::sleep_for_reply(sleep);
            }
        }
        true
    }

    /// A static pool has no spare threads, so its joiner runs the task itself. It waits for a delayed
    /// task's deadline first, and never runs a periodic task.
    #[inline]
    fn run_if_ours(&self) {
        let header = self.0.header();
        // Acquire: pairs with the store in `bind`. If weaker, we could run a stage and not see its input.
        let pool = header.pool.load(Acquire);
        let is_worker = Context::works_for::<P>(pool);
        let is_ours = is_worker || pool == PoolId::NO_WORKERS;
        let may_start = || match header.vtable.timing {
            Timing::Immediate => true,
            Timing::Delayed if is_worker => self.remove_entry_when_due(),
            // Only a scheduler's `submit` makes such a timer, and it is always due.
            Timing::Delayed => {
                drop(self.0.extension().remove_entry());
                true
            }
            Timing::Periodic => false,
        };
        if is_ours && may_start() && header.state.claim() {
            // SAFETY: this thread has claimed the task, and `run` returns the payload's phase.
            unsafe { self.0.finish(self.0.run()) };
        }
    }

    /// Waits until the timer's entry is due or gone, and removes it. Returns false if the timer no
    /// longer belongs to its pool, because a shutdown may have removed the entry before it was due.
    #[inline(never)]
    fn remove_entry_when_due(&self) -> bool {
        let (header, timer) = (self.0.header(), self.0.extension());
        let pool = header.pool.load(Relaxed);
        let alarm = || timer.alarm().filter(|&at| at != Instant::ZERO && !self.is_finished());
        while let Some(moment) = alarm() {
            let wait = Wait::<P>::until(moment).uncancellable();
            // The loop checks the time after every unpark, because a manual clock unparks its
            // sleepers when it advances.
            self.0.subscribe().while_listening(&mut || wait.park_unless(|| alarm().is_none()));
        }
        drop(timer.remove_entry());
        // Relaxed: a shutdown clears `pool` under the driver's lock, which `remove_entry` has taken.
        pool != 0 && header.pool.load(Relaxed) == pool
    }
}
