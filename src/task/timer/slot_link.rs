//! How a timer in a static slot is awaited and run.
//!
//! Such a timer has no wait set, which would take a third of its slot. Its [`SlotLink`] holds the waker
//! of its one handle, under the driver's lock. Threads wait in a set that the driver's timers share.
//!
//! # Why the slot is free when the task is over and its handle is gone
//!
//! A worker can be preempted for any length of time. So it holds a reference to the cell only while the
//! task is claimed, and therefore not yet over:
//!
//! - It claims the task in the section in which it removes the entry.
//! - After a periodic run, its reference goes into the next entry as it gives up the claim.
//! - It gives up its reference in the step that finishes the task, and wakes the waiters afterwards.

use core::mem::{self, ManuallyDrop};
use core::ops::Deref;
use core::ptr::NonNull;
use core::task::{Poll, Waker};

use super::cell::{DriverRef, TimerFields};
use super::entry::{Timer, TimerDriver};
use crate::platform::{Platform, contain};
use crate::sync::UnsafeCell;
use crate::task::job::{Abandoned, Job, JobKind, Runnable};
use crate::task::state::{HAS_WAITERS, Phase, TaskState};
use crate::task::task_ref::{TaskHeader, TaskRef};
use crate::task::waiters::Waiters;
use crate::wait::{Listener, Wait, WaitSet};

/// The driver of a static scheduler.
pub(crate) trait SlotDriver<P: Platform>: TimerDriver<P> + 'static {
    /// Runs `section` under the driver's lock.
    fn locked<R>(&self, section: impl FnOnce(&mut FreeSlots) -> R) -> R;

    /// The threads that wait for any of the driver's timers.
    fn joiners(&self) -> &WaitSet<P, 1>;
}

/// The slots of one driver that hold no cell.
pub(crate) struct FreeSlots {
    /// The slot that was freed last.
    pub(super) first: Option<NonNull<()>>,
    /// The slots from this index on have never been used, and are not in the list.
    pub(super) ever_used: usize,
}

// SAFETY: the slots are `'static`, and a free one is accessed only through this list.
unsafe impl Send for FreeSlots {}

impl FreeSlots {
    pub(crate) const NEW: Self = Self { first: None, ever_used: 0 };
}

/// The link from a timer in a slot to its driver `D`.
pub(crate) struct SlotLink<D: 'static> {
    driver: &'static D,
    waker: UnsafeCell<Option<Waker>>,
}

// SAFETY: the driver's lock guards `waker`.
unsafe impl<D: Sync> Sync for SlotLink<D> {}

impl<D> Deref for SlotLink<D> {
    type Target = D;

    fn deref(&self) -> &D {
        self.driver
    }
}

impl<D> SlotLink<D> {
    pub(super) fn new(driver: &'static D) -> Self {
        Self { driver, waker: UnsafeCell::new(None) }
    }

    /// The fields of the cell at `header`. `N` may be 0 for any timer, and 1 for a periodic one.
    fn fields<P: Platform, const N: usize>(
        header: NonNull<TaskHeader<P>>,
    ) -> *const TimerFields<Self, N> {
        // `Timer::create` asserts that the fields follow the header.
        header.as_ptr().wrapping_add(1).cast()
    }

    /// # Safety
    ///
    /// `header` starts a timer's cell that has this type of link, or the slot in which one was just
    /// dropped.
    pub(super) unsafe fn driver_of<P: Platform>(header: NonNull<TaskHeader<P>>) -> &'static D {
        // SAFETY: the caller guarantees the type. Dropping a reference does not change it.
        unsafe { (*Self::fields::<P, 0>(header)).driver.driver }
    }

    /// The `FreeSlots` prove that the driver's lock is held.
    fn replace_waker(&self, _locked: &mut FreeSlots, waker: Option<Waker>) -> Option<Waker> {
        // SAFETY: the lock guards `waker`.
        self.waker.with_mut(|stored| unsafe { stored.replace(waker) })
    }
}

fn wake<P: Platform>(driver: &impl SlotDriver<P>, waker: Option<Waker>) {
    driver.joiners().wake_all();
    if let Some(waker) = waker {
        contain::<P>(|| waker.wake());
    }
}

impl<P: Platform, D: SlotDriver<P>> Waiters<P> for SlotLink<D> {
    fn wake_all(&self) {
        wake(self.driver, self.driver.locked(|locked| self.replace_waker(locked, None)));
    }

    fn wait_until(&self, wait: &Wait<'_, P>, holds: &dyn Fn() -> bool) -> bool {
        Waiters::wait_until(self.driver.joiners(), wait, holds)
    }

    fn while_listening(&self, sleep: &mut dyn FnMut()) {
        self.driver.joiners().while_listening(sleep);
    }

