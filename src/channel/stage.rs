//! [`PipelineStage`]: applies a function to each item of a channel, on a pool.
//!
//! Here a *stage* is a step of a pipeline, and not the kind of task that `then` makes.
//!
//! A stage has no thread. It is a listener on its input and its output, and its tasks report to it
//! when they end. Each of these *events* makes the thread that caused it call [`Driver::advance`],
//! which delivers results and submits a task for each item that there is room for.
//!
//! An item is *in flight* from when it leaves the input until its result leaves the output. The
//! *window* is the items in flight whose results have not reached the output.
//!
//! # Why no event is missed
//!
//! Each event adds one to `events`. The thread that finds 0 there advances the stage, and then
//! subtracts the count that it had seen before. It repeats that until the count is 0. So one thread
//! at a time has the driver, none waits for it, and a whole `advance` follows each event.
//!
//! The wakers in the two channels keep the stage alive. It ends, and removes them, when the input is
//! disconnected and the window is empty, or when the output is disconnected.

use alloc::collections::BTreeMap;
use alloc::sync::Arc;
use alloc::task::Wake;
use alloc::vec::Vec;
use core::mem;
use core::task::{Poll, Waker};

use super::flavor::Channel;
use super::pipeline::Pipeline;
use super::receiver::Receiver;
use super::sender::Sender;
use crate::platform::{Lock, Platform, contain};
use crate::pool::AsPool;
use crate::pool::PoolHandle;
use crate::queue::BlockingQueue;
use crate::sync::{AtomicUsize, Relaxed};
use crate::task::{self, BoxAlloc, Canceller, TaskError};
use crate::wait::QueueListener;

/// The settings of a pipeline stage: a pool, a bound, and whether results keep their order.
///
/// Each item becomes one task. The stage holds no thread while it waits, so any number of stages
/// can share a pool of one thread. Its tasks are never refused for lack of room in the pool.
///
/// | When | Then |
/// |---|---|
/// | The input ends | The output ends after the last result. |
/// | Every receiver of the output is dropped | The stage cancels its tasks and drops its input, which fails the senders. |
/// | The function panics, or the pool drops a task | That item's result is an error, and the stage goes on. |
/// | The pool has shut down | The next item's result is an error, and the stage drops its input. |
pub struct PipelineStage<P: Platform> {
    pool: PoolHandle<P>,
    in_flight: usize,
    is_ordered: bool,
}

opaque_debug!(PipelineStage<P> where [P: Platform]);

impl<P: Platform> Clone for PipelineStage<P> {
    fn clone(&self) -> Self {
        Self { pool: self.pool.clone(), ..*self }
    }
}

impl<P: Platform> PipelineStage<P> {
    /// A stage whose results come in the order of its items. At most `in_flight` items have left
    /// the input while their results have not been received.
    ///
    /// # Panics
    ///
    /// If `in_flight` is zero.
    #[track_caller]
    pub fn ordered(pool: &impl AsPool<P>, in_flight: usize) -> Self {
        assert!(in_flight > 0, "in_flight: 0 would map nothing; use at least 1");
        Self { pool: pool.as_pool_handle().clone(), in_flight, is_ordered: true }
    }

    /// Like [`ordered`](Self::ordered), but each result comes as soon as it is ready.
    ///
    /// # Panics
    ///
    /// If `in_flight` is zero.
    #[track_caller]
    pub fn unordered(pool: &impl AsPool<P>, in_flight: usize) -> Self {
        Self { is_ordered: false, ..Self::ordered(pool, in_flight) }
    }

    /// Starts to apply `function` to each item of `input`, and returns a receiver of the results.
    ///
    /// ```
    /// use corepool_std::channel::{self, PipelineStage};
    ///
    /// let pool = corepool_std::executors::fixed(2)?;
    /// let (sender, numbers) = channel::bounded(4);
    /// let squares = PipelineStage::ordered(&pool, 8).map(numbers, |n: u32| n * n);
    /// std::thread::spawn(move || sender.send_all(1..=3));
    /// assert_eq!(squares.iter().collect::<Result<Vec<_>, _>>()?, [1, 4, 9]);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    #[must_use = "dropping the receiver stops the stage"]
    pub fn map<T: Send + 'static, U: Send + 'static>(
        &self,
        input: Receiver<T, P>,
        function: impl Fn(T) -> U + Send + Sync + 'static,
    ) -> Receiver<Result<U, TaskError>, P> {
        self.try_map(input, move |item| Ok(function(item)))
    }

