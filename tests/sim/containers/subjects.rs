//! Each container behind one interface, with its model and the calls that it takes.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::time::Duration;

use corepool::lockfree::deque::StaticDeque;
use corepool::lockfree::{Container, Dual, Fairness, PopError, PushError, Refusal, StaticRing};
use corepool::platform::Instant;
use corepool::queue::{
    BlockingQueue, PutError, StaticArrayQueue, StaticDelayQueue, StaticPriorityQueue, TakeError,
};

use super::history::{Call, Reply};
use super::models::{Exchange, Line, Model};
use crate::world::{Signal, Sim, yield_now};

/// The capacity of every bounded subject. It is no power of two.
pub const CAPACITY: usize = 3;
const TIMEOUT: Duration = Duration::from_millis(4);

/// Makes a call from a fresh item.
pub type Kind = fn(u32) -> Call;

pub trait Subject {
    fn call(&self, call: Call) -> Reply;
}

impl<F: Fn(Call) -> Reply> Subject for F {
    fn call(&self, call: Call) -> Reply {
        self(call)
    }
}

/// A new, empty container.
pub struct Specimen<'a> {
    pub subject: &'a dyn Subject,
    pub model: Model,
    /// What any thread may call.
    pub calls: Vec<Kind>,
    /// What only thread 0 may call.
    pub owner_calls: Vec<Kind>,
}

