//! What the adapter promises beyond rayon's own tests, which `ci/rayon` runs.

#[path = "../../std-adapter/tests/support/mod.rs"]
mod support;

use std::cell::Cell;
use std::sync::{Barrier, Mutex, mpsc};
use std::thread;

use rayon_core::{ThreadPool, ThreadPoolBuilder, Yield, current_thread_index, join, scope, spawn};
use support::{Gate, eventually, watchdog};

/// One pool that may use spare threads, and one that may not.
fn pools(threads: usize) -> [ThreadPool; 2] {
    let builder = || ThreadPoolBuilder::new().num_threads(threads);
    [builder(), builder().start_handler(|_| ())].map(|builder| builder.build().unwrap())
}

fn for_each_leaf(depth: u32, leaf: &(impl Fn() + Sync)) {
    match depth {
        0 => leaf(),
        _ => join(|| for_each_leaf(depth - 1, leaf), || for_each_leaf(depth - 1, leaf)).0,
    }
}

/// A join whose second closure is sure to be stolen.
fn stolen_join(first: impl FnOnce() + Send, second: impl FnOnce() + Send) {
    let both = Barrier::new(2);
    join(|| (both.wait(), first()).1, || (both.wait(), second()).1);
}

#[test]
fn on_one_thread_a_waiter_runs_the_jobs_that_rayon_would() {
    let _watchdog = watchdog();
    for pool in pools(1) {
        let (sender, receiver) = mpsc::channel();
        let receiver = Mutex::new(receiver);
        let send = || {
            let sender = sender.clone();
            move || sender.send(()).unwrap()
        };
        let receive = || receiver.lock().unwrap().recv().unwrap();
        pool.join(|| spawn(send()), receive);
        pool.scope(|outer| scope(|_| join(|| outer.spawn(|_| send()()), receive)));
        pool.scope(|scope| {
            scope.spawn(|_| receive());
            scope.spawn(|_| spawn(send()));
        });
        pool.join(
            || {
                while receiver.lock().unwrap().try_recv().is_err() {
                    rayon_core::yield_local();
                }
            },
            send(),
        );
        assert_eq!(pool.install(rayon_core::yield_now), Some(Yield::Idle));

        // A scope that has nothing left to do must not start a job that waits for its caller.
        let gate = Gate::default();
        pool.scope(|_| spawn(gate.task()));
        gate.open();
    }
}

#[test]
fn a_thief_takes_the_producer_before_the_consumers_that_were_queued_after_it() {
    let _watchdog = watchdog();
    for pool in pools(2) {
        for in_scope in [true, false] {
            // The thief is held until all jobs are queued.
            let (held, produced) = (Gate::default(), Gate::default());
            pool.spawn(held.task());
            held.await_arrivals(1);
            pool.scope(|scope| {
                let produced_here = produced.clone();
                match in_scope {
                    true => scope.spawn(move |_| produced_here.open()),
                    false => spawn(move || produced_here.open()),
                }
                join(|| (held.open(), produced.pass()), || produced.pass());
            });
        }
    }
}

#[test]
fn a_joiner_takes_no_consumer_ahead_of_a_spawned_producer() {
    let _watchdog = watchdog();
    // Which victim a spare tries first differs from pool to pool.
    for pool in (0..20).map(|_| pools(2).into_iter().next().unwrap()).chain(pools(2)) {
        for (in_scope, by_joiner) in [(false, false), (false, true), (true, false), (true, true)] {
            let [queued, produced] = [(); 2].map(|()| Gate::default());
            pool.scope(|scope| {
                let spawn_producer = || {
                    let produced = produced.clone();
                    match in_scope {
                        true => scope.spawn(move |_| produced.open()),
                        false => spawn(move || produced.open()),
                    }
                };
                let first = || (queued.pass(), by_joiner.then(spawn_producer)).0;
                stolen_join(first, || {
                    (!by_joiner).then(spawn_producer);
                    join(|| (queued.open(), produced.pass()), || produced.pass());
                });
            });
        }
    }
}

#[test]
fn a_caller_of_the_global_pool_goes_behind_the_jobs_that_it_has_spawned() {
    let _watchdog = watchdog();
    for round in 0..200 {
        let produced = Gate::default();
        let inside = produced.clone();
        let produce = || spawn(move || inside.open());
        if round % 2 == 0 {
            produce()
        } else {
            scope(|_| produce())
        }
        for_each_leaf(6, &|| produced.pass());
    }
}

