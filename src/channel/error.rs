//! Why a call on a channel failed. The names are those of crossbeam-channel.

use core::{error, fmt};

const NO_RECEIVER: &str = "every receiver of the channel has been dropped";
const NO_SENDER: &str = "the channel is empty, and every sender has been dropped";
const NONE_READY: &str = "no receiver or task is ready";
const NONE_IN_TIME: &str = "no receiver or task became ready in time";

/// Every receiver has been dropped. This holds the item that was not sent.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct SendError<T>(pub T);

/// Why `try_send` refused an item. Each variant returns that item to the caller.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum TrySendError<T> {
    /// The channel has no room. In a hand-off, no receiver is waiting.
    Full(T),
    /// Every receiver has been dropped.
    Disconnected(T),
}

/// Why a timed send refused an item. Each variant returns that item to the caller.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum SendTimeoutError<T> {
    /// The time ran out.
    Timeout(T),
    /// Every receiver has been dropped.
    Disconnected(T),
}

/// The channel is empty, and every sender has been dropped.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct RecvError;

/// Why `try_recv` returned no item.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
// A whole word, like `TakeError`.
#[repr(usize)]
pub enum TryRecvError {
    /// No item is ready. In a hand-off, no sender is waiting.
    Empty,
    /// The channel is empty, and every sender has been dropped.
    Disconnected,
}

/// Why a timed receive returned no item.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
// A whole word, like `TakeError`.
#[repr(usize)]
pub enum RecvTimeoutError {
    /// The time ran out.
    Timeout,
    /// The channel is empty, and every sender has been dropped.
    Disconnected,
}

/// `try_select` found nothing ready.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TrySelectError;

/// The time of a select ran out.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SelectTimeoutError;

/// `try_ready` found nothing ready.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TryReadyError;

/// The time of a wait for readiness ran out.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ReadyTimeoutError;

impl<T> SendError<T> {
    /// The item that was not sent.
    pub fn into_inner(self) -> T {
        self.0
    }
}

impl<T> fmt::Debug for SendError<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("SendError(..)")
    }
}

/// Defines the methods and traits of a send error whose variants are `$other` and `Disconnected`.
macro_rules! impl_send_error {
    ($name:ident: $other:ident, $is_other:ident) => {
        impl<T> $name<T> {
            /// The item that was not sent.
            pub fn into_inner(self) -> T {
                let (Self::$other(item) | Self::Disconnected(item)) = self;
                item
            }

            #[doc = concat!("Whether this is `", stringify!($other), "`.")]
            pub fn $is_other(&self) -> bool {
                matches!(self, Self::$other(_))
            }

            /// Whether this is `Disconnected`.
            pub fn is_disconnected(&self) -> bool {
                matches!(self, Self::Disconnected(_))
            }
        }

        impl<T> From<SendError<T>> for $name<T> {
            fn from(SendError(item): SendError<T>) -> Self {
                Self::Disconnected(item)
            }
        }

        impl<T> fmt::Debug for $name<T> {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                let name = if self.$is_other() { stringify!($other) } else { "Disconnected" };
                write!(f, "{name}(..)")
            }
        }
    };
}

impl_send_error!(TrySendError: Full, is_full);
impl_send_error!(SendTimeoutError: Timeout, is_timeout);

/// Defines the methods and traits of a receive error whose variants are `$other` and
/// `Disconnected`.
macro_rules! impl_recv_error {
    ($name:ident: $other:ident, $is_other:ident) => {
        impl $name {
            #[doc = concat!("Whether this is `", stringify!($other), "`.")]
            pub fn $is_other(&self) -> bool {
                *self == Self::$other
            }

            /// Whether this is `Disconnected`.
            pub fn is_disconnected(&self) -> bool {
                *self == Self::Disconnected
            }
        }

        impl From<RecvError> for $name {
            fn from(RecvError: RecvError) -> Self {
                Self::Disconnected
            }
        }
    };
}

impl_recv_error!(TryRecvError: Empty, is_empty);
impl_recv_error!(RecvTimeoutError: Timeout, is_timeout);

/// Implements `Display` and `Error`, with a message for each pattern.
macro_rules! impl_messages {
    ($($name:ident $(<$item:ident>)? { $($case:pat => $message:expr),* })*) => {$(
        impl$(<$item>)? fmt::Display for $name$(<$item>)? {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str(match self {
                    $($case => $message,)*
                })
            }
        }

        impl$(<$item>)? error::Error for $name$(<$item>)? {}
    )*};
}

impl_messages! {
    SendError<T> { _ => NO_RECEIVER }
    TrySendError<T> { Self::Full(_) => "the channel is full", _ => NO_RECEIVER }
    SendTimeoutError<T> { Self::Timeout(_) => "the channel had no room in time", _ => NO_RECEIVER }
    RecvError { _ => NO_SENDER }
    TryRecvError { Self::Empty => "the channel is empty", _ => NO_SENDER }
    RecvTimeoutError { Self::Timeout => "no item came in time", _ => NO_SENDER }
    TrySelectError { _ => NONE_READY }
    SelectTimeoutError { _ => NONE_IN_TIME }
    TryReadyError { _ => NONE_READY }
    ReadyTimeoutError { _ => NONE_IN_TIME }
}
