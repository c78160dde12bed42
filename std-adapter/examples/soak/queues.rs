//! Loads for the blocking queues. An item counts as run when a consumer gets it.

use std::collections::VecDeque;
use std::thread;
use std::time::Duration;

use corepool::queue::{StaticArrayQueue, StaticPriorityQueue, StaticSynchronousQueue};
use corepool_std::{
    ArrayBlockingQueue, BlockingQueue, DelayQueue, Delayed, LinkedBlockingDeque,
    LinkedBlockingQueue, LockFreeBlockingQueue, PriorityBlockingQueue, Std, SynchronousQueue,
};

use crate::ledger::Ticket;
use crate::{THREADS, Workload, in_parallel};

const EACH_SIDE: usize = THREADS / 2;
/// Short, so that timeouts race with wake-ups.
const BRIEF: Duration = Duration::from_micros(50);

/// A ticket, or the signal for one consumer to stop, which is the last in every order.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Item {
    Work(Ticket),
    Stop,
}

impl Delayed for Item {
    type Deadline = Duration;

    fn deadline(&self) -> Duration {
        match self {
            Self::Work(_) => BRIEF * fastrand::u32(..4),
            Self::Stop => BRIEF * 4,
        }
    }
}

fn put(queue: &impl BlockingQueue<Item = Item>, item: Item) {
    assert!(queue.put(item).is_ok(), "an open queue refused an item");
}

fn produce(queue: &impl BlockingQueue<Item = Item>, tickets: Vec<Ticket>) {
    let items = tickets.into_iter().map(|ticket| Item::Work(ticket.promised()));
    let mut items = VecDeque::from_iter(items);
    while let Some(item) = items.pop_front() {
        let tried = match fastrand::u8(..64) {
            0 => queue.put(item).map(|()| queue.offer_batch(&mut items)),
            1..16 => queue.offer(item),
            16..32 => queue.offer_timeout(item, BRIEF),
            _ => queue.put(item),
        };
        tried.unwrap_or_else(|refusal| put(queue, refusal.into_inner()));
    }
}

fn consume(queue: &impl BlockingQueue<Item = Item>) {
    let (mut items, mut stops) = (Vec::new(), 0);
    while stops == 0 {
        match fastrand::u8(..8) {
            0 => _ = queue.drain_to(&mut items, 10),
            1 => items.extend(queue.poll()),
            2 => items.extend(queue.poll_timeout(BRIEF)),
            _ => items.push(queue.take().unwrap()),
        }
        for item in items.drain(..) {
            match item {
                Item::Work(ticket) => _ = ticket.run(),
                Item::Stop => stops += 1,
            }
        }
    }
    (1..stops).for_each(|_| put(queue, Item::Stop));
}

fn stream<Q>(name: &str, items: usize, queue: Q) -> Workload
where
    Q: BlockingQueue<Item = Item> + Sync + 'static,
{
    Workload::new(name, items, move |tickets| {
        thread::scope(|scope| {
            for _ in 0..EACH_SIDE {
                scope.spawn(|| consume(&queue));
            }
            in_parallel(EACH_SIDE, tickets, |share| produce(&queue, share));
            (0..EACH_SIDE).for_each(|_| put(&queue, Item::Stop));
        });
        assert!(queue.is_empty());
    })
}

pub fn workloads() -> Vec<Workload> {
    vec![
        stream("array queue", 50_000, ArrayBlockingQueue::new(100).unwrap()),
        stream("array queue of one", 2_000, ArrayBlockingQueue::new(1).unwrap()),
        stream("fair array queue", 5_000, ArrayBlockingQueue::fair(100).unwrap()),
        stream("lock-free queue", 50_000, LockFreeBlockingQueue::new(100).unwrap()),
        stream("linked queue", 100_000, LinkedBlockingQueue::new()),
        stream("bounded linked queue", 50_000, LinkedBlockingQueue::bounded(300).unwrap()),
        stream("deque", 20_000, LinkedBlockingDeque::bounded(300).unwrap()),
        stream("priority queue", 20_000, PriorityBlockingQueue::new()),
        stream("delay queue", 20_000, DelayQueue::new()),
        stream("synchronous queue", 5_000, SynchronousQueue::new()),
        stream("fair synchronous queue", 5_000, SynchronousQueue::fair()),
        stream("static array queue", 20_000, StaticArrayQueue::<_, Std, 100, 4>::new()),
        stream("static priority queue", 10_000, StaticPriorityQueue::<_, Std, 100, 4>::new()),
        stream("static synchronous queue", 2_000, StaticSynchronousQueue::<_, Std, 4>::new()),
    ]
}
