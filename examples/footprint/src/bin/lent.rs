//! A pool whose one worker is a lent core.

#![no_std]
#![no_main]

use corepool::platform::{Bare, NoSpawner, WfeParker};
use corepool::pool::StaticPool;

static POOL: StaticPool<Bare<WfeParker>, NoSpawner, 1, 16, 16> = StaticPool::new(NoSpawner);

#[cortex_m_rt::entry]
fn main() -> ! {
    if POOL.execute(footprint::task()).is_ok() {
        let _refused = POOL.lend();
    }
    footprint::fail()
}
