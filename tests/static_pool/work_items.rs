//! Work items.

use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{LazyLock, Mutex};
use std::thread;
use std::time::Duration;

use corepool::platform::{Bare, Instant, NoSpawner, Parker};
use corepool::pool::Reason;
use corepool::schedule::{ScheduleOptions, StaticScheduler, WorkItem};

use crate::port::{FakeClock, Host, Threads};
use crate::support::{Gate, eventually, watchdog};

type Superloop<const ID: usize> = StaticScheduler<Bare<Threads, FakeClock<ID>>, NoSpawner, 0, 2>;
type Workers<const ID: usize> = StaticScheduler<Bare<Threads, FakeClock<ID>>, Threads, 2, 2>;

const SECOND: Duration = Duration::from_secs(1);

fn at(seconds: usize) -> Instant {
    Instant::from_nanos(seconds as u64 * 1_000_000_000)
}

fn bump(count: &AtomicUsize) {
    count.fetch_add(1, SeqCst);
}

#[test]
fn requests_share_a_run_and_need_no_slot_and_no_clock() {
    type Queue = StaticScheduler<Host, NoSpawner, 0, 1>;

    static QUEUE: Queue = Queue::new(NoSpawner);
    static LOG: Mutex<Vec<u32>> = Mutex::new(Vec::new());
    static COUNTS: WorkItem<Queue, u32> = WorkItem::with_state(&QUEUE, 10, |count| {
        *count += 1;
        LOG.lock().unwrap().push(*count);
    });
    static PLAIN: WorkItem<Queue> = WorkItem::new(&QUEUE, || LOG.lock().unwrap().push(0));

    assert_eq!(COUNTS.submit(), Ok(true));
    QUEUE.execute(|| LOG.lock().unwrap().push(1)).unwrap();
    assert_eq!((PLAIN.submit(), COUNTS.submit()), (Ok(true), Ok(false)));
    assert!(COUNTS.is_pending() && !COUNTS.is_running() && QUEUE.stats().queued == 3);
    while QUEUE.run_one() {}
    assert!(
        COUNTS.submit().unwrap() && PLAIN.submit().unwrap() && PLAIN.cancel() && !PLAIN.cancel()
    );
    assert!(COUNTS.flush() && !COUNTS.flush());
    assert_eq!(*LOG.lock().unwrap(), [11, 1, 0, 12]);

    QUEUE.close();
    assert_eq!(PLAIN.submit(), Err(Reason::Shutdown));
    let stats = QUEUE.stats();
    assert_eq!((stats.completed, stats.removed, stats.rejected), (4, 1, 1));
}

#[test]
fn a_debounce_runs_once_after_the_last_request() {
    static QUEUE: Superloop<8> = StaticScheduler::new(NoSpawner);
    static ITEM: WorkItem<Superloop<8>> = WorkItem::new(&QUEUE, || ());
    for edge in 0..5 {
        assert_eq!(ITEM.reschedule(3 * SECOND), Ok(edge == 0));
        FakeClock::<8>::advance(2 * SECOND);
        assert!(!QUEUE.run_one());
    }
    assert_eq!((ITEM.schedule(Duration::ZERO), ITEM.submit()), (Ok(false), Ok(false)));
    assert!(!QUEUE.run_one());
    FakeClock::<8>::advance(2 * SECOND);
    assert!(QUEUE.run_one() && !QUEUE.run_one());

    // A run that is already due can be put off too, and a flush does not wait for the deadline.
    assert_eq!((ITEM.submit(), ITEM.reschedule(Duration::MAX)), (Ok(true), Ok(false)));
    assert!(!QUEUE.run_one() && ITEM.flush());
    assert_eq!((QUEUE.stats().completed, QUEUE.next_deadline()), (2, None));
}

