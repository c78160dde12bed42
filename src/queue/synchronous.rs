//! [`SynchronousQueue`]: the hand-off queue, made of a [`Dual`] stack or queue.
//!
//! A thread that finds no partner adds a [`Reservation`] to the list. The reservation is *decided*
//! when a partner has matched it, or when the queue is closed. `Dual` never sleeps, so this module
//! adds the spinning and the parking.
//!
//! A thread that finds the list empty first spins in an [`Exchanger`], where a match costs less. It
//! moves to the list when its pauses are over, or when another thread has joined the list. So it
//! overtakes nobody. Its own position among the waiters is fixed only when it joins the list.
//!
//! Under strict priorities a preempted partner must hold no waiter. So each call on `Dual` is made in
//! a critical section, and then wakes all of `sleepers`, whether or not it has made a match. In an
//! unfair queue the consumer that runs first takes the item, whichever of them was matched.

use core::{fmt, mem};

use super::error::{PutError, TakeError};
use super::interface::BlockingQueue;
use super::large::{self, Added, Step};
use super::methods::{impl_default, impl_iteration, queue_methods};
use super::work::WorkQueue;
use crate::lockfree::exchanger::Exchanger;
use crate::lockfree::{Dual, Fairness, Fifo, Lifo, Order, Refusal, Reservation, Wake};
use crate::platform::{self, Platform, Unparker};
use crate::sync::prefetch::LINE;
use crate::sync::{AtomicBool, AtomicUsize, Padded, Relaxed};
use crate::wait::{Claims, Spin, SpinPolicy, Wait, WaitError, WaitSet};

/// Builds a queue at compile time. It has room for its waiters' items, so an unoptimized build could
/// otherwise fill the stack with copies of it.
macro_rules! constant {
    ($queue:expr) => {{
        #[cfg(not(corepool_loom))]
        return const { $queue };
        #[cfg(corepool_loom)]
        $queue
    }};
}

/// A queue that holds nothing: each item goes straight from a producer to a consumer.
///
/// `offer` succeeds only if a consumer is waiting, and `poll` only if a producer is. Those two and
/// `close` are lock-free and never allocate, so an interrupt may call them. When a timeout races
/// with a match, the item either changes hands for both sides or stays with its producer.
///
/// Under [strict priorities](Platform::STRICT_PRIORITIES) each call takes a critical section, and an
/// unfair queue gives its item to the most urgent consumer.
///
/// `N` threads can wait without allocating, minus one for each other call that is in progress. With
/// `alloc`, any number can.
///
/// ```
/// use corepool_std::{PutError, SynchronousQueue};
///
/// let queue = SynchronousQueue::new();
/// assert_eq!(queue.offer(1), Err(PutError::Full(1)));
/// std::thread::scope(|scope| {
///     scope.spawn(|| queue.put(2));
///     assert_eq!(queue.take(), Ok(2));
/// });
/// ```
#[doc(alias = "rendezvous")]
pub struct SynchronousQueue<T, P: Platform, const N: usize = 4, O = Fairness> {
    waiters: Padded<Dual<T, O, N, PartnerWaker<P>>>,
    exchanger: Padded<Exchanger<T>>,
    /// How many waiters have used all of their pauses and found no partner. Accesses to this field
    /// and to `found_worker` are `Relaxed`, because both only tune the spinning.
    failed_spins: AtomicUsize,
    /// Whether the last `offer_job` found a worker that was waiting but not yet asleep.
    found_worker: AtomicBool,
    /// Where waiters sleep under strict priorities. Elsewhere a reservation holds its own waker.
    sleepers: WaitSet<P, 0>,
    /// The reservations of the consumers among `sleepers`, if the queue is unfair.
    takers: Claims,
}

/// An unfair [`SynchronousQueue`] for `N` waiters that starts as all-zero bytes.
///
/// ```
/// use corepool::queue::StaticSynchronousQueue;
/// use corepool_std::Std;
///
/// static HAND_OFF: StaticSynchronousQueue<u32, Std, 2> = StaticSynchronousQueue::new();
///
/// std::thread::spawn(|| HAND_OFF.put(2));
/// assert_eq!(HAND_OFF.take(), Ok(2));
/// ```
pub type StaticSynchronousQueue<T, P, const N: usize> = SynchronousQueue<T, P, N, Lifo>;

/// A fair [`SynchronousQueue`] for `N` waiters that starts as all-zero bytes.
pub type StaticFairSynchronousQueue<T, P, const N: usize> = SynchronousQueue<T, P, N, Fifo>;

