//! Thread mode is a pool's worker. Above it an embassy task awaits results, and above that two
//! timers of different priorities submit tasks, one in the middle of the other.
//!
//! The higher timer also feeds samples to a second embassy task, through a static queue.

#![no_std]
#![no_main]

mod board;

use core::sync::atomic::Ordering::Relaxed;
use core::sync::atomic::{AtomicBool, AtomicU32};

use board::{Irq, SPARE_IRQ, TIMER_0, TIMER_1, Timer};
use corepool::platform::{Bare, NoSpawner, WfeParker};
use corepool::pool::{InterruptSubmitter, StaticPool};
use corepool::queue::StaticArrayQueue;
use cortex_m_rt::{entry, exception};
use embassy_executor::InterruptExecutor;
use semihosting::{println, process};

/// Two handles: the worker still holds the last task's slot when its waker preempts it.
type Pool = StaticPool<Bare<WfeParker>, NoSpawner, 1, 32, 16, 2>;

static POOL: Pool = StaticPool::new(NoSpawner);
static SUBMITTER: InterruptSubmitter<Pool> = InterruptSubmitter::new(&POOL);
static EXECUTOR: InterruptExecutor = InterruptExecutor::new();

/// One consumer waits. An interrupt only ever `offer`s, so producers need no waiter slot.
static SAMPLES: StaticArrayQueue<u32, Bare<WfeParker>, 8, 1, 0> = StaticArrayQueue::new();
static SAMPLES_SENT: AtomicU32 = AtomicU32::new(0);
static SAMPLES_TAKEN: AtomicU32 = AtomicU32::new(0);

const TASKS: u32 = 5_000;

/// A timer that submits numbered tasks. One worker runs them in order, so a lost or repeated one
/// breaks the count.
struct Source {
    timer: Timer,
    period: u32,
    accepted: AtomicU32,
    run: AtomicU32,
    is_submitting: AtomicBool,
}

static LOW: Source = Source::new(TIMER_0, 1_100);
static HIGH: Source = Source::new(TIMER_1, 1_300);
static NESTED_SUBMITS: AtomicU32 = AtomicU32::new(0);
static AWAITED: AtomicU32 = AtomicU32::new(0);

impl Source {
    const fn new(timer: Timer, period: u32) -> Self {
        let (accepted, run) = (AtomicU32::new(0), AtomicU32::new(0));
        Self { timer, period, accepted, run, is_submitting: AtomicBool::new(false) }
    }

    fn on_interrupt(&'static self) {
        let number = self.accepted.load(Relaxed);
        // The periods drift, so that each interrupt meets the others at every step.
        self.timer.restart(self.period + number * 7 % 101);
        if number == TASKS {
            return self.timer.stop();
        }
        self.is_submitting.store(true, Relaxed);
        if SUBMITTER.execute(move || assert_eq!(self.run.fetch_add(1, Relaxed), number)).is_ok() {
            self.accepted.store(number + 1, Relaxed);
        }
        self.is_submitting.store(false, Relaxed);
    }

    fn is_done(&self) -> bool {
        self.run.load(Relaxed) == TASKS
    }
}

/// Called from an interrupt. If the queue is full, the same sample is offered next time.
fn send_sample() {
    let sample = SAMPLES_SENT.load(Relaxed);
    if SAMPLES.offer(sample).is_ok() {
        SAMPLES_SENT.store(sample + 1, Relaxed);
    }
}

/// Sleeps until an interrupt has queued a sample, and ends when the queue is closed and drained.
#[embassy_executor::task]
async fn take_samples() {
    while let Ok(sample) = SAMPLES.take_async().await {
        assert_eq!(SAMPLES_TAKEN.fetch_add(1, Relaxed), sample);
    }
    assert!(SAMPLES.is_closed());
}

/// It runs in an interrupt, so it too submits through the `InterruptSubmitter`.
#[embassy_executor::task]
async fn offload() {
    while !(LOW.is_done() && HIGH.is_done()) {
        let n = AWAITED.fetch_add(1, Relaxed) % 100;
        let sum = SUBMITTER.submit(move || (1..=n).map(core::hint::black_box).sum::<u32>());
        assert_eq!(sum.unwrap().await.unwrap(), n * (n + 1) / 2);
    }
    SAMPLES.close();
    SUBMITTER.execute(|| POOL.shutdown()).unwrap();
}

/// # Safety
///
/// Only the vector table calls it.
#[exception]
unsafe fn DefaultHandler(number: i16) {
    match Irq(number as u16) {
        // SAFETY: this is the executor's interrupt, which is masked until it has started.
        SPARE_IRQ => unsafe { EXECUTOR.on_interrupt() },
        irq if irq == LOW.timer.irq => LOW.on_interrupt(),
        irq if irq == HIGH.timer.irq => {
            NESTED_SUBMITS.fetch_add(LOW.is_submitting.load(Relaxed).into(), Relaxed);
            HIGH.on_interrupt();
            if HIGH.accepted.load(Relaxed).is_multiple_of(16) {
                send_sample();
            }
        }
        _ => panic!("unexpected exception {number}"),
    }
}

#[entry]
fn main() -> ! {
    let mut nvic = cortex_m::Peripherals::take().unwrap().NVIC;
    for (irq, priority) in [(HIGH.timer.irq, 0x40), (LOW.timer.irq, 0x80), (SPARE_IRQ, 0xc0)] {
        // SAFETY: no critical section rests on priorities.
        unsafe { nvic.set_priority(irq, priority) };
    }
    LOW.timer.start(LOW.period);
    HIGH.timer.start(HIGH.period);
    let spawner = EXECUTOR.start(SPARE_IRQ);
    spawner.spawn(take_samples().unwrap());
    spawner.spawn(offload().unwrap());

    POOL.lend().unwrap();

    let (nested, awaited) = (NESTED_SUBMITS.load(Relaxed), AWAITED.load(Relaxed));
    assert!(LOW.is_done() && HIGH.is_done() && nested > 100 && awaited > 100);
    assert_eq!(POOL.stats().completed, u64::from(2 * TASKS + awaited + 1));
    println!("embassy: {TASKS} tasks from each of two interrupts, {nested} of them nested");
    println!("embassy: {awaited} results awaited");
    let samples = SAMPLES_TAKEN.load(Relaxed);
    assert!(samples == SAMPLES_SENT.load(Relaxed) && samples > 100);
    println!("embassy: {samples} samples passed from an interrupt to a task");
    process::exit(0)
}
