//! What differs from one kind of stage to another: its [`Rule`], and its [`StagePool`].

use super::error::TaskError;
use super::job::Job;
use super::pool_id::PoolId;
use super::task_ref::{Canceller, TaskJob, TaskRef};
use crate::platform::Platform;

/// How a stage gets its outcome.
///
/// # Safety
///
/// [`inputs`](Self::inputs) gives at least one task. It gives only tasks whose handles the rule owns,
/// and each once. They change only in an [`advance`](Self::advance) that returns true, and are then one
/// new task. A rule that advances or has `HAS_ONE_INPUT` has one input at a time.
pub(crate) unsafe trait Rule<P: Platform>: Send + Sized + 'static {
    type Output: Send + 'static;

    const HAS_ONE_INPUT: bool = false;

    fn inputs(&self) -> impl DoubleEndedIterator<Item = &Canceller<P>>;

    /// Whether an input that ends with a value, or else with an error, makes the others needless.
    fn is_decided_by(_has_value: bool) -> bool {
        false
    }

    /// Whether the stage must [`run`](Self::run) on its pool after such an input.
    fn needs_pool(_has_value: bool) -> bool {
        false
    }

    fn run(self) -> Self::Output {
        unreachable!("only a rule that needs a pool is run")
    }

    /// Makes the outcome. `last` has decided the stage, or else was the last input to finish. At
    /// the deadline of a timed stage, it is that stage's input.
    fn finish(&mut self, last: &Canceller<P>) -> Result<Self::Output, TaskError>;

    /// Whether the input's value is another task to wait for.
    const ADVANCES: bool = false;

    /// Whether the present input is one that gives such a task.
    fn can_advance(&self) -> bool {
        false
    }

    /// Replaces the input, which has finished with a value, by that value.
    fn advance(&mut self) -> bool {
        false
    }
}

/// The pool that runs a stage's closure. A stage without a closure has `()`.
pub(crate) trait StagePool<P: Platform>: Send + Sync + 'static {
    fn pool_id(&self) -> PoolId {
        PoolId::default()
    }

    fn address(&self) -> usize {
        0
    }

    /// Makes `stage` the next job of the calling worker, whose own is about to end, if that worker would
    /// take a new job of this pool next.
    fn continue_with(&self, stage: ReadyStage<P>) -> Result<(), ReadyStage<P>> {
        Err(stage)
    }

    /// Queues `job`, whatever the capacity.
    fn start(&self, job: Job<P>) -> Result<(), Job<P>> {
        Err(job)
    }
}

impl<P: Platform> StagePool<P> for () {}

/// A stage whose closure can run. It must be turned into a job.
pub(crate) struct ReadyStage<P: Platform>(pub(super) TaskRef<P>);

impl<P: Platform> ReadyStage<P> {
    #[inline]
    pub(crate) fn into_job(self) -> Job<P> {
        // SAFETY: a stage borrows nothing.
        unsafe { Job::from_small(TaskJob::<P, false>(self.0)) }
    }
}
