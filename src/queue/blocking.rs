//! [`Blocking`]: the waiting that turns any [`Container`] into a blocking queue.
//!
//! Consumers wait in the [`WaitSet`] `takers`, and producers in `putters`. Each successful call
//! notifies the other set.
//!
//! A thread sleeps only after the container has returned `Empty` or `Full`. `Busy` means that
//! another thread is in the middle of a call. That thread may already have checked for waiters, so
//! sleeping on `Busy` could lose a wake-up. The caller instead spins briefly, and then yields or
//! sleeps briefly until it can proceed.
//!
//! Under strict priorities a thread may be preempted for good between its change and its
//! notification. So a call that fails also notifies the other set, and repeats that notification.
//!
//! The `*_with` methods take the push or pop operation as an argument. They serve wrappers that
//! have more than one, such as the two ends of a deque.

#[cfg(feature = "alloc")]
use alloc::{collections::VecDeque, vec::Vec};

use super::error::{PutError, TakeError};
use super::interface::BlockingQueue;
use super::large::{self, Added, Step, is_large};
use super::methods::queue_methods;
use super::takers::Takers;
use super::work::WorkQueue;
use super::work::offer_from;
use crate::lockfree::{Container, PopError, PushError};
use crate::platform::{self, Instant, Platform};
use crate::sync::{Crowd, Padded};
use crate::wait::{Spin, SpinPolicy, Wait, WaitSet};

/// A blocking queue over any [`Container`], which can also serve a pool.
///
/// Without `alloc`, `TAKERS` consumers and `PUTTERS` producers can sleep at once. With it, any
/// number can.
///
/// ```
/// use corepool::lockfree::StaticRing;
/// use corepool::queue::Blocking;
/// use corepool_std::Std;
///
/// let queue: Blocking<_, Std> = Blocking::new(StaticRing::<&str, 4>::new());
/// queue.put("hello")?;
/// assert_eq!(queue.take()?, "hello");
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
// On a microcontroller the wait sets come first, so that short load instructions can reach them.
#[cfg_attr(target_os = "none", repr(C))]
pub struct Blocking<C, P: Platform, const TAKERS: usize = 0, const PUTTERS: usize = TAKERS> {
    pub(super) takers: Padded<Takers<P, TAKERS>>,
    pub(super) putters: Padded<WaitSet<P, PUTTERS>>,
    pub(super) container: C,
    /// The consumers and the producers that have found the container busy.
    busy_takers: Crowd,
    busy_putters: Crowd,
}

opaque_debug!(
    Blocking<C, P, TAKERS, PUTTERS> where [C, P: Platform, const TAKERS: usize, const PUTTERS: usize]
);

