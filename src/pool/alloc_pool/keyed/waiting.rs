//! What a thread can do with a keyed task that waits: cancel it, or have it run at once.
//!
//! The cell of a keyed task with a handle holds its [`Position`]. A [`MovedTurn`] is a turn that a
//! waiting worker has started ahead of its round.

use alloc::sync::Arc;
use alloc::vec::Vec;

use super::running::{Key, Keys, Permit};
use super::table::{Cleanup, KeyId, KeyTable, Turn};
use crate::platform::Platform;
use crate::pool::alloc_pool::PoolThread;
use crate::sync::{AtomicUsize, Relaxed};
use crate::task::{Canceller, Deferred, Job, JobKind, NameSlot, Runnable, Watcher, Wrappers};

impl<K: Key, P: Platform> Keys<K, P> {
    /// Starts the turn of a ready key, for the caller to run.
    pub(super) fn take_turn(
        self: &Arc<Self>,
        choose: impl FnOnce(&mut KeyTable<K, P>) -> Option<KeyId>,
    ) -> Option<Job<P>> {
        let (id, job) = self.edit_sorted(|table, _| {
            let id = choose(table)?;
            Some((id, table.start_early(id)?))
        })?;
        self.notify_room();
        self.pool.engine().add_outstanding();
        let end = EndOfTurn { keys: Arc::clone(self), id };
        // SAFETY: keyed tasks are `'static`.
        Some(unsafe { Job::from_runnable(MovedTurn { job, end }) })
    }
}

struct MovedTurn<K: Key, P: Platform> {
    job: Job<P>,
    end: EndOfTurn<K, P>,
}

/// Ends the turn when it is dropped.
struct EndOfTurn<K: Key, P: Platform> {
    keys: Arc<Keys<K, P>>,
    id: KeyId,
}

impl<K: Key, P: Platform> Drop for EndOfTurn<K, P> {
    fn drop(&mut self) {
        let end = |table: &mut KeyTable<K, P>, cleanup: &mut _| table.end(self.id, cleanup);
        self.keys.step(Permit::None, (&mut None, &mut Cleanup::new()), end);
    }
}

impl<K: Key, P: Platform> Runnable for MovedTurn<K, P> {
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

    fn wrappers(&self) -> Wrappers {
        self.job.wrappers()
    }
}

/// Where a keyed task with a handle waits. The two Relaxed fields are written when the
/// task is sorted, and are read under the same lock.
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
        KeyId { hash: self.hash, number: self.key_number.load(Relaxed), bucket: 0 }
    }
}

impl<K: Key, P: Platform> Deferred<P> for Position<K, P> {
    fn set_position(&self, key_number: usize, job_number: usize) {
        self.key_number.store(key_number, Relaxed);
        self.job_number.store(job_number, Relaxed);
    }

    fn detach(&self, _task: &Canceller<P>, _inputs: &mut Vec<Canceller<P>>) {
        let keys = &*self.keys;
        let withdraw = || {
            keys.edit_sorted(|table, cleanup| {
                table.withdraw(self.id(), self.job_number.load(Relaxed), cleanup)
            })
        };
        if let Some(Some(_spent)) = keys.pool.engine().unless_inherited(withdraw) {
            keys.notify_room();
            keys.pool.engine().count_removed_unqueued(1);
        }
    }

    fn watch(&self, task: &Canceller<P>, watcher: &Arc<Watcher<P>>) {
        if watcher.pool != self.keys.pool.engine().id() {
            return;
        }
        let id = self.keys.edit_sorted(|table, _| {
            table.get(self.id()).into_iter().for_each(|active| active.watch(task, watcher));
            self.id()
        });
        let held = PoolThread::<P>::with_current(|thread| thread?.held_key.get());
        let is_own_key = held.is_some_and(|held| held.identity == self.keys.identity(id));
        assert!(
            !is_own_key
                || watcher.has_race()
                || !task.is_waiting()
                || self.keys.pool.engine().is_stopping(),
            "a keyed task waits for a later task of its own key, which cannot start before it ends"
        );
    }

    fn is_key_ready(&self, watcher: &Arc<Watcher<P>>) -> bool {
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
