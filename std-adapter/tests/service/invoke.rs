//! `invoke_all` and `invoke_any`.

use std::time::Duration;

use corepool_std::{ExecutorExt, InvokeError, PoolHandle, Queue, Reason, Rejection, executors};

use crate::pools::{Task, every_kind, held, until_cancelled};
use crate::support::{Counter, Gate, LONG, eventually, watchdog};
use crate::traits::Direct;

const BRIEF: Duration = Duration::from_millis(20);

#[test]
fn invoke_all_keeps_the_order_and_outlives_a_panic() {
    let _watchdog = watchdog();
    for pool in every_kind(2) {
        let tasks = (0..200).map(|n| move || if n == 7 { panic!("seven") } else { n });
        let mut results = pool.invoke_all(tasks).unwrap();
        assert!(results.remove(7).unwrap_err().is_panic());
        assert!(results.into_iter().map(Result::unwrap).eq((0..200).filter(|&n| n != 7)));
        assert!(pool.invoke_all(Vec::<Task<()>>::new()).unwrap().is_empty());
    }
}

#[test]
fn a_refusal_cancels_the_tasks_before_it_and_hands_its_own_back() {
    let _watchdog = watchdog();
    let (pool, gate) = held(Queue::Array(2), Rejection::Abort);
    let runs = Counter::default();
    let Err(InvokeError::Rejected(rejected)) = pool.invoke_all((0..5).map(|_| runs.task())) else {
        panic!("the third task fits nowhere");
    };
    assert_eq!(rejected.reason(), Reason::Saturated);
    gate.open();
    drop(pool);
    assert_eq!(runs.get(), 0);
    rejected.into_job().run();
    assert_eq!(runs.get(), 1);
}

#[test]
fn the_deadline_cancels_the_unstarted_and_flags_the_running() {
    let _watchdog = watchdog();
    let pool = executors::single().unwrap();
    let (started, last_ran) = (Gate::default(), Counter::default());
    let stubborn = started.clone();
    let running: Task<bool> = Box::new(move || {
        stubborn.pass();
        corepool_std::is_cancelled()
    });
    let count = last_ran.task();
    let queued: Task<bool> = Box::new(move || (count(), false).1);
    let tasks = [running, queued].into_iter().enumerate().map(|(index, task)| {
        started.await_arrivals(index);
        task
    });
    let mut handles = pool.invoke_all_timeout(tasks, Duration::from_millis(300)).unwrap();
    assert!(handles.pop().unwrap().join().unwrap_err().is_cancelled());
    assert!(!handles[0].is_finished());
    started.open();
    assert!(handles.pop().unwrap().join().unwrap());
    assert_eq!(last_ran.get(), 0);
}

#[test]
fn a_zero_timeout_runs_nothing_and_an_endless_one_everything() {
    let runs = Counter::default();
    let tasks = || (0..3).map(|_| runs.task());
    let handles = Direct.invoke_all_timeout(tasks(), Duration::ZERO).unwrap();
    let is_cancelled = handles.into_iter().map(|handle| handle.join().unwrap_err().is_cancelled());
    assert!(is_cancelled.eq([true; 3]));
    assert_eq!(runs.get(), 0);
    executors::fixed(2).unwrap().invoke_all_timeout(tasks(), Duration::MAX).unwrap();
    assert_eq!(runs.get(), 3);
}

#[test]
fn the_deadline_also_ends_the_wait_for_room() {
    let _watchdog = watchdog();
    let (pool, gate) = held(Queue::Array(1), Rejection::Block);
    let tasks = || (0..4).map(|n| move || n);
    let handles = pool.invoke_all_timeout(tasks(), BRIEF).unwrap();
    assert_eq!(handles.into_iter().filter_map(|handle| handle.join().err()).count(), 4);
    assert!(matches!(pool.invoke_any_timeout(tasks(), BRIEF), Err(InvokeError::TimedOut)));
    gate.open();
}

