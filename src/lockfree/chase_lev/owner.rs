//! The right to use the owner's end of a deque.

use core::marker::PhantomData;
use core::ops::Deref;

/// A reference to a deque of type `D` that can also push and pop.
///
/// It is neither `Send` nor `Sync`, so all pushes and pops through it happen on one thread.
pub(crate) struct OwnerRef<'a, D>(&'a D, PhantomData<*mut ()>);

impl<'a, D> OwnerRef<'a, D> {
    /// # Safety
    ///
    /// No other thread pushes or pops `deque` while the result is in use. Every push and pop by an
    /// earlier owner happens before this call.
    #[inline(always)]
    pub(crate) unsafe fn new(deque: &'a D) -> Self {
        Self(deque, PhantomData)
    }
}

impl<D> Deref for OwnerRef<'_, D> {
    type Target = D;

    #[inline(always)]
    fn deref(&self) -> &D {
        self.0
    }
}
