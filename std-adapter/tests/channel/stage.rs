//! Pipeline stages.

use std::error::Error;
use std::thread;
use std::time::Duration;

use corepool_std::channel::{self, PipelineStage, Receiver, TryRecvError, select};
use corepool_std::{
    ForkJoinPool, PoolHandle, Queue, Rejection, ScheduledThreadPoolExecutor, TaskError,
    ThreadPoolExecutor, executors,
};
use futures_executor::block_on;

use crate::flavors;
use crate::support::{Counter, Gate, eventually, watchdog};

/// Runs `test` on each kind of pool, with one thread and as little room as the kind allows.
fn on_every_pool(test: impl Fn(PoolHandle)) {
    let _watchdog = watchdog();
    for rejection in [Rejection::Abort, Rejection::Block, Rejection::CallerRuns] {
        let builder = ThreadPoolExecutor::builder().core_threads(1).max_threads(1);
        test(builder.queue(Queue::Array(1)).rejection(rejection).build().unwrap().handle());
    }
    test(executors::cached().unwrap().handle());
    test(ForkJoinPool::builder().parallelism(1).build().unwrap().handle());
    test(ScheduledThreadPoolExecutor::builder().core_threads(1).build().unwrap().handle());
}

fn three_stages(pool: &PoolHandle, input: Receiver<u32>) -> Receiver<Result<u32, TaskError>> {
    let stage = PipelineStage::ordered(pool, 3);
    let doubled = stage.map(input, |item| item * 2);
    stage.and_then(stage.and_then(doubled, |item| Ok(item + 2)), |item| Ok(item / 2))
}

#[test]
fn stages_share_one_thread_and_keep_the_order() {
    on_every_pool(|pool| {
        for (sender, input) in flavors() {
            let output = three_stages(&pool, input);
            thread::spawn(move || sender.send_all(0..300).unwrap());
            assert!(output.iter().map(Result::unwrap).eq(1..301));
        }
    });
}

#[test]
fn no_result_is_withheld_while_the_input_pauses() {
    on_every_pool(|pool| {
        for (sender, input) in flavors() {
            let output = three_stages(&pool, input);
            for item in 0..20 {
                // A hand-off has no room until the first stage has come back for more.
                sender.send(item).unwrap();
                assert_eq!(block_on(output.recv_async()).unwrap().unwrap(), item + 1);
            }
        }
    });
}

#[test]
fn the_only_worker_can_be_the_consumer_or_the_producer() {
    on_every_pool(|pool| {
        for (sender, input) in flavors() {
            let output = three_stages(&pool, input);
            let consumer = pool.submit(move || {
                let selected = (0..50).map(|_| select!(recv(output) -> item => item.unwrap()));
                selected.chain(&output).map(Result::unwrap).eq(1..101)
            });
            sender.send_all(0..100).unwrap();
            drop(sender);
            assert!(consumer.unwrap().join().unwrap());
        }
        for capacity in [0, 1] {
            let ((sender, input), gate) = (channel::bounded(capacity), Gate::default());
            let pass = gate.task();
            pool.execute(move || (pass(), sender.send_all(0..100).unwrap()).1).unwrap();
            gate.await_arrivals(1);
            gate.open();
            // The producer is usually asleep by now, in a channel that has no stage yet.
            thread::sleep(Duration::from_millis(5));
            assert!(three_stages(&pool, input).iter().map(Result::unwrap).eq(1..101));
        }
    });
}

