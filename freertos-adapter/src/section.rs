//! The firmware's `critical-section`, which is the kernel's own mask.

use crate::cpu;

struct KernelMask;

critical_section::set_impl!(KernelMask);

// SAFETY: there is one core, and the mask keeps out other tasks and the interrupts that may call the
// kernel. A device interrupt above the kernel is refused. This crate makes no kernel call that would
// clear the mask inside a section.
unsafe impl critical_section::Impl for KernelMask {
    #[inline(always)]
    unsafe fn acquire() -> u32 {
        cpu::refuse_interrupt_above_kernel();
        cpu::mask()
    }

    #[inline(always)]
    unsafe fn release(old: u32) {
        // SAFETY: the caller passes the result of the matching `acquire`, and nests its sections.
        unsafe { cpu::unmask(old) }
    }
}
