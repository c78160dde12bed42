//! A task that waits in a timetable, and that may run many times.
//!
//! Its cell also holds its place in the timetable, and a link that keeps the timetable alive. That
//! is all that `cancel` needs to take it out.
//!
//! # Cancel against fire
//!
//! The state word decides. A worker takes the entry out under the timetable's lock and then claims
//! the task. A canceller claims the task and then takes the entry out, if it is still there. Whoever
//! loses the claim leaves the closure alone.
//!
//! After a periodic run, the worker gives its claim up and puts the entry back in one turn of the
//! lock. A canceller that finds the task claimed forbids that in the same word. One that claims it
//! afterwards takes the lock afterwards, and finds the entry. So no run starts after a `cancel` that
//! returned true, and no entry outlives one. As there is one entry, runs never overlap.
//!
//! # A worker that joins
//!
//! It waits until the entry is due or gone, takes it out, and claims the task if that still belongs
//! to its pool. Both kinds of shutdown remove entries that are not due, so they disown each one in
//! the same turn of the lock. Thus no joiner runs a timer early.

use core::mem::ManuallyDrop;
use core::ops::{ControlFlow, Deref};
use core::ptr::NonNull;
use core::time::Duration;

use super::cell::{Payload, TaskCell, TaskHeader, TaskJob, TaskRef};
use super::state::Phase;
use super::waiters::{HoldsWaiters, TimerWaiters, Waiters};
use super::{Abandoned, Job, JobKind, PoolId, Runnable, TaskAlloc, TaskHandle, TaskSlot};
use crate::platform::{Instant, Platform};
use crate::sync::{AtomicUsize, Relaxed};
use crate::wait::Wait;

/// When a periodic task is next due.
#[derive(Clone, Copy)]
pub(crate) enum Period {
    /// So long after the last run was due.
    Rate(Nanos),
    /// So long after the last run ended.
    Delay(Nanos),
}

/// A length of time in nanoseconds. As bytes it adds no padding before an [`Extra`] on 32-bit chips.
#[derive(Clone, Copy)]
pub(crate) struct Nanos([u8; 8]);

impl Nanos {
    pub(crate) fn new(length: Duration) -> Self {
        Self(Instant::ZERO.saturating_add(length).as_nanos().to_ne_bytes())
    }

    pub(crate) fn nanos(self) -> u64 {
        u64::from_ne_bytes(self.0)
    }
}

/// Where timers wait.
pub(crate) trait TimerDriver<P: Platform>: Sync {
    /// Takes out the entry at `place`, if there is one.
    fn withdraw(&self, place: &Place) -> Option<Timer<P>>;

    /// The time until the entry at `place` is due, or zero if there is none.
    fn time_left(&self, place: &Place) -> Duration;

    /// When, on the platform's clock, to look again, if the entry at `place` is not yet due.
    fn alarm_for(&self, place: &Place) -> Option<Instant>;

    /// Enters a periodic timer for its next run, if [`Timer::requeue`] agrees under the lock.
    fn put_back(&self, timer: Timer<P>, period: Period) -> Result<(), Timer<P>>;

    /// Whether a series goes on after a run has panicked.
    fn continues_after_panic(&self) -> bool;
}

/// Where a timer's entry is. Relaxed throughout: the timetable's lock guards it.
pub(crate) struct Place(AtomicUsize);

impl Place {
    #[inline]
    pub(crate) fn get(&self) -> Option<usize> {
        self.0.load(Relaxed).checked_sub(1)
    }

    #[inline]
    pub(crate) fn set(&self, index: Option<usize>) {
        self.0.store(index.map_or(0, |index| index + 1), Relaxed);
    }
}

/// What a timer's cell has beyond a plain task's. `C` is a series' [`Period`], or nothing.
#[repr(C)]
pub(crate) struct Extra<P: Platform, L, C> {
    place: Place,
    waiters: TimerWaiters<P>,
    link: L,
    period: C,
}

