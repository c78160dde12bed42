//! Every call of the static pool, its handles, the static scheduler and the static fork/join pool.

use std::cell::Cell;
use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::task::{Context, Wake, Waker};

use corepool::forkjoin::{ForkContext, StaticForkJoinPool};
use corepool::platform::{Instant, NoSpawner};
use corepool::pool::{InterruptSubmitter, Reason};
use corepool::schedule::ScheduleOptions;
use corepool::task::TaskHandle;
use corepool::wait::{Wait, WaitSet};

use super::ms;
use crate::world::{
    HIGH, LOW, LOWEST, Preemption, Rtos, Tasks, chance, each_preemption, now, pick, random, settle,
    spawn_at, with_static,
};

const SITUATIONS: u64 = 300;

#[derive(Clone, Default)]
struct Runs(Arc<AtomicUsize>);

impl Runs {
    fn task(&self) -> impl Fn() + Send + 'static {
        let runs = self.clone();
        move || _ = runs.0.fetch_add(1, Relaxed)
    }

    fn get(&self) -> usize {
        self.0.load(Relaxed)
    }
}

struct Unused;

impl Wake for Unused {
    fn wake(self: Arc<Self>) {}
}

/// Makes one of the calls that a handle has. None of them waits for more than the task.
fn use_handle(handle: TaskHandle<(), Rtos>, call: u64) {
    match call {
        0 => _ = handle.join(),
        1 => _ = handle.wait_timeout(ms(1)),
        2 => _ = handle.cancel(),
        3 => _ = (handle.is_finished(), handle.time_left()),
        4 => _ = pin!(handle).poll(&mut Context::from_waker(&Waker::from(Arc::new(Unused)))),
        _ => drop(handle),
    }
}

const HANDLE_CALLS: u64 = 6;

macro_rules! pool_sweep {
    ($($test:ident: { $($settings:tt)* } $priorities:expr,)*) => {$(
        #[test]
        fn $test() {
            type Pool = corepool::static_pool! { platform: Rtos, spawner: Tasks, handles: 6, $($settings)* };
            each_preemption(SITUATIONS, |preemption| {
                with_static(Pool::new(Tasks(pick(&$priorities))), |pool| {
                    let is_warm = chance(2);
                    if is_warm {
                        pool.prestart();
                        pool.interrupt_submitter().unwrap();
                        settle();
                    }
                    let call = random(0..HANDLE_CALLS + 9);
                    let victim = || match call.checked_sub(HANDLE_CALLS) {
                        None => use_handle(pool.submit(|| ()).unwrap(), call),
                        Some(0) => pool.execute(|| ()).unwrap(),
                        Some(1) => _ = InterruptSubmitter::new(pool).execute(|| ()),
                        Some(2) => _ = pool.prestart(),
                        Some(3) => _ = pool.stats(),
                        Some(4) => _ = pool.run_one(),
                        Some(5) => _ = pool.await_termination(ms(1)),
                        Some(6) => pool.shutdown(),
                        Some(7) => pool.close(),
                        _ => pool.shutdown_now(drop),
                    };
                    let check = || {
                        let runs = Runs::default();
                        for _ in 0..2 {
                            let before = runs.get();
                            let refused = match is_warm {
                                true => InterruptSubmitter::new(pool).execute(runs.task()).err(),
                                false => pool.execute(runs.task()).err(),
                            };
                            settle();
                            match refused {
                                Some(refused) => assert_eq!(refused.reason(), Reason::Shutdown, "call {call}"),
                                None => assert_eq!(runs.get(), before + 1, "call {call} has delayed a task"),
                            }
                            // This outlasts the keep-alive, so workers try to retire.
                            Preemption::after(ms(5));
                        }
                        let joiner = spawn_at(HIGH, || drop(pool.submit(|| ()).map(|handle| handle.join())));
                        assert!(joiner.is_finished(), "call {call} has delayed a join");
                        let timed = spawn_at(HIGH, || pool.await_termination(ms(2)));
                        Preemption::after(ms(2));
                        assert!(timed.is_finished(), "call {call} has delayed a timeout");
                    };
                    preemption.run(LOW, victim, check, || pool.close());
                });
            });
        }
    )*};
}

pool_sweep! {
    pool_of_one: { workers: 1, queue: 2 } [[HIGH; 2]],
    pool_of_two: { workers: 2, queue: 2 } [[HIGH; 2]],
    pool_with_task_priorities: { workers: 2, queue: 2, priorities: true } [[HIGH; 2]],
    pool_whose_worker_times_out: { workers: 1, queue: 2, keep_alive: ms(3), core_timeout: true } [[HIGH; 2]],
}

type Pool = corepool::static_pool! { platform: Rtos, spawner: Tasks, workers: 2, queue: 1 };

