//! Four RISC-V harts. A failed check panics, which ends QEMU with a status other than 0.

#![no_std]
#![no_main]

mod clint;
mod fork_join;
mod hand_off;
mod pool;
mod port;
mod runtime;
mod timers;

#[riscv_rt::entry]
fn main(hart: usize) -> ! {
    runtime::start_timer(hart);
    if hart != 0 {
        port::serve(hart);
    }
    // SAFETY: this is outside any critical section.
    unsafe { riscv::interrupt::enable() };

    pool::check();
    hand_off::check();
    fork_join::check();
    timers::check();
    semihosting::process::exit(0)
}
