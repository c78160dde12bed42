//! The channels, and futures on the static queues.

#[path = "../support/allocator.rs"]
mod allocator;
#[path = "../support/mod.rs"]
mod support;

mod ends;
mod futures;
mod polled;
mod select;
mod stage;
mod static_queues;
#[cfg(feature = "futures")]
mod stream;

use corepool_std::channel::{self, Receiver, Sender};

/// One channel of each flavor: a hand-off, a bounded one and an unbounded one.
fn flavors<T>() -> [(Sender<T>, Receiver<T>); 3] {
    [channel::bounded(0), channel::bounded(2), channel::unbounded()]
}
