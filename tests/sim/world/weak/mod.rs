//! The memory model of C++20, which Rust uses, after Lidbury and Donaldson (2017) and Luo and Demsky
//! (2021).
//!
//! [`Memory`] keeps the last few stores to each atomic, in modification order. A thread's *floor* is
//! the newest of them that it is bound to see. A load reads the floor or any later store. A plain
//! store goes anywhere after the floor, and a read-modify-write goes last. A store binds a thread if:
//!
//! 1. The store, or a load of it, happens before that thread's access. This is coherence.
//! 2. The store, or a load of it, precedes the access in the `SeqCst` order, which is the order of
//!    execution. Either side may be a `SeqCst` access, or be ordered by a `SeqCst` fence.
//! 3. The thread has *caught up* since the store. Tests use that where they rely on real time.
//!
//! As in the standard, rule 2 gives no happens-before, and only read-modify-writes continue a release
//! sequence. Two accesses to a cell race if one writes and neither happens before the other.
//!
//! A load never reads a store that has not run yet, so there is no load buffering.

mod clock;
mod litmus;

use std::panic::Location;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::{self, AcqRel, Acquire, Relaxed, Release, SeqCst};

use self::clock::{Archive, CAUGHT_UP, Clock, Event, FENCE, Snapshot, Time, entry_of};

/// How many stores to one atomic are kept.
const HISTORY: usize = 6;

/// Names the history of an atomic, a cell or a signal. It lies in that object, and so moves with it.
pub type Tag = AtomicUsize;

/// The first tag of this schedule. A lower one is left over in a `static`, and counts as none.
static FIRST_TAG: AtomicUsize = AtomicUsize::new(1);

struct Store {
    value: u64,
    made: Event,
    /// Each other thread's first load of this store.
    loads: Vec<Event>,
    /// The time of the first `SeqCst` access that made or read this store.
    seq_cst_at: Option<Time>,
    /// What a thread acquires from this store.
    released: Snapshot,
    is_update: bool,
}

#[derive(Clone, Copy)]
struct Access {
    event: Event,
    is_write: bool,
    site: &'static Location<'static>,
}

/// The history of one object. Only the field for its kind is used.
#[derive(Default)]
struct Object {
    stores: Vec<Store>,
    /// A cell's last write, and each thread's last read since then.
    accesses: Vec<Access>,
    signal: Snapshot,
}

#[derive(Default)]
struct Thread {
    clock: Clock,
    /// The clock at its last release fence, which its relaxed stores release.
    at_release_fence: Clock,
    /// What its relaxed loads have read, which its next acquire fence acquires.
    unacquired: Clock,
}

#[derive(Clone, Copy, Default)]
struct Fence {
    time: Time,
    /// All that happens before this `SeqCst` fence or an earlier one.
    after: Snapshot,
}

pub struct Memory {
    random: fastrand::Rng,
    /// In how many of 8 cases an access that may use an older place does so.
    staleness: u8,
    time: Time,
    /// The thread that makes the present access.
    me: usize,
    threads: Vec<Thread>,
    objects: Vec<Object>,
    fences: Vec<Fence>,
    archive: Archive,
    before_light_fences: Clock,
    before_heavy_fences: Clock,
}

fn acquires(order: Ordering) -> bool {
    matches!(order, Acquire | AcqRel | SeqCst)
}

fn releases(order: Ordering) -> bool {
    matches!(order, Release | AcqRel | SeqCst)
}

impl Drop for Memory {
    fn drop(&mut self) {
        FIRST_TAG.fetch_add(self.objects.len(), Relaxed);
    }
}

impl Memory {
    pub fn new(seed: u64) -> Self {
        let mut random = fastrand::Rng::with_seed(!seed);
        Self {
            staleness: [1, 4, 6, 7][random.usize(0..4)],
            random,
            time: 0,
            me: 0,
            threads: Vec::new(),
            objects: Vec::new(),
            fences: vec![Fence::default()],
            archive: Archive::default(),
            before_light_fences: Clock::default(),
            before_heavy_fences: Clock::default(),
        }
    }

    /// Begins an event of `thread`. One of the methods below then says what it does.
    pub fn event_of(&mut self, thread: usize) -> &mut Self {
        (self.me, self.time) = (thread, self.time + 1);
        if let Some(own) = self.threads.get_mut(thread) {
            own.clock.0[entry_of(thread)] = self.time;
        }
        self
    }