/// The victim is itself a worker.
#[test]
fn a_less_urgent_worker_holds_no_task_up() {
    type Lent = corepool::static_pool! { platform: Rtos, workers: 2, queue: 1 };
    each_preemption(20, |preemption| {
        with_static(Lent::new(NoSpawner), |pool| {
            let runs = Runs::default();
            if chance(2) {
                pool.execute(|| ()).unwrap();
            }
            let urgent = Cell::new(None);
            let check = || {
                urgent.set(Some(spawn_at(HIGH, || pool.lend().unwrap())));
                for round in 1..=3 {
                    pool.execute(runs.task()).unwrap();
                    settle();
                    assert_eq!(runs.get(), round);
                }
            };
            preemption.run(LOW, || pool.lend().unwrap(), check, || pool.close());
        });
    });
}

#[test]
fn any_number_of_threads_close_a_pool_beside_a_preempted_one() {
    each_preemption(20, |preemption| {
        with_static(Pool::new(Tasks([HIGH; 2])), |pool| {
            if chance(2) {
                pool.prestart();
            }
            let call = random(0..3);
            let victim = || match call {
                0 => _ = pool.execute(|| ()),
                1 => pool.shutdown(),
                _ => pool.close(),
            };
            let check = || {
                let closers = [(); 3].map(|()| spawn_at(HIGH + 1, || pool.close()));
                assert!(closers.iter().all(|closer| closer.is_finished()), "call {call}");
            };
            preemption.run(LOW, victim, check, || ());
        });
    });
}

macro_rules! scheduler_sweep {
    ($($test:ident: $workers:literal $priorities:expr,)*) => {$(
        #[test]
        fn $test() {
            type Timers = corepool::static_scheduler! { platform: Rtos, spawner: Tasks, workers: $workers, timers: 6 };
            each_preemption(SITUATIONS, |preemption| {
                with_static(Timers::new(Tasks(pick(&$priorities))), |timers| {
                    timers.prestart();
                    settle();
                    let runs = Runs::default();
                    let waiting = chance(2).then(|| timers.schedule(ms(20), runs.task()).unwrap());
                    let (call, delay) = (random(0..HANDLE_CALLS + 11), ms(pick(&[0, 1, 40])));
                    let victim = || match call.checked_sub(HANDLE_CALLS) {
                        None => use_handle(timers.schedule(delay, || ()).unwrap(), call),
                        Some(0) => _ = timers.schedule_at_fixed_rate(delay, ms(7), || ()).unwrap().cancel(),
                        Some(1) => _ = timers.schedule_with_fixed_delay(delay, ms(7), || ()).unwrap().cancel(),
                        Some(2) => _ = timers.run_one(),
                        Some(3) => _ = (timers.stats(), timers.next_deadline()),
                        Some(4) => _ = timers.await_termination(ms(1)),
                        Some(5) => timers.set_options(ScheduleOptions::new()),
                        Some(6) => timers.execute(|| ()).unwrap(),
                        Some(7) => use_handle(timers.submit(|| ()).unwrap(), random(0..HANDLE_CALLS)),
                        Some(8) => _ = timers.prestart(),
                        Some(9) => timers.close(),
                        _ => timers.shutdown(),
                    };
                    let check = || {
                        let new = timers.schedule(ms(2), runs.task()).is_ok();
                        settle();
                        Preemption::after(ms(2));
                        assert_eq!(runs.get(), usize::from(new), "call {call} has delayed a new timer");
                        Preemption::after(Instant::ZERO.saturating_add(ms(20)).saturating_duration_since(now()));
                        let is_done = waiting.as_ref().is_none_or(|timer| timer.is_finished());
                        assert!(is_done, "call {call} has delayed a waiting timer");
                    };
                    preemption.run(LOW, victim, check, || timers.shutdown_now(drop));
                    assert!(timers.await_termination(ms(1000)));
                });
            });
        }
    )*};
}

scheduler_sweep! {
    scheduler_of_one: 1 [[HIGH; 2]],
    scheduler_of_two: 2 [[HIGH; 2], [LOWEST, HIGH], [HIGH, LOWEST]],
}

/// The first half of a join waits for the second, so the join ends only if a helper wakes up.
#[test]
fn fork_join_pool() {
    fn join_with_help(cx: &ForkContext<Rtos>) {
        let (set, has_run) = (WaitSet::<Rtos, 1>::new(), AtomicUsize::new(0));
        cx.join(
            |_| set.wait_until(&Wait::forever(), || has_run.load(Relaxed) == 1).unwrap(),
            |_| {
                has_run.store(1, Relaxed);
                set.wake_all();
            },
        );
    }

    each_preemption(40, |preemption| {
        let pool = StaticForkJoinPool::<Rtos, 4>::new();
        let lend = || pool.lend().unwrap();
        let helpers =
            pick(&[[LOWEST, HIGH], [HIGH, LOWEST]]).map(|priority| spawn_at(priority, lend));
        let call = random(0..3);
        let victim = || match call {
            0 => pool.invoke(join_with_help),
            1 => _ = pool.invoke(|cx| cx.join(|_| (), |_| ())),
            _ => lend(),
        };
        let check = || assert!(spawn_at(HIGH + 1, || pool.invoke(join_with_help)).is_finished());
        preemption.run(LOW, victim, check, || pool.shutdown());
        drop(helpers);
    });
}
