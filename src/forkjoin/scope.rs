//! The public types of a scope. A [`Scope`] makes any number of forks that may borrow, and a
//! [`Fork`] is the handle of one. Every fork ends before its scope does.

use core::marker::PhantomData;
use core::ptr::NonNull;

use super::context::ForkContext;
use super::frame::Frame;
use super::heap_job::Handle;
use super::join::resume_first;
use super::scope_inbox;
use super::scope_local::{self, ScopeLocal};
use super::scope_state::ScopeState;
use crate::platform::{Platform, abort_on_panic};
use crate::sync::{Acquire, Relaxed};

/// Makes forks that may borrow anything that outlives the scope. See [`ForkContext::scope`].
///
/// Forks and the closures of a `join` can use it too, from any thread.
pub struct Scope<'scope, 'env: 'scope, P: Platform> {
    pub(super) state: ScopeState<P>,
    /// The scope is invariant in both lifetimes, like `std::thread::Scope`.
    lifetimes: PhantomData<(&'scope mut &'scope (), &'env mut &'env ())>,
}

opaque_debug!(Scope<'_, '_, P> where [P: Platform]);

impl<'scope, P: Platform> Scope<'scope, '_, P> {
    /// Offers `work` to the pool, and returns its handle. There can be any number of forks.
    ///
    /// A fork that wants to fork again captures the scope with `move`.
    #[inline]
    pub fn fork<F, T>(&'scope self, work: F) -> Fork<'scope, T, P>
    where
        F: FnOnce(&ForkContext<P>) -> T + Send + 'scope,
        T: Send + 'scope,
    {
        ForkContext::with_worker(|cx| {
            let local = ScopeLocal::find(cx, &self.state);
            let (handle, entry) = Handle::new(&self.state, local.map(|local| &local.arena), work);
            match local {
                Some(local) => local.push_new(entry),
                None => scope_inbox::push(&self.state, entry),
            }
            Fork(handle)
        })
    }
}

/// The handle of a fork, from [`Scope::fork`].
///
/// Dropping it does not stop the fork. The scope still waits for the fork, and resumes its panic.
#[doc(alias = "ForkJoinTask")]
pub struct Fork<'scope, T, P: Platform>(Handle<'scope, T, P>);

// SAFETY: the closure and the result are `Send`, and the job's `state` gives each to one thread.
unsafe impl<T: Send, P: Platform> Send for Fork<'_, T, P> {}
// SAFETY: a shared handle only loads the job's `state`.
unsafe impl<T: Send, P: Platform> Sync for Fork<'_, T, P> {}

opaque_debug!(Fork<'_, T, P> where [T, P: Platform]);

impl<T, P: Platform> Fork<'_, T, P> {
    /// Whether the fork has ended, so that [`join`](Self::join) would return at once.
    #[doc(alias = "isDone")]
    pub fn is_finished(&self) -> bool {
        self.0.is_finished()
    }

    /// Returns the fork's result. If no thread has started the fork, it runs on the calling thread.
    ///
    /// Forks can be joined in any order. While another worker runs this one, the caller runs only
    /// work that this fork waits for. It leaves further forks of the same scope to other threads.
    ///
    /// # Panics
    ///
    /// If the fork did.
    pub fn join(self) -> T {
        let outcome = ForkContext::with_worker(|cx| {
            let local = ScopeLocal::find(cx, self.0.scope());
            if local.is_none() {
                self.0.scope().tombstones.fetch_add(1, Relaxed);
            }
            let outcome = self.0.join(cx, |fork| local?.unfork(fork));
            if let Some(local) = local {
                local.remove_tombstones();
            }
            outcome
        });
        outcome.unwrap_or_else(|panic| P::resume_panic(panic))
    }

    /// Drops the closure and returns true, if no thread has started it. Otherwise returns false.
    #[doc(alias = "tryUnfork")]
    pub fn cancel(self) -> bool {
        let scope = self.0.scope();
        let Some(dropped) = self.0.cancel() else { return false };
        ForkContext::with_worker(|cx| {
            if let Some(local) = ScopeLocal::find(cx, scope) {
                local.count_tombstone();
                local.remove_tombstones();
            } else {
                scope.tombstones.fetch_add(1, Relaxed);
            }
        });
        dropped.map_or_else(|panic| P::resume_panic(panic), |()| true)
    }
}

impl<P: Platform> ForkContext<P> {
    /// Runs `body`, and then waits for every fork that was made in its scope.
    ///
    /// ```
    /// use corepool::forkjoin::StaticForkJoinPool;
    ///
    /// let words = ["fork", "and", "join"];
    /// let letters: usize = StaticForkJoinPool::<corepool_std::Std, 2>::new().invoke(|cx| {
    ///     cx.scope(|scope| {
    ///         let forks = words.each_ref().map(|word| scope.fork(move |_| word.len()));
    ///         forks.into_iter().map(|fork| fork.join()).sum()
    ///     })
    /// });
    /// assert_eq!(letters, 11);
    /// ```
    ///
    /// A fork cannot borrow what ends before the scope:
    ///
    /// ```compile_fail,E0373
    /// # let pool = corepool::forkjoin::StaticForkJoinPool::<corepool_std::Std, 2>::new();
    /// pool.invoke(|cx| {
    ///     cx.scope(|scope| {
    ///         let local = 1;
    ///         scope.fork(|_| local + 1);
    ///     })
    /// });
    /// ```
    ///
    /// # Panics
    ///
    /// If `body` does, or a fork whose handle was dropped. All forks end first.
    pub fn scope<'env, F, R>(&self, body: F) -> R
    where
        F: for<'scope> FnOnce(&'scope Scope<'scope, 'env, P>) -> R,
    {
        let scope = Scope { state: ScopeState::new(self), lifetimes: PhantomData };
        let run = |frame: &Frame| {
            let state = NonNull::from(&scope.state);
            let body = |_: &ScopeLocal<'_, P>| P::catch_panic(|| body(&scope));
            // SAFETY: we own the scope, `frame` is new, and the scope's first unit of weight is ours.
            let (outcome, weight) = unsafe { ScopeLocal::enter(self, state, frame, body) };
            // SAFETY: we own the scope, and `enter` has left us this weight.
            unsafe { scope_local::release_weight(self, state, weight) };
            self.wait_for_forks(&scope.state);
            outcome
        };
        // A scope needs more stack than a join does, and programs nest them as deeply.
        let outcome = abort_on_panic(|| P::with_stack(|| scope.state.open(self, run)));
        match (outcome, scope.state.panic.with(Option::take)) {
            (Ok(result), None) => result,
            (Ok(result), Some(panic)) => resume_first::<P, _>(panic, || Ok(result)),
            (Err(panic), other) => resume_first::<P, _>(panic, || other.map_or(Ok(()), Err)),
        }
    }

    /// Waits, as the owner of `scope`, until every fork has ended.
    fn wait_for_forks(&self, scope: &ScopeState<P>) {
        // Acquire: pairs with each subtraction from `weight` in `release_weight`.
        let is_done = || scope.weight.load(Acquire) == 0;
        match self.registry() {
            Some(_) if is_done() => {}
            Some(registry) => registry.help_until(self, NonNull::from(scope).cast(), &is_done),
            // With no pool there are no thieves, so we run what other threads have forked.
            None => {
                while let Some(item) = scope.root_frame().inbox.steal() {
                    // SAFETY: the steal removed the item from a frame of our own.
                    unsafe { scope_local::run_stolen(self, item, scope.root_frame()) };
                }
            }
        }
    }
}
