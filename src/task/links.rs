//! [`TaskLinks`]: the pools that a task has been given to.
//!
//! Nearly every task is made for one pool, and has only that `first` link. A job that is given to
//! another pool, or that an executor of the user's passes to one, gets a [`Binding`] for it.
//!
//! - **Invariant.** The bindings are a stack that only grows, so a reference to one stays valid.
//! - **Linearization.** `push` takes effect at its CAS.
//! - **Reclamation.** The bindings are freed with the task's cell. There are no tags.
//! - **Progress.** `push` is lock-free, apart from the allocator. Reading is wait-free.

use alloc::boxed::Box;
use alloc::sync::{Arc, Weak};
use core::{iter, ptr};

use super::pool_id::{PoolLink, PoolRef};
use super::shared_job::SharedJob;
use crate::platform::{PanicHandler, Platform};
use crate::sync::{Acquire, AtomicPtr, Relaxed, Release};

pub(super) struct TaskLinks<P: Platform> {
    first: PoolRef,
    newest: AtomicPtr<Binding<P>>,
}

/// Says that a pool has had the task's job.
pub(super) struct Binding<P: Platform> {
    link: Arc<PoolLink>,
    /// If the pool does not hold the job itself, the job whose closure may contain it.
    pub(super) wrapper: Option<Weak<SharedJob<P>>>,
    older: *mut Self,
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
        let binding = Box::into_raw(Box::new(Binding { link, wrapper, older: ptr::null_mut() }));
        // Release: pairs with the load in `bindings`. Later pushes continue the release sequence.
        let _pushed = self.newest.fetch_update(Release, Relaxed, |older| {
            // SAFETY: no other thread can reach the binding until the CAS succeeds.
            unsafe { (*binding).older = older };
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
        // Acquire: pairs with the CAS in `push`, which publishes a binding and all older ones.
        // SAFETY: a published binding never changes, and lives as long as `self`.
        let newest = unsafe { self.newest.load(Acquire).as_ref() };
        // SAFETY: as above.
        iter::successors(newest, |binding| unsafe { binding.older.as_ref() })
    }
}

impl<P: Platform> Drop for TaskLinks<P> {
    #[inline]
    fn drop(&mut self) {
        // Relaxed: `&mut self` already follows every other access.
        let mut next = self.newest.load(Relaxed);
        while !next.is_null() {
            // SAFETY: `push` made each binding from a box, and nothing borrows the stack any more.
            next = unsafe { Box::from_raw(next) }.older;
        }
    }
}
