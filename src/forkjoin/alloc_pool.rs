//! The fork/join pool that allocates, and the calls that enter it.

use alloc::sync::Arc;
use alloc::vec::Vec;
use core::mem;

use super::context::ForkContext;
use super::countdown::Countdown;
use super::mailboxes::Share;
use super::pool_state::{ForkJoinKind, SharedQueue};
use super::settings::ForkJoinSettings;
use crate::platform::{Cancellation, Context, Lock, Platform, Spawner, abort_on_panic};
use crate::pool::alloc_pool::{Hooks, PoolOwner, PoolQueue, owned_pool};
use crate::pool::{
    AllocEngine, AllocStorage, BuildError, Growth, PoolHandle, PoolThread, Settings,
};
use crate::queue::OnDrop;
use crate::sync::Relaxed;
use crate::task::{self, Job, TaskError};
use crate::wait::Wait;

/// A fork/join pool for any platform with an allocator and thread-locals. `corepool-std` wraps it.
///
/// Without thread-locals it still runs every task, but no `invoke` is shared among its workers. Use
/// a [`StaticForkJoinPool`](super::StaticForkJoinPool) there.
pub struct ForkJoinPool<P: Platform> {
    kind: Arc<ForkJoinKind<P>>,
    owner: PoolOwner<P>,
}

owned_pool!(ForkJoinPool);

impl<P: Platform> ForkJoinPool<P> {
    /// A fork/join pool with no workers yet.
    ///
    /// # Errors
    ///
    /// If a setting is out of range.
    pub fn new(
        settings: ForkJoinSettings,
        hooks: Hooks,
        spawner: impl Spawner + Send + 'static,
    ) -> Result<Self, BuildError> {
        settings.check()?;
        // The first call sets the barrier up. That is quickest before there are threads.
        let _ = settings.process_barrier && P::has_barrier();
        let mut sizes = Settings::new(0, settings.parallelism + settings.max_spare_threads);
        sizes.keep_alive = settings.keep_alive;
        sizes.measure_times = settings.measure_times;
        let shared = Arc::new(SharedQueue::new(settings.parallelism));
        let queue = PoolQueue::shared(Arc::clone(&shared));
        let kind = AllocStorage::build(sizes, queue, hooks, spawner, |engine| {
            ForkJoinKind::new(engine, shared, &settings)
        });
        let mut owner = PoolOwner::new(Arc::clone(&kind));
        owner.ignores_shutdown = settings.is_common;
        Ok(Self { kind, owner })
    }

    /// How many workers run at once.
    pub fn parallelism(&self) -> usize {
        self.kind.parallelism
    }

    /// Runs `work` on a worker, and waits for its result.
    ///
    /// It runs on the caller if that is a worker of this pool, or if the pool is shut down or cannot
    /// start a thread.
    ///
    /// # Panics
    ///
    /// If `work` does.
    pub fn invoke<R: Send>(&self, work: impl FnOnce(&ForkContext<P>) -> R + Send) -> R {
        match self.is_caller_inside() {
            true => on_this_worker(work),
            false => invoke_from_outside(
                &self.kind.engine,
                |job| _ = self.kind.submit(&mut Some(job)),
                work,
            ),
        }
    }

    /// Runs `work` on the calling thread, which takes a worker's place meanwhile. If no worker is idle,
    /// the next one that finishes a job gives way. In a pool that is shut down, `work` runs alone.
    ///
    /// # Panics
    ///
    /// If `work` does.
    #[inline]
    pub fn invoke_here<R>(&self, work: impl FnOnce(&ForkContext<P>) -> R) -> R {
        if self.is_caller_inside() {
            return on_this_worker(work);
        }
        let (_call, place) = (self.count_call(), self.kind.take_place());
        // A caller that works alone gives the place back, so that a worker can finish the queue.
        match Some(place).filter(|_| !self.kind.engine.is_shutdown()) {
            Some(_place) => self.kind.visit(None, work),
            None => ForkContext::alone(work),
        }
    }

    /// Like [`invoke_here`](Self::invoke_here) if a worker is idle, and else like
    /// [`invoke`](Self::invoke). The caller is not one of the pool's workers.
    ///
    /// # Panics
    ///
    /// If `work` does.
    #[inline]
    pub fn invoke_here_if_idle<R: Send>(
        &self,
        work: impl FnOnce(&ForkContext<P>) -> R + Send,
    ) -> R {
        let _call = self.count_call();
        match self.kind.take_idle_place() {
            Some(_place) => self.kind.visit(None, work),
            None => self.invoke(work),
        }
    }

