//! Parallel loops. A [`Splittable`] input is halved again and again, with one `join` for each split.

use core::ops::Range;

use super::context::ForkContext;
use crate::platform::Platform;

/// How many pieces a loop has for each worker, if it chooses its grain and its items may be slow.
const PIECES_PER_WORKER: usize = 32;

/// A sequence of items that can be split in two, for [`ForkContext::split_reduce`].
#[doc(alias = "Spliterator")]
pub trait Splittable: Sized + Send {
    /// How many items there are, or `usize::MAX` if there are more.
    fn length(&self) -> usize;

    /// The first half of the items, and the rest. It is called only if there are two or more.
    fn halve(self) -> (Self, Self);

    /// The same items, as pieces that know where they begin.
    ///
    /// ```
    /// use corepool_std::{ForkJoinPool, Splittable};
    ///
    /// let mut squares = [0; 100];
    /// ForkJoinPool::common().invoke_here(|cx| {
    ///     cx.split_for_each(squares[..].as_mut().with_offsets(), None, |_, piece| {
    ///         (piece.offset..).zip(piece.items).for_each(|(n, square)| *square = n * n);
    ///     });
    /// });
    /// assert_eq!(squares[99], 9801);
    /// ```
    fn with_offsets(self) -> WithOffset<Self> {
        WithOffset { offset: 0, items: self }
    }
}

/// A piece of a sequence, and its position there. See [`Splittable::with_offsets`].
#[derive(Clone, Copy, Debug)]
pub struct WithOffset<S> {
    /// How many items come before this piece.
    pub offset: usize,
    /// The piece.
    pub items: S,
}

impl<S: Splittable> Splittable for WithOffset<S> {
    #[inline]
    fn length(&self) -> usize {
        self.items.length()
    }

    #[inline]
    fn halve(self) -> (Self, Self) {
        let (left, right) = self.items.halve();
        let middle = self.offset.saturating_add(left.length());
        (Self { offset: self.offset, items: left }, Self { offset: middle, items: right })
    }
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
    /// With a number as the grain, the pieces depend only on that and on the length. So a
    /// floating-point sum is the same on every run. Empty input is one empty piece, and a grain of 0
    /// counts as 1.
    ///
    /// With `None`, the call chooses the pieces from the time that this loop took before. A loop that
    /// is too short to share stays on the calling thread.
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
        grain: impl Into<Option<usize>>,
        map: impl Fn(&Self, S) -> R + Sync,
        combine: impl Fn(R, R) -> R + Sync,
    ) -> R {
        let grain = match grain.into() {
            Some(grain) => grain.max(1),
            None if self.parallelism() == 1 || items.length() <= 1 => return map(self, items),
            #[cfg(feature = "alloc")]
            None if <P::Clock as crate::platform::Clock>::EXISTS => {
                return Reduction { grain: 0, map, combine }.run_timed(self, items);
            }
            None => items.length().div_ceil(self.parallelism() * PIECES_PER_WORKER),
        };
        Reduction { grain, map, combine }.run(self, items)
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
        grain: impl Into<Option<usize>>,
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

/// Choosing the grain by time. All times are in nanoseconds.
#[cfg(feature = "alloc")]
impl<M: Sync, C: Sync> Reduction<M, C> {
    /// A shorter loop is not worth a steal.
    const WORTH_A_STEAL: f32 = 2_000.0;
    /// A shorter loop is not worth waking a worker.
    const WORTH_A_WAKE_UP: f32 = 25_000.0;
    /// After a longer pause between two loops, the other workers are probably asleep.
    const LONG_PAUSE: f32 = 50_000.0;
    /// Once each worker has a piece, no shorter ones are made. Stealing one would save too little.
    const SHORTEST_PIECE: f32 = 6_000.0;
    /// A short loop reads the clock at its end only once in this many runs.
    const TIMING_PERIOD: u8 = 4;

    /// Ignores `grain`, and chooses one from the loop's last run. It also records this run.
    fn run_timed<P: Platform, S: Splittable, R: Send>(&self, cx: &ForkContext<P>, items: S) -> R
    where
        M: Fn(&ForkContext<P>, S) -> R,
        C: Fn(R, R) -> R,
    {
        use super::loop_costs::LoopCost;
        use crate::platform::{Instant, now};

        let nanos =
            |from: Instant, to: Instant| to.as_nanos().saturating_sub(from.as_nanos()) as f32;
        let in_parallel = |items: S, estimate: f32| {
            let workers = cx.parallelism();
            let count = |nanos_each: f32| (estimate / nanos_each) as usize;
            let pieces = count(Self::WORTH_A_STEAL).min(workers).max(2).next_power_of_two();
            // Halving makes a power of two, so the count is rounded down to one.
            let pieces = 1
                << count(Self::SHORTEST_PIECE).min(workers * PIECES_PER_WORKER).max(pieces).ilog2();
            let map = |cx: &ForkContext<P>, piece| {
                let start = now::<P>();
                ((self.map)(cx, piece), nanos(start, now::<P>()))
            };
            let combine = |left: (R, f32), right: (R, f32)| {
                ((self.combine)(left.0, right.0), left.1 + right.1)
            };
            Reduction { grain: items.length().div_ceil(pieces), map, combine }.run(cx, items)
        };

        let site = Self::run_timed::<P, S, R> as fn(_, _, _) -> _ as usize;
        let (costs, length, start) = (&cx.loop_costs, items.length() as f32, now::<P>());
        let last = Some(costs.entry(site).get()).filter(|last| last.site == site);
        let estimate = last.map_or(f32::INFINITY, |last| last.nanos_per_item * length);
        let has_paused = nanos(costs.last_end.get(), start) > Self::LONG_PAUSE;
        let worthwhile = if has_paused { Self::WORTH_A_WAKE_UP } else { Self::WORTH_A_STEAL };

        let (result, took, end);
        if estimate >= worthwhile {
            (result, took) = in_parallel(items, estimate);
            end = now::<P>();
        } else {
            // The items may have become slow, so the clock is checked after the first half.
            let (left, right) = items.halve();
            let left = (self.map)(cx, left);
            let middle = now::<P>();
            let half = nanos(start, middle);
            let right = match half > Self::WORTH_A_WAKE_UP {
                true => in_parallel(right, half).0,
                false => (self.map)(cx, right),
            };
            if let Some(last) = last.filter(|it| it.untimed_runs > 0 && half < Self::WORTH_A_STEAL)
            {
                costs.entry(site).set(LoopCost { untimed_runs: last.untimed_runs - 1, ..last });
                costs.last_end.set(middle);
                return (self.combine)(left, right);
            }
            end = now::<P>();
            (result, took) = ((self.combine)(left, right), nanos(start, end));
        }
        costs.entry(site).set(LoopCost {
            site,
            nanos_per_item: took / length,
            untimed_runs: Self::TIMING_PERIOD - 1,
        });
        costs.last_end.set(end);
        result
    }
}
