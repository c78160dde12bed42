//! A job and a worker never miss each other. A job that is left behind is a deadlock.

use corepool::pool::{PoolHandle, Settings};

use super::rig::{Arrivals, KEEP_ALIVE, fixed_pool, outwait_workers, thread_pool};
use super::{SCHEDULES, dawdle};
use crate::world::{Noise, Sim, add_noise, chance, explore, random, settle, spawn};

/// Each of `count` threads submits a task, and all of these must run at once.
fn meet(pool: &PoolHandle<Sim>, count: usize, pause: fn()) {
    let arrivals = Arrivals::default();
    let submit = || {
        pause();
        pool.execute(arrivals.meeting(count)).unwrap();
    };
    drop(Vec::from_iter((0..count).map(|_| spawn(submit))));
    arrivals.wait_for(count);
}

#[test]
fn submitting_while_workers_time_out() {
    explore(2 * SCHEDULES, || {
        let threads = random(1..=2) as usize;
        let grows_first = chance(2);
        let mut settings = Settings::new(if grows_first { 0 } else { threads }, threads);
        (settings.grow_first, settings.core_timeout) = (grows_first, true);
        let pool = thread_pool(settings);
        meet(&pool.handle(), threads, || ());
        settle();
        meet(&pool.handle(), threads, outwait_workers);
    });
}

#[test]
fn a_worker_does_not_sleep_through_a_resize() {
    explore(SCHEDULES, || {
        let pool = thread_pool(Settings::new(1, 1));
        pool.execute(dawdle).unwrap();
        dawdle();
        pool.resize(0, 1).unwrap();
        settle();
        if chance(2) {
            meet(&pool.handle(), 1, outwait_workers);
        }
        (0..3).for_each(|_| outwait_workers());
        settle();
        assert_eq!(pool.stats().threads, 0);
    });
}

#[test]
fn a_worker_that_waits_gets_its_place_back() {
    explore(2 * SCHEDULES, || {
        let pool = fixed_pool();
        let parent = || {
            let child = PoolHandle::<Sim>::current().unwrap().submit(dawdle).unwrap();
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
