//! Tasks that borrow from their caller's stack.
//!
//! The *owner* is the thread that calls `scope`, and the *body* is the closure that it passes. The
//! body and its tasks submit through a [`Scope`]. A [`ScopedJob`] wraps each task's closure, and a
//! [`ScopeCounter`] counts those jobs. A [`ScopedHandle`] takes a task's result from a [`ResultSlot`].
//!
//! A task from `execute` has no handle that could report its loss. So if a policy discards it or
//! `shutdown_now` removes it, it is *returned* to the scope, and the owner runs it.
//!
//! # Why no borrow outlives the scope
//!
//! 1. A `ScopedJob` increments the counter before it is submitted, and decrements it after its closure
//!    has been run or dropped. This is true whichever thread runs or drops the job.
//! 2. A result is never stored in the task's cell, which a `Canceller` could keep alive. Only the
//!    closure and the handle share the `ResultSlot`. So the result is dropped either inside a counted
//!    closure, or by a handle, whose lifetime ends with the scope.
//! 3. The owner catches a panic of the body, and then waits until the counter is zero. Neither a
//!    deadline nor a cancellation ends that wait.
//!
//! Forgetting a handle leaks its result. If a queue forgot a job, the scope would never return.

mod counter;

use alloc::collections::VecDeque;
use alloc::sync::Arc;
use core::fmt;
use core::marker::PhantomData;
use core::mem::{self, ManuallyDrop, MaybeUninit};
use core::ptr::NonNull;
use core::time::Duration;

use self::counter::ScopeCounter;
use super::executor::help;
use crate::platform::{self, Context, Intent, Lock, Panic, Platform};
use crate::pool::{PoolHandle, Reason, Rejected};
use crate::queue::pruning::prune_if_full;
use crate::sync;
use crate::task::{self, Abandoned, Canceller, Job, JobKind, Runnable, TaskError, TaskHandle};
use crate::wait::{SpinPolicy, Wait};

/// The part of a scope that its tasks use.
struct ScopeShared<'env, P: Platform> {
    pool: &'env PoolHandle<P>,
    counter: sync::Arc<ScopeCounter<P>>,
    first_panic: Lock<Option<Panic>, P>,
    /// Whether the owner is one of the pool's threads, and so must see that the tasks get a thread.
    is_owner_a_worker: bool,
    owners_work: Lock<VecDeque<OwnersWork<P>>, P>,
}

/// What the owner has to do before the scope can end.
enum OwnersWork<P: Platform> {
    /// Make sure that this task gets a thread. It may have started since it was added.
    Help(Canceller<P>),
    /// Run a job that was returned for this reason.
    Run(Job<P>, Abandoned),
}

impl<P: Platform> ScopeShared<'_, P> {
    /// Keeps the first panic for the owner, and gives any other to the pool's handler.
    #[cold]
    fn report(&self, panic: Panic) {
        let later = self.first_panic.with(|first| match first {
            Some(_) => Some(panic),
            None => first.replace(panic),
        });
        if let Some(panic) = later {
            self.pool.engine().pool_id().link.panic_handler().report::<P>(panic);
        }
    }

    /// The caller keeps the scope open: it is the body, or holds a task that is counted.
    fn give_to_owner(&self, work: OwnersWork<P>) {
        let started = self.owners_work.with(|list| {
            let has_started = |it: &_| matches!(it, OwnersWork::Help(task) if !task.is_waiting());
            let started = prune_if_full(list, |it| !has_started(it));
            list.push_back(work);
            started
        });
        self.counter.owner.wake_one_after_seq_cst();
        drop(started);
    }

    /// Returns when the counter is zero. Until then, the owner does its work or sleeps.
    fn wait_for_tasks(&self) {
        let wait = Wait::forever().uncancellable();
        let next_step = || {
            let next = self.owners_work.with(VecDeque::pop_front);
            next.map(Some).or_else(|| self.counter.is_empty().then_some(None))
        };
        let sleep = || self.counter.owner.wait_with(SpinPolicy::REPLY, &wait, next_step, || false);
        while let Some(work) = next_step()
            .map_or_else(sleep, Ok)
            .expect("this wait has no deadline and cannot be cancelled")
        {
            match work {
                OwnersWork::Help(task) => {
                    help(&task, &wait, &|| false, &mut |wait| _ = task.sleep(wait))
                }
                OwnersWork::Run(job, why) => {
                    self.pool.engine().run_returned(job, why == Abandoned::Cancelled);
                }
            }
        }
    }
}

