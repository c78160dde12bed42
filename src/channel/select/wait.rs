//! How a thread waits for the first of several [`Arm`]s.
//!
//! It tests the arms in turn, and spins briefly. It then registers one [`Signal`] with every arm,
//! as a future would register its waker, tests them again, and sleeps until the signal is raised.
//!
//! # Why no wake-up is lost
//!
//! The thread lowers the signal, registers, and only then tests the arms. A change that this test
//! misses finds the registration. It then wakes this thread, or else another listener that takes
//! the item or passes the wake-up on. A select takes at most one item, and deregistering passes on
//! each wake-up that it got from the other arms.
//!
//! # On a worker
//!
//! An arm may depend on a task that is queued in the worker's own pool: its own task, or that of a
//! pipeline stage. Before a worker sleeps without a deadline, it has such tasks run as if it had
//! joined them, one after another, until the signal is raised.

use super::arm::Arm;
use crate::channel::signal::Signal;
use crate::platform::{Instant, Platform};
use crate::pool::PoolThread;
use crate::wait::{Spin, SpinPolicy, Wait};

/// How long a select waits.
#[derive(Clone, Copy, Debug)]
pub enum Limit {
    /// It tests each arm once.
    NoWait,
    /// It waits until this moment, which may be `NEVER`.
    Until(Instant),
}

/// Deregisters every arm when it is dropped.
struct Registered<'s, 'a, P: Platform>(&'s mut [Arm<'a, P>]);

impl<P: Platform> Drop for Registered<'_, '_, P> {
    fn drop(&mut self) {
        self.0.iter_mut().for_each(Arm::deregister);
    }
}

/// Returns the position of the first arm, counting from `start` and wrapping round, that `attempt`
/// accepts. Returns `None` if `limit` ends first.
///
/// # Panics
///
/// If there is no arm and no limit.
#[inline]
#[track_caller]
pub(super) fn wait_for_arm<'a, P: Platform>(
    arms: &mut [Arm<'a, P>],
    start: usize,
    limit: impl FnOnce() -> Limit,
    mut attempt: impl FnMut(&Arm<'a, P>) -> bool,
) -> Option<usize> {
    let mut find = |arms: &[Arm<'a, P>]| {
        let (before, onwards) = arms.split_at(start);
        let found = onwards.iter().position(&mut attempt).map(|position| start + position);
        found.or_else(|| before.iter().position(&mut attempt))
    };
    if let Some(found) = find(arms) {
        return Some(found);
    }
    let Limit::Until(deadline) = limit() else { return None };
    assert!(
        !arms.is_empty() || deadline != Instant::NEVER,
        "a select with no receiver, task or timeout would wait for ever"
    );
    sleep_until_found(arms, &Wait::until(deadline).uncancellable(), &mut find)
}

#[inline(never)]
fn sleep_until_found<'a, P: Platform>(
    arms: &mut [Arm<'a, P>],
    wait: &Wait<'_, P>,
    find: &mut dyn FnMut(&[Arm<'a, P>]) -> Option<usize>,
) -> Option<usize> {
    wait.check().ok()?;
    let mut spin = Spin::<P>::until(SpinPolicy::STREAM, wait.deadline());
    while spin.pause() {
        if let Some(found) = find(arms) {
            return Some(found);
        }
    }
    let (signal, waker) = Signal::<P>::new();
    let Registered(arms) = &mut Registered(arms);
    PoolThread::with_current(|thread| {
        let worker = thread.filter(|_| wait.deadline() == Instant::NEVER);
        loop {
            arms.iter_mut().for_each(|arm| arm.register(&waker, worker.is_some()));
            if let Some(found) = find(arms) {
                return Some(found);
            }
            match worker {
                Some(worker) => help_or_sleep(arms, worker, &signal, wait),
                None => signal.sleep(wait),
            }
            signal.lower();
            if let Some(found) = find(arms) {
                return Some(found);
            }
            wait.check().ok()?;
        }
    })
}

/// Gets a thread for each queued task that an arm depends on, and then sleeps. It may return before
/// the signal is raised.
fn help_or_sleep<P: Platform>(
    arms: &[Arm<'_, P>],
    worker: &PoolThread<P>,
    signal: &Signal<P>,
    wait: &Wait<'_, P>,
) {
    let mut alarm = Instant::NEVER;
    for arm in arms.iter().take_while(|_| !signal.is_raised()) {
        alarm = alarm.min(arm.help(worker, signal, wait));
    }
    wait.with_alarm(alarm).park_unless(|| signal.is_raised());
}
