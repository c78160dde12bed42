//! Two harts hand numbers to two others, through each kind of synchronous queue.

use corepool::lockfree::Order;
use corepool::pool::StaticPool;
use corepool::queue::{StaticFairSynchronousQueue, StaticSynchronousQueue, SynchronousQueue};
use semihosting::println;

use crate::port::{Chip, HARTS, Harts};

const ITEMS: u32 = 1_000;

static POOL: StaticPool<Chip, Harts, 3, 3, 16, 6> = StaticPool::new(Harts);
static UNFAIR: StaticSynchronousQueue<u32, Chip, HARTS> = StaticSynchronousQueue::new();
static FAIR: StaticFairSynchronousQueue<u32, Chip, HARTS> = StaticFairSynchronousQueue::new();

pub fn check() {
    pass_through(&UNFAIR);
    pass_through(&FAIR);
    POOL.close();
    println!("hand-off: {ITEMS} items through each of the unfair and the fair queue");
}

fn pass_through<O: Order + Sync>(queue: &'static SynchronousQueue<u32, Chip, HARTS, O>) {
    assert!(queue.offer(0).is_err(), "nobody waits yet");
    let consume = || queue.iter().fold((0, 0), |(count, sum), item| (count + 1, sum + item));
    let consumers = [(); 2].map(|()| POOL.submit(consume).unwrap());

    let odd = POOL.submit(|| queue.put_all((1..=ITEMS).step_by(2)).is_ok()).unwrap();
    queue.put_all((2..=ITEMS).step_by(2)).unwrap();
    assert!(odd.join().unwrap());
    queue.close();

    let [first, second] = consumers.map(|consumer| consumer.join().unwrap());
    assert_eq!((first.0 + second.0, first.1 + second.1), (ITEMS, ITEMS * (ITEMS + 1) / 2));
}
