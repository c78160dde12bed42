//! The static pool: with a spawner under each policy, on lent cores, and fed by an interrupt.

use std::rc::Rc;
use std::time::Duration;

use corepool::platform::{NoSpawner, WorkerSource};
use corepool::pool::{
    Defaults, InterruptSubmitter, Rejected, StaticConfig, StaticPool, StaticRejection,
    StaticSubmitError, Stats,
};
use corepool::schedule::StaticScheduler;
use corepool::task::Job;

use super::client::Client;
use super::director::{perform, with_ledger};
use super::ledger::{Ledger, Script, Task};
use super::threads::Flaky;
use super::{Executor, Submitted, some_time};
use crate::world::{
    Coverage, Sim, atomically, chance, each_stall, explore, lock_by_masking_interrupts, random,
    settle, with_static, yield_now,
};

const SCHEDULES: u64 = 3000;
const WORKERS: usize = 2;

type Pool<S, C> = StaticPool<Sim, S, WORKERS, 2, 32, 4, C>;

/// One core worker, which times out if `SHRINKS`, and the policy with this number.
enum Elastic<const POLICY: usize, const SHRINKS: bool> {}

impl<const POLICY: usize, const SHRINKS: bool> StaticConfig for Elastic<POLICY, SHRINKS> {
    const CORE_THREADS: Option<usize> = Some(1);
    const KEEP_ALIVE: Duration = Duration::from_millis(3);
    const CORE_TIMEOUT: bool = SHRINKS;
    const REJECTION: StaticRejection = [
        StaticRejection::Abort,
        StaticRejection::CallerRuns,
        StaticRejection::Discard,
        StaticRejection::DiscardOldest,
    ][POLICY];
}

