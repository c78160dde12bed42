//! What every bounded FIFO queue does, checked for each of them.

use std::panic::{self, AssertUnwindSafe};
use std::thread;
use std::time::{Duration, Instant};

use corepool::queue::{self, WorkQueue};
use corepool_std::{
    ArrayBlockingQueue, CapacityError, LinkedBlockingQueue, LockFreeBlockingQueue, PutError,
    TakeError,
};

use crate::observed::{Observed, blocked};
use crate::support::{Counter, PanicOnDrop, watchdog};

#[repr(align(512))]
struct OverAligned(u8);

/// The suite, for a module that defines `new::<T, CAPACITY>()`.
macro_rules! fifo_tests {
    () => {
        #[test]
        fn holds_exactly_its_capacity_in_order_lap_after_lap() {
            let queue = new::<_, 5>();
            for first in (0..2000).step_by(5) {
                for item in first..first + 5 {
                    assert_eq!(queue.len() + queue.remaining_capacity().unwrap(), 5);
                    queue.offer(item).unwrap();
                }
                assert_eq!((queue.len(), queue.offer(-1)), (5, Err(PutError::Full(-1))));
                assert!(queue.drain().eq(first..first + 5));
                assert_eq!((queue.is_empty(), queue.poll()), (true, Err(TakeError::Empty)));
            }
        }

        #[test]
        fn close_refuses_producers_and_lets_consumers_drain() {
            let queue = new::<_, 2>();
            queue.put_all([1, 2]).unwrap();
            queue.close();
            assert!(queue.is_closed());
            assert_eq!(queue.offer(3), Err(PutError::Closed(3)));
            assert_eq!(queue.take(), Ok(1));
            assert_eq!(queue.put(3), Err(PutError::Closed(3)));
            assert!(queue.iter().eq([2]));
            assert_eq!(queue.take(), Err(TakeError::Closed));
        }

        #[test]
        fn close_wakes_every_sleeper() {
            let _watchdog = watchdog();
            let (empty, full) = (new::<u8, 1>(), new::<u8, 1>());
            full.put(0).unwrap();
            thread::scope(|threads| {
                let takers = [(); 5].map(|()| blocked(threads, || empty.take()));
                let putters = [(); 5].map(|()| blocked(threads, || full.put(1)));
                empty.close();
                full.close();
                assert_eq!(takers.map(|taker| taker.join().unwrap()), [Err(TakeError::Closed); 5]);
                let refusals = putters.map(|putter| putter.join().unwrap());
                assert_eq!(refusals, [Err(PutError::Closed(1)); 5]);
            });
        }

        #[test]
        fn one_batch_releases_as_many_sleepers_as_it_can_serve() {
            let _watchdog = watchdog();
            let queue = new::<u8, 4>();
            thread::scope(|threads| {
                let takers = [(); 4].map(|()| blocked(threads, || queue.take()));
                queue.put_batch(&mut vec![7; 4]).unwrap();
                assert_eq!(takers.map(|taker| taker.join().unwrap()), [Ok(7); 4]);

                queue.put_all([0; 4]).unwrap();
                let putters = [(); 4].map(|()| blocked(threads, || queue.put(1)));
                assert_eq!(queue.drain_to(&mut Vec::new(), 4), 4);
                assert_eq!(putters.map(|putter| putter.join().unwrap()), [Ok(()); 4]);
            });
        }

        #[test]
        fn timed_calls_never_end_early_and_take_any_duration() {
            let _watchdog = watchdog();
            let queue = new::<_, 1>();
            for timeout in [Duration::ZERO, Duration::from_millis(15)] {
                let start = Instant::now();
                assert_eq!(queue.poll_timeout(timeout), Err(TakeError::TimedOut));
                queue.offer_timeout(1, timeout).unwrap();
                assert_eq!(queue.offer_timeout(2, timeout), Err(PutError::TimedOut(2)));
                assert_eq!(queue.poll_timeout(timeout), Ok(1));
                assert!(start.elapsed() >= 2 * timeout);
            }
            thread::scope(|threads| {
                let taker = blocked(threads, || queue.poll_timeout(Duration::MAX));
                queue.put(3).unwrap();
                assert_eq!(taker.join().unwrap(), Ok(3));
            });
        }

        #[test]
        fn an_interrupted_bulk_put_hands_back_the_rest() {
            let _watchdog = watchdog();
            let queue = new::<_, 3>();
            let mut batch = Vec::from_iter(0..8);
            thread::scope(|threads| {
                let batcher = blocked(threads, || queue.put_batch(&mut batch));
                let streamer = blocked(threads, || queue.put_all(10..13));
                queue.close();
                assert_eq!(batcher.join().unwrap(), Err(PutError::Closed(())));
                assert!(streamer.join().unwrap().unwrap_err().into_inner().eq(10..13));
            });
            assert_eq!(batch, [3, 4, 5, 6, 7]);
            assert!(queue.iter().eq(0..3));
        }

        #[test]
        fn draining_appends_up_to_its_limit() {
            let queue = new::<_, 9>();
            queue.put_all(1..=9).unwrap();
            let mut items = vec![0];
            assert_eq!(queue.drain_to(&mut items, 0), 0);
            assert_eq!(queue.take_batch(&mut items, 0), Ok(0));
            assert_eq!(queue.drain_to(&mut items, 2), 2);
            assert_eq!(queue.take_batch(&mut items, 3), Ok(3));
            items.extend(queue.drain().take(1));
            assert_eq!(queue.drain_to(&mut items, usize::MAX), 3);
            assert_eq!(items, Vec::from_iter(0..=9));
        }

        #[test]
        fn zero_sized_large_and_over_aligned_items_work() {
            let (units, large, aligned) = (new::<_, 3>(), new::<_, 3>(), new::<_, 3>());
            for round in 0..=255 {
                units.put_all([(); 3]).unwrap();
                assert_eq!((units.offer(()), units.drain().count()), (Err(PutError::Full(())), 3));
                large.put([round; 33_000]).unwrap();
                assert!(large.take().unwrap() == [round; 33_000]);
                aligned.put(OverAligned(round)).unwrap();
                assert_eq!(aligned.take().unwrap().0, round);
            }
        }

        #[test]
        fn dropping_drops_each_item_once_even_if_one_panics() {
            let drops = Counter::default();
            let queue = new::<_, 600>();
            queue
                .put_all((0..600).map(|at| (drops.on_drop(), (at == 9).then(|| PanicOnDrop))))
                .unwrap();
            drop(queue.take());
            assert!(panic::catch_unwind(AssertUnwindSafe(|| drop(queue))).is_err());
            assert_eq!(drops.get(), 600);
        }

        #[test]
        fn many_threads_pass_each_item_once_and_in_each_producers_order() {
            const EACH: usize = 6000;
            let _watchdog = watchdog();
            let queue = &new::<(usize, usize), 37>();
            let produce = |producer| {
                let items = (0..EACH).map(move |number| (producer, number));
                match producer % 2 {
                    0 => queue.put_all(items).unwrap(),
                    _ => queue.put_batch(&mut items.collect()).unwrap(),
                }
            };
            let consume = |limit| {
                let mut items = Vec::new();
                while queue.take_batch(&mut items, limit).is_ok() {}
                items
            };
            let batches = thread::scope(|threads| {
                let consumers = [1, 1, 7, 64].map(|limit| threads.spawn(move || consume(limit)));
                let producers = [0, 1, 2, 3].map(|id| threads.spawn(move || produce(id)));
                producers.into_iter().for_each(|producer| producer.join().unwrap());
                queue.close();
                consumers.map(|consumer| consumer.join().unwrap())
            });
            for (batch, id) in batches.iter().flat_map(|batch| (0..4).map(move |id| (batch, id))) {
                assert!(batch.iter().filter(|item| item.0 == id).is_sorted());
            }
            let mut all = batches.concat();
            all.sort_unstable();
            assert!(all.into_iter().eq((0..4).flat_map(|id| (0..EACH).map(move |at| (id, at)))));
        }
    };
}

