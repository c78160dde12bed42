//! Iteration ends only when the queue is closed and drained.

use std::sync::Arc;
use std::time::Duration;

use corepool_std::{
    ArrayBlockingQueue, DelayQueue, LinkedBlockingDeque, LinkedBlockingQueue,
    LockFreeBlockingQueue, PriorityBlockingQueue, SynchronousQueue, TakeError, executors,
};

use crate::support::{Gate, watchdog};

/// Cancels a consumer, and only then gives it 100 items.
macro_rules! check {
    ($queue:expr, $put:ident $(, $delay:expr)?) => {{
        let (pool, gate) = (executors::fixed(1).unwrap(), Gate::default());
        let queue = Arc::new($queue);
        let consume = {
            let (queue, gate) = (Arc::clone(&queue), gate.clone());
            move || {
                gate.pass();
                assert_eq!(queue.take(), Err(TakeError::Cancelled));
                (&*queue).into_iter().sum::<u32>()
            }
        };
        let sum = pool.submit(consume).unwrap();
        gate.await_arrivals(1);
        pool.shutdown_now();
        gate.open();
        (1..=100).for_each(|item| queue.$put(item $(, $delay)?).unwrap());
        queue.close();
        assert_eq!(sum.join().unwrap(), 5050);
    }};
}

#[test]
fn a_cancelled_consumer_still_gets_every_item() {
    let _watchdog = watchdog();
    check!(ArrayBlockingQueue::new(2).unwrap(), put);
    check!(ArrayBlockingQueue::fair(2).unwrap(), put);
    check!(LockFreeBlockingQueue::new(2).unwrap(), put);
    check!(LinkedBlockingQueue::new(), put);
    check!(LinkedBlockingDeque::new(), put);
    check!(PriorityBlockingQueue::new(), put);
    check!(SynchronousQueue::new(), put);
    check!(DelayQueue::new(), put_after, Duration::from_millis(1));
}
