//! Conversions to `std::io::Error`, so that `?` works in a function that returns `io::Result`.
//!
//! Each error is kept as the `io::Error`'s inner error, except a `PutError`, whose item is dropped.

extern crate std;

use std::io::{Error, ErrorKind};

use crate::lockfree::CapacityError;
use crate::platform::Platform;
use crate::pool::{BuildError, Reason, Rejected, SubmitError};
use crate::queue::{PutError, TakeError};
use crate::service::InvokeError;
use crate::task::TaskError;
use crate::wait::WaitError;

// A cancellation is never `Interrupted`, since readers and writers retry after that kind.

fn kind_of(reason: Reason) -> ErrorKind {
    match reason {
        Reason::Saturated => ErrorKind::ResourceBusy,
        Reason::Shutdown => ErrorKind::BrokenPipe,
        Reason::TimedOut => ErrorKind::TimedOut,
        Reason::NoPriorities | Reason::ZeroPeriod => ErrorKind::InvalidInput,
        _ => ErrorKind::Other,
    }
}

fn timed_out_if(is_timed_out: bool) -> ErrorKind {
    if is_timed_out { ErrorKind::TimedOut } else { ErrorKind::Other }
}

macro_rules! convert {
    ($([$($generics:tt)*] |$error:ident: $type:ty| $kind:expr;)*) => {$(
        impl<$($generics)*> From<$type> for Error {
            fn from($error: $type) -> Self {
                Self::new($kind, $error)
            }
        }
    )*};
}

convert! {
    [] |error: BuildError| ErrorKind::InvalidInput;
    [] |error: CapacityError| ErrorKind::InvalidInput;
    [] |error: Reason| kind_of(error);
    [P: Platform] |error: Rejected<P>| kind_of(error.reason());
    [T: 'static, P: Platform] |error: SubmitError<T, P>| kind_of(error.reason());
    [] |error: TaskError| timed_out_if(error.is_timed_out());
    [] |error: WaitError| timed_out_if(error == WaitError::TimedOut);
    [P: Platform] |error: InvokeError<P>| match &error {
        InvokeError::Rejected(rejected) => kind_of(rejected.reason()),
        InvokeError::NoTasks => ErrorKind::InvalidInput,
        other => timed_out_if(matches!(other, InvokeError::TimedOut)),
    };
    [] |error: TakeError| match error {
        TakeError::Empty => ErrorKind::WouldBlock,
        TakeError::Closed => ErrorKind::BrokenPipe,
        other => timed_out_if(other == TakeError::TimedOut),
    };
}

impl<T> From<PutError<T>> for Error {
    fn from(error: PutError<T>) -> Self {
        let kind = match error {
            PutError::Full(_) => ErrorKind::WouldBlock,
            PutError::Closed(_) => ErrorKind::BrokenPipe,
            _ => timed_out_if(matches!(error, PutError::TimedOut(_))),
        };
        Self::new(kind, error.map(drop))
    }
}