/// The suite, and the tests of `purge`, for a queue that this constructor makes.
macro_rules! alloc_queue_tests {
    ($module:ident, $queue:ident::$constructor:ident) => {
        mod $module {
            use super::*;

            fn new<T, const CAPACITY: usize>() -> queue::$queue<T, Observed> {
                queue::$queue::$constructor(CAPACITY).unwrap()
            }

            fifo_tests!();

            #[test]
            fn a_zero_or_absurd_capacity_is_refused() {
                let refusal = |capacity| $queue::<u8>::$constructor(capacity).unwrap_err();
                assert_eq!(refusal(0), CapacityError::Zero);
                assert_eq!(refusal(usize::MAX), CapacityError::TooLarge(usize::MAX));
                assert!(refusal(0).to_string().contains("capacity must be at least 1"));
            }

            #[test]
            fn purging_releases_a_blocked_producer() {
                let _watchdog = watchdog();
                let queue = new::<_, 3>();
                queue.put_all([1, 2, 3]).unwrap();
                thread::scope(|threads| {
                    blocked(threads, || queue.put(4).unwrap());
                    assert_eq!(queue.purge_jobs(&|&item| item == 2), 1);
                });
                assert!(queue.drain().eq([1, 3, 4]));
            }

            #[test]
            fn a_panic_in_a_purge_leaves_the_queue_usable() {
                let queue = new::<_, 4>();
                queue.put_all((0..4).map(|at| (at, (at == 1).then(|| PanicOnDrop)))).unwrap();
                let purge = |is_spent: fn(i32) -> bool| {
                    panic::catch_unwind(AssertUnwindSafe(|| {
                        queue.purge_jobs(&|item| is_spent(item.0))
                    }))
                };
                assert!(purge(|at| at == 0 || panic!("a predicate panicked on purpose")).is_err());
                assert_eq!(queue.len(), 4);
                assert!(purge(|at| at == 1 || at == 2).is_err());
                assert!(queue.drain().map(|item| item.0).eq([0, 3]));
            }

            #[test]
            fn purging_under_load_loses_and_reorders_nothing() {
                const ITEMS: usize = 20_000;
                let _watchdog = watchdog();
                let queue = new::<_, 300>();
                let mut purged = 0;
                let taken: Vec<usize> = thread::scope(|threads| {
                    let consumer = threads.spawn(|| queue.iter().collect());
                    let producer = threads.spawn(|| queue.put_all(0..ITEMS).unwrap());
                    while !producer.is_finished() {
                        purged += queue.purge_jobs(&|item| item % 3 == 0);
                        thread::yield_now();
                    }
                    queue.close();
                    consumer.join().unwrap()
                });
                assert!(taken.is_sorted_by(|earlier, later| earlier < later));
                assert_eq!(taken.len() + purged, ITEMS);
                assert_eq!(taken.iter().filter(|&item| item % 3 != 0).count(), ITEMS * 2 / 3);
            }
        }
    };
}