    /// Tells a `fork()` that the pool is in use, unless a worker does so.
    #[inline]
    fn count_call(&self) -> Option<impl Drop> {
        (self.kind.engine.control.load().workers() == 0).then(|| self.kind.engine.count_call())
    }

    /// Starts the workers that are not running, and says how many it started.
    pub fn prestart(&self) -> usize {
        let (engine, all) = (&self.kind.engine, self.kind.parallelism);
        let start = |_: &usize| engine.start_worker(Growth::UpTo(all), &mut None).is_ok();
        let _call = self.count_call();
        (0..all).take_while(|_| !engine.is_shutdown()).take_while(start).count()
    }

    /// Runs `work` once on each of the pool's first `parallelism` threads, with that thread's number,
    /// and returns the results in that order. If a thread cannot be started, another runs its share.
    ///
    /// # Panics
    ///
    /// If `work` does, once it has ended on every thread.
    pub fn broadcast<R: Send>(&self, work: impl Fn(usize) -> R + Sync) -> Vec<R> {
        let outcomes = Vec::from_iter((0..self.parallelism()).map(|_| Lock::<_, P>::new(None)));
        let broadcast = |ours: &Cancellation<'_>| {
            let run = |slot: usize| {
                let outcome =
                    P::catch_panic(|| Context::as_task::<P, R>(Some(ours), || work(slot)));
                outcomes[slot].with(|place| *place = Some(outcome));
            };
            // SAFETY: we wait for the countdown, and nothing unwinds before that.
            abort_on_panic(|| unsafe { self.start_broadcast(&run) }.wait());
        };
        PoolThread::<P>::sharing_place(|| Cancellation::with_current::<P, _>(broadcast));
        let mut outcomes = outcomes.iter().filter_map(|place| place.with(Option::take));
        outcomes.by_ref().collect::<Result<_, _>>().unwrap_or_else(|panic| {
            outcomes.filter_map(Result::err).for_each(|later| later.dispose::<P>());
            P::resume_panic(panic)
        })
    }

    #[inline]
    fn is_caller_inside(&self) -> bool {
        ForkContext::with_worker(|cx| cx.is_some_and(|cx| self.is_pool_of(cx)))
    }
}

/// What an adapter needs to offer the interface of another scheduler.
impl<P: Platform> ForkJoinPool<P> {
    /// Whether `cx` is a worker of this pool.
    #[inline]
    pub fn is_pool_of(&self, cx: &ForkContext<P>) -> bool {
        cx.works_in(&*self.kind)
    }

    /// Lends `work` the calling thread's context, if the thread's task is already forking in this pool.
    /// It is the quick part of [`invoke`](Self::invoke).
    #[inline(always)]
    pub fn with_forking_caller<R>(&self, work: impl FnOnce(Option<&ForkContext<P>>) -> R) -> R {
        ForkContext::with_forker(|cx| work(cx.filter(|cx| self.is_pool_of(cx))))
    }

    /// Like [`broadcast`](Self::broadcast), but it does not wait. `work` should not panic.
    pub fn spawn_broadcast(&self, work: impl Fn(usize) + Send + Sync + 'static) {
        let share: Share = Arc::new(work);
        if self.kind.engine.unless_inherited(|| self.kind.broadcast(&share)).is_none() {
            (0..self.parallelism()).for_each(|slot| share(slot));
        }
    }

