//! Random concurrent histories must each have an order that the sequential model accepts.

use std::cell::{Cell, RefCell};

use super::history::{Call, History, Reply};
use super::models::Model;
use super::subjects::{self, Kind, Maker, Specimen};
use crate::world::{
    Noise, add_noise, allow_early_loads, catch_up, chance, enter_seq_cst_order, explore, pick,
    random, simulate, spawn, step,
};

const HISTORIES: u64 = 10_000;
const THREADS: usize = 3;

/// A specimen, and the record of the calls on it.
pub struct Session<'a> {
    pub specimen: Specimen<'a>,
    history: History,
    items: Cell<u32>,
    reservations: RefCell<Vec<u32>>,
}

impl<'a> Session<'a> {
    pub fn new(specimen: Specimen<'a>) -> Self {
        let (history, items, reservations) = Default::default();
        Self { specimen, history, items, reservations }
    }

    /// The kinds of call that `thread` may make.
    pub fn kinds(&self, thread: usize) -> Vec<Kind> {
        let Specimen { calls, owner_calls, .. } = &self.specimen;
        [&calls[..], if thread == 0 { owner_calls } else { &[] }].concat()
    }

    pub fn call(&self, thread: usize, kind: Kind) -> Reply {
        // The high digit shuffles the items, so that a priority queue has something to sort.
        let item = random(0..10) as u32 * 1000 + self.items.replace(self.items.get() + 2);
        let mut call = kind(item);
        if let Call::Finish(ticket) = &mut call {
            let mut open = self.reservations.borrow_mut();
            let Some(last) = open.len().checked_sub(1) else { return Reply::Empty };
            *ticket = open.swap_remove(random(0..=last as u64) as usize);
        }
        // The check keeps real time. The queues do so by the `SeqCst` order, but the calls of a deque
        // or a dual container are ordered only by happens-before.
        if !self.specimen.owner_calls.is_empty()
            || matches!(self.specimen.model, Model::Exchange(_))
        {
            catch_up();
        }
        enter_seq_cst_order();
        let reply = self.history.call(self.specimen.subject, thread, call);
        if let Call::Put(ticket) | Call::Take(ticket) = call {
            self.reservations.borrow_mut().push(ticket);
        }
        reply
    }

    /// Makes `count` random calls from `kinds`. A close is rare, as little can happen after it.
    pub fn improvise(&self, thread: usize, kinds: &[Kind], count: u64) {
        for _ in 0..count {
            let kind = pick(kinds);
            if kind(0) != Call::Close || chance(6) {
                self.call(thread, kind);
            }
        }
    }

    /// Takes out what is left, so that a lost item shows.
    fn drain(&self) {
        while !self.reservations.borrow().is_empty() {
            self.call(0, Call::Finish);
        }
        while matches!(self.call(0, |_| Call::Pop), Reply::Item(_)) {}
    }

    pub fn conclude(&self) {
        self.drain();
        self.history.assert_linearizable(self.specimen.model.clone());
    }
}

/// Some calls alone, which fill the container and take its counters across their wrap, and then
/// many at once.
fn play(session: &Session<'_>) {
    let mut prelude = session.kinds(0);
    prelude.retain(|kind| kind(0) != Call::Close);
    session.improvise(0, &prelude, random(0..12));
    add_noise(Noise { spurious_wakes: chance(2), clock_jumps: chance(2) });
    let player = |thread| move || session.improvise(thread, &session.kinds(thread), random(2..8));
    drop(Vec::from_iter((0..THREADS).map(|thread| spawn(player(thread)))));
}

fn check(make: Maker) {
    explore(HISTORIES, || {
        allow_early_loads();
        make(&|specimen| {
            let session = Session::new(specimen);
            play(&session);
            session.conclude();
        });
    });
}

macro_rules! histories_of {
    ($($subject:ident)*) => {$(
        #[test]
        fn $subject() {
            check(subjects::$subject);
        }
    )*};
}

histories_of!(static_ring static_array_queue static_priority_queue static_delay_queue static_deque dual_stack dual_queue);
#[cfg(feature = "alloc")]
histories_of!(
    heap_ring stamped_ring segment_queue bounded_segment_queue growing_deque
    array_queue fair_array_queue lock_free_queue linked_queue priority_queue linked_deque
);

#[test]
fn the_check_refuses_a_queue_that_looks_and_pops_in_two_steps() {
    let is_caught = Cell::new(false);
    let racy = || {
        subjects::static_ring(&|honest| {
            let subject = |call| {
                let was_empty = honest.subject.call(Call::Len) == Reply::Count(0);
                step();
                match honest.subject.call(call) {
                    Reply::Item(_) if was_empty => Reply::Empty,
                    reply => reply,
                }
            };
            let (model, calls) = (honest.model.clone(), honest.calls.clone());
            let session =
                Session::new(Specimen { subject: &subject, model, calls, owner_calls: Vec::new() });
            play(&session);
            session.drain();
            is_caught.set(!session.history.is_linearizable(honest.model.clone()));
        });
    };
    assert!((1..1000).any(|seed| simulate(seed, racy).is_ok() && is_caught.get()));
}