alloc_queue_tests!(array, ArrayBlockingQueue::new);
alloc_queue_tests!(fair_array, ArrayBlockingQueue::fair);
alloc_queue_tests!(linked, LinkedBlockingQueue::bounded);
alloc_queue_tests!(lock_free, LockFreeBlockingQueue::new);

mod static_array {
    use super::*;

    fn new<T, const CAPACITY: usize>() -> queue::StaticArrayQueue<T, Observed, CAPACITY, 2> {
        queue::StaticArrayQueue::new()
    }

    fifo_tests!();
}

#[test]
fn an_unbounded_queue_has_no_capacity_and_never_refuses() {
    let queue = LinkedBlockingQueue::new();
    (0..10_000).for_each(|item| queue.offer(item).unwrap());
    assert_eq!((queue.len(), queue.capacity(), queue.remaining_capacity()), (10_000, None, None));
    assert!(queue.drain().eq(0..10_000));
}

#[test]
fn an_array_that_no_memory_could_hold_is_refused() {
    type Huge = [u8; 1 << 30];
    let capacity = corepool::lockfree::MAX_CAPACITY;
    let refusal = Some(CapacityError::OutOfMemory(capacity));
    assert_eq!(ArrayBlockingQueue::<Huge>::new(capacity).err(), refusal);
    assert_eq!(LockFreeBlockingQueue::<Huge>::new(capacity).err(), refusal);
}
