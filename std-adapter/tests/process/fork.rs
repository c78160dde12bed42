//! The pools in the child of a `fork()`.

use std::panic::{self, AssertUnwindSafe};
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::thread;
use std::time::Duration;

use corepool_std::{
    ExecutorService, ForkJoinPool, PoolHandle, Queue, Reason, ThreadPoolExecutor, executors, join,
};

use crate::isolated;
use crate::support::{Counter, Gate, LONG};

/// Forks, and checks that `work` returns in the child.
#[track_caller]
fn in_child(work: impl FnOnce()) {
    let mut status = 0;
    // SAFETY: the child runs only this closure and then ends, and `status` outlives its pointer.
    unsafe {
        let child = libc::fork();
        if child == 0 {
            libc::alarm(LONG.as_secs() as u32);
            libc::_exit(panic::catch_unwind(AssertUnwindSafe(work)).is_err().into());
        }
        assert_eq!(libc::waitpid(child, &mut status, 0), child);
    }
    assert_eq!(status, 0, "the child failed, or hung until its alarm");
}

/// Runs two halves that wait for each other, so it needs two live workers.
fn join_on_two_threads() {
    let both = std::sync::Barrier::new(2);
    join(|| both.wait(), || both.wait());
}

fn common_pool() -> corepool_std::ForkJoinBuilder {
    ForkJoinPool::builder().parallelism(2)
}

fn every_kind() -> Vec<(Box<dyn ExecutorService>, PoolHandle)> {
    macro_rules! with_handles {
        ($($pool:expr),*) => {
            vec![$({
                let pool = $pool.unwrap();
                let handle = pool.handle();
                (Box::new(pool) as Box<dyn ExecutorService>, handle)
            }),*]
        };
    }
    let with =
        |queue| ThreadPoolExecutor::builder().core_threads(1).queue(queue).measure_times(true);
    with_handles![
        executors::single(),
        executors::cached(),
        executors::scheduled(1),
        ForkJoinPool::new(1),
        with(Queue::Array(1000)).build(),
        with(Queue::Priority).build()
    ]
}

fn assert_is_inherited(pool: &dyn ExecutorService, handle: &PoolHandle) {
    assert_eq!(handle.execute(|| ()).unwrap_err().reason(), Reason::Shutdown);
    assert!(handle.submit(|| ()).is_err());
    assert_eq!(handle.stats().threads, 0);
    assert!(format!("{handle:?}").contains("inherited"));
    pool.shutdown();
    assert!(pool.shutdown_now().is_empty() && pool.await_termination(LONG));
}

#[test]
fn the_common_pool_works_in_a_child_and_a_grandchild_with_its_settings() {
    isolated(|| {
        let starts = Counter::default();
        common_pool().thread_name("shared").on_thread_start(starts.task()).build_common().unwrap();
        let check = || {
            let before = starts.get();
            join_on_two_threads();
            assert!(starts.get() > before);
            let name =
                ForkJoinPool::common().submit(|| thread::current().name().map(str::to_owned));
            assert!(name.unwrap().join().unwrap().unwrap().starts_with("shared-"));
        };
        check();
        in_child(|| {
            check();
            in_child(check);
        });
        join_on_two_threads();
    });
}

#[test]
fn a_task_can_fork_and_use_the_common_pool_in_the_child() {
    isolated(|| {
        let pool = common_pool().build_common().unwrap();
        pool.submit(|| in_child(join_on_two_threads)).unwrap().join().unwrap();
    });
}

#[test]
fn a_pool_that_has_not_started_works_in_the_child() {
    isolated(|| {
        let pools = every_kind();
        pools.iter().for_each(|(_, handle)| assert_eq!(handle.stats().threads, 0));
        in_child(|| {
            for (pool, handle) in pools {
                assert_eq!(handle.submit(|| 7).unwrap().join().unwrap(), 7);
                drop(pool);
            }
        });
    });
}

#[test]
fn an_inherited_pool_refuses_tasks_and_leaves_the_old_ones_to_the_parent() {
    isolated(|| {
        for (pool, handle) in every_kind() {
            let (gate, drops) = (Gate::default(), Counter::default());
            let running = handle.submit(gate.task()).unwrap();
            gate.await_arrivals(1);
            let (counted, pass) = (drops.on_drop(), gate.task());
            let next = handle.submit(move || (pass(), drop(counted))).unwrap();
            let mut owned = Some((pool, running, next));
            in_child(|| {
                let (pool, running, next) = owned.take().unwrap();
                assert_is_inherited(&*pool, &handle);
                assert!(running.wait_timeout(LONG) && running.join().unwrap_err().is_cancelled());
                assert!(!next.cancel() && next.is_finished());
                assert!(futures_executor::block_on(next).unwrap_err().is_cancelled());
                drop(pool);
                assert_eq!(drops.get(), 0);
            });
            gate.open();
            let (_pool, running, next) = owned.unwrap();
            assert!(running.join().is_ok() && next.join().is_ok());
        }
    });
}