/// How a waiter is woken once its reservation is decided.
pub(crate) enum PartnerWaker<P: Platform> {
    Thread(Unparker<P>),
    /// A future that sends on a channel.
    #[cfg(feature = "alloc")]
    Future(core::task::Waker),
}

impl<P: Platform> Wake for PartnerWaker<P> {
    fn wake(self) {
        match self {
            Self::Thread(thread) => platform::unpark::<P>(thread),
            #[cfg(feature = "alloc")]
            Self::Future(waker) => platform::contain::<P>(|| waker.wake()),
        }
    }
}

/// The spin of one wait, which begins in the exchanger and goes on in the list.
struct PartnerSpin<P> {
    spin: Spin<P>,
    /// Whether the spin has pauses whose failure has not been counted yet.
    has_pauses: bool,
}

impl<P: Platform> PartnerSpin<P> {
    #[inline]
    fn new(policy: SpinPolicy, wait: &Wait<'_, P>) -> Self {
        let policy = if P::STRICT_PRIORITIES { SpinPolicy::NONE } else { policy };
        let spin = Spin::until(policy, wait.deadline());
        Self { has_pauses: !spin.is_yielding(), spin }
    }

    /// Makes the next pause, if there is one. It never yields.
    #[inline]
    fn pause(&mut self) -> bool {
        !self.spin.is_yielding() && self.spin.pause()
    }
}

impl<T, P: Platform, const N: usize, O: Order> fmt::Debug for SynchronousQueue<T, P, N, O> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("SynchronousQueue")
            .field("is_fair", &self.is_fair())
            .field("is_closed", &self.is_closed())
            .finish()
    }
}

impl_default!([T, P: Platform, const N: usize, O: Order] SynchronousQueue<T, P, N, O>);
impl_iteration!([T, P: Platform, const N: usize, O: Order] SynchronousQueue<T, P, N, O> => T,);

impl<T, P: Platform, const N: usize> SynchronousQueue<T, P, N> {
    const_fn! {
        /// A queue that matches waiters in the order in which they came.
        pub const fn fair() -> Self {
            constant!(Self::with_order(Fairness::Fair))
        }
    }
}

impl<T, P: Platform, const N: usize, O: Order> SynchronousQueue<T, P, N, O> {
    const_fn! {
        /// A queue that matches its newest waiter first, unless its type says that it is fair.
        pub const fn new() -> Self {
            constant!(Self::with_order(O::DEFAULT))
        }
    }

    const_fn! {
        const fn with_order(order: O) -> Self {
            Self {
                waiters: Padded::new(Dual::with_order(order)),
                exchanger: Padded::new(Exchanger::new()),
                failed_spins: AtomicUsize::new(0),
                found_worker: AtomicBool::new(false),
                sleepers: WaitSet::new(),
                takers: Claims::new(),
            }
        }
    }

    queue_methods!(T);

    /// Whether waiters are matched in the order in which they came.
    pub fn is_fair(&self) -> bool {
        self.waiters.is_fair()
    }

    /// How many threads wait here: all producers, or all consumers. Counting visits each of them.
    /// A thread is not counted during the first microseconds of its wait.
    pub fn waiters(&self) -> usize {
        self.waiters.waiters()
    }

    /// The list of waiters, for a caller that holds its own reservation. A call that can decide
    /// another waiter goes through [`meet`](Self::meet).
    #[inline]
    pub(crate) fn dual(&self) -> &Dual<T, O, N, PartnerWaker<P>> {
        &self.waiters
    }

    /// Makes a call on `waiters` that can decide a reservation.
    #[inline(always)]
    pub(crate) fn meet<R>(&self, call: impl FnOnce() -> R) -> R {
        let result = platform::critical_section::<P, R>(call);
        if P::STRICT_PRIORITIES {
            self.sleepers.wake_all();
        }
        result
    }

    /// Whether a call that does not wait may match a thread in the exchanger.
    #[inline]
    fn may_exchange(&self) -> bool {
        !P::STRICT_PRIORITIES && !self.is_closed()
    }

    /// Begins a wait with the call `exchange`, which posts the caller in the exchanger, unless the list
    /// has waiters or the caller would not pause. An error holds what is left of the spin.
    #[inline]
    fn wait_in_exchanger<R>(
        &self,
        wait: &Wait<'_, P>,
        is_allowed: impl Fn() -> bool,
        exchange: impl FnOnce(&mut dyn FnMut() -> bool) -> Option<R>,
    ) -> Result<R, PartnerSpin<P>> {
        let may_stay = || !P::STRICT_PRIORITIES && self.waiters.is_idle() && is_allowed();
        if !may_stay() {
            return Err(PartnerSpin::new(SpinPolicy::HAND_OFF, wait));
        }
        let fits_a_line = size_of::<Exchanger<T>>() <= LINE;
        let policy = if fits_a_line { SpinPolicy::EXCHANGE } else { SpinPolicy::LARGE_EXCHANGE };
        let mut spin = PartnerSpin::new(policy, wait);
        let exchanged = spin.has_pauses.then(|| exchange(&mut || may_stay() && spin.pause()));
        exchanged.flatten().ok_or(spin)
    }

