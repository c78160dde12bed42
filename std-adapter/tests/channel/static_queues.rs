//! `put_async` and `take_async`.

use std::thread;

use corepool::queue::{StaticArrayQueue, StaticPriorityQueue};
use corepool_std::{PutError, Std, TakeError};
use futures_executor::block_on;

use crate::polled::Polled;
use crate::support::watchdog;

macro_rules! async_tests {
    ($module:ident: $queue:ident) => {
        mod $module {
            use super::*;

            #[test]
            fn a_dropped_future_moves_no_item_and_passes_its_wake_up_on() {
                let queue = $queue::<u8, Std, 1, 3>::new();
                let [first, second] = [(); 2].map(|()| Polled::pending(queue.take_async()));
                queue.offer(1).unwrap();
                drop(first);
                assert_eq!(second.finish(), Ok(1));

                queue.offer(2).unwrap();
                let [first, second, third] =
                    [3, 4, 5].map(|item| Polled::pending(queue.put_async(item)));
                assert_eq!(queue.poll(), Ok(2));
                drop(first);
                assert_eq!(second.finish(), Ok(()));
                queue.close();
                assert_eq!(third.finish(), Err(PutError::Closed(5)));
                assert_eq!(block_on(queue.take_async()), Ok(4));
                assert_eq!(block_on(queue.take_async()), Err(TakeError::Closed));
            }

            #[test]
            fn futures_and_threads_feed_each_other() {
                let _watchdog = watchdog();
                let queue = $queue::<u32, Std, 2, 1>::new();
                thread::scope(|threads| {
                    threads.spawn(|| {
                        queue.put_all(0..1000).unwrap();
                        (1000..2000).for_each(|item| block_on(queue.put_async(item)).unwrap());
                        queue.close();
                    });
                    (0..1500).for_each(|item| assert_eq!(block_on(queue.take_async()), Ok(item)));
                    assert!(queue.iter().eq(1500..2000));
                });
            }
        }
    };
}

async_tests!(array: StaticArrayQueue);
async_tests!(priority: StaticPriorityQueue);
