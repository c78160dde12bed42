//! Small models that each follow one piece of memory from thread to thread.
//!
//! loom does not try every order of a load and a later read-modify-write, so a race can show with
//! one role on the main thread and not with the other. [`both_ways`] runs both.

use std::pin::pin;
use std::sync::Arc;
use std::task::{Context, Waker};
use std::time::Duration;

use corepool::forkjoin::{Fork, ForkContext, StaticForkJoinPool};
use corepool::lockfree::deque::{Owner, StaticDeque};
use corepool::lockfree::{Container, HeapRing, SegmentQueue, StampedRing};
use corepool::platform::{self, NoSpawner};
use corepool::pool::{Rejection, Settings, StaticPool};
use corepool::queue::LinkedBlockingQueue;
use corepool::raw::{Hooks, PoolQueue, ThreadPool};
use loom::cell::UnsafeCell;
use loom::thread;

use crate::forkjoin::{Latch, heap_pool, with_helper};
use crate::pool::{Threads, stopped_pool};
use crate::support::{Model, explore, outcomes};

/// Memory that loom reports unless every use of it, and its drop, is ordered after the last.
#[derive(Debug)]
pub struct Probe(UnsafeCell<()>);

// SAFETY: it holds no data, and loom runs all of a model's threads on one OS thread.
unsafe impl Sync for Probe {}

impl Probe {
    pub fn new() -> Self {
        Self(UnsafeCell::new(()))
    }

    pub fn touch(&self) {
        self.0.with_mut(|_| ());
    }
}

impl Drop for Probe {
    fn drop(&mut self) {
        if !std::thread::panicking() {
            self.touch();
        }
    }
}

type Call<S, R> = fn(&S) -> R;

/// Races two calls on one object, with each in turn on the main thread.
pub fn both_ways<S: 'static, A: 'static, B: 'static>(
    shared: S,
    is_swapped: bool,
    (first, second): (Call<S, A>, Call<S, B>),
) -> (A, B) {
    let shared = Arc::new(shared);
    let theirs = Arc::clone(&shared);
    if is_swapped {
        let other = thread::spawn(move || first(&theirs));
        let ours = second(&shared);
        (other.join().unwrap(), ours)
    } else {
        let other = thread::spawn(move || second(&theirs));
        (first(&shared), other.join().unwrap())
    }
}

/// Explores `scenario` for both values of `is_swapped`. Together they reach exactly `expected`.
pub fn explore_both_ways<T: Ord + std::fmt::Debug + Send + 'static>(
    preemptions: usize,
    expected: impl IntoIterator<Item = T>,
    scenario: impl Fn(bool) -> T + Copy + Send + Sync + 'static,
) {
    let mut reached = outcomes(preemptions, move || scenario(false));
    reached.extend(outcomes(preemptions, move || scenario(true)));
    assert_eq!(reached, expected.into_iter().collect());
}

fn pushes(fifo: &impl Container<Item = Probe>, count: usize) -> usize {
    (0..count).filter(|_| fifo.push(Probe::new()).is_ok()).count()
}

fn pops(fifo: &impl Container<Item = Probe>, count: usize) -> usize {
    (0..count).filter(|_| fifo.pop().is_ok()).count()
}

fn holding<C: Container<Item = Probe>>(fifo: C, count: usize) -> C {
    assert_eq!(pushes(&fifo, count), count);
    fifo
}

fn a_purge_sees_only_finished_items<C: Container<Item = Probe> + 'static>(new: fn() -> C) {
    explore_both_ways(3, [0, 1, 2], move |is_swapped| {
        let purge = |fifo: &C| fifo.purge(&|item| (item.touch(), true).1).unwrap_or(0);
        both_ways(new(), is_swapped, (|fifo| pushes(fifo, 2), purge)).1
    });
}

#[test]
fn a_purge_sees_only_finished_items_in_each_fifo() {
    a_purge_sees_only_finished_items(|| HeapRing::near_wrap(2).unwrap());
    a_purge_sees_only_finished_items(|| StampedRing::near_wrap(2).unwrap());
    a_purge_sees_only_finished_items(|| SegmentQueue::near_wrap(None, 1).unwrap());
}

#[test]
fn what_a_purge_has_kept_passes_to_the_next_purge_or_pop() {
    fn keep_all(ring: &StampedRing<Probe>) -> bool {
        ring.purge(&|item| (item.touch(), false).1).is_ok()
    }
    let rivals: [fn(&StampedRing<Probe>) -> bool; 2] = [keep_all, |ring| ring.pop().is_ok()];
    for rival in rivals {
        explore_both_ways(3, [true, false], move |is_swapped| {
            let ring = holding(StampedRing::new(2).unwrap(), 1);
            both_ways(ring, is_swapped, (keep_all, rival)).1
        });
    }
}

