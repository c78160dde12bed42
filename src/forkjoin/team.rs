//! Stealing, sleeping and waking among the workers of one pool.
//!
//! An idle worker steals anything. A joiner steals only what descends from the work that it awaits.
//!
//! # Why no work is stranded
//!
//! 1. A worker says that it sleeps, fences, and then looks at the oldest item of every deque.
//! 2. An owner pushes, fences, and then *announces* its oldest item: it makes sure that one idle
//!    worker is on its way, and wakes each joiner that may run that item.
//! 3. A thief announces the item that it leaves as the oldest.
//!
//! By 1 and 2, a push and a sleeper cannot miss each other. An owner skips 2 only for a light push,
//! which the thief of the item before it is sure to see, and so announces by 3.
//!
//! Whoever finishes awaited work stores that, fences and rings the joiner's bell. Bells belong to
//! seats, so nobody touches a joiner's stack after that store.

use core::ptr::{self, NonNull};

use super::join::{ForkContext, HalfHeader};
use super::level::{Level, Subject};
use super::seat::Seat;
use crate::lockfree::Table;
use crate::platform::{Instant, Platform, abort_on_panic};
use crate::shim::{AtomicUsize, Padded, Relaxed, SeqCst, between_seq_cst};
use crate::wait::{Patience, Spin, Wait, WaitSet};

/// How long a joiner looks for work before it tells the pool that it may sleep.
const FIRST_LOOKS: Patience =
    Patience { first_pause: 2, longest_pause: 16, budget: 200, yields: 0 };

const HESITATION: Patience = one_pause(8);
const STAY_AWAY: Patience = one_pause(128);

pub(super) const fn one_pause(hints: u32) -> Patience {
    Patience { first_pause: hints, longest_pause: hints, budget: hints, yields: 0 }
}

/// A pool, as one of its workers sees it from inside a join.
pub(super) trait Crew<P: Platform>: Sync {
    /// Tells the pool of an item of `level`, which a `SeqCst` fence or write has just followed.
    fn announce(&self, level: Option<&Level>);

    /// Runs descendants of `awaited`, or sleeps, until `is_done`. It never unwinds.
    fn help_until(&self, cx: &ForkContext<P>, awaited: Subject, is_done: &dyn Fn() -> bool);

    /// Wakes the worker that awaits `finished`.
    #[cfg(feature = "alloc")]
    fn wake_joiner_of(&self, finished: Subject);
}

/// Whether a thief puts all threads through the platform's barrier to reach an unopened item.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Force {
    No,
    IfNeeded,
}

/// Stolen work, which somebody waits for: it must be run.
#[must_use]
pub(super) enum Loot<'a, P: Platform> {
    Half {
        half: NonNull<HalfHeader<P>>,
        victim: &'a Seat<P>,
        level: Option<&'a Level>,
    },
    #[cfg(feature = "alloc")]
    Fork {
        fork: NonNull<super::fork::ForkHeader<P>>,
        level: &'a Level,
    },
}

impl<P: Platform> Loot<'_, P> {
    /// Announces what is left behind, and runs the work on a worker of the same pool. Never unwinds.
    #[cfg_attr(not(feature = "alloc"), allow(unused_variables, reason = "only forks need it"))]
    pub(super) fn run(self, cx: &ForkContext<P>, awaited: Option<Subject>) {
        cx.count_steal();
        // The steal comes before rule 3's look. If weaker, the thief could miss a light push, which
        // nobody would then announce.
        between_seq_cst();
        match self {
            Self::Half { half, victim, level } => {
                cx.announce_oldest_half(victim);
                // SAFETY: the steal won the half, whose owner waits until it has been run.
                cx.in_level(half.cast(), level, |_| unsafe { HalfHeader::run(half, cx) });
                victim.bell.wake_one();
            }
            #[cfg(feature = "alloc")]
            // SAFETY: the steal won the fork's entry.
            Self::Fork { fork, level } => unsafe {
                super::share::run_stolen(cx, fork, level, awaited);
            },
        }
    }
}

/// The seats of a pool, `N` of them inline, and its idle workers.
pub(super) struct Team<P: Platform, const N: usize> {
    pub(super) seats: Table<Padded<Seat<P>>, N>,
    pub(super) idle: Padded<WaitSet<P, N>>,
    /// How many seats have an `awaited`.
    drowsy_joiners: AtomicUsize,
}

impl<P: Platform, const N: usize> Team<P, N> {
    const_fn! {
        pub(super) const fn new() -> Self {
            Self {
                seats: Table::new(array_of![Padded::new(Seat::new()); N]),
                idle: Padded::new(WaitSet::new()),
                drowsy_joiners: AtomicUsize::new(0),
            }
        }
    }

    pub(super) fn has_work(&self) -> bool {
        self.seats.iter().any(|seat| seat.has_work())
    }

    pub(super) fn steals(&self) -> usize {
        // Relaxed: a statistic.
        self.seats.iter().fold(0, |sum, seat| sum.wrapping_add(seat.steals.load(Relaxed)))
    }

    /// Every seat, starting after the thief's own so that thieves spread out.
    #[inline]
    pub(super) fn victims<'a>(&'a self, thief: &'a Seat<P>) -> impl Iterator<Item = &'a Seat<P>> {
        let seats = || self.seats.iter().map(|seat| &**seat);
        let is_other = move |seat: &&Seat<P>| !ptr::eq(*seat, thief);
        let later = seats().skip_while(is_other).skip(1);
        later.chain(seats().take_while(is_other)).chain([thief])
    }

