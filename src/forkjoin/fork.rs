//! One fork of a scope, and its handle.
//!
//! A fork is one cell with two owners: its *entry* in a deque, and its handle. Either may run
//! it, so a joiner can run its target however deep in a deque the entry lies.
//!
//! 1. Whoever sets `CLAIMED` owns the closure. If that is the handle, it owns the result too.
//! 2. An entry that claimed writes the result, and then sets `ENTRY_GONE`.
//! 3. Whoever sets the second of `ENTRY_GONE` and `HANDLE_GONE` frees the fork, and disposes of a
//!    result that is still in it. The other touches the fork no more.
//! 4. A handle that may sleep first sets `AWAITED`, which the entry reads as it sets `ENTRY_GONE`.
//!
//! Each step is one wait-free update of `state`, which has no tag. Those of rule 3 are `AcqRel`: they
//! pair with each other, and with every `Acquire` here.

use core::marker::PhantomData;
use core::mem::{ManuallyDrop, MaybeUninit};
use core::ptr::NonNull;

use super::arena::{Arena, Source};
use super::join::ForkContext;
use super::scope::ScopeState;
use super::scope_local::ScopeLocal;
use crate::platform::{Panic, Platform};
use crate::sync::{AcqRel, Acquire, AtomicUsize, Relaxed, UnsafeCell};

const CLAIMED: usize = 1;
const ENTRY_GONE: usize = 2;
const HANDLE_GONE: usize = 4;
const AWAITED: usize = 8;

/// What the owners of a fork can do without knowing its closure's type.
struct VTable<P: Platform> {
    /// Takes the closure, and stores its outcome. Never unwinds.
    call: unsafe fn(NonNull<HeapJobHeader<P>>, &ForkContext<P>),
    drop_closure: unsafe fn(NonNull<HeapJobHeader<P>>),
    /// Drops a stored outcome, passing a panic to the scope. Never unwinds.
    drop_outcome: unsafe fn(NonNull<HeapJobHeader<P>>),
    free: unsafe fn(NonNull<HeapJobHeader<P>>),
}

pub(super) struct HeapJobHeader<P: Platform> {
    state: AtomicUsize,
    vtable: &'static VTable<P>,
    source: Source,
    /// Alive until the entry has been run and the handle is gone.
    pub(super) scope: NonNull<ScopeState<P>>,
}

/// The part of a fork that its handle knows.
#[repr(C)]
struct WithOutcome<P: Platform, T> {
    header: HeapJobHeader<P>,
    outcome: UnsafeCell<MaybeUninit<Result<T, Panic>>>,
}

impl<P: Platform, T> WithOutcome<P, T> {
    /// # Safety
    ///
    /// The outcome has been stored, and is the caller's to take once.
    #[inline]
    unsafe fn take_outcome(fork: NonNull<HeapJobHeader<P>>) -> Result<T, Panic> {
        // SAFETY: the caller's promise.
        unsafe { fork.cast::<Self>().as_ref().outcome.with(|place| (*place).assume_init_read()) }
    }

    unsafe fn drop_outcome(fork: NonNull<HeapJobHeader<P>>) {
        // SAFETY: rule 3 made the outcome ours, and the scope outlives both owners.
        let (outcome, scope) = unsafe { (Self::take_outcome(fork), fork.as_ref().scope.as_ref()) };
        if let Err(panic) = outcome.and_then(|value| P::catch_panic(|| drop(value))) {
            scope.keep_panic(panic);
        }
    }
}

#[repr(C)]
struct HeapJob<P: Platform, T, F> {
    with_outcome: WithOutcome<P, T>,
    closure: UnsafeCell<ManuallyDrop<F>>,
}

impl<P: Platform, T, F: FnOnce(&ForkContext<P>) -> T> HeapJob<P, T, F> {
    const VTABLE: &'static VTable<P> = &VTable {
        call: Self::call,
        // SAFETY: rule 1 made the closure the caller's.
        drop_closure: |fork| drop(unsafe { Self::take_closure(fork) }),
        drop_outcome: WithOutcome::<P, T>::drop_outcome,
        // SAFETY: `Fork::new` got the place from this source, and rule 3 made it the caller's.
        free: |fork| unsafe { fork.as_ref().source.free(fork.cast::<Self>()) },
    };

    #[inline]
    unsafe fn take_closure(fork: NonNull<HeapJobHeader<P>>) -> F {
        // SAFETY: `fork` starts a `Self`, and rule 1 made the closure the caller's.
        unsafe { fork.cast::<Self>().as_ref().closure.with_mut(|it| ManuallyDrop::take(&mut *it)) }
    }

    unsafe fn call(fork: NonNull<HeapJobHeader<P>>, cx: &ForkContext<P>) {
        // SAFETY: rule 1 made the closure ours.
        let outcome = P::catch_panic(|| unsafe { Self::take_closure(fork) }(cx));
        // SAFETY: nobody reads the outcome before we let go.
        unsafe {
            fork.cast::<Self>().as_ref().with_outcome.outcome.with_mut(|place| {
                (*place).write(outcome);
            });
        }
    }
}

