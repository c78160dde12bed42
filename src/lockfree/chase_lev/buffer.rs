//! Where a deque keeps its slots.

use core::ptr;

use crate::sync::AtomicPtr;

/// A circular array whose length is a power of two, so that it survives the wrap of its indices.
pub(crate) trait Buffer {
    /// The slot for `index`. Call it only once the deque has held an item.
    fn slot(&self, index: usize) -> &AtomicPtr<()>;

    /// Whether one more item fits beside those from `top` to `bottom`, after growing if need be.
    ///
    /// # Safety
    ///
    /// The caller is the deque's owner.
    unsafe fn make_room(&self, top: usize, bottom: usize) -> bool;
}

/// `N` slots, inline.
pub(crate) struct Fixed<const N: usize>([AtomicPtr<()>; N]);

impl<const N: usize> Fixed<N> {
    const_fn! {
        pub(crate) const fn new() -> Self {
            const { assert!(N.is_power_of_two(), "a deque's capacity must be a power of two") };
            Self(array_of![AtomicPtr::new(ptr::null_mut()); N])
        }
    }
}

impl<const N: usize> Buffer for Fixed<N> {
    #[inline(always)]
    fn slot(&self, index: usize) -> &AtomicPtr<()> {
        &self.0[index % N]
    }

    #[inline]
    unsafe fn make_room(&self, top: usize, bottom: usize) -> bool {
        bottom.wrapping_sub(top) < N
    }
}

#[cfg(feature = "alloc")]
pub(crate) use growing::Growing;

#[cfg(feature = "alloc")]
mod growing {
    use alloc::boxed::Box;
    use core::ptr;

    use super::Buffer;
    use crate::sync::{Acquire, AtomicPtr, Relaxed, Release};

    const FIRST_LENGTH: usize = if crate::sync::SHRUNK { 2 } else { 16 };

    /// Slots on the heap, which double when they are full. Nothing is allocated before a push.
    pub(crate) struct Growing(AtomicPtr<Array>);

    struct Array {
        slots: Box<[AtomicPtr<()>]>,
        /// Never written again, so a late thief reads there what it would have read here.
        previous: *mut Array,
    }

    impl Array {
        #[inline]
        fn slot(&self, index: usize) -> &AtomicPtr<()> {
            &self.slots[index & (self.slots.len() - 1)]
        }
    }

    impl Growing {
        const_fn! {
            pub(crate) const fn new() -> Self {
                Self(AtomicPtr::new(ptr::null_mut()))
            }
        }

        #[inline]
        fn current(&self) -> Option<&Array> {
            // Acquire: pairs with the store in `grow`.
            // SAFETY: a generation is finished before it is stored, and is freed only by `Drop`.
            unsafe { self.0.load(Acquire).as_ref() }
        }

        #[cold]
        fn grow(&self, top: usize, bottom: usize) {
            let length = self.current().map_or(FIRST_LENGTH, |full| full.slots.len() * 2);
            let slots = (0..length).map(|_| AtomicPtr::new(ptr::null_mut())).collect();
            // Relaxed, here and below: the owner reads its own stores, and publishes them last.
            let larger = Array { slots, previous: self.0.load(Relaxed) };
            for index in (0..bottom.wrapping_sub(top)).map(|offset| top.wrapping_add(offset)) {
                larger.slot(index).store(self.slot(index).load(Relaxed), Relaxed);
            }
            // Release: pairs with the load in `current`.
            self.0.store(Box::into_raw(Box::new(larger)), Release);
        }
    }

    impl Buffer for Growing {
        #[inline]
        fn slot(&self, index: usize) -> &AtomicPtr<()> {
            self.current().expect("the first push made a buffer").slot(index)
        }

        #[inline]
        unsafe fn make_room(&self, top: usize, bottom: usize) -> bool {
            if self.current().is_none_or(|now| bottom.wrapping_sub(top) >= now.slots.len()) {
                self.grow(top, bottom);
            }
            true
        }
    }

    impl Drop for Growing {
        fn drop(&mut self) {
            // Relaxed: `&mut self` already follows every other access.
            let mut next = self.0.load(Relaxed);
            while !next.is_null() {
                // SAFETY: `grow` boxed each generation, and only this chain owns it.
                next = unsafe { Box::from_raw(next) }.previous;
            }
        }
    }
}
