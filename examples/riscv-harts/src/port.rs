//! The port: a `Parker`, a `Clock` and a `Spawner`.

use corepool::platform::{Bare, Clock, Instant, Parker, SpawnError, Spawner, Token};
use corepool::queue::StaticArrayQueue;
use riscv::register::{mhartid, mie};

use crate::clint::{self, NANOS_A_TICK};

pub type Chip = Bare<Harts, Harts>;

pub const HARTS: usize = 4;

/// Slot `n` of a pool is hart `n + 1`, so one pool at a time can have workers.
pub struct Harts;

/// The token is the hart's software interrupt. It ends `WFI`, and is never taken as a trap.
impl Parker for Harts {
    // Each hart runs one thread, so none is preempted for long.
    const STRICT_PRIORITIES: bool = false;

    type Unparker = usize;

    fn unparker() -> usize {
        mhartid::read()
    }

    fn park() {
        Self::park_until(Instant::NEVER);
    }

    fn unpark(hart: usize) {
        clint::set_software_interrupt(hart, true);
    }

    fn cores() -> usize {
        HARTS
    }
}

impl Clock for Harts {
    fn now() -> Instant {
        Instant::from_nanos(clint::ticks() * NANOS_A_TICK)
    }

    fn park_until(deadline: Instant) {
        let hart = mhartid::read();
        // `WFI` wakes for a masked interrupt too, so none can slip in just before the sleep.
        riscv::interrupt::free(|| {
            let own_alarm = clint::alarm(hart);
            clint::set_alarm(hart, own_alarm.min(deadline.as_nanos().div_ceil(NANOS_A_TICK)));
            // SAFETY: interrupts are masked until this one is off again.
            unsafe {
                mie::set_msoft();
                riscv::asm::wfi();
                mie::clear_msoft();
            }
            clint::set_alarm(hart, own_alarm);
            clint::set_software_interrupt(hart, false);
        });
    }
}

static MAILBOXES: [StaticArrayQueue<Token, Chip, 1, 1, 0>; HARTS - 1] =
    [const { StaticArrayQueue::new() }; HARTS - 1];

impl Spawner for Harts {
    fn spawn(&self, slot: usize, token: Token) -> Result<(), SpawnError> {
        MAILBOXES.get(slot).ok_or(SpawnError)?.offer(token).map_err(|_| SpawnError)?;
        // A hart that has never worked is still asleep in its boot code.
        Self::unpark(slot + 1);
        Ok(())
    }
}

/// The life of every hart but the first.
pub fn serve(hart: usize) -> ! {
    MAILBOXES[hart - 1].iter().for_each(Token::run);
    unreachable!("nothing closes a mailbox")
}
