//! `join`, and the [`StackJob`] that holds its second closure.
//!
//! The job lies on the joiner's stack, and a pointer to it is in the joiner's `stack_jobs`.
//!
//! | State | `run` | `stage` | Who may use `stage` |
//! |---|---|---|---|
//! | In the deque | a `RunFn` | the closure | nobody |
//! | Popped or stolen | a `RunFn` | the closure, until it is called | the thread that removed the job |
//! | Finished by a thief | null | the result | the joiner |
//!
//! The store that clears `run` is the thief's last access to the job. The joiner does not return or
//! unwind until it has popped the job, or has seen that store.

use core::marker::PhantomData;
use core::mem::{self, ManuallyDrop};
use core::ptr::{self, NonNull};

use super::context::ForkContext;
use super::frame::Frame;
use crate::lockfree::chase_lev::Item;
use crate::platform::{Panic, Platform, abort_on_panic, contain};
use crate::sync::{Acquire, AtomicPtr, Relaxed, Release, UnsafeCell};

type RunFn<P> = unsafe fn(Item, &ForkContext<P>);

/// Runs a stolen [`StackJob`] in a new frame, and gives the result to the joiner. It never unwinds.
///
/// # Safety
///
/// The caller has stolen `job` from the `stack_jobs` of a worker on platform `P`, and runs it once.
/// The job belongs to `parent`, and that worker is in the pool of `cx`.
pub(super) unsafe fn run_stolen<P: Platform>(
    job: Item,
    parent: Option<&Frame>,
    cx: &ForkContext<P>,
) {
    // Relaxed: the steal acquired the push, which followed the write of `run`.
    // SAFETY: the joiner keeps the job alive until we finish. Its first field is `run`.
    let run = unsafe { job.cast::<AtomicPtr<()>>().as_ref() };
    // SAFETY: `StackJob::new` stored the `RunFn` for this job's type.
    let call = unsafe { mem::transmute::<*mut (), RunFn<P>>(run.load(Relaxed)) };
    // SAFETY: the caller has stolen the job, and `parent` stays open until we clear `run`.
    unsafe { cx.in_frame(job, parent, |_| call(job, cx)) };
    // Release: pairs with the load of `run` in `wait_for_thief`, and publishes the result.
    run.store(ptr::null_mut(), Release);
}

#[repr(C)]
struct StackJob<P, F, R> {
    /// A `RunFn`, or null once a thief has finished. One word for both saves each join a store.
    run: AtomicPtr<()>,
    stage: UnsafeCell<Stage<F, R>>,
    platform: PhantomData<fn() -> P>,
}

union Stage<F, R> {
    closure: ManuallyDrop<F>,
    result: ManuallyDrop<Result<R, Panic>>,
}

impl<P: Platform, F: FnOnce(&ForkContext<P>) -> R, R> StackJob<P, F, R> {
    #[inline(always)]
    fn new(closure: F) -> Self {
        let run = AtomicPtr::new(Self::run_stolen as RunFn<P> as *mut ());
        let stage = UnsafeCell::new(Stage { closure: ManuallyDrop::new(closure) });
        Self { run, stage, platform: PhantomData }
    }

    /// # Safety
    ///
    /// The caller has removed the job from the deque, and calls it once.
    #[inline(always)]
    unsafe fn call(&self, cx: &ForkContext<P>) -> Result<R, Panic> {
        // SAFETY: `stage` still holds the closure, and only the caller may use it.
        let closure = self.stage.with(|stage| unsafe { ptr::read(&raw const (*stage).closure) });
        P::catch_panic(|| ManuallyDrop::into_inner(closure)(cx))
    }

    /// # Safety
    ///
    /// `job` points to a `Self`. The caller has stolen it, and runs it once.
    unsafe fn run_stolen(job: Item, cx: &ForkContext<P>) {
        // SAFETY: the joiner keeps the job in place until we clear `run`.
        let job = unsafe { job.cast::<Self>().as_ref() };
        // SAFETY: the steal removed the job from the deque.
        let result = ManuallyDrop::new(unsafe { job.call(cx) });
        // SAFETY: the joiner does not read `stage` before we clear `run`.
        job.stage.with_mut(|stage| unsafe { (*stage).result = result });
    }

    /// Pops and runs this job, or waits for its thief, and returns the result.
    ///
    /// # Safety
    ///
    /// `cx` has pushed this job, and has ended every join that it began since. Call it once.
    #[inline(always)]
    unsafe fn pop_or_wait(&self, cx: &ForkContext<P>) -> Result<R, Panic> {
        if cx.stack_jobs().pop() {
            // SAFETY: no newer job was left in the deque, so we have popped this one.
            return unsafe { self.call(cx) };
        }
        cx.wait_for_thief(&self.run);
        // SAFETY: the thief has written the result and cleared `run`.
        let result = self.stage.with(|stage| unsafe { ptr::read(&raw const (*stage).result) });
        ManuallyDrop::into_inner(result)
    }
}

