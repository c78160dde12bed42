//! [`Staging`]: the entries of the newest timeouts, which can be removed without the driver's lock.
//!
//! A timeout is usually set by one thread and met by another, a moment later. If both took the lock,
//! they would contend for it once for each task. So its entry is first *staged*: it waits in a *slot* of
//! a ring, and its cell has a [`TimeoutLink`] with the address of that slot. The driver *gathers* an
//! entry into its storage when it needs the slot again, and gathers all whenever it reads its timers.
//!
//! - **Invariant.** A slot is null, or holds the reference of one entry. Only the holder of the driver's
//!   lock fills it. Whoever changes it back to null owns the entry.
//! - **Linearization.** A removal takes effect at its CAS. If that fails, the entry has been gathered
//!   under the lock, so the remover takes the lock next and finds it in the storage.
//! - **Orderings.** All are Relaxed. The lock publishes the cell to a gatherer, and a remover already
//!   has a reference of its own, which it got after the slot was filled.
//! - **Reclamation.** The ring lives as long as the driver, which each link keeps alive. A remover's
//!   reference keeps its cell's address from being reused, so the CAS needs no tag.
//! - **Progress.** Removing a staged entry is wait-free.

use alloc::collections::VecDeque;
use alloc::sync::Arc;
use core::ops::Deref;
use core::ptr::{self, NonNull};

use super::cell::{DriverRef, StagedEntry, TimerFields};
use super::entry::{EntryIndex, Timer, TimerDriver};
use super::shared::SharedLink;
use crate::platform::{Instant, Platform};
use crate::sync::{AtomicPtr, Relaxed, SHRUNK};
use crate::task::handle::TaskHandle;
use crate::task::rule::Rule;
use crate::task::stage::new_timed_stage;
use crate::task::task_ref::{Rank, TaskHeader, TaskJob, TaskRef};
use crate::task::waiters::Waiters;

/// Workers may be this many tasks behind their submitter before they need the lock.
const SLOTS: usize = if SHRUNK { 2 } else { 1024 };

type Slot<P> = AtomicPtr<TaskHeader<P>>;

/// The part that the driver's lock protects.
pub(crate) struct Staging<P: Platform> {
    /// It is allocated for the first timeout.
    ring: Option<Arc<[Slot<P>]>>,
    /// The deadline and rank of the entry that each slot from `oldest` on was filled with.
    keys: VecDeque<(Instant, Rank)>,
    oldest: usize,
    /// How many entries have been found removed. It wraps.
    pub(crate) removed: usize,
}

impl<P: Platform> Staging<P> {
    pub(crate) const fn new() -> Self {
        Self { ring: None, keys: VecDeque::new(), oldest: 0, removed: 0 }
    }

    #[inline]
    pub(crate) fn is_empty(&self) -> bool {
        self.keys.is_empty()
    }

    #[inline]
    pub(crate) fn is_full(&self) -> bool {
        self.keys.len() == SLOTS
    }

    /// Stages `timer`, which came with `place`. The ring is not full.
    #[inline]
    pub(crate) fn push(&mut self, timer: Timer<P>, place: &SlotAddress<P>) {
        assert!(!self.is_full());
        let new_ring = || (0..SLOTS).map(|_| AtomicPtr::new(ptr::null_mut())).collect();
        let slot = &self.ring.get_or_insert_with(new_ring)[(self.oldest + self.keys.len()) % SLOTS];
        self.keys.push_back((timer.deadline, timer.rank));
        slot.store(core::mem::ManuallyDrop::new(timer).task().0.as_ptr(), Relaxed);
        place.0.store(ptr::from_ref(slot).cast_mut(), Relaxed);
    }

    /// Frees the oldest slot in use, and returns its entry unless that has been removed.
    #[inline]
    pub(crate) fn gather_oldest(&mut self) -> Option<Timer<P>> {
        let (deadline, rank) = self.keys.pop_front()?;
        let slot = &self.ring.as_ref()?[self.oldest];
        self.oldest = (self.oldest + 1) % SLOTS;
        let task = NonNull::new(slot.swap(ptr::null_mut(), Relaxed));
        self.removed = self.removed.wrapping_add(usize::from(task.is_none()));
        task.map(|task| Timer { deadline, rank, job: TaskJob(TaskRef(task)) })
    }
}

/// The address of a timeout's slot, or null. It is written before another thread can remove the entry.
pub(crate) struct SlotAddress<P: Platform>(AtomicPtr<Slot<P>>);

/// The link of a timed stage to its driver `D`.
pub(crate) struct TimeoutLink<P: Platform, D> {
    link: SharedLink<P, D>,
    slot: SlotAddress<P>,
}

impl<P: Platform, D: TimerDriver<P> + Send + 'static> TimeoutLink<P, D> {
    /// Creates a stage that is also a timer of `driver`, whose pool has the address `pool`. `add` gets
    /// the timer.
    ///
    /// # Safety
    ///
    /// `add` may stage the timer only in a `Staging` that lives as long as `driver`.
    #[inline]
    pub(crate) unsafe fn new_stage<R: Rule<P>>(
        driver: &Arc<D>,
        rule: R,
        (pool, deadline): (usize, Instant),
        add: impl FnOnce(Timer<P>, &SlotAddress<P>),
    ) -> TaskHandle<R::Output, P> {
        let slot = SlotAddress(AtomicPtr::new(ptr::null_mut()));
        let fields = TimerFields::new(Self { link: SharedLink::new(driver), slot }, []);
        new_timed_stage(rule, (fields, pool), |task, fields| {
            add(Timer { deadline, rank: 0, job: TaskJob(task) }, &fields.driver.slot);
        })
    }
}

impl<P: Platform, D> Deref for TimeoutLink<P, D> {
    type Target = D;

    #[inline]
    fn deref(&self) -> &D {
        &self.link
    }
}

impl<P: Platform, D: TimerDriver<P> + Send + 'static> DriverRef<P> for TimeoutLink<P, D> {
    fn waiters(&self) -> &dyn Waiters<P> {
        self.link.waiters()
    }

    #[inline]
    fn take_staged(&self, index: &EntryIndex) -> Option<StagedEntry<P>> {
        // The index comes directly after the header. This pointer is only compared.
        let own = ptr::from_ref(index).cast::<TaskHeader<P>>().wrapping_sub(1).cast_mut();
        // SAFETY: the slot is in the ring of the driver that `link` keeps alive.
        let slot = unsafe { self.slot.0.load(Relaxed).as_ref() }?;
        let task = slot.compare_exchange(own, ptr::null_mut(), Relaxed, Relaxed).ok()?;
        NonNull::new(task).map(|task| StagedEntry(TaskRef(task)))
    }
}
