//! One core under a priority RTOS, and preempting one call at each of its steps in turn.
//!
//! The scenario's own thread is the most urgent, so its calls stand for those of an interrupt.

use std::time::Duration;

use corepool::platform::{Parker, Platform, SpawnError, Spawner, Token};

use super::platform::{Sim, SimLock, lock_by_masking_interrupts};
use super::scheduler::{now, pass_time, reschedule, settle, step, world};
use super::stall::{Stall, each_stall};
use super::thread::{Thread, spawn};

pub const LOWEST: u8 = 1;
pub const LOW: u8 = 2;
/// The priority of the busy thread that preempts the victim.
const MEDIUM: u8 = 4;
pub const HIGH: u8 = 5;

/// What `Bare` makes of a port that supplies only what it must: no context, and no `yield_now`.
pub enum Rtos {}

impl Parker for Rtos {
    type Unparker = usize;

    fn unparker() -> usize {
        Sim::unparker()
    }

    fn park() {
        Sim::park();
    }

    fn unpark(thread: usize) {
        assert!(!world().is_atomic.get(), "an RTOS may forbid `unpark` in a critical section");
        Sim::unpark(thread);
        reschedule();
    }

    /// Like the default, this lets no other thread run. The step makes a loop on it fail.
    fn yield_now() {
        step();
    }
}

// SAFETY: the critical section is that of `Sim`, and the other defaults are kept.
unsafe impl Platform for Rtos {
    type Parker = Self;
    type Clock = Sim;
    type Lock = SimLock;

    const STRICT_PRIORITIES: bool = true;

    fn critical_section<R>(section: impl FnOnce() -> R) -> R {
        Sim::critical_section(section)
    }
}

/// Starts workers of these priorities, by their slots.
pub struct Tasks(pub [u8; 2]);

impl Spawner for Tasks {
    fn spawn(&self, slot: usize, token: Token) -> Result<(), SpawnError> {
        step();
        // SAFETY: the thread borrows nothing.
        let id = unsafe { world().start(Box::new(|| token.run())) };
        world().records[id].priority.set(self.0[slot]);
        if !world().is_atomic.get() {
            reschedule();
        }
        Ok(())
    }

    fn without_preemption<R>(&self, start: impl FnOnce() -> R) -> R {
        // Unlike a critical section, this allows `unpark`.
        let me = world().me();
        let (fuse, priority) = (me.fuse.take(), me.priority.replace(u8::MAX));
        let result = start();
        me.fuse.set(fuse);
        me.priority.set(priority);
        reschedule();
        result
    }
}

/// Starts a thread, and lets every thread run until it sleeps.
pub fn spawn_at<'a, T: 'a>(priority: u8, work: impl FnOnce() -> T + 'a) -> Thread<'a, T> {
    let thread = spawn(work);
    thread.record().priority.set(priority);
    settle();
    thread
}

/// One point at which to preempt a victim.
pub struct Preemption<'a>(&'a Stall);

/// As [`each_stall`], under strict priorities.
pub fn each_preemption(situations: u64, scenario: impl Fn(Preemption<'_>)) {
    each_stall(situations, |stall| {
        lock_by_masking_interrupts();
        world().floor.set(Some(0));
        world().floor_at_freeze.set(MEDIUM);
        world().me().priority.set(u8::MAX - 1);
        scenario(Preemption(stall));
    });
}

impl Preemption<'_> {
    /// Runs `victim` at `priority` until it is preempted, and then `check`, during which only threads
    /// of `HIGH` priority can run. It then calls `release`, which lets go of a victim that waits.
    pub fn run(
        self,
        priority: u8,
        victim: impl FnOnce(),
        check: impl FnOnce(),
        release: impl FnOnce(),
    ) {
        let victim = spawn(victim);
        victim.record().priority.set(priority);
        let victim = victim.freeze_after(self.0.steps);
        // A victim that sleeps has more steps to take when its time is up.
        while let Some(alarm) = victim.record().alarm.get().filter(|_| !victim.is_frozen()) {
            pass_time(alarm.saturating_duration_since(now()));
            settle();
        }
        self.0.froze.set(victim.is_frozen());
        world().floor.set(Some(MEDIUM));
        settle();
        check();
        victim.thaw();
        world().floor.set(Some(0));
        settle();
        release();
        victim.join();
    }

    /// Lets `time` pass, and then the threads run until they sleep.
    pub fn after(time: Duration) {
        pass_time(time);
        settle();
    }
}