    fn event(&self) -> Event {
        Event { thread: self.me, time: self.time }
    }

    /// Adds the next thread, which begins after this event.
    pub fn spawn(&mut self) {
        let mut clock = self.threads.get(self.me).map(|it| it.clock.clone()).unwrap_or_default();
        clock.0.resize(entry_of(self.threads.len()) + 1, 0);
        self.threads.push(Thread { clock, ..Thread::default() });
    }

    /// Acquires all that `thread` has done.
    pub fn join(&mut self, thread: usize) {
        if let Ok([me, other]) = self.threads.get_disjoint_mut([self.me, thread]) {
            me.clock.join(&other.clock.0);
        }
    }

    pub fn join_all(&mut self) {
        (0..self.threads.len()).for_each(|thread| self.join(thread));
    }

    /// Binds this thread to every store so far. That gives no happens-before, so it hides no race.
    pub fn catch_up(&mut self) {
        self.threads[self.me].clock.0[CAUGHT_UP] = self.time;
    }

    pub fn let_all_catch_up(&mut self) {
        self.threads.iter_mut().for_each(|thread| thread.clock.0[CAUGHT_UP] = self.time);
    }

    fn object(&mut self, tag: &Tag) -> usize {
        let first = FIRST_TAG.load(Relaxed);
        if tag.load(Relaxed) < first {
            tag.store(first + self.objects.len(), Relaxed);
            self.objects.push(Object::default());
        }
        let object = tag.load(Relaxed) - first;
        assert!(object < self.objects.len(), "an atomic or a cell was used after it was freed");
        object
    }

    /// The object of an atomic, whose first store is the value that it had before its first access.
    fn atomic(&mut self, tag: &Tag, newest: u64) -> usize {
        let object = self.object(tag);
        if self.objects[object].stores.is_empty() {
            let first = self.new_store(newest, Relaxed, Snapshot::default(), false);
            self.objects[object].stores.push(Store { released: Snapshot::default(), ..first });
        }
        object
    }

    /// The index of this thread's floor.
    fn floor(&self, object: usize, order: Ordering) -> usize {
        let clock = &self.threads[self.me].clock.0;
        let (fence, seq_cst_until) = match order {
            SeqCst => (self.fences[self.fences.len() - 1], self.time),
            _ => (self.fences[clock[FENCE] as usize], self.fences[clock[FENCE] as usize].time),
        };
        let fenced = self.archive.get(fence.after);
        let precedes = |event: &Event| event.happens_before(clock) || event.happens_before(fenced);
        let binds = |store: &Store| {
            precedes(&store.made)
                || store.loads.iter().any(precedes)
                || store.seq_cst_at.is_some_and(|time| time < seq_cst_until)
                || store.made.time <= clock[CAUGHT_UP]
        };
        self.objects[object].stores.iter().rposition(binds).unwrap_or(0)
    }

    /// The index of a store from the floor up.
    fn choose(&mut self, object: usize, order: Ordering) -> usize {
        let newest = self.objects[object].stores.len() - 1;
        if newest == 0 || self.random.u8(0..8) >= self.staleness {
            return newest;
        }
        let floor = self.floor(object, order);
        if floor == newest || self.random.bool() { floor } else { self.random.usize(floor..newest) }
    }

    fn read(&mut self, object: usize, index: usize, order: Ordering) -> u64 {
        let event = self.event();
        let (store, me) = (&mut self.objects[object].stores[index], &mut self.threads[self.me]);
        let is_known = |earlier: &Event| earlier.thread == event.thread;
        // The oldest store binds every thread already.
        if index > 0 && !is_known(&store.made) && !store.loads.iter().any(is_known) {
            store.loads.push(event);
        }
        if order == SeqCst {
            store.seq_cst_at.get_or_insert(event.time);
        }
        let clock = if acquires(order) { &mut me.clock } else { &mut me.unacquired };
        clock.join(self.archive.get(store.released));
        store.value
    }

    fn new_store(&mut self, value: u64, order: Ordering, head: Snapshot, is_update: bool) -> Store {
        let me = &self.threads[self.me];
        let clock = if releases(order) { &me.clock } else { &me.at_release_fence };
        Store {
            value,
            made: self.event(),
            loads: Vec::new(),
            seq_cst_at: (order == SeqCst).then_some(self.time),
            released: self.archive.add(&clock.0, head),
            is_update,
        }
    }

