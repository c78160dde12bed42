//! [`Watcher`]: a list of tasks for one thread to check, to which any thread can add.

use alloc::collections::VecDeque;
use alloc::sync::Arc;

use crate::platform::{self, Lock, Platform, Unparker};

/// A worker that waits for a deferred task, with the tasks that it has yet to check.
pub(crate) struct Watcher<T, P: Platform> {
    /// The address of the worker's pool.
    pub(crate) pool: usize,
    state: Lock<WatcherState<T, P>, P>,
}

struct WatcherState<T, P: Platform> {
    thread: Unparker<P>,
    unchecked: VecDeque<T>,
    has_race: bool,
}

impl<T, P: Platform> Watcher<T, P> {
    /// A watcher for the calling thread.
    pub(crate) fn new(pool: usize) -> Arc<Self> {
        let (thread, unchecked) = (platform::unparker::<P>(), VecDeque::new());
        Arc::new(Self {
            pool,
            state: Lock::new(WatcherState { thread, unchecked, has_race: false }),
        })
    }

    /// Adds tasks to check. Only the watcher's own thread calls this.
    pub(crate) fn extend(&self, tasks: impl Iterator<Item = T>, is_race: bool) {
        self.state.with(|state| {
            state.unchecked.extend(tasks);
            state.has_race |= is_race;
        });
    }

    /// Adds a task to check, and wakes the watcher.
    pub(crate) fn wake(&self, task: T) {
        platform::unpark::<P>(self.state.with(|state| {
            state.unchecked.push_back(task);
            state.thread.clone()
        }));
    }

    pub(crate) fn next(&self) -> Option<T> {
        self.state.with(|state| state.unchecked.pop_front())
    }

    pub(crate) fn has_next(&self) -> bool {
        self.state.with(|state| !state.unchecked.is_empty())
    }

    /// Whether the awaited task can get its value while one of its inputs is still running.
    pub(crate) fn has_race(&self) -> bool {
        self.state.with(|state| state.has_race)
    }
}
