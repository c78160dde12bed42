//! A job and a worker never miss each other. A job that is left behind is a deadlock.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use corepool::platform::{SpawnError, Spawner, Token};
use corepool::pool::{
    InterruptSubmitter, PoolHandle, Rejection, Settings, StaticConfig, StaticPool,
};
use corepool::queue::ArrayBlockingQueue;
use corepool::raw::{Hooks, PoolQueue, Scheduler};
use corepool::task::Promise;
use corepool::wait::Wait;

use super::rig::{
    Arrivals, KEEP_ALIVE, Threads, outwait_workers, pool_over, thread_pool, tight_queue,
};
use super::{SCHEDULES, dawdle, explore, spin_until};
use crate::world::{Sim, chance, random, settle, spawn, with_static};

/// Each of `count` threads submits a task, and all of these must run at once.
fn meet(pool: &PoolHandle<Sim>, count: usize, pause: fn()) {
    let arrivals = Arrivals::default();
    let submit = || {
        pause();
        pool.execute(arrivals.meeting(count)).unwrap();
    };
    drop(Vec::from_iter((0..count).map(|_| spawn(submit))));
    arrivals.wait_for(count);
}

#[test]
fn submitting_while_workers_time_out() {
    explore(2 * SCHEDULES, || {
        let threads = random(1..=2) as usize;
        let grows_first = chance(2);
        let mut settings = Settings::new(if grows_first { 0 } else { threads }, threads);
        (settings.grow_first, settings.core_timeout) = (grows_first, true);
        let pool = thread_pool(settings);
        meet(&pool.handle(), threads, || ());
        settle();
        meet(&pool.handle(), threads, outwait_workers);
    });
}

/// The first worker is busy. A submitter takes a guard only if core workers time out.
#[test]
fn submitting_while_the_second_worker_times_out() {
    explore(2 * SCHEDULES, || {
        let grows_first = chance(3);
        let mut settings = Settings::new(if grows_first { 1 } else { 2 }, 2);
        (settings.grow_first, settings.core_timeout) = (grows_first, !grows_first);
        let (pool, arrivals) = (thread_pool(settings), Arrivals::default());
        pool.execute(arrivals.meeting(2)).unwrap();
        pool.execute(dawdle).unwrap();
        settle();
        Wait::<Sim>::timeout(KEEP_ALIVE).sleep();
        (0..random(0..24)).for_each(|_| crate::world::step());
        pool.execute(arrivals.meeting(2)).unwrap();
        arrivals.wait_for(2);
    });
}

#[test]
fn a_forced_job_does_not_wait_beside_an_idle_worker() {
    explore(SCHEDULES, || {
        let pool = pool_over(tight_queue(), Settings::new(1, 1), Rejection::Abort);
        (0..2).for_each(|_| drop(pool.execute(dawdle)));
        let (promise, input) = Promise::<(), Sim>::new();
        let stage = input.then(&pool.handle(), |()| ());
        dawdle();
        promise.set(());
        stage.join().unwrap();
    });
}

#[test]
fn a_job_is_counted_on_its_way_out_of_the_overflow() {
    explore(SCHEDULES / 4, || {
        let queue = PoolQueue::new(ArrayBlockingQueue::new(1).unwrap());
        let pool = pool_over(queue, Settings::new(1, 1), Rejection::Abort);
        let (first, second) = (Arrivals::default(), Arrivals::default());
        pool.execute(first.meeting(2)).unwrap();
        pool.execute(second.meeting(2)).unwrap();
        let (promise, input) = Promise::<(), Sim>::new();
        let _stage = input.then(&pool.handle(), |()| ());
        promise.set(());
        first.meeting(2)();
        (0..8).for_each(|_| assert_ne!(pool.stats().queued, 0));
        second.arrive();
    });
}

#[test]
fn a_worker_does_not_sleep_through_a_resize() {
    explore(SCHEDULES, || {
        let pool = thread_pool(Settings::new(1, 1));
        pool.execute(dawdle).unwrap();
        dawdle();
        pool.resize(0, 1).unwrap();
        settle();
        if chance(2) {
            meet(&pool.handle(), 1, outwait_workers);
        }
        (0..3).for_each(|_| outwait_workers());
        settle();
        assert_eq!(pool.stats().threads, 0);
    });
}

/// The only worker times out, and no other can be started. An interrupt must never count on it.
#[test]
fn an_interrupt_does_not_count_on_a_worker_that_left_under_the_old_minimum() {
    enum TimesOut {}

    impl StaticConfig for TimesOut {
        const KEEP_ALIVE: Duration = KEEP_ALIVE;
        const CORE_TIMEOUT: bool = true;
    }

    struct OneThread(AtomicBool);

    impl Spawner for OneThread {
        fn spawn(&self, slot: usize, token: Token) -> Result<(), SpawnError> {
            if self.0.swap(true, Relaxed) { Err(SpawnError) } else { Threads.spawn(slot, token) }
        }
    }

    explore(SCHEDULES / 4, || {
        let pool = StaticPool::<Sim, _, 1, 2, 16, 0, TimesOut>::new(OneThread(false.into()));
        with_static(pool, |pool| {
            pool.prestart();
            settle();
            let _interrupt = spawn(|| {
                outwait_workers();
                for _ in 0..4 {
                    assert!(InterruptSubmitter::new(pool).execute(|| ()).is_err());
                    dawdle();
                }
            });
            outwait_workers();
            spin_until(|| pool.stats().threads == 0);
            assert!(pool.interrupt_submitter().is_err());
        });
    });
}

/// The first worker stays past its keep-alive for a timer. A second one may then run all timers.
#[test]
fn a_worker_that_stayed_for_a_timer_leaves_after_another_has_run_it() {
    explore(SCHEDULES, || {
        let mut settings = Settings::new(2, 2);
        (settings.keep_alive, settings.core_timeout) = (KEEP_ALIVE, true);
        let pool = Scheduler::<Sim>::new(settings, None, Hooks::default(), Threads).unwrap();
        let tenths = |count: u64| KEEP_ALIVE * count as u32 / 10;
        pool.schedule(tenths(50), dawdle).unwrap();
        Wait::<Sim>::timeout(tenths(45)).sleep();
        (0..2).for_each(|_| _ = pool.schedule(tenths(random(1..10)), dawdle).unwrap());
        Wait::<Sim>::timeout(tenths(100)).sleep();
        assert_eq!(pool.stats().threads, 0);
    });
}
