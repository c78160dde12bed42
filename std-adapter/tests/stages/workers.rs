//! A worker that waits for a stage or a keyed task of its own pool.

use std::time::Duration;

use corepool_std::{AsPool, PoolHandle, executors, promise, when_all, when_any};

use crate::pools::every_kind;
use crate::support::{Gate, LONG, eventually, watchdog};

/// Runs `test` on the only worker of each kind of pool.
fn on_only_worker(test: fn(&PoolHandle)) {
    for pool in every_kind(1) {
        let task = move || test(&PoolHandle::current().unwrap());
        pool.as_pool_handle().submit(task).unwrap().join().unwrap();
    }
}

#[test]
fn it_joins_every_kind_of_stage() {
    let _watchdog = watchdog();
    on_only_worker(|own| {
        let task = |n: usize| own.submit(move || n).unwrap();
        let chain =
            (0..if cfg!(miri) { 3 } else { 2_000 }).fold(task(0), |it, _| it.then(own, |n| n + 1));
        assert!(chain.join().unwrap() >= 3);
        assert_eq!(when_all((0..50).map(task)).join().unwrap(), Vec::from_iter(0..50));
        let (_never, pending) = promise();
        assert_eq!(when_any([pending, task(1)]).join().unwrap(), 1);
        let inner = |n| PoolHandle::current().unwrap().submit(move || n + 1).unwrap();
        assert_eq!(task(1).then(own, inner).flatten().zip(task(3)).join().unwrap(), (2, 3));
        let (setter, set_by_later) = promise();
        let later = own.submit(move || setter.set(4)).unwrap();
        assert_eq!(set_by_later.zip(later).join().unwrap(), (4, true));
    });
}

#[test]
fn it_selects_on_a_stage_or_a_keyed_task() {
    let _watchdog = watchdog();
    on_only_worker(|own| {
        let stage = || own.submit(|| 1).unwrap().then(own, |n| n + 1);
        let keyed = || own.keyed(1).unwrap().submit((), || 2).unwrap();
        for make in [&stage as &dyn Fn() -> _, &keyed] {
            for has_other_arm in [false, true] {
                let (task, (_never, pending)) = (make(), promise::<()>());
                let mut select = corepool_std::channel::Select::new();
                has_other_arm.then(|| select.finished(&pending));
                assert_eq!(select.finished(&task), select.ready());
                drop(select);
                assert_eq!(task.join().unwrap(), 2);
            }
        }
    });
}

#[test]
fn a_handle_invokes_on_a_worker_of_any_pool() {
    let _watchdog = watchdog();
    for pool in every_kind(2) {
        let (handle, numbers) = (pool.as_pool_handle(), [1, 2]);
        let sum = || {
            handle.invoke(|cx| {
                let (a, b) = cx.join(|_| numbers[0], |_| numbers[1]);
                (a + b, PoolHandle::current().is_some())
            })
        };
        assert_eq!([sum(), handle.invoke(|_| sum())], [(3, true); 2]);
        let fail = || handle.invoke(|_| panic!("on purpose"));
        assert!(std::panic::catch_unwind(fail).is_err());
        pool.shutdown();
        assert_eq!(sum(), (3, false));
    }
}

#[test]
fn an_invoke_on_a_thread_pool_waits_as_a_joined_task_does() {
    let _watchdog = watchdog();
    let (a, b) = (executors::single().unwrap(), executors::single().unwrap());
    let (own, other, parts) = (a.handle(), b.handle(), corepool_std::ForkJoinPool::new(1).unwrap());
    let task = move || {
        let chain = || other.submit(|| 1).unwrap().then(&other, |n| n + 1).join().unwrap();
        [parts.invoke(|_| own.invoke(|_| 1)), other.invoke(|_| chain())]
    };
    assert_eq!(a.submit(task).unwrap().join().unwrap(), [1, 2]);
}

#[test]
fn a_context_hook_that_panics_unwinds_from_invoke() {
    let capture = || -> Option<()> { panic!("on purpose") };
    let builder = corepool_std::ForkJoinPool::builder().task_context(capture, |_, task| task());
    let pool = builder.build().unwrap();
    assert!(std::panic::catch_unwind(|| pool.invoke(|_| ())).is_err());
}