#[test]
fn a_joiner_makes_way_for_a_job_that_its_stolen_half_blocks_on() {
    let _watchdog = watchdog();
    for pool in pools(2) {
        let gate = Gate::default();
        let inside = gate.clone();
        let open = move || current_thread_index().map(|_| inside.open()).unwrap();
        let ask = || assert!(current_thread_index() < Some(2));
        pool.install(|| (stolen_join(ask, || (ask(), spawn(open), gate.pass()).0), ask()));
    }
}

#[test]
fn a_mutex_may_be_held_across_a_join() {
    let _watchdog = watchdog();
    let [pool, _] = pools(3);
    let total = Mutex::new(0);
    let add = || {
        let mut total = total.lock().unwrap();
        for_each_leaf(4, &thread::yield_now);
        *total += 1;
    };
    pool.install(|| for_each_leaf(8, &add));
    assert_eq!(total.into_inner().unwrap(), 256);
}

#[test]
fn a_stalled_joiner_that_holds_a_mutex_gets_an_index_back() {
    let _watchdog = watchdog();
    let ([pool, _], mutex, contenders) = (pools(2), Mutex::new(()), support::Counter::default());
    pool.in_place_scope(|outer| {
        pool.install(|| {
            let _locked = mutex.lock().unwrap();
            let ask = || assert!(current_thread_index().unwrap() < 2);
            let stall = || {
                ask();
                for _ in 0..4 {
                    outer.spawn(|_| {
                        assert!(current_thread_index().unwrap() < 2);
                        contenders.bump();
                        drop(mutex.lock());
                    });
                }
                // Only a spare can run one of those now, and it must take the joiner's index.
                eventually(|| contenders.get() > 0);
            };
            stolen_join(ask, stall);
            ask();
        });
    });
    assert_eq!(contenders.get(), 4);
}

#[test]
fn running_threads_have_different_indexes_however_many_callers_take_part() {
    let _watchdog = watchdog();
    let slots = Vec::from_iter((0..rayon_core::current_num_threads()).map(|_| Mutex::new(())));
    let leaf = || {
        let _slot = slots[current_thread_index().unwrap()].try_lock().expect("the index is shared");
        thread::yield_now();
    };
    thread::scope(|threads| {
        for _ in 0..slots.len() + 2 {
            threads.spawn(|| (0..100).for_each(|_| for_each_leaf(3, &leaf)));
        }
    });
    assert_eq!(current_thread_index(), None);
}

#[test]
fn jobs_after_a_broadcast_see_what_it_has_set_up() {
    let _watchdog = watchdog();
    thread_local!(static INDEX: Cell<Option<usize>> = const { Cell::new(None) });
    let ([pool, _], [other, _]) = (pools(2), pools(1));
    // A spare thread exists from here on.
    pool.install(|| for_each_leaf(1, &|| other.install(|| pool.install(|| ()))));
    let gate = Gate::default();
    let inside = gate.clone();
    pool.install(|| stolen_join(|| (), || (spawn(move || inside.open()), gate.pass()).0));

    pool.broadcast(|context| {
        assert_eq!(current_thread_index(), Some(context.index()));
        INDEX.set(Some(context.index()));
    });
    let check = || assert_eq!(INDEX.get(), current_thread_index());
    (0..50).for_each(|_| pool.install(|| stolen_join(check, check)));
}

#[test]
fn an_adopted_thread_runs_jobs_when_it_yields_or_waits() {
    let _watchdog = watchdog();
    let adopted = || {
        let pool = ThreadPoolBuilder::new().num_threads(1).use_current_thread().build().unwrap();
        let (sender, receiver) = mpsc::channel();
        pool.spawn(move || sender.send(current_thread_index()).unwrap());
        assert!(receiver.try_recv().is_err());
        assert_eq!(rayon_core::yield_now(), Some(Yield::Executed));
        assert_eq!(receiver.recv(), Ok(Some(0)));
        assert_eq!(pool.broadcast(|_| thread::current().id()), [thread::current().id()]);
        let [other, _] = pools(1);
        assert_eq!(
            other.install(|| pool.install(|| thread::current().id())),
            thread::current().id()
        );
    };
    thread::spawn(adopted).join().unwrap();
}

#[test]
fn deep_recursion_through_scopes_and_joins_fits_in_a_debug_build() {
    let _watchdog = watchdog();
    fn in_scopes(depth: u32) {
        scope(|scope| scope.spawn(move |_| depth.checked_sub(1).map_or((), in_scopes)));
    }
    fn in_joins(depth: u32) {
        join(|| depth.checked_sub(1).map_or((), in_joins), || ());
    }
    let [pool, _] = pools(1);
    pool.install(|| (in_scopes(1000), in_joins(2000)));
}
