//! [`KeyTable`]: the active keys of a [`Keyed`](super::Keyed), and whose turn it is.
//!
//! A key is in the table only while it is *active*: one of its tasks is in its backlog or runs. A
//! *turn* is the run of one task, and only a key that is `Ready` can start one. So at most one task of
//! a key runs at a time.
//!
//! ```text
//!            sort             start             end, with tasks left
//!   (idle) ───────▶ Ready ──────────▶ Running ───────────────────────▶ Ready, with a new ticket
//!      ▲──────────────┘ all cancelled    │ end, with none left
//!      └─────────────────────────────────┘
//! ```
//!
//! Turns are given in *rounds*. A round has one [`Ticket`] for each key that was ready when it began.
//! A ticket is *stale* if its key has left that `Ready` state in some other way, and is then skipped.

use alloc::collections::VecDeque;
use alloc::sync::{Arc, Weak};
use alloc::vec::Vec;
use core::mem;

use hashbrown::HashTable;

use super::backlog::{Backlog, shrink};
use super::inbox::{AHEAD, Arrival, Inbox};
use crate::platform::{Lock, Panic, Platform};
use crate::sync::prefetch::{self, Intent};
use crate::task::{Canceller, Job, Watcher};

/// A round takes in this many new keys, or as many as it has old ones. Later arrivals wait in their
/// order, so a flood of different keys does not make the table outgrow the cache.
const NEW_KEYS: usize = 256;

/// A table that has room for no more than this keeps its memory.
const SMALL: usize = 2 * NEW_KEYS;

/// Finds an active key without calling the user's `Hash` or `Eq`. A key that was idle gets a new one.
#[derive(Clone, Copy)]
pub(super) struct KeyId {
    pub(super) hash: u64,
    pub(super) number: usize,
    /// Where the key was last seen. If it is still there, no search is needed.
    pub(super) bucket: usize,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Turn {
    Ready { ticket: usize },
    Running,
}

#[derive(Clone, Copy)]
struct Ticket {
    key: KeyId,
    number: usize,
}

pub(super) struct ActiveKey<K, P: Platform> {
    hash: u64,
    number: usize,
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
type WakeUp<P> = (Weak<Watcher<P>>, Canceller<P>);

/// What a change of the table leaves to be done outside the lock.
pub(super) struct Cleanup<K, P: Platform> {
    /// Keys to drop.
    pub(super) keys: Vec<K>,
    /// Jobs to cancel, because the `Eq` of their key has panicked.
    pub(super) failed: Vec<(Job<P>, Panic)>,
    pub(super) wake_ups: Vec<WakeUp<P>>,
}

impl<K, P: Platform> Cleanup<K, P> {
    #[inline]
    pub(super) fn new() -> Self {
        Self { keys: Vec::new(), failed: Vec::new(), wake_ups: Vec::new() }
    }

    #[inline]
    pub(super) fn is_empty(&self) -> bool {
        self.keys.is_empty() && self.failed.is_empty() && self.wake_ups.is_empty()
    }

    #[inline]
    fn drop_key(&mut self, key: K) {
        if mem::needs_drop::<K>() {
            self.keys.push(key);
        }
    }
}

pub(super) struct KeyTable<K, P: Platform> {
    keys: HashTable<ActiveKey<K, P>>,
    /// Arrivals that have been collected, and are not sorted yet.
    unsorted: VecDeque<Arrival<K, P>>,
    this_round: VecDeque<Ticket>,
    next_round: VecDeque<Ticket>,
    /// How many tasks have ever stopped waiting. It wraps.
    pub(super) released: usize,
    running: usize,
    /// The last number that was given to a key or a ticket. It wraps, but one in use is never so old.
    last_number: usize,
    /// How many runners are in the pool's queue, apart from that of the inbox.
    pub(super) runners: usize,
    /// The runner of the inbox has started, so the inbox is collected once `unsorted` is empty.
    pub(super) must_collect: bool,
    /// The table holds a termination guard of the pool, until no key is active.
    pub(super) has_guard: bool,
}

impl<K: Eq, P: Platform> KeyTable<K, P> {
    pub(super) fn new() -> Self {
        Self {
            keys: HashTable::new(),
            unsorted: VecDeque::new(),
            this_round: VecDeque::new(),
            next_round: VecDeque::new(),
            released: 0,
            running: 0,
            last_number: 0,
            runners: 0,
            must_collect: false,
            has_guard: false,
        }
    }

    pub(super) fn active_keys(&self) -> usize {
        self.keys.len()
    }

    #[inline]
    pub(super) fn ready_keys(&self) -> usize {
        self.keys.len() - self.running
    }

    /// How many more workers the table could use. Unsorted arrivals may all be for running keys, so
    /// they count as one.
    #[inline]
    pub(super) fn demand(&self) -> usize {
        self.ready_keys() + usize::from(self.must_collect || !self.unsorted.is_empty())
    }

    #[inline]
    pub(super) fn is_round_over(&self) -> bool {
        self.this_round.is_empty()
    }

