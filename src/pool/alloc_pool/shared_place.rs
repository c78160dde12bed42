//! [`SharedPlace`]: the place of a thread pool's task, while a fork/join pool runs parts of that task.
//!
//! A *part* is a closure of a `join`, a fork or an `invoke`. `spares` defines a *place*.
//!
//! A part may wait for the task's own pool, and must then be able to lend the task's place. It does so
//! as a *stand-in*: a thread of that pool that has no slot. A part first *acquires* the place, so
//! that is lent to one job at a time.

use alloc::collections::VecDeque;
use alloc::sync::Arc;
use core::any::Any;
use core::mem;

use super::keyed::HeldKey;
use super::storage::{AllocEngine, PoolKind, PoolThread, Submitted};
use crate::platform::{Context, Instant, Lock, Platform, RunningTask};
use crate::queue::OnDrop;
use crate::wait::{SpinPolicy, Wait};

pub(super) struct SharedPlace<P: Platform> {
    pool: Arc<dyn PoolKind<P>>,
    /// The task's [`PoolThread::depth`].
    depth: u32,
    held_key: Option<HeldKey>,
    state: Lock<State<P>, P>,
}

struct State<P: Platform> {
    /// Whether a part has acquired the place.
    is_taken: bool,
    /// The task's [`PoolThread::submitted`], without those that the part which has the place holds.
    submitted: VecDeque<Submitted<P>>,
}

/// A running task, together with the place that its parts may lend.
struct WithPlace<'a, P: Platform>(Option<&'a dyn RunningTask>, Option<&'a SharedPlace<P>>);

impl<P: Platform> RunningTask for WithPlace<'_, P> {
    fn is_cancelled(&self) -> bool {
        self.0.is_some_and(RunningTask::is_cancelled)
    }

    fn sleep_unless_cancelled(&self, sleep: &mut dyn FnMut()) {
        match self.0 {
            Some(task) => task.sleep_unless_cancelled(sleep),
            None => sleep(),
        }
    }

    fn shared_place(&self) -> Option<&dyn Any> {
        Some(self.1?)
    }
}

impl<P: Platform> SharedPlace<P> {
    /// Lends `work` the place of the task that the calling thread runs a part of.
    #[inline]
    pub(super) fn with_current<R>(work: impl FnOnce(Option<&Self>) -> R) -> R {
        Context::with::<P, R>(|context| {
            work(context.task().and_then(|task| task.shared_place()?.downcast_ref()))
        })
    }

    /// Runs `work` as the calling thread's task, whose parts find `place`.
    fn offer<R>(place: Option<&Self>, work: impl FnOnce() -> R) -> R {
        Context::with::<P, R>(|context| {
            Context::as_task::<P, R>(Some(&WithPlace(context.task(), place)), work)
        })
    }

    #[inline]
    pub(super) fn engine(&self) -> &AllocEngine<P> {
        self.pool.engine()
    }

    pub(super) fn with_submitted<R>(
        &self,
        change: impl FnOnce(&mut VecDeque<Submitted<P>>) -> R,
    ) -> R {
        self.state.with(|state| change(&mut state.submitted))
    }
}

impl<P: Platform> AllocEngine<P> {
    /// Whether the caller runs one of this pool's tasks, or a part of one.
    #[inline]
    pub(crate) fn is_own_task(&self) -> bool {
        self.is_own_thread()
            || SharedPlace::<P>::with_current(|it| {
                it.is_some_and(|it| it.engine().id() == self.id())
            })
    }
}

impl<P: Platform> PoolThread<P> {
    /// Runs `work`, which enters a fork/join pool. If the caller runs a thread pool's task, the parts
    /// of that task share its place meanwhile.
    #[inline]
    pub(crate) fn sharing_place<R>(work: impl FnOnce() -> R) -> R {
        let (mut work, mut result) = (Some(work), None);
        let mut work = || result = work.take().map(|work| work());
        Self::with_current(|thread| match thread.filter(|it| !it.pool.runs_awaited_tasks()) {
            Some(thread) => thread.share_place(&mut work),
            None => work(),
        });
        result.expect("each arm calls the closure")
    }

    fn share_place(&self, work: &mut dyn FnMut()) {
        // A part cannot count the task as a joiner, since only this thread ends that count.
        self.note_join();
        let (depth, held_key) = (self.depth.get(), self.held_key.get());
        let state = Lock::new(State { is_taken: false, submitted: self.submitted.take() });
        let place = SharedPlace { pool: Arc::clone(&self.pool), depth, held_key, state };
        let _restore =
            OnDrop(|| place.with_submitted(|it| mem::swap(it, &mut self.submitted.borrow_mut())));
        SharedPlace::offer(Some(&place), work);
    }

