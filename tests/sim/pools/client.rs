//! A user of a pool, who makes random calls and checks each answer.

use std::pin::pin;
use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::task::{Context, Poll, Wake, Waker};
use std::time::Duration;

use corepool::platform::Parker;
use corepool::pool::{Reason, Rejected, SubmitError};
use corepool::task::{Job, TaskError};
use corepool::wait::Wait;

use super::ledger::{Entry, Ledger, Script, Task};
use super::{Handle, Submitted, some_time};
use crate::world::{Sim, block_until, chance, now, random, step, survive};

pub struct Client {
    pub ledger: &'static Ledger,
    handles: Vec<(Handle, Rc<Entry>)>,
}

#[derive(Default)]
struct WakeFlag(AtomicBool);

impl Wake for WakeFlag {
    fn wake(self: Arc<Self>) {
        step();
        self.0.store(true, Relaxed);
    }
}

pub fn block_on<T>(future: impl Future<Output = T>) -> T {
    let mut future = pin!(future);
    loop {
        let wake_flag = Arc::new(WakeFlag::default());
        let waker = Waker::from(Arc::clone(&wake_flag));
        if let Poll::Ready(output) = future.as_mut().poll(&mut Context::from_waker(&waker)) {
            return output;
        }
        // An executor may also poll again for no reason, with another waker.
        if !chance(3) {
            block_until(|| wake_flag.0.load(Relaxed));
        }
    }
}

fn check_refusal(blocks_when_full: bool, reason: Reason) {
    assert!(!blocks_when_full || reason != Reason::Saturated, "`Block` refused for lack of room");
}

impl Client {
    pub fn new(ledger: &'static Ledger) -> Self {
        Self { ledger, handles: Vec::new() }
    }

    pub fn play(mut self) {
        for _ in 0..random(2..10) {
            match random(0..64) {
                0..14 => self.execute(Script::any()),
                14..30 => self.submit(Script::any()),
                30..42 => self.use_a_handle(),
                42..46 => _ = Wait::<Sim>::timeout(some_time()).sleep(),
                46 => self.shut_down(),
                47 => self.stop(),
                48 => _ = self.await_termination(some_time()),
                49..51 => self.ledger.pool().lend_to_tasks(&self),
                _ => self.ledger.pool().improvise(&mut self),
            }
        }
        while !self.handles.is_empty() {
            self.use_a_handle();
        }
    }

    pub fn execute(&mut self, script: Script) {
        let pool = self.ledger.pool();
        let blocks = self.ledger.blocks_when_full.get();
        self.execute_by(script, blocks, |task| {
            pool.execute(task).inspect_err(|error| check_refusal(blocks, error.reason()))
        });
    }

    pub fn submit(&mut self, script: Script) {
        self.submit_after(None, script);
    }

    /// Submits a task that a pool of one thread must start after the task numbered `earlier`.
    fn submit_after(&mut self, earlier: Option<usize>, script: Script) {
        let (pool, blocks) = (self.ledger.pool(), self.ledger.blocks_when_full.get());
        self.submit_by(script, blocks, |task| {
            task.entry().follows.set(earlier);
            let check = |error: &SubmitError<_, _>| check_refusal(blocks, error.reason());
            pool.submit(task).inspect_err(|error| error.iter().for_each(check))
        });
    }

    pub fn execute_by(
        &mut self,
        script: Script,
        waits_for_room: bool,
        execute: impl FnOnce(Task) -> Result<(), Rejected<Sim>>,
    ) {
        let (task, entry) = self.ledger.task(script);
        if let Some(Err(rejected)) = self.give(Some(&entry), waits_for_room, || execute(task)) {
            self.take_back(rejected);
        }
    }

