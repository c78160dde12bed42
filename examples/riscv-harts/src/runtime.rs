//! What any firmware on several harts needs, and a HAL would supply: boot and a critical section.

use core::sync::atomic::AtomicUsize;
use core::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use riscv::register::{mhartid, mie, mstatus};

use crate::clint;

// Hart 0 sets up memory. Each other hart sleeps here until its first software interrupt.
core::arch::global_asm!(
    ".section .init.mp_hook, \"ax\"",
    ".global _mp_hook",
    "_mp_hook:",
    "    beqz a0, 2f",
    "    csrsi mie, {SOFTWARE}",
    "1:  wfi",
    "    csrr t0, mip",
    "    andi t0, t0, {SOFTWARE}",
    "    beqz t0, 1b",
    "    csrci mie, {SOFTWARE}",
    "    fence",
    "2:  seqz a0, a0",
    "    ret",
    SOFTWARE = const 1 << 3,
);

/// Lets the calling hart's alarm end a `WFI`.
pub fn start_timer(hart: usize) {
    clint::set_alarm(hart, u64::MAX);
    // SAFETY: no critical section rests on this bit.
    unsafe { mie::set_mtimer() };
}

/// Masking interrupts keeps out only this hart's handlers, so it also takes a spin lock.
struct AllHarts;

critical_section::set_impl!(AllHarts);

/// The number of the hart that is inside, plus one.
static OWNER: AtomicUsize = AtomicUsize::new(0);

const WAS_MASKED: u8 = 0;
const WAS_UNMASKED: u8 = 1;
const WAS_INSIDE: u8 = 2;

// SAFETY: the mask excludes this hart's handlers, and the lock excludes the other harts.
unsafe impl critical_section::Impl for AllHarts {
    unsafe fn acquire() -> u8 {
        let before = if mstatus::read().mie() { WAS_UNMASKED } else { WAS_MASKED };
        riscv::interrupt::disable();
        let us = mhartid::read() + 1;
        // Acquire: pairs with the store in `release`.
        while let Err(owner) = OWNER.compare_exchange(0, us, Acquire, Relaxed) {
            if owner == us {
                return WAS_INSIDE;
            }
            core::hint::spin_loop();
        }
        before
    }

    unsafe fn release(before: u8) {
        if before != WAS_INSIDE {
            OWNER.store(0, Release);
        }
        if before == WAS_UNMASKED {
            // SAFETY: this ends the outermost section.
            unsafe { riscv::interrupt::enable() };
        }
    }
}