#[test]
fn it_runs_a_stage_that_becomes_ready_while_it_sleeps() {
    let _watchdog = watchdog();
    on_only_worker(|own| {
        let ((setter, input), watched) = (promise(), own.clone());
        let inner = own.submit(|| 1).unwrap();
        let stage = input.flatten().then(own, |n| n + 1);
        std::thread::spawn(move || {
            let is_asleep =
                |it: &corepool_std::WorkerDump| it.state == corepool_std::WorkerState::Waiting;
            eventually(|| watched.dump().workers.iter().any(is_asleep));
            setter.set(inner);
        });
        assert_eq!(stage.join().unwrap(), 2);
    });
}

#[test]
fn it_joins_keyed_tasks_in_their_order() {
    let _watchdog = watchdog();
    on_only_worker(|own| {
        let (keyed, (sender, order)) = (own.keyed(100).unwrap(), std::sync::mpsc::channel());
        for n in 0..20 {
            let sender = sender.clone();
            keyed.execute('a', move || sender.send(n).unwrap()).unwrap();
        }
        keyed.submit('a', || ()).unwrap().join().unwrap();
        assert!(order.try_iter().eq(0..20));
        let tasks = (0..30).map(|n| keyed.submit(['a', 'b'][n % 2], move || n).unwrap());
        let all = when_all(tasks).then(own, |all| all.len());
        assert_eq!(all.join().unwrap(), 30);
        let other_key = keyed.clone();
        let nested =
            keyed.submit('a', move || other_key.submit('b', || 7).unwrap().join().unwrap());
        assert_eq!(nested.unwrap().join().unwrap(), 7);
    });
}

#[test]
fn a_task_that_joins_its_own_key_panics_instead_of_hanging() {
    let _watchdog = watchdog();
    let pool = executors::fixed(2).unwrap();
    let keyed = pool.keyed(10).unwrap();
    let same = keyed.clone();
    let cycle = keyed.submit(0, move || same.submit(0, || ()).unwrap().join()).unwrap();
    assert!(cycle.join().unwrap_err().to_string().contains("its own key"));
    assert_eq!(keyed.submit(0, || 1).unwrap().join().unwrap(), 1);
}

#[test]
fn it_fires_the_timers_of_its_own_scheduler() {
    let _watchdog = watchdog();
    let scheduler = executors::single_scheduled().unwrap();
    let timers = scheduler.scheduling_handle();
    let task = move || {
        let soon = Duration::from_millis(2);
        let (_never, pending) = promise::<()>();
        assert!(pending.timeout(&timers, soon).join().unwrap_err().is_timed_out());
        let mut runs = 0;
        let series = timers.schedule_with_variable_delay(soon, move || {
            runs += 1;
            if runs == 3 {
                std::ops::ControlFlow::Break(runs)
            } else {
                std::ops::ControlFlow::Continue(soon)
            }
        });
        series.unwrap().then(&timers, |n| n + 1).join().unwrap()
    };
    assert_eq!(scheduler.submit(task).unwrap().join().unwrap(), 4);
}

#[test]
fn a_fork_join_worker_is_not_held_by_the_task_that_timed_out() {
    let _watchdog = watchdog();
    let (pool, timers) =
        (corepool_std::ForkJoinPool::new(1).unwrap(), executors::scheduled(1).unwrap());
    let gate = Gate::default();
    let stuck = gate.task();
    let waiter = pool.submit(move || {
        let task = PoolHandle::current().unwrap().submit(stuck).unwrap();
        task.timeout(&timers, Duration::from_millis(20)).join()
    });
    assert!(waiter.unwrap().join().unwrap().unwrap_err().is_timed_out());
    gate.open();
}

#[test]
fn dropping_the_pool_ends_while_it_joins_a_stage_over_a_returned_job() {
    let _watchdog = watchdog();
    for pool in every_kind(1) {
        let (gate, own) = (Gate::default(), pool.as_pool_handle().clone());
        let wait = gate.task();
        let waiter = pool.as_pool_handle().submit(move || {
            let plain = own.submit(|| ()).unwrap().then(&own, drop);
            let keyed = own.keyed(1).unwrap().submit(0, || ()).unwrap();
            wait();
            [when_all([plain]).join().is_err(), when_all([keyed]).join().is_err()]
        });
        gate.await_arrivals(1);
        let rest = pool.shutdown_now();
        assert_eq!(rest.len(), 2);
        gate.open();
        assert!(pool.await_termination(LONG));
        assert_eq!(waiter.unwrap().join().unwrap(), [true; 2]);
    }
}
