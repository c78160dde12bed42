//! The simulated [`Platform`].

use std::any::Any;
use std::panic::{self, AssertUnwindSafe};
use std::ptr::{self, NonNull};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use corepool::platform::{Clock, Context, Instant, Parker, Platform, RawLock};

use super::hooks::{Signal, with_memory};
use super::scheduler::{
    atomically, chance, fail_with, now, pass_time, pause_until, step, world, yield_now,
};
use super::weak::Memory;

pub enum Sim {}

/// The payload of a panic that a test means to happen. Any other fails the schedule.
pub struct Planned;

pub fn planned_panic() -> ! {
    panic::resume_unwind(Box::new(Planned))
}

/// Runs `work`, and catches a planned panic.
pub fn survive<R>(work: impl FnOnce() -> R) -> Result<R, Box<dyn Any + Send>> {
    panic::catch_unwind(AssertUnwindSafe(work)).inspect_err(|payload| {
        if !payload.is::<Planned>() {
            fail_with(&**payload);
        }
    })
}

impl Parker for Sim {
    type Unparker = usize;

    fn unparker() -> usize {
        world().current.get()
    }

    fn park() {
        Self::park_until(Instant::NEVER);
    }

    fn unpark(thread: usize) {
        step();
        world().records[thread].unparks.release();
        world().records[thread].token.set(true);
    }

    fn yield_now() {
        // Without `alloc`, a waiter that finds no slot yields until there is one, and that takes time.
        if !cfg!(feature = "alloc") && chance(64) {
            pass_time(Duration::from_millis(4));
        }
        yield_now();
    }

    fn cores() -> usize {
        world().cores
    }
}

impl Clock for Sim {
    const RESOLUTION: Option<Duration> = Some(Duration::ZERO);

    fn now() -> Instant {
        now()
    }

    fn park_until(deadline: Instant) {
        step();
        let me = world().me();
        me.alarm.set(Some(deadline).filter(|&deadline| deadline != Instant::NEVER));
        pause_until(|| me.token.get() || now() >= deadline);
        me.alarm.set(None);
        if me.token.take() {
            me.unparks.acquire();
        }
    }
}

// SAFETY: each simulated thread has its own context, and `catch_unwind` calls its closure once.
// The memory model has the barrier, and no other thread runs in `atomically`.
unsafe impl Platform for Sim {
    type Parker = Self;
    type Clock = Self;
    type Lock = SimLock;

    const YIELDS_BEFORE_SLEEP: bool = true;
    /// `ci/simulate` sets this for one run, so that random schedules try that protocol too.
    const STRICT_PRIORITIES: bool = option_env!("COREPOOL_BROADCAST").is_some();

    fn critical_section<R>(section: impl FnOnce() -> R) -> R {
        step();
        atomically(|| {
            world().sections.acquire();
            let result = section();
            world().sections.release();
            result
        })
    }

    fn context() -> *const Context {
        world().me().context.get().map_or(ptr::null(), |context| context.as_ptr())
    }

    unsafe fn set_context(context: *const Context) {
        world().me().context.set(NonNull::new(context.cast_mut()));
    }

    #[cfg(feature = "alloc")]
    fn catch_panic<R>(work: impl FnOnce() -> R) -> Result<R, corepool::platform::Panic> {
        survive(work).map_err(corepool::platform::Panic::new)
    }

    #[cfg(feature = "alloc")]
    fn resume_panic(panic: corepool::platform::Panic) -> ! {
        panic::resume_unwind(panic.into_payload())
    }

    fn has_barrier() -> bool {
        world().cores > 1
    }

    fn barrier() -> bool {
        step();
        if world().refuses_barrier.get() {
            return false;
        }
        with_memory(Memory::heavy_fence);
        true
    }
}

/// Makes the barrier fail for the rest of the schedule, although the platform says that it has one.
pub fn refuse_barrier() {
    world().refuses_barrier.set(true);
}

/// Makes every lock a critical section, for the rest of the schedule.
pub fn lock_by_masking_interrupts() {
    world().locks_mask_interrupts.set(true);
}

/// A mutex whose holder can be preempted. It holds the holder's number plus one, or 0.
pub struct SimLock(AtomicUsize, Signal);

// SAFETY: no other thread runs between the look and the store, a guard unlocks, and re-entry panics.
unsafe impl RawLock for SimLock {
    const UNLOCKED: Self = Self(AtomicUsize::new(0), Signal::new());

    fn with<R>(&self, section: impl FnOnce() -> R) -> R {
        struct Held<'a>(&'a SimLock);

        impl Drop for Held<'_> {
            fn drop(&mut self) {
                self.0.1.release();
                self.0.0.store(0, Relaxed);
            }
        }

        step();
        let me = world().current.get() + 1;
        assert_ne!(self.0.load(Relaxed), me, "a lock's holder asked for it again");
        pause_until(|| self.0.load(Relaxed) == 0);
        self.0.store(me, Relaxed);
        self.1.acquire();
        let _held = Held(self);
        if <Sim as Platform>::STRICT_PRIORITIES || world().locks_mask_interrupts.get() {
            atomically(section)
        } else {
            section()
        }
    }
}
