//! Starting a pool's threads, and the global pool.
//!
//! All of a pool's threads start while it is built, through the user's spawn handler if there is one.
//! They never time out. Later the pool asks only for *spare* threads, each of which replaces a thread
//! that has been waiting for [`STALL_TIME`]. A pool with a handler for its threads gets no spares.

use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError, Weak};
use std::time::Duration;
use std::{env, fmt, io, mem, thread};

use corepool::platform::{Parker, SpawnError, Spawner, Token};
use corepool::raw::{ForkJoinPool, ForkJoinSettings, Hooks};
use corepool_std::{MAX_PARALLELISM, Std};

use crate::error::{Cause, ThreadPoolBuildError};
use crate::handlers::Handlers;
use crate::pool::{Fifo, Pool};

/// How long a thread waits for its own work before other jobs may run in its place.
const STALL_TIME: Duration = Duration::from_millis(100);

static GLOBAL: OnceLock<Arc<Pool>> = OnceLock::new();
/// Held while the global pool is built, so that it is built once.
static BUILDING_GLOBAL: Mutex<()> = Mutex::new(());

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// One of a pool's threads, for a [spawn handler](crate::ThreadPoolBuilder::spawn_handler) to start.
pub struct ThreadBuilder {
    token: Token,
    pool: Arc<Pool>,
    index: usize,
    name: Option<String>,
    stack_size: Option<usize>,
}

impl ThreadBuilder {
    /// The thread's index in its pool.
    pub fn index(&self) -> usize {
        self.index
    }

    /// The name that the builder's `thread_name` gave it.
    pub fn name(&self) -> Option<&str> {
        self.name.as_deref()
    }

    /// The builder's `stack_size`.
    pub fn stack_size(&self) -> Option<usize> {
        self.stack_size
    }

    /// Works for the pool on the calling thread, until the pool has been dropped and its jobs are done.
    pub fn run(self) {
        let Self { token, pool, index, .. } = self;
        // SAFETY: `pool` is dropped after the membership.
        let _membership = unsafe { pool.admit(Some(index)) };
        let handlers = &pool.handlers;
        handlers.start.iter().for_each(|start| handlers.guard(|| start(index)));
        token.run();
        handlers.exit.iter().for_each(|exit| handlers.guard(|| exit(index)));
    }

    /// The standard library's builder for this thread.
    pub(crate) fn os_thread(&self) -> thread::Builder {
        let builder =
            self.name.iter().fold(thread::Builder::new(), |it, name| it.name(name.clone()));
        self.stack_size.into_iter().fold(builder, thread::Builder::stack_size)
    }

    pub(crate) fn spawn(self) -> io::Result<()> {
        self.os_thread().spawn(|| self.run()).map(drop)
    }
}

impl fmt::Debug for ThreadBuilder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ThreadBuilder")
            .field("index", &self.index)
            .field("name", &self.name)
            .field("stack_size", &self.stack_size)
            .finish_non_exhaustive()
    }
}

/// What the pool's spawner does with a token.
enum Stage {
    /// It keeps the token for `Settings::start`.
    Building(Vec<Token>),
    /// It starts a spare, which takes its name from one of the first threads.
    Spares {
        pool: Weak<Pool>,
        names: Vec<Option<String>>,
        stack_size: Option<usize>,
    },
    NoSpares,
}

struct Threads(Arc<Mutex<Stage>>);

impl Spawner for Threads {
    fn spawn(&self, index: usize, token: Token) -> Result<(), SpawnError> {
        let spare = match &mut *lock(&self.0) {
            Stage::Building(tokens) => {
                tokens.push(token);
                return Ok(());
            }
            Stage::Spares { pool, names, stack_size } => {
                pool.upgrade().map(|pool| (pool, names[index % names.len()].clone(), *stack_size))
            }
            Stage::NoSpares => None,
        };
        let (pool, name, stack_size) = spare.ok_or(SpawnError)?;
        ThreadBuilder { token, pool, index, name, stack_size }.spawn().map_err(|_| SpawnError)
    }
}

/// Shuts a pool down when it is dropped. The threads finish the pool's jobs, and then exit.
pub(crate) struct Owner(pub(crate) Arc<Pool>);

impl Drop for Owner {
    fn drop(&mut self) {
        self.0.core.shutdown();
    }
}

/// The settings of a [`ThreadPoolBuilder`](crate::ThreadPoolBuilder), apart from its spawn handler.
#[derive(Default)]
pub(crate) struct Settings {
    /// 0 stands for the default.
    pub(crate) threads: usize,
    pub(crate) uses_current_thread: bool,
    pub(crate) name: Option<Box<dyn FnMut(usize) -> String>>,
    pub(crate) stack_size: Option<usize>,
    pub(crate) is_breadth_first: bool,
    pub(crate) has_spawn_handler: bool,
    pub(crate) handlers: Handlers,
}

type SpawnHandler<'a> = &'a mut dyn FnMut(ThreadBuilder) -> io::Result<()>;

