//! [`WorkSet`]: the work items of one scheduler, and each change of their state.
//!
//! An item is *pending* while it has a [`NextRun`], and *running* from the moment at which a thread
//! takes it until that run has ended. It can be both.
//!
//! ```text
//!           submit, schedule            a worker takes it
//!   idle ────────────────────▶ pending ───────────────────▶ running ──── the run ends ───▶ idle
//!    ▲                          │   ▲                        │   ▲
//!    └───────── cancel ─────────┘   │       submit, schedule ▼   │ cancel
//!                                   └── the run ends ── running and pending
//! ```
//!
//! The states and the calls are those of the work queues of Zephyr and Linux.
//!
//! - **Invariant.** An item is in a list exactly if it is pending and not running: in `delayed` if its
//!   next run is `Delayed`, and otherwise in `ready`. Both lists are in the order of their keys.
//! - **No overlap.** A thread runs only an item that it took out of a list. The item enters no list
//!   until that run has ended. The lock orders each run after the last.
//! - **No lost request.** An item stops being pending *before* its handler is called. So a request
//!   that finds it pending is followed by a run, and any other request makes it pending.
//! - **Linearization.** Each call takes effect in one section of the scheduler's lock.
//! - **Reclamation.** There is none: items are `'static`, and a list needs no room of its own.
//! - **Wrap.** A `flush` would be misled if it slept through `2^(usize::BITS - 1)` runs of its item.
//! - **Progress.** Each section takes a bounded time. A search of `delayed` takes one section for
//!   each [`STEPS`] items, and changes nothing until its last.
//!
//! # Why a preempted thread delays no other
//!
//! Under an RTOS the lock is a critical section, so a thread is preempted only between sections.
//!
//! - A caller may have made an item pending, and not yet woken a worker. So each later request wakes
//!   a worker too, even if it finds the item pending and changes nothing.
//! - A thread in `flush` or `cancel_and_wait` waits only for a run to end, and the thread that ends the
//!   run wakes it. No third thread takes part, because a flushed run cannot be cancelled.

use super::timers::TimerKey;
use super::work_list::{NextRun, NodeRef, WorkList};
use crate::platform::{Instant, Platform};
use crate::sync::SHRUNK;
use crate::task::timer::Timer;
use crate::task::{Abandoned, Job, JobKind, Runnable};

/// The most items that one section of a search visits.
const STEPS: usize = if SHRUNK { 1 } else { 8 };

pub(super) struct WorkSet<P: Platform> {
    ready: WorkList,
    delayed: WorkList,
    /// How many items are pending, whether or not they are in a list.
    pending: usize,
    /// This is set by the first request.
    hooks: Option<&'static Hooks<P>>,
}

/// What a scheduler's workers call while an item is pending. Each function also gets the first timer.
///
/// They are pointers, so that a firmware without work items links none of this file.
pub(super) struct Hooks<P: Platform> {
    pub(super) first_deadline: fn(&WorkSet<P>, Option<&Timer<P>>) -> Instant,
    pub(super) start_first: StartFirst<P>,
}

type StartFirst<P> = fn(&mut WorkSet<P>, Option<&Timer<P>>) -> Option<Job<P>>;

/// A search of `delayed` for the place of a new deadline, from the last item towards the first.
#[derive(Default)]
pub(super) struct Search {
    /// An item that had a later deadline when the last section ended.
    reached: Option<NodeRef>,
}

/// A place in `delayed`, which is valid until the lock is released.
pub(super) struct Place {
    previous: Option<NodeRef>,
}

impl<P: Platform> WorkSet<P> {
    pub(super) const EMPTY: Self =
        Self { ready: WorkList::EMPTY, delayed: WorkList::EMPTY, pending: 0, hooks: None };

    const HOOKS: &'static Hooks<P> =
        &Hooks { first_deadline: Self::first_deadline, start_first: Self::start_first };

    pub(super) fn len(&self) -> usize {
        self.pending
    }

