//! [`ThreadPoolBuilder`], and the two ways in which it can start threads.

use std::any::Any;
use std::{fmt, io, thread};

use crate::error::ThreadPoolBuildError;
use crate::start::{Settings, ThreadBuilder};
use crate::thread_pool::ThreadPool;

/// Starts a pool's threads. Programs cannot name this trait, or the two types that have it.
pub trait ThreadSpawn {
    /// Starts one thread.
    fn spawn(&mut self, thread: ThreadBuilder) -> io::Result<()>;
}

/// Starts threads of the standard library.
#[derive(Debug, Default)]
pub struct DefaultSpawn;

impl ThreadSpawn for DefaultSpawn {
    fn spawn(&mut self, thread: ThreadBuilder) -> io::Result<()> {
        thread.spawn()
    }
}

/// Calls the program's spawn handler.
#[derive(Debug)]
pub struct CustomSpawn<F>(F);

impl<F: FnMut(ThreadBuilder) -> io::Result<()>> ThreadSpawn for CustomSpawn<F> {
    fn spawn(&mut self, thread: ThreadBuilder) -> io::Result<()> {
        self.0(thread)
    }
}

/// The settings of a [`ThreadPool`], or of the global pool.
pub struct ThreadPoolBuilder<S = DefaultSpawn> {
    settings: Settings,
    spawner: S,
}

impl Default for ThreadPoolBuilder {
    fn default() -> Self {
        Self { settings: Settings::default(), spawner: DefaultSpawn }
    }
}

impl ThreadPoolBuilder {
    /// The default settings.
    pub fn new() -> Self {
        Self::default()
    }

    /// Lends a new pool to `with_pool`, and then waits for its threads. Each thread calls `wrapper`,
    /// which may borrow, and which must call [`ThreadBuilder::run`].
    ///
    /// # Errors
    ///
    /// As for [`build`](Self::build).
    pub fn build_scoped<W, F, R>(self, wrapper: W, with_pool: F) -> Result<R, ThreadPoolBuildError>
    where
        W: Fn(ThreadBuilder) + Sync,
        F: FnOnce(&ThreadPool) -> R,
    {
        thread::scope(|threads| {
            let spawn = |thread: ThreadBuilder| {
                thread.os_thread().spawn_scoped(threads, || wrapper(thread)).map(drop)
            };
            Ok(with_pool(&self.spawn_handler(spawn).build()?))
        })
    }
}

impl<S: ThreadSpawn> ThreadPoolBuilder<S> {
    /// Builds a pool, and starts its threads.
    ///
    /// # Errors
    ///
    /// If a thread cannot be started, or `use_current_thread` finds the caller in another pool.
    pub fn build(mut self) -> Result<ThreadPool, ThreadPoolBuildError> {
        self.settings.start(&mut |thread| self.spawner.spawn(thread)).map(ThreadPool)
    }

    /// Builds the global pool.
    ///
    /// # Errors
    ///
    /// As for [`build`](Self::build), or if the global pool exists already.
    pub fn build_global(mut self) -> Result<(), ThreadPoolBuildError> {
        self.settings.start_global(&mut |thread| self.spawner.spawn(thread))
    }
}

impl<S> ThreadPoolBuilder<S> {
    /// Has `spawn` start each thread, on which it must call [`ThreadBuilder::run`].
    pub fn spawn_handler<F>(self, spawn: F) -> ThreadPoolBuilder<CustomSpawn<F>>
    where
        F: FnMut(ThreadBuilder) -> io::Result<()>,
    {
        let settings = Settings { has_spawn_handler: true, ..self.settings };
        ThreadPoolBuilder { settings, spawner: CustomSpawn(spawn) }
    }

    /// Names each thread after its index.
    pub fn thread_name<F>(mut self, closure: F) -> Self
    where
        F: FnMut(usize) -> String + 'static,
    {
        self.settings.name = Some(Box::new(closure));
        self
    }

    /// How many threads run at once. The default, 0, means `RAYON_NUM_THREADS` or else the CPU count.
    pub fn num_threads(mut self, num_threads: usize) -> Self {
        self.settings.threads = num_threads;
        self
    }

    /// Makes the thread that builds the pool its thread 0 for good, which leaks the pool. That thread
    /// runs the pool's jobs only during its own parallel calls and yields.
    pub fn use_current_thread(mut self) -> Self {
        self.settings.uses_current_thread = true;
        self
    }

    /// Gives the handler each panic that has no caller. Without one, such a panic aborts the process.
    pub fn panic_handler<H>(mut self, panic_handler: H) -> Self
    where
        H: Fn(Box<dyn Any + Send>) + Send + Sync + 'static,
    {
        self.settings.handlers.panic = Some(Box::new(panic_handler));
        self
    }

    /// Sets each thread's stack size in bytes.
    pub fn stack_size(mut self, stack_size: usize) -> Self {
        self.settings.stack_size = Some(stack_size);
        self
    }

    /// Makes a thread run the jobs that it has given to `spawn` oldest first.
    #[deprecated(note = "use `scope_fifo` and `spawn_fifo`")]
    pub fn breadth_first(mut self) -> Self {
        self.settings.is_breadth_first = true;
        self
    }

    /// Runs the handler on each thread, with its index, before the thread's first job.
    pub fn start_handler<H>(mut self, start_handler: H) -> Self
    where
        H: Fn(usize) + Send + Sync + 'static,
    {
        self.settings.handlers.start = Some(Box::new(start_handler));
        self
    }

    /// Runs the handler on each thread, with its index, after the thread's last job.
    pub fn exit_handler<H>(mut self, exit_handler: H) -> Self
    where
        H: Fn(usize) + Send + Sync + 'static,
    {
        self.settings.handlers.exit = Some(Box::new(exit_handler));
        self
    }
}

impl<S> fmt::Debug for ThreadPoolBuilder<S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ThreadPoolBuilder")
            .field("num_threads", &self.settings.threads)
            .field("stack_size", &self.settings.stack_size)
            .finish_non_exhaustive()
    }
}
