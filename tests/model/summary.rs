//! The summary of a large fork/join pool, with one flag in place of a worker's deques.

use std::sync::Arc;

use corepool::raw::Summary;
use loom::sync::atomic::Ordering::{Relaxed, SeqCst};
use loom::sync::atomic::{AtomicBool, fence};
use loom::thread;

use crate::support::explore;

#[derive(Default)]
struct Worker {
    summary: Summary,
    has_job: AtomicBool,
}

impl Worker {
    fn is_worth_trying(&self) -> bool {
        self.summary.is_worth_trying(0, || {
            // A deque's loads are `SeqCst`. For the test's own atomic, loom needs a fence to say so.
            fence(SeqCst);
            self.has_job.load(Relaxed)
        })
    }
}

/// The worker is still listed for an earlier job, so two thieves try to clear its mark during the push.
#[test]
fn a_job_is_listed_from_its_mark_on() {
    explore(3, 0..=2, || {
        let worker = Arc::new(Worker::default());
        worker.summary.mark(0);
        let thieves = [(); 2].map(|()| {
            let worker = Arc::clone(&worker);
            thread::spawn(move || worker.is_worth_trying())
        });
        worker.has_job.store(true, Relaxed);
        fence(SeqCst);
        worker.summary.mark(0);
        assert!(worker.is_worth_trying(), "a thief that is checking hides the job");
        let finders = thieves.into_iter().map(|it| usize::from(it.join().unwrap())).sum::<usize>();
        assert!(worker.is_worth_trying(), "a thief has cleared the job's mark");
        finders
    });
}

#[test]
fn a_worker_without_a_job_is_read_once() {
    explore(0, [()], || {
        let summary = Summary::default();
        summary.mark(1);
        assert!(!summary.is_worth_trying(1, || false));
        assert!(!summary.is_worth_trying(1, || unreachable!("the worker is not listed")));
    });
}
