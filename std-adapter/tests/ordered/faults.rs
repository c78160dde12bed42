//! Comparators, predicates and destructors that panic or call back.

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::time::Duration;

use corepool_std::{DelayQueue, LinkedBlockingDeque, PriorityBlockingQueue};

use crate::support::{Counter, PanicOnDrop, watchdog};

fn panics<R>(call: impl FnOnce() -> R) -> bool {
    catch_unwind(AssertUnwindSafe(call)).is_err()
}

#[test]
fn a_comparator_that_panics_at_any_point_costs_only_the_item_being_added() {
    let fuse = AtomicUsize::new(usize::MAX);
    let compare = |a: &u32, b: &u32| match fuse.fetch_sub(1, SeqCst) {
        0 => resume_unwind(Box::new(())),
        _ => a.cmp(b),
    };
    let mut panicked = [false; 4];
    for (call, comparisons) in (0..4).flat_map(|call| (0..60).map(move |count| (call, count))) {
        fuse.store(usize::MAX, SeqCst);
        let queue = PriorityBlockingQueue::with_comparator(compare);
        queue.put_all((0..100).map(|n| 1 + n * 37 % 100)).unwrap();
        let mut outside = Vec::new();
        fuse.store(comparisons, SeqCst);
        let has_panicked = panics(|| match call {
            0 => queue.put(0).unwrap(),
            1 => outside.push(queue.take().unwrap()),
            2 => drop(queue.retain(|item| item % 2 == 0)),
            _ => {
                outside = vec![0; 9];
                queue.put_batch(&mut outside).unwrap();
            }
        });
        panicked[call] |= has_panicked;
        let added = |count| vec![0; count - usize::from(has_panicked)].into_iter();
        fuse.store(usize::MAX, SeqCst);
        outside.extend(queue.drain());
        match call {
            0 => assert!(outside.into_iter().eq(added(1).chain(1..=100))),
            1 => assert!(outside.into_iter().eq(1..=100)),
            2 => assert!(outside.into_iter().eq((2..=100).step_by(2))),
            _ => assert!(outside.into_iter().eq(added(9).chain(1..=100))),
        }
    }
    assert_eq!(panicked, [true; 4]);
}

#[test]
fn an_item_that_cannot_be_compared_is_not_let_in() {
    let queue = PriorityBlockingQueue::with_comparator(|a: &f32, b| a.partial_cmp(b).unwrap());
    queue.put_all([2.0, 1.0]).unwrap();
    assert!(panics(|| queue.put(f32::NAN)));
    assert_eq!(queue.drain().collect::<Vec<_>>(), [1.0, 2.0]);
}

#[test]
fn a_predicate_that_panics_leaves_the_rest_in_order() {
    let keep = |&item: &u32| if item == 5 { panic!("on purpose") } else { item % 2 == 1 };
    let deque = LinkedBlockingDeque::new();
    deque.put_all(0..9).unwrap();
    assert!(panics(|| deque.retain(keep)));
    assert_eq!(deque.drain().collect::<Vec<_>>(), [1, 3, 5, 6, 7, 8]);

    let queue = PriorityBlockingQueue::new();
    queue.put_all((0..40).rev()).unwrap();
    assert!(panics(|| queue.retain(keep)));
    let rest: Vec<_> = queue.drain().collect();
    assert!(rest.is_sorted() && (1..40).step_by(2).all(|odd| rest.contains(&odd)));
}

#[test]
fn every_removed_item_is_dropped_even_if_each_destructor_panics() {
    let drops = Counter::default();
    let (deque, delayed) = (LinkedBlockingDeque::new(), DelayQueue::new());
    for _ in 0..3 {
        deque.put((drops.on_drop(), PanicOnDrop)).unwrap();
        delayed.put_after((drops.on_drop(), PanicOnDrop), Duration::MAX).unwrap();
    }
    assert!(panics(|| deque.retain(|_| false)) && panics(|| delayed.retain(|_| false)));
    assert_eq!((drops.get(), deque.len(), delayed.len()), (6, 0, 0));
}

#[test]
fn dropping_a_queue_drops_each_item_once_even_if_one_panics() {
    let drops = Counter::default();
    let queue = DelayQueue::new();
    for serial in 0..9 {
        let fault = if serial == 4 { Some(PanicOnDrop) } else { None };
        queue.put_after((drops.on_drop(), fault), Duration::ZERO).unwrap();
    }
    assert!(panics(|| drop(queue)));
    assert_eq!(drops.get(), 9);
}

#[test]
fn a_destructor_may_use_the_queue_and_a_predicate_that_does_panics() {
    static QUEUE: LinkedBlockingDeque<Option<Echo>> = LinkedBlockingDeque::new();

    struct Echo;

    impl Drop for Echo {
        fn drop(&mut self) {
            QUEUE.put(None).unwrap();
        }
    }

    let _watchdog = watchdog();
    QUEUE.put(Some(Echo)).unwrap();
    assert!(panics(|| QUEUE.retain(|_| QUEUE.is_empty())));
    assert_eq!(QUEUE.retain(Option::is_none), 1);
    assert_eq!(QUEUE.peek_first_with(Option::is_none), Some(true));
}
