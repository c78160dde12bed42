//! What the measured binaries share.

#![no_std]

use core::cell::Cell;
use core::hint::black_box;

use corepool::platform::{SpawnError, Spawner, Token};
use cortex_m as _;
use critical_section::Mutex;
use semihosting::process;

/// A closure of 16 bytes that ends the program with success, if they all arrived.
pub fn task() -> impl FnOnce() + Send {
    let words = black_box([1u32, 2, 3, 4]);
    move || process::exit(i32::from(words[0] + words[1] + words[2] + words[3] != 10))
}

/// Ends a program whose task was not run.
pub fn fail() -> ! {
    process::exit(1)
}

/// A spawner whose one worker is whoever calls [`Mailbox::serve`].
pub struct Mailbox;

static TOKEN: Mutex<Cell<Option<Token>>> = Mutex::new(Cell::new(None));

impl Spawner for Mailbox {
    fn spawn(&self, _slot: usize, token: Token) -> Result<(), SpawnError> {
        critical_section::with(|section| TOKEN.borrow(section).set(Some(token)));
        Ok(())
    }
}

impl Mailbox {
    /// Stands in for a second core.
    pub fn serve() {
        if let Some(token) = critical_section::with(|section| TOKEN.borrow(section).take()) {
            token.run();
        }
    }
}

#[panic_handler]
fn panic(_: &core::panic::PanicInfo) -> ! {
    fail()
}
