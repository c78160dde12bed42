//! The stages that are not methods of a handle.

use crate::{Std, TaskHandle};

/// The right to give a [`TaskHandle`] its value. Dropping it cancels the handle.
pub type Promise<T> = corepool::task::Promise<T, Std>;

/// A handle that your own code finishes, such as a callback.
///
/// A pool cannot know who will set a promise. So a worker that joins one keeps its place, as it does
/// while it waits on a channel.
///
/// ```
/// let (promise, answer) = corepool_std::promise();
/// std::thread::spawn(move || promise.set(42));
/// assert_eq!(answer.join()?, 42);
/// # Ok::<(), corepool_std::TaskError>(())
/// ```
#[doc(alias = "CompletableFuture", alias = "complete", alias = "oneshot")]
pub fn promise<T: Send + 'static>() -> (Promise<T>, TaskHandle<T>) {
    Promise::new()
}

/// Gives the values of all tasks in order. The first error ends the wait, and cancels the rest.
///
/// ```
/// let pool = corepool_std::executors::fixed(2)?;
/// let squares: Result<Vec<_>, _> = (1..=3).map(|n| pool.submit(move || n * n)).collect();
/// assert_eq!(corepool_std::when_all(squares?).join()?, [1, 4, 9]);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
///
/// # Panics
///
/// If the result of one of the handles has been taken.
#[doc(alias = "allOf")]
pub fn when_all<T: Send + 'static>(
    handles: impl IntoIterator<Item = TaskHandle<T>>,
) -> TaskHandle<Vec<T>> {
    corepool::service::when_all(handles)
}

/// Gives the first value, and cancels the other tasks. If all fail, it gives the last error. With no
/// tasks it is cancelled.
///
/// ```
/// let pool = corepool_std::executors::fixed(2)?;
/// let (_silent_mirror, never) = corepool_std::promise();
/// assert_eq!(corepool_std::when_any([never, pool.submit(|| 42)?]).join()?, 42);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
///
/// # Panics
///
/// If the result of one of the handles has been taken.
#[doc(alias = "anyOf")]
pub fn when_any<T: Send + 'static>(
    handles: impl IntoIterator<Item = TaskHandle<T>>,
) -> TaskHandle<T> {
    corepool::service::when_any(handles)
}
