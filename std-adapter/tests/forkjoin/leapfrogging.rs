//! What a joiner does while it waits.

use std::cell::Cell;
use std::sync::{Mutex, mpsc};
use std::thread;

use corepool_std::{Fork, ForkContext, LinkedBlockingQueue, join};

use crate::support::{Counter, Gate, LONG, watchdog};
use crate::{fib, meet, pool, stolen_join};

#[test]
fn a_sleeping_joiner_is_woken_for_a_descendant_of_its_half() {
    let _watchdog = watchdog();
    let pool = pool(2);
    let id = |_: &ForkContext| thread::current().id();
    for yields in [0, 10, 1000] {
        let (joiner, (_, helper)) = pool.invoke(|cx| {
            stolen_join(cx, id, |cx| {
                (0..yields).for_each(|_| thread::yield_now());
                stolen_join(cx, id, id)
            })
        });
        assert_eq!(helper, joiner);
    }
    assert_eq!(pool.stats().largest_threads, 2, "a join adds no thread");
}

#[test]
fn joiners_help_with_descendants_however_far_down() {
    let _watchdog = watchdog();
    const WORKERS: usize = 5;
    // Every worker but the last is a joiner by the time that the leaves exist.
    fn chain(cx: &ForkContext, links: usize, gate: &Gate) {
        match links {
            0 => cx.scope(|scope| {
                (0..WORKERS).for_each(|_| drop(scope.fork(|_| meet(gate, WORKERS))))
            }),
            _ => stolen_join(cx, |_| (), |cx| chain(cx, links - 1, gate)).0,
        }
    }
    let pool = pool(WORKERS);
    (0..20).for_each(|_| pool.invoke(|cx| chain(cx, WORKERS - 1, &Gate::default())));
}

#[test]
fn a_joiner_leaves_unrelated_work_alone() {
    let _watchdog = watchdog();
    let pool = pool(3);
    let (awaited, stranger, unrelated) = (Gate::default(), Gate::default(), Counter::default());
    thread::scope(|threads| {
        threads.spawn(|| pool.invoke(|cx| stolen_join(cx, |_| (), |_| awaited.pass())));
        awaited.await_arrivals(1);
        // The third worker now offers a half and a fork, and a task waits in the queue.
        threads.spawn(|| {
            pool.invoke(|cx| {
                cx.scope(|scope| {
                    scope.fork(|_| unrelated.bump());
                    cx.join(|_| stranger.pass(), |_| unrelated.bump());
                });
            });
        });
        stranger.await_arrivals(1);
        pool.execute(unrelated.task()).unwrap();
        (0..2000).for_each(|_| thread::yield_now());
        let ran_meanwhile = unrelated.get();
        awaited.open();
        stranger.open();
        assert_eq!(ran_meanwhile, 0);
    });
    assert!(pool.await_idle(LONG));
    assert_eq!(unrelated.get(), 3);
}

#[test]
fn a_task_may_hold_a_mutex_across_a_join_or_a_scope() {
    let _watchdog = watchdog();
    let total = Mutex::new(0);
    pool(4).invoke(|cx| {
        cx.split_for_each(0..300, 1, |cx, _| {
            let mut total = total.lock().unwrap();
            *total += stolen_or_not(cx);
        });
    });
    assert_eq!(total.into_inner().unwrap(), 300 * 2 * 55);
}

fn stolen_or_not(cx: &ForkContext) -> u64 {
    let part = |cx: &ForkContext| {
        thread::yield_now();
        fib(cx, 10)
    };
    cx.join(part, |cx| {
        cx.scope(|scope| [scope.fork(part), scope.fork(part)].map(|fork| fork.join()))
    })
    .1
    .iter()
    .sum()
}

#[test]
fn outside_tasks_never_pile_up_on_one_stack() {
    let _watchdog = watchdog();
    thread_local!(static IS_IN_TASK: Cell<bool> = const { Cell::new(false) });
    let pool = pool(4);
    let task = || {
        assert!(!IS_IN_TASK.replace(true), "a joiner started another task");
        join(thread::yield_now, || join(thread::yield_now, thread::yield_now));
        IS_IN_TASK.set(false);
    };
    let handles: Vec<_> = (0..1000).map(|_| pool.submit(task).unwrap()).collect();
    handles.into_iter().for_each(|handle| handle.join().unwrap());
}

#[test]
fn pools_nest_in_each_other_in_both_directions() {
    let _watchdog = watchdog();
    for parallelism in [1, 2] {
        let (outer, inner) = (pool(parallelism), pool(parallelism));
        let there_and_back = |_: &ForkContext| {
            inner.invoke(|cx| cx.join(|cx| fib(cx, 10), |_| outer.invoke(|cx| fib(cx, 10))))
        };
        assert_eq!(
            outer.invoke(|cx| cx.join(there_and_back, there_and_back)),
            ((55, 55), (55, 55))
        );
    }
}

#[test]
fn a_joiner_leaves_the_forks_that_its_fork_has_made_to_another_thread() {
    let _watchdog = watchdog();
    let (queue, setup_started, consuming) =
        (&LinkedBlockingQueue::new(), &Gate::default(), &Gate::default());
    let consumed = pool(2).invoke(|cx| {
        cx.scope(|scope| {
            let setup = scope.fork(move |_| {
                meet(setup_started, 2);
                let consumer = scope.fork(move |_| (meet(consuming, 2), queue.iter().count()).1);
                // Both workers are taken, so the consumer starts only if a spare replaces the joiner.
                meet(consuming, 2);
                consumer
            });
            meet(setup_started, 2);
            let consumer = setup.join();
            queue.put(1).unwrap();
            queue.close();
            consumer.join()
        })
    });
    assert_eq!(consumed, 1);
}

#[test]
fn a_fork_may_join_the_fork_that_waits_for_its_maker() {
    let _watchdog = watchdog();
    let (maker_started, child_started) = (&Gate::default(), &Gate::default());
    let joined = &Counter::default();
    pool(2).invoke(|cx| {
        cx.scope(|scope| {
            let (sender, receiver) = mpsc::channel::<Fork<'_, ()>>();
            let waiter = scope.fork(move |_| {
                let maker = scope.fork(move |_| {
                    meet(maker_started, 2);
                    scope.fork(move |_| {
                        meet(child_started, 2);
                        receiver.recv().unwrap().join();
                        joined.bump();
                    });
                    meet(child_started, 2);
                });
                meet(maker_started, 2);
                maker.join();
            });
            sender.send(waiter).unwrap();
        });
    });
    assert_eq!(joined.get(), 1);
}
