//! How many of a fork/join pool's workers run.
//!
//! A worker *rests* while it is blocked in a managed wait, or sits on the bench. The pool aims to
//! have `parallelism` workers that do not rest. With fewer it recruits: from the bench if anybody is
//! there, and else a new thread. With more, as after a blocked worker has woken, the next worker to
//! look for a job goes to the bench, where it is recruited again or times out.
//!
//! A sleeping joiner does not rest, so a join adds no thread. But while any worker is blocked it
//! does, since it may be waiting for that worker, and that one for a task which nobody else can run.
//!
//! # Why no work waits for a worker that could be had
//!
//! A recruit is needed when there is work, no idle worker, and too few that run. Whoever makes one of
//! these true then looks at the other two, and all of that is in the `SeqCst` order: an announcer, a
//! worker that takes a job, one that blocks or goes to sleep in a join, and one that has retired.

use super::stealing::{Engine, Stealing};
use super::worker::WorkerState;
use crate::platform::Platform;
use crate::pool::{Growth, NotStarted, PoolStorage};
use crate::queue::TakeError;
use crate::sync::{AtomicUsize, Padded, Relaxed, SeqCst, between_seq_cst};
use crate::wait::{SpinPolicy, Wait, WaitSet};

/// After a thread fails to start, this many recruits are not tried, so that forks stay cheap.
const RECRUITS_SKIPPED: usize = 1024;

pub(super) struct Compensation<P: Platform> {
    blocked: AtomicUsize,
    benched: AtomicUsize,
    recruits_to_skip: AtomicUsize,
    pub(super) spares: WaitSet<P, 0>,
    /// The workers that are not waiting for a job. After a shutdown the others stay while there are
    /// any, since those may still fork.
    busy: Padded<AtomicUsize>,
}

impl<P: Platform> Compensation<P> {
    pub(super) fn new() -> Self {
        Self {
            blocked: AtomicUsize::new(0),
            benched: AtomicUsize::new(0),
            recruits_to_skip: AtomicUsize::new(0),
            spares: WaitSet::new(),
            busy: Padded::new(AtomicUsize::new(0)),
        }
    }

    pub(super) fn is_anyone_busy(&self) -> bool {
        // SeqCst: pairs with the update in `leave_work`. If weaker, a worker could read an old
        // count after shutdown, and sleep with nobody left to wake it.
        self.busy.load(SeqCst) > 0
    }

    /// Makes the next recruit try the spawner, even if it has just failed.
    #[inline]
    pub(super) fn reset_spawn_backoff(&self) {
        // Relaxed: a hint. Looking first keeps the line shared.
        if self.recruits_to_skip.load(Relaxed) != 0 {
            self.recruits_to_skip.store(0, Relaxed);
        }
    }
}

impl<P: Platform> Engine<P> {
    #[inline]
    fn staff_counts(&self) -> &Compensation<P> {
        &self.queue().compensation
    }

    /// How many workers the pool should have while this many are on the bench.
    #[inline]
    fn wanted_workers(&self, benched: usize) -> usize {
        // SeqCst: see the module's argument. If weaker, an announcer could miss a worker that has
        // just blocked, while that one misses the work.
        let stood_in_for = match self.staff_counts().blocked.load(SeqCst) {
            0 => 0,
            blocked => blocked + self.queue().registry.sleepy_joiners(),
        };
        self.queue().settings.parallelism + benched + stood_in_for
    }

    #[inline]
    fn benched(&self) -> usize {
        // SeqCst: see the module's argument. If weaker, an announcer could take a worker that has
        // just sat down for one that runs, while that one misses the work.
        self.staff_counts().benched.load(SeqCst)
    }

    #[inline]
    pub(super) fn is_overstaffed(&self) -> bool {
        self.control.load().workers() > self.wanted_workers(self.benched())
    }

    #[inline]
    pub(super) fn needs_recruit(&self) -> bool {
        self.control.load().workers() < self.wanted_workers(self.benched())
            && !self.queue().registry.idle.has_waiters()
    }

    #[inline]
    pub(super) fn recruit_for_backlog(&self) {
        // If weaker, a submitter and a worker that blocks could each miss the other's write, and
        // neither would recruit.
        between_seq_cst();
        if self.needs_recruit() && Stealing::has_work(self) {
            self.compensate();
        }
    }

