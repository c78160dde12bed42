//! Channels, and futures on the static queues, with futures that are dropped at any step.
//!
//! A lost wake-up shows as a deadlock, because the last sender stays until every item has arrived.

#[cfg(feature = "alloc")]
mod ends;
#[cfg(feature = "alloc")]
mod stage;
mod static_queue;

use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::task::{Context, Poll, Wake, Waker};

use crate::world::{block_until, chance, random, step};

#[derive(Default)]
pub struct WakeFlag(pub AtomicBool);

impl Wake for WakeFlag {
    fn wake(self: Arc<Self>) {
        step();
        self.0.store(true, Relaxed);
    }
}

/// Polls `future` with a new waker. If it is pending, the error says when that has been woken.
pub fn poll<F: Future + Unpin>(future: &mut F) -> Result<F::Output, impl Fn() -> bool + use<F>> {
    let flag = Arc::new(WakeFlag::default());
    match Pin::new(future).poll(&mut Context::from_waker(&Waker::from(Arc::clone(&flag)))) {
        Poll::Ready(output) => Ok(output),
        Poll::Pending => Err(move || flag.0.load(Relaxed)),
    }
}

/// Polls `future` only when it has been woken, until it is ready.
pub fn finish<F: Future + Unpin>(mut future: F) -> F::Output {
    loop {
        match poll(&mut future) {
            Ok(output) => return output,
            Err(is_woken) => block_until(is_woken),
        }
    }
}

/// Polls `future` a few times or not at all, and may give up before or after it has been woken.
fn try_briefly<F: Future + Unpin>(future: &mut F) -> Option<F::Output> {
    for _ in 0..random(0..3) {
        match poll(future) {
            Ok(output) => return Some(output),
            Err(is_woken) if chance(2) => block_until(is_woken),
            Err(_) => (0..random(0..30)).for_each(|_| step()),
        }
    }
    None
}
