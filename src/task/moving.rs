//! What a pool that allocates can do with a queued task, for a worker that waits for it.
//!
//! The worker *moves* the task: it makes a second job for it, which another thread can run at once.
//! The job in the queue is then `Moved`, and does nothing. A timer's entry is simply removed. If the
//! task's job is inside the closure of another job, that *wrapper* is moved instead.

use alloc::sync::{Arc, Weak};
use core::mem::ManuallyDrop;
use core::ptr;
use core::task::Waker;

use super::job::{Job, Runnable};
use super::pool_id::PoolLink;
use super::shared_job::SharedJob;
use super::state::MOVED;
use super::task_ref::Canceller;
use super::task_ref::{TaskJob, TaskRef, Timing};
use crate::platform::{Context, Instant, Platform};
use crate::sync::{Acquire, Relaxed};
use crate::wait::{Listener, Wait};

impl<P: Platform> Canceller<P> {
    /// Lends `read` the task of `job`, if the task has a handle.
    pub(crate) fn of_job<R>(job: &Job<P>, read: impl FnOnce(&Self) -> R) -> Option<R> {
        // A `Job<P>` holds only tasks of `P`, and its reference keeps the cell alive.
        job.header().map(|header| read(&ManuallyDrop::new(Self(TaskRef(header.cast())))))
    }

    #[inline]
    pub(crate) fn address(&self) -> core::num::NonZeroUsize {
        self.0.0.addr()
    }

    pub(crate) fn is_same_task(&self, other: &Self) -> bool {
        ptr::eq(self.0.header(), other.0.header())
    }

    /// Whether the task was made for a pool. A timer always was, though it may not know which.
    pub(crate) fn has_pool_link(&self) -> bool {
        self.is_timer() || self.0.header().links.first_pool() != 0
    }

    /// Whether the pool at this address has the task now.
    #[inline]
    pub(crate) fn belongs_to(&self, pool: usize) -> bool {
        // Acquire: pairs with the stores in `Stage::start` and `bind`, so the caller may run a stage.
        self.0.header().pool.load(Acquire) == pool
    }

    /// Whether the pool at this address has the task, or a job that may contain it.
    #[inline]
    pub(crate) fn is_in(&self, pool: usize) -> bool {
        self.belongs_to(pool) || self.is_wrapped(pool)
    }

    /// Whether the pool at this address has handed the task back, and no other pool has taken it. A
    /// timer may not know its pool, so for a timer any pool will do.
    pub(crate) fn was_handed_back_by(&self, pool: usize) -> bool {
        self.belongs_to(0) && (self.is_timer() || self.0.header().links.find(pool).is_some())
    }

    /// Records that the pool of `link` has the task: as its job, which is bound to it, or else inside `wrapper`.
    pub(crate) fn link_to(&self, link: &Arc<PoolLink>, wrapper: Option<&Arc<SharedJob<P>>>) {
        let header = self.0.header();
        if wrapper.is_some() || header.links.find(link.pool).is_none() || self.is_wrapped(link.pool)
        {
            header.links.push(Arc::clone(link), wrapper.map(Arc::downgrade));
        }
        // A wrapper is only a guess, so it must not hide the pool that is known to have the task.
        if wrapper.is_some() && self.belongs_to(0) {
            header.pool.store(link.pool, Relaxed);
        }
    }

    /// Whether the pool at this address holds the task's own job.
    pub(crate) fn is_directly_in(&self, pool: usize) -> bool {
        self.belongs_to(pool) && !self.is_wrapped(pool)
    }

    #[inline]
    pub(crate) fn is_timer(&self) -> bool {
        self.0.header().vtable.timing != Timing::Immediate
    }

    /// Whether the task is a timer whose entry is not due yet.
    pub(crate) fn is_timer_ahead(&self) -> bool {
        self.is_timer() && self.0.extension().alarm().is_some_and(|at| at != Instant::ZERO)
    }

    /// If the task is a timer with an entry, when to check it again. That is `Instant::ZERO` if it is due.
    pub(crate) fn alarm(&self) -> Option<Instant> {
        self.0.extension().alarm()
    }

    /// Whether the task has not started, and no thread has undertaken to run it.
    #[inline]
    pub(crate) fn is_waiting(&self) -> bool {
        self.0.state().load().is_waiting()
    }

    /// Moves the task, or its oldest wrapper, out of the queue of the pool at this address.
    pub(crate) fn take_job(&self, pool: usize) -> Option<Job<P>> {
        let job = if self.is_wrapped(pool) {
            let bindings = self.0.header().links.bindings_to(pool);
            let wrappers = bindings.filter_map(|it| it.wrapper.as_ref().and_then(Weak::upgrade));
            wrappers.filter(|wrapper| wrapper.can_move()).last()?.take()?
        } else if self.is_timer() {
            return self.0.extension().take_due_job();
        } else {
            // The reference comes first, since taking it can panic.
            let task = self.0.clone();
            task.state().try_dispatch(MOVED).then_some(())?;
            // SAFETY: the job says that it borrows, so no pool hands it out. If the closure does
            // borrow, its scope waits until the closure has been run or dropped.
            unsafe { Job::from_small(TaskJob::<P, true, false>(task)) }
        };
        if let Some(link) = self.0.header().links.find(pool) {
            (link.on_job_emptied)();
        }
        Some(job)
    }

    /// Sleeps once, unless the timer is due or finished or `is_over` is true. It wakes when the timer
    /// becomes due, finishes or gets a new deadline, and at any unpark.
    pub(crate) fn sleep_until_due(&self, wait: &Wait<'_, P>, is_over: impl Fn() -> bool) {
        self.0.subscribe().while_listening(&mut || {
            let alarm = self.0.extension().alarm();
            wait.with_alarm(alarm.unwrap_or(Instant::NEVER)).park_unless(|| {
                let now = self.0.extension().alarm();
                now != alarm || now == Some(Instant::ZERO) || self.is_finished() || is_over()
            });
        });
    }

    /// Arranges for `waker` to be woken when the task finishes, unless it already has.
    ///
    /// # Safety
    ///
    /// `listener` is only ever used with this task.
    pub(crate) unsafe fn listen(&self, listener: &mut Listener, waker: &Waker) {
        // SAFETY: the caller's promise.
        let _ = unsafe { self.0.subscribe().poll_until(listener, waker, &|| self.is_finished()) };
    }

    /// Undoes [`listen`](Self::listen).
    ///
    /// # Safety
    ///
    /// As for `listen`.
    pub(crate) unsafe fn stop_listening(&self, listener: &mut Listener) {
        // SAFETY: the caller's promise.
        unsafe { self.0.extension().waiters().stop(listener) };
    }

    /// If the task is a timer in the caller's own pool, the time at which to check it again.
    pub(crate) fn alarm_for_worker(&self) -> Option<Instant> {
        let is_ours = Context::works_for::<P>(self.0.header().pool.load(Relaxed));
        self.0.extension().alarm().filter(|_| is_ours)
    }
}