impl<P: Platform> HeapJobHeader<P> {
    /// Runs the fork unless its handle has claimed it, and gives the entry up. `before_leaving` is
    /// called while the fork's address is still taken. Never unwinds.
    ///
    /// # Safety
    ///
    /// The caller has removed the fork's entry from a deque.
    #[inline]
    pub(super) unsafe fn run_entry(
        fork: NonNull<Self>,
        cx: &ForkContext<P>,
        before_leaving: impl FnOnce(),
    ) {
        // SAFETY: the entry keeps the fork alive until we set `ENTRY_GONE`.
        let header = unsafe { fork.as_ref() };
        let (vtable, scope) = (header.vtable, header.scope);
        // Acquire: pairs with the handle's last update. After that there is nobody to race with.
        let mut state = header.state.load(Acquire);
        if state & HANDLE_GONE == 0 {
            state = header.state.fetch_or(CLAIMED, Acquire);
        }
        let is_ours = state & CLAIMED == 0;
        if is_ours {
            // SAFETY: rule 1.
            unsafe { (vtable.call)(fork, cx) };
        }
        before_leaving();
        if state & HANDLE_GONE == 0 {
            state = header.state.fetch_or(ENTRY_GONE, AcqRel);
        }
        // SAFETY: rule 3. The scope stays open until our caller returns the entry's credit.
        unsafe {
            if state & HANDLE_GONE != 0 {
                if is_ours {
                    (vtable.drop_outcome)(fork);
                }
                (vtable.free)(fork);
            } else if state & AWAITED != 0 {
                scope.as_ref().wake_joiner_of(fork.cast());
            }
        }
    }

    /// Whether the handle has claimed the fork, so that its entry is only a husk.
    pub(super) fn is_claimed(&self) -> bool {
        // Relaxed: `run_entry` reads the state again before it touches anything.
        self.state.load(Relaxed) & CLAIMED != 0
    }
}

/// The handle of a fork, from [`Scope::fork`](super::Scope::fork).
///
/// Dropping it does not stop the fork. The scope still waits for it, and takes over its panic.
#[doc(alias = "ForkJoinTask")]
pub struct Fork<'scope, T, P: Platform> {
    fork: NonNull<HeapJobHeader<P>>,
    /// Covariant in both: the handle only takes a `T` out, and may be kept for less than `'scope`.
    marker: PhantomData<(T, &'scope ())>,
}

// SAFETY: the closure and the result are `Send`, and `state` gives each to one thread.
unsafe impl<T: Send, P: Platform> Send for Fork<'_, T, P> {}
// SAFETY: a shared handle only reads `state`.
unsafe impl<T: Send, P: Platform> Sync for Fork<'_, T, P> {}

