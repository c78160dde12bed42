//! FreeRTOS's own queue, delay and stack marks.

use core::cell::UnsafeCell;
use core::ffi::c_void;
use core::ptr;

pub const FOREVER: u32 = u32::MAX;

unsafe extern "C" {
    fn vTaskDelay(ticks: u32);
    fn uxTaskGetStackHighWaterMark(task: *mut c_void) -> u32;
    fn xQueueGenericCreateStatic(
        length: u32,
        item_bytes: u32,
        items: *mut u32,
        queue: *mut c_void,
        kind: u8,
    ) -> *mut c_void;
    fn xQueueGenericSend(queue: *mut c_void, item: &u32, ticks: u32, position: i32) -> i32;
    fn xQueueGenericSendFromISR(
        queue: *mut c_void,
        item: &u32,
        woken: &mut i32,
        position: i32,
    ) -> i32;
    fn xQueueReceive(queue: *mut c_void, item: &mut u32, ticks: u32) -> i32;
}

/// Sleeps until so many ticks have come. Call it in a task.
pub fn delay(ticks: u32) {
    // SAFETY: any task may call it.
    unsafe { vTaskDelay(ticks) }
}

/// The most bytes that the calling task has used of its stack of [`STACK_BYTES`](crate::STACK_BYTES).
pub fn stack_used() -> usize {
    // SAFETY: null names the calling task.
    crate::STACK_BYTES - 4 * unsafe { uxTaskGetStackHighWaterMark(ptr::null_mut()) } as usize
}

/// A queue of 16 words. Call `create` once, before any other method.
#[repr(C, align(8))]
pub struct Queue {
    /// This is larger than any `StaticQueue_t`.
    header: UnsafeCell<[u32; 32]>,
    items: UnsafeCell<[u32; 16]>,
}

// SAFETY: only the kernel touches the fields.
unsafe impl Sync for Queue {}

impl Queue {
    #[allow(clippy::new_without_default, reason = "a queue is always a `static`")]
    pub const fn new() -> Self {
        Self { header: UnsafeCell::new([0; 32]), items: UnsafeCell::new([0; 16]) }
    }

    fn handle(&'static self) -> *mut c_void {
        self.header.get().cast()
    }

    pub fn create(&'static self) {
        // SAFETY: both buffers are large enough, and live for ever.
        unsafe { xQueueGenericCreateStatic(16, 4, self.items.get().cast(), self.handle(), 0) };
    }

    #[inline]
    pub fn send(&'static self, item: u32) {
        // SAFETY: the queue has been created.
        unsafe { xQueueGenericSend(self.handle(), &item, 0, 0) };
    }

    #[inline]
    pub fn send_from_interrupt(&'static self, item: u32) {
        let mut woken = 0;
        // SAFETY: the queue has been created, and the write only makes PendSV pending.
        unsafe {
            xQueueGenericSendFromISR(self.handle(), &item, &mut woken, 0);
            if woken != 0 {
                (0xE000_ED04 as *mut u32).write_volatile(1 << 28);
            }
        }
    }

    #[inline]
    pub fn receive(&'static self, ticks: u32) -> Option<u32> {
        let mut item = 0;
        // SAFETY: the queue has been created.
        (unsafe { xQueueReceive(self.handle(), &mut item, ticks) } != 0).then_some(item)
    }
}
