//! Owning a pool of any kind: shutting it down, and waiting for it.

use alloc::sync::Arc;
use alloc::vec::Vec;
use core::fmt;
use core::ops::Deref;
use core::time::Duration;

use super::dump::{CloseReport, Dump};
use super::fork;
use super::handle::PoolHandle;
use super::storage::PoolKind;
use crate::platform::Platform;
use crate::task::{Abandoned, Job};
use crate::wait::Wait;

/// The one owner of a pool. It dereferences to the pool's [`PoolHandle`].
///
/// Dropping it shuts the pool down, finishes the queue and joins the threads. On one of the pool's
/// own threads, dropping it does not wait.
pub struct PoolOwner<P: Platform> {
    handle: PoolHandle<P>,
    /// The pool belongs to a whole program, and none of its users may shut it down.
    pub(crate) ignores_shutdown: bool,
    is_detached: bool,
}

opaque_debug!(PoolOwner<P> where [P: Platform]);

impl<P: Platform> PoolOwner<P> {
    pub(crate) fn new(pool: Arc<impl PoolKind<P>>) -> Self {
        pool.engine().storage.spawner.keep_fork_hook(fork::hook_for(&pool));
        Self { handle: PoolHandle(pool), ignores_shutdown: false, is_detached: false }
    }

    /// A handle that can only submit, and does not keep the pool running.
    pub fn handle(&self) -> PoolHandle<P> {
        self.handle.clone()
    }

    /// Refuses new tasks, and lets the queued ones finish. It does not wait.
    pub fn shutdown(&self) {
        if !self.ignores_shutdown {
            self.engine().unless_inherited(|| self.begin_shutdown());
        }
    }

    /// Refuses new tasks, asks the running ones to stop, and returns the unstarted jobs.
    pub fn shutdown_now(&self) -> Vec<Job<P>> {
        let mut unstarted = Vec::new();
        if !self.ignores_shutdown {
            let engine = self.engine();
            engine.unless_inherited(|| {
                let keyed = engine.storage.keyed.drain();
                engine.shutdown_now(|job| unstarted.push(job));
                engine.count_removed_unqueued(keyed.len());
                unstarted.extend(keyed);
            });
        }
        unstarted
    }

    /// Waits at most `timeout` for the pool to terminate, and says whether it has.
    pub fn await_termination(&self, timeout: Duration) -> bool {
        if self.ignores_shutdown {
            self.await_idle(timeout);
            return false;
        }
        self.engine().await_termination(&Wait::timeout(timeout))
    }

    /// Waits at most `timeout` until no task is ready or running, and says whether that came about.
    pub fn await_idle(&self, timeout: Duration) -> bool {
        let engine = self.engine();
        engine.unless_inherited(|| engine.await_idle(&Wait::timeout(timeout))).unwrap_or(true)
    }

    /// Whether the pool has shut down and its last worker has left.
    pub fn is_terminated(&self) -> bool {
        self.engine().is_terminated()
    }

    fn begin_shutdown(&self) {
        self.engine().storage.keyed.close();
        self.handle.0.shutdown();
    }

    /// Shuts down, waits for `grace`, cancels what is left, and lets go of what does not stop.
    pub(crate) fn close(&mut self, grace: Duration) -> CloseReport {
        // How long tasks get to notice that they are cancelled.
        let notice = grace.clamp(Duration::from_millis(100), Duration::from_secs(1));
        let (engine, before) = (self.engine(), self.stats());
        let waits = |time| engine.await_termination(&Wait::timeout(time).uncancellable());
        let close = || {
            self.begin_shutdown();
            self.handle.0.on_drop();
            let can_wait = !engine.is_own_thread() && engine.storage.spawner.can_wait();
            if can_wait && !waits(grace) {
                self.shutdown_now()
                    .into_iter()
                    .for_each(|job| engine.abandon(job, Abandoned::Cancelled));
                waits(notice);
            }
        };
        engine.unless_inherited(close);
        let Dump { stats, mut workers, .. } = self.dump();
        workers.retain(|worker| worker.state.has_task());
        self.is_detached = !self.is_terminated();
        CloseReport {
            finished: stats.completed.wrapping_sub(before.completed),
            cancelled: stats.removed.wrapping_sub(before.removed),
            left_running: workers,
        }
    }

    /// Makes dropping this owner return without waiting. The pool's threads then end by themselves.
    pub(crate) fn detach(&mut self) {
        self.is_detached = true;
    }

    /// Writes the state and the counts under `name`, for a wrapper's `Debug`.
    ///
    /// # Errors
    ///
    /// If the formatter fails.
    pub fn describe(&self, name: &str, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.engine().describe_pool(name, f)
    }
}

impl<P: Platform> Deref for PoolOwner<P> {
    type Target = PoolHandle<P>;

    #[inline]
    fn deref(&self) -> &PoolHandle<P> {
        &self.handle
    }
}

impl<P: Platform> Drop for PoolOwner<P> {
    fn drop(&mut self) {
        let (pool, engine) = (&self.handle.0, self.handle.engine());
        engine.unless_inherited(|| {
            self.begin_shutdown();
            if self.is_detached {
                return;
            }
            pool.on_drop();
            let spawner = &engine.storage.spawner;
            if spawner.can_wait() && engine.await_termination(&Wait::forever().uncancellable()) {
                spawner.join_all();
            }
        });
    }
}

/// Makes a kind of pool dereference to its field `owner`, and gives it `detach` and `Debug`.
macro_rules! owned_pool {
    ($name:ident) => {
        impl<P: Platform> core::ops::Deref for $name<P> {
            type Target = $crate::pool::alloc_pool::PoolOwner<P>;

            #[inline]
            fn deref(&self) -> &Self::Target {
                &self.owner
            }
        }

        impl<P: Platform> $name<P> {
            /// Shuts the pool down and lets go of it without waiting. Its threads end by themselves.
            pub fn detach(mut self) {
                self.owner.detach();
            }

            /// Shuts the pool down and waits for `grace`. It then cancels what is left, and lets go of
            /// the threads that do not stop.
            pub fn close(mut self, grace: core::time::Duration) -> $crate::pool::CloseReport {
                self.owner.close(grace)
            }
        }

        impl<P: Platform> $crate::pool::AsPool<P> for $name<P> {
            fn as_pool_handle(&self) -> &$crate::pool::PoolHandle<P> {
                self
            }
        }

        impl<P: Platform> core::panic::UnwindSafe for $name<P> {}
        impl<P: Platform> core::panic::RefUnwindSafe for $name<P> {}

        opaque_debug!($name<P> where [P: Platform]);
    };
}

pub(crate) use owned_pool;
