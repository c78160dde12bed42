//! What the measured binaries share.

#![no_std]

use core::cell::Cell;
use core::hint::black_box;
use core::time::Duration;

use corepool::platform::{Clock, Instant, SpawnError, Spawner, Token};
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

/// A clock on which every timed sleep ends at once, at its deadline.
pub struct Jumping;

static NOW: Mutex<Cell<Instant>> = Mutex::new(Cell::new(Instant::ZERO));

impl Clock for Jumping {
    const RESOLUTION: Option<Duration> = Some(Duration::from_millis(1));

    fn now() -> Instant {
        critical_section::with(|section| NOW.borrow(section).get())
    }

    fn park_until(deadline: Instant) {
        critical_section::with(|section| NOW.borrow(section).set(deadline));
    }
}

/// How many bytes of stack `work` uses, to the nearest word. Interrupts must be off.
#[inline(never)]
pub fn stack_of(work: &mut dyn FnMut()) -> usize {
    const WORDS: usize = 1024;
    const PAINT: u32 = 0xC0FF_EE11;
    let top = cortex_m::register::msp::read() as *mut u32;
    // A `for` loop or a closure could become a call, whose frame would lie in the painted words.
    let mut depth = WORDS;
    while depth > 0 {
        // SAFETY: these words are below the stack pointer, and above every static of these programs.
        unsafe { top.sub(depth).write_volatile(PAINT) };
        depth -= 1;
    }
    black_box(work)();
    depth = WORDS;
    // SAFETY: as above.
    while depth > 0 && unsafe { top.sub(depth).read_volatile() } == PAINT {
        depth -= 1;
    }
    depth * size_of::<u32>()
}

/// Prints a figure for `ci/bare-metal`.
pub fn report(name: &str, value: usize) {
    semihosting::println!("{name} {value}");
}

#[panic_handler]
fn panic(_: &core::panic::PanicInfo) -> ! {
    fail()
}
