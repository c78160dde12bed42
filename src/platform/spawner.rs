//! Starting workers.
//!
//! A pool that needs a worker gives a [`Token`] to its [`Spawner`]. The new thread runs the token,
//! and so becomes the worker. A [`WorkerSource`] is either a spawner or [`NoSpawner`].

use core::mem::ManuallyDrop;
use core::ptr::NonNull;
use core::{error, fmt};

/// Starts a thread or a core for a pool.
#[doc(alias = "ThreadFactory")]
pub trait Spawner: Sync {
    /// Arranges for another thread or core to call [`Token::run`], without waiting for that.
    ///
    /// `slot` is the lowest number that none of the pool's workers has, so it can choose a core or a
    /// stack. A worker gives its slot up just before `run` returns, so that core may still be inside
    /// the old `run`. Store the token where the core finds it afterwards. Do not call back into the
    /// pool.
    ///
    /// # Errors
    ///
    /// If no thread can be started. The pool takes back the task that the worker was to run.
    fn spawn(&self, slot: usize, token: Token) -> Result<(), SpawnError>;

    /// Runs `start`, in which a static pool reserves a slot and calls [`spawn`](Self::spawn).
    ///
    /// Under strict priorities, keep other threads from preempting it. Otherwise a thread that is
    /// preempted while it starts the pool's only worker delays every other submitter. `start` never
    /// parks, but may unpark.
    #[inline(always)]
    fn without_preemption<R>(&self, start: impl FnOnce() -> R) -> R
    where
        Self: Sized,
    {
        start()
    }

    /// Waits until every thread that it started is gone. A pool that has terminated calls it when
    /// it is dropped.
    fn join_all(&self) {}

    /// Whether the calling thread can wait for this spawner's threads without a deadlock. If not, a
    /// pool that it drops is detached.
    fn can_wait(&self) -> bool {
        true
    }

    /// The name of the pool that owns this spawner, for its `Debug` and its dump.
    #[cfg(feature = "alloc")]
    fn name(&self) -> Option<&str> {
        None
    }

    /// Describes the calling thread, which this spawner has started, for a dump.
    #[cfg(feature = "alloc")]
    fn identify_thread(&self) -> ThreadIdentity {
        ThreadIdentity::default()
    }

    /// Receives the hook of the allocated pool that owns this spawner. A port to a system with
    /// `fork()` keeps it, and runs it in each child.
    #[cfg(feature = "alloc")]
    fn keep_fork_hook(&self, _hook: ForkHook) {}
}

/// How people and the system's tools know a thread.
#[cfg(feature = "alloc")]
#[derive(Clone, Debug, Default)]
pub struct ThreadIdentity {
    /// The thread's name.
    pub name: Option<alloc::string::String>,
    /// The id that the operating system has given it.
    pub os_id: Option<u64>,
}

/// Tells a pool that its threads are gone. It then refuses tasks, and waits for nothing.
#[cfg(feature = "alloc")]
pub struct ForkHook(pub(crate) alloc::boxed::Box<dyn Fn() + Send + Sync>);

#[cfg(feature = "alloc")]
opaque_debug!(ForkHook);

#[cfg(feature = "alloc")]
impl ForkHook {
    /// Runs the hook. It takes no lock and does not allocate.
    ///
    /// # Safety
    ///
    /// The caller is the only thread of its process, as in the child just after a `fork()`.
    pub unsafe fn run(&self) {
        self.0();
    }
}

/// Where a static pool's workers come from: any [`Spawner`], or [`NoSpawner`].
pub trait WorkerSource: Sync + 'static {
    /// Whether the pool starts its own workers.
    const SPAWNS: bool;

    /// See [`Spawner::spawn`].
    ///
    /// # Errors
    ///
    /// If no thread can be started.
    fn start(&self, slot: usize, token: Token) -> Result<(), SpawnError>;

    /// See [`Spawner::without_preemption`].
    #[inline(always)]
    fn unpreempted<R>(&self, start: impl FnOnce() -> R) -> R {
        start()
    }
}

impl<S: Spawner + 'static> WorkerSource for S {
    const SPAWNS: bool = true;

    fn start(&self, slot: usize, token: Token) -> Result<(), SpawnError> {
        self.spawn(slot, token)
    }

    #[inline(always)]
    fn unpreempted<R>(&self, start: impl FnOnce() -> R) -> R {
        self.without_preemption(start)
    }
}

/// Stands for the spawner of a pool that is run by lent cores or a superloop. Tasks queue with no
/// worker.
#[derive(Clone, Copy, Debug, Default)]
pub struct NoSpawner;

impl WorkerSource for NoSpawner {
    const SPAWNS: bool = false;

    fn start(&self, _slot: usize, _token: Token) -> Result<(), SpawnError> {
        Err(SpawnError)
    }
}

/// A [`Spawner`] could not start a worker.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct SpawnError;

impl fmt::Display for SpawnError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("no worker thread could be started")
    }
}

impl error::Error for SpawnError {}

/// Whether a token was run, or dropped without running.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum TokenFate {
    Run,
    Dropped,
}

/// The function that consumes a token. It is the first field of the value that the token points
/// to, and it receives that pointer.
pub(crate) type Launch = unsafe fn(NonNull<()>, TokenFate);

/// The right to be one worker of a pool. It is one pointer wide.
///
/// Dropping it tells the pool that the worker did not start.
#[must_use = "the worker starts only when its token is run"]
pub struct Token(NonNull<()>);

// SAFETY: a token points into a pool, which is `Sync` and which the token keeps alive.
unsafe impl Send for Token {}

opaque_debug!(Token);

impl Token {
    /// Runs the worker loop, until the pool tells this worker to exit.
    pub fn run(self) {
        ManuallyDrop::new(self).launch(TokenFate::Run);
    }

    /// The token as a pointer, for a mailbox or the argument of an RTOS thread. It is never null.
    pub fn into_raw(self) -> NonNull<()> {
        ManuallyDrop::new(self).0
    }

    /// Takes back a token.
    ///
    /// # Safety
    ///
    /// `raw` came from [`into_raw`](Self::into_raw), and is taken back only once.
    pub unsafe fn from_raw(raw: NonNull<()>) -> Self {
        Self(raw)
    }

    cfg_arc! {
        /// A token that calls `launch` when it is run or dropped.
        pub(crate) fn boxed<F: FnOnce(TokenFate) + Send + 'static>(launch: F) -> Self {
            use alloc::boxed::Box;

            #[repr(C)]
            struct Boxed<F>(Launch, F);

            // SAFETY: the token's pointer is the box below, and the token calls this only once.
            let unbox: Launch =
                |boxed, fate| unsafe { Box::from_raw(boxed.cast::<Boxed<F>>().as_ptr()) }.1(fate);
            Self(NonNull::from(Box::leak(Box::new(Boxed(unbox, launch)))).cast())
        }
    }

    fn launch(&mut self, fate: TokenFate) {
        // SAFETY: a pool makes a token from a pointer to a `Launch` that accepts that pointer and
        // never changes. Both callers give the token up, so the function is called once.
        unsafe { self.0.cast::<Launch>().read()(self.0, fate) }
    }
}

impl Drop for Token {
    fn drop(&mut self) {
        self.launch(TokenFate::Dropped);
    }
}
