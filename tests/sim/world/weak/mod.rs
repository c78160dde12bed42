//! The memory model of C++20, which Rust uses, after Lidbury and Donaldson (2017) and Luo and Demsky
//! (2021).
//!
//! [`Memory`] keeps the last few stores to each atomic, in modification order. A thread's *floor* is
//! the newest of them that it is bound to see. A load reads the floor or any later store. A plain
//! store goes anywhere after the floor, and a read-modify-write goes last. A store binds a thread if:
//!
//! 1. The store, or a load of it, happens before that thread's access. This is coherence.
//! 2. The store precedes the access in the `SeqCst` order. Either side may be a `SeqCst` access, or
//!    be ordered by a `SeqCst` fence. Between two fences, a load of the store counts too.
//! 3. The thread has *caught up* since the store. Tests use that where they rely on real time.
//!
//! Rule 2 is that of RC11 (Lahav and others, 2017), which allows a little more than C++20's wording.
//! The `SeqCst` order is that of execution, unless a test asks for *early loads*. A `SeqCst` load then
//! stands just after the last `SeqCst` store or fence that happens before it, and so can be stale.
//!
//! As in the standard, rule 2 gives no happens-before, and only read-modify-writes continue a release
//! sequence. Two accesses to a cell race if one writes and neither happens before the other. The
//! allocation of a block must happen before each access to an atomic or a cell in it. Each
//! access to a count of owners must happen before its block is freed.
//!
//! A load never reads a store that has not run yet, so there is no load buffering.

mod clock;
mod litmus;
mod staleness;

use std::ops::Range;
use std::panic::Location;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::{self, AcqRel, Acquire, Relaxed, Release, SeqCst};

pub use self::clock::Moment;
use self::clock::{Archive, CAUGHT_UP, Clock, Event, FENCE, SEQ_CST, Snapshot, Time, entry_of};
use self::staleness::Staleness;

/// How many stores to one atomic are kept.
const HISTORY: usize = 6;

/// The files whose atomics decide who frees the block that they lie in. Most other blocks belong to an
/// `Arc`, whose order the simulator cannot see.
const OWNER_COUNTS: [&str; 2] = ["src/forkjoin/heap_job.rs", "src/task/arena.rs"];

/// Names the history of an atomic, a cell or a signal. It lies in that object, and so moves with it.
pub type Tag = AtomicUsize;

/// The first tag of this schedule. A lower one is left over in a `static`, and counts as none.
static FIRST_TAG: AtomicUsize = AtomicUsize::new(1);

#[derive(Default)]
struct Store {
    value: u64,
    made: Event,
    /// Each other thread's first load of this store.
    loads: Vec<Event>,
    is_seq_cst: bool,
    /// What a thread acquires from this store.
    released: Snapshot,
    is_update: bool,
    /// How many more accesses pass over this store, if they may.
    delay: u8,
}

#[derive(Clone, Copy)]
struct Access {
    event: Event,
    is_write: bool,
    site: &'static Location<'static>,
}

