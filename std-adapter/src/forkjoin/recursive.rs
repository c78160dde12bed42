//! Work that divides itself, as a type instead of a closure.

use super::common::in_some_pool;
use super::{Fork, ForkContext, ForkJoinPool, ForkScope};
use crate::{SubmitError, TaskHandle};

/// Work that divides itself, and has a result.
///
/// ```
/// use corepool_std::{ForkContext, ForkJoinPool, RecursiveTask};
///
/// struct Sum<'a>(&'a [u64]);
///
/// impl RecursiveTask for Sum<'_> {
///     type Output = u64;
///
///     fn compute(self, cx: &ForkContext) -> u64 {
///         if self.0.len() <= 4 {
///             return self.0.iter().sum();
///         }
///         let quarters = self.0.chunks(self.0.len().div_ceil(4)).map(Sum);
///         Self::invoke_all(cx, quarters).into_iter().sum()
///     }
/// }
///
/// let numbers: Vec<u64> = (1..=100).collect();
/// assert_eq!(Sum(&numbers).invoke_in(&ForkJoinPool::new(2)?), 5050);
/// # Ok::<(), corepool_std::BuildError>(())
/// ```
pub trait RecursiveTask: Send + Sized {
    /// The result.
    type Output: Send;

    /// Does the work, on the worker of `cx`.
    fn compute(self, cx: &ForkContext) -> Self::Output;

    /// Computes all `tasks` in parallel, and returns their results in order.
    ///
    /// # Panics
    ///
    /// If a task does, once all have ended.
    #[doc(alias = "invokeAll")]
    fn invoke_all(cx: &ForkContext, tasks: impl IntoIterator<Item = Self>) -> Vec<Self::Output> {
        let mut places: Vec<_> = tasks.into_iter().map(|task| (Some(task), None)).collect();
        cx.split_for_each(&mut places[..], 1, |cx, piece| {
            for (task, output) in piece {
                *output = task.take().map(|task| task.compute(cx));
            }
        });
        places.into_iter().filter_map(|(_, output)| output).collect()
    }

    /// Offers the task to the pool of `scope`.
    fn fork<'scope>(self, scope: &'scope ForkScope<'scope, '_>) -> Fork<'scope, Self::Output>
    where
        Self: 'scope,
    {
        scope.fork(|cx| self.compute(cx))
    }

    /// Computes the task in the pool that the caller works in, or else the common pool.
    fn invoke(self) -> Self::Output {
        in_some_pool(|cx| self.compute(cx))
    }

    /// Computes the task in `pool`, as [`ForkJoinPool::invoke`] does.
    fn invoke_in(self, pool: &ForkJoinPool) -> Self::Output {
        pool.invoke(|cx| self.compute(cx))
    }

    /// Gives the task to `pool` without waiting for it, as [`ForkJoinPool::submit`] does.
    ///
    /// # Errors
    ///
    /// The task, if the pool is shut down, or has no worker and cannot start one.
    fn submit_to(
        self,
        pool: &ForkJoinPool,
    ) -> Result<TaskHandle<Self::Output>, SubmitError<Self::Output>>
    where
        Self: 'static,
    {
        pool.submit(|| self.invoke())
    }
}

/// Work that divides itself, and has no result. Its methods are those of [`RecursiveTask`].
///
/// ```
/// use corepool_std::{ForkContext, RecursiveAction};
///
/// struct Double<'a>(&'a mut [u32]);
///
/// impl RecursiveAction for Double<'_> {
///     fn compute(self, cx: &ForkContext) {
///         if self.0.len() <= 2 {
///             return self.0.iter_mut().for_each(|number| *number *= 2);
///         }
///         let (left, right) = self.0.split_at_mut(self.0.len() / 2);
///         Self::invoke_all(cx, [Double(left), Double(right)]);
///     }
/// }
///
/// let mut numbers = [1, 2, 3, 4, 5];
/// Double(&mut numbers).invoke();
/// assert_eq!(numbers, [2, 4, 6, 8, 10]);
/// ```
pub trait RecursiveAction: Send + Sized {
    /// Does the work, on the worker of `cx`.
    fn compute(self, cx: &ForkContext);

    /// Computes all `actions` in parallel.
    ///
    /// # Panics
    ///
    /// If an action does, once all have ended.
    #[doc(alias = "invokeAll")]
    fn invoke_all(cx: &ForkContext, actions: impl IntoIterator<Item = Self>) {
        Action::invoke_all(cx, actions.into_iter().map(Action));
    }

    /// Offers the action to the pool of `scope`.
    fn fork<'scope>(self, scope: &'scope ForkScope<'scope, '_>) -> Fork<'scope, ()>
    where
        Self: 'scope,
    {
        Action(self).fork(scope)
    }

    /// Computes the action in the pool that the caller works in, or else the common pool.
    fn invoke(self) {
        Action(self).invoke();
    }

    /// Computes the action in `pool`.
    fn invoke_in(self, pool: &ForkJoinPool) {
        Action(self).invoke_in(pool);
    }

    /// Gives the action to `pool` without waiting for it.
    ///
    /// # Errors
    ///
    /// The action, if the pool is shut down, or has no worker and cannot start one.
    fn submit_to(self, pool: &ForkJoinPool) -> Result<TaskHandle<()>, SubmitError<()>>
    where
        Self: 'static,
    {
        Action(self).submit_to(pool)
    }
}

struct Action<A>(A);

impl<A: RecursiveAction> RecursiveTask for Action<A> {
    type Output = ();

    fn compute(self, cx: &ForkContext) {
        self.0.compute(cx);
    }
}
