//! Which waiter is matched first.

/// The order of a [`Dual`](super::Dual) list: [`Lifo`], [`Fifo`], or [`Fairness`] to choose at run
/// time.
pub trait Order: sealed::Sealed + Copy + Send + Sync + 'static {
    /// The value that `new` uses. It is all-zero bytes.
    const DEFAULT: Self;

    /// Whether waiters are matched in the order in which they came.
    fn is_fair(self) -> bool;
}

#[allow(unnameable_types, reason = "no other crate may implement `Order`")]
mod sealed {
    pub trait Sealed {}
    impl Sealed for super::Lifo {}
    impl Sealed for super::Fifo {}
    impl Sealed for super::Fairness {}
}

/// The newest waiter is matched first.
#[derive(Clone, Copy, Debug)]
pub struct Lifo;

impl Order for Lifo {
    const DEFAULT: Self = Self;

    #[inline]
    fn is_fair(self) -> bool {
        false
    }
}

/// The oldest waiter is matched first.
#[derive(Clone, Copy, Debug)]
pub struct Fifo;

impl Order for Fifo {
    const DEFAULT: Self = Self;

    #[inline]
    fn is_fair(self) -> bool {
        true
    }
}

/// An order that is chosen at run time.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u8)]
pub enum Fairness {
    /// As [`Lifo`]. This is the default.
    Unfair = 0,
    /// As [`Fifo`].
    Fair,
}

impl Order for Fairness {
    const DEFAULT: Self = Self::Unfair;

    #[inline]
    fn is_fair(self) -> bool {
        self == Self::Fair
    }
}