#[test]
fn a_slow_item_holds_back_only_ordered_results_and_the_bound_is_exact() {
    let _watchdog = watchdog();
    let pool = executors::fixed(2).unwrap();
    for is_ordered in [true, false] {
        let ((sender, input), gate, runs) =
            (channel::unbounded(), Gate::default(), Counter::default());
        sender.send_all(0..10).unwrap();
        let stage = if is_ordered {
            PipelineStage::ordered(&pool, 4)
        } else {
            PipelineStage::unordered(&pool, 4)
        };
        let (slow, run) = (gate.clone(), runs.task());
        let output = stage.map(input, move |item| {
            if item == 0 {
                slow.pass();
            }
            run();
            item
        });
        eventually(|| runs.get() == 3 && output.len() == if is_ordered { 0 } else { 3 });
        assert_eq!(sender.len(), 6);
        drop(sender);
        if is_ordered {
            assert!(matches!(output.try_recv(), Err(TryRecvError::Empty)));
            gate.open();
            assert!(output.iter().map(Result::unwrap).eq(0..10));
        } else {
            assert!(output.iter().take(9).map(Result::unwrap).eq(1..10));
            gate.open();
            assert!(output.iter().map(Result::unwrap).eq([0]));
        }
    }
}

#[test]
fn a_panic_costs_one_item_and_reaches_the_consumer() {
    type Failure = Box<dyn Error + Send + Sync>;

    on_every_pool(|pool| {
        let (sender, input) = channel::unbounded();
        sender.send_all(["1", "panic", "x", "4"]).unwrap();
        drop(sender);
        let stage = PipelineStage::ordered(&pool, 2);
        let parsed = stage.try_map(input, |text| -> Result<u8, Failure> {
            assert!(text != "panic", "on purpose");
            Ok(text.parse()?)
        });
        let results: Vec<_> = stage.and_then(parsed, |item| Ok(item * 2)).into_iter().collect();
        let [Ok(2), Err(panic), Err(other), Ok(8)] = &results[..] else { panic!("{results:?}") };
        assert!(matches!(panic.downcast_ref(), Some(TaskError::Panicked(_))));
        assert!(other.is::<std::num::ParseIntError>());
    });
}

#[test]
fn dropping_the_output_fails_the_senders_of_a_busy_or_a_paused_input() {
    on_every_pool(|pool| {
        for (sender, input) in flavors() {
            let output = three_stages(&pool, input);
            let producer = thread::spawn(move || sender.send_all(0..).is_err());
            assert_eq!(output.recv().unwrap().unwrap(), 1);
            drop(output);
            assert!(producer.join().unwrap());
        }
        for (sender, input) in flavors() {
            drop(three_stages(&pool, input));
            assert!(sender.is_disconnected());
        }
    });
}

#[test]
fn dropping_the_output_cancels_the_tasks_and_frees_the_stage() {
    let _watchdog = watchdog();
    let (pool, (sender, input)) = (executors::fixed(1).unwrap(), channel::unbounded());
    let (runs, drops) = (Counter::default(), Counter::default());
    sender.send_all((0..10).map(|_| drops.on_drop())).unwrap();
    let (run, captured) = (runs.task(), drops.on_drop());
    let output = PipelineStage::unordered(&pool, 4).map(input, move |_item| {
        let _ = &captured;
        run();
        corepool_std::sleep(Duration::MAX).unwrap_err();
    });
    eventually(|| runs.get() == 1);
    drop(output);
    eventually(|| drops.get() == 11);
    assert_eq!(runs.get(), 1);
}

#[test]
fn a_pool_that_stops_gives_errors_and_never_a_clean_end() {
    let _watchdog = watchdog();
    let (pool, gate) = (executors::fixed(1).unwrap(), Gate::default());
    let ((sender, input), slow) = (channel::unbounded(), gate.clone());
    sender.send_all(0..10).unwrap();
    let output = PipelineStage::ordered(&pool, 3).map(input, move |item| (slow.pass(), item).1);
    gate.await_arrivals(1);
    drop(pool.shutdown_now());
    gate.open();
    let results: Vec<_> =
        output.iter().map(|result| result.map_err(|it| it.is_cancelled())).collect();
    assert_eq!(results, [Ok(0), Err(true), Err(true), Err(true)]);
    assert!(sender.is_disconnected());
}

#[test]
#[should_panic = "in_flight: 0"]
fn a_bound_of_zero_is_refused() {
    PipelineStage::ordered(&executors::fixed(1).unwrap(), 0);
}
