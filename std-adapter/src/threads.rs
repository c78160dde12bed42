//! The spawner of OS threads, and the builder settings that every pool has for it.

use std::cell::Cell;
use std::collections::HashMap;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread::{self, JoinHandle};
use std::{fmt, io, mem};

use corepool::platform::{ForkHook, SpawnError, Spawner, ThreadIdentity, Token};
use corepool::pool::BuildError;
use corepool::raw::Hooks;

use crate::fork::{self, Registration};
use crate::placement::Placement;

pub(crate) type Factory = Arc<dyn Fn(Worker) -> io::Result<JoinHandle<()>> + Send + Sync>;

/// The largest stack that a builder accepts: 1 TiB, or half of a 32-bit address space.
const LARGEST_STACK: u64 = if usize::BITS >= 64 { 1 << 40 } else { 1 << 31 };

thread_local! {
    /// The id of the [`Handles`] that this thread was last a worker of, or 0.
    static STARTED_FOR: Cell<u64> = const { Cell::new(0) };
}

/// How a pool's threads are made.
#[derive(Clone, Default)]
pub(crate) struct ThreadSettings {
    pub(crate) name: Option<String>,
    pub(crate) stack_size: Option<usize>,
    pub(crate) factory: Option<Factory>,
    /// Whether the pool belongs to the process, and not to the thread that builds it.
    pub(crate) is_common: bool,
}

impl ThreadSettings {
    pub(crate) fn build(self) -> Result<Threads, BuildError> {
        static POOLS: AtomicU64 = AtomicU64::new(1);

        if self.name.as_ref().is_some_and(|name| name.contains('\0')) {
            return Err(BuildError::new(
                "thread_name",
                "a thread's name cannot hold a NUL; remove it",
            ));
        }
        if let Some(bytes) =
            self.stack_size.filter(|&bytes| bytes == 0 || bytes as u64 > LARGEST_STACK)
        {
            return Err(BuildError::new(
                "stack_size",
                format_args!("{bytes} is out of range; use 1 to {LARGEST_STACK} bytes"),
            ));
        }
        // Relaxed: the numbers only have to differ.
        let numbered = || format!("pool-{}-thread", POOLS.fetch_add(1, Relaxed));
        Ok(Threads {
            prefix: self.name.unwrap_or_else(numbered),
            placement: match self.is_common {
                true => Placement::of_process(),
                false => Placement::of_this_thread(),
            },
            stack_size: self.stack_size,
            factory: self.factory,
            started: AtomicU64::new(0),
            handles: Arc::new(Handles::new()),
            registration: Registration::new(),
        })
    }
}

/// The threads of one pool.
pub(crate) struct Threads {
    prefix: String,
    placement: Placement,
    stack_size: Option<usize>,
    factory: Option<Factory>,
    started: AtomicU64,
    registration: Registration,
    handles: Arc<Handles>,
}

impl Spawner for Threads {
    fn spawn(&self, slot: usize, token: Token) -> Result<(), SpawnError> {
        // Relaxed: the numbers only have to differ.
        let number = self.started.fetch_add(1, Relaxed) + 1;
        let name = format!("{}-{number}", self.prefix);
        let place = Place::new(&self.handles, number);
        let worker = Worker { token, slot, name, stack_size: self.stack_size, place };
        let spawned = match &self.factory {
            // A factory may pin its thread, so that thread must inherit the placement first.
            Some(factory) => self.placement.run(|| factory(worker)),
            None => {
                let placement = self.placement;
                fork::spawn(worker.builder(), move || {
                    placement.apply();
                    worker.run();
                })
            }
        };
        self.handles.lock().keep(number, spawned.map_err(|_| SpawnError)?);
        Ok(())
    }

    #[cfg(windows)]
    fn can_wait(&self) -> bool {
        !crate::thread_exit::is_under_way()
    }

    fn name(&self) -> Option<&str> {
        Some(&self.prefix)
    }

    fn identify_thread(&self) -> ThreadIdentity {
        let name = thread::current().name().map(String::from);
        ThreadIdentity { name, os_id: crate::thread_id::current() }
    }

    fn keep_fork_hook(&self, hook: ForkHook) {
        self.registration.keep(hook);
    }

    fn join_all(&self) {
        // A thread-local can drop the pool after its worker has left, while another joins this one.
        if STARTED_FOR.get() == self.handles.id {
            return;
        }
        let Unjoined { running, finished } = mem::take(&mut *self.handles.lock());
        join(running.into_values().flatten().chain(finished));
    }
}

