//! A service that delivers the results of tasks in the order in which they finish.
//!
//! A [`CompletionService`] gives each task an id. The task is *outstanding* from its submission until
//! the service has delivered it as a [`Completed`]. A [`Ticket`] holds the id, and can cancel the task.
//!
//! Each task's closure holds a [`CompletionGuard`], whose destructor adds the id to the `ready` queue.
//! That happens exactly once, whether the task returns, panics, is cancelled or is discarded.

use alloc::collections::btree_map::{BTreeMap, Entry};
use alloc::sync::Arc;
use alloc::vec::Vec;
use core::cell::Cell;
use core::ops::ControlFlow::{Break, Continue};
use core::time::Duration;
use core::{fmt, mem};

use super::executor::{Dispatcher, help};
use crate::platform::{Instant, Lock, Platform};
use crate::pool::PoolThread;
use crate::pool::Rejected;
use crate::queue::LinkedBlockingQueue;
use crate::sync::Padded;
use crate::task::{Canceller, TaskError, TaskHandle};
use crate::wait::{SpinPolicy, Wait, WaitError, WaitSet};

/// The outcome of one task of a completion service.
#[derive(Debug)]
pub struct Completed<T> {
    /// The [`id`](Ticket::id) of the task's ticket.
    pub id: u64,
    /// The task's value, or why it has none.
    pub result: Result<T, TaskError>,
}

/// Identifies a task of a completion service. Dropping it does not affect the task.
pub struct Ticket<P: Platform> {
    id: u64,
    canceller: Canceller<P>,
}

impl<P: Platform> Ticket<P> {
    /// How many tasks were offered to the service before this one.
    pub fn id(&self) -> u64 {
        self.id
    }

    /// The same as [`TaskHandle::cancel`]. The service still delivers the task.
    pub fn cancel(&self) -> bool {
        self.canceller.cancel()
    }
}

impl<P: Platform> fmt::Debug for Ticket<P> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Ticket").field(&self.id).finish()
    }
}

/// A task that has not been delivered.
struct Outstanding<T, P: Platform> {
    handle: TaskHandle<T, P>,
    admission: Admission,
}

/// A task is delivered only after its executor has accepted it. It can end before that is known.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Admission {
    Pending,
    /// It is pending, and a taker has already removed its id from `ready`.
    PendingAndFinished,
    Accepted,
}

/// The data behind the service's lock. Handles are dropped and cancelled outside the lock, because
/// both can run user code.
struct CompletionState<T, P: Platform> {
    outstanding: BTreeMap<u64, Outstanding<T, P>>,
    next_id: u64,
    /// For each pool whose workers have waited for this service, by its address: they have done what
    /// they can for every task with a lower id.
    next_to_help: BTreeMap<usize, u64>,
}

impl<T, P: Platform> CompletionState<T, P> {
    /// Whether each outstanding task is still being submitted, and has not started. A worker does not
    /// wait for such a task, since its submitter may be waiting for that worker to make room.
    fn has_only_unstarted_submissions(&self) -> bool {
        let mut tasks = self.outstanding.values();
        tasks.all(|task| task.admission == Admission::Pending && task.handle.task().is_waiting())
    }

    /// The oldest accepted task that no worker of this pool has helped yet.
    fn next_to_help(&mut self, pool: usize) -> Option<(u64, Canceller<P>)> {
        let next = self.next_to_help.entry(pool).or_default();
        let mut later = self.outstanding.range(*next..);
        let (&id, task) = later.find(|(_, task)| task.admission == Admission::Accepted)?;
        *next = id;
        Some((id, task.handle.canceller()))
    }
}

struct CompletionShared<T, P: Platform> {
    state: Padded<Lock<CompletionState<T, P>, P>>,
    /// The ids of finished tasks. This is outside `state`, so that a worker adds an id without that
    /// lock. A refused task adds its id too, and `try_next` skips it because it is not outstanding.
    ready: LinkedBlockingQueue<u64, P>,
    /// The threads that wait for an id in `ready`, or for the last outstanding task to be removed.
    takers: WaitSet<P, 1>,
}