#[test]
fn many_items_keep_the_order_of_a_simple_model() {
    const COUNT: usize = 50;
    static QUEUE: Superloop<9> = StaticScheduler::new(NoSpawner);
    static LAST: AtomicUsize = AtomicUsize::new(0);
    let record: fn(&mut usize) = |number| LAST.store(*number, SeqCst);
    let items: Vec<&'static WorkItem<Superloop<9>, usize>> = (0..COUNT)
        .map(|it| &*Box::leak(Box::new(WorkItem::with_state(&QUEUE, it, record))))
        .collect();
    // A leak checker then still finds the items.
    static KEPT: Mutex<Vec<&WorkItem<Superloop<9>, usize>>> = Mutex::new(Vec::new());
    KEPT.lock().unwrap().extend(&items);

    let (mut model, mut now, mut seed) = ([None; COUNT], 0, 1_u64);
    let mut random = |below: usize| {
        seed = seed.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
        (seed >> 33) as usize % below
    };
    for step in 0..20_000 {
        let (number, due) = (random(COUNT), now + random(40));
        let was_idle = model[number].is_none();
        match random(20) {
            0 => {
                now += 1;
                FakeClock::<9>::advance(SECOND);
                while let Some((_, first)) = (0..COUNT)
                    .filter_map(|it| Some((model[it].filter(|&(due, _)| due <= now)?, it)))
                    .min()
                {
                    assert!(QUEUE.run_one());
                    assert_eq!(LAST.load(SeqCst), first);
                    model[first] = None;
                }
                assert!(!QUEUE.run_one());
            }
            1..3 => assert_eq!(items[number].cancel(), model[number].take().is_some()),
            3..8 => {
                assert_eq!(items[number].schedule(at(due)), Ok(was_idle));
                model[number].get_or_insert((due, step));
            }
            _ => {
                assert_eq!(items[number].reschedule(at(due)), Ok(was_idle));
                model[number] = Some((due, step));
            }
        }
        assert_eq!(QUEUE.stats().queued, model.iter().flatten().count());
    }
}

#[test]
fn an_item_that_submits_itself_does_not_starve_a_timer() {
    static QUEUE: Superloop<10> = StaticScheduler::new(NoSpawner);
    static ITEM: WorkItem<Superloop<10>> = WorkItem::new(&QUEUE, || {
        FakeClock::<10>::advance(SECOND);
        ITEM.submit().unwrap();
    });
    let timer = QUEUE.schedule_at(at(3), || ()).unwrap();
    ITEM.submit().unwrap();
    assert!((0..4).all(|_| QUEUE.run_one()) && timer.is_finished());
}

#[test]
fn a_request_during_a_run_gives_one_more_run_and_no_overlap() {
    let _watchdog = watchdog();
    static QUEUE: Workers<11> = StaticScheduler::new(Threads);
    static GATE: LazyLock<Gate> = LazyLock::new(Gate::default);
    static RUNS: AtomicUsize = AtomicUsize::new(0);
    static ITEM: WorkItem<Workers<11>> = WorkItem::new(&QUEUE, || {
        bump(&RUNS);
        GATE.pass();
    });
    assert_eq!(ITEM.submit(), Err(Reason::NoThread));
    QUEUE.prestart();
    ITEM.submit().unwrap();
    GATE.await_arrivals(1);
    assert_eq!((ITEM.submit(), ITEM.submit()), (Ok(true), Ok(false)));
    // The second worker takes a later task, so it has passed over the item.
    QUEUE.submit(|| ()).unwrap().join().unwrap();
    assert!(ITEM.is_running() && ITEM.is_pending() && RUNS.load(SeqCst) == 1);

    QUEUE.shutdown();
    thread::scope(|threads| {
        let flusher = threads.spawn(|| {
            ITEM.flush();
            (RUNS.load(SeqCst), ITEM.is_running())
        });
        GATE.open();
        assert_eq!(flusher.join().unwrap(), (2, false));
    });
    QUEUE.close();
    assert_eq!(RUNS.load(SeqCst), 2);
}

