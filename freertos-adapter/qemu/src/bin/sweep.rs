//! Preempts a call at each of its instructions in turn, and checks that nothing more urgent waits.
//!
//! In each trial, a task of `LOW` priority makes a call. An interrupt then readies a task of `MEDIUM`
//! priority, which computes until the trial ends. A task of `HIGH` priority must still *react* to
//! what the interrupt does next. The first case is FreeRTOS's own queue, and the last is a protocol
//! that is known to fail.

#![no_std]
#![no_main]

use board::native::{FOREVER, Queue, delay};
use board::{Stamp, interrupt_after, ms, start};
use corepool::pool::InterruptSubmitter;
use corepool::queue::{StaticArrayQueue, StaticDelayQueue, StaticSynchronousQueue};
use corepool::schedule::WorkItem;
use corepool_freertos::{FreeRtos, spawner};
use portable_atomic::{AtomicBool, AtomicU32, AtomicUsize, Ordering::SeqCst};
use semihosting::println;

const LOW: u32 = 1;
const MEDIUM: u32 = 2;
const HIGH: u32 = 4;

/// The items that the task of `LOW` priority and the interrupt send.
const FROM_LOW: u32 = 0;
const FROM_INTERRUPT: u32 = 1;

spawner! { struct PoolTasks { tasks: 2, priority: HIGH, stack_bytes: 2048 } }
spawner! { struct TimerTasks { tasks: 2, priority: HIGH, stack_bytes: 2048 } }

type Pool =
    corepool::static_pool! { platform: FreeRtos, spawner: PoolTasks, workers: 2, handles: 4 };
type Timers = corepool::static_scheduler! { platform: FreeRtos, spawner: TimerTasks, workers: 2 };

static POOL: Pool = Pool::new(PoolTasks);
static TIMERS: Timers = Timers::new(TimerTasks);
static ITEM: WorkItem<Timers> = WorkItem::new(&TIMERS, || consume(FROM_LOW));
static NATIVE: Queue = Queue::new();
static ARRAY: StaticArrayQueue<u32, FreeRtos, 1, 2> = StaticArrayQueue::new();
static HAND_OFF: StaticSynchronousQueue<u32, FreeRtos, 3> = StaticSynchronousQueue::new();
static DELAYED: StaticDelayQueue<u32, FreeRtos, 4, 2> = StaticDelayQueue::new();
static TIMED: StaticArrayQueue<u32, FreeRtos, 1, 1> = StaticArrayQueue::new();
static FAULTY: Queue = Queue::new();
static IS_WAKING: AtomicBool = AtomicBool::new(false);

struct Case {
    name: &'static str,
    low: fn(),
    interrupt: fn(),
    /// The longest time to the reaction that is right, in microseconds.
    limit: u32,
}

/// Under one tick, so that no timeout can hide a missed wake-up.
const PROMPT: u32 = 700;

static CASES: [Case; 11] = [
    Case {
        name: "FreeRTOS's own queue",
        low: || NATIVE.send(FROM_LOW),
        interrupt: || NATIVE.send_from_interrupt(FROM_INTERRUPT),
        limit: PROMPT,
    },
    Case {
        name: "pool: execute",
        low: || POOL.execute(|| ()).unwrap(),
        interrupt: execute,
        limit: PROMPT,
    },
    Case {
        name: "pool: submit and join",
        low: || POOL.submit(|| ()).unwrap().join().unwrap(),
        interrupt: execute,
        limit: PROMPT,
    },
    Case {
        name: "scheduler: schedule and cancel",
        low: || _ = TIMERS.schedule(ms(50), || ()).unwrap().cancel(),
        interrupt: || _ = TIMERS.schedule(ms(0), react).unwrap(),
        limit: PROMPT,
    },
    Case {
        name: "work item: submit",
        low: || _ = ITEM.submit().unwrap(),
        interrupt: || {
            expect_any_item();
            ITEM.submit().unwrap();
        },
        limit: PROMPT,
    },
    // Where the interrupt's item finds no room, the consumer must get the earlier one.
    Case {
        name: "queue of one place: offer",
        low: || _ = ARRAY.offer(FROM_LOW),
        interrupt: || ARRAY.offer(FROM_INTERRUPT).unwrap_or_else(|_| expect_any_item()),
        limit: PROMPT,
    },
    Case {
        name: "hand-off queue: offer",
        low: || _ = HAND_OFF.offer(FROM_LOW),
        interrupt: || HAND_OFF.offer(FROM_INTERRUPT).unwrap_or_else(|_| expect_any_item()),
        limit: PROMPT,
    },
    Case {
        name: "hand-off queue: a timed take",
        low: || _ = HAND_OFF.poll_timeout(core::time::Duration::from_nanos(1)),
        interrupt: || HAND_OFF.offer(FROM_INTERRUPT).unwrap(),
        limit: PROMPT,
    },
    Case {
        name: "delay queue: an item due in 1 ms",
        low: || DELAYED.offer_after(FROM_LOW, ms(0)).unwrap(),
        interrupt: || DELAYED.offer_after(FROM_INTERRUPT, ms(1)).unwrap(),
        limit: 2000 + PROMPT,
    },
    Case {
        name: "a timeout of 1 ms, against offer",
        low: || _ = TIMED.offer(FROM_LOW),
        interrupt: expect_any_item,
        limit: 2000 + PROMPT,
    },
    Case {
        name: "a flag that saves a second wake-up",
        low: wake_unless_waking,
        interrupt: || {
            expect_any_item();
            wake_unless_waking();
        },
        limit: PROMPT,
    },
];

