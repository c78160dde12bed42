//! A pool that starts its one worker through a `Spawner`. `main` stands in for the second core.

#![no_std]
#![no_main]

use core::cell::Cell;

use corepool::platform::{Bare, SpawnError, Spawner, Token, WfeParker};
use corepool::pool::StaticPool;
use critical_section::Mutex;

static POOL: StaticPool<Bare<WfeParker>, Mailbox, 1, 16, 16> = StaticPool::new(Mailbox);
static TOKEN: Mutex<Cell<Option<Token>>> = Mutex::new(Cell::new(None));

struct Mailbox;

impl Spawner for Mailbox {
    fn spawn(&self, _slot: usize, token: Token) -> Result<(), SpawnError> {
        critical_section::with(|section| TOKEN.borrow(section).set(Some(token)));
        Ok(())
    }
}

#[cortex_m_rt::entry]
fn main() -> ! {
    if POOL.execute(footprint::task()).is_ok()
        && let Some(token) = critical_section::with(|section| TOKEN.borrow(section).take())
    {
        token.run();
    }
    footprint::fail()
}
