//! Order by key: tasks with the same key run one at a time, in the order of their submission.
//!
//! | File | Contents |
//! |---|---|
//! | `inbox` | The tasks that no worker has seen yet |
//! | `backlog` | The waiting jobs of one key |
//! | `table` | The active keys, and whose turn it is |
//! | `registry` | How the pool reaches them when it shuts down |
//! | `running` | The jobs that run the keys' tasks |
//! | `waiting` | Cancelling a waiting task, and running it for a worker that joins it |
//!
//! This file has [`Keyed`], and what a submitter does when it is full.

mod backlog;
mod inbox;
mod registry;
mod running;
mod table;
mod waiting;

use alloc::sync::Arc;
use core::fmt;
use core::hash::{BuildHasher, Hash};

use self::inbox::{Arrival, Inbox};
pub(in crate::pool) use self::registry::{HeldKey, KeyedRegistry};
use self::running::Keys;
use self::table::KeyTable;
use self::waiting::Position;
use super::handle::PoolHandle;
use super::settings::BuildError;
use super::storage::PoolThread;
use crate::platform::{Lock, Platform};
use crate::pool::alloc_pool::backpressure::unless_saturated;
use crate::pool::rejected::{Reason, Rejected, SubmitError};
use crate::sync::Padded;
use crate::task::{self, TaskHandle};
use crate::wait::{Wait, WaitSet};

/// Submits tasks to a pool so that those with equal keys run one at a time, in order.
///
/// Tasks with different keys run in parallel. A key holds at most one worker, and takes turns with the
/// other keys and the pool's other tasks. A key with no task takes no memory. A task that panics or is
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
        let keys = Arc::new(Keys {
            pool: self.clone(),
            limit,
            not_full: Padded::new(WaitSet::new()),
            inbox: Padded::new(Lock::new(Inbox::new())),
            table: Padded::new(Lock::new(KeyTable::new())),
        });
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
        let (hash, job) = (self.hasher.hash_one(&key), self.keys.pool.job(task));
        self.admit(Arrival { hash, key, job, has_handle: false })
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
        SubmitError::unless(self.admit(Arrival { hash, key, job, has_handle: true }), handle)
    }

    #[inline(always)]
    fn admit(&self, mut arrival: Arrival<K, P>) -> Result<(), Rejected<P>> {
        let engine = self.keys.pool.engine();
        engine.stamp_in_place(&mut arrival.job);
        if engine.is_shutdown() {
            return engine.reject(&mut Some(arrival.job), Reason::Shutdown);
        }
        // The child of a `fork()` must not use an inbox that is locked, or has no runner yet.
        engine.storage.fork.uses.on_start();
        let mut new = Some(arrival);
        match self.keys.inbox.with(|inbox| inbox.push(&mut new, self.keys.limit)) {
            Ok(false) => {}
            Ok(true) => self.keys.queue_runner(true),
            Err(_) => return self.admit_slowly(new),
        }
        Ok(())
    }

    #[inline(never)]
    fn admit_slowly(&self, mut new: Option<Arrival<K, P>>) -> Result<(), Rejected<P>> {
        let pool = &self.keys.pool;
        let admitted = match self.push(&mut new, self.keys.limit) {
            Err(Reason::Saturated) if pool.0.blocks_when_full() => self.wait_for_room(&mut new),
            admitted => admitted,
        };
        admitted.or_else(|reason| pool.engine().reject(&mut new.map(|it| it.job), reason))
    }

    /// Accepts the task if fewer than `limit` wait, by the exact count.
    fn push(&self, new: &mut Option<Arrival<K, P>>, limit: usize) -> Result<(), Reason> {
        if self.keys.with_both(|inbox, _| inbox.push(new, limit))? {
            self.keys.queue_runner(true);
        }
        Ok(())
    }

    #[cold]
    fn wait_for_room(&self, new: &mut Option<Arrival<K, P>>) -> Result<(), Reason> {
        let (keys, engine) = (&self.keys, self.keys.pool.engine());
        let _counted = engine.count_waiting_submitter();
        if engine.is_own_task() {
            return PoolThread::with_lender(
                |pool| pool == engine.id(),
                |thread| match thread {
                    Some(thread) => self.make_room(thread, new),
                    None => self.push(new, usize::MAX),
                },
            );
        }
        let attempt = || unless_saturated(self.push(new, keys.limit));
        let has_room = || keys.with_both(|inbox, _| inbox.waiting() < keys.limit);
        keys.not_full.wait(&Wait::forever(), attempt, has_room).unwrap_or(Err(Reason::Cancelled))
    }

    /// Admits a task that one of the pool's own threads submits while the table is full.
    fn make_room(
        &self,
        thread: &PoolThread<P>,
        new: &mut Option<Arrival<K, P>>,
    ) -> Result<(), Reason> {
        let (keys, registry) = (&self.keys, self.keys.registry());
        let can_start_one = || self.ready_keys_if_full().is_some_and(|ready| ready > 0);
        let is_stalled = || self.ready_keys_if_full() == Some(0);
        while thread.may_lend_again() {
            if can_start_one() {
                let take = || keys.take_turn(KeyTable::first_ready_key);
                thread.run_key_job(&can_start_one, take, &Wait::forever(), &mut |_| {});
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

    /// How many keys are ready, if a task would be refused for lack of room.
    fn ready_keys_if_full(&self) -> Option<usize> {
        self.keys.edit_sorted(|table, _| {
            // Tasks that have arrived since the sort are left out, as their keys are not known.
            let is_full = self.keys.inbox.with(|inbox| {
                inbox.released = table.released;
                inbox.waiting() - inbox.arrivals.len() >= self.keys.limit && !inbox.is_closed
            });
            is_full.then(|| table.ready_keys())
        })
    }
}

impl<K: Eq + Send + 'static, P: Platform, S> Keyed<K, P, S> {
    /// How many tasks have been accepted and have not started.
    pub fn waiting(&self) -> usize {
        self.read(|keys| keys.with_both(|inbox, _| inbox.waiting()))
    }

    /// How many keys have a task that waits or runs.
    pub fn active_keys(&self) -> usize {
        self.read(|keys| keys.edit_sorted(|table, _| table.active_keys()))
    }

    fn read(&self, count: fn(&Keys<K, P>) -> usize) -> usize {
        self.keys.pool.engine().unless_inherited(|| count(&self.keys)).unwrap_or(0)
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

impl<K: Eq + Send + 'static, P: Platform, S> fmt::Debug for Keyed<K, P, S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Keyed")
            .field("limit", &self.keys.limit)
            .field("waiting", &self.waiting())
            .field("active_keys", &self.active_keys())
            .finish()
    }
}
