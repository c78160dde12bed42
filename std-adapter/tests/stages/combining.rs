//! The outcome of each kind of stage, and what it cancels.

use std::time::Duration;

use corepool_std::{
    AsPool, ManualClock, Promise, Queue, Rejection, ScheduledThreadPoolExecutor, TaskHandle,
    ThreadPoolExecutor, executors, promise, when_all, when_any,
};

use crate::pools::{every_kind, held};
use crate::support::{Counter, Gate, LONG, PanicOnDrop, eventually, watchdog};

fn promises(count: usize) -> (Vec<Promise<usize>>, Vec<TaskHandle<usize>>) {
    (0..count).map(|_| promise()).unzip()
}

#[test]
fn a_value_runs_the_next_stage_and_an_error_passes_through() {
    let _watchdog = watchdog();
    for pool in every_kind(2) {
        let (handle, drops) = (pool.as_pool_handle(), Counter::default());
        let value = handle.submit(|| 20).unwrap().then(&pool, |n| n + 1).then(&pool, |n| n * 2);
        assert_eq!(value.join().unwrap(), 42);
        let captured = drops.on_drop();
        let failed = handle.submit(|| panic!("first")).unwrap();
        let failed = failed.then(&pool, move |()| unreachable!("{captured:?}"));
        let message = failed.on_complete(&pool, |it: Result<(), _>| it.unwrap_err().to_string());
        assert_eq!(message.join().unwrap(), "the task panicked: first");
        assert_eq!(drops.get(), 1);
    }
}

#[test]
fn a_ready_stage_passes_a_full_queue_under_every_policy() {
    let _watchdog = watchdog();
    let policies = [Rejection::Abort, Rejection::Block, Rejection::CallerRuns, Rejection::Discard];
    for policy in policies {
        for queue in [Queue::Array(1), Queue::Synchronous, Queue::PriorityBounded(1)] {
            let (pool, gate) = held(queue, policy.clone());
            while pool.try_execute(|| {}).is_ok() {}
            let (setters, inputs) = promises(5);
            let all = when_all(inputs.into_iter().map(|input| input.then(&pool, |n| n + 1)));
            setters.into_iter().zip(0..).for_each(|(setter, n)| assert!(setter.set(n)));
            assert!(!all.is_finished());
            gate.open();
            assert_eq!(all.join().unwrap(), [1, 2, 3, 4, 5]);
        }
    }
}

#[test]
fn discard_oldest_spares_stages_and_keys() {
    let _watchdog = watchdog();
    let (pool, gate) = held(Queue::Array(3), Rejection::DiscardOldest);
    let stage = when_all::<()>([]).then(&pool, |_| 1);
    let keyed = pool.keyed(1).unwrap().submit(0, || 2).unwrap();
    (0..100).for_each(|_| pool.execute(|| {}).unwrap());
    gate.open();
    assert_eq!(stage.zip(keyed).join().unwrap(), (1, 2));
}

#[test]
fn a_stage_runs_while_its_pool_drains_and_is_cancelled_afterwards() {
    let _watchdog = watchdog();
    for pool in every_kind(2) {
        let (gate, (mut setters, mut inputs)) = (Gate::default(), promises(2));
        let inside = pool.as_pool_handle().submit(gate.task()).unwrap().then(&pool, |()| 1);
        let outside = inputs.remove(0).then(&pool, |n| n + 1);
        let late = inputs.remove(0).on_complete(&pool, |_| ());
        gate.await_arrivals(1);
        pool.shutdown();
        setters.remove(0).set(1);
        gate.open();
        assert_eq!(inside.zip(outside).join().unwrap(), (1, 2));
        assert!(pool.await_termination(LONG));
        setters.remove(0).set(1);
        assert!(late.join().unwrap_err().is_cancelled());
    }
}

#[test]
fn a_million_stages_run_fail_and_are_cancelled_on_a_small_stack() {
    const LENGTH: usize = if cfg!(miri) { 30 } else { 1_000_000 };
    let _watchdog = watchdog();
    let builder = ThreadPoolExecutor::builder().core_threads(1).stack_size(128 << 10);
    let pool = builder.build().unwrap();
    let chain = |length| {
        let (first, head) = promise::<usize>();
        (first, (0..length).fold(head, |stage, _| stage.then(&pool, |n| n + 1)))
    };
    let (first, last) = chain(LENGTH);
    first.set(0);
    assert_eq!(last.join().unwrap(), LENGTH);
    let (first, last) = chain(LENGTH / 10);
    drop(first);
    assert!(last.join().unwrap_err().is_cancelled());
    let (first, last) = chain(LENGTH / 10);
    assert!(last.cancel() && first.is_cancelled());
    drop(chain(LENGTH / 10));

    // Each of these closures holds the next promise, and so cancels it when it is dropped.
    let (mut first, last) = promise::<()>();
    for _ in 0..LENGTH / 10 {
        let (earlier, input) = promise::<()>();
        let later = std::mem::replace(&mut first, earlier);
        drop(input.then(&pool, move |()| later.set(())));
    }
    drop(first);
    assert!(last.join().unwrap_err().is_cancelled());

    let (first, head) = promise::<()>();
    let last = (0..LENGTH / 10).fold(head, |stage, _| stage.on_complete(&pool, drop));
    drop(pool);
    first.set(());
    assert!(last.join().unwrap_err().is_cancelled());
}

