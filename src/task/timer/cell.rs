//! A timer's cell, and the functions that create a timer.
//!
//! A [`TimerCell`] is a task's cell whose extension is [`TimerFields`]. Those fields include a
//! [`DriverRef`], through which the task calls its driver.

use core::mem::{ManuallyDrop, offset_of};
use core::ops::{ControlFlow, Deref};
use core::ptr::NonNull;
use core::time::Duration;

use super::entry::{EntryIndex, Period, Timer, TimerDriver};
use crate::platform::{Instant, Platform};
use crate::task::cell::TaskCell;
use crate::task::handle::TaskHandle;
use crate::task::pool_id::PoolId;
use crate::task::slot::TaskSlot;
use crate::task::state::{HAS_HANDLE, Phase};
use crate::task::task_alloc::TaskAlloc;
use crate::task::task_ref::{Extension, TaskHeader, TaskJob, TaskRef, TaskVTable, Timing};
use crate::task::waiters::{TimerWaiters, Waiters};

/// A pointer that keeps a driver alive: an `Arc`, or a `&'static`.
pub(crate) trait DriverRef<P: Platform>:
    Deref<Target: TimerDriver<P>> + Send + Sync + 'static
{
}

impl<P: Platform, L: Deref<Target: TimerDriver<P>> + Send + Sync + 'static> DriverRef<P> for L {}

/// The extension of a timer's cell. `N` is 1 for a periodic timer. It is 0 for a timer that runs
/// once, which then uses no memory for a period.
#[repr(C)]
pub(crate) struct TimerFields<P: Platform, L, const N: usize> {
    /// This field must come first, because [`Timer::entry_index`] finds it without the vtable.
    index: EntryIndex,
    waiters: TimerWaiters<P>,
    driver: L,
    period: [Period; N],
}

type TimerCell<P, F, T, L, const N: usize> = TaskCell<P, F, T, TimerFields<P, L, N>>;

/// Room for one timer, periodic or not, whose driver is a `static`.
pub(crate) type TimerSlot<P, const BYTES: usize> =
    TaskSlot<P, BYTES, TimerFields<P, &'static (), 1>>;

impl<P: Platform, L: DriverRef<P>, const N: usize> Extension<P> for TimerFields<P, L, N> {
    fn waiters(&self) -> &dyn Waiters<P> {
        &self.waiters
    }

    fn remove_entry(&self) -> Option<TaskRef<P>> {
        self.driver.remove_timer(&self.index).map(|timer| timer.job.0)
    }

    fn add_next_entry(&self, task: TaskRef<P>, deadline: Instant, rank: u64) -> bool {
        let timer = Timer { deadline, rank, job: TaskJob(task) };
        self.period.first().is_some_and(|&period| self.driver.reschedule(timer, period).is_ok())
    }

    #[cfg(feature = "alloc")]
    fn take_due_job(&self) -> Option<crate::task::job::Job<P>> {
        self.driver.take_due_timer(&self.index).map(Timer::into_job)
    }

    fn time_left(&self) -> Duration {
        self.driver.time_left(&self.index)
    }

    fn alarm(&self) -> Option<Instant> {
        self.driver.alarm_for(&self.index)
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
        let (index, waiters) = (EntryIndex::default(), TimerWaiters::new());
        let fields = TimerFields::<P, L, N> { index, waiters, driver, period };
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
            let outcome = match TaskRef::enter(header, || P::catch_panic(run)) {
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