impl<C: Container, P: Platform, const TAKERS: usize, const PUTTERS: usize>
    Blocking<C, P, TAKERS, PUTTERS>
{
    const_fn! {
        /// A queue of what `container` holds.
        pub const fn new(container: C) -> Self {
            Self {
                container,
                takers: Padded::new(Takers::new()),
                putters: Padded::new(WaitSet::new()),
                busy_takers: Crowd::new(),
                busy_putters: Crowd::new(),
            }
        }
    }

    /// Whether a failed call notifies. A container that can be busy may look both full and empty, and
    /// its producers and consumers would then wake each other without end.
    const NOTIFIES_ON_FAILURE: bool = P::STRICT_PRIORITIES && !C::CAN_BE_BUSY;

    /// Makes one push or pop, in a critical section if a preempted one would hold a place.
    #[inline(always)]
    fn unpreempted<R>(step: impl FnOnce() -> R) -> R {
        if C::HOLDS_A_CELL { platform::critical_section::<P, R>(step) } else { step() }
    }

    queue_methods!(C::Item);

    /// The container. A change that is made directly on it wakes no waiter.
    #[inline]
    pub fn container(&self) -> &C {
        &self.container
    }

    /// Wakes a consumer for an item that was added through [`container`](Self::container).
    #[inline]
    pub fn notify_not_empty(&self) {
        Self::notify(&self.takers);
    }

    /// Wakes a producer for room that was made through [`container`](Self::container).
    #[inline]
    pub fn notify_not_full(&self) {
        Self::notify(&self.putters);
    }

    /// Wakes one waiter. That is enough for any number of items, because each waiter wakes the next
    /// one while items remain.
    #[inline(always)]
    fn notify<const N: usize>(waiters: &WaitSet<P, N>) {
        if N == 0 && !cfg!(feature = "alloc") {
            // This set has no slots, so it never has a sleeper.
        } else if C::IS_SEQ_CST {
            waiters.wake_one_after_seq_cst();
        } else {
            waiters.wake_one();
        }
    }

    /// Pauses after `Busy`, and gives the core up if the container stays busy. The other thread has then
    /// been preempted, or contention is so high that this core is more useful to another thread.
    #[cold]
    #[inline(never)]
    fn back_off(&self, crowd: &Crowd, policy: &SpinPolicy, spin: &mut Option<Spin<P>>) {
        let spin_policy = policy.for_capacity(self.capacity());
        let spin = spin.get_or_insert_with(|| Spin::for_retries(spin_policy));
        match platform::has_many_cores::<P>() {
            // The crowd includes threads that have given their core up, and those do not compete.
            true => crowd.pause(platform::cores::<P>(), || spin.before_retry()),
            false => spin.before_retry(),
        }
    }

    /// Whether a blocking call on a small queue first watches the container's guess, and makes a
    /// real attempt only after that. The two sides of such a queue wait for each other all the time,
    /// and each failed attempt takes a cache line from the other side.
    const CAN_WATCH: bool = C::CAN_GUESS && !is_large::<C::Item>();

    #[inline(always)]
    fn is_small(&self) -> bool {
        self.capacity().is_some_and(|capacity| capacity <= SpinPolicy::NEXT_SLOT_CAPACITY)
    }

    /// `offer`, with another way to push.
    #[inline(always)]
    pub(crate) fn offer_with<T>(
        &self,
        item: T,
        mut push: impl FnMut(&C, T) -> Result<(), PushError<T>>,
    ) -> Result<(), PutError<T>> {
        let mut outcome = Self::unpreempted(
            #[inline(always)]
            || push(&self.container, item),
        );
        if C::CAN_BE_BUSY
            && let Err(PushError::Busy(item)) = outcome
        {
            outcome = self.retry_push(item, push);
        }
        if outcome.is_ok() || Self::NOTIFIES_ON_FAILURE {
            self.notify_not_empty();
        }
        match outcome {
            Ok(()) => Ok(()),
            Err(PushError::Closed(item)) => Err(PutError::Closed(item)),
            Err(full) => Err(PutError::Full(full.into_inner())),
        }
    }

    #[cold]
    #[inline(never)]
    fn retry_push<T>(
        &self,
        mut item: T,
        mut push: impl FnMut(&C, T) -> Result<(), PushError<T>>,
    ) -> Result<(), PushError<T>> {
        let mut spin = None;
        loop {
            self.back_off(&self.busy_putters, &SpinPolicy::BUSY_BACKOFF, &mut spin);
            match push(&self.container, item) {
                Err(PushError::Busy(refused)) => item = refused,
                result => return result,
            }
        }
    }

    /// `poll`, with another way to pop.
    #[inline(always)]
    pub(crate) fn poll_with<T>(
        &self,
        pop: impl FnMut(&C) -> Result<T, PopError>,
    ) -> Result<T, TakeError> {
        self.poll_backing_off(&SpinPolicy::BUSY_BACKOFF, pop)
    }

    #[inline(always)]
    fn poll_backing_off<T>(
        &self,
        when_busy: &SpinPolicy,
        mut pop: impl FnMut(&C) -> Result<T, PopError>,
    ) -> Result<T, TakeError> {
        let mut spin = None;
        loop {
            let outcome = Self::unpreempted(
                #[inline(always)]
                || pop(&self.container),
            );
            if outcome.is_ok() || Self::NOTIFIES_ON_FAILURE {
                self.notify_not_full();
            }
            match outcome {
                Ok(item) => return Ok(item),
                Err(PopError::Closed) => return Err(TakeError::Closed),
                Err(PopError::Busy) if C::CAN_BE_BUSY => {
                    self.back_off(&self.busy_takers, when_busy, &mut spin)
                }
                Err(_) => return Err(TakeError::Empty),
            }
        }
    }

    /// `offer_batch`, with another way to push.
    #[cfg(feature = "alloc")]
    #[inline]
    pub(crate) fn offer_batch_with<T>(
        &self,
        items: &mut VecDeque<T>,
        push_some: impl Fn(&C, &mut VecDeque<T>) -> Result<(), PushError<()>>,
    ) {
        // A comparator can panic after a part of the batch has been added.
        let notify_on_panic = OnDrop(|| self.notify_not_empty());
        while !items.is_empty() && self.offer_with((), |inner, ()| push_some(inner, items)).is_ok()
        {
        }
        core::mem::forget(notify_on_panic);
    }

    /// `drain_to`, with another way to pop.
    #[cfg(feature = "alloc")]
    #[inline]
    pub(crate) fn drain_with<T>(
        &self,
        items: &mut Vec<T>,
        limit: usize,
        pop_some: impl Fn(&C, &mut Vec<T>, usize) -> Result<(), PopError>,
    ) -> usize {
        // With a huge limit, fast producers could keep this call running for ever, so it stops at
        // the current length. A small limit skips `len`, which would take the producers' cache
        // line.
        const SMALL: usize = 1024;
        let limit = if limit > SMALL { limit.min(self.len()) } else { limit };
        let before = items.len();
        // A comparator can panic after a part of the batch has been removed.
        let notify_on_panic = OnDrop(|| self.notify_not_full());
        while let left @ 1.. = limit.saturating_sub(items.len() - before)
            && self.poll_with(|inner| pop_some(inner, items, left)).is_ok()
        {}
        core::mem::forget(notify_on_panic);
        items.len() - before
    }

    /// `wait_to_put`, with another way to push.
    pub(crate) fn wait_to_put_with<T>(
        &self,
        mut item: T,
        wait: &Wait<'_, P>,
        mut push: impl FnMut(&C, T) -> Result<(), PushError<T>>,
    ) -> Result<(), PutError<T>> {
        if const { Self::CAN_WATCH } && self.is_small() {
            Spin::<P>::watch(wait.deadline(), || self.container.may_have_room());
            match self.offer_with(item, &mut push) {
                Err(PutError::Full(refused)) => item = refused,
                result => return result,
            }
        }
        wait_for_room(self, &self.putters, item, wait, |item| self.offer_with(item, &mut push))
    }

    /// `add_in_place`, with another way to push.
    pub(crate) fn add_in_place_with(
        &self,
        step: Step<'_, P>,
        mut push: impl FnMut(&C) -> Result<(), PushError<()>>,
    ) -> Added {
        match step {
            Step::WaitToPut(wait) => self.wait_to_put_with((), wait, |inner, ()| push(inner)),
            _ => self.offer_with((), |inner, ()| push(inner)),
        }
    }

    /// `wait_to_take`, with another way to pop.
    #[inline]
    pub(crate) fn wait_to_take_with<T>(
        &self,
        wait: &Wait<'_, P>,
        mut pop: impl FnMut(&C) -> Result<T, PopError>,
    ) -> Result<T, TakeError> {
        if const { Self::CAN_WATCH } && self.is_small() {
            Spin::<P>::watch(wait.deadline(), || self.container.may_have_item());
            match self.poll_with(&mut pop) {
                Err(TakeError::Empty) => {}
                result => return result,
            }
        }
        let attempt = |when_busy: &_| match self.poll_backing_off(when_busy, &mut pop) {
            Err(TakeError::Empty) => None,
            result => Some(result),
        };
        self.takers.wait_for_item(&self.container, wait, attempt)?
    }
}

