//! Stealing, sleeping and waking among the workers of one pool.
//!
//! A [`Registry`] holds a pool's workers. A worker with nothing to run is in one of two states:
//!
//! - An *idle* worker steals any job. It sleeps in `Registry::idle`.
//! - A *joiner* steals only jobs that the awaited job itself waits for. After spinning for a
//!   while it becomes *sleepy*: it sets its `awaited`, and sleeps on its own `latch`.
//!
//! # Why no worker sleeps while there is a job that it may run
//!
//! 1. Before it sleeps, a worker registers in its `WaitSet`, fences, and then checks the oldest job of
//!    every deque.
//! 2. After a push, a deque's owner fences and then calls `notify_work` for its oldest job. That makes
//!    sure that one idle worker is searching, and wakes each sleepy joiner that may run the job.
//! 3. After a steal, a thief calls `notify_work` for the job that is now the victim's oldest.
//!
//! By 1 and 2, a push and a sleeper cannot miss each other. An owner skips step 2 only for a fence-free
//! push. The thief of the job before it is sure to see that push, and so notifies the pool by step 3.
//!
//! A *large* pool is an allocated one with a parallelism above two. There, a thief reads only the deques
//! of the workers that the [`Summary`] lists, and a joiner only those of its `Relatives`. Those modules
//! show that step 1 still finds every job.
//!
//! A thread that finishes an awaited job stores that fact, fences, and wakes the joiner's `latch`. The
//! latch is in the pool's `WorkerState`, so nothing touches the joiner's stack after that store.

use core::ptr::{self, NonNull};

use super::context::{DynRegistry, ForkContext, WorkerCell};
use super::frame::{Frame, TaskId};
use super::join;
use super::relatives::Workers;
use super::summary::Summary;
use super::worker::WorkerState;
use crate::lockfree::Table;
use crate::lockfree::chase_lev::Item;
use crate::platform::{self, Instant, Platform, abort_on_panic};
use crate::sync::{AtomicUsize, Padded, Relaxed, SeqCst, between_seq_cst};
use crate::wait::{Spin, SpinPolicy, Wait, WaitError, WaitSet};

/// Whether a thief may run the platform's barrier, to steal a job that was pushed without a fence.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum UseBarrier {
    No,
    IfNeeded,
}

/// A stolen job. It must be run, because another thread waits for it.
#[must_use]
pub(super) enum Stolen<'a, P: Platform> {
    /// The job, its victim, and the frame that it belongs to.
    StackJob(Item, &'a WorkerState<P>, Option<&'a Frame>),
    /// The job's entry, and the frame whose deque held it.
    #[cfg(feature = "alloc")]
    HeapJob(Item, &'a Frame),
}

impl<P: Platform> Stolen<'_, P> {
    /// Notifies the pool of the victim's next job, and runs this one. `cx` is the worker that stole
    /// it. It never unwinds.
    pub(super) fn run(self, cx: &ForkContext<P>) {
        cx.count_steal();
        cx.fence_first_joins();
        // This orders the steal's CAS before our check of the victim's deque, and pairs with the fence
        // after the victim's push. If weaker, we could miss a fence-free push, and nobody would
        // notify the pool of it.
        between_seq_cst();
        match self {
            Self::StackJob(job, victim, frame) => {
                cx.notify_oldest_job(victim);
                // SAFETY: `steal` removed the job from the victim's `stack_jobs`, and found its frame.
                unsafe { join::run_stolen(job, frame, cx) };
                cx.wake_joiner(victim, job);
            }
            #[cfg(feature = "alloc")]
            // SAFETY: `steal` removed the entry from a deque of `frame`, which is in our pool.
            Self::HeapJob(entry, frame) => unsafe {
                super::scope_local::run_stolen(cx, entry, frame);
            },
        }
    }
}

/// The workers of a pool, of which the first `N` are stored inline.
pub(super) struct Registry<P: Platform, const N: usize> {
    pub(super) workers: Table<Padded<WorkerCell<P>>, N>,
    pub(super) idle: Padded<WaitSet<P, N>>,
    /// How many joiners are sleepy.
    sleepy_joiners: Padded<AtomicUsize>,
    #[cfg(feature = "alloc")]
    large: Option<alloc::boxed::Box<Large>>,
}

/// What only a large pool keeps.
struct Large {
    summary: Summary,
    /// How many sleepy joiners have no `origin`, and so may wait for a job of any frame.
    unrelated_joiners: Padded<AtomicUsize>,
}

