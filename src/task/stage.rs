//! The cell of a stage: a task that waits for other tasks without holding a thread.
//!
//! A [`Rule`] owns the handles of the stage's inputs, and makes its outcome from theirs. A rule that
//! has a closure of the user's runs on a [`StagePool`]. Any other runs on the thread that made it ready.
//!
//! 1. The rule is under the stage's lock. The thread that claims the stage takes it out.
//! 2. The inputs together hold one reference to the stage. The last to notify it takes that reference.
//! 3. Every task finishes in the end, so the cycle between a stage and its inputs is always broken.
//!
//! A *timed* stage is also a timer, so one cell serves as both. Its input and its deadline race for the
//! claim. If the input wins, it removes the timer's entry. The entry is added before the stage
//! subscribes, so it cannot come after that removal.

use alloc::boxed::Box;
use alloc::sync::{Arc, Weak};
use alloc::vec::Vec;
use core::marker::PhantomData;
use core::mem::{ManuallyDrop, offset_of};
use core::ptr::NonNull;

use super::cell::TaskCell;
use super::deferred::DeferredFields;
use super::error::TaskError;
use super::handle::TaskHandle;
use super::inherited::PoolSet;
use super::pool_id::PoolId;
use super::rule::{ReadyStage, Rule, StagePool};
use super::state::{HAS_DEPENDENT, Phase};
use super::task_alloc::BoxAlloc;
use super::task_ref::Canceller;
use super::task_ref::{
    AfterInput, Deferred, Extension, TaskHeader, TaskRef, TaskVTable, Timing, Watcher,
};
use super::waiters::RareWaiters;
use crate::platform::{Context, Lock, Platform};
use crate::sync::prefetch::{self, Intent, LINE};
use crate::sync::{AcqRel, AtomicUsize, Relaxed, Release};

/// `X` is the rest of its cell's extension: a wait set, or the fields of a timer.
struct Stage<P: Platform, R, E, X> {
    pool: E,
    /// How many inputs have not notified the stage. A stage with one input does not use it.
    unfinished: AtomicUsize,
    input_pools: PoolSet,
    state: Lock<StageState<P, R>, P>,
    base: PhantomData<fn() -> X>,
}

struct StageState<P: Platform, R> {
    rule: Option<R>,
    /// A canceller has claimed the stage, and sees to its inputs.
    is_detached: bool,
    /// The stage was cancelled, and keeps its rule only to cancel the task that its input will give.
    keeps_rule: bool,
    #[expect(clippy::box_collection, reason = "few stages are watched, and the box is one word")]
    watchers: Option<Box<Vec<Weak<Watcher<P>>>>>,
}

type StageCell<P, R, E, X> =
    TaskCell<P, (), <R as Rule<P>>::Output, DeferredFields<X, Stage<P, R, E, X>>>;

/// Creates a stage, and subscribes it to its inputs.
#[inline]
pub(crate) fn new_stage<P: Platform, R: Rule<P>, E: StagePool<P>>(
    rule: R,
    pool: E,
) -> TaskHandle<R::Output, P> {
    type Plain<P, R, E> = Stage<P, R, E, RareWaiters<P>>;
    let vtable = &const { Plain::<P, R, E>::vtable(Plain::<P, R, E>::run, Timing::Immediate) };
    // The stage belongs to its pool only once it is ready, so no waiter can move it before that.
    let pool_id = PoolId { pool: 0, ..pool.pool_id() };
    let first = rule.inputs().next().expect("a rule has an input").0.0;
    // SAFETY: the vtable is for this stage. The reference in `task` goes to the inputs. Nothing can
    // take the rule before the first of them has the stage.
    unsafe {
        let (task, handle) = Plain::create(vtable, rule, pool, RareWaiters::new(), pool_id);
        let stage = ManuallyDrop::new(task).0;
        if !R::HAS_ONE_INPUT {
            Plain::<P, R, E>::of(stage).subscribe_to_all(stage);
        } else if !TaskRef::set_dependent(first, stage) {
            TaskRef::clone(&ManuallyDrop::new(TaskRef(first))).notify_dependents(false);
        }
        handle
    }
}

