//! The memory and the states of one fork of a scope.
//!
//! A fork is a [`HeapJob`] with two owners. Its [`Entry`] lies in a deque, and its [`Handle`] is inside
//! the user's `Fork`. Either may run the closure, so a joiner can run its fork wherever in a deque the
//! entry lies. An entry whose handle has claimed the closure is a *tombstone*.
//!
//! The job's `state` has four bits. Each is set by one wait-free update, and is never cleared. A `GONE`
//! bit is set only once, so an addition sets it. On x86 that needs no CAS loop.
//!
//! | Bit | Meaning |
//! |---|---|
//! | `CLAIMED` | The owner that set it has the closure. If that is the handle, it has the outcome too. |
//! | `ENTRY_GONE` | The entry is used up. If it had claimed the closure, it has stored the outcome. |
//! | `HANDLE_GONE` | The handle is used up or dropped. |
//! | `AWAITED` | The handle's thread may sleep. The entry wakes it after setting `ENTRY_GONE`. |
//!
//! The *last owner* is the one that finds the other's `GONE` bit set. It drops an outcome that is still
//! stored, and frees the job. The other owner does not touch the job after setting its own `GONE` bit.

use core::cell::Cell;
use core::marker::PhantomData;
use core::mem::{ManuallyDrop, MaybeUninit};
use core::ptr::NonNull;

use super::context::ForkContext;
use super::frame::TaskId;
use super::scope_state::ScopeState;
use crate::lockfree::chase_lev::Item;
use crate::platform::{Panic, Platform};
use crate::sync::{AcqRel, Acquire, AtomicUsize, Relaxed, UnsafeCell};
use crate::task::arena::{Arena, MemorySource};

const CLAIMED: usize = 1;
const ENTRY_GONE: usize = 2;
const HANDLE_GONE: usize = 4;
const AWAITED: usize = 8;

/// A pointer to a whole [`HeapJob`], without the types of its closure and its result.
type JobPtr<P> = NonNull<Header<P>>;

/// The operations that depend on those types. Each takes a job of the type that it was made for.
struct VTable<P: Platform> {
    /// Runs the closure and stores its outcome. The caller has claimed it. It never unwinds.
    call: unsafe fn(JobPtr<P>, &ForkContext<P>),
    /// Drops the closure. The caller has claimed it.
    drop_closure: unsafe fn(JobPtr<P>),
    /// Drops the stored outcome, and gives a panic to the scope. The caller is the last owner.
    drop_outcome: unsafe fn(JobPtr<P>),
    /// Frees a job that holds neither closure nor outcome. The caller is the last owner.
    free: unsafe fn(JobPtr<P>),
}

struct Header<P: Platform> {
    state: AtomicUsize,
    vtable: &'static VTable<P>,
    source: MemorySource,
    /// The stamp that the worker which holds the entry gave it, or 0. Only that holder uses it.
    stamp: Cell<u64>,
    /// The scope outlives both the entry and the handle.
    scope: NonNull<ScopeState<P>>,
}

/// The closure comes last, so a handle finds `outcome` through a `HeapJob<P, T, ()>`.
#[repr(C)]
struct HeapJob<P: Platform, T, F> {
    header: Header<P>,
    outcome: UnsafeCell<MaybeUninit<Result<T, Panic>>>,
    closure: UnsafeCell<ManuallyDrop<F>>,
}

/// # Safety
///
/// `job` has stored an outcome of type `T`, which is the caller's to take once.
#[inline]
unsafe fn take_outcome<P: Platform, T>(job: JobPtr<P>) -> Result<T, Panic> {
    let job = job.cast::<HeapJob<P, T, ()>>().as_ptr();
    // SAFETY: the caller promises the outcome. With `repr(C)`, its offset is the same for any closure.
    unsafe { (*job).outcome.with(|place| (*place).assume_init_read()) }
}

/// # Safety
///
/// As for [`take_outcome`].
unsafe fn drop_outcome<P: Platform, T>(job: JobPtr<P>) {
    // SAFETY: the caller promises the outcome, and the scope outlives both owners.
    let (outcome, scope) = unsafe { (take_outcome::<P, T>(job), job.as_ref().scope.as_ref()) };
    if let Err(panic) = outcome.and_then(|value| P::catch_panic(|| drop(value))) {
        scope.keep_panic(panic);
    }
}

