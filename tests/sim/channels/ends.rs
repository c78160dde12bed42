//! Every way to send against every way to receive, on each flavor.

use std::cell::RefCell;
use std::rc::Rc;
use std::time::Duration;

use corepool::channel::{self, Receiver, RecvError, Select, Sender, TrySendError};

use super::{finish, poll, try_briefly};
use crate::world::{Coverage, Sim, block_until, each_stall, explore, pick, random, settle, spawn};

const BRIEF: Duration = Duration::from_micros(50);

static COVERAGE: Coverage = Coverage::new();

pub fn any_channel<T>() -> (Sender<T, Sim>, Receiver<T, Sim>) {
    pick(&[None, Some(0), Some(0), Some(1), Some(2)])
        .map_or_else(channel::unbounded, |capacity| channel::try_bounded(capacity).unwrap())
}

/// Sends `item` in a random way, perhaps after giving up once. Returns false if that fails.
fn send<T>(sender: &Sender<T, Sim>, item: T) -> bool {
    let unsent = match random(0..6) {
        0 => match sender.try_send(item) {
            Err(TrySendError::Full(item)) => Some(item),
            outcome => return outcome.is_ok(),
        },
        1 => sender.send_timeout(item, BRIEF).err().map(|refusal| refusal.into_inner()),
        2 | 3 => {
            let mut future = sender.send_async(item);
            if let Some(outcome) = try_briefly(&mut future) {
                return outcome.is_ok();
            }
            let unsent = future.cancel();
            COVERAGE.note(if unsent.is_some() {
                "a send was withdrawn"
            } else {
                "a cancel was late"
            });
            unsent
        }
        _ => Some(item),
    };
    unsent.is_none_or(|item| match random(0..4) {
        0 => sender.send(item).is_ok(),
        1 => sender.send_batch(&mut vec![item]).is_ok(),
        _ => finish(sender.send_async(item)).is_ok(),
    })
}

/// Receives from `receiver` in a random way, perhaps after giving up once.
fn receive<T>(receiver: &Receiver<T, Sim>) -> Result<T, RecvError> {
    let (_open, idle) = any_channel::<()>();
    let mut select = Select::with_seed(Some(random(0..u64::from(u32::MAX)) as u32));
    select.recv(&idle);
    select.recv(receiver);
    let early = match random(0..6) {
        0 => receiver.recv_timeout(BRIEF).ok(),
        1 => select.select_timeout(BRIEF).ok().and_then(|selected| selected.recv(receiver).ok()),
        2 | 3 => try_briefly(&mut receiver.recv_async()).and_then(Result::ok),
        _ => None,
    };
    match (early, random(0..4)) {
        (Some(item), _) => Ok(item),
        (None, 0) => receiver.recv(),
        (None, 1) => select.select().recv(receiver),
        (None, _) => finish(receiver.recv_async()),
    }
}

#[test]
fn each_item_arrives_once_whoever_gives_up() {
    explore(30_000, || {
        let (sender, receiver) = any_channel();
        let (sender, receiver, arrived) = (&sender, &receiver, &RefCell::new(Vec::new()));
        // Each consumer takes a fixed share, so none can make up for another's lost wake-up.
        let shares = pick(&[[2, 2, 2], [1, 1, 4], [6, 0, 0]]);
        let consume = |_| {
            let item = receive(receiver).unwrap();
            arrived.borrow_mut().push(item);
        };
        let consumers = shares.map(|share| spawn(move || (0..share).for_each(consume)));
        let producers = [[0, 1], [2, 3], [4, 5]].map(|items| {
            spawn(move || assert_eq!(items.map(|item| send(sender, item)), [true; 2]))
        });
        drop((consumers, producers));
        arrived.borrow_mut().sort_unstable();
        assert_eq!(*arrived.borrow(), [0, 1, 2, 3, 4, 5]);
    });
    COVERAGE.assert_reached(&["a send was withdrawn", "a cancel was late"]);
}

#[test]
fn receivers_end_only_after_every_item_and_in_each_senders_order() {
    explore(15_000, || {
        let (sender, receiver) = any_channel();
        let consumers = [receiver.clone(), receiver].map(|receiver| {
            spawn(move || Vec::from_iter(std::iter::from_fn(|| receive(&receiver).ok())))
        });
        let _producers = [(0, sender.clone()), (1, sender)]
            .map(|(id, sender)| spawn(move || assert!((0..3).all(|at| send(&sender, (id, at))))));
        let shares = consumers.map(|consumer| consumer.join());
        for (share, id) in shares.iter().flat_map(|share| [(share, 0), (share, 1)]) {
            assert!(share.iter().filter(|item| item.0 == id).is_sorted());
        }
        let mut all = shares.concat();
        all.sort_unstable();
        assert_eq!(all, [(0, 0), (0, 1), (0, 2), (1, 0), (1, 1), (1, 2)]);
    });
}

#[test]
fn the_last_receiver_frees_every_sender_and_every_item() {
    explore(15_000, || {
        let ((sender, receiver), item) = (any_channel(), Rc::new(()));
        let produce = || (0..4).all(|_| send(&sender, Rc::clone(&item)));
        let producers = [spawn(produce), spawn(produce)];
        (0..random(0..3)).for_each(|_| drop(receive(&receiver).unwrap()));
        drop(try_briefly(&mut receiver.recv_async()));
        drop(receiver);
        drop(producers);
        assert_eq!(Rc::strong_count(&item), 1);
    });
}

#[test]
fn a_receive_is_dropped_at_each_step_of_a_send() {
    each_stall(60, |stall| {
        let (sender, receiver) = any_channel();
        let [mut first, mut second] = [(); 2].map(|()| receiver.recv_async());
        assert!(poll(&mut first).is_err());
        let is_woken = poll(&mut second).unwrap_err();
        let release = || {
            block_until(is_woken);
            assert_eq!(finish(second), Ok(1));
        };
        stall.intrude(|| assert!(send_once(&sender)), || drop(first), release);
    });
}

/// Sends 1, with no timeout.
fn send_once(sender: &Sender<u32, Sim>) -> bool {
    match random(0..3) {
        0 => sender.try_send(1).is_ok(),
        1 => sender.send(1).is_ok(),
        _ => finish(sender.send_async(1)).is_ok(),
    }
}

#[test]
fn a_send_is_cancelled_at_each_step_of_a_receive() {
    each_stall(60, |stall| {
        let capacity = pick(&[0, 1]);
        let (sender, receiver) = channel::try_bounded::<u32, Sim>(capacity).unwrap();
        let _ = sender.try_send(0);
        let [mut first, mut second] = [1, 2].map(|item| sender.send_async(item));
        assert!(poll(&mut first).is_err());
        let is_woken = poll(&mut second).unwrap_err();
        let (mut received, mut kept) = (None, None);
        stall.intrude(|| received = receiver.try_recv().ok(), || kept = first.cancel(), || ());
        match (capacity, received.unwrap(), kept) {
            (1, 0, Some(1)) | (0, 2, Some(1)) => assert!(is_woken() && finish(second).is_ok()),
            (0, 1, None) => assert!(!is_woken()),
            other => panic!("{other:?}"),
        }
    });
}

#[test]
fn try_send_reaches_a_waiter_of_any_kind_in_a_hand_off() {
    explore(3000, || {
        let (sender, receiver) = channel::try_bounded::<u32, Sim>(0).unwrap();
        let consumer = spawn(|| receive(&receiver));
        settle();
        sender.try_send(1).unwrap();
        assert_eq!(consumer.join(), Ok(1));
    });
}
