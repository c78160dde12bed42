//! [`JobQueue`]: the queue of a pool that allocates, with the bookkeeping for its empty jobs.
//!
//! A job is *empty* if it is `Spent` (its task was cancelled) or `Moved` (a waiting worker has given its
//! task to another job). It stays in the inner queue until a worker pops it or a *purge* removes it. A
//! purge takes time in proportion to the queue's length, so it runs only once a fixed share of the jobs
//! is empty. The cost for each empty job is then constant, and so is the memory for each unfinished task.
//!
//! The *overflow* is a list of jobs that the inner queue had no room for. A new job goes there if it
//! may use the room of an empty job, or if it must not be refused. While the list has jobs, new ones
//! go behind them, and each pop *refills* the inner queue from it. A worker may pop a job that the list
//! still counts, so whoever lowers that count wakes a submitter too.
//!
//! An empty job that a worker has popped counts as room until the worker has looked at it. For that
//! moment the queue can hold one job more than its capacity.

use alloc::collections::VecDeque;
use alloc::sync::Arc;
use core::cell::Cell;
use core::mem;

use super::pool_queue::PoolQueue;
use super::settings::BuildError;
use crate::platform::{self, Lock, Platform};
use crate::queue::{LinkedBlockingQueue, PutError, TakeError, WorkQueue};
use crate::sync::{
    Acquire, AtomicUsize, Padded, Relaxed, Release, SHRUNK, SeqCst, between_seq_cst, fence,
};
use crate::task::{Job, JobKind, Runnable};
use crate::wait::{NotFull, Wait};

/// A queue that is no longer than this is purged whenever a submitter needs the room.
const SHORT: usize = if SHRUNK { 2 } else { 64 };

pub(crate) struct JobQueue<P: Platform> {
    inner: Arc<dyn WorkQueue<Job<P>, P>>,
    resizable: Option<Arc<LinkedBlockingQueue<Job<P>, P>>>,
    /// How many jobs are in the overflow, or are on their way from there to the inner queue.
    overflow_len: AtomicUsize,
    /// How many jobs are queued or running, in a pool that grows before it queues.
    pub(super) outstanding: Option<Padded<AtomicUsize>>,
    overflow: Padded<Lock<Overflow<P>, P>>,
    empty_jobs: Padded<EmptyJobs>,
    /// The submitters that wait for room.
    pub(super) not_full: Padded<NotFull<P>>,
}

struct Overflow<P> {
    /// Each job with its priority.
    jobs: VecDeque<(Job<P>, i32)>,
    /// A thread is moving jobs to the inner queue. Only one may, so that they keep their order.
    is_refilling: bool,
    /// Another thread has made room meanwhile, so that thread must try once more.
    must_retry: bool,
    /// Only jobs that must not be refused may still be added.
    is_closed: bool,
    /// `shutdown_now` has emptied the list for good.
    is_drained: bool,
}

/// Counts the empty jobs in the queue. Most accesses are Relaxed: a submitter that waits for room reads
/// the counts after the fence with which it registers.
///
/// A job is counted a moment after it has become empty or has left, so the count can be off for that
/// moment. It stays off if a job is cancelled on its way in and is then refused. An error that two
/// purges in a row find is of that kind, and is corrected.
#[derive(Default)]
struct EmptyJobs {
    /// How many jobs have become empty.
    total: AtomicUsize,
    /// How many of those have left the queue.
    removed: AtomicUsize,
    /// The error that the last purge found, as a signed number.
    last_error: AtomicUsize,
    /// How many cancelled jobs purges have removed, for the statistics.
    purged: AtomicUsize,
}

impl EmptyJobs {
    #[inline]
    fn count(&self) -> usize {
        self.left_of(self.total.load(Relaxed)).max(0).cast_unsigned()
    }

    #[inline]
    fn left_of(&self, total: usize) -> isize {
        total.wrapping_sub(self.removed.load(Relaxed)).cast_signed()
    }

    /// Counts what a purge has removed, which should be all of the first `total_before` jobs.
    fn after_purge(&self, total_before: usize, purged: usize) {
        self.removed.fetch_add(purged, Relaxed);
        let error =
            self.left_of(total_before).max(0) + self.left_of(self.total.load(Relaxed)).min(0);
        let last = self.last_error.swap(0, Relaxed).cast_signed();
        let confirmed = error.clamp(last.min(0), last.max(0));
        self.removed.fetch_add(confirmed.cast_unsigned(), Relaxed);
        self.last_error.store((error - confirmed).cast_unsigned(), Relaxed);
    }
}