impl<P: Platform, L, C> Extra<P, L, C> {
    #[inline]
    fn new(link: L, period: C) -> Self {
        Self { place: Place(AtomicUsize::new(0)), waiters: TimerWaiters::new(), link, period }
    }
}

impl<P: Platform, L: 'static, C: 'static> HoldsWaiters<P> for Extra<P, L, C> {
    fn waiters(&self) -> &dyn Waiters<P> {
        &self.waiters
    }
}

/// Room for one timer, of either kind, that links to a `static`.
pub(crate) type TimerSlot<P, const BYTES: usize> =
    TaskSlot<P, BYTES, Extra<P, &'static (), Period>>;

/// A cell's [`Extra`], without its types.
pub(super) struct Timing<'a, P: Platform> {
    place: &'a Place,
    driver: &'a dyn TimerDriver<P>,
    period: Option<Period>,
}

pub(super) type TimingOf<P> = for<'a> unsafe fn(&'a TaskRef<P>) -> Timing<'a, P>;

/// A timer's entry in a timetable, and then its job. It always ends with `run` or `abandon`, unless
/// a canceller or a joiner has the task.
pub struct Timer<P: Platform> {
    pub(crate) deadline: Instant,
    /// Breaks ties between deadlines. The timetable chooses it.
    pub(crate) rank: u64,
    task: TaskRef<P>,
}

opaque_debug!(Timer<P> where [P: Platform]);

/// What keeps a timetable alive: an `Arc`, or a `&'static`.
pub(crate) trait Link<P: Platform>:
    Deref<Target: TimerDriver<P> + Sized> + Send + Sync + 'static
{
}

impl<P: Platform, L> Link<P> for L where
    L: Deref<Target: TimerDriver<P> + Sized> + Send + Sync + 'static
{
}

type Once<P, F, T, L> = TaskCell<P, Payload<F, T>, Extra<P, L, ()>>;
type Series<P, F, T, L> = TaskCell<P, Payload<F, T>, Extra<P, L, Period>>;

impl<P: Platform> Timer<P> {
    /// A timer that runs once.
    #[inline]
    pub(crate) fn once<H: TaskAlloc, L: Link<P>, F, T>(
        task_alloc: H,
        link: L,
        pool_id: PoolId,
        deadline: Instant,
        task: F,
    ) -> (Self, TaskHandle<T, P>)
    where
        F: FnOnce() -> T + Send + 'static,
        T: Send + 'static,
    {
        let vtable = &const {
            Once::<P, F, T, L>::vtable::<H>(
                Once::<P, F, T, L>::run,
                Some(Once::<P, F, T, L>::timing),
            )
        };
        let extra = Extra::<P, _, _>::new(link, ());
        // SAFETY: the place is unused, the table is this cell's own, and nothing is borrowed.
        let (task, handle) =
            unsafe { TaskCell::fill(task_alloc.allocate(), vtable, extra, task, pool_id) };
        (Self { deadline, rank: 0, task }, handle)
    }

    /// A timer that runs until `task` breaks.
    pub(crate) fn series<H: TaskAlloc, L: Link<P>, F, T>(
        task_alloc: H,
        link: L,
        pool_id: PoolId,
        (deadline, period): (Instant, Period),
        task: F,
    ) -> (Self, TaskHandle<T, P>)
    where
        F: FnMut() -> ControlFlow<T> + Send + 'static,
        T: Send + 'static,
    {
        let vtable = &const {
            let run = Series::<P, F, T, L>::run_in_place;
            Series::<P, F, T, L>::vtable::<H>(run, Some(Series::<P, F, T, L>::timing))
        };
        let extra = Extra::<P, _, _>::new(link, period);
        // SAFETY: as in `once`.
        let (task, handle) =
            unsafe { TaskCell::fill(task_alloc.allocate(), vtable, extra, task, pool_id) };
        (Self { deadline, rank: 0, task }, handle)
    }

