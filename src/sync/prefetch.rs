//! Asking for cache lines before they are needed.
//!
//! A CAS waits for the stores before it, so a series of calls would fetch the lines that another
//! core holds one at a time. These hints let the transfers overlap. They change no result. A
//! *stream* is a thread that uses consecutive slots of a queue.

pub(crate) const LINE: usize = 64;

/// How many bytes ahead a stream prefetches. With many more, it would take lines that the other
/// side of a short queue still needs.
pub(crate) const LEAD: usize = 512;

#[derive(Clone, Copy)]
pub(crate) enum Intent {
    Read,
    Write,
}

/// Asks for the first lines of `slots`, at the start of a stream through them.
#[inline(always)]
pub(crate) fn start<S>(slots: &[S], intent: Intent) {
    for offset in (0..size_of_val(slots).min(LEAD)).step_by(LINE) {
        line(slots.as_ptr().cast::<u8>().wrapping_add(offset), intent);
    }
}

/// Asks to write the slot that a stream, now at `offset`, will soon reach, if there is one. A stream
/// that moves `batch` slots at a time prefetches a whole batch ahead, but at most `4 * LEAD` bytes.
#[inline(always)]
pub(crate) fn ahead<S>(slots: &[S], offset: usize, batch: usize) {
    let slots_in = |bytes: usize| bytes.div_ceil(size_of::<S>().max(1));
    if let Some(slot) = slots.get(offset + batch.clamp(slots_in(LEAD), slots_in(4 * LEAD))) {
        start(core::slice::from_ref(slot), Intent::Write);
    }
}

/// Asks for the line at `address`, which need not be valid.
#[cfg(all(target_arch = "x86_64", not(miri)))]
#[inline(always)]
pub(crate) fn line<T>(address: *const T, intent: Intent) {
    use core::arch::asm;
    // SAFETY: a prefetch never faults, and has no effect that a program can see. The intrinsic
    // would drop the intent to write unless the build enables `prfchw`.
    unsafe {
        match intent {
            Intent::Read => {
                asm!("prefetcht0 [{}]", in(reg) address, options(nostack, preserves_flags, readonly))
            }
            Intent::Write => {
                asm!("prefetchw [{}]", in(reg) address, options(nostack, preserves_flags, readonly))
            }
        }
    }
}

/// Elsewhere the gain has not been measured.
#[cfg(not(all(target_arch = "x86_64", not(miri))))]
#[inline(always)]
pub(crate) fn line<T>(_address: *const T, _intent: Intent) {}
