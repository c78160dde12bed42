//! A pool that starts its one worker through a `Spawner`.

#![no_std]
#![no_main]

use corepool::platform::{Bare, WfeParker};
use corepool::pool::StaticPool;
use footprint::Mailbox;

static POOL: StaticPool<Bare<WfeParker>, Mailbox, 1, 16, 16> = StaticPool::new(Mailbox);

#[cortex_m_rt::entry]
fn main() -> ! {
    if POOL.execute(footprint::task()).is_ok() {
        Mailbox::serve();
    }
    footprint::fail()
}
