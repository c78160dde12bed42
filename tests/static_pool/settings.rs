//! Named settings, and priorities.

use std::any::TypeId;
use std::sync::Mutex;
use std::time::Duration;

use corepool::platform::{Bare, NoSpawner};
use corepool::pool::{InterruptSubmitter, Reason, StaticRejection};
use corepool::schedule::StaticScheduler;
use corepool::{static_pool, static_scheduler};

use crate::port::{FakeClock, Host, Threads};
use crate::support::{Counter, Gate, eventually, watchdog};

#[test]
fn each_named_setting_takes_effect() {
    type Time = FakeClock<3>;
    type Pool = static_pool! {
        rejection: StaticRejection::CallerRuns,
        workers: 2,
        spawner: Threads,
        queue: 1,
        keep_alive: Duration::from_secs(5),
        core_timeout: true,
        platform: Bare<Threads, Time>,
        core_threads: 1,
        bytes: 40,
        handles: 1
    };

    let _watchdog = watchdog();
    static POOL: Pool = Pool::new(Threads);
    let (gate, runs) = (Gate::default(), Counter::default());
    POOL.execute(gate.task()).unwrap();
    let large = [7_u8; 40];
    let queued = POOL.submit(move || large).unwrap();
    assert_eq!((POOL.stats().threads, POOL.stats().queued), (1, 1));
    assert_eq!(POOL.submit(|| ()).unwrap_err().reason(), Reason::Saturated);
    POOL.execute(gate.task()).unwrap();
    POOL.execute(runs.task()).unwrap();
    assert_eq!((POOL.stats().threads, runs.get()), (2, 1));

    gate.open();
    assert_eq!(queued.join().unwrap(), large);
    eventually(|| Time::sleepers() == 2);
    Time::advance(Duration::from_secs(5));
    eventually(|| POOL.stats().threads == 0);
}

#[test]
fn a_schedulers_settings_are_its_parameters() {
    type Board = Bare<Threads, FakeClock<3>>;
    type Named =
        static_scheduler! { bytes: 24, timers: 3, platform: Board, workers: 2, spawner: Threads };

    assert_eq!(TypeId::of::<Named>(), TypeId::of::<StaticScheduler<Board, Threads, 2, 3, 24>>());
    assert_eq!(
        TypeId::of::<static_scheduler! { platform: Board }>(),
        TypeId::of::<StaticScheduler<Board, NoSpawner, 1, 8, 16>>()
    );
}

#[test]
fn tasks_start_by_priority_and_then_in_order() {
    type Pool =
        static_pool! { platform: Host, workers: 0, queue: 40, handles: 1, priorities: true };

    static POOL: Pool = Pool::new(NoSpawner);
    static LOG: Mutex<Vec<(i32, i32)>> = Mutex::new(Vec::new());
    for round in 0..3 {
        let mut expected = Vec::new();
        for number in 0..40 {
            let priority = (number * 7 + round) % 5 - 2;
            let task = move || LOG.lock().unwrap().push((priority, number));
            let interrupt = InterruptSubmitter::new(&POOL);
            match number {
                _ if priority == 0 => POOL.execute(task).unwrap(),
                9 => drop(POOL.submit_with_priority(priority, task).unwrap()),
                10..20 => interrupt.execute_with_priority(priority, task).unwrap(),
                _ => POOL.execute_with_priority(priority, task).unwrap(),
            }
            expected.push((priority, number));
        }
        let refused = POOL.execute_with_priority(i32::MIN, || ()).unwrap_err();
        assert_eq!(refused.reason(), Reason::Saturated);
        while POOL.run_one() {}
        expected.sort_unstable();
        assert_eq!(std::mem::take(&mut *LOG.lock().unwrap()), expected);
    }
}

#[test]
fn a_full_pool_discards_its_least_urgent_task() {
    type Pool = static_pool! {
        platform: Host,
        workers: 0,
        queue: 6,
        priorities: true,
        rejection: StaticRejection::DiscardOldest,
    };

    static POOL: Pool = Pool::new(NoSpawner);
    static LOG: Mutex<Vec<i32>> = Mutex::new(Vec::new());
    for priority in [5, 11, 3, 9, 7, 1, 2, 12, 4, 10, 6, 8] {
        POOL.execute_with_priority(priority, move || LOG.lock().unwrap().push(priority)).unwrap();
    }
    POOL.close();
    assert_eq!((&**LOG.lock().unwrap(), POOL.stats().rejected), (&[1, 2, 3, 4, 5, 6][..], 6));
}
