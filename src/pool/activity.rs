//! [`Activity`]: what one thread of a pool is doing, for a dump.
//!
//! Reading the clock for each task would double the cost of a small one. So the thread numbers its
//! tasks, and reads the clock only for some: the first after a sleep, and each one while they are
//! slow. A *stamp* is a task's number with a time at which it was running. An observer that finds a
//! task without a stamp makes one. Either way, the task has run for at least the time since its stamp.
//!
//! Nothing depends on these values, so every atomic access is Relaxed and the models do not see it.

cfg_not_arc! {
    /// Only a pool that allocates has activities.
    pub(crate) struct ActivityRef<'a, P>(core::marker::PhantomData<&'a P>);

    impl<P> ActivityRef<'_, P> {
        pub(super) const NONE: Self = Self(core::marker::PhantomData);

        #[inline(always)]
        pub(super) fn begin(&self) {}

        #[inline(always)]
        pub(super) fn on_wait_check(&self) {}
    }
}

cfg_arc! {
    use core::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
    use core::time::Duration;

    use crate::lockfree::Vacant;
    use crate::platform::{self, Clock, Instant, Lock, Platform, ThreadIdentity};
    use crate::sync::{Padded, SHRUNK};
    use crate::task::NameSlot;

    /// Tasks that follow each other more slowly than this are all stamped.
    const SLOW: Duration = Duration::from_micros(10);

    /// Quicker tasks are stamped once in at most this many.
    const LONGEST_GAP: usize = 256;

    /// The activity of a worker, if its pool keeps one.
    pub(crate) struct ActivityRef<'a, P: Platform>(pub(super) Option<&'a Activity<P>>);

    impl<P: Platform> ActivityRef<'_, P> {
        pub(super) const NONE: Self = Self(None);

        #[inline(always)]
        pub(super) fn begin(&self) {
            self.0.inspect(|activity| activity.begin());
        }

        /// An idle worker checks its wait once at the start, and again before each sleep. So from the
        /// second check on, its next task will be stamped.
        #[inline(always)]
        pub(super) fn on_wait_check(&self) {
            let Some(activity) = self.0 else { return };
            let number = activity.number.load(Relaxed);
            if activity.checked_after.load(Relaxed) == number {
                activity.next_stamp.store(number.wrapping_add(1), Relaxed);
            }
            activity.checked_after.store(number, Relaxed);
        }
    }

    /// Only the slot's own thread writes the atomic fields.
    pub(crate) struct Activity<P: Platform> {
        pub(super) name: NameSlot,
        /// The number of the thread's latest task.
        number: AtomicUsize,
        /// The number of the next task that the thread stamps.
        next_stamp: AtomicUsize,
        /// The number of the task after which the thread last checked an idle wait.
        checked_after: AtomicUsize,
        /// Whether the task sleeps in one of this library's calls.
        pub(super) is_waiting: AtomicBool,
        record: Lock<Record, P>,
    }

    #[derive(Default)]
    struct Record {
        identity: ThreadIdentity,
        /// The latest stamp that the thread has made.
        own: Option<(usize, Instant)>,
        /// The latest stamp that an observer has made.
        observed: Option<(usize, Instant)>,
    }

    impl<P: Platform> Vacant for Padded<Activity<P>> {
        fn vacant() -> Self {
            let [number, next_stamp, checked_after] = [0; 3].map(AtomicUsize::new);
            let (name, is_waiting, record) = (<_>::default(), <_>::default(), Lock::new(<_>::default()));
            Padded::new(Activity { name, number, next_stamp, checked_after, is_waiting, record })
        }
    }

    impl<P: Platform> Activity<P> {
        const HAS_TIMES: bool = P::Clock::EXISTS && !SHRUNK;

        /// Gives the activity to a new thread.
        pub(super) fn take_over(&self, identity: ThreadIdentity) {
            self.record.with(|record| record.identity = identity);
        }

        /// Makes the thread stamp its next task.
        pub(super) fn stamp_next(&self) {
            self.next_stamp.store(self.number.load(Relaxed).wrapping_add(1), Relaxed);
        }

        /// Records that the thread starts a task.
        #[inline(always)]
        pub(super) fn begin(&self) {
            let number = self.number.load(Relaxed).wrapping_add(1);
            self.number.store(number, Relaxed);
            self.name.set(None);
            if Self::HAS_TIMES && number == self.next_stamp.load(Relaxed) {
                self.stamp(number);
            }
        }

        #[inline(never)]
        fn stamp(&self, number: usize) {
            let now = platform::now::<P>();
            let last = self.record.with(|record| record.own.replace((number, now)));
            let gap = last.map_or(1, |(last, at)| {
                let tasks = number.wrapping_sub(last).min(LONGEST_GAP);
                let are_slow = now.saturating_duration_since(at) >= SLOW * tasks as u32;
                if are_slow { 1 } else { (2 * tasks).min(LONGEST_GAP) }
            });
            self.next_stamp.store(number.wrapping_add(gap), Relaxed);
        }

        /// For at least how long the thread's latest task has run. The caller has seen it running.
        pub(super) fn running_for(&self) -> Duration {
            if !Self::HAS_TIMES {
                return Duration::ZERO;
            }
            let number = self.number.load(Relaxed);
            let now = platform::now::<P>();
            self.record.with(|record| {
                let stamp = [record.own, record.observed].into_iter().flatten().find(|it| it.0 == number);
                let (_, since) = *record.observed.insert(stamp.unwrap_or((number, now)));
                now.saturating_duration_since(since)
            })
        }

        pub(super) fn identity(&self) -> ThreadIdentity {
            self.record.with(|record| record.identity.clone())
        }
    }
}
