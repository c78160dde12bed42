//! The task's state word: running against cancelling, joining, awaiting and detaching.

use std::pin::pin;
use std::sync::Arc;
use std::task::{Context, Poll, Wake, Waker};
use std::time::Duration;

use corepool::platform::{self, Parker};
use corepool::task::{Job, TaskHandle};
use corepool::wait::{Wait, WaitError};
use loom::cell::UnsafeCell;
use loom::thread;

use crate::pool::stopped_pool;
use crate::support::{Model, ParkToken, explore};

/// A job and its handle, outside any pool.
fn task<T: Send + 'static>(
    work: impl FnOnce() -> T + Send + 'static,
) -> (Job<Model>, TaskHandle<T, Model>) {
    stopped_pool().submit(work).unwrap_err().into_parts()
}

struct Unpark(Arc<ParkToken>);

impl Wake for Unpark {
    fn wake(self: Arc<Self>) {
        Model::unpark(Arc::clone(&self.0));
    }
}

pub fn block_on<F: Future>(future: F) -> F::Output {
    let (mut future, waker) = (pin!(future), Waker::from(Arc::new(Unpark(Model::unparker()))));
    loop {
        match future.as_mut().poll(&mut Context::from_waker(&waker)) {
            Poll::Ready(output) => return output,
            Poll::Pending => Model::park(),
        }
    }
}

/// A value whose every use and whose drop loom checks for races, and which it reports if leaked.
struct Tracked(
    UnsafeCell<u8>,
    #[allow(dead_code, reason = "held for its leak check")] loom::alloc::Track<()>,
);

impl Tracked {
    fn new() -> Self {
        Self(UnsafeCell::new(0), loom::alloc::Track::new(()))
    }
}

impl Drop for Tracked {
    fn drop(&mut self) {
        self.0.with_mut(|_| {});
    }
}

#[test]
fn run_against_cancel_has_one_winner() {
    explore(2, [true, false], || {
        let captured = Tracked::new();
        let (job, handle) = task(move || (drop(captured), Tracked::new()).1);
        let canceller = handle.canceller();
        let worker = thread::spawn(|| job.run());
        let cancelling = thread::spawn(move || canceller.cancel());
        let ran = handle.join().is_ok();
        assert_ne!(ran, cancelling.join().unwrap());
        worker.join().unwrap();
        ran
    });
}

#[test]
fn a_result_is_dropped_once_whoever_is_last() {
    explore(6, [true, false], || {
        let (job, handle) = task(Tracked::new);
        let worker = thread::spawn(|| job.run());
        let finished = handle.wait_timeout(Duration::from_secs(1));
        drop(handle);
        worker.join().unwrap();
        finished
    });
}

#[test]
fn a_result_passes_to_a_handle_that_never_slept() {
    explore(6, [true, false], || {
        let (job, handle) = task(Tracked::new);
        let worker = thread::spawn(|| job.run());
        let finished = handle.is_finished();
        drop(handle);
        worker.join().unwrap();
        finished
    });
}

#[test]
fn an_awaiting_handle_is_woken_even_after_a_second_poll() {
    explore(4, [true, false], || {
        let (job, handle) = task(Tracked::new);
        let worker = thread::spawn(|| job.run());
        let mut handle = pin!(handle);
        let was_ready = handle.as_mut().poll(&mut Context::from_waker(Waker::noop())).is_ready();
        if !was_ready {
            block_on(handle).unwrap();
        }
        worker.join().unwrap();
        was_ready
    });
}

#[test]
fn the_flag_wakes_a_sleeping_task() {
    explore(4, [true, false], || {
        let (job, handle) =
            task(|| (Wait::<Model>::forever().sleep(), platform::Context::is_cancelled::<Model>()));
        let worker = thread::spawn(|| job.run());
        let never_started = handle.cancel();
        assert_eq!(handle.join().ok(), (!never_started).then_some((WaitError::Cancelled, true)));
        worker.join().unwrap();
        never_started
    });
}
