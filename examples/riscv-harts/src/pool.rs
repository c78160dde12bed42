//! A pool grows, rejects, shrinks, takes a flood from every hart and an interrupt, and shuts down.

use core::sync::atomic::Ordering::Relaxed;
use core::sync::atomic::{AtomicU8, AtomicUsize};
use core::time::Duration;

use corepool::pool::{InterruptSubmitter, Reason, StaticConfig, StaticPool};
use corepool::queue::StaticArrayQueue;
use corepool::wait::Wait;
use riscv::interrupt::Interrupt;
use riscv::register::mhartid;
use semihosting::println;

use crate::clint;
use crate::port::{Chip, HARTS, Harts};

struct Elastic;

impl StaticConfig for Elastic {
    const CORE_THREADS: Option<usize> = Some(1);
    const KEEP_ALIVE: Duration = Duration::from_millis(20);
}

const WORKERS: usize = HARTS - 1;
const QUEUE: usize = 250;

type Pool = StaticPool<Chip, Harts, WORKERS, QUEUE, 16, 2, Elastic>;

static POOL: Pool = StaticPool::new(Harts);

/// The tasks' numbers: first those that fill the pool, then the harts', then the interrupt's.
const FILLERS: usize = WORKERS + QUEUE;
const FROM_HARTS: usize = 100_000;
const TASKS: usize = FROM_HARTS + 1_000;

static RUNS_BY_TASK: [AtomicU8; TASKS] = [const { AtomicU8::new(0) }; TASKS];
static RUNS_BY_HART: [AtomicUsize; HARTS] = [const { AtomicUsize::new(0) }; HARTS];

fn record(number: usize) {
    RUNS_BY_TASK[number].fetch_add(1, Relaxed);
    RUNS_BY_HART[mhartid::read()].fetch_add(1, Relaxed);
}

pub fn check() {
    assert_eq!(POOL.stats().threads, 0);
    grow_and_reject();
    sleep_until(|| POOL.stats().threads == 1);
    // No timer is running yet, so one lost wake-up would hang here.
    for n in 0..200 {
        assert_eq!(POOL.submit(move || n * n).unwrap().join().unwrap(), n * n);
    }
    flood();

    POOL.close();
    assert!(POOL.is_terminated());
    assert_eq!(POOL.execute(|| ()).unwrap_err().reason(), Reason::Shutdown);
    for (number, runs) in RUNS_BY_TASK.iter().enumerate() {
        assert_eq!(runs.load(Relaxed), 1, "runs of task {number}");
    }
    assert!(RUNS_BY_HART[1..].iter().all(|runs| runs.load(Relaxed) > 0));
    println!("pool: {TASKS} tasks ran once each, by hart {RUNS_BY_HART:?}");
    println!("pool: {}", POOL.stats());
}

fn grow_and_reject() {
    /// Holds the workers until it is closed.
    static GATE: StaticArrayQueue<(), Chip, 1, WORKERS, 0> = StaticArrayQueue::new();

    for number in 0..FILLERS {
        POOL.execute(move || {
            GATE.take().unwrap_err();
            record(number);
        })
        .unwrap();
        assert_eq!(POOL.stats().threads, 1 + number.saturating_sub(QUEUE));
    }
    assert_eq!(POOL.execute(|| unreachable!()).unwrap_err().reason(), Reason::Saturated);
    GATE.close();
}

static SUBMITTER: spin::Once<InterruptSubmitter<Pool>> = spin::Once::new();
static NEXT_FROM_INTERRUPT: AtomicUsize = AtomicUsize::new(FROM_HARTS);

#[riscv_rt::core_interrupt(Interrupt::MachineTimer)]
fn on_timer() {
    const PERIOD_TICKS: u64 = 1_000;

    let number = NEXT_FROM_INTERRUPT.load(Relaxed);
    let Some(submitter) = SUBMITTER.get().filter(|_| number < TASKS) else {
        return clint::set_alarm(0, u64::MAX);
    };
    if submitter.execute(move || record(number)).is_ok() {
        NEXT_FROM_INTERRUPT.store(number + 1, Relaxed);
    }
    clint::set_alarm(0, clint::ticks() + PERIOD_TICKS);
}

fn flood() {
    SUBMITTER.call_once(|| POOL.interrupt_submitter().unwrap());
    clint::set_alarm(0, 0);

    let submit_or_run = |number| {
        POOL.execute(move || record(number)).unwrap_or_else(|full| full.into_job().run());
    };
    // Hart 0 submits every other task, and each of those submits the next from its own hart.
    for number in (FILLERS..FROM_HARTS).step_by(2) {
        let task = move || {
            record(number);
            if number + 1 < FROM_HARTS {
                submit_or_run(number + 1);
            }
        };
        sleep_until(|| POOL.execute(task).is_ok());
    }
    sleep_until(|| NEXT_FROM_INTERRUPT.load(Relaxed) == TASKS);
}

fn sleep_until(mut holds: impl FnMut() -> bool) {
    while !holds() {
        Wait::<Chip>::timeout(Duration::from_micros(200)).sleep();
    }
}
