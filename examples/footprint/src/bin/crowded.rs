//! Every call on a scheduler that holds 128 timers, and then 128 delayed work items. `count.awk` finds
//! the longest masked stretch in its trace.

#![no_std]
#![no_main]

use core::time::Duration;

use corepool::platform::{Bare, Clock, Instant, NoSpawner, WfeParker};
use corepool::schedule::{MissedRuns, ScheduleOptions, WorkItem};
use footprint::Jumping;

const COUNT: usize = 128;
const SECOND: Duration = Duration::from_secs(1);

type Board = Bare<WfeParker, Jumping>;
type Queue = corepool::static_scheduler! { platform: Board, workers: 0, timers: COUNT };

static QUEUE: Queue = Queue::new(NoSpawner);
static ITEMS: [WorkItem<Queue>; COUNT] = [const { WorkItem::new(&QUEUE, || ()) }; COUNT];

/// Each deadline is the earliest so far, so its entry travels the whole way to the front.
fn deadline(number: usize) -> Instant {
    Instant::from_nanos((2 * COUNT - number) as u64 * 1_000_000)
}

#[cortex_m_rt::entry]
fn main() -> ! {
    QUEUE.set_options(ScheduleOptions::new().missed_runs(MissedRuns::Skip));
    for number in 1..COUNT {
        QUEUE.schedule_at_fixed_rate(deadline(number), SECOND, || ()).unwrap();
    }
    assert!(QUEUE.schedule_at(deadline(COUNT), || ()).unwrap().cancel());
    QUEUE.execute(|| ()).unwrap();
    for (number, item) in ITEMS.iter().enumerate() {
        item.schedule(deadline(number)).unwrap();
    }
    ITEMS[0].reschedule(Duration::ZERO).unwrap();
    assert!(ITEMS[1].cancel() && ITEMS[2].flush() && ITEMS[2].submit() == Ok(true));

    Jumping::park_until(deadline(COUNT / 2));
    while QUEUE.run_one() {}
    QUEUE.set_options(ScheduleOptions::new().run_delayed_after_shutdown(false));
    QUEUE.shutdown();
    assert!(QUEUE.is_terminated() && QUEUE.stats().completed > COUNT as u64);
    semihosting::process::exit(0)
}
