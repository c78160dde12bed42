//! Spare threads, which keep a pool running while its workers wait in the middle of a task.
//!
//! A *spare* has a slot but is not counted as a worker. Its [`Role`] says what it does:
//!
//! ```text
//!              lend              reclaim             a worker gives its place up
//!   Parked ──────────▶ Lent ──────────────▶ Reclaimed ──────────────────────────▶ worker
//!    │ ▲ ▲              │                       │                                    │
//!    │ │ └── job done ──┴───────────────────────┘                                    │
//!    │ └────────────────────────── gives its place up, or is surplus ────────────────┘
//!    └──▶ worker, when the pool needs one; or gone, after the keep-alive
//! ```
//!
//! A pool has one *place* for each counted worker, and only a thread that holds a place runs a task.
//! A thread that waits can *lend* its place to a spare for one job. If it wants to go on before that
//! job ends, it *reclaims* a place: the next worker that is between two jobs parks, and the spare
//! becomes a worker instead of it. The count of workers does not change, so `max_threads` still bounds
//! the tasks that run. A fork/join pool lends nothing. It adds workers, and parks those that are surplus.
//!
//! Roles change only under the lock of the `WorkerSet`. A slot's `handovers` counts the changes that a
//! thread may be waiting for. An unpark follows each of them.

use core::mem::ManuallyDrop;

use super::engine::{Engine, Event, PoolStorage, SlotOf};
use super::slot::{Loan, Role, SlotState, WorkerSet};
use super::start::{Growth, ReservedSlot};
use super::worker::Worker;
use crate::platform;
use crate::sync::{Acquire, Relaxed, Release, SeqCst, between_seq_cst};
use crate::wait::{Spin, SpinPolicy, Wait};

/// A lender or spare stops spinning once other threads have changed roles this often. The work is then
/// at another depth of a recursion, and threads that all yield would mostly yield to each other.
const MOST_CHANGES: usize = 8;

impl<S: PoolStorage> ReservedSlot<'_, S> {
    /// Whether the lender that made this reservation has a place again.
    pub(super) fn is_returned(&self) -> bool {
        has_handover::<S>(self.slot, self.handovers)
    }
}

fn has_handover<S: PoolStorage>(slot: &SlotOf<S>, since: usize) -> bool {
    // Acquire: pairs with the store in `hand_over`, so that the tasks of one place are ordered.
    slot.handovers.load(Acquire) != since
}

/// Raises the slot's `handovers`, and returns the new value.
fn hand_over<S: PoolStorage>(_locked: &mut WorkerSet, slot: &SlotOf<S>) -> usize {
    let next = slot.handovers.load(Relaxed).wrapping_add(1);
    // Release: pairs with the load in `has_handover`.
    slot.handovers.store(next, Release);
    next
}

impl<S: PoolStorage, const SLOTS: usize> Engine<S, SLOTS> {
    /// Spins until `is_over` or `wait` ends, for as long as a hand-over is worth spinning for.
    fn spin_until(&self, wait: &Wait<'_, S::Platform>, is_over: impl Fn() -> bool) {
        let start = self.role_changes.load(Relaxed);
        let is_passed_over = || self.role_changes.load(Relaxed).wrapping_sub(start) > MOST_CHANGES;
        let must_sleep = || is_passed_over() || wait.check().is_err();
        let mut spin = Spin::<S::Platform>::until(SpinPolicy::REPLY, wait.deadline());
        while !is_over() && spin.pause() && !(spin.is_yielding() && must_sleep()) {}
    }

    /// Spins and then sleeps until `is_over` or `wait` ends. Whoever makes `is_over` true unparks us.
    pub(super) fn sleep_until(&self, wait: &Wait<'_, S::Platform>, is_over: impl Fn() -> bool) {
        self.spin_until(wait, &is_over);
        while !is_over() && wait.check().is_ok() {
            wait.park_unless(&is_over);
        }
    }

    fn role(workers: &mut WorkerSet, slot: &SlotOf<S>) -> Option<Role> {
        slot.data(workers, |data| data.spare.get().copied())
    }

    fn set_role(&self, workers: &mut WorkerSet, slot: &SlotOf<S>, role: Option<Role>) {
        let before = slot.data(workers, |data| {
            let before = data.spare.take();
            role.into_iter().for_each(|role| data.spare.put(role));
            before
        });
        workers.spares =
            workers.spares + usize::from(role.is_some()) - usize::from(before.is_some());
        self.role_changes.store(self.role_changes.load(Relaxed).wrapping_add(1), Relaxed);
        if let Some(Role::Reclaimed(_)) = before {
            // Relaxed: `try_park` checks the roles again under the lock.
            self.reclaims.fetch_sub(1, Relaxed);
        }
    }

