//! Running the tasks of a key.
//!
//! [`Keys`] is what the clones of a [`Keyed`](super::Keyed) share. A [`Runner`] is the job that gives
//! a key its turn. It runs one task and then goes to the back of the pool's queue, unless that queue
//! is empty. A [`MovedTurn`] is one such task that a waiting worker has taken instead.

use alloc::sync::Arc;
use alloc::vec::Vec;
use core::{mem, ptr};

use super::registry::{HeldKey, KeyedMember, KeyedRegistry};
use super::table::{ActiveKey, KeyId, KeyTable, NextTurn, Turn};
use crate::platform::{self, Lock, Platform};
use crate::pool::alloc_pool::{PoolHandle, PoolThread};
use crate::sync::{AtomicUsize, Padded, Relaxed};
use crate::task::{Abandoned, Canceller, Deferred, Job, JobKind, NameSlot, Runnable, Watcher};
use crate::wait::WaitSet;

pub(super) struct Keys<K, P: Platform> {
    pub(super) pool: PoolHandle<P>,
    pub(super) limit: usize,
    /// The submitters from outside the pool that wait for room.
    pub(super) not_full: Padded<WaitSet<P, 1>>,
    pub(super) table: Padded<Lock<KeyTable<K, P>, P>>,
}

impl<K: Send + 'static, P: Platform> Keys<K, P> {
    #[inline]
    pub(super) fn registry(&self) -> &KeyedRegistry<P> {
        &self.pool.engine().storage.keyed
    }

    #[inline]
    fn notify_room(&self) {
        self.not_full.wake_one_after_seq_cst();
        self.registry().wake_blocked_workers();
    }

    /// Runs `change`, and lets the pool terminate if that has left a closed table without keys.
    #[inline]
    fn edit<R>(&self, change: impl FnOnce(&mut KeyTable<K, P>) -> R) -> R {
        let (result, is_drained) = self.table.with(|table| {
            let result = change(table);
            (result, table.has_guard && table.active_keys() == 0 && mem::take(&mut table.has_guard))
        });
        if is_drained {
            self.pool.engine().release_termination_guard(0);
        }
        result
    }

    /// Drops a key, whose destructor is the user's.
    #[inline]
    fn drop_key(key: Option<ActiveKey<K, P>>) {
        platform::contain::<P>(|| drop(key));
    }

    /// Gives the pool the runner for this ticket.
    #[inline]
    pub(super) fn queue_runner(self: &Arc<Self>, id: KeyId, ticket: usize) {
        // SAFETY: the runner is `'static`.
        let runner =
            unsafe { Job::from_small(Runner { keys: Some(Arc::clone(self)), id, ticket }) };
        // A pool that is stopping refuses it. Dropping it then cancels the key's tasks.
        drop(self.pool.force(runner));
    }

    /// Takes the turn of a queued key away from its runner.
    pub(super) fn take_turn(
        self: &Arc<Self>,
        choose: impl FnOnce(&KeyTable<K, P>) -> Option<KeyId>,
    ) -> Option<Job<P>> {
        let (id, (job, _)) = self.table.with(|table| {
            let id = choose(table)?;
            Some((id, table.start(id, None)?))
        })?;
        self.notify_room();
        self.pool.engine().on_job_emptied();
        self.pool.engine().add_outstanding();
        let end = EndOfTurn { keys: Arc::clone(self), id };
        // SAFETY: keyed tasks are `'static`.
        Some(unsafe { Job::from_runnable(MovedTurn { job, end }) })
    }

    /// Ends a turn. Returns the ticket if the key needs a new runner.
    #[inline]
    fn end_turn(&self, id: KeyId, may_continue: bool) -> Result<(Job<P>, bool), Option<usize>> {
        match self.edit(|table| table.end(id, may_continue)) {
            NextTurn::Run(job, has_more) => {
                self.notify_room();
                Ok((job, has_more))
            }
            NextTurn::Queue(ticket, wake_ups) => {
                for (watcher, task) in wake_ups {
                    watcher.upgrade().into_iter().for_each(|watcher| watcher.wake(task.clone()));
                }
                self.registry().wake_blocked_workers();
                Err(Some(ticket))
            }
            NextTurn::Idle(key) => {
                Self::drop_key(key);
                Err(None)
            }
        }
    }

    fn identity(&self, id: KeyId) -> (usize, usize) {
        (ptr::from_ref(self).addr(), id.number)
    }

    /// Runs `task` with the key recorded as that of `thread`.
    #[inline]
    fn holding<R>(&self, id: KeyId, thread: Option<&PoolThread<P>>, task: impl FnOnce() -> R) -> R {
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

impl<K: Send + 'static, P: Platform> KeyedMember<P> for Keys<K, P> {
    fn close(&self) {
        let engine = self.pool.engine();
        engine.take_termination_guard();
        let keeps_guard = self.table.with(|table| {
            table.is_closed = true;
            table.active_keys() > 0 && !mem::replace(&mut table.has_guard, true)
        });
        if !keeps_guard {
            engine.release_termination_guard(0);
        }
        self.not_full.wake_all();
        self.registry().wake_blocked_workers();
    }

    fn drain(&self, jobs: &mut Vec<Job<P>>) {
        self.edit(|table| table.drain(jobs)).into_iter().for_each(|key| Self::drop_key(Some(key)));
    }

    fn uncounted_tasks(&self) -> usize {
        self.table.with(|table| table.waiting - table.queued_keys())
    }
}