/// The threads that nobody has joined.
///
/// A thread keeps its stack until it is joined, so each worker that ends joins those before it. A
/// pool that has shrunk thus holds one dead thread, however large it was.
struct Handles {
    id: u64,
    unjoined: Mutex<Unjoined>,
}

#[derive(Default)]
struct Unjoined {
    /// `None` until the call that starts the thread has returned.
    running: HashMap<u64, Option<JoinHandle<()>>>,
    finished: Vec<JoinHandle<()>>,
}

impl Handles {
    fn new() -> Self {
        static NEXT_ID: AtomicU64 = AtomicU64::new(1);
        // Relaxed: the numbers only have to differ.
        Self { id: NEXT_ID.fetch_add(1, Relaxed), unjoined: Mutex::default() }
    }

    fn lock(&self) -> MutexGuard<'_, Unjoined> {
        self.unjoined.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Unjoined {
    fn keep(&mut self, number: u64, thread: JoinHandle<()>) {
        match self.running.get_mut(&number) {
            Some(place) => *place = Some(thread),
            None => self.finished.push(thread),
        }
    }
}

fn join(threads: impl IntoIterator<Item = JoinHandle<()>>) {
    let this_thread = thread::current().id();
    for thread in threads.into_iter().filter(|thread| thread.thread().id() != this_thread) {
        // Only a factory's own code can have panicked, and the panic hook has reported that.
        drop(thread.join());
    }
}

/// A worker's entry among the running threads.
struct Place {
    handles: Arc<Handles>,
    number: u64,
}

impl Place {
    fn new(handles: &Arc<Handles>, number: u64) -> Self {
        handles.lock().running.insert(number, None);
        Self { handles: Arc::clone(handles), number }
    }

    /// Leaves this thread to be joined by a later one, and joins the earlier ones.
    fn leave(self) {
        let earlier = mem::take(&mut self.handles.lock().finished);
        drop(self);
        join(earlier);
    }
}

impl Drop for Place {
    fn drop(&mut self) {
        let mut unjoined = self.handles.lock();
        let own = unjoined.running.remove(&self.number).flatten();
        unjoined.finished.extend(own);
    }
}

/// A worker that needs a thread. A thread factory calls [`run`](Self::run) on a new one.
///
/// ```
/// let pool = corepool_std::ThreadPoolExecutor::builder()
///     .thread_factory(|worker| {
///         let name = format!("encoder {}", worker.slot());
///         worker.builder().name(name).spawn(|| worker.run())
///     })
///     .build()?;
/// let name = pool.submit(|| std::thread::current().name().map(str::to_owned))?.join()?;
/// assert_eq!(name.as_deref(), Some("encoder 0"));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[must_use = "the worker starts only when it is run"]
pub struct Worker {
    token: Token,
    slot: usize,
    name: String,
    stack_size: Option<usize>,
    place: Place,
}

impl Worker {
    /// The lowest number that no other worker of the pool has, from 0. Spare threads have one too, so
    /// it is below `max_threads + max_spare_threads`.
    pub fn slot(&self) -> usize {
        self.slot
    }

    /// A thread builder with the pool's name and stack size for this worker.
    pub fn builder(&self) -> thread::Builder {
        let builder = thread::Builder::new().name(self.name.clone());
        match self.stack_size {
            Some(bytes) => builder.stack_size(bytes),
            None => builder,
        }
    }

    /// Runs the pool's tasks, until the pool lets this worker go.
    pub fn run(self) {
        STARTED_FOR.set(self.place.handles.id);
        #[cfg(all(target_os = "linux", not(miri)))]
        crate::short_name::show(&self.name);
        self.token.run();
        self.place.leave();
    }
}

impl fmt::Debug for Worker {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Worker")
            .field("slot", &self.slot)
            .field("name", &self.name)
            .finish_non_exhaustive()
    }
}

/// The hooks that every builder starts with.
pub(crate) fn default_hooks() -> Hooks {
    #[allow(unused_mut, reason = "only a feature adds one")]
    let mut hooks = Hooks::default();
    #[cfg(feature = "tracing")]
    hooks.context.push(crate::span::TaskSpan::current, |span, task| span.in_scope(task));
    hooks
}