    unsafe fn poll_until(
        &self,
        listener: &mut Listener,
        waker: &Waker,
        holds: &dyn Fn() -> bool,
    ) -> Poll<()> {
        // A waker is user code, so it is cloned and dropped outside the lock.
        let waker = Some(waker.clone());
        drop(self.driver.locked(|locked| self.replace_waker(locked, waker)));
        *listener = Listener::outside_a_set(true);
        if holds() { Poll::Ready(()) } else { Poll::Pending }
    }

    unsafe fn stop(&self, listener: &mut Listener) {
        *listener = Listener::outside_a_set(false);
        drop(self.driver.locked(|locked| self.replace_waker(locked, None)));
    }
}

impl<P: Platform, D: SlotDriver<P>> DriverRef<P> for SlotLink<D> {
    const IS_IN_SLOT: bool = true;

    fn waiters(&self) -> &dyn Waiters<P> {
        self
    }

    unsafe fn run_in_slot(mut timer: Timer<P>) {
        let header = timer.task().0;
        // SAFETY: the caller guarantees the type and the claim, which lasts unless `reschedule`
        // succeeds. Only a periodic run returns `Queued`, and leaves the closure in the payload.
        unsafe {
            let driver = Self::driver_of(header);
            let mut outcome = timer.task().run();
            if outcome == Phase::Queued {
                let [period] = (*Self::fields::<P, 1>(header)).period;
                // A series that was refused for its period of zero makes one run.
                let next =
                    if period.nanos() == 0 { Err(timer) } else { driver.reschedule(timer, period) };
                let Err(refused) = next else { return };
                (timer, outcome) = (refused, Phase::Cancelled);
                timer.task().clear(Phase::Claimed);
            }
            Self::finish(timer.job.0, outcome);
        }
    }
}

impl<D> SlotLink<D> {
    /// # Safety
    ///
    /// As for [`TaskRef::finish`], and the task's cell has this type of link.
    unsafe fn finish<P: Platform>(task: TaskRef<P>, outcome: Phase)
    where
        D: SlotDriver<P>,
    {
        let task = ManuallyDrop::new(task);
        // SAFETY: the caller guarantees the type and the claim. Once `finish_for_handle` has given up
        // the reference, this thread does not access the cell.
        unsafe {
            let driver = Self::driver_of(task.0);
            // Both steps are in one section. Otherwise a future could store its waker between them.
            let (waker, before) = driver.locked(|locked| {
                let waker = (*Self::fields::<P, 0>(task.0)).driver.replace_waker(locked, None);
                (waker, TaskState::finish_for_handle(&raw const (*task.0.as_ptr()).state, outcome))
            });
            match before {
                Some(before) if before.is_set(HAS_WAITERS) => wake(driver, waker),
                Some(_) => {}
                None => ManuallyDrop::into_inner(task).finish(outcome),
            }
        }
    }
}

/// The job of a timer in a slot.
struct SlotJob<P: Platform> {
    timer: Timer<P>,
    is_claimed: bool,
}

impl<P: Platform> SlotJob<P> {
    fn claim(&self) -> bool {
        self.is_claimed || self.timer.task().state().claim()
    }

    fn into_job(self) -> Job<P> {
        // SAFETY: a timer's closure and result are `'static`.
        unsafe { Job::from_small(self) }
    }
}

impl<P: Platform> Runnable for SlotJob<P> {
    fn run(self) {
        if let Some(run) = self.timer.task().extension().slot_runner()
            && self.claim()
        {
            // SAFETY: the function belongs to this timer, which this thread has claimed.
            unsafe { run(self.timer.job.0, self.timer.deadline, self.timer.rank) };
        }
    }

    fn abandon(self, why: Abandoned) {
        if self.claim() {
            // SAFETY: the task is claimed and has not run, so the payload holds the closure.
            unsafe { self.timer.task().abandon_claimed(why) };
        }
    }

    fn bind(&self, pool: usize) {
        self.timer.bind(pool);
    }

    fn kind(&self) -> JobKind {
        if self.is_claimed { JobKind::Owned } else { self.timer.kind() }
    }

    fn header(&self) -> Option<NonNull<()>> {
        self.timer.header()
    }
}

impl<P: Platform> Timer<P> {
    /// The job of a timer in a slot. It can still be cancelled.
    pub(crate) fn into_slot_job(self) -> Job<P> {
        SlotJob { timer: self, is_claimed: false }.into_job()
    }

    /// The job of a timer in a slot, for a worker that has just removed its entry under the lock.
    pub(crate) fn into_claimed_slot_job(self) -> Job<P> {
        if self.task().state().claim() {
            return SlotJob { timer: self, is_claimed: true }.into_job();
        }
        // A canceller has the claim. It holds a reference until it has had the lock, so this one is
        // not the last, and dropping it frees nothing.
        mem::drop(self);
        Job::inline(|| ())
    }
}
