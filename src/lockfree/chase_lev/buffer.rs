//! Where a deque keeps its slots: a [`Buffer`] is either [`Inline`] and of fixed size, or `Growing` and
//! allocated.

use core::ptr;

use crate::sync::{AtomicPtr, Wide, narrow};

/// A circular array. Its length is a power of two, so an index keeps its slot when indices wrap.
pub(crate) trait Buffer {
    /// The slot for `index`. Call it only after the first push.
    fn slot(&self, index: Wide) -> &AtomicPtr<()>;

    /// Makes sure that one more item fits beside those from `top` to `bottom`. Only the deque's owner
    /// calls it. A buffer that cannot grow panics if it is full.
    fn reserve(&self, top: Wide, bottom: Wide);
}

/// `N` slots, inline.
pub(crate) struct Inline<const N: usize>([AtomicPtr<()>; N]);

impl<const N: usize> Inline<N> {
    const_fn! {
        pub(crate) const fn new() -> Self {
            const { assert!(N.is_power_of_two(), "a deque's capacity must be a power of two") };
            Self(array_of![AtomicPtr::new(ptr::null_mut()); N])
        }
    }
}

impl<const N: usize> Buffer for Inline<N> {
    #[inline(always)]
    fn slot(&self, index: Wide) -> &AtomicPtr<()> {
        &self.0[narrow(index) % N]
    }

    #[inline]
    fn reserve(&self, top: Wide, bottom: Wide) {
        assert!(narrow(bottom.wrapping_sub(top)) < N, "the owner checks for room before it pushes");
    }
}

#[cfg(feature = "alloc")]
pub(super) mod growing {
    use alloc::boxed::Box;
    use core::ptr;

    use super::Buffer;
    use crate::sync::{Acquire, AtomicPtr, Relaxed, Release, Wide, narrow};

    const FIRST_LENGTH: usize = if crate::sync::SHRUNK { 2 } else { 16 };

    /// An allocated array, which is replaced by one twice as long when it is full. Nothing is
    /// allocated before the first push.
    pub(crate) struct Growing(AtomicPtr<Array>);

    struct Array {
        slots: Box<[AtomicPtr<()>]>,
        /// The array that this one replaced. It is never written again, so a thief that still uses
        /// it reads the same item there as here.
        previous: *mut Array,
    }

    impl Array {
        #[inline]
        fn slot(&self, index: Wide) -> &AtomicPtr<()> {
            &self.slots[narrow(index) & (self.slots.len() - 1)]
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
            // SAFETY: `grow` fills an array before it stores the pointer, and only `Drop` frees it.
            unsafe { self.0.load(Acquire).as_ref() }
        }

        #[cold]
        fn grow(&self, top: Wide, bottom: Wide) {
            let length = self.current().map_or(FIRST_LENGTH, |full| full.slots.len() * 2);
            let slots = (0..length).map(|_| AtomicPtr::new(ptr::null_mut())).collect();
            // Relaxed, here and in the loop: the owner reads its own stores, and the last store in
            // this function publishes the new array.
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
        fn slot(&self, index: Wide) -> &AtomicPtr<()> {
            self.current().expect("the first push allocated an array").slot(index)
        }

        #[inline]
        fn reserve(&self, top: Wide, bottom: Wide) {
            if self.current().is_none_or(|now| narrow(bottom.wrapping_sub(top)) >= now.slots.len())
            {
                self.grow(top, bottom);
            }
        }
    }

    impl Drop for Growing {
        fn drop(&mut self) {
            crate::sync::after_other_owners();
            // Relaxed: every other access happens before we get `&mut self`.
            let mut next = self.0.load(Relaxed);
            while !next.is_null() {
                // SAFETY: `grow` boxed each array, and only this list owns it.
                next = unsafe { Box::from_raw(next) }.previous;
            }
        }
    }
}
