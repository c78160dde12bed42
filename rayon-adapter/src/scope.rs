//! Scopes, whose jobs may borrow.
//!
//! If a member of the pool opens a scope, its jobs are *forks* of a corepool scope, and that member
//! helps with them. If another thread opens one in place, its jobs are *tasks*, and that thread only
//! waits for them. Either way the scope stays where it is until all of its jobs have ended.

use std::marker::PhantomData;
use std::ptr::{self, NonNull};
use std::sync::atomic::AtomicPtr;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Mutex, PoisonError};
use std::{fmt, mem, panic};

use corepool::raw::{Countdown, scope_in_order};
use corepool_std::{ForkScope, Std};

use crate::broadcast::BroadcastContext;
use crate::handlers::{Payload, catch};
use crate::pool::{Fifo, Pool};
use crate::start::with_current_pool;

/// A reference without a lifetime, to something that outlives all of a scope's jobs.
struct Shared<T: ?Sized>(NonNull<T>);

// SAFETY: it stands for a `&T`.
unsafe impl<T: Sync + ?Sized> Send for Shared<T> {}
// SAFETY: it stands for a `&T`.
unsafe impl<T: Sync + ?Sized> Sync for Shared<T> {}

impl<T: ?Sized> Shared<T> {
    /// # Safety
    ///
    /// `target` stays valid while the result is used.
    unsafe fn new(target: &T) -> Self {
        Self(NonNull::from(target))
    }

    fn get(&self) -> &T {
        // SAFETY: the caller of `new` promised it.
        unsafe { self.0.as_ref() }
    }
}

/// The jobs of either kind of scope.
struct Jobs {
    pool: Shared<Pool>,
    /// The `ForkScope`, if the jobs are forks. Relaxed: it is set before the scope is shared.
    forks: AtomicPtr<()>,
    /// The count of the jobs, if they are tasks.
    tasks: Option<Countdown<Std>>,
    /// The first panic of a task or a broadcast.
    panic: Mutex<Option<Payload>>,
}

impl Jobs {
    /// # Safety
    ///
    /// `pool` outlives the result.
    unsafe fn new(pool: &Pool) -> Self {
        let tasks = (!pool.is_own()).then(Countdown::default);
        Self {
            // SAFETY: the caller promises it.
            pool: unsafe { Shared::new(pool) },
            forks: AtomicPtr::default(),
            tasks,
            panic: Mutex::default(),
        }
    }

    /// Runs `body`, and waits for all jobs.
    fn run<R>(&self, body: impl FnOnce() -> R) -> R {
        let outcome = catch(|| {
            self.pool.get().enter(|cx| match cx {
                Some(cx) => scope_in_order(cx, |forks| {
                    self.forks.store(ptr::from_ref(forks).cast_mut().cast(), Relaxed);
                    body()
                }),
                None => body(),
            })
        });
        self.tasks.iter().for_each(|tasks| Pool::while_serving_own(|| tasks.wait()));
        let of_job = self.panic.lock().unwrap_or_else(PoisonError::into_inner).take();
        outcome
            .and_then(|result| of_job.map_or(Ok(result), Err))
            .unwrap_or_else(|it| panic::resume_unwind(it))
    }

    fn keep_panic(&self, job: impl FnOnce()) {
        if let Err(payload) = catch(job) {
            let mut first = self.panic.lock().unwrap_or_else(PoisonError::into_inner);
            match *first {
                None => *first = Some(payload),
                // A destructor that panics must not unwind into the pool.
                Some(_) => mem::forget(catch(|| drop(payload))),
            }
        }
    }

    /// # Safety
    ///
    /// The caller is the body or a job of this scope, and `job` stays valid until `run` returns.
    #[inline]
    unsafe fn spawn<'a>(&self, job: impl FnOnce() + Send + 'a) {
        let Some(tasks) = &self.tasks else {
            // SAFETY: `run` has stored the pointer, and that scope waits for our caller and for `job`.
            let forks: &'a ForkScope<'a, 'a> = unsafe { &*self.forks.load(Relaxed).cast() };
            return drop(forks.fork(move |_| job()));
        };
        type Boxed<'a> = Box<dyn FnOnce() + Send + 'a>;
        // SAFETY: `run` waits for `pending`, which is dropped after the last use of these two.
        let (job, jobs) = unsafe {
            (mem::transmute::<Boxed<'a>, Boxed<'static>>(Box::new(job)), Shared::new(self))
        };
        let pending = tasks.add();
        self.pool.get().spawn(move || {
            jobs.get().keep_panic(job);
            drop(pending);
        });
    }

    /// # Safety
    ///
    /// As for [`spawn`](Self::spawn).
    unsafe fn spawn_broadcast(&self, job: impl Fn(BroadcastContext<'_>) + Send + Sync) {
        let pool = self.pool.get();
        pool.keep_to_own_threads();
        let threads = pool.core.parallelism();
        // SAFETY: the scope outlives its jobs.
        let jobs = unsafe { Shared::new(self) };
        let share = std::sync::Arc::new(move |index| {
            jobs.get().keep_panic(|| job(BroadcastContext::new(index, threads)))
        });
        // SAFETY: the job below keeps `share` until it has waited for the countdown, and the scope waits
        // for that job.
        unsafe {
            let countdown = pool.core.start_broadcast(&*share);
            self.spawn(move || {
                countdown.wait();
                drop(share);
            });
        }
    }
}