#[test]
fn cancelling_the_caller_cancels_its_tasks() {
    type Call = fn(PoolHandle, Task<()>) -> Option<InvokeError>;
    let _watchdog = watchdog();
    let (callers, pool) = (executors::single().unwrap(), executors::fixed(2).unwrap());
    let calls: [Call; 3] = [
        |pool, task| pool.invoke_all([task]).err(),
        |pool, task| pool.invoke_all_timeout([task], LONG).err(),
        |pool, task| pool.invoke_any([task]).err(),
    ];
    for call in calls {
        let (handle, steps) = (pool.handle(), Counter::default());
        let step = steps.task();
        let task = Box::new(move || (step(), until_cancelled(), step()).0);
        let caller = callers.submit(move || call(handle, task)).unwrap();
        eventually(|| steps.get() == 1);
        caller.cancel();
        assert!(matches!(caller.join().unwrap(), Some(InvokeError::Cancelled)));
        eventually(|| steps.get() == 2);
    }
}

#[test]
fn invoke_any_passes_over_failures_and_stops_the_losers() {
    let _watchdog = watchdog();
    for pool in every_kind(2) {
        let steps = Counter::default();
        let (step, seen) = (steps.task(), steps.clone());
        let tasks: [Task<&str>; 3] = [
            Box::new(|| panic!("fails")),
            Box::new(move || (step(), until_cancelled(), step(), "gave up").3),
            Box::new(move || (eventually(|| seen.get() == 1), "won").1),
        ];
        assert_eq!(pool.invoke_any(tasks).unwrap(), "won");
        eventually(|| steps.get() == 2);
    }
}

#[test]
fn invoke_any_reports_the_last_failure() {
    let failing = (1..=3).map(|n| move || -> u8 { panic!("failure {n}") });
    let error = Direct.invoke_any(failing).unwrap_err();
    assert_eq!(
        error.to_string(),
        "every task failed; the last because the task panicked: failure 3"
    );
    let erring = (1..=3).map(|n| move || Err::<(), _>(n));
    assert_eq!(Direct.invoke_any_ok(erring).unwrap(), Err(3));
    assert!(matches!(Direct.invoke_any(Vec::<Task<()>>::new()), Err(InvokeError::NoTasks)));
}

#[test]
fn invoke_any_stops_reading_an_endless_input() {
    let _watchdog = watchdog();
    let tasks = (0_u64..).map(|n| move || if n < 100 { Err(n) } else { Ok(n) });
    assert!(executors::fixed(2).unwrap().invoke_any_ok(tasks).unwrap().unwrap() >= 100);
}

#[test]
fn a_pools_only_worker_can_make_bulk_calls_on_it() {
    let _watchdog = watchdog();
    for pool in every_kind(1) {
        let nested = pool.submit(|| {
            let pool = PoolHandle::current().unwrap();
            let all = pool.invoke_all((1..=4).map(|n| move || n)).unwrap();
            let any = pool.invoke_any_ok([Err(()), Ok(5)].map(|result| move || result)).unwrap();
            let mapped = pool.map(0..5000, 256, |n| n + 1).flatten().eq(1..=5000);
            (all.into_iter().flatten().sum::<i32>(), any, mapped)
        });
        assert_eq!(nested.unwrap().join().unwrap(), (10, Ok(5), true));
    }
}

#[test]
fn a_winner_frees_a_caller_that_is_running_a_loser() {
    let _watchdog = watchdog();
    let (pool, gate) = (executors::fixed(2).unwrap(), Gate::default());
    pool.execute(gate.task()).unwrap();
    gate.await_arrivals(1);
    let caller = pool.submit(move || {
        let loser: Task<&str> = Box::new(move || (gate.open(), until_cancelled(), "gave up").2);
        PoolHandle::current().unwrap().invoke_any([loser, Box::new(|| "won")]).unwrap()
    });
    assert_eq!(caller.unwrap().join().unwrap(), "won");
}

#[test]
fn invoke_any_on_a_worker_does_not_wait_for_the_loser() {
    let _watchdog = watchdog();
    let (pool, loser) = (executors::fixed(3).unwrap(), Gate::default());
    let stuck = loser.task();
    let call = pool.submit(move || {
        let tasks: [Task<u8>; 2] = [Box::new(move || (stuck(), 1).1), Box::new(|| 2)];
        PoolHandle::current().unwrap().invoke_any(tasks).unwrap()
    });
    assert_eq!(call.unwrap().join().unwrap(), 2);
    loser.open();
}