    #[cold]
    pub(super) fn compensate(&self) {
        let Compensation { spares, recruits_to_skip, .. } = self.staff_counts();
        if spares.has_waiters() {
            return spares.wake_one_after_seq_cst();
        }
        let wanted = self.wanted_workers(self.benched()).min(self.storage.max_threads());
        // Relaxed, here and below: a hint.
        if self.control.load().workers() < wanted
            && recruits_to_skip.fetch_update(Relaxed, Relaxed, |left| left.checked_sub(1)).is_err()
            && self.start_worker(Growth::UpTo(wanted), &mut None) == Err(NotStarted::SpawnFailed)
        {
            recruits_to_skip.store(RECRUITS_SKIPPED, Relaxed);
        }
    }

    /// Runs a worker's whole loop, at the end of which the engine no longer counts it.
    pub(super) fn while_employed(&self, work: impl FnOnce()) {
        self.enter_work();
        work();
        self.leave_work();
        self.recruit_for_backlog();
    }

    /// Runs a worker's wait for a job.
    pub(super) fn while_idle<R>(&self, wait: impl FnOnce() -> R) -> R {
        self.leave_work();
        let outcome = wait();
        self.enter_work();
        outcome
    }

    fn enter_work(&self) {
        // Relaxed: a worker that misses this only leaves early, and can be recruited again.
        self.staff_counts().busy.fetch_add(1, Relaxed);
    }

    fn leave_work(&self) {
        // SeqCst: either we see that the queue is closed, or those whom the closer wakes see this.
        // If weaker, both could miss, and the others would sleep through the shutdown.
        if self.staff_counts().busy.fetch_sub(1, SeqCst) == 1 {
            between_seq_cst();
            self.queue().wake_all_if_closed();
        }
    }

    /// If the pool has too many workers, waits on the bench until it needs this one.
    pub(super) fn sit_out_while_overstaffed(&self, wait: &Wait<'_, P>) -> Result<(), TakeError> {
        let Compensation { benched, spares, .. } = self.staff_counts();
        let workers = || self.control.load().workers();
        // SeqCst, all three updates: see the module's argument. If weaker, two workers could each
        // act on a count without the other's change, and leave work with too few running.
        let sit_down = |now| (workers() > self.wanted_workers(now)).then_some(now + 1);
        if benched.fetch_update(SeqCst, SeqCst, sit_down).is_err() {
            return Ok(());
        }
        let is_needed = |now| workers() < self.wanted_workers(now) && Stealing::has_work(self);
        let attempt =
            || match benched.fetch_update(SeqCst, SeqCst, |now| is_needed(now).then(|| now - 1)) {
                Ok(_) => Some(Ok(())),
                Err(_) => Stealing::is_finished(self).then_some(Err(TakeError::Closed)),
            };
        let waited =
            spares.wait_with(SpinPolicy::NONE, wait, attempt, || is_needed(self.benched()));
        waited.unwrap_or_else(|ended| Err(ended.into())).inspect_err(|_| {
            benched.fetch_sub(1, SeqCst);
        })
    }

    /// Calls `sleep`, during which the worker in `worker` rests.
    pub(super) fn with_stand_in(&self, worker: &WorkerState<P>, sleep: &mut dyn FnMut()) {
        struct Blocked<'a, P: Platform>(&'a WorkerState<P>, &'a AtomicUsize);

        impl<P: Platform> Drop for Blocked<'_, P> {
            fn drop(&mut self) {
                self.0.local_queue.is_blocked.store(false, Relaxed);
                // SeqCst: pairs with `wanted_workers`. If weaker, a worker could miss it and stay
                // off the bench, so that more run than `parallelism`.
                self.1.fetch_sub(1, SeqCst);
            }
        }

        // Relaxed: only the seat's holder uses it. One wait inside another counts once.
        if worker.local_queue.is_blocked.swap(true, Relaxed) {
            return sleep();
        }
        let compensation = self.staff_counts();
        // SeqCst: see the module's argument. If weaker, we could miss new work while its announcer
        // misses that we block.
        compensation.blocked.fetch_add(1, SeqCst);
        let _blocked = Blocked(worker, &compensation.blocked);
        compensation.reset_spawn_backoff();
        self.recruit_for_backlog();
        sleep();
    }
}
