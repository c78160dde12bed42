//! How futures wait on a [`Blocking`] queue, with no allocator.
//!
//! A future registers a [`Listener`] in the wait set of its side, beside the threads. It moves an
//! item only inside the poll that returns, so dropping it never loses or repeats one.

use core::pin::Pin;
use core::task::{Context, Poll};

use super::blocking::Blocking;
use super::error::{PutError, TakeError};
use super::methods::impl_iteration;
use crate::lockfree::Container;
use crate::platform::Platform;
use crate::wait::Listener;

impl_iteration!(
    [C: Container, P: Platform, const TAKERS: usize, const PUTTERS: usize]
    Blocking<C, P, TAKERS, PUTTERS> => C::Item,
);

impl<C: Container, P: Platform, const TAKERS: usize, const PUTTERS: usize>
    Blocking<C, P, TAKERS, PUTTERS>
{
    pub(super) fn put_async(&self, item: C::Item) -> Put<'_, C, P, TAKERS, PUTTERS> {
        Put { queue: self, item: Some(item), listener: Listener::default() }
    }

    pub(super) fn take_async(&self) -> Take<'_, C, P, TAKERS, PUTTERS> {
        Take { queue: self, listener: Listener::default() }
    }
}

/// A future that adds one item.
pub(super) struct Put<'a, C: Container, P: Platform, const TAKERS: usize, const PUTTERS: usize> {
    queue: &'a Blocking<C, P, TAKERS, PUTTERS>,
    item: Option<C::Item>,
    /// It is only ever used with `queue.putters`.
    listener: Listener,
}

impl<C: Container, P: Platform, const TAKERS: usize, const PUTTERS: usize> Unpin
    for Put<'_, C, P, TAKERS, PUTTERS>
{
}

impl<C: Container, P: Platform, const TAKERS: usize, const PUTTERS: usize> Future
    for Put<'_, C, P, TAKERS, PUTTERS>
{
    type Output = Result<(), PutError<C::Item>>;

    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        let Self { queue, item, listener } = self.get_mut();
        let attempt = || match item.take().map_or(Ok(()), |item| queue.offer(item)) {
            Err(PutError::Full(refused)) => {
                *item = Some(refused);
                None
            }
            outcome => Some(outcome),
        };
        let has_room = || queue.remaining_capacity() != Some(0);
        // SAFETY: `listener` is only ever used with this set.
        unsafe { listener.poll(&queue.putters, cx.waker(), attempt, has_room) }.map(|waited| {
            waited.unwrap_or_else(|reason| {
                item.take().map_or(Ok(()), |item| Err(PutError::from_wait(reason, item)))
            })
        })
    }
}

impl<C: Container, P: Platform, const TAKERS: usize, const PUTTERS: usize> Drop
    for Put<'_, C, P, TAKERS, PUTTERS>
{
    fn drop(&mut self) {
        let Self { queue, listener, .. } = self;
        // SAFETY: `listener` is only ever used with this set.
        unsafe { listener.stop(&queue.putters, || queue.remaining_capacity() != Some(0)) };
    }
}

/// A future that removes one item.
pub(super) struct Take<'a, C: Container, P: Platform, const TAKERS: usize, const PUTTERS: usize> {
    queue: &'a Blocking<C, P, TAKERS, PUTTERS>,
    /// It is only ever used with `queue.takers`.
    listener: Listener,
}

impl<C: Container, P: Platform, const TAKERS: usize, const PUTTERS: usize> Future
    for Take<'_, C, P, TAKERS, PUTTERS>
{
    type Output = Result<C::Item, TakeError>;

    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        let Self { queue, listener } = self.get_mut();
        let attempt = || match queue.poll() {
            Err(TakeError::Empty) => None,
            outcome => Some(outcome),
        };
        // SAFETY: `listener` is only ever used with this set.
        unsafe { listener.poll(&queue.takers, cx.waker(), attempt, || !queue.is_empty()) }
            .map(|waited| waited?)
    }
}

impl<C: Container, P: Platform, const TAKERS: usize, const PUTTERS: usize> Drop
    for Take<'_, C, P, TAKERS, PUTTERS>
{
    fn drop(&mut self) {
        let Self { queue, listener } = self;
        // SAFETY: `listener` is only ever used with this set.
        unsafe { listener.stop(&queue.takers, || !queue.is_empty()) };
    }
}
