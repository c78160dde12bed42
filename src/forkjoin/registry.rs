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

use super::frame::{Frame, TaskId};
use super::join::{ForkContext, StackJobHeader};
use super::worker::WorkerState;
use crate::lockfree::Table;
use crate::platform::{Instant, Platform, abort_on_panic};
use crate::sync::{AtomicUsize, Padded, Relaxed, SeqCst, between_seq_cst};
use crate::wait::{Spin, SpinPolicy, Wait, WaitSet};

/// A pool, as one of its workers sees it from inside a join.
pub(super) trait DynRegistry<P: Platform>: Sync {
    /// Tells the pool of an item of `frame`, which a `SeqCst` fence or write has just followed.
    fn announce(&self, frame: Option<&Frame>);

    /// Runs descendants of `awaited`, or sleeps, until `is_done`. It never unwinds.
    fn help_until(&self, cx: &ForkContext<P>, awaited: TaskId, is_done: &dyn Fn() -> bool);

    /// Wakes the worker that awaits `finished`.
    #[cfg(feature = "alloc")]
    fn wake_joiner_of(&self, finished: TaskId);
}

/// Whether a thief puts all threads through the platform's barrier to reach an unopened item.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Force {
    No,
    IfNeeded,
}

/// StolenJob work, which somebody waits for: it must be run.
#[must_use]
pub(super) enum Stolen<'a, P: Platform> {
    StackJob {
        job: NonNull<StackJobHeader<P>>,
        victim: &'a WorkerState<P>,
        frame: Option<&'a Frame>,
    },
    #[cfg(feature = "alloc")]
    Fork { fork: NonNull<super::fork::HeapJobHeader<P>>, frame: &'a Frame },
}

impl<P: Platform> Stolen<'_, P> {
    /// Announces what is left behind, and runs the work on a worker of the same pool. Never unwinds.
    #[cfg_attr(not(feature = "alloc"), allow(unused_variables, reason = "only forks need it"))]
    pub(super) fn run(self, cx: &ForkContext<P>, awaited: Option<TaskId>) {
        cx.count_steal();
        // The steal comes before rule 3's look. If weaker, the thief could miss a light push, which
        // nobody would then announce.
        between_seq_cst();
        match self {
            Self::StackJob { job, victim, frame } => {
                cx.notify_oldest_job(victim);
                // SAFETY: the steal won the half, whose owner waits until it has been run.
                cx.in_frame(job.cast(), frame, |_| unsafe { StackJobHeader::run(job, cx) });
                victim.latch.wake_one();
            }
            #[cfg(feature = "alloc")]
            // SAFETY: the steal won the fork's entry.
            Self::Fork { fork, frame } => unsafe {
                super::scope_local::run_stolen(cx, fork, frame, awaited);
            },
        }
    }
}

/// The seats of a pool, `N` of them inline, and its idle workers.
pub(super) struct Registry<P: Platform, const N: usize> {
    pub(super) workers: Table<Padded<WorkerState<P>>, N>,
    pub(super) idle: Padded<WaitSet<P, N>>,
    /// How many seats have an `awaited`.
    sleepy_joiners: AtomicUsize,
}

impl<P: Platform, const N: usize> Registry<P, N> {
    const_fn! {
        pub(super) const fn new() -> Self {
            Self {
                workers: Table::new(array_of![Padded::new(WorkerState::new()); N]),
                idle: Padded::new(WaitSet::new()),
                sleepy_joiners: AtomicUsize::new(0),
            }
        }
    }

    pub(super) fn has_work(&self) -> bool {
        self.workers.iter().any(|worker| worker.has_work())
    }

    pub(super) fn steals(&self) -> usize {
        // Relaxed: a statistic.
        self.workers.iter().fold(0, |sum, worker| sum.wrapping_add(worker.steals.load(Relaxed)))
    }

