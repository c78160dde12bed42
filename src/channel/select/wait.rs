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
//! An arm may depend on a task that is queued in the worker's own pool: its own task, one that this
//! task waits for, or that of a pipeline stage. Before a worker sleeps without a deadline, it has such
//! tasks run as if it had joined them, one after another, until the signal is raised.

use alloc::sync::Arc;
use alloc::vec::Vec;

use super::arm::Arm;
use crate::channel::pipeline::Pipeline;
use crate::channel::signal::Signal;
use crate::platform::{Instant, Platform};
use crate::pool::PoolThread;
use crate::wait::{QueueListener, Spin, SpinPolicy, Wait};

/// How long a select waits.
#[derive(Clone, Copy, Debug)]
pub enum Limit {
    /// It tests each arm once.
    NoWait,
    /// It waits until this moment, which may be `NEVER`.
    Until(Instant),
}

/// Where a search among the arms starts.
#[derive(Clone, Copy)]
pub(super) enum Start {
    /// At this position, from which it goes on and wraps round.
    At(usize),
    /// At the front, but it first swaps each position with a random later one. That is the shuffle of
    /// Fisher and Yates, which ends early. This holds the state of a linear congruential generator.
    Shuffling(u32),
}

/// Deregisters from every arm, and from their pipelines, when it is dropped.
struct Registered<'s, 'a, P: Platform> {
    arms: &'s mut [Arm<'a, P>],
    /// On a worker, each pipeline of an arm, and the registration for its next task.
    pipelines: Vec<(Arc<Pipeline<P>>, QueueListener)>,
}

impl<P: Platform> Drop for Registered<'_, '_, P> {
    fn drop(&mut self) {
        self.arms.iter_mut().for_each(Arm::deregister);
        for (pipeline, listener) in &mut self.pipelines {
            listener.stop(&pipeline.listed, || false);
        }
    }
}

/// Returns the position of the first arm from `start` on that `attempt` accepts, or `None` if `limit`
/// ends first.
///
/// # Panics
///
/// If there is no arm and no limit.
#[inline]
#[track_caller]
pub(super) fn wait_for_arm<'a, P: Platform>(
    arms: &mut [Arm<'a, P>],
    start: Start,
    limit: impl FnOnce() -> Limit,
    mut attempt: impl FnMut(&Arm<'a, P>) -> bool,
) -> Option<usize> {
    let mut find = |arms: &[Arm<'a, P>], start| {
        let (before, onwards) = arms.split_at(start);
        let found = onwards.iter().position(&mut attempt).map(|position| start + position);
        found.or_else(|| before.iter().position(&mut attempt))
    };
    let (found, start) = match start {
        Start::At(start) => (find(arms, start), start),
        Start::Shuffling(mut state) => {
            let found = (0..arms.len()).find(|&position| {
                state = state.wrapping_mul(1_664_525).wrapping_add(1_013_904_223);
                let offset = (u64::from(state) * (arms.len() - position) as u64) >> 32;
                arms.swap(position, position + offset as usize);
                find(&arms[position..=position], 0).is_some()
            });
            (found, 0)
        }
    };
    if found.is_some() {
        return found;
    }
    let Limit::Until(deadline) = limit() else { return None };
    assert!(
        !arms.is_empty() || deadline != Instant::NEVER,
        "a select with no receiver, task or timeout would wait for ever"
    );
    sleep_until_found(arms, &Wait::until(deadline).uncancellable(), &mut |arms| find(arms, start))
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
    let Registered { arms, pipelines } = &mut Registered { arms, pipelines: Vec::new() };
    PoolThread::with_lender_unless_timed(wait, |worker| {
        if worker.is_some() {
            pipelines.extend(arms.iter().filter_map(|arm| Some((arm.pipeline()?, <_>::default()))));
        }
        loop {
            arms.iter_mut().for_each(|arm| arm.register(&waker));
            for (pipeline, listener) in pipelines.iter_mut() {
                listener.register(&pipeline.listed, &waker);
            }
            if let Some(found) = find(arms) {
                return Some(found);
            }
            match worker {
                Some(worker) => help_or_sleep(arms, pipelines, worker, &signal, wait),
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
    pipelines: &[(Arc<Pipeline<P>>, QueueListener)],
    worker: &PoolThread<P>,
    signal: &Signal<P>,
    wait: &Wait<'_, P>,
) {
    let (is_done, sleep) = (&|| signal.is_raised(), &mut |wait: &Wait<'_, P>| signal.sleep(wait));
    for (pipeline, _) in pipelines {
        while !is_done() && pipeline.help(worker, wait, is_done, sleep) {}
    }
    let tasks = || arms.iter().filter_map(Arm::task);
    if tasks().any(|task| task.deferred().is_some()) {
        return worker.watch(&Vec::from_iter(tasks()), wait, is_done, sleep);
    }
    // A timer needs a thread only once it is due.
    let mut alarm = Instant::NEVER;
    for task in tasks().take_while(|_| !is_done()) {
        worker.help(task, wait, is_done, sleep);
        alarm = alarm.min(task.alarm_for_worker().unwrap_or(Instant::NEVER));
    }
    wait.with_alarm(alarm).park_unless(|| signal.is_raised());
}
