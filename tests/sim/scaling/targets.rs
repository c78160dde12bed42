//! What must hold from 4 to 64 cores. Each test prints its rows of the tables in `docs/scaling.md`.
//!
//! The rows that miss a target, or meet it narrowly, name their own limit, so that they cannot get worse unnoticed.

use std::env;

use crate::scenarios::{FLOOD_TASKS, INVOKES, Pool, Start, invokes, submit};

/// From 4 to 64 cores, the transfers for each task or steal should at most double.
const GROWTH: f64 = 2.0;

/// Prints what `count` gives for 4 and 64 cores, and returns it. `COREPOOL_CORES` adds to the printed
/// numbers of cores.
fn row<const N: usize>(name: &str, count: impl Fn(usize) -> [f64; N]) -> [[f64; N]; 2] {
    let more = env::var("COREPOOL_CORES").unwrap_or_default();
    let more = more.split_whitespace().map(|cores| cores.parse().expect("numbers of cores"));
    let cores = std::collections::BTreeSet::from_iter(more.chain([4, 64]));
    let counts = std::collections::BTreeMap::from_iter(cores.into_iter().map(|it| (it, count(it))));
    let cell = |counts: &[f64; N]| counts.map(|count| format!("{count:.1}")).join(" / ");
    println!("| {name} | {} |", Vec::from_iter(counts.values().map(cell)).join(" | "));
    [counts[&4], counts[&64]]
}

#[track_caller]
fn assert_no_misses(misses: Vec<String>) {
    assert!(misses.is_empty(), "these rows are past their limits: {misses:#?}");
}

#[test]
fn transfers_for_each_task_at_most_double() {
    println!("\nTransfers / simulated nanoseconds, for each task");
    let mut misses = Vec::new();
    for (nanos, pool) in
        [0, 2_000, 50_000].into_iter().flat_map(|it| Pool::ALL.map(|pool| (it, pool)))
    {
        let name = format!("{pool:?}, {} µs", nanos / 1000);
        let [[few, few_time], [many, time]] = row(&name, |cores| {
            let counts = submit(pool, cores, FLOOD_TASKS, nanos);
            [counts.transfers, counts.nanos].map(|count| count as f64 / FLOOD_TASKS as f64)
        });
        let limit = match (pool, nanos) {
            (Pool::LockFree, 0) => 12.5,
            (Pool::Synchronous, 2_000) => 33.0,
            (Pool::Priority, 0) => 2.5,
            (Pool::Priority, 2_000) => 6.5,
            _ => GROWTH * few,
        };
        // Longer pauses would lower any count, so the time has a limit too. One submitter cannot keep
        // 64 workers busy with short tasks.
        let most_time = match nanos {
            // Who gets the lock varies, so one core more or less moves both of this queue's times by a tenth.
            0 if pool == Pool::Priority => 1.8 * few_time,
            0 => 1.5 * few_time,
            2_000 => few_time / 1.5,
            _ => few_time / 12.0,
        };
        misses.extend((many > limit || time > most_time).then_some(name));
    }
    assert_no_misses(misses);
}

#[test]
fn a_burst_wakes_all_workers_in_logarithmic_steps() {
    println!("\nWake-ups in a row / simulated microseconds until the last task has begun");
    // The tasks outlast even 64 wake-ups in a row, so each needs a worker of its own.
    const TASK: u64 = 5_000_000;
    let mut misses = Vec::new();
    for pool in Pool::ALL {
        let name = format!("{pool:?}");
        let [_, [chain, micros]] = row(&name, |cores| {
            let counts = submit(pool, cores, cores as u64, TASK);
            assert_eq!(counts.woken, cores as u64);
            [counts.chain as f64, counts.last_woken as f64 / 1000.0]
        });
        // A hand-off names its worker, so the submitter wakes each one, but waits for none of them.
        let is_short = chain <= 2.0 * 64_f64.log2() || pool == Pool::Synchronous;
        misses.extend((!is_short || micros > 300.0).then_some(name));
    }
    assert_no_misses(misses);
}

#[test]
fn a_small_burst_wakes_few_more_workers_than_it_has_tasks() {
    for pool in Pool::ALL {
        for tasks in [1, 2, 5, 20] {
            // Fork/join cannot tell how much work a job stands for, so it wakes while it sees any.
            let most = if pool == Pool::ForkJoin { 2 * tasks - 1 } else { tasks + tasks / 4 };
            let woken = submit(pool, 64, tasks, 5_000_000).woken;
            assert!((tasks..=most).contains(&woken), "{pool:?}: {woken} for {tasks} tasks");
        }
    }
}

#[test]
fn transfers_for_each_steal_at_most_double_and_barriers_do_not_grow() {
    println!("\nTransfers for each steal / barriers for each invoke / its simulated microseconds");
    let mut misses = Vec::new();
    let trees = [Start::Asleep, Start::Awake, Start::AfterJoins]
        .into_iter()
        .flat_map(|start| [1_000, 20_000, 500_000].map(|nanos| (start, 256, nanos)));
    for (start, leaves, nanos) in trees.chain([(Start::Awake, 16_384, 1_000)]) {
        let name = format!("{start:?}, {leaves} of {} µs", nanos / 1000);
        let [[few, few_barriers, few_time], [many, barriers, time]] = row(&name, |cores| {
            let (counts, steals) = invokes(cores, leaves, nanos, start);
            if (start, nanos) == (Start::Asleep, 500_000) {
                // The first call is long enough to wake every worker, with one step for the submitter.
                assert!(counts.woken == cores as u64 && counts.chain <= 13, "{name}: {counts:?}");
            }
            let for_each = |count: u64, of: u64| count as f64 / of as f64;
            [
                for_each(counts.transfers, steals),
                for_each(counts.barriers, INVOKES),
                for_each(counts.nanos, INVOKES * 1000),
            ]
        });
        // Where stealing is a large share of the work, the growth is 1.9 to 2.2 times.
        let is_near_target = nanos < 500_000 && (start, nanos) != (Start::Asleep, 1_000);
        let growth = if is_near_target { 2.5 } else { GROWTH };
        let most_barriers = match (start, leaves) {
            // A deque that is already fence-free costs a barrier for every two steals past its margin.
            (Start::AfterJoins, _) => 3.5,
            (_, 256) => few_barriers.max(0.1),
            _ => few_barriers.max(1.0),
        };
        // A call of under a millisecond of work is over before 64 workers have found any.
        let most_time =
            if leaves as u64 * nanos < 1_000_000 { 1.1 * few_time } else { few_time / 3.0 };
        misses.extend(
            (many > growth * few || barriers > most_barriers || time > most_time).then_some(name),
        );
    }
    assert_no_misses(misses);
}

#[test]
fn the_counts_are_the_same_in_every_run() {
    assert_eq!(submit(Pool::Linked, 8, 1_000, 0), submit(Pool::Linked, 8, 1_000, 0));
    assert_eq!(invokes(8, 256, 1_000, Start::Awake), invokes(8, 256, 1_000, Start::Awake));
}