    /// Every seat, starting after the thief's own so that thieves spread out.
    #[inline]
    pub(super) fn victims<'a>(
        &'a self,
        thief: &'a WorkerState<P>,
    ) -> impl Iterator<Item = &'a WorkerState<P>> {
        let workers = || self.workers.iter().map(|worker| &**worker);
        let is_other = move |worker: &&WorkerState<P>| !ptr::eq(*worker, thief);
        let later = workers().skip_while(is_other).skip(1);
        later.chain(workers().take_while(is_other)).chain([thief])
    }

    /// Whether `victim` has a half that is still its oldest a moment later. One that its owner takes
    /// back sooner is not worth a steal. If it went to anybody, the next is announced by rule 2 or 3.
    #[inline]
    fn has_lasting_job(victim: &WorkerState<P>) -> bool {
        let Some(index) = victim.stack_jobs.oldest_index() else { return false };
        let lasts = !Spin::<P>::new(SpinPolicy::STEAL_BACKOFF).pause()
            || victim.stack_jobs.oldest_index() == Some(index);
        if !lasts {
            // Each look costs the owner a cache miss, which is more than such a join does.
            Spin::<P>::new(SpinPolicy::SHORT_JOIN_BACKOFF).pause();
        }
        lasts
    }

    /// Steals one item that descends from `awaited`, or any item if there is no `awaited`.
    pub(super) fn steal<'a>(
        &'a self,
        thief: &'a WorkerState<P>,
        awaited: Option<TaskId>,
        force: Force,
    ) -> Option<Stolen<'a, P>> {
        let is_wanted = |frame: Option<&Frame>| {
            awaited.is_none_or(|awaited| frame.is_some_and(|frame| frame.descends_from(awaited)))
        };
        let barrier = (force == Force::IfNeeded).then_some((|| abort_on_panic(P::barrier)) as fn());
        self.victims(thief).find_map(|victim| {
            let job = Self::has_lasting_job(victim)
                .then(|| {
                    victim.stack_jobs.steal_if(barrier, |index| {
                        Some(victim.frames.frame_of(index)).filter(|&frame| is_wanted(frame))
                    })
                })
                .flatten();
            let stolen =
                job.map(|(job, frame)| Stolen::StackJob { job: job.cast(), victim, frame });
            #[cfg(feature = "alloc")]
            let stolen = stolen.or_else(|| {
                victim.frames.iter().find_map(|frame| {
                    let mut deques = [&frame.forks, &frame.inbox].into_iter();
                    let fork =
                        deques.find_map(|deque| deque.steal_if(|| is_wanted(Some(frame))))?;
                    Some(Stolen::Fork { fork: fork.cast(), frame })
                })
            });
            stolen
        })
    }

    fn wake_joiners(&self, is_concerned: impl Fn(TaskId) -> bool) {
        for worker in self.workers.iter() {
            // SeqCst: pairs with the fence with which a joiner enlists at its bell. If weaker, a
            // thief that announces without a fence could miss the joiner, which would sleep beside
            // work that it may run.
            if NonNull::new(worker.awaited.load(SeqCst)).is_some_and(&is_concerned) {
                worker.latch.wake_one_after_seq_cst();
            }
        }
    }

    /// How many joiners may be asleep.
    #[inline]
    pub(super) fn sleepy_joiners(&self) -> usize {
        // SeqCst: pairs with the update in `wait_for_descendant`. If weaker, such a thief could read
        // zero while the joiner misses its steal, and wake nobody.
        self.sleepy_joiners.load(SeqCst)
    }

    /// [`DynRegistry::help_until`], calling `on_sleepy` whenever the joiner has counted itself as drowsy.
    pub(super) fn leapfrog(
        &self,
        cx: &ForkContext<P>,
        awaited: TaskId,
        is_done: &dyn Fn() -> bool,
        on_sleepy: &dyn Fn(),
    ) {
        while let Some(stolen) = self.wait_for_descendant(cx.worker(), awaited, is_done, on_sleepy)
        {
            stolen.run(cx, Some(awaited));
        }
    }

    /// Waits for something to help with, or gives `None` once `is_done`.
    fn wait_for_descendant<'a>(
        &'a self,
        worker: &'a WorkerState<P>,
        awaited: TaskId,
        is_done: &dyn Fn() -> bool,
        on_sleepy: &dyn Fn(),
    ) -> Option<Stolen<'a, P>> {
        let can_help = worker.frames.has_room();
        let attempt = |force| match is_done() {
            true => Some(None),
            false => can_help.then(|| self.steal(worker, Some(awaited), force))?.map(Some),
        };
        let mut spin = Spin::<P>::new(SpinPolicy::JOINER);
        loop {
            if let Some(outcome) = attempt(Force::No) {
                return outcome;
            }
            if !spin.pause() {
                break;
            }
        }

        // SeqCst: for what `on_sleepy` looks at. If weaker, we could miss a worker that blocks
        // while it misses us, and nobody would stand in for this one.
        self.sleepy_joiners.fetch_add(1, SeqCst);
        on_sleepy();
        // Only now, since `on_sleepy` may call a spawner that joins in this seat, and so clears it.
        // Relaxed: rule 1's fence follows it.
        worker.awaited.store(awaited.as_ptr(), Relaxed);
        // This is the wait of a worker that is still at work, so the pool adds no spare for it.
        let wait = Wait::for_work(Instant::NEVER, &|| false);
        let outcome =
            worker.latch.wait_with(SpinPolicy::REPLY, &wait, || attempt(Force::IfNeeded), || false);
        // Relaxed: whoever misses these only looks or wakes in vain.
        self.sleepy_joiners.fetch_sub(1, Relaxed);
        worker.awaited.store(ptr::null_mut(), Relaxed);
        outcome.expect("nothing ends this wait, and the bell has a slot for its one waiter")
    }
}

impl<P: Platform, const N: usize> DynRegistry<P> for Registry<P, N> {
    #[inline]
    fn announce(&self, frame: Option<&Frame>) {
        self.idle.wake_one_after_seq_cst();
        if let Some(frame) = frame.filter(|_| self.sleepy_joiners() != 0) {
            self.wake_joiners(|awaited| frame.descends_from(awaited));
        }
    }

    #[cfg(feature = "alloc")]
    fn wake_joiner_of(&self, finished: TaskId) {
        // SeqCst: pairs with the fence with which a joiner enlists at its bell. If weaker, we could
        // miss the joiner while it misses the end of its fork, and it would sleep for good.
        crate::sync::fence(SeqCst);
        self.wake_joiners(|awaited| awaited == finished);
    }

    fn help_until(&self, cx: &ForkContext<P>, awaited: TaskId, is_done: &dyn Fn() -> bool) {
        self.leapfrog(cx, awaited, is_done, &|| ());
    }
}
