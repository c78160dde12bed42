//! An ordered parallel map over an iterator.
//!
//! The *consumer* is the thread that iterates a [`Map`]. The *window* is the items that it has read
//! and whose results it has not yielded. A *batch* is consecutive items that one task processes, and
//! a [`BatchOutcome`] is that task's result. [`Pending`] is one part of the window.
//!
//! Submitting a task costs more than a quick item does. So each batch measures its own time, and the
//! consumer makes later batches larger while the items are quick. It submits a batch with its first
//! item and fills it afterwards, so no item waits for the input. It reads no input while the oldest
//! batch has results.
//!
//! Slow items may follow quick ones. A consumer that has waited for [`STOP_AFTER`] therefore increments
//! `stop_requests`. Each batch that has run for [`MAX_BATCH_TIME`] then stops after its current item,
//! and the consumer submits the remaining items again in smaller batches. A batch that only waited long
//! in the queue does not stop. If it did, a busy pool would process just one item each time that a
//! batch passed through its queue. The consumer reads no input until it has collected every batch that
//! may have stopped, because that input could block. A consumer that is blocked in its input asks for
//! nothing, so the items of a batch then wait for a slow one before them.

mod batch;

use alloc::collections::VecDeque;
use alloc::sync::Arc;
use alloc::vec::{self, Vec};
use core::iter::{Fuse, FusedIterator};
use core::time::Duration;

use self::batch::{Reader, batch};
use super::executor::{Dispatcher, help};
use crate::platform::{self, Clock, Context, Panic, PanicHandler, Platform};
use crate::pool::{Reason, Rejected};
use crate::sync::{AtomicUsize, Padded, Relaxed, Skips, prefetch};
use crate::task::{Canceller, TaskError, TaskHandle};
use crate::wait::Wait;

/// The target time of a batch. It is much more than the cost of waking the consumer, and much
/// less than a time slice.
const BATCH_TIME: Duration = Duration::from_micros(400);
/// After a stop request, a batch stops once it has run for this long.
const MAX_BATCH_TIME: Duration = BATCH_TIME.saturating_mul(2);
/// How long the consumer waits for one batch before it asks all batches to stop.
const STOP_AFTER: Duration = Duration::from_millis(1);
/// A batch is small enough that the window holds this many for each core.
const BATCHES_PER_CORE: usize = 2;

struct MapShared<F> {
    function: F,
    /// How often the consumer has asked the batches to stop. Every access is Relaxed: a batch that
    /// reads an old value only processes more items before it stops.
    stop_requests: AtomicUsize,
    panic_handler: PanicHandler,
}

/// The result of a batch: its values, then a panic if there was one, then the unprocessed items.
struct BatchOutcome<A, T, P: Platform> {
    values: Vec<T>,
    panic: Option<UnreportedPanic<P>>,
    rest: Reader<A, P>,
    time: Duration,
}

type BatchTask<A, T, P> = TaskHandle<BatchOutcome<A, T, P>, P>;

/// A panic that goes to the pool's panic handler on drop, unless the consumer has taken it.
struct UnreportedPanic<P: Platform>(
    Option<Panic>,
    PanicHandler,
    core::marker::PhantomData<fn() -> P>,
);

impl<P: Platform> Drop for UnreportedPanic<P> {
    fn drop(&mut self) {
        if let Some(panic) = self.0.take() {
            self.1.report::<P>(panic);
        }
    }
}

impl<F> MapShared<F> {
    fn run<A, T, P: Platform>(
        &self,
        mut items: Reader<A, P>,
        stop_requests: usize,
    ) -> BatchOutcome<A, T, P>
    where
        F: Fn(A) -> T,
    {
        items.wait_for_items();
        let (mut values, start) = (Vec::with_capacity(items.len()), platform::now::<P>());
        let elapsed = || platform::now::<P>().saturating_duration_since(start);
        let must_stop = || elapsed() >= MAX_BATCH_TIME || Context::is_cancelled::<P>();
        let outcome = Context::catch_task_panic::<P, _>(|| {
            items.any(|item| {
                // Fetching the next results' memory early keeps `push` from waiting for it.
                prefetch::ahead(values.spare_capacity_mut(), 0, 1);
                values.push((self.function)(item));
                self.stop_requests.load(Relaxed) != stop_requests && must_stop()
            })
        });
        let time = elapsed();
        let unreported =
            |panic| UnreportedPanic(Some(panic), self.panic_handler.clone(), <_>::default());
        BatchOutcome { values, panic: outcome.err().map(unreported), rest: items, time }
    }
}

