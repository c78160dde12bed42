//! The value that a pool's queue holds.
//!
//! A [`Runnable`] is a closure, or a reference to a task's cell. A [`Job`] stores any `Runnable` inline,
//! beside one function pointer that knows its type. A job is consumed exactly once: it is run, or it is
//! *abandoned*, which drops the closure without running it. Dropping a job abandons it.

use core::cell::UnsafeCell;
use core::marker::PhantomData;
use core::mem::{ManuallyDrop, MaybeUninit};
use core::panic::RefUnwindSafe;
use core::ptr::NonNull;

#[cfg(feature = "alloc")]
use super::name::NameSlot;
#[cfg(feature = "alloc")]
use crate::platform::Instant;
use crate::platform::{Context, Platform};

/// Why a task will never run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
// With the same size as the field of `Action::Bind`, an `Action` is passed in registers.
#[repr(usize)]
pub enum Abandoned {
    Cancelled,
    Discarded,
}

/// What a pool may do with a queued job. Running a job also returns one, to say what the job was.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum JobKind {
    /// The pool may run the job, or return it to the user.
    Owned,
    /// The job borrows from a scope. The pool may run or cancel it, but never gives it to the user.
    Borrowing,
    /// The task was cancelled, or a joiner has run it. The pool only needs to drop the job.
    Spent,
    /// A waiting worker has taken the task out of this job, and counts it. The pool drops the job.
    Moved,
    /// The job is no task. It runs keyed tasks, and counts each of them itself.
    Batch,
    /// The job has run, and has made a stage the next job of its worker.
    Continued,
}

impl JobKind {
    /// Without `alloc` no job moves, and the compiler leaves out the code for it.
    #[inline]
    pub(crate) fn is_moved(self) -> bool {
        cfg!(feature = "alloc") && self == Self::Moved
    }

    /// Whether the thread that runs the job counts it as a task, and calls the hooks for it.
    #[inline]
    pub(crate) fn is_task(self) -> bool {
        !(cfg!(feature = "alloc") && matches!(self, Self::Moved | Self::Batch))
    }

    /// Whether the job is *empty*: `Spent` or `Moved`, and so with nothing left to run.
    #[inline]
    pub(crate) fn is_empty(self) -> bool {
        matches!(self, Self::Spent | Self::Moved)
    }
}

/// What pools have put around a job. A job that is handed back and submitted again keeps these, so that
/// wrappers do not pile up.
#[cfg(feature = "alloc")]
#[derive(Clone, Copy, Default)]
pub struct Wrappers {
    /// When the job was submitted or became due, if it knows.
    pub(crate) queued_at: Option<Instant>,
    pub(crate) has_context: bool,
    /// The job's `SharedJob`, as `Arc::as_ptr` gives it.
    pub(crate) shared: Option<NonNull<()>>,
}

/// What a job can hold.
pub trait Runnable: Send + Sized {
    /// Runs the task. A panic unwinds from here, unless the task has a cell that stores it.
    fn run(self);

    /// Like `run`, and returns `Spent` or `Moved` if there was nothing to run.
    #[inline(always)]
    fn run_entry(self) -> JobKind {
        self.run();
        JobKind::Owned
    }

    /// Like `run_entry`. With a `slot`, the caller is a worker whose job ends with this call, and the
    /// task's name goes there. Only then can the result be `Continued`.
    #[cfg(feature = "alloc")]
    #[inline(always)]
    fn run_named(self, slot: Option<&NameSlot>) -> JobKind {
        slot.inspect(|slot| slot.set(Some(core::any::type_name::<Self>)));
        self.run_entry()
    }

    #[cfg(feature = "alloc")]
    fn wrappers(&self) -> Wrappers {
        Wrappers::default()
    }

    /// Drops the task without running it. Its handle, if it has one, reports `why`.
    fn abandon(self, _why: Abandoned) {}

    /// Records the address of the pool that has the task now, or 0 if no pool has it.
    fn bind(&self, _pool: usize) {}

    fn kind(&self) -> JobKind {
        JobKind::Owned
    }

    /// Like `kind`, and from now on the task cannot move. A worker calls it before its hooks.
    fn reserve(&self) -> JobKind {
        self.kind()
    }

    /// The header of the task's cell, if this is the job of a task with a handle.
    fn header(&self) -> Option<NonNull<()>> {
        None
    }
}

/// A job that can run without being moved. Moving a job that was just written costs more than a small
/// task does, because the wide loads of the copy must wait for the narrow stores before them.
pub trait RunInPlace: Runnable {
    /// Does `run_entry`, and leaves a job that does nothing and need not be dropped.
    fn run_in_place(&mut self) -> JobKind;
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

    fn run_entry(self) -> JobKind {
        R::run_entry(*self)
    }

    fn run_named(self, slot: Option<&NameSlot>) -> JobKind {
        R::run_named(*self, slot)
    }

    fn wrappers(&self) -> Wrappers {
        R::wrappers(self)
    }