/// The job of a task from `execute`. If its pool abandons it, it goes to the scope's owner.
struct MustRun<'env, F: FnOnce() + Send, P: Platform>(ManuallyDrop<ScopedJob<'env, F, P>>);

impl<F: FnOnce() + Send, P: Platform> Runnable for MustRun<'_, F, P> {
    #[inline]
    fn run(mut self) {
        // SAFETY: `self` is forgotten, so the job is taken once.
        let job = unsafe { ManuallyDrop::take(&mut self.0) };
        mem::forget(self);
        job.run();
    }

    fn kind(&self) -> JobKind {
        JobKind::Borrowing
    }
}

impl<F: FnOnce() + Send, P: Platform> Drop for MustRun<'_, F, P> {
    fn drop(&mut self) {
        // SAFETY: this is the last use of `self`, so the job is taken once.
        let job = unsafe { ManuallyDrop::take(&mut self.0) };
        let why = Context::with::<P, _>(|context| match context.intent() {
            Some(Intent::Refusing) => None,
            Some(Intent::Discarding) => Some(Abandoned::Discarded),
            _ => Some(Abandoned::Cancelled),
        });
        let Some(why) = why else { return };
        // SAFETY: `job` is counted, which keeps `shared` valid. The owner may run it as soon as it is
        // in the list, so `open` is counted too, until we have woken the owner. The owner runs the
        // job before the scope ends.
        unsafe {
            let shared = job.shared.as_ref();
            let open = ScopedJob::new((), shared);
            shared.give_to_owner(OwnersWork::Run(Job::from_runnable(job), why));
            drop(open);
        }
    }
}

/// Drops a job that the pool has refused, and returns the reason.
#[cold]
fn refuse<P: Platform>(rejected: Rejected<P>) -> Reason {
    let reason = rejected.reason();
    Context::with_intent::<P, _>(Intent::Refusing, || drop(rejected));
    reason
}

/// A closure that its scope waits for.
struct ScopedJob<'env, F, P: Platform> {
    /// This is always initialized. As a plain `F`, its borrows would have to stay valid until `run`
    /// returns, but the scope may end as soon as `end` has decremented the counter.
    task: MaybeUninit<F>,
    shared: NonNull<ScopeShared<'env, P>>,
}

// SAFETY: the closure is `Send`, and `ScopeShared` is `Sync`.
unsafe impl<F: Send, P: Platform> Send for ScopedJob<'_, F, P> {}

impl<'env, F, P: Platform> ScopedJob<'env, F, P> {
    /// # Safety
    ///
    /// The caller is the scope's body or one of its tasks.
    #[inline]
    unsafe fn new(task: F, shared: &ScopeShared<'env, P>) -> Self {
        shared.counter.add();
        Self { task: MaybeUninit::new(task), shared: shared.into() }
    }

    /// Passes the closure to `consume`, reports any panic, and decrements the counter.
    ///
    /// # Safety
    ///
    /// The job is not used or dropped after this call.
    #[inline]
    unsafe fn end(&self, consume: impl FnOnce(F)) {
        // SAFETY: `shared` stays valid until the call of `done`, and `task` is read only once.
        unsafe {
            if let Err(panic) =
                Context::catch_task_panic::<P, _>(|| consume(self.task.assume_init_read()))
            {
                self.shared.as_ref().report(panic);
            }
            ScopeCounter::done(sync::Arc::as_ptr(&(*self.shared.as_ptr()).counter));
        }
    }
}

impl<F: FnOnce() + Send, P: Platform> Runnable for ScopedJob<'_, F, P> {
    #[inline]
    fn run(self) {
        // SAFETY: `ManuallyDrop` prevents any further use of the job.
        unsafe { ManuallyDrop::new(self).end(|task| task()) };
    }

    fn kind(&self) -> JobKind {
        JobKind::Borrowing
    }
}

impl<F, P: Platform> Drop for ScopedJob<'_, F, P> {
    fn drop(&mut self) {
        // SAFETY: this is the job's last use.
        unsafe { self.end(drop) };
    }
}

/// Holds a scoped task's outcome. A panic that the handle does not take is reported to the scope.
struct ResultSlot<'scope, T, P: Platform> {
    outcome: Lock<Option<Result<T, Panic>>, P>,
    shared: &'scope ScopeShared<'scope, P>,
}

