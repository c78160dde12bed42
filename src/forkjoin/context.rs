//! The part of a worker that only its own thread uses.
//!
//! A pool keeps a [`WorkerCell`] for each worker. Any thread can reach the [`WorkerState`] in it. One
//! thread at a time *claims* and *enters* the cell, and gets its [`ForkContext`], which is neither `Send` nor `Sync`.
//! So a reference to a context proves that the caller owns that worker's deques.
//!
//! A context reaches its pool through [`DynRegistry`], so its type does not depend on the kind of
//! pool. A thread that works *alone* has a cell on its own stack, and no registry.

use core::ops::Deref;
use core::ptr::NonNull;

use super::frame::{Frame, TaskId};
use super::worker::{SLOTS, WorkerState};
use crate::lockfree::Vacant;
use crate::lockfree::chase_lev::{FenceFreeDeque, OwnerRef};
use crate::platform::{Cancellation, Context, Platform};
use crate::sync::{Acquire, AtomicBool, Padded, Relaxed, Release, UnsafeCell};

/// What a worker needs from its pool during a `join` or a scope.
pub(super) trait DynRegistry<P: Platform>: Sync {
    /// Wakes the workers that may run a job of `frame`. The caller has made a `SeqCst` fence or write
    /// since that job became the oldest in its deque.
    ///
    /// `holder` is the worker whose deque that is. It may be `None` if the job's pusher has named it.
    fn notify_work(&self, holder: Option<&WorkerState<P>>, frame: Option<&Frame>);

    /// Whether this pool's thieves have a barrier now.
    fn has_barrier(&self) -> bool {
        P::has_barrier()
    }

    /// Runs descendants of `awaited`, or sleeps, until `is_done` returns true. It never unwinds.
    fn help_until(&self, cx: &ForkContext<P>, awaited: TaskId, is_done: &dyn Fn() -> bool);

    /// Like `help_until`, for a fork. Unlike a join's job or a scope, that need not descend from the
    /// caller's frame.
    #[cfg(feature = "alloc")]
    fn help_fork_until(&self, cx: &ForkContext<P>, fork: TaskId, is_done: &dyn Fn() -> bool) {
        self.help_until(cx, fork, is_done);
    }

    /// Does what [`ForkContext::parallelism`] says.
    fn parallelism(&self) -> usize;

    /// Does what [`ForkContext::index`] says.
    fn index_of(&self, cx: &ForkContext<P>) -> usize;

    /// Makes sure that the worker which waits for `finished` has an index. `thief` has just finished it.
    #[cfg(feature = "alloc")]
    fn hand_index_over(&self, _thief: &ForkContext<P>, _finished: TaskId) {}

    /// Calls `sleep` for a worker that waits for `fork` without helping. `sleep` gets the condition
    /// that ends it, which may hold before `is_done` does.
    #[cfg(feature = "alloc")]
    fn block_for_fork(
        &self,
        _cx: &ForkContext<P>,
        _fork: TaskId,
        is_done: &dyn Fn() -> bool,
        sleep: &dyn Fn(&dyn Fn() -> bool),
    ) {
        sleep(is_done);
    }

    /// Whether the mailbox of `cx` holds a share of a broadcast.
    #[cfg(feature = "alloc")]
    fn has_share(&self, _cx: &ForkContext<P>) -> bool {
        false
    }

    /// Runs the oldest share in the mailbox of `cx`, and says whether there was one.
    #[cfg(feature = "alloc")]
    fn run_share(&self, _cx: &ForkContext<P>) -> bool {
        false
    }

    /// Serves the pool until `is_done`, and returns true. The thread that makes `is_done` true unparks
    /// this one. Returns false at once if the pool needs nothing from a worker that waits.
    #[cfg(feature = "alloc")]
    fn serve_until(&self, _cx: &ForkContext<P>, _is_done: &dyn Fn() -> bool) -> bool {
        false
    }

    /// Whether the worker that waits for `fork` should block, so that a spare thread can run the forks
    /// which `fork` has made. The waiter may not run them itself.
    #[cfg(feature = "alloc")]
    fn needs_spare_for(&self, _fork: TaskId) -> bool {
        false
    }