#[test]
fn cancel_and_wait_stops_an_item_that_submits_itself() {
    let _watchdog = watchdog();
    static QUEUE: Workers<12> = StaticScheduler::new(Threads);
    static RUNS: AtomicUsize = AtomicUsize::new(0);
    static ITEM: WorkItem<Workers<12>> = WorkItem::new(&QUEUE, || {
        ITEM.submit().unwrap();
        bump(&RUNS);
    });
    QUEUE.prestart();
    for _ in 0..20 {
        let before = RUNS.load(SeqCst);
        assert_eq!(ITEM.submit(), Ok(true));
        eventually(|| RUNS.load(SeqCst) > before + 2);
        assert!(ITEM.flush());
        ITEM.cancel_and_wait();
        assert!(!ITEM.is_pending() && !ITEM.is_running());
    }
    QUEUE.close();
}

#[test]
fn a_shutdown_treats_a_delayed_item_as_it_does_a_delayed_task() {
    static QUEUE: Superloop<13> = StaticScheduler::new(NoSpawner);
    static ITEMS: [WorkItem<Superloop<13>>; 4] = [const { WorkItem::new(&QUEUE, || ()) }; 4];
    let pending = || ITEMS.each_ref().map(|item| item.is_pending());
    ITEMS[0].submit().unwrap();
    ITEMS[1].schedule(SECOND).unwrap();
    ITEMS[2].schedule(9 * SECOND).unwrap();
    ITEMS[3].schedule(Duration::MAX).unwrap();
    QUEUE.shutdown();
    assert_eq!(pending(), [true, true, true, false]);
    FakeClock::<13>::advance(2 * SECOND);
    QUEUE.set_options(ScheduleOptions::new().run_delayed_after_shutdown(false));
    assert_eq!(pending(), [true, true, false, false]);
    assert!(QUEUE.run_one() && ITEMS[1].cancel() && QUEUE.is_terminated());
}

#[test]
fn shutdown_now_cancels_every_item_and_hands_none_back() {
    static QUEUE: Superloop<14> = StaticScheduler::new(NoSpawner);
    static OTHER: WorkItem<Superloop<14>> = WorkItem::new(&QUEUE, || unreachable!());
    static STOPS: WorkItem<Superloop<14>> = WorkItem::new(&QUEUE, || {
        assert_eq!((STOPS.submit(), OTHER.schedule(SECOND)), (Ok(true), Ok(true)));
        QUEUE.shutdown_now(|_| unreachable!());
    });
    STOPS.submit().unwrap();
    assert!(QUEUE.run_one() && QUEUE.is_terminated());
    assert!(!STOPS.is_pending() && !OTHER.is_pending() && !OTHER.is_running());
}

#[test]
fn close_performs_the_run_that_was_asked_for_during_a_run_on_another_thread() {
    static PARKS: AtomicUsize = AtomicUsize::new(0);
    struct Counted;
    impl Parker for Counted {
        type Unparker = thread::Thread;

        fn unparker() -> thread::Thread {
            thread::current()
        }

        fn park() {
            bump(&PARKS);
            thread::park();
        }

        fn unpark(thread: thread::Thread) {
            thread.unpark();
        }
    }

    let _watchdog = watchdog();
    type Queue = StaticScheduler<Bare<Counted, FakeClock<15>>, NoSpawner, 0, 1>;
    static QUEUE: Queue = StaticScheduler::new(NoSpawner);
    static RUNS: AtomicUsize = AtomicUsize::new(0);
    static ITEM: WorkItem<Queue> = WorkItem::new(&QUEUE, || {
        if RUNS.load(SeqCst) == 0 {
            ITEM.submit().unwrap();
            bump(&RUNS);
            eventually(|| PARKS.load(SeqCst) > 0);
        } else {
            bump(&RUNS);
        }
    });
    ITEM.submit().unwrap();
    let runner = thread::spawn(|| QUEUE.run_one());
    eventually(|| RUNS.load(SeqCst) == 1);
    QUEUE.close();
    assert_eq!((runner.join().unwrap(), RUNS.load(SeqCst)), (true, 2));
}
