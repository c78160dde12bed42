//! Recording concurrent calls, and searching for an order that explains them.
//!
//! The search is that of Wing and Gong (1993), with Lowe's cache of the states already tried (2017).

use std::cell::{Cell, RefCell};
use std::collections::HashSet;

use super::models::Model;
use super::subjects::Subject;

/// One call. Every item is a number that is used once, which also names its reservation.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Call {
    Push(u32),
    /// Pushes one or both of this number and the next.
    PushTwo(u32),
    PushFront(u32),
    /// A push that waits a while for room.
    TimedPush(u32),
    Pop,
    /// Pops one or two items.
    PopTwo,
    PopBack,
    TimedPop,
    /// Removes the multiples of three.
    Purge,
    Len,
    Close,
    /// Reserves a turn to give this item.
    Put(u32),
    /// Reserves a turn to take an item.
    Take(u32),
    /// Ends a reservation.
    Finish(u32),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Reply {
    Done,
    Item(u32),
    Items(u32, u32),
    Count(usize),
    Full,
    Empty,
    Closed,
    NoSlot,
}

/// A call that has returned, and the calls of other threads that overlapped it.
pub struct Event {
    pub call: Call,
    pub reply: Reply,
    /// How many other threads were inside a call meanwhile. Each may hold one slot.
    pub in_flight: usize,
    /// Whether one of them purged or closed, which takes many steps.
    pub met_purge_or_close: bool,
    /// Whether it made a reservation that turned out to have no slot.
    pub got_no_slot: bool,
}

#[derive(Clone, Copy, Debug)]
struct Entry {
    thread: usize,
    began: u32,
    ended: u32,
    call: Call,
    reply: Reply,
}

#[derive(Default)]
pub struct History {
    clock: Cell<u32>,
    entries: RefCell<Vec<Entry>>,
}

impl History {
    pub fn call(&self, subject: &dyn Subject, thread: usize, call: Call) -> Reply {
        let tick = || self.clock.replace(self.clock.get() + 1);
        let began = tick();
        let reply = subject.call(call);
        self.entries.borrow_mut().push(Entry { thread, began, ended: tick(), call, reply });
        reply
    }

    /// Whether the calls can be put in an order that keeps real time and that `model` accepts.
    pub fn is_linearizable(&self, model: Model) -> bool {
        let entries = self.entries.borrow();
        assert!(entries.len() < u64::BITS as usize);
        let events: Vec<_> = entries.iter().map(|entry| Self::event(entry, &entries)).collect();
        let everything = (1_u64 << entries.len()) - 1;
        let mut tried = HashSet::new();
        let mut open = vec![(0, model)];
        while let Some((placed, model)) = open.pop() {
            if placed == everything {
                return true;
            }
            let left = || (0..entries.len()).filter(|index| placed >> index & 1 == 0);
            let first_end = left().map(|index| entries[index].ended).min();
            for index in left().filter(|&index| Some(entries[index].began) < first_end) {
                let next =
                    model.after(&events[index]).into_iter().map(|m| (placed | 1 << index, m));
                open.extend(next.filter(|state| tried.insert(state.clone())));
            }
        }
        false
    }

    #[track_caller]
    pub fn assert_linearizable(&self, model: Model) {
        if !self.is_linearizable(model.clone()) {
            let lines: Vec<_> = self.entries.borrow().iter().map(|e| format!("{e:?}")).collect();
            panic!("no order explains these calls on {model:?}:\n{}", lines.join("\n"));
        }
    }

    fn event(entry: &Entry, all: &[Entry]) -> Event {
        let overlaps = |other: &&Entry| {
            other.thread != entry.thread && other.began < entry.ended && entry.began < other.ended
        };
        let others = || all.iter().filter(overlaps);
        let threads = others().fold(0_u32, |threads, other| threads | 1 << other.thread);
        let got_no_slot = matches!(entry.call, Call::Put(ticket) | Call::Take(ticket)
            if all.iter().any(|end| (end.call, end.reply) == (Call::Finish(ticket), Reply::NoSlot)));
        Event {
            got_no_slot,
            call: entry.call,
            reply: entry.reply,
            in_flight: threads.count_ones() as usize,
            met_purge_or_close: others()
                .any(|other| matches!(other.call, Call::Purge | Call::Close)),
        }
    }
}
