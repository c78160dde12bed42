//! A [`Table`] is a growable array of slots that never move, and live as long as the table.
//!
//! The first `N` slots are inline. With `alloc`, more are allocated in a linked list of *chunks*
//! that double in size, so a slot is found in logarithmic time.
//!
//! - **Invariant.** A link is written once, from null to a finished chunk.
//! - **Linearization.** `grow` takes effect at its CAS. The loser frees its own chunk.
//! - **Reclamation.** Segments are freed only by `Drop`, so there are no tags to wrap.
//! - **Progress.** Reading is wait-free. So is growing, apart from the allocator.

#[cfg(feature = "alloc")]
use {
    crate::sync::{AtomicPtr, Relaxed, Release},
    alloc::boxed::Box,
    core::{marker::PhantomData, ptr},
};

/// A slot that has an unused state.
pub(crate) trait Vacant {
    #[cfg_attr(not(feature = "alloc"), allow(dead_code, reason = "only growth makes slots"))]
    fn vacant() -> Self;
}

pub(crate) struct Table<T, const N: usize> {
    inline: [T; N],
    #[cfg(feature = "alloc")]
    more: ChunkLink<T>,
}

impl<T: Vacant, const N: usize> Table<T, N> {
    const_fn! {
        pub(crate) const fn new(inline: [T; N]) -> Self {
            Self {
                inline,
                #[cfg(feature = "alloc")]
                more: ChunkLink::null(),
            }
        }
    }

    /// Every slot, in index order.
    #[inline]
    pub(crate) fn iter(&self) -> impl Iterator<Item = &T> {
        #[cfg(feature = "alloc")]
        return self.inline.iter().chain(self.more.chunks().flat_map(|chunk| &chunk.slots));
        #[cfg(not(feature = "alloc"))]
        self.inline.iter()
    }

    /// The slot at `index`, if the table has grown that far.
    #[inline]
    pub(crate) fn get(&self, index: usize) -> Option<&T> {
        #[cfg(feature = "alloc")]
        if let Some(mut rest) = index.checked_sub(N) {
            for chunk in self.more.chunks() {
                match rest.checked_sub(chunk.slots.len()) {
                    Some(beyond) => rest = beyond,
                    None => return chunk.slots.get(rest),
                }
            }
        }
        self.inline.get(index)
    }

    /// The slot at `index`, growing the table to reach it. Without `alloc` the table cannot grow.
    #[inline]
    pub(crate) fn get_or_grow(&self, index: usize) -> Option<&T> {
        #[cfg(feature = "alloc")]
        if let Some(mut rest) = index.checked_sub(N) {
            let (mut link, mut length) = (&self.more, N.max(2));
            loop {
                let chunk = link.get().unwrap_or_else(|| link.grow(length));
                match rest.checked_sub(length) {
                    Some(beyond) => (rest, link, length) = (beyond, &chunk.next, length * 2),
                    None => return chunk.slots.get(rest),
                }
            }
        }
        self.inline.get(index)
    }

    /// The lowest slot that `claim` accepts, and its index. The table grows if it accepts none.
    #[inline]
    pub(crate) fn claim<'a>(
        &'a self,
        mut claim: impl FnMut(&'a T) -> bool,
    ) -> Option<(usize, &'a T)> {
        let mut index = 0;
        loop {
            let slot = self.get_or_grow(index)?;
            if claim(slot) {
                return Some((index, slot));
            }
            index += 1;
        }
    }
}

#[cfg(feature = "alloc")]
struct Chunk<T> {
    slots: Box<[T]>,
    next: ChunkLink<T>,
}

#[cfg(feature = "alloc")]
struct ChunkLink<T>(AtomicPtr<Chunk<T>>, PhantomData<T>);

#[cfg(feature = "alloc")]
impl<T> ChunkLink<T> {
    const_fn! {
        const fn null() -> Self {
            Self(AtomicPtr::new(ptr::null_mut()), PhantomData)
        }
    }

    #[inline]
    fn get(&self) -> Option<&Chunk<T>> {
        // SeqCst: acquires the chunk from the CAS in `grow`, and lets a scan that follows a
        // `SeqCst` write find every slot that was taken before that write.
        let chunk = self.0.load(crate::sync::SeqCst);
        // SAFETY: a linked chunk is finished, and is freed only with the table.
        unsafe { chunk.as_ref() }
    }

    fn chunks(&self) -> impl Iterator<Item = &Chunk<T>> {
        // A link is loaded only when it is reached, because it may share a line that changes often.
        let mut link = self;
        core::iter::from_fn(move || link.get().inspect(|chunk| link = &chunk.next))
    }

    #[cold]
    fn grow(&self, length: usize) -> &Chunk<T>
    where
        T: Vacant,
    {
        let slots = (0..length).map(|_| T::vacant()).collect();
        let ours = Box::into_raw(Box::new(Chunk { slots, next: Self::null() }));
        // Release: publishes our chunk to `get`, through which the loser also reads the winner's.
        if self.0.compare_exchange(ptr::null_mut(), ours, Release, Relaxed).is_err() {
            // SAFETY: ours was never shared.
            drop(unsafe { Box::from_raw(ours) });
        }
        self.get().expect("the link is set")
    }
}

#[cfg(feature = "alloc")]
impl<T> Drop for ChunkLink<T> {
    #[inline]
    fn drop(&mut self) {
        crate::sync::after_other_owners();
        // Relaxed: `&mut self` already follows every other access.
        let chunk = self.0.load(crate::sync::Relaxed);
        if !chunk.is_null() {
            // SAFETY: the link owns the box that `grow` made, and nothing borrows the table.
            drop(unsafe { Box::from_raw(chunk) });
        }
    }
}