    /// Waits until a taker has `item`. A giver stays out of the exchanger while `has_listener`, and
    /// calls `on_listed` once it waits in the list.
    #[inline]
    pub(crate) fn wait_to_give(
        &self,
        item: &mut Option<T>,
        wait: &Wait<'_, P>,
        has_listener: impl Fn() -> bool,
        on_listed: impl FnOnce(),
    ) -> Added {
        wait.check().map_err(|reason| PutError::from_wait(reason, ()))?;
        let put = |stays: &mut dyn FnMut() -> bool| self.exchanger.put(item, stays).then_some(());
        let Err(spin) = self.wait_in_exchanger(wait, || !has_listener(), put) else {
            return Ok(());
        };
        let mut reservation = self.meet(|| self.waiters.put_in_place(item));
        if !reservation.is_decided() {
            on_listed();
        }
        let waited = self.await_partner(&mut reservation, wait, spin);
        platform::critical_section::<P, _>(|| reservation.finish_in_place(item))
            .map_err(|refusal| put_error((refusal, ()), waited))
    }

    /// Waits for an item in the list.
    #[inline]
    fn wait_in_list(&self, wait: &Wait<'_, P>, spin: PartnerSpin<P>) -> Result<T, TakeError> {
        if P::STRICT_PRIORITIES && !self.is_fair() {
            return self.take_by_priority(wait);
        }
        let mut reservation = self.meet(|| self.waiters.take());
        let waited = self.await_partner(&mut reservation, wait, spin);
        platform::critical_section::<P, _>(|| reservation.finish())
            .map_err(|refusal| take_error(refusal, waited))
    }

    /// Waits until `reservation` is decided, or returns the reason why `wait` ended first. A
    /// partner can still match the reservation after that, so the caller must call `finish`.
    #[inline]
    fn await_partner<const GIVES: bool>(
        &self,
        reservation: &mut Reservation<'_, T, O, N, PartnerWaker<P>, GIVES>,
        wait: &Wait<'_, P>,
        PartnerSpin { mut spin, mut has_pauses }: PartnerSpin<P>,
    ) -> Result<(), WaitError> {
        if P::STRICT_PRIORITIES {
            return self.sleepers.wait_until(&wait.even_if_full(), || reservation.is_decided());
        }
        while !reservation.is_decided() {
            wait.check()?;
            let skips_yields = spin.is_yielding()
                && mem::take(&mut has_pauses)
                && self
                    .failed_spins
                    .fetch_add(1, Relaxed)
                    .is_multiple_of(SpinPolicy::HAND_OFF_SLEEP_INTERVAL);
            if skips_yields {
                spin.give_up();
            }
            if !spin.pause() {
                reservation.listen(PartnerWaker::Thread(platform::unparker::<P>()));
                while !reservation.is_decided() {
                    wait.check()?;
                    wait.park_unless(|| reservation.is_decided());
                }
            }
        }
        Ok(())
    }

    /// Waits for an item under strict priorities, and takes one that was given to a consumer which has
    /// not run since.
    fn take_by_priority(&self, wait: &Wait<'_, P>) -> Result<T, TakeError> {
        let sleep = |has_item: &dyn Fn() -> bool| {
            // The reservation may have matched a producer.
            self.sleepers.wake_all();
            self.sleepers.wait_until(&wait.even_if_full(), has_item)
        };
        let (begin, is_met) = (|| self.waiters.take(), Reservation::is_decided);
        // SAFETY: this is the only use of `takers`. The shared reservations all wait in `waiters` for an
        // item and hold no waker, so one serves as well as another. A queue that two threads share has
        // items that are `Send`.
        let (waited, taken) =
            unsafe { self.takers.share::<P, _, _, _>(begin, is_met, sleep, |it| it.finish()) };
        taken.map_err(|refusal| take_error(refusal, waited))
    }

