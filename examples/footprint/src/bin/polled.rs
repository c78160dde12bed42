//! A pool with no worker.

#![no_std]
#![no_main]

use corepool::platform::{Bare, NoSpawner, WfeParker};
use corepool::pool::StaticPool;

static POOL: StaticPool<Bare<WfeParker>, NoSpawner, 0, 16, 16> = StaticPool::new(NoSpawner);

#[cortex_m_rt::entry]
fn main() -> ! {
    if POOL.execute(footprint::task()).is_ok() {
        while POOL.run_one() {}
    }
    footprint::fail()
}
