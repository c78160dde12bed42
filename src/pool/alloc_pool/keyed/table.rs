//! [`KeyTable`]: the state of a [`Keyed`](super::Keyed) that its lock protects.
//!
//! A key is in the table only while it is *active*: one of its tasks waits or runs. Its [`Turn`] says
//! who may start its next task.
//!
//! ```text
//!            push              start             end, with tasks left
//!   (idle) ───────▶ Queued ──────────▶ Running ───────────────────────▶ Queued, with a new ticket
//!      ▲──────────────┘ all cancelled     │ end, with none left
//!      └──────────────────────────────────┘
//! ```
//!
//! A queued key has one *runner* in the pool's queue, which holds the key's ticket. A runner whose
//! ticket is no longer valid does nothing. So at most one task of a key runs at a time.

use alloc::sync::{Arc, Weak};
use alloc::vec::Vec;

use hashbrown::HashTable;

use super::backlog::Backlog;
use crate::platform::Platform;
use crate::task::{Canceller, Job, Watcher};

/// A table that is no larger than this keeps its memory.
const SMALL: usize = 128;

/// Finds an active key without calling the user's `Hash` or `Eq`. A key that was idle gets a new one.
#[derive(Clone, Copy)]
pub(super) struct KeyId {
    pub(super) hash: u64,
    pub(super) number: usize,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Turn {
    Queued { ticket: usize },
    Running,
}

pub(super) struct ActiveKey<K, P: Platform> {
    id: KeyId,
    key: K,
    pub(super) turn: Turn,
    backlog: Backlog<Job<P>>,
    watches: Vec<Watch<P>>,
}

/// The tasks of one key that a worker waits for.
struct Watch<P: Platform> {
    watcher: Weak<Watcher<P>>,
    tasks: Vec<Canceller<P>>,
}

/// A watcher to wake, and the task to give it.
pub(super) type WakeUp<P> = (Weak<Watcher<P>>, Canceller<P>);

/// Jobs that have left the table, and their key if it is now idle. Both are dropped outside the lock.
type Removed<J, K, P> = (J, Option<ActiveKey<K, P>>);

/// What becomes of a key when its task has ended.
pub(super) enum NextTurn<K, P: Platform> {
    /// The caller runs this job too. The flag says whether more are waiting.
    Run(Job<P>, bool),
    /// The caller queues a runner with this ticket, and wakes these watchers.
    Queue(usize, Vec<WakeUp<P>>),
    /// The caller drops this, outside the lock.
    Idle(Option<ActiveKey<K, P>>),
}

pub(super) struct KeyTable<K, P: Platform> {
    keys: HashTable<ActiveKey<K, P>>,
    /// How many jobs are in the backlogs.
    pub(super) waiting: usize,
    running: usize,
    /// The last number that was given to a key or a ticket. It wraps, but one in use is never so old.
    last_number: usize,
    /// The pool has shut down.
    pub(super) is_closed: bool,
    /// The table holds a termination guard of the pool, until no key is active.
    pub(super) has_guard: bool,
}

impl<K, P: Platform> KeyTable<K, P> {
    pub(super) fn new() -> Self {
        let keys = HashTable::new();
        Self { keys, waiting: 0, running: 0, last_number: 0, is_closed: false, has_guard: false }
    }

    pub(super) fn active_keys(&self) -> usize {
        self.keys.len()
    }

    pub(super) fn queued_keys(&self) -> usize {
        self.keys.len() - self.running
    }

    #[inline]
    pub(super) fn get(&mut self, id: KeyId) -> Option<&mut ActiveKey<K, P>> {
        self.keys.find_mut(id.hash, |active| active.id.number == id.number)
    }

    #[inline]
    fn new_number(&mut self) -> usize {
        self.last_number = self.last_number.wrapping_add(1);
        self.last_number
    }

    /// Moves `job` to the backlog of `key`. Returns the key's id, and the job's number there. If the key
    /// was idle, this takes it too, and the number in its id is its first ticket.
    #[inline]
    pub(super) fn push(
        &mut self,
        hash: u64,
        key: &mut Option<K>,
        job: &mut Option<Job<P>>,
    ) -> (KeyId, usize)
    where
        K: Eq,
    {
        let id = KeyId { hash, number: self.new_number() };
        let is_same =
            |active: &ActiveKey<K, P>| active.id.hash == hash && Some(&active.key) == key.as_ref();
        let active = self.keys.entry(hash, is_same, |active| active.id.hash).or_insert_with(|| {
            let (key, turn) =
                (key.take().expect("there is a key"), Turn::Queued { ticket: id.number });
            ActiveKey { id, key, turn, backlog: Backlog::new(), watches: Vec::new() }
        });
        let active = active.into_mut();
        self.waiting += 1;
        (active.id, active.backlog.push(job.take().expect("there is a job")))
    }