cfg_arc! {
    impl<P: Platform> Registry<P, 0> {
        pub(super) fn with_parallelism(parallelism: usize) -> Self {
            let large = (parallelism > 2 && !cfg!(target_os = "none")).then(|| {
                let unrelated_joiners = Padded::new(AtomicUsize::new(0));
                alloc::boxed::Box::new(Large { summary: Summary::default(), unrelated_joiners })
            });
            Self { large, ..Self::new() }
        }

        /// Lists every worker that has a job, even if its pusher has not done so yet.
        #[cold]
        pub(super) fn list_all_holders(&self) {
            let Some(large) = self.large() else { return };
            for (number, _) in self.numbered().filter(|(_, worker)| worker.has_work_or_task()) {
                large.summary.mark(number);
            }
        }
    }
}

impl<P: Platform, const N: usize> Registry<P, N> {
    const_fn! {
        pub(super) const fn new() -> Self {
            Self {
                workers: Table::new(array_of![Padded::new(WorkerCell::new()); N]),
                idle: Padded::new(WaitSet::new()),
                sleepy_joiners: Padded::new(AtomicUsize::new(0)),
                #[cfg(feature = "alloc")]
                large: None,
            }
        }
    }

    /// It is `None` at compile time for a static pool.
    #[inline(always)]
    fn large(&self) -> Option<&Large> {
        #[cfg(feature = "alloc")]
        return self.large.as_deref().filter(|_| N == 0 && !cfg!(target_os = "none"));
        #[cfg(not(feature = "alloc"))]
        None
    }

    #[cfg(all(feature = "alloc", target_has_atomic = "ptr"))]
    #[inline]
    pub(super) fn is_large(&self) -> bool {
        self.large().is_some()
    }

    /// Each worker with its number.
    #[inline(always)]
    fn numbered(&self) -> impl Iterator<Item = (usize, &WorkerState<P>)> {
        self.workers.iter().map(|worker| &***worker).enumerate()
    }