#[test]
fn ring_entries_are_never_older_than_the_index_that_leads_to_them() {
    explore_both_ways(2, [true], |is_swapped| {
        let round_trips =
            |ring: &HeapRing<Probe>| (0..2).all(|_| pushes(ring, 1) + pops(ring, 1) == 2);
        let (first, second) =
            both_ways(HeapRing::near_wrap(2).unwrap(), is_swapped, (round_trips, round_trips));
        first && second
    });
}

#[test]
fn a_segment_is_recycled_only_after_its_consumers_and_readers() {
    explore_both_ways(2, [true, false], |is_swapped| {
        let queue = holding(SegmentQueue::near_wrap(None, 1).unwrap(), 4);
        let (few, many) = both_ways(queue, is_swapped, (|it| pops(it, 2), |it| pops(it, 3)));
        few + many == 4
    });
}

#[test]
fn a_segment_reaches_a_producer_and_a_reader_that_did_not_link_it() {
    explore_both_ways(2, [true, false], |is_swapped| {
        let queue = SegmentQueue::near_wrap(None, 1).unwrap();
        let traffic = |queue: &SegmentQueue<Probe>| pushes(queue, 2) + pops(queue, 2);
        both_ways(queue, is_swapped, (traffic, traffic)) == (4, 4)
    });
}

#[test]
fn a_static_deque_passes_from_one_owner_to_the_next() {
    explore_both_ways(3, [(true, true), (true, false), (false, true)], |is_swapped| {
        let take_a_turn = |(deque, probe): &(StaticDeque<u8, 2>, Probe)| {
            deque.owner().map(|_owner| probe.touch()).is_some()
        };
        both_ways((StaticDeque::new(), Probe::new()), is_swapped, (take_a_turn, take_a_turn))
    });
}

#[test]
fn a_thief_sees_the_items_below_one_that_was_popped() {
    explore_both_ways(3, [true, false], |is_swapped| {
        let owner = Owner::new();
        let thief = owner.thief();
        let push_and_pop = |(owner, _): &(Owner<Probe>, _)| {
            (0..3).for_each(|_| owner.push(Probe::new()));
            owner.pop().is_some()
        };
        both_ways((owner, thief), is_swapped, (push_and_pop, |(_, thief)| thief.steal().is_some()))
            .1
    });
}

#[test]
fn a_worker_slot_passes_from_one_caller_to_the_next() {
    explore_both_ways(2, [(3, 3)], |is_swapped| {
        let invoke = |pool: &StaticForkJoinPool<Model, 1>| {
            let (one, two) = pool.invoke(|cx| cx.join(|_| 1, |_| 2));
            one + two
        };
        both_ways(StaticForkJoinPool::new(), is_swapped, (invoke, invoke))
    });
}

