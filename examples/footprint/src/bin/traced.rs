//! The whole life of a pool, for `count.awk` to read in QEMU's trace.
//!
//! When the worker goes to sleep an interrupt submits twice. Only the first has a worker to wake.

#![no_std]
#![no_main]

use core::cell::Cell;

use corepool::platform::{Bare, Parker, WfeParker};
use corepool::pool::{InterruptSubmitter, StaticPool};
use cortex_m::peripheral::SCB;
use cortex_m_rt::{entry, exception};
use critical_section::Mutex;
use footprint::Mailbox;

type Pool = StaticPool<Bare<InterruptedSleep>, Mailbox, 1, 16, 16>;

static POOL: Pool = StaticPool::new(Mailbox);
static SUBMITTER: Mutex<Cell<Option<InterruptSubmitter<Pool>>>> = Mutex::new(Cell::new(None));

struct InterruptedSleep;

impl Parker for InterruptedSleep {
    type Unparker = ();

    fn unparker() {}

    fn park() {
        SCB::set_pendsv();
        cortex_m::asm::isb();
    }

    fn unpark((): ()) {
        WfeParker::unpark(());
    }
}

fn task() -> impl FnOnce() + Send {
    let words = core::hint::black_box([0u32; 4]);
    move || {
        core::hint::black_box(words);
        POOL.shutdown();
    }
}

/// What is counted: from here until the trace is back in the handler.
#[inline(never)]
#[unsafe(no_mangle)]
fn counted_submit(submitter: InterruptSubmitter<Pool>) -> bool {
    submitter.execute(task()).is_ok()
}

#[exception]
fn PendSV() {
    let submitter = critical_section::with(|section| SUBMITTER.borrow(section).get()).unwrap();
    assert!(counted_submit(submitter) && counted_submit(submitter));
}

#[entry]
fn main() -> ! {
    POOL.execute(|| ()).unwrap();
    let submitter = POOL.interrupt_submitter().ok();
    critical_section::with(|section| SUBMITTER.borrow(section).set(submitter));
    Mailbox::serve();
    assert!(POOL.is_terminated() && POOL.stats().completed == 3);
    semihosting::process::exit(0)
}