    /// Takes the next job of a queued key, if `ticket` is its ticket or is `None`. The flag says
    /// whether more are waiting.
    #[inline]
    pub(super) fn start(&mut self, id: KeyId, ticket: Option<usize>) -> Option<(Job<P>, bool)> {
        let active = self.get(id)?;
        let Turn::Queued { ticket: valid } = active.turn else { return None };
        if ticket.is_some_and(|ticket| ticket != valid) {
            return None;
        }
        active.turn = Turn::Running;
        let started =
            (active.backlog.pop().expect("a queued key has a job"), !active.backlog.is_empty());
        self.waiting -= 1;
        self.running += 1;
        Some(started)
    }

    pub(super) fn any_queued_key(&self) -> Option<KeyId> {
        self.keys.iter().find(|active| active.turn != Turn::Running).map(|active| active.id)
    }

    /// Ends the turn of a running key.
    #[inline]
    pub(super) fn end(&mut self, id: KeyId, may_continue: bool) -> NextTurn<K, P> {
        let ticket = self.new_number();
        let active = self.get(id).expect("a running key stays in the table");
        if may_continue && let Some(job) = active.backlog.pop() {
            let has_more = !active.backlog.is_empty();
            self.waiting -= 1;
            return NextTurn::Run(job, has_more);
        }
        let next = if active.backlog.is_empty() {
            NextTurn::Idle(self.remove(id))
        } else {
            active.turn = Turn::Queued { ticket };
            NextTurn::Queue(ticket, active.take_wake_ups())
        };
        self.running -= 1;
        next
    }

    /// Takes a waiting job out of its backlog. Also returns its key, if that is now idle.
    pub(super) fn withdraw(&mut self, id: KeyId, number: usize) -> Option<Removed<Job<P>, K, P>> {
        let active = self.get(id)?;
        let job = active.backlog.remove(number)?;
        let is_idle = active.backlog.is_empty() && active.turn != Turn::Running;
        self.waiting -= 1;
        Some((job, is_idle.then(|| self.remove(id)).flatten()))
    }

    /// Makes a queued key idle, if `ticket` is its ticket. Its jobs are in the result.
    pub(super) fn abandon(
        &mut self,
        id: KeyId,
        ticket: usize,
    ) -> Option<Removed<Vec<Job<P>>, K, P>> {
        self.get(id).filter(|active| active.turn == Turn::Queued { ticket })?;
        let mut active = self.remove(id)?;
        let jobs = Vec::from_iter(core::iter::from_fn(|| active.backlog.pop()));
        self.waiting -= jobs.len();
        Some((jobs, Some(active)))
    }

    /// Moves every waiting job to `jobs`, and returns the keys that are idle as a result.
    pub(super) fn drain(&mut self, jobs: &mut Vec<Job<P>>) -> Vec<ActiveKey<K, P>> {
        for active in &mut self.keys {
            jobs.extend(core::iter::from_fn(|| active.backlog.pop()));
        }
        self.waiting = 0;
        self.keys.extract_if(|active| active.turn != Turn::Running).collect()
    }

    #[inline]
    fn remove(&mut self, id: KeyId) -> Option<ActiveKey<K, P>> {
        let found = self.keys.find_entry(id.hash, |active| active.id.number == id.number);
        let (active, _) = found.ok()?.remove();
        if self.keys.capacity() > SMALL && self.keys.len() < self.keys.capacity() / 16 {
            self.keys.shrink_to(2 * self.keys.len(), |active| active.id.hash);
        }
        Some(active)
    }
}

impl<K, P: Platform> ActiveKey<K, P> {
    fn watch_of(&mut self, watcher: &Arc<Watcher<P>>) -> Option<&mut Watch<P>> {
        self.watches.iter_mut().find(|watch| watch.watcher.as_ptr() == Arc::as_ptr(watcher))
    }

    /// Records that `watcher` waits for `task`.
    pub(super) fn watch(&mut self, task: &Canceller<P>, watcher: &Arc<Watcher<P>>) {
        match self.watch_of(watcher) {
            Some(watch) => watch.tasks.push(task.clone()),
            None => {
                let tasks = Vec::from([task.clone()]);
                self.watches.push(Watch { watcher: Arc::downgrade(watcher), tasks });
            }
        }
    }

    /// Whether `watcher` waits for a task of this key that has not started.
    pub(super) fn is_needed_by(&mut self, watcher: &Arc<Watcher<P>>) -> bool {
        self.watch_of(watcher).is_some_and(|watch| {
            watch.trim();
            !watch.tasks.is_empty()
        })
    }

    /// One task for each watcher. The watcher adds it again when it visits it.
    fn take_wake_ups(&mut self) -> Vec<WakeUp<P>> {
        let mut wake_ups = Vec::new();
        self.watches.retain_mut(|watch| {
            watch.trim();
            wake_ups.extend(watch.tasks.pop().map(|task| (watch.watcher.clone(), task)));
            !watch.tasks.is_empty() && watch.watcher.strong_count() > 0
        });
        wake_ups
    }
}

impl<P: Platform> Watch<P> {
    /// Drops the newest tasks for as long as they have started.
    fn trim(&mut self) {
        while self.tasks.pop_if(|task| !task.is_waiting()).is_some() {}
    }
}