/// Makes a fork that a helper may steal, and gives its handle to `end`.
fn end_a_fork<R>(end: impl FnOnce(Fork<'_, Probe, Model>) -> R) -> (R, usize) {
    with_helper(|cx: &ForkContext<Model>| {
        let (captured, borrowed) = (Probe::new(), Probe::new());
        let borrowed = &borrowed;
        cx.scope(|scope| end(scope.fork(move |_| (borrowed.touch(), captured).1)))
    })
}

#[test]
fn a_forks_result_is_dropped_by_whoever_lets_go_last() {
    explore(2, [0, 1], || end_a_fork(|fork| drop(fork)).1);
}

#[test]
fn a_forks_closure_goes_to_its_canceller_or_its_thief() {
    explore(2, [true, false], || end_a_fork(|fork| fork.cancel()).0);
}

#[test]
fn a_stolen_forks_result_reaches_its_joiner() {
    explore(2, [1], || {
        let started = Latch::default();
        let join_once_started = |cx: &ForkContext<Model>| {
            cx.scope(|scope| {
                let fork = scope.fork(|_| (started.arrive(), Probe::new()).1);
                started.wait_for(1);
                drop(fork.join());
            });
        };
        with_helper(join_once_started).1
    });
}

#[test]
fn a_task_that_a_worker_submits_against_shutdown_now_is_run_or_handed_back() {
    explore(1, [true, false], || {
        let (pool, started) = (heap_pool(1), Arc::new(Latch::default()));
        let (inside, arrival) = (pool.handle(), Arc::clone(&started));
        let outer = pool.submit(move || (arrival.arrive(), inside.submit(|| ()).ok()).1).unwrap();
        started.wait_for(1);
        drop(pool.shutdown_now());
        outer.join().unwrap().map(|inner| inner.join()).is_some()
    });
}

#[test]
fn a_cancelled_task_sees_what_led_to_its_flag() {
    explore(2, [true, false], || {
        let reason = Arc::new(Probe::new());
        let theirs = Arc::clone(&reason);
        let task = move || platform::Context::is_cancelled::<Model>().then(|| theirs.touch());
        let (job, handle) = stopped_pool().submit(task).unwrap_err().into_parts();
        let worker = thread::spawn(|| job.run());
        reason.touch();
        handle.cancel();
        worker.join().unwrap();
        matches!(handle.join(), Ok(Some(())))
    });
}

#[test]
fn a_future_that_is_polled_again_reuses_a_slot_only_after_its_waker() {
    explore(2, [true, false], || {
        let (job, handle) = stopped_pool().submit(Probe::new).unwrap_err().into_parts();
        let worker = thread::spawn(|| job.run());
        let mut handle = pin!(handle);
        let mut poll = |_| handle.as_mut().poll(&mut Context::from_waker(Waker::noop())).is_ready();
        let was_ready = (0..3).any(&mut poll);
        worker.join().unwrap();
        was_ready
    });
}

#[test]
fn a_pool_that_grows_first_has_a_worker_for_a_task_that_meets_one_leaving() {
    explore(1, [2], || {
        let mut settings = Settings::new(1, 2);
        (settings.grow_first, settings.keep_alive) = (true, Duration::from_secs(1));
        let queue = PoolQueue::<Model>::new(LinkedBlockingQueue::new());
        let threads = Threads::new(|_| true);
        let pool =
            ThreadPool::new(settings, queue, Rejection::Abort, Hooks::default(), threads).unwrap();
        let latch = Arc::new(Latch::default());
        let theirs = Arc::clone(&latch);
        pool.execute(move || theirs.wait_for(1)).unwrap();
        pool.execute(|| ()).unwrap();
        pool.submit(move || latch.arrive()).unwrap().join().unwrap();
        pool.stats().largest_threads
    });
}

#[test]
fn a_deque_item_reaches_a_thief_that_peeked_at_an_earlier_one_in_its_place() {
    explore_both_ways(4, [true, false], |is_swapped| {
        let owner = Owner::new();
        let thief = owner.thief();
        let replace = |(owner, _): &(Owner<Probe>, _)| {
            for pushes in [1, 2] {
                (0..pushes).for_each(|_| owner.push(Probe::new()));
                owner.pop();
            }
        };
        both_ways((owner, thief), is_swapped, (replace, |(_, thief)| thief.steal().is_some())).1
    });
}

#[test]
fn a_stolen_halfs_result_reaches_a_joiner_that_has_not_slept() {
    explore(2, [1], || {
        let started = Latch::default();
        let stolen = |_: &ForkContext<Model>| (started.arrive(), Probe::new()).1;
        with_helper(|cx| drop(cx.join(|_| started.wait_for(1), stolen))).1
    });
}

#[test]
fn a_fork_from_a_stolen_half_goes_through_the_inbox() {
    explore(1, [2], || {
        let (started, borrowed) = (Latch::default(), Probe::new());
        let in_scope = |cx: &ForkContext<Model>| {
            cx.scope(|scope| {
                let stolen = |_: &ForkContext<Model>| {
                    started.arrive();
                    drop(scope.fork(|_| borrowed.touch()));
                };
                cx.join(|_| started.wait_for(1), stolen);
            });
            borrowed.touch();
        };
        with_helper(in_scope).1
    });
}

#[test]
fn a_static_task_slot_is_reused_only_after_its_last_task() {
    explore(2, [true, false], || {
        let pool =
            &*Box::leak(Box::new(StaticPool::<Model, NoSpawner, 0, 2, 16, 1>::new(NoSpawner)));
        let work = Arc::new(Probe::new());
        let theirs = Arc::clone(&work);
        drop(pool.submit(move || theirs.touch()).unwrap());
        let worker = thread::spawn(|| pool.run_one());
        let is_reused = pool.submit(|| ()).inspect(|_| work.touch()).is_ok();
        assert!(worker.join().unwrap());
        is_reused
    });
}
