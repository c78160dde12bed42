//! Vector clocks. Time is one count of all the events in a schedule.
//!
//! A [`Clock`] holds, for each thread, the time of its last event that happens before the clock's
//! owner. Three more entries travel with happens-before in the same way: [`FENCE`], [`SEQ_CST`] and
//! [`CAUGHT_UP`].

pub type Time = u32;

/// The entry that holds the number of the last `SeqCst` fence that happens before the owner.
pub const FENCE: usize = 0;
/// The entry that holds a time before which the owner sees every store.
pub const CAUGHT_UP: usize = 1;
/// The entry that holds the time of the last `SeqCst` store or fence that happens before the owner.
pub const SEQ_CST: usize = 2;

/// The entry of a thread.
pub const fn entry_of(thread: usize) -> usize {
    thread + 3
}

/// Something that one thread did.
#[derive(Clone, Copy, Default)]
pub struct Event {
    pub thread: usize,
    pub time: Time,
}

impl Event {
    pub fn happens_before(self, clock: &[Time]) -> bool {
        self.time <= clock.get(entry_of(self.thread)).copied().unwrap_or(0)
    }
}

#[derive(Clone, Default)]
pub struct Clock(pub Vec<Time>);

impl Clock {
    pub fn join(&mut self, other: &[Time]) {
        if self.0.len() < other.len() {
            self.0.resize(other.len(), 0);
        }
        self.0.iter_mut().zip(other).for_each(|(own, &other)| *own = other.max(*own));
    }
}

/// A clock that no longer changes, as a range of an [`Archive`]. The default one is all zero.
#[derive(Clone, Copy, Default)]
pub struct Snapshot {
    start: u32,
    end: u32,
}

/// Holds the snapshots of a schedule, which saves an allocation for each.
#[derive(Default)]
pub struct Archive(Vec<Time>);

impl Archive {
    pub fn get(&self, snapshot: Snapshot) -> &[Time] {
        &self.0[snapshot.start as usize..snapshot.end as usize]
    }

    /// The join of `clock` and `earlier`.
    pub fn add(&mut self, clock: &[Time], earlier: Snapshot) -> Snapshot {
        if clock.is_empty() {
            return earlier;
        }
        let start = self.0.len();
        self.0.extend_from_within(earlier.start as usize..earlier.end as usize);
        self.0.resize(self.0.len().max(start + clock.len()), 0);
        self.0[start..].iter_mut().zip(clock).for_each(|(own, &other)| *own = other.max(*own));
        Snapshot { start: start as u32, end: self.0.len() as u32 }
    }
}

/// An event, with all that happens before it.
#[derive(Default)]
pub struct Moment(pub(super) Event, pub(super) Clock);

impl Moment {
    pub fn happens_before(&self, later: &Self) -> bool {
        self.0.happens_before(&later.1.0)
    }
}
