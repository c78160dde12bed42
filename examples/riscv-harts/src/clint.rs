//! The core-local interruptor of QEMU's `virt` board: a timer, and for each hart an alarm and a
//! software interrupt.

use core::ptr::with_exposed_provenance_mut;

pub const NANOS_A_TICK: u64 = 100;

const MSIP: usize = 0x0200_0000;
const MTIMECMP: usize = 0x0200_4000;
const MTIME: usize = 0x0200_bff8;

pub fn set_software_interrupt(hart: usize, is_pending: bool) {
    // These fences order the device's register with ordinary memory, on both sides.
    riscv::asm::fence();
    write(MSIP + 4 * hart, is_pending.into());
    riscv::asm::fence();
}

pub fn ticks() -> u64 {
    read_wide(MTIME)
}

pub fn alarm(hart: usize) -> u64 {
    read_wide(MTIMECMP + 8 * hart)
}

/// The hart's timer interrupt is pending from tick `at` on.
pub fn set_alarm(hart: usize, at: u64) {
    let alarm = MTIMECMP + 8 * hart;
    // In this order, no value on the way is earlier than both the old and the new one.
    write(alarm, u32::MAX);
    write(alarm + 4, (at >> 32) as u32);
    write(alarm, at as u32);
}

fn read_wide(address: usize) -> u64 {
    loop {
        let (high, low) = (read(address + 4), read(address));
        if read(address + 4) == high {
            return u64::from(high) << 32 | u64::from(low);
        }
    }
}

fn read(address: usize) -> u32 {
    // SAFETY: every caller names a register of the device.
    unsafe { with_exposed_provenance_mut::<u32>(address).read_volatile() }
}

fn write(address: usize, value: u32) {
    // SAFETY: as in `read`.
    unsafe { with_exposed_provenance_mut::<u32>(address).write_volatile(value) }
}
