//! These queues inside a pool.

use std::sync::mpsc;

use corepool::queue::WorkQueue;
use corepool::wait::Wait;
use corepool_std::{
    Job, LinkedBlockingDeque, PutError, Queue, Reason, Rejection, Std, TakeError,
    ThreadPoolBuilder, ThreadPoolExecutor,
};

use crate::support::{Gate, watchdog};

/// A pool whose one worker is held at the gate.
fn held(builder: ThreadPoolBuilder) -> (ThreadPoolExecutor, Gate) {
    let (pool, gate) = (builder.core_threads(1).build().unwrap(), Gate::default());
    pool.execute(gate.task()).unwrap();
    gate.await_arrivals(1);
    (pool, gate)
}

fn say(log: &mpsc::Sender<char>, name: char) -> impl FnOnce() + use<> {
    let log = log.clone();
    move || log.send(name).unwrap()
}

#[test]
fn the_smallest_priority_runs_first_and_plain_tasks_have_zero() {
    let _watchdog = watchdog();
    let (pool, gate) = held(ThreadPoolExecutor::builder().queue(Queue::Priority));
    let (log, ran) = mpsc::channel();
    pool.execute(say(&log, 'c')).unwrap();
    for (priority, name) in [(i32::MAX, 'g'), (0, 'd'), (-1, 'b'), (1, 'f'), (i32::MIN, 'a')] {
        pool.submit_with_priority(priority, say(&log, name)).unwrap();
    }
    pool.submit(say(&log, 'e')).unwrap();
    gate.open();
    drop(pool);
    assert_eq!(ran.try_iter().collect::<String>(), "abcdefg");
}

#[test]
fn discard_oldest_gives_up_the_least_urgent_task_which_may_be_the_new_one() {
    let _watchdog = watchdog();
    let builder = ThreadPoolExecutor::builder().queue(Queue::PriorityBounded(2));
    let (pool, gate) = held(builder.rejection(Rejection::DiscardOldest));
    let handles = [1, 5, 9, 5, 3, 0].map(|priority| pool.submit_with_priority(priority, || ()));
    gate.open();
    let is_discarded =
        handles.map(|handle| handle.unwrap().join().is_err_and(|e| e.is_discarded()));
    assert_eq!(is_discarded, [false, true, true, true, true, false]);
    assert_eq!(pool.stats().rejected, 4);
}

#[test]
fn a_full_priority_pool_reuses_the_places_of_cancelled_tasks() {
    let _watchdog = watchdog();
    let (pool, gate) = held(ThreadPoolExecutor::builder().queue(Queue::PriorityBounded(3)));
    let (log, ran) = mpsc::channel();
    let submit = |priority, name| pool.submit_with_priority(priority, say(&log, name));
    let handles = [(3, 'c'), (1, 'x'), (2, 'b')].map(|(rank, name)| submit(rank, name).unwrap());
    assert_eq!(submit(0, 'y').unwrap_err().reason(), Reason::Saturated);
    assert!(handles[1].cancel());
    submit(0, 'a').unwrap();
    let unstarted = pool.shutdown_now();
    gate.open();
    unstarted.into_iter().for_each(Job::run);
    assert_eq!(ran.try_iter().collect::<String>(), "abc");
}

#[test]
fn a_priority_pool_with_no_room_is_refused() {
    let built = ThreadPoolExecutor::builder().queue(Queue::PriorityBounded(0)).build();
    assert_eq!(built.unwrap_err().setting(), "queue");
}

/// A user's own queue, which runs the newest task first.
struct Stack(LinkedBlockingDeque<Job>);

impl WorkQueue<Job, Std> for Stack {
    fn offer_job(&self, job: Job, _priority: i32) -> Result<(), PutError<Job>> {
        self.0.offer_first(job)
    }

    fn poll_job(&self, _worker: usize) -> Result<Job, TakeError> {
        self.0.poll_first()
    }

    fn take_job(&self, worker: usize, wait: &Wait<'_, Std>) -> Result<Job, TakeError> {
        self.0.take_job(worker, wait)
    }

    fn close_jobs(&self) {
        self.0.close();
    }

    fn queued_jobs(&self) -> usize {
        self.0.len()
    }

    fn is_bounded(&self) -> bool {
        self.0.capacity().is_some()
    }
}

#[test]
fn a_deque_serves_a_pool_from_either_end() {
    let _watchdog = watchdog();
    let deque = || LinkedBlockingDeque::bounded(3).unwrap();
    let fifo = ThreadPoolExecutor::builder().custom_queue(deque());
    let lifo = ThreadPoolExecutor::builder().custom_queue(Stack(deque()));
    for (builder, order) in [(fifo, "abc"), (lifo, "cba")] {
        let (pool, gate) = held(builder);
        let (log, ran) = mpsc::channel();
        "abc".chars().for_each(|name| pool.execute(say(&log, name)).unwrap());
        assert_eq!(pool.execute(|| ()).unwrap_err().reason(), Reason::Saturated);
        assert_eq!(pool.submit_with_priority(1, || ()).unwrap_err().reason(), Reason::NoPriorities);
        gate.open();
        drop(pool);
        assert_eq!(ran.try_iter().collect::<String>(), order);
    }
}
