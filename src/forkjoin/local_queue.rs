//! [`LocalQueue`]: the tasks that one worker has submitted.
//!
//! The tasks lie in a work-stealing deque, and the worker usually runs the newest first.
//!
//! # Why no task starves
//!
//! A task's *generation* is one more than that of the task which submitted it. Only finitely many
//! tasks lie below any generation, so a worker that never reaches its oldest task must reach
//! [`LAST_GENERATION`]. It then starts a *round*, in which it runs all queued tasks, oldest first.
//! Recursion that halves its work stays below that generation, and so remains depth first.
//!
//! # Purging
//!
//! Any thread may remove the entries of tasks that were cancelled or joined. It can only steal, so it
//! steals every entry, and appends the live ones to the list `kept`. That list counts as the oldest
//! part of the queue. A purge holds the list's lock throughout, and keeps `kept_len` above zero. So a
//! thread that misses a task in the deque waits for the lock, and finds the task in the list.

use alloc::collections::VecDeque;
use alloc::vec::Vec;
use core::cell::Cell;
use core::iter;
use core::num::NonZeroUsize;

use super::age::Age;
use crate::lockfree::chase_lev::OwnerRef;
use crate::lockfree::deque::BoxDeque;
use crate::platform::{Lock, Platform};
use crate::sync::{AtomicUsize, Relaxed};
use crate::task::{Canceller, Job, Runnable};
use crate::wait::{Spin, SpinPolicy};

const LAST_GENERATION: u32 = if crate::sync::SHRUNK { 3 } else { 64 };

pub(super) struct LocalTask<P> {
    job: Job<P>,
    generation: u32,
    stamp: u64,
    /// The queue's `newest_task` before this one was pushed.
    older_task: TaskAddress,
}

/// The address of a task's cell, which is only compared. A job without a handle has none.
type TaskAddress = Option<NonZeroUsize>;

pub(super) struct LocalQueue<P: Platform> {
    deque: BoxDeque<LocalTask<P>>,
    pub(super) age: Age,
    /// The length of `kept`, and one more during a purge. It changes only under the lock.
    kept_len: AtomicUsize,
    kept: Lock<VecDeque<LocalTask<P>>, P>,
    /// The generation of the owner's running task.
    generation: Cell<u32>,
    /// How many tasks of the owner's round are left.
    round: Cell<usize>,
    /// No queued task has a higher stamp.
    newest_stamp: Cell<u64>,
    /// The newest task in `deque`, unless that is empty. Other threads remove the newest task last.
    newest_task: Cell<TaskAddress>,
}

// SAFETY: the cells are reached only through an `OwnerRef`, and the other fields are `Sync`.
unsafe impl<P: Platform> Sync for LocalQueue<P> {}

impl<P: Platform> LocalQueue<P> {
    const_fn! {
        pub(super) const fn new() -> Self {
            Self {
                deque: BoxDeque::starting_at(0),
                age: Age::new(),
                kept_len: AtomicUsize::new(0),
                kept: Lock::new(VecDeque::new()),
                generation: Cell::new(0),
                round: Cell::new(0),
                newest_stamp: Cell::new(0),
                newest_task: Cell::new(None),
            }
        }
    }

    #[inline]
    fn kept_len(&self) -> usize {
        // Relaxed: a thread that finds the deque empty has acquired each steal of a purge, which follows
        // the first store in `remove_where`. The exception is a task that the owner is popping, and the
        // owner then looks in `kept` or moves it. A count that is too high only costs a turn of the lock.
        self.kept_len.load(Relaxed)
    }

    pub(super) fn len(&self) -> usize {
        // Unlike `len`, `is_empty` acquires the steals of a purge.
        let in_deque = if self.deque.is_empty() { 0 } else { self.deque.len().max(1) };
        in_deque + self.kept_len()
    }

    #[inline]
    pub(super) fn is_empty(&self) -> bool {
        self.deque.is_empty() && self.kept_len() == 0
    }

    /// Whether the queue has a task that is worth a steal. A lone task is not, if the owner takes it
    /// back during a short pause, as it does when it joins the task at once. The caller may then skip
    /// this queue, because the push of the next task calls `notify_work`.
    #[inline]
    pub(super) fn has_lasting_task(&self) -> bool {
        let stamp = self.age.stamp();
        match self.len() {
            1 if Spin::<P>::new(SpinPolicy::STEAL_BACKOFF).pause() => {
                let lasts = !self.is_empty() && self.age.stamp() == stamp;
                if !lasts {
                    // Each check costs the owner a cache miss.
                    Spin::<P>::new(SpinPolicy::SHORT_JOIN_BACKOFF).pause();
                }
                lasts
            }
            tasks => tasks > 0,
        }
    }