opaque_debug!(Fork<'_, T, P> where [T, P: Platform]);

impl<'scope, T, P: Platform> Fork<'scope, T, P> {
    /// A handle and an entry, which the caller must get run.
    #[inline]
    pub(super) fn new<F>(
        scope: &'scope ScopeState<P>,
        arena: Option<&Arena>,
        closure: F,
    ) -> (Self, NonNull<HeapJobHeader<P>>)
    where
        F: FnOnce(&ForkContext<P>) -> T + Send + 'scope,
    {
        let vtable = HeapJob::<P, T, F>::VTABLE;
        let (place, source) = arena.map_or_else(Source::boxed, Arena::place_for);
        let header =
            HeapJobHeader { state: AtomicUsize::new(0), vtable, source, scope: scope.into() };
        let cell = HeapJob::<P, T, F> {
            with_outcome: WithOutcome { header, outcome: UnsafeCell::new(MaybeUninit::uninit()) },
            closure: UnsafeCell::new(ManuallyDrop::new(closure)),
        };
        // SAFETY: the place is fresh, and made for this type.
        unsafe { place.write(cell) };
        let fork = place.cast();
        (Self { fork, marker: PhantomData }, fork)
    }

    #[inline]
    fn header(&self) -> &HeapJobHeader<P> {
        // SAFETY: the handle keeps the fork alive.
        unsafe { self.fork.as_ref() }
    }

    /// Whether the fork has ended, so that [`join`](Self::join) would return at once.
    #[doc(alias = "isDone")]
    pub fn is_finished(&self) -> bool {
        // Acquire: rule 2.
        self.header().state.load(Acquire) & ENTRY_GONE != 0
    }

    /// Returns the fork's result. If nobody has started the fork, it runs here.
    ///
    /// Forks can be joined in any order. While another worker runs this one, the caller runs only
    /// work that it has forked.
    ///
    /// # Panics
    ///
    /// If the fork did.
    pub fn join(self) -> T {
        let this = ManuallyDrop::new(self);
        // The closure may free the fork, so it must not capture a reference into it.
        let (fork, vtable) = (this.fork, this.header().vtable);
        // SAFETY: the scope outlives its handles.
        let scope = unsafe { this.header().scope.as_ref() };
        let outcome = ForkContext::with_current(|cx| {
            let scope_local = cx.and_then(|cx| ScopeLocal::find(cx, scope));
            let has_entry = scope_local.is_some_and(|scope_local| scope_local.unfork(fork));
            if has_entry || this.claim() {
                // SAFETY: rule 1, or we are both owners.
                let call = |cx: &ForkContext<P>| unsafe { (vtable.call)(fork, cx) };
                cx.map_or_else(|| ForkContext::alone(call), call);
            } else if this.header().state.fetch_or(AWAITED, Acquire) & ENTRY_GONE == 0 {
                scope.wait_for_fork(cx, fork.cast(), &|| this.is_finished());
            }
            // SAFETY: we stored the outcome, or have seen that the entry did.
            let outcome = unsafe { WithOutcome::take_outcome(fork) };
            // SAFETY: we use the handle no more, and the fork is empty.
            unsafe { Self::release_empty(fork, has_entry) };
            if let Some((cx, scope_local)) = cx.zip(scope_local) {
                scope_local.remove_tombstones(cx);
            }
            outcome
        });
        outcome.unwrap_or_else(|panic| P::resume_panic(panic))
    }

    /// Drops the closure if nobody has started it, and says whether that was so.
    #[doc(alias = "tryUnfork")]
    pub fn cancel(self) -> bool {
        if !self.claim() {
            return false;
        }
        // SAFETY: the scope outlives its handles.
        let scope = unsafe { self.header().scope.as_ref() };
        let fork = ManuallyDrop::new(self).fork;
        // SAFETY: rule 1. We use the handle no more, and the fork is then empty.
        let dropped = unsafe {
            let dropped = P::catch_panic(|| (fork.as_ref().vtable.drop_closure)(fork));
            Self::release_empty(fork, false);
            dropped
        };
        ForkContext::with_current(|cx| {
            if let Some((cx, scope_local)) = cx.zip(cx.and_then(|cx| ScopeLocal::find(cx, scope))) {
                scope_local.count_tombstone();
                scope_local.remove_tombstones(cx);
            }
        });
        dropped.map_or_else(|panic| P::resume_panic(panic), |()| true)
    }

    #[inline]
    fn claim(&self) -> bool {
        // Relaxed: the closure came to this thread with the handle.
        self.header().state.fetch_or(CLAIMED, Relaxed) & CLAIMED == 0
    }

    /// # Safety
    ///
    /// The caller gives up the handle, and the entry if it `has_entry`. Neither the closure nor an
    /// outcome is in the fork.
    #[inline]
    unsafe fn release_empty(fork: NonNull<HeapJobHeader<P>>, has_entry: bool) {
        // SAFETY: the handle keeps the fork alive until this update. Then rule 3 applies.
        unsafe {
            let header = fork.as_ref();
            if has_entry || header.state.fetch_or(HANDLE_GONE, AcqRel) & ENTRY_GONE != 0 {
                (header.vtable.free)(fork);
            }
        }
    }
}

impl<T, P: Platform> Drop for Fork<'_, T, P> {
    #[inline]
    fn drop(&mut self) {
        if self.header().state.fetch_or(HANDLE_GONE, AcqRel) & ENTRY_GONE != 0 {
            let vtable = self.header().vtable;
            // SAFETY: rule 3. This handle never claimed, so the entry has stored an outcome.
            unsafe {
                (vtable.drop_outcome)(self.fork);
                (vtable.free)(self.fork);
            }
        }
    }
}
