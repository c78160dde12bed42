//! Prints the RAM of a timer slot and of a work item, and the stack that some calls use.

#![no_std]
#![no_main]

use core::hint::black_box;
use core::time::Duration;

use corepool::platform::{Bare, NoSpawner, WfeParker};
use corepool::schedule::{StaticScheduler, WorkItem};
use footprint::{Jumping, Mailbox, report, stack_of};

type Board = Bare<WfeParker, Jumping>;
type Queue<const TIMERS: usize> = StaticScheduler<Board, NoSpawner, 0, TIMERS>;
type Pool = corepool::static_pool! { platform: Board, spawner: Mailbox, queue: 2, bytes: 256 };

static FEW: Queue<8> = Queue::new(NoSpawner);
static MANY: Queue<128> = Queue::new(NoSpawner);
static POOL: Pool = Pool::new(Mailbox);

fn shutdown_stack<const TIMERS: usize>(queue: &'static Queue<TIMERS>) -> usize {
    let second = Duration::from_secs(1);
    for _ in 0..TIMERS {
        queue.schedule_at_fixed_rate(second, second, || ()).unwrap();
    }
    let stack = stack_of(&mut || queue.shutdown());
    assert!(queue.is_terminated());
    stack
}

/// The first call starts the worker, and the next two queue their tasks. Each result is unwrapped.
fn submitter_stack() -> usize {
    let stack = stack_of(&mut || {
        for number in 0..3 {
            POOL.execute(move || _ = black_box(number)).unwrap();
        }
    });
    assert!(POOL.stats().queued == 2);
    stack
}

#[cortex_m_rt::entry]
fn main() -> ! {
    report("timer_slot", (size_of_val(&MANY) - size_of_val(&FEW)).div_ceil(128 - 8));
    report("work_item", size_of::<WorkItem<Queue<8>>>());
    report("shutdown_8", shutdown_stack(&FEW));
    report("shutdown_128", shutdown_stack(&MANY));
    report("submitter", submitter_stack());
    semihosting::process::exit(0)
}