impl<P: Platform, T, F: FnOnce(&ForkContext<P>) -> T> HeapJob<P, T, F> {
    const VTABLE: &'static VTable<P> = &VTable {
        call: Self::call,
        // SAFETY: the caller has claimed the closure.
        drop_closure: |job| drop(unsafe { Self::take_closure(job) }),
        drop_outcome: drop_outcome::<P, T>,
        // SAFETY: `Handle::new` got the memory from this source, and the caller is the last owner.
        free: |job| unsafe { job.as_ref().source.free(job.cast::<Self>()) },
    };

    /// # Safety
    ///
    /// `job` points to a `Self`. The caller has claimed its closure, and takes it once.
    #[inline]
    unsafe fn take_closure(job: JobPtr<P>) -> F {
        // SAFETY: the caller promises that the closure is there, and is its own.
        unsafe { job.cast::<Self>().as_ref().closure.with_mut(|it| ManuallyDrop::take(&mut *it)) }
    }

    /// # Safety
    ///
    /// As for [`take_closure`](Self::take_closure).
    unsafe fn call(job: JobPtr<P>, cx: &ForkContext<P>) {
        // SAFETY: the caller has claimed the closure.
        let outcome = MaybeUninit::new(P::catch_panic(|| unsafe { Self::take_closure(job) }(cx)));
        // SAFETY: the other owner does not read `outcome` before the caller sets its `GONE` bit.
        unsafe { job.cast::<Self>().as_ref().outcome.with_mut(|place| place.write(outcome)) };
    }
}

/// The owner of a job that lies in a deque. The scope waits until it has been run.
#[must_use]
pub(super) struct Entry<P: Platform>(JobPtr<P>);

impl<P: Platform> Entry<P> {
    /// # Safety
    ///
    /// The caller has removed `item` from a frame's `forks` or `inbox`. It keeps the unit of the
    /// scope's `weight` that came with the item until it has run or pushed the entry.
    #[inline]
    pub(super) unsafe fn from_item(item: Item) -> Self {
        Self(item.cast())
    }

    /// The job's address, which is also the item that stands for this entry in a deque.
    #[inline]
    pub(super) fn id(&self) -> TaskId {
        self.0.cast()
    }

    #[inline]
    fn header(&self) -> &Header<P> {
        // SAFETY: the entry keeps the job alive until it sets `ENTRY_GONE`.
        unsafe { self.0.as_ref() }
    }

    #[inline]
    pub(super) fn scope(&self) -> NonNull<ScopeState<P>> {
        self.header().scope
    }

    #[inline]
    pub(super) fn stamp(&self) -> &Cell<u64> {
        &self.header().stamp
    }

    /// Gives up the entry if it is a tombstone, and otherwise returns it.
    #[inline]
    pub(super) fn unless_tombstone(self) -> Option<Self> {
        // Relaxed: the update below orders the job's memory.
        if self.header().state.load(Relaxed) & CLAIMED == 0 {
            return Some(self);
        }
        let free = self.header().vtable.free;
        // AcqRel: pairs with the update in `release_empty`, so the job is freed after its last use.
        if self.header().state.fetch_add(ENTRY_GONE, AcqRel) & HANDLE_GONE != 0 {
            // SAFETY: we are the last owner, and a handle that claims a job leaves it empty.
            unsafe { free(self.0) };
        }
        None
    }

    /// Runs the closure unless the handle has claimed it, and gives up the entry. It never unwinds.
    ///
    /// `before_release` is called while no other job can have this job's address.
    #[inline]
    pub(super) fn run(self, cx: &ForkContext<P>, before_release: impl FnOnce()) {
        let (job, header) = (self.0, self.header());
        let (vtable, scope) = (header.vtable, header.scope);
        // Acquire, both: pairs with the handle's update that sets `HANDLE_GONE`. Once that bit is set
        // we are the only owner, and need not update `state`.
        let mut state = header.state.load(Acquire);
        if state & HANDLE_GONE == 0 {
            state = header.state.fetch_or(CLAIMED, Acquire);
        }
        let is_ours = state & CLAIMED == 0;
        if is_ours {
            // SAFETY: we have claimed the closure.
            unsafe { (vtable.call)(job, cx) };
        }
        before_release();
        if state & HANDLE_GONE == 0 {
            // AcqRel: releases the outcome to the handle's next access to `state`, and acquires the
            // update that sets `HANDLE_GONE`.
            state = header.state.fetch_add(ENTRY_GONE, AcqRel);
        }
        // SAFETY: if the handle is gone, we are the last owner. The entry's weight keeps the scope
        // alive.
        unsafe {
            if state & HANDLE_GONE != 0 {
                if is_ours {
                    (vtable.drop_outcome)(job);
                }
                (vtable.free)(job);
            } else if state & AWAITED != 0 {
                scope.as_ref().wake_joiner_of(job.cast(), cx);
            }
        }
    }
}

/// The owner of a job that can take its result. It is covariant in `T`, which it only moves out, and
/// in `'scope`, since it may be kept for a shorter time.
pub(super) struct Handle<'scope, T, P: Platform>(JobPtr<P>, PhantomData<(T, &'scope ())>);

