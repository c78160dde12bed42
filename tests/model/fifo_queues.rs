//! The waiting over each FIFO container. A lost wake-up shows as a deadlock.

macro_rules! models {
    ($($module:ident: $new:expr;)*) => {$(
        mod $module {
            use std::sync::Arc;
            use std::time::Duration;

            use corepool::queue::*;
            use loom::thread;

            use crate::support::{Model, explore};

            #[test]
            fn a_producer_and_a_consumer_wake_each_other() {
                explore(2, [[Ok(1), Ok(2)]], || {
                    let queue = Arc::new($new);
                    let theirs = Arc::clone(&queue);
                    let producer = thread::spawn(move || theirs.put_all([1, 2]).unwrap());
                    let items = [queue.take(), queue.take()];
                    producer.join().unwrap();
                    items.map(|item| item.map_err(drop))
                });
            }

            #[test]
            fn close_races_an_offer_and_a_sleeping_consumer() {
                explore(2, [true, false], || {
                    let queue = Arc::new($new);
                    let [taker, closer] = [(); 2].map(|()| Arc::clone(&queue));
                    let consumer = thread::spawn(move || taker.take());
                    let closer = thread::spawn(move || closer.close());
                    let offered = queue.offer(1).map(|()| 1).map_err(|_| TakeError::Closed);
                    assert_eq!(consumer.join().unwrap(), offered);
                    closer.join().unwrap();
                    offered.is_ok()
                });
            }

            #[test]
            fn a_consumer_that_times_out_strands_no_item() {
                explore(1, [true, false], || {
                    let queue = Arc::new($new);
                    let [patient, hasty] = [(); 2].map(|()| Arc::clone(&queue));
                    let patient = thread::spawn(move || patient.take());
                    let hasty = thread::spawn(move || hasty.poll_timeout(Duration::from_secs(1)));
                    queue.offer(1).unwrap();
                    let hasty_won = hasty.join().unwrap().is_ok();
                    if hasty_won {
                        queue.offer(1).unwrap();
                    }
                    assert_eq!(patient.join().unwrap(), Ok(1));
                    hasty_won
                });
            }
        }
    )*};
}

models! {
    array: ArrayBlockingQueue::<u8, Model>::new(1).unwrap();
    fair_array: ArrayBlockingQueue::<u8, Model>::fair(1).unwrap();
    linked: LinkedBlockingQueue::<u8, Model>::bounded(1).unwrap();
    static_array: StaticArrayQueue::<u8, Model, 1, 2>::new();
}