    pub fn submit_by(
        &mut self,
        script: Script,
        waits_for_room: bool,
        submit: impl FnOnce(Task) -> Submitted,
    ) {
        let (task, entry) = self.ledger.task(script);
        match self.give(Some(&entry), waits_for_room, || submit(task)) {
            Some(Ok(handle)) => self.handles.push((handle, entry)),
            Some(Err(Some(error))) => {
                let reason = error.reason();
                let (job, handle) = error.into_parts();
                assert!(!handle.is_finished(), "a refused task has a fate: {entry:?}");
                self.take_back(Rejected::new(job, reason));
                self.handles.push((handle, entry));
            }
            Some(Err(None)) | None => {}
        }
    }

    /// Makes one submission. `None` means that user code panicked inside it.
    pub fn give<T, E>(
        &self,
        entry: Option<&Entry>,
        waits_for_room: bool,
        call: impl FnOnce() -> Result<T, E>,
    ) -> Option<Result<T, E>> {
        let ledger = self.ledger;
        let is_worker = ledger.threads.is_worker(Sim::unparker());
        let is_family = ledger.finishes_families.get() && is_worker;
        // A worker that can have no spare runs the task itself, and does not wait.
        let waits_for_room = waits_for_room && !(is_worker && ledger.may_nest_tasks.get());
        let was_shut_down =
            if is_family { &ledger.has_stopped } else { &ledger.has_shut_down }.get();
        ledger.tasks_given.update(|given| given + 1);
        ledger.waiting_for_room.update(|count| count + usize::from(waits_for_room));
        let outcome = survive(call).inspect_err(|_| ledger.receive_panic()).ok();
        ledger.waiting_for_room.update(|count| count - usize::from(waits_for_room));
        if let Some(Ok(_)) = outcome {
            assert!(!was_shut_down, "a pool that was shut down took a task");
            entry.inspect(|entry| entry.is_accepted.set(true));
        }
        outcome
    }

    fn take_back(&self, rejected: Rejected<Sim>) {
        let ledger = self.ledger;
        ledger.coverage.note(match rejected.reason() {
            Reason::Saturated => "saturated",
            Reason::Shutdown => {
                assert!(ledger.pool().is_shutdown());
                "refused after shutdown"
            }
            Reason::NoThread => {
                assert!(ledger.threads.has_failed.get());
                "no thread"
            }
            _ => "refused otherwise",
        });
        if !chance(4) {
            return self.dispose_of(vec![rejected.into_job()]);
        }
        let again = || ledger.pool().execute_job(rejected.into_job());
        if let Some(Err(rejected)) = self.give(None, false, again) {
            self.dispose_of(vec![rejected.into_job()]);
        }
    }

    /// Runs or drops each job.
    fn dispose_of(&self, jobs: Vec<Job<Sim>>) {
        let ledger = self.ledger;
        ledger.jobs_outside.update(|count| count + 1);
        for job in jobs {
            // A worker that ran it would seem to have broken the pool's promises.
            let outcome = if chance(2) && !ledger.threads.is_worker(Sim::unparker()) {
                survive(|| job.run())
            } else {
                let is_outermost = ledger.dropping.borrow_mut().insert(Sim::unparker());
                let outcome = survive(|| drop(job));
                is_outermost.then(|| ledger.dropping.borrow_mut().remove(&Sim::unparker()));
                outcome
            };
            outcome.unwrap_or_else(|_| ledger.receive_panic());
        }
        ledger.jobs_outside.update(|count| count - 1);
    }

    pub fn delegate(mut self, depth: u8) {
        let earlier = chance(2).then(|| self.ledger.entries.borrow().len());
        match earlier {
            Some(_) if chance(2) => self.execute(Script::Work),
            Some(_) => self.submit(Script::Work),
            None => {}
        }
        let earlier = earlier.filter(|&id| self.ledger.entries.borrow()[id].is_accepted.get());
        let script = match depth.checked_sub(1) {
            Some(depth) => Script::Delegate(depth),
            None if chance(3) => Script::Sleep(some_time()),
            None => Script::Work,
        };
        self.submit_after(earlier, script);
        if let Some((handle, entry)) = self.handles.pop() {
            self.check_fate(handle.join(), &entry);
        }
    }