#[test]
fn nested_gathers_finish_and_are_cancelled_without_recursion() {
    const DEPTH: usize = if cfg!(miri) { 10 } else { 50_000 };
    let _watchdog = watchdog();
    let nest = |head: TaskHandle<u8>| {
        (0..DEPTH).fold(head, |inner, _| {
            let (setter, outer) = promise();
            setter.set(when_any([inner]));
            outer.flatten()
        })
    };
    let (first, head) = promise();
    let last = nest(head);
    first.set(7);
    assert_eq!(last.join().unwrap(), 7);
    let (first, head) = promise();
    assert!(nest(head).cancel() && first.is_cancelled());
}

#[test]
fn when_all_keeps_the_order_and_fails_at_the_first_error() {
    let (setters, inputs) = promises(4);
    let all = when_all(inputs);
    setters.into_iter().enumerate().rev().for_each(|(n, setter)| assert!(setter.set(n)));
    assert_eq!(all.join().unwrap(), [0, 1, 2, 3]);
    assert!(when_all::<()>([]).join().unwrap().is_empty());

    let (mut setters, inputs) = promises(4);
    let all = when_all(inputs);
    drop(setters.remove(2));
    assert!(all.join().unwrap_err().is_cancelled());
    assert!(setters.iter().all(Promise::is_cancelled));
}

#[test]
fn when_any_takes_the_first_value_or_else_the_last_error() {
    let _watchdog = watchdog();
    let (mut setters, inputs) = promises(3);
    let any = when_any(inputs);
    drop(setters.remove(0));
    assert!(!any.is_finished());
    setters.remove(1).set(5);
    assert_eq!(any.join().unwrap(), 5);
    assert!(!setters.remove(0).set(6));

    let (setters, inputs) = promises(3);
    setters.into_iter().enumerate().for_each(|(n, setter)| assert!(setter.set(n)));
    assert_eq!(when_any(inputs).join().unwrap(), 0);

    let pool = executors::single().unwrap();
    // Inputs that have failed before the call have no order, so the last one fails after it.
    let (start, started) = promise();
    let any = when_any::<()>([promise().1, started.then(&pool, |()| panic!("last"))]);
    start.set(());
    assert!(any.join().unwrap_err().is_panic());
    assert!(when_any::<()>([]).join().unwrap_err().is_cancelled());
}

#[test]
fn zip_fails_with_either_side_and_cancels_the_other() {
    let _watchdog = watchdog();
    let pool = executors::single().unwrap();
    let fail = || pool.submit(|| -> u8 { panic!("one side") }).unwrap();
    let (other, pending) = promise::<u8>();
    assert!(pending.zip(fail()).join().unwrap_err().is_panic() && other.is_cancelled());
    let (other, pending) = promise::<u8>();
    assert!(fail().zip(pending).join().unwrap_err().is_panic() && other.is_cancelled());
}

#[test]
fn cancelling_flatten_reaches_a_task_that_is_returned_later() {
    let _watchdog = watchdog();
    let (pool, gate) = (executors::single().unwrap(), Gate::default());
    let ((inner_setter, inner), wait) = (promise::<()>(), gate.task());
    let flat = pool.submit(move || (wait(), inner).1).unwrap().flatten();
    gate.await_arrivals(1);
    assert!(flat.cancel() && flat.is_finished());
    gate.open();
    eventually(|| inner_setter.is_cancelled());
}

#[test]
fn cancel_flags_a_running_input_and_cancel_on_drop_is_inherited() {
    let _watchdog = watchdog();
    let (pool, started) = (executors::single().unwrap(), Counter::default());
    let start = started.task();
    let sleeper = pool.submit(move || (start(), corepool_std::sleep(2 * LONG))).unwrap();
    let stage = sleeper.cancel_on_drop().then(&pool, drop);
    eventually(|| started.get() == 1);
    drop(stage);
    assert!(pool.await_idle(LONG));
}

#[test]
fn a_timeout_ends_on_time_and_a_met_one_frees_its_timer() {
    const SECOND: Duration = Duration::from_secs(1);
    let _watchdog = watchdog();
    let (clock, gate) = (ManualClock::new(), Gate::default());
    let timers = ScheduledThreadPoolExecutor::builder().clock(&clock).build().unwrap();
    let (pool, wait) = (executors::single().unwrap(), gate.task());
    let (was_flagged, flag) = promise();
    let stubborn = pool.submit(move || (wait(), was_flagged.set(corepool_std::is_cancelled())));
    let limited = stubborn.unwrap().timeout(&timers, SECOND).then(&pool, drop);
    gate.await_arrivals(1);
    assert!(!limited.is_finished());
    clock.advance(SECOND);
    assert!(limited.join().unwrap_err().is_timed_out());
    gate.open();
    assert!(flag.join().unwrap());

    let (setter, input) = promise();
    let limited = input.timeout(&timers, SECOND);
    assert_eq!(timers.stats().queued, 1);
    setter.set(3);
    assert_eq!((timers.stats().queued, limited.join().unwrap()), (0, 3));

    let (setter, input) = promise::<()>();
    let limited = input.timeout(&timers, SECOND);
    drop(timers);
    assert!(limited.join().unwrap_err().is_cancelled() && setter.is_cancelled());
}