    /// [`map`](Self::map) for a function that can fail. A [`TaskError`] becomes an `E` too.
    #[must_use = "dropping the receiver stops the stage"]
    pub fn try_map<T, U, E>(
        &self,
        input: Receiver<T, P>,
        function: impl Fn(T) -> Result<U, E> + Send + Sync + 'static,
    ) -> Receiver<Result<U, E>, P>
    where
        T: Send + 'static,
        U: Send + 'static,
        E: From<TaskError> + Send + 'static,
    {
        // The bound is kept by counting, so a large one allocates nothing.
        let [output, results] = Channel::unbounded();
        let pipeline = input.0.pipeline().join(None);
        output.pipeline().join(Some(Arc::clone(&pipeline)));
        let driver = Driver {
            settings: self.clone(),
            pipeline,
            input: Some(input),
            input_listener: QueueListener::default(),
            output: Sender(output),
            output_listener: QueueListener::default(),
            window: BTreeMap::new(),
            next_number: 0,
        };
        let stage = RunningStage {
            function,
            events: AtomicUsize::new(0),
            ended: Lock::new(Vec::new()),
            driver: Lock::new(Some(driver)),
        };
        let results = Receiver(results);
        let stage = Arc::new(stage);
        // A waker needs a plain `Arc`, whose order loom cannot see. It would take the drop for a race.
        #[cfg(corepool_loom)]
        mem::forget(Arc::clone(&stage));
        stage.wake();
        results
    }

    /// [`try_map`](Self::try_map) for the results of an earlier stage. An error passes through
    /// without a call of `function`.
    #[must_use = "dropping the receiver stops the stage"]
    pub fn and_then<T, U, E>(
        &self,
        input: Receiver<Result<T, E>, P>,
        function: impl Fn(T) -> Result<U, E> + Send + Sync + 'static,
    ) -> Receiver<Result<U, E>, P>
    where
        T: Send + 'static,
        U: Send + 'static,
        E: From<TaskError> + Send + 'static,
    {
        self.try_map(input, move |item| item.and_then(&function))
    }
}

/// What a stage sends: a `Result` whose error can hold a [`TaskError`].
trait Output: Send + 'static {
    fn failed(error: TaskError) -> Self;
}

impl<U: Send + 'static, E: From<TaskError> + Send + 'static> Output for Result<U, E> {
    fn failed(error: TaskError) -> Self {
        Err(error.into())
    }
}

/// An item's number, and how its task ended.
type Outcome<U> = (u64, Result<U, TaskError>);

/// A running stage, which its tasks and its two wakers share.
struct RunningStage<T, U, F, P: Platform> {
    function: F,
    /// How many events no `advance` has followed yet.
    events: AtomicUsize,
    /// The outcomes of tasks that the driver has not yet seen.
    ended: Lock<Vec<Outcome<U>>, P>,
    /// It is `None` while a thread advances the stage, and once the stage has ended.
    driver: Lock<Option<Driver<T, U, P>>, P>,
}

impl<T, U, F, P> Wake for RunningStage<T, U, F, P>
where
    T: Send + 'static,
    U: Output,
    F: Fn(T) -> U + Send + Sync + 'static,
    P: Platform,
{
    fn wake(self: Arc<Self>) {
        self.wake_by_ref();
    }

    fn wake_by_ref(self: &Arc<Self>) {
        // Relaxed, both: each event follows a turn of a lock that `advance` takes too, that of `ended` or
        // of a channel's listeners. The subtraction has read the event, so the next turn is a later one.
        if self.events.fetch_add(1, Relaxed) > 0 {
            return;
        }
        let mut seen = 1;
        while seen > 0 {
            if let Some(mut driver) = self.driver.with(Option::take) {
                // The only user code here is an error's conversion. Its panic ends the stage.
                contain::<P>(move || {
                    if driver.advance(self) {
                        self.driver.with(|slot| *slot = Some(driver));
                    }
                });
            }
            seen = self.events.fetch_sub(seen, Relaxed) - seen;
        }
    }
}

/// Gives a task's outcome to its stage when it is dropped, whether or not the task has run.
struct Report<T, U, F, P: Platform>
where
    RunningStage<T, U, F, P>: Wake,
{
    stage: Arc<RunningStage<T, U, F, P>>,
    number: u64,
    outcome: Result<U, TaskError>,
}

impl<T, U, F, P: Platform> Drop for Report<T, U, F, P>
where
    RunningStage<T, U, F, P>: Wake,
{
    fn drop(&mut self) {
        let outcome = mem::replace(&mut self.outcome, Err(TaskError::Cancelled));
        self.stage.ended.with(|ended| ended.push((self.number, outcome)));
        self.stage.wake_by_ref();
    }
}