struct Runner<K: Send + 'static, P: Platform> {
    /// It is `None` once the runner has run.
    keys: Option<Arc<Keys<K, P>>>,
    id: KeyId,
    ticket: usize,
}

impl<K: Send + 'static, P: Platform> Runner<K, P> {
    #[inline]
    fn run_turns(mut self, thread: Option<&PoolThread<P>>) -> JobKind {
        let (Some(keys), id) = (self.keys.take(), self.id) else { return JobKind::Moved };
        let may_continue = || thread.is_some_and(PoolThread::may_continue);
        loop {
            let started = keys.table.with(|table| table.start(id, Some(self.ticket)));
            let Some(mut next) = started else { return JobKind::Moved };
            keys.notify_room();
            self.ticket = loop {
                let (job, has_more) = next;
                keys.holding(id, thread, || match thread {
                    Some(thread) => {
                        thread.run_as_task(job);
                        thread.count_completed();
                    }
                    None => keys.pool.engine().report(P::catch_panic(|| job.run())),
                });
                // The pool's queue is read only if the key may have another task.
                match keys.end_turn(id, has_more && may_continue()) {
                    Ok(started) => next = started,
                    Err(Some(ticket)) => break ticket,
                    Err(None) => return JobKind::Batch,
                }
            };
            if !may_continue() {
                keys.queue_runner(id, self.ticket);
                return JobKind::Batch;
            }
        }
    }
}

impl<K: Send + 'static, P: Platform> Runnable for Runner<K, P> {
    fn run(self) {
        self.run_entry();
    }

    fn run_entry(self) -> JobKind {
        PoolThread::<P>::with_current(|thread| {
            let pool = self.keys.as_ref().map(|keys| keys.pool.engine().id());
            self.run_turns(thread.filter(|thread| Some(thread.engine().id()) == pool))
        })
    }

    fn kind(&self) -> JobKind {
        let valid = Some(Turn::Queued { ticket: self.ticket });
        let is_valid = |keys: &Arc<Keys<K, P>>| {
            keys.table.with(|table| table.get(self.id).map(|active| active.turn) == valid)
        };
        if self.keys.as_ref().is_some_and(is_valid) { JobKind::Batch } else { JobKind::Moved }
    }
}

impl<K: Send + 'static, P: Platform> Drop for Runner<K, P> {
    /// Cancels the key's tasks, which nothing else would run.
    #[inline]
    fn drop(&mut self) {
        let Some(keys) = self.keys.take() else { return };
        let Some((jobs, key)) = keys.edit(|table| table.abandon(self.id, self.ticket)) else {
            return;
        };
        keys.not_full.wake_all();
        keys.registry().wake_blocked_workers();
        jobs.into_iter().for_each(|job| keys.pool.engine().abandon(job, Abandoned::Cancelled));
        Keys::drop_key(key);
    }
}

