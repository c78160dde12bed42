//! [`Task`]: the memory of one FreeRTOS task, which is unused or started.

use core::cell::{Cell, UnsafeCell};
use core::ffi::{CStr, c_void};
use core::mem::MaybeUninit;
use core::{error, fmt, ptr};

use corepool::platform::Parker;
use critical_section::Mutex;

use crate::platform::{Kernel, TaskRef};
use crate::{cpu, kernel};

/// Room for a saved context, and for the frames of a wait.
const MIN_STACK_BYTES: usize = 256;

#[repr(C, align(8))]
struct Memory<const BYTES: usize>(UnsafeCell<MaybeUninit<[u8; BYTES]>>);

/// The stack and the control block of one task, for a `static`. It takes no flash.
#[repr(C)]
pub struct Task<const STACK_BYTES: usize> {
    // The stack grows down, away from the fields after it.
    stack: Memory<STACK_BYTES>,
    control_block: Memory<{ kernel::CONTROL_BLOCK_BYTES as usize }>,
    is_started: Mutex<Cell<bool>>,
}

// SAFETY: only the call that sets `is_started` touches the memory, and it gives that to the kernel.
unsafe impl<const STACK_BYTES: usize> Sync for Task<STACK_BYTES> {}

/// Why a [`Task`] did not start.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum StartError {
    /// It has been started before.
    AlreadyStarted,
    /// The priority is not below `configMAX_PRIORITIES`.
    Priority,
    /// The caller is an interrupt, or a task in a critical section.
    Context,
}

impl fmt::Display for StartError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::AlreadyStarted => "this task has already been started",
            Self::Priority => "a task's priority must be below configMAX_PRIORITIES",
            Self::Context => "a task cannot be started from an interrupt or a critical section",
        })
    }
}

impl error::Error for StartError {}

impl<const STACK_BYTES: usize> Task<STACK_BYTES> {
    /// A task that has not started. `STACK_BYTES` is a multiple of 8, from 256 to 262,136.
    pub const fn new() -> Self {
        const {
            assert!(STACK_BYTES >= MIN_STACK_BYTES, "a stack needs at least 256 bytes");
            assert!(STACK_BYTES.is_multiple_of(8), "a stack's size must be a multiple of 8");
            // `configSTACK_DEPTH_TYPE` may have 16 bits.
            assert!(STACK_BYTES / 4 <= u16::MAX as usize, "a stack can have at most 262,136 bytes");
        }
        Self {
            stack: Memory(UnsafeCell::new(MaybeUninit::uninit())),
            control_block: Memory(UnsafeCell::new(MaybeUninit::uninit())),
            is_started: Mutex::new(Cell::new(false)),
        }
    }

    /// Starts the task, before or after the scheduler has started. If `body` returns, the task sleeps
    /// for ever.
    ///
    /// # Errors
    ///
    /// See [`StartError`].
    pub fn start(&'static self, name: &CStr, priority: u32, body: fn()) -> Result<(), StartError> {
        /// # Safety
        ///
        /// `body` is a `fn()`.
        unsafe extern "C" fn run(body: *mut c_void) {
            // SAFETY: the caller's promise.
            unsafe { core::mem::transmute::<*mut c_void, fn()>(body)() };
            loop {
                Kernel::park();
            }
        }

        // SAFETY: the argument is the `fn()` that `run` expects.
        unsafe { self.start_raw(name, priority, run, body as *mut c_void) }
    }

    /// # Safety
    ///
    /// Another task may call `entry` with `argument` at any later time, and `entry` never returns.
    pub(crate) unsafe fn start_raw(
        &'static self,
        name: &CStr,
        priority: u32,
        entry: unsafe extern "C" fn(*mut c_void),
        argument: *mut c_void,
    ) -> Result<(), StartError> {
        if priority >= kernel::MAX_PRIORITIES {
            return Err(StartError::Priority);
        }
        if !cpu::may_block() && !is_before_scheduler() {
            return Err(StartError::Context);
        }
        if critical_section::with(|section| self.is_started.borrow(section).replace(true)) {
            return Err(StartError::AlreadyStarted);
        }
        let (stack, words) = (self.stack.0.get().cast(), (STACK_BYTES / 4) as u32);
        // SAFETY: both buffers are `'static`, of the right size and alignment, and given away only
        // once. The kernel copies the name. With both buffers given, the call cannot fail.
        unsafe {
            kernel::xTaskCreateStatic(
                entry,
                name.as_ptr(),
                words,
                argument,
                priority,
                stack,
                self.handle().0,
            )
        };
        Ok(())
    }

    /// The handle of a static task is the address of its control block. It is valid once the task has
    /// started.
    pub(crate) fn handle(&self) -> TaskRef {
        TaskRef(ptr::from_ref(&self.control_block).cast_mut().cast())
    }
}

impl<const STACK_BYTES: usize> Default for Task<STACK_BYTES> {
    fn default() -> Self {
        Self::new()
    }
}

impl<const STACK_BYTES: usize> fmt::Debug for Task<STACK_BYTES> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Task").field("stack_bytes", &STACK_BYTES).finish_non_exhaustive()
    }
}

/// Whether the caller is `main`, which runs in thread mode on the main stack.
fn is_before_scheduler() -> bool {
    !cpu::is_in_task() && cpu::exception() == 0
}

/// Defines the firmware's `main`, which calls a `fn()` and then runs the tasks.
///
/// The kernel takes over the stack of `main`. That is safe here, because the function has returned.
///
/// ```ignore
/// corepool_freertos::entry!(setup);
///
/// fn setup() {
///     APP.start(c"app", 1, app).unwrap();
/// }
/// ```
#[macro_export]
macro_rules! entry {
    ($setup:expr) => {
        const _: () = {
            const COREPOOL_SETUP: fn() = $setup;

            // The inner block keeps `$setup` from naming this function.
            const _: () = {
                #[unsafe(export_name = "main")]
                extern "C" fn entry() -> ! {
                    COREPOOL_SETUP();
                    // SAFETY: only the startup code calls this function, which has no locals.
                    unsafe { $crate::start_scheduler() }
                }
            };
        };
    };
}

/// Runs the tasks, for a firmware that cannot use [`entry!`].
///
/// # Safety
///
/// The kernel gives the callers' stack to the interrupts, and drops nothing. So no value on that stack
/// may be pinned, or be borrowed by a task or an interrupt.
///
/// # Panics
///
/// If the scheduler is already running, or cannot start.
pub unsafe fn start_scheduler() -> ! {
    assert!(is_before_scheduler(), "only `main` can start the scheduler");
    // SAFETY: the scheduler has not started, and the caller has given up its stack.
    unsafe { kernel::vTaskStartScheduler() };
    panic!("the scheduler could not start")
}
