//! Every call of every static queue.

use std::cell::Cell;

use corepool::platform::Instant;
use corepool::queue::{
    BlockingQueue, Delayed, StaticArrayQueue, StaticDelayQueue, StaticFairSynchronousQueue,
    StaticPriorityQueue, StaticSynchronousQueue,
};
use corepool::wait::{Wait, WaitSet};

use super::ms;
use crate::world::{
    HIGH, LOW, LOWEST, Preemption, Rtos, Thread, chance, each_preemption, now, pick, random,
    settle, spawn_at,
};

const SITUATIONS: u64 = 300;

/// An item that a delay queue takes to be due at once.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Item;

impl Delayed for Item {
    type Deadline = Instant;

    fn deadline(&self) -> Instant {
        Instant::ZERO
    }
}

trait Queue: BlockingQueue<Item = Item, Platform = Rtos> {}

impl<Q: BlockingQueue<Item = Item, Platform = Rtos>> Queue for Q {}

/// Makes each call that a queue has, and counts the items that go in and come out.
struct Counted<Q> {
    queue: Q,
    balance: Cell<isize>,
}

impl<Q: Queue> Counted<Q> {
    const CALLS: u64 = 8;
    const OFFER: u64 = 0;
    const PUT: u64 = 1;
    const POLL: u64 = 3;
    const TAKE: u64 = 4;

    fn new(queue: Q) -> Self {
        Self { queue, balance: Cell::new(0) }
    }

    /// Returns whether an item has moved. A timed call waits for `timeout` milliseconds.
    fn call(&self, call: u64, timeout: u64) -> bool {
        let queue = &self.queue;
        let change = match call {
            0 => isize::from(queue.offer(Item).is_ok()),
            1 => isize::from(queue.put(Item).is_ok()),
            2 => isize::from(queue.offer_timeout(Item, ms(timeout)).is_ok()),
            3 => -isize::from(queue.poll().is_ok()),
            4 => -isize::from(queue.take().is_ok()),
            5 => -isize::from(queue.poll_timeout(ms(timeout)).is_ok()),
            6 => (queue.len(), 0).1,
            _ => (queue.close(), 0).1,
        };
        self.balance.update(|balance| balance + change);
        change != 0
    }

    fn sleeper(&self, priority: u8, call: u64) -> Thread<'_, bool> {
        spawn_at(priority, move || self.call(call, 10))
    }

    fn assert_balanced(&self) {
        settle();
        assert_eq!(self.balance.get(), self.queue.len() as isize, "an item was lost or copied");
    }
}

/// A thread of high priority waits to take or to put. It must be served by the next call of the other
/// kind, or else time out on time. With `has_rivals`, less urgent threads wait for the same.
fn sweep<Q: Queue>(make: impl Fn() -> Q, takes: bool, has_rivals: bool) {
    each_preemption(SITUATIONS, |preemption| {
        let counted = Counted::new(make());
        let (waits, serves) = match takes {
            true => (Counted::<Q>::TAKE, Counted::<Q>::OFFER),
            false => (Counted::<Q>::PUT, Counted::<Q>::POLL),
        };
        while !takes && counted.call(Counted::<Q>::OFFER, 0) {}
        let rival =
            || (has_rivals && chance(2)).then(|| counted.sleeper(pick(&[LOWEST, LOW + 1]), waits));
        let is_timed = chance(2);
        let (before, urgent, after) =
            (rival(), counted.sleeper(HIGH, waits + u64::from(is_timed)), rival());

        let call = random(0..Counted::<Q>::CALLS);
        let check = || {
            if is_timed {
                Preemption::after(ms(10));
            } else {
                counted.call(serves, 0);
                settle();
                // A hand-off queue serves its producers in its own order, so the victim may be first.
                if !takes && counted.queue.capacity() == Some(0) {
                    counted.call(serves, 0);
                    settle();
                }
            }
            assert!(urgent.is_finished(), "call {call} has delayed a more urgent thread");
        };
        preemption.run(LOW, || _ = counted.call(call, 1), check, || counted.queue.close());
        drop((before, urgent, after));
        counted.assert_balanced();
    });
}

