//! Calls and traits that save their users a workaround.

use std::io::{self, ErrorKind};
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::time::Duration;

use corepool_std::{
    ForkJoinPool, Keyed, LinkedBlockingQueue, PoolHandle, Queue, Reason, Rejection,
    ScheduledThreadPoolExecutor, SchedulingHandle, TaskError, TaskHandle, ThreadPoolExecutor,
    executors,
};

use crate::pools::held;
use crate::support::{LONG, watchdog};

#[test]
fn try_submit_and_execute_with_priority() {
    let _watchdog = watchdog();
    let ((pool, gate), (sender, order)) =
        (held(Queue::PriorityBounded(2), Rejection::Block), std::sync::mpsc::channel());
    for priority in [2, 1] {
        let sender = sender.clone();
        pool.execute_with_priority(priority, move || sender.send(priority).unwrap()).unwrap();
    }
    assert_eq!(pool.try_submit(|| ()).unwrap_err().reason(), Reason::Saturated);
    gate.open();
    assert!(order.iter().take(2).eq([1, 2]));
    assert_eq!(pool.handle().try_submit(|| 3).unwrap().join_timeout(LONG).unwrap(), 3);
    let refused = executors::single().unwrap().execute_with_priority(1, || {});
    assert_eq!(refused.unwrap_err().reason(), Reason::NoPriorities);
}

#[test]
fn a_custom_queue_serves_one_clone_of_a_builder() {
    let builder = ThreadPoolExecutor::builder().custom_queue(LinkedBlockingQueue::new());
    builder.clone().build().unwrap();
    assert_eq!(builder.build().unwrap_err().setting(), "custom_queue");
}

#[test]
fn errors_convert_to_io_errors() {
    let (_setter, mut pending) = corepool_std::promise::<()>();
    let error = io::Error::from(pending.join_timeout(Duration::ZERO).unwrap_err());
    assert_eq!(error.kind(), ErrorKind::TimedOut);
    assert!(error.downcast::<TaskError>().unwrap().is_timed_out());
    let pool = executors::single().unwrap();
    pool.shutdown();
    assert_eq!(io::Error::from(pool.submit(|| ()).unwrap_err()).kind(), ErrorKind::BrokenPipe);
    assert_eq!(io::Error::from(executors::fixed(0).unwrap_err()).kind(), ErrorKind::InvalidInput);
}

#[test]
fn a_function_can_return_a_map() {
    fn squares(pool: PoolHandle) -> impl Iterator<Item = u32> {
        pool.map(1..4, 2, |n| n * n).flatten()
    }
    let pool = executors::single().unwrap();
    assert!(squares(pool.handle()).eq([1, 4, 9]));
}

const _: () = {
    const fn unwind_safe<T: UnwindSafe + RefUnwindSafe + Send + Sync>() {}
    unwind_safe::<(ThreadPoolExecutor, ScheduledThreadPoolExecutor, ForkJoinPool)>();
    unwind_safe::<(PoolHandle, SchedulingHandle, Keyed<String>, TaskHandle<u8>)>();
};
