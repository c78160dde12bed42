//! Adding a large item without copying it at every call.
//!
//! An unoptimized build copies a value several times in each function that it passes through. So a
//! *large* item stays *in place*, in an `Option` in the outermost call. The inner calls get a reference
//! to it, and report errors that hold `()`. The item leaves the `Option` only if it is added.

use super::error::PutError;
use crate::platform::{Context, Platform};
use crate::wait::Wait;

/// The result of a step with an item that is in place.
pub(crate) type Added = Result<(), PutError<()>>;

/// The three calls of `BlockingQueue` that add an item, each named after its method.
pub enum Step<'a, P> {
    Offer,
    OfferBeforeWaiting,
    WaitToPut(&'a Wait<'a, P>),
}

opaque_debug!(Step<'_, P> where [P]);

/// Whether items of this type stay in place. Smaller ones are quicker in registers.
pub(crate) const fn is_large<T>() -> bool {
    size_of::<T>() > 1024
}

/// `offer`, made of `step`.
pub(crate) fn offer<T, P>(
    item: &mut Option<T>,
    step: impl FnOnce(&mut Option<T>, Step<'_, P>) -> Added,
) -> Result<(), PutError<T>> {
    hand_back(step(item, Step::Offer), item)
}

/// `put` or `offer_timeout`, made of `step`.
pub(crate) fn put<T, P: Platform>(
    item: &mut Option<T>,
    wait: &Wait<'_, P>,
    step: impl Fn(&mut Option<T>, Step<'_, P>) -> Added,
) -> Result<(), PutError<T>> {
    let added = match Context::is_cancelled::<P>() {
        true => Err(PutError::Cancelled(())),
        false => match step(item, Step::OfferBeforeWaiting) {
            Err(PutError::Full(())) => step(item, Step::WaitToPut(wait)),
            added => added,
        },
    };
    hand_back(added, item)
}

/// Moves the item into the error, if there is one.
#[inline]
pub(crate) fn hand_back<T>(added: Added, item: &mut Option<T>) -> Result<(), PutError<T>> {
    match added {
        Ok(()) => Ok(()),
        Err(refusal) => Err(refusal.map(|()| item.take().expect("a refused item stays in place"))),
    }
}