/// Spawns jobs that may borrow for `'scope`. A thread runs its own jobs newest first.
pub struct Scope<'scope> {
    jobs: Jobs,
    invariant: PhantomData<fn(&'scope ()) -> &'scope ()>,
}

impl<'scope> Scope<'scope> {
    pub(crate) fn run<R>(pool: &Pool, body: impl FnOnce(&Self) -> R) -> R {
        // SAFETY: the scope ends in this function.
        let scope = Self { jobs: unsafe { Jobs::new(pool) }, invariant: PhantomData };
        scope.jobs.run(|| body(&scope))
    }

    /// Runs `body` before the scope ends. It gets the scope, so that it can spawn more.
    #[inline]
    pub fn spawn<BODY>(&self, body: BODY)
    where
        BODY: FnOnce(&Scope<'scope>) + Send + 'scope,
    {
        // SAFETY: only the scope's body and jobs have a reference to it, and `'scope` outlasts `run`.
        unsafe {
            let scope = Shared::new(self);
            self.jobs.spawn(move || body(scope.get()));
        }
    }

    /// Runs `body` on every thread of the pool before the scope ends.
    pub fn spawn_broadcast<BODY>(&self, body: BODY)
    where
        BODY: Fn(&Scope<'scope>, BroadcastContext<'_>) + Send + Sync + 'scope,
    {
        // SAFETY: as in `spawn`.
        unsafe {
            let scope = Shared::new(self);
            self.jobs.spawn_broadcast(move |context| body(scope.get(), context));
        }
    }
}

impl fmt::Debug for Scope<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Scope").finish_non_exhaustive()
    }
}

type FifoJob<'scope> = Box<dyn FnOnce(&ScopeFifo<'scope>) + Send + 'scope>;

/// Like [`Scope`], but its jobs start oldest first.
pub struct ScopeFifo<'scope> {
    jobs: Jobs,
    fifo: Fifo<FifoJob<'scope>>,
}

impl<'scope> ScopeFifo<'scope> {
    pub(crate) fn run<R>(pool: &Pool, body: impl FnOnce(&Self) -> R) -> R {
        // SAFETY: the scope ends in this function.
        let scope = Self { jobs: unsafe { Jobs::new(pool) }, fifo: Fifo::new() };
        scope.jobs.run(|| body(&scope))
    }

    /// Runs `body` before the scope ends, and starts it after the jobs that were spawned before it.
    pub fn spawn_fifo<BODY>(&self, body: BODY)
    where
        BODY: FnOnce(&ScopeFifo<'scope>) + Send + 'scope,
    {
        self.fifo.push(Box::new(body));
        // SAFETY: only the scope's body and jobs have a reference to it, and `'scope` outlasts `run`.
        unsafe {
            let scope = Shared::new(self);
            self.jobs.spawn(move || scope.get().fifo.pop()(scope.get()));
        }
    }

    /// Runs `body` on every thread of the pool before the scope ends.
    pub fn spawn_broadcast<BODY>(&self, body: BODY)
    where
        BODY: Fn(&ScopeFifo<'scope>, BroadcastContext<'_>) + Send + Sync + 'scope,
    {
        // SAFETY: as in `spawn_fifo`.
        unsafe {
            let scope = Shared::new(self);
            self.jobs.spawn_broadcast(move |context| body(scope.get(), context));
        }
    }
}

impl fmt::Debug for ScopeFifo<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ScopeFifo").finish_non_exhaustive()
    }
}

/// Runs `op` in the current pool, and waits for the jobs that it spawns.
///
/// # Panics
///
/// If `op` or a job does, once all jobs have ended.
pub fn scope<'scope, OP, R>(op: OP) -> R
where
    OP: FnOnce(&Scope<'scope>) -> R + Send,
    R: Send,
{
    with_current_pool(|pool| pool.install(true, |_, _| Scope::run(pool, op)))
}

/// Like [`scope`], but the jobs start oldest first.
///
/// # Panics
///
/// If `op` or a job does, once all jobs have ended.
pub fn scope_fifo<'scope, OP, R>(op: OP) -> R
where
    OP: FnOnce(&ScopeFifo<'scope>) -> R + Send,
    R: Send,
{
    with_current_pool(|pool| pool.install(true, |_, _| ScopeFifo::run(pool, op)))
}

/// Like [`scope`], but `op` runs on the calling thread, which does not join the pool for it.
pub fn in_place_scope<'scope, OP, R>(op: OP) -> R
where
    OP: FnOnce(&Scope<'scope>) -> R,
{
    with_current_pool(|pool| Scope::run(pool, op))
}

/// Like [`in_place_scope`], but the jobs start oldest first.
pub fn in_place_scope_fifo<'scope, OP, R>(op: OP) -> R
where
    OP: FnOnce(&ScopeFifo<'scope>) -> R,
{
    with_current_pool(|pool| ScopeFifo::run(pool, op))
}