fn execute() {
    InterruptSubmitter::new(&POOL).execute(react).unwrap();
}

fn wake_unless_waking() {
    if !IS_WAKING.swap(true, SeqCst) {
        FAULTY.send_from_interrupt(FROM_LOW);
    }
}

static CASE: AtomicUsize = AtomicUsize::new(0);
static COUNTS: AtomicU32 = AtomicU32::new(0);
static INTERRUPTED_AT: AtomicU32 = AtomicU32::new(0);
static HAS_LOW_RETURNED: AtomicBool = AtomicBool::new(false);
static WAS_PREEMPTED: AtomicBool = AtomicBool::new(false);
static IS_COMPUTING: AtomicBool = AtomicBool::new(false);
static EXPECTS_ANY_ITEM: AtomicBool = AtomicBool::new(false);
static START_LOW: Queue = Queue::new();
static START_MEDIUM: Queue = Queue::new();
static LOW_IS_DONE: Queue = Queue::new();
static REACTIONS: Queue = Queue::new();

fn react() {
    REACTIONS.send(Stamp(INTERRUPTED_AT.load(SeqCst)).counts() / 25);
}

fn expect_any_item() {
    EXPECTS_ANY_ITEM.store(true, SeqCst);
}

fn consume(item: u32) {
    if EXPECTS_ANY_ITEM.swap(false, SeqCst) || item == FROM_INTERRUPT {
        react();
    }
}

fn interrupt() {
    WAS_PREEMPTED.store(!HAS_LOW_RETURNED.load(SeqCst), SeqCst);
    IS_COMPUTING.store(true, SeqCst);
    START_MEDIUM.send_from_interrupt(0);
    INTERRUPTED_AT.store(Stamp::now().0, SeqCst);
    (CASES[CASE.load(SeqCst)].interrupt)();
}

fn start_tasks() {
    for queue in [&NATIVE, &FAULTY, &START_LOW, &START_MEDIUM, &LOW_IS_DONE, &REACTIONS] {
        queue.create();
    }
    POOL.prestart();
    TIMERS.prestart();
    for _ in 0..2 {
        start(HIGH, || {
            while let Some(item) = NATIVE.receive(FOREVER) {
                consume(item)
            }
        });
        start(HIGH, || ARRAY.iter().for_each(consume));
        start(HIGH, || HAND_OFF.iter().for_each(consume));
        start(HIGH, || DELAYED.iter().for_each(consume));
    }
    start(HIGH, || {
        while let Some(item) = FAULTY.receive(FOREVER) {
            IS_WAKING.store(false, SeqCst);
            consume(item);
        }
    });
    start(MEDIUM, || {
        while START_MEDIUM.receive(FOREVER).is_some() {
            while IS_COMPUTING.load(SeqCst) {
                board::compute(core::time::Duration::from_micros(10));
            }
        }
    });
    start(LOW, || {
        while START_LOW.receive(FOREVER).is_some() {
            let call = CASES[CASE.load(SeqCst)].low;
            interrupt_after(COUNTS.load(SeqCst), interrupt);
            call();
            HAS_LOW_RETURNED.store(true, SeqCst);
            LOW_IS_DONE.send(0);
        }
    });
}

/// Returns the number of trials, how many were late, and the longest reaction in microseconds.
fn sweep(case: &Case) -> (u32, u32, u32) {
    /// A call that has not returned after this many instructions is asleep.
    const MOST_TRIALS: u32 = 6000;
    let (mut late, mut longest) = (0, 0);
    for trial in 1..MOST_TRIALS {
        delay(1);
        COUNTS.store(trial * 8 / 5, SeqCst);
        HAS_LOW_RETURNED.store(false, SeqCst);
        EXPECTS_ANY_ITEM.store(false, SeqCst);
        while REACTIONS.receive(0).is_some() {}
        START_LOW.send(0);
        match REACTIONS.receive(10).filter(|&time| time <= case.limit) {
            Some(time) => longest = longest.max(time),
            None => late += 1,
        }
        IS_COMPUTING.store(false, SeqCst);
        LOW_IS_DONE.receive(100).expect("the preempted call never returned");
        if !WAS_PREEMPTED.load(SeqCst) {
            return (trial, late, longest);
        }
    }
    (MOST_TRIALS, late, longest)
}

#[cortex_m_rt::entry]
fn main() -> ! {
    board::run(|| {
        start_tasks();
        let mut is_right = true;
        for (index, case) in CASES.iter().enumerate() {
            CASE.store(index, SeqCst);
            if index == CASES.len() - 2 {
                // This task reacts to each end of its wait, so it would spoil the earlier cases.
                start(HIGH, || {
                    while !TIMED.is_closed() {
                        consume(TIMED.poll_timeout(ms(1)).unwrap_or(FROM_LOW));
                    }
                });
            }
            let must_fail = index == CASES.len() - 1;
            if must_fail {
                TIMED.close();
            }
            let (trials, late, longest) = sweep(case);
            println!(
                "{:36} {trials:4} trials, {late:3} late, the others within {longest} us",
                case.name
            );
            is_right &= (late > 0) == must_fail;
        }
        assert!(is_right, "only the last case may be late, and it must be");
    })
}
