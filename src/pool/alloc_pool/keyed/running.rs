//! Running the tasks of the keys.
//!
//! [`Keys`] is what the clones of a [`Keyed`](super::Keyed) share. A [`Runner`] is a job in the pool's
//! queue that runs turns, whichever keys they are for. Several runners work through one round together.
//! When the round is over they give way to the pool's other jobs, unless there are none, or their
//! [`TimeSlice`] has not ended.
//!
//! # Why no task is stranded
//!
//! 1. A submitter that finds the inbox without a runner queues one. That runner sets `must_collect`, so
//!    the arrivals count in the table's `demand` until they are sorted.
//! 2. Whenever a turn starts or ends, [`Keys::step`] makes sure that a runner is queued if any `demand`
//!    is left. So a slow task never holds up another key while the pool has a free worker.
//! 3. Sorting at any other time only turns arrivals, which have a runner by 1 or 2, into ready keys.

use alloc::sync::Arc;
use alloc::vec::Vec;
use core::time::Duration;
use core::{mem, ptr};

use super::inbox::Inbox;
use super::registry::{HeldKey, KeyedMember, KeyedRegistry};
use super::table::{Cleanup, KeyId, KeyTable};
use crate::platform::{self, Clock, Context, Instant, Lock, Platform};
use crate::pool::alloc_pool::forced::TaskLoop;
use crate::pool::alloc_pool::{PoolHandle, PoolThread};
use crate::queue::WorkQueue;
use crate::sync::{Padded, SHRUNK};
use crate::task::{Abandoned, Job, JobKind, RunInPlace, Runnable};
use crate::wait::WaitSet;

/// What the table needs of a key.
pub(super) trait Key: Eq + Send + 'static {}

impl<K: Eq + Send + 'static> Key for K {}

pub(super) struct Keys<K, P: Platform> {
    pub(super) pool: PoolHandle<P>,
    pub(super) limit: usize,
    /// The submitters from outside the pool that wait for room.
    pub(super) not_full: Padded<WaitSet<P, 1>>,
    pub(super) inbox: Padded<Lock<Inbox<K, P>, P>>,
    pub(super) table: Padded<Lock<KeyTable<K, P>, P>>,
}

/// Which turn a thread may start.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Permit {
    None,
    ThisRound,
    AnyRound,
}

impl<K: Key, P: Platform> Keys<K, P> {
    #[inline]
    pub(super) fn registry(&self) -> &KeyedRegistry<P> {
        &self.pool.engine().storage.keyed
    }

    /// The caller has made room, or started or ended a turn, under the lock that the waiters also take.
    #[inline]
    pub(super) fn notify_room(&self) {
        let storage = &self.pool.engine().storage;
        self.not_full.wake_one_after_seq_cst();
        storage.keyed.wake_blocked_workers();
        if storage.joiners.has_waiters() {
            storage.joiners.wake_all();
        }
    }

    /// Lends `read` the inbox, with its count of waiting tasks exact, and the table.
    pub(super) fn with_both<R>(
        &self,
        read: impl FnOnce(&mut Inbox<K, P>, &KeyTable<K, P>) -> R,
    ) -> R {
        self.table.with(|table| {
            self.inbox.with(|inbox| {
                inbox.released = table.released;
                read(inbox, table)
            })
        })
    }

    /// Runs `change` on a table that has every accepted task.
    pub(super) fn edit_sorted<R>(
        &self,
        change: impl FnOnce(&mut KeyTable<K, P>, &mut Cleanup<K, P>) -> R,
    ) -> R {
        self.edit(&mut Cleanup::new(), |table, cleanup| {
            table.sort_all(&self.inbox, cleanup);
            change(table, cleanup)
        })
    }

    /// Runs `change`, and lets the pool terminate if that has left a closed table without keys.
    #[inline(always)]
    fn edit<R>(
        &self,
        cleanup: &mut Cleanup<K, P>,
        change: impl FnOnce(&mut KeyTable<K, P>, &mut Cleanup<K, P>) -> R,
    ) -> R {
        let mut is_drained = false;
        let result = self.table.with(
            #[inline(always)]
            |table| {
                let result = change(table, cleanup);
                is_drained =
                    table.has_guard && table.active_keys() == 0 && mem::take(&mut table.has_guard);
                result
            },
        );
        if !cleanup.is_empty() {
            self.clean_up(cleanup);
        }
        if is_drained {
            self.pool.engine().release_termination_guard(0);
        }
        result
    }

    #[inline(never)]
    fn clean_up(&self, cleanup: &mut Cleanup<K, P>) {
        while let Some((watcher, task)) = cleanup.wake_ups.pop() {
            watcher.upgrade().into_iter().for_each(|watcher| watcher.wake(task.clone()));
        }
        while let Some((job, panic)) = cleanup.failed.pop() {
            self.pool.engine().report(Err(panic));
            self.cancel([job]);
        }
        while let Some(key) = cleanup.keys.pop() {
            platform::contain::<P>(|| drop(key));
        }
    }