    #[inline]
    pub(crate) fn place(&self) -> &Place {
        // SAFETY: `TaskCell` and `Extra` are `repr(C)`, and a `Place` comes first after the header.
        unsafe { self.task.0.add(1).cast().as_ref() }
    }

    /// Starts to fetch the cell, for a timer that is about to fire.
    #[cfg(all(feature = "alloc", target_has_atomic = "ptr"))]
    #[inline]
    pub(crate) fn prefetch(&self) {
        use crate::sync::prefetch::{self, Intent};
        let header = self.task.0.as_ptr();
        prefetch::line(header, Intent::Read);
        prefetch::line(header.wrapping_add(1).wrapping_byte_add(size_of::<Place>()), Intent::Read);
    }

    pub(crate) fn is_periodic(&self) -> bool {
        self.task.timing().is_some_and(|timing| timing.period.is_some())
    }

    /// Whether the pool with this id has the timer, which it has not after handing it back.
    pub(crate) fn belongs_to(&self, pool: usize) -> bool {
        self.task.header().pool.load(Relaxed) == pool
    }

    /// Makes the series ready for another run, unless it has been cancelled.
    pub(crate) fn requeue(&self) -> bool {
        self.task.header().state.requeue()
    }

    #[inline]
    pub(crate) fn into_job(self) -> Job<P> {
        // SAFETY: a timer borrows nothing.
        unsafe { Job::from_small(self) }
    }

    #[inline(never)]
    fn run_series(self) {
        // Once the entry is back another thread may end the series, and `put_back` is still at work.
        let task = self.task.clone();
        let Some(Timing { driver, period: Some(period), .. }) = task.timing() else { return };
        if !task.header().state.claim() {
            return;
        }
        // SAFETY: we have claimed the task, and keep the claim unless `put_back` succeeds.
        unsafe {
            match (task.header().vtable.run)(task.0) {
                Phase::Queued if driver.put_back(self, period).is_ok() => {}
                Phase::Queued => task.cancel_claimed(),
                outcome => task.finish(outcome),
            }
        }
    }
}

impl<P: Platform> Runnable for Timer<P> {
    #[inline]
    fn run(self) {
        let seen = self.task.header().state.load();
        if self.is_periodic() {
            self.run_series();
        } else if seen.is_last_reference() && seen.phase() == Phase::Queued {
            // SAFETY: nobody else can reach the cell, so it needs no claim and the outcome is ours.
            unsafe { self.task.clear((self.task.header().vtable.run)(self.task.0)) };
        } else {
            TaskJob::<P, false>(self.task).run();
        }
    }

    fn abandon(self, why: Abandoned) {
        self.task.abandon(why);
    }

    fn bind(&self, pool: usize) {
        self.task.header().pool.store(pool, Relaxed);
    }

    fn kind(&self) -> JobKind {
        self.task.kind()
    }
}

/// The `C` of an [`Extra`].
pub(super) trait MaybePeriod: Copy {
    fn get(self) -> Option<Period>;
}

impl MaybePeriod for () {
    fn get(self) -> Option<Period> {
        None
    }
}

impl MaybePeriod for Period {
    fn get(self) -> Option<Period> {
        Some(self)
    }
}

impl<P: Platform, S, L: Link<P>, C: MaybePeriod> TaskCell<P, S, Extra<P, L, C>> {
    /// # Safety
    ///
    /// `task` is a cell of this type.
    unsafe fn timing(task: &TaskRef<P>) -> Timing<'_, P> {
        const { assert!(core::mem::offset_of!(Self, extra) == size_of::<TaskHeader<P>>()) };
        // SAFETY: the caller's promise, and `task` keeps the cell alive.
        unsafe {
            let extra = &raw const (*task.0.cast::<Self>().as_ptr()).extra;
            let (place, link) = (&(*extra).place, &(*extra).link);
            Timing { place, driver: &**link, period: (*extra).period.get() }
        }
    }
}

