//! A timer's cell, and the functions that create a timer.
//!
//! A [`TimerCell`] is a task's cell whose extension is [`TimerFields`]. Those fields include a
//! [`DriverRef`], through which the task calls its driver.

use core::mem::{ManuallyDrop, offset_of};
use core::ops::{ControlFlow, Deref};
use core::ptr::NonNull;

use super::entry::{EntryIndex, Period, Timer, TimerDriver};
use crate::platform::{Context, Instant, Platform};
use crate::task::cell::TaskCell;
use crate::task::handle::TaskHandle;
use crate::task::pool_id::PoolId;
use crate::task::state::{HAS_HANDLE, Phase};
use crate::task::task_alloc::TaskAlloc;
use crate::task::task_ref::{Extension, Rank, TaskHeader, TaskJob, TaskRef, TaskVTable, Timing};
use crate::task::waiters::Waiters;

/// A timer's link to its driver, which keeps the driver alive and holds the timer's waiters.
pub(crate) trait DriverRef<P: Platform>:
    Deref<Target: TimerDriver<P>> + Send + Sync + 'static
{
    /// Whether the timer is in a static slot, and so is run by [`Self::run_in_slot`].
    const IS_IN_SLOT: bool = false;

    fn waiters(&self) -> &dyn Waiters<P>;

    /// Removes the timer's entry without the driver's lock, if it is still staged.
    #[inline(always)]
    fn take_staged(&self, _index: &EntryIndex) -> Option<StagedEntry<P>> {
        None
    }

    /// The period before the next run, given the one that the timer was made with.
    #[inline(always)]
    fn next_period(&self, fixed: Period) -> Period {
        fixed
    }

    /// # Safety
    ///
    /// The timer's cell has a link of this type, and the caller has claimed the task.
    unsafe fn run_in_slot(_timer: Timer<P>) {}
}

/// The reference that a staged entry held.
pub(crate) struct StagedEntry<P: Platform>(pub(super) TaskRef<P>);

/// The extension of a timer's cell. `N` is 1 for a periodic timer. It is 0 for a timer that runs
/// once, which then uses no memory for a period.
#[repr(C)]
pub(super) struct TimerFields<L, const N: usize> {
    /// This field must come first, because [`Timer::entry_index`] finds it without the vtable.
    index: EntryIndex,
    pub(super) driver: L,
    pub(super) period: [Period; N],
}

impl<L, const N: usize> TimerFields<L, N> {
    #[inline]
    pub(super) fn new(driver: L, period: [Period; N]) -> Self {
        Self { index: EntryIndex::default(), driver, period }
    }
}

pub(super) type TimerCell<P, F, T, L, const N: usize> = TaskCell<P, F, T, TimerFields<L, N>>;

impl<P: Platform, L: DriverRef<P>, const N: usize> Extension<P> for TimerFields<L, N> {
    fn waiters(&self) -> &dyn Waiters<P> {
        self.driver.waiters()
    }

    fn remove_entry(&self) -> Option<TaskRef<P>> {
        let staged = self.driver.take_staged(&self.index).map(|entry| entry.0);
        staged.or_else(|| self.driver.remove_timer(&self.index).map(|timer| timer.job.0))
    }

    fn add_next_entry(&self, task: TaskRef<P>, deadline: Instant, rank: Rank) -> bool {
        let timer = Timer { deadline, rank, job: TaskJob(task) };
        // A series that was refused for its period of zero makes one run.
        let add = |&period| self.driver.reschedule(timer, self.driver.next_period(period)).is_ok();
        !L::IS_IN_SLOT && self.period.first().filter(|it| it.nanos() > 0).is_some_and(add)
    }

    #[cfg(feature = "alloc")]
    fn take_due_job(&self) -> Option<crate::task::job::Job<P>> {
        if L::IS_IN_SLOT {
            None
        } else {
            self.driver.take_due_timer(&self.index).map(Timer::into_job)
        }
    }

    fn nanos_left(&self) -> u64 {
        self.driver.nanos_left(&self.index)
    }

    fn slot_runner(&self) -> Option<unsafe fn(TaskRef<P>, Instant, Rank)> {
        // SAFETY: the function's caller passes this timer, which it has claimed.
        let run = |task, deadline, rank| unsafe {
            L::run_in_slot(Timer { deadline, rank, job: TaskJob(task) });
        };
        L::IS_IN_SLOT.then_some(run)
    }

    fn alarm(&self) -> Option<Instant> {
        // Only a worker asks. On a platform that cannot tell one, this leaves the rest out of flash.
        let is_worker = Context::with::<P, _>(|context| context.pool().is_some());
        if L::IS_IN_SLOT && !is_worker { None } else { self.driver.alarm_for(&self.index) }
    }
}

