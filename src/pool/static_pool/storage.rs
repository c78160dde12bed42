//! The storage of a static pool or scheduler. All of it is inline, and its settings are constants.

use core::cell::Cell;
use core::marker::PhantomData;
use core::ptr::NonNull;
use core::time::Duration;

use super::config::StaticConfig;
use crate::platform::{Clock, Launch, Platform, SpawnError, Token, TokenFate, WorkerSource};
use crate::pool::engine::{Engine, Limits, PoolStorage};
use crate::pool::worker::Worker;
use crate::queue::WorkQueue;
use crate::sync::{Acquire, AtomicBool};
use crate::task::Job;

/// Holds the queue `Q` and the spawner `S`, for the settings `C` and jobs of `BYTES` bytes.
#[cfg_attr(target_os = "none", repr(C))]
pub(crate) struct StaticStorage<P, Q, S, C, const WORKERS: usize, const BYTES: usize> {
    tokens: [TokenHeader; WORKERS],
    queue: Q,
    spawner: S,
    /// Set once interrupts may submit, since an interrupt cannot start a worker.
    pub(super) keeps_last_worker: AtomicBool,
    config: PhantomData<fn() -> (P, C)>,
}

/// What the token of one slot points to.
#[repr(C)]
struct TokenHeader {
    launch: Cell<Option<Launch>>,
    engine: Cell<Option<NonNull<()>>>,
    index: Cell<usize>,
}

// SAFETY: only the slot's first starter writes the header, while it has the slot reserved and before
// any token exists. The engine that it points to is `Sync`.
unsafe impl Sync for TokenHeader {}
// SAFETY: as for `Sync`.
unsafe impl Send for TokenHeader {}

impl<P: Platform, Q, S: WorkerSource, C: StaticConfig, const WORKERS: usize, const BYTES: usize>
    StaticStorage<P, Q, S, C, WORKERS, BYTES>
{
    const CORE: usize = match C::CORE_THREADS {
        Some(core) => core,
        None => WORKERS,
    };

    const CHECKED: () = {
        assert!(
            WORKERS > 0 || !S::SPAWNS,
            "`WORKERS` is 0: a pool with a spawner needs at least 1"
        );
        assert!(
            Self::CORE <= WORKERS,
            "`CORE_THREADS` is above `WORKERS`: lower the one or raise the other"
        );
        assert!(
            !C::CORE_TIMEOUT || P::Clock::EXISTS,
            "`CORE_TIMEOUT` needs a platform with a `Clock`"
        );
        assert!(
            !C::CORE_TIMEOUT || !C::KEEP_ALIVE.is_zero(),
            "`CORE_TIMEOUT` needs a `KEEP_ALIVE` above zero"
        );
    };

    const_fn! {
        /// # Safety
        ///
        /// The engine of this storage starts workers only when it is reached through a `&'static`.
        pub(crate) const unsafe fn new(queue: Q, spawner: S) -> Self {
            let () = Self::CHECKED;
            let tokens = [const {
                TokenHeader { launch: Cell::new(None), engine: Cell::new(None), index: Cell::new(0) }
            }; WORKERS];
            let keeps_last_worker = AtomicBool::new(false);
            Self { tokens, queue, spawner, keeps_last_worker, config: PhantomData }
        }
    }
}

/// # Safety
///
/// `header` is a [`TokenHeader`] that points to a `&'static Engine<S, SLOTS>`.
unsafe fn launch<S: PoolStorage, const SLOTS: usize>(header: NonNull<()>, fate: TokenFate) {
    // SAFETY: the caller's promise. The header is a field of that engine.
    let header = unsafe { header.cast::<TokenHeader>().as_ref() };
    if let Some(engine) = header.engine.get() {
        // SAFETY: the caller's promise.
        let engine = unsafe { engine.cast::<Engine<S, SLOTS>>().as_ref() };
        engine.launch(header.index.get(), fate, |worker| Worker::run(worker));
    }
}

impl<P, Q, S, C, const WORKERS: usize, const BYTES: usize> PoolStorage
    for StaticStorage<P, Q, S, C, WORKERS, BYTES>
where
    P: Platform,
    Q: WorkQueue<Job<P, BYTES>, P> + 'static,
    S: WorkerSource,
    C: StaticConfig,
{
    type Platform = P;
    type Job = Job<P, BYTES>;
    type Queue = Q;

    const SPAWNS: bool = S::SPAWNS;
    const FIXED_SIZE: bool = true;

    fn queue(&self) -> &Q {
        &self.queue
    }

    #[inline(always)]
    fn limits(&self) -> Limits {
        let min = match Self::CORE > 0 && !C::CORE_TIMEOUT {
            true => Self::CORE,
            // Acquire: pairs with the Release in `interrupt_submitter`. If weaker, an interrupt could
            // see the new minimum, and still count a worker that has retired under the old one.
            false => usize::from(self.keeps_last_worker.load(Acquire)),
        };
        Limits { min, core: Self::CORE, max: WORKERS }
    }

    fn keep_alive(&self) -> Duration {
        C::KEEP_ALIVE
    }

    #[inline(always)]
    fn unpreempted<R>(&self, start: impl FnOnce() -> R) -> R {
        self.spawner.unpreempted(start)
    }

    fn spawn<const SLOTS: usize>(
        engine: &Engine<Self, SLOTS>,
        index: usize,
    ) -> Result<(), SpawnError> {
        let header = engine.storage.tokens.get(index).ok_or(SpawnError)?;
        if header.launch.get().is_none() {
            header.launch.set(Some(launch::<Self, SLOTS>));
            header.engine.set(Some(NonNull::from(engine).cast()));
            header.index.set(index);
        }
        // SAFETY: the header begins with a `Launch` that accepts it, and never changes again. The
        // caller of `new` has promised that `engine` lives for ever.
        let token = unsafe { Token::from_raw(NonNull::from(header).cast()) };
        engine.storage.spawner.start(index, token)
    }
}
