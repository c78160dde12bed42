//! Stages: tasks that are made from the handles of other tasks.
//!
//! Each kind of stage is a [`Rule`]. `task/stage.rs` has the cell that they share.

use alloc::vec::Vec;
use core::iter;
use core::marker::PhantomData;
use core::time::Duration;

use crate::platform::Platform;
use crate::pool::{AsPool, PoolHandle};
use crate::schedule::AsScheduler;
use crate::task::{Canceller, Promise, Rule, TaskError, TaskHandle, new_stage};

/// # Stages
///
/// A stage holds no thread while it waits. Cancelling it cancels the tasks that it waits for. It
/// takes over [`cancel_on_drop`](Self::cancel_on_drop) from them. Each of these calls panics if it is
/// given a handle whose result has been taken.
impl<T: Send + 'static, P: Platform> TaskHandle<T, P> {
    /// Runs `task` on `pool` with this task's value. An error passes through without running it.
    ///
    /// A full pool or one that is draining still takes the stage. If the pool has terminated by the
    /// time that the value comes, or is stopping after `shutdown_now`, the stage is cancelled.
    ///
    /// ```
    /// let pool = corepool_std::executors::fixed(2)?;
    /// let text = pool.submit(|| 6 * 7)?.then(&pool, |answer| answer.to_string());
    /// assert_eq!(text.join()?, "42");
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    #[doc(alias = "thenApplyAsync", alias = "CompletableFuture")]
    #[inline]
    pub fn then<U: Send + 'static>(
        self,
        pool: &(impl AsPool<P> + ?Sized),
        task: impl FnOnce(T) -> U + Send + 'static,
    ) -> TaskHandle<U, P> {
        let run = move |result: Result<T, _>| task(result.expect("an error passes through"));
        self.continue_on::<_, _, false>(pool.as_pool_handle(), run)
    }

    /// Like [`then`](Self::then), but `task` runs for an error too.
    ///
    /// ```
    /// let pool = corepool_std::executors::fixed(2)?;
    /// let failed = pool.submit(|| -> u32 { panic!("no price") })?;
    /// assert_eq!(failed.on_complete(&pool, |price| price.unwrap_or(0)).join()?, 0);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    #[doc(alias = "handleAsync", alias = "exceptionally", alias = "whenComplete")]
    #[inline]
    pub fn on_complete<U: Send + 'static>(
        self,
        pool: &(impl AsPool<P> + ?Sized),
        task: impl FnOnce(Result<T, TaskError>) -> U + Send + 'static,
    ) -> TaskHandle<U, P> {
        self.continue_on::<_, _, true>(pool.as_pool_handle(), task)
    }

    #[inline]
    fn continue_on<F, U: Send + 'static, const TAKES_ERRORS: bool>(
        mut self,
        pool: &PoolHandle<P>,
        task: F,
    ) -> TaskHandle<U, P>
    where
        F: FnOnce(Result<T, TaskError>) -> U + Send + 'static,
    {
        let cancels_on_drop = self.become_input();
        let stage = match pool.engine().capture_context() {
            None => Then::<_, _, _, _, TAKES_ERRORS>::start(self, pool, task),
            Some(context) => {
                let task = |result| context.run::<P, U>(|| task(result));
                Then::<_, _, _, _, TAKES_ERRORS>::start(self, pool, task)
            }
        };
        stage.cancel_on_drop_if(cancels_on_drop)
    }

    /// Prepares the handle for a stage to own. Returns whether it would have cancelled on drop.
    #[inline]
    fn become_input(&mut self) -> bool {
        let cancels_on_drop = self.reset();
        if self.is_finished() && !self.task().is_finished() {
            // The task's pool is in the parent of this process, so it would never notify the stage.
            *self = Promise::new().1;
        }
        cancels_on_drop
    }

    /// Waits for both tasks. The first error ends the wait, and cancels the other task.
    ///
    /// ```
    /// let pool = corepool_std::executors::fixed(2)?;
    /// assert_eq!(pool.submit(|| 6)?.zip(pool.submit(|| "seven")?).join()?, (6, "seven"));
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    #[doc(alias = "thenCombine")]
    pub fn zip<U: Send + 'static>(mut self, mut other: TaskHandle<U, P>) -> TaskHandle<(T, U), P> {
        let cancels_on_drop = self.become_input() | other.become_input();
        new_stage(Zip(self, other), ()).cancel_on_drop_if(cancels_on_drop)
    }

    /// Gives this task's outcome if it comes within `timeout`. Otherwise it cancels the task, and
    /// ends with [`TaskError::TimedOut`] without waiting for it to stop.
    ///
    /// The deadline is a timer of `scheduler`, so it needs one of that pool's threads for a moment.
    /// If the scheduler refuses or cancels the timer, as it does when it is dropped, the deadline
    /// cannot be kept. The task and the stage are then cancelled.
    ///
    /// ```
    /// use corepool_std::{executors, sleep};
    /// use std::time::Duration;
    ///
    /// let (pool, timers) = (executors::fixed(2)?, executors::single_scheduled()?);
    /// let slow = pool.submit(|| sleep(Duration::from_secs(3600)))?;
    /// let error = slow.timeout(&timers, Duration::from_millis(5)).join().unwrap_err();
    /// assert!(error.is_timed_out());
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    #[doc(alias = "orTimeout")]
    #[must_use = "the new handle has the outcome"]
    pub fn timeout(
        mut self,
        scheduler: &(impl AsScheduler<P> + ?Sized),
        timeout: Duration,
    ) -> Self {
        let cancels_on_drop = self.become_input();
        if !self.is_finished() {
            self = scheduler.as_scheduling_handle().timed_stage(Timeout(self), timeout);
        }
        self.cancel_on_drop_if(cancels_on_drop)
    }
}

