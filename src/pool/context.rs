//! Running code as one of a pool's own threads, whether or not the thread is a worker.

use core::mem::ManuallyDrop;

use super::control::RunState;
use super::engine::{Engine, Event, PoolStorage};
use crate::platform::{Context, CurrentPool, RunningTask, ThreadState};
use crate::queue::{NO_WORKER, WorkQueue};

/// The pool, as the tasks and hooks on one of its threads see it.
struct WorkerContext<'a, S: PoolStorage, const SLOTS: usize> {
    engine: &'a Engine<S, SLOTS>,
    thread: &'a dyn ThreadState,
    /// Wraps each sleep of the thread.
    while_blocked: &'a dyn Fn(&mut dyn FnMut()),
}

impl<S: PoolStorage, const SLOTS: usize> CurrentPool for WorkerContext<'_, S, SLOTS> {
    fn id(&self) -> usize {
        self.engine.id()
    }

    fn cancels_tasks(&self) -> bool {
        self.engine.cancels_tasks()
    }

    fn every_task(&self) -> &dyn RunningTask {
        self.engine
    }

    fn while_blocked(&self, sleep: &mut dyn FnMut()) {
        #[cfg(feature = "alloc")]
        self.thread.set_waiting(true);
        #[cfg(feature = "alloc")]
        let _woken = crate::queue::OnDrop(|| self.thread.set_waiting(false));
        (self.while_blocked)(sleep);
    }

    fn thread(&self) -> &dyn ThreadState {
        self.thread
    }
}

/// A pool stands for all of its tasks, which `shutdown_now` cancels together.
impl<S: PoolStorage, const SLOTS: usize> RunningTask for Engine<S, SLOTS> {
    fn is_cancelled(&self) -> bool {
        self.cancels_tasks()
    }

    fn sleep_unless_cancelled(&self, sleep: &mut dyn FnMut()) {
        // The pool wakes its own threads anyway.
        if self.is_own_thread() {
            return sleep();
        }
        self.cold.events.while_listening(|| {
            if !self.cancels_tasks() {
                sleep();
            }
        });
    }
}

impl<S: PoolStorage, const SLOTS: usize> Engine<S, SLOTS> {
    /// Runs `work` as one of the pool's own threads, which has the slot at `index` if any.
    #[inline]
    pub(super) fn in_context(&self, index: Option<usize>, work: impl FnOnce()) {
        // The pool unparks the threads that have slots. It wakes the others through `events`.
        let while_blocked = |sleep: &mut dyn FnMut()| match index {
            Some(_) => sleep(),
            None => self.cold.events.while_listening(sleep),
        };
        self.in_context_with(index, &while_blocked, work);
    }

    /// Like [`in_context`](Self::in_context), but `while_blocked` wraps each sleep of the thread.
    #[inline]
    pub(crate) fn in_context_with(
        &self,
        index: Option<usize>,
        while_blocked: &dyn Fn(&mut dyn FnMut()),
        work: impl FnOnce(),
    ) {
        self.storage.with_thread_state(index, |thread| {
            let context = WorkerContext { engine: self, thread, while_blocked };
            Context::as_worker::<S::Platform, _>(&context, work);
        });
    }

    /// Calls `sleep` on a thread that has no slot. `shutdown_now` unparks the thread meanwhile.
    #[cfg(feature = "alloc")]
    pub(crate) fn while_listening(&self, sleep: &mut dyn FnMut()) {
        self.cold.events.while_listening(sleep);
    }

    pub(crate) fn is_own_thread(&self) -> bool {
        Context::works_for::<S::Platform>(self.id())
    }

    /// Runs a job that has left the queue unrun, on the calling thread and without hooks. The job
    /// counts as cancelled if `is_cancelled`, and after `shutdown_now`.
    #[cfg(feature = "alloc")]
    pub(crate) fn run_returned(&self, job: S::Job, is_cancelled: bool) {
        use crate::task::Runnable;

        struct Returned<'a, S: PoolStorage, const SLOTS: usize>(&'a Engine<S, SLOTS>, bool);

        impl<S: PoolStorage, const SLOTS: usize> RunningTask for Returned<'_, S, SLOTS> {
            fn is_cancelled(&self) -> bool {
                self.1 || self.0.cancels_tasks()
            }

            fn sleep_unless_cancelled(&self, sleep: &mut dyn FnMut()) {
                self.0.cold.events.while_listening(|| {
                    if !self.is_cancelled() {
                        sleep();
                    }
                });
            }
        }

        Context::as_task::<S::Platform, _>(Some(&Returned(self, is_cancelled)), || job.run());
    }

    /// Whether `shutdown_now` has asked the tasks to stop. The termination hook is not a task.
    pub(crate) fn cancels_tasks(&self) -> bool {
        let seen = self.control.load();
        seen.has_reached(RunState::Stop) && !seen.has_reached(RunState::Tidying)
    }

    /// Runs one ready job on the calling thread, and says whether there was one.
    pub(crate) fn run_one(&self) -> bool {
        if !self.has_backlog() {
            return false;
        }
        self.take_termination_guard();
        self.run_without_slot(self.queue().poll_job(NO_WORKER).ok())
    }

    /// Runs `job`, if there is one, and releases the caller's termination guard.
    pub(super) fn run_without_slot(&self, job: Option<S::Job>) -> bool {
        let (has_job, mut is_counted) = (job.is_some(), false);
        if let Some(job) = job {
            self.storage.notify(Event::NotFull);
            // The job has its thread. If it still counted, an idle worker could not retire.
            self.sub_outstanding(1);
            self.in_context(None, || {
                is_counted = self.storage.run_job(&mut ManuallyDrop::new(job))
            });
        }
        self.release_termination_guard(usize::from(is_counted));
        has_job
    }
}
