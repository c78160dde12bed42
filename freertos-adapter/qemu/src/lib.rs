//! The board, and the kernel's own calls that the checks compare corepool with.
//!
//! Timer 0 raises the one device interrupt. Timer 1 measures time, independently of the kernel's tick.

#![no_std]

pub mod native;

use core::arch::asm;
use core::cell::Cell;
use core::ffi::{c_char, c_void};
use core::time::Duration;

use corepool_freertos::{Task, start_scheduler};
use portable_atomic::{AtomicPtr, AtomicUsize, Ordering::SeqCst};
use semihosting::process;

/// The size of each stack that [`start`] gives out.
pub const STACK_BYTES: usize = 4096;
/// The priority of the task that [`run`] starts, which is above all others.
pub const CONDUCTOR: u32 = 7;

const TIMER0: usize = 0x4000_0000;
const TIMER1: usize = 0x4000_1000;
const CONTROL: usize = 0;
const VALUE: usize = 4;
const RELOAD: usize = 8;
const CLEAR: usize = 12;
const INTERRUPT: usize = 8;
const NVIC_ISER: usize = 0xE000_E100;
const NVIC_IPR: usize = 0xE000_E400;

/// An interrupt priority that may call the kernel, and one that is above it.
pub const UNDER_KERNEL: u8 = 0x80;
pub const ABOVE_KERNEL: u8 = 0x00;

static HANDLER: AtomicPtr<()> = AtomicPtr::new(core::ptr::null_mut());

#[unsafe(link_section = ".vector_table.interrupts")]
#[unsafe(no_mangle)]
static __INTERRUPTS: [extern "C" fn(); INTERRUPT + 1] = [on_timer; INTERRUPT + 1];

extern "C" fn on_timer() {
    write(TIMER0 + CONTROL, 0);
    write(TIMER0 + CLEAR, 1);
    // SAFETY: the timer runs only after `interrupt_after` has stored a `fn()`.
    unsafe { core::mem::transmute::<*mut (), fn()>(HANDLER.load(SeqCst))() }
}

fn write(register: usize, value: u32) {
    // SAFETY: each caller names a register of a timer or of the NVIC.
    unsafe { (register as *mut u32).write_volatile(value) }
}

pub fn set_interrupt_priority(priority: u8) {
    write(NVIC_IPR + INTERRUPT, priority.into());
}

/// Calls `handler` in an interrupt, after so many counts. An instruction takes 1.6 counts.
pub fn interrupt_after(counts: u32, handler: fn()) {
    HANDLER.store(handler as *mut (), SeqCst);
    write(TIMER0 + RELOAD, u32::MAX);
    write(TIMER0 + VALUE, counts);
    write(TIMER0 + CONTROL, 0b1001);
}

/// A reading of timer 1, which counts at 25 MHz.
#[derive(Clone, Copy)]
pub struct Stamp(pub u32);

impl Stamp {
    #[inline(always)]
    pub fn now() -> Self {
        // SAFETY: this is the timer's value register.
        Self(!unsafe { ((TIMER1 + VALUE) as *const u32).read_volatile() })
    }

    #[inline(always)]
    pub fn counts(self) -> u32 {
        Self::now().0.wrapping_sub(self.0)
    }

    pub fn elapsed(self) -> Duration {
        Duration::from_nanos(u64::from(self.counts()) * 40)
    }
}

/// Uses the processor for `time`.
pub fn compute(time: Duration) {
    let start = Stamp::now();
    while start.elapsed() < time {
        vApplicationIdleHook();
    }
}

pub const fn ms(count: u64) -> Duration {
    Duration::from_millis(count)
}

/// Starts `body` as a task.
pub fn start(priority: u32, body: fn()) {
    static TASKS: [Task<STACK_BYTES>; 40] = [const { Task::new() }; 40];
    static USED: AtomicUsize = AtomicUsize::new(0);
    TASKS[USED.fetch_add(1, SeqCst)].start(c"test", priority, body).unwrap();
}

/// Starts the timers and the interrupt.
pub fn init() {
    write(TIMER1 + RELOAD, u32::MAX);
    write(TIMER1 + VALUE, u32::MAX);
    write(TIMER1 + CONTROL, 1);
    set_interrupt_priority(UNDER_KERNEL);
    write(NVIC_ISER, 1 << INTERRUPT);
}

/// Runs `conductor` as the most urgent task, and ends QEMU with success once it has returned.
pub fn run(conductor: fn()) -> ! {
    static BODY: critical_section::Mutex<Cell<fn()>> =
        critical_section::Mutex::new(Cell::new(|| ()));
    critical_section::with(|section| BODY.borrow(section).set(conductor));
    init();
    start(CONDUCTOR, || {
        critical_section::with(|section| BODY.borrow(section).get())();
        process::exit(0)
    });
    // SAFETY: each program calls this from a `main` that pins and lends none of its locals.
    unsafe { start_scheduler() }
}

/// QEMU loses ticks in `WFI`, and runs straight code faster than the idle task's short loop.
#[inline(never)]
#[unsafe(no_mangle)]
extern "C" fn vApplicationIdleHook() {
    // SAFETY: these instructions do nothing.
    unsafe { asm!(".rept 200", "nop", ".endr", options(nomem, nostack, preserves_flags)) }
}

#[unsafe(no_mangle)]
extern "C" fn vApplicationStackOverflowHook(_task: *mut c_void, _name: *const c_char) {
    panic!("a stack has overflowed");
}

#[unsafe(no_mangle)]
extern "C" fn kernel_assertion_failed(line: i32) {
    panic!("the kernel's assertion on line {line} has failed");
}

/// # Safety
///
/// Only the processor calls it.
#[cortex_m_rt::exception]
unsafe fn HardFault(frame: &cortex_m_rt::ExceptionFrame) -> ! {
    panic!("hard fault at {:#x}", frame.pc())
}