    /// Like [`spawn_broadcast`](Self::spawn_broadcast), for a closure that borrows.
    ///
    /// # Safety
    ///
    /// The caller waits for the countdown before the borrow of `work` ends.
    pub unsafe fn start_broadcast(&self, work: &(dyn Fn(usize) + Sync)) -> Countdown<P> {
        type Work<'a> = &'a (dyn Fn(usize) + Sync + 'a);
        // SAFETY: the reference is used only while the share holds its countdown.
        let work = unsafe { mem::transmute::<Work<'_>, Work<'static>>(work) };
        let countdown = Countdown::default();
        let running = countdown.add();
        self.spawn_broadcast(move |slot| {
            // The last thread to drop the closure drops `running`.
            let _running = &running;
            work(slot);
        });
        countdown
    }

    /// Runs `work` on the calling thread, which stands for the worker in `slot`. The spawner has the
    /// token of that slot, and is not running it.
    pub fn invoke_as<R>(&self, slot: usize, work: impl FnOnce(&ForkContext<P>) -> R) -> R {
        self.kind.become_busy();
        let _idle = OnDrop(|| self.kind.become_idle());
        self.kind.visit(Some(slot), work)
    }

    /// Makes a stalled joiner run other jobs itself from now on, instead of being replaced by a spare.
    pub fn keep_to_own_threads(&self) {
        // Relaxed: a joiner that misses this starts one more spare.
        self.kind.allows_spares.store(false, Relaxed);
    }

    /// Whether the deques of `cx` hold a job.
    pub fn has_local_jobs(&self, cx: &ForkContext<P>) -> bool {
        cx.worker.has_work_or_task()
    }

    /// Runs one job of the worker `cx`, whatever it belongs to, and says whether there was one.
    pub fn run_local_job(&self, cx: &ForkContext<P>) -> bool {
        self.is_pool_of(cx) && abort_on_panic(|| self.kind.run_local_job(cx))
    }

    /// Like [`run_local_job`](Self::run_local_job), but it may also take any other job of the pool.
    pub fn run_any_job(&self, cx: &ForkContext<P>) -> bool {
        self.is_pool_of(cx) && abort_on_panic(|| self.kind.run_any_job(cx))
    }
}

impl<P: Platform> PoolHandle<P> {
    /// Runs `work` on a worker, and waits for its result. The closure may borrow. Only a fork/join pool
    /// shares its forks among the workers. Any other pool runs them one after another.
    ///
    /// It waits for room in a full pool. It runs on the caller if that is a worker of this pool, or if
    /// the pool is shut down, cannot start a thread or discards the task.
    ///
    /// ```
    /// let pool = corepool_std::ForkJoinPool::new(2)?;
    /// let words = ["fork", "join"];
    /// let lengths = pool.handle().invoke(|cx| cx.join(|_| words[0].len(), |_| words[1].len()));
    /// assert_eq!(lengths, (4, 4));
    /// # Ok::<(), corepool_std::BuildError>(())
    /// ```
    ///
    /// # Panics
    ///
    /// If `work` does.
    pub fn invoke<R: Send>(&self, work: impl FnOnce(&ForkContext<P>) -> R + Send) -> R {
        let submit = |job| drop(self.execute_within(job, || Wait::forever().uncancellable()));
        match self.engine().is_own_thread() {
            true => on_this_worker(work),
            false if self.0.runs_awaited_tasks() => {
                invoke_from_outside(self.engine(), submit, work)
            }
            // A thread pool's worker has a place of its own, so it must not share that of the caller.
            false => submit_and_join(self.engine(), submit, None, work),
        }
    }
}

/// Runs `work` as a job of `engine`. `submit` gives the job to that pool, or else drops it.
fn invoke_from_outside<P: Platform, R: Send>(
    engine: &AllocEngine<P>,
    submit: impl FnOnce(Job<P>),
    work: impl FnOnce(&ForkContext<P>) -> R + Send,
) -> R {
    PoolThread::<P>::sharing_place(|| {
        Cancellation::with_current::<P, R>(|ours| submit_and_join(engine, submit, Some(ours), work))
    })
}

/// With a `caller`, the work runs as a part of that task. Otherwise it is a task of its own.
fn submit_and_join<P: Platform, R: Send>(
    engine: &AllocEngine<P>,
    submit: impl FnOnce(Job<P>),
    caller: Option<&Cancellation<'_>>,
    work: impl FnOnce(&ForkContext<P>) -> R + Send,
) -> R {
    // The task only borrows the closure, which is thus still here if the task never runs.
    let mut unstarted = Some(work);
    // A worker of another pool waits through a countdown, so that it still serves that pool.
    let countdown =
        ForkContext::<P>::with_worker(|cx| cx.and(caller).map(|_| Countdown::<P>::default()));
    let running = countdown.as_ref().map(Countdown::add);
    let task = || {
        let _running = running;
        let work = unstarted.take()?;
        Some(match caller {
            Some(caller) => Context::as_task::<P, R>(Some(caller), || on_this_worker(work)),
            None => on_this_worker(work),
        })
    };
    // SAFETY: the job is never handed out, nothing unwinds before the join, and the join returns
    // only once the task has been run or dropped.
    let (job, handle) = unsafe { task::new_borrowing(task, engine.pool_id()) };
    let outcome = abort_on_panic(|| {
        // Dropping a job that is refused cancels its handle.
        submit(job);
        countdown.iter().for_each(Countdown::wait);
        handle.join()
    });
    match (outcome, unstarted) {
        (Ok(Some(result)), _) => result,
        (Err(TaskError::Panicked(panic)), _) => P::resume_panic(panic),
        (_, work) => ForkContext::alone(work.expect("a task that never ran left its closure")),
    }
}

/// Runs `work` with the calling worker's context, or alone on a platform without thread-locals.
fn on_this_worker<P: Platform, R>(work: impl FnOnce(&ForkContext<P>) -> R) -> R {
    ForkContext::with_current(|cx| match cx {
        Some(cx) => work(cx),
        None => ForkContext::alone(work),
    })
}