    /// Wakes the worker that waits for the fork `finished`.
    #[cfg(feature = "alloc")]
    fn wake_joiner_of(&self, finished: TaskId);
}

/// A worker of a fork/join pool, as the code that runs on it sees it.
///
/// Each closure gets the context of the worker that runs it. A context cannot go to another thread.
#[doc(alias = "ForkJoinTask", alias = "ForkJoinWorkerThread")]
#[repr(C)]
pub struct ForkContext<P: Platform> {
    pub(super) worker: WorkerState<P>,
    /// The worker's pool. This pointer also makes the context neither `Send` nor `Sync`.
    registry: UnsafeCell<Option<NonNull<dyn DynRegistry<P>>>>,
    /// The innermost `ScopeLocal` on this thread's stack, or null.
    #[cfg(feature = "alloc")]
    pub(super) scope_local: core::cell::Cell<*const ()>,
    /// The last *stamp*. A worker numbers the tasks and forks that it queues with rising stamps.
    #[cfg(feature = "alloc")]
    pub(super) stamp: core::cell::Cell<u64>,
    #[cfg(feature = "alloc")]
    pub(super) occupant: super::worker::Occupant,
    #[cfg(feature = "alloc")]
    pub(super) loop_costs: super::loop_costs::LoopCosts,
    /// Whether a thread has claimed the cell. This is the one field here that other threads use.
    is_claimed: AtomicBool,
}

opaque_debug!(ForkContext<P> where [P: Platform]);

impl<P: Platform> ForkContext<P> {
    /// Lends `work` the context of the fork/join worker that is the calling thread, if it is one.
    /// On a platform without thread-locals, `work` always gets `None`.
    #[inline(always)]
    pub fn with_current<R>(work: impl FnOnce(Option<&Self>) -> R) -> R {
        Self::with_forker(
            #[inline(always)]
            |cx| match cx {
                Some(cx) => work(Some(cx)),
                None => Self::with_current_in_new_frame(work),
            },
        )
    }

    /// The quick part of `with_current`. It gives `None` unless the calling task has a frame.
    #[inline(always)]
    pub(super) fn with_forker<R>(work: impl FnOnce(Option<&Self>) -> R) -> R {
        // SAFETY: `Platform` promises that this is the context's pointer, which a `run_as` for this
        // platform has set further up this stack.
        work(P::forker().map(|cx| unsafe { cx.cast::<Self>().as_ref() }))
    }

    /// The rest of `with_current`, for a task that has no frame yet. Most tasks never need one.
    #[cold]
    #[inline(never)]
    fn with_current_in_new_frame<R>(work: impl FnOnce(Option<&Self>) -> R) -> R {
        Self::with_worker(|cx| match cx {
            Some(cx) if cx.worker.frames.has_room() => cx.in_task_frame(|cx| work(Some(cx))),
            Some(_) => Self::alone(|cx| work(Some(cx))),
            None => work(None),
        })
    }

    /// Like `with_current`, but the calling task may have no frame. So `work` must not give the
    /// context to user code.
    #[inline(always)]
    pub(super) fn with_worker<R>(work: impl FnOnce(Option<&Self>) -> R) -> R {
        // SAFETY: a `WorkerCell::enter` for this platform, further up this stack, set the pointer.
        work(Context::fork_join_worker::<P>().map(|cx| unsafe { cx.cast::<Self>().as_ref() }))
    }

    /// How many workers of this pool run at once. It is 1 for a thread that works alone.
    #[inline]
    pub fn parallelism(&self) -> usize {
        self.registry().map_or(1, DynRegistry::parallelism)
    }

