//! The fork/join pool that needs no allocator, no clock and no thread-locals.

use core::ptr::NonNull;

use spin::Once;

use super::join::ForkContext;
use super::registry::{Force, Registry};
use super::worker::WorkerState;
use crate::platform::{Instant, Launch, Platform, SpawnError, Spawner, Token, TokenFate};
use crate::sync::{Acquire, AtomicBool, Relaxed, Release};
use crate::wait::{SpinPolicy, Wait};

/// A fork/join pool of `N` seats that can live in a `static`.
///
/// A core takes a seat by calling [`invoke`](Self::invoke) with work of its own, or
/// [`run_worker`](Self::run_worker) to help with the work of others. [`start`](Self::start) has a
/// [`Spawner`] supply the helpers instead. With no helper, `invoke` does everything itself.
///
/// ```
/// use corepool::forkjoin::{ForkContext, StaticForkJoinPool};
/// # use corepool_std::Std as Chip;
///
/// static POOL: StaticForkJoinPool<Chip, 4> = StaticForkJoinPool::new();
///
/// fn fib(cx: &ForkContext<Chip>, n: u32) -> u32 {
///     if n < 2 {
///         return n;
///     }
///     let (a, b) = cx.join(|cx| fib(cx, n - 1), |cx| fib(cx, n - 2));
///     a + b
/// }
///
/// // On a chip, this is what each of the other three cores runs.
/// let cores = [(); 3].map(|()| std::thread::spawn(|| POOL.run_worker()));
///
/// assert_eq!(POOL.invoke(|cx| fib(cx, 20)), 6765);
/// POOL.shutdown();
/// # cores.into_iter().for_each(|core| assert!(core.join().unwrap()));
/// ```
#[doc(alias = "ForkJoinPool")]
pub struct StaticForkJoinPool<P: Platform, const N: usize> {
    registry: Registry<P, N>,
    is_taken: [AtomicBool; N],
    is_shutdown: AtomicBool,
    /// Filled in by the first `start`, so that a new pool is all zero.
    launcher: Once<Launcher<P, N>>,
}

/// What the pool's tokens point to.
#[repr(C)]
struct Launcher<P: Platform, const N: usize> {
    launch: Launch,
    pool: &'static StaticForkJoinPool<P, N>,
}

opaque_debug!(StaticForkJoinPool<P, N> where [P: Platform, const N: usize]);

impl<P: Platform, const N: usize> Default for StaticForkJoinPool<P, N> {
    fn default() -> Self {
        Self::new()
    }
}

impl<P: Platform, const N: usize> StaticForkJoinPool<P, N> {
    const_fn! {
        /// A pool with every seat free.
        pub const fn new() -> Self {
            const { assert!(N > 0, "a fork/join pool needs at least one seat") };
            Self {
                registry: Registry::new(),
                is_taken: array_of![AtomicBool::new(false); N],
                is_shutdown: AtomicBool::new(false),
                launcher: Once::new(),
            }
        }
    }

    /// Runs `work` on the calling core, while the pool's workers steal what it forks.
    ///
    /// If all `N` seats are taken, it runs without help, with a deque on the stack. It may wait for
    /// a stolen half, so do not call it from an interrupt.
    ///
    /// # Panics
    ///
    /// If `work` does.
    pub fn invoke<R>(&self, work: impl FnOnce(&ForkContext<P>) -> R) -> R {
        match self.claim_worker() {
            Some(taken) => taken.hold(work),
            None => ForkContext::alone(work),
        }
    }

    /// Lends the calling core to the pool until [`shutdown`](Self::shutdown). It sleeps while there
    /// is nothing to steal.
    ///
    /// Returns false at once if all `N` seats are taken. Leave one for each caller of `invoke`.
    pub fn run_worker(&self) -> bool {
        self.claim_worker().map(|taken| taken.hold(|cx| self.steal_until_shutdown(cx))).is_some()
    }

    /// Has `spawner` start a worker for every seat but one, in slots 0 to `N - 2`. The last seat is
    /// for the caller of [`invoke`](Self::invoke). Call it once.
    ///
    /// # Errors
    ///
    /// If a worker could not be started. Those before it go on working.
    pub fn start(&'static self, spawner: &impl Spawner) -> Result<(), SpawnError> {
        let launcher = self.launcher.call_once(|| Launcher { launch: Self::launch, pool: self });
        (0..N - 1).try_for_each(|slot| {
            // SAFETY: the launcher starts with a `Launch` that accepts it, and never changes.
            spawner.spawn(slot, unsafe { Token::from_raw(NonNull::from(launcher).cast()) })
        })
    }

    unsafe fn launch(launcher: NonNull<()>, fate: TokenFate) {
        if fate == TokenFate::Run {
            // SAFETY: `start` made the token from a `&'static Launcher`.
            unsafe { launcher.cast::<Launcher<P, N>>().as_ref() }.pool.run_worker();
        }
    }

    /// Lets the workers go once there is nothing to steal. `invoke` goes on working without them.
    pub fn shutdown(&self) {
        // Relaxed: ordered by the fence in `wake_all`.
        self.is_shutdown.store(true, Relaxed);
        self.registry.idle.wake_all();
    }

    /// Whether [`shutdown`](Self::shutdown) has been called.
    pub fn is_shutdown(&self) -> bool {
        // Relaxed: a worker reads it after the fence with which it enlists.
        self.is_shutdown.load(Relaxed)
    }

    /// How many halves and forks have been stolen. It wraps at `usize::MAX`.
    #[doc(alias = "getStealCount")]
    pub fn steals(&self) -> usize {
        self.registry.steals()
    }

    fn claim_worker(&self) -> Option<ClaimedWorker<'_, P, N>> {
        // Acquire: pairs with the store in the last holder's `ClaimedWorker::drop`.
        let mut workers = self.registry.workers.iter().zip(&self.is_taken);
        let (worker, is_taken) = workers.find(|(_, is_taken)| !is_taken.swap(true, Acquire))?;
        Some(ClaimedWorker { pool: self, worker, is_taken })
    }

    fn steal_until_shutdown(&self, cx: &ForkContext<P>) {
        let Self { registry, .. } = self;
        let wait = Wait::for_work(Instant::NEVER, &|| false);
        let attempt = || match registry.steal(cx.worker(), None, Force::IfNeeded) {
            None => self.is_shutdown().then_some(None),
            stolen => Some(stolen),
        };
        let next =
            || registry.idle.wait_with(SpinPolicy::REPLY, &wait, attempt, || registry.has_work());
        while let Some(stolen) =
            registry.steal(cx.worker(), None, Force::No).or_else(|| next().ok()?)
        {
            stolen.run(cx, None);
        }
    }
}

struct ClaimedWorker<'a, P: Platform, const N: usize> {
    pool: &'a StaticForkJoinPool<P, N>,
    worker: &'a WorkerState<P>,
    is_taken: &'a AtomicBool,
}

impl<P: Platform, const N: usize> ClaimedWorker<'_, P, N> {
    fn hold<R>(self, work: impl FnOnce(&ForkContext<P>) -> R) -> R {
        // SAFETY: `is_taken` made the seat ours, and it is in this team.
        unsafe { ForkContext::hold(self.worker, Some(&self.pool.registry), work) }
    }
}

impl<P: Platform, const N: usize> Drop for ClaimedWorker<'_, P, N> {
    fn drop(&mut self) {
        // Release: pairs with the swap in `claim_worker`.
        self.is_taken.store(false, Release);
    }
}