    /// Removes the oldest task.
    #[inline]
    pub(super) fn steal(&self) -> Option<Job<P>> {
        let kept = || self.take_kept(VecDeque::pop_front);
        // A purge may empty the deque after our first check of `kept`.
        kept().or_else(|| self.deque.steal()).or_else(kept).map(|task| task.job)
    }

    #[inline]
    fn take_kept(
        &self,
        pop: fn(&mut VecDeque<LocalTask<P>>) -> Option<LocalTask<P>>,
    ) -> Option<LocalTask<P>> {
        let take = |kept: &mut VecDeque<_>| {
            let task = pop(kept);
            // Relaxed: see `kept_len`.
            self.kept_len.store(kept.len(), Relaxed);
            task
        };
        (self.kept_len() > 0).then(|| self.kept.with(take))?
    }

    /// Removes the jobs for which `is_spent` returns true, and returns their number.
    pub(super) fn purge(&self, is_spent: &dyn Fn(&Job<P>) -> bool) -> usize {
        if self.is_empty() { 0 } else { self.remove_where(&|task| is_spent(&task.job)).len() }
    }

    /// Removes the task with this stamp, if it is still queued.
    #[cold]
    pub(super) fn remove(&self, stamp: u64) -> Option<Job<P>> {
        self.remove_where(&|task| task.stamp == stamp).pop().map(|task| task.job)
    }

    fn remove_where(&self, is_unwanted: &dyn Fn(&LocalTask<P>) -> bool) -> Vec<LocalTask<P>> {
        // Dropping a job can free its task, so that happens after the lock is released.
        let mut removed = Vec::new();
        self.kept.with(|kept| {
            // Relaxed, both stores: see `kept_len`.
            self.kept_len.store(kept.len() + 1, Relaxed);
            let stolen = iter::from_fn(|| self.deque.steal()).take(self.deque.len());
            for task in core::mem::take(kept).into_iter().chain(stolen) {
                match is_unwanted(&task) {
                    true => removed.push(task),
                    false => kept.push_back(task),
                }
            }
            self.kept_len.store(kept.len(), Relaxed);
        });
        removed
    }
}

impl<P: Platform> OwnerRef<'_, LocalQueue<P>> {
    #[inline]
    fn own_deque(&self) -> OwnerRef<'_, BoxDeque<LocalTask<P>>> {
        // SAFETY: the owner of a `LocalQueue` is the owner of its deque.
        unsafe { OwnerRef::new(&self.deque) }
    }

    #[inline]
    pub(super) fn push(&self, job: Job<P>, stamp: u64) {
        self.newest_stamp.set(stamp);
        let older_task = self.newest_task.replace(job.header().map(|header| header.addr()));
        let generation = self.generation.get() + 1;
        self.own_deque().push(LocalTask { job, generation, stamp, older_task });
    }

    #[inline]
    fn pop_deque(&self) -> Option<LocalTask<P>> {
        self.own_deque().pop().inspect(|task| self.newest_task.set(task.older_task))
    }

    /// Removes the job of `task` if it is the newest. If this fails, the caller must move the task,
    /// because a purge may have just put it in `kept`.
    #[inline]
    pub(super) fn pop_if_newest(&self, task: &Canceller<P>) -> Option<Job<P>> {
        (self.newest_task.get() == Some(task.address())).then(|| self.pop_deque())?.map(|it| it.job)
    }

    #[inline]
    fn pop_task(&self) -> Option<LocalTask<P>> {
        self.pop_deque().or_else(|| self.take_kept(VecDeque::pop_back))
    }

    #[inline]
    pub(super) fn newest_stamp(&self) -> u64 {
        self.newest_stamp.get()
    }

    /// Removes the newest task, and gives it with its stamp.
    pub(super) fn pop(&self) -> Option<(Job<P>, u64)> {
        let task = self.pop_task();
        self.newest_stamp.set(task.as_ref().map_or(0, |task| task.stamp - 1));
        task.map(|task| (task.job, task.stamp))
    }

    /// Removes the task that the owner should run next.
    #[inline]
    pub(super) fn next(&self) -> Option<Job<P>> {
        if self.generation.get() >= LAST_GENERATION {
            self.round.set(self.len());
        }
        self.generation.set(0);
        if let Some(left) = self.round.get().checked_sub(1) {
            let oldest = self.steal();
            self.round.set(if oldest.is_some() { left } else { 0 });
            return oldest;
        }
        self.pop_task().inspect(|task| self.generation.set(task.generation)).map(|task| task.job)
    }

    /// Notes that the owner runs a task from elsewhere, although it may have tasks of its own. That
    /// task counts as the next generation, because what it submits goes in front of those.
    #[inline]
    pub(super) fn note_other_task(&self) {
        let next = LAST_GENERATION.min(self.generation.get() + 1);
        self.generation.set(if self.is_empty() { 0 } else { next });
    }
}
