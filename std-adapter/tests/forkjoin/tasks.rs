//! `execute`, `submit`, workers and shutdown.

use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, mpsc};
use std::time::Duration;
use std::{io, thread};

use corepool_std::{
    ForkJoinPool, MAX_PARALLELISM, PoolHandle, Reason, executors, is_cancelled, join,
};

use crate::support::{Counter, Gate, LONG, eventually, watchdog};
use crate::{fail, fib, meet, pool, stolen_join};

#[test]
fn bad_settings_are_refused_by_name() {
    let builder = ForkJoinPool::builder;
    for (setting, builder) in [
        ("parallelism", builder().parallelism(0)),
        ("parallelism", builder().parallelism(MAX_PARALLELISM + 1)),
        ("max_spare_threads", builder().max_spare_threads(usize::MAX)),
        ("keep_alive", builder().keep_alive(Duration::ZERO)),
        ("stack_size", builder().stack_size(0)),
    ] {
        assert_eq!(builder.build().unwrap_err().setting(), setting);
    }
    let largest = builder().parallelism(MAX_PARALLELISM).max_spare_threads(MAX_PARALLELISM);
    assert_eq!(largest.build().unwrap().invoke(|cx| fib(cx, 5)), 5);
}

#[test]
fn workers_start_on_demand_retire_when_idle_and_start_again() {
    let _watchdog = watchdog();
    let pool = ForkJoinPool::builder()
        .parallelism(4)
        .keep_alive(Duration::from_micros(300))
        .build()
        .unwrap();
    assert_eq!(pool.stats().threads, 0);
    pool.invoke(|_| ());
    assert_eq!(pool.stats().largest_threads, 1);
    for round in 0..150 {
        let gate = Gate::default();
        pool.invoke(|cx| cx.split_for_each(0..4, 1, |_, _| meet(&gate, 4)));
        // So that the next round meets workers at every stage of retiring.
        thread::sleep(Duration::from_micros(round * 3));
    }
    eventually(|| pool.stats().threads == 0);
    assert_eq!(pool.stats().largest_threads, 4);
}

#[test]
fn as_many_tasks_as_workers_all_run_at_once_wherever_they_come_from() {
    let _watchdog = watchdog();
    for round in 0..60 {
        let pool = pool(4);
        for _ in 0..3 {
            let gate = Gate::default();
            let submit_all = || {
                for gate in [(); 4].map(|()| gate.clone()) {
                    pool.execute(move || meet(&gate, 4)).unwrap();
                }
            };
            if round % 2 == 0 {
                submit_all()
            } else {
                pool.invoke(|_| submit_all())
            }
            gate.await_arrivals(4);
        }
    }
}

#[test]
fn a_worker_runs_its_own_tasks_newest_first_unless_the_pool_is_fifo() {
    let _watchdog = watchdog();
    for (fifo, expected) in [(false, [2, 1, 0]), (true, [0, 1, 2])] {
        let pool = ForkJoinPool::builder().parallelism(1).fifo(fifo).build().unwrap();
        let (sender, order) = mpsc::channel();
        pool.invoke(|_| {
            for (n, sender) in (0..3).map(|n| (n, sender.clone())) {
                pool.execute(move || sender.send(n).unwrap()).unwrap();
            }
        });
        assert!(order.iter().take(3).eq(expected));
    }
    assert_eq!(executors::work_stealing().unwrap().submit(|| 7).unwrap().join().unwrap(), 7);
}

#[test]
fn a_task_that_resubmits_itself_does_not_starve_outside_tasks() {
    let _watchdog = watchdog();
    fn again(is_over: Arc<AtomicBool>) {
        if !is_over.load(SeqCst) {
            PoolHandle::current().unwrap().execute(|| again(is_over)).unwrap();
        }
    }
    let (pool, is_over) = (pool(1), Arc::new(AtomicBool::new(false)));
    let flag = Arc::clone(&is_over);
    pool.execute(|| again(flag)).unwrap();
    pool.execute(move || is_over.store(true, SeqCst)).unwrap();
    assert!(pool.await_idle(LONG));
}

#[test]
fn a_task_that_resubmits_itself_does_not_starve_its_workers_older_tasks() {
    let _watchdog = watchdog();
    const OLDER: usize = 1000;
    /// Each run also submits `extra` tasks, before or after it resubmits itself.
    fn again(older: Counter, extra: (usize, usize)) {
        let pool = PoolHandle::current().unwrap();
        if older.get() < OLDER {
            (0..extra.0).for_each(|_| pool.execute(|| ()).unwrap());
            pool.execute(move || again(older, extra)).unwrap();
            (0..extra.1).for_each(|_| pool.execute(|| ()).unwrap());
        }
    }
    for extra in [(0, 0), (3, 0), (0, 3)] {
        let (pool, older) = (pool(1), Counter::default());
        pool.invoke(|_| {
            (0..OLDER).for_each(|_| pool.execute(older.task()).unwrap());
            again(older.clone(), extra);
        });
        assert!(pool.await_idle(LONG));
        assert_eq!(older.get(), OLDER);
    }
}

#[test]
fn a_tree_of_tasks_is_run_depth_first() {
    let _watchdog = watchdog();
    fn grow(depth: u32, too_wide: Counter) {
        let pool = PoolHandle::current().unwrap();
        if pool.stats().queued > 32 {
            too_wide.bump();
        }
        for too_wide in std::iter::repeat_n(too_wide, if depth > 0 { 2 } else { 0 }) {
            pool.execute(move || grow(depth - 1, too_wide)).unwrap();
        }
    }
    let (pool, too_wide) = (pool(1), Counter::default());
    pool.invoke(|_| grow(14, too_wide.clone()));
    assert!(pool.await_idle(LONG));
    assert_eq!(too_wide.get(), 0);
}