impl<'scope, T, P: Platform> Handle<'scope, T, P> {
    /// Makes a job, and returns its two owners. The caller must push the entry in `scope`.
    #[inline]
    pub(super) fn new<F: FnOnce(&ForkContext<P>) -> T + Send + 'scope>(
        scope: &'scope ScopeState<P>,
        arena: Option<&Arena>,
        closure: F,
    ) -> (Self, Entry<P>) {
        let vtable = HeapJob::<P, T, F>::VTABLE;
        let (place, source) = arena.map_or_else(MemorySource::boxed, Arena::allocate_value);
        let job = HeapJob::<P, T, F> {
            header: Header {
                state: AtomicUsize::new(0),
                vtable,
                source,
                stamp: Cell::new(0),
                scope: scope.into(),
            },
            outcome: UnsafeCell::new(MaybeUninit::uninit()),
            closure: UnsafeCell::new(ManuallyDrop::new(closure)),
        };
        // SAFETY: the memory is unused, and was allocated for this type.
        unsafe { place.write(job) };
        (Self(place.cast(), PhantomData), Entry(place.cast()))
    }

    #[inline]
    fn header(&self) -> &Header<P> {
        // SAFETY: the handle keeps the job alive until it sets `HANDLE_GONE`.
        unsafe { self.0.as_ref() }
    }

    #[inline]
    pub(super) fn scope(&self) -> &'scope ScopeState<P> {
        // SAFETY: `new` borrowed the scope for `'scope`.
        unsafe { self.header().scope.as_ref() }
    }

    #[inline]
    pub(super) fn is_finished(&self) -> bool {
        // Acquire: pairs with the update in `Entry::run` that sets `ENTRY_GONE`, and gets the outcome.
        self.header().state.load(Acquire) & ENTRY_GONE != 0
    }

    /// Tries to claim the closure, and returns whether that succeeded.
    #[inline]
    fn claim(&self) -> bool {
        // Relaxed: whatever brought the handle to this thread also published the closure.
        self.header().state.fetch_or(CLAIMED, Relaxed) & CLAIMED == 0
    }

    /// Runs the closure, or waits for the entry to run it, and returns the outcome.
    ///
    /// `unfork` is given the job's address, and may remove and return this job's entry.
    #[inline]
    pub(super) fn join(
        self,
        cx: Option<&ForkContext<P>>,
        unfork: impl FnOnce(TaskId) -> Option<Entry<P>>,
    ) -> Result<T, Panic> {
        let this = ManuallyDrop::new(self);
        let (job, header) = (this.0, this.header());
        let has_entry = unfork(job.cast()).is_some_and(|entry| entry.0 == job);
        // Acquire: setting `AWAITED` pairs with the update in `Entry::run` that sets `ENTRY_GONE`.
        if has_entry || this.claim() {
            // SAFETY: we are both owners, or have claimed the closure.
            let call = |cx: &ForkContext<P>| unsafe { (header.vtable.call)(job, cx) };
            // Each fork of a chain may join the one before it, however long the chain is.
            P::with_stack(|| this.scope().run_as_fork(cx, call));
        } else if header.state.fetch_or(AWAITED, Acquire) & ENTRY_GONE == 0 {
            this.scope().wait_for_fork(cx, job.cast(), &|| this.is_finished());
        }
        // SAFETY: we stored the outcome, or saw `ENTRY_GONE`. Once we have taken it, the job is empty.
        unsafe {
            let outcome = take_outcome(job);
            Self::release_empty(job, has_entry);
            outcome
        }
    }

    /// Drops the closure, and returns any panic from that. Returns `None` if the entry has claimed it.
    pub(super) fn cancel(self) -> Option<Result<(), Panic>> {
        let job = self.claim().then(|| ManuallyDrop::new(self).0)?;
        // SAFETY: we have claimed the closure. Once we have dropped it, the job is empty.
        unsafe {
            let dropped = P::catch_panic(|| (job.as_ref().vtable.drop_closure)(job));
            Self::release_empty(job, false);
            Some(dropped)
        }
    }

    /// # Safety
    ///
    /// The caller gives up the handle of `job`, and also its entry if `has_entry`. The job holds
    /// neither closure nor outcome.
    #[inline]
    unsafe fn release_empty(job: JobPtr<P>, has_entry: bool) {
        // AcqRel: pairs with the accesses to `state` in `Entry::run`, so the job is freed after its
        // last use.
        // SAFETY: the handle keeps the job alive until this update, and only the last owner frees it.
        unsafe {
            let header = job.as_ref();
            if has_entry || header.state.fetch_add(HANDLE_GONE, AcqRel) & ENTRY_GONE != 0 {
                (header.vtable.free)(job);
            }
        }
    }
}

impl<T, P: Platform> Drop for Handle<'_, T, P> {
    #[inline]
    fn drop(&mut self) {
        // AcqRel: pairs with the accesses to `state` in `Entry::run`, so the job is freed after its
        // last use.
        if self.header().state.fetch_add(HANDLE_GONE, AcqRel) & ENTRY_GONE != 0 {
            let vtable = self.header().vtable;
            // SAFETY: we are the last owner. We never claimed the closure, so the entry stored an
            // outcome.
            unsafe {
                (vtable.drop_outcome)(self.0);
                (vtable.free)(self.0);
            }
        }
    }
}
