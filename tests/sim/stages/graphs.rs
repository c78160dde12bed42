//! Random trees of stages, which a cancel or a shutdown may disturb.

use std::time::Duration;

use corepool::pool::PoolHandle;
use corepool::schedule::{AsScheduler, SchedulingHandle};
use corepool::service::{when_all, when_any};
use corepool::task::{Promise, TaskError, TaskHandle};

use super::{Pool, delay, scheduler};
use crate::world::{Coverage, Data, Sim, chance, detach, explore, pick, random};

/// How many leaves a task has added up. It is on the heap, so that a lost value is a leak.
struct Sum(u64, Box<Data>);

impl Sum {
    fn new(leaves: u64) -> Self {
        let data = Box::<Data>::default();
        data.write();
        Self(leaves, data)
    }

    fn get(&self) -> u64 {
        self.1.read();
        self.0
    }
}

#[derive(Clone)]
struct Builder {
    pool: PoolHandle<Sim>,
    timers: SchedulingHandle<Sim>,
    timeout: Duration,
    is_disturbed: bool,
}

type Tree = TaskHandle<Sum, Sim>;

impl Builder {
    fn leaf(&self) -> Tree {
        let submitted = match random(0..4) {
            0 => {
                let (promise, handle) = Promise::new();
                detach(|| _ = (delay(), promise.set(Sum::new(1))));
                return handle;
            }
            1 => self.pool.keyed(1).unwrap().submit((), || Sum::new(1)),
            _ => self.pool.submit(|| Sum::new(1)),
        };
        submitted.unwrap_or_else(|refused| refused.into_parts().1)
    }

    /// A tree whose sum is `leaves`.
    fn tree(&self, leaves: u64, depth: u32) -> Tree {
        let (pool, part) = (&self.pool, |leaves| self.tree(leaves, depth.saturating_sub(1)));
        match random(0..7) {
            _ if leaves == 1 && depth == 0 => self.leaf(),
            0..3 if leaves > 1 && chance(2) => {
                part(1).zip(part(leaves - 1)).then(pool, |(a, b)| Sum::new(a.get() + b.get()))
            }
            0..3 if leaves > 1 => when_all((0..leaves).map(|_| part(1)))
                .then(pool, |parts| Sum::new(parts.iter().map(Sum::get).sum())),
            3 => {
                let builder = self.clone();
                self.leaf().then(pool, move |_| builder.tree(leaves, 0)).flatten()
            }
            4 => {
                let (never, pending) = Promise::new();
                let first = when_any([pending, part(leaves)]);
                // If the other input fails, only dropping the promise ends the stage.
                let never = Some(never).filter(|_| !self.is_disturbed);
                first.then(pool, move |sum| {
                    assert!(never.is_none_or(|never| never.is_cancelled()));
                    sum
                })
            }
            5 => part(leaves).timeout(&self.timers, self.timeout),
            _ => part(leaves).then(pool, |sum| Sum::new(sum.get())),
        }
    }
}

#[test]
fn a_tree_of_stages_gives_its_value_or_the_error_that_disturbed_it() {
    static COVERAGE: Coverage = Coverage::new();
    explore(4_000, || {
        let (timers, pool) = (scheduler(random(0..2) as usize), Pool::new());
        let [cancels, shuts_down, times_out] = [6; 3].map(chance);
        let short = || pick(&[Duration::ZERO, Duration::from_micros(1)]);
        let builder = Builder {
            pool: pool.handle.clone(),
            timers: timers.as_scheduling_handle().clone(),
            timeout: if times_out { short() } else { Duration::from_secs(1 << 30) },
            is_disturbed: shuts_down || times_out,
        };
        let leaves = random(1..4);
        let build_and_join = move || {
            let tree = builder.tree(leaves, 3);
            let canceller = Some(tree.canceller()).filter(|_| cancels);
            detach(|| _ = (delay(), canceller.map(|it| it.cancel())));
            tree.join().map(|sum| sum.get())
        };
        let joiner = if chance(3) {
            let (promise, handle) = Promise::new();
            detach(move || _ = promise.set(build_and_join()));
            handle
        } else {
            pool.handle.submit(build_and_join).unwrap()
        };
        if shuts_down {
            delay();
            (pool.shut_down)(chance(2));
        }
        COVERAGE.note(match joiner.join().and_then(|outcome| outcome) {
            Ok(sum) if sum == leaves => "value",
            Err(TaskError::TimedOut) if times_out => "timed out",
            Err(TaskError::Cancelled) if cancels || shuts_down || times_out => "cancelled",
            outcome => panic!("{outcome:?} instead of {leaves}"),
        });
        drop(pool);
        // The scheduler terminates in time only if every timeout has freed its timer.
        timers.shutdown();
        assert!(timers.await_termination(Duration::from_secs(1 << 20)));
    });
    COVERAGE.assert_reached(&["value", "timed out", "cancelled"]);
}
