//! Round trips and timed waits on queues.

use std::sync::mpsc;
use std::thread;
use std::time::Duration;

use corepool_std::{LinkedBlockingQueue, SynchronousQueue};

use super::monitor::Monitor;
use crate::harness::{Round, Row, Sample};

/// One side's ends of two queues: a call that sends, and a call that receives.
struct Side<S, R>(S, R);

/// Times how long a value takes to reach the thread of `server` and to come back.
fn echo(
    round: &mut Round,
    Side(send, receive): Side<impl Fn(u64), impl Fn() -> u64>,
    server: Side<impl Fn(u64) + Send, impl Fn() -> u64 + Send>,
) {
    const STOP: u64 = 0;
    thread::scope(|scope| {
        scope.spawn(move || {
            let Side(send, receive) = server;
            std::iter::repeat_with(receive).take_while(|&value| value != STOP).for_each(send);
        });
        round.run_sampled(&mut |trips| {
            Sample::of_each_call(trips, Duration::ZERO, |value| {
                send(value);
                receive()
            })
        });
        send(STOP);
    });
}

/// A contestant that opens two of our queues.
macro_rules! queues {
    ($open:expr) => {
        |round| {
            let queues = &[$open, $open];
            let side = |to: usize| {
                let send = move |value| queues[to].put(value).expect("the queue is open");
                Side(send, move || queues[1 - to].take().expect("the queue is open"))
            };
            echo(round, side(0), side(1));
        }
    };
}

/// A contestant that opens two channels.
macro_rules! channels {
    ($open:expr) => {
        |round| {
            let ((request, requests), (reply, replies)) = ($open, $open);
            let [client, server] = [(request, replies), (reply, requests)].map(|(to, from)| {
                let send = move |value: u64| to.send(value).expect("the channel is open");
                Side(send, move || from.recv().expect("the channel is open"))
            });
            echo(round, client, server);
        }
    };
}

pub fn round_trip() -> Row {
    Row::new("round trip through two queues")
        .ours("", queues!(LinkedBlockingQueue::<u64>::new()))
        .peer("std mpsc", channels!(mpsc::channel::<u64>()))
        .peer("crossbeam", channels!(crossbeam_channel::unbounded::<u64>()))
        .peer("std Condvar", |round| {
            let queues = &[(); 2].map(|()| Monitor::new(Monitor::<u64>::UNBOUNDED));
            let side =
                |to: usize| Side(move |value| queues[to].put(value), move || queues[1 - to].take());
            echo(round, side(0), side(1));
        })
}

pub fn hand_off_round_trip() -> Row {
    Row::new("round trip through two hand-offs")
        .ours("", queues!(SynchronousQueue::<u64>::new()))
        .peer("std mpsc", channels!(mpsc::sync_channel::<u64>(0)))
        .peer("crossbeam", channels!(crossbeam_channel::bounded::<u64>(0)))
}

const TIMEOUT: Duration = Duration::from_micros(100);

/// Times `has_timed_out`, which waits on an empty queue.
fn time_out(round: &mut Round, has_timed_out: impl Fn() -> bool) {
    round.run_sampled(&mut |waits| {
        let mut sample = Sample::of_each_call(waits, Duration::ZERO, |_| has_timed_out().into());
        // A wait that ends early spoils the checksum.
        let is_early = |&&nanos: &&u64| Duration::from_nanos(nanos) < TIMEOUT;
        sample.checksum -= sample.readings.iter().filter(is_early).count() as u64;
        sample
    });
}

pub fn timed_wait() -> Row {
    Row::new("a wait of 100 µs")
        .checksum(|waits| waits)
        .ours("", |round| {
            let queue = LinkedBlockingQueue::<u64>::new();
            time_out(round, || queue.poll_timeout(TIMEOUT).is_err());
        })
        .alternative("hand-off", |round| {
            let queue = SynchronousQueue::<u64>::new();
            time_out(round, || queue.poll_timeout(TIMEOUT).is_err());
        })
        .peer("std mpsc", |round| {
            let (_sender, receiver) = mpsc::channel::<u64>();
            time_out(round, || receiver.recv_timeout(TIMEOUT).is_err());
        })
        .peer("std Condvar", |round| {
            let queue = Monitor::<u64>::new(1);
            time_out(round, || queue.poll_timeout(TIMEOUT).is_none());
        })
}