impl<P: Platform, F: FnMut() -> ControlFlow<T> + Send, T: Send, L: Link<P>> Series<P, F, T, L> {
    /// Makes one run. `Queued` means that the closure is still there, and wants another.
    ///
    /// # Safety
    ///
    /// `header` starts a cell of this type, which the caller has claimed.
    unsafe fn run_in_place(header: NonNull<TaskHeader<P>>) -> Phase {
        // SAFETY: the claim makes the payload ours, and it holds the closure until we take it out.
        unsafe {
            let (shared, link) = (header.as_ref(), &header.cast::<Self>().as_ref().extra.link);
            let run = || Self::with_payload(header, |payload| (*payload.closure)());
            let (outcome, phase) = match TaskRef::enter(header, || P::catch_panic(run)) {
                Ok(ControlFlow::Continue(())) => return Phase::Queued,
                Err(panic) if link.continues_after_panic() => {
                    shared.panic_handler.report::<P>(panic);
                    return Phase::Queued;
                }
                Ok(ControlFlow::Break(value)) => {
                    (Payload { value: ManuallyDrop::new(value) }, Phase::Returned)
                }
                Err(panic) => (Payload { panic: ManuallyDrop::new(panic) }, Phase::Panicked),
            };
            ManuallyDrop::new(TaskRef(header)).clear(Phase::Claimed);
            Self::with_payload(header, |payload| *payload = outcome);
            phase
        }
    }
}

impl<P: Platform> TaskRef<P> {
    #[inline]
    pub(super) fn timing(&self) -> Option<Timing<'_, P>> {
        // SAFETY: the table is this cell's own.
        self.header().vtable.timing.map(|timing| unsafe { timing(self) })
    }

    pub(super) fn time_left(&self) -> Duration {
        self.timing().map_or(Duration::ZERO, |timing| timing.driver.time_left(timing.place))
    }

    /// Says whether this call kept the timer from starting, or from starting again.
    pub(super) fn cancel_timer(&self, timing: Timing<'_, P>) -> bool {
        let before = self.header().state.end_runs();
        if before.phase() != Phase::Queued {
            return timing.period.is_some() && !before.is_finished() && !before.is_last_run();
        }
        // SAFETY: `end_runs` claimed the task. The entry's reference is given up once, as it is
        // never dropped, and `Cancelled` leaves no outcome to clear.
        unsafe {
            if timing.driver.withdraw(timing.place).map(ManuallyDrop::new).is_some() {
                self.clear(Phase::Claimed);
                let header = self.header();
                self.notify(header.state.finish_and_release(Phase::Cancelled));
            } else {
                self.cancel_claimed();
            }
        }
        true
    }

    /// # Safety
    ///
    /// The caller has claimed the task, and the payload holds the closure.
    unsafe fn cancel_claimed(&self) {
        // SAFETY: the caller's promise, and clearing leaves the payload as `Cancelled` expects.
        unsafe {
            self.clear(Phase::Claimed);
            self.finish(Phase::Cancelled);
        }
    }

    /// Waits, on a worker that joins the task, until it is due. Says whether a joiner may run it.
    #[inline]
    pub(super) fn await_turn(&self) -> bool {
        let Some(timing) = self.timing() else { return true };
        timing.period.is_none() && self.take_when_due(&timing)
    }

    #[inline(never)]
    fn take_when_due(&self, Timing { place, driver, .. }: &Timing<'_, P>) -> bool {
        let header = self.header();
        let pool = header.pool.load(Relaxed);
        let alarm = || driver.alarm_for(place).filter(|_| !header.state.load().is_finished());
        while let Some(moment) = alarm() {
            let wait = Wait::<P>::until(moment).uncancellable();
            // Any unpark is a reason to look again: it is how a manual clock says that it has moved.
            self.subscribe().while_listening(&mut || wait.park_unless(|| alarm().is_none()));
        }
        drop(driver.withdraw(place));
        // Relaxed: the timetable's lock orders it after a shutdown that took the entry.
        pool != 0 && header.pool.load(Relaxed) == pool
    }
}