impl<P: Platform> ForkContext<P> {
    /// Runs both closures, on two workers if one is free, and returns both results.
    ///
    /// `first` runs here, and `second` can be stolen meanwhile. Nothing is allocated. While it waits
    /// for a stolen `second`, this worker runs only work that `second` waits for. So it is safe to
    /// hold a lock that neither closure takes.
    ///
    /// ```
    /// use corepool::forkjoin::{ForkContext, StaticForkJoinPool};
    /// use corepool_std::Std;
    ///
    /// fn sum(cx: &ForkContext<Std>, numbers: &[u32]) -> u32 {
    ///     if numbers.len() <= 2 {
    ///         return numbers.iter().sum();
    ///     }
    ///     let (left, right) = numbers.split_at(numbers.len() / 2);
    ///     let (left, right) = cx.join(|cx| sum(cx, left), |cx| sum(cx, right));
    ///     left + right
    /// }
    ///
    /// let pool = StaticForkJoinPool::<Std, 2>::new();
    /// assert_eq!(pool.invoke(|cx| sum(cx, &[1, 2, 3, 4, 5])), 15);
    /// ```
    ///
    /// # Panics
    ///
    /// If either closure does, once both have ended. If both do, the panic of `first` is resumed.
    #[doc(alias = "invokeAll")]
    #[inline(always)]
    pub fn join<A, B, RA, RB>(&self, first: A, second: B) -> (RA, RB)
    where
        A: FnOnce(&Self) -> RA + Send,
        B: FnOnce(&Self) -> RB + Send,
        RA: Send,
        RB: Send,
    {
        let job = StackJob::new(second);
        // The deque's fence pairs with the one with which a worker registers before it sleeps.
        let notify = || abort_on_panic(|| self.notify_oldest_job(&self.worker));
        let has_barrier = || abort_on_panic(|| self.may_skip_fences());
        if !self.stack_jobs().push(NonNull::from(&job).cast(), has_barrier, notify) {
            // SAFETY: the deque was full, so no thief can get the job.
            return unsafe { self.join_in_place(first, &job) };
        }
        // Nothing may unwind between the push and `pop_or_wait`, because a thief may be using the job.
        match P::catch_panic(|| first(self)) {
            // SAFETY: we pushed the job, and every join inside `first` has ended.
            Ok(first) => both::<P, _, _>(first, unsafe { job.pop_or_wait(self) }),
            // SAFETY: we pushed the job, and a join ends before it unwinds.
            Err(panic) => resume_first::<P, _>(panic, || unsafe { job.pop_or_wait(self) }),
        }
    }

    /// Runs `first` and then `job` on this thread.
    ///
    /// # Safety
    ///
    /// `job` has not been called, and no thief can get it.
    #[cold]
    #[inline(never)]
    unsafe fn join_in_place<RA, RB>(
        &self,
        first: impl FnOnce(&Self) -> RA,
        job: &StackJob<P, impl FnOnce(&Self) -> RB, RB>,
    ) -> (RA, RB) {
        // SAFETY: the caller promises that the job is ours, and only one arm below calls it.
        let second = || unsafe { job.call(self) };
        match P::catch_panic(|| first(self)) {
            Ok(first) => both::<P, _, _>(first, second()),
            Err(panic) => resume_first::<P, _>(panic, second),
        }
    }

    /// Helps or sleeps until a thief has cleared `run`, whose address is also that of its job.
    #[cold]
    #[inline(never)]
    fn wait_for_thief(&self, run: &AtomicPtr<()>) {
        // Acquire: pairs with the store to `run` in `StackJob::run_stolen`, and receives the result.
        let is_done = || run.load(Acquire).is_null();
        abort_on_panic(|| {
            let registry =
                self.registry().expect("only a worker of a pool can lose a job to a thief");
            registry.help_until(self, NonNull::from(run).cast(), &is_done);
        });
    }
}

/// Returns both results, or resumes the panic of the second closure.
#[inline(always)]
fn both<P: Platform, RA, RB>(first: RA, second: Result<RB, Panic>) -> (RA, RB) {
    match second {
        Ok(second) => (first, second),
        Err(panic) => resume_first::<P, _>(panic, || Ok(first)),
    }
}

/// Resumes `panic`. It first drops the outcome of `other`, since a destructor that panicked during the
/// unwinding would abort the process.
#[cold]
#[inline(never)]
pub(super) fn resume_first<P: Platform, R>(
    panic: Panic,
    other: impl FnOnce() -> Result<R, Panic>,
) -> ! {
    match other() {
        Ok(result) => contain::<P>(|| drop(result)),
        Err(second) => second.dispose::<P>(),
    }
    P::resume_panic(panic)
}
