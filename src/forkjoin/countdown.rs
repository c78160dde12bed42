//! [`Countdown`]: a count of unfinished jobs, for which a fork/join worker can wait without neglecting
//! its own pool.

use super::blocking::serve_shares;
use super::context::ForkContext;
use crate::platform::{Lock, Platform, abort_on_panic};
use crate::sync::{Acquire, Arc, AtomicUsize, Relaxed, Release};
use crate::wait::{Spin, SpinPolicy, Wait, WaitSet};

/// Waits until each [`Pending`] that was added to it has been dropped.
pub struct Countdown<P: Platform> {
    count: Arc<Count<P>>,
    /// Keeps the count above zero until the wait begins.
    own: Lock<Option<Pending<P>>, P>,
}

/// One unfinished job of a [`Countdown`].
pub struct Pending<P: Platform>(Arc<Count<P>>);

struct Count<P: Platform> {
    /// How many `Pending`s exist. It falls to zero once, so the waiters are woken once.
    left: AtomicUsize,
    waiters: WaitSet<P, 1>,
}

opaque_debug!(Pending<P> where [P: Platform]);
opaque_debug!(Countdown<P> where [P: Platform]);

impl<P: Platform> Default for Countdown<P> {
    fn default() -> Self {
        let count = Arc::new(Count { left: AtomicUsize::new(1), waiters: WaitSet::new() });
        Self { own: Lock::new(Some(Pending(Arc::clone(&count)))), count }
    }
}

impl<P: Platform> Countdown<P> {
    /// Counts one more job. Once the wait has begun, only a job that is still pending may call this.
    #[inline]
    pub fn add(&self) -> Pending<P> {
        // Relaxed: another `Pending` keeps the count above zero.
        self.count.left.fetch_add(1, Relaxed);
        Pending(Arc::clone(&self.count))
    }

    /// Waits until no job is pending. Cancellation does not end the wait.
    ///
    /// A fork/join worker runs its share of any broadcast meanwhile.
    pub fn wait(&self) {
        let count = &*self.count;
        drop(self.own.with(Option::take));
        // Acquire: pairs with the subtraction in `drop`, so we see what each job did.
        let is_done = || count.left.load(Acquire) == 0;
        let mut has_served = false;
        ForkContext::<P>::with_worker(|cx| {
            if let Some((cx, registry)) = cx.and_then(|cx| Some((cx, cx.registry()?))) {
                let serve = || has_served = registry.serve_until(cx, &is_done);
                abort_on_panic(|| count.waiters.while_listening(serve));
            }
        });
        if !has_served {
            let mut spin = Spin::<P>::new(SpinPolicy::REPLY);
            while !is_done() && spin.pause() {}
            let sleep = |wait: &Wait<'_, P>| count.waiters.wait_until_even_if_full(wait, is_done);
            serve_shares(&Wait::forever().uncancellable(), sleep);
        }
    }
}

impl<P: Platform> Drop for Pending<P> {
    #[inline]
    fn drop(&mut self) {
        // Release: pairs with the load in `wait`.
        if self.0.left.fetch_sub(1, Release) == 1 {
            self.0.waiters.wake_all();
        }
    }
}
