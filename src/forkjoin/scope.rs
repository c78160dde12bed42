//! A scope: any number of forks that borrow, all of which end before the scope does.
//!
//! Each worker that runs a scope's forks has a *share* in it: a level whose deque holds only that
//! scope's forks. It gives the share up only when that deque is empty. Any other thread that forks
//! puts the fork in the inbox of the scope's first level, under the short lock.
//!
//! # When a scope ends
//!
//! `credits` is a weighted reference count (Bevan, 1987), so most forks touch no shared counter.
//!
//! 1. Each entry in a deque carries one credit, and each share holds at least one.
//! 2. A share takes credits in batches, hands one to each entry that it pushes, and gets it back
//!    from each that it pops. A stolen entry's credit starts the thief's share.
//! 3. Only code that the scope waits for can fork in it, so a count of zero stays zero.
//!
//! Whoever returns the last credit rings the bell of the scope's owner, and touches the scope no more.

use core::cell::Cell;
use core::marker::PhantomData;
use core::ptr::{self, NonNull};

use super::fork::{Fork, ForkHeader};
use super::join::{ForkContext, resume_first};
use super::level::{Level, Subject};
use super::seat::Seat;
use super::team::Crew;
use crate::platform::{Lock, Panic, Platform, abort_on_panic};
use crate::shim::{Acquire, AtomicUsize, Relaxed, Release, SeqCst, fence};
use crate::wait::{Wait, WaitSet};

const CREDIT_BATCH: usize = 256;

/// Makes forks that may borrow anything that outlives the scope. See [`ForkContext::scope`].
///
/// Forks and halves can use it too, from any thread.
pub struct Scope<'scope, 'env: 'scope, P: Platform> {
    shared: Shared<P>,
    /// Invariant in both, as in `std::thread::Scope`.
    lifetimes: PhantomData<(&'scope mut &'scope (), &'env mut &'env ())>,
}

opaque_debug!(Scope<'_, '_, P> where [P: Platform]);

/// A scope without its lifetimes. Its pointers lead to what outlives it.
pub(super) struct Shared<P: Platform> {
    credits: AtomicUsize,
    owner: NonNull<Seat<P>>,
    crew: Option<NonNull<dyn Crew<P>>>,
    /// Set before the scope is shared.
    first_level: Cell<NonNull<Level>>,
    /// The first panic that no handle took. Its lock also makes one thread the inbox's owner.
    panic: Lock<Option<Panic>, P>,
    /// Threads from outside the pool that join a fork.
    outsiders: WaitSet<P, 0>,
}

// SAFETY: a seat, a crew and a level are all `Sync`, and `first_level` is only read by then.
unsafe impl<P: Platform> Sync for Shared<P> {}

/// One worker's part in a scope.
struct Share<'a, P: Platform> {
    scope: NonNull<Shared<P>>,
    level: &'a Level,
    credits: Cell<usize>,
    /// At most this many entries in the level's deque are of forks that this worker has joined.
    husks: Cell<usize>,
    outer: *mut (),
}

