//! The [`Parker`] and the [`Clock`].
//!
//! A task's token is its last notification, which leaves index 0 to the firmware and to stream buffers.

use core::ffi::c_void;
use core::time::Duration;

use corepool::platform::{Bare, Clock, Instant, Parker};
use corepool::wait::Wait;

use crate::cpu;
use crate::kernel::{self, FOREVER, NOTIFICATION_INDEX, TimeOut};

const HZ: u64 = kernel::TICK_RATE_HZ as u64;

/// The platform to name in a pool, scheduler or queue.
pub type FreeRtos = Bare<Kernel, Kernel>;

/// The [`Parker`] and the [`Clock`] of [`FreeRtos`].
///
/// A call that has to sleep panics in an interrupt, in a critical section, and before the scheduler
/// has started.
#[derive(Clone, Copy, Debug)]
pub enum Kernel {}

/// Names a task to [`Parker::unpark`].
#[derive(Clone, Copy, Debug)]
pub struct TaskRef(pub(crate) *mut c_void);

// SAFETY: any task or interrupt may notify a task through its handle.
unsafe impl Send for TaskRef {}

#[inline(always)]
fn assert_may_block() {
    assert!(cpu::may_block(), "only a FreeRTOS task can wait, and not in a critical section");
}

/// The kernel's ticks, which it counts together with their wraps. The caller has set the mask.
fn ticks() -> u64 {
    let mut time = TimeOut::default();
    // SAFETY: this copies two variables, which change only under the mask. It is
    // `vTaskSetTimeOutState` without the critical section, which an interrupt may not enter.
    unsafe { kernel::vTaskInternalSetTimeOutState(&mut time) };
    u64::from(time.wraps) << 32 | u64::from(time.ticks)
}

impl Parker for Kernel {
    type Unparker = TaskRef;

    #[inline]
    fn unparker() -> TaskRef {
        assert_may_block();
        // SAFETY: it only reads the handle, which is that of the calling task.
        TaskRef(unsafe { kernel::xTaskGetCurrentTaskHandle() })
    }

    #[inline]
    fn park() {
        assert_may_block();
        // SAFETY: the caller is a task that may block, and `probe.c` has checked the index.
        unsafe { kernel::ulTaskGenericNotifyTake(NOTIFICATION_INDEX, 1, FOREVER) };
    }

    #[inline(always)]
    fn unpark(task: TaskRef) {
        // Our own critical section has made this check. That of another crate has not.
        #[cfg(not(feature = "critical-section"))]
        cpu::refuse_interrupt_above_kernel();
        let mut is_urgent = 0;
        // SAFETY: the handle is that of a task, which is never deleted. On Cortex-M the form for
        // interrupts also works in a task. Unlike the other form, it restores the caller's mask.
        unsafe {
            kernel::vTaskGenericNotifyGiveFromISR(task.0, NOTIFICATION_INDEX, &mut is_urgent)
        };
        if kernel::USE_PREEMPTION != 0 && is_urgent != 0 {
            cpu::request_switch();
        }
    }
}

impl Clock for Kernel {
    const RESOLUTION: Option<Duration> = Some(Instant::tick(HZ));

    fn now() -> Instant {
        Instant::from_ticks(cpu::masked(ticks), HZ)
    }

    fn park_until(deadline: Instant) {
        assert_may_block();
        let end = deadline.to_ticks(HZ);
        // The timeout counts from the kernel's own reading of the tick. The mask keeps a tick or a
        // preemption from coming between our reading and that one, and making the timeout late.
        cpu::masked(|| {
            let left = end.saturating_sub(ticks()).min(u64::from(FOREVER - 1)) as u32;
            // SAFETY: as in `park`. The kernel clears the mask before it switches, and the mask was
            // clear before.
            unsafe { kernel::ulTaskGenericNotifyTake(NOTIFICATION_INDEX, 1, left) };
        });
    }
}

/// Blocks the calling task for at least `duration`.
pub fn sleep(duration: Duration) {
    Wait::<FreeRtos>::timeout(duration).sleep();
}
