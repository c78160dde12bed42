//! Instructions, latency and stack, beside FreeRTOS's own queue.

#![no_std]
#![no_main]

use core::cell::Cell;
use core::hint::black_box;

use board::native::{FOREVER, Queue, delay, stack_used};
use board::{STACK_BYTES, Stamp, interrupt_after, ms, start};
use corepool::platform::Parker;
use corepool::pool::InterruptSubmitter;
use corepool::schedule::WorkItem;
use corepool_freertos::{FreeRtos, Kernel, TaskRef, spawner};
use critical_section::Mutex;
use portable_atomic::{AtomicU32, AtomicUsize, Ordering::Relaxed};
use semihosting::println;

const WORKER: u32 = 2;

spawner! { struct OneTask { tasks: 1, priority: WORKER, stack_bytes: STACK_BYTES } }
spawner! { struct TwoTasks { tasks: 2, priority: WORKER, stack_bytes: STACK_BYTES } }
spawner! { struct ItemTask { tasks: 1, priority: WORKER, stack_bytes: STACK_BYTES } }

type Items = corepool::static_scheduler! { platform: FreeRtos, spawner: ItemTask };
type Single = corepool::static_pool! { platform: FreeRtos, spawner: OneTask, workers: 1 };
type Double = corepool::static_pool! { platform: FreeRtos, spawner: TwoTasks, workers: 2 };

static SINGLE: Single = Single::new(OneTask);
static DOUBLE: Double = Double::new(TwoTasks);
static ITEMS: Items = Items::new(ItemTask);
static ITEM: WorkItem<Items> = WorkItem::new(&ITEMS, note_start);
static BARE_TASK: Mutex<Cell<Option<TaskRef>>> = Mutex::new(Cell::new(None));
static NATIVE: Queue = Queue::new();
static STARTED_AT: AtomicU32 = AtomicU32::new(0);

fn note_start() {
    STARTED_AT.store(Stamp::now().0, Relaxed);
}

/// The least that any submission can cost: one critical section, and the kernel's notification.
fn unpark_bare_task() {
    critical_section::with(|section| BARE_TASK.borrow(section).get())
        .into_iter()
        .for_each(Kernel::unpark);
}

/// The instructions of `call`, which readies a task that is less urgent than the caller.
#[inline(never)]
fn instructions(call: fn()) -> u32 {
    let count = |call: fn()| {
        delay(1);
        let stamp = Stamp::now();
        black_box(call)();
        stamp.counts()
    };
    (count(call) - count(|| ())) * 5 / 8
}

/// The microseconds from an interrupt that calls `handler` to the start of the task that it submits.
fn latency(handler: fn()) -> u32 {
    const COUNTS: u32 = 10_000;
    delay(1);
    interrupt_after(COUNTS, handler);
    let raised_at = Stamp::now().0 + COUNTS;
    delay(1);
    (STARTED_AT.load(Relaxed) - raised_at).div_ceil(25)
}

/// Prints the stack that a caller and a worker use, with closures of `$bytes` bytes.
macro_rules! stacks {
    ($bytes:literal) => {{
        spawner! { struct PoolTask { tasks: 1, priority: WORKER, stack_bytes: STACK_BYTES } }
        spawner! { struct TimerTask { tasks: 1, priority: WORKER, stack_bytes: STACK_BYTES } }
        type Pool = corepool::static_pool! {
            platform: FreeRtos, spawner: PoolTask, workers: 1, bytes: $bytes, handles: 2,
        };
        type Timers = corepool::static_scheduler! {
            platform: FreeRtos, spawner: TimerTask, workers: 1, bytes: $bytes,
        };
        static POOL: Pool = Pool::new(PoolTask);
        static TIMERS: Timers = Timers::new(TimerTask);
        static USED: [AtomicUsize; 4] = [const { AtomicUsize::new(0) }; 4];
        fn note(index: usize) -> impl FnOnce() {
            let full = black_box([index; $bytes / 4]);
            move || USED[black_box(&full)[0]].store(stack_used(), Relaxed)
        }

        // The second round comes after the worker has slept.
        start(WORKER + 1, || {
            for _ in 0..2 {
                POOL.execute(note(1)).unwrap();
                POOL.submit(note(1)).unwrap().join().unwrap();
                delay(2);
            }
            USED[0].store(stack_used(), Relaxed);
        });
        start(WORKER + 1, || {
            (0..2).for_each(|_| TIMERS.schedule(ms(1), note(3)).unwrap().join().unwrap());
            USED[2].store(stack_used(), Relaxed);
        });
        delay(50);
        let [a, b, c, d] = USED.each_ref().map(|used| used.load(Relaxed));
        println!("stack with bytes: {:3}: pool's caller {a}, worker {b}; scheduler's caller {c}, worker {d}", $bytes);
    }};
}

#[cortex_m_rt::entry]
fn main() -> ! {
    board::run(|| {
        NATIVE.create();
        start(WORKER, || {
            while NATIVE.receive(FOREVER).is_some() {
                note_start()
            }
        });
        start(WORKER, || {
            let task = Kernel::unparker();
            critical_section::with(|section| BARE_TASK.borrow(section).set(Some(task)));
            loop {
                Kernel::park();
                note_start();
            }
        });
        SINGLE.prestart();
        DOUBLE.prestart();
        ITEMS.prestart();
        delay(2);

        let native = (instructions(|| NATIVE.send(0)), latency(|| NATIVE.send_from_interrupt(0)));
        let single = (
            instructions(|| SINGLE.execute(note_start).unwrap()),
            latency(|| InterruptSubmitter::new(&SINGLE).execute(note_start).unwrap()),
        );
        let double = (
            instructions(|| DOUBLE.execute(note_start).unwrap()),
            latency(|| InterruptSubmitter::new(&DOUBLE).execute(note_start).unwrap()),
        );
        let submit = || _ = ITEM.submit().unwrap();
        let item = (instructions(submit), latency(submit));
        let unpark = (instructions(unpark_bare_task), latency(unpark_bare_task));
        for (name, (count, time)) in [
            ("xQueueSend", native),
            ("execute, one idle worker", single),
            ("execute, two idle workers", double),
            ("submit of a work item", item),
            ("a bare task notification", unpark),
        ] {
            println!("{name:26} {count:4} instructions; from an interrupt to the task {time} us");
        }

        assert!(
            single.0 <= native.0 && item.0 <= native.0,
            "a submission costs more than xQueueSend"
        );
        assert!(single.1 <= native.1 + 5 && item.1 <= 2 * native.1, "a task starts too late");

        stacks!(16);
        stacks!(64);
        stacks!(256);
    })
}