/// Creates a timed stage of the scheduler at the address `pool`. `timer` comes directly after the
/// cell's header, and `add_entry` gets the reference for the timer's entry.
#[inline]
pub(super) fn new_timed_stage<P: Platform, R: Rule<P>, X: Extension<P> + Send + Sync>(
    rule: R,
    (timer, pool): (X, usize),
    add_entry: impl FnOnce(TaskRef<P>, &X),
) -> TaskHandle<R::Output, P> {
    type Timed<P, R, X> = Stage<P, R, (), X>;
    let vtable = &const {
        assert!(R::HAS_ONE_INPUT && !R::ADVANCES);
        assert!(offset_of!(StageCell<P, R, (), X>, extension) == size_of::<TaskHeader<P>>());
        Timed::<P, R, X>::vtable(Timed::<P, R, X>::on_deadline, Timing::Delayed)
    };
    // SAFETY: the vtable is for this stage, which `handle` keeps alive. The rule owns the input's handle,
    // and the lock keeps the rule in place. The reference in `task` goes to the input.
    unsafe {
        let pool_id = PoolId { pool, ..PoolId::default() };
        let (task, handle) = Timed::create(vtable, rule, (), timer, pool_id);
        add_entry(
            task.clone(),
            &(*task.0.cast::<StageCell<P, R, (), X>>().as_ptr()).extension.base,
        );
        let finished = Timed::<P, R, X>::of(task.0).state.with(|state| {
            // The rule is gone if the timer has fired already, or was refused.
            let input = state.rule.as_ref()?.inputs().next()?;
            (!TaskRef::set_dependent(input.0.0, ManuallyDrop::new(task).0)).then(|| input.clone())
        });
        finished.inspect(|input| _ = input.0.notify_dependents(false));
        handle
    }
}

impl<P: Platform, R: Rule<P>, E: StagePool<P>, X: Extension<P>> Stage<P, R, E, X> {
    const fn vtable(
        run: unsafe fn(NonNull<TaskHeader<P>>) -> Phase,
        timing: Timing,
    ) -> TaskVTable<P> {
        TaskVTable {
            clear: Self::clear,
            name: core::any::type_name::<R>,
            deferred: Some(StageCell::<P, R, E, X>::deferred),
            on_input: Some(Self::on_input),
            ..StageCell::<P, R, E, X>::vtable::<BoxAlloc>(run, timing)
        }
    }

    /// # Safety
    ///
    /// `vtable` is [`Self::vtable`], with a `run` function of this type.
    #[inline(always)]
    unsafe fn create(
        vtable: &'static TaskVTable<P>,
        rule: R,
        pool: E,
        base: X,
        pool_id: PoolId,
    ) -> (TaskRef<P>, TaskHandle<R::Output, P>) {
        let pending = rule.inputs().filter(|input| !input.is_finished());
        // The pool of a task that an input will give is not known yet.
        let later = if R::ADVANCES { PoolSet::any() } else { PoolSet::EMPTY };
        let input_pools = pending.flat_map(Canceller::pools).fold(later, PoolSet::union);
        let unfinished = AtomicUsize::new(rule.inputs().count());
        let state =
            StageState { rule: Some(rule), is_detached: false, keeps_rule: false, watchers: None };
        let deferred =
            Self { pool, unfinished, input_pools, state: Lock::new(state), base: PhantomData };
        // SAFETY: the vtable is for this cell and for `BoxAlloc`, and everything is `'static`.
        unsafe {
            StageCell::create(BoxAlloc, vtable, DeferredFields { base, deferred }, (), pool_id)
        }
    }