/// Waits in `putters` until `offer`, which adds an item to `queue`, stops returning `Full`.
#[inline]
pub(super) fn wait_for_room<T, P: Platform, const N: usize>(
    queue: &impl BlockingQueue,
    putters: &WaitSet<P, N>,
    item: T,
    wait: &Wait<'_, P>,
    mut offer: impl FnMut(T) -> Result<(), PutError<T>>,
) -> Result<(), PutError<T>> {
    let mut pending = Some(item);
    let attempt = || match offer(pending.take()?) {
        Err(PutError::Full(item)) => {
            pending = Some(item);
            None
        }
        result => Some(result),
    };
    let has_room = || queue.remaining_capacity() != Some(0);
    putters
        .wait_with(SpinPolicy::STREAM.for_capacity(queue.capacity()), wait, attempt, has_room)
        .unwrap_or_else(|reason| {
            pending.map_or(Ok(()), |item| Err(PutError::from_wait(reason, item)))
        })
}

/// Runs a closure when it goes out of scope, also during a panic.
pub(crate) struct OnDrop<F: Fn()>(pub(crate) F);

impl<F: Fn()> Drop for OnDrop<F> {
    fn drop(&mut self) {
        self.0();
    }
}

impl<C: Container, P: Platform, const TAKERS: usize, const PUTTERS: usize> BlockingQueue
    for Blocking<C, P, TAKERS, PUTTERS>
{
    type Item = C::Item;
    type Platform = P;

    #[inline(always)]
    fn offer(&self, item: C::Item) -> Result<(), PutError<C::Item>> {
        if const { is_large::<C::Item>() } {
            return large::offer(&mut Some(item), |item, step| self.add_in_place(item, step));
        }
        self.offer_with(item, C::push)
    }

    fn add_in_place(&self, item: &mut Option<C::Item>, step: Step<'_, P>) -> Added {
        self.add_in_place_with(step, |inner| inner.push_in_place(item))
    }

    #[inline(always)]
    fn poll(&self) -> Result<C::Item, TakeError> {
        self.poll_with(C::pop)
    }

    #[inline(always)]
    fn offer_before_waiting(&self, item: C::Item) -> Result<(), PutError<C::Item>> {
        if const { Self::CAN_WATCH } && self.is_small() && !self.container.may_have_room() {
            return Err(PutError::Full(item));
        }
        self.offer(item)
    }

    #[inline(always)]
    fn poll_before_waiting(&self) -> Result<C::Item, TakeError> {
        if const { Self::CAN_WATCH } && self.is_small() && !self.container.may_have_item() {
            return Err(TakeError::Empty);
        }
        self.poll()
    }

    #[inline(never)]
    fn wait_to_put(&self, item: C::Item, wait: &Wait<'_, P>) -> Result<(), PutError<C::Item>> {
        self.wait_to_put_with(item, wait, C::push)
    }

    #[cfg_attr(target_os = "none", inline)]
    #[cfg_attr(not(target_os = "none"), inline(never))]
    fn wait_to_take(&self, wait: &Wait<'_, P>) -> Result<C::Item, TakeError> {
        self.wait_to_take_with(wait, C::pop)
    }

    fn close(&self) {
        self.container.close();
        self.takers.wake_all();
        if PUTTERS > 0 || cfg!(feature = "alloc") {
            self.putters.wake_all();
        }
    }

    fn is_closed(&self) -> bool {
        self.container.is_closed()
    }

    fn len(&self) -> usize {
        self.container.len()
    }

    fn capacity(&self) -> Option<usize> {
        self.container.capacity()
    }

    #[cfg(feature = "alloc")]
    fn offer_batch(&self, items: &mut VecDeque<C::Item>) {
        self.offer_batch_with(items, C::push_some);
    }

    #[cfg(feature = "alloc")]
    fn drain_to(&self, items: &mut Vec<C::Item>, limit: usize) -> usize {
        self.drain_with(items, limit, C::pop_some)
    }
}

