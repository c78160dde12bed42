//! The fork/join pool that needs no allocator, no clock and no thread-locals.
//!
//! A [`StaticForkJoinPool`] has `N` worker slots and no threads of its own. A slot is free or taken.
//! `invoke` and `lend` each take a free slot for the calling thread, until they return.

use core::ptr::NonNull;

use spin::Once;

use super::context::{ClaimedCell, ForkContext};
use super::registry::{Registry, UseBarrier};
use crate::platform::{Instant, Launch, Platform, SpawnError, Spawner, Token, TokenFate};
use crate::pool::LendError;
use crate::sync::{AtomicBool, Relaxed};
use crate::wait::{SpinPolicy, Wait};

/// A fork/join pool with `N` worker slots, which can live in a `static`.
///
/// A core takes a slot by calling [`invoke`](Self::invoke) with work of its own, or
/// [`lend`](Self::lend) to help with the work of others. [`prestart`](Self::prestart) has a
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
/// let cores = [(); 3].map(|()| std::thread::spawn(|| POOL.lend()));
///
/// assert_eq!(POOL.invoke(|cx| fib(cx, 20)), 6765);
/// POOL.shutdown();
/// # cores.into_iter().for_each(|core| assert!(core.join().unwrap().is_ok()));
/// ```
#[doc(alias = "ForkJoinPool")]
pub struct StaticForkJoinPool<P: Platform, const N: usize> {
    registry: Registry<P, N>,
    is_shutdown: AtomicBool,
    /// The first `prestart` fills this in. A new pool is then all zero bytes, and takes no flash.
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
        /// A pool whose slots are all free.
        pub const fn new() -> Self {
            const { assert!(N > 0, "a fork/join pool needs at least one worker slot") };
            Self {
                registry: Registry::new(),
                is_shutdown: AtomicBool::new(false),
                launcher: Once::new(),
            }
        }
    }

    /// Runs `work` on the calling core, while the pool's workers steal what it forks.
    ///
    /// If all `N` slots are taken, it runs without help, with a deque on the stack. It may wait for
    /// a stolen job, so do not call it from an interrupt.
    ///
    /// # Panics
    ///
    /// If `work` does.
    pub fn invoke<R>(&self, work: impl FnOnce(&ForkContext<P>) -> R) -> R {
        match self.claim_slot() {
            // SAFETY: the cell is one of our registry's.
            Some(slot) => unsafe { slot.enter(&self.registry, |cx| cx.in_task_frame(work)) },
            None => ForkContext::alone(work),
        }
    }

    /// Lends the calling core to the pool until [`shutdown`](Self::shutdown). It sleeps while there
    /// is nothing to steal.
    ///
    /// # Errors
    ///
    /// At once, if all `N` slots are taken. Leave one for each caller of `invoke`.
    pub fn lend(&self) -> Result<(), LendError> {
        let slot = self.claim_slot().ok_or(LendError)?;
        // SAFETY: the cell is one of our registry's.
        unsafe { slot.enter(&self.registry, |cx| self.steal_until_shutdown(cx)) };
        Ok(())
    }

    /// [`lend`](Self::lend), which returns false instead of an error.
    #[doc(hidden)]
    pub fn run_worker(&self) -> bool {
        self.lend().is_ok()
    }

    /// Has `spawner` start a worker in each of its slots 0 to `N - 2`. That leaves one worker slot
    /// for the caller of [`invoke`](Self::invoke). Call it once.
    ///
    /// # Errors
    ///
    /// If a worker could not be started. Those before it go on working.
    pub fn prestart(&'static self, spawner: &impl Spawner) -> Result<(), SpawnError> {
        let launcher = self.launcher.call_once(|| Launcher { launch: Self::launch, pool: self });
        (0..N - 1).try_for_each(|slot| {
            // SAFETY: the launcher starts with a `Launch` that accepts it, and never changes.
            spawner.spawn(slot, unsafe { Token::from_raw(NonNull::from(launcher).cast()) })
        })
    }

    /// Another name for [`prestart`](Self::prestart).
    #[doc(hidden)]
    pub fn start(&'static self, spawner: &impl Spawner) -> Result<(), SpawnError> {
        self.prestart(spawner)
    }

    /// # Safety
    ///
    /// `launcher` is the pointer of a token that `prestart` made for this type of pool.
    unsafe fn launch(launcher: NonNull<()>, fate: TokenFate) {
        if fate == TokenFate::Run {
            // SAFETY: `prestart` made the token from a `&'static Launcher`.
            let pool = unsafe { launcher.cast::<Launcher<P, N>>().as_ref() }.pool;
            // If every slot is taken, the pool does not need this worker.
            let _lent = pool.lend();
        }
    }

    /// Makes the workers return once there is nothing to steal. `invoke` goes on working without them.
    pub fn shutdown(&self) {
        // Relaxed: the fence in `wake_all` follows it, and pairs with the one with which a worker
        // registers.
        self.is_shutdown.store(true, Relaxed);
        self.registry.idle.wake_all();
    }

    /// Whether [`shutdown`](Self::shutdown) has been called.
    pub fn is_shutdown(&self) -> bool {
        // Relaxed: a worker reads it after the fence with which it registers in `idle`.
        self.is_shutdown.load(Relaxed)
    }

    /// How many closures of joins and forks have been stolen. It wraps at `usize::MAX`.
    #[doc(alias = "getStealCount")]
    pub fn steals(&self) -> usize {
        self.registry.steals()
    }

    fn claim_slot(&self) -> Option<ClaimedCell<'_, P>> {
        self.registry.workers.iter().find_map(|cell| cell.claim())
    }

    fn steal_until_shutdown(&self, cx: &ForkContext<P>) {
        let Self { registry, .. } = self;
        let wait = Wait::for_work(Instant::NEVER, &|| false);
        let attempt = || match registry.steal(&cx.worker, None, UseBarrier::IfNeeded) {
            None => self.is_shutdown().then_some(None),
            stolen => Some(stolen),
        };
        let next =
            || registry.idle.wait_with(SpinPolicy::REPLY, &wait, attempt, || registry.has_work());
        while let Some(stolen) =
            registry.steal(&cx.worker, None, UseBarrier::No).or_else(|| next().ok()?)
        {
            stolen.run(cx);
        }
    }
}