/// Consecutive items whose results have not been yielded.
enum Pending<A, T, P: Platform> {
    Batch { items: usize, task: BatchTask<A, T, P> },
    Panicked(UnreportedPanic<P>),
    NeverRan { items: usize, was_discarded: bool },
}

/// The results of a function that an executor applies to each item, in the order of the items.
///
/// Dropping it cancels the items that it has submitted.
#[must_use = "iterators are lazy, and do nothing unless consumed"]
pub struct Map<'a, I: Iterator, F, T, P: Platform> {
    executor: Dispatcher<'a, P>,
    source: Fuse<I>,
    /// An item that was read for a batch that had closed. It begins the next one.
    late_item: Option<I::Item>,
    shared: Arc<Padded<MapShared<F>>>,
    /// The results to yield next. The results of `pending` follow them.
    values: vec::IntoIter<T>,
    pending: VecDeque<Pending<I::Item, T, P>>,
    /// How many more items `pending` may hold.
    free_window: usize,
    batch_size: usize,
    largest_batch: usize,
    /// How many batches in `pending` have more than one item, and so can stop early.
    stoppable_batches: usize,
    /// Whether there has been a stop request since that count was last zero.
    has_asked_to_stop: bool,
    /// Which batches hold a single item, so that their task does not spin for more. That spin is in vain
    /// if the input is slow, or if the executor runs a job inside its submission.
    single_batches: Skips,
}