    #[inline]
    pub(super) fn get(&mut self, id: KeyId) -> Option<&mut ActiveKey<K, P>> {
        self.keys.get_bucket_mut(id.find_in(&self.keys)?)
    }

    #[inline]
    fn new_number(&mut self) -> usize {
        self.last_number = self.last_number.wrapping_add(1);
        self.last_number
    }

    /// Begins a round, in which new keys go first. The last round is over.
    #[inline]
    pub(super) fn begin_round(
        &mut self,
        inbox: &Lock<Inbox<K, P>, P>,
        cleanup: &mut Cleanup<K, P>,
    ) {
        mem::swap(&mut self.this_round, &mut self.next_round);
        if self.must_collect || !self.unsorted.is_empty() {
            let most_keys = self.this_round.len().max(NEW_KEYS);
            self.sort(most_keys, cleanup);
            if self.must_collect && self.unsorted.is_empty() {
                self.collect(inbox);
                self.sort(most_keys, cleanup);
            }
            self.next_round.append(&mut self.this_round);
            mem::swap(&mut self.this_round, &mut self.next_round);
            shrink(&mut self.next_round);
        }
    }

    /// Moves every accepted task to the backlog of its key.
    pub(super) fn sort_all(&mut self, inbox: &Lock<Inbox<K, P>, P>, cleanup: &mut Cleanup<K, P>) {
        self.sort(usize::MAX, cleanup);
        self.collect(inbox);
        self.sort(usize::MAX, cleanup);
    }

    /// Exchanges `unsorted`, which is empty, for the arrivals in the inbox.
    fn collect(&mut self, inbox: &Lock<Inbox<K, P>, P>) {
        inbox.with(|inbox| {
            mem::swap(&mut self.unsorted, &mut inbox.arrivals);
            inbox.released = self.released;
            inbox.has_runner &= !mem::take(&mut self.must_collect);
        });
    }

    /// Moves unsorted arrivals to their backlogs, until the next round has `most_keys` tickets.
    fn sort(&mut self, most_keys: usize, cleanup: &mut Cleanup<K, P>) {
        while self.next_round.len() < most_keys {
            if let Some(ahead) = self.unsorted.get(AHEAD) {
                prefetch::line(ahead, Intent::Read);
            }
            let Some(Arrival { hash, key, job, has_handle }) = self.unsorted.pop_front() else {
                break;
            };
            let number = self.new_number();
            let is_same = |active: &ActiveKey<K, P>| active.hash == hash && active.key == key;
            let keys = &mut self.keys;
            let active = match P::catch_panic(move || { keys }.find_mut(hash, is_same)) {
                Ok(Some(active)) => {
                    cleanup.drop_key(key);
                    active
                }
                Ok(None) => {
                    let (turn, backlog) = (Turn::Ready { ticket: number }, Backlog::new());
                    let active =
                        ActiveKey { hash, number, key, turn, backlog, watches: Vec::new() };
                    let entry = self.keys.insert_unique(hash, active, |active| active.hash);
                    let key = KeyId { hash, number, bucket: entry.bucket_index() };
                    self.next_round.push_back(Ticket { key, number });
                    entry.into_mut()
                }
                Err(panic) => {
                    self.released = self.released.wrapping_add(1);
                    cleanup.drop_key(key);
                    cleanup.failed.push((job, panic));
                    continue;
                }
            };
            if has_handle {
                let (key, number) = (active.number, active.backlog.next_number());
                Canceller::of_job(&job, |task| {
                    task.deferred().map(|it| it.set_position(key, number))
                });
            }
            active.backlog.push(job);
        }
        shrink(&mut self.unsorted);
    }

    /// Starts the next turn of this round, and moves its task to `job`, which is `None`.
    #[inline(always)]
    pub(super) fn start_next(&mut self, job: &mut Option<Job<P>>) -> Option<KeyId> {
        loop {
            let Ticket { key, number } = self.this_round.pop_front()?;
            if self.start_if(key, job, |turn| turn == Turn::Ready { ticket: number }) {
                return Some(key);
            }
        }
    }

    /// Gives a running key its next turn at once, if no other key can want one. Moves its task to `job`.
    #[inline(always)]
    pub(super) fn repeat_turn(&mut self, id: KeyId, job: &mut Option<Job<P>>) -> bool {
        if self.demand() == 0
            && let Some(active) = self.get(id)
        {
            active.backlog.pop_to(job);
            self.released = self.released.wrapping_add(usize::from(job.is_some()));
        }
        job.is_some()
    }

    /// Starts the turn of a ready key ahead of its ticket.
    pub(super) fn start_early(&mut self, id: KeyId) -> Option<Job<P>> {
        let mut job = None;
        self.start_if(id, &mut job, |turn| turn != Turn::Running);
        self.drop_stale_tickets();
        job
    }

