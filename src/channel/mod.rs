//! Channels: queues with counted ends, for threads and futures alike.
//!
//! A channel is *disconnected* once all of its [`Sender`]s or all of its [`Receiver`]s have been
//! dropped. That closes the queue under it. Programs on an operating system use
//! `corepool_std::channel`, which has these types without their platform parameter.

// Each file imports only from files that stand earlier in this list.
//
// | File | Contents |
// |---|---|
// | `error`, `aligned_arc` | The errors, and the pointer that the ends share |
// | `signal`, `pipeline` | A waker for a thread, and how a worker waits for the tasks of stages |
// | `ends` | The counts of the ends |
// | `buffered`, `hand_off` | The queues, and how they wake futures |
// | `flavor` | A counted pointer to one of those queues, and disconnection |
// | `send_future`, `recv_future` | The futures |
// | `sender`, `receiver` | The two ends |
// | `stream` | `Stream` and `Sink` |
// | `select` | Waiting for several receivers and tasks |
// | `stage` | The pipeline stage |

mod aligned_arc;
mod buffered;
mod ends;
mod error;
mod flavor;
mod hand_off;
mod pipeline;
mod receiver;
mod recv_future;
mod select;
mod send_future;
mod sender;
mod signal;
mod stage;
#[cfg(feature = "futures")]
mod stream;

pub use error::{
    ReadyTimeoutError, RecvError, RecvTimeoutError, SelectTimeoutError, SendError,
    SendTimeoutError, TryReadyError, TryRecvError, TrySelectError, TrySendError,
};
use flavor::Channel;
pub use receiver::{IntoIter, Iter, Receiver, TryIter};
pub use recv_future::RecvFuture;
#[doc(hidden)]
pub use select::{Arm, Limit, select_once};
pub use select::{Select, SelectedOperation};
pub use send_future::SendFuture;
pub use sender::Sender;
pub use stage::PipelineStage;
#[cfg(feature = "futures")]
pub use stream::{RecvStream, SendSink};

use crate::lockfree::CapacityError;
use crate::platform::Platform;

type Pair<T, P> = (Sender<T, P>, Receiver<T, P>);

/// A channel that holds at most `capacity` items. With 0, each item goes straight from a sender to
/// a receiver.
///
/// # Errors
///
/// If the capacity is too large for the limit or for memory.
pub fn try_bounded<T, P: Platform>(capacity: usize) -> Result<Pair<T, P>, CapacityError> {
    Channel::bounded(capacity).map(ends)
}

/// A channel with no bound, whose memory follows its length.
pub fn unbounded<T, P: Platform>() -> (Sender<T, P>, Receiver<T, P>) {
    ends(Channel::unbounded())
}

#[inline]
fn ends<T, P: Platform>(
    [sending, receiving]: [Channel<T, P>; 2],
) -> (Sender<T, P>, Receiver<T, P>) {
    (Sender(sending), Receiver(receiving))
}
