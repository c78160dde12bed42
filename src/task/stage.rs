//! The cell of a stage: a task that waits for other tasks without holding a thread.
//!
//! A [`Rule`] owns the handles of the stage's inputs, and makes its outcome from theirs. A rule that
//! has a closure of the user's runs on a [`StagePool`]. Any other runs on the thread that made it ready.
//!
//! 1. The rule is under the stage's lock. The thread that claims the stage takes it out.
//! 2. The inputs together hold one reference to the stage. The last to notify it takes that reference.
//! 3. Every task finishes in the end, so the cycle between a stage and its inputs is always broken.

use alloc::sync::{Arc, Weak};
use alloc::vec::Vec;
use core::mem::{self, ManuallyDrop};
use core::ptr::NonNull;

use super::canceller::Canceller;
use super::cell::TaskCell;
use super::deferred::{Deferred, DeferredFields, Watcher};
use super::error::TaskError;
use super::handle::TaskHandle;
use super::job::Job;
use super::pool_id::PoolId;
use super::state::{HAS_DEPENDENT, Phase};
use super::task_alloc::BoxAlloc;
use super::task_ref::{Step, TaskHeader, TaskJob, TaskRef, TaskVTable, Timing};
use crate::platform::{Context, Lock, Platform};
use crate::sync::{AcqRel, AtomicUsize, Relaxed};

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

    /// Makes the outcome. `last` has decided the stage, or else was the last input to finish.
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

    /// Whether the calling worker, whose job is about to end, would take a new job of this pool next.
    fn may_continue(&self) -> bool {
        false
    }

    /// Makes `job` that worker's next one, if `is_next`. Otherwise queues it, whatever the capacity.
    fn start(&self, job: Job<P>, _is_next: bool) -> Result<(), Job<P>> {
        Err(job)
    }
}

impl<P: Platform> StagePool<P> for () {}

struct Stage<P: Platform, R, E> {
    pool: E,
    /// How many inputs have not notified the stage. A stage with one input does not use it.
    unfinished: AtomicUsize,
    /// See [`Deferred::input_pool`]. Relaxed: it matters only in the child of a `fork()`, which has
    /// every earlier write. So the models need not see it.
    input_pool: core::sync::atomic::AtomicUsize,
    state: Lock<StageState<P, R>, P>,
}

struct StageState<P: Platform, R> {
    rule: Option<R>,
    /// The stage was cancelled, and keeps its rule only to cancel the task that its input will give.
    is_cancelled: bool,
    watchers: Vec<Weak<Watcher<P>>>,
}

type StageCell<P, R, E> =
    TaskCell<P, (), <R as Rule<P>>::Output, DeferredFields<P, Stage<P, R, E>>>;

/// The address of a pool without whose workers `input` cannot finish.
#[inline]
fn awaited_pool<P: Platform>(input: &Canceller<P>) -> Option<usize> {
    if input.is_finished() {
        return None;
    }
    // The input's own pool comes second, because it may have no worker until the input is ready.
    [input.input_pool(), input.own_pool()].into_iter().find(|&pool| pool != 0)
}