struct Static<S: WorkerSource, C: StaticConfig>(&'static Pool<S, C>);

fn submitted<F>(outcome: Result<super::Handle, StaticSubmitError<F, usize, Sim, 32>>) -> Submitted {
    outcome.map_err(|error| match error {
        StaticSubmitError::Rejected(error) => Some(error),
        _ => None,
    })
}

impl<S: WorkerSource, C: StaticConfig> Executor for Static<S, C> {
    fn execute(&self, task: Task) -> Result<(), Rejected<Sim>> {
        self.0.execute(task.into_job())
    }

    fn execute_job(&self, job: Job<Sim>) -> Result<(), Rejected<Sim>> {
        self.0.execute_job(job)
    }

    fn submit(&self, task: Task) -> Submitted {
        submitted(self.0.submit(task.into_call()))
    }

    fn shutdown(&self) {
        self.0.shutdown();
    }

    fn shutdown_now(&self) -> Vec<Job<Sim>> {
        let mut jobs = Vec::new();
        self.0.shutdown_now(|job| jobs.push(job));
        jobs
    }

    fn is_shutdown(&self) -> bool {
        self.0.is_shutdown()
    }

    fn await_termination(&self, timeout: Duration) -> bool {
        self.0.await_termination(timeout)
    }

    fn stats(&self) -> Stats {
        self.0.stats()
    }

    fn close(&self) -> bool {
        self.0.close();
        true
    }

    fn improvise(&self, client: &mut Client) {
        if chance(4) {
            self.0.prestart();
        } else if let Ok(interrupt) = self.0.interrupt_submitter() {
            if client.ledger.threads.failure_odds.get().is_some() {
                // Threads can die here, which only an interrupt on a single core cannot race with.
                let execute = |task: Task| atomically(|| interrupt.execute(task.into_job()));
                client.execute_by(Script::Work, false, execute);
            } else if chance(2) {
                client.execute_by(Script::any(), false, |task| interrupt.execute(task.into_job()));
            } else {
                let submit = |task: Task| submitted(interrupt.submit(task.into_call()));
                client.submit_by(Script::any(), false, submit);
            }
        }
    }

    fn make_room(&self) -> usize {
        // Cancelled tasks may still fill the queue.
        while self.stats().queued > 0 {
            yield_now();
        }
        C::CORE_THREADS.unwrap_or(WORKERS)
    }

    fn idle_limits(&self) -> (usize, usize) {
        (WORKERS, C::CORE_THREADS.unwrap_or(WORKERS))
    }
}

fn play<S: WorkerSource, C: StaticConfig>(spawner: fn(&'static Ledger) -> S) {
    static COVERAGE: Coverage = Coverage::new();
    explore(SCHEDULES, || {
        with_ledger(&COVERAGE, |ledger| {
            let discards = [StaticRejection::Discard, StaticRejection::DiscardOldest];
            ledger.may_discard.set(discards.contains(&C::REJECTION));
            with_static(Pool::<S, C>::new(spawner(ledger)), |pool| {
                if !S::SPAWNS {
                    (0..WORKERS).for_each(|_| ledger.threads.start(|| pool.lend().unwrap()));
                    settle();
                }
                perform(ledger, Static(pool));
            });
        });
    });
    COVERAGE.assert_reached(&["joined", "cancelled", "saturated", "jobs came back", "tasks met"]);
}

#[test]
fn under_each_policy() {
    play::<_, Defaults>(Flaky);
    play::<_, Elastic<0, true>>(Flaky);
    play::<_, Elastic<1, false>>(Flaky);
    play::<_, Elastic<2, false>>(Flaky);
    play::<_, Elastic<3, true>>(Flaky);
}

#[test]
fn on_lent_cores() {
    play::<_, Defaults>(|_| NoSpawner);
}

/// Whatever a thread or a worker is half-way through, an interrupt's submission finishes.
#[test]
fn stall_of_an_interrupt_submit() {
    static COVERAGE: Coverage = Coverage::new();
    each_stall(120, |stall| {
        with_ledger(&COVERAGE, |ledger| {
            with_static(Pool::<_, Defaults>::new(NoSpawner), |pool| {
                ledger.pool.replace(Some(Rc::new(Static(pool))));
                let interrupt = InterruptSubmitter::new(pool);
                let job = || ledger.task(Script::Work).0.into_job();
                let call = || ledger.task(Script::Work).0.into_call();
                if chance(2) {
                    ledger.threads.start(|| _ = pool.lend());
                    settle();
                }
                (0..random(0..3)).for_each(|_| drop(pool.execute(job())));

                let choice = random(0..9);
                let victim = || match choice {
                    0 => drop(pool.execute(job())),
                    1 => drop(pool.submit(call()).map(|handle| handle.cancel())),
                    2 => drop(interrupt.submit(call())),
                    3 => _ = pool.run_one(),
                    4 => _ = pool.stats(),
                    5 => pool.shutdown(),
                    6 => pool.shutdown_now(drop),
                    _ => _ = pool.lend(),
                };
                let intruder = || {
                    for _ in 0..3 {
                        drop(interrupt.execute(job()));
                        drop(interrupt.submit(call()));
                    }
                    COVERAGE.note(if pool.is_shutdown() { "refused" } else { "open" });
                };
                stall.assert_prompt(victim, intruder, || pool.close());
                assert!(ledger.entries.borrow().iter().all(|entry| entry.is_dropped.get()));
                ledger.pool.take();
            });
        });
    });
    COVERAGE.assert_reached(&["open", "refused"]);
}

/// The same for the static scheduler, where the lock is a critical section.
#[test]
fn stall_of_an_interrupt_that_schedules_and_cancels() {
    static COVERAGE: Coverage = Coverage::new();
    each_stall(120, |stall| {
        lock_by_masking_interrupts();
        with_ledger(&COVERAGE, |ledger| {
            ledger.threads.failure_odds.set(None);
            with_static(StaticScheduler::<Sim, _, 1, 6>::new(Flaky(ledger)), |timers| {
                assert_eq!(timers.prestart(), 1);
                let schedule =
                    || timers.schedule(some_time(), ledger.task(Script::Work).0.into_call());
                let earlier = schedule().unwrap();
                let choice = random(0..5);
                let victim = || match choice {
                    0 => drop(schedule()),
                    1 => _ = earlier.cancel(),
                    2 => _ = timers.run_one(),
                    3 => timers.shutdown(),
                    _ => timers.shutdown_now(drop),
                };
                let intruder = || {
                    drop([schedule(), schedule()].map(|timer| timer.map(|timer| timer.cancel())));
                    COVERAGE.note(if earlier.cancel() { "in time" } else { "too late" });
                };
                stall.assert_prompt(victim, intruder, || timers.shutdown());
                assert!(timers.await_termination(Duration::MAX));
                assert!(ledger.entries.borrow().iter().all(|entry| entry.is_dropped.get()));
            });
        });
    });
    COVERAGE.assert_reached(&["in time", "too late"]);
}
