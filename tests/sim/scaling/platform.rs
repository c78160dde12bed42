//! [`Cores`], the [`Platform`] of the simulated machine. It stands for a quiet desktop.

use std::cell::{Cell, RefCell};
use std::collections::VecDeque;
use std::ptr::{self, NonNull};
use std::time::Duration;

use corepool::platform::{
    Clock, Context, Instant, Parker, Platform, RawLock, SpawnError, Spawner, Token,
};
use corepool::raw::{Backoff, SpinPolicy};

use crate::machine::{self, access, cost, spend};

pub struct Cores;

impl Parker for Cores {
    type Unparker = usize;

    fn unparker() -> usize {
        machine::current_core()
    }

    fn park() {
        machine::park(None);
    }

    fn unpark(core: usize) {
        machine::unpark(core);
    }

    fn yield_now() {
        spend(cost::YIELD);
    }

    fn sleep_briefly() {
        spend(SpinPolicy::BRIEF_SLEEP.as_nanos() as u64 + cost::WAKE_UP);
    }

    fn cores() -> usize {
        machine::cores()
    }
}

impl Clock for Cores {
    const RESOLUTION: Option<Duration> = Some(Duration::ZERO);

    fn now() -> Instant {
        Instant::from_nanos(machine::now())
    }

    fn park_until(deadline: Instant) {
        machine::park((deadline != Instant::NEVER).then(|| deadline.as_nanos()));
    }
}

// SAFETY: each core has its own context, and memory is sequentially consistent.
unsafe impl Platform for Cores {
    type Parker = Self;
    type Clock = Self;
    type Lock = CoresLock;

    const YIELDS_BEFORE_SLEEP: bool = true;

    fn context() -> *const Context {
        machine::context().get().map_or(ptr::null(), |context| context.as_ptr())
    }

    unsafe fn set_context(context: *const Context) {
        machine::context().set(NonNull::new(context.cast_mut()));
    }

    fn has_barrier() -> bool {
        true
    }

    fn barrier() -> bool {
        machine::barrier();
        true
    }
}

impl Spawner for Cores {
    fn spawn(&self, _slot: usize, token: Token) -> Result<(), SpawnError> {
        machine::spawn(|| token.run());
        Ok(())
    }
}

/// Stands for the adapter's lock, and takes the same steps. A waiter spins without taking the lock from
/// a holder that is in a tight loop, and then sleeps.
pub struct CoresLock {
    is_held: Cell<bool>,
    /// How often the lock has been taken.
    turns: Cell<u32>,
    #[allow(clippy::box_collection, reason = "the lock is to be as small as the adapter's")]
    sleepers: RefCell<Option<Box<VecDeque<usize>>>>,
}

// SAFETY: all simulated cores run on one thread.
unsafe impl Sync for CoresLock {}

impl CoresLock {
    fn try_lock(&self) -> bool {
        spend(cost::FENCE);
        access(&self.is_held, true);
        !self.is_held.replace(true)
    }

    fn turns(&self) -> u32 {
        access(&self.turns, false);
        self.turns.get()
    }

    fn lock_contended(&self) {
        let mut backoff = Backoff::new(SpinPolicy::LOCK_BACKOFF);
        let (mut before, mut stalls) = (self.turns(), 0);
        while stalls < SpinPolicy::LOCK_STALLS && backoff.spin() {
            let turns = self.turns();
            if turns - before <= 2 && self.try_lock() {
                return;
            }
            (before, stalls) = (turns, if turns == before { stalls + 1 } else { 0 });
        }
        while !self.try_lock() {
            self.sleepers.borrow_mut().get_or_insert_default().push_back(machine::current_core());
            machine::sleep_on_lock();
        }
    }
}

// SAFETY: no other core runs between the access and the change of `is_held`. No scenario panics under
// the lock, or asks for it twice.
unsafe impl RawLock for CoresLock {
    const UNLOCKED: Self =
        Self { is_held: Cell::new(false), turns: Cell::new(0), sleepers: RefCell::new(None) };

    fn with<R>(&self, section: impl FnOnce() -> R) -> R {
        if !self.try_lock() {
            self.lock_contended();
        }
        self.turns.update(|turns| turns + 1);
        let result = section();
        access(&self.is_held, true);
        self.is_held.set(false);
        let sleeper = self.sleepers.borrow_mut().as_mut().and_then(|it| it.pop_front());
        sleeper.into_iter().for_each(machine::wake_from_lock);
        result
    }
}