/// The producer is the least urgent thread, so each consumer that it wakes preempts it.
fn the_most_urgent_consumer_wins<Q: Queue>(make: impl Fn() -> Q) {
    each_preemption(24, |_| {
        let counted = Counted::new(make());
        let first = random(0..3) as u8;
        let stride = pick(&[1, 2]);
        let consumers = [0, 1, 2].map(|turn| {
            let rank = (first + turn * stride) % 3;
            (rank, counted.sleeper(LOW + rank, Counted::<Q>::TAKE))
        });
        for served in (0..3).rev() {
            assert!(counted.sleeper(LOWEST, Counted::<Q>::OFFER).join());
            for (rank, consumer) in &consumers {
                assert_eq!(consumer.is_finished(), *rank >= served);
            }
        }
    });
}

macro_rules! sweep_each {
    ($($test:ident: $queue:ty,)*) => {$(
        #[test]
        fn $test() {
            sweep(<$queue>::new, true, true);
            sweep(<$queue>::new, false, true);
            the_most_urgent_consumer_wins(<$queue>::new);
        }
    )*};
}

sweep_each! {
    array_queue_of_one: StaticArrayQueue<Item, Rtos, 1, 4>,
    array_queue: StaticArrayQueue<Item, Rtos, 3, 4>,
    priority_queue: StaticPriorityQueue<Item, Rtos, 2, 4>,
    delay_queue: StaticDelayQueue<Item, Rtos, 1, 4>,
}

#[test]
fn hand_off_queues() {
    let (unfair, fair) = (
        StaticSynchronousQueue::<Item, Rtos, 4>::new,
        StaticFairSynchronousQueue::<Item, Rtos, 4>::new,
    );
    sweep(unfair, true, true);
    sweep(unfair, false, false);
    the_most_urgent_consumer_wins(unfair);
    sweep(fair, true, false);
    sweep(fair, false, false);
}

/// No consumer of low priority may keep the alarm to itself.
#[test]
fn a_delayed_item_comes_out_on_time() {
    each_preemption(SITUATIONS, |preemption| {
        let counted = Counted::new(StaticDelayQueue::<Item, Rtos, 4, 3>::new());
        let (queue, is_early) = (&counted.queue, chance(2));
        let rival = spawn_at(LOWEST, || _ = queue.take());
        queue.offer_after(Item, ms(if is_early { 5 } else { 50 })).unwrap();
        let urgent = spawn_at(HIGH, || _ = queue.take());
        let (call, due) = (random(0..4), Instant::from_nanos(5_000_000));
        let victim = || match call {
            0 => _ = queue.offer_after(Item, ms(3)),
            1 => _ = queue.offer_after(Item, ms(8)),
            2 => _ = queue.poll_timeout(ms(1)),
            _ => _ = queue.poll(),
        };
        let check = || {
            if !is_early {
                queue.offer_after(Item, due).unwrap();
                settle();
            }
            Preemption::after(due.saturating_duration_since(now()));
            assert!(urgent.is_finished());
        };
        preemption.run(LOW, victim, check, || queue.close());
        rival.join();
    });
}

/// Whoever a preempted `wake_all` has woken wakes the others, and so does the next notifier.
#[test]
fn a_wait_set() {
    each_preemption(20, |preemption| {
        let (set, is_open) = (WaitSet::<Rtos, 3>::new(), Cell::new(false));
        let open = || {
            is_open.set(true);
            set.wake_all();
        };
        let wait = || set.wait_until(&Wait::forever(), || is_open.get()).unwrap();
        let (first, _rival, last) =
            (spawn_at(HIGH, wait), spawn_at(LOWEST, wait), spawn_at(HIGH, wait));
        let check = || {
            assert_eq!(first.is_finished(), last.is_finished());
            open();
            settle();
            assert!(first.is_finished() && last.is_finished());
        };
        preemption.run(LOW, open, check, || ());
    });
}
