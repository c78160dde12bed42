use std::thread;

use corepool::queue::StaticPriorityQueue;
use corepool_std::{CapacityError, PriorityBlockingQueue, PutError, Std, TakeError};

use crate::support::watchdog;

#[test]
fn any_calls_agree_with_a_stable_sort() {
    let mut random = fastrand::Rng::with_seed(2);
    let queue = PriorityBlockingQueue::with_comparator(|a: &(u8, u32), b| a.0.cmp(&b.0));
    let mut model = Vec::new();
    for serial in 0..30_000 {
        match random.u32(..200) {
            0..115 => {
                let item = (random.u8(..20), serial);
                queue.put(item).unwrap();
                model.insert(model.partition_point(|old| *old < item), item);
            }
            115..199 if model.is_empty() => assert_eq!(queue.poll(), Err(TakeError::Empty)),
            115..199 => assert_eq!(queue.poll(), Ok(model.remove(0))),
            _ => {
                let (mut asked, unwanted) = (0, random.u32(..5));
                queue.retain(|item| {
                    asked += 1;
                    item.1 % 5 != unwanted
                });
                assert_eq!(asked, model.len());
                model.retain(|item| item.1 % 5 != unwanted);
            }
        }
        assert_eq!((queue.peek(), queue.len()), (model.first().copied(), model.len()));
    }
}

#[test]
fn batches_come_out_sorted_and_stop_at_the_bound() {
    let queue = PriorityBlockingQueue::bounded(1000).unwrap();
    queue.put_batch(&mut (0..1000).rev().collect()).unwrap();
    assert_eq!(queue.offer(-1), Err(PutError::Full(-1)));
    let mut items = Vec::new();
    assert_eq!(queue.drain_to(&mut items, 0), 0);
    assert_eq!(queue.take_batch(&mut items, 700), Ok(700));
    assert_eq!(queue.drain_to(&mut items, usize::MAX), 300);
    assert!(items.into_iter().eq(0..1000));
}

#[test]
fn many_threads_pass_each_item_once_through_a_small_static_queue() {
    let _watchdog = watchdog();
    static QUEUE: StaticPriorityQueue<u32, Std, 3, 3> = StaticPriorityQueue::new();
    let consumers = [(); 3].map(|()| thread::spawn(|| QUEUE.iter().collect::<Vec<_>>()));
    let producers = [0, 1, 2].map(|n| thread::spawn(move || QUEUE.put_all(n * 900..n * 900 + 900)));
    producers.into_iter().for_each(|producer| producer.join().unwrap().unwrap());
    QUEUE.close();
    let mut items: Vec<_> = consumers.into_iter().flat_map(|taker| taker.join().unwrap()).collect();
    items.sort_unstable();
    assert!(items.into_iter().eq(0..2700));
}

#[test]
fn zero_sized_large_and_over_aligned_items_work() {
    #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
    #[repr(align(256))]
    struct Page([u8; 4096]);

    let units = PriorityBlockingQueue::new();
    units.put_all([(); 100]).unwrap();
    assert_eq!(units.drain().count(), 100);
    let pages = PriorityBlockingQueue::new();
    pages.put_all([2, 0, 1].map(|byte| Page([byte; 4096]))).unwrap();
    assert_eq!(pages.peek_with(|page| std::ptr::from_ref(page).addr() % 256), Some(0));
    assert_eq!(pages.drain().map(|page| page.0[4095]).collect::<Vec<_>>(), [0, 1, 2]);
}

#[test]
fn a_zero_capacity_is_refused() {
    assert_eq!(PriorityBlockingQueue::<u8>::bounded(0).unwrap_err(), CapacityError::Zero);
    let reversed = PriorityBlockingQueue::bounded_with_comparator(0, |a: &u8, b| b.cmp(a));
    assert_eq!(reversed.unwrap_err(), CapacityError::Zero);
}
