//! The deque that needs no allocator.
//!
//! Items lie in cells, and the Chase-Lev deque carries the cells' numbers. Whoever wins a number
//! moves the item out and then frees the cell. So a thief that stalls holds one cell, and the owner
//! pushes into the others.

use core::cell::Cell;
use core::marker::PhantomData;
use core::mem::MaybeUninit;
use core::num::NonZero;
use core::ptr::NonNull;

use crate::lockfree::chase_lev::{ChaseLev, Fixed, Item};
use crate::sync::{Acquire, AtomicBool, Relaxed, Release, UnsafeCell};

struct ItemCell<T> {
    is_taken: AtomicBool,
    item: UnsafeCell<MaybeUninit<T>>,
}

/// A work-stealing deque of at most `N` items, stored inline. `N` is a power of two.
///
/// ```
/// use corepool::lockfree::deque::StaticDeque;
///
/// static DEQUE: StaticDeque<u32, 2> = StaticDeque::new();
///
/// let owner = DEQUE.owner().unwrap();
/// assert!(DEQUE.owner().is_none());
/// assert_eq!([1, 2, 3].map(|item| owner.push(item)), [Ok(()), Ok(()), Err(3)]);
/// assert_eq!(DEQUE.thief().steal(), Some(1));
/// assert_eq!(owner.pop(), Some(2));
/// ```
pub struct StaticDeque<T, const N: usize> {
    numbers: ChaseLev<Fixed<N>>,
    has_owner: AtomicBool,
    cells: [ItemCell<T>; N],
}

// SAFETY: each item goes to one thread, and none is ever lent.
unsafe impl<T: Send, const N: usize> Sync for StaticDeque<T, N> {}

opaque_debug!(StaticDeque<T, N> where [T, const N: usize]);

impl<T, const N: usize> Default for StaticDeque<T, N> {
    fn default() -> Self {
        Self::new()
    }
}

impl<T, const N: usize> StaticDeque<T, N> {
    const_fn! {
        /// An empty deque.
        pub const fn new() -> Self {
            Self::starting_at(0)
        }
    }

    const_fn! {
        /// An empty deque whose indices start at `index`, so that a test can reach their wrap.
        #[doc(hidden)]
        pub const fn starting_at(index: usize) -> Self {
            Self {
                numbers: ChaseLev::starting_at(index, Fixed::new()),
                has_owner: AtomicBool::new(false),
                cells: array_of![
                    ItemCell {
                        is_taken: AtomicBool::new(false),
                        item: UnsafeCell::new(MaybeUninit::uninit()),
                    };
                    N
                ],
            }
        }
    }

    /// The owner's end, unless somebody has it. Dropping it makes it available again.
    pub fn owner(&self) -> Option<StaticOwner<'_, T, N>> {
        // Acquire: pairs with the store in the last owner's `Drop`.
        let is_ours = !self.has_owner.swap(true, Acquire);
        is_ours.then(|| StaticOwner { deque: self, not_sync: PhantomData })
    }

    /// A thief's end. There can be any number.
    pub fn thief(&self) -> StaticThief<'_, T, N> {
        StaticThief { deque: self }
    }

    /// An estimate of how many items there are.
    pub fn len(&self) -> usize {
        self.numbers.len()
    }

    /// Whether there were no items.
    pub fn is_empty(&self) -> bool {
        self.numbers.is_empty()
    }

    /// # Safety
    ///
    /// The caller has removed `number` from `numbers`.
    #[inline]
    unsafe fn empty_cell(&self, number: Item) -> T {
        let cell = &self.cells[number.addr().get() - 1];
        // SAFETY: `push` filled the cell before it published the number, which is now ours alone.
        let item = cell.item.with(|item| unsafe { (*item).assume_init_read() });
        // Release: pairs with the load in `push`, which then overwrites what we have read.
        cell.is_taken.store(false, Release);
        item
    }
}

impl<T, const N: usize> Drop for StaticDeque<T, N> {
    fn drop(&mut self) {
        struct Rest<'a, T, const N: usize>(StaticThief<'a, T, N>);

        impl<T, const N: usize> Drop for Rest<'_, T, N> {
            fn drop(&mut self) {
                while self.0.steal().is_some() {}
            }
        }

        // If an item panics, the first guard drops the rest.
        let _rest = Rest(self.thief());
        drop(Rest(self.thief()));
    }
}

/// The end of a [`StaticDeque`] at which items are added, and taken newest first.
///
/// It can move to another thread, but two threads cannot share it:
///
/// ```compile_fail,E0277
/// let deque = corepool::lockfree::deque::StaticDeque::<u32, 4>::new();
/// let owner = deque.owner().unwrap();
/// std::thread::scope(|threads| {
///     threads.spawn(|| owner.push(1));
/// });
/// ```
pub struct StaticOwner<'a, T, const N: usize> {
    deque: &'a StaticDeque<T, N>,
    not_sync: PhantomData<Cell<()>>,
}

opaque_debug!(StaticOwner<'_, T, N> where [T, const N: usize]);

impl<T, const N: usize> StaticOwner<'_, T, N> {
    /// Adds an item.
    ///
    /// # Errors
    ///
    /// The item, if the deque is full. Each steal in flight holds one place.
    #[inline]
    pub fn push(&self, item: T) -> Result<(), T> {
        let StaticDeque { numbers, cells, .. } = self.deque;
        if numbers.len() == N {
            return Err(item);
        }
        // Cells fill in step with the indices, so the first guess is nearly always free.
        let first = numbers.next_index() % N;
        // Acquire: pairs with the store in `empty_cell`.
        let Some(free) = (first..N).chain(0..first).find(|&at| !cells[at].is_taken.load(Acquire))
        else {
            return Err(item);
        };
        // Relaxed: published, with the item, by the push.
        cells[free].is_taken.store(true, Relaxed);
        // SAFETY: the cell is free, and only the owner fills cells.
        cells[free].item.with_mut(|cell| unsafe {
            (*cell).write(item);
        });
        let number =
            NonNull::<()>::dangling().with_addr(NonZero::<usize>::MIN.saturating_add(free));
        // SAFETY: there is one `StaticOwner`, and it is not `Sync`. There was room above.
        unsafe { numbers.push(number) };
        Ok(())
    }

    /// Removes the newest item.
    #[inline]
    pub fn pop(&self) -> Option<T> {
        // SAFETY: there is one `StaticOwner`, and it is not `Sync`. The pop won the number.
        unsafe { self.deque.numbers.pop().map(|number| self.deque.empty_cell(number)) }
    }
}

impl<T, const N: usize> Drop for StaticOwner<'_, T, N> {
    fn drop(&mut self) {
        // Release: pairs with the swap in `owner`.
        self.deque.has_owner.store(false, Release);
    }
}

/// The end of a [`StaticDeque`] at which any thread or interrupt takes the oldest item.
pub struct StaticThief<'a, T, const N: usize> {
    deque: &'a StaticDeque<T, N>,
}

opaque_debug!(StaticThief<'_, T, N> where [T, const N: usize]);

impl<T, const N: usize> Clone for StaticThief<'_, T, N> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T, const N: usize> Copy for StaticThief<'_, T, N> {}

impl<T, const N: usize> StaticThief<'_, T, N> {
    /// Removes the oldest item. `None` means that the deque was empty, never that a race was lost.
    #[inline]
    pub fn steal(&self) -> Option<T> {
        // SAFETY: the steal won the number.
        self.deque.numbers.steal().map(|number| unsafe { self.deque.empty_cell(number) })
    }
}
