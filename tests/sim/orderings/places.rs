//! A worker that waits for a task of its own pool lends its place, and gets one back.

use std::sync::Arc;

use corepool::pool::{PoolHandle, Rejection, Settings};
use corepool::queue::ArrayBlockingQueue;
use corepool::raw::PoolQueue;

use super::rig::{Arrivals, KEEP_ALIVE, fixed_pool, pool_over, thread_pool, tight_queue};
use super::{SCHEDULES, dawdle, explore, promptly};
use crate::world::{Data, Noise, Sim, add_noise, chance, random, settle, spawn};

fn own_pool() -> PoolHandle<Sim> {
    PoolHandle::current().unwrap()
}

#[test]
fn a_worker_that_waits_gets_its_place_back() {
    explore(2 * SCHEDULES, || {
        let pool = fixed_pool();
        let parent = || {
            let child = own_pool().submit(dawdle).unwrap();
            dawdle();
            match chance(2) {
                true => child.join().unwrap(),
                false => _ = child.wait_timeout(KEEP_ALIVE),
            }
        };
        add_noise(Noise { spurious_wakes: false, clock_jumps: true });
        let parents = Vec::from_iter((0..random(1..=2)).map(|_| pool.submit(parent).unwrap()));
        chance(2).then(|| pool.execute(dawdle).unwrap());
        parents.into_iter().for_each(|parent| parent.join().unwrap());
    });
}

/// The job in the lender's place waits for the lender, which needs the other worker's place.
#[test]
fn a_lender_gets_the_place_of_a_worker_that_becomes_idle() {
    explore(2 * SCHEDULES, || {
        let pool = pool_over(tight_queue(), Settings::new(2, 2), Rejection::Block);
        let lender = || {
            let arrivals = Arrivals::default();
            own_pool().execute(|| ()).unwrap();
            own_pool().execute(arrivals.meeting(2)).unwrap();
            arrivals.arrive();
        };
        pool.execute(|| (0..random(1..12)).for_each(|_| dawdle())).unwrap();
        promptly(|| pool.submit(lender).unwrap().join().unwrap());
    });
}

#[test]
fn a_joiner_hears_that_the_idle_worker_has_taken_another_job() {
    explore(SCHEDULES, || {
        let pool = thread_pool(Settings::new(2, 2));
        pool.prestart(2);
        settle();
        let parent = || {
            let arrivals = Arrivals::default();
            own_pool().execute(arrivals.meeting(2)).unwrap();
            (0..3).for_each(|_| dawdle());
            own_pool().submit(|| ()).unwrap().join().unwrap();
            arrivals.arrive();
        };
        pool.submit(parent).unwrap().join().unwrap();
    });
}

#[test]
fn the_tasks_of_one_place_are_ordered() {
    explore(SCHEDULES / 4, || {
        let pool = pool_over(tight_queue(), Settings::new(1, 1), Rejection::Block);
        let parent = || {
            let data = Arc::<Data>::default();
            for _ in 0..3 {
                let shared = Arc::clone(&data);
                own_pool().execute(move || shared.write()).unwrap();
                data.write();
            }
        };
        pool.submit(parent).unwrap().join().unwrap();
    });
}

#[test]
fn a_joiner_does_not_wait_for_a_job_that_shutdown_now_has_handed_back() {
    explore(SCHEDULES, || {
        let (pool, started) = (thread_pool(Settings::new(1, 1)), Arrivals::default());
        let arrival = started.clone();
        let parent = move || {
            let child = own_pool().submit(|| ()).unwrap();
            arrival.arrive();
            dawdle();
            drop(child.join());
        };
        let parent = pool.submit(parent).unwrap();
        started.wait_for(1);
        let _held = pool.shutdown_now();
        drop(parent.join());
    });
}

#[test]
fn a_cancel_wakes_the_submitter_that_waits_for_room() {
    explore(SCHEDULES / 4, || {
        let queue = PoolQueue::new(ArrayBlockingQueue::new(1).unwrap());
        let pool = pool_over(queue, Settings::new(1, 1), Rejection::Block);
        let arrivals = Arrivals::default();
        pool.execute(arrivals.meeting(2)).unwrap();
        let queued = pool.submit(|| ()).unwrap();
        let _canceller = spawn(|| (dawdle(), queued.cancel()));
        pool.execute(|| ()).unwrap();
        arrivals.arrive();
    });
}
