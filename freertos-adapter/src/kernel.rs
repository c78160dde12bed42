//! The kernel's functions, and the settings that `build.rs` has read from `FreeRTOSConfig.h`.
//!
//! Most of the kernel's documented calls are C macros. These are the functions that they expand to.

use core::ffi::{c_char, c_void};

include!(concat!(env!("OUT_DIR"), "/config.rs"));

/// `portMAX_DELAY`.
pub(crate) const FOREVER: u32 = u32::MAX;

/// `TimeOut_t`: the tick count, and how often it has wrapped.
#[derive(Default)]
#[repr(C)]
pub(crate) struct TimeOut {
    pub(crate) wraps: u32,
    pub(crate) ticks: u32,
}

unsafe extern "C" {
    pub(crate) fn vTaskStartScheduler();
    pub(crate) fn vTaskSuspendAll();
    pub(crate) fn xTaskResumeAll() -> i32;
    pub(crate) fn xTaskGetCurrentTaskHandle() -> *mut c_void;
    pub(crate) fn vTaskInternalSetTimeOutState(time: &mut TimeOut);
    pub(crate) fn ulTaskGenericNotifyTake(index: u32, clears: i32, ticks: u32) -> u32;
    pub(crate) fn vTaskGenericNotifyGiveFromISR(task: *mut c_void, index: u32, is_urgent: &mut i32);
    pub(crate) fn xTaskCreateStatic(
        entry: unsafe extern "C" fn(*mut c_void),
        name: *const c_char,
        stack_words: u32,
        argument: *mut c_void,
        priority: u32,
        stack: *mut c_void,
        control_block: *mut c_void,
    ) -> *mut c_void;
}
