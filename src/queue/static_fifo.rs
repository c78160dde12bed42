//! [`StaticFifo`]: the container of a static pool that has no priorities.
//!
//! Under strict priorities each push and pop is a critical section, in which a [`PlainRing`] does the
//! job with much less code and time than the lock-free ring. Other platforms keep the lock-free ring.

use core::marker::PhantomData;
use core::mem::{ManuallyDrop, MaybeUninit};

use crate::lockfree::{Container, PopError, PushError, StaticRing};
use crate::platform::{Platform, critical_section};
use crate::sync::UnsafeCell;

/// A FIFO of `N` items. `plain` is the valid field exactly if `P` has strict priorities.
pub(super) union StaticFifo<T, P: Platform, const N: usize> {
    plain: ManuallyDrop<UnsafeCell<PlainRing<T, N>>>,
    lock_free: ManuallyDrop<StaticRing<T, N>>,
    platform: PhantomData<fn() -> P>,
}

// SAFETY: the ring is `Sync`, and the platform's critical section guards `plain`.
unsafe impl<T: Send, P: Platform, const N: usize> Sync for StaticFifo<T, P, N> {}

// The counters come first, so that short load instructions can reach them.
#[repr(C)]
struct PlainRing<T, const N: usize> {
    /// The index of the oldest item.
    head: usize,
    len: usize,
    is_closed: bool,
    /// The `len` cells from `head` on, with wrapping, hold items.
    cells: [MaybeUninit<T>; N],
}

impl<T, const N: usize> PlainRing<T, N> {
    /// The index that is `steps` after `head`. `steps` is at most `N`.
    #[inline(always)]
    fn after_head(&self, steps: usize) -> usize {
        let index = self.head + steps;
        if index < N { index } else { index - N }
    }
}

impl<T, P: Platform, const N: usize> StaticFifo<T, P, N> {
    const_fn! {
        pub(super) const fn new() -> Self {
            const { assert!(N > 0, "`QUEUE` is 0: a pool needs room for at least 1 task") };
            if !P::STRICT_PRIORITIES {
                return Self { lock_free: ManuallyDrop::new(StaticRing::new()) };
            }
            let cells = [const { MaybeUninit::uninit() }; N];
            let ring = PlainRing { head: 0, len: 0, is_closed: false, cells };
            Self { plain: ManuallyDrop::new(UnsafeCell::new(ring)) }
        }
    }

    /// Calls the one of the two functions that suits the valid field. Neither runs user code.
    #[inline(always)]
    fn with<R>(
        &self,
        plain: impl FnOnce(&mut PlainRing<T, N>) -> R,
        lock_free: impl FnOnce(&StaticRing<T, N>) -> R,
    ) -> R {
        // SAFETY: `new` chose the field by the same constant. The critical section excludes every
        // other access, and `plain` does not call back.
        unsafe {
            match P::STRICT_PRIORITIES {
                true => critical_section::<P, R>(|| self.plain.with_mut(|ring| plain(&mut *ring))),
                false => lock_free(&self.lock_free),
            }
        }
    }

    /// Adds a bitwise copy of `item`.
    ///
    /// # Safety
    ///
    /// If this succeeds, the caller neither uses nor drops `item` again.
    #[inline(always)]
    pub(super) unsafe fn push_copy(&self, item: &T) -> Result<(), PushError<()>> {
        self.with(
            #[inline(always)]
            |ring| {
                if ring.is_closed {
                    return Err(PushError::Closed(()));
                } else if ring.len == N {
                    return Err(PushError::Full(()));
                }
                let index = ring.after_head(ring.len);
                ring.len += 1;
                // SAFETY: the index is below `N`, and its cell is empty.
                unsafe {
                    ring.cells.as_mut_ptr().add(index).cast::<T>().copy_from_nonoverlapping(item, 1)
                };
                Ok(())
            },
            // SAFETY: this function has the same requirements.
            |ring| unsafe { ring.push_copy(item) },
        )
    }
}

impl<T, P: Platform, const N: usize> Container for StaticFifo<T, P, N> {
    type Item = T;

    const IS_SEQ_CST: bool = true;
    const CAN_BE_BUSY: bool = false;

    fn push(&self, item: T) -> Result<(), PushError<T>> {
        let item = ManuallyDrop::new(item);
        // SAFETY: `item` is used again only after a refusal.
        unsafe { self.push_copy(&item) }.map_err(|it| it.map(|()| ManuallyDrop::into_inner(item)))
    }

    #[inline]
    fn pop(&self) -> Result<T, PopError> {
        let pop = |ring: &mut PlainRing<T, N>| {
            if ring.len == 0 {
                return Err(if ring.is_closed { PopError::Closed } else { PopError::Empty });
            }
            let oldest = ring.head;
            (ring.head, ring.len) = (ring.after_head(1), ring.len - 1);
            // SAFETY: the index is below `N`. Its cell held an item, and now counts as empty.
            Ok(unsafe { ring.cells.get_unchecked(oldest).assume_init_read() })
        };
        self.with(pop, StaticRing::pop)
    }

    fn close(&self) {
        self.with(|ring| ring.is_closed = true, StaticRing::close);
    }

    fn is_closed(&self) -> bool {
        self.with(|ring| ring.is_closed, StaticRing::is_closed)
    }

    fn len(&self) -> usize {
        self.with(|ring| ring.len, StaticRing::len)
    }

    fn capacity(&self) -> Option<usize> {
        Some(N)
    }
}

impl<T, P: Platform, const N: usize> Drop for StaticFifo<T, P, N> {
    fn drop(&mut self) {
        // Neither field owns anything but its items.
        crate::lockfree::drop_items(self);
    }
}
