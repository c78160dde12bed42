//! `join`, and the half that it offers to thieves.
//!
//! The half lies in the joiner's stack frame. Whoever removes it from the deque owns its closure.
//! A thief writes the result and then clears `run`, its last access. The joiner does not return or
//! unwind until it has popped the half or has seen that store.

use core::marker::PhantomData;
use core::mem::{self, ManuallyDrop};
use core::ptr::{self, NonNull};

use super::frame::{Frame, TaskId};
use super::registry::DynRegistry;
use super::worker::WorkerState;
use crate::platform::{Context, Panic, Platform, abort_on_panic, contain};
use crate::sync::{Acquire, AtomicPtr, Relaxed, Release, UnsafeCell};

/// A worker of a fork/join pool, as the code that runs on it sees it.
///
/// Each closure gets the context of the worker that runs it. A context cannot go to another thread.
#[doc(alias = "ForkJoinTask", alias = "ForkJoinWorkerThread")]
#[repr(transparent)]
pub struct ForkContext<P: Platform> {
    worker: WorkerState<P>,
    stays_on_its_thread: PhantomData<*mut ()>,
}

opaque_debug!(ForkContext<P> where [P: Platform]);

type RunFn<P> = unsafe fn(NonNull<StackJobHeader<P>>, &ForkContext<P>);

/// The start of a [`StackJob`], whatever its closure.
pub(super) struct StackJobHeader<P: Platform> {
    /// A `RunFn`, or null once a thief has finished. Sharing a word saves each join a store.
    run: AtomicPtr<()>,
    platform: PhantomData<fn() -> P>,
}

impl<P: Platform> StackJobHeader<P> {
    /// # Safety
    ///
    /// The caller has stolen this half, and runs it once.
    pub(super) unsafe fn run(this: NonNull<Self>, cx: &ForkContext<P>) {
        // SAFETY: the joiner waits for us, and stored the `RunFn` that fits this half.
        // Relaxed: the steal acquired it.
        unsafe { mem::transmute::<*mut (), RunFn<P>>(this.as_ref().run.load(Relaxed))(this, cx) }
    }

    fn is_finished(&self) -> bool {
        // Acquire: pairs with the store in `run_stolen`, and receives the result.
        self.run.load(Acquire).is_null()
    }
}

#[repr(C)]
struct StackJob<P: Platform, F, R> {
    header: StackJobHeader<P>,
    stage: UnsafeCell<Stage<F, R>>,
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
        Self { header: StackJobHeader { run, platform: PhantomData }, stage }
    }

    /// # Safety
    ///
    /// The half is the caller's, and has not been called.
    #[inline(always)]
    unsafe fn call(&self, cx: &ForkContext<P>) -> Result<R, Panic> {
        // SAFETY: the closure is still there, and is taken once.
        let closure = self.stage.with(|stage| unsafe { ptr::read(&raw const (*stage).closure) });
        P::catch_panic(|| ManuallyDrop::into_inner(closure)(cx))
    }

    unsafe fn run_stolen(header: NonNull<StackJobHeader<P>>, cx: &ForkContext<P>) {
        // SAFETY: `header` starts a `Self`, which stays where it is until the store below.
        let job = unsafe { header.cast::<Self>().as_ref() };
        // SAFETY: the steal made the half ours.
        let result = ManuallyDrop::new(unsafe { job.call(cx) });
        // SAFETY: the joiner does not look before the store below.
        job.stage.with_mut(|stage| unsafe { (*stage).result = result });
        // Release: pairs with `is_finished`.
        job.header.run.store(ptr::null_mut(), Release);
    }

    /// The result of this half, which is the newest that `cx` has pushed and not yet settled.
    #[inline(always)]
    fn pop_or_wait(&self, cx: &ForkContext<P>) -> Result<R, Panic> {
        // SAFETY: a context belongs to the thread that holds its seat.
        if unsafe { cx.worker.stack_jobs.pop() } {
            // SAFETY: joins nest, so what we popped is this half.
            return unsafe { self.call(cx) };
        }
        cx.wait_for_thief(&self.header);
        // SAFETY: the thief has written the result and gone.
        ManuallyDrop::into_inner(
            self.stage.with(|stage| unsafe { ptr::read(&raw const (*stage).result) }),
        )
    }
}