    /// Puts `store` after the one at `index`, and returns the newest value.
    fn insert(&mut self, object: usize, index: usize, store: Store) -> u64 {
        let stores = &mut self.objects[object].stores;
        stores.insert(index + 1, store);
        if stores.len() > HISTORY {
            stores.remove(0);
        }
        stores[stores.len() - 1].value
    }

    /// Reads an atomic, but never the value `unless`, which is not the newest one.
    pub fn load(&mut self, tag: &Tag, newest: u64, unless: Option<u64>, order: Ordering) -> u64 {
        let object = self.atomic(tag, newest);
        let mut index = self.choose(object, order);
        while Some(self.objects[object].stores[index].value) == unless {
            index += 1;
        }
        self.read(object, index, order)
    }

    /// Returns the newest value, which is another thread's if this store is ordered before that one.
    pub fn store(&mut self, tag: &Tag, newest: u64, value: u64, order: Ordering) -> u64 {
        let object = self.atomic(tag, newest);
        let mut index = self.choose(object, order);
        // Nothing comes between a read-modify-write and the store that it read.
        while self.objects[object].stores.get(index + 1).is_some_and(|next| next.is_update) {
            index += 1;
        }
        let store = self.new_store(value, order, Snapshot::default(), false);
        self.insert(object, index, store)
    }

    /// A read-modify-write that changes `newest` to `value`.
    pub fn update(&mut self, tag: &Tag, newest: u64, value: u64, order: Ordering) {
        let object = self.atomic(tag, newest);
        let index = self.objects[object].stores.len() - 1;
        self.read(object, index, order);
        let store = self.new_store(value, order, self.objects[object].stores[index].released, true);
        self.insert(object, index, store);
    }

    pub fn fence(&mut self, order: Ordering) {
        let me = &mut self.threads[self.me];
        if acquires(order) {
            me.clock.join(&me.unacquired.0);
        }
        if order == SeqCst {
            let after = self.archive.add(&me.clock.0, self.fences[self.fences.len() - 1].after);
            me.clock.0[FENCE] = self.fences.len() as Time;
            self.fences.push(Fence { time: self.time, after });
        }
        if releases(order) {
            me.at_release_fence.join(&me.clock.0);
        }
    }

    /// Of a light and a heavy fence, the earlier happens before the later. Two light ones order nothing.
    pub fn light_fence(&mut self) {
        let clock = &mut self.threads[self.me].clock;
        self.before_light_fences.join(&clock.0);
        clock.join(&self.before_heavy_fences.0);
    }

    pub fn heavy_fence(&mut self) {
        self.threads[self.me].clock.join(&self.before_light_fences.0);
        self.fence(SeqCst);
        self.before_heavy_fences.join(&self.threads[self.me].clock.0);
    }

    /// Makes this event happen before each later [`acquire`](Self::acquire) of `tag`.
    pub fn release(&mut self, tag: &Tag) {
        let object = self.object(tag);
        let signal = &mut self.objects[object].signal;
        *signal = self.archive.add(&self.threads[self.me].clock.0, *signal);
    }

    pub fn acquire(&mut self, tag: &Tag) {
        let object = self.object(tag);
        self.threads[self.me].clock.join(self.archive.get(self.objects[object].signal));
    }

    /// Reads or writes a cell, and describes the data race if that makes one.
    pub fn access(
        &mut self,
        tag: &Tag,
        is_write: bool,
        site: &'static Location<'static>,
    ) -> Result<(), String> {
        let (object, event) = (self.object(tag), self.event());
        let (accesses, clock) = (&mut self.objects[object].accesses, &self.threads[self.me].clock);
        let races = |it: &&Access| (is_write || it.is_write) && !it.event.happens_before(&clock.0);
        if let Some(earlier) = accesses.iter().find(races) {
            let (other, place) = (earlier.event.thread, earlier.site);
            return Err(format!(
                "data race: thread {other} at {place}, and then thread {} at {site}",
                event.thread
            ));
        }
        accesses.retain(|it| !is_write && (it.is_write || it.event.thread != event.thread));
        accesses.push(Access { event, is_write, site });
        Ok(())
    }
}