    /// Gives `first_job` to a parked spare, which becomes a worker unless `growth` asks for a spare.
    pub(super) fn reuse_spare(
        &self,
        workers: &mut WorkerSet,
        growth: Growth,
        first_job: &mut Option<S::Job>,
    ) -> Option<ReservedSlot<'_, S>> {
        if S::FIXED_SIZE || workers.spares == 0 {
            return None;
        }
        let is_wanted = |index| !matches!(growth, Growth::Slot(wanted) if wanted != index);
        let mut slots = self.slots.iter().enumerate().filter(|&(index, _)| is_wanted(index));
        let (index, slot) =
            slots.find(|(_, slot)| Self::role(workers, slot) == Some(Role::Parked))?;
        if let Growth::Spare { loan, .. } = growth {
            self.set_role(workers, slot, Some(Role::Lent(loan)));
        } else {
            self.promote(workers, slot, first_job.is_none());
        }
        if let Some(job) = first_job.take() {
            slot.data(workers, |data| data.first_job.put(job));
        }
        let handovers = hand_over::<S>(workers, slot);
        Some(ReservedSlot { index, slot, generation: None, handovers })
    }

    /// Makes a spare a worker.
    fn promote(&self, workers: &mut WorkerSet, slot: &SlotOf<S>, is_idle: bool) {
        self.set_role(workers, slot, None);
        self.count(workers, slot, is_idle);
        self.control.confirm_worker(workers);
    }

    /// Makes a spare that is still running its job a worker, which ends its loan.
    fn promote_lent(&self, workers: &mut WorkerSet, slot: &SlotOf<S>) {
        self.promote(workers, slot, false);
        // Relaxed: this is only a statistic.
        slot.is_active.store(true, Relaxed);
        hand_over::<S>(workers, slot);
    }

    /// Forgets the spare of a slot that is about to be vacated, and ends its loan if it has one.
    pub(super) fn remove_spare(&self, workers: &mut WorkerSet, slot: &SlotOf<S>) {
        self.set_role(workers, slot, None);
        hand_over::<S>(workers, slot);
    }

    fn wake_lender(&self, loan: Loan) {
        match loan.lender.and_then(|index| self.slots.get(index)) {
            Some(slot) => self.unpark(slot),
            None => self.cold.events.wake_all(),
        }
    }

    /// Waits until the caller, which has lent its place to the spare in `lent`, has a place again.
    pub(super) fn reclaim(&self, lent: &ReservedSlot<'_, S>) {
        let wait = Wait::<S::Platform>::forever().uncancellable();
        self.spin_until(&wait, || lent.is_returned());
        // A resize or a failed start can free a place too. Both unpark every slot.
        let has_free_place = || self.control.load().workers() < self.limits().max;
        while !lent.is_returned() {
            let has_asked = self.with_workers(|workers| match Self::role(workers, lent.slot) {
                _ if lent.is_returned() => false,
                Some(Role::Lent(loan)) if !has_free_place() => {
                    self.set_role(workers, lent.slot, Some(Role::Reclaimed(loan)));
                    // SeqCst: pairs with the load in `has_reclaims`. If weaker, we could miss a worker
                    // that becomes idle, while it misses this request.
                    self.reclaims.fetch_add(1, SeqCst);
                    true
                }
                Some(Role::Reclaimed(_)) if !has_free_place() => false,
                _ => {
                    self.promote_lent(workers, lent.slot);
                    false
                }
            });
            if has_asked && self.has_idle_worker() {
                self.interrupt_idle_workers();
            }
            wait.park_unless(|| lent.is_returned() || has_free_place());
        }
    }

    /// Whether any worker would take a job from the queue.
    pub(super) fn has_idle_worker(&self) -> bool {
        between_seq_cst();
        // SeqCst: pairs with the stores in `wait_for_work` and `clear_idle`. If weaker, the caller
        // and a worker could each miss the other's change, and both sleep.
        self.slots.iter().any(|slot| slot.is_idle.load(SeqCst))
    }

    /// How many spares are running a job in a lender's place.
    pub(super) fn loans(&self, workers: &mut WorkerSet) -> usize {
        let has_loan = |role| matches!(role, Some(Role::Lent(_) | Role::Reclaimed(_)));
        match S::FIXED_SIZE || workers.spares == 0 {
            true => 0,
            false => self.slots.iter().filter(|slot| has_loan(Self::role(workers, slot))).count(),
        }
    }

    /// How many workers are sure to exist.
    pub(crate) fn confirmed_workers(&self) -> usize {
        self.with_workers(|workers| workers.confirmed)
    }
}

