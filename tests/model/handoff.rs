//! The dual stack and queue, the hand-off queue in both orders, and the exchanger.

use std::fmt::Debug;
use std::sync::Arc;
use std::time::Duration;

use corepool::lockfree::{Dual, Fairness, Refusal};
use corepool::queue::{PutError, SynchronousQueue, TakeError};
use corepool::raw::Exchanger;
use loom::thread::{self, JoinHandle};

use crate::support::{Flag, Model, explore};

type Queue = Arc<SynchronousQueue<u32, Model, 1>>;
type Waiters = Arc<Dual<u32, Fairness, 1>>;

const BRIEF: Duration = Duration::from_secs(1);

fn explore_queues<T: Ord + Clone + Debug + Send + 'static>(
    preemptions: usize,
    expected: &[T],
    scenario: fn(Queue) -> T,
) {
    for make in [SynchronousQueue::new, SynchronousQueue::fair] {
        explore(preemptions, expected.to_vec(), move || scenario(Arc::new(make())));
    }
}

fn explore_duals<T: Ord + Clone + Debug + Send + 'static>(
    preemptions: usize,
    expected: &[T],
    scenario: fn(Waiters) -> T,
) {
    for order in [Fairness::Unfair, Fairness::Fair] {
        explore(preemptions, expected.to_vec(), move || {
            scenario(Arc::new(Dual::with_order(order)))
        });
    }
}

fn spawn<S: 'static, R: 'static>(shared: &Arc<S>, work: fn(&S) -> R) -> JoinHandle<R> {
    let shared = Arc::clone(shared);
    thread::spawn(move || work(&shared))
}

#[test]
fn two_items_pass_through_reused_slots() {
    explore_queues(1, &[[1, 2]], |queue| {
        let producer = spawn(&queue, |queue| [1, 2].map(|item| queue.put(item).unwrap()));
        let taken = [queue.take().unwrap(), queue.take().unwrap()];
        producer.join().unwrap();
        taken
    });
}

#[test]
fn a_timeout_and_a_match_have_one_winner() {
    explore_queues(2, &[true, false], |queue| {
        let producer = spawn(&queue, |queue| queue.offer_timeout(1, BRIEF));
        match (queue.poll_timeout(BRIEF), producer.join().unwrap()) {
            (Ok(1), Ok(())) => true,
            (Err(TakeError::TimedOut), Err(PutError::TimedOut(1))) => false,
            disagreement => panic!("{disagreement:?}"),
        }
    });
}

#[test]
fn close_and_a_match_have_one_winner_and_nobody_sleeps_on() {
    explore_queues(1, &[true, false], |queue| {
        let producer = spawn(&queue, |queue| queue.put(1));
        let consumer = spawn(&queue, |queue| queue.take());
        queue.close();
        match (consumer.join().unwrap(), producer.join().unwrap()) {
            (Ok(1), Ok(())) => true,
            (Err(TakeError::Closed), Err(PutError::Closed(1))) => false,
            disagreement => panic!("{disagreement:?}"),
        }
    });
}

#[test]
fn two_givers_race_for_one_taker() {
    explore_duals(3, &[1, 2], |dual| {
        let taker = dual.take();
        let rival = spawn(&dual, |dual| dual.offer(2));
        let offers = [dual.offer(1), rival.join().unwrap()];
        let winner = taker.finish().unwrap();
        let expected =
            [1, 2].map(|n| if n == winner { Ok(()) } else { Err((Refusal::NoPartner, n)) });
        assert_eq!(offers, expected);
        winner
    });
}

#[test]
fn a_sweep_loses_no_waiter_while_its_neighbours_are_matched() {
    explore_duals(3, &[[1, 3, 4]], |dual| {
        let [first, dead, last] = [1, 2, 3].map(|item| dual.put(item));
        assert_eq!(dead.finish(), Err((Refusal::NoPartner, 2)));
        let taker = spawn(&dual, |dual| [dual.poll().unwrap(), dual.poll().unwrap()]);
        dual.waiters();
        let late = dual.put(4);
        let [one, two] = taker.join().unwrap();
        let mut taken = [one, two, dual.poll().unwrap()];
        assert_eq!([first, last, late].map(|giver| giver.finish()), [Ok(()); 3]);
        taken.sort_unstable();
        taken
    });
}

/// Makes a caller look for its partner once before it withdraws.
fn once() -> impl FnMut() -> bool {
    let mut is_first = true;
    move || std::mem::take(&mut is_first)
}

/// Offers `item`, and then posts it. Returns it if nobody took it.
fn give(exchanger: &Exchanger<u32>, item: u32) -> Option<u32> {
    let mut item = Some(item);
    let is_taken = exchanger.offer(&mut item) || exchanger.put(&mut item, once());
    assert_eq!(is_taken, item.is_none());
    item
}

fn receive(exchanger: &Exchanger<u32>) -> Option<u32> {
    exchanger.poll().or_else(|| exchanger.take(once()))
}

/// Checks that each of the items 1 and 2 has one owner, and returns how many changed hands.
fn count_matches(kept: [Option<u32>; 2], taken: [Option<u32>; 2]) -> usize {
    let mut items = Vec::from_iter(kept.into_iter().chain(taken).flatten());
    items.sort_unstable();
    assert_eq!(items, [1, 2]);
    taken.iter().flatten().count()
}

#[test]
fn each_thread_reuses_the_others_slot_in_the_exchanger() {
    explore(3, 0..=2, || {
        let exchanger = Arc::new(Exchanger::new());
        let other = spawn(&exchanger, |it| (give(it, 1), receive(it)));
        let (taken, kept) = (receive(&exchanger), give(&exchanger, 2));
        let (other_kept, other_taken) = other.join().unwrap();
        count_matches([kept, other_kept], [taken, other_taken])
    });
}

#[test]
fn two_givers_share_the_exchanger() {
    explore(1, 0..=1, || {
        let exchanger = Arc::new(Exchanger::new());
        let rival = spawn(&exchanger, |it| give(it, 1));
        let taker = spawn(&exchanger, receive);
        let kept = [give(&exchanger, 2), rival.join().unwrap()];
        count_matches(kept, [taker.join().unwrap(), None])
    });
}

#[test]
fn a_giver_in_the_exchanger_sees_what_its_taker_did_before() {
    explore(3, [true, false], || {
        let shared = Arc::new((Exchanger::new(), Flag::default()));
        let taker = spawn(&shared, |(exchanger, flag)| {
            flag.raise();
            receive(exchanger)
        });
        let is_matched = give(&shared.0, 1).is_none();
        assert!(!is_matched || shared.1.is_raised());
        assert_eq!(taker.join().unwrap().is_some(), is_matched);
        is_matched
    });
}
