//! [`Pool`]: one corepool pool, and how a call enters it.
//!
//! A thread is a *member* of a pool if the pool started or adopted it, and then it has a *slot* there.
//! A caller of the global pool is also a member for as long as it takes part. A member is *inside* the
//! pool while it has a `ForkContext` of that pool. An adopted thread is inside only during a call, and a
//! started one is not inside during its handlers.

use std::cell::Cell;
use std::ptr;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use corepool::raw::ForkJoinPool;
use corepool_std::{ForkContext, LinkedBlockingQueue, Std};

use crate::handlers::Handlers;

thread_local! {
    /// The pool that this thread is a member of, or null.
    static POOL: Cell<*const Pool> = const { Cell::new(ptr::null()) };
    static SLOT: Cell<Option<usize>> = const { Cell::new(None) };
}

/// Whether a call of [`yield_now`](crate::yield_now) or [`yield_local`](crate::yield_local) ran a job.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Yield {
    /// It ran one.
    Executed,
    /// It found none.
    Idle,
}

/// Jobs that run oldest first. For each, the pool has one job that takes the oldest from here.
pub(crate) struct Fifo<T>(LinkedBlockingQueue<T>);

impl<T: Send> Fifo<T> {
    pub(crate) fn new() -> Self {
        Self(LinkedBlockingQueue::new())
    }

    pub(crate) fn push(&self, job: T) {
        assert!(self.0.offer(job).is_ok(), "the queue has no bound, and is never closed");
    }

    pub(crate) fn pop(&self) -> T {
        self.0.poll().expect("each pop follows its own push")
    }
}

pub(crate) struct Pool {
    pub(crate) core: ForkJoinPool<Std>,
    pub(crate) handlers: Arc<Handlers>,
    /// Whether the pool's threads have nothing that a caller lacks, so that it may take part. Relaxed:
    /// a call that is not ordered after a broadcast cannot rely on that broadcast.
    pub(crate) has_plain_threads: AtomicBool,
    pub(crate) fifo: Arc<Fifo<Box<dyn FnOnce() + Send>>>,
}

/// Ends the calling thread's membership when it is dropped.
pub(crate) struct Membership(*const Pool, Option<usize>);

impl Drop for Membership {
    #[inline]
    fn drop(&mut self) {
        POOL.set(self.0);
        SLOT.set(self.1);
    }
}

impl Pool {
    /// Lends `work` the pool that the calling thread is a member of.
    #[inline(always)]
    pub(crate) fn with_own<R>(work: impl FnOnce(Option<&Self>) -> R) -> R {
        // SAFETY: the caller of `admit` keeps the pool alive for as long as the pointer is set.
        work(unsafe { POOL.get().as_ref() })
    }

    /// Makes the calling thread a member.
    ///
    /// # Safety
    ///
    /// The pool outlives the result, or lives for ever if that is forgotten.
    #[inline]
    pub(crate) unsafe fn admit(&self, slot: Option<usize>) -> Membership {
        Membership(POOL.replace(self), SLOT.replace(slot))
    }

    #[inline]
    pub(crate) fn is_own(&self) -> bool {
        ptr::eq(POOL.get(), self)
    }

    /// Runs `work` on the calling thread. It gets a context if the thread is a member.
    pub(crate) fn enter<R>(&self, work: impl FnOnce(Option<&ForkContext>) -> R) -> R {
        if !self.is_own() {
            return work(None);
        }
        ForkContext::with_current(|cx| match (cx, SLOT.get()) {
            (Some(cx), _) if self.core.is_pool_of(cx) => work(Some(cx)),
            (_, Some(slot)) => self.core.invoke_as(slot, |cx| work(Some(cx))),
            (_, None) => self.core.invoke_here(|cx| work(Some(cx))),
        })
    }

    /// Runs `wait` inside the calling thread's own pool, if it has one. That pool may need the thread.
    pub(crate) fn while_serving_own<R>(wait: impl FnOnce() -> R) -> R {
        Self::with_own(|own| match own {
            Some(own) => own.enter(|_| wait()),
            None => wait(),
        })
    }

    /// Runs `work` inside the pool, and tells it whether the call came from outside. An outside caller
    /// runs it itself only if it `may_take_part`.
    #[inline]
    pub(crate) fn install<R: Send>(
        &self,
        may_take_part: bool,
        work: impl FnOnce(&ForkContext, bool) -> R + Send,
    ) -> R {
        // One copy of the code that enters the pool serves all closures.
        let (mut work, mut result) = (Some(work), None);
        self.install_dyn(may_take_part, &mut |cx, is_from_outside| {
            result = work.take().map(|work| work(cx, is_from_outside));
        });
        result.expect("the pool calls the closure")
    }

    fn install_dyn(&self, may_take_part: bool, work: &mut (dyn FnMut(&ForkContext, bool) + Send)) {
        if self.is_own() {
            return self.enter(|cx| work(cx.expect("a member gets a context"), false));
        }
        let as_member = |cx: &ForkContext| {
            // SAFETY: `self` outlives this closure.
            let _membership = (!self.is_own()).then(|| unsafe { self.admit(None) });
            work(cx, true);
        };
        match may_take_part && self.has_plain_threads.load(Relaxed) {
            true => self.core.invoke_here_if_idle(as_member),
            false => Self::while_serving_own(|| self.core.invoke(as_member)),
        }
    }

    pub(crate) fn index(&self) -> Option<usize> {
        self.is_own().then(|| {
            ForkContext::with_current(|cx| match cx.filter(|cx| self.core.is_pool_of(cx)) {
                Some(cx) => cx.index(),
                None => SLOT.get().unwrap_or(0),
            })
        })
    }

    pub(crate) fn has_pending_tasks(&self) -> Option<bool> {
        self.enter(|cx| Some(self.core.has_local_jobs(cx?)))
    }

    pub(crate) fn yield_to(
        &self,
        run_job: fn(&ForkJoinPool<Std>, &ForkContext) -> bool,
    ) -> Option<Yield> {
        self.enter(|cx| Some(if run_job(&self.core, cx?) { Yield::Executed } else { Yield::Idle }))
    }

    pub(crate) fn spawn(&self, job: impl FnOnce() + Send + 'static) {
        let queued = match self.is_own() && self.core.is_shutdown() {
            // A pool that has been dropped accepts jobs only from inside.
            true => self.enter(|_| self.core.execute(job)),
            false => self.core.execute(job),
        };
        // The pool has no thread left, as in the child of a `fork()`.
        queued.unwrap_or_else(|refused| self.handlers.guard(|| refused.into_job().run()));
    }

    pub(crate) fn spawn_fifo(&self, job: impl FnOnce() + Send + 'static) {
        if !self.is_own() {
            // Jobs from outside run oldest first anyway.
            return self.spawn(job);
        }
        let fifo = Arc::clone(&self.fifo);
        fifo.push(Box::new(job));
        self.spawn(move || fifo.pop()());
    }

    /// Keeps all later jobs on the threads that a broadcast reaches, since it may set their state up.
    pub(crate) fn keep_to_own_threads(&self) {
        self.has_plain_threads.store(false, Relaxed);
        self.core.keep_to_own_threads();
    }
}