impl<P: Platform> Timer<P> {
    /// Creates a timer that runs once.
    #[inline]
    pub(crate) fn once<A: TaskAlloc, L: DriverRef<P>, F, T: Send + 'static>(
        alloc: A,
        driver: L,
        pool_id: PoolId,
        deadline: Instant,
        task: F,
    ) -> (Self, TaskHandle<T, P>)
    where
        F: FnOnce() -> T + Send + 'static,
    {
        let vtable = &const {
            let run = TimerCell::<P, F, T, L, 0>::run;
            TimerCell::<P, F, T, L, 0>::vtable::<A>(run, Timing::Delayed)
        };
        // SAFETY: the vtable is for this cell and for `A`. The closure and its result are `'static`.
        unsafe { Self::create(alloc, vtable, driver, pool_id, (deadline, []), task) }
    }

    /// Creates a timer that runs after each period, until `task` returns `Break`.
    pub(crate) fn periodic<A: TaskAlloc, L: DriverRef<P>, F, T: Send + 'static>(
        alloc: A,
        driver: L,
        pool_id: PoolId,
        (deadline, period): (Instant, Period),
        task: F,
    ) -> (Self, TaskHandle<T, P>)
    where
        F: FnMut() -> ControlFlow<T> + Send + 'static,
    {
        let vtable = &const {
            let run = TimerCell::<P, F, T, L, 1>::run_periodic;
            TimerCell::<P, F, T, L, 1>::vtable::<A>(run, Timing::Periodic)
        };
        // SAFETY: the vtable is for this cell and for `A`. The closure and its result are `'static`.
        unsafe { Self::create(alloc, vtable, driver, pool_id, (deadline, [period]), task) }
    }

    /// # Safety
    ///
    /// As for [`TaskCell::create`] of a `TimerCell<P, F, T, L, N>`.
    #[inline]
    unsafe fn create<L: DriverRef<P>, F: Send, T: Send, const N: usize>(
        alloc: impl TaskAlloc,
        vtable: &'static TaskVTable<P>,
        driver: L,
        pool_id: PoolId,
        (deadline, period): (Instant, [Period; N]),
        task: F,
    ) -> (Self, TaskHandle<T, P>) {
        const { assert!(offset_of!(TimerCell<P, F, T, L, N>, extension) == size_of::<TaskHeader<P>>()) };
        let fields = TimerFields::new(driver, period);
        // SAFETY: this function has the same requirements.
        let (task, handle) = unsafe { TaskCell::create(alloc, vtable, fields, task, pool_id) };
        (Self { deadline, rank: 0, job: TaskJob(task) }, handle)
    }
}

impl<P: Platform, F: FnMut() -> ControlFlow<T> + Send, T: Send, L: DriverRef<P>>
    TimerCell<P, F, T, L, 1>
{
    /// Calls the closure once. If the task should run again, this leaves the closure in the payload
    /// and returns `Queued`. Otherwise it replaces the closure with the outcome.
    ///
    /// # Safety
    ///
    /// `header` starts a cell of this type, and the caller has claimed the task.
    unsafe fn run_periodic(header: NonNull<TaskHeader<P>>) -> Phase {
        // SAFETY: the claim lets this thread access the payload, which holds the closure until
        // `clear`. The caller's reference keeps the cell alive.
        unsafe {
            let driver = &header.cast::<Self>().as_ref().extension.driver;
            let run = || Self::with_payload(header, |payload| (*payload.closure)());
            let outcome = match TaskRef::enter(header, || Context::catch_task_panic::<P, _>(run)) {
                Ok(ControlFlow::Continue(())) => return Phase::Queued,
                Ok(ControlFlow::Break(value)) => Ok(value),
                Err(panic) if driver.continues_after_panic() => {
                    header.as_ref().links.panic_handler().report::<P>(panic);
                    return Phase::Queued;
                }
                Err(panic) => {
                    // Nobody may ever join a periodic task, so the handler hears of it at once. The
                    // handle gets the payload itself, unless it is gone.
                    let (header, copy) = (header.as_ref(), panic.copy_message());
                    let has_handle = header.state.load().is_set(HAS_HANDLE);
                    let (kept, reported) = if has_handle { (panic, copy) } else { (copy, panic) };
                    header.links.panic_handler().report::<P>(reported);
                    Err(kept)
                }
            };
            ManuallyDrop::new(TaskRef(header)).clear(Phase::Claimed);
            Self::store_outcome(header, outcome)
        }
    }
}