    /// Spins briefly, so that the worker which took the last job can return for the next one.
    ///
    /// Without this, a stream of short jobs wakes or starts a thread for each job. It spins only if
    /// the last call found a worker, so each wasted spin follows a wake-up that was saved.
    #[inline]
    fn spin_for_worker(&self) {
        let found_last_time = self.found_worker.load(Relaxed);
        let mut spin = Spin::<P>::new(if found_last_time {
            SpinPolicy::OFFER_BACKOFF
        } else {
            SpinPolicy::NONE
        });
        let mut found_worker = self.waiters.has_spinning_waiter();
        while !found_worker && spin.pause() {
            found_worker = self.waiters.has_spinning_waiter();
        }
        if found_worker != found_last_time {
            self.found_worker.store(found_worker, Relaxed);
        }
    }
}

/// Converts a refusal to an error. `waited` is `Err` if a wait ended early, and otherwise `Ok`.
pub(crate) fn put_error<T>(
    (refusal, item): (Refusal, T),
    waited: Result<(), WaitError>,
) -> PutError<T> {
    match (refusal, waited) {
        (Refusal::NoPartner, Ok(())) => PutError::Full(item),
        (Refusal::NoPartner, Err(reason)) => PutError::from_wait(reason, item),
        (Refusal::Closed, _) => PutError::Closed(item),
        (Refusal::TooManyWaiters, _) => PutError::TooManyWaiters(item),
    }
}

/// As [`put_error`], for a consumer.
fn take_error(refusal: Refusal, waited: Result<(), WaitError>) -> TakeError {
    match refusal {
        Refusal::NoPartner => waited.map_or_else(TakeError::from, |()| TakeError::Empty),
        Refusal::Closed => TakeError::Closed,
        Refusal::TooManyWaiters => TakeError::TooManyWaiters,
    }
}

impl<T, P: Platform, const N: usize, O: Order> BlockingQueue for SynchronousQueue<T, P, N, O> {
    type Item = T;
    type Platform = P;

    #[inline]
    fn offer(&self, item: T) -> Result<(), PutError<T>> {
        let item = &mut Some(item);
        large::hand_back(self.add_in_place(item, Step::Offer), item)
    }

    #[inline]
    fn poll(&self) -> Result<T, TakeError> {
        if self.may_exchange()
            && let Some(item) = self.exchanger.poll()
        {
            return Ok(item);
        }
        self.meet(|| self.waiters.poll()).map_err(|refusal| take_error(refusal, Ok(())))
    }

    fn wait_to_put(&self, item: T, wait: &Wait<'_, P>) -> Result<(), PutError<T>> {
        let item = &mut Some(item);
        large::hand_back(self.add_in_place(item, Step::WaitToPut(wait)), item)
    }

    #[inline]
    fn add_in_place(&self, item: &mut Option<T>, step: Step<'_, P>) -> Added {
        match step {
            Step::WaitToPut(wait) => self.wait_to_give(item, wait, || false, || ()),
            // A channel may have left this giver's last item in the list, and that must go first.
            _ if !P::STRICT_PRIORITIES && self.waiters.is_idle() && self.exchanger.offer(item) => {
                Ok(())
            }
            _ => {
                let offered = self.meet(|| self.waiters.offer_in_place(item));
                offered.map_err(|refusal| put_error((refusal, ()), Ok(())))
            }
        }
    }

    fn wait_to_take(&self, wait: &Wait<'_, P>) -> Result<T, TakeError> {
        wait.check()?;
        self.wait_in_exchanger(wait, || true, |stays| self.exchanger.take(stays))
            .or_else(|spin| self.wait_in_list(wait, spin))
    }

    fn close(&self) {
        self.meet(|| self.waiters.close());
    }

    fn is_closed(&self) -> bool {
        self.waiters.is_closed()
    }

    /// Always 0, even while producers wait.
    fn len(&self) -> usize {
        0
    }

    fn capacity(&self) -> Option<usize> {
        Some(0)
    }
}

impl<T: Send, P: Platform, const N: usize, O: Order> WorkQueue<T, P>
    for SynchronousQueue<T, P, N, O>
{
    #[inline]
    fn offer_job(&self, job: T, _priority: i32) -> Result<(), PutError<T>> {
        self.spin_for_worker();
        BlockingQueue::offer(self, job)
    }

    #[inline]
    fn poll_job(&self, _worker: usize) -> Result<T, TakeError> {
        BlockingQueue::poll(self)
    }

    /// A worker stays out of the exchanger, because `spin_for_worker` looks only at the list.
    fn take_job(&self, _worker: usize, wait: &Wait<'_, P>) -> Result<T, TakeError> {
        wait.check()?;
        self.wait_in_list(wait, PartnerSpin::new(SpinPolicy::HAND_OFF, wait))
    }

    fn close_jobs(&self) {
        self.meet(|| self.waiters.close());
    }

    fn queued_jobs(&self) -> usize {
        0
    }

    fn is_bounded(&self) -> bool {
        true
    }
}