impl<C, P, const TAKERS: usize, const PUTTERS: usize> WorkQueue<C::Item, P>
    for Blocking<C, P, TAKERS, PUTTERS>
where
    C: Container + Send + Sync,
    P: Platform,
{
    #[inline]
    fn offer_job(&self, job: C::Item, priority: i32) -> Result<(), PutError<C::Item>> {
        self.offer_with(job, |inner, job| inner.push_with_priority(job, priority))
    }

    #[inline(always)]
    fn offer_job_from(&self, job: &mut Option<C::Item>, priority: i32) -> Result<(), PutError<()>> {
        if C::HAS_PRIORITIES || job.is_none() {
            return offer_from(job, |job| self.offer_job(job, priority));
        }
        self.offer_with(
            (),
            #[inline(always)]
            |inner, ()| inner.push_in_place(job),
        )
    }

    #[inline]
    fn watch_for_room(&self) {
        if const { Self::CAN_WATCH } && self.is_small() && !self.container.may_have_room() {
            Spin::<P>::watch(Instant::NEVER, || self.container.may_have_room());
        }
    }

    #[inline]
    fn poll_job(&self, _worker: usize) -> Result<C::Item, TakeError> {
        self.poll()
    }

    #[inline(always)]
    fn poll_job_into(&self, job: &mut Option<C::Item>, _worker: usize) -> Result<(), TakeError> {
        self.poll_with(
            #[inline(always)]
            |inner| inner.pop_into(job),
        )
    }

    fn take_job(&self, _worker: usize, wait: &Wait<'_, P>) -> Result<C::Item, TakeError> {
        self.wait_to_take(wait)
    }

    fn evict_job(&self, priority: i32) -> Option<C::Item> {
        self.poll_with(|inner| inner.evict(priority)).ok()
    }

    fn purge_jobs(&self, is_spent: &dyn Fn(&C::Item) -> bool) -> usize {
        let _notify = OnDrop(|| self.notify_not_full());
        self.poll_with(|inner| inner.purge(is_spent).map_err(|_| PopError::Busy)).unwrap_or(0)
    }

    fn close_jobs(&self) {
        self.close();
    }

    fn queued_jobs(&self) -> usize {
        self.len()
    }

    fn is_bounded(&self) -> bool {
        self.capacity().is_some()
    }

    fn has_priorities(&self) -> bool {
        C::HAS_PRIORITIES
    }
}
