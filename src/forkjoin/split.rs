//! Parallel loops. A [`Splittable`] input is halved again and again, with one `join` for each split.

use core::ops::Range;

use super::context::ForkContext;
use crate::platform::Platform;

/// A sequence of items that can be split in two, for [`ForkContext::split_reduce`].
#[doc(alias = "Spliterator")]
pub trait Splittable: Sized + Send {
    /// How many items there are, or `usize::MAX` if there are more.
    fn length(&self) -> usize;

    /// The first half of the items, and the rest. It is called only if there are two or more.
    fn halve(self) -> (Self, Self);
}

impl<T: Sync> Splittable for &[T] {
    fn length(&self) -> usize {
        self.len()
    }

    fn halve(self) -> (Self, Self) {
        self.split_at(self.len() / 2)
    }
}

impl<T: Send> Splittable for &mut [T] {
    fn length(&self) -> usize {
        self.len()
    }

    fn halve(self) -> (Self, Self) {
        self.split_at_mut(self.len() / 2)
    }
}

macro_rules! splittable_ranges {
    ($($integer:ty)*) => {$(
        impl Splittable for Range<$integer> {
            #[inline]
            fn length(&self) -> usize {
                self.size_hint().0
            }

            #[inline]
            fn halve(self) -> (Self, Self) {
                let middle = self.start.midpoint(self.end);
                (self.start..middle, middle..self.end)
            }
        }
    )*};
}

splittable_ranges!(u8 u16 u32 u64 usize i8 i16 i32 i64 isize);

impl<P: Platform> ForkContext<P> {
    /// Halves `items` until no piece is longer than `grain`, maps the pieces in parallel, and
    /// combines the results in order.
    ///
    /// The pieces depend only on the length and the grain, so a floating-point sum is the same on
    /// every run. Empty input is one empty piece, and a grain of 0 counts as 1.
    ///
    /// ```
    /// # let pool = corepool::forkjoin::StaticForkJoinPool::<corepool_std::Std, 2>::new();
    /// let squares = pool.invoke(|cx| {
    ///     cx.split_reduce(0..1000_u64, 64, |_, piece| piece.map(|n| n * n).sum(), |a: u64, b| a + b)
    /// });
    /// assert_eq!(squares, 332_833_500);
    /// ```
    ///
    /// # Panics
    ///
    /// If a closure does, once every piece has ended.
    pub fn split_reduce<S: Splittable, R: Send>(
        &self,
        items: S,
        grain: usize,
        map: impl Fn(&Self, S) -> R + Sync,
        combine: impl Fn(R, R) -> R + Sync,
    ) -> R {
        Reduction { grain: grain.max(1), map, combine }.run(self, items)
    }

    /// Runs `work` on each piece of `items`, split as in [`split_reduce`](Self::split_reduce).
    ///
    /// ```
    /// # let pool = corepool::forkjoin::StaticForkJoinPool::<corepool_std::Std, 2>::new();
    /// let mut pixels = [1_u8; 100];
    /// pool.invoke(|cx| cx.split_for_each(&mut pixels[..], 16, |_, piece| piece.fill(7)));
    /// assert_eq!(pixels, [7; 100]);
    /// ```
    ///
    /// # Panics
    ///
    /// If `work` does, once every piece has ended.
    pub fn split_for_each<S: Splittable>(
        &self,
        items: S,
        grain: usize,
        work: impl Fn(&Self, S) + Sync,
    ) {
        self.split_reduce(items, grain, work, |(), ()| ());
    }
}

/// What every step of a reduction shares, so that each join's closure captures one pointer to it.
struct Reduction<M, C> {
    grain: usize,
    map: M,
    combine: C,
}

impl<M: Sync, C: Sync> Reduction<M, C> {
    fn run<P: Platform, S: Splittable, R: Send>(&self, cx: &ForkContext<P>, items: S) -> R
    where
        M: Fn(&ForkContext<P>, S) -> R,
        C: Fn(R, R) -> R,
    {
        if items.length() <= self.grain {
            return (self.map)(cx, items);
        }
        let (left, right) = items.halve();
        let (left, right) = cx.join(|cx| self.run(cx, left), |cx| self.run(cx, right));
        (self.combine)(left, right)
    }
}
