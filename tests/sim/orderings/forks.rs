//! Forks see what came before them, are seen by what comes after, and find the idle workers.

use corepool::forkjoin::{ForkContext, managed_block};
use corepool::pool::PoolHandle;

use super::rig::{Arrivals, fork_join_pool, outwait_workers};
use super::{SCHEDULES, dawdle};
use crate::world::{Data, Sim, chance, explore, random, spawn};

/// Writes `data` in a part of a tree, which another worker may steal.
fn write_in_parts(cx: &ForkContext<Sim>, data: &Data, depth: u64) {
    data.write();
    let Some(depth) = depth.checked_sub(1) else { return dawdle() };
    let parts = [Data::default(), Data::default()];
    parts.iter().for_each(Data::write);
    if chance(2) {
        cx.join(
            |cx| write_in_parts(cx, &parts[0], depth),
            |cx| write_in_parts(cx, &parts[1], depth),
        );
    } else {
        cx.scope(|scope| {
            let fork = |part| (part, scope.fork(move |cx| write_in_parts(cx, part, depth)));
            for (part, fork) in parts.each_ref().map(fork) {
                dawdle();
                match random(0..4) {
                    0 => drop(fork),
                    1 => _ = fork.cancel(),
                    2 => _ = fork.is_finished().then(|| part.write()),
                    _ => {
                        fork.join();
                        part.write();
                    }
                }
            }
        });
    }
    parts.iter().for_each(Data::write);
}

#[test]
fn parts_of_a_tree_are_ordered() {
    explore(SCHEDULES, || {
        let (pool, data) = (fork_join_pool(random(2..=3) as usize), Data::default());
        data.write();
        pool.invoke(|cx| write_in_parts(cx, &data, random(1..=3)));
        data.write();
    });
}

/// Runs `count` parts that wait for each other, so that each needs a worker of its own.
fn meet(cx: &ForkContext<Sim>, arrivals: &Arrivals, parts: usize, count: usize) {
    dawdle();
    let Some(rest) = parts.checked_sub(1).filter(|&rest| rest > 0) else {
        return arrivals.meeting(count)();
    };
    let first = if chance(2) { 1 } else { rest };
    let first_parts = |cx: &_| meet(cx, arrivals, first, count);
    let other_parts = |cx: &_| meet(cx, arrivals, parts - first, count);
    if chance(2) {
        cx.join(first_parts, other_parts);
    } else {
        cx.scope(|scope| {
            scope.fork(other_parts);
            first_parts(cx);
        });
    }
}

#[test]
fn each_part_finds_a_worker() {
    explore(2 * SCHEDULES, || {
        let workers = random(2..=3) as usize;
        let pool = fork_join_pool(workers);
        for _ in 0..2 {
            pool.invoke(|cx| meet(cx, &Arrivals::default(), workers, workers));
            chance(2).then(outwait_workers);
        }
    });
}

/// The joiner is the only worker that is free, and the job that it must take comes from its thief.
#[test]
fn a_joiner_hears_of_its_thiefs_jobs() {
    explore(SCHEDULES, || {
        let (pool, stolen) = (fork_join_pool(2), Arrivals::default());
        let second = |cx: &_| {
            stolen.arrive();
            meet(cx, &Arrivals::default(), 2, 2);
        };
        pool.invoke(|cx| cx.join(|_| stolen.wait_for(1), second));
    });
}

#[test]
fn a_task_finds_a_worker_beside_one_that_blocks() {
    explore(SCHEDULES, || {
        let is_local = chance(2);
        let (pool, arrivals) = (fork_join_pool(1 + usize::from(is_local)), Arrivals::default());
        let (first, second) = (arrivals.meeting(2), arrivals.meeting(2));
        if is_local {
            let parent = || {
                dawdle();
                PoolHandle::<Sim>::current().unwrap().execute(second).unwrap();
                first();
            };
            pool.execute(dawdle).unwrap();
            pool.execute(parent).unwrap();
        } else {
            let _submitter = spawn(|| {
                dawdle();
                pool.execute(|| managed_block::<Sim, _>(second)).unwrap();
            });
            pool.execute(|| managed_block::<Sim, _>(first)).unwrap();
        }
        arrivals.wait_for(2);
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
