//! [`TaskLinks`]: the pools that a task has been given to.
//!
//! Nearly every task is made for one pool, and has only that `first` link. A job that is given to
//! another pool, or that an executor of the user's passes to one, gets a [`Binding`] for it.
//!
//! The pointer at the bottom of that stack is null, or else the task's *dependent*: the stage that owns
//! its handle. It has its lowest bit set, which tells it from a binding.
//!
//! - **Invariant.** The bindings are a stack that only grows, so a reference to one stays valid.
//!   The bottom pointer changes once, from null to the dependent. `push` carries it along.
//! - **Linearization.** `push` and `set_dependent` each take effect at their CAS.
//! - **Reclamation.** The bindings are freed with the task's cell. There are no tags.
//! - **Progress.** `push` is lock-free, apart from the allocator. Reading is wait-free.

use alloc::boxed::Box;
use alloc::sync::{Arc, Weak};
use core::ptr::NonNull;
use core::{iter, ptr};

use super::pool_id::{PoolLink, PoolRef};
use super::shared_job::SharedJob;
use crate::platform::{PanicHandler, Platform};
use crate::sync::{Acquire, AtomicPtr, Relaxed, Release};

const DEPENDENT: usize = 1;

pub(super) struct TaskLinks<P: Platform> {
    first: PoolRef,
    newest: AtomicPtr<Binding<P>>,
}

/// Says that a pool has had the task's job.
pub(super) struct Binding<P: Platform> {
    link: Arc<PoolLink>,
    /// If the pool does not hold the job itself, the job whose closure may contain it.
    pub(super) wrapper: Option<Weak<SharedJob<P>>>,
    older: AtomicPtr<Self>,
}

impl<P: Platform> TaskLinks<P> {
    #[inline]
    pub(super) fn new(first: PoolRef) -> Self {
        Self { first, newest: AtomicPtr::new(ptr::null_mut()) }
    }

    /// The handler of the pool that the task was made for, or else of the latest that has had it.
    #[cold]
    pub(super) fn panic_handler(&self) -> PanicHandler {
        self.links().next().map(|link| link.panic_handler.clone()).unwrap_or_default()
    }

    /// The link of the pool at this address, if it has had the task.
    #[inline]
    pub(super) fn find(&self, pool: usize) -> Option<&PoolLink> {
        self.links().find(|link| link.pool == pool)
    }

    /// The bindings to the pool at this address, newest first.
    #[inline]
    pub(super) fn bindings_to(&self, pool: usize) -> impl Iterator<Item = &Binding<P>> {
        self.bindings().filter(move |binding| binding.link.pool == pool)
    }

    pub(super) fn push(&self, link: Arc<PoolLink>, wrapper: Option<Weak<SharedJob<P>>>) {
        let binding = Box::into_raw(Box::new(Binding {
            link,
            wrapper,
            older: AtomicPtr::new(ptr::null_mut()),
        }));
        // Release: pairs with the load in `bindings`. Later pushes continue the release sequence.
        let _pushed = self.newest.fetch_update(Release, Relaxed, |older| {
            // SAFETY: no other thread can reach the binding until the CAS succeeds.
            unsafe { (*binding).older.store(older, Relaxed) };
            Some(binding)
        });
    }

    #[inline]
    fn links(&self) -> impl Iterator<Item = &PoolLink> {
        // The stack is read only if the first link does not do.
        let later = iter::once(self).flat_map(Self::bindings).map(|binding| &*binding.link);
        self.first.0.as_deref().into_iter().chain(later)
    }

    #[inline]
    fn bindings(&self) -> impl Iterator<Item = &Binding<P>> {
        iter::successors(Self::follow(&self.newest), |binding| Self::follow(&binding.older))
    }

    /// The binding that `link` points to, if it points to one.
    #[inline]
    fn follow(link: &AtomicPtr<Binding<P>>) -> Option<&Binding<P>> {
        // Acquire: pairs with the CAS in `push`, which publishes a binding and all older ones.
        let pointer = link.load(Acquire);
        if pointer.addr() & DEPENDENT != 0 {
            return None;
        }
        // SAFETY: a published binding lives as long as the stack that `link` is part of.
        unsafe { pointer.as_ref() }
    }

    #[inline]
    fn bottom(&self) -> &AtomicPtr<Binding<P>> {
        self.bindings().last().map_or(&self.newest, |binding| &binding.older)
    }

    /// Records the task's one dependent, whose address is even.
    #[inline]
    pub(super) fn set_dependent(&self, stage: NonNull<()>) {
        let tagged = stage.as_ptr().cast::<Binding<P>>().map_addr(|address| address | DEPENDENT);
        // Relaxed: the task's state word publishes this. It fails once at most, for the first `push`.
        let mut bottom = self.bottom();
        while let Err(found) = bottom.compare_exchange(ptr::null_mut(), tagged, Relaxed, Relaxed) {
            assert!(found.addr() & DEPENDENT == 0, "a task has one dependent");
            bottom = self.bottom();
        }
    }

    /// The dependent. The caller has seen `HAS_DEPENDENT` in the task's state word.
    #[inline]
    pub(super) fn dependent(&self) -> NonNull<()> {
        loop {
            // Relaxed: as in `set_dependent`. A `push` can make `newest` a binding at any time.
            let pointer = self.bottom().load(Relaxed);
            if pointer.addr() & DEPENDENT != 0 {
                let stage = pointer.map_addr(|address| address & !DEPENDENT);
                return NonNull::new(stage.cast()).expect("a stage has an address");
            }
        }
    }

    /// The address of the dependent, as a hint for a prefetch. It may be null, or that of a binding.
    #[inline]
    pub(super) fn dependent_hint(&self) -> *const () {
        // Relaxed: nothing is read through the pointer.
        self.newest.load(Relaxed).cast()
    }

    /// Gives a task that has no pool the panic handler of `input`, whose panic it now holds.
    #[cold]
    pub(super) fn inherit_panic_handler(&self, input: &Self) {
        let latest = || input.bindings().next().map(|binding| &binding.link);
        if let (None, Some(link)) = (self.links().next(), input.first.0.as_ref().or_else(latest)) {
            self.push(Arc::clone(link), None);
        }
    }

    /// The address of the pool that the task was made for, or 0.
    pub(super) fn first_pool(&self) -> usize {
        self.first.0.as_ref().map_or(0, |link| link.pool)
    }
}

impl<P: Platform> Drop for TaskLinks<P> {
    #[inline]
    fn drop(&mut self) {
        // Relaxed: `&mut self` already follows every other access.
        let mut next = self.newest.load(Relaxed);
        while !next.is_null() && next.addr() & DEPENDENT == 0 {
            // SAFETY: `push` made each binding from a box, and nothing borrows the stack any more.
            next = unsafe { Box::from_raw(next) }.older.load(Relaxed);
        }
    }
}
