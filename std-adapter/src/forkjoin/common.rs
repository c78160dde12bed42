//! The pool that a whole program shares, and the calls that need no pool named.

use std::sync::OnceLock;

use super::{ForkContext, ForkJoinBuilder, ForkJoinPool, ForkScope};
use crate::BuildError;

static COMMON: OnceLock<ForkJoinPool> = OnceLock::new();

impl ForkJoinPool {
    /// The pool that the free [`join`] uses outside any other. It has one worker a CPU, unless
    /// [`ForkJoinBuilder::build_common`] was called first.
    ///
    /// It ignores `shutdown` and `shutdown_now`, and never terminates. Its threads do not keep the
    /// program alive, so call [`await_idle`](Self::await_idle) if tasks must finish before exit.
    #[doc(alias = "commonPool")]
    pub fn common() -> &'static Self {
        COMMON.get_or_init(|| Self::builder().into_common().expect("the defaults are in range"))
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
        COMMON.set(self.into_common()?).map_err(|_| BuildError::new("build_common", too_late))?;
        Ok(ForkJoinPool::common())
    }

    fn into_common(mut self) -> Result<ForkJoinPool, BuildError> {
        (self.settings.is_common, self.threads.is_common) = (true, true);
        self.threads.name.get_or_insert_with(|| "common-pool".to_owned());
        self.build()
    }
}

/// Runs `work` on the calling worker, or else in the common pool.
pub(super) fn in_some_pool<R: Send>(work: impl FnOnce(&ForkContext) -> R + Send) -> R {
    ForkContext::with_current(|cx| match cx {
        Some(cx) => work(cx),
        None => ForkJoinPool::common().invoke(work),
    })
}

/// Runs both closures, on two workers if one is free, and returns both results.
///
/// It uses the [`ForkJoinPool`] that the caller works in, or else the common pool.
/// `ForkContext::join` is the same without the look-up.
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
    ForkJoinPool::common().invoke(|cx| cx.join(|_| first(), |_| second()))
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
