//! A superloop runs a pool's tasks one at a time, on a chip with no atomic instructions.

#![no_std]
#![no_main]

use corepool::platform::{Bare, NoSpawner, SpinParker};
use corepool::pool::StaticPool;
use semihosting::{println, process};

/// No workers, 8 waiting tasks of up to 16 bytes, and 2 result handles.
static POOL: StaticPool<Bare<SpinParker>, NoSpawner, 0, 8, 16, 2> = StaticPool::new(NoSpawner);

#[riscv_rt::entry]
fn main() -> ! {
    POOL.execute(|| println!("superloop: hello from a task")).unwrap();
    let answer = POOL.submit(|| 6 * 7).unwrap();

    while POOL.run_one() {}

    assert_eq!(answer.join().unwrap(), 42);
    assert_eq!(POOL.stats().completed, 2);
    process::exit(0)
}