    /// The address of the pool in which the caller's task has its place.
    #[inline]
    pub(crate) fn lenders_pool() -> Option<usize> {
        SharedPlace::<P>::with_current(|place| Some(place?.engine().id()))
            .or_else(|| Self::with_current(|thread| Some(thread?.engine().id())))
    }

    /// Like [`with_current`](Self::with_current). But a part of a thread pool's task becomes a stand-in,
    /// if `is_needed` is true for the address of that pool.
    #[inline]
    pub(crate) fn with_lender<R>(
        is_needed: impl FnOnce(usize) -> bool,
        work: impl FnOnce(Option<&Self>) -> R,
    ) -> R {
        let (mut work, mut result) = (Some(work), None);
        let mut work = || result = work.take().map(Self::with_current);
        SharedPlace::<P>::with_current(|place| {
            match place.filter(|it| !it.engine().is_own_thread() && is_needed(it.engine().id())) {
                Some(place) => Self::stand_in(place, &mut work),
                None => work(),
            }
        });
        result.expect("each arm calls the closure")
    }

    /// Like [`with_lender`](Self::with_lender), but a `wait` with a deadline gets `None`. A place that
    /// is lent may not come back in time.
    #[inline]
    pub(crate) fn with_lender_unless_timed<R>(
        wait: &Wait<'_, P>,
        work: impl FnOnce(Option<&Self>) -> R,
    ) -> R {
        match wait.deadline() {
            Instant::NEVER => Self::with_lender(|_| true, work),
            _ => work(None),
        }
    }

    #[cold]
    fn stand_in(place: &SharedPlace<P>, work: &mut dyn FnMut()) {
        Context::with::<P, _>(|part| {
            let as_part = || {
                Self::with_current(|thread| {
                    thread
                        .inspect(|it| it.depth.set(place.depth))
                        .map(|it| it.held_key.set(place.held_key))
                });
                Context::as_task::<P, _>(part.task(), work);
            };
            // The job that has our place may wait for a broadcast in the part's fork/join pool.
            let run_share = || {
                let has_run = Self::with_current(|it| it.is_some_and(|it| it.pool.run_share()));
                // The thread is still blocked in that pool, so it must not keep an index there.
                has_run && Context::while_blocked::<P, _>(|| true)
            };
            let block = |sleep: &mut dyn FnMut()| {
                if !part.enter::<P, _>(run_share) {
                    place.engine().while_listening(sleep);
                }
            };
            // The fork/join pool does not see a stand-in sleep.
            Context::while_blocked::<P, _>(|| {
                place.engine().in_context_with(None, &block, as_part)
            });
        });
    }

    /// Runs `lend`, which lends this thread's place. A stand-in first acquires it, and gives
    /// `None` if `is_needed` becomes false instead.
    #[inline]
    pub(super) fn with_place<R>(
        &self,
        is_needed: &dyn Fn() -> bool,
        lend: impl FnOnce() -> R,
    ) -> Option<R> {
        SharedPlace::<P>::with_current(|place| {
            match place.filter(|it| it.engine().id() == self.engine().id()) {
                Some(place) => self
                    .acquire(place, is_needed)
                    .map(|_acquired| SharedPlace::<P>::offer(None, lend)),
                None => Some(lend()),
            }
        })
    }

    /// Dropping the result releases the place.
    #[cold]
    fn acquire<'a>(
        &'a self,
        place: &'a SharedPlace<P>,
        is_needed: &dyn Fn() -> bool,
    ) -> Option<impl Drop + use<'a, P>> {
        let take = |state: &mut State<P>| {
            (!mem::replace(&mut state.is_taken, true)).then(|| mem::take(&mut state.submitted))
        };
        let attempt = || if is_needed() { place.state.with(take).map(Some) } else { Some(None) };
        // A worker that takes a job wakes `joiners` too, so we notice when ours has left the queue.
        let (joiners, wait) = (&self.engine().storage.joiners, Wait::forever().uncancellable());
        let taken = attempt()
            .or_else(|| joiners.wait_with(SpinPolicy::REPLY, &wait, attempt, || false).ok());
        self.submitted.replace(taken??);
        Some(OnDrop(move || {
            place.state.with(|state| {
                let newer = mem::replace(&mut state.submitted, self.submitted.take());
                state.submitted.extend(newer);
                state.is_taken = false;
            });
            joiners.wake_all();
        }))
    }
}