impl<P: Platform> ForkContext<P> {
    /// Runs both closures, on two workers if one is free, and returns both results.
    ///
    /// `first` runs here, and `second` can be stolen meanwhile. Nothing is allocated. While it waits
    /// for a stolen half, this worker runs only work that the half has forked, so it is safe to hold
    /// a lock that neither half takes.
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
    /// If either closure does, once both have ended. If both do, the first one's panic goes on.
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
        // SAFETY: a context belongs to the thread that holds its seat.
        if !unsafe { self.worker.stack_jobs.push(NonNull::from(&job).cast()) || self.finish_push() }
        {
            return self.join_in_place(first, &job);
        }
        // Nothing may unwind from here until the half is settled.
        match P::catch_panic(|| first(self)) {
            Ok(first) => both::<P, _, _>(first, job.pop_or_wait(self)),
            Err(panic) => resume_first::<P, _>(panic, || job.pop_or_wait(self)),
        }
    }

    #[cold]
    #[inline(never)]
    fn join_in_place<RA, RB>(
        &self,
        first: impl FnOnce(&Self) -> RA,
        job: &StackJob<P, impl FnOnce(&Self) -> RB, RB>,
    ) -> (RA, RB) {
        // SAFETY: the half was taken back, and no thief won it.
        let second = || unsafe { job.call(self) };
        match P::catch_panic(|| first(self)) {
            Ok(first) => both::<P, _, _>(first, second()),
            Err(panic) => resume_first::<P, _>(panic, second),
        }
    }

    /// Announces a push that was not light, and says whether the half has stayed in the deque.
    ///
    /// # Safety
    ///
    /// That push was the caller's last use of the deque.
    #[cold]
    #[inline(never)]
    unsafe fn finish_push(&self) -> bool {
        // SAFETY: the caller's promise. Its fence pairs with the one with which a worker enlists.
        let has_stayed = unsafe { self.worker.stack_jobs.finish_push() };
        abort_on_panic(|| self.notify_oldest_job(&self.worker));
        has_stayed
    }

    #[cold]
    #[inline(never)]
    fn wait_for_thief(&self, job: &StackJobHeader<P>) {
        abort_on_panic(|| {
            let registry = self.registry().expect("only a pool has thieves");
            registry.help_until(self, NonNull::from(job).cast(), &|| job.is_finished());
        });
    }

    /// Lends `work` the context of the fork/join worker that is the calling thread, if it is one.
    /// A platform without thread-locals knows of none.
    #[inline(always)]
    pub fn with_current<R>(work: impl FnOnce(Option<&Self>) -> R) -> R {
        // SAFETY: it was set by a `hold` for this platform, further up this stack.
        work(Context::forker::<P>().map(|cx| unsafe { cx.cast::<Self>().as_ref() }))
    }

    /// Runs `work` in `worker`, as a worker of `registry`.
    ///
    /// # Safety
    ///
    /// No other call holds the seat, and its last holder is ordered before this one. The seat is one
    /// of `registry`'s, and without a crew no other thread steals from it.
    pub(super) unsafe fn hold<R>(
        worker: &WorkerState<P>,
        registry: Option<&(dyn DynRegistry<P> + 'static)>,
        work: impl FnOnce(&Self) -> R,
    ) -> R {
        // SAFETY: the seat is ours. Its thieves use `P::barrier`, which works if `has_barrier`.
        let cx = unsafe {
            worker.registry.with_mut(|place| *place = registry.map(ptr::from_ref));
            worker.stack_jobs.bind(registry.is_none() || P::has_barrier());
            Self::of_held(worker)
        };
        Context::as_forker::<P, R>(NonNull::from(cx).cast(), || work(cx))
    }

    /// # Safety
    ///
    /// The calling thread holds the seat for as long as it uses the context.
    #[inline]
    pub(super) unsafe fn of_held(worker: &WorkerState<P>) -> &Self {
        // SAFETY: a context is transparent over its seat.
        unsafe { &*ptr::from_ref(worker).cast::<Self>() }
    }

    /// Runs `work` in the calling thread's context, if it has one.
    #[cfg(feature = "alloc")]
    #[inline]
    pub(super) fn current_or_alone<R>(work: impl FnOnce(&Self) -> R) -> R {
        Self::with_current(|cx| match cx {
            Some(cx) => work(cx),
            None => Self::alone(work),
        })
    }

    #[cfg(feature = "alloc")]
    #[inline]
    pub(super) fn works_in(&self, registry: &dyn DynRegistry<P>) -> bool {
        self.registry().is_some_and(|own| ptr::addr_eq(own, registry))
    }

    /// Runs `work` on the calling thread, with nobody to steal from it.
    #[inline(never)]
    pub(super) fn alone<R>(work: impl FnOnce(&Self) -> R) -> R {
        // SAFETY: nobody else knows this seat.
        unsafe { Self::hold(&WorkerState::new(), None, work) }
    }

    #[inline]
    pub(super) fn worker(&self) -> &WorkerState<P> {
        &self.worker
    }

    #[inline]
    pub(super) fn registry(&self) -> Option<&(dyn DynRegistry<P> + 'static)> {
        // SAFETY: `hold` wrote it on this thread, and borrows the crew for as long as `self` exists.
        self.worker.registry.with(|registry| unsafe { (*registry).map(|registry| &*registry) })
    }

    #[inline]
    pub(super) fn announce(&self, frame: Option<&Frame>) {
        if let Some(registry) = self.registry() {
            registry.announce(frame);
        }
    }

    #[inline]
    pub(super) fn notify_oldest_job(&self, worker: &WorkerState<P>) {
        if let Some(index) = worker.stack_jobs.oldest_index() {
            self.announce(worker.frames.frame_of(index));
        }
    }

    #[inline]
    pub(super) fn in_frame<R>(
        &self,
        task: TaskId,
        parent: Option<&Frame>,
        work: impl FnOnce(&Frame) -> R,
    ) -> R {
        self.worker.frames.within(task, parent, self.worker.stack_jobs.next_index(), work)
    }

    #[inline]
    pub(super) fn count_steal(&self) {
        // Relaxed: a statistic with one writer.
        self.worker.steals.store(self.worker.steals.load(Relaxed).wrapping_add(1), Relaxed);
    }
}

#[inline(always)]
fn both<P: Platform, RA, RB>(first: RA, second: Result<RB, Panic>) -> (RA, RB) {
    match second {
        Ok(second) => (first, second),
        Err(panic) => resume_first::<P, _>(panic, || Ok(first)),
    }
}

/// Goes on with `panic`, after dropping the other half's outcome where that cannot abort.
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