impl<P: Platform> JobQueue<P> {
    pub(super) fn new(
        PoolQueue { jobs: inner, resizable }: PoolQueue<P>,
        grows_first: bool,
    ) -> Self {
        let overflow = Overflow {
            jobs: VecDeque::new(),
            is_refilling: false,
            must_retry: false,
            is_closed: false,
            is_drained: false,
        };
        Self {
            inner,
            resizable,
            overflow_len: AtomicUsize::new(0),
            outstanding: grows_first.then(|| Padded::new(AtomicUsize::new(0))),
            overflow: Padded::new(Lock::new(overflow)),
            empty_jobs: Padded::new(EmptyJobs::default()),
            not_full: Padded::new(NotFull::new()),
        }
    }

    #[inline]
    pub(crate) fn has_overflow(&self) -> bool {
        // SeqCst: pairs with the addition in `push`. Either a worker sees the job after its pop, or
        // the `refill` after that `push` finds the room. If weaker, the job could wait beside an
        // idle worker.
        self.overflow_len.load(SeqCst) > 0
    }

    pub(super) fn set_capacity(&self, capacity: usize) -> Result<(), BuildError> {
        let fixed = || BuildError::new("queue", "its capacity cannot change; use `LinkedBounded`");
        let queue = self.resizable.as_ref().ok_or_else(fixed)?;
        queue.set_capacity(capacity).map_err(|error| BuildError::new("queue", error))?;
        self.refill();
        Ok(())
    }

    /// Takes a job from the overflow, for a worker that does not take its other jobs through this queue.
    #[inline]
    pub(crate) fn poll_overflow(&self) -> Option<Job<P>> {
        self.has_overflow().then(|| self.pop_overflow(false))?
    }

    /// Counts a job that has just become empty, and purges the queue if half of it is empty.
    pub(super) fn on_job_emptied(&self) {
        // Release: pairs with the load in `purge`. If weaker, two purges could see this count and not the
        // empty job, and take the count for an error.
        self.empty_jobs.total.fetch_add(1, Release);
        let empty = self.empty_jobs.count();
        if empty >= SHORT && empty >= self.queued_jobs() / 2 {
            self.purge();
        }
    }

    pub(super) fn on_empty_job_popped(&self) {
        self.empty_jobs.removed.fetch_add(1, Relaxed);
    }

    /// Removes the empty jobs, and says how many there were.
    pub(super) fn purge(&self) -> usize {
        // Acquire: pairs with the addition in `on_job_emptied`, so we find each counted job empty.
        let total_before = self.empty_jobs.total.load(Acquire);
        let cancelled = Cell::new(0);
        let is_empty = |job: &Job<P>| {
            let kind = job.kind();
            cancelled.update(|count| count + usize::from(kind == JobKind::Spent));
            kind.is_empty()
        };
        let mut purged = self.inner.purge_jobs(&is_empty);
        if self.has_overflow() {
            // An empty job holds no user code, but dropping it can free a task, so that is done later.
            let removed: VecDeque<_> = self.overflow.with(|overflow| {
                let (removed, kept) =
                    mem::take(&mut overflow.jobs).into_iter().partition(|(job, _)| is_empty(job));
                overflow.jobs = kept;
                removed
            });
            purged += removed.len();
            self.overflow_len.fetch_sub(removed.len(), Relaxed);
            self.refill();
        }
        self.empty_jobs.after_purge(total_before, purged);
        self.empty_jobs.purged.fetch_add(cancelled.get().min(purged), Relaxed);
        // Relaxed: as in `sub_outstanding`.
        self.outstanding.as_ref().map(|outstanding| outstanding.fetch_sub(purged, Relaxed));
        if purged > 0 {
            // A submitter may have found the queue full before this purge, and no empty job after it.
            self.wake_submitter();
        }
        purged
    }

    /// Queues a job whatever the capacity, also after `shutdown`. Returns false after `shutdown_now`.
    pub(super) fn force(&self, job: &mut Option<Job<P>>, priority: i32) -> bool {
        self.push(job, priority, None).is_ok()
    }