    /// # Safety
    ///
    /// `header` starts the cell of a stage of this type, which lives for `'a`.
    #[inline]
    unsafe fn of<'a>(header: NonNull<TaskHeader<P>>) -> &'a Self {
        // SAFETY: the caller guarantees the type and the lifetime.
        unsafe { &(*header.cast::<StageCell<P, R, E, X>>().as_ptr()).extension.deferred }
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
            // Relaxed: the first input is still counted, and its subtraction follows its subscription.
            self.unfinished.fetch_sub(skipped, Relaxed);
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
    ) -> AfterInput<P> {
        let input = &*core::mem::ManuallyDrop::new(Canceller(TaskRef(input.0)));
        // SAFETY: the inputs' reference keeps the stage alive until this input is uncounted.
        let stage = unsafe { Self::of(header) };
        let own = ManuallyDrop::new(Canceller(TaskRef(header)));
        if own.is_inherited() && own.is_timer() {
            // A thread that exists only in the parent of this process may hold the scheduler's lock.
            return AfterInput::Done;
        }
        let has_value = input.has_value();
        if !R::HAS_ONE_INPUT {
            let mut step = AfterInput::Done;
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
    fn start(task: TaskRef<P>, input: &Canceller<P>, ends_job: bool) -> AfterInput<P> {
        if !task.state().load().is_waiting() {
            return AfterInput::Done;
        }
        // SAFETY: `task` is such a stage. Either `kept` keeps it alive, or it is this thread's next job.
        let stage = unsafe { Self::of(task.0) };
        // Release: pairs with the load in `belongs_to`. If weaker, a worker that waits for this stage
        // could run it, and not see the input's outcome.
        task.header().pool.store(stage.pool.address(), Release);
        // The next stage of a chain is probably like this one, and in the cache of its maker.
        let next = task.header().links.dependent_hint();
        for offset in (0..size_of::<StageCell<P, R, E, X>>().min(4 * LINE) + LINE).step_by(LINE) {
            prefetch::line(next.wrapping_byte_add(offset), Intent::Write);
        }
        let ready = ReadyStage(task);
        let Err(ready) = (if ends_job { stage.pool.continue_with(ready) } else { Err(ready) })
        else {
            return AfterInput::Continued;
        };
        let kept = Canceller(ready.0.clone());
        match stage.pool.start(ready.into_job()) {
            Ok(()) => {
                stage.wake_watchers(&kept);
                AfterInput::Done
            }
            // The job is dropped after the claim, so that it does not notify the next stage itself.
            Err(_refused) => Self::end(kept.0, input, |_| Err(TaskError::Cancelled)),
        }
    }

    fn wake_watchers(&self, task: &Canceller<P>) {
        let Some(watchers) = self.state.with(|state| state.watchers.take()) else { return };
        watchers.iter().filter_map(Weak::upgrade).for_each(|watcher| watcher.wake(task.clone()));
    }

    /// Goes on to wait for the task that `input` has returned, if it has returned one.
    fn advance(task: TaskRef<P>, input: &Canceller<P>) -> AfterInput<P> {
        // SAFETY: `task` is such a stage, and keeps it alive.
        let stage = unsafe { Self::of(task.0) };
        let (next, cancelled) = stage.state.with(|state| {
            let has_advanced = input.has_value() && state.rule.as_mut().is_some_and(R::advance);
            let next = state.rule.iter().flat_map(R::inputs).next().filter(|_| has_advanced);
            (next.cloned(), state.rule.take_if(|_| state.keeps_rule))
        });
        match (next, cancelled) {
            (next, Some(rule)) => {
                P::with_stack(|| next.map(|next| next.cancel()));
                Self::drop_rule(&task, rule);
                AfterInput::Done
            }
            (Some(next), None) => {
                let task = Canceller(task);
                stage.wake_watchers(&task);
                // SAFETY: the rule has just got the handle of `next`, which our clone keeps alive. The
                // reference in `task` goes to that input.
                let is_pending =
                    unsafe { TaskRef::set_dependent(next.0.0, ManuallyDrop::new(task).0.0) };
                if is_pending { AfterInput::Done } else { AfterInput::Notify(next.0) }
            }
            (None, None) => Self::finish(task, input),
        }
    }

    fn finish(task: TaskRef<P>, last: &Canceller<P>) -> AfterInput<P> {
        Self::end(task, last, |rule| rule.finish(last))
    }

    /// Finishes the stage on this thread, unless another has claimed it.
    fn end(
        task: TaskRef<P>,
        last: &Canceller<P>,
        outcome: impl FnOnce(&mut R) -> Result<R::Output, TaskError>,
    ) -> AfterInput<P> {
        if !task.state().claim() {
            return AfterInput::Done;
        }
        drop(task.extension().remove_entry());
        // SAFETY: `task` is such a stage, which this thread has claimed.
        let before = unsafe { task.publish(Self::conclude(&task, last, outcome)) };
        if before.is_set(HAS_DEPENDENT) { AfterInput::Notify(task) } else { AfterInput::Done }
    }

    /// Stores the stage's outcome, and cancels the inputs that have not finished.
    ///
    /// # Safety
    ///
    /// `task` is a stage of this type, which the caller has claimed.
    #[inline]
    unsafe fn conclude(
        task: &TaskRef<P>,
        last: &Canceller<P>,
        outcome: impl FnOnce(&mut R) -> Result<R::Output, TaskError>,
    ) -> Phase {
        // SAFETY: `task` keeps the stage alive.
        let rule = unsafe { Self::of(task.0) }.state.with(|state| state.rule.take());
        let mut rule = rule.expect("an unclaimed stage has its rule");
        let outcome = outcome(&mut rule);
        if outcome.as_ref().is_err_and(TaskError::is_panic) {
            task.header().links.inherit_panic_handler(&last.0.header().links);
        }
        Self::cancel_inputs(&rule);
        Self::drop_rule(task, rule);
        // SAFETY: the claim covers the payload, which is an empty `()`.
        unsafe { StageCell::<P, R, E, X>::store_result(task.0, outcome) }
    }

    fn cancel_inputs(rule: &R) {
        // The newest goes first. Otherwise a worker whose task stops could start a later one.
        for needless in rule.inputs().rev().filter(|input| !input.is_finished()) {
            P::with_stack(|| needless.cancel());
        }
    }

    /// The `run` of a timed stage.
    ///
    /// # Safety
    ///
    /// `header` is a stage of this type, which the caller has claimed.
    unsafe fn on_deadline(header: NonNull<TaskHeader<P>>) -> Phase {
        // SAFETY: the caller guarantees the claim, and its reference keeps the stage alive.
        unsafe {
            let first_input =
                |state: &mut StageState<P, R>| state.rule.as_ref()?.inputs().next().cloned();
            let input = Self::of(header).state.with(first_input).expect("it has its rule");
            Self::conclude(&ManuallyDrop::new(TaskRef(header)), &input, |rule| rule.finish(&input))
        }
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
            StageCell::<P, R, E, X>::store_outcome(header, outcome)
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
                let (rule, is_detached) = Self::of(header)
                    .state
                    .with(|state| (state.rule.take_if(|_| !state.keeps_rule), state.is_detached));
                // The scheduler has dropped the timer, if a stage with an unfinished input gets here.
                rule.iter().filter(|_| !is_detached).for_each(Self::cancel_inputs);
                P::with_stack(|| drop(rule));
            }
            StageCell::<P, R, E, X>::clear(header, phase);
        }
    }
}