/// Gives a builder with the fields `settings`, `threads` and `hooks` the settings that every pool has.
macro_rules! every_builder {
    ($builder:ty) => {
        impl $builder {
            /// Names the threads `prefix-1`, `prefix-2` and so on. The default is `pool-N-thread`.
            ///
            /// Linux shows 15 bytes of a name. There a longer prefix is cut, and the number is kept.
            pub fn thread_name(mut self, prefix: impl Into<String>) -> Self {
                self.threads.name = Some(prefix.into());
                self
            }

            /// Sets each thread's stack size. The default is that of [`std::thread`].
            pub fn stack_size(mut self, bytes: usize) -> Self {
                self.threads.stack_size = Some(bytes);
                self
            }

            /// Starts the threads your own way: see [`Worker`](crate::Worker). The factory must not
            /// call back into the pool. If it fails, no task is lost.
            #[doc(alias = "ThreadFactory")]
            pub fn thread_factory(
                mut self,
                factory: impl Fn($crate::Worker) -> std::io::Result<std::thread::JoinHandle<()>>
                + Send
                + Sync
                + 'static,
            ) -> Self {
                self.threads.factory = Some(std::sync::Arc::new(factory));
                self
            }

            /// Runs `hook` on each new worker, before its first task.
            pub fn on_thread_start(mut self, hook: impl Fn() + Send + Sync + 'static) -> Self {
                self.hooks.on_thread_start = Some(std::sync::Arc::new(hook));
                self
            }

            /// Runs `hook` on each worker after its last task, even if the start hook panicked.
            pub fn on_thread_stop(mut self, hook: impl Fn() + Send + Sync + 'static) -> Self {
                self.hooks.on_thread_stop = Some(std::sync::Arc::new(hook));
                self
            }

            /// Runs `hook` on the worker before each task. The task runs even if the hook panics.
            #[doc(alias = "beforeExecute")]
            pub fn before_task(mut self, hook: impl Fn() + Send + Sync + 'static) -> Self {
                self.hooks.before_task = Some(std::sync::Arc::new(hook));
                self
            }

            /// Runs `hook` on the worker after each task, with the panic of one from `execute`.
            #[doc(alias = "afterExecute")]
            pub fn after_task(
                mut self,
                hook: impl Fn(Option<&$crate::Panic>) + Send + Sync + 'static,
            ) -> Self {
                self.hooks.after_task = Some(std::sync::Arc::new(hook));
                self
            }

            /// Carries a value, such as a request id, from each submitter to its task.
            ///
            /// `capture` runs on the submitter. If it gives a value, `enter` gets that on the task's
            /// thread, with a closure that runs the task. The closure returns even if the task panics.
            /// Each call adds a hook, which is entered inside the earlier ones. Periodic tasks and the
            /// parts of a fork/join task carry no value.
            ///
            /// ```
            /// use std::cell::Cell;
            ///
            /// thread_local!(static REQUEST: Cell<Option<u64>> = const { Cell::new(None) });
            ///
            #[doc = concat!("let pool = corepool_std::", stringify!($builder), "::default()")]
            ///     .task_context(|| REQUEST.get(), |id, task| {
            ///         let outer = REQUEST.replace(Some(id));
            ///         task();
            ///         REQUEST.set(outer);
            ///     })
            ///     .build()?;
            /// REQUEST.set(Some(7));
            /// assert_eq!(pool.submit(|| REQUEST.get())?.join()?, Some(7));
            /// # Ok::<(), Box<dyn std::error::Error>>(())
            /// ```
            #[doc(alias = "TaskDecorator", alias = "MDC")]
            pub fn task_context<C: Send + 'static>(
                mut self,
                capture: impl Fn() -> Option<C> + Send + Sync + 'static,
                enter: impl Fn(C, &mut dyn FnMut()) + Send + Sync + 'static,
            ) -> Self {
                self.hooks.context.push(capture, enter);
                self
            }

            /// Whether the statistics tell how long tasks wait and run: see [`TaskTimes`](crate::TaskTimes).
            /// It costs each task three readings of the clock and an allocation. The default is false.
            pub fn measure_times(mut self, measure_times: bool) -> Self {
                self.settings.measure_times = measure_times;
                self
            }

            /// Gives `handler` each panic that no handle will see: from `execute`, a hook, a
            /// destructor, or a task whose handle is dropped unjoined.
            ///
            /// Rust's panic hook prints the message as usual, with or without a handler.
            #[doc(alias = "UncaughtExceptionHandler")]
            pub fn on_panic(
                mut self,
                handler: impl Fn($crate::Panic) + Send + Sync + 'static,
            ) -> Self {
                self.hooks.on_panic = Some(std::sync::Arc::new(handler));
                self
            }

            /// Runs `hook` once, after the last worker has left and before the pool counts as
            /// terminated.
            #[doc(alias = "terminated")]
            pub fn on_terminated(mut self, hook: impl Fn() + Send + Sync + 'static) -> Self {
                self.hooks.on_terminated = Some(std::sync::Arc::new(hook));
                self
            }
        }
    };
}

pub(crate) use every_builder;
