//! The deque that needs no allocator.
//!
//! A [`StaticDeque`] stores each item in an `ItemCell`, which is either free or taken. The Chase-Lev
//! deque `numbers` holds the numbers of the taken cells, counted from 1 because its items are never
//! null. The call that removes a number moves the item out, and then frees the cell. So a thief that
//! stalls blocks only one cell, and the owner pushes into the others.

use core::cell::Cell;
use core::marker::PhantomData;
use core::mem::MaybeUninit;
use core::num::NonZero;
use core::ptr::NonNull;

use crate::lockfree::chase_lev::{ChaseLev, Inline, Item, OwnerRef};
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
    numbers: ChaseLev<Inline<N>>,
    has_owner: AtomicBool,
    cells: [ItemCell<T>; N],
}

// SAFETY: each item moves to one thread, and the deque never gives out a reference to one.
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
        /// An empty deque whose indices start at `index`, so that a test can make them wrap.
        #[doc(hidden)]
        pub const fn starting_at(index: usize) -> Self {
            Self {
                numbers: ChaseLev::starting_at(index, Inline::new()),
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

    /// The owner's end, unless it is in use. Dropping it makes it available again.
    pub fn owner(&self) -> Option<StaticOwner<'_, T, N>> {
        // Acquire: pairs with the store to `has_owner` in the previous owner's `drop`.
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

    /// Moves the item out of a cell, and frees the cell.
    ///
    /// # Safety
    ///
    /// The caller has removed `number` from `numbers`.
    #[inline]
    unsafe fn empty_cell(&self, number: Item) -> T {
        let cell = &self.cells[number.addr().get() - 1];
        // SAFETY: `push` filled the cell before it published the number, which is now ours alone.
        let item = cell.item.with(|item| unsafe { (*item).assume_init_read() });
        // Release: pairs with the load of `is_taken` in `push`, which then overwrites the item.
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

        // If an item's destructor panics in the second guard, the first guard drops the rest.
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
    /// The item, if the deque is full. Each unfinished steal occupies one place.
    #[inline]
    pub fn push(&self, item: T) -> Result<(), T> {
        let StaticDeque { numbers, cells, .. } = self.deque;
        if numbers.len() == N {
            return Err(item);
        }
        // Cells usually fill in index order, so the first cell that we try is nearly always free.
        let first = numbers.next_index() % N;
        // Acquire: pairs with the store to `is_taken` in `empty_cell`.
        let Some(free) = (first..N).chain(0..first).find(|&at| !cells[at].is_taken.load(Acquire))
        else {
            return Err(item);
        };
        // Relaxed: the push of the number publishes this flag and the item.
        cells[free].is_taken.store(true, Relaxed);
        // SAFETY: the cell is free, and only the owner fills cells.
        cells[free].item.with_mut(|cell| unsafe {
            (*cell).write(item);
        });
        let number =
            NonNull::<()>::dangling().with_addr(NonZero::<usize>::MIN.saturating_add(free));
        self.numbers().push(number);
        Ok(())
    }

    /// Removes the newest item.
    #[inline]
    pub fn pop(&self) -> Option<T> {
        // SAFETY: the pop removed the number from `numbers`.
        self.numbers().pop().map(|number| unsafe { self.deque.empty_cell(number) })
    }

    #[inline]
    fn numbers(&self) -> OwnerRef<'_, ChaseLev<Inline<N>>> {
        // SAFETY: `has_owner` admits one `StaticOwner` at a time, and that is not `Sync`.
        unsafe { OwnerRef::new(&self.deque.numbers) }
    }
}

impl<T, const N: usize> Drop for StaticOwner<'_, T, N> {
    fn drop(&mut self) {
        // Release: pairs with the swap of `has_owner` in `StaticDeque::owner`.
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
        // SAFETY: the steal removed the number from `numbers`.
        self.deque.numbers.steal().map(|number| unsafe { self.deque.empty_cell(number) })
    }
}
