//! One worker and one stack for a debounced button, a periodic timer and plain tasks.
//!
//! SysTick is the clock, and also stands in for the button's interrupt.

#![no_std]
#![no_main]

use core::sync::atomic::Ordering::Relaxed;
use core::time::Duration;

use corepool::platform::{Bare, Clock, Instant, NoSpawner, Parker, WfeParker};
use corepool::pool::InterruptSubmitter;
use corepool::schedule::WorkItem;
use cortex_m::peripheral::syst::SystClkSource;
use cortex_m_rt::{entry, exception};
use portable_atomic::AtomicU32;
use semihosting::{println, process};

type Queue = corepool::static_scheduler! { platform: Bare<WfeParker, Millis>, timers: 2 };

static QUEUE: Queue = Queue::new(NoSpawner);
static BUTTON: WorkItem<Queue> = WorkItem::new(&QUEUE, on_press);
static PRESSES: AtomicU32 = AtomicU32::new(0);
static BLINKS: AtomicU32 = AtomicU32::new(0);

/// In each 100 ms, the contact bounces for the first 10.
fn is_bouncing(millis: u32) -> bool {
    millis % 100 < 10
}

fn on_press() {
    let millis = MILLIS.load(Relaxed);
    assert!(millis % 100 >= 9 + 20, "the item ran less than 20 ms after the last edge");
    println!("debounce: press {} at {millis} ms", PRESSES.fetch_add(1, Relaxed) + 1);
}

#[exception]
fn SysTick() {
    let millis = MILLIS.fetch_add(1, Relaxed) + 1;
    if millis == 290 {
        InterruptSubmitter::new(&QUEUE).execute(|| QUEUE.shutdown()).unwrap();
    } else if is_bouncing(millis) {
        let _shut_down = BUTTON.reschedule(Duration::from_millis(20));
    }
}

struct Millis;

/// It wraps after 49 days. `tick_clock!` makes a clock that outlasts that.
static MILLIS: AtomicU32 = AtomicU32::new(0);

impl Clock for Millis {
    const RESOLUTION: Option<Duration> = Some(Duration::from_millis(1));

    fn now() -> Instant {
        Instant::from_nanos(u64::from(MILLIS.load(Relaxed)) * 1_000_000)
    }

    /// Each tick ends the sleep, and the worker then looks at the time again.
    fn park_until(_deadline: Instant) {
        WfeParker::park();
    }
}

#[entry]
fn main() -> ! {
    let period = Duration::from_millis(50);
    QUEUE.schedule_at_fixed_rate(period, period, || BLINKS.add(1, Relaxed)).unwrap();

    let mut timer = cortex_m::Peripherals::take().unwrap().SYST;
    timer.set_clock_source(SystClkSource::Core);
    timer.set_reload(16_000 - 1);
    timer.clear_current();
    timer.enable_interrupt();
    timer.enable_counter();

    QUEUE.lend().unwrap();
    assert_eq!((PRESSES.load(Relaxed), BLINKS.load(Relaxed)), (3, 5));
    process::exit(0)
}