    #[inline(always)]
    fn if_listed<'a>(
        &self,
        (number, worker): (usize, &'a WorkerState<P>),
    ) -> Option<&'a WorkerState<P>> {
        let is_listed =
            |it: &Large| it.summary.is_worth_trying(number, || worker.has_work_or_task());
        self.large().is_none_or(is_listed).then_some(worker)
    }

    /// The workers that may have a job or a task.
    #[inline]
    pub(super) fn listed(&self) -> impl Iterator<Item = &WorkerState<P>> {
        self.numbered().filter_map(|worker| self.if_listed(worker))
    }

    pub(super) fn has_work(&self) -> bool {
        self.listed().any(WorkerState::has_work)
    }

    pub(super) fn steals(&self) -> usize {
        // Relaxed: `steals` is a statistic.
        self.workers.iter().fold(0, |sum, worker| sum.wrapping_add(worker.steals.load(Relaxed)))
    }

    /// The listed workers `among` a set, starting after `thief` and ending with it, so that thieves try
    /// different victims.
    #[inline]
    pub(super) fn victims<'a>(
        &'a self,
        thief: &'a WorkerState<P>,
        among: Workers,
    ) -> impl Iterator<Item = &'a WorkerState<P>> {
        let is_other = move |&(_, worker): &(_, &WorkerState<P>)| !ptr::eq(worker, thief);
        let later = self.numbered().skip_while(is_other).skip(1);
        let all =
            later.chain(self.numbered().take_while(is_other)).chain([(thief.number(), thief)]);
        all.filter(move |&(number, _)| self.large().is_none() || among.contains(number))
            .filter_map(|worker| self.if_listed(worker))
    }

    /// Whether the oldest `StackJob` of `victim` is still at `index` after a short pause. A job that
    /// its owner pops sooner is not worth a steal. We can then skip this victim, because whoever pushes or
    /// exposes its next job calls `notify_work`.
    #[inline]
    fn does_job_last(victim: &WorkerState<P>, index: usize, is_joiner: bool) -> bool {
        let backoff = match victim.is_guest() && !is_joiner {
            true => SpinPolicy::GUEST_STEAL_BACKOFF,
            false => SpinPolicy::STEAL_BACKOFF,
        };
        let lasts =
            !Spin::<P>::new(backoff).pause() || victim.stack_jobs.oldest_index() == Some(index);
        if !lasts {
            // Each check costs the owner a cache miss, which takes longer than such a short join. But
            // a joiner's own job is then about to end, and a long pause would delay its caller.
            let backoff =
                if is_joiner { SpinPolicy::JOINER_BACKOFF } else { SpinPolicy::SHORT_JOIN_BACKOFF };
            Spin::<P>::new(backoff).pause();
        }
        lasts
    }

    /// Steals one job that `awaited` waits for, or any job if `awaited` is `None`.
    #[inline(always)]
    pub(super) fn steal<'a>(
        &'a self,
        thief: &'a WorkerState<P>,
        awaited: Option<TaskId>,
        barrier: UseBarrier,
    ) -> Option<Stolen<'a, P>> {
        self.steal_among(thief, awaited, barrier, Workers::ALL)
    }

    fn steal_among<'a>(
        &'a self,
        thief: &'a WorkerState<P>,
        awaited: Option<TaskId>,
        barrier: UseBarrier,
        among: Workers,
    ) -> Option<Stolen<'a, P>> {
        self.victims(thief, among)
            .find_map(|victim| Self::steal_from(thief, victim, awaited, barrier))
    }

    /// Like [`steal`](Self::steal), from one worker.
    #[inline]
    pub(super) fn steal_from<'a>(
        thief: &WorkerState<P>,
        victim: &'a WorkerState<P>,
        awaited: Option<TaskId>,
        barrier: UseBarrier,
    ) -> Option<Stolen<'a, P>> {
        let is_wanted = |frame: Option<&Frame>| {
            awaited.is_none_or(|awaited| frame.is_some_and(|frame| frame.descends_from(awaited)))
        };
        let run_barrier: fn() -> bool = || abort_on_panic(P::barrier);
        let barrier = (barrier == UseBarrier::IfNeeded).then_some(run_barrier);
        // If there is a `StackJob`, the forks that are older than it go first.
        #[cfg(feature = "alloc")]
        let steal_fork = |before: Option<usize>| {
            victim.frames.iter().find_map(|frame| {
                let is_wanted = || {
                    awaited.is_none_or(|task| frame.has_forks_awaited_by(task))
                        && thief.may_take(victim, Some(frame), None, awaited)
                };
                let is_older = || before.is_none_or(|it| frame.forks_age.is_older_than_index(it));
                let fork = frame.forks.steal_if(|| is_older() && is_wanted());
                Some(Stolen::HeapJob(fork.or_else(|| frame.inbox.steal_if(is_wanted))?, frame))
            })
        };
        #[cfg(not(feature = "alloc"))]
        let steal_fork = |_: Option<usize>| None;
        let steal_stack_job = |index| {
            let wanted = |index| {
                Some(victim.frames.frame_of(index))
                    .filter(|&it| is_wanted(it) && thief.may_take(victim, it, Some(index), awaited))
            };
            let steal =
                || victim.stack_jobs.steal_if(barrier, platform::has_many_cores::<P>, wanted);
            let (job, frame) =
                Self::does_job_last(victim, index, awaited.is_some()).then(steal)??;
            Some(Stolen::StackJob(job, victim, frame))
        };
        let oldest = victim.stack_jobs.oldest_index();
        steal_fork(oldest).or_else(|| steal_stack_job(oldest?).or_else(|| steal_fork(None)))
    }

    /// Wakes each sleepy joiner `among` a set whose `awaited` satisfies `should_wake`.
    pub(super) fn wake_joiners(&self, among: Workers, should_wake: impl Fn(TaskId) -> bool) {
        for (_, worker) in self.numbered().filter(|&(number, _)| among.contains(number)) {
            // SeqCst: pairs with the fence with which a joiner registers on its `latch`. If weaker, a
            // thief that notifies without a fence could miss the joiner, which would sleep although
            // there is a job that it may run. This guards only progress.
            if NonNull::new(worker.awaited.load(SeqCst)).is_some_and(&should_wake) {
                worker.latch.wake_one_after_seq_cst();
            }
        }
    }

    #[inline]
    pub(super) fn sleepy_joiners(&self) -> usize {
        // SeqCst: pairs with the increment in `wait_for_descendant`. If weaker, a thief that notifies
        // without a fence could read zero while the joiner misses its steal, and wake nobody.
        self.sleepy_joiners.load(SeqCst)
    }

    /// Waits until `worker` has stolen a job that `awaited` waits for. Returns `Ok(None)` once
    /// `is_done`. It calls `on_sleepy` if the joiner becomes sleepy, and that gives the deadline.
    ///
    /// `origin` is an open frame of `worker` from which `awaited` descends, if one is known.
    pub(super) fn wait_for_descendant<'a>(
        &'a self,
        worker: &'a WorkerState<P>,
        awaited: TaskId,
        origin: Option<&Frame>,
        is_done: &dyn Fn() -> bool,
        on_sleepy: &dyn Fn() -> Instant,
    ) -> Result<Option<Stolen<'a, P>>, WaitError> {
        let can_help = worker.frames.has_room();
        let helpers = || match origin.filter(|_| self.large().is_some()) {
            #[cfg(feature = "alloc")]
            Some(origin) => origin.relatives.descendants(),
            _ => Workers::ALL,
        };
        let steal = |barrier| self.steal_among(worker, Some(awaited), barrier, helpers());
        let attempt = |barrier| match is_done() {
            true => Some(None),
            false => can_help.then(|| steal(barrier))?.map(Some),
        };
        let mut spin = Spin::<P>::new(SpinPolicy::JOINER);
        loop {
            if let Some(outcome) = attempt(UseBarrier::No) {
                return Ok(outcome);
            }
            if !spin.pause() {
                break;
            }
        }

        // SeqCst: pairs with the increment of the pool's `blocked`, which `on_sleepy` loads. If
        // weaker, we could miss a worker that blocks while it misses us, and no spare would replace us.
        self.sleepy_joiners.fetch_add(1, SeqCst);
        let unrelated = self.large().filter(|_| origin.is_none()).map(|it| &it.unrelated_joiners);
        // Relaxed: the fence with which we register on `latch` follows it.
        unrelated.map(|count| count.fetch_add(1, Relaxed));
        let deadline = on_sleepy();
        // This store comes after `on_sleepy`, which may call a spawner. A `join` inside that spawner
        // would clear `awaited`.
        // Relaxed: the fence with which we register on `latch` follows it.
        worker.awaited.store(awaited.as_ptr(), Relaxed);
        // A joiner does not count as blocked, so the pool adds no spare for this wait.
        let wait = Wait::for_work(deadline, is_done);
        let attempt = || attempt(UseBarrier::IfNeeded);
        let outcome = worker.latch.wait_with(SpinPolicy::REPLY, &wait, attempt, || false);
        // Relaxed: a thread that misses these three writes only makes a needless check or wake-up.
        self.sleepy_joiners.fetch_sub(1, Relaxed);
        unrelated.map(|count| count.fetch_sub(1, Relaxed));
        worker.awaited.store(ptr::null_mut(), Relaxed);
        outcome.or_else(|ended| if ended == WaitError::TimedOut { Err(ended) } else { Ok(None) })
    }
}

