//! A worker that waits for a task of its own pool lends its place, and gets one back.

use std::sync::Arc;

use corepool::platform::{SpawnError, Spawner, Token};
use corepool::pool::{PoolHandle, Rejection, Settings};
use corepool::queue::{ArrayBlockingQueue, SynchronousQueue};
use corepool::raw::{Hooks, PoolQueue, ThreadPool};
use corepool::task::Promise;

use super::rig::{Arrivals, KEEP_ALIVE, Threads, fixed_pool, pool_over, thread_pool, tight_queue};
use super::{SCHEDULES, dawdle, explore, promptly};
use crate::world::{Data, Noise, Sim, add_noise, chance, detach, random, settle, spawn};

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

/// The queue refuses a submitter while a forced job is in the overflow. Whoever empties that must wake it.
#[test]
fn a_submitter_gets_the_room_that_the_overflow_has_held() {
    explore(4 * SCHEDULES, || {
        let is_hand_off = chance(2);
        let queue = match is_hand_off {
            true => PoolQueue::new(SynchronousQueue::<_, Sim>::new()),
            false => PoolQueue::new(ArrayBlockingQueue::new(1).unwrap()),
        };
        let (pool, submitted) =
            (pool_over(queue, Settings::new(1, 1), Rejection::Block), Arrivals::default());
        let (promise, input) = Promise::<(), Sim>::new();
        let awaited = submitted.clone();
        // The array has room beside this stage, so no later pop need wake the submitter.
        let stage =
            input.then(&pool.handle(), move |()| awaited.wait_for(usize::from(!is_hand_off)));
        (0..2).for_each(|_| pool.execute(dawdle).unwrap());
        let _forcer = spawn(|| promise.set(()));
        dawdle();
        pool.execute(|| ()).unwrap();
        submitted.arrive();
        stage.join().unwrap();
    });
}

#[test]
fn a_spare_that_becomes_a_worker_and_never_starts_is_not_active() {
    /// Starts two workers. It drops each later token once the lender has gone on.
    struct DropsSpares(Arrivals, Arrivals);

    impl Spawner for DropsSpares {
        fn spawn(&self, slot: usize, token: Token) -> Result<(), SpawnError> {
            if slot < 2 {
                return Threads.spawn(slot, token);
            }
            self.0.arrive();
            let gone_on = self.1.clone();
            detach(move || (gone_on.wait_for(1), drop(token)).1);
            Ok(())
        }
    }

    explore(SCHEDULES / 10, || {
        let [spares, gone_on] = [(); 2].map(|()| Arrivals::default());
        let (queue, spawner) =
            (SynchronousQueue::<_, Sim>::new(), DropsSpares(spares.clone(), gone_on.clone()));
        let pool = ThreadPool::new(
            Settings::new(2, 2),
            PoolQueue::new(queue),
            Rejection::Block,
            Hooks::default(),
            spawner,
        )
        .unwrap();
        pool.execute(move || spares.wait_for(1)).unwrap();
        pool.execute(move || (own_pool().execute(|| ()).unwrap(), gone_on.arrive()).1).unwrap();
        settle();
        assert_eq!(pool.stats().active, 0);
    });
}

#[test]
fn a_submitter_gets_the_room_that_another_thread_has_purged() {
    explore(2 * SCHEDULES, || {
        let queue = PoolQueue::new(ArrayBlockingQueue::new(1).unwrap());
        let (pool, submitted) =
            (pool_over(queue, Settings::new(1, 1), Rejection::Block), Arrivals::default());
        pool.execute(submitted.meeting(2)).unwrap();
        let queued = pool.submit(|| ()).unwrap();
        let _purger = spawn(|| (dawdle(), queued.cancel(), dawdle(), pool.purge()));
        pool.execute(|| ()).unwrap();
        submitted.arrive();
    });
}
