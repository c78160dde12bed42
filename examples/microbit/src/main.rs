//! SysTick submits to a pool while thread mode submits and runs tasks, on a chip with no CAS.
//!
//! The timer's period keeps changing, and QEMU's `-icount` lets it strike between any two
//! instructions. The nRF51 of a real micro:bit has no SysTick: use one of its timers there.

#![no_std]
#![no_main]

use core::sync::atomic::Ordering::Relaxed;

use corepool::platform::{Bare, NoSpawner, WfeParker};
use corepool::pool::{InterruptSubmitter, Reason};
use cortex_m::peripheral::{SYST, syst::SystClkSource};
use cortex_m_rt::{entry, exception};
use portable_atomic::{AtomicBool, AtomicU32};
use semihosting::{println, process};

type Pool = corepool::static_pool! { platform: Bare<WfeParker>, workers: 1, queue: 6 };

static POOL: Pool = Pool::new(NoSpawner);
static SUBMITTER: InterruptSubmitter<Pool> = InterruptSubmitter::new(&POOL);

const TASKS: u32 = 10_000;

/// One submitter's tasks. One core runs them in order, so a lost or repeated one breaks the count.
struct Series {
    accepted: AtomicU32,
    run: AtomicU32,
}

impl Series {
    const fn new() -> Self {
        Self { accepted: AtomicU32::new(0), run: AtomicU32::new(0) }
    }

    fn next_task(&'static self) -> impl FnOnce() + Send {
        let number = self.accepted.load(Relaxed);
        move || assert_eq!(self.run.fetch_add(1, Relaxed), number)
    }
}

static FROM_THREAD: Series = Series::new();
static FROM_SYSTICK: Series = Series::new();
static IS_SUBMITTING: AtomicBool = AtomicBool::new(false);
static INTERRUPTED_SUBMITS: AtomicU32 = AtomicU32::new(0);

#[exception]
fn SysTick() {
    static mut TICKS: u32 = 0;

    *TICKS += 1;
    // SAFETY: only this handler touches the timer once it runs.
    unsafe { (*SYST::PTR).rvr.write(3_000 + *TICKS * 37 % 1_009) };
    INTERRUPTED_SUBMITS.add(IS_SUBMITTING.load(Relaxed).into(), Relaxed);

    if FROM_SYSTICK.accepted.load(Relaxed) == TASKS {
        let _full_or_shut_down = SUBMITTER.execute(|| POOL.shutdown());
    } else if SUBMITTER.execute(FROM_SYSTICK.next_task()).is_ok() {
        FROM_SYSTICK.accepted.add(1, Relaxed);
    }
}

#[entry]
fn main() -> ! {
    let mut timer = cortex_m::Peripherals::take().unwrap().SYST;
    timer.set_clock_source(SystClkSource::Core);
    timer.set_reload(3_000);
    timer.clear_current();
    timer.enable_interrupt();
    timer.enable_counter();

    // First a superloop, which fills the queue and empties it by turns.
    while FROM_SYSTICK.accepted.load(Relaxed) < TASKS / 2 {
        IS_SUBMITTING.store(true, Relaxed);
        let submitted = POOL.execute(FROM_THREAD.next_task());
        IS_SUBMITTING.store(false, Relaxed);
        match submitted {
            Ok(()) => FROM_THREAD.accepted.add(1, Relaxed),
            Err(rejected) => {
                assert_eq!(rejected.reason(), Reason::Saturated);
                while POOL.run_one() {}
            }
        }
    }
    // Then a worker, which sleeps between interrupts until a task shuts the pool down.
    POOL.lend().unwrap();

    assert!(POOL.is_terminated());
    let [from_thread, from_systick] = [&FROM_THREAD, &FROM_SYSTICK].map(|series| {
        assert_eq!(series.run.load(Relaxed), series.accepted.load(Relaxed));
        series.run.load(Relaxed)
    });
    let interrupted = INTERRUPTED_SUBMITS.load(Relaxed);
    assert!(from_thread > 1_000 && from_systick == TASKS && interrupted > 500);
    println!("micro:bit: {from_thread} tasks from thread mode and {from_systick} from SysTick");
    println!("micro:bit: {interrupted} submits were interrupted by another");
    process::exit(0)
}