#[test]
fn statistics_and_hooks_count_tasks_and_not_their_stolen_parts() {
    let _watchdog = watchdog();
    let (hooks, panics) = (Counter::default(), Counter::default());
    let on_panic = panics.task();
    let builder = ForkJoinPool::builder().parallelism(2).before_task(hooks.task());
    let pool = builder.on_panic(move |_| on_panic()).build().unwrap();
    pool.invoke(|cx| stolen_join(cx, |_| (), |_| assert_eq!(pool.stats().active, 2)));
    pool.execute(|| fail("unobserved")).unwrap();
    assert!(pool.await_idle(LONG));
    let stats = pool.stats();
    assert_eq!((stats.completed, stats.steals, stats.queued, stats.active), (2, 1, 0, 0));
    assert_eq!((hooks.get(), panics.get()), (2, 1));
}

#[test]
fn after_shutdown_running_tasks_still_fork_in_parallel_and_submit() {
    let _watchdog = watchdog();
    let (pool, gate, runs) = (pool(3), Gate::default(), Counter::default());
    let (waits, child) = (gate.task(), runs.task());
    let task = pool.submit(|| {
        waits();
        let all = Gate::default();
        join(|| meet(&all, 3), || join(|| meet(&all, 3), || meet(&all, 3)));
        PoolHandle::current().unwrap().execute(child).unwrap();
    });
    pool.shutdown();
    assert_eq!(pool.execute(|| ()).unwrap_err().reason(), Reason::Shutdown);
    gate.open();
    assert!(pool.await_termination(LONG));
    task.unwrap().join().unwrap();
    assert_eq!(runs.get(), 1);
}

#[test]
fn shutdown_now_returns_tasks_finishes_forks_and_gives_an_invoke_back_to_its_caller() {
    let _watchdog = watchdog();
    let (pool, gate, runs) = (pool(1), Gate::default(), Counter::default());
    thread::scope(|threads| {
        let running = threads.spawn(|| {
            pool.invoke(|cx| {
                pool.execute(runs.task()).unwrap();
                let parts = cx.scope(|scope| {
                    let fork = scope.fork(|_| is_cancelled());
                    (cx.join(|_| gate.pass(), |_| is_cancelled()).1, fork.join())
                });
                (parts, pool.execute(|| ()).is_err())
            })
        });
        gate.await_arrivals(1);
        pool.execute(runs.task()).unwrap();
        let queued =
            threads.spawn(|| pool.invoke(|_| thread::current().id()) == thread::current().id());
        eventually(|| pool.stats().queued == 3);
        let jobs = pool.shutdown_now();
        assert!(queued.join().unwrap());
        gate.open();
        assert_eq!(running.join().unwrap(), ((true, true), true));
        assert_eq!((jobs.len(), runs.get()), (2, 0));
    });
    assert!(pool.await_termination(LONG));
}

#[test]
fn a_task_submitted_by_a_worker_during_shutdown_now_has_one_fate() {
    let _watchdog = watchdog();
    for _ in 0..100 {
        let (pool, runs) = (pool(2), Counter::default());
        let count = runs.task();
        let submitter = pool.submit(move || {
            let (own, count) = (PoolHandle::current().unwrap(), Arc::new(count));
            let once = || {
                own.execute({
                    let count = Arc::clone(&count);
                    move || count()
                })
                .ok()
            };
            std::iter::from_fn(once).take(2000).count()
        });
        while runs.get() == 0 {
            thread::yield_now();
        }
        let returned = pool.shutdown_now().len();
        assert!(pool.await_termination(LONG));
        assert_eq!(submitter.unwrap().join().unwrap(), runs.get() + returned);
    }
}

#[test]
fn forks_finish_while_threads_are_refused_and_the_pool_then_recovers() {
    let _watchdog = watchdog();
    let (attempts, is_refusing) = (Counter::default(), Arc::new(AtomicBool::new(true)));
    let (count, refuses) = (attempts.clone(), Arc::clone(&is_refusing));
    let builder = ForkJoinPool::builder().parallelism(2).thread_factory(move |worker| {
        if count.bump() > 0 && refuses.load(SeqCst) {
            return Err(io::Error::other("no more threads"));
        }
        worker.builder().spawn(|| worker.run())
    });
    let pool = builder.build().unwrap();
    pool.invoke(|cx| (0..5000).for_each(|_| _ = cx.join(|_| (), |_| ())));
    assert!(attempts.get() < 20, "{} attempts", attempts.get());
    is_refusing.store(false, SeqCst);
    pool.invoke(|cx| stolen_join(cx, |_| (), |_| ()));
}

#[test]
fn a_worker_that_joins_its_newest_task_leaves_nothing_in_the_queue() {
    let _watchdog = watchdog();
    for is_fifo in [false, true] {
        let pool = ForkJoinPool::builder().parallelism(1).fifo(is_fifo).build().unwrap();
        pool.invoke(|_| {
            let [first, second, third] = [1, 2, 3].map(|n| pool.submit(move || n).unwrap());
            assert_eq!((third.join().unwrap(), second.join().unwrap()), (3, 2));
            let later = pool.submit(|| 4).unwrap();
            assert_eq!((later.join().unwrap(), first.join().unwrap()), (4, 1));
            assert_eq!((pool.stats().queued, pool.stats().completed), (0, 4));
        });
    }
}