opaque_debug!(Map<'_, I, F, T, P> where [I: Iterator, F, T, P: Platform]);

impl<'a, I, F, T, P> Map<'a, I, F, T, P>
where
    I: Iterator<Item: Send + 'static>,
    F: Fn(I::Item) -> T + Send + Sync + 'static,
    T: Send + 'static,
    P: Platform,
{
    /// Reads at most `in_flight` items ahead of the results that it has yielded.
    ///
    /// # Panics
    ///
    /// If `in_flight` is zero.
    #[track_caller]
    pub fn new(executor: Dispatcher<'a, P>, items: I, in_flight: usize, function: F) -> Self {
        assert!(in_flight > 0, "in_flight: 0 would map nothing; use at least 1");
        let panic_handler = executor.pool_id().link.panic_handler();
        let shared = MapShared { function, stop_requests: AtomicUsize::new(0), panic_handler };
        let batches = BATCHES_PER_CORE * platform::cores::<P>().max(1);
        Self {
            executor,
            source: items.fuse(),
            late_item: None,
            shared: Arc::new(Padded::new(shared)),
            values: Vec::new().into_iter(),
            pending: VecDeque::new(),
            free_window: in_flight,
            batch_size: 1,
            stoppable_batches: 0,
            has_asked_to_stop: false,
            single_batches: Skips::default(),
            largest_batch: if P::Clock::EXISTS { (in_flight / batches).max(1) } else { 1 },
        }
    }

    /// Returns the next result when `values` is empty.
    #[inline(never)]
    fn advance(&mut self) -> Option<Result<T, TaskError>> {
        loop {
            self.read_ahead();
            match self.pending.pop_front()? {
                Pending::Batch { items, task } => self.collect(items, task),
                Pending::Panicked(mut panic) => {
                    self.free_window += 1;
                    return panic.0.take().map(|panic| Err(TaskError::Panicked(panic)));
                }
                Pending::NeverRan { items, was_discarded } => {
                    self.free_window += 1;
                    if items > 1 {
                        self.pending
                            .push_front(Pending::NeverRan { items: items - 1, was_discarded });
                    }
                    let why =
                        if was_discarded { TaskError::Discarded } else { TaskError::Cancelled };
                    return Some(Err(why));
                }
            }
            if let Some(value) = self.values.next() {
                return Some(Ok(value));
            }
        }
    }

    fn read_ahead(&mut self) {
        self.has_asked_to_stop &= self.stoppable_batches > 0;
        if self.has_asked_to_stop {
            return;
        }
        // A batch that returns a late item was not full, so the window has room for that item.
        while self.free_window >= self.batch_size || self.late_item.is_some() {
            let (oldest, is_ready) = match self.pending.front() {
                Some(Pending::Batch { task, .. }) => (Some(task.task()), false),
                other => (None, other.is_some()),
            };
            let has_results = move || is_ready || oldest.is_some_and(Canceller::is_finished);
            let source = &mut self.source;
            let mut next = move || if has_results() { None } else { source.next() };
            let Some(first) = self.late_item.take().or_else(&mut next) else { return };
            let capacity =
                if self.single_batches.take() { 1 } else { self.batch_size.min(self.free_window) };
            let (mut writer, reader) = batch(first, capacity);
            let task = Self::submit(&self.executor, &self.shared, reader);
            // If the source panics, the results of the items before that must still be yielded.
            let filled = P::catch_panic(|| writer.fill(next));
            let items;
            let was_closed = writer.is_closed();
            (items, self.late_item) = writer.finish();
            self.free_window -= items;
            self.stoppable_batches += usize::from(items > 1);
            self.pending.push_back(Pending::Batch { items, task });
            if capacity > 1 {
                self.adapt_to_input(items, was_closed && items < capacity);
            }
            filled.unwrap_or_else(|panic| P::resume_panic(panic));
        }
    }

    /// Adapts later batches to one that got `items` items, and perhaps closed before it was full.
    fn adapt_to_input(&mut self, items: usize, has_closed_early: bool) {
        if has_closed_early {
            // The window counts items, so empty slots would take memory without limit. The size only
            // halves, because one preemption of the consumer can close a batch too.
            self.batch_size = self.batch_size.min(2 * items).max(self.batch_size / 2);
        }
        self.single_batches = match has_closed_early && items == 1 {
            true => self.single_batches.after_failed_spin(),
            false => Skips::default(),
        };
    }

    /// Submits the next items of a batch that has stopped early.
    fn resubmit(&mut self, rest: &mut Reader<I::Item, P>) -> Option<Pending<I::Item, T, P>> {
        let capacity = self.batch_size.min(rest.len());
        let (mut writer, reader) = batch(rest.next()?, capacity);
        writer.fill(|| rest.next());
        let (items, _) = writer.finish();
        self.stoppable_batches += usize::from(items > 1);
        Some(Pending::Batch { items, task: Self::submit(&self.executor, &self.shared, reader) })
    }

    fn submit(
        executor: &Dispatcher<'_, P>,
        shared: &Arc<Padded<MapShared<F>>>,
        items: Reader<I::Item, P>,
    ) -> BatchTask<I::Item, T, P> {
        let shared = Arc::clone(shared);
        let stop_requests = shared.stop_requests.load(Relaxed);
        let (job, task) = executor.prepare(move || shared.run(items, stop_requests));
        let admitted = match &executor.pool {
            Some(pool) => pool.execute_within(job, Wait::forever),
            None => executor.dispatch(job, &Wait::forever()),
        };
        // An executor of the user's cannot be waited for, so the consumer then runs the batch itself.
        if let Some(job) =
            admitted.err().filter(|why| why.reason() == Reason::Saturated).map(Rejected::into_job)
        {
            job.run();
        }
        task
    }

    /// Waits for the oldest batch, and moves its values to `values`. Its panic and its unprocessed
    /// items go to the front of `pending`.
    fn collect(&mut self, items: usize, task: BatchTask<I::Item, T, P>) {
        self.stoppable_batches -= usize::from(items > 1);
        if !task.is_finished() && self.largest_batch > 1 {
            let mut has_asked = false;
            let deadline = platform::now::<P>().saturating_add(STOP_AFTER);
            let mut ask_if_slow = |wait: &Wait<'_, P>| {
                let is_late = || platform::now::<P>() >= deadline;
                if !has_asked && !task.task().sleep(&wait.with_alarm(deadline)) && is_late() {
                    has_asked = true;
                    self.shared.stop_requests.fetch_add(1, Relaxed);
                }
            };
            let wait = Wait::forever().uncancellable();
            help(task.task(), &wait, &|| false, &mut |wait| {
                ask_if_slow(wait);
                task.task().sleep(wait);
            });
            ask_if_slow(&wait);
            self.has_asked_to_stop |= has_asked;
        }
        let BatchOutcome { values, panic, mut rest, time } = match task.join() {
            Ok(report) => report,
            Err(why) => {
                let was_discarded = why.is_discarded();
                return self.pending.push_front(Pending::NeverRan { items, was_discarded });
            }
        };
        // SAFETY: a batch joins `pending` only after its writer has finished.
        unsafe { rest.take_rest() };
        self.resize_batches(items - rest.len(), time);
        let mut resubmitted = Vec::from_iter(panic.map(Pending::Panicked));
        resubmitted.extend(core::iter::from_fn(|| self.resubmit(&mut rest)));
        resubmitted.into_iter().rev().for_each(|entry| self.pending.push_front(entry));
        // This does not overfill the window, because `read_ahead` runs only when `values` is empty.
        self.free_window += values.len();
        self.values = values.into_iter();
    }

    /// Sets `batch_size` from a batch that processed `items` in `time`. The size at most doubles.
    fn resize_batches(&mut self, items: usize, time: Duration) {
        let fitting = (BATCH_TIME.as_nanos() * items as u128) / time.as_nanos().max(1);
        let limit = self.largest_batch.min(self.batch_size.saturating_mul(2));
        self.batch_size = fitting.clamp(1, limit as u128) as usize;
    }
}

