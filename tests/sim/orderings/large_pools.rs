//! In a fork/join pool of more than two workers, the summary and the relatives of a frame hide no job.
//!
//! Each scenario has parts that wait for each other, so a job that no worker finds is a deadlock.

use corepool::forkjoin::ForkContext;
use corepool::raw::{ForkJoinPool, ForkJoinSettings, Hooks};

use super::rig::{Arrivals, KEEP_ALIVE, Threads, fork_join_pool};
use super::{SCHEDULES, dawdle, explore, promptly};
use crate::world::{Sim, chance, random, settle, spawn};

/// Runs `round` twice with the pool's parallelism, so that the second meets what the first has left.
fn rounds(round: impl Fn(&ForkJoinPool<Sim>, usize)) {
    explore(SCHEDULES, || {
        let workers = random(3..=4) as usize;
        let pool = fork_join_pool(workers);
        pool.prestart();
        for _ in 0..2 {
            chance(2).then(settle);
            promptly(|| round(&pool, workers));
        }
    });
}

/// Joins `parts` parts of a meeting of `count`. Short joins in between empty the deque again and again.
fn meet(cx: &ForkContext<Sim>, arrivals: &Arrivals, parts: usize, count: usize) {
    (0..random(0..3)).for_each(|_| _ = cx.join(|_| dawdle(), |_| ()));
    if parts == 1 {
        return arrivals.meeting(count)();
    }
    let first = random(1..parts as u64) as usize;
    cx.join(|cx| meet(cx, arrivals, first, count), |cx| meet(cx, arrivals, parts - first, count));
}

/// Runs `work` on a thief, while this worker waits for it in one of three ways.
fn on_thief(cx: &ForkContext<Sim>, work: impl FnOnce(&ForkContext<Sim>) + Send) {
    let stolen = Arrivals::default();
    let work = |cx: &ForkContext<Sim>| {
        stolen.arrive();
        work(cx);
    };
    if chance(2) {
        cx.join(|_| stolen.wait_for(1), work);
    } else {
        cx.scope(|scope| {
            let fork = scope.fork(work);
            stolen.wait_for(1);
            chance(2).then(|| fork.join());
        });
    }
}

#[test]
fn a_job_is_listed_while_thieves_clear_the_summary() {
    rounds(|pool, workers| pool.invoke(|cx| meet(cx, &Arrivals::default(), workers, workers)));
}

#[test]
fn every_joiner_finds_the_jobs_of_its_descendants() {
    rounds(|pool, workers| {
        let all = |cx: &ForkContext<Sim>| meet(cx, &Arrivals::default(), workers, workers);
        pool.invoke(|cx| on_thief(cx, |cx| if chance(2) { all(cx) } else { on_thief(cx, all) }));
    });
}

/// The fork's joiner is the thief of an older job, so it holds no ancestor of the fork's frame.
#[test]
fn a_joiner_that_is_no_relative_finds_them_too() {
    rounds(|pool, workers| {
        let (stolen, arrivals) = (Arrivals::default(), Arrivals::default());
        pool.invoke(|cx| {
            cx.scope(|scope| {
                let fork = scope.fork(|cx| {
                    stolen.meeting(2)();
                    meet(cx, &arrivals, workers - 1, workers);
                });
                stolen.wait_for(1);
                let wait = |_: &_| {
                    stolen.arrive();
                    fork.join();
                };
                let last_part = |_: &_| {
                    stolen.wait_for(2);
                    arrivals.meeting(workers)();
                };
                cx.join(last_part, wait);
            });
        });
    });
}

#[test]
fn a_workers_own_tasks_are_listed() {
    rounds(|pool, workers| {
        let arrivals = Arrivals::default();
        pool.invoke(|_| {
            for _ in 1..workers {
                dawdle();
                pool.execute(arrivals.meeting(workers)).unwrap();
            }
            arrivals.meeting(workers)();
        });
    });
}

#[test]
fn forks_from_another_thread_are_listed() {
    rounds(|pool, workers| {
        let arrivals = Arrivals::default();
        pool.invoke(|cx| {
            cx.scope(|scope| {
                let fork = || {
                    dawdle();
                    scope.fork(|_| arrivals.meeting(workers)());
                };
                spawn(|| (1..workers).for_each(|_| fork())).join();
                arrivals.meeting(workers)();
            });
        });
    });
}

/// A fork in an inbox holds thieves back from newer joins. They must find it, or else they would spin
/// for as long as its pusher stands still.
#[test]
fn a_stopped_pusher_keeps_no_thief_spinning() {
    explore(SCHEDULES / 4, || {
        let mut settings = ForkJoinSettings::new(3);
        settings.stall_time = Some(KEEP_ALIVE);
        let pool = ForkJoinPool::<Sim>::new(settings, Hooks::default(), Threads).unwrap();
        pool.prestart();
        let stage = Arrivals::default();
        pool.invoke(|cx| {
            cx.scope(|scope| {
                scope.fork(|cx| {
                    stage.meeting(2)();
                    cx.join(|_| stage.wait_for(3), |_| ());
                });
                settle();
                let pusher = spawn(|| drop(scope.fork(|_| ()))).freeze_after(random(0..40));
                stage.arrive();
                settle();
                stage.arrive();
                pusher.join();
            });
        });
    });
}
