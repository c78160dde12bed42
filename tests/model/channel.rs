//! The waits of the channels, and futures on a static queue. A lost wake-up shows as a deadlock.
//!
//! Where a model needs a wake-up for an item, a sender stays alive until the end. Disconnecting wakes
//! everyone, and would hide the loss.

use std::fmt::Debug;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, Waker};
use std::time::Duration;

use corepool::channel::{
    self, PipelineStage, Receiver, RecvError, Select, SendError, Sender, TrySendError,
};
use corepool::pool::{Rejection, Settings};
use corepool::queue::StaticArrayQueue;
use loom::thread;

use crate::pool::pool;
use crate::support::{Model, explore};
use crate::task::block_on;

type Ends = (Sender<u32, Model>, Receiver<u32, Model>);

fn open(capacity: Option<usize>) -> Ends {
    capacity.map_or_else(channel::unbounded, |capacity| channel::try_bounded(capacity).unwrap())
}

/// Explores `scenario` on a channel of each of `capacities`.
fn explore_each<T: Ord + Clone + Debug + Send + 'static>(
    preemptions: usize,
    capacities: &[Option<usize>],
    expected: &[T],
    scenario: fn(Ends) -> T,
) {
    for &capacity in capacities {
        explore(preemptions, expected.to_vec(), move || scenario(open(capacity)));
    }
}

const EVERY_FLAVOR: &[Option<usize>] = &[Some(0), Some(1), None];
const BOUNDED: &[Option<usize>] = &[Some(0), Some(1)];

fn poll_once<F: Future + Unpin>(future: &mut F) -> Poll<F::Output> {
    Pin::new(future).poll(&mut Context::from_waker(Waker::noop()))
}

#[test]
fn a_future_receives_from_a_thread_and_sees_the_end() {
    explore_each(2, EVERY_FLAVOR, &[(Ok(1), true)], |(sender, receiver)| {
        let producer = thread::spawn(move || (sender.send(1).unwrap(), sender).1);
        let item = block_on(receiver.recv_async()).map_err(drop);
        let sender = producer.join().unwrap();
        let closer = thread::spawn(|| drop(sender));
        let has_ended = block_on(receiver.recv_async()) == Err(RecvError);
        closer.join().unwrap();
        (item, has_ended)
    });
}

#[test]
fn a_future_sends_to_a_thread_and_to_a_future() {
    explore_each(1, BOUNDED, &[[1, 2]], |(sender, receiver)| {
        let consumer = thread::spawn(move || {
            ([receiver.recv().unwrap(), block_on(receiver.recv_async()).unwrap()], receiver)
        });
        [1, 2].into_iter().for_each(|item| block_on(sender.send_async(item)).unwrap());
        consumer.join().unwrap().0
    });
}

#[test]
fn a_receive_that_is_dropped_at_any_step_passes_its_wake_up_on() {
    explore_each(2, EVERY_FLAVOR, &[1], |(sender, receiver)| {
        let patient = receiver.clone();
        let mut hasty = receiver.recv_async();
        assert!(poll_once(&mut hasty).is_pending());
        let patient = thread::spawn(move || block_on(patient.recv_async()).unwrap());
        let producer = thread::spawn(move || (sender.send(1).unwrap(), sender));
        drop(hasty);
        let (item, _sender) = (patient.join().unwrap(), producer.join().unwrap());
        item
    });
}

#[test]
fn a_send_that_is_dropped_at_any_step_passes_its_wake_up_on() {
    explore_each(2, &[Some(1)], &[2], |(sender, receiver)| {
        sender.send(0).unwrap();
        let patient = sender.clone();
        let mut hasty = sender.send_async(1);
        assert!(poll_once(&mut hasty).is_pending());
        let patient = thread::spawn(move || block_on(patient.send_async(2)).unwrap());
        let consumer = thread::spawn(move || (receiver.recv().unwrap(), receiver).1);
        assert_eq!(hasty.cancel(), Some(1));
        patient.join().unwrap();
        consumer.join().unwrap().try_recv().unwrap()
    });
}

#[test]
fn a_cancelled_hand_off_ends_with_exactly_one_side() {
    explore_each(2, &[Some(0)], &[true, false], |(sender, receiver)| {
        let consumer = thread::spawn(move || block_on(receiver.recv_async()).ok());
        let mut send = sender.send_async(1);
        let _ = poll_once(&mut send);
        let kept = send.cancel();
        drop(sender);
        let received = consumer.join().unwrap();
        assert_eq!(kept.xor(received), Some(1));
        received.is_some()
    });
}