impl<P: Platform, R: Rule<P>, E: StagePool<P>, X: 'static> Deferred<P> for Stage<P, R, E, X> {
    fn detach(&self, task: &Canceller<P>, inputs: &mut Vec<Canceller<P>>) {
        drop(task.0.extension().remove_entry());
        self.state.with(|state| {
            state.is_detached = true;
            let Some(rule) = &state.rule else { return };
            inputs.extend(rule.inputs().filter(|input| !input.is_finished()).cloned());
            // An input that has failed may have notified the stage already, and gives no task.
            let may_give_task = |input: &Canceller<P>| !input.is_finished() || input.has_value();
            state.keeps_rule = rule.can_advance() && rule.inputs().all(may_give_task);
        });
    }

    fn watch(&self, _task: &Canceller<P>, watcher: &Arc<Watcher<P>>) {
        self.state.with(|state| {
            let Some(rule) = &state.rule else { return };
            let unfinished = rule.inputs().filter(|input| !input.is_finished());
            watcher.extend(unfinished.cloned(), R::is_decided_by(true));
            let watchers = state.watchers.get_or_insert_default();
            watchers.retain(|it| it.strong_count() > 0 && it.as_ptr() != Arc::as_ptr(watcher));
            watchers.push(Arc::downgrade(watcher));
        });
    }

    fn input_pools(&self) -> PoolSet {
        self.input_pools
    }

    fn is_stage(&self) -> bool {
        true
    }
}