/// One item of the window.
enum Entry<U, P: Platform> {
    Submitted(Canceller<P>),
    /// The result waits for those of earlier items.
    Ended(U),
}

/// The state of a stage that only the advancing thread uses. Dropping it ends the stage.
struct Driver<T, U, P: Platform> {
    settings: PipelineStage<P>,
    pipeline: Arc<Pipeline<P>>,
    /// `None` once no more items will be read.
    input: Option<Receiver<T, P>>,
    /// It is registered only while there is room, so it never uses up another receiver's wake-up.
    input_listener: QueueListener,
    output: Sender<U, P>,
    /// It is woken when a result is received, and when the output is disconnected.
    output_listener: QueueListener,
    window: BTreeMap<u64, Entry<U, P>>,
    next_number: u64,
}

impl<T: Send + 'static, U: Output, P: Platform> Driver<T, U, P> {
    /// Does all that can be done now. Returns false if the stage has ended.
    fn advance<F: Fn(T) -> U + Send + Sync + 'static>(
        &mut self,
        stage: &Arc<RunningStage<T, U, F, P>>,
    ) -> bool {
        let waker = Waker::from(Arc::clone(stage));
        if let Some(not_full) = self.output.0.not_full() {
            self.output_listener.register(not_full, &waker);
        }
        while !self.output.is_disconnected() {
            for (number, outcome) in stage.ended.with(mem::take) {
                self.deliver(number, outcome.unwrap_or_else(U::failed));
            }
            let Some(input) = &self.input else { return !self.window.is_empty() };
            if self.window.len() + self.output.len() >= self.settings.in_flight {
                return true;
            }
            match input.0.poll_recv(&mut self.input_listener, &waker) {
                Poll::Ready(Ok(item)) => self.submit(stage, item),
                Poll::Ready(Err(_)) => self.drop_input(),
                Poll::Pending => return true,
            }
        }
        false
    }

    /// Sends `result` to the output, unless it must wait for earlier ones.
    fn deliver(&mut self, number: u64, result: U) {
        // The output has no bound, so it refuses a result only if nobody can receive it.
        let send = |result| drop(self.output.0.offer(result));
        if !self.settings.is_ordered {
            self.window.remove(&number);
            return send(result);
        }
        self.window.insert(number, Entry::Ended(result));
        while let Some(first) = self.window.first_entry()
            && matches!(first.get(), Entry::Ended(_))
            && let Entry::Ended(result) = first.remove()
        {
            send(result);
        }
    }

    /// Submits a task for `item`. This neither waits nor runs the task, since the calling thread
    /// may be in `try_send`, or in the poll of a future.
    fn submit<F: Fn(T) -> U + Send + Sync + 'static>(
        &mut self,
        stage: &Arc<RunningStage<T, U, F, P>>,
        item: T,
    ) {
        let number = self.next_number;
        self.next_number += 1;
        let report =
            Report { stage: Arc::clone(stage), number, outcome: Err(TaskError::Cancelled) };
        let run = move || {
            let mut report = report;
            let outcome = crate::platform::Context::catch_task_panic::<P, _>(|| {
                (report.stage.function)(item)
            });
            report.outcome = outcome.map_err(TaskError::Panicked);
        };
        let pool = &self.settings.pool;
        let (job, handle) = task::new_in(BoxAlloc, run, pool.engine().pool_id());
        self.window.insert(number, Entry::Submitted(handle.canceller()));
        let mut job = Some(job);
        match pool.admit_past_capacity(&mut job) {
            Ok(()) => self.pipeline.list(handle.canceller()),
            // Dropping the job reports it as cancelled. Every later one would be refused too.
            Err(_) => self.drop_input(),
        }
    }
}

impl<T, U, P: Platform> Driver<T, U, P> {
    fn drop_input(&mut self) {
        if let Some(input) = self.input.take() {
            input.0.stop_recv(&mut self.input_listener);
            // This may drop the items of the input, whose destructors may panic.
            contain::<P>(|| drop(input));
        }
    }
}

impl<T, U, P: Platform> Drop for Driver<T, U, P> {
    fn drop(&mut self) {
        self.drop_input();
        if let Some(not_full) = self.output.0.not_full() {
            self.output_listener.stop(not_full, || false);
        }
        // Cancel the newest first. Otherwise a worker whose task stops could start a later one.
        for entry in self.window.values().rev() {
            if let Entry::Submitted(task) = entry {
                task.cancel();
            }
        }
    }
}
