//! One lent core that runs two work items, one of them delayed.

#![no_std]
#![no_main]

use core::time::Duration;

use corepool::platform::{Bare, NoSpawner, WfeParker};
use corepool::schedule::WorkItem;
use footprint::Jumping;

type Queue = corepool::static_scheduler! { platform: Bare<WfeParker, Jumping>, timers: 1 };

static QUEUE: Queue = Queue::new(NoSpawner);
static EDGE: WorkItem<Queue> = WorkItem::new(&QUEUE, || {
    let _pending = SETTLED.reschedule(Duration::from_millis(20));
});
static SETTLED: WorkItem<Queue> = WorkItem::new(&QUEUE, || footprint::task()());

#[cortex_m_rt::entry]
fn main() -> ! {
    if EDGE.submit().is_ok() {
        let _lent = QUEUE.lend();
    }
    footprint::fail()
}
