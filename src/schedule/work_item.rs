//! [`WorkItem`]: a function in a `static`, which a [`StaticScheduler`] runs when it is asked to.
//!
//! `work_set` has the states of an item, and the argument for this protocol.

use core::ptr::NonNull;

use super::static_scheduler::StaticScheduler;
use super::static_timers::StaticTimers;
use super::tasks::Tasks;
use super::timers::TimerKey;
use super::work_list::{NextRun, NodeRef, NodeState, WorkNode};
use super::work_set::Search;
use crate::platform::{Clock, Instant, Platform, WorkerSource, contain};
use crate::pool::Reason;
use crate::queue::delay::{DueState, Time};
use crate::queue::{Deadline, OnDrop};
use crate::sync::UnsafeCell;
use crate::task::Runnable;
use crate::wait::Wait;

/// A function that a [`StaticScheduler`] `S` runs on request. It never runs twice at once.
///
/// The item is its own place in the queue, so a request cannot fail for lack of room, and takes none
/// of the scheduler's `TIMERS`. An item is *pending* from a request until its run starts, and further
/// requests in that time share that run. A request during a run gives one more run.
///
/// Where the lock is a critical section, an interrupt may use every method but
/// [`flush`](Self::flush) and [`cancel_and_wait`](Self::cancel_and_wait).
///
/// ```
/// use core::time::Duration;
/// use corepool::platform::NoSpawner;
/// use corepool::schedule::WorkItem;
/// # use corepool_std::Std as Board;
///
/// type Queue = corepool::static_scheduler! { platform: Board, workers: 0 };
///
/// static QUEUE: Queue = Queue::new(NoSpawner);
/// static BUTTON: WorkItem<Queue> = WorkItem::new(&QUEUE, || println!("pressed"));
///
/// // A debounce: the item runs once, 20 ms after the last edge.
/// for _edge in 0..5 {
///     BUTTON.reschedule(Duration::from_millis(20))?;
/// }
/// QUEUE.close();
/// assert_eq!(QUEUE.stats().completed, 1);
/// # Ok::<(), corepool::pool::Reason>(())
/// ```
#[doc(alias = "k_work", alias = "k_work_delayable")]
#[repr(C)]
pub struct WorkItem<S: 'static, T = ()> {
    /// This field must come first, because `run` finds the item from it.
    node: WorkNode,
    scheduler: &'static S,
    handler: Handler<T>,
    state: UnsafeCell<T>,
}

enum Handler<T> {
    Plain(fn()),
    WithState(fn(&mut T)),
}

// SAFETY: the scheduler's lock guards the node, and only the thread that runs the item reaches `state`.
unsafe impl<S: Sync, T: Send> Sync for WorkItem<S, T> {}

opaque_debug!(WorkItem<S, T> where [S, T]);

type Locked<P, const TIMERS: usize> = DueState<Tasks<P, StaticTimers<P, TIMERS>>>;

impl<P: Platform, S: WorkerSource, const WORKERS: usize, const TIMERS: usize, const BYTES: usize>
    WorkItem<StaticScheduler<P, S, WORKERS, TIMERS, BYTES>>
{
    const_fn! {
        /// An idle item, for which `scheduler` calls `handler`.
        pub const fn new(
            scheduler: &'static StaticScheduler<P, S, WORKERS, TIMERS, BYTES>,
            handler: fn(),
        ) -> Self {
            Self::create(scheduler, (), Handler::Plain(handler))
        }
    }
}

impl<P, S, T, const WORKERS: usize, const TIMERS: usize, const BYTES: usize>
    WorkItem<StaticScheduler<P, S, WORKERS, TIMERS, BYTES>, T>
