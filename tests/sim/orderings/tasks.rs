//! Whoever learns that a task has ended sees all that it did.

use std::ops::ControlFlow;
use std::sync::Arc;
use std::time::Duration;

use corepool::platform::Context;
use corepool::pool::Settings;
use corepool::raw::{Hooks, Scheduler};

use super::rig::{KEEP_ALIVE, Threads, fixed_pool, outwait_workers};
use super::{SCHEDULES, dawdle};
use crate::world::{Data, Sim, chance, explore, random, spawn, yield_now};

/// Writes its data when it is made, used and dropped.
struct Writer(Arc<Data>);

impl Writer {
    fn new(data: &Arc<Data>) -> Self {
        data.write();
        Self(Arc::clone(data))
    }

    fn write(&self) {
        self.0.write();
    }
}

impl Drop for Writer {
    fn drop(&mut self) {
        self.write();
    }
}

fn spin_until(holds: impl Fn() -> bool) {
    while !holds() {
        yield_now();
    }
}

#[test]
fn every_way_to_learn_of_the_end_acquires() {
    explore(2 * SCHEDULES, || {
        let (pool, data) = (fixed_pool(), Arc::default());
        let writer = Writer::new(&data);
        let handle = pool.submit(move || writer.write()).unwrap();
        let canceller = handle.canceller();
        let _canceller = chance(3).then(|| spawn(move || canceller.cancel_if_unstarted()));
        let _waiter = chance(2).then(|| spawn(|| pool.await_idle(Duration::MAX)));
        match random(0..5) {
            0 => _ = handle.join(),
            1 => spin_until(|| handle.is_finished()),
            _ if _canceller.is_some() => return,
            2 => spin_until(|| pool.stats().completed == 1),
            3 => assert!(pool.await_idle(Duration::MAX)),
            _ => {
                pool.shutdown();
                spin_until(|| pool.is_terminated());
            }
        }
        data.write();
    });
}

#[test]
fn either_side_may_drop_the_result() {
    explore(SCHEDULES, || {
        let pool = fixed_pool();
        let handle = pool.submit(|| Writer::new(&Arc::default())).unwrap();
        let canceller = chance(2).then(|| handle.canceller());
        let _other_owner = spawn(|| {
            dawdle();
            drop(canceller);
        });
        dawdle();
        drop(handle);
    });
}

#[test]
fn a_task_sees_what_its_canceller_did() {
    explore(SCHEDULES, || {
        let (pool, data) = (fixed_pool(), Arc::<Data>::default());
        let shared = Arc::clone(&data);
        let task = move || {
            spin_until(Context::is_cancelled::<Sim>);
            shared.write();
        };
        let handle = pool.submit(task).unwrap();
        dawdle();
        data.write();
        handle.cancel();
    });
}

#[test]
fn a_canceller_drops_a_series_after_its_last_run() {
    explore(SCHEDULES, || {
        let pool =
            Scheduler::<Sim>::new(Settings::new(2, 2), None, Hooks::default(), Threads).unwrap();
        let data = Arc::default();
        let writer = Writer::new(&data);
        let series = pool.schedule_at_fixed_rate(Duration::ZERO, KEEP_ALIVE, move || {
            writer.write();
            ControlFlow::<()>::Continue(())
        });
        let series = series.unwrap();
        (0..random(0..3)).for_each(|_| outwait_workers());
        dawdle();
        series.cancel();
        assert!(series.join().is_err());
        data.write();
    });
}

#[test]
fn a_scope_ends_after_its_tasks() {
    explore(SCHEDULES, || {
        let (pool, data) = (fixed_pool(), [Data::default(), Data::default()]);
        pool.scope(|scope| {
            data.iter().for_each(|data| scope.execute(|| data.write()).unwrap());
            dawdle();
        });
        data.iter().for_each(Data::write);
    });
}

#[test]
fn await_idle_waits_for_a_task_that_a_task_has_submitted() {
    explore(SCHEDULES, || {
        let (pool, data) = (fixed_pool(), Arc::default());
        let (writer, handle) = (Writer::new(&data), pool.handle());
        let parent = move || {
            dawdle();
            handle.execute(move || writer.write()).unwrap();
        };
        pool.execute(parent).unwrap();
        let wait = || {
            dawdle();
            assert!(pool.await_idle(Duration::MAX));
            data.read();
        };
        drop([spawn(wait), spawn(wait)]);
    });
}
