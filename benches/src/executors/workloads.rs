//! The two ways to load a pool: with tasks that return nothing, and with tasks that are joined.

use std::ops::Range;
use std::thread;
use std::time::Duration;

use super::{BACKLOG, Executor, Task, Workload};
use crate::tasks::{Work, await_tally, batches, part, tally};

/// How tasks arrive.
#[derive(Clone, Copy)]
pub struct Load {
    pub producers: u64,
    /// How many tasks the producers post between them before they wait.
    pub batch: u64,
    /// If not zero, producers sleep so long after a batch instead of waiting for it.
    pub pause: Duration,
    /// What each task computes, for the JDK's sake; the closure has its own copy.
    pub work: Work,
    /// What each task captures or returns, for the JDK's sake.
    pub bytes: usize,
}

impl Load {
    /// One producer posts tiny tasks as fast as it can.
    pub const FLOOD: Self = Self {
        producers: 1,
        batch: BACKLOG,
        pause: Duration::ZERO,
        work: Work { steps: 0 },
        bytes: 8,
    };

    pub fn in_java(self, verb: &str) -> String {
        let Self { producers, batch, pause, work, bytes } = self;
        format!("{verb} {producers} {batch} {} {} {bytes}", pause.as_nanos(), work.steps)
    }

    /// Shares the values 1 to `tasks` among the producers, and sums what they return.
    fn produce(self, tasks: u64, producer: &(dyn Fn(Range<u64>) -> u64 + Sync)) -> u64 {
        let part = |index| part(tasks, index, self.producers);
        thread::scope(|scope| {
            let others: Vec<_> = (1..self.producers)
                .map(|index| scope.spawn(move || producer(part(index))))
                .collect();
            producer(part(0)) + others.into_iter().map(|other| other.join().unwrap()).sum::<u64>()
        })
    }
}

/// Executes the tasks that a closure makes from their values. Each must call `tally` once.
#[derive(Clone, Copy)]
pub struct Execute<F>(pub Load, pub F);

impl<F: Fn(u64) -> T + Copy + Sync + 'static, T: Task<()>> Workload for Execute<F> {
    fn run(self, pool: &impl Executor, tasks: u64) -> u64 {
        let Self(load, task) = self;
        load.produce(tasks, &|values| {
            for batch in batches(values, load.batch / load.producers) {
                batch.for_each(|value| pool.execute(task(value)));
                if load.pause.is_zero() {
                    // Every pool here starts one producer's tasks in order, so this one is last.
                    let (done, wait) = oneshot::channel();
                    pool.execute(move || done.send(()).expect("the producer waits"));
                    wait.recv().expect("the task runs");
                } else {
                    thread::sleep(load.pause);
                }
            }
            0
        });
        await_tally(tasks)
    }

    fn in_java(self) -> String {
        self.0.in_java("execute")
    }
}

/// Executes tasks that capture one word and do nothing but count themselves.
pub fn tiny_tasks(load: Load) -> impl Workload {
    Execute(load, |value| move || tally(value))
}

/// Executes tasks that each compute for about `time`.
pub fn tasks_lasting(time: Duration) -> impl Workload {
    let work = Work::lasting(time);
    Execute(Load { work, ..Load::FLOOD }, move |value| {
        move || {
            work.run();
            tally(value);
        }
    })
}

/// Submits a batch of tasks, each of which returns its value in `WORDS` words, and joins them.
#[derive(Clone, Copy)]
pub struct Submit<const WORDS: usize>(pub Load);

impl<const WORDS: usize> Workload for Submit<WORDS> {
    fn run(self, pool: &impl Executor, tasks: u64) -> u64 {
        let Self(load) = self;
        let task = |value| move || [value; WORDS];
        let value_of = |result: [u64; WORDS]| std::hint::black_box(&result)[0];
        load.produce(tasks, &|values| match load.batch / load.producers {
            1 => values.map(|value| value_of(pool.call(task(value)))).sum(),
            size => {
                let mut joins = Vec::with_capacity(size as usize);
                let sums = batches(values, size).map(|batch| {
                    joins.extend(batch.map(|value| pool.submit(task(value))));
                    joins.drain(..).map(|join| value_of(join())).sum::<u64>()
                });
                sums.sum()
            }
        })
    }

    fn in_java(self) -> String {
        Load { bytes: WORDS * 8, ..self.0 }.in_java("submit")
    }
}
