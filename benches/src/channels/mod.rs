//! Queues and channels of each kind, entered into any workload that moves items.

mod locked;
mod workloads;

use std::collections::{BinaryHeap, VecDeque};
use std::sync::mpsc;

use corepool_std::{
    ArrayBlockingQueue, LinkedBlockingDeque, LinkedBlockingQueue, LockFreeBlockingQueue,
    PriorityBlockingQueue, SynchronousQueue,
};

pub use locked::Locked;
pub use workloads::{BATCH, Shuffled, Stream, WakeUp, play_batches};

use crate::harness::{Round, Row};

/// Adds an item, waiting for room. Each producer gets a clone.
pub trait Put<T>: Fn(T) + Clone + Send {}

impl<T, F: Fn(T) + Clone + Send> Put<T> for F {}

/// Removes an item, waiting for one. Each consumer gets one.
pub trait Take<T>: Fn() -> T + Send {}

impl<T, F: Fn() -> T + Send> Take<T> for F {}

pub trait Traffic: Copy + 'static {
    type Item: Send + Unpin + 'static;

    fn consumers(self) -> usize;

    /// Plays a round with one of `takes` for each consumer.
    fn play(self, round: &mut Round, put: impl Put<Self::Item>, takes: Vec<impl Take<Self::Item>>);

    /// The same workload in the words of `java/Queues.java`.
    fn in_java(self) -> String;

    /// Plays a round on a queue that any number of consumers can share.
    fn play_shared(
        self,
        round: &mut Round,
        put: impl Put<Self::Item>,
        take: impl Take<Self::Item> + Clone,
    ) {
        self.play(round, put, vec![take; self.consumers()]);
    }
}

/// A contestant that opens one of our queues.
macro_rules! queue {
    ($traffic:ident, $open:expr) => {
        move |round: &mut Round| {
            let queue = $open;
            $traffic.play_shared(
                round,
                |item| queue.put(item).expect("the queue is open"),
                || queue.take().expect("the queue is open"),
            );
        }
    };
}

/// A contestant that opens a channel whose ends have `send` and `recv` and can be cloned.
macro_rules! channel {
    ($traffic:ident, $open:expr) => {
        move |round: &mut Round| {
            let (sender, receiver) = $open;
            $traffic.play_shared(
                round,
                move |item| assert!(sender.send(item).is_ok()),
                move || receiver.recv().expect("the channel is open"),
            );
        }
    };
}

pub(crate) use {channel, queue};

/// A contestant that opens one of std's channels, which have one receiver.
macro_rules! std_channel {
    ($traffic:ident, $open:expr) => {
        move |round: &mut Round| {
            let (sender, receiver) = $open;
            $traffic.play(
                round,
                move |item| assert!(sender.send(item).is_ok()),
                vec![move || receiver.recv().expect("the channel is open")],
            );
        }
    };
}

impl Row {
    pub fn hand_off_queues(self, traffic: impl Traffic) -> Self {
        self.ours("", queue!(traffic, SynchronousQueue::new()))
            .alternative("fair", queue!(traffic, SynchronousQueue::fair()))
            .bounded_channels(0, traffic)
            .jdk("SynchronousQueue", format!("queue synchronous 0 {}", traffic.in_java()))
    }

    /// The channels hand over in the order of arrival as they are.
    pub fn fair_hand_off_queues(self, traffic: impl Traffic) -> Self {
        self.ours("", queue!(traffic, SynchronousQueue::fair()))
            .bounded_channels(0, traffic)
            .jdk("SynchronousQueue", format!("queue fair 0 {}", traffic.in_java()))
    }

    pub fn priority_queues(self, traffic: Shuffled) -> Self {
        self.ours("", queue!(traffic, PriorityBlockingQueue::new()))
            .locked::<BinaryHeap<_>, _>(usize::MAX, traffic)
            .jdk("PriorityBlockingQueue", format!("queue priority 0 {}", traffic.in_java()))
    }

    pub fn deques(self, traffic: impl Traffic) -> Self {
        self.ours("", queue!(traffic, LinkedBlockingDeque::new()))
            .locked::<VecDeque<_>, _>(usize::MAX, traffic)
            .jdk("LinkedBlockingDeque", format!("queue deque 0 {}", traffic.in_java()))
    }

    pub fn bounded_queues(self, capacity: usize, traffic: impl Traffic) -> Self {
        self.ours("", queue!(traffic, ArrayBlockingQueue::new(capacity).unwrap()))
            .alternative("LockFree", queue!(traffic, LockFreeBlockingQueue::new(capacity).unwrap()))
            .bounded_peers(capacity, traffic)
    }

    pub fn linked_bounded_queues(self, capacity: usize, traffic: impl Traffic) -> Self {
        self.ours("", queue!(traffic, LinkedBlockingQueue::bounded(capacity).unwrap()))
            .bounded_peers(capacity, traffic)
    }

    pub fn bounded_peers(self, capacity: usize, traffic: impl Traffic) -> Self {
        // crossfire's docs ask for this call, which turns its spinning down on one CPU.
        crossfire::detect_backoff_cfg();
        self.bounded_channels(capacity, traffic)
            .peer("crossfire", channel!(traffic, crossfire::mpmc::bounded_blocking(capacity)))
            .locked::<VecDeque<_>, _>(capacity, traffic)
            .jdk("ArrayBlockingQueue", format!("queue array {capacity} {}", traffic.in_java()))
    }

    pub fn unbounded_queues(self, traffic: impl Traffic) -> Self {
        crossfire::detect_backoff_cfg();
        self.ours("", queue!(traffic, LinkedBlockingQueue::new()))
            .peer("crossbeam", channel!(traffic, crossbeam_channel::unbounded()))
            .peer("kanal", channel!(traffic, kanal::unbounded()))
            .peer("flume", channel!(traffic, flume::unbounded()))
            .std_peer(traffic, std_channel!(traffic, mpsc::channel()))
            .peer("crossfire", channel!(traffic, crossfire::mpmc::unbounded_blocking()))
            .locked::<VecDeque<_>, _>(usize::MAX, traffic)
            .jdk("LinkedBlockingQueue", format!("queue linked 0 {}", traffic.in_java()))
    }

    /// The channels that also work with a capacity of zero.
    fn bounded_channels(self, capacity: usize, traffic: impl Traffic) -> Self {
        self.peer("crossbeam", channel!(traffic, crossbeam_channel::bounded(capacity)))
            .peer("kanal", channel!(traffic, kanal::bounded(capacity)))
            .peer("flume", channel!(traffic, flume::bounded(capacity)))
            .std_peer(traffic, std_channel!(traffic, mpsc::sync_channel(capacity)))
    }

    fn locked<C, T>(self, capacity: usize, traffic: T) -> Self
    where
        C: locked::Collection<Item = T::Item> + Send,
        T: Traffic,
    {
        self.peer("parking_lot", move |round| {
            let queue = Locked::<C>::new(capacity);
            traffic.play_shared(round, |item| queue.put(item), || queue.take());
        })
    }

    fn std_peer(self, traffic: impl Traffic, play: impl Fn(&mut Round) + 'static) -> Self {
        if traffic.consumers() == 1 { self.peer("std mpsc", play) } else { self }
    }
}
