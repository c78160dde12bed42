//! Forks see what came before them, are seen by what comes after, and find the idle workers.

use std::sync::Arc;

use corepool::forkjoin::{Fork, ForkContext, managed_block};
use corepool::pool::PoolHandle;
use corepool::raw::{Countdown, join_in_order};

use super::rig::{Arrivals, fork_join_pool, outwait_workers};
use super::{SCHEDULES, dawdle, explore, promptly};
use crate::world::{Data, Sim, chance, random, refuse_barrier, spawn};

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
        let workers = random(2..=4) as usize;
        let pool = fork_join_pool(workers);
        for _ in 0..2 {
            promptly(|| pool.invoke(|cx| meet(cx, &Arrivals::default(), workers, workers)));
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
        promptly(|| pool.invoke(|cx| cx.join(|_| stolen.wait_for(1), second)));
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
        promptly(|| arrivals.wait_for(2));
    });
}

/// The third worker takes a job that the first has pushed, and leaves the joiner the next one.
#[test]
fn a_joiner_hears_of_the_job_that_a_steal_uncovers() {
    explore(2 * SCHEDULES, || {
        let (pool, stolen, arrivals) =
            (fork_join_pool(3), Arrivals::default(), Arrivals::default());
        pool.prestart();
        let part = |_: &ForkContext<Sim>| arrivals.meeting(3)();
        let second = |cx: &ForkContext<Sim>| {
            stolen.arrive();
            dawdle();
            cx.join(|cx| cx.join(part, part), part);
        };
        promptly(|| pool.invoke(|cx| cx.join(|_| stolen.wait_for(1), second)));
    });
}

#[test]
fn a_joiner_hears_that_its_stolen_fork_has_ended() {
    explore(SCHEDULES, || {
        let (pool, stolen) = (fork_join_pool(2), Arrivals::default());
        let join_once_stolen = |cx: &ForkContext<Sim>| {
            cx.scope(|scope| {
                let fork = scope.fork(|_| (stolen.arrive(), dawdle()));
                stolen.wait_for(1);
                fork.join();
            });
        };
        promptly(|| pool.invoke(join_once_stolen));
    });
}

#[test]
fn a_fork_from_another_thread_finds_a_worker() {
    explore(SCHEDULES, || {
        let (pool, arrivals) = (fork_join_pool(2), Arrivals::default());
        pool.prestart();
        let fork_outside = |cx: &ForkContext<Sim>| {
            cx.scope(|scope| {
                let _outsider = spawn(|| {
                    dawdle();
                    drop(scope.fork(|_| arrivals.arrive()));
                });
                arrivals.wait_for(1);
            });
        };
        promptly(|| pool.invoke(fork_outside));
    });
}

/// The simulator fails a schedule that frees a fork before the other owner's last access.
#[test]
fn the_last_owner_frees_a_fork() {
    fn end(fork: Fork<'_, (), Sim>) {
        chance(2).then(dawdle);
        match random(0..3) {
            0 => drop(fork),
            1 => _ = fork.cancel(),
            _ => fork.join(),
        }
    }

    explore(2 * SCHEDULES, || {
        let pool = fork_join_pool(random(1..=2) as usize);
        pool.prestart();
        pool.invoke(|cx| {
            cx.scope(|scope| {
                let mut forks = Vec::from_iter((0..random(1..5)).map(|_| scope.fork(|_| dawdle())));
                let sent = chance(2).then(|| forks.remove(0));
                let _other_owner = spawn(|| sent.map(end));
                (0..random(0..4)).for_each(|_| _ = scope.fork(|_| ()).cancel());
                forks.into_iter().for_each(end);
            });
        });
    });
}

#[test]
fn a_worker_that_blocks_exposes_its_jobs_to_a_thief_without_a_barrier() {
    fn nest(cx: &ForkContext<Sim>, arrivals: &Arrivals, depth: usize) {
        match depth.checked_sub(1) {
            Some(depth) => _ = cx.join(|cx| nest(cx, arrivals, depth), |_| arrivals.arrive()),
            None => {
                (0..random(0..6)).for_each(|_| dawdle());
                managed_block::<Sim, _>(|| arrivals.wait_for(3));
            }
        }
    }

    explore(SCHEDULES, || {
        refuse_barrier();
        let pool = fork_join_pool(2);
        pool.prestart();
        promptly(|| pool.invoke(|cx| nest(cx, &Arrivals::default(), 3)));
    });
}

/// The outer join pops the older task, and pushes it again.
#[test]
fn a_task_that_is_put_back_finds_a_worker() {
    explore(SCHEDULES, || {
        let (pool, arrivals) = (fork_join_pool(2), Arrivals::default());
        let execute = |arrivals: Arrivals| pool.execute(move || arrivals.arrive()).unwrap();
        let first = |cx: &ForkContext<Sim>| {
            cx.scope(|scope| scope.fork(|_| ()).join());
            join_in_order(cx, |_| execute(Arrivals::default()), |_| ());
        };
        pool.execute(|| (0..random(1..16)).for_each(|_| dawdle())).unwrap();
        let work = |cx: &_| {
            execute(arrivals.clone());
            join_in_order(cx, first, |_| ());
            arrivals.wait_for(1);
        };
        promptly(|| pool.invoke(work));
    });
}

/// The joiner and the blocked worker are each replaced, so two more tasks run at once.
#[test]
fn a_sleeping_joiner_is_replaced_while_its_thief_blocks() {
    explore(SCHEDULES, || {
        let (pool, stolen, arrivals) =
            (fork_join_pool(2), Arrivals::default(), Arrivals::default());
        let _submitter = spawn(|| {
            stolen.wait_for(1);
            (0..2).for_each(|_| pool.execute((dawdle(), arrivals.meeting(2)).1).unwrap());
        });
        let second = |_: &_| {
            stolen.arrive();
            managed_block::<Sim, _>(|| arrivals.wait_for(2));
        };
        promptly(|| pool.invoke(|cx| cx.join(|_| stolen.wait_for(1), second)));
    });
}

#[test]
fn a_countdown_gets_a_worker_and_sees_what_its_jobs_did() {
    explore(SCHEDULES, || {
        let (pool, countdown) = (fork_join_pool(1), Countdown::<Sim>::default());
        let (data, pending) = (Arc::<Data>::default(), countdown.add());
        let (shared, started) = (Arc::clone(&data), Arrivals::default());
        let _submitter = spawn(|| {
            started.wait_for(1);
            dawdle();
            pool.execute(move || (shared.write(), drop(pending)).0).unwrap();
        });
        let wait = || {
            started.arrive();
            dawdle();
            countdown.wait();
            data.write();
        };
        promptly(|| if chance(2) { pool.invoke(|_| wait()) } else { wait() });
    });
}

#[test]
fn a_scope_ends_after_its_stolen_forks() {
    explore(SCHEDULES, || {
        let (pool, data) = (fork_join_pool(3), [Data::default(), Data::default()]);
        let stolen = &Arrivals::default();
        pool.invoke(|cx| {
            cx.scope(|scope| {
                for data in &data {
                    drop(scope.fork(move |_| (stolen.meeting(2)(), data.write())));
                }
                stolen.wait_for(2);
                (0..2).for_each(|_| dawdle());
            });
            data.iter().for_each(Data::write);
        });
    });
}