/// The history of one object. Of the last three fields, only the one for its kind is used.
#[derive(Default)]
struct Object {
    /// The allocation of the block in which it was first used.
    allocated: Event,
    /// If it is a count of owners, every access to it.
    uses: Option<Vec<Event>>,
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
    staleness: Staleness,
    time: Time,
    /// The thread that makes the present access.
    me: usize,
    threads: Vec<Thread>,
    objects: Vec<Object>,
    /// The addresses of each block that this schedule has allocated.
    blocks: Vec<(Range<usize>, Event)>,
    /// The address and the object of each count of owners that has not been freed.
    owner_counts: Vec<(usize, usize)>,
    pub has_early_loads: bool,
    pub fences_synchronize: bool,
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
        Self {
            staleness: Staleness::new(seed),
            time: 0,
            me: 0,
            threads: Vec::new(),
            objects: Vec::new(),
            blocks: Vec::new(),
            owner_counts: Vec::new(),
            has_early_loads: false,
            fences_synchronize: true,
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

    /// Says that this thread's next access has the ordering of a mutant.
    pub fn before_mutant(&mut self) {
        self.staleness.before_mutant(self.me);
    }

    pub fn allocate(&mut self, block: Range<usize>) {
        self.blocks.push((block, self.event()));
    }

    /// Whether each access to a count of owners in `block` happens before this event, which frees it.
    pub fn free(&mut self, block: Range<usize>) -> bool {
        let counts = self.owner_counts.extract_if(.., |(address, _)| block.contains(address));
        let uses = counts.flat_map(|(_, object)| self.objects[object].uses.iter().flatten());
        uses.filter(|event| !event.happens_before(&self.threads[self.me].clock.0)).count() == 0
    }

    /// Records an access to an atomic or a cell, and says whether its allocation happens before that.
    pub fn touch(&mut self, tag: &Tag, site: &Location<'_>) -> bool {
        let (known, event) = (self.objects.len(), self.event());
        let index = self.object(tag);
        let object = &mut self.objects[index];
        if index == known && OWNER_COUNTS.contains(&site.file()) {
            object.uses = Some(Vec::new());
            self.owner_counts.push((std::ptr::from_ref(tag).addr(), index));
        }
        object.uses.iter_mut().for_each(|uses| uses.push(event));
        object.allocated.happens_before(&self.threads[self.me].clock.0)
    }

    pub fn moment(&mut self) -> Moment {
        Moment(self.event(), self.threads[self.me].clock.clone())
    }

    /// Puts this event in the `SeqCst` order, after every earlier one.
    pub fn enter_seq_cst_order(&mut self) {
        self.threads[self.me].clock.0[SEQ_CST] = self.time;
    }

    fn object(&mut self, tag: &Tag) -> usize {
        let first = FIRST_TAG.load(Relaxed);
        if tag.load(Relaxed) < first {
            tag.store(first + self.objects.len(), Relaxed);
            let address = std::ptr::from_ref(tag).addr();
            let block = self.blocks.iter().rfind(|(block, _)| block.contains(&address));
            let allocated = block.map(|&(_, event)| event).unwrap_or_default();
            self.objects.push(Object { allocated, ..Object::default() });
        }
        let object = tag.load(Relaxed) - first;
        assert!(object < self.objects.len(), "an atomic or a cell was used after it was freed");
        object
    }

    /// The object of an atomic, whose first store is the value that it had before its first access.
    fn atomic(&mut self, tag: &Tag, newest: u64) -> usize {
        let object = self.object(tag);
        if self.objects[object].stores.is_empty() {
            let first = Store { value: newest, made: self.event(), ..Store::default() };
            self.objects[object].stores.push(first);
        }
        object
    }

    /// The index of this thread's floor.
    fn floor(&self, object: usize, order: Ordering) -> usize {
        let clock = &self.threads[self.me].clock.0;
        let own_fence = self.fences[clock[FENCE] as usize];
        let place = match order {
            SeqCst if self.has_early_loads => clock[SEQ_CST],
            SeqCst => self.time,
            _ => own_fence.time,
        };
        let last_fence = self.fences[self.fences.partition_point(|it| it.time <= place) - 1];
        let (fenced, between_fences) =
            (self.archive.get(last_fence.after), self.archive.get(own_fence.after));
        let binds = |store: &Store| {
            store.made.happens_before(clock)
                || store.made.happens_before(fenced)
                || (store.is_seq_cst && store.made.time <= place)
                || store.made.time <= clock[CAUGHT_UP]
                || (store.loads.iter())
                    .any(|load| load.happens_before(clock) || load.happens_before(between_fences))
        };
        self.objects[object].stores.iter().rposition(binds).unwrap_or(0)
    }

    /// The index of a store from the floor up.
    fn choose(&mut self, object: usize, order: Ordering) -> usize {
        let stores = &self.objects[object].stores;
        let newest = stores.len() - 1;
        let Some(choice) = self.staleness.of_access(self.me, stores[newest].delay > 0) else {
            return newest;
        };
        let floor = self.floor(object, order);
        floor + self.staleness.choose(choice, &mut self.objects[object].stores[floor..])
    }

    fn read(&mut self, object: usize, index: usize, order: Ordering) -> u64 {
        let event = self.event();
        let (store, me) = (&mut self.objects[object].stores[index], &mut self.threads[self.me]);
        let is_known = |earlier: &Event| earlier.thread == event.thread;
        // The oldest store binds every thread already.
        if index > 0 && !is_known(&store.made) && !store.loads.iter().any(is_known) {
            store.loads.push(event);
        }
        let clock = if acquires(order) { &mut me.clock } else { &mut me.unacquired };
        clock.join(self.archive.get(store.released));
        store.value
    }

    fn new_store(&mut self, value: u64, order: Ordering, head: Snapshot, is_update: bool) -> Store {
        if order == SeqCst {
            self.enter_seq_cst_order();
        }
        let me = &self.threads[self.me];
        let clock = if releases(order) { &me.clock } else { &me.at_release_fence };
        Store {
            value,
            made: self.event(),
            loads: Vec::new(),
            is_seq_cst: order == SeqCst,
            released: self.archive.add(&clock.0, head),
            is_update,
            delay: self.staleness.delay_of_store(self.me),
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
        let store = self.new_store(value, order, Snapshot::default(), false);
        let mut index = self.choose(object, order);
        // Nothing comes between a read-modify-write and the store that it read.
        while self.objects[object].stores.get(index + 1).is_some_and(|next| next.is_update) {
            index += 1;
        }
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
        if acquires(order) && self.fences_synchronize {
            me.clock.join(&me.unacquired.0);
        }
        if order == SeqCst {
            let after = self.archive.add(&me.clock.0, self.fences[self.fences.len() - 1].after);
            me.clock.0[SEQ_CST] = self.time;
            me.clock.0[FENCE] = self.fences.len() as Time;
            self.fences.push(Fence { time: self.time, after });
        }
        if releases(order) && self.fences_synchronize {
            me.at_release_fence.join(&me.clock.0);
        }
    }

    /// Of a light and a heavy fence, the earlier happens before the later. Two light ones order nothing.
    pub fn light_fence(&mut self) {
        let clock = &mut self.threads[self.me].clock;
        self.before_light_fences.join(&clock.0);
        clock.join(&self.before_heavy_fences.0);
    }

    /// The caller's own fence comes first, since no platform promises one after those of the other threads.
    pub fn heavy_fence(&mut self) {
        self.fence(SeqCst);
        self.threads[self.me].clock.join(&self.before_light_fences.0);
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
