//! Channels for threads and futures, with the method and error names of crossbeam-channel.
//!
//! ```
//! use corepool_std::channel;
//!
//! let (sender, receiver) = channel::bounded(16);
//! let producer = std::thread::spawn(move || (1..).try_for_each(|number| sender.send(number)));
//! assert_eq!(receiver.iter().take(100).sum::<u32>(), 5050);
//!
//! // With no receiver left, the producer's `send` fails and it stops.
//! drop(receiver);
//! assert!(producer.join().unwrap().is_err());
//! ```
//!
//! | To | Use |
//! |---|---|
//! | Send and receive, also in batches or in async code | [`Sender`](channel::Sender), [`Receiver`](channel::Receiver) |
//! | Wait for the first of several receivers and tasks | [`select!`], [`Select`] |
//! | Process the items of a channel on a pool | [`PipelineStage`](channel::PipelineStage) |

mod select;

use corepool::channel;
pub use corepool::channel::{
    ReadyTimeoutError, RecvError, RecvTimeoutError, SelectTimeoutError, SendError,
    SendTimeoutError, TryReadyError, TryRecvError, TrySelectError, TrySendError,
};
pub use select::Select;
#[doc(hidden)]
pub use select::macro_support;

#[doc(inline)]
pub use crate::{__select as select, __select_biased as select_biased};
use crate::{CapacityError, Std};

/// The sending end of a channel. Its methods are those of [`channel::Sender`].
pub type Sender<T> = channel::Sender<T, Std>;

/// The receiving end of a channel. Its methods are those of [`channel::Receiver`].
pub type Receiver<T> = channel::Receiver<T, Std>;

/// The future of [`send_async`](channel::Sender::send_async). See [`channel::SendFuture`].
pub type SendFuture<'a, T> = channel::SendFuture<'a, T, Std>;

/// The future of [`recv_async`](channel::Receiver::recv_async).
pub type RecvFuture<'a, T> = channel::RecvFuture<'a, T, Std>;

/// The `Sink` of [`into_sink`](channel::Sender::into_sink). See [`channel::SendSink`].
#[cfg(feature = "futures")]
pub type SendSink<T> = channel::SendSink<T, Std>;

/// The `Stream` of [`into_stream`](channel::Receiver::into_stream).
#[cfg(feature = "futures")]
pub type RecvStream<T> = channel::RecvStream<T, Std>;

/// The iterator of [`iter`](channel::Receiver::iter).
pub type Iter<'a, T> = channel::Iter<'a, T, Std>;

/// The iterator of [`try_iter`](channel::Receiver::try_iter).
pub type TryIter<'a, T> = channel::TryIter<'a, T, Std>;

/// An [`Iter`] that owns its receiver.
pub type IntoIter<T> = channel::IntoIter<T, Std>;

/// What a [`Select`] has chosen. Its methods are those of [`channel::SelectedOperation`].
pub type SelectedOperation<'a> = channel::SelectedOperation<'a, Std>;

/// Applies a function to each item of a channel, on a pool. See [`channel::PipelineStage`].
pub type PipelineStage = channel::PipelineStage<Std>;

/// A channel that holds at most `capacity` items. With 0 it is a *hand-off*: each item goes straight
/// from a sender to a receiver.
///
/// # Panics
///
/// Where [`try_bounded`] returns an error.
#[must_use]
#[track_caller]
pub fn bounded<T>(capacity: usize) -> (Sender<T>, Receiver<T>) {
    match try_bounded(capacity) {
        Ok(ends) => ends,
        Err(error) => panic!("{error}"),
    }
}

/// [`bounded`], for a capacity that comes from outside the program.
///
/// # Errors
///
/// If the capacity is above 2³¹ − 1 (2²⁸ − 1 on a 32-bit target), or too large for memory.
pub fn try_bounded<T>(capacity: usize) -> Result<(Sender<T>, Receiver<T>), CapacityError> {
    channel::try_bounded(capacity)
}

/// A channel with no bound, whose memory follows its length. A send never waits.
#[must_use]
pub fn unbounded<T>() -> (Sender<T>, Receiver<T>) {
    channel::unbounded()
}