    /// A number below [`parallelism`](Self::parallelism) that no other running worker of the pool has.
    /// Use it to pick a buffer or a counter for each worker.
    ///
    /// A spare thread may take the index of a worker that sleeps. So ask again after a call that can
    /// wait, such as `join`. While more workers run than the parallelism, this may wait for an index.
    /// A `join`, a scope and `Fork::join` bring an index back from the worker that they waited for.
    /// Other waits do not, so after one of those do not ask while you hold a lock that other jobs take.
    /// A thread that works alone, as in a pool that is shut down, gets 0.
    ///
    /// ```
    /// # let pool = corepool_std::ForkJoinPool::new(2).unwrap();
    /// let sums = [(); 2].map(|()| std::sync::Mutex::new(0));
    /// pool.invoke_here(|cx| {
    ///     cx.split_for_each(0..100, 1, |cx, n| *sums[cx.index()].try_lock().unwrap() += n.start);
    /// });
    /// assert_eq!(sums.iter().map(|sum| *sum.lock().unwrap()).sum::<i32>(), 4950);
    /// ```
    #[doc(alias = "getPoolIndex", alias = "current_thread_index")]
    #[inline]
    pub fn index(&self) -> usize {
        #[cfg(feature = "alloc")]
        if let Some(index) = self.occupant.index.get() {
            return index;
        }
        self.registry().map_or(0, |registry| registry.index_of(self))
    }

    /// Runs `work` on the calling thread, in a context that no thief can reach.
    #[inline(never)]
    pub(super) fn alone<R>(work: impl FnOnce(&Self) -> R) -> R {
        // SAFETY: no other thread knows this cell.
        unsafe { WorkerCell::new().enter(None, |cx| cx.in_task_frame(work)) }
    }

    #[inline]
    pub(super) fn registry(&self) -> Option<&(dyn DynRegistry<P> + 'static)> {
        // SAFETY: `enter` wrote the field on this thread, and borrows the registry until it returns.
        self.registry.with(|registry| unsafe { (*registry).map(|registry| registry.as_ref()) })
    }

    #[cfg(feature = "alloc")]
    #[inline]
    pub(super) fn works_in(&self, registry: &dyn DynRegistry<P>) -> bool {
        self.registry().is_some_and(|own| core::ptr::addr_eq(own, registry))
    }

