//! What a pool's own thread does while it waits for a stage or a keyed task.
//!
//! Such a task can wait for many others, and some of those join the pool's queue only later. So the
//! thread becomes a [`Watcher`]. It visits each task that the awaited one depends on, and helps it as
//! `nested` describes. A task that is not ready yet gives itself to the watcher again when it is.

use alloc::sync::Arc;
use alloc::vec::Vec;

use super::nested::Sleep;
use super::storage::PoolThread;
use crate::platform::{Instant, Platform};
use crate::task::{Canceller, Job, Watcher};
use crate::wait::Wait;

impl<P: Platform> PoolThread<P> {
    /// Returns once `awaited` has finished, or `wait` has ended.
    pub(super) fn help_deferred(&self, awaited: &Canceller<P>, wait: &Wait<'_, P>) {
        let sleep = &mut |wait: &Wait<'_, P>| _ = awaited.sleep(wait);
        self.watch(&[awaited], wait, &|| awaited.is_finished(), sleep);
    }

    /// Helps all that any of `awaited` depends on, until `is_over` is true or `wait` has ended. The
    /// caller needs only the first of them to finish. `sleep` returns once `is_over` is true. With several
    /// tasks, whoever makes that true also unparks this thread.
    pub(crate) fn watch(
        &self,
        awaited: &[&Canceller<P>],
        wait: &Wait<'_, P>,
        is_over: &dyn Fn() -> bool,
        sleep: Sleep<'_, P>,
    ) {
        let engine = self.engine();
        let watcher = Watcher::new(engine.id());
        let is_done = || is_over() || wait.check().is_err();
        let visit_all = || watcher.extend(awaited.iter().copied().cloned(), awaited.len() > 1);
        let (mut timers, mut has_seen_stop) = (Vec::new(), false);
        visit_all();
        while !is_done() {
            if let Some(task) = watcher.next() {
                self.visit(&task, &watcher, wait, is_over, sleep);
                if task.is_timer() && task.belongs_to(engine.id()) {
                    timers.push(task);
                }
                continue;
            }
            if !has_seen_stop && engine.is_stopping() {
                // `shutdown_now` may have handed back any of the tasks, so all are visited again.
                has_seen_stop = true;
                timers.clear();
                visit_all();
                continue;
            }
            timers.retain(|timer| !timer.is_finished());
            let is_due = |timer: &Canceller<P>| {
                timer.is_waiting() && timer.alarm() == Some(Instant::ZERO) && self.may_run(&watcher)
            };
            watcher.extend(timers.extract_if(.., |timer| is_due(timer)), false);
            // A periodic timer that is running gets a new deadline afterwards.
            let running = timers.iter().find(|timer| !timer.is_waiting());
            let has_news = || {
                watcher.has_next()
                    || wait.check().is_err()
                    || (!has_seen_stop && engine.is_stopping())
                    || timers.iter().any(is_due)
                    || running.is_some_and(|timer| timer.is_waiting() || timer.is_finished())
            };
            let alarms =
                timers.iter().filter_map(Canceller::alarm).filter(|&at| at != Instant::ZERO);
            let wait = wait.or_until(&has_news).with_alarm(alarms.min().unwrap_or(Instant::NEVER));
            match running {
                None => sleep(&wait),
                // A registration ends with its first wake-up, so this parks only once.
                Some(timer) => awaited[0].while_listening(&mut || {
                    timer.while_listening(&mut || wait.park_unless(|| is_over() || has_news()));
                }),
            }
        }
    }

    /// Whether this thread should run a task, or have a spare run it. A fork/join worker would run it
    /// on its own stack, and could then not return when another input wins. So it sleeps instead, if
    /// its pool can replace it.
    fn may_run(&self, watcher: &Watcher<P>) -> bool {
        let engine = self.engine();
        !(self.pool.runs_awaited_tasks() && watcher.has_race())
            || engine.control.load().workers() >= engine.limits().max
            || engine.is_stopping()
    }

    fn visit(
        &self,
        task: &Canceller<P>,
        watcher: &Arc<Watcher<P>>,
        wait: &Wait<'_, P>,
        is_over: &dyn Fn() -> bool,
        sleep: Sleep<'_, P>,
    ) {
        let deferred = task.deferred();
        deferred.inspect(|deferred| deferred.watch(task, watcher));
        if self.may_run(watcher) {
            self.help(task, wait, is_over, sleep);
            if let Some(deferred) = deferred {
                let is_ready = || deferred.is_key_ready(watcher);
                self.run_key_job(&is_ready, || deferred.take_key_job(), wait, sleep);
            }
        }
    }

    /// Has the next task of a key run, unless a worker takes it first and `is_ready` becomes false.
    pub(super) fn run_key_job(
        &self,
        is_ready: &dyn Fn() -> bool,
        take: impl FnOnce() -> Option<Job<P>>,
        wait: &Wait<'_, P>,
        sleep: Sleep<'_, P>,
    ) {
        let run = || take().into_iter().for_each(|job| self.run_awaited(job, wait, sleep));
        if !is_ready() {
            return;
        }
        if self.pool.runs_awaited_tasks() {
            run();
        } else if self.await_busy_workers(is_ready) {
            // The job that has this thread's place may need the key, so the key is taken only after it.
            self.with_place(is_ready, run);
        }
    }
}