impl Settings {
    fn thread_count(&self) -> usize {
        let variable = |name| env::var(name).ok()?.parse::<usize>().ok();
        let from_environment =
            || variable("RAYON_NUM_THREADS").or_else(|| variable("RAYON_RS_NUM_CPUS"));
        let chosen = Some(self.threads).filter(|&it| it > 0).or_else(from_environment);
        let cpus = || thread::available_parallelism().map_or(1, usize::from);
        chosen.filter(|&it| it > 0).unwrap_or_else(cpus).min(MAX_PARALLELISM)
    }

    pub(crate) fn start(mut self, spawn: SpawnHandler<'_>) -> Result<Owner, ThreadPoolBuildError> {
        if self.uses_current_thread && Pool::with_own(|own| own.is_some()) {
            return Err(ThreadPoolBuildError(Cause::ThreadHasPool));
        }
        // The first call fixes the count of cores, so it must come before a handler can pin a thread.
        Std::cores();
        let has_handlers =
            self.has_spawn_handler || self.handlers.start.is_some() || self.handlers.exit.is_some();
        let allows_spares = !has_handlers && !self.uses_current_thread;
        let mut settings = ForkJoinSettings::new(self.thread_count());
        (settings.keep_alive, settings.stall_time) = (Duration::MAX, Some(STALL_TIME));
        settings.fifo = self.is_breadth_first;
        settings.max_spare_threads *= usize::from(allows_spares);

        let (handlers, mut hooks) = (Arc::new(self.handlers), Hooks::default());
        let reporter = Arc::clone(&handlers);
        hooks.on_panic = Some(Arc::new(move |panic| reporter.report(panic.into_payload())));
        let stage = Arc::new(Mutex::new(Stage::Building(Vec::new())));
        let core = ForkJoinPool::new(settings, hooks, Threads(Arc::clone(&stage)));
        let is_plain = allows_spares && self.name.is_none() && self.stack_size.is_none();
        let owner = Owner(Arc::new(Pool {
            core: core.expect("the settings are in range"),
            handlers,
            has_plain_threads: AtomicBool::new(is_plain),
            fifo: Arc::new(Fifo::new()),
        }));
        let pool = &owner.0;

        pool.core.prestart();
        let Stage::Building(tokens) = mem::replace(&mut *lock(&stage), Stage::NoSpares) else {
            unreachable!("only this function changes the stage");
        };
        let (mut names, mut adopted, stack_size) = (Vec::new(), None, self.stack_size);
        for (index, token) in tokens.into_iter().enumerate() {
            let name = self.name.as_mut().map(|name| name(index));
            names.push(name.clone());
            let thread = ThreadBuilder { token, pool: Arc::clone(pool), index, name, stack_size };
            if index == 0 && self.uses_current_thread {
                adopted = Some(thread);
            } else {
                spawn(thread).map_err(|error| ThreadPoolBuildError(Cause::Spawn(error)))?;
            }
        }
        if allows_spares {
            *lock(&stage) = Stage::Spares { pool: Arc::downgrade(pool), names, stack_size };
        }
        if let Some(thread) = adopted {
            // SAFETY: the forgotten `thread` keeps the pool alive, and its token keeps slot 0 taken.
            mem::forget((unsafe { pool.admit(Some(0)) }, thread));
        }
        Ok(owner)
    }

    pub(crate) fn start_global(self, spawn: SpawnHandler<'_>) -> Result<(), ThreadPoolBuildError> {
        let _building = lock(&BUILDING_GLOBAL);
        if GLOBAL.get().is_some() {
            return Err(ThreadPoolBuildError(Cause::GlobalPoolExists));
        }
        let owner = mem::ManuallyDrop::new(self.start(spawn)?);
        GLOBAL.get_or_init(|| Arc::clone(&owner.0));
        Ok(())
    }
}

/// The global pool, which this builds with the default settings if it does not exist.
#[inline]
pub(crate) fn global() -> &'static Pool {
    GLOBAL.get().unwrap_or_else(start_default_global)
}

#[cold]
fn start_default_global() -> &'static Arc<Pool> {
    let mut outcome = Settings::default().start_global(&mut ThreadBuilder::spawn);
    if matches!(&outcome, Err(ThreadPoolBuildError(Cause::Spawn(it))) if it.kind() == io::ErrorKind::Unsupported)
    {
        // This target has no threads, so the caller does all the work.
        let alone = Settings { threads: 1, uses_current_thread: true, ..Settings::default() };
        outcome = alone.start_global(&mut ThreadBuilder::spawn);
    }
    GLOBAL.get().unwrap_or_else(|| panic!("the global thread pool could not start: {outcome:?}"))
}

/// Lends `work` the calling thread's own pool, or else the global one.
#[inline]
pub(crate) fn with_current_pool<R>(work: impl FnOnce(&Pool) -> R) -> R {
    Pool::with_own(|own| work(own.unwrap_or_else(|| global())))
}
