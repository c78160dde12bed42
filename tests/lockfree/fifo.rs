//! Random calls on each container against a `VecDeque`, with counters that wrap on the way.

use std::collections::VecDeque;

use corepool::lockfree::{
    Container, HeapRing, PopError, PushError, SegmentQueue, StampedRing, StaticRing,
};

const CAPACITIES: [usize; 8] = [1, 2, 3, 4, 7, 8, 100, 700];

fn acts_like_a_deque(container: &impl Container<Item = u32>, can_purge: bool, seed: u64) {
    let mut random = fastrand::Rng::with_seed(seed);
    let capacity = container.capacity().unwrap_or(usize::MAX);
    let mut model = VecDeque::new();
    for step in (if cfg!(miri) { 1800 } else { 0 })..2000 {
        let is_closed = step >= 1900;
        if is_closed {
            container.close();
        }
        let refusal = match (is_closed, model.len() == capacity) {
            (true, _) => Err(PushError::Closed(())),
            (_, true) => Err(PushError::Full(())),
            _ => Ok(()),
        };
        let lack = if is_closed { PopError::Closed } else { PopError::Empty };
        match random.u8(..20) {
            0..7 => {
                assert_eq!(container.push(step).map_err(|error| error.map(drop)), refusal);
                model.extend(refusal.map(|()| step));
            }
            7..13 => assert_eq!(container.pop(), model.pop_front().ok_or(lack)),
            13..16 => {
                let batch = Vec::from_iter((0..random.usize(1..90)).map(|_| random.u32(..)));
                let mut rest = VecDeque::from(batch.clone());
                assert_eq!(container.push_some(&mut rest), refusal);
                let (moved, left) = batch.split_at(batch.len() - rest.len());
                assert!(rest == left && moved.is_empty() == refusal.is_err());
                model.extend(moved);
            }
            16..19 => {
                let (mut batch, limit) = (Vec::new(), random.usize(1..70));
                let outcome = container.pop_some(&mut batch, limit);
                assert_eq!(outcome, model.front().map(drop).ok_or(lack));
                assert!(batch.len() <= limit && batch.is_empty() == outcome.is_err());
                assert!(model.drain(..batch.len()).eq(batch));
            }
            _ => {
                let (before, divisor) = (model.len(), random.u32(1..9));
                model.retain(|item| !can_purge || item % divisor != 0);
                assert_eq!(container.purge(&|item| item % divisor == 0), Ok(before - model.len()));
            }
        }
        assert_eq!((container.len(), container.is_closed()), (model.len(), is_closed));
        assert!(model.len() <= capacity);
    }
}

#[test]
fn the_stamped_ring_acts_like_a_deque() {
    for (capacity, seed) in CAPACITIES.into_iter().zip(0..) {
        acts_like_a_deque(&StampedRing::near_wrap(capacity).unwrap(), true, seed);
    }
}

#[test]
fn the_lock_free_rings_act_like_a_deque() {
    for (capacity, seed) in CAPACITIES.into_iter().zip(10..) {
        acts_like_a_deque(&HeapRing::near_wrap(capacity).unwrap(), true, seed);
    }
    acts_like_a_deque(&StaticRing::<_, 1>::near_wrap(), false, 20);
    acts_like_a_deque(&StaticRing::<_, 6>::near_wrap(), false, 21);
}

#[test]
fn the_segment_queue_acts_like_a_deque() {
    for (capacity, seed) in CAPACITIES.map(Some).into_iter().chain([None]).zip(30..) {
        acts_like_a_deque(&SegmentQueue::near_wrap(capacity, 5).unwrap(), true, seed);
    }
}