#[test]
fn a_promised_item_survives_its_future_and_the_last_sender() {
    explore_each(2, &[Some(0)], &[true, false], |(sender, receiver)| {
        let mut hasty = receiver.recv_async();
        assert!(poll_once(&mut hasty).is_pending());
        let producer = thread::spawn(move || sender.try_send(1).is_ok());
        drop(hasty);
        let received = receiver.recv().is_ok();
        assert_eq!(producer.join().unwrap(), received);
        received
    });
}

#[test]
fn the_last_receiver_fails_a_sender_or_drops_its_item() {
    for &capacity in EVERY_FLAVOR {
        explore(2, [true, false], move || {
            let (sender, receiver) = capacity.map_or_else(channel::unbounded::<_, Model>, |it| {
                channel::try_bounded(it).unwrap()
            });
            let item = Arc::new(());
            let sent = Arc::clone(&item);
            let mut receive = receiver.recv_async();
            assert!(poll_once(&mut receive).is_pending());
            let producer = thread::spawn(move || {
                (!matches!(sender.try_send(sent), Err(TrySendError::Disconnected(_))), sender)
            });
            drop(receive);
            drop(receiver);
            let (was_in_time, _sender) = producer.join().unwrap();
            assert_eq!(Arc::strong_count(&item), 1);
            was_in_time
        });
    }
}

#[test]
fn the_last_receiver_wakes_a_sending_future() {
    explore_each(2, BOUNDED, &[true], |(sender, receiver)| {
        let _ = sender.try_send(0);
        let consumer = thread::spawn(|| drop(receiver));
        let is_refused = block_on(sender.send_async(1)) == Err(SendError(1));
        consumer.join().unwrap();
        is_refused
    });
}

#[test]
fn a_select_wakes_for_either_channel_and_passes_the_other_wake_up_on() {
    explore_each(1, &[Some(1)], &[0, 1], |(sender, receiver)| {
        let ((other_sender, other), patient) = (open(Some(1)), receiver.clone());
        let producer = thread::spawn(move || {
            sender.send(1).unwrap();
            other_sender.send(2).unwrap();
            (sender, other_sender)
        });
        let patient = thread::spawn(move || block_on(patient.recv_async()).unwrap());
        let mut select = Select::with_seed(None);
        select.recv(&other);
        select.recv(&receiver);
        let index = select.ready();
        let (_item, _senders) = (patient.join().unwrap(), producer.join().unwrap());
        index
    });
}

#[test]
fn a_select_that_times_out_leaves_the_item_in_its_channel() {
    explore_each(1, EVERY_FLAVOR, &[true, false], |(sender, receiver)| {
        let producer = thread::spawn(move || (sender.send(1).unwrap(), sender));
        let mut select = Select::with_seed(None);
        select.recv(&receiver);
        let selected = select.select_timeout(Duration::from_secs(1)).ok();
        let is_selected = selected.is_some();
        assert_eq!(selected.map_or_else(|| receiver.recv(), |it| it.recv(&receiver)), Ok(1));
        producer.join().unwrap();
        is_selected
    });
}

#[test]
fn a_select_wakes_when_its_task_finishes() {
    explore(2, [7], || {
        let pool = pool(Settings::new(1, 1), Rejection::Abort, |_| true);
        let task = pool.submit(|| 7).unwrap();
        let mut select = Select::with_seed(None);
        select.finished(&task);
        select.ready();
        assert!(task.is_finished());
        task.join().unwrap()
    });
}

#[test]
fn a_stage_misses_no_event() {
    explore(1, [vec![2, 4]], || {
        let pool = pool(Settings::new(1, 1), Rejection::Abort, |_| true);
        let (sender, input) = open(None);
        let output = PipelineStage::ordered(&pool.handle(), 1).map(input, |item| item * 2);
        sender.send_all([1, 2]).unwrap();
        drop(sender);
        output.iter().map(Result::unwrap).collect::<Vec<_>>()
    });
}

#[test]
fn a_take_on_a_static_queue_that_is_dropped_passes_its_wake_up_on() {
    explore(2, [1], || {
        let queue = Arc::new(StaticArrayQueue::<u32, Model, 1, 2>::new());
        let (for_patient, for_producer) = (Arc::clone(&queue), Arc::clone(&queue));
        let mut hasty = queue.take_async();
        assert!(poll_once(&mut hasty).is_pending());
        let patient = thread::spawn(move || block_on(for_patient.take_async()).unwrap());
        let producer = thread::spawn(move || for_producer.offer(1).unwrap());
        drop(hasty);
        producer.join().unwrap();
        patient.join().unwrap()
    });
}
