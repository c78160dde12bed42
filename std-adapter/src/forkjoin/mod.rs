//! `ForkJoinPool` on OS threads.

mod builder;
mod common;
mod recursive;

pub use builder::ForkJoinBuilder;
pub use common::{join, scope};
pub use corepool::forkjoin::{DEQUE_CAPACITY, MAX_PARALLELISM, Splittable};
pub use recursive::{RecursiveAction, RecursiveTask};

use crate::every_pool::every_pool;
use crate::{BuildError, Std};

/// A worker of a [`ForkJoinPool`], as the code that runs on it sees it. It has `join`, `scope`,
/// `split_reduce` and `split_for_each`.
pub type ForkContext = corepool::forkjoin::ForkContext<Std>;

/// Makes forks that may borrow anything that outlives the scope.
pub type ForkScope<'scope, 'env> = corepool::forkjoin::Scope<'scope, 'env, Std>;

/// The handle of a fork. Dropping it does not stop the fork.
#[doc(alias = "ForkJoinTask")]
pub type Fork<'scope, T> = corepool::forkjoin::Fork<'scope, T, Std>;

/// A pool for work that divides itself, whose idle workers steal from the busy ones.
///
/// It has no bound on its backlog. A task that a worker submits goes to that worker's own deque,
/// and is accepted until `shutdown_now`.
///
/// Dropping the pool shuts it down, finishes its tasks and joins the threads. On one of its own
/// threads, dropping it does not wait.
///
/// ```
/// use corepool_std::{ForkContext, ForkJoinPool};
///
/// fn fib(cx: &ForkContext, n: u32) -> u64 {
///     if n < 2 {
///         return n.into();
///     }
///     let (a, b) = cx.join(|cx| fib(cx, n - 1), |cx| fib(cx, n - 2));
///     a + b
/// }
///
/// assert_eq!(ForkJoinPool::new(4)?.invoke(|cx| fib(cx, 20)), 6765);
/// # Ok::<(), corepool_std::BuildError>(())
/// ```
pub struct ForkJoinPool {
    pub(crate) pool: corepool::raw::ForkJoinPool<Std>,
}

every_pool!(ForkJoinPool);

impl ForkJoinPool {
    /// A pool in which `parallelism` workers run at once. They start when there is work for them.
    ///
    /// # Errors
    ///
    /// If `parallelism` is zero, or above [`MAX_PARALLELISM`].
    pub fn new(parallelism: usize) -> Result<Self, BuildError> {
        Self::builder().parallelism(parallelism).build()
    }

    /// A builder with the default settings: one worker a CPU.
    pub fn builder() -> ForkJoinBuilder {
        ForkJoinBuilder::default()
    }

    /// Runs `work` on a worker, and waits for its result. The closure may borrow.
    ///
    /// It runs on the caller if that is a worker of this pool, or if the pool is shut down or cannot
    /// start a thread.
    ///
    /// # Panics
    ///
    /// If `work` does.
    #[doc(alias = "install")]
    pub fn invoke<R: Send>(&self, work: impl FnOnce(&ForkContext) -> R + Send) -> R {
        self.pool.invoke(work)
    }

    /// How many workers run at once.
    #[doc(alias = "getParallelism")]
    pub fn parallelism(&self) -> usize {
        self.pool.parallelism()
    }
}

/// Runs `block`, which may sleep. If the caller works in a [`ForkJoinPool`], a spare thread takes
/// its place meanwhile. This library's queues, handles and `sleep` do that by themselves.
///
/// ```
/// let pool = corepool_std::ForkJoinPool::new(1)?;
/// let (sender, receiver) = std::sync::mpsc::channel();
/// let (received, _) = pool.invoke(|cx| {
///     cx.join(move |_| corepool_std::managed_block(|| receiver.recv()), |_| sender.send(7))
/// });
/// assert_eq!(received, Ok(7));
/// # Ok::<(), corepool_std::BuildError>(())
/// ```
#[doc(alias = "managedBlock", alias = "ManagedBlocker")]
pub fn managed_block<R>(block: impl FnOnce() -> R) -> R {
    corepool::forkjoin::managed_block::<Std, R>(block)
}
