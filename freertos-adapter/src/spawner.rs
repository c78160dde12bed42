//! [`Workers`]: the tasks that a pool's workers run on, and the macro that makes a spawner of them.
//!
//! Each slot has a task and a *mailbox*, which holds at most one token. The task starts with the
//! slot's first token, and then runs each token that comes. It is never deleted, because its stack is
//! still in use when the pool gives the slot to the next worker.

use core::cell::Cell;
use core::ffi::{CStr, c_void};
use core::fmt;
use core::ptr::{self, NonNull};

use corepool::platform::{Parker, SpawnError, Token};
use critical_section::Mutex;

use crate::platform::Kernel;
use crate::task::{StartError, Task};
use crate::{cpu, kernel};

/// Declares a [`Spawner`](corepool::platform::Spawner) for one pool, with static stacks.
///
/// | Setting | Meaning |
/// |---|---|
/// | `tasks` | How many tasks it can start. Give it as many as the pool has workers. |
/// | `priority` | Their priority, below `configMAX_PRIORITIES` |
/// | `stack_bytes` | The size of each stack: a multiple of 8, and at least 256 |
///
/// The tasks have the name of the type. A second pool that uses the same type gets no worker.
///
/// ```ignore
/// corepool_freertos::spawner! {
///     struct Sensors { tasks: 2, priority: 3, stack_bytes: 1024 }
/// }
/// type Pool = corepool::static_pool! { platform: FreeRtos, spawner: Sensors, workers: 2 };
/// static POOL: Pool = Pool::new(Sensors);
/// ```
#[macro_export]
macro_rules! spawner {
    ($(#[$meta:meta])* $vis:vis struct $name:ident {
        tasks: $tasks:expr, priority: $priority:expr, stack_bytes: $stack_bytes:expr $(,)?
    }) => {
        $(#[$meta])*
        #[derive(Debug)]
        $vis struct $name;

        const _: () = {
            use $crate::__platform::{SpawnError, Spawner, Token};

            static TASKS_OF_THIS_SPAWNER: $crate::Workers<{ $tasks }, { $priority }, { $stack_bytes }> =
                $crate::Workers::new();

            impl Spawner for $name {
                fn spawn(&self, slot: usize, token: Token) -> ::core::result::Result<(), SpawnError> {
                    let name = concat!(stringify!($name), "\0").as_bytes();
                    let name = ::core::ffi::CStr::from_bytes_until_nul(name).unwrap_or_default();
                    // The address of this value tells the pool that holds it from any other.
                    TASKS_OF_THIS_SPAWNER.spawn(::core::ptr::from_ref(self).addr(), name, slot, token)
                }

                fn without_preemption<R>(&self, start: impl FnOnce() -> R) -> R {
                    $crate::__without_preemption(start)
                }
            }
        };
    };
}

/// Runs `work` with the scheduler suspended, if the caller is a task that can be preempted.
#[doc(hidden)]
#[inline(always)]
pub fn without_preemption<R>(work: impl FnOnce() -> R) -> R {
    let can_be_preempted = cpu::may_block();
    if can_be_preempted {
        // SAFETY: the caller is a task. Interrupts stay enabled.
        unsafe { kernel::vTaskSuspendAll() };
    }
    let result = work();
    if can_be_preempted {
        // SAFETY: this undoes the call above.
        unsafe { kernel::xTaskResumeAll() };
    }
    result
}

/// The `TASKS` tasks behind a [`spawner!`].
#[doc(hidden)]
pub struct Workers<const TASKS: usize, const PRIORITY: u32, const STACK_BYTES: usize> {
    tasks: [Task<STACK_BYTES>; TASKS],
    mailboxes: [Mailbox; TASKS],
    /// The first pool that has asked for a worker, or 0.
    owner: Mutex<Cell<usize>>,
}

/// Holds a raw token, because `None` is then sure to be all-zero bytes.
struct Mailbox(Mutex<Cell<Option<NonNull<()>>>>);

// SAFETY: the cell is reached only in a critical section, and a token is `Send`.
unsafe impl Sync for Mailbox {}

impl Mailbox {
    fn put(&self, token: Token) -> Result<(), Token> {
        critical_section::with(|section| match self.0.borrow(section).get() {
            Some(_) => Err(token),
            None => {
                self.0.borrow(section).set(Some(token.into_raw()));
                Ok(())
            }
        })
    }

    fn take(&self) -> Option<Token> {
        let raw = critical_section::with(|section| self.0.borrow(section).take())?;
        // SAFETY: `put` made the pointer from a token, and it has left the mailbox.
        Some(unsafe { Token::from_raw(raw) })
    }
}

/// # Safety
///
/// `mailbox` is a `&'static Mailbox`.
unsafe extern "C" fn serve(mailbox: *mut c_void) {
    // SAFETY: the caller's promise.
    let mailbox = unsafe { &*mailbox.cast::<Mailbox>() };
    loop {
        mailbox.take().map_or_else(Kernel::park, Token::run);
    }
}

impl<const TASKS: usize, const PRIORITY: u32, const STACK_BYTES: usize>
    Workers<TASKS, PRIORITY, STACK_BYTES>
{
    #[allow(clippy::new_without_default, reason = "only the macro makes one")]
    pub const fn new() -> Self {
        const {
            assert!(TASKS > 0, "`tasks` must be at least 1");
            assert!(
                PRIORITY < kernel::MAX_PRIORITIES,
                "`priority` must be below configMAX_PRIORITIES"
            );
        }
        Self {
            tasks: [const { Task::new() }; TASKS],
            mailboxes: [const { Mailbox(Mutex::new(Cell::new(None))) }; TASKS],
            owner: Mutex::new(Cell::new(0)),
        }
    }

    /// Gives `token` to the task of `slot`, on behalf of the pool at the address `pool`.
    pub fn spawn(
        &'static self,
        pool: usize,
        name: &CStr,
        slot: usize,
        token: Token,
    ) -> Result<(), SpawnError> {
        // A second pool's token would wait for ever behind a worker of the first.
        let is_owner = critical_section::with(|section| {
            let owner = self.owner.borrow(section);
            if owner.get() == 0 {
                owner.set(pool);
            }
            owner.get() == pool
        });
        let (task, mailbox) = self
            .tasks
            .get(slot)
            .zip(self.mailboxes.get(slot))
            .filter(|_| is_owner)
            .ok_or(SpawnError)?;
        // Only the task empties its mailbox for good. So if this succeeds a second time, the task exists.
        mailbox.put(token).map_err(|_| SpawnError)?;
        // SAFETY: the argument is a `&'static Mailbox`, and `serve` never returns.
        match unsafe {
            task.start_raw(name, PRIORITY, serve, ptr::from_ref(mailbox).cast_mut().cast())
        } {
            Ok(()) => Ok(()),
            Err(StartError::AlreadyStarted) => {
                Kernel::unpark(task.handle());
                Ok(())
            }
            Err(_) => mailbox.take().map_or(Ok(()), |_token| Err(SpawnError)),
        }
    }
}

impl<const TASKS: usize, const PRIORITY: u32, const STACK_BYTES: usize> fmt::Debug
    for Workers<TASKS, PRIORITY, STACK_BYTES>
{
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Workers").finish_non_exhaustive()
    }
}
