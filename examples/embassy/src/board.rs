//! The interrupts and timers of Arm's MPS2 board, which has no device crate.

use core::ptr::with_exposed_provenance_mut;

use cortex_m::interrupt::InterruptNumber;
use cortex_m::peripheral::NVIC;

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Irq(pub u16);

// SAFETY: the value is the number.
unsafe impl InterruptNumber for Irq {
    fn number(self) -> u16 {
        self.0
    }
}

/// A CMSDK timer.
pub struct Timer {
    base: usize,
    pub irq: Irq,
}

pub const TIMER_0: Timer = Timer { base: 0x4000_0000, irq: Irq(8) };
pub const TIMER_1: Timer = Timer { base: 0x4000_1000, irq: Irq(9) };
/// Belongs to a UART that is never switched on, so only software raises it.
pub const SPARE_IRQ: Irq = Irq(0);

const CONTROL: usize = 0x0;
const RELOAD: usize = 0x8;
const CLEAR_INTERRUPT: usize = 0xc;
const COUNT_AND_INTERRUPT: u32 = 0b1001;

impl Timer {
    pub fn start(&self, ticks: u32) {
        self.restart(ticks);
        self.write(CONTROL, COUNT_AND_INTERRUPT);
        // SAFETY: no critical section rests on this interrupt being off.
        unsafe { NVIC::unmask(self.irq) };
    }

    /// Ends the interrupt, and asks for the next in `ticks`.
    pub fn restart(&self, ticks: u32) {
        self.write(RELOAD, ticks);
        self.write(CLEAR_INTERRUPT, 1);
    }

    pub fn stop(&self) {
        NVIC::mask(self.irq);
    }

    fn write(&self, register: usize, value: u32) {
        // SAFETY: this is one of the timer's registers.
        unsafe { with_exposed_provenance_mut::<u32>(self.base + register).write_volatile(value) }
    }
}
