//! The fork/join pool that allocates: its settings, and the calls that enter it.

use alloc::format;
use alloc::sync::Arc;
use core::time::Duration;

use super::context::ForkContext;
use super::pool_state::{ForkJoinKind, SharedQueue};
use crate::platform::{Cancellation, Context, Platform, Spawner};
use crate::pool::alloc_pool::{Hooks, PoolOwner, PoolQueue, owned_pool};
use crate::pool::{AllocStorage, BuildError, Settings};
use crate::task::{self, TaskError};

/// The largest parallelism, and the most spare threads.
pub const MAX_PARALLELISM: usize = if usize::BITS >= 64 { 32_767 } else { 16_383 };

/// A fork/join pool for any platform with an allocator and thread-locals. `corepool-std` wraps it.
///
/// Without thread-locals it still runs every task, but no `invoke` is shared among its workers. Use
/// a [`StaticForkJoinPool`](super::StaticForkJoinPool) there.
pub struct ForkJoinPool<P: Platform> {
    kind: Arc<ForkJoinKind<P>>,
    owner: PoolOwner<P>,
}

owned_pool!(ForkJoinPool);

/// A fork/join pool's sizes and modes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct ForkJoinSettings {
    /// How many workers run at once.
    pub parallelism: usize,
    /// How many more threads may replace workers that are blocked.
    pub max_spare_threads: usize,
    /// How long a worker may be idle.
    pub keep_alive: Duration,
    /// Whether a worker runs the tasks that it has submitted oldest first.
    pub fifo: bool,
    /// Whether the pool may use [`Platform::barrier`]. Without it every join fences.
    pub process_barrier: bool,
    /// Whether the pool ignores `shutdown` and `shutdown_now`, as one that a whole program shares does.
    pub is_common: bool,
    /// Whether the statistics tell how long tasks wait and run.
    pub measure_times: bool,
}

impl ForkJoinSettings {
    /// This parallelism, 256 spare threads, and a keep-alive of 60 seconds.
    pub const fn new(parallelism: usize) -> Self {
        let keep_alive = Duration::from_secs(60);
        Self {
            parallelism,
            max_spare_threads: 256,
            keep_alive,
            fifo: false,
            process_barrier: true,
            is_common: false,
            measure_times: false,
        }
    }

    fn check(&self) -> Result<(), BuildError> {
        let too_many = |count| format!("{count} is above the limit; use at most {MAX_PARALLELISM}");
        Err(if self.parallelism == 0 {
            BuildError::new("parallelism", "0 would run nothing; use at least 1")
        } else if self.parallelism > MAX_PARALLELISM {
            BuildError::new("parallelism", too_many(self.parallelism))
        } else if self.max_spare_threads > MAX_PARALLELISM {
            BuildError::new("max_spare_threads", too_many(self.max_spare_threads))
        } else if self.keep_alive.is_zero() {
            BuildError::new(
                "keep_alive",
                "zero would start a thread for each fork; use a longer time",
            )
        } else {
            return Ok(());
        })
    }
}

impl<P: Platform> ForkJoinPool<P> {
    /// A fork/join pool with no workers yet.
    ///
    /// # Errors
    ///
    /// If a setting is out of range.
    pub fn new(
        settings: ForkJoinSettings,
        hooks: Hooks,
        spawner: impl Spawner + Send + 'static,
    ) -> Result<Self, BuildError> {
        settings.check()?;
        // The first call sets the barrier up. That is quickest before there are threads.
        let _ = settings.process_barrier && P::has_barrier();
        let mut sizes = Settings::new(0, settings.parallelism + settings.max_spare_threads);
        sizes.keep_alive = settings.keep_alive;
        sizes.measure_times = settings.measure_times;
        let shared = Arc::new(SharedQueue::new());
        let queue = PoolQueue::shared(Arc::clone(&shared));
        let kind = AllocStorage::build(sizes, queue, hooks, spawner, |engine| {
            ForkJoinKind::new(
                engine,
                shared,
                settings.parallelism,
                settings.fifo,
                settings.process_barrier,
            )
        });
        let mut owner = PoolOwner::new(Arc::clone(&kind));
        owner.ignores_shutdown = settings.is_common;
        Ok(Self { kind, owner })
    }

    /// How many workers run at once.
    pub fn parallelism(&self) -> usize {
        self.kind.parallelism
    }

    /// Runs `work` on a worker, and waits for its result.
    ///
    /// It runs on the caller if that is a worker of this pool, or if the pool is shut down or cannot
    /// start a thread.
    ///
    /// # Panics
    ///
    /// If `work` does.
    pub fn invoke<R: Send>(&self, work: impl FnOnce(&ForkContext<P>) -> R + Send) -> R {
        match ForkContext::with_worker(|cx| cx.is_some_and(|cx| cx.works_in(&*self.kind))) {
            true => on_this_worker(work),
            false => {
                Cancellation::with_current::<P, R>(|ours| self.invoke_from_outside(ours, work))
            }
        }
    }

    fn invoke_from_outside<R: Send>(
        &self,
        cancellation: &Cancellation<'_>,
        work: impl FnOnce(&ForkContext<P>) -> R + Send,
    ) -> R {
        // The task only borrows the closure, which is thus still here if the task never runs.
        let mut unstarted = Some(work);
        let task = || {
            let work = unstarted.take()?;
            Some(Context::as_task::<P, R>(Some(cancellation), || on_this_worker(work)))
        };
        // SAFETY: the job is never handed out, nothing unwinds before the join, and the join returns
        // only once the task has been run or dropped.
        let outcome = crate::platform::abort_on_panic(|| unsafe {
            let (job, handle) = task::new_borrowing(task, self.kind.engine.pool_id());
            drop(self.kind.submit(job));
            handle.join()
        });
        match (outcome, unstarted) {
            (Ok(Some(result)), _) => result,
            (Err(TaskError::Panicked(panic)), _) => P::resume_panic(panic),
            (_, work) => ForkContext::alone(work.expect("a task that never ran left its closure")),
        }
    }
}

/// Runs `work` with the calling worker's context, or alone on a platform without thread-locals.
fn on_this_worker<P: Platform, R>(work: impl FnOnce(&ForkContext<P>) -> R) -> R {
    ForkContext::with_current(|cx| match cx {
        Some(cx) => work(cx),
        None => ForkContext::alone(work),
    })
}

/// Runs `block`, which may sleep. If the caller works in a fork/join pool, a spare thread takes its
/// place meanwhile.
pub fn managed_block<P: Platform, R>(block: impl FnOnce() -> R) -> R {
    let (mut block, mut result) = (Some(block), None);
    let mut sleep = || result = block.take().map(|block| block());
    Context::with::<P, _>(|context| match context.pool() {
        Some(pool) => pool.while_blocked(&mut sleep),
        None => sleep(),
    });
    result.expect("a pool calls the closure that blocks")
}
