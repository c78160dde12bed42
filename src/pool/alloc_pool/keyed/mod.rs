//! Order by key: tasks with the same key run one at a time, in the order of their submission.
//!
//! | File | Contents |
//! |---|---|
//! | `backlog` | The waiting jobs of one key |
//! | `table` | The active keys, and whose turn it is |
//! | `registry` | How the pool reaches them when it shuts down |
//! | `running` | The jobs that run a key's tasks |
//!
//! This file has [`Keyed`], and what a submitter does when it is full.

mod backlog;
mod registry;
mod running;
mod table;

use alloc::sync::Arc;
use core::fmt;
use core::hash::{BuildHasher, Hash};

pub(in crate::pool) use self::registry::{HeldKey, KeyedRegistry};
use self::running::{Keys, Position};
use self::table::KeyTable;
use super::handle::PoolHandle;
use super::settings::BuildError;
use super::storage::PoolThread;
use crate::platform::{Lock, Platform};
use crate::pool::alloc_pool::backpressure::unless_saturated;
use crate::pool::rejected::{Reason, Rejected, SubmitError};
use crate::sync::Padded;
use crate::task::{self, Canceller, Job, TaskHandle};
use crate::wait::{Wait, WaitSet};

/// Submits tasks to a pool so that those with equal keys run one at a time, in order.
///
/// Tasks with different keys run in parallel. A key holds at most one worker, and goes to the back of
/// the pool's queue after each task. A key with no task takes no memory. A task that panics or is
/// cancelled does not stop its key. Clones share their keys and their limit.
///
/// ```
/// use std::sync::{Arc, Mutex};
///
/// let pool = corepool_std::executors::fixed(4)?;
/// let accounts = pool.keyed(1024)?;
/// let balance = Arc::new(Mutex::new(1));
/// let (first, second) = (Arc::clone(&balance), Arc::clone(&balance));
/// accounts.execute("alice", move || *first.lock().unwrap() += 20)?;
/// let doubled = accounts.submit("alice", move || *second.lock().unwrap() * 2)?;
/// assert_eq!(doubled.join()?, 42);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct Keyed<K, P: Platform, S> {
    keys: Arc<Keys<K, P>>,
    hasher: S,
}

/// A task on its way into the table.
struct Submission<'a, K, P: Platform> {
    hash: u64,
    key: Option<K>,
    job: Option<Job<P>>,
    task: Option<&'a Canceller<P>>,
}

impl<P: Platform> PoolHandle<P> {
    /// A way to submit tasks that run in order by key. At most `limit` of them wait, whatever the
    /// capacity of the pool's own queue.
    ///
    /// # Errors
    ///
    /// If `limit` is zero.
    pub fn keyed<K: Hash + Eq + Send + 'static>(
        &self,
        limit: usize,
    ) -> Result<Keyed<K, P, P::KeyHasher>, BuildError>
    where
        P: KeyHashing,
    {
        if limit == 0 {
            return Err(BuildError::new("limit", "0 would accept no task; use at least 1"));
        }
        let (not_full, table) =
            (Padded::new(WaitSet::new()), Padded::new(Lock::new(KeyTable::new())));
        let keys = Arc::new(Keys { pool: self.clone(), limit, not_full, table });
        self.engine().unless_inherited(|| keys.registry().add(&keys));
        Ok(Keyed { keys, hasher: P::KeyHasher::default() })
    }
}

/// A platform that can hash the keys of a [`Keyed`].
pub trait KeyHashing {
    /// Keys may come from a network, so each value of this should be seeded at random.
    type KeyHasher: BuildHasher + Default;
}

