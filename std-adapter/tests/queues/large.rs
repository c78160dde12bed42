//! Items of 64 KiB on threads with the default stack. An unoptimized build copies them most often.

use std::thread;
use std::time::Duration;

use corepool_std::{
    ArrayBlockingQueue, DelayQueue, LinkedBlockingDeque, LinkedBlockingQueue,
    LockFreeBlockingQueue, PriorityBlockingQueue, PutError, SynchronousQueue, TakeError, executors,
};

use crate::support::{LONG, watchdog};

const SIZE: usize = 64 << 10;
const BRIEF: Duration = Duration::from_millis(1);

type Item = [u8; SIZE];

/// Runs the closures side by side, each on a stack of its own.
fn on_default_stacks(calls: &[&(dyn Fn() + Sync)]) {
    thread::scope(|scope| {
        for call in calls {
            thread::Builder::new().stack_size(2 << 20).spawn_scoped(scope, call).unwrap();
        }
    });
}

/// The last byte of the item that was taken.
fn taken(result: &Result<Item, TakeError>) -> Result<u8, TakeError> {
    result.as_ref().map(|item| item[SIZE - 1]).map_err(|error| *error)
}

/// The same result, around the last byte of the item that was handed back.
fn added(result: &Result<(), PutError<Item>>) -> Result<(), PutError<u8>> {
    match result {
        Ok(()) => Ok(()),
        Err(PutError::Full(item)) => Err(PutError::Full(item[SIZE - 1])),
        Err(PutError::Closed(item)) => Err(PutError::Closed(item[SIZE - 1])),
        Err(PutError::TimedOut(item)) => Err(PutError::TimedOut(item[SIZE - 1])),
        Err(other) => panic!("{other}"),
    }
}

macro_rules! streams {
    ($($name:ident: $queue:expr, $put:ident $offer:ident $offer_timeout:ident;)*) => {$(
        #[test]
        fn $name() {
            let _watchdog = watchdog();
            let queue = Box::new($queue);
            on_default_stacks(&[
                &|| (1..=50).for_each(|byte| assert_eq!(added(&queue.$put([byte; SIZE])), Ok(()))),
                &|| (1..=50).for_each(|byte| assert_eq!(taken(&queue.take()), Ok(byte))),
            ]);
            on_default_stacks(&[&|| assert_eq!(taken(&queue.poll_timeout(BRIEF)), Err(TakeError::TimedOut))]);
            on_default_stacks(&[&|| while queue.$offer([1; SIZE]).is_ok() {}]);
            on_default_stacks(&[
                &|| assert_eq!(added(&queue.$offer_timeout([2; SIZE], BRIEF)), Err(PutError::TimedOut(2))),
            ]);
            on_default_stacks(&[&|| assert_eq!(added(&queue.$offer([3; SIZE])), Err(PutError::Full(3)))]);
            on_default_stacks(&[
                &|| assert_eq!(added(&queue.$offer_timeout([4; SIZE], LONG)), Err(PutError::Closed(4))),
                &|| queue.close(),
            ]);
        }
    )*};
}

streams! {
    array: ArrayBlockingQueue::new(1).unwrap(), put offer offer_timeout;
    fair_array: ArrayBlockingQueue::fair(1).unwrap(), put offer offer_timeout;
    linked: LinkedBlockingQueue::bounded(1).unwrap(), put offer offer_timeout;
    lock_free: LockFreeBlockingQueue::new(1).unwrap(), put offer offer_timeout;
    priority: PriorityBlockingQueue::bounded(1).unwrap(), put offer offer_timeout;
    deque: LinkedBlockingDeque::bounded(1).unwrap(), put offer offer_timeout;
    front_of_deque: LinkedBlockingDeque::bounded(1).unwrap(), put_first offer_first offer_first_timeout;
    hand_off: SynchronousQueue::new(), put offer offer_timeout;
}

#[test]
fn delay() {
    let _watchdog = watchdog();
    let queue = DelayQueue::bounded(1).unwrap();
    on_default_stacks(&[
        &|| {
            (1..=5)
                .for_each(|byte| assert_eq!(added(&queue.put_after([byte; SIZE], BRIEF)), Ok(())))
        },
        &|| (1..=5).for_each(|byte| assert_eq!(taken(&queue.take()), Ok(byte))),
    ]);
}

#[test]
fn a_task_and_its_result() {
    let _watchdog = watchdog();
    let pool = executors::single().unwrap();
    on_default_stacks(&[&|| {
        let item = [7_u8; SIZE];
        assert!(matches!(&pool.submit(move || item).unwrap().join(), Ok([.., 7])));
    }]);
}