    #[inline(always)]
    fn start_if(
        &mut self,
        id: KeyId,
        job: &mut Option<Job<P>>,
        may_start: impl Fn(Turn) -> bool,
    ) -> bool {
        let Some(active) = self.get(id).filter(|active| may_start(active.turn)) else {
            return false;
        };
        active.turn = Turn::Running;
        active.backlog.pop_to(job);
        self.released = self.released.wrapping_add(1);
        self.running += 1;
        true
    }

    /// The ready key whose turn is next.
    pub(super) fn first_ready_key(&mut self) -> Option<KeyId> {
        [&mut self.this_round, &mut self.next_round].into_iter().find_map(|round| {
            while round.front().is_some_and(|ticket| ticket.is_stale(&self.keys)) {
                round.pop_front();
            }
            round.front().map(|ticket| ticket.key)
        })
    }

    /// Ends the turn of a running key.
    #[inline(always)]
    pub(super) fn end(&mut self, id: KeyId, cleanup: &mut Cleanup<K, P>) {
        let number = self.new_number();
        self.running -= 1;
        let bucket = id.find_in(&self.keys).expect("a running key stays in the table");
        let Ok(mut entry) = self.keys.get_bucket_entry(bucket) else { unreachable!() };
        let active = entry.get_mut();
        if active.backlog.is_empty() {
            cleanup.drop_key(entry.remove().0.key);
            return self.shrink();
        }
        active.turn = Turn::Ready { ticket: number };
        self.next_round.push_back(Ticket { key: KeyId { bucket, ..id }, number });
        if !active.watches.is_empty() {
            active.take_wake_ups(&mut cleanup.wake_ups);
        }
    }

    /// Takes a waiting job out of its backlog.
    pub(super) fn withdraw(
        &mut self,
        id: KeyId,
        number: usize,
        cleanup: &mut Cleanup<K, P>,
    ) -> Option<Job<P>> {
        let mut entry = self.keys.get_bucket_entry(id.find_in(&self.keys)?).ok()?;
        let job = entry.get_mut().backlog.remove(number)?;
        self.released = self.released.wrapping_add(1);
        if entry.get().backlog.is_empty() && entry.get().turn != Turn::Running {
            cleanup.drop_key(entry.remove().0.key);
            self.shrink();
            self.drop_stale_tickets();
        }
        Some(job)
    }

    /// Moves the jobs of every backlog to `jobs`.
    pub(super) fn drain(&mut self, jobs: &mut Vec<Job<P>>, cleanup: &mut Cleanup<K, P>) {
        let before = jobs.len();
        for active in &mut self.keys {
            jobs.extend(core::iter::from_fn(|| active.backlog.pop()));
        }
        self.released = self.released.wrapping_add(jobs.len() - before);
        let idle = self.keys.extract_if(|active| active.turn != Turn::Running);
        idle.for_each(|active| cleanup.drop_key(active.key));
        self.shrink();
        self.drop_stale_tickets();
    }

    /// Drops the stale tickets once they are the greater part, so the cost for each is constant.
    fn drop_stale_tickets(&mut self) {
        if self.this_round.len() + self.next_round.len() > 2 * self.ready_keys() {
            for round in [&mut self.this_round, &mut self.next_round] {
                round.retain(|ticket| !ticket.is_stale(&self.keys));
                shrink(round);
            }
        }
    }

    #[inline]
    fn shrink(&mut self) {
        if self.keys.capacity() > SMALL && self.keys.len() < self.keys.capacity() / 16 {
            self.keys.shrink_to(NEW_KEYS.max(2 * self.keys.len()), |active| active.hash);
            shrink(&mut self.this_round);
            shrink(&mut self.next_round);
        }
    }
}

impl KeyId {
    /// The key's bucket, if it is still active.
    #[inline(always)]
    fn find_in<K, P: Platform>(self, keys: &HashTable<ActiveKey<K, P>>) -> Option<usize> {
        let is_it = |active: &ActiveKey<K, P>| active.number == self.number;
        match keys.get_bucket(self.bucket).is_some_and(is_it) {
            true => Some(self.bucket),
            false => keys.find_bucket_index(self.hash, is_it),
        }
    }
}

impl Ticket {
    fn is_stale<K, P: Platform>(&self, keys: &HashTable<ActiveKey<K, P>>) -> bool {
        let active = self.key.find_in(keys).and_then(|bucket| keys.get_bucket(bucket));
        active.is_none_or(|active| active.turn != Turn::Ready { ticket: self.number })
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
    #[cold]
    fn take_wake_ups(&mut self, wake_ups: &mut Vec<WakeUp<P>>) {
        self.watches.retain_mut(|watch| {
            watch.trim();
            wake_ups.extend(watch.tasks.pop().map(|task| (watch.watcher.clone(), task)));
            !watch.tasks.is_empty() && watch.watcher.strong_count() > 0
        });
    }
}

impl<P: Platform> Watch<P> {
    /// Drops the newest tasks for as long as they have started.
    fn trim(&mut self) {
        while self.tasks.pop_if(|task| !task.is_waiting()).is_some() {}
    }
}
