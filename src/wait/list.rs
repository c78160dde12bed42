//! A list of values that live on the stacks of waiting threads, for strict priorities.
//!
//! A *link* is an `AtomicUsize` with the address of a [`Node`], or 0. The first link is the *head*,
//! whose [`FLAGS`] bits are its owner's to use. Links and values are accessed only in the platform's
//! critical section. The section orders those accesses, so they are `Relaxed`.

use core::ptr;

use crate::platform::{Platform, critical_section};
use crate::sync::{AtomicUsize, Relaxed};

/// The bits of a link that are not part of an address.
pub(super) const FLAGS: usize = 0b11;

/// One value of a list. Its alignment leaves room for `FLAGS`.
#[repr(C, align(4))]
pub(super) struct Node<T> {
    next: AtomicUsize,
    pub(super) value: T,
}

impl<T> Node<T> {
    #[inline(always)]
    pub(super) fn new(value: T) -> Self {
        Self { next: AtomicUsize::new(0), value }
    }

    /// The node that `link` names.
    ///
    /// # Safety
    ///
    /// The caller has read `link` from a list of this type in the present critical section, and uses
    /// the node only in that section.
    #[inline(always)]
    pub(super) unsafe fn at<'a>(link: usize) -> Option<&'a Self> {
        // SAFETY: `toggle` exposed the node, which stays valid until it is removed in another section.
        unsafe { ptr::with_exposed_provenance::<Self>(link & !FLAGS).as_ref() }
    }

    /// The node after this one.
    ///
    /// # Safety
    ///
    /// The caller got `self` from [`at`](Self::at) or from this function, under the same rule.
    #[inline(always)]
    pub(super) unsafe fn next(&self) -> Option<&Self> {
        // SAFETY: the caller's promise. Only the head has flags, and `toggle` exposed the node.
        unsafe { ptr::with_exposed_provenance::<Self>(self.next.load(Relaxed)).as_ref() }
    }

    /// Removes this node if it is in the list at `head`, and otherwise appends it. Returns its position.
    ///
    /// # Safety
    ///
    /// The list holds only nodes of this type. A node is appended at most once, and is removed before
    /// it moves or goes away.
    #[inline(never)]
    pub(super) unsafe fn toggle<P: Platform>(&self, head: &AtomicUsize) -> usize {
        const { assert!(align_of::<Self>() > FLAGS) };
        critical_section::<P, _>(|| {
            let (mut link, mut position) = (head, 0);
            loop {
                let value = link.load(Relaxed);
                // SAFETY: `value` was read from the list in this section.
                let target = match unsafe { Self::at(value) } {
                    None => ptr::from_ref(self).expose_provenance(),
                    Some(other) if ptr::eq(other, self) => self.next.load(Relaxed),
                    Some(other) => {
                        (link, position) = (&other.next, position + 1);
                        continue;
                    }
                };
                link.store(value & FLAGS | target, Relaxed);
                return position;
            }
        })
    }
}
