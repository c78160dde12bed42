//! [`ShrinkingDeque`]: a `VecDeque` that frees memory as it drains.

use alloc::collections::VecDeque;

use super::heap::{Growable, smaller_capacity};
use super::locked::Collection;

/// Remove items with [`pop`](Self::pop), which shrinks the buffer, and not through the field.
pub(crate) struct ShrinkingDeque<T>(pub(crate) VecDeque<T>);

impl<T> ShrinkingDeque<T> {
    pub(crate) const fn new() -> Self {
        Self(VecDeque::new())
    }

    #[inline]
    pub(super) fn push(&mut self, item: &mut Option<T>, is_first: bool) {
        match item.take() {
            Some(item) if is_first => self.0.push_front(item),
            Some(item) => self.0.push_back(item),
            None => {}
        }
    }

    #[inline]
    pub(crate) fn pop(&mut self, is_first: bool) -> Option<T> {
        self.shrink();
        if is_first { self.0.pop_front() } else { self.0.pop_back() }
    }

    /// Removes each item for which `is_unwanted` returns true, and passes it to `sink`.
    pub(crate) fn extract(
        &mut self,
        mut is_unwanted: impl FnMut(&T) -> bool,
        mut sink: impl FnMut(T),
    ) {
        /// The loop moves each item that it keeps from the front to the back. After a panic, this
        /// guard does the same for the items that are not yet tested, which restores the order.
        struct RotateGuard<'a, T>(&'a mut VecDeque<T>, usize);

        impl<T> Drop for RotateGuard<'_, T> {
            fn drop(&mut self) {
                self.0.rotate_left(self.1);
            }
        }

        let len = self.len();
        {
            let RotateGuard(items, unseen) = &mut RotateGuard(&mut self.0, len);
            while *unseen > 0 {
                if is_unwanted(&items[0]) {
                    items.pop_front().into_iter().for_each(&mut sink);
                } else {
                    items.rotate_left(1);
                }
                *unseen -= 1;
            }
        }
        self.shrink();
    }

    #[inline]
    fn shrink(&mut self) {
        while let Some(capacity) = smaller_capacity::<T>(self.0.len(), self.0.capacity()) {
            self.0.shrink_to(capacity);
        }
    }
}

impl<T> Collection for ShrinkingDeque<T> {
    type Item = T;
    type Storage = Growable;

    #[inline]
    fn len(&self) -> usize {
        self.0.len()
    }

    #[inline]
    fn insert(&mut self, item: &mut Option<T>, _priority: i32) {
        self.push(item, false);
    }

    #[inline]
    fn remove_next(&mut self) -> Option<T> {
        self.pop(true)
    }

    fn extract(&mut self, is_unwanted: impl FnMut(&T) -> bool, sink: impl FnMut(T)) {
        ShrinkingDeque::extract(self, is_unwanted, sink);
    }
}