/// Lends a specimen to a test.
pub type Maker = fn(&dyn Fn(Specimen<'_>));

const BASIC_CALLS: [Kind; 4] = [Call::Push, |_| Call::Pop, |_| Call::Len, |_| Call::Close];

fn line(capacity: Option<usize>, calls_hold_slots: bool) -> Line {
    Line { capacity, calls_hold_slots, ..Line::default() }
}

fn lend(test: &dyn Fn(Specimen<'_>), subject: impl Subject, line: Line, more_calls: &[Kind]) {
    let calls = [&BASIC_CALLS, more_calls].concat();
    test(Specimen { subject: &subject, model: Model::Line(line), calls, owner_calls: Vec::new() });
}

/// A caller that needs an answer, and so tries again while the container is `Busy`.
fn container(container: impl Container<Item = u32>) -> impl Subject {
    move |call| loop {
        match attempt(&container, call) {
            Some(reply) => return reply,
            None => yield_now(),
        }
    }
}

fn attempt(container: &impl Container<Item = u32>, call: Call) -> Option<Reply> {
    let pushed = |outcome| match outcome {
        Ok(reply) => Some(reply),
        Err(PushError::Full(())) => Some(Reply::Full),
        Err(PushError::Closed(())) => Some(Reply::Closed),
        Err(PushError::Busy(())) => None,
    };
    let popped = |outcome| match outcome {
        Ok(reply) => Some(reply),
        Err(PopError::Empty) => Some(Reply::Empty),
        Err(PopError::Closed) => Some(Reply::Closed),
        Err(PopError::Busy) => None,
    };
    match call {
        Call::Push(item) => pushed(
            (container.push(item).map(|()| Reply::Done))
                .map_err(|refusal| refusal.map(|returned| assert_eq!(returned, item))),
        ),
        Call::Pop => popped(container.pop().map(Reply::Item)),
        #[cfg(feature = "alloc")]
        Call::PushTwo(item) => {
            let mut items = [item, item + 1].into();
            pushed(container.push_some(&mut items).map(|()| Reply::Count(2 - items.len())))
        }
        #[cfg(feature = "alloc")]
        Call::PopTwo => {
            let mut items = Vec::new();
            popped(container.pop_some(&mut items, 2).map(|()| match items[..] {
                [item] => Reply::Item(item),
                [first, second] => Reply::Items(first, second),
                _ => panic!("a batch of one or two held {items:?}"),
            }))
        }
        Call::Purge => container.purge(&|item| item.is_multiple_of(3)).ok().map(Reply::Count),
        Call::Len => Some(Reply::Count(container.len())),
        Call::Close => {
            container.close();
            Some(Reply::Done)
        }
        _ => unreachable!("{call:?}"),
    }
}

fn put_reply(outcome: Result<(), PutError<u32>>) -> Reply {
    match outcome {
        Ok(()) => Reply::Done,
        Err(PutError::Full(_) | PutError::TimedOut(_)) => Reply::Full,
        Err(PutError::Closed(_)) => Reply::Closed,
        Err(other) => panic!("{other}"),
    }
}

fn take_reply(outcome: Result<u32, TakeError>) -> Reply {
    match outcome {
        Ok(item) => Reply::Item(item),
        Err(TakeError::Empty | TakeError::TimedOut) => Reply::Empty,
        Err(TakeError::Closed) => Reply::Closed,
        Err(other) => panic!("{other}"),
    }
}

fn call_queue(queue: &impl BlockingQueue<Item = u32>, call: Call) -> Reply {
    match call {
        Call::Push(item) => put_reply(queue.offer(item)),
        Call::TimedPush(item) => put_reply(queue.offer_timeout(item, TIMEOUT)),
        Call::Pop => take_reply(queue.poll()),
        Call::TimedPop => take_reply(queue.poll_timeout(TIMEOUT)),
        Call::Len => Reply::Count(queue.len()),
        Call::Close => {
            queue.close();
            Reply::Done
        }
        _ => unreachable!("{call:?}"),
    }
}

const TIMED_CALLS: [Kind; 2] = [Call::TimedPush, |_| Call::TimedPop];

fn lend_queue(test: &dyn Fn(Specimen<'_>), queue: impl BlockingQueue<Item = u32>, line: Line) {
    lend(test, |call| call_queue(&queue, call), line, &TIMED_CALLS);
}

pub fn static_ring(test: &dyn Fn(Specimen<'_>)) {
    lend(test, container(StaticRing::<_, CAPACITY>::near_wrap()), line(Some(CAPACITY), true), &[]);
}

pub fn static_array_queue(test: &dyn Fn(Specimen<'_>)) {
    lend_queue(test, StaticArrayQueue::<_, Sim, CAPACITY, 4>::new(), line(Some(CAPACITY), true));
}

pub fn static_priority_queue(test: &dyn Fn(Specimen<'_>)) {
    let line = Line { is_sorted: true, ..line(Some(CAPACITY), false) };
    lend_queue(test, StaticPriorityQueue::<_, Sim, CAPACITY, 4>::new(), line);
}

/// Every item is due at once, and ties go in arrival order.
pub fn static_delay_queue(test: &dyn Fn(Specimen<'_>)) {
    let queue = StaticDelayQueue::<u32, Sim, CAPACITY, 4>::new();
    let due = Instant::ZERO;
    let subject = |call| match call {
        Call::Push(item) => put_reply(queue.offer_after(item, due)),
        Call::TimedPush(item) => put_reply(queue.offer_after_timeout(item, due, TIMEOUT)),
        Call::Pop => take_reply(queue.poll()),
        Call::TimedPop => take_reply(queue.poll_timeout(TIMEOUT)),
        Call::Len => Reply::Count(queue.len()),
        _ => {
            queue.close();
            Reply::Done
        }
    };
    lend(test, subject, line(Some(CAPACITY), false), &TIMED_CALLS);
}

fn lend_deque(test: &dyn Fn(Specimen<'_>), subject: impl Subject, line: Line) {
    test(Specimen {
        subject: &subject,
        model: Model::Line(line),
        calls: vec![|_| Call::Pop],
        owner_calls: vec![Call::Push, |_| Call::PopBack],
    });
}

pub fn static_deque(test: &dyn Fn(Specimen<'_>)) {
    let deque = StaticDeque::<u32, 4>::starting_at(usize::MAX - 1);
    let owner = deque.owner().unwrap();
    let subject = |call| match call {
        Call::Push(item) => owner.push(item).map_or(Reply::Full, |()| Reply::Done),
        Call::PopBack => owner.pop().map_or(Reply::Empty, Reply::Item),
        _ => deque.thief().steal().map_or(Reply::Empty, Reply::Item),
    };
    lend_deque(test, subject, line(Some(4), true));
}

fn dual(test: &dyn Fn(Specimen<'_>), order: Fairness) {
    const SLOTS: usize = 3;
    let dual = &Dual::<u32, Fairness, SLOTS>::with_order(order);
    let refused = |refusal, alone| match refusal {
        Refusal::NoPartner => alone,
        Refusal::Closed => Reply::Closed,
        Refusal::TooManyWaiters => Reply::NoSlot,
    };
    let given = move |item, outcome, alone| match outcome {
        Ok(()) => Reply::Done,
        Err((refusal, returned)) => {
            assert_eq!(item, returned);
            refused(refusal, alone)
        }
    };
    let taken = move |outcome: Result<_, _>| {
        outcome.map_or_else(|refusal| refused(refusal, Reply::Empty), Reply::Item)
    };
    let finishers = RefCell::new(BTreeMap::<u32, (Signal, Box<dyn FnOnce() -> Reply>)>::new());
    let keep = |ticket, finisher| {
        // Any thread may finish the reservation, so it is sent as a program would send it.
        let sent = Signal::new();
        sent.release();
        finishers.borrow_mut().insert(ticket, (sent, finisher));
        Reply::Done
    };
    let subject = |call| match call {
        Call::Push(item) => given(item, dual.offer(item), Reply::Full),
        Call::Pop => taken(dual.poll()),
        Call::Put(item) => {
            let mut reservation = dual.put(item);
            reservation.listen(());
            keep(item, Box::new(move || given(item, reservation.finish(), Reply::Empty)))
        }
        Call::Take(ticket) => {
            let mut reservation = dual.take();
            if ticket.is_multiple_of(4) {
                reservation.listen(());
            }
            keep(ticket, Box::new(move || taken(reservation.finish())))
        }
        Call::Finish(ticket) => {
            let (sent, finisher) = finishers.borrow_mut().remove(&ticket).expect("it is open");
            sent.acquire();
            finisher()
        }
        _ => {
            dual.close();
            Reply::Done
        }
    };
    let slots = if cfg!(feature = "alloc") { usize::MAX } else { SLOTS };
    let model = Exchange { is_fair: dual.is_fair(), slots, ..Exchange::default() };
    test(Specimen {
        subject: &subject,
        model: Model::Exchange(model),
        calls: vec![Call::Push, |_| Call::Pop, Call::Put, Call::Take, Call::Finish, |_| {
            Call::Close
        }],
        owner_calls: Vec::new(),
    });
}

pub fn dual_stack(test: &dyn Fn(Specimen<'_>)) {
    dual(test, Fairness::Unfair);
}

pub fn dual_queue(test: &dyn Fn(Specimen<'_>)) {
    dual(test, Fairness::Fair);
}

#[cfg(feature = "alloc")]
pub use with_alloc::*;

#[cfg(feature = "alloc")]
mod with_alloc {
    use corepool::lockfree::deque::Owner;
    use corepool::lockfree::{HeapRing, SegmentQueue, StampedRing};
    use corepool::queue::{
        ArrayBlockingQueue, LinkedBlockingDeque, LinkedBlockingQueue, LockFreeBlockingQueue,
        PriorityBlockingQueue,
    };

    use super::*;

    const BULK_CALLS: [Kind; 3] = [Call::PushTwo, |_| Call::PopTwo, |_| Call::Purge];
    const BOUND: Option<usize> = Some(CAPACITY);

    pub fn heap_ring(test: &dyn Fn(Specimen<'_>)) {
        lend(
            test,
            container(HeapRing::near_wrap(CAPACITY).unwrap()),
            line(BOUND, true),
            &BULK_CALLS,
        );
    }

    pub fn stamped_ring(test: &dyn Fn(Specimen<'_>)) {
        let ring = StampedRing::near_wrap(CAPACITY).unwrap();
        lend(test, container(ring), line(BOUND, false), &BULK_CALLS);
    }

    pub fn segment_queue(test: &dyn Fn(Specimen<'_>)) {
        let queue = SegmentQueue::near_wrap(None, 4).unwrap();
        lend(test, container(queue), line(None, false), &BULK_CALLS);
    }

    pub fn bounded_segment_queue(test: &dyn Fn(Specimen<'_>)) {
        let queue = SegmentQueue::near_wrap(BOUND, 4).unwrap();
        lend(test, container(queue), line(BOUND, false), &BULK_CALLS);
    }

    pub fn growing_deque(test: &dyn Fn(Specimen<'_>)) {
        let owner = Owner::starting_at(usize::MAX - 1);
        let thief = owner.thief();
        let subject = |call| match call {
            Call::Push(item) => {
                owner.push(item);
                Reply::Done
            }
            Call::PopBack => owner.pop().map_or(Reply::Empty, Reply::Item),
            _ => thief.steal().map_or(Reply::Empty, Reply::Item),
        };
        lend_deque(test, subject, line(None, false));
    }

    pub fn array_queue(test: &dyn Fn(Specimen<'_>)) {
        lend_queue(test, ArrayBlockingQueue::<_, Sim>::new(CAPACITY).unwrap(), line(BOUND, false));
    }

    pub fn fair_array_queue(test: &dyn Fn(Specimen<'_>)) {
        let line = Line { is_fair: true, ..line(BOUND, false) };
        lend_queue(test, ArrayBlockingQueue::<_, Sim>::fair(CAPACITY).unwrap(), line);
    }

    pub fn lock_free_queue(test: &dyn Fn(Specimen<'_>)) {
        lend_queue(
            test,
            LockFreeBlockingQueue::<_, Sim>::new(CAPACITY).unwrap(),
            line(BOUND, true),
        );
    }

    pub fn linked_queue(test: &dyn Fn(Specimen<'_>)) {
        let queue = LinkedBlockingQueue::<_, Sim>::bounded(CAPACITY).unwrap();
        lend_queue(test, queue, line(BOUND, false));
    }

    pub fn priority_queue(test: &dyn Fn(Specimen<'_>)) {
        let line = Line { is_sorted: true, ..line(None, false) };
        lend_queue(test, PriorityBlockingQueue::<_, Sim>::new(), line);
    }

    pub fn linked_deque(test: &dyn Fn(Specimen<'_>)) {
        let deque = LinkedBlockingDeque::<_, Sim>::bounded(CAPACITY).unwrap();
        let subject = |call| match call {
            Call::PushFront(item) => put_reply(deque.offer_first(item)),
            Call::PopBack => take_reply(deque.poll_last()),
            _ => call_queue(&deque, call),
        };
        let calls = [TIMED_CALLS, [Call::PushFront, |_| Call::PopBack]].concat();
        lend(test, subject, line(BOUND, false), &calls);
    }
}