    /// Adds a job to the overflow. With a `limit`, that must be open and hold fewer jobs.
    fn push(
        &self,
        job: &mut Option<Job<P>>,
        priority: i32,
        limit: Option<usize>,
    ) -> Result<(), PutError<()>> {
        self.overflow.with(|overflow| {
            if overflow.is_drained || (overflow.is_closed && limit.is_some()) {
                return Err(PutError::Closed(()));
            } else if limit.is_some_and(|limit| self.overflow_len.load(Relaxed) >= limit) {
                return Err(PutError::Full(()));
            }
            overflow.jobs.push_back((job.take().expect("there is a job to queue"), priority));
            // SeqCst: pairs with the load in `has_overflow`. If weaker, a worker could miss this job
            // after its pop, while we miss the room that the pop made.
            self.overflow_len.fetch_add(1, SeqCst);
            Ok(())
        })?;
        between_seq_cst();
        self.refill();
        Ok(())
    }

    /// Moves jobs from the overflow to the inner queue for as long as they fit.
    #[cold]
    fn refill(&self) {
        let mut next = self.overflow.with(|overflow| {
            overflow.must_retry = overflow.is_refilling;
            let next = (!overflow.is_refilling).then(|| overflow.jobs.pop_front())?;
            overflow.is_refilling = next.is_some();
            next
        });
        let mut has_moved = false;
        while let Some((job, priority)) = next {
            // An offer may wake a worker or wait for one, so it is made without the lock.
            let refused = self.inner.offer_job(job, priority).err();
            has_moved |= refused.is_none();
            next = self.overflow.with(|overflow| {
                let goes_on = mem::take(&mut overflow.must_retry) || refused.is_none();
                match refused {
                    Some(error) => overflow.jobs.push_front((error.into_inner(), priority)),
                    None => self.forget_overflow_job(overflow),
                }
                let next = goes_on.then(|| overflow.jobs.pop_front()).flatten();
                overflow.is_refilling = next.is_some();
                next
            });
        }
        if has_moved {
            self.wake_submitter();
        }
    }

    /// The waiters for room, for a caller that has changed a count.
    pub(super) fn not_full_after_fence(&self) -> &NotFull<P> {
        // SeqCst: pairs with the fence with which a submitter registers. If weaker, we could miss
        // that submitter while it misses the new count, and it would sleep on.
        fence(SeqCst);
        &self.not_full
    }

    /// Repeats the wake-up for room that a submitter may have missed while jobs were moving.
    fn wake_submitter(&self) {
        self.not_full_after_fence().repeat_wake_up();
    }

    fn forget_overflow_job(&self, overflow: &mut Overflow<P>) {
        // Release: pairs with the loads of `overflow_len`, which then find the job in the inner queue.
        if self.overflow_len.fetch_sub(1, Release) == 1 {
            overflow.jobs.shrink_to(SHORT);
        }
    }

    /// Takes the oldest job of the overflow. It waits if another thread holds that job just now.
    fn pop_overflow(&self, is_draining: bool) -> Option<Job<P>> {
        let pop = |overflow: &mut Overflow<P>| {
            (!overflow.is_refilling).then(|| {
                overflow.is_drained |= is_draining;
                let (job, _) = overflow.jobs.pop_front()?;
                self.forget_overflow_job(overflow);
                Some(job)
            })
        };
        loop {
            match self.overflow.with(pop) {
                Some(job) => return job.inspect(|_| self.wake_submitter()),
                None => platform::sleep_briefly::<P>(),
            }
        }
    }

    /// The slow path of an offer: the inner queue is full or has an overflow, and holds empty jobs.
    #[cold]
    fn offer_instead_of_empty_job(
        &self,
        job: &mut Option<Job<P>>,
        priority: i32,
    ) -> Result<(), PutError<()>> {
        let (empty, len) = (self.empty_jobs.count(), self.queued_jobs());
        if len > SHORT && empty < len / 8 {
            return self.push(job, priority, Some(empty));
        }
        // Even if this purge finds nothing, another may just have made room.
        self.purge();
        if self.has_overflow() {
            Err(PutError::Full(()))
        } else {
            self.inner.offer_job_from(job, priority)
        }
    }

