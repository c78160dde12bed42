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
use core::time::Duration;
use core::{fmt, mem};

use super::executor::{Dispatcher, help, is_worker};
use crate::platform::{Instant, Lock, Platform};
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
    /// Workers that wait for this service have already found a thread for every task with a lower id.
    next_to_help: u64,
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
            (task, state.outstanding.is_empty())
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
        let state = CompletionState { outstanding: BTreeMap::new(), next_id: 0, next_to_help: 0 };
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
        let before = self.shared.state.with(|state| {
            state.next_to_help = state.next_to_help.min(id);
            let task = state.outstanding.get_mut(&id)?;
            Some(mem::replace(&mut task.admission, Admission::Accepted))
        });
        if before == Some(Admission::PendingAndFinished) {
            self.shared.mark_ready(id);
        }
        Ok(Ticket { id, canceller })
    }

    /// Waits for the next task to finish, or gives `None` if none is outstanding.
    ///
    /// As in `join`, the wait continues if the calling task is cancelled. A worker of the executor
    /// may call it: if no other worker is free, spare threads run the tasks in its place.
    pub fn take(&self) -> Option<Completed<T>> {
        self.next_within(&Wait::forever().uncancellable())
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
        self.next_within(&Wait::timeout(timeout))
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
    pub(super) fn next_within(
        &self,
        wait: &Wait<'_, P>,
    ) -> Result<Option<Completed<T>>, WaitError> {
        let (takers, is_ready) = (&self.shared.takers, || !self.shared.ready.is_empty());
        loop {
            if let Some(next) = self.try_next() {
                return Ok(next);
            }
            wait.check()?;
            let may_help = wait.deadline() == Instant::NEVER && is_worker::<P>();
            let Some((id, task)) = may_help.then(|| self.next_to_help()).flatten() else {
                return takers.wait_with(SpinPolicy::REPLY, wait, || self.try_next(), is_ready);
            };
            help(&task, wait, &is_ready, &mut |wait| {
                _ = takers.wait_with(
                    SpinPolicy::REPLY,
                    wait,
                    || is_ready().then_some(()),
                    is_ready,
                );
            });
            // Otherwise `help` may have returned before the task had a thread.
            if !task.is_waiting() || (!is_ready() && wait.check().is_ok()) {
                self.shared
                    .state
                    .with(|state| state.next_to_help += u64::from(state.next_to_help == id));
            }
        }
    }

    /// The oldest accepted task that no waiting worker has helped yet.
    fn next_to_help(&self) -> Option<(u64, Canceller<P>)> {
        self.shared.state.with(|state| {
            let mut later = state.outstanding.range(state.next_to_help..);
            let (&id, task) = later.find(|(_, task)| task.admission == Admission::Accepted)?;
            state.next_to_help = id;
            Some((id, task.handle.canceller()))
        })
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
