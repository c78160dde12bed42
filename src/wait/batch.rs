//! A brief sleep in which a batch of items can arrive, for a consumer that may not yield.
//!
//! A consumer that shares its core with a fast producer preempts it each time it is woken, takes a
//! few items, and sleeps again. A yield prevents that, but may last a whole time slice. A brief
//! sleep during which no producer wakes anyone does the same in a bounded time, as interrupt
//! coalescing does for a network card.
//!
//! It would only delay a request whose sender waits for the answer, or a producer that has filled
//! the queue. So a thread keeps doing it only while each sleep ends with a batch and with room.

use super::spin::{are_yields_skipped, yield_history};
use super::{limit::Wait, set::WaitSet};
use crate::platform::{self, Platform};
use crate::sync::{AwaitHistory, Skips, YieldHistory};

impl<P: Platform, const N: usize> WaitSet<P, N> {
    /// Sleeps briefly and then makes one attempt, if the thread's history allows it. `len` and
    /// `capacity` are those of the queue whose consumers wait here.
    #[inline]
    pub(crate) fn wait_for_batch<R>(
        &self,
        wait: &Wait<'_, P>,
        capacity: Option<usize>,
        len: impl Fn() -> usize,
        attempt: impl FnOnce() -> Option<R>,
    ) -> Option<R> {
        let capacity = capacity.unwrap_or(usize::MAX);
        if !are_yields_skipped::<P>() || capacity < AwaitHistory::BATCH_CAPACITY {
            return None;
        }
        let mut history = P::await_history()?;
        let skips = history.batches.take();
        P::set_await_history(history);
        if skips || wait.check().is_err() {
            return None;
        }
        let start = platform::now::<P>();
        if wait.deadline() <= start.saturating_add(YieldHistory::SLOW_YIELD) {
            return None;
        }
        // This wait has left out its yields too, so it brings their return nearer.
        yield_history::<P>()?.allows_yields();
        let sleep_and_attempt = || {
            platform::sleep_briefly::<P>();
            let slept = platform::now::<P>().saturating_duration_since(start);
            let least = slept.as_nanos() / AwaitHistory::BATCH_ITEM_TIME.as_nanos();
            history.batches = match (least.max(2)..capacity as u128).contains(&(len() as u128)) {
                true => Skips::default(),
                false => history.batches.after_failed_batch(),
            };
            P::set_await_history(history);
            attempt()
        };
        self.search_alone(sleep_and_attempt, || len() > 0)
    }
}