    /// Finishes a pop that may have to do with the overflow.
    #[cold]
    fn after_pop(&self, job: &mut Option<Job<P>>, worker: usize) -> Result<(), TakeError> {
        // The inner queue may have filled since an empty pop, and its jobs are older.
        if job.is_some() || self.inner.poll_job_into(job, worker).is_ok() {
            self.refill();
            return Ok(());
        }
        // The inner queue is a hand-off or is closed, or a refill has just begun.
        *job = Some(self.pop_overflow(false).ok_or(TakeError::Empty)?);
        Ok(())
    }

    /// Uses the room that a pop has just made.
    #[inline]
    fn refill_after_pop(&self) {
        between_seq_cst();
        if self.has_overflow() {
            self.refill();
        }
    }
}

impl<P: Platform> WorkQueue<Job<P>, P> for JobQueue<P> {
    fn offer_job(&self, job: Job<P>, priority: i32) -> Result<(), PutError<Job<P>>> {
        let mut job = Some(job);
        match (self.offer_job_from(&mut job, priority), job) {
            (Err(PutError::Closed(())), Some(job)) => Err(PutError::Closed(job)),
            (_, job) => job.map_or(Ok(()), |job| Err(PutError::Full(job))),
        }
    }

    #[inline(always)]
    fn offer_job_from(&self, job: &mut Option<Job<P>>, priority: i32) -> Result<(), PutError<()>> {
        let offered = match self.has_overflow() {
            true => Err(PutError::Full(())),
            false => self.inner.offer_job_from(job, priority),
        };
        match offered {
            Err(PutError::Full(())) if self.empty_jobs.count() > 0 => {
                self.offer_instead_of_empty_job(job, priority)
            }
            _ => offered,
        }
    }

    #[inline]
    fn watch_for_room(&self) {
        self.inner.watch_for_room();
    }

    fn poll_job(&self, worker: usize) -> Result<Job<P>, TakeError> {
        let mut job = None;
        self.poll_job_into(&mut job, worker)?;
        job.ok_or(TakeError::Empty)
    }

    #[inline(always)]
    fn poll_job_into(&self, job: &mut Option<Job<P>>, worker: usize) -> Result<(), TakeError> {
        if self.has_overflow() && self.empty_jobs.count() > 0 && self.inner.has_priorities() {
            // The most urgent job may be in the overflow, and a purge makes room for it.
            self.purge();
        }
        let popped = self.inner.poll_job_into(job, worker);
        between_seq_cst();
        if self.has_overflow() { self.after_pop(job, worker) } else { popped }
    }

    #[inline]
    fn take_job(&self, worker: usize, wait: &Wait<'_, P>) -> Result<Job<P>, TakeError> {
        self.inner.take_job(worker, wait).inspect(|_| self.refill_after_pop())
    }

    fn evict_job(&self, priority: i32) -> Option<Job<P>> {
        self.inner.evict_job(priority).inspect(|_| self.refill_after_pop())
    }

    fn drain_job(&self) -> Option<Job<P>> {
        // A refill that had begun may move a job to the inner queue, so that is checked again.
        let inner = || self.inner.drain_job();
        inner().or_else(|| self.pop_overflow(true)).or_else(inner)
    }

    fn close_jobs(&self) {
        self.overflow.with(|overflow| overflow.is_closed = true);
        self.inner.close_jobs();
    }

    fn queued_jobs(&self) -> usize {
        // SeqCst: pairs with the addition in `push`. It is read first, since jobs move from the
        // overflow to the inner queue. If weaker, a queued job could be in neither count.
        self.overflow_len.load(SeqCst) + self.inner.queued_jobs()
    }

    fn has_ready_job(&self) -> bool {
        self.has_overflow() || self.inner.has_ready_job()
    }

    fn needs_worker(&self) -> bool {
        self.has_overflow() || self.inner.needs_worker()
    }

    fn withdrawn_jobs(&self) -> usize {
        self.empty_jobs.purged.load(Relaxed).wrapping_add(self.inner.withdrawn_jobs())
    }

    fn is_bounded(&self) -> bool {
        self.inner.is_bounded()
    }

    fn has_priorities(&self) -> bool {
        self.inner.has_priorities()
    }
}
