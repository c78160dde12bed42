//! `ForkJoinPool` beside rayon, chili, the JDK and serial code. An item is one whole job.

mod algorithms;
mod contexts;
mod job;
mod loops;

use std::cell::LazyCell;
use std::num::NonZeroUsize;
use std::rc::Rc;
use std::time::Duration;

use corepool_std::ForkJoinPool;

use crate::executors::rayon_pool;
use crate::harness::{Round, Row, Target};
use crate::tasks::{Work, await_tally, sum_up_to, tally};
use contexts::{
    FreeJoin, Rayon, Serial, with_chili, with_corepool, with_free_join, with_rayon, with_serial,
};
use job::{Input, Job};

pub fn rows(workers: usize) -> Vec<Row> {
    let bound = |name, job| joins(name, workers, job, Join::OnContext);
    let free =
        |name, job| joins(name, workers, job, Join::Free).target(Target::times(2.0, "rayon"));
    let bare = |name, job| {
        bound(name, job).target(Target::times(3.0, "rayon")).target(Target::times(1.0, "chili"))
    };
    let real = |name, job| bound(name, job).work_dominates().target(Target::within_best(3.0));
    let leaves = |name, depth| {
        let job = Job::Leaves { depth, work: Work::lasting(Duration::from_millis(20)) };
        bound(name, job).work_dominates().target(Target::within(10.0, "rayon"))
    };
    vec![
        bare("fib(35)", Job::Fib(35)),
        bare("sum of a binary tree", Job::TreeSum { levels: 20 }),
        free("fib(35), free join", Job::Fib(35)),
        free("sum of a binary tree, free join", Job::TreeSum { levels: 20 }),
        bound("small jobs: fib(18)", Job::Fib(18)).target(Target::times(2.0, "rayon")),
        joins("small jobs: fib(18), invoke_here", workers, Job::Fib(18), Join::OnCaller)
            .target(Target::times(1.0, "chili")),
        scope(workers),
        loops::row("map and sum 3,000", workers, 3_000),
        loops::row("map and sum 70,000", workers, 70_000),
        loops::row("map and sum 2,000,000", workers, 2_000_000).work_dominates(),
        real("12 queens", Job::Queens(12)),
        real("unbalanced tree search", Job::Search { leaves: 50_000 }),
        real("quicksort of 500,000", Job::Quicksort(500_000)),
        real("matrix multiply, 300 x 300", Job::Multiply(300)),
        leaves("two 20 ms leaves", 0),
        leaves("two 20 ms leaves beneath 20 joins", 20),
        joins("fib(32), 16 workers", 16, Job::Fib(32), Join::OnContext)
            .target(Target::times(1.0, "rayon")),
    ]
}

/// Which of corepool's joins a row is about.
#[derive(Clone, Copy, PartialEq)]
enum Join {
    OnContext,
    /// On the context too, but the calling thread takes part.
    OnCaller,
    Free,
}

fn joins(name: &str, workers: usize, job: Job, join: Join) -> Row {
    // Made on first use, and the same memory for everyone.
    let input = Rc::new(LazyCell::new(move || job.input()));
    let on_input = |play: fn(&mut Round, usize, &Input)| {
        let input = Rc::clone(&input);
        move |round: &mut Round| play(round, workers, &input)
    };
    let for_check = Rc::clone(&input);
    let row = Row::new(name)
        .each_job(1, move || with_serial::run(Serial, &for_check))
        .ours(
            "",
            on_input(match join {
                Join::OnContext => play_corepool,
                Join::OnCaller => play_on_caller,
                Join::Free => play_free_join,
            }),
        )
        .peer("rayon", on_input(play_rayon))
        .peer("chili", on_input(play_chili));
    match join {
        Join::OnContext => row
            .jdk("ForkJoinPool", format!("forkjoin {workers} {}", job.in_java()))
            .baseline("serial", on_input(play_serial)),
        Join::OnCaller | Join::Free => row,
    }
}

fn our_pool(workers: usize) -> ForkJoinPool {
    let pool = ForkJoinPool::new(workers).expect("the parallelism is in range");
    // rayon and chili also start their threads when they are built.
    pool.prestart();
    pool
}

fn play_corepool(round: &mut Round, workers: usize, input: &Input) {
    let pool = our_pool(workers);
    round.repeat(|| pool.invoke(|cx| with_corepool::run(cx, input)));
}

fn play_on_caller(round: &mut Round, workers: usize, input: &Input) {
    let pool = our_pool(workers);
    round.repeat(|| pool.invoke_here(|cx| with_corepool::run(cx, input)));
}

fn play_free_join(round: &mut Round, workers: usize, input: &Input) {
    let pool = our_pool(workers);
    round.repeat(|| pool.invoke(|_| with_free_join::run(FreeJoin, input)));
}

fn play_rayon(round: &mut Round, workers: usize, input: &Input) {
    let pool = rayon_pool(workers);
    round.repeat(|| pool.install(|| with_rayon::run(Rayon, input)));
}

fn play_chili(round: &mut Round, workers: usize, input: &Input) {
    // chili counts the calling thread as one of these.
    let config = chili::Config { thread_count: NonZeroUsize::new(workers), ..Default::default() };
    let pool = chili::ThreadPool::with_config(config);
    let mut scope = pool.scope();
    round.repeat(|| with_chili::run(&mut scope, input));
}

fn play_serial(round: &mut Round, _workers: usize, input: &Input) {
    round.repeat(|| with_serial::run(Serial, std::hint::black_box(input)));
}

/// Here an item is one fork.
fn scope(workers: usize) -> Row {
    const FORKS: u64 = 100_000;
    Row::new("scope with 100,000 tiny forks")
        .each_job(FORKS, || sum_up_to(FORKS))
        .target(Target::times(2.0, "rayon"))
        .ours("", move |round| {
            let pool = our_pool(workers);
            round.repeat(|| {
                pool.invoke(|cx| {
                    cx.scope(|scope| {
                        (1..=FORKS).for_each(|value| drop(scope.fork(move |_| tally(value))))
                    })
                });
                await_tally(FORKS)
            });
        })
        .peer("rayon", move |round| {
            let pool = rayon_pool(workers);
            round.repeat(|| {
                pool.scope(|scope| {
                    (1..=FORKS).for_each(|value| scope.spawn(move |_| tally(value)))
                });
                await_tally(FORKS)
            });
        })
        .jdk("ForkJoinPool", format!("forkjoin {workers} scope {FORKS}"))
}
