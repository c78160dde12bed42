//! A task of any type, stored inline.

use core::cell::UnsafeCell;
use core::marker::PhantomData;
use core::mem::{ManuallyDrop, MaybeUninit};
use core::panic::RefUnwindSafe;

use crate::platform::{Context, Platform};

/// Why a task will never run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
// As wide as the other payload of an `Action`, which is then passed in registers.
#[repr(usize)]
pub enum Abandoned {
    Cancelled,
    Discarded,
}

/// What a pool may do with a queued job.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum JobKind {
    /// Run it, or hand it back.
    Owned,
    /// Run it or cancel it, but never hand it out: it borrows from a scope.
    Borrowing,
    /// Run it as part of a task that is already running: a fork that this worker has stolen.
    Part,
    /// Drop it: its task was cancelled, or has run elsewhere.
    Spent,
}

/// What a job can hold.
pub trait Runnable: Send + Sized {
    /// Runs the task. A panic unwinds from here unless a handle takes it.
    fn run(self);

    fn abandon(self, _why: Abandoned) {}

    /// Tells the task which pool has it now, or 0 for none.
    fn bind(&self, _pool: usize) {}

    fn kind(&self) -> JobKind {
        JobKind::Owned
    }
}

/// A job that can run where it lies. Moving one that was just written costs more than a small task:
/// the wide loads of the copy must wait for the narrow stores before them.
pub trait RunInPlace: Runnable {
    /// Runs the task, and leaves a job that does nothing and need not be dropped.
    fn run_in_place(&mut self);
}

struct Closure<F>(F);

impl<F: FnOnce() + Send> Runnable for Closure<F> {
    #[inline]
    fn run(self) {
        self.0();
    }
}

#[cfg(feature = "alloc")]
impl<R: Runnable> Runnable for alloc::boxed::Box<R> {
    fn run(self) {
        R::run(*self);
    }

    fn abandon(self, why: Abandoned) {
        R::abandon(*self, why);
    }

    fn bind(&self, pool: usize) {
        R::bind(self, pool);
    }

    fn kind(&self) -> JobKind {
        R::kind(self)
    }
}

/// Room for any value of up to `BYTES` bytes and an alignment of up to 8.
///
/// The value may hold cells of its own, and only a cell can lend those through a shared reference.
#[repr(C, align(8))]
pub(super) struct InlineBytes<const BYTES: usize>(UnsafeCell<MaybeUninit<[u8; BYTES]>>);

impl<const BYTES: usize> InlineBytes<BYTES> {
    pub(super) const fn fits<T>() -> bool {
        // Not the size of `Self`, which ends in padding that a move need not copy.
        size_of::<T>() <= BYTES && align_of::<T>() <= align_of::<Self>()
    }
}

/// The methods of [`Runnable`]. One function serves them all, so a closure type costs little flash.
#[derive(Clone, Copy)]
enum Action {
    Run,
    Abandon(Abandoned),
    Bind(usize),
    Inspect,
}

/// # Safety
///
/// `space` holds an `R`. `Run` and `Abandon` move it out.
unsafe fn act<R: Runnable>(space: *const (), action: Action) -> JobKind {
    let task = space.cast::<R>();
    // SAFETY: the caller's promise.
    unsafe {
        match action {
            Action::Run => task.read().run(),
            Action::Abandon(why) => task.read().abandon(why),
            Action::Bind(pool) => (*task).bind(pool),
            Action::Inspect => return (*task).kind(),
        }
    }
    JobKind::Spent
}

/// A task that has not run yet. Run it, give it to a pool, or drop it to cancel its handle.
///
/// A closure of up to `BYTES` bytes is stored inline.
///
/// ```
/// let (sender, receiver) = std::sync::mpsc::channel();
/// let job = corepool_std::Job::new(move || sender.send(42).unwrap());
/// job.run();
/// assert_eq!(receiver.recv(), Ok(42));
/// ```
#[doc(alias = "Runnable")]
#[must_use = "dropping a job cancels its task"]
pub struct Job<P, const BYTES: usize = 32> {
    space: InlineBytes<BYTES>,
    act: unsafe fn(*const (), Action) -> JobKind,
    platform: PhantomData<fn() -> P>,
}

// A job is `Send` because a `Runnable` is.

// SAFETY: `&Job` reaches only `bind` and `kind`, which never touch a user's closure.
unsafe impl<P, const BYTES: usize> Sync for Job<P, BYTES> {}

impl<P, const BYTES: usize> RefUnwindSafe for Job<P, BYTES> {}

opaque_debug!(Job<P, BYTES> where [P, const BYTES: usize]);

