//! The FIFO queues on OS threads, and what a queue of your own needs to serve a pool.

use corepool::queue;
/// The queue of a pool, for [`custom_queue`](crate::ThreadPoolBuilder::custom_queue).
///
/// This one runs the newest task first. Idle workers sleep in a [`WaitSet`].
///
/// ```
/// use corepool_std::{Job, NO_WORKER, PutError, Std, TakeError, ThreadPoolExecutor};
/// use corepool_std::{Wait, WaitSet, WorkQueue};
/// use std::sync::Mutex;
///
/// #[derive(Default)]
/// struct Stack {
///     /// The jobs, and whether the queue is closed.
///     state: Mutex<(Vec<Job>, bool)>,
///     idle: WaitSet<Std, 4>,
/// }
///
/// impl WorkQueue<Job, Std> for Stack {
///     fn offer_job(&self, job: Job, _priority: i32) -> Result<(), PutError<Job>> {
///         match &mut *self.state.lock().unwrap() {
///             (_, true) => return Err(PutError::Closed(job)),
///             (jobs, false) => jobs.push(job),
///         }
///         self.idle.wake_one();
///         Ok(())
///     }
///
///     fn poll_job(&self, _worker: usize) -> Result<Job, TakeError> {
///         let (jobs, is_closed) = &mut *self.state.lock().unwrap();
///         jobs.pop().ok_or(if *is_closed { TakeError::Closed } else { TakeError::Empty })
///     }
///
///     fn take_job(&self, worker: usize, wait: &Wait<'_, Std>) -> Result<Job, TakeError> {
///         let attempt = || match self.poll_job(worker) {
///             Err(TakeError::Empty) => None,
///             result => Some(result),
///         };
///         self.idle.wait(wait, attempt, || self.queued_jobs() > 0)?
///     }
///
///     fn close_jobs(&self) {
///         self.state.lock().unwrap().1 = true;
///         self.idle.wake_all();
///     }
///
///     fn queued_jobs(&self) -> usize {
///         self.state.lock().unwrap().0.len()
///     }
///
///     fn is_bounded(&self) -> bool {
///         false
///     }
/// }
///
/// let stack = Stack::default();
/// assert!(matches!(stack.poll_job(NO_WORKER), Err(TakeError::Empty)));
/// let pool = ThreadPoolExecutor::builder().custom_queue(stack).build()?;
/// assert_eq!(pool.submit(|| 6 * 7)?.join()?, 42);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
///
/// # Requirements
///
#[doc(inline)]
pub use corepool::queue::WorkQueue;
pub use corepool::queue::{BlockingQueue, CapacityError, NO_WORKER, PutError, TakeError, Unsent};
pub use corepool::wait::{Wait, WaitSet};

use crate::Std;

/// A bounded FIFO queue that allocates once. Its methods are those of [`queue::ArrayBlockingQueue`].
pub type ArrayBlockingQueue<T> = queue::ArrayBlockingQueue<T, Std>;

/// A FIFO queue, with or without a bound, that allocates as it fills. Its methods are those of
/// [`queue::LinkedBlockingQueue`].
pub type LinkedBlockingQueue<T> = queue::LinkedBlockingQueue<T, Std>;

/// A bounded FIFO queue in which a stopped thread delays nobody. Its methods are those of
/// [`queue::LockFreeBlockingQueue`].
pub type LockFreeBlockingQueue<T> = queue::LockFreeBlockingQueue<T, Std>;

/// A queue that holds nothing, and hands each item straight to a consumer. Its methods are those of
/// [`queue::SynchronousQueue`].
pub type SynchronousQueue<T> = queue::SynchronousQueue<T, Std>;
