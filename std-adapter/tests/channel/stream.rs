//! `Stream` and `Sink`.

use std::thread;

use corepool_std::channel::{self, SendError};
use futures_executor::block_on;
use futures_util::stream::{self, FusedStream};
use futures_util::{SinkExt, StreamExt};

use crate::flavors;
use crate::polled::Polled;
use crate::support::watchdog;

#[test]
fn closing_a_sink_ends_its_stream() {
    let _watchdog = watchdog();
    for (sender, receiver) in flavors() {
        let (mut sink, mut items) = (sender.into_sink(), receiver.into_stream());
        thread::scope(|threads| {
            threads.spawn(|| block_on(stream::iter(0..500).map(Ok).forward(&mut sink)).unwrap());
            assert!(block_on(items.by_ref().collect::<Vec<_>>()).into_iter().eq(0..500));
        });
        assert!(items.is_terminated());
        assert_eq!(block_on(sink.send(1)), Err(SendError(1)));
    }
}

#[test]
fn a_dropped_stream_passes_its_wake_up_on() {
    for (sender, receiver) in flavors() {
        let mut items = receiver.clone().into_stream();
        drop(Polled::pending(items.next()));
        let receive = Polled::pending(receiver.recv_async());
        sender.try_send(1).unwrap();
        drop(items);
        assert_eq!(receive.finish(), Ok(1));
    }
}

#[test]
fn a_sink_returns_its_item_when_the_receiver_goes() {
    let (sender, receiver) = channel::bounded(0);
    let mut sink = sender.into_sink();
    let send = Polled::pending(sink.send(1));
    drop(receiver);
    assert_eq!(send.finish(), Err(SendError(1)));
}