impl<T: Send + 'static, P: Platform> TaskHandle<TaskHandle<T, P>, P> {
    /// Waits for the task that this task returns.
    ///
    /// ```
    /// let pool = corepool_std::executors::fixed(2)?;
    /// let handle = pool.handle();
    /// let outer = pool.submit(move || handle.submit(|| 42).unwrap())?;
    /// assert_eq!(outer.flatten().join()?, 42);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    #[doc(alias = "thenCompose")]
    pub fn flatten(mut self) -> TaskHandle<T, P> {
        let cancels_on_drop = self.become_input();
        new_stage(Flatten::Outer(self), ()).cancel_on_drop_if(cancels_on_drop)
    }
}

/// Gives the values of all tasks in order. The first error ends the wait, and cancels the rest.
pub fn when_all<T: Send + 'static, P: Platform>(
    handles: impl IntoIterator<Item = TaskHandle<T, P>>,
) -> TaskHandle<Vec<T>, P> {
    let (inputs, cancels_on_drop) = collect_inputs(handles);
    if inputs.is_empty() {
        let (promise, handle) = Promise::new();
        promise.set(Vec::new());
        return handle;
    }
    new_stage(All(inputs), ()).cancel_on_drop_if(cancels_on_drop)
}

/// Gives the first value, and cancels the other tasks. If all fail, it gives the last error. With no
/// tasks it is cancelled.
pub fn when_any<T: Send + 'static, P: Platform>(
    handles: impl IntoIterator<Item = TaskHandle<T, P>>,
) -> TaskHandle<T, P> {
    let (inputs, cancels_on_drop) = collect_inputs(handles);
    if inputs.is_empty() {
        return Promise::new().1;
    }
    new_stage(Any(inputs), ()).cancel_on_drop_if(cancels_on_drop)
}

/// Also says whether any of the handles would cancel its task when dropped.
fn collect_inputs<T: Send + 'static, P: Platform>(
    handles: impl IntoIterator<Item = TaskHandle<T, P>>,
) -> (Vec<TaskHandle<T, P>>, bool) {
    let mut inputs = Vec::from_iter(handles);
    let cancels_on_drop = inputs.iter_mut().fold(false, |any, input| input.become_input() | any);
    (inputs, cancels_on_drop)
}

/// The error of an input that has failed.
fn take_error<T, P: Platform>(input: &mut TaskHandle<T, P>) -> TaskError {
    input.take_finished().err().expect("the input has failed")
}

struct Then<F, T, U, P: Platform, const TAKES_ERRORS: bool> {
    task: F,
    input: TaskHandle<T, P>,
    output: PhantomData<fn() -> U>,
}

impl<F, T, U, P: Platform, const TAKES_ERRORS: bool> Then<F, T, U, P, TAKES_ERRORS>
where
    F: FnOnce(Result<T, TaskError>) -> U + Send + 'static,
    T: 'static,
    U: Send + 'static,
{
    #[inline]
    fn start(input: TaskHandle<T, P>, pool: &PoolHandle<P>, task: F) -> TaskHandle<U, P> {
        new_stage(Self { task, input, output: PhantomData }, pool.clone())
    }
}

// SAFETY: the one input is the handle in `input`.
unsafe impl<F, T, U, P, const TAKES_ERRORS: bool> Rule<P> for Then<F, T, U, P, TAKES_ERRORS>
where
    F: FnOnce(Result<T, TaskError>) -> U + Send + 'static,
    T: 'static,
    U: Send + 'static,
    P: Platform,
{
    type Output = U;

    const HAS_ONE_INPUT: bool = true;

    fn inputs(&self) -> impl DoubleEndedIterator<Item = &Canceller<P>> {
        iter::once(self.input.task())
    }

    fn needs_pool(has_value: bool) -> bool {
        has_value || TAKES_ERRORS
    }

    #[inline]
    fn run(self) -> U {
        let Self { task, mut input, .. } = self;
        let result = input.take_finished();
        drop(input);
        task(result)
    }

    fn finish(&mut self, _last: &Canceller<P>) -> Result<U, TaskError> {
        Err(take_error(&mut self.input))
    }
}

