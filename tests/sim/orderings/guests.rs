//! Threads from outside that work in a fork/join pool, against its workers and its shutdown.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use corepool::platform::{SpawnError, Spawner, Token};
use corepool::raw::{Countdown, ForkJoinPool, ForkJoinSettings, Hooks};

use super::rig::{Arrivals, KEEP_ALIVE, fork_join_pool, outwait_workers};
use super::{SCHEDULES, dawdle, explore, promptly};
use crate::world::{Sim, chance, settle, spawn};

#[test]
fn a_guest_and_a_worker_never_share_one_place() {
    explore(2 * SCHEDULES, || {
        let (pool, is_taken) = (fork_join_pool(1), Arc::new(AtomicBool::new(false)));
        let occupy = move || {
            assert!(!is_taken.swap(true, Relaxed), "two threads run in a pool of one");
            (0..4).for_each(|_| dawdle());
            is_taken.store(false, Relaxed);
        };
        pool.prestart();
        settle();
        let guest = || {
            dawdle();
            pool.invoke_here_if_idle(|_| occupy());
        };
        let _guest = spawn(guest);
        promptly(|| pool.submit(occupy.clone()).unwrap().join().unwrap());
    });
}

#[test]
fn the_last_thread_to_leave_ends_the_shutdown() {
    explore(SCHEDULES, || {
        let pool = fork_join_pool(2);
        pool.execute(dawdle).unwrap();
        let _visitor = spawn(|| match chance(2) {
            true => pool.invoke_as(1, |_| dawdle()),
            false => pool.invoke_here(|_| dawdle()),
        });
        dawdle();
        pool.shutdown();
        assert!(promptly(|| pool.await_termination(Duration::MAX)));
    });
}

#[test]
fn a_task_that_a_guest_leaves_behind_finds_a_worker() {
    explore(SCHEDULES, || {
        let (pool, arrivals) = (fork_join_pool(1), Arrivals::default());
        pool.prestart();
        settle();
        outwait_workers();
        pool.invoke_here(|_| pool.execute(arrivals.meeting(1)).unwrap());
        promptly(|| arrivals.wait_for(1));
    });
}

#[test]
fn a_caller_that_works_alone_after_shutdown_leaves_the_queue_a_worker() {
    explore(SCHEDULES / 10, || {
        let (pool, arrivals) = (fork_join_pool(1), Arrivals::default());
        pool.execute(dawdle).unwrap();
        pool.execute(arrivals.meeting(1)).unwrap();
        pool.shutdown();
        pool.invoke_here(|_| arrivals.wait_for(1));
    });
}

/// The pool cannot unpark a thread that only stands for a worker, so the broadcast wakes its latch.
#[test]
fn a_broadcast_reaches_a_stand_in_that_waits() {
    struct KeepsOneToken(Arc<Mutex<Option<Token>>>);

    impl Spawner for KeepsOneToken {
        fn spawn(&self, slot: usize, token: Token) -> Result<(), SpawnError> {
            (slot == 0).then(|| *self.0.lock().unwrap() = Some(token)).ok_or(SpawnError)
        }
    }

    explore(SCHEDULES, || {
        let token = Arc::default();
        let (settings, spawner) = (ForkJoinSettings::new(1), KeepsOneToken(Arc::clone(&token)));
        let pool = ForkJoinPool::<Sim>::new(settings, Hooks::default(), spawner).unwrap();
        pool.prestart();
        let countdown = Countdown::<Sim>::default();
        let pending = Mutex::new(Some(countdown.add()));
        let stand_in = spawn(|| pool.invoke_as(0, |_| countdown.wait()));
        dawdle();
        pool.spawn_broadcast(move |_| drop(pending.lock().unwrap().take()));
        promptly(|| stand_in.join());
        let token = token.lock().unwrap().take();
        drop(token);
    });
}

/// The guest keeps the worker from the queue. An earlier waiter's look at that queue is too old to count.
#[test]
fn a_pool_is_not_idle_for_a_waiter_whose_task_came_after_the_look_of_another() {
    explore(2 * SCHEDULES, || {
        let (pool, [inside, done]) = (fork_join_pool(1), <[Arrivals; 2]>::default());
        pool.prestart();
        settle();
        let _guest = spawn(|| pool.invoke_here(|_| (inside.arrive(), done.wait_for(1))));
        inside.wait_for(1);
        let _earlier = spawn(|| pool.await_idle(KEEP_ALIVE / 2));
        dawdle();
        let task = pool.submit(|| ()).unwrap();
        assert!(!pool.await_idle(KEEP_ALIVE / 2) || task.is_finished());
        done.arrive();
    });
}
