//! One lent core that runs a task with a handle, and a timer of each kind.

#![no_std]
#![no_main]

use core::hint::black_box;
use core::time::Duration;

use corepool::platform::{Bare, NoSpawner, WfeParker};
use corepool::task::TaskHandle;
use footprint::Jumping;

type Board = Bare<WfeParker, Jumping>;
type Queue = corepool::static_scheduler! { platform: Board, timers: 4 };

static QUEUE: Queue = Queue::new(NoSpawner);

const PERIOD: Duration = Duration::from_millis(10);

fn finish(answer: TaskHandle<i32, Board>) {
    semihosting::process::exit(i32::from(answer.join().ok() != Some(42)));
}

#[cortex_m_rt::entry]
fn main() -> ! {
    if let Ok(answer) = QUEUE.submit(|| black_box(6) * 7)
        && QUEUE.schedule_at_fixed_rate(PERIOD, PERIOD, || black_box(())).is_ok()
        && QUEUE.schedule_with_fixed_delay(PERIOD, PERIOD, || black_box(())).is_ok()
        && QUEUE.schedule(Duration::from_millis(35), move || finish(answer)).is_ok()
    {
        let _lent = QUEUE.lend();
    }
    footprint::fail()
}
