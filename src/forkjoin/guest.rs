//! Threads that work in the allocated pool for the length of one call.
//!
//! A *guest* is a thread from outside that claims a cell and takes one of the pool's `parallelism`
//! *places*. The pool then wants one worker fewer, so an idle one parks, as `compensation` describes.
//!
//! # Why a guest takes only an idle worker's place
//!
//! A guest adds itself to `guests` and then reads `busy`. A worker adds itself to `busy` and then reads
//! `guests`, before it takes a job. All four are `SeqCst`, so one of the two sees the other and gives way.
//!
//! In the same way, a guest that has a place then checks for a shutdown, and a thread that has shut the
//! pool down then reads `guests`. So the pool does not terminate while a guest is inside.

use core::cell::Cell;
use core::ptr;

use super::blocking::managed_block;
use super::context::ForkContext;
use super::pool_state::ForkJoinKind;
use crate::platform::{Cancellation, Context, Platform};
use crate::pool::PoolThread;
use crate::queue::OnDrop;
use crate::sync::{Relaxed, SeqCst, between_seq_cst};
use crate::task::Job;
use crate::wait::{Spin, SpinPolicy};

/// A guest's place. Dropping it gives the place back.
pub(super) struct Place<'a, P: Platform>(&'a ForkJoinKind<P>);

impl<P: Platform> Drop for Place<'_, P> {
    #[inline]
    fn drop(&mut self) {
        // SeqCst: pairs with the load in `guests`. If weaker, we could miss work while its pusher
        // still counts us, and neither would add a worker.
        self.0.guests.fetch_sub(1, SeqCst);
        if self.0.engine.is_inherited() {
            return;
        }
        self.0.compensate_for_backlog();
        if self.0.engine.is_shutdown() {
            self.0.shared.registry.idle.wake_all();
            self.0.shared.standby.wake_all();
            self.0.engine.try_terminate();
        }
    }
}

impl<P: Platform> ForkJoinKind<P> {
    /// Takes a place even if none is idle. A worker then parks once its job has ended.
    #[inline]
    pub(super) fn take_place(&self) -> Place<'_, P> {
        // SeqCst: pairs with the load in `guests`, as the module describes.
        self.guests.fetch_add(1, SeqCst);
        between_seq_cst();
        Place(self)
    }

    /// Takes the place of an idle worker, or of one that has not been started. It takes none while
    /// tasks are queued, since the caller's work might block until they have run.
    #[inline]
    pub(super) fn take_idle_place(&self) -> Option<Place<'_, P>> {
        let taken = || self.busy() + self.guests();
        if self.engine.is_shutdown() {
            return None;
        }
        if taken() >= self.parallelism {
            // The workers that have served our last call may be about to become idle.
            let mut spin = Spin::<P>::new(SpinPolicy::JOINER);
            while taken() >= self.parallelism {
                spin.pause().then_some(())?;
            }
        }
        Some(self.take_place()).filter(|_| {
            taken() <= self.parallelism && !self.has_task() && !self.engine.is_shutdown()
        })
    }

    /// Takes a task that a guest has queued. Those go before later calls of the same thread.
    #[inline]
    pub(super) fn take_guests_task(&self) -> Option<Job<P>> {
        let mut cells = self.shared.registry.workers.iter().filter(|it| it.is_guest());
        self.has_guests_tasks.load(Relaxed).then(|| cells.find_map(|it| it.local_queue.steal()))?
    }

    /// Runs `work` on the calling thread, as a part of that thread's task. The thread is a guest unless
    /// it stands for the worker in `slot`.
    #[inline]
    pub(super) fn visit<R>(
        &self,
        slot: Option<usize>,
        work: impl FnOnce(&ForkContext<P>) -> R,
    ) -> R {
        // The caller does nothing for its own pool meanwhile, so that pool may replace it.
        let visit = || {
            Cancellation::with_current::<P, R>(|outer| {
                self.enter_cell(slot, false, |cx| {
                    // The caller's stack may be smaller than a worker's.
                    Context::as_task::<P, R>(Some(outer), || {
                        P::with_stack(|| cx.in_task_frame(work))
                    })
                })
            })
        };
        managed_block::<P, R>(|| PoolThread::<P>::sharing_place(visit))
    }

    /// Claims a cell, and runs `work` in it as one of the pool's threads. The engine unparks this thread
    /// by itself only if it `is_worker`.
    #[inline]
    pub(super) fn enter_cell<R>(
        &self,
        slot: Option<usize>,
        is_worker: bool,
        work: impl FnOnce(&ForkContext<P>) -> R,
    ) -> R {
        let outer = P::context();
        let (is_blocked, own) = (Cell::new(false), Cell::new(ptr::null::<ForkContext<P>>()));
        let block = |sleep: &mut dyn FnMut()| {
            // SAFETY: the pointer is set only while this thread is in the cell.
            if let Some(cx) = unsafe { own.get().as_ref() } {
                cx.expose_jobs();
                self.indexes.before_sleep(cx, None, &|| false);
            }
            match is_worker {
                true => self.while_blocked(&is_blocked, sleep),
                false => {
                    self.while_blocked(&is_blocked, &mut || self.engine.while_listening(sleep))
                }
            }
        };
        let (mut claimed, mut result) = (None, None);
        let found = self.shared.registry.workers.claim(|cell| {
            claimed = cell.claim();
            claimed.is_some()
        });
        let ((number, _), cell) = found.zip(claimed).expect("the table grows");
        let work = |cx: &ForkContext<P>| {
            if self.shared.registry.is_large() {
                cx.join_large_pool(number, self.parallelism);
            }
            cx.occupant.slot.set(slot);
            cx.worker.is_guest.store(slot.is_none(), Relaxed);
            cx.worker.keeps_order.store(self.stall_time.is_some(), Relaxed);
            cx.occupant.outer.set(outer);
            own.set(cx);
            let _leave = OnDrop(|| {
                self.leave_cell(cx);
                own.set(ptr::null());
            });
            work(cx)
        };
        self.engine.in_context_with(slot.filter(|_| is_worker), &block, || {
            // SAFETY: the cell is one of our registry's.
            result = Some(unsafe { cell.enter(self, work) });
        });
        result.expect("the engine calls its closure")
    }

    #[inline]
    fn leave_cell(&self, cx: &ForkContext<P>) {
        self.indexes.release(cx);
        if cx.occupant.has_queued.take() {
            // The guest's tasks stay in the cell, from where workers steal them.
            self.engine.start_worker_for_queue();
        }
    }
}