    /// The owner's end of this worker's `stack_jobs`.
    #[inline(always)]
    pub(super) fn stack_jobs(&self) -> OwnerRef<'_, FenceFreeDeque<SLOTS>> {
        // SAFETY: only the thread that has entered the cell has its context.
        unsafe { OwnerRef::new(&self.worker.stack_jobs) }
    }

    cfg_arc! {
        /// The owner's end of this worker's `local_queue`.
        #[inline]
        pub(super) fn local_queue(&self) -> OwnerRef<'_, super::worker::LocalQueue<P>> {
            // SAFETY: only the thread that has entered the cell has its context.
            unsafe { OwnerRef::new(&self.worker.local_queue) }
        }
    }

    #[cfg(feature = "alloc")]
    #[inline]
    pub(super) fn next_stamp(&self) -> u64 {
        self.stamp.update(|stamp| stamp + 1);
        self.stamp.get()
    }

    /// Wakes `joiner`, which may be waiting for `finished`. This worker has just finished that.
    #[inline]
    pub(super) fn wake_joiner(&self, joiner: &WorkerState<P>, _finished: TaskId) {
        // SeqCst: pairs with the fence in `Indexes::before_sleep`, and with the one with which the
        // joiner registers on its `latch`. Relaxed: this fence orders the load of `uses_index`.
        crate::sync::fence(crate::sync::SeqCst);
        #[cfg(feature = "alloc")]
        if let Some(registry) = self.registry().filter(|_| joiner.uses_index.load(Relaxed)) {
            registry.hand_index_over(self, _finished);
        }
        joiner.latch.wake_one_after_seq_cst();
    }

    /// Calls [`DynRegistry::notify_work`], if this worker has a pool.
    #[inline]
    pub(super) fn notify_work(&self, holder: Option<&WorkerState<P>>, frame: Option<&Frame>) {
        if let Some(registry) = self.registry() {
            registry.notify_work(holder, frame);
        }
    }

    /// Notifies the pool of the oldest job in the `stack_jobs` of `worker`, if there is one.
    #[inline]
    pub(super) fn notify_oldest_job(&self, worker: &WorkerState<P>) {
        if let Some(index) = worker.stack_jobs.oldest_index() {
            self.notify_work(Some(worker), worker.frames.frame_of(index));
        }
    }

    /// Whether this worker's joins may skip their fences. One that works alone has no thieves.
    #[inline]
    pub(super) fn may_skip_fences(&self) -> bool {
        #[cfg(all(feature = "alloc", not(target_os = "none")))]
        if let Some(left) = self.occupant.fences_left.get().checked_sub(1) {
            self.occupant.fences_left.set(left);
            return false;
        }
        self.registry().is_none_or(DynRegistry::has_barrier)
    }

    cfg_arc! {
        /// Prepares a thread that has entered cell `number` of a large pool.
        #[inline]
        pub(super) fn join_large_pool(&self, number: usize, parallelism: usize) {
            // With more, the fences would take longer than a steal does.
            const MOST_FIRST_FENCES: usize = 32;
            self.worker.number.store(number, Relaxed);
            self.occupant.first_fences.set(MOST_FIRST_FENCES.min(2 * (parallelism - 2)));
        }
    }

    /// In a large pool, makes the next few joins fence, so that thieves need no barrier for them.
    ///
    /// A worker does this when it begins a task, has stolen a job or has lost one. Other workers are then
    /// likely to be idle, and a barrier would interrupt every core.
    #[inline]
    pub(super) fn fence_first_joins(&self) {
        #[cfg(all(feature = "alloc", not(target_os = "none")))]
        self.occupant.fences_left.set(self.occupant.first_fences.get());
    }

    /// Lets thieves take all of this worker's `stack_jobs` without a barrier. A worker does this before
    /// it blocks, because the barrier may be refused while it sleeps.
    #[cfg(feature = "alloc")]
    pub(super) fn expose_jobs(&self) {
        if self.stack_jobs().expose() {
            // SeqCst: pairs with the fence with which a thief registers before it sleeps. If weaker,
            // we could miss a thief whose barrier was refused, while it misses the exposed jobs.
            // This guards only progress.
            crate::sync::fence(crate::sync::SeqCst);
            self.notify_oldest_job(&self.worker);
        }
    }

    /// The frame that this worker's next job will belong to.
    #[inline]
    pub(super) fn innermost_frame(&self) -> Option<&Frame> {
        self.worker.frames.frame_of(self.stack_jobs().next_index())
    }

    /// Runs `work` in a new frame for `task`, as a part of the same task as the jobs of `parent`.
    ///
    /// # Safety
    ///
    /// `parent` is a frame of this pool, and stays open until this call returns. So `work` must not
    /// let the joiner go on: that could free the cancellation, which the new frame still borrows.
    #[inline]
    pub(super) unsafe fn in_frame<R>(
        &self,
        task: TaskId,
        parent: Option<&Frame>,
        work: impl FnOnce(&Frame) -> R,
    ) -> R {
        // SAFETY: the caller keeps `parent` open.
        self.run_as(task, parent, parent.and_then(|parent| unsafe { parent.cancellation() }), work)
    }

    /// Runs `work` in a new frame, whose jobs are parts of the calling thread's task.
    #[inline]
    pub(super) fn in_task_frame<R>(&self, work: impl FnOnce(&Self) -> R) -> R {
        self.fence_first_joins();
        // Without thread-locals no task can see a cancellation, so the frame is saved.
        if P::context().is_null() {
            return work(self);
        }
        Cancellation::with_current::<P, R>(|ours| self.with_cancellation(Some(ours), work))
    }

    /// Runs `work` in a new frame, whose jobs observe `cancellation`.
    #[inline]
    pub(super) fn with_cancellation<R>(
        &self,
        cancellation: Option<&Cancellation<'_>>,
        work: impl FnOnce(&Self) -> R,
    ) -> R {
        // No job has this address, so no joiner waits for the frame itself.
        self.run_as(TaskId::dangling(), self.innermost_frame(), cancellation, |_| work(self))
    }

    #[inline]
    fn run_as<R>(
        &self,
        task: TaskId,
        parent: Option<&Frame>,
        cancellation: Option<&Cancellation<'_>>,
        work: impl FnOnce(&Frame) -> R,
    ) -> R {
        let first_index = self.stack_jobs().next_index();
        self.worker.frames.with_frame(task, parent, cancellation, first_index, |frame| {
            #[cfg(feature = "alloc")]
            if self.occupant.is_in_large_pool() {
                frame.relatives.open(
                    self.worker.number(),
                    frame.with_ancestors().skip(1).map(|it| &it.relatives),
                );
            }
            let running = cancellation.map(|it| it as _);
            Context::as_forker::<P, R>(NonNull::from(self).cast(), running, || work(frame))
        })
    }

    #[inline]
    pub(super) fn count_steal(&self) {
        // Relaxed: `steals` is a statistic, and has one writer.
        self.worker.steals.store(self.worker.steals.load(Relaxed).wrapping_add(1), Relaxed);
    }
}