/// Creates a stage, and subscribes it to its inputs.
#[inline]
pub(crate) fn new_stage<P: Platform, R: Rule<P>, E: StagePool<P>>(
    rule: R,
    pool: E,
) -> TaskHandle<R::Output, P> {
    let vtable = &const {
        TaskVTable {
            clear: Stage::<P, R, E>::clear,
            name: core::any::type_name::<R>,
            is_deferred: true,
            on_input: Some(Stage::<P, R, E>::on_input),
            ..StageCell::<P, R, E>::vtable::<BoxAlloc>(Stage::<P, R, E>::run, Timing::Immediate)
        }
    };
    // The stage belongs to its pool only once it is ready, so no waiter can move it before that.
    let pool_id = PoolId { pool: 0, ..pool.pool_id() };
    let first = rule.inputs().next().expect("a rule has an input").0.0;
    let unfinished = AtomicUsize::new(rule.inputs().count());
    let input_pool = rule.inputs().find_map(awaited_pool).unwrap_or(0).into();
    let state =
        Lock::new(StageState { rule: Some(rule), is_cancelled: false, watchers: Vec::new() });
    let fields = DeferredFields::new(Stage { pool, unfinished, input_pool, state });
    // SAFETY: the vtable is for this cell and for `BoxAlloc`, and everything is `'static`. The reference
    // in `task` goes to the inputs. Nothing can take the rule before the first of them has the stage.
    unsafe {
        let (task, handle) = StageCell::create(BoxAlloc, vtable, fields, (), pool_id);
        let stage = ManuallyDrop::new(task).0;
        if !R::HAS_ONE_INPUT {
            Stage::<P, R, E>::of(stage).subscribe_to_all(stage);
        } else if !TaskRef::set_dependent(first, stage) {
            TaskRef::clone(&ManuallyDrop::new(TaskRef(first))).notify_dependents(false);
        }
        handle
    }
}

impl<P: Platform, R: Rule<P>, E: StagePool<P>> Stage<P, R, E> {
    /// # Safety
    ///
    /// `header` starts the cell of a stage of this type, which lives for `'a`.
    #[inline]
    unsafe fn of<'a>(header: NonNull<TaskHeader<P>>) -> &'a Self {
        // SAFETY: the caller guarantees the type and the lifetime.
        unsafe { &(*header.cast::<StageCell<P, R, E>>().as_ptr()).extension.deferred }
    }

    /// # Safety
    ///
    /// `header` is this new stage, and the caller holds its handle.
    unsafe fn subscribe_to_all(&self, header: NonNull<TaskHeader<P>>) {
        let mut finished = Vec::new();
        self.state.with(|state| {
            let mut subscribe = |input: &Canceller<P>| {
                // SAFETY: the rule owns the input's handle, and the lock keeps the rule in place.
                if !unsafe { TaskRef::set_dependent(input.0.0, header) } {
                    finished.push(input.clone());
                }
            };
            let mut inputs = state.rule.iter().flat_map(R::inputs);
            let (first, mut skipped) = (inputs.next(), 0);
            for input in inputs {
                match input.is_finished() && !R::is_decided_by(input.has_value()) {
                    true => skipped += 1,
                    false => subscribe(input),
                }
            }
            // AcqRel: as in `on_input`. The first input is still counted, so this never reaches zero.
            self.unfinished.fetch_sub(skipped, AcqRel);
            first.into_iter().for_each(subscribe);
        });
        // The first input was subscribed last, but should win a tie.
        if finished.len() > 1 && self.is_first_input(&finished[finished.len() - 1]) {
            finished.rotate_right(1);
        }
        for input in finished {
            // SAFETY: `set_dependent` returned false for this input.
            unsafe { input.0.notify_dependents(false) };
        }
    }

    fn is_first_input(&self, task: &Canceller<P>) -> bool {
        self.state.with(|state| {
            state.rule.iter().flat_map(R::inputs).next().is_some_and(|it| it.is_same_task(task))
        })
    }

    /// # Safety
    ///
    /// `header` is a stage of this type. `input` has finished, and notifies it only this once.
    unsafe fn on_input(
        header: NonNull<TaskHeader<P>>,
        input: &TaskRef<P>,
        ends_job: bool,
    ) -> Step<P> {
        let input = &*core::mem::ManuallyDrop::new(Canceller(TaskRef(input.0)));
        // SAFETY: the inputs' reference keeps the stage alive until this input is uncounted.
        let stage = unsafe { Self::of(header) };
        let has_value = input.has_value();
        if !R::HAS_ONE_INPUT {
            let mut step = Step::Done;
            if R::is_decided_by(has_value) {
                step = Self::finish(TaskRef::clone(&ManuallyDrop::new(TaskRef(header))), input);
            }
            // AcqRel: pairs with this same subtraction for the other inputs, so the last one sees
            // all of them finished, and their uses of the stage come before it is freed.
            if stage.unfinished.fetch_sub(1, AcqRel) > 1 {
                return step;
            } else if R::is_decided_by(has_value) {
                drop(TaskRef(header));
                return step;
            }
        }
        let task = TaskRef(header);
        if R::needs_pool(has_value) {
            return Self::start(task, input, ends_job);
        }
        if R::ADVANCES { Self::advance(task, input) } else { Self::finish(task, input) }
    }

