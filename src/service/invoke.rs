//! Bulk calls, which run many tasks and wait for all of them or for one.
//!
//! [`TaskGroup`] holds the tasks of an `invoke_all`, and [`CancelOnDrop`] those of an `invoke_any`.
//! Both cancel their unfinished tasks on drop, so an [`InvokeError`] or a panic leaves none queued.

use alloc::vec::Vec;
use core::time::Duration;
use core::{error, fmt};

use super::completion::{Completed, CompletionService};
use super::executor::{Dispatcher, help};
use crate::platform::Platform;
use crate::pool::PoolThread;
use crate::pool::{Reason, Rejected};
use crate::task::arena::Arena;
use crate::task::{self, TaskError, TaskHandle};
use crate::wait::{Wait, WaitError};

/// Why a bulk call gave no result. Its unfinished tasks have been cancelled.
#[non_exhaustive]
pub enum InvokeError<P> {
    /// The executor refused this task.
    Rejected(Rejected<P>),
    /// Every task of an `invoke_any` failed, and this was the last failure.
    Failed(TaskError),
    /// No task of an `invoke_any` succeeded in time.
    #[doc(alias = "TimeoutException")]
    TimedOut,
    /// The calling task was cancelled.
    Cancelled,
    /// `invoke_any` was given no tasks.
    NoTasks,
}

impl<P> From<Rejected<P>> for InvokeError<P> {
    fn from(rejected: Rejected<P>) -> Self {
        match rejected.reason() {
            Reason::TimedOut => Self::TimedOut,
            Reason::Cancelled => Self::Cancelled,
            _ => Self::Rejected(rejected),
        }
    }
}

impl<P> From<WaitError> for InvokeError<P> {
    fn from(reason: WaitError) -> Self {
        if reason == WaitError::TimedOut { Self::TimedOut } else { Self::Cancelled }
    }
}

impl<P> fmt::Debug for InvokeError<P> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Rejected(rejected) => rejected.fmt(f),
            Self::Failed(last) => f.debug_tuple("Failed").field(last).finish(),
            Self::TimedOut => f.write_str("TimedOut"),
            Self::Cancelled => f.write_str("Cancelled"),
            Self::NoTasks => f.write_str("NoTasks"),
        }
    }
}

impl<P> fmt::Display for InvokeError<P> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Rejected(rejected) => rejected.fmt(f),
            Self::Failed(last) => write!(f, "every task failed; the last because {last}"),
            Self::TimedOut => f.write_str("no task succeeded in time"),
            Self::Cancelled => f.write_str("the calling task was cancelled"),
            Self::NoTasks => f.write_str("invoke_any needs at least one task"),
        }
    }
}

impl<P> error::Error for InvokeError<P> {}

/// The tasks of one call. Dropping the group cancels the tasks that it still holds.
struct TaskGroup<T, P: Platform>(Vec<TaskHandle<T, P>>);

impl<T, P: Platform> TaskGroup<T, P> {
    fn cancel(&self) {
        // Cancel the newest first. Otherwise a worker whose task stops could start a later one.
        for handle in self.0.iter().rev() {
            handle.cancel();
        }
    }

    fn wait(&self, wait: &Wait<'_, P>) -> Result<(), WaitError> {
        // The newest task usually finishes last. By waiting for it first, the caller sleeps only
        // once.
        for handle in self.0.iter().rev() {
            while !handle.is_finished() && !handle.wait(wait) {
                wait.check()?;
            }
        }
        Ok(())
    }

    fn into_handles(mut self) -> Vec<TaskHandle<T, P>> {
        core::mem::take(&mut self.0)
    }
}

impl<T, P: Platform> Drop for TaskGroup<T, P> {
    fn drop(&mut self) {
        self.cancel();
    }
}