impl<P: Platform> crate::pool::PoolHandle<P> {
    /// Applies `function` to each item in parallel, as a pool's `map` does. The iterator does not borrow
    /// this handle, so a function can return it.
    ///
    /// # Panics
    ///
    /// If `in_flight` is zero.
    #[track_caller]
    pub fn map<I, F, T>(
        &self,
        items: I,
        in_flight: usize,
        function: F,
    ) -> Map<'static, I::IntoIter, F, T, P>
    where
        I: IntoIterator<Item: Send + 'static>,
        F: Fn(I::Item) -> T + Send + Sync + 'static,
        T: Send + 'static,
    {
        let pool = self.clone();
        let executor = Dispatcher::new(Some(self.clone()), move |job| pool.execute_job(job));
        Map::new(executor, items.into_iter(), in_flight, function)
    }
}

impl<I, F, T, P> Iterator for Map<'_, I, F, T, P>
where
    I: Iterator<Item: Send + 'static>,
    F: Fn(I::Item) -> T + Send + Sync + 'static,
    T: Send + 'static,
    P: Platform,
{
    type Item = Result<T, TaskError>;

    #[inline]
    fn next(&mut self) -> Option<Self::Item> {
        match self.values.next() {
            Some(value) => Some(Ok(value)),
            None => self.advance(),
        }
    }
}

impl<I: Iterator, F, T, P: Platform> FusedIterator for Map<'_, I, F, T, P> where Self: Iterator {}

impl<I: Iterator, F, T, P: Platform> Drop for Map<'_, I, F, T, P> {
    fn drop(&mut self) {
        self.shared.stop_requests.fetch_add(1, Relaxed);
        // Cancel the newest first. Otherwise a worker whose task stops could start a later one.
        for entry in self.pending.iter().rev() {
            if let Pending::Batch { task, .. } = entry {
                task.cancel();
            }
        }
    }
}