    fn use_a_handle(&mut self) {
        let Some(last) = self.handles.len().checked_sub(1) else { return };
        let (handle, entry) = self.handles.swap_remove(random(0..=last as u64) as usize);
        match random(0..10) {
            0..3 => return self.check_fate(handle.join(), &entry),
            3 => return self.check_fate(block_on(handle), &entry),
            4 => return drop(handle),
            5 => {
                let (start, timeout) = (now(), some_time());
                let is_finished = handle.wait_timeout(timeout);
                assert!(
                    is_finished || now() >= start.saturating_add(timeout),
                    "a wait ended early"
                );
                assert!(!is_finished || entry.is_dropped.get());
            }
            6 => self.check_cancel(handle.cancel_if_unstarted(), &entry),
            _ => {
                self.check_cancel(handle.canceller().cancel(), &entry);
                entry.is_cancel_requested.set(true);
            }
        }
        self.handles.push((handle, entry));
    }

    fn check_cancel(&self, is_cancelled: bool, entry: &Entry) {
        if is_cancelled {
            self.ledger.coverage.note("cancelled");
            entry.is_excused.set(true);
            // A run that has just been claimed may not yet have told the ledger.
            if !entry.is_periodic.get() || entry.is_dropped.get() {
                entry.barred_by.set(Some("cancel"));
                assert!(entry.is_periodic.get() || entry.starts.get() == 0, "{entry:?}");
                assert!(entry.is_dropped.get(), "`cancel` kept the closure: {entry:?}");
            }
        }
    }

    fn check_fate(&self, fate: Result<usize, TaskError>, entry: &Entry) {
        assert!(entry.is_dropped.get(), "a finished task still has its closure: {entry:?}");
        entry.data.read();
        let has_run = entry.starts.get() > 0;
        let is_true = match &fate {
            Ok(id) => has_run && *id == entry.id && entry.script != Script::Panic,
            Err(TaskError::Panicked(_)) => {
                self.ledger.receive_panic();
                has_run && matches!(entry.script, Script::Panic | Script::PanicWhenDropped)
            }
            Err(TaskError::Discarded) => !has_run && self.ledger.may_discard.get(),
            Err(TaskError::Cancelled) => !has_run || entry.is_periodic.get(),
            Err(_) => false,
        };
        assert!(is_true, "a handle says {fate:?} of {entry:?}");
        // A worker cancels a task that `shutdown_now` hands back, if it joins it.
        if self.ledger.has_stopped.get() || self.ledger.jobs_outside.get() > 0 {
            entry.is_excused.set(true);
        }
        self.ledger.coverage.note(match fate {
            Ok(_) => "joined",
            Err(TaskError::Panicked(_)) => "joined a panic",
            Err(TaskError::Discarded) => "joined a discarded task",
            Err(_) => "joined a cancelled task",
        });
    }

    pub fn shut_down(&self) {
        self.ledger.pool().shutdown();
        self.ledger.has_shut_down.set(true);
    }

    pub fn stop(&self) {
        let ledger = self.ledger;
        ledger.jobs_outside.update(|count| count + 1);
        let jobs = ledger.pool().shutdown_now();
        ledger.has_shut_down.set(true);
        ledger.has_stopped.set(true);
        if !jobs.is_empty() {
            ledger.coverage.note("jobs came back");
        }
        self.dispose_of(jobs);
        ledger.jobs_outside.update(|count| count - 1);
    }

    pub fn await_termination(&self, timeout: Duration) -> bool {
        let start = now();
        let has_terminated = self.ledger.pool().await_termination(timeout);
        if has_terminated {
            self.note_termination();
        } else {
            assert!(now() >= start.saturating_add(timeout), "a wait ended early");
        }
        has_terminated
    }

    pub fn note_termination(&self) {
        let ledger = self.ledger;
        ledger.has_terminated.set(true);
        for entry in ledger.entries.borrow().iter() {
            let is_on_a_worker = entry.runner.get().is_some_and(|id| ledger.threads.is_worker(id));
            assert!(!is_on_a_worker, "a terminated pool still runs {entry:?}");
        }
    }
}