impl<T, P: Platform> CompletionShared<T, P> {
    /// Removes a task, unless `keeps` says otherwise.
    fn remove(
        &self,
        id: u64,
        keeps: impl FnOnce(&mut Admission) -> bool,
    ) -> Option<TaskHandle<T, P>> {
        let (task, was_last) = self.state.with(|state| {
            let task = match state.outstanding.entry(id) {
                Entry::Occupied(mut task) => {
                    (!keeps(&mut task.get_mut().admission)).then(|| task.remove())
                }
                Entry::Vacant(_) => None,
            };
            (task, state.has_only_unstarted_submissions())
        });
        if was_last {
            self.takers.wake_all();
        }
        task.map(|task| task.handle)
    }

    fn mark_ready(&self, id: u64) {
        self.ready.offer(id).expect("the queue has no bound, and is never closed");
        self.takers.wake_one();
    }

    fn cancel_all(&self) {
        let cancellers: Vec<_> = self
            .state
            .with(|state| state.outstanding.values().map(|task| task.handle.canceller()).collect());
        // Cancel the newest first. Otherwise a worker whose task stops could start a later one.
        for canceller in cancellers.iter().rev() {
            canceller.cancel();
        }
    }
}

/// Reports its task as finished when it is dropped.
struct CompletionGuard<T, P: Platform> {
    shared: Arc<CompletionShared<T, P>>,
    id: u64,
    cancels_the_rest: bool,
}

impl<T, P: Platform> Drop for CompletionGuard<T, P> {
    fn drop(&mut self) {
        self.shared.mark_ready(self.id);
        // This comes after the `offer`, so that no cancelled task is ahead of this one in `ready`.
        if self.cancels_the_rest {
            self.shared.cancel_all();
        }
    }
}

/// Submits tasks to an executor, and delivers each one once, as it finishes.
///
/// Dropping it does not cancel the tasks.
#[doc(alias = "ExecutorCompletionService")]
pub struct CompletionService<'a, T, P: Platform> {
    executor: Dispatcher<'a, P>,
    shared: Arc<CompletionShared<T, P>>,
}

