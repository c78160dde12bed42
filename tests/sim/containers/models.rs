//! What each container would do if its calls never overlapped.

use std::collections::{BTreeMap, VecDeque};

use super::history::{Call, Event, Reply};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Model {
    Line(Line),
    Exchange(Exchange),
}

impl Model {
    /// Every state in which `event` could leave this one. There is none if its reply is wrong.
    pub fn after(&self, event: &Event) -> Vec<Self> {
        match self {
            Self::Line(line) => line.clone().after(event).map(Self::Line).into_iter().collect(),
            Self::Exchange(exchange) => exchange.after(event).map(Self::Exchange).collect(),
        }
    }
}

/// A queue, a priority queue or a deque.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Line {
    pub capacity: Option<usize>,
    /// Whether the smallest item comes first, and not the oldest.
    pub is_sorted: bool,
    /// Whether a call in flight may hold one slot, and so make the line seem full.
    pub calls_hold_slots: bool,
    /// Whether a timed call waits its turn, and so can time out behind a slower one.
    pub is_fair: bool,
    pub items: VecDeque<u32>,
    pub is_closed: bool,
}

impl Line {
    fn after(mut self, event: &Event) -> Option<Self> {
        let room = self.capacity.map_or(usize::MAX, |capacity| capacity - self.items.len());
        let is_right = match (event.call, event.reply) {
            (Call::Close, Reply::Done) => {
                self.is_closed = true;
                true
            }
            (Call::TimedPop, Reply::Empty) | (Call::TimedPush(_), Reply::Full)
                if self.is_fair && event.in_flight > 0 =>
            {
                true
            }
            // A purge frees its slots one by one.
            (Call::Len, Reply::Count(length)) if event.met_purge_or_close => {
                length >= self.items.len()
            }
            (Call::Len, Reply::Count(length)) => length == self.items.len(),
            (Call::Purge, Reply::Count(purged)) => {
                let before = self.items.len();
                self.items.retain(|item| !item.is_multiple_of(3));
                purged == before - self.items.len()
            }
            (Call::Pop | Call::PopTwo | Call::PopBack | Call::TimedPop, reply) => match reply {
                Reply::Item(item) if event.call == Call::PopBack => {
                    self.items.pop_back() == Some(item)
                }
                Reply::Item(item) => self.items.pop_front() == Some(item),
                Reply::Items(first, second) => {
                    [first, second].iter().all(|&item| self.items.pop_front() == Some(item))
                }
                Reply::Empty => self.items.is_empty() && !self.is_closed,
                _ => self.items.is_empty() && self.is_closed && reply == Reply::Closed,
            },
            (_, Reply::Closed) => self.is_closed,
            (_, Reply::Full) => {
                let held = if self.calls_hold_slots { event.in_flight } else { 0 };
                !self.is_closed && (room <= held || event.met_purge_or_close && room < usize::MAX)
            }
            (Call::PushFront(item), Reply::Done) => {
                self.items.push_front(item);
                !self.is_closed && room >= 1
            }
            (Call::Push(item) | Call::TimedPush(item), Reply::Done) => self.push(item, 1, room),
            (Call::PushTwo(item), Reply::Count(count @ 1..=2)) => self.push(item, count, room),
            _ => false,
        };
        is_right.then_some(self)
    }

    fn push(&mut self, first: u32, count: usize, room: usize) -> bool {
        self.items.extend((first..).take(count));
        if self.is_sorted {
            self.items.make_contiguous().sort_unstable();
        }
        !self.is_closed && room >= count
    }
}

/// A dual stack or queue. Each list has the waiter to match next in front.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Exchange {
    pub is_fair: bool,
    /// How many waiters are sure to fit.
    pub slots: usize,
    pub givers: VecDeque<u32>,
    pub takers: VecDeque<u32>,
    pub decided: BTreeMap<u32, Reply>,
    pub is_closed: bool,
}

impl Exchange {
    /// A giver in flight may hold one taker, whom other givers then pass over.
    fn after(&self, event: &Event) -> impl Iterator<Item = Self> {
        (0..=event.in_flight).filter_map(|held| self.clone().choose(event, held))
    }

    fn choose(mut self, event: &Event, held: usize) -> Option<Self> {
        let has_slot = !event.got_no_slot;
        let reservations = self.givers.len() + self.takers.len() + self.decided.len();
        if !has_slot && reservations + event.in_flight < self.slots {
            return None;
        }
        let reply = match event.call {
            Call::Push(item) => self.give(item, held),
            Call::Pop => self.take(),
            Call::Put(item) => {
                let attempt = self.give(item, held);
                self.reserve(item, attempt, has_slot)
            }
            Call::Take(ticket) => {
                let attempt = self.take();
                self.reserve(ticket, attempt, has_slot)
            }
            Call::Finish(ticket) => match self.decided.remove(&ticket) {
                // A waiter may withdraw until whoever closes, or holds it, has come to it.
                Some(Reply::Closed) if held > 0 => Reply::Empty,
                Some(reply) => reply,
                None => {
                    self.givers.retain(|&giver| giver != ticket);
                    self.takers.retain(|&taker| taker != ticket);
                    Reply::Empty
                }
            },
            Call::Close => {
                self.is_closed = true;
                let waiters = self.givers.drain(..).chain(self.takers.drain(..));
                self.decided.extend(waiters.map(|waiter| (waiter, Reply::Closed)));
                Reply::Done
            }
            _ => return None,
        };
        (reply == event.reply).then_some(self)
    }

    fn give(&mut self, item: u32, held: usize) -> Reply {
        match self.takers.remove(held) {
            Some(taker) => {
                self.decided.insert(taker, Reply::Item(item));
                Reply::Done
            }
            None if self.is_closed => Reply::Closed,
            None => Reply::Full,
        }
    }

    fn take(&mut self) -> Reply {
        match self.givers.pop_front() {
            Some(item) => {
                self.decided.insert(item, Reply::Done);
                Reply::Item(item)
            }
            None if self.is_closed => Reply::Closed,
            None => Reply::Empty,
        }
    }

    fn reserve(&mut self, ticket: u32, attempt: Reply, has_slot: bool) -> Reply {
        let list = if attempt == Reply::Full { &mut self.givers } else { &mut self.takers };
        match attempt {
            Reply::Full | Reply::Empty if !has_slot => {
                _ = self.decided.insert(ticket, Reply::NoSlot)
            }
            Reply::Full | Reply::Empty if self.is_fair => list.push_back(ticket),
            Reply::Full | Reply::Empty => list.push_front(ticket),
            decided => _ = self.decided.insert(ticket, decided),
        }
        Reply::Done
    }
}
