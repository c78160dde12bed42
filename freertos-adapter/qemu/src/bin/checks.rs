//! What the adapter promises, and what corepool promises under strict priorities.

#![no_std]
#![no_main]

use core::time::Duration;

use board::native::{FOREVER, Queue, delay};
use board::{ABOVE_KERNEL, Stamp, UNDER_KERNEL, compute, interrupt_after, ms, start};
use corepool::platform::Clock;
use corepool::pool::Reason;
use corepool::queue::{StaticArrayQueue, TakeError};
use corepool_freertos::{FreeRtos, Kernel, StartError, Task, sleep, spawner};
use portable_atomic::{AtomicU32, Ordering::SeqCst};
use semihosting::println;

/// Declares a pool of one worker, with its spawner.
macro_rules! pool {
    ($priority:literal $(, $($setting:tt)*)?) => {
        spawner! { struct Workers { tasks: 1, priority: $priority, stack_bytes: 2048 } }
        type Pool = corepool::static_pool! {
            platform: FreeRtos, spawner: Workers, workers: 1, $($($setting)*)?
        };
        static POOL: Pool = Pool::new(Workers);
    };
}

static COUNT: AtomicU32 = AtomicU32::new(0);

fn count() {
    COUNT.fetch_add(1, SeqCst);
}

/// This runs first, so that the tick count wraps during it.
fn the_clock_runs_on_through_a_wrap() {
    let (before, stamp) = (Kernel::now(), Stamp::now());
    sleep(ms(300));
    assert_eq!(Kernel::now().saturating_duration_since(before), ms(301));
    assert!((ms(300)..ms(302)).contains(&stamp.elapsed()));
    assert!(before.as_nanos() < 1_000_000 << 32 && Kernel::now().as_nanos() > 1_000_000 << 32);
}

fn no_timeout_is_early() {
    let queue = StaticArrayQueue::<u32, FreeRtos, 1, 1>::new();
    for timeout in [300, 1000, 1500].map(Duration::from_micros) {
        for phase in (0..1000).step_by(20) {
            delay(1);
            compute(Duration::from_micros(phase));
            let stamp = Stamp::now();
            assert_eq!(queue.poll_timeout(timeout), Err(TakeError::TimedOut));
            let took = stamp.elapsed();
            assert!(timeout <= took && took < timeout + ms(2), "{timeout:?} took {took:?}");
        }
    }
}

/// Each consumer can preempt the producer, and the most urgent one is neither first nor last.
fn the_most_urgent_sleeper_gets_each_item() {
    static QUEUE: StaticArrayQueue<u32, FreeRtos, 4, 3> = StaticArrayQueue::new();
    let other = || QUEUE.iter().for_each(drop);
    for (priority, body) in
        [(2, other as fn()), (4, || QUEUE.iter().for_each(|_| count())), (3, other)]
    {
        start(priority, body);
        delay(1);
    }
    start(1, || (0..100).for_each(|item| QUEUE.put(item).unwrap()));
    delay(100);
    assert_eq!(COUNT.load(SeqCst), 100);
}

fn many_tasks_can_wait_for_a_less_urgent_worker() {
    pool!(1);
    POOL.execute(|| compute(ms(3))).unwrap();
    for priority in 2..6 {
        start(priority, || {
            POOL.close();
            count();
        });
    }
    delay(10);
    assert_eq!(COUNT.load(SeqCst), 4);
}

fn a_slots_task_serves_each_new_worker() {
    pool!(2, keep_alive: ms(2), core_timeout: true);
    for round in 1..=3 {
        POOL.execute(count).unwrap();
        delay(10);
        assert_eq!((COUNT.load(SeqCst), POOL.stats().threads), (round, 0));
    }
}

/// The interrupt readies a task that submits, and then one that keeps the first submitter from running.
fn a_preempted_start_of_the_only_worker_delays_no_submitter() {
    pool!(4, keep_alive: ms(1), core_timeout: true);
    static WAKE_UP: [Queue; 3] = [const { Queue::new() }; 3];
    static COUNTS: AtomicU32 = AtomicU32::new(0);
    WAKE_UP.iter().for_each(Queue::create);
    start(1, || {
        while WAKE_UP[0].receive(FOREVER).is_some() {
            interrupt_after(COUNTS.load(SeqCst), || {
                WAKE_UP[1..].iter().for_each(|it| it.send_from_interrupt(0))
            });
            POOL.execute(|| ()).unwrap();
        }
    });
    start(2, || {
        while WAKE_UP[1].receive(FOREVER).is_some() {
            compute(ms(2))
        }
    });
    start(5, || {
        while WAKE_UP[2].receive(FOREVER).is_some() {
            POOL.execute(count).unwrap()
        }
    });
    for trial in 1..100 {
        COUNTS.store(trial * 15, SeqCst);
        WAKE_UP[0].send(0);
        delay(2);
        assert_eq!(COUNT.load(SeqCst), trial);
        delay(6);
        assert_eq!(POOL.stats().threads, 0);
    }
}

fn a_spawner_serves_only_one_pool() {
    pool!(2);
    static SECOND: Pool = Pool::new(Workers);
    POOL.execute(count).unwrap();
    assert_eq!(SECOND.execute(count).unwrap_err().reason(), Reason::NoThread);
    delay(2);
    assert_eq!(COUNT.load(SeqCst), 1);
}

fn a_task_that_cannot_start_says_why() {
    static TASK: Task<1024> = Task::new();
    assert_eq!(TASK.start(c"", 8, count), Err(StartError::Priority));
    assert_eq!(critical_section::with(|_| TASK.start(c"", 1, count)), Err(StartError::Context));
    assert_eq!(TASK.start(c"", 1, count), Ok(()));
    assert_eq!(TASK.start(c"", 1, count), Err(StartError::AlreadyStarted));
    delay(2);
    assert_eq!(COUNT.load(SeqCst), 1);
}

/// The section also holds through a call that wakes a worker.
fn the_critical_section_masks_only_what_the_kernel_does() {
    pool!(2);
    POOL.prestart();
    // A Cortex-M0 can only mask every interrupt.
    for (priority, is_masked) in
        [(UNDER_KERNEL, true), (ABOVE_KERNEL, !cfg!(target_has_atomic = "ptr"))]
    {
        delay(2);
        COUNT.store(0, SeqCst);
        board::set_interrupt_priority(priority);
        critical_section::with(|_| {
            interrupt_after(100, count);
            POOL.execute(|| ()).unwrap();
            compute(Duration::from_micros(100));
            assert_eq!(COUNT.load(SeqCst), u32::from(!is_masked));
        });
        delay(1);
        assert_eq!(COUNT.load(SeqCst), 1);
    }
    board::set_interrupt_priority(UNDER_KERNEL);
}

macro_rules! check {
    ($($test:ident)*) => {$(
        COUNT.store(0, SeqCst);
        $test();
        println!("ok: {}", stringify!($test));
    )*};
}

#[cortex_m_rt::entry]
fn main() -> ! {
    board::run(|| {
        check! {
            the_clock_runs_on_through_a_wrap
            no_timeout_is_early
            the_most_urgent_sleeper_gets_each_item
            many_tasks_can_wait_for_a_less_urgent_worker
            a_slots_task_serves_each_new_worker
            a_preempted_start_of_the_only_worker_delays_no_submitter
            a_spawner_serves_only_one_pool
            a_task_that_cannot_start_says_why
            the_critical_section_masks_only_what_the_kernel_does
        }
    })
}
