//! Whoever learns that a task has ended sees all that it did.

use std::ops::ControlFlow;
use std::sync::Arc;
use std::time::Duration;

use corepool::forkjoin::managed_block;
use corepool::platform::{Context, NoSpawner, SpawnError, Spawner, Token};
use corepool::pool::{Settings, StaticPool};
use corepool::raw::{ForkJoinPool, ForkJoinSettings, Hooks, Scheduler};
use corepool::service::when_all;
use corepool::task::{Promise, TaskHandle};

use super::rig::{Arrivals, KEEP_ALIVE, Threads, fixed_pool, fork_join_pool, outwait_workers};
use super::{SCHEDULES, dawdle, explore, spin_until};
use crate::world::{
    Data, Sim, chance, detach, ignore_order_of_fences, random, settle, spawn, with_static,
};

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

fn scheduler() -> Scheduler<Sim> {
    Scheduler::new(Settings::new(2, 2), None, Hooks::default(), Threads).unwrap()
}

#[test]
fn a_handle_sees_what_the_canceller_of_its_timer_dropped() {
    explore(SCHEDULES / 10, || {
        let (pool, data) = (scheduler(), Arc::default());
        let writer = Writer::new(&data);
        let timer = pool.schedule(Duration::from_secs(1), move || writer.write()).unwrap();
        let canceller = timer.canceller();
        let _canceller = spawn(move || canceller.cancel());
        spin_until(|| timer.is_finished());
        data.write();
    });
}

#[test]
fn a_canceller_drops_a_series_after_its_last_run() {
    explore(SCHEDULES, || {
        let (pool, data) = (scheduler(), Arc::default());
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

#[test]
fn whoever_finds_a_pool_shut_down_sees_what_came_before() {
    explore(SCHEDULES / 10, || {
        let (pool, reason) = (fixed_pool(), Data::default());
        let _closer = spawn(|| {
            reason.write();
            pool.shutdown();
        });
        spin_until(|| pool.is_shutdown());
        reason.write();
    });
}

#[test]
fn a_static_task_slot_is_reused_only_after_its_last_task() {
    explore(SCHEDULES / 10, || {
        with_static(StaticPool::<Sim, NoSpawner, 0, 2, 64, 1>::new(NoSpawner), |pool| {
            let data = Arc::default();
            let writer = Writer::new(&data);
            drop(pool.submit(move || writer.write()).unwrap());
            let _worker = spawn(|| pool.run_one());
            spin_until(|| pool.submit(|| ()).is_ok());
            data.write();
            pool.shutdown_now(drop);
        });
    });
}

/// Quick items make the batches grow, and a slow source makes a worker close its batch.
#[test]
fn a_batch_passes_its_items_while_it_is_being_filled() {
    explore(SCHEDULES / 4, || {
        let pool = fixed_pool();
        let source = (0..16).inspect(|_| _ = chance(2).then(dawdle));
        assert!(pool.map(source, 8, |item: u32| item).map(Result::unwrap).eq(0..16));
    });
}

#[test]
fn a_stage_sees_what_each_input_did() {
    explore(SCHEDULES / 4, || {
        let data = [Data::default(), Data::default()];
        let (promises, inputs): (Vec<_>, Vec<_>) =
            (0..2).map(|_| Promise::<(), Sim>::new()).unzip();
        let set = |(promise, data): (Promise<(), Sim>, &Data)| {
            dawdle();
            data.write();
            promise.set(());
        };
        let _setters =
            Vec::from_iter(promises.into_iter().zip(&data).map(|it| spawn(move || set(it))));
        let all = when_all(inputs);
        spin_until(|| all.is_finished());
        data.iter().for_each(Data::write);
    });
}

#[test]
fn submitters_share_the_memory_for_large_closures() {
    explore(SCHEDULES / 10, || {
        let (pool, large) = (fixed_pool(), [0_u8; 200]);
        let submit = || pool.execute(move || _ = std::hint::black_box(large)).unwrap();
        drop([spawn(submit), spawn(submit)]);
    });
}

/// A stage on `pool`, whose input another thread sets. Its joiner learns that only from the stage itself.
fn stage_on(pool: &ForkJoinPool<Sim>) -> TaskHandle<(), Sim> {
    let (promise, input) = Promise::<Box<Data>, Sim>::new();
    let stage = input.then(&pool.handle(), |data| data.read());
    detach(|| {
        let data = Box::<Data>::default();
        data.write();
        promise.set(data);
    });
    stage
}

#[test]
fn a_worker_that_runs_the_stage_that_it_joins_sees_the_input() {
    explore(2 * SCHEDULES, || {
        let pool = fork_join_pool(1);
        pool.invoke(|_| {
            // A fence that serves another purpose would give the order too, but not under ThreadSanitizer.
            ignore_order_of_fences();
            let stage = stage_on(&pool);
            dawdle();
            stage.join().unwrap();
        });
    });
}

#[test]
fn a_stage_takes_its_input_along_to_a_second_pool() {
    /// Holds whoever starts the spare, which is just after it has queued the stage.
    struct HoldsSpare(Arrivals);

    impl Spawner for HoldsSpare {
        fn spawn(&self, slot: usize, token: Token) -> Result<(), SpawnError> {
            if slot > 0 {
                self.0.meeting(2)();
            }
            Threads.spawn(slot, token)
        }
    }

    explore(SCHEDULES, || {
        let [held, may_join] = <[Arrivals; 2]>::default();
        let (spawner, released) = (HoldsSpare(held.clone()), held.clone());
        let first = ForkJoinPool::new(ForkJoinSettings::new(1), Hooks::default(), spawner).unwrap();
        first.execute(move || managed_block::<Sim, _>(|| released.wait_for(2))).unwrap();
        settle();
        with_static(StaticPool::<Sim, NoSpawner, 0, 2, 32, 1>::new(NoSpawner), |second| {
            let stage = stage_on(&first);
            let _joiner = spawn(|| {
                // Blocking would let this thread see every store, and so acquire the input directly.
                spin_until(|| may_join.count() > 0);
                stage.join().unwrap();
            });
            held.wait_for(1);
            let job = first.shutdown_now().pop().unwrap();
            // This thread has fenced, which would release the input by itself. A new one has not.
            spawn(|| second.execute_job(job).unwrap()).join();
            may_join.arrive();
            settle();
            second.run_one();
        });
        held.arrive();
    });
}
