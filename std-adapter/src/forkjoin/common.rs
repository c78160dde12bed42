//! The pool that a whole program shares, and the calls that need no pool named.

use std::ptr;
use std::sync::atomic::AtomicPtr;
use std::sync::atomic::Ordering::{AcqRel, Acquire};

use corepool::raw::{ForkJoinSettings, Hooks};

use super::{ForkContext, ForkJoinBuilder, ForkJoinPool, ForkScope};
use crate::BuildError;
use crate::threads::ThreadSettings;

/// Null, or a leaked box. Only the child of a `fork()` replaces one box with another.
static COMMON: AtomicPtr<Common> = AtomicPtr::new(ptr::null_mut());

/// The common pool, and what is needed to build it again.
struct Common {
    pool: ForkJoinPool,
    settings: ForkJoinSettings,
    threads: ThreadSettings,
    hooks: Hooks,
}

impl Common {
    #[inline]
    fn get() -> Option<&'static Self> {
        // Acquire: pairs with the CAS in `install`.
        // SAFETY: an installed box is never freed.
        unsafe { COMMON.load(Acquire).as_ref() }
    }

    fn new(
        settings: ForkJoinSettings,
        threads: ThreadSettings,
        hooks: Hooks,
    ) -> Result<Self, BuildError> {
        let builder = ForkJoinBuilder { settings, threads: threads.clone(), hooks: hooks.clone() };
        Ok(Self { pool: builder.build()?, settings, threads, hooks })
    }

    /// Makes this the common pool in place of `old`, unless another thread has replaced that.
    fn install(self, old: Option<&Self>) -> bool {
        let old = old.map_or(ptr::null(), ptr::from_ref).cast_mut();
        let new = Box::into_raw(Box::new(self));
        // AcqRel and Acquire: publish our pool to `get`, or receive the other thread's.
        let is_installed = COMMON.compare_exchange(old, new, AcqRel, Acquire).is_ok();
        if !is_installed {
            // SAFETY: no other thread has seen this box.
            drop(unsafe { Box::from_raw(new) });
        }
        is_installed
    }

    /// Builds the first common pool, or the successor of one that was inherited through `fork()`.
    #[cold]
    fn replace(old: Option<&Self>) -> &'static Self {
        let new = match old {
            Some(old) => Self::new(old.settings, old.threads.clone(), old.hooks.clone()),
            None => ForkJoinPool::builder().into_common(),
        };
        new.expect("these settings are in range").install(old);
        Self::get().expect("this thread or another has installed a pool")
    }
}

impl ForkJoinPool {
    /// The pool that the free [`join`] uses outside any other. It has one worker a CPU, unless
    /// [`ForkJoinBuilder::build_common`] was called first.
    ///
    /// It ignores `shutdown` and `shutdown_now`, and never terminates. Its threads do not keep the
    /// program alive, so call [`await_idle`](Self::await_idle) if tasks must finish before exit.
    ///
    /// The child of a `fork()` gets a new one, with the same settings.
    #[doc(alias = "commonPool")]
    pub fn common() -> &'static Self {
        match Common::get() {
            // Only a `fork()` can shut the common pool down.
            Some(common) if !common.pool.is_shutdown() => &common.pool,
            old => &Common::replace(old).pool,
        }
    }
}

impl ForkJoinBuilder {
    /// Makes these the settings of [`ForkJoinPool::common`].
    ///
    /// ```
    /// use corepool_std::ForkJoinPool;
    ///
    /// ForkJoinPool::builder().parallelism(3).build_common()?;
    /// assert_eq!(ForkJoinPool::common().parallelism(), 3);
    /// assert!(ForkJoinPool::builder().build_common().is_err());
    /// # Ok::<(), corepool_std::BuildError>(())
    /// ```
    ///
    /// # Errors
    ///
    /// If a setting is out of range, or the common pool exists already.
    #[doc(alias = "build_global")]
    pub fn build_common(self) -> Result<&'static ForkJoinPool, BuildError> {
        let too_late = "the common pool exists already; configure it before its first use";
        match self.into_common()?.install(None) {
            true => Ok(ForkJoinPool::common()),
            false => Err(BuildError::new("build_common", too_late)),
        }
    }

    fn into_common(mut self) -> Result<Common, BuildError> {
        (self.settings.is_common, self.threads.is_common) = (true, true);
        self.threads.name.get_or_insert_with(|| "common-pool".to_owned());
        Common::new(self.settings, self.threads, self.hooks)
    }
}

/// Runs `work` on the calling worker, or else in the common pool.
pub(super) fn in_some_pool<R: Send>(work: impl FnOnce(&ForkContext) -> R + Send) -> R {
    ForkContext::with_current(|cx| match cx {
        Some(cx) => work(cx),
        None => ForkJoinPool::common().invoke_anywhere(work),
    })
}

/// Runs both closures, on two workers if one is free, and returns both results.
///
/// It uses the [`ForkJoinPool`] that the caller works in, or else the common pool.
/// `ForkContext::join` is the same without the look-up.
///
/// A caller outside any pool takes part, in the place of an idle worker. It only waits if all workers
/// are busy, or if the common pool has a hook, a stack size or a thread factory.
///
/// ```
/// let (mut left, mut right) = ([3, 1, 2], [9, 8, 7]);
/// corepool_std::join(|| left.sort(), || right.sort());
/// assert_eq!((left, right), ([1, 2, 3], [7, 8, 9]));
/// ```
///
/// # Panics
///
/// If either closure does, once both have ended.
#[inline(always)]
pub fn join<A, B, RA, RB>(first: A, second: B) -> (RA, RB)
where
    A: FnOnce() -> RA + Send,
    B: FnOnce() -> RB + Send,
    RA: Send,
    RB: Send,
{
    ForkContext::with_current(
        #[inline(always)]
        |cx| match cx {
            Some(cx) => cx.join(|_| first(), |_| second()),
            None => join_in_common_pool(first, second),
        },
    )
}

#[cold]
#[inline(never)]
fn join_in_common_pool<RA: Send, RB: Send>(
    first: impl FnOnce() -> RA + Send,
    second: impl FnOnce() -> RB + Send,
) -> (RA, RB) {
    ForkJoinPool::common().invoke_anywhere(|cx| cx.join(|_| first(), |_| second()))
}

/// `ForkContext::scope` in the [`ForkJoinPool`] that the caller works in, or else the common pool.
///
/// ```
/// let mut squares = [0; 4];
/// corepool_std::scope(|scope| {
///     for (n, square) in squares.iter_mut().enumerate() {
///         scope.fork(move |_| *square = n * n);
///     }
/// });
/// assert_eq!(squares, [0, 1, 4, 9]);
/// ```
///
/// # Panics
///
/// If `body` does, or a fork whose handle was dropped. All forks end first.
pub fn scope<'env, F, R>(body: F) -> R
where
    F: for<'scope> FnOnce(&'scope ForkScope<'scope, 'env>) -> R + Send,
    R: Send,
{
    in_some_pool(|cx| cx.scope(body))
}