impl<S: PoolStorage, const SLOTS: usize> Worker<'_, S, SLOTS> {
    /// Parks this worker if a lender wants a place or `has_surplus`, and says whether it did.
    #[inline]
    pub(super) fn give_place_up(&mut self, has_surplus: impl Fn(usize) -> bool) -> bool {
        (self.engine.has_reclaims() || has_surplus(self.engine.control.load().workers()))
            && self.try_park(&has_surplus)
    }

    #[cold]
    fn try_park(&mut self, has_surplus: &dyn Fn(usize) -> bool) -> bool {
        let (engine, own) = (self.engine, self.slot);
        let parked = engine.with_workers(|workers| {
            let reclaimed = engine.slots.iter().find_map(|slot| {
                match Engine::<S, SLOTS>::role(workers, slot) {
                    Some(Role::Reclaimed(loan)) => Some((slot, loan)),
                    _ => None,
                }
            });
            // A worker that is still starting may fail, so it cannot take this one's work over.
            if reclaimed.is_none() && !has_surplus(workers.confirmed) {
                return None;
            }
            // The spare is counted first, so that submitters never see the pool without a worker.
            // That moment with one worker too many must not raise `largest`.
            let largest = workers.largest;
            reclaimed.inspect(|(slot, _)| engine.promote_lent(workers, slot));
            engine.control.unconfirm_worker(workers);
            engine.control.uncount_worker(workers);
            workers.largest = largest;
            engine.set_role(workers, own, Some(Role::Parked));
            engine.clear_idle(own);
            Some((own.handovers.load(Relaxed), reclaimed.map(|(_, loan)| loan)))
        });
        let Some((handovers, loan)) = parked else { return false };
        self.parked_at = Some(handovers);
        loan.into_iter().for_each(|loan| engine.wake_lender(loan));
        engine.storage.notify(Event::NotFull);
        // `await_idle` may be waiting for this worker to acknowledge an epoch.
        engine.cold.events.wake_all();
        true
    }

    /// The loan, if this thread is a spare that is to run its first job in another's place.
    pub(super) fn loan(&self) -> Option<Loan> {
        self.engine.with_workers(|workers| self.loan_in(workers))
    }

    fn loan_in(&self, workers: &mut WorkerSet) -> Option<Loan> {
        match Engine::<S, SLOTS>::role(workers, self.slot)? {
            Role::Lent(loan) | Role::Reclaimed(loan) => Some(loan),
            Role::Parked => None,
        }
    }

    /// Runs the job of a loan. The spare then parks, unless it has become a worker meanwhile.
    pub(super) fn run_lent_job(&mut self) {
        let job = self.first_job.take().map(ManuallyDrop::new);
        let has_run = job.map(|mut job| self.end_job(self.engine.storage.run_job(&mut job)));
        let returned = self.engine.with_workers(|workers| {
            // A worker that retires sets the jobs against the loans, so both change under the lock.
            self.engine.sub_outstanding(usize::from(has_run.is_some()));
            // Relaxed: this is only a statistic, which `promote_lent` may have set.
            self.slot.is_active.store(false, Relaxed);
            let loan = self.loan_in(workers)?;
            self.engine.set_role(workers, self.slot, Some(Role::Parked));
            Some((loan, hand_over::<S>(workers, self.slot)))
        });
        if let Some((loan, handovers)) = returned {
            self.parked_at = Some(handovers);
            self.engine.wake_lender(loan);
        }
    }

    /// If this thread is a parked spare, waits until it gets a role. Returns false if the thread has
    /// retired instead, and holds a termination guard.
    pub(super) fn wait_for_role(&mut self) -> bool {
        let Some(parked_at) = self.parked_at.take() else { return false };
        let (engine, slot) = (self.engine, self.slot);
        let has_role = || has_handover::<S>(slot, parked_at);
        engine.spin_until(&Wait::<S::Platform>::forever().uncancellable(), has_role);
        let is_unwanted = || engine.is_shutdown() && engine.control.load().workers() == 0;
        let mut since = None;
        while !has_role() && !is_unwanted() {
            // The keep-alive is read after each unpark, since a change of it unparks every slot.
            let since = since.get_or_insert_with(platform::now::<S::Platform>);
            let deadline = since.saturating_add(engine.storage.keep_alive());
            let wait = Wait::<S::Platform>::for_work(deadline, &|| false);
            if wait.check().is_err() {
                break;
            }
            wait.park_unless(|| has_role() || is_unwanted());
        }
        let (has_role, thread) = engine.with_workers(|workers| {
            if has_role() {
                self.first_job = slot.data(workers, |data| data.first_job.take());
                return (true, None);
            }
            engine.remove_spare(workers, slot);
            workers.termination_guards += 1;
            slot.set_state(workers, SlotState::Vacant);
            (false, slot.data(workers, |data| data.thread.take()))
        });
        if thread.is_some() {
            // The destructor is user code, which must not find the slot in this thread's context.
            engine.in_context(None, || drop(thread));
        }
        has_role
    }
}