impl<P: Platform> Share<'_, P> {
    /// Runs `work` with a share that starts with one credit, then runs the forks left in it, and
    /// returns its credits. `work` must not unwind.
    fn hold<R>(
        cx: &ForkContext<P>,
        scope: NonNull<Shared<P>>,
        level: &Level,
        work: impl FnOnce() -> R,
    ) -> R {
        // Relaxed, throughout: only the seat's holder uses this word.
        let innermost = &cx.seat().share;
        let outer = innermost.load(Relaxed);
        let share = Share { scope, level, credits: Cell::new(1), husks: Cell::new(0), outer };
        innermost.store(ptr::from_ref(&share).cast_mut().cast(), Relaxed);
        let result = work();
        while let Some(fork) = share.pop() {
            // SAFETY: we popped the entry.
            unsafe { ForkHeader::run_entry(fork, cx, || ()) };
        }
        innermost.store(outer, Relaxed);

        // SAFETY: our credits keep the scope alive until we return them.
        let Shared { credits, owner, .. } = unsafe { scope.as_ref() };
        let (owner, ours) = (*owner, share.credits.get());
        // Release: pairs with the owner's load in `scope`, and publishes all that the forks did.
        if credits.fetch_sub(ours, Release) == ours && owner != NonNull::from(cx.seat()) {
            // SAFETY: the seat is in our own pool.
            unsafe { owner.as_ref() }.bell.wake_one();
        }
        result
    }

    #[inline]
    fn push(&self, cx: &ForkContext<P>, fork: NonNull<ForkHeader<P>>) {
        if self.credits.get() == 1 {
            // SAFETY: our credit keeps the scope alive. Relaxed: it also keeps the count above zero.
            unsafe { self.scope.as_ref() }.credits.fetch_add(CREDIT_BATCH, Relaxed);
            self.credits.set(1 + CREDIT_BATCH);
        }
        self.credits.set(self.credits.get() - 1);
        // SAFETY: a share stays on the thread that opened its level.
        unsafe { self.level.forks.push(fork.cast()) };
        // SeqCst: pairs with the fence with which a worker enlists before it sleeps.
        fence(SeqCst);
        cx.announce(Some(self.level));
    }

    #[inline]
    fn pop(&self) -> Option<NonNull<ForkHeader<P>>> {
        // SAFETY: as in `push`.
        let fork = unsafe { self.level.forks.pop() }?;
        self.credits.set(self.credits.get() + 1);
        Some(fork.cast())
    }
}

/// Runs a stolen fork, and the forks that it leaves behind in its scope. Never unwinds.
///
/// # Safety
///
/// The caller has stolen the fork's entry, and works in the pool of its scope.
pub(super) unsafe fn run_stolen<P: Platform>(fork: NonNull<ForkHeader<P>>, cx: &ForkContext<P>) {
    // SAFETY: the entry keeps the fork alive, its credit the scope, and the pool every level.
    unsafe {
        let scope = fork.as_ref().scope;
        cx.in_level(fork.cast(), Some(scope.as_ref().first_level.get().as_ref()), |level| {
            let run = || ForkHeader::run_entry(fork, cx, || level.forget_subject());
            Share::hold(cx, scope, level, run);
        });
    }
}

impl<P: Platform> Shared<P> {
    #[inline]
    fn crew(&self) -> Option<&dyn Crew<P>> {
        // SAFETY: the scope's owner works in that pool for as long as the scope lives.
        self.crew.map(|crew| unsafe { crew.as_ref() })
    }