impl<'a, T: Send + 'static, P: Platform> CompletionService<'a, T, P> {
    /// A service with no tasks.
    pub fn new(executor: Dispatcher<'a, P>) -> Self {
        let state = CompletionState {
            outstanding: BTreeMap::new(),
            next_id: 0,
            next_to_help: BTreeMap::new(),
        };
        let (state, ready) = (Padded::new(Lock::new(state)), LinkedBlockingQueue::new());
        Self {
            executor,
            shared: Arc::new(CompletionShared { state, ready, takers: WaitSet::new() }),
        }
    }

    /// Runs `task` on the executor.
    ///
    /// # Errors
    ///
    /// The task, if the executor refuses it. The service will then never deliver it.
    pub fn submit(
        &self,
        task: impl FnOnce() -> T + Send + 'static,
    ) -> Result<Ticket<P>, Rejected<P>> {
        self.submit_with(task, |_| false, &Wait::forever())
    }

    /// Like [`submit`](Self::submit), but the task cancels all others if `wins` accepts its value.
    pub(super) fn submit_with(
        &self,
        task: impl FnOnce() -> T + Send + 'static,
        wins: fn(&T) -> bool,
        wait: &Wait<'_, P>,
    ) -> Result<Ticket<P>, Rejected<P>> {
        let id = self.shared.state.with(|state| {
            state.next_id += 1;
            state.next_id - 1
        });
        // The task must be dropped before the guard. A tuple drops its fields in order, but a
        // closure's captures have no guaranteed order.
        let parts = (
            task,
            CompletionGuard { shared: Arc::clone(&self.shared), id, cancels_the_rest: false },
        );
        let (job, handle) = self.executor.prepare(move || {
            let (task, mut guard) = { parts };
            let value = task();
            guard.cancels_the_rest = wins(&value);
            value
        });
        let canceller = handle.canceller();
        let task = Outstanding { handle, admission: Admission::Pending };
        self.shared.state.with(|state| state.outstanding.insert(id, task));
        if let Err(rejected) = self.executor.dispatch(job, wait) {
            drop(self.shared.remove(id, |_| false));
            return Err(rejected);
        }
        let (before, has_workers) = self.shared.state.with(|state| {
            state.next_to_help.values_mut().for_each(|next| *next = id.min(*next));
            let task = state.outstanding.get_mut(&id);
            let before = task.map(|task| mem::replace(&mut task.admission, Admission::Accepted));
            (before, !state.next_to_help.is_empty())
        });
        if before == Some(Admission::PendingAndFinished) {
            self.shared.mark_ready(id);
        } else if has_workers {
            // A worker that is asleep in `take` may have to lend this task its place.
            self.shared.takers.wake_all();
        }
        Ok(Ticket { id, canceller })
    }

    /// Waits for the next task to finish, or gives `None` if none is outstanding.
    ///
    /// As in `join`, the wait continues if the calling task is cancelled. A worker of the executor
    /// may call it: if no other worker is free, spare threads run the tasks in its place.
    pub fn take(&self) -> Option<Completed<T>> {
        self.next_within(&Wait::forever().uncancellable(), || {})
            .expect("this wait has no deadline and cannot be cancelled")
    }

    /// Returns a task that has already finished, if there is one.
    pub fn poll(&self) -> Option<Completed<T>> {
        self.try_next().flatten()
    }

    /// Waits at most `timeout` for the next task to finish, or gives `None` if none is outstanding.
    ///
    /// # Errors
    ///
    /// If the time runs out, or the calling task is cancelled.
    pub fn poll_timeout(&self, timeout: Duration) -> Result<Option<Completed<T>>, WaitError> {
        self.next_within(&Wait::timeout(timeout), || {})
    }

    /// How many tasks have been submitted and not yet delivered.
    pub fn outstanding(&self) -> usize {
        self.shared.state.with(|state| state.outstanding.len())
    }

    /// Cancels every outstanding task. Each is still delivered.
    pub fn cancel_all(&self) {
        self.shared.cancel_all();
    }

    /// Waits for the next task to finish. Returns `None` if no task is outstanding.
    ///
    /// If `wait` ends while the caller has lent its place to a task, it calls `give_up`.
    pub(super) fn next_within(
        &self,
        wait: &Wait<'_, P>,
        give_up: impl Fn(),
    ) -> Result<Option<Completed<T>>, WaitError> {
        let (takers, state) = (&self.shared.takers, &self.shared.state);
        let is_ready = || !self.shared.ready.is_empty();
        let Some(pool) =
            PoolThread::<P>::lenders_pool().filter(|_| wait.deadline() == Instant::NEVER)
        else {
            let wait = || takers.wait_with(SpinPolicy::REPLY, wait, || self.try_next(), is_ready);
            return self.try_next().map_or_else(wait, Ok);
        };
        let result_or_task = || match self.try_next() {
            Some(next) => Some(Break(next)),
            None => state.with(|state| match state.next_to_help(pool) {
                Some(task) => Some(Continue(task)),
                None => state.has_only_unstarted_submissions().then_some(Break(None)),
            }),
        };
        loop {
            let sleep = || takers.wait_with(SpinPolicy::REPLY, wait, result_or_task, is_ready);
            let (id, task) = match result_or_task().map_or_else(sleep, Ok)? {
                Break(next) => return Ok(next),
                Continue(task) => task,
            };
            // Another taker can empty `ready` again, so what `help` has seen must be remembered.
            let was_ready = Cell::new(false);
            let is_done = || is_ready().then(|| was_ready.set(true)).is_some();
            help(&task, wait, &is_done, &mut |lent| {
                _ = takers.wait_with(SpinPolicy::REPLY, lent, || is_done().then_some(()), is_ready);
                wait.check().unwrap_or_else(|_| give_up());
            });
            if !was_ready.get() {
                wait.check()?;
            }
            // A call that stopped for a result may have left the task without a thread.
            if !was_ready.get() || !task.is_waiting() {
                let skip = |next: &mut u64| *next += u64::from(*next == id);
                state.with(|state| state.next_to_help.get_mut(&pool).map(skip));
            }
        }
    }

    /// Returns `None` if the caller must wait, and `Some(None)` if no task is outstanding.
    fn try_next(&self) -> Option<Option<Completed<T>>> {
        while let Ok(id) = self.shared.ready.poll() {
            let is_pending = |admission: &mut Admission| {
                if *admission == Admission::Pending {
                    *admission = Admission::PendingAndFinished;
                }
                *admission != Admission::Accepted
            };
            if let Some(handle) = self.shared.remove(id, is_pending) {
                // The guard is dropped just before the result is stored, so `join` may wait
                // briefly.
                return Some(Some(Completed { id, result: handle.join() }));
            }
        }
        (self.outstanding() == 0).then_some(None)
    }
}

impl<T, P: Platform> Drop for CompletionService<'_, T, P> {
    fn drop(&mut self) {
        drop(self.shared.state.with(|state| mem::take(&mut state.outstanding)));
    }
}

opaque_debug!(CompletionService<'_, T, P> where [T, P: Platform]);