impl<P: Platform, const N: usize> DynRegistry<P> for Registry<P, N> {
    #[inline]
    fn notify_work(&self, holder: Option<&WorkerState<P>>, frame: Option<&Frame>) {
        if let Some((large, holder)) = self.large().zip(holder) {
            large.summary.mark(holder.number());
        }
        self.idle.wake_one_after_seq_cst();
        if let Some(frame) = frame.filter(|_| self.sleepy_joiners() != 0) {
            // SeqCst: pairs with the fence with which a joiner registers, as in `wake_joiners`.
            // This guards only progress.
            let among = match self.large() {
                #[cfg(feature = "alloc")]
                Some(large) if large.unrelated_joiners.load(SeqCst) == 0 => {
                    frame.relatives.ancestors()
                }
                _ => Workers::ALL,
            };
            self.wake_joiners(among, |awaited| frame.descends_from(awaited));
        }
    }

    #[cfg(feature = "alloc")]
    fn wake_joiner_of(&self, finished: TaskId) {
        // SeqCst: pairs with the fence with which a joiner registers on its `latch`. If weaker, we
        // could miss the joiner while it misses the end of its fork, and it would sleep forever.
        crate::sync::fence(SeqCst);
        self.wake_joiners(Workers::ALL, |awaited| awaited == finished);
    }

    fn help_until(&self, cx: &ForkContext<P>, awaited: TaskId, is_done: &dyn Fn() -> bool) {
        let next =
            || self.wait_for_descendant(&cx.worker, awaited, None, is_done, &|| Instant::NEVER);
        while let Ok(Some(stolen)) = next() {
            P::with_stack(|| stolen.run(cx));
        }
    }

    fn parallelism(&self) -> usize {
        N
    }

    fn index_of(&self, cx: &ForkContext<P>) -> usize {
        self.workers.iter().take_while(|cell| !ptr::eq(&****cell, &cx.worker)).count()
    }
}
