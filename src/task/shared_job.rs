//! [`SharedJob`]: a queued job of any kind that a waiting worker can take out of the queue.
//!
//! The queue holds an [`Entry`] in place of the job. Whoever takes the job first runs it, and an entry
//! whose job is gone is `Moved`. A task with a cell needs none of this: its state word does the same.

use alloc::sync::Arc;
use core::mem::ManuallyDrop;
use core::ptr::NonNull;

use super::job::{Abandoned, Job, JobKind, Runnable, Wrappers};
use crate::platform::{Lock, Platform};

pub(crate) struct SharedJob<P: Platform>(Lock<SharedState<P>, P>);

struct SharedState<P> {
    job: Option<Job<P>>,
    /// The address of the pool that the entry was made for.
    pool: usize,
    /// False while a worker has reserved the entry, or that pool does not have it.
    can_move: bool,
}

/// What the queue holds.
struct Entry<P: Platform>(Arc<SharedJob<P>>);

impl<P: Platform> SharedJob<P> {
    /// Replaces `job` with an entry for it, which goes to the pool at this address. A job that is
    /// such an entry already stays as it is.
    pub(crate) fn share(job: &mut Job<P>, pool: usize) -> Arc<Self> {
        if let Some(pointer) = job.wrappers().shared {
            // SAFETY: a `Job<P>` holds only entries of `P`, and the entry keeps its `Arc` alive.
            let shared =
                ManuallyDrop::new(unsafe { Arc::from_raw(pointer.cast::<Self>().as_ptr()) });
            if shared.0.with(|state| state.pool == pool) {
                return Arc::clone(&shared);
            }
            // Another pool has handed the entry back, so it has no further use.
            if let Some(inner) = shared.0.with(|state| state.job.take()) {
                *job = inner;
            }
        }
        let shared = Arc::new(Self(Lock::new(SharedState { job: None, pool, can_move: true })));
        // SAFETY: the entry borrows only what the job does. Its kind is the job's, so no pool hands
        // it out if the job borrows. Whoever takes the job runs it or abandons it.
        let entry = unsafe { Job::from_small(Entry(Arc::clone(&shared))) };
        let job = core::mem::replace(job, entry);
        shared.0.with(|state| state.job = Some(job));
        shared
    }

    /// Whether [`take`](Self::take) would give the job.
    pub(crate) fn can_move(&self) -> bool {
        self.0.with(|state| state.can_move && state.job.is_some())
    }

    /// Takes the job away from its entry, if that is still in the pool's queue.
    pub(crate) fn take(&self) -> Option<Job<P>> {
        self.0.with(|state| state.job.take_if(|_| state.can_move))
    }
}

impl<P: Platform> Entry<P> {
    fn into_job(self) -> Option<Job<P>> {
        self.0.0.with(|state| state.job.take())
    }
}

impl<P: Platform> Runnable for Entry<P> {
    fn run(self) {
        self.run_entry();
    }

    fn run_entry(self) -> JobKind {
        self.into_job().map_or(JobKind::Moved, Runnable::run_entry)
    }

    fn run_named(self, slot: Option<&super::name::NameSlot>) -> JobKind {
        self.into_job().map_or(JobKind::Moved, |job| job.run_named(slot))
    }

    fn wrappers(&self) -> Wrappers {
        let inner = self.0.0.with(|state| state.job.as_ref().map(Job::wrappers));
        let shared = NonNull::new(Arc::as_ptr(&self.0).cast_mut().cast());
        Wrappers { shared, ..inner.unwrap_or_default() }
    }

    fn abandon(self, why: Abandoned) {
        self.into_job().into_iter().for_each(|job| job.abandon(why));
    }

    fn bind(&self, pool: usize) {
        self.0.0.with(|state| {
            state.can_move = pool == state.pool;
            state.job.iter().for_each(|job| job.bind(pool));
        });
    }

    fn kind(&self) -> JobKind {
        self.0.0.with(|state| state.job.as_ref().map_or(JobKind::Moved, Job::kind))
    }

    fn reserve(&self) -> JobKind {
        self.0.0.with(|state| {
            state.can_move = false;
            state.job.as_ref().map_or(JobKind::Moved, Job::reserve)
        })
    }
}