    /// Gives a ready stage to its pool. The private functions that take a `task` get one of this type.
    fn start(task: TaskRef<P>, input: &Canceller<P>, ends_job: bool) -> Step<P> {
        if !task.state().load().is_waiting() {
            return Step::Done;
        }
        // SAFETY: `task` is such a stage. Either `kept` keeps it alive, or it is this thread's next job.
        let stage = unsafe { Self::of(task.0) };
        task.header().pool.store(stage.pool.address(), Relaxed);
        let is_next = ends_job && stage.pool.may_continue();
        let kept = (!is_next).then(|| Canceller(task.clone()));
        // SAFETY: a stage borrows nothing.
        let job = unsafe { Job::from_small(TaskJob::<P, false>(task)) };
        match (stage.pool.start(job, is_next), kept) {
            (_, None) => Step::Continued,
            (Ok(()), Some(task)) => {
                stage.wake_watchers(&task);
                Step::Done
            }
            // The job is dropped after the claim, so that it does not notify the next stage itself.
            (Err(_refused), Some(task)) => Self::end(task.0, input, |_| Err(TaskError::Cancelled)),
        }
    }

    fn wake_watchers(&self, task: &Canceller<P>) {
        let watchers = self.state.with(|state| mem::take(&mut state.watchers));
        watchers.iter().filter_map(Weak::upgrade).for_each(|watcher| watcher.wake(task.clone()));
    }

    /// Goes on to wait for the task that `input` has returned, if it has returned one.
    fn advance(task: TaskRef<P>, input: &Canceller<P>) -> Step<P> {
        // SAFETY: `task` is such a stage, and keeps it alive.
        let stage = unsafe { Self::of(task.0) };
        let (next, cancelled) = stage.state.with(|state| {
            let has_advanced = input.has_value() && state.rule.as_mut().is_some_and(R::advance);
            let next = state.rule.iter().flat_map(R::inputs).next().filter(|_| has_advanced);
            (next.cloned(), state.rule.take_if(|_| state.is_cancelled))
        });
        match (next, cancelled) {
            (next, Some(rule)) => {
                P::with_stack(|| next.map(|next| next.cancel()));
                Self::drop_rule(&task, rule);
                Step::Done
            }
            (Some(next), None) => {
                let task = Canceller(task);
                stage.input_pool.store(awaited_pool(&next).unwrap_or(0), Relaxed);
                stage.wake_watchers(&task);
                // SAFETY: the rule has just got the handle of `next`, which our clone keeps alive. The
                // reference in `task` goes to that input.
                let is_pending =
                    unsafe { TaskRef::set_dependent(next.0.0, ManuallyDrop::new(task).0.0) };
                if is_pending { Step::Done } else { Step::Notify(next.0) }
            }
            (None, None) => Self::finish(task, input),
        }
    }

    fn finish(task: TaskRef<P>, last: &Canceller<P>) -> Step<P> {
        Self::end(task, last, |rule| rule.finish(last))
    }

