//! The static scheduler as the one queue of a firmware: plain tasks, timers, and their slots.

use std::pin::Pin;
use std::sync::{Arc, Mutex};
use std::task::{Context, Wake, Waker};
use std::time::Duration;

use corepool::platform::{Bare, Clock, Instant, NoSpawner};
use corepool::pool::{InterruptSubmitter, Reason, StaticSubmitError};
use corepool::schedule::{MissedRuns, ScheduleOptions, StaticScheduler};

use crate::port::{FakeClock, Host, Threads};
use crate::support::{Counter, Gate, eventually, watchdog};

type Board<const ID: usize> = Bare<Threads, FakeClock<ID>>;

const SECOND: Duration = Duration::from_secs(1);

fn at(seconds: u64) -> Instant {
    Instant::from_nanos(seconds * 1_000_000_000)
}

#[test]
fn plain_tasks_run_behind_the_timers_that_are_due() {
    static QUEUE: StaticScheduler<Board<4>, NoSpawner, 0, 4> = StaticScheduler::new(NoSpawner);
    static LOG: Mutex<Vec<u8>> = Mutex::new(Vec::new());
    let log = |number| move || LOG.lock().unwrap().push(number);
    QUEUE.schedule_at(at(3), log(4)).unwrap();
    QUEUE.schedule_at(at(1), log(1)).unwrap();
    FakeClock::<4>::advance(2 * SECOND);
    QUEUE.execute(log(2)).unwrap();
    InterruptSubmitter::new(&QUEUE).execute(log(3)).unwrap();
    assert!(matches!(QUEUE.execute(log(9)), Err(StaticSubmitError::NoSlot(_))));
    while QUEUE.run_one() {}
    assert_eq!(*LOG.lock().unwrap(), [1, 2, 3]);

    let _watchdog = watchdog();
    std::thread::scope(|threads| {
        threads.spawn(|| QUEUE.close());
        eventually(|| FakeClock::<4>::sleepers() == 1);
        FakeClock::<4>::advance(SECOND);
    });
    assert!(QUEUE.is_terminated());
    assert_eq!(*LOG.lock().unwrap(), [1, 2, 3, 4]);
}

#[test]
fn plain_tasks_need_no_clock_and_a_superloop_may_join_them() {
    let _watchdog = watchdog();
    static QUEUE: StaticScheduler<Host, NoSpawner, 0, 1> = StaticScheduler::new(NoSpawner);
    for number in 0..3 {
        assert_eq!(QUEUE.submit(move || number).unwrap().join().unwrap(), number);
    }
    QUEUE.close();
    assert_eq!(QUEUE.execute(|| ()).unwrap_err().reason(), Reason::Shutdown);
}

#[test]
fn an_interrupt_starts_no_worker() {
    let _watchdog = watchdog();
    static QUEUE: StaticScheduler<Board<5>, Threads, 2, 2> = StaticScheduler::new(Threads);
    let interrupt = InterruptSubmitter::new(&QUEUE);
    assert_eq!(interrupt.schedule(SECOND, || ()).unwrap_err().reason(), Reason::NoThread);
    assert_eq!(QUEUE.submit(|| 1).unwrap().join().unwrap(), 1);
    assert_eq!(interrupt.submit(|| 2).unwrap().join().unwrap(), 2);
    assert_eq!(QUEUE.stats().threads, 1);
    QUEUE.interrupt_submitter().unwrap();
    assert_eq!(QUEUE.stats().threads, 2);
    QUEUE.close();
    assert_eq!(QUEUE.interrupt_submitter().unwrap_err(), Reason::Shutdown);
}

#[test]
fn a_slot_is_free_as_soon_as_its_task_is_joined_or_cancelled() {
    let _watchdog = watchdog();
    static QUEUE: StaticScheduler<Host, Threads, 1, 1> = StaticScheduler::new(Threads);
    for number in 0..5_000 {
        let task = QUEUE.submit(move || number).unwrap();
        if number % 2 == 0 || !task.cancel() {
            assert_eq!(task.join().unwrap(), number);
        }
    }
    QUEUE.close();
}

#[test]
fn a_future_is_woken_and_its_waker_is_not_kept() {
    struct Wakes(Counter);

    impl Wake for Wakes {
        fn wake(self: Arc<Self>) {
            self.0.bump();
        }
    }

    let _watchdog = watchdog();
    static QUEUE: StaticScheduler<Host, Threads, 1, 2> = StaticScheduler::new(Threads);
    let (gate, wakes) = (Gate::default(), Arc::new(Wakes(Counter::default())));
    let waker = Waker::from(Arc::clone(&wakes));
    let cx = &mut Context::from_waker(&waker);
    let (mut first, mut second) =
        (QUEUE.submit(gate.task()).unwrap(), QUEUE.submit(|| ()).unwrap());
    assert!(
        Pin::new(&mut first).poll(cx).is_pending() && Pin::new(&mut second).poll(cx).is_pending()
    );
    drop(second);
    assert_eq!(Arc::strong_count(&wakes), 3);
    gate.open();
    eventually(|| wakes.0.get() == 1);
    assert!(Pin::new(&mut first).poll(cx).is_ready());
    drop(first);
    QUEUE.close();
    assert_eq!((Arc::strong_count(&wakes), wakes.0.get()), (2, 1));
}

#[test]
fn timers_leave_in_order_whatever_was_cancelled_or_shut_down() {
    static QUEUE: StaticScheduler<Board<6>, NoSpawner, 0, 200> = StaticScheduler::new(NoSpawner);
    static LOG: Mutex<Vec<(u64, u64)>> = Mutex::new(Vec::new());
    let (mut expected, mut cancelled, mut series) = (Vec::new(), Vec::new(), Vec::new());
    for number in 0..200_u64 {
        let due = 1 + (number * number * 31 + number) % 53;
        let task = move || LOG.lock().unwrap().push((due, number));
        match number % 5 {
            0 | 3 => series.push(QUEUE.schedule_at_fixed_rate(at(due), SECOND, task).unwrap()),
            1 => cancelled.push(QUEUE.schedule_at(at(due), task).unwrap()),
            _ => {
                QUEUE.schedule_at(at(due), task).unwrap();
                expected.push((due, number));
            }
        }
    }
    assert!(cancelled.iter().all(|timer| timer.cancel()));
    QUEUE.shutdown();
    assert!(series.iter().all(|timer| timer.is_finished()));
    FakeClock::<6>::advance(60 * SECOND);
    while QUEUE.run_one() {}
    expected.sort_unstable();
    assert_eq!(*LOG.lock().unwrap(), expected);
    assert!(QUEUE.is_terminated());
}

#[test]
fn skipping_finds_the_next_multiple_of_the_period() {
    type Time = FakeClock<7>;

    static QUEUE: StaticScheduler<Board<7>, NoSpawner, 0, 1> = StaticScheduler::new(NoSpawner);
    QUEUE.set_options(ScheduleOptions::new().missed_runs(MissedRuns::Skip));
    QUEUE.schedule_at_fixed_rate(Instant::ZERO, Duration::from_nanos(7), || ()).unwrap();
    for lateness in (0..100).chain([1 << 20, (1 << 40) + 3, 7 << 50]) {
        let due = QUEUE.next_deadline().unwrap().as_nanos();
        Time::advance(Duration::from_nanos(due + lateness - Time::now().as_nanos()));
        assert!(QUEUE.run_one());
        assert_eq!(
            QUEUE.next_deadline().unwrap().as_nanos(),
            due + lateness.div_ceil(7).max(1) * 7
        );
    }
}
