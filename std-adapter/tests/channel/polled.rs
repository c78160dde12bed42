//! A future that a test polls by hand.

use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, Wake, Waker};

use crate::support::Counter;

struct CountingWaker(Counter);

impl Wake for CountingWaker {
    fn wake(self: Arc<Self>) {
        self.0.bump();
    }
}

/// A future with a waker of its own, which counts.
pub struct Polled<F> {
    pub future: F,
    wakes: Counter,
}

impl<F: Future + Unpin> Polled<F> {
    /// Polls `future` once, and expects it to wait.
    #[track_caller]
    pub fn pending(future: F) -> Self {
        let mut polled = Self { future, wakes: Counter::default() };
        assert!(polled.poll().is_pending());
        polled
    }

    /// Polls with a new waker. Wake-ups of earlier wakers no longer count.
    pub fn poll(&mut self) -> Poll<F::Output> {
        self.wakes = Counter::default();
        let waker = Waker::from(Arc::new(CountingWaker(self.wakes.clone())));
        Pin::new(&mut self.future).poll(&mut Context::from_waker(&waker))
    }

    /// Whether the future has been woken since its last poll.
    pub fn is_woken(&self) -> bool {
        self.wakes.get() > 0
    }

    /// Expects that the future has been woken, and is now ready.
    #[track_caller]
    pub fn finish(mut self) -> F::Output {
        assert!(self.is_woken(), "the future was not woken");
        let Poll::Ready(output) = self.poll() else { panic!("the future is not ready") };
        output
    }
}