    /// Finishes the stage on this thread, unless another has claimed it.
    fn end(
        task: TaskRef<P>,
        last: &Canceller<P>,
        outcome: impl FnOnce(&mut R) -> Result<R::Output, TaskError>,
    ) -> Step<P> {
        if !task.state().claim() {
            return Step::Done;
        }
        // SAFETY: `task` is such a stage, and keeps it alive.
        let rule = unsafe { Self::of(task.0) }.state.with(|state| state.rule.take());
        let mut rule = rule.expect("an unclaimed stage has its rule");
        let outcome = outcome(&mut rule);
        if outcome.as_ref().is_err_and(TaskError::is_panic) {
            task.header().links.inherit_panic_handler(&last.0.header().links);
        }
        // The newest goes first. Otherwise a worker whose task stops could start a later one.
        for needless in rule.inputs().rev().filter(|input| !input.is_finished()) {
            P::with_stack(|| needless.cancel());
        }
        Self::drop_rule(&task, rule);
        // SAFETY: this thread has claimed the stage, whose payload is an empty `()`.
        let before = unsafe { task.publish(StageCell::<P, R, E>::store_result(task.0, outcome)) };
        if before.is_set(HAS_DEPENDENT) { Step::Notify(task) } else { Step::Done }
    }

    /// The user's closure may hold a promise, whose drop finishes another stage, and so on.
    fn drop_rule(task: &TaskRef<P>, rule: R) {
        if let Err(panic) = P::catch_panic(|| P::with_stack(|| drop(rule))) {
            task.header().links.panic_handler().report::<P>(panic);
        }
    }

    /// # Safety
    ///
    /// `header` is a stage of this type, which the caller has claimed.
    unsafe fn run(header: NonNull<TaskHeader<P>>) -> Phase {
        // SAFETY: the caller's reference keeps the stage alive, and its claim covers the payload.
        unsafe {
            let rule = Self::of(header).state.with(|state| state.rule.take());
            let run = || rule.expect("an unclaimed stage has its rule").run();
            let outcome = TaskRef::enter(header, || Context::catch_task_panic::<P, _>(run));
            StageCell::<P, R, E>::store_outcome(header, outcome)
        }
    }

    /// Drops the outcome, or the rule of a stage that never ran.
    ///
    /// # Safety
    ///
    /// As for `TaskCell::clear`.
    unsafe fn clear(header: NonNull<TaskHeader<P>>, phase: Phase) {
        // SAFETY: the caller's reference keeps the stage alive, and it guarantees the rest.
        unsafe {
            if phase == Phase::Claimed {
                let stage = Self::of(header);
                let rule = stage.state.with(|state| state.rule.take_if(|_| !state.is_cancelled));
                P::with_stack(|| drop(rule));
            }
            StageCell::<P, R, E>::clear(header, phase);
        }
    }
}

impl<P: Platform, R: Rule<P>, E: StagePool<P>> Deferred<P> for Stage<P, R, E> {
    fn detach(&self, _task: &Canceller<P>, inputs: &mut Vec<Canceller<P>>) {
        self.state.with(|state| {
            let Some(rule) = &state.rule else { return };
            inputs.extend(rule.inputs().filter(|input| !input.is_finished()).cloned());
            // An input that has failed may have notified the stage already, and gives no task.
            let may_give_task = |input: &Canceller<P>| !input.is_finished() || input.has_value();
            state.is_cancelled = rule.can_advance() && rule.inputs().all(may_give_task);
        });
    }

    fn watch(&self, _task: &Canceller<P>, watcher: &Arc<Watcher<P>>) {
        self.state.with(|state| {
            let Some(rule) = &state.rule else { return };
            let unfinished = rule.inputs().filter(|input| !input.is_finished());
            watcher.extend(unfinished.cloned(), R::is_decided_by(true));
            state
                .watchers
                .retain(|it| it.strong_count() > 0 && it.as_ptr() != Arc::as_ptr(watcher));
            state.watchers.push(Arc::downgrade(watcher));
        });
    }

    fn input_pool(&self) -> usize {
        self.input_pool.load(Relaxed)
    }

    fn is_stage(&self) -> bool {
        true
    }
}
