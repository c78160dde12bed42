//! One change reaches one listener, and a disconnection passes on what the last ends did.

use corepool::channel::{self, Receiver, Sender};

use super::{SCHEDULES, dawdle, explore};
use crate::channels::{finish, poll};
use crate::world::{Data, Sim, chance, pick, settle, spawn};

fn any_channel() -> (Sender<u32, Sim>, Receiver<u32, Sim>) {
    channel::try_bounded(pick(&[0, 1, 1])).unwrap()
}

#[test]
fn a_lone_future_hears_of_an_item_or_a_close() {
    explore(SCHEDULES, || {
        let (sender, receiver) = any_channel();
        let sender = Some(sender);
        let future = spawn(|| finish(receiver.recv_async()));
        dawdle();
        let sender = sender.filter(|_| chance(2));
        sender.iter().for_each(|sender| sender.send(1).unwrap());
        assert_eq!(future.join().is_ok(), sender.is_some());
    });
}

#[test]
fn a_disconnection_follows_the_drop_of_every_end() {
    fn drop_after_writing<End: Clone>(end: End, await_disconnection: impl FnOnce()) {
        let data = [Data::default(), Data::default()];
        let leave = |(data, end): (&Data, End)| {
            data.write();
            drop(end);
        };
        let ends = data.iter().zip([end.clone(), end]);
        let _threads = Vec::from_iter(ends.map(|it| spawn(move || leave(it))));
        await_disconnection();
        data.iter().for_each(Data::write);
    }

    explore(SCHEDULES / 10, || {
        let (sender, receiver) = any_channel();
        match chance(2) {
            true => drop_after_writing(sender, || assert!(receiver.recv().is_err())),
            false => drop_after_writing(receiver, || while sender.send(1).is_ok() {}),
        }
    });
}

/// The first item is promised to a future that is not polled again, while a thread spins in the exchanger.
#[test]
fn an_item_does_not_overtake_one_that_its_sender_has_promised() {
    explore(SCHEDULES, || {
        let (sender, receiver) = channel::try_bounded::<u32, Sim>(0).unwrap();
        let mut future = receiver.recv_async();
        assert!(poll(&mut future).is_err());
        let thread = spawn(|| receiver.recv());
        dawdle();
        sender.try_send(1).unwrap();
        let _ = sender.try_send(2);
        assert_eq!(thread.join(), Ok(1));
    });
}

/// A matched taker stays in the list, in front of the next giver. It must not hide that giver.
#[test]
fn a_listener_finds_the_giver_behind_a_matched_taker() {
    explore(4 * SCHEDULES, || {
        let (sender, receiver) = channel::try_bounded::<u32, Sim>(0).unwrap();
        let _taker = spawn(|| receiver.recv().unwrap());
        settle();
        let _giver = spawn(|| (sender.try_send(1).unwrap(), finish(sender.send_async(2)).unwrap()));
        dawdle();
        finish(receiver.recv_async()).unwrap();
    });
}