    fn reserve(&self) -> JobKind {
        R::reserve(self)
    }

    fn header(&self) -> Option<NonNull<()>> {
        R::header(self)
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
/// The bytes are in an `UnsafeCell` because the value may have interior mutability.
#[repr(C, align(8))]
pub(super) struct InlineBytes<const BYTES: usize>(UnsafeCell<MaybeUninit<[u8; BYTES]>>);

impl<const BYTES: usize> InlineBytes<BYTES> {
    pub(super) const fn fits<T>() -> bool {
        // The limit is `BYTES` and not the size of `Self`, because a move need not copy padding.
        size_of::<T>() <= BYTES && align_of::<T>() <= align_of::<Self>()
    }

    /// Fails to compile unless a closure `F` and its result `T` each fit.
    pub(super) const fn assert_task_fits<F, T>() {
        assert!(
            Self::fits::<F>(),
            "this closure is too large or too aligned for a task slot: capture less, or raise the pool's `BYTES`"
        );
        assert!(
            Self::fits::<T>(),
            "this result is too large or too aligned for a task slot: return less, or raise the pool's `BYTES`"
        );
    }
}

/// Selects a method of [`Runnable`]. One function for all of them needs less code per closure type than
/// a vtable does.
#[derive(Clone, Copy)]
enum Action {
    /// The pointer is null, or the slot for `run_named`.
    Run(#[cfg(feature = "alloc")] *const NameSlot),
    Abandon(Abandoned),
    Bind(usize),
    Inspect,
    #[cfg(feature = "alloc")]
    Reserve,
    /// Writes the result of `header` to this place.
    #[cfg(feature = "alloc")]
    Header(*mut Option<NonNull<()>>),
    /// Writes the result of `wrappers` to this place.
    #[cfg(feature = "alloc")]
    Wrappers(*mut Wrappers),
}

impl Action {
    const RUN: Self = Self::Run(
        #[cfg(feature = "alloc")]
        core::ptr::null(),
    );
}

/// Calls the method that `action` selects. The result has a meaning only if that method returns a kind.
///
/// # Safety
///
/// `bytes` holds an `R`. After `Run` or `Abandon`, which move it out, the caller does not use it again.
unsafe fn act<R: Runnable>(bytes: *const (), action: Action) -> JobKind {
    let task = bytes.cast::<R>();
    // SAFETY: the caller guarantees that `task` is valid, and that it is moved out only once.
    unsafe {
        match action {
            #[cfg(feature = "alloc")]
            Action::Run(slot) => return task.read().run_named(slot.as_ref()),
            #[cfg(not(feature = "alloc"))]
            Action::Run() => return task.read().run_entry(),
            #[cfg(feature = "alloc")]
            Action::Wrappers(place) => place.write((*task).wrappers()),
            Action::Abandon(why) => task.read().abandon(why),
            Action::Bind(pool) => (*task).bind(pool),
            Action::Inspect => return (*task).kind(),
            #[cfg(feature = "alloc")]
            Action::Reserve => return (*task).reserve(),
            #[cfg(feature = "alloc")]
            Action::Header(place) => place.write((*task).header()),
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
    bytes: InlineBytes<BYTES>,
    act: unsafe fn(*const (), Action) -> JobKind,
    platform: PhantomData<fn() -> P>,
}

// A job is `Send` because a `Runnable` is.

// SAFETY: `&Job` reaches only the methods that take `&self`, which never access a user's closure.
unsafe impl<P, const BYTES: usize> Sync for Job<P, BYTES> {}

impl<P, const BYTES: usize> RefUnwindSafe for Job<P, BYTES> {}

opaque_debug!(Job<P, BYTES> where [P, const BYTES: usize]);

impl<P: Platform, const BYTES: usize> Job<P, BYTES> {
    /// Wraps a closure. One that is too large to store inline is boxed.
    #[cfg(feature = "alloc")]
    #[inline]
    pub fn new(task: impl FnOnce() + Send + 'static) -> Self {
        // SAFETY: the closure is `'static`.
        unsafe { Self::from_runnable(Closure(task)) }
    }

    /// Wraps a closure without allocating. One that does not fit is a compile error.
    ///
    /// ```compile_fail,E0080
    /// let bytes = [0_u8; 13];
    /// corepool::task::Job::<corepool_std::Std, 12>::inline(move || println!("{bytes:?}")).run();
    /// ```
    #[inline]
    pub fn inline<F: FnOnce() + Send + 'static>(task: F) -> Self {
        // SAFETY: the closure is `'static`.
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

    /// Stores `task` inline if it fits, and in a box otherwise.
    ///
    /// # Safety
    ///
    /// The job is run or dropped before anything that `task` borrows.
    #[cfg(feature = "alloc")]
    #[inline]
    pub(crate) unsafe fn from_runnable<R: Runnable>(task: R) -> Self {
        // SAFETY: `store` gets only a task that fits. The caller guarantees the borrows.
        unsafe {
            if InlineBytes::<BYTES>::fits::<R>() {
                return Self::store(task);
            }
            Self::from_small(alloc::boxed::Box::new(task))
        }
    }

    /// Stores `task` inline. A task that does not fit is a compile error.
    ///
    /// # Safety
    ///
    /// The job is run or dropped before anything that `task` borrows.
    #[inline]
    pub(crate) unsafe fn from_small<R: Runnable>(task: R) -> Self {
        const {
            assert!(
                align_of::<R>() <= 8,
                "this closure is too aligned for a job: the limit is 8 bytes"
            );
            assert!(
                InlineBytes::<BYTES>::fits::<R>(),
                "this closure is too large for a job: capture less, or raise the pool's `BYTES`"
            );
        }
        // SAFETY: the assertions show that the task fits. The caller guarantees the borrows.
        unsafe { Self::store(task) }
    }

    /// # Safety
    ///
    /// `R` fits in `BYTES`, and the job is run or dropped before anything that `task` borrows.
    #[inline]
    unsafe fn store<R: Runnable>(task: R) -> Self {
        let mut bytes = InlineBytes(UnsafeCell::new(MaybeUninit::uninit()));
        // SAFETY: the caller guarantees that `bytes` has the size and alignment for an `R`.
        unsafe { (&raw mut bytes).cast::<R>().write(task) };
        Self { bytes, act: act::<R>, platform: PhantomData }
    }
}

impl<P, const BYTES: usize> Job<P, BYTES> {
    /// # Safety
    ///
    /// After `Run` or `Abandon` the job is neither used nor dropped.
    #[inline]
    unsafe fn act(&self, action: Action) -> JobKind {
        // SAFETY: `store` chose `self.act` for the type in `self.bytes`, and the value is still there.
        unsafe { (self.act)(self.bytes.0.get().cast(), action) }
    }
}

impl<P, const BYTES: usize> Runnable for Job<P, BYTES> {
    #[inline]
    fn run(self) {
        self.run_entry();
    }

    #[inline]
    fn run_entry(self) -> JobKind {
        // SAFETY: `ManuallyDrop` prevents any further use of the job.
        unsafe { ManuallyDrop::new(self).act(Action::RUN) }
    }

    #[cfg(feature = "alloc")]
    #[inline]
    fn run_named(self, slot: Option<&NameSlot>) -> JobKind {
        ManuallyDrop::new(self).run_in_place_named(slot)
    }

    #[cfg(feature = "alloc")]
    fn wrappers(&self) -> Wrappers {
        let mut wrappers = Wrappers::default();
        // SAFETY: this action does not move the value out, and `wrappers` is valid for a write.
        unsafe { self.act(Action::Wrappers(&raw mut wrappers)) };
        wrappers
    }

    fn abandon(self, why: Abandoned) {
        // SAFETY: `ManuallyDrop` prevents any further use of the job.
        unsafe { ManuallyDrop::new(self).act(Action::Abandon(why)) };
    }

    fn bind(&self, pool: usize) {
        // SAFETY: this action does not move the value out.
        unsafe { self.act(Action::Bind(pool)) };
    }

    fn kind(&self) -> JobKind {
        // SAFETY: this action does not move the value out.
        unsafe { self.act(Action::Inspect) }
    }

    #[cfg(feature = "alloc")]
    fn reserve(&self) -> JobKind {
        // SAFETY: this action does not move the value out.
        unsafe { self.act(Action::Reserve) }
    }

    #[cfg(feature = "alloc")]
    fn header(&self) -> Option<NonNull<()>> {
        let mut header = None;
        // SAFETY: this action does not move the value out, and `header` is valid for a write.
        unsafe { self.act(Action::Header(&raw mut header)) };
        header
    }
}

impl<P, const BYTES: usize> Job<P, BYTES> {
    /// `action` is a `Run`, whose pointer is valid or null.
    #[inline(always)]
    fn run_and_empty(&mut self, action: Action) -> JobKind {
        let act = core::mem::replace(&mut self.act, |_, _| JobKind::Spent);
        // SAFETY: `store` chose `act` for the type in `self.bytes`. Its replacement never reads them.
        unsafe { act((&raw const self.bytes).cast(), action) }
    }

    /// Like `run_in_place`, but does `run_named`.
    #[cfg(feature = "alloc")]
    #[inline]
    pub(crate) fn run_in_place_named(&mut self, slot: Option<&NameSlot>) -> JobKind {
        self.run_and_empty(Action::Run(slot.map_or(core::ptr::null(), core::ptr::from_ref)))
    }
}

impl<P, const BYTES: usize> RunInPlace for Job<P, BYTES> {
    #[inline]
    fn run_in_place(&mut self) -> JobKind {
        self.run_and_empty(Action::RUN)
    }
}

impl<P, const BYTES: usize> Drop for Job<P, BYTES> {
    fn drop(&mut self) {
        // SAFETY: this is the job's last use.
        unsafe { self.act(Action::Abandon(Abandoned::Cancelled)) };
    }
}