/// Runs every task, and gives their results in the order of the tasks.
///
/// # Errors
///
/// If a task is refused, or the calling task is cancelled.
pub fn invoke_all<P: Platform, T: Send + 'static>(
    executor: &Dispatcher<'_, P>,
    tasks: impl IntoIterator<Item: FnOnce() -> T + Send + 'static>,
) -> Result<Vec<Result<T, TaskError>>, InvokeError<P>> {
    let (tasks, wait) = (tasks.into_iter(), Wait::forever());
    let mut group = TaskGroup(Vec::new());
    // A failure is ignored, because an endless iterator reports a size that cannot be allocated.
    let _reserved = group.0.try_reserve(tasks.size_hint().0);
    let (arena, pool_id) = (Arena::default(), executor.pool_id());
    for task in tasks {
        let (job, handle) = task::new_in(&arena, task, pool_id.clone());
        executor.dispatch(job, &wait)?;
        group.0.push(handle);
    }
    if PoolThread::<P>::lenders_pool().is_some() {
        // Tasks that need this worker's place get it in their order.
        for handle in &group.0 {
            help(handle.task(), &wait, &|| false, &mut |lent| {
                handle.task().sleep(lent);
                // The task that has our place may be waiting for its own cancellation.
                wait.check().unwrap_or_else(|_| group.cancel());
            });
        }
    }
    group.wait(&wait)?;
    Ok(group.into_handles().into_iter().map(TaskHandle::join).collect())
}

/// Runs tasks for at most `timeout`, cancels the unfinished ones, and gives a handle for each task.
///
/// # Errors
///
/// If a task is refused, or the calling task is cancelled.
pub fn invoke_all_timeout<P: Platform, T: Send + 'static>(
    executor: &Dispatcher<'_, P>,
    tasks: impl IntoIterator<Item: FnOnce() -> T + Send + 'static>,
    timeout: Duration,
) -> Result<Vec<TaskHandle<T, P>>, InvokeError<P>> {
    let wait = Wait::timeout(timeout);
    let unless_late = |outcome| match outcome {
        Err(InvokeError::TimedOut) => Ok(()),
        other => other,
    };
    let mut group = TaskGroup(Vec::new());
    for task in tasks {
        let (job, handle) = executor.prepare(task);
        let submit = || -> Result<(), InvokeError<P>> {
            wait.check()?;
            Ok(executor.dispatch(job, &wait)?)
        };
        unless_late(submit())?;
        group.0.push(handle);
    }
    unless_late(group.wait(&wait).map_err(InvokeError::from))?;
    group.cancel();
    Ok(group.into_handles())
}

/// The tasks of an `invoke_any`. Dropping this cancels those that are outstanding.
struct CancelOnDrop<'a, T: Send + 'static, P: Platform>(CompletionService<'a, T, P>);

impl<T: Send + 'static, P: Platform> Drop for CancelOnDrop<'_, T, P> {
    fn drop(&mut self) {
        self.0.cancel_all();
    }
}

/// Gives the first value that `succeeds`, and cancels the other tasks. If there is none, it gives
/// the outcome of the task that finished last.
///
/// # Errors
///
/// If there is no task, one is refused, `wait` ends, or the last task gave no value.
pub fn invoke_any<P: Platform, T: Send + 'static>(
    executor: Dispatcher<'_, P>,
    tasks: impl IntoIterator<Item: FnOnce() -> T + Send + 'static>,
    succeeds: fn(&T) -> bool,
    wait: &Wait<'_, P>,
) -> Result<T, InvokeError<P>> {
    let service = CancelOnDrop(CompletionService::new(executor));
    let mut tasks = tasks.into_iter().fuse();
    let mut outcome = Err(InvokeError::NoTasks);
    let mut is_first = true;
    loop {
        let completed = if let Some(completed) = service.0.poll() {
            Some(completed)
        } else if let Some(task) = tasks.next() {
            if !core::mem::take(&mut is_first) {
                wait.check()?;
            }
            if let Err(rejected) = service.0.submit_with(task, succeeds, wait) {
                // A task may have succeeded while this one waited for room.
                let mut values =
                    core::iter::from_fn(|| service.0.poll()).flat_map(|done| done.result);
                return values.find(succeeds).ok_or_else(|| rejected.into());
            }
            continue;
        } else {
            service.0.next_within(wait, || service.0.cancel_all())?
        };
        match completed {
            None => return outcome,
            Some(Completed { result: Ok(value), .. }) if succeeds(&value) => return Ok(value),
            Some(Completed { result, .. }) => outcome = result.map_err(InvokeError::Failed),
        }
    }
}
