//! [`Claims`]: lets the first waiter that runs take what was given to another.
//!
//! A hand-off queue gives an item to one waiter, and cannot know which is the most urgent. Under strict
//! priorities it then wakes them all, so the most urgent one runs first. Each waiter has a *claim*,
//! which is *met* or not. A waiter whose own claim is not met swaps it for one that is.
//!
//! A claim is in the list from the critical section that makes it to the one that ends it. So a
//! waiter that is preempted holds no item, unless it has already seen its claim met.

use core::cell::{Cell, RefCell};
use core::iter;
use core::marker::PhantomData;

use super::list::Node;
use crate::platform::{Platform, critical_section};
use crate::sync::{AtomicUsize, Relaxed};

/// One waiter's claim. Both fields are accessed only in a critical section.
struct Entry<C> {
    claim: RefCell<Option<C>>,
    /// False once the waiter has seen its claim met, and so keeps it.
    is_shared: Cell<bool>,
}

/// Removes a node from its list when it is dropped, even during a panic.
struct Listed<'a, P: Platform, C>(&'a Claims, &'a Node<Entry<C>>, PhantomData<P>);

impl<P: Platform, C> Drop for Listed<'_, P, C> {
    fn drop(&mut self) {
        // SAFETY: this removes the node that `share` appended.
        unsafe { self.1.toggle::<P>(&self.0.0) };
    }
}

/// The claims of the threads that wait in one queue.
pub(crate) struct Claims(AtomicUsize);

impl Claims {
    const_fn! {
        pub(crate) const fn new() -> Self {
            Self(AtomicUsize::new(0))
        }
    }

    /// Makes a claim with `begin`, runs `wait`, and gives `end` the claim that the caller then has.
    /// `wait` gets a test of whether the caller has a claim that is met. The other closures run in a
    /// critical section.
    ///
    /// # Safety
    ///
    /// `P` has strict priorities. Every call on `self` has the same `P` and `C`, and any of the callers
    /// may own any of the claims.
    pub(crate) unsafe fn share<P: Platform, C, W, R>(
        &self,
        begin: impl FnOnce() -> C,
        is_met: impl Fn(&C) -> bool,
        wait: impl FnOnce(&dyn Fn() -> bool) -> W,
        end: impl FnOnce(C) -> R,
    ) -> (W, R) {
        let node = Node::new(Entry { claim: RefCell::new(None), is_shared: Cell::new(false) });
        let own = &node.value;
        let is_met = |entry: &Entry<C>| entry.claim.borrow().as_ref().is_some_and(&is_met);
        let listed = critical_section::<P, _>(|| {
            own.claim.replace(Some(begin()));
            own.is_shared.set(!is_met(own));
            // SAFETY: the caller vouches for the type, and `listed` removes the node.
            unsafe { node.toggle::<P>(&self.0) };
            Listed::<P, C>(self, &node, PhantomData)
        });
        let waited = wait(&|| {
            critical_section::<P, _>(|| {
                if !is_met(own) {
                    // SAFETY: the link is read from the list, and the node is used, in this section.
                    let first = unsafe { Node::<Entry<C>>::at(self.0.load(Relaxed)) };
                    // SAFETY: each node comes from the list in this section.
                    let nodes = iter::successors(first, |node| unsafe { node.next() });
                    let mut entries = nodes.map(|node| &node.value);
                    match entries.find(|other| other.is_shared.get() && is_met(other)) {
                        Some(other) => own.claim.swap(&other.claim),
                        None => return false,
                    }
                }
                own.is_shared.set(false);
                true
            })
        });
        critical_section::<P, _>(|| {
            drop(listed);
            (waited, end(own.claim.take().expect("a swap leaves each waiter a claim")))
        })
    }
}
