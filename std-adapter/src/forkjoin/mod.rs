//! `ForkJoinPool` on OS threads.

mod builder;
mod common;
mod recursive;

pub use builder::ForkJoinBuilder;
pub use common::{join, scope};
pub use corepool::forkjoin::{DEQUE_CAPACITY, MAX_PARALLELISM, Splittable, WithOffset};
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
    /// Whether the pool's threads have nothing that another thread lacks, such as a hook.
    has_plain_threads: bool,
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

    /// Like [`invoke`](Self::invoke), but on the calling thread, so `work` need not be `Send`. This
    /// saves two hand-offs between threads, which take longer than a short loop does.
    ///
    /// The caller takes the place of an idle worker. If all are busy, the next one that finishes a job
    /// gives way. No hook runs on the caller, and `stats` does not count the call as a task.
    ///
    /// ```
    /// let pool = corepool_std::ForkJoinPool::new(2)?;
    /// let last = std::rc::Rc::new(100_u64);
    /// let sum: u64 = pool.invoke_here(|cx| {
    ///     cx.split_reduce(1..*last + 1, None, |_, piece| piece.sum(), |a, b| a + b)
    /// });
    /// assert_eq!(sum, 5050);
    /// # Ok::<(), corepool_std::BuildError>(())
    /// ```
    ///
    /// # Panics
    ///
    /// If `work` does.
    #[doc(alias = "ForkJoinTask.invoke")]
    #[inline]
    pub fn invoke_here<R>(&self, work: impl FnOnce(&ForkContext) -> R) -> R {
        self.pool.invoke_here(work)
    }

    /// Runs `body` on the calling thread, and waits for the forks that it makes in this pool. It is
    /// `ForkContext::scope` inside [`invoke_here`](Self::invoke_here).
    ///
    /// ```
    /// let mut words = ["fork", "join"].map(String::from);
    /// corepool_std::ForkJoinPool::new(2)?.scope(|scope| {
    ///     words.iter_mut().for_each(|word| drop(scope.fork(|_| word.push('!'))));
    /// });
    /// assert_eq!(words, ["fork!", "join!"]);
    /// # Ok::<(), corepool_std::BuildError>(())
    /// ```
    ///
    /// # Panics
    ///
    /// If `body` does, or a fork whose handle was dropped. All forks end first.
    pub fn scope<'env, R>(
        &self,
        body: impl for<'scope> FnOnce(&'scope ForkScope<'scope, 'env>) -> R,
    ) -> R {
        self.invoke_here(|cx| cx.scope(body))
    }

    /// Runs `work` once on each of [`parallelism`](Self::parallelism) threads, which it starts if it
    /// must. `work` gets the thread's index, and the results are in that order.
    ///
    /// A worker runs its share when it has finished its task and those that it has queued, or while it
    /// waits in a join, a scope, an `invoke`, a broadcast or a handle's `join`, also as the caller of
    /// another pool's `invoke_here`. If a thread cannot be started, another runs
    /// its share. Threads that start later, and callers of `invoke_here`, are not reached. So set up a
    /// thread's own state in `on_thread_start` instead.
    ///
    /// ```
    /// let pool = corepool_std::ForkJoinPool::builder().parallelism(2).thread_name("io").build()?;
    /// let names = pool.broadcast(|_| std::thread::current().name().unwrap().to_owned());
    /// assert_eq!(names, ["io-1", "io-2"]);
    /// # Ok::<(), corepool_std::BuildError>(())
    /// ```
    ///
    /// # Panics
    ///
    /// If `work` does, once it has ended on every thread.
    pub fn broadcast<R: Send>(&self, work: impl Fn(usize) -> R + Sync) -> Vec<R> {
        self.pool.broadcast(work)
    }

    /// Starts the workers that are not running, so that the first call need not. Returns how many it
    /// started. They still end after the keep-alive.
    pub fn prestart(&self) -> usize {
        self.pool.prestart()
    }

    /// Runs `work` for a thread outside the pool: on that thread if it can stand in for an idle worker,
    /// and otherwise on a worker.
    #[inline]
    fn invoke_anywhere<R: Send>(&self, work: impl FnOnce(&ForkContext) -> R + Send) -> R {
        match self.has_plain_threads {
            true => self.pool.invoke_here_if_idle(work),
            false => self.pool.invoke(work),
        }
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
