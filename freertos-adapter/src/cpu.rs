//! The Cortex-M registers that the kernel's ports reach through C macros.
//!
//! The *mask* keeps out the task switch and every interrupt that may call the kernel. It is `BASEPRI`
//! where the core has one, and otherwise `PRIMASK`, as in the kernel's own ports. An interrupt that
//! the mask does not keep out is *above the kernel*.

use core::arch::asm;

macro_rules! read {
    ($register:literal) => {{
        let value: u32;
        // SAFETY: reading a special register changes nothing.
        unsafe { asm!(concat!("mrs {}, ", $register), out(reg) value, options(nomem, nostack, preserves_flags)) };
        value
    }};
}

/// The number of the exception that is being handled, or 0.
#[inline(always)]
pub(crate) fn exception() -> u32 {
    read!("IPSR")
}

/// Whether a task is running. Only tasks use the process stack, and `SPSEL` reads 0 in a handler.
#[inline(always)]
pub(crate) fn is_in_task() -> bool {
    const SPSEL: u32 = 1 << 1;
    read!("CONTROL") & SPSEL != 0
}

/// Whether a task is running, outside any critical section. Only then may it call a kernel function
/// that is not for interrupts, because those clear the mask.
#[inline(always)]
pub(crate) fn may_block() -> bool {
    #[cfg(has_basepri)]
    let masks = read!("BASEPRI") | read!("PRIMASK");
    #[cfg(not(has_basepri))]
    let masks = read!("PRIMASK");
    is_in_task() && masks == 0
}

/// Sets the mask, and returns its old value.
#[inline(always)]
pub(crate) fn mask() -> u32 {
    #[cfg(has_basepri)]
    {
        let (old, level) = (read!("BASEPRI"), crate::kernel::MAX_SYSCALL_INTERRUPT_PRIORITY);
        #[cfg(feature = "cm7-r0p1")]
        let primask = read!("PRIMASK");
        // SAFETY: this only masks more. A write that raises the priority takes effect at once, and
        // without `nomem` no access moves across it.
        unsafe {
            #[cfg(not(feature = "cm7-r0p1"))]
            asm!("msr BASEPRI_MAX, {}", in(reg) level, options(nostack, preserves_flags));
            #[cfg(feature = "cm7-r0p1")]
            asm!("cpsid i", "msr BASEPRI_MAX, {}", "msr PRIMASK, {}",
                in(reg) level, in(reg) primask, options(nostack, preserves_flags));
        }
        old
    }
    #[cfg(not(has_basepri))]
    {
        let old = read!("PRIMASK");
        // SAFETY: this only masks more. Without `nomem`, no access moves across it.
        unsafe { asm!("cpsid i", options(nostack, preserves_flags)) };
        old
    }
}

/// Restores the mask.
///
/// # Safety
///
/// `old` is the result of the latest [`mask`] that has not been undone.
#[inline(always)]
pub(crate) unsafe fn unmask(old: u32) {
    // SAFETY: by the caller's promise, this ends no outer critical section.
    unsafe {
        #[cfg(has_basepri)]
        asm!("msr BASEPRI, {}", in(reg) old, options(nostack, preserves_flags));
        #[cfg(not(has_basepri))]
        asm!("msr PRIMASK, {}", in(reg) old, options(nostack, preserves_flags));
    }
}

/// Runs `section` with the mask set.
#[inline(always)]
pub(crate) fn masked<R>(section: impl FnOnce() -> R) -> R {
    let old = mask();
    let result = section();
    // SAFETY: `old` is from the `mask` above, and these targets do not unwind.
    unsafe { unmask(old) };
    result
}

/// Panics in a device interrupt that is above the kernel, which the mask would not exclude.
#[inline(always)]
pub(crate) fn refuse_interrupt_above_kernel() {
    #[cfg(has_basepri)]
    if let Some(interrupt) = exception().checked_sub(16) {
        const NVIC_IPR: *const u8 = 0xE000_E400 as *const u8;
        // SAFETY: the NVIC has one readable byte of priority for each interrupt.
        let priority = unsafe { NVIC_IPR.add(interrupt as usize).read_volatile() };
        if u32::from(priority) < crate::kernel::MAX_SYSCALL_INTERRUPT_PRIORITY {
            panic_once();
        }
    }
}

/// The panic handler may itself take a critical section, so a second call returns.
#[cfg(has_basepri)]
#[cold]
#[inline(never)]
fn panic_once() {
    use core::sync::atomic::{AtomicBool, Ordering::Relaxed};

    static HAS_PANICKED: AtomicBool = AtomicBool::new(false);
    // Relaxed: the flag guards no other data.
    let is_first = !HAS_PANICKED.swap(true, Relaxed);
    assert!(
        !is_first,
        "this interrupt is above configMAX_SYSCALL_INTERRUPT_PRIORITY: lower its priority"
    );
}

/// `portYIELD`: switches to the most urgent task, once no handler runs and the mask is clear.
#[inline(always)]
pub(crate) fn request_switch() {
    const ICSR: *mut u32 = 0xE000_ED04 as *mut u32;
    const PENDSVSET: u32 = 1 << 28;
    // SAFETY: this only makes the kernel's PendSV handler pending. The barriers let it run before the
    // next instruction.
    unsafe {
        ICSR.write_volatile(PENDSVSET);
        asm!("dsb", "isb", options(nostack, preserves_flags));
    }
}