#[test]
fn many_timeouts_are_met_cancelled_or_missed_in_any_order() {
    const COUNT: usize = if cfg!(miri) { 20 } else { 5_000 };
    let _watchdog = watchdog();
    let (clock, mut random) = (ManualClock::new(), fastrand::Rng::with_seed(1));
    let timers = ScheduledThreadPoolExecutor::builder().clock(&clock).build().unwrap();
    let (mut pending, mut removed) = (Vec::new(), 0);
    for n in 0..COUNT {
        let ((setter, input), seconds) = (promise(), random.u64(1..5));
        pending.push((seconds, setter, input.timeout(&timers, Duration::from_secs(seconds))));
        if random.bool() {
            let oldest = if random.bool() { 0 } else { pending.len().saturating_sub(3) };
            let (_, setter, limited) = pending.swap_remove(random.usize(oldest..pending.len()));
            match random.bool() {
                true => assert!(setter.set(n) && limited.join().unwrap() == n),
                false => assert!(limited.cancel() && setter.is_cancelled()),
            }
            removed += 1;
        }
        if n % 3_000 < 10 {
            let stats = timers.stats();
            assert_eq!((stats.queued, stats.removed), (pending.len(), removed));
        }
    }
    for now in 1..5 {
        clock.advance(Duration::from_secs(1));
        for (_, setter, limited) in pending.extract_if(.., |it| it.0 == now) {
            assert!(limited.join().unwrap_err().is_timed_out() && setter.is_cancelled());
        }
        assert!(pending.iter().all(|it| !it.2.is_finished()));
    }
}

#[test]
fn a_scheduler_that_is_shut_down_keeps_its_timeouts_and_refuses_new_ones() {
    let _watchdog = watchdog();
    let timers = executors::single_scheduled().unwrap();
    let (mut setters, mut inputs) = promises(2);
    let kept = inputs.remove(0).timeout(&timers, 2 * LONG);
    timers.shutdown();
    let refused = inputs.remove(0).timeout(&timers, 2 * LONG);
    assert!(refused.join().unwrap_err().is_cancelled() && setters[1].is_cancelled());
    assert!(kept.time_left() > LONG && !timers.is_terminated());
    setters.remove(0).set(1);
    assert!(kept.join().unwrap() == 1 && timers.await_termination(LONG));
}

#[test]
fn a_panic_that_no_handle_sees_goes_to_the_handler_once() {
    let _watchdog = watchdog();
    let panics = Counter::default();
    let count = panics.task();
    let pool = ThreadPoolExecutor::builder().core_threads(1).on_panic(move |_| count());
    let pool = pool.build().unwrap();
    drop(when_all([pool.submit(|| panic!("unseen")).unwrap().then(&pool, |()| ())]));
    assert!(pool.await_idle(LONG));
    assert_eq!(panics.get(), 1);
    let bomb = PanicOnDrop;
    let stage = promise::<()>().1.then(&pool, move |()| drop(bomb));
    assert!(stage.join().unwrap_err().is_cancelled());
    assert_eq!(panics.get(), 2);
}

#[test]
fn a_stage_follows_a_job_to_another_pool_and_can_be_awaited() {
    let _watchdog = watchdog();
    let ((pool, gate), other) =
        (held(Queue::Linked, Rejection::Abort), executors::single().unwrap());
    let stage = pool.submit(|| 1).unwrap().then(&other, |n| n + 1);
    pool.shutdown_now().into_iter().for_each(|job| other.execute_job(job).unwrap());
    gate.open();
    assert_eq!(futures_executor::block_on(stage).unwrap(), 2);
}

#[test]
fn racing_cancels_drop_each_value_once() {
    const ROUNDS: usize = if cfg!(miri) { 5 } else { 3_000 };
    let _watchdog = watchdog();
    let (pool, made, drops) =
        (executors::fixed(2).unwrap(), Counter::default(), Counter::default());
    for round in 0..ROUNDS {
        let make = || {
            let (made, drops) = (made.clone(), drops.clone());
            pool.submit(move || (made.bump(), drops.on_drop()).1).unwrap()
        };
        let inner = make();
        let flat = make().then(&pool, move |_| inner).flatten();
        let stage = when_any([flat, make()]).zip(when_all([make(), make()]));
        (0..round % 200).for_each(|_| std::hint::spin_loop());
        assert_eq!(stage.cancel(), stage.join().is_err());
    }
    drop(pool);
    assert_eq!(made.get(), drops.get());
}
