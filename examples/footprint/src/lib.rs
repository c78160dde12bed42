//! What every measured binary has, the baseline too.

#![no_std]

use core::hint::black_box;

use cortex_m as _;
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

#[panic_handler]
fn panic(_: &core::panic::PanicInfo) -> ! {
    fail()
}