struct MovedTurn<K: Send + 'static, P: Platform> {
    job: Job<P>,
    end: EndOfTurn<K, P>,
}

/// Ends the turn when it is dropped.
struct EndOfTurn<K: Send + 'static, P: Platform> {
    keys: Arc<Keys<K, P>>,
    id: KeyId,
}

impl<K: Send + 'static, P: Platform> Drop for EndOfTurn<K, P> {
    fn drop(&mut self) {
        if let Err(Some(ticket)) = self.keys.end_turn(self.id, false) {
            self.keys.queue_runner(self.id, ticket);
        }
    }
}

impl<K: Send + 'static, P: Platform> Runnable for MovedTurn<K, P> {
    fn run(self) {
        self.run_entry();
    }

    fn run_entry(self) -> JobKind {
        self.run_named(None)
    }

    fn run_named(self, name: Option<&NameSlot>) -> JobKind {
        let Self { job, end } = self;
        let run = || P::catch_panic(|| job.run_named(name));
        let outcome = PoolThread::with_current(|thread| end.keys.holding(end.id, thread, run));
        drop(end);
        outcome.unwrap_or_else(|panic| P::resume_panic(panic));
        JobKind::Owned
    }

    fn queued_at(&self) -> Option<platform::Instant> {
        self.job.queued_at()
    }
}

/// Where a keyed task with a handle waits. The table's lock orders the two Relaxed fields.
pub(super) struct Position<K, P: Platform> {
    keys: Arc<Keys<K, P>>,
    hash: u64,
    key_number: AtomicUsize,
    job_number: AtomicUsize,
}

impl<K, P: Platform> Position<K, P> {
    /// No active key has the number 0, so a task that was refused is found nowhere.
    #[inline]
    pub(super) fn new(keys: &Arc<Keys<K, P>>, hash: u64) -> Self {
        let [key_number, job_number] = [0; 2].map(AtomicUsize::new);
        Self { keys: Arc::clone(keys), hash, key_number, job_number }
    }

    fn id(&self) -> KeyId {
        KeyId { hash: self.hash, number: self.key_number.load(Relaxed) }
    }
}

impl<K: Send + 'static, P: Platform> Deferred<P> for Position<K, P> {
    fn set_position(&self, key_number: usize, job_number: usize) {
        self.key_number.store(key_number, Relaxed);
        self.job_number.store(job_number, Relaxed);
    }

    fn detach(&self, _task: &Canceller<P>, _inputs: &mut Vec<Canceller<P>>) {
        let (keys, engine) = (&*self.keys, self.keys.pool.engine());
        let withdraw =
            |table: &mut KeyTable<K, P>| table.withdraw(self.id(), self.job_number.load(Relaxed));
        let Some(Some((_spent, idle))) = engine.unless_inherited(|| keys.edit(withdraw)) else {
            return;
        };
        keys.notify_room();
        engine.add_outstanding();
        engine.count_removed(1);
        if idle.is_some() {
            engine.on_job_emptied();
            Keys::drop_key(idle);
        }
    }

    fn watch(&self, task: &Canceller<P>, watcher: &Arc<Watcher<P>>) {
        if watcher.pool != self.keys.pool.engine().id() {
            return;
        }
        let held = PoolThread::<P>::with_current(|thread| thread?.held_key.get());
        let is_own_key = held.is_some_and(|held| held.identity == self.keys.identity(self.id()));
        assert!(
            !is_own_key
                || watcher.has_race()
                || !task.is_waiting()
                || self.keys.pool.engine().is_stopping(),
            "a keyed task waits for a later task of its own key, which cannot start before it ends"
        );
        self.keys
            .table
            .with(|table| table.get(self.id()).map(|active| active.watch(task, watcher)));
    }

    fn is_key_queued(&self, watcher: &Arc<Watcher<P>>) -> bool {
        self.keys.table.with(|table| {
            table
                .get(self.id())
                .is_some_and(|it| it.turn != Turn::Running && it.is_needed_by(watcher))
        })
    }

    fn take_key_job(&self) -> Option<Job<P>> {
        self.keys.take_turn(|_| Some(self.id()))
    }
}
