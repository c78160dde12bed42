//! An ordered parallel map over an iterator.
//!
//! A task for each item would cost more than a quick item does. So each task times itself, and items
//! that prove quick travel in batches. Slow items may follow quick ones: a consumer that has to wait
//! long *stop_requests* the batches. Those that are overrunning stop after their current item, and return
//! the rest to be spread. One that was merely queued for long goes on, or a busy pool would yield one
//! item for each trip through its queue.

use alloc::collections::VecDeque;
use alloc::sync::Arc;
use alloc::vec::{self, Vec};
use core::iter::{Fuse, FusedIterator};
use core::time::Duration;

use super::executor::Dispatcher;
use crate::platform::{self, Clock, Context, Panic, PanicHandler, Platform};
use crate::pool::{Reason, Rejected};
use crate::sync::{AtomicUsize, Padded, Relaxed};
use crate::task::{TaskError, TaskHandle};
use crate::wait::Wait;

/// How long a batch should run: long beside the cost of a task, and short beside a time slice.
const BATCH_TIME: Duration = Duration::from_micros(20);
/// A recalled batch stops once it has run for this long.
const MAX_BATCH_TIME: Duration = BATCH_TIME.saturating_mul(5);
/// How long the consumer waits for a batch before it stop_requests them all.
const STOP_AFTER: Duration = Duration::from_millis(1);
/// The window holds at least so many batches for each core.
const BATCHES_PER_CORE: usize = 2;

struct MapShared<F> {
    function: F,
    /// Relaxed throughout: a batch that misses a recall only runs one item more.
    stop_requests: AtomicUsize,
    panic_handler: PanicHandler,
}

/// What became of a batch: some values, then perhaps a panic, then the items that it did not reach.
struct BatchOutcome<A, T, P: Platform> {
    values: Vec<T>,
    panic: Option<UnreportedPanic<P>>,
    rest: vec::IntoIter<A>,
    time: Duration,
}

/// Goes to the pool's panic handler, unless the consumer takes it.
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
    fn run<A, T, P: Platform>(&self, items: Vec<A>, stop_requests: usize) -> BatchOutcome<A, T, P>
    where
        F: Fn(A) -> T,
    {
        let start = platform::now::<P>();
        let elapsed = || platform::now::<P>().saturating_duration_since(start);
        let must_stop = || elapsed() >= MAX_BATCH_TIME || Context::is_cancelled::<P>();
        let mut values = Vec::with_capacity(items.len());
        let mut rest = items.into_iter();
        let outcome = P::catch_panic(|| {
            for item in &mut rest {
                values.push((self.function)(item));
                if self.stop_requests.load(Relaxed) != stop_requests && must_stop() {
                    break;
                }
            }
        });
        let unreported =
            |panic| UnreportedPanic(Some(panic), self.panic_handler.clone(), <_>::default());
        BatchOutcome { values, panic: outcome.err().map(unreported), rest, time: elapsed() }
    }
}

/// Consecutive items whose results have not been yielded.
enum Pending<A, T, P: Platform> {
    Batch { items: usize, task: TaskHandle<BatchOutcome<A, T, P>, P> },
    Panicked(UnreportedPanic<P>),
    NeverRan { items: usize, was_discarded: bool },
}