    /// Cancels jobs that have left the table.
    fn cancel(&self, jobs: impl IntoIterator<Item = Job<P>>) {
        self.not_full.wake_all();
        self.registry().wake_blocked_workers();
        for job in jobs {
            self.pool.engine().count_removed_unqueued(1);
            self.pool.engine().abandon(job, Abandoned::Cancelled);
        }
    }

    /// Runs `change`, starts a turn if `permit` allows one, and queues runners for what is left. The
    /// turn's task goes to `job`. Returns its key, and whether it is the last of its round.
    #[inline(always)]
    pub(super) fn step(
        self: &Arc<Self>,
        permit: Permit,
        (job, cleanup): (&mut Option<Job<P>>, &mut Cleanup<K, P>),
        change: impl FnOnce(&mut KeyTable<K, P>, &mut Cleanup<K, P>),
    ) -> Option<(KeyId, bool)> {
        let (mut started, mut new_runners) = (None, 0);
        self.edit(
            cleanup,
            #[inline(always)]
            |table, cleanup| {
                change(table, cleanup);
                if permit != Permit::None {
                    let mut key = table.start_next(job);
                    if key.is_none() && permit == Permit::AnyRound {
                        table.begin_round(&self.inbox, cleanup);
                        key = table.start_next(job);
                    }
                    started = key.map(|key| (key, table.is_round_over()));
                }
                if table.demand() > table.runners {
                    // Adding two at a time wakes all workers in a logarithmic number of steps.
                    let workers = self.pool.engine().control.load().workers();
                    let wanted = table.demand().min(workers.max(usize::from(started.is_none())));
                    new_runners = wanted.saturating_sub(table.runners).min(2);
                }
                if table.has_guard && started.is_none() && table.demand() > 0 {
                    // A draining pool's worker exits if it finds the queue empty, and the runners that
                    // are counted may still be on their way there. So this thread queues its own.
                    new_runners = new_runners.max(1);
                }
                table.runners += new_runners;
            },
        );
        self.notify_room();
        (0..new_runners).for_each(|_| self.queue_runner(false));
        started
    }

    #[inline(never)]
    pub(super) fn queue_runner(self: &Arc<Self>, is_for_inbox: bool) {
        // SAFETY: the runner is `'static`.
        let runner =
            unsafe { Job::from_small(Runner { keys: Some(Arc::clone(self)), is_for_inbox }) };
        // A pool that is stopping refuses it. Dropping it then cancels the waiting tasks.
        drop(self.pool.force(runner));
    }

    pub(super) fn identity(&self, id: KeyId) -> (usize, usize) {
        (ptr::from_ref(self).addr(), id.number)
    }

    /// Runs `task` with the key recorded as that of `thread`.
    #[inline]
    pub(super) fn holding<R>(
        &self,
        id: KeyId,
        thread: Option<&PoolThread<P>>,
        task: impl FnOnce() -> R,
    ) -> R {
        let held = HeldKey { identity: self.identity(id), has_joined: false };
        let outer = thread.map(|thread| thread.held_key.replace(Some(held)));
        let result = task();
        let held = thread.zip(outer).and_then(|(thread, outer)| thread.held_key.replace(outer));
        if let (Some(thread), Some(HeldKey { has_joined: true, .. })) = (thread, held) {
            thread.engine().storage.keyed.remove_joiner();
        }
        result
    }
}

impl<P: Platform> PoolThread<P> {
    /// Records that the running task is about to wait for another task.
    #[inline]
    pub(in crate::pool) fn note_join(&self) {
        if let Some(held @ HeldKey { has_joined: false, .. }) = self.held_key.get() {
            self.held_key.set(Some(HeldKey { has_joined: true, ..held }));
            self.engine().storage.keyed.add_joiner();
        }
    }
}

impl<K: Key, P: Platform> KeyedMember<P> for Keys<K, P> {
    fn close(self: Arc<Self>) {
        let engine = self.pool.engine();
        engine.take_termination_guard();
        let was_closed = self.inbox.with(|inbox| mem::replace(&mut inbox.is_closed, true));
        let (keeps_guard, runners) = self.edit_sorted(|table, _| {
            // A pool that is shut down starts no more workers, so the ready keys get theirs now.
            let runners = if was_closed { 0 } else { table.ready_keys().min(engine.limits().max) };
            table.runners += runners;
            (table.active_keys() > 0 && !mem::replace(&mut table.has_guard, true), runners)
        });
        (0..runners).for_each(|_| self.queue_runner(false));
        if !keeps_guard {
            engine.release_termination_guard(0);
        }
        self.not_full.wake_all();
        self.registry().wake_blocked_workers();
    }

    fn drain(&self, jobs: &mut Vec<Job<P>>) {
        self.inbox.with(|inbox| inbox.is_closed = true);
        self.edit_sorted(|table, cleanup| table.drain(jobs, cleanup));
    }

