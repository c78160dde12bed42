//! A scope: any number of forks that borrow, all of which end before the scope does.
//!
//! The workers that run them each hold a `ScopeLocal`, whose module says when the scope ends.

use core::cell::Cell;
use core::marker::PhantomData;
use core::ptr::NonNull;

use super::fork::{Fork, HeapJobHeader};
use super::frame::{Frame, TaskId};
use super::join::{ForkContext, resume_first};
use super::registry::DynRegistry;
use super::scope_local::{self, ScopeLocal};
use super::worker::WorkerState;
use crate::platform::{Lock, Panic, Platform, abort_on_panic};
use crate::sync::{Acquire, AtomicUsize, Padded, Relaxed, SeqCst, fence};
use crate::wait::{Wait, WaitSet};

/// Makes forks that may borrow anything that outlives the scope. See [`ForkContext::scope`].
///
/// Forks and halves can use it too, from any thread.
pub struct Scope<'scope, 'env: 'scope, P: Platform> {
    shared: ScopeState<P>,
    /// Invariant in both, as in `std::thread::Scope`.
    lifetimes: PhantomData<(&'scope mut &'scope (), &'env mut &'env ())>,
}

opaque_debug!(Scope<'_, '_, P> where [P: Platform]);

/// A scope without its lifetimes. Its pointers lead to what outlives it.
pub(super) struct ScopeState<P: Platform> {
    /// Padded, since thieves write it and it lies in the owner's stack.
    pub(super) weight: Padded<AtomicUsize>,
    pub(super) owner: NonNull<WorkerState<P>>,
    registry: Option<NonNull<dyn DynRegistry<P>>>,
    /// Set before the scope is shared.
    root_frame: Cell<NonNull<Frame>>,
    /// The first panic that no handle took. Its lock also makes one thread the inbox's owner.
    panic: Lock<Option<Panic>, P>,
    /// Threads from outside the pool that join a fork.
    external_joiners: WaitSet<P, 0>,
}

// SAFETY: a seat, a crew and a level are all `Sync`, and `root_frame` is only read by then.
unsafe impl<P: Platform> Sync for ScopeState<P> {}

impl<P: Platform> ScopeState<P> {
    #[inline]
    fn registry(&self) -> Option<&dyn DynRegistry<P>> {
        // SAFETY: the scope's owner works in that pool for as long as the scope lives.
        self.registry.map(|registry| unsafe { registry.as_ref() })
    }

    #[inline]
    pub(super) fn root_frame(&self) -> &Frame {
        // SAFETY: the level is open for as long as the scope lives.
        unsafe { self.root_frame.get().as_ref() }
    }

    #[cold]
    fn push_to_inbox(&self, fork: NonNull<HeapJobHeader<P>>) {
        // Relaxed: the scope waits for our caller, so the count stays above zero.
        self.weight.fetch_add(1, Relaxed);
        let frame = self.root_frame();
        // SAFETY: the lock makes us the inbox's owner.
        self.panic.with(|_| unsafe { frame.inbox.push(fork.cast()) });
        // SeqCst: pairs with the fence with which a worker enlists before it sleeps. If weaker, we
        // could miss that worker while it misses the fork, and the fork would wait beside a
        // sleeper.
        fence(SeqCst);
        if let Some(registry) = self.registry() {
            registry.announce(Some(frame));
        }
    }

    /// Waits for a fork that another thread runs. A worker of the scope's pool helps meanwhile.
    #[cold]
    pub(super) fn wait_for_fork(
        &self,
        cx: Option<&ForkContext<P>>,
        fork: TaskId,
        is_done: &dyn Fn() -> bool,
    ) {
        match (self.registry(), cx) {
            (Some(registry), Some(cx)) if cx.works_in(registry) => {
                abort_on_panic(|| registry.help_until(cx, fork, is_done));
            }
            _ => {
                let waited =
                    self.external_joiners.wait_until(&Wait::forever().uncancellable(), is_done);
                waited.expect("nothing ends this wait, and `alloc` gives every waiter a slot");
            }
        }
    }

    #[cold]
    pub(super) fn wake_joiner_of(&self, fork: TaskId) {
        self.external_joiners.wake_all();
        if let Some(registry) = self.registry() {
            registry.wake_joiner_of(fork);
        }
    }

    #[cold]
    pub(super) fn keep_panic(&self, panic: Panic) {
        let mut panic = Some(panic);
        self.panic.with(|first| {
            if first.is_none() {
                *first = panic.take();
            }
        });
        if let Some(later) = panic {
            later.dispose::<P>();
        }
    }

    /// Waits, as the scope's owner, until every fork has ended.
    fn finish(&self, cx: &ForkContext<P>, frame: &Frame) {
        // Acquire: pairs with each return of credits in `ScopeLocal::hold`.
        let is_done = || self.weight.load(Acquire) == 0;
        match cx.registry() {
            Some(registry) if !is_done() => {
                registry.help_until(cx, NonNull::from(self).cast(), &is_done)
            }
            Some(_) => {}
            None => {
                while let Some(fork) = frame.inbox.steal() {
                    // SAFETY: we stole the entry. With no pool, we alone run entries.
                    unsafe { scope_local::run_stolen(cx, fork.cast(), frame, None) };
                }
            }
        }
    }
}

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
        ForkContext::with_current(|cx| {
            let scope_local = cx.and_then(|cx| ScopeLocal::find(cx, &self.shared));
            let (handle, entry) =
                Fork::new(&self.shared, scope_local.map(|scope_local| &scope_local.arena), work);
            match cx.zip(scope_local) {
                Some((cx, scope_local)) => scope_local.push(cx, entry),
                None => self.shared.push_to_inbox(entry),
            }
            handle
        })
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
        let worker = self.worker();
        let scope = Scope {
            shared: ScopeState {
                weight: Padded::new(AtomicUsize::new(1)),
                owner: NonNull::from(worker),
                registry: self.registry().map(NonNull::from),
                root_frame: Cell::new(NonNull::dangling()),
                panic: Lock::new(None),
                external_joiners: WaitSet::new(),
            },
            lifetimes: PhantomData,
        };
        let task = NonNull::from(&scope.shared).cast();
        let outcome = abort_on_panic(|| {
            self.in_frame(task, worker.frames.frame_of(worker.stack_jobs.next_index()), |frame| {
                scope.shared.root_frame.set(NonNull::from(frame));
                let body = |_: &ScopeLocal<'_, P>| P::catch_panic(|| body(&scope));
                let outcome = ScopeLocal::hold(self, NonNull::from(&scope.shared), frame, body);
                scope.shared.finish(self, frame);
                outcome
            })
        });
        match (outcome, scope.shared.panic.with(Option::take)) {
            (Ok(result), None) => result,
            (Ok(result), Some(panic)) => resume_first::<P, _>(panic, || Ok(result)),
            (Err(panic), other) => resume_first::<P, _>(panic, || other.map_or(Ok(()), Err)),
        }
    }
}