enum Flatten<T, P: Platform> {
    Outer(TaskHandle<TaskHandle<T, P>, P>),
    Inner(TaskHandle<T, P>),
}

// SAFETY: the one input is the variant's handle, and only `advance` changes the variant.
unsafe impl<T: Send + 'static, P: Platform> Rule<P> for Flatten<T, P> {
    type Output = T;

    const HAS_ONE_INPUT: bool = true;
    const ADVANCES: bool = true;

    fn inputs(&self) -> impl DoubleEndedIterator<Item = &Canceller<P>> {
        iter::once(match self {
            Self::Outer(outer) => outer.task(),
            Self::Inner(inner) => inner.task(),
        })
    }

    fn can_advance(&self) -> bool {
        matches!(self, Self::Outer(_))
    }

    fn advance(&mut self) -> bool {
        let Self::Outer(outer) = self else { return false };
        let mut inner = outer.take_finished().expect("the input has a value");
        if inner.has_taken_result() {
            // No caller is here to panic in, so such a handle counts as cancelled.
            inner = Promise::new().1;
        }
        inner.become_input();
        *self = Self::Inner(inner);
        true
    }

    fn finish(&mut self, _last: &Canceller<P>) -> Result<T, TaskError> {
        match self {
            Self::Outer(outer) => Err(take_error(outer)),
            Self::Inner(inner) => inner.take_finished(),
        }
    }
}

struct Zip<A, B, P: Platform>(TaskHandle<A, P>, TaskHandle<B, P>);

// SAFETY: the inputs are its two handles.
unsafe impl<A: Send + 'static, B: Send + 'static, P: Platform> Rule<P> for Zip<A, B, P> {
    type Output = (A, B);

    fn inputs(&self) -> impl DoubleEndedIterator<Item = &Canceller<P>> {
        [self.0.task(), self.1.task()].into_iter()
    }

    fn is_decided_by(has_value: bool) -> bool {
        !has_value
    }

    fn finish(&mut self, last: &Canceller<P>) -> Result<(A, B), TaskError> {
        if !last.has_value() && last.is_same_task(self.1.task()) {
            return Err(take_error(&mut self.1));
        }
        Ok((self.0.take_finished()?, self.1.take_finished()?))
    }
}

struct Timeout<T, P: Platform>(TaskHandle<T, P>);

// SAFETY: the one input is its handle.
unsafe impl<T: Send + 'static, P: Platform> Rule<P> for Timeout<T, P> {
    type Output = T;

    const HAS_ONE_INPUT: bool = true;

    fn inputs(&self) -> impl DoubleEndedIterator<Item = &Canceller<P>> {
        iter::once(self.0.task())
    }

    // The input races with the deadline.
    fn is_decided_by(_has_value: bool) -> bool {
        true
    }

    fn finish(&mut self, _last: &Canceller<P>) -> Result<T, TaskError> {
        if self.0.is_finished() { self.0.take_finished() } else { Err(TaskError::TimedOut) }
    }
}

/// The handle of `task`, which is one of `inputs`.
fn find<'a, T, P: Platform>(
    inputs: &'a mut [TaskHandle<T, P>],
    task: &Canceller<P>,
) -> &'a mut TaskHandle<T, P> {
    inputs.iter_mut().find(|input| input.task().is_same_task(task)).expect("it is an input")
}

struct All<T, P: Platform>(Vec<TaskHandle<T, P>>);

// SAFETY: the inputs are its handles, of which `when_all` gives it at least one.
unsafe impl<T: Send + 'static, P: Platform> Rule<P> for All<T, P> {
    type Output = Vec<T>;

    fn inputs(&self) -> impl DoubleEndedIterator<Item = &Canceller<P>> {
        self.0.iter().map(TaskHandle::task)
    }

    fn is_decided_by(has_value: bool) -> bool {
        !has_value
    }

    fn finish(&mut self, last: &Canceller<P>) -> Result<Vec<T>, TaskError> {
        if !last.has_value() {
            return Err(take_error(find(&mut self.0, last)));
        }
        let mut values = Vec::with_capacity(self.0.len());
        for mut input in self.0.drain(..) {
            values.push(input.take_finished()?);
        }
        Ok(values)
    }
}

struct Any<T, P: Platform>(Vec<TaskHandle<T, P>>);

// SAFETY: the inputs are its handles, of which `when_any` gives it at least one.
unsafe impl<T: Send + 'static, P: Platform> Rule<P> for Any<T, P> {
    type Output = T;

    fn inputs(&self) -> impl DoubleEndedIterator<Item = &Canceller<P>> {
        self.0.iter().map(TaskHandle::task)
    }

    fn is_decided_by(has_value: bool) -> bool {
        has_value
    }

    fn finish(&mut self, last: &Canceller<P>) -> Result<T, TaskError> {
        find(&mut self.0, last).take_finished()
    }
}