where
    P: Platform,
    S: WorkerSource,
    T: Send + 'static,
{
    const_fn! {
        /// An idle item that owns `state`, and lends it to each call of `handler`.
        ///
        /// ```
        /// # use corepool::{platform::NoSpawner, schedule::WorkItem};
        /// # type Queue = corepool::static_scheduler! { platform: corepool_std::Std, workers: 0 };
        /// # static QUEUE: Queue = Queue::new(NoSpawner);
        /// static TOGGLE: WorkItem<Queue, bool> = WorkItem::with_state(&QUEUE, false, |is_lit| {
        ///     *is_lit = !*is_lit;
        /// });
        ///
        /// assert_eq!((TOGGLE.submit(), TOGGLE.submit()), (Ok(true), Ok(false)));
        /// TOGGLE.flush();
        /// ```
        pub const fn with_state(
            scheduler: &'static StaticScheduler<P, S, WORKERS, TIMERS, BYTES>,
            state: T,
            handler: fn(&mut T),
        ) -> Self {
            Self::create(scheduler, state, Handler::WithState(handler))
        }
    }

    const_fn! {
        const fn create(
            scheduler: &'static StaticScheduler<P, S, WORKERS, TIMERS, BYTES>,
            state: T,
            handler: Handler<T>,
        ) -> Self {
            Self { node: WorkNode::new(Self::run), scheduler, handler, state: UnsafeCell::new(state) }
        }
    }

    /// Asks for a run now. Returns false, and changes nothing, if the item is already pending.
    ///
    /// # Errors
    ///
    /// [`Reason::Shutdown`], or [`Reason::NoThread`] if the scheduler has a spawner and no worker
    /// yet. A work item never starts a worker, so call [`prestart`](StaticScheduler::prestart) first.
    #[doc(alias = "k_work_submit")]
    #[inline]
    pub fn submit(&'static self) -> Result<bool, Reason> {
        let node = self.node();
        self.scheduler.driver.queue().due.edit_and_wake(|locked| {
            self.check_open(locked)?;
            let is_new = node.state(|it| it.next_run) == NextRun::None;
            if is_new {
                Self::add_ready(locked, node, NextRun::Ready);
            }
            Ok(is_new)
        })
    }

    /// Asks for a run after a `Duration` or at an [`Instant`]. Returns false, and changes nothing, if
    /// the item is already pending.
    ///
    /// # Errors
    ///
    /// As for [`submit`](Self::submit).
    #[doc(alias = "k_work_schedule")]
    pub fn schedule(&'static self, due: impl Deadline<P>) -> Result<bool, Reason> {
        self.delay(self.scheduler.driver.deadline_for(due), false)
    }

    /// Like [`schedule`](Self::schedule), but moves a pending run to the new time. Returns false if
    /// there was one.
    ///
    /// # Errors
    ///
    /// As for [`submit`](Self::submit).
    #[doc(alias = "k_work_reschedule", alias = "xTimerReset", alias = "debounce")]
    pub fn reschedule(&'static self, due: impl Deadline<P>) -> Result<bool, Reason> {
        self.delay(self.scheduler.driver.deadline_for(due), true)
    }

    fn delay(&'static self, deadline: Instant, moves_pending: bool) -> Result<bool, Reason> {
        const { assert!(P::Clock::EXISTS, "a timed call needs a platform with a `Clock`") };
        let node = self.node();
        self.edit_in_steps(|locked, search| {
            if let Err(reason) = self.check_open(locked) {
                return Some(Err(reason));
            }
            let old = node.state(|it| it.next_run);
            if old == NextRun::None || (moves_pending && old != NextRun::Flushed) {
                let place = locked.entries.storage.work.find_place(search, node, deadline)?;
                let key = TimerKey { deadline, rank: locked.entries.next_rank() };
                locked.entries.storage.work.remove(node);
                locked.entries.storage.work.add_delayed(node, key, place);
            }
            Some(Ok(old == NextRun::None))
        })
    }

    /// Takes back the pending run, and returns whether it did. It does not wait for a run that has
    /// started, and leaves one that a [`flush`](Self::flush) waits for.
    #[doc(alias = "k_work_cancel", alias = "xTimerStop")]
    pub fn cancel(&'static self) -> bool {
        self.cancel_with(|_| {})
    }

    /// [`cancel`](Self::cancel), which also waits until a run that has started has ended. Requests
    /// in that time are cancelled too, so this stops an item that submits itself.
    ///
    /// The item's own handler must not call it, as it would wait for itself.
    #[doc(alias = "k_work_cancel_sync")]
    pub fn cancel_and_wait(&'static self) -> bool {
        let is_cancelled =
            self.cancel_with(|it| it.is_cancelling = it.is_running || it.next_run != NextRun::None);
        self.wait_until(|it| !it.is_cancelling);
        is_cancelled
    }

    fn cancel_with(&'static self, then: impl FnOnce(&mut NodeState)) -> bool {
        let (node, driver) = (self.node(), &self.scheduler.driver);
        let is_cancelled = driver.queue().due.edit(|locked| {
            let is_cancelled = Self::withdraw(locked, node);
            node.state(then);
            is_cancelled
        });
        if is_cancelled && driver.engine.is_shutdown() {
            driver.engine.try_terminate();
        }
        is_cancelled
    }

    /// Makes a pending run due now, and waits until it and any run that has started have ended.
    /// Returns false if there was neither.
    ///
    /// If `WORKERS` is 0, the caller runs the item. On a [`Bare`](crate::platform::Bare) platform with
    /// workers, a task that flushes needs a second worker. The item's own handler must not call it.
    #[doc(alias = "k_work_flush")]
    pub fn flush(&'static self) -> bool {
        let node = self.node();
        let (ended_runs, awaited) = self.scheduler.driver.queue().due.edit_and_wake(|locked| {
            let seen = node.state(|it| *it);
            match seen.next_run {
                NextRun::Ready => node.state(|it| it.next_run = NextRun::Flushed),
                NextRun::Delayed => {
                    locked.entries.storage.work.remove(node);
                    Self::add_ready(locked, node, NextRun::Flushed);
                }
                NextRun::None | NextRun::Flushed => {}
            }
            let is_pending = seen.next_run != NextRun::None;
            (seen.ended_runs, usize::from(seen.is_running) + usize::from(is_pending))
        });
        self.wait_until(|it| it.ended_runs.wrapping_sub(ended_runs) >= awaited);
        awaited > 0
    }

    /// Whether a run has been asked for, and has not started.
    #[doc(alias = "k_work_is_pending", alias = "xTimerIsTimerActive")]
    pub fn is_pending(&'static self) -> bool {
        self.snapshot().next_run != NextRun::None
    }

    /// Whether a run has started, and has not ended.
    pub fn is_running(&'static self) -> bool {
        self.snapshot().is_running
    }

    #[inline(always)]
    fn node(&'static self) -> NodeRef {
        // SAFETY: `self` lives for ever and begins with its node. This file uses the node's state
        // only under the lock of `self.scheduler`, and gives it only to that scheduler.
        unsafe { NodeRef::new(NonNull::from(self).cast()) }
    }

    fn snapshot(&'static self) -> NodeState {
        self.scheduler.driver.queue().due.inspect(|_| self.node().state(|it| *it))
    }

    #[inline(always)]
    fn check_open(&self, locked: &Locked<P, TIMERS>) -> Result<(), Reason> {
        let engine = &self.scheduler.driver.engine;
        // A static scheduler's workers stay until it is closed.
        if !locked.is_closed && (!S::SPAWNS || engine.control.load().has_worker()) {
            return Ok(());
        }
        engine.count_rejection();
        Err(if locked.is_closed { Reason::Shutdown } else { Reason::NoThread })
    }

    /// The run is due at the latest reading of the clock. That puts it behind every task that is
    /// known to be due, and saves reading the clock.
    #[inline(always)]
    fn add_ready(locked: &mut Locked<P, TIMERS>, node: NodeRef, next_run: NextRun) {
        let deadline = locked.observe(Instant::ZERO);
        let key = TimerKey { deadline, rank: locked.entries.next_rank() };
        locked.entries.storage.work.add_ready(node, next_run, key);
    }

    fn withdraw(locked: &mut Locked<P, TIMERS>, node: NodeRef) -> bool {
        let is_cancelled = locked.entries.storage.work.cancel(node);
        locked.entries.withdrawn = locked.entries.withdrawn.wrapping_add(is_cancelled.into());
        is_cancelled
    }

    /// Calls `step` under the lock until it gives a value. The lock is free between the calls.
    fn edit_in_steps<R>(
        &self,
        mut step: impl FnMut(&mut Locked<P, TIMERS>, &mut Search) -> Option<R>,
    ) -> R {
        let (due, mut search) = (&self.scheduler.driver.queue().due, Search::default());
        loop {
            if let Some(result) = due.inspect(|locked| step(locked, &mut search)) {
                // An empty edit wakes a worker if one is needed.
                due.edit(|_| ());
                return result;
            }
        }
    }

    /// Waits for `is_done`, which only the end of a run makes true. A thread that no other worker may
    /// be left to serve runs the item itself.
    fn wait_until(&'static self, is_done: impl Fn(&NodeState) -> bool) {
        let (node, driver) = (self.node(), &self.scheduler.driver);
        let runs_here = WORKERS == 0 || driver.engine.is_own_thread();
        let may_start =
            |it: &NodeState| runs_here && it.next_run == NextRun::Flushed && !it.is_running;
        loop {
            driver.queue().joiners.wait_until_even_if_full(
                &Wait::forever().uncancellable(),
                || {
                    let seen = self.snapshot();
                    is_done(&seen) || may_start(&seen)
                },
            );
            if is_done(&self.snapshot()) {
                return;
            }
            driver.engine.take_termination_guard();
            let job = driver.queue().due.inspect(|locked| {
                node.state(|it| may_start(it)).then(|| locked.entries.storage.work.start(node))
            });
            let runs = job.map(|job| contain::<P>(|| job.run())).is_some();
            driver.engine.release_termination_guard(runs.into());
        }
    }

    /// # Safety
    ///
    /// `node` came from [`Self::node`], and the caller holds the item's `WorkJob`.
    unsafe fn run(node: NodeRef, calls_handler: bool) {
        // SAFETY: the pointer was made from a `&'static Self`.
        let this: &'static Self = unsafe { node.as_ptr().cast().as_ref() };
        let _end = OnDrop(|| this.end_run());
        match this.handler {
            _ if !calls_handler => {}
            Handler::Plain(handler) => handler(),
            // SAFETY: an item has one job at a time, and the lock orders each run after the last.
            Handler::WithState(handler) => this.state.with_mut(|it| handler(unsafe { &mut *it })),
        }
    }

    /// Marks the item as not running, and queues the run that was asked for in the meantime.
    fn end_run(&'static self) {
        let (node, driver) = (self.node(), &self.scheduler.driver);
        // Without a new reading, items that submit each other would keep every timer waiting.
        let now = driver.queue().time.now();
        self.edit_in_steps(|locked, search| {
            locked.observe(now);
            let seen = node.state(|it| *it);
            let place = match seen.next_run {
                NextRun::Delayed => {
                    Some(locked.entries.storage.work.find_place(search, node, seen.key.deadline)?)
                }
                _ => None,
            };
            // A shutdown changes the run state, and then visits the lists under this lock. So either
            // this code sees the new state, or the shutdown sees this item.
            let is_stopping = driver.engine.is_stopping();
            let is_refused = place.is_some()
                && driver.engine.is_shutdown()
                && !locked.entries.options.spares(seen.key.deadline, false, now);
            if seen.is_cancelling || is_stopping || is_refused {
                Self::withdraw(locked, node);
            }
            let next_run = locked.entries.storage.work.remove(node);
            // Only a flushed run can be left now. It ends without having started.
            let is_skipped = is_stopping && next_run != NextRun::None;
            node.state(|it| {
                it.is_running = false;
                it.is_cancelling &= next_run == NextRun::Flushed && !is_skipped;
                it.ended_runs = it.ended_runs.wrapping_add(1 + usize::from(is_skipped));
            });
            match place {
                _ if is_skipped || next_run == NextRun::None => {}
                Some(place) => {
                    let key = TimerKey { rank: locked.entries.next_rank(), ..seen.key };
                    locked.entries.storage.work.add_delayed(node, key, place);
                }
                None => Self::add_ready(locked, node, next_run),
            }
            Some(())
        });
        driver.queue().joiners.wake_all();
        if driver.engine.is_shutdown() {
            // Without workers, a thread in `close` must perform the next run.
            driver.engine.wake_closers();
        }
    }
}
