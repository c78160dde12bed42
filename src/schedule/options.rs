//! [`ScheduleOptions`]: what a scheduler does when runs are missed, a run panics, or it is shut
//! down.
//!
//! A *series* is all the runs of one periodic task. [`Repeat`] lets a run end its series.

use core::ops::ControlFlow;

use crate::platform::Instant;

/// What a fixed-rate task does about the runs that fell due while it was late or still running.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub enum MissedRuns {
    /// Performs every missed run, one after the other.
    #[default]
    CatchUp,
    /// Skips the missed runs, and continues at the next multiple of the period.
    Skip,
}

/// What a panic in one run does to a periodic task.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub enum AfterPanic {
    /// The series ends, and its handle gets the panic.
    #[default]
    EndSeries,
    /// The series goes on, and the pool's panic handler gets the panic.
    Continue,
}

/// A scheduler's policies.
///
/// ```
/// use corepool::schedule::{MissedRuns, ScheduleOptions};
///
/// let options = ScheduleOptions::new().missed_runs(MissedRuns::Skip);
/// assert_ne!(options, ScheduleOptions::default());
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct ScheduleOptions {
    // Each default is zero, so that a `static` scheduler starts as all-zero bytes.
    pub(super) missed_runs: MissedRuns,
    pub(super) after_panic: AfterPanic,
    pub(super) shutdown_cancels_delayed: bool,
    pub(super) shutdown_spares_periodic: bool,
}

impl ScheduleOptions {
    /// The defaults, which are Java's.
    pub const fn new() -> Self {
        Self {
            missed_runs: MissedRuns::CatchUp,
            after_panic: AfterPanic::EndSeries,
            shutdown_cancels_delayed: false,
            shutdown_spares_periodic: false,
        }
    }

    /// The default is [`MissedRuns::CatchUp`].
    #[must_use]
    pub const fn missed_runs(self, missed_runs: MissedRuns) -> Self {
        Self { missed_runs, ..self }
    }

    /// The default is [`AfterPanic::EndSeries`].
    #[must_use]
    pub const fn after_panic(self, after_panic: AfterPanic) -> Self {
        Self { after_panic, ..self }
    }

    /// Whether one-shot tasks that are not yet due at `shutdown` still run. The default is true.
    #[must_use]
    pub const fn run_delayed_after_shutdown(self, run: bool) -> Self {
        Self { shutdown_cancels_delayed: !run, ..self }
    }

    /// Whether periodic tasks go on after `shutdown`. The default is false.
    #[must_use]
    pub const fn continue_periodic_after_shutdown(self, go_on: bool) -> Self {
        Self { shutdown_spares_periodic: go_on, ..self }
    }

    /// Whether a task that is due at `deadline` still runs after a `shutdown` at `now`.
    pub(super) fn spares(self, deadline: Instant, is_periodic: bool, now: Instant) -> bool {
        if deadline == Instant::NEVER {
            false
        } else if is_periodic {
            self.shutdown_spares_periodic
        } else {
            deadline <= now || !self.shutdown_cancels_delayed
        }
    }
}

/// What a periodic closure returns: `()` to go on for ever, or a `ControlFlow` whose `Break` ends the
/// series and gives its handle a value.
#[diagnostic::on_unimplemented(
    message = "a periodic closure returns `()` or `ControlFlow<T>`, not `{Self}`"
)]
pub trait Repeat {
    /// The value that the handle returns after a run has ended the series.
    type Output: Send + 'static;

    /// `Continue` to run again, or `Break` to end the series.
    fn into_flow(self) -> ControlFlow<Self::Output>;
}

impl Repeat for () {
    type Output = ();

    fn into_flow(self) -> ControlFlow<()> {
        ControlFlow::Continue(())
    }
}

impl<T: Send + 'static> Repeat for ControlFlow<T> {
    type Output = T;

    fn into_flow(self) -> Self {
        self
    }
}

/// Gives a name to the type `!`, which stable Rust cannot write here. A closure that always panics
/// returns it.
trait Returns {
    type Output;
}

impl<T> Returns for fn() -> T {
    type Output = T;
}

#[doc(hidden)]
#[expect(private_interfaces, reason = "the type is `!`, which is public")]
impl Repeat for <fn() -> ! as Returns>::Output {
    type Output = ();

    fn into_flow(self) -> ControlFlow<()> {
        self
    }
}
