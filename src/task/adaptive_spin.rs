//! Spinning for a task before an `.await` returns `Pending`.
//!
//! Waking a runtime's thread costs many times as much as a tiny task, and the pool's worker goes to
//! sleep in the meantime too. But a thread that spins polls no other future. So each thread has an
//! [`AwaitHistory`], which allows a spin only while that thread's recent spins have been short.

use core::time::Duration;

use crate::platform::{self, Clock, Platform};
use crate::sync::{AwaitHistory, spin_loop};

/// Spins for `is_finished` if the thread's history allows it. Returns true if the task has finished.
pub(super) fn spin_for<P: Platform>(is_finished: impl Fn() -> bool) -> bool {
    let can_spin = |_: &_| P::Clock::EXISTS && platform::cores::<P>() > 1;
    let Some(mut history) = P::await_history().filter(can_spin) else { return false };
    let has_finished = history.spin_unless_skipped(|| {
        let start = platform::now::<P>();
        let mut spent = Duration::ZERO;
        for _ in 0..AwaitHistory::MAX_CHECKS {
            if is_finished() || spent >= AwaitHistory::MAX_SPIN {
                break;
            }
            spin_loop();
            spent = platform::now::<P>().saturating_duration_since(start);
        }
        is_finished().then_some(spent)
    });
    P::set_await_history(history);
    has_finished
}