impl<T, P: Platform> Drop for ResultSlot<'_, T, P> {
    fn drop(&mut self) {
        if let Some(Err(unseen)) = self.outcome.with(Option::take) {
            self.shared.report(unseen);
        }
    }
}

/// Runs tasks that may borrow anything that outlives the scope, and the scope itself.
///
/// A task cannot borrow what the body owns:
///
/// ```compile_fail,E0373
/// let pool = corepool_std::executors::single().unwrap();
/// pool.scope(|s| {
///     let short_lived = 1;
///     s.execute(|| assert_eq!(short_lived, 1)).unwrap();
/// });
/// ```
///
/// Neither a handle nor the scope can leave the body:
///
/// ```compile_fail
/// let pool = corepool_std::executors::single().unwrap();
/// let handle = pool.scope(|s| s.submit(|| 1).unwrap());
/// ```
///
/// ```compile_fail,E0521
/// let pool = corepool_std::executors::single().unwrap();
/// let mut kept = None;
/// pool.scope(|s| kept = Some(s));
/// ```
///
/// What a task captures, and what it returns, must be `Send`:
///
/// ```compile_fail,E0277
/// let pool = corepool_std::executors::single().unwrap();
/// let count = std::cell::Cell::new(0);
/// pool.scope(|s| s.execute(|| count.set(1)).unwrap());
/// ```
///
/// ```compile_fail,E0277
/// let pool = corepool_std::executors::single().unwrap();
/// pool.scope(|s| drop(s.submit(|| std::rc::Rc::new(1))));
/// ```
pub struct Scope<'scope, 'env: 'scope, P: Platform> {
    shared: ScopeShared<'env, P>,
    // Both lifetimes are invariant. Otherwise a task could shorten `'scope`, and lend its own
    // locals.
    lifetimes: PhantomData<(&'scope mut &'scope (), &'env mut &'env ())>,
}

opaque_debug!(Scope<'_, '_, P> where [P: Platform]);

impl<'scope, P: Platform> Scope<'scope, '_, P> {
    /// Runs `task` on a worker, or applies the pool's rejection policy. A handler of your own is
    /// never given a scoped task, which is refused instead.
    ///
    /// A task that this accepts always runs. If a policy discards it or `shutdown_now` removes it from
    /// the queue, the thread that opened the scope runs it before the scope ends.
    ///
    /// # Errors
    ///
    /// Why the pool refused the task, which has been dropped.
    #[doc(alias = "spawn")]
    #[inline]
    pub fn execute(&'scope self, task: impl FnOnce() + Send + 'scope) -> Result<(), Reason> {
        // For an owner that is a worker, the task gets a cell, and that captures the context.
        let has_cell = self.shared.is_owner_a_worker;
        match (!has_cell).then(|| self.shared.pool.engine().capture_context()).flatten() {
            None => self.execute_as_is(task),
            Some(context) => self.execute_as_is(|| context.run::<P, _>(task)),
        }
    }

    #[inline]
    fn execute_as_is(&'scope self, task: impl FnOnce() + Send + 'scope) -> Result<(), Reason> {
        // SAFETY: only the body and its tasks can reach `self`. The scope does not end until the
        // `ScopedJob` has been run or dropped, so the borrows of `task` stay valid.
        unsafe {
            let job = MustRun(ManuallyDrop::new(ScopedJob::new(task, &self.shared)));
            if self.shared.is_owner_a_worker {
                return self.execute_with_handle(job).map(drop);
            }
            self.shared.pool.dispatch(Job::from_runnable(job), 0).map_err(refuse)
        }
    }

    /// Like [`execute`](Self::execute), with a handle to the result.
    ///
    /// # Errors
    ///
    /// Why the pool refused the task, which has been dropped.
    pub fn submit<T: Send + 'scope>(
        &'scope self,
        task: impl FnOnce() -> T + Send + 'scope,
    ) -> Result<ScopedHandle<'scope, T, P>, Reason> {
        let slot = Arc::new(ResultSlot { outcome: Lock::new(None), shared: &self.shared });
        let task_slot = Arc::clone(&slot);
        let task = move || {
            let outcome = Context::catch_task_panic::<P, _>(task);
            task_slot.outcome.with(|empty| *empty = Some(outcome));
        };
        // SAFETY: only the body and its tasks can reach `self`, and the job is a `ScopedJob`.
        let task = unsafe { self.execute_with_handle(ScopedJob::new(task, &self.shared)) }?;
        Ok(ScopedHandle { task, slot })
    }

    /// # Safety
    ///
    /// `job` holds a `ScopedJob` of this scope, and borrows nothing else.
    #[inline(never)]
    unsafe fn execute_with_handle(&self, job: impl Runnable) -> Result<TaskHandle<(), P>, Reason> {
        let shared = &self.shared;
        // SAFETY: the scope waits for the `ScopedJob`. The result in the cell is `()`, which borrows
        // nothing.
        let (job, handle) =
            unsafe { task::new_borrowing(|| job.run(), shared.pool.engine().pool_id()) };
        shared.pool.dispatch(job, 0).map_err(refuse)?;
        if shared.is_owner_a_worker {
            shared.give_to_owner(OwnersWork::Help(handle.canceller()));
        }
        Ok(handle)
    }
}