    /// The innermost share that the thread of `cx` has in this scope, for use in the calling frame.
    #[inline]
    fn share_of<'a>(&self, cx: &'a ForkContext<P>) -> Option<&'a Share<'a, P>> {
        // SAFETY: the list holds only shares that are further up this thread's stack.
        let share_at = |place: *mut ()| unsafe { place.cast::<Share<'a, P>>().as_ref() };
        // Relaxed: only the seat's holder uses this word.
        let mut share = share_at(cx.seat().share.load(Relaxed))?;
        while share.scope != NonNull::from(self) {
            share = share_at(share.outer)?;
        }
        Some(share)
    }

    #[cold]
    fn push_to_inbox(&self, fork: NonNull<ForkHeader<P>>) {
        // Relaxed: by rule 3 the count is above zero, and stays so until the push.
        self.credits.fetch_add(1, Relaxed);
        // SAFETY: the level is open for as long as the scope lives.
        let level = unsafe { self.first_level.get().as_ref() };
        // SAFETY: the lock makes us the inbox's owner.
        self.panic.with(|_| unsafe { level.inbox.push(fork.cast()) });
        // SeqCst: pairs with the fence with which a worker enlists before it sleeps.
        fence(SeqCst);
        if let Some(crew) = self.crew() {
            crew.announce(Some(level));
        }
    }

    /// Takes the entry of `fork` back, if it is the newest in the caller's share.
    #[inline]
    pub(super) fn unfork(&self, cx: &ForkContext<P>, fork: NonNull<ForkHeader<P>>) -> bool {
        self.share_of(cx).is_some_and(|share| {
            // SAFETY: the share is this thread's.
            let has_entry =
                unsafe { share.level.forks.is_newest(fork.cast()) } && share.pop().is_some();
            share.husks.set(share.husks.get() + usize::from(!has_entry));
            has_entry
        })
    }

    /// Frees the newest entries if their forks were joined out of order, so that none pile up.
    #[inline]
    pub(super) fn sweep_husks(&self, cx: &ForkContext<P>) {
        let Some(share) = self.share_of(cx) else { return };
        while share.husks.get() > 0 {
            let Some(fork) = share.pop() else { return share.husks.set(0) };
            // SAFETY: we popped the entry, which keeps the fork alive.
            if !unsafe { fork.as_ref() }.is_claimed() {
                return share.push(cx, fork);
            }
            share.husks.set(share.husks.get() - 1);
            // SAFETY: we popped the entry.
            unsafe { ForkHeader::run_entry(fork, cx, || ()) };
        }
    }

    /// Waits for a fork that another thread runs. A worker of the scope's pool helps meanwhile.
    #[cold]
    pub(super) fn await_fork(
        &self,
        cx: Option<&ForkContext<P>>,
        fork: Subject,
        is_done: &dyn Fn() -> bool,
    ) {
        match (self.crew(), cx) {
            (Some(crew), Some(cx)) if cx.crew().is_some_and(|own| ptr::addr_eq(own, crew)) => {
                abort_on_panic(|| crew.help_until(cx, fork, is_done));
            }
            _ => {
                let waited = self.outsiders.wait_until(&Wait::forever().uncancellable(), is_done);
                waited.expect("nothing ends this wait, and `alloc` gives every waiter a slot");
            }
        }
    }

    #[cold]
    pub(super) fn wake_joiner_of(&self, fork: Subject) {
        self.outsiders.wake_all();
        if let Some(crew) = self.crew() {
            crew.wake_joiner_of(fork);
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
    fn finish(&self, cx: &ForkContext<P>, level: &Level) {
        // Acquire: pairs with each return of credits in `Share::hold`.
        let is_done = || self.credits.load(Acquire) == 0;
        match cx.crew() {
            Some(crew) if !is_done() => crew.help_until(cx, NonNull::from(self).cast(), &is_done),
            Some(_) => {}
            None => {
                while let Some(fork) = level.inbox.steal() {
                    // SAFETY: we stole the entry. With no pool, we alone run entries.
                    unsafe { run_stolen(fork.cast(), cx) };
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
        let (handle, entry) = Fork::new(&self.shared, work);
        ForkContext::with_current(|cx| {
            match cx.and_then(|cx| Some((cx, self.shared.share_of(cx)?))) {
                Some((cx, share)) => share.push(cx, entry),
                None => self.shared.push_to_inbox(entry),
            }
        });
        handle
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
        let seat = self.seat();
        let scope = Scope {
            shared: Shared {
                credits: AtomicUsize::new(1),
                owner: NonNull::from(seat),
                crew: self.crew().map(NonNull::from),
                first_level: Cell::new(NonNull::dangling()),
                panic: Lock::new(None),
                outsiders: WaitSet::new(),
            },
            lifetimes: PhantomData,
        };
        let subject = NonNull::from(&scope.shared).cast();
        let outcome = abort_on_panic(|| {
            self.in_level(subject, seat.levels.owner_of(seat.halves.next_index()), |level| {
                scope.shared.first_level.set(NonNull::from(level));
                let body = || P::catch_panic(|| body(&scope));
                let outcome = Share::hold(self, NonNull::from(&scope.shared), level, body);
                scope.shared.finish(self, level);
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