/// The results of a function that an executor applies to each item, in the order of the items.
///
/// Dropping it cancels what is in flight.
#[must_use = "iterators are lazy, and do nothing unless consumed"]
pub struct Map<'a, I: Iterator, F, T, P: Platform> {
    executor: Dispatcher<'a, P>,
    source: Fuse<I>,
    shared: Arc<Padded<MapShared<F>>>,
    /// The next results. Those of `pending` follow.
    values: vec::IntoIter<T>,
    pending: VecDeque<Pending<I::Item, T, P>>,
    /// How many more items may be in `pending`.
    free_window: usize,
    batch_size: usize,
    largest_batch: usize,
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
        let panic_handler = executor.pool_id().panic_handler;
        let shared = MapShared { function, stop_requests: AtomicUsize::new(0), panic_handler };
        let batches = BATCHES_PER_CORE * platform::cores::<P>().max(1);
        Self {
            executor,
            source: items.fuse(),
            shared: Arc::new(Padded::new(shared)),
            values: Vec::new().into_iter(),
            pending: VecDeque::new(),
            free_window: in_flight,
            batch_size: 1,
            largest_batch: if P::Clock::EXISTS { (in_flight / batches).max(1) } else { 1 },
        }
    }

    /// The next result, once `values` has run out.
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
        while self.free_window >= self.batch_size && !self.is_far_ahead() {
            let items: Vec<_> = self.source.by_ref().take(self.batch_size).collect();
            if items.is_empty() {
                return;
            }
            self.free_window -= items.len();
            let entry = self.submit_batch(items);
            self.pending.push_back(entry);
        }
    }

    /// Whether many batches have finished already. A wide window would otherwise fill with batches
    /// of one before the first had reported its time.
    fn is_far_ahead(&self) -> bool {
        const MANY: usize = 32;
        matches!(self.pending.get(MANY), Some(Pending::Batch { task, .. }) if task.is_finished())
            && matches!(&self.pending[0], Pending::Batch { task, .. } if task.is_finished())
    }

    fn submit_batch(&self, batch: Vec<I::Item>) -> Pending<I::Item, T, P> {
        let (items, shared) = (batch.len(), Arc::clone(&self.shared));
        let stop_requests = shared.stop_requests.load(Relaxed);
        let (job, task) = self.executor.prepare(move || shared.run(batch, stop_requests));
        let admitted = match &self.executor.pool {
            Some(pool) => pool.execute_within(job, Wait::forever),
            None => self.executor.dispatch(job, &Wait::forever()),
        };
        // A pool lets none of its own workers wait for room, and another executor lets nobody.
        if let Some(job) =
            admitted.err().filter(|why| why.reason() == Reason::Saturated).map(Rejected::into_job)
        {
            job.run();
        }
        Pending::Batch { items, task }
    }

    /// Waits for the first batch, and puts what it leaves in its place.
    fn collect(&mut self, items: usize, task: TaskHandle<BatchOutcome<I::Item, T, P>, P>) {
        if !task.is_finished() && self.largest_batch > 1 {
            task.canceller().run_if_ours();
            let deadline = platform::now::<P>().saturating_add(STOP_AFTER);
            if !task.wait(&Wait::until(deadline).uncancellable()) {
                self.shared.stop_requests.fetch_add(1, Relaxed);
            }
        }
        let BatchOutcome { values, panic, mut rest, time } = match task.join() {
            Ok(report) => report,
            Err(why) => {
                let was_discarded = why.is_discarded();
                return self.pending.push_front(Pending::NeverRan { items, was_discarded });
            }
        };
        self.resize_batches(items - rest.len(), time);
        let mut resubmitted = Vec::from_iter(panic.map(Pending::Panicked));
        while rest.len() > 0 {
            resubmitted.push(self.submit_batch(rest.by_ref().take(self.batch_size).collect()));
        }
        resubmitted.into_iter().rev().for_each(|entry| self.pending.push_front(entry));
        // The room is used only once these values are gone.
        self.free_window += values.len();
        self.values = values.into_iter();
    }

    fn resize_batches(&mut self, items: usize, time: Duration) {
        let fitting = (BATCH_TIME.as_nanos() * items as u128) / time.as_nanos().max(1);
        let limit = self.largest_batch.min(self.batch_size.saturating_mul(2));
        self.batch_size = fitting.clamp(1, limit as u128) as usize;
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
        // Newest first, so that a worker that is set free finds nothing more to start.
        for entry in self.pending.iter().rev() {
            if let Pending::Batch { task, .. } = entry {
                task.cancel();
            }
        }
    }
}