/// The storage of one worker, which threads share. It dereferences to the [`WorkerState`].
pub(super) struct WorkerCell<P: Platform>(ForkContext<P>);

// SAFETY: `WorkerState` and `is_claimed` are `Sync`. Only the thread that has entered the cell reaches the other fields.
unsafe impl<P: Platform> Sync for WorkerCell<P> {}
// SAFETY: the context's pointers are used only during `enter`, which borrows the cell.
unsafe impl<P: Platform> Send for WorkerCell<P> {}

impl<P: Platform> WorkerCell<P> {
    const_fn! {
        pub(super) const fn new() -> Self {
            Self(ForkContext {
                worker: WorkerState::new(),
                registry: UnsafeCell::new(None),
                #[cfg(feature = "alloc")]
                scope_local: core::cell::Cell::new(core::ptr::null()),
                #[cfg(feature = "alloc")]
                stamp: core::cell::Cell::new(0),
                #[cfg(feature = "alloc")]
                occupant: super::worker::Occupant::new(),
                #[cfg(feature = "alloc")]
                loop_costs: super::loop_costs::LoopCosts::new(),
                is_claimed: AtomicBool::new(false),
            })
        }
    }

    /// Claims the cell for the calling thread, unless another thread has it.
    #[inline]
    pub(super) fn claim(&self) -> Option<ClaimedCell<'_, P>> {
        // Acquire: pairs with the store in the previous `ClaimedCell::drop`.
        let is_claimed = &self.0.is_claimed;
        (!is_claimed.load(Relaxed) && !is_claimed.swap(true, Acquire)).then(|| ClaimedCell(self))
    }

    /// Runs `work` with this cell's context, as a worker of `registry`.
    ///
    /// # Safety
    ///
    /// No other call is inside this cell, and the previous one happens before this one. The cell
    /// belongs to `registry`. If there is no registry, no other thread steals from the cell.
    unsafe fn enter<R>(
        &self,
        registry: Option<&(dyn DynRegistry<P> + 'static)>,
        work: impl FnOnce(&ForkContext<P>) -> R,
    ) -> R {
        // SAFETY: the cell is ours.
        self.0.registry.with_mut(|place| unsafe { *place = registry.map(NonNull::from) });
        self.0.stack_jobs().expose();
        #[cfg(feature = "alloc")]
        self.0.occupant.outer.set(P::context());
        Context::as_fork_join_worker::<P, R>(NonNull::from(&self.0).cast(), || work(&self.0))
    }
}

/// A cell that the calling thread has claimed. Dropping it frees the cell.
pub(super) struct ClaimedCell<'a, P: Platform>(&'a WorkerCell<P>);

impl<P: Platform> ClaimedCell<'_, P> {
    /// Runs `work` with the cell's context, as a worker of `registry`.
    ///
    /// # Safety
    ///
    /// The cell belongs to `registry`.
    #[inline]
    pub(super) unsafe fn enter<R>(
        self,
        registry: &(dyn DynRegistry<P> + 'static),
        work: impl FnOnce(&ForkContext<P>) -> R,
    ) -> R {
        // SAFETY: `is_claimed` gives the cell to one thread at a time, and the caller promises the rest.
        unsafe { self.0.enter(Some(registry), work) }
    }
}

impl<P: Platform> Drop for ClaimedCell<'_, P> {
    #[inline]
    fn drop(&mut self) {
        // Release: pairs with the swap in `WorkerCell::claim`.
        self.0.0.is_claimed.store(false, Release);
    }
}

impl<P: Platform> Deref for WorkerCell<P> {
    type Target = WorkerState<P>;

    #[inline(always)]
    fn deref(&self) -> &WorkerState<P> {
        &self.0.worker
    }
}

impl<P: Platform> Vacant for Padded<WorkerCell<P>> {
    fn vacant() -> Self {
        Padded::new(WorkerCell::new())
    }
}