    fn uncounted_tasks(&self) -> isize {
        self.with_both(|inbox, table| {
            let runners = table.runners + usize::from(inbox.has_runner && !table.must_collect);
            inbox.waiting().wrapping_sub(runners).cast_signed()
        })
    }
}

/// The time for which a runner may go on past the end of a round, although other jobs are queued.
/// Without it, a key with tiny tasks would pass through the pool's queue for each of them.
struct TimeSlice {
    end: Option<Instant>,
    rounds: usize,
}

impl TimeSlice {
    const LENGTH: Duration = Duration::from_micros(20);
    /// After this many rounds, the clock is read only once in so many.
    const ROUNDS_PER_READING: usize = 8;
    /// This ends the slice on a clock whose tick is long.
    const MOST_ROUNDS: usize = 1024;

    #[inline]
    fn begin<P: Platform>() -> Self {
        let end = || platform::now::<P>().saturating_add(Self::LENGTH);
        Self { end: (P::Clock::EXISTS && !SHRUNK).then(end), rounds: 0 }
    }

    #[inline]
    fn allows_round<P: Platform>(&mut self) -> bool {
        self.rounds = self.rounds.wrapping_add(1);
        if self.rounds.is_power_of_two() || self.rounds.is_multiple_of(Self::ROUNDS_PER_READING) {
            self.end
                .take_if(|end| self.rounds >= Self::MOST_ROUNDS || platform::now::<P>() >= *end);
        }
        self.end.is_some()
    }
}

struct Runner<K: Key, P: Platform> {
    /// It is `None` once the runner has run.
    keys: Option<Arc<Keys<K, P>>>,
    is_for_inbox: bool,
}

impl<K: Key, P: Platform> Runner<K, P> {
    /// Records that the runner has left the pool's queue.
    #[inline]
    fn uncount(&self, table: &mut KeyTable<K, P>) {
        match self.is_for_inbox {
            true => table.must_collect = true,
            false => table.runners -= 1,
        }
    }

    fn run_turns(&self, keys: &Arc<Keys<K, P>>, thread: Option<&PoolThread<P>>) {
        let (engine, cleanup) = (keys.pool.engine(), &mut Cleanup::new());
        let mut slice = TimeSlice::begin::<P>();
        let (tasks, job) = (thread.map(TaskLoop::new), &mut None);
        let mut next = keys.step(Permit::AnyRound, (job, cleanup), |table, _| self.uncount(table));
        while let (Some((key, ends_round)), Some(task)) = (next, &mut *job) {
            keys.holding(key, thread, || match &tasks {
                Some(tasks) => {
                    if tasks.run(task).is_empty() {
                        // The job was cancelled as it left the table. `run` has counted it as an empty
                        // job that left the pool's queue, but nothing has counted it as one in there.
                        engine.on_job_emptied();
                    }
                    tasks.count_completed();
                }
                None => {
                    let run = || Context::as_task::<P, _>(None, || _ = task.run_in_place());
                    engine.report(P::catch_panic(run));
                }
            });
            // A job that has run in place leaves nothing to drop.
            mem::forget(job.take());
            let permit = if !thread.is_some_and(|thread| thread.may_take_job(engine)) {
                // If the pool cannot start a worker, a new runner would run inside this one.
                let is_alone = engine.control.load().workers() == 0 && !engine.is_stopping();
                if is_alone { Permit::AnyRound } else { Permit::None }
            } else if ends_round && (slice.allows_round::<P>() || !engine.queue().has_ready_job()) {
                Permit::AnyRound
            } else {
                Permit::ThisRound
            };
            if permit == Permit::AnyRound && keys.table.with(|table| table.repeat_turn(key, job)) {
                keys.notify_room();
                continue;
            }
            next = keys.step(
                permit,
                (job, cleanup),
                #[inline(always)]
                |table, cleanup| table.end(key, cleanup),
            );
        }
    }
}

impl<K: Key, P: Platform> Runnable for Runner<K, P> {
    fn run(self) {
        self.run_entry();
    }

    fn run_entry(mut self) -> JobKind {
        let keys = self.keys.take().expect("a runner runs once");
        PoolThread::<P>::with_current(|thread| {
            let is_ours = |thread: &&PoolThread<P>| thread.engine().id() == keys.pool.engine().id();
            self.run_turns(&keys, thread.filter(is_ours));
        });
        JobKind::Batch
    }

    fn kind(&self) -> JobKind {
        JobKind::Batch
    }
}

impl<K: Key, P: Platform> Drop for Runner<K, P> {
    /// Cancels the waiting tasks, which nothing else might run.
    fn drop(&mut self) {
        let Some(keys) = self.keys.take() else { return };
        let mut jobs = Vec::new();
        keys.edit(&mut Cleanup::new(), |table, cleanup| {
            self.uncount(table);
            table.sort_all(&keys.inbox, cleanup);
            table.drain(&mut jobs, cleanup);
        });
        keys.cancel(jobs);
    }
}