impl<P: Platform, const BYTES: usize> Job<P, BYTES> {
    /// Wraps a closure. One that is too large to store inline goes to the heap.
    #[cfg(feature = "alloc")]
    #[inline]
    pub fn new(task: impl FnOnce() + Send + 'static) -> Self {
        // SAFETY: the closure borrows nothing.
        unsafe {
            if P::has_task_context() {
                return Self::from_runnable(Closure(P::with_task_context(task)));
            }
            Self::from_runnable(Closure(task))
        }
    }

    /// Wraps a closure without allocating. One that does not fit is a compile error.
    ///
    /// ```compile_fail,E0080
    /// let bytes = [0_u8; 13];
    /// corepool::task::Job::<corepool_std::Std, 12>::inline(move || println!("{bytes:?}")).run();
    /// ```
    #[inline]
    pub fn inline<F: FnOnce() + Send + 'static>(task: F) -> Self {
        // SAFETY: the closure borrows nothing.
        unsafe { Self::from_small(Closure(task)) }
    }

    /// Runs the task on the calling thread.
    ///
    /// # Panics
    ///
    /// If the task panics and was not submitted with a handle.
    pub fn run(self) {
        Context::as_task::<P, _>(None, || Runnable::run(self));
    }

    /// # Safety
    ///
    /// The job is run or dropped before anything that `task` borrows goes away.
    #[cfg(feature = "alloc")]
    #[inline]
    pub(crate) unsafe fn from_runnable<R: Runnable>(task: R) -> Self {
        if InlineBytes::<BYTES>::fits::<R>() {
            // SAFETY: it fits, and the caller answers for its borrows.
            unsafe { Self::store(task) }
        } else {
            // SAFETY: the caller answers for its borrows.
            unsafe { Self::from_small(alloc::boxed::Box::new(task)) }
        }
    }

    /// # Safety
    ///
    /// The job is run or dropped before anything that `task` borrows goes away.
    #[inline]
    pub(crate) unsafe fn from_small<R: Runnable>(task: R) -> Self {
        const {
            assert!(
                align_of::<R>() <= 8,
                "this closure is too aligned for a job: the limit is 8 bytes"
            );
            assert!(
                InlineBytes::<BYTES>::fits::<R>(),
                "this closure is too large for a job: capture less, or raise the pool's closure size"
            );
        }
        // SAFETY: it fits, and the caller answers for its borrows.
        unsafe { Self::store(task) }
    }

    /// # Safety
    ///
    /// As for `from_small`, and `R` fits.
    #[inline]
    unsafe fn store<R: Runnable>(task: R) -> Self {
        let mut space = InlineBytes(UnsafeCell::new(MaybeUninit::uninit()));
        // SAFETY: the space is large and aligned enough.
        unsafe { (&raw mut space).cast::<R>().write(task) };
        Self { space, act: act::<R>, platform: PhantomData }
    }
}

impl<P, const BYTES: usize> Job<P, BYTES> {
    /// # Safety
    ///
    /// After `Run` or `Abandon` the job is neither used nor dropped.
    #[inline]
    unsafe fn act(&self, action: Action) -> JobKind {
        // SAFETY: `store` paired this function with the contents, which are still there.
        unsafe { (self.act)(self.space.0.get().cast(), action) }
    }
}

impl<P, const BYTES: usize> Runnable for Job<P, BYTES> {
    #[inline]
    fn run(self) {
        // SAFETY: the job is forgotten.
        unsafe { ManuallyDrop::new(self).act(Action::Run) };
    }

    fn abandon(self, why: Abandoned) {
        // SAFETY: the job is forgotten.
        unsafe { ManuallyDrop::new(self).act(Action::Abandon(why)) };
    }

    fn bind(&self, pool: usize) {
        // SAFETY: this action leaves the contents in place.
        unsafe { self.act(Action::Bind(pool)) };
    }

    fn kind(&self) -> JobKind {
        // SAFETY: this action leaves the contents in place.
        unsafe { self.act(Action::Inspect) }
    }
}

impl<P, const BYTES: usize> RunInPlace for Job<P, BYTES> {
    #[inline]
    fn run_in_place(&mut self) {
        let act = core::mem::replace(&mut self.act, |_, _| JobKind::Spent);
        // SAFETY: `store` paired this function with the contents, which the new one never touches.
        unsafe { act((&raw const self.space).cast(), Action::Run) };
    }
}

impl<P, const BYTES: usize> Drop for Job<P, BYTES> {
    fn drop(&mut self) {
        // SAFETY: this is the job's last use.
        unsafe { self.act(Action::Abandon(Abandoned::Cancelled)) };
    }
}
