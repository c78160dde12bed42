//! `put_async` and `take_async`.

use corepool::queue::StaticArrayQueue;

use super::{finish, poll, try_briefly};
use crate::world::{Sim, chance, each_stall, explore, spawn};

#[test]
fn futures_that_give_up_and_threads_pass_each_item_once() {
    explore(5000, || {
        // A future that is dropped while it is being woken holds its slot a little longer.
        let queue = &StaticArrayQueue::<u32, Sim, 1, 6>::new();
        let produce = |item| {
            let sent = try_briefly(&mut queue.put_async(item));
            let put = || if chance(2) { queue.put(item) } else { finish(queue.put_async(item)) };
            sent.unwrap_or_else(put).unwrap();
        };
        let consume = || {
            let take = || if chance(2) { queue.take() } else { finish(queue.take_async()) };
            let taken = try_briefly(&mut queue.take_async());
            taken.unwrap_or_else(take).unwrap()
        };
        let _producers = [[1, 2], [3, 4]].map(|items| spawn(move || items.map(produce)));
        let consumers = [(); 2].map(|()| spawn(move || [consume(), consume()]));
        let mut all = consumers.map(|consumer| consumer.join()).concat();
        all.sort_unstable();
        assert_eq!(all, [1, 2, 3, 4]);
    });
}

#[test]
fn a_take_is_dropped_at_each_step_of_an_offer() {
    each_stall(20, |stall| {
        let queue = &StaticArrayQueue::<u32, Sim, 1, 2>::new();
        let [mut first, mut second] = [(); 2].map(|()| queue.take_async());
        assert!(poll(&mut first).is_err());
        let is_woken = poll(&mut second).unwrap_err();
        stall.assert_prompt(|| queue.offer(1).unwrap(), || drop(first), || ());
        assert!(is_woken());
        assert_eq!(finish(second), Ok(1));
    });
}

#[cfg(not(feature = "alloc"))]
#[test]
fn a_future_that_finds_no_slot_says_so() {
    use corepool::queue::{PutError, TakeError};

    explore(1, || {
        let queue = StaticArrayQueue::<u32, Sim, 1, 1, 0>::new();
        let mut first = queue.take_async();
        assert!(poll(&mut first).is_err());
        assert_eq!(finish(queue.take_async()), Err(TakeError::TooManyWaiters));
        assert_eq!(finish(queue.put_async(1)), Ok(()));
        assert_eq!(finish(queue.put_async(2)), Err(PutError::TooManyWaiters(2)));
    });
}