/// The owner of a scoped task's result. Dropping it does not cancel the task.
pub struct ScopedHandle<'scope, T, P: Platform> {
    task: TaskHandle<(), P>,
    slot: Arc<ResultSlot<'scope, T, P>>,
}

impl<T, P: Platform> ScopedHandle<'_, T, P> {
    /// The same as [`TaskHandle::join`]. The scope does not resume a panic that this returns.
    ///
    /// # Errors
    ///
    /// If the task panicked, or never ran.
    pub fn join(self) -> Result<T, TaskError> {
        self.task.join()?;
        let outcome = self.slot.outcome.with(Option::take);
        outcome.ok_or(TaskError::Cancelled)?.map_err(TaskError::Panicked)
    }

    /// The same as [`TaskHandle::wait_timeout`].
    pub fn wait_timeout(&self, timeout: Duration) -> bool {
        self.task.wait_timeout(timeout)
    }

    /// The same as [`TaskHandle::is_finished`].
    pub fn is_finished(&self) -> bool {
        self.task.is_finished()
    }

    /// The same as [`TaskHandle::cancel`]. The scope still waits for a task that is running.
    pub fn cancel(&self) -> bool {
        self.task.cancel()
    }

    /// The same as [`TaskHandle::canceller`].
    pub fn canceller(&self) -> Canceller<P> {
        self.task.canceller()
    }
}

impl<T, P: Platform> fmt::Debug for ScopedHandle<'_, T, P> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("ScopedHandle").field(&self.task).finish()
    }
}

fn scope<'env, P: Platform, R>(
    pool: &'env PoolHandle<P>,
    body: impl for<'scope> FnOnce(&'scope Scope<'scope, 'env, P>) -> R,
) -> R {
    let shared = ScopeShared {
        pool,
        counter: ScopeCounter::open(),
        first_panic: Lock::new(None),
        is_owner_a_worker: pool.engine().is_own_task(),
        owners_work: Lock::new(VecDeque::new()),
    };
    let scope = Scope { shared, lifetimes: PhantomData };
    let outcome = P::catch_panic(|| body(&scope));
    platform::abort_on_panic(|| {
        // SAFETY: the body has ended, and this is the only call of `close`.
        unsafe { ScopeCounter::close(&scope.shared.counter) };
        scope.shared.wait_for_tasks();
    });
    match (outcome, scope.shared.first_panic.with(Option::take)) {
        (Ok(value), None) => value,
        (Ok(value), Some(panic)) => {
            // Drop the value before the unwinding starts, when a panic in its destructor would
            // abort.
            platform::contain::<P>(|| drop(value));
            P::resume_panic(panic)
        }
        (Err(panic), of_a_task) => {
            if let Some(later) = of_a_task {
                pool.engine().pool_id().link.panic_handler().report::<P>(later);
            }
            P::resume_panic(panic)
        }
    }
}

impl<P: Platform> PoolHandle<P> {
    /// Runs `body`, whose tasks may borrow, and waits for all of them.
    ///
    /// # Panics
    ///
    /// Once every task has ended, if `body` panicked or a task's panic was not joined.
    pub fn scope<'env, R>(
        &'env self,
        body: impl for<'scope> FnOnce(&'scope Scope<'scope, 'env, P>) -> R,
    ) -> R {
        scope(self, body)
    }
}