#[test]
fn meeting_a_timeout_in_the_child_leaves_the_inherited_scheduler_alone() {
    isolated(|| {
        let (timers, (promise, input)) =
            (executors::scheduled(1).unwrap(), corepool_std::promise());
        let mut owned = Some((promise, input.timeout(&timers, 2 * LONG)));
        in_child(|| {
            let (promise, limited) = owned.take().unwrap();
            assert!(promise.set(1) && limited.join().unwrap_err().is_cancelled());
        });
    });
}

#[test]
fn nothing_in_the_child_waits_for_a_task_of_an_inherited_pool() {
    isolated(|| {
        let (pool, unstarted) = (executors::fixed(1).unwrap(), executors::fixed(1).unwrap());
        let (gate, keyed) = (Gate::default(), pool.keyed(8).unwrap());
        let finished = pool.submit(|| 1).unwrap();
        assert!(finished.wait_timeout(LONG));
        let running = pool.submit(gate.task()).unwrap();
        gate.await_arrivals(1);
        let queued = || pool.submit(|| 1).unwrap();
        let (promise, promised) = corepool_std::promise();
        let flattened = corepool_std::when_any([promised.flatten()]);
        let (other_promise, other) = corepool_std::promise();
        assert!(promise.set(queued()));
        let waiting = [
            corepool_std::when_any([queued(), queued()]),
            queued().zip(queued()).then(&unstarted, |(one, _)| one),
            corepool_std::when_any([queued().then(&unstarted, |one| one)]),
            keyed.submit('a', || 1).unwrap(),
            flattened,
            // Only the second of its two pools is inherited.
            corepool_std::when_any([other.then(&unstarted, |one| one), queued()]),
        ];
        let mut owned = Some((pool, finished, waiting));
        in_child(|| {
            let (pool, finished, waiting) = owned.take().unwrap();
            let mut select = corepool_std::channel::Select::new();
            assert_eq!(select.finished(&running), select.ready());
            assert!(waiting.into_iter().all(|it| it.join().unwrap_err().is_cancelled()));
            assert_eq!(finished.then(&unstarted, |one| one + 1).join().unwrap(), 2);
            let (new, (start, started)) = (executors::fixed(1).unwrap(), corepool_std::promise());
            let on_both =
                started.then(&new, |one| one).then(&unstarted, |one| one).then(&new, |one| one);
            assert!(!on_both.is_finished() && start.set(1));
            assert_eq!(on_both.join().unwrap(), 1);
            assert!(keyed.execute('a', || ()).is_err() && keyed.waiting() == 0);
            assert!(pool.keyed(1).unwrap().execute('b', || ()).is_err());
            assert!(pool.dump().workers.is_empty());
            assert!(pool.close(2 * LONG).left_running.is_empty());
        });
        gate.open();
        let (_pool, _, waiting) = owned.unwrap();
        assert!(waiting.into_iter().all(|it| it.join().unwrap() == 1));
        assert!(other_promise.is_cancelled());
    });
}

/// Other threads take every lock of the pools, and start and end workers, while this one forks.
#[test]
fn a_child_needs_no_lock_that_another_thread_held() {
    isolated(|| {
        common_pool().build_common().unwrap();
        let pools = every_kind();
        let (plain, timers) = (executors::fixed(1).unwrap(), executors::scheduled(1).unwrap());
        let fork_join = ForkJoinPool::new(2).unwrap();
        let timer = timers.schedule(LONG, || ()).unwrap();
        let inspect = || {
            let _ = (plain.settings(), plain.prestart(), plain.purge(), plain.resize(1, 1));
            let _ = (timers.next_delay(), timers.prestart(), timers.resize(1), timer.time_left());
            timers.set_options(timers.options());
            let _ = timers.schedule(LONG, || ()).map(|timer| timer.cancel());
            assert_eq!(fork_join.invoke(|cx| cx.join(|_| 1, |_| 2)), (1, 2));
        };
        let handles: Vec<_> = pools.iter().map(|(_, handle)| handle.clone()).collect();
        let submit = || {
            for handle in &handles {
                let _ = (handle.submit(|| ()).map(|task| task.join()), handle.stats());
            }
        };
        let churn = || executors::single().unwrap().execute(|| ()).unwrap();
        let is_over = AtomicBool::new(false);
        thread::scope(|scope| {
            let loads: [&(dyn Fn() + Sync); 3] = [&inspect, &submit, &churn];
            for load in loads {
                load();
                let (is_over, started) = (&is_over, Gate::default());
                let pass = started.task();
                started.open();
                scope.spawn(move || {
                    pass();
                    while !is_over.load(SeqCst) {
                        load();
                    }
                });
                started.await_arrivals(1);
            }
            let forks = panic::catch_unwind(AssertUnwindSafe(|| {
                for _ in 0..100 {
                    in_child(|| {
                        inspect();
                        pools
                            .iter()
                            .for_each(|(pool, handle)| assert_is_inherited(&**pool, handle));
                        assert!(plain.await_idle(Duration::ZERO) && !timer.cancel());
                        join_on_two_threads();
                        churn();
                    });
                }
            }));
            is_over.store(true, SeqCst);
            forks.unwrap_or_else(|panic| panic::resume_unwind(panic));
        });
    });
}