    /// `None` if no item is pending.
    #[inline(always)]
    pub(super) fn hooks(&self) -> Option<&'static Hooks<P>> {
        self.hooks.filter(|_| self.pending > 0)
    }

    /// The item that is due first, unless `timer` is due before it.
    fn first(&self, timer: Option<&Timer<P>>) -> Option<NodeRef> {
        let key = |node: NodeRef| node.state(|it| it.key);
        let first = match (self.ready.first, self.delayed.first) {
            (Some(ready), Some(delayed)) if key(delayed).precedes(&key(ready)) => delayed,
            (ready, delayed) => ready.or(delayed)?,
        };
        timer.is_none_or(|timer| key(first).precedes(&TimerKey::of(timer))).then_some(first)
    }

    /// An item that is both running and pending is in no list. It counts as due at `NEVER`, which
    /// keeps the workers from leaving a scheduler that is shut down.
    fn first_deadline(&self, timer: Option<&Timer<P>>) -> Instant {
        match self.first(timer) {
            Some(node) => node.state(|it| it.key.deadline),
            None => timer.map_or(Instant::NEVER, |timer| timer.deadline),
        }
    }

    fn start_first(&mut self, timer: Option<&Timer<P>>) -> Option<Job<P>> {
        // SAFETY: a work item is `'static`.
        self.first(timer).map(|node| unsafe { Job::from_small(self.start(node)) })
    }

    /// The delayed item that is due last among those that are not running.
    pub(super) fn last_delayed(&self) -> Option<(NodeRef, Instant)> {
        self.delayed.last.map(|node| (node, node.state(|it| it.key.deadline)))
    }

    /// Goes on with a search for the place of `node` at `deadline`. `None` means that the caller must
    /// release the lock and call this again.
    pub(super) fn find_place(
        &self,
        search: &mut Search,
        node: NodeRef,
        deadline: Instant,
    ) -> Option<Place> {
        let is_later = |other: &NodeRef| {
            other.state(|it| {
                it.next_run == NextRun::Delayed && !it.is_running && it.key.deadline > deadline
            })
        };
        // While the lock was free, the item that the search had reached may have moved.
        let mut previous = search.reached.filter(is_later).or(self.delayed.last);
        for _ in 0..=STEPS {
            let Some(later) = previous.filter(is_later) else {
                // The caller is about to take `node` out of its old place.
                let previous = if previous == Some(node) { node.previous() } else { previous };
                return Some(Place { previous });
            };
            (search.reached, previous) = (Some(later), later.previous());
        }
        None
    }

    /// Gives an item that is not pending a run that is due now. `key` is the latest in `ready`.
    #[inline(always)]
    pub(super) fn add_ready(&mut self, node: NodeRef, next_run: NextRun, key: TimerKey) {
        if self.add(node, next_run, key) {
            self.ready.push_last(node);
        }
    }

    /// Gives an item that is not pending a run at the deadline of `key`.
    pub(super) fn add_delayed(&mut self, node: NodeRef, key: TimerKey, place: Place) {
        if self.add(node, NextRun::Delayed, key) {
            self.delayed.insert_after(place.previous, node);
        }
    }

    /// Returns whether the item must enter a list.
    #[inline(always)]
    fn add(&mut self, node: NodeRef, next_run: NextRun, key: TimerKey) -> bool {
        (self.pending, self.hooks) = (self.pending + 1, Some(Self::HOOKS));
        node.state(|it| {
            (it.next_run, it.key) = (next_run, key);
            !it.is_running
        })
    }

    /// Takes away the item's next run, and returns what it was.
    pub(super) fn remove(&mut self, node: NodeRef) -> NextRun {
        let (next_run, is_running) =
            node.state(|it| (core::mem::replace(&mut it.next_run, NextRun::None), it.is_running));
        if next_run != NextRun::None {
            self.pending -= 1;
            let is_delayed = next_run == NextRun::Delayed;
            let list = if is_delayed { &mut self.delayed } else { &mut self.ready };
            if !is_running {
                list.remove(node);
            }
        }
        next_run
    }

    /// Takes away the item's next run, unless it is flushed. Returns whether it did.
    pub(super) fn cancel(&mut self, node: NodeRef) -> bool {
        node.state(|it| it.next_run) != NextRun::Flushed && self.remove(node) != NextRun::None
    }

    /// Starts the run of an item that is in a list.
    pub(super) fn start(&mut self, node: NodeRef) -> WorkJob {
        self.remove(node);
        node.state(|it| it.is_running = true);
        WorkJob(node)
    }
}

/// The right to perform one run of a work item. It is always consumed by `run` or `abandon`.
pub(super) struct WorkJob(NodeRef);

impl WorkJob {
    fn end(self, calls_handler: bool) {
        // SAFETY: the node lives for ever, and its `run` was made for its item. `WorkSet::start` made
        // this job, so no other thread is running the item.
        unsafe { (self.0.as_ptr().as_ref().run)(self.0, calls_handler) }
    }
}

impl Runnable for WorkJob {
    fn run(self) {
        self.end(true);
    }

    fn abandon(self, _why: Abandoned) {
        self.end(false);
    }

    /// The item cannot run again while its job exists, so the user never gets that job.
    fn kind(&self) -> JobKind {
        JobKind::Borrowing
    }
}
