//! [`Refusal`], the error of the dual containers.

use core::{error, fmt};

/// Why an item did not change hands.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub enum Refusal {
    /// Nobody of the other kind was there.
    NoPartner,
    /// The container is closed.
    Closed,
    /// Every waiter slot is taken.
    TooManyWaiters,
}

impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::NoPartner => "nobody was there to exchange with",
            Self::Closed => "the exchange is closed",
            Self::TooManyWaiters => "every waiter slot is taken; give this object more of them",
        })
    }
}

impl error::Error for Refusal {}