    /// Whether `victim` has a half that is still its oldest a moment later. One that its owner takes
    /// back sooner is not worth a steal. If it went to anybody, the next is announced by rule 2 or 3.
    #[inline]
    fn has_lasting_half(victim: &Seat<P>) -> bool {
        let Some(index) = victim.halves.oldest_index() else { return false };
        let lasts =
            !Spin::<P>::new(HESITATION).pause() || victim.halves.oldest_index() == Some(index);
        if !lasts {
            // Each look costs the owner a cache miss, which is more than such a join does.
            Spin::<P>::new(STAY_AWAY).pause();
        }
        lasts
    }

    /// Steals one item that descends from `awaited`, or any item if there is no `awaited`.
    pub(super) fn steal<'a>(
        &'a self,
        thief: &'a Seat<P>,
        awaited: Option<Subject>,
        force: Force,
    ) -> Option<Loot<'a, P>> {
        let is_wanted = |level: Option<&Level>| {
            awaited.is_none_or(|awaited| level.is_some_and(|level| level.descends_from(awaited)))
        };
        let barrier = (force == Force::IfNeeded).then_some((|| abort_on_panic(P::barrier)) as fn());
        self.victims(thief).find_map(|victim| {
            let half = Self::has_lasting_half(victim)
                .then(|| {
                    victim.halves.steal_if(barrier, |index| {
                        Some(victim.levels.owner_of(index)).filter(|&level| is_wanted(level))
                    })
                })
                .flatten();
            let loot = half.map(|(half, level)| Loot::Half { half: half.cast(), victim, level });
            #[cfg(feature = "alloc")]
            let loot = loot.or_else(|| {
                victim.levels.iter().find_map(|level| {
                    let mut deques = [&level.forks, &level.inbox].into_iter();
                    let fork =
                        deques.find_map(|deque| deque.steal_if(|| is_wanted(Some(level))))?;
                    Some(Loot::Fork { fork: fork.cast(), level })
                })
            });
            loot
        })
    }

    fn wake_joiners(&self, is_concerned: impl Fn(Subject) -> bool) {
        for seat in self.seats.iter() {
            // SeqCst: pairs with the fence with which a joiner enlists at its bell. If weaker, a
            // thief that announces without a fence could miss the joiner, which would sleep beside
            // work that it may run.
            if NonNull::new(seat.awaited.load(SeqCst)).is_some_and(&is_concerned) {
                seat.bell.wake_one_after_seq_cst();
            }
        }
    }

    /// How many joiners may be asleep.
    #[inline]
    pub(super) fn drowsy_joiners(&self) -> usize {
        // SeqCst: pairs with the update in `await_descendant`. If weaker, such a thief could read
        // zero while the joiner misses its steal, and wake nobody.
        self.drowsy_joiners.load(SeqCst)
    }

    /// [`Crew::help_until`], calling `on_drowsy` whenever the joiner has counted itself as drowsy.
    pub(super) fn leapfrog(
        &self,
        cx: &ForkContext<P>,
        awaited: Subject,
        is_done: &dyn Fn() -> bool,
        on_drowsy: &dyn Fn(),
    ) {
        while let Some(loot) = self.await_descendant(cx.seat(), awaited, is_done, on_drowsy) {
            loot.run(cx, Some(awaited));
        }
    }

    /// Waits for something to help with, or gives `None` once `is_done`.
    fn await_descendant<'a>(
        &'a self,
        seat: &'a Seat<P>,
        awaited: Subject,
        is_done: &dyn Fn() -> bool,
        on_drowsy: &dyn Fn(),
    ) -> Option<Loot<'a, P>> {
        let can_help = seat.levels.has_room();
        let attempt = |force| match is_done() {
            true => Some(None),
            false => can_help.then(|| self.steal(seat, Some(awaited), force))?.map(Some),
        };
        let mut spin = Spin::<P>::new(FIRST_LOOKS);
        loop {
            if let Some(outcome) = attempt(Force::No) {
                return outcome;
            }
            if !spin.pause() {
                break;
            }
        }

        // SeqCst: for what `on_drowsy` looks at. If weaker, we could miss a worker that blocks
        // while it misses us, and nobody would stand in for this one.
        self.drowsy_joiners.fetch_add(1, SeqCst);
        on_drowsy();
        // Only now, since `on_drowsy` may call a spawner that joins in this seat, and so clears it.
        // Relaxed: rule 1's fence follows it.
        seat.awaited.store(awaited.as_ptr(), Relaxed);
        // This is the wait of a worker that is still at work, so the pool adds no spare for it.
        let wait = Wait::for_work(Instant::NEVER, &|| false);
        let outcome =
            seat.bell.wait_with(Patience::REPLY, &wait, || attempt(Force::IfNeeded), || false);
        // Relaxed: whoever misses these only looks or wakes in vain.
        self.drowsy_joiners.fetch_sub(1, Relaxed);
        seat.awaited.store(ptr::null_mut(), Relaxed);
        outcome.expect("nothing ends this wait, and the bell has a slot for its one waiter")
    }
}

impl<P: Platform, const N: usize> Crew<P> for Team<P, N> {
    #[inline]
    fn announce(&self, level: Option<&Level>) {
        self.idle.wake_one_after_seq_cst();
        if let Some(level) = level.filter(|_| self.drowsy_joiners() != 0) {
            self.wake_joiners(|awaited| level.descends_from(awaited));
        }
    }

    #[cfg(feature = "alloc")]
    fn wake_joiner_of(&self, finished: Subject) {
        // SeqCst: pairs with the fence with which a joiner enlists at its bell. If weaker, we could
        // miss the joiner while it misses the end of its fork, and it would sleep for good.
        crate::shim::fence(SeqCst);
        self.wake_joiners(|awaited| awaited == finished);
    }

    fn help_until(&self, cx: &ForkContext<P>, awaited: Subject, is_done: &dyn Fn() -> bool) {
        self.leapfrog(cx, awaited, is_done, &|| ());
    }
}