impl<K: Hash + Eq + Send + 'static, P: Platform, S: BuildHasher> Keyed<K, P, S> {
    /// Runs `task` after the earlier tasks of `key`.
    ///
    /// If `limit` tasks are waiting, this waits for room under `Rejection::Block`. One of the pool's
    /// own workers has a spare thread run a waiting task instead, and passes the limit only if
    /// waiting could deadlock.
    ///
    /// # Errors
    ///
    /// The task, if the pool is shut down, or if there is no room and the policy is any other.
    #[inline]
    pub fn execute(&self, key: K, task: impl FnOnce() + Send + 'static) -> Result<(), Rejected<P>> {
        self.admit(self.hasher.hash_one(&key), key, self.keys.pool.job(task), None)
    }

    /// Like [`execute`](Self::execute), with a handle to the result.
    ///
    /// A task of `key` that joins this handle panics, since it would wait for itself.
    ///
    /// # Errors
    ///
    /// As for [`execute`](Self::execute).
    #[inline]
    pub fn submit<T: Send + 'static>(
        &self,
        key: K,
        task: impl FnOnce() -> T + Send + 'static,
    ) -> Result<TaskHandle<T, P>, SubmitError<T, P>> {
        let (engine, hash) = (self.keys.pool.engine(), self.hasher.hash_one(&key));
        let (position, id) = (Position::new(&self.keys, hash), engine.pool_id());
        let (job, handle) = match engine.capture_context() {
            None => task::new_deferred(position, task, id),
            Some(context) => task::new_deferred(position, || context.run::<P, T>(task), id),
        };
        SubmitError::unless(self.admit(hash, key, job, Some(handle.task())), handle)
    }

    #[inline]
    fn admit(
        &self,
        hash: u64,
        key: K,
        job: Job<P>,
        task: Option<&Canceller<P>>,
    ) -> Result<(), Rejected<P>> {
        let (pool, engine) = (&self.keys.pool, self.keys.pool.engine());
        let mut new = Submission { hash, key: Some(key), job: Some(engine.stamp(job)), task };
        let admitted = match self.push(&mut new, self.keys.limit) {
            Err(Reason::Saturated) if pool.0.blocks_when_full() => self.wait_for_room(&mut new),
            admitted => admitted,
        };
        admitted.or_else(|reason| engine.reject(&mut new.job, reason))
    }

    /// Adds the task if fewer than `limit` wait, and gives its key a runner if it was idle.
    #[inline]
    fn push(&self, new: &mut Submission<'_, K, P>, limit: usize) -> Result<(), Reason> {
        if self.keys.pool.is_shutdown() {
            return Err(Reason::Shutdown);
        }
        // The child of a `fork()` must not use a table that is locked, or whose key has no runner yet.
        self.keys.pool.engine().storage.fork.on_start();
        let id = self.keys.table.with(|table| {
            if table.is_closed || table.waiting >= limit {
                return Err(if table.is_closed { Reason::Shutdown } else { Reason::Saturated });
            }
            let (id, number) = table.push(new.hash, &mut new.key, &mut new.job);
            new.task.and_then(Canceller::deferred).inspect(|it| it.set_position(id.number, number));
            Ok(id)
        })?;
        if new.key.is_none() {
            self.keys.queue_runner(id, id.number);
        }
        Ok(())
    }

    #[cold]
    fn wait_for_room(&self, new: &mut Submission<'_, K, P>) -> Result<(), Reason> {
        let (keys, engine) = (&self.keys, self.keys.pool.engine());
        let _counted = engine.count_waiting_submitter();
        if engine.is_own_thread() {
            return PoolThread::with_current(|thread| match thread {
                Some(thread) => self.make_room(thread, new),
                None => self.push(new, usize::MAX),
            });
        }
        let attempt = || unless_saturated(self.push(new, keys.limit));
        let has_room = || keys.table.with(|table| table.waiting < keys.limit);
        keys.not_full.wait(&Wait::forever(), attempt, has_room).unwrap_or(Err(Reason::Cancelled))
    }

    /// Admits a task that one of the pool's own threads submits while the table is full.
    fn make_room(
        &self,
        thread: &PoolThread<P>,
        new: &mut Submission<'_, K, P>,
    ) -> Result<(), Reason> {
        let (keys, registry) = (&self.keys, self.keys.registry());
        let is_full = |table: &KeyTable<K, P>| table.waiting >= keys.limit && !table.is_closed;
        let can_start_one = || keys.table.with(|table| is_full(table) && table.queued_keys() > 0);
        let is_stalled = || keys.table.with(|table| is_full(table) && table.queued_keys() == 0);
        while thread.may_lend_again() {
            if can_start_one() {
                if thread.await_busy_workers(can_start_one)
                    && let Some(job) = keys.take_turn(KeyTable::any_queued_key)
                {
                    thread.run_awaited(job, &Wait::forever(), &mut |_| {});
                }
            } else if thread.held_key.get().is_none() && !registry.has_joiner() {
                // Every waiting task is behind a running one, and none of those waits for a task.
                let has_changed = || !is_stalled() || registry.has_joiner();
                let waited = registry.blocked_workers.wait_until(&Wait::forever(), has_changed);
                waited.map_err(|_| Reason::Cancelled)?;
            } else if is_stalled() {
                break;
            }
            match self.push(new, keys.limit) {
                Err(Reason::Saturated) => {}
                admitted => return admitted,
            }
        }
        self.push(new, usize::MAX)
    }
}

impl<K, P: Platform, S> Keyed<K, P, S> {
    /// How many tasks have been accepted and have not started.
    pub fn waiting(&self) -> usize {
        self.read(|table| table.waiting)
    }

    /// How many keys have a task that waits or runs.
    pub fn active_keys(&self) -> usize {
        self.read(KeyTable::active_keys)
    }

    fn read(&self, count: fn(&KeyTable<K, P>) -> usize) -> usize {
        let engine = self.keys.pool.engine();
        engine.unless_inherited(|| self.keys.table.with(|table| count(table))).unwrap_or(0)
    }
}

impl<K, P: Platform, S: Clone> Clone for Keyed<K, P, S> {
    fn clone(&self) -> Self {
        Self { keys: Arc::clone(&self.keys), hasher: self.hasher.clone() }
    }
}

// A panic in a task, or in a key's own code, leaves the table valid.
impl<K, P: Platform, S> core::panic::UnwindSafe for Keyed<K, P, S> {}
impl<K, P: Platform, S> core::panic::RefUnwindSafe for Keyed<K, P, S> {}

impl<K, P: Platform, S> fmt::Debug for Keyed<K, P, S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Keyed")
            .field("limit", &self.keys.limit)
            .field("waiting", &self.waiting())
            .field("active_keys", &self.active_keys())
            .finish()
    }
}
