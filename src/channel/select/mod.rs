//! [`Select`]: a thread's wait for the first of several receivers and tasks.
//!
//! Each receiver or task is an [`Arm`]. Selecting an arm receives its item at once, and the
//! [`SelectedOperation`] holds that item until the caller names the receiver, and thus its type.
//!
//! # Fairness
//!
//! The first search tests the arms in a random order, so its choice among the ready ones is uniform.
//! Each later search starts after the arm that the last one chose, so the ready arms take turns.
//!
//! If a search found only the arm that was chosen before it, the others are probably idle. That arm
//! is then tested first a few more times, once for every four arms. A ready arm among `n` is thus
//! chosen within `n + n / 4` selections.

mod arm;
mod erased;
mod wait;

use alloc::vec::Vec;
use core::time::Duration;

pub use arm::Arm;
use erased::Erased;
pub use wait::Limit;
use wait::{Start, wait_for_arm};

use super::error::{
    ReadyTimeoutError, RecvError, SelectTimeoutError, TryReadyError, TrySelectError,
};
use super::receiver::Receiver;
use crate::platform::{self, Clock, Instant, Platform};
use crate::queue::Deadline;
use crate::task::TaskHandle;

/// A list of receivers and tasks, of which a thread waits for the first that is ready.
///
/// A receiver is ready when it has an item or is disconnected, and a task when it has finished.
/// Both then stay ready, so [`remove`](Self::remove) them. No call here stops when the calling task
/// is cancelled.
pub struct Select<'a, P: Platform> {
    arms: Vec<Arm<'a, P>>,
    next_index: usize,
    start: Start,
    /// False in a biased select, whose arms stay in the order of their indices.
    is_fair: bool,
    /// How many more searches start at the arm that was chosen last.
    repeats: usize,
}

opaque_debug!(Select<'_, P> where [P: Platform]);

impl<'a, P: Platform> Select<'a, P> {
    /// An empty list. With a random `seed`, it chooses fairly among the arms that are ready. With
    /// `None`, it always chooses the one that was added first.
    #[inline]
    pub fn with_seed(seed: Option<u32>) -> Self {
        let start = seed.map_or(Start::At(0), Start::Shuffling);
        Self {
            arms: Vec::with_capacity(16),
            next_index: 0,
            start,
            is_fair: seed.is_some(),
            repeats: 0,
        }
    }

    /// Adds a receiver, and returns its index. Indices count up from 0.
    #[inline]
    pub fn recv<T>(&mut self, receiver: &'a Receiver<T, P>) -> usize {
        self.add(Arm::recv(self.next_index, receiver))
    }

    /// Adds a task, and returns its index. Once it is selected, `join` on its handle does not wait.
    #[inline]
    pub fn finished<T>(&mut self, handle: &'a TaskHandle<T, P>) -> usize {
        self.add(Arm::finished(self.next_index, handle))
    }

    #[inline]
    fn add(&mut self, arm: Arm<'a, P>) -> usize {
        self.arms.push(arm);
        self.next_index += 1;
        self.next_index - 1
    }

    /// Removes a receiver or a task. The others keep their indices.
    ///
    /// # Panics
    ///
    /// If nothing in the list has that index.
    #[track_caller]
    pub fn remove(&mut self, index: usize) {
        let Some(position) = self.arms.iter().position(|arm| arm.index == index) else {
            panic!("this select has no receiver or task with the index {index}");
        };
        self.arms.remove(position);
        if let Start::At(start) = &mut self.start {
            *start -= usize::from(position < *start);
        }
    }

    /// Waits until a receiver or a task is ready, and selects it.
    ///
    /// # Panics
    ///
    /// If the list is empty.
    #[inline]
    #[track_caller]
    pub fn select(&mut self) -> SelectedOperation<'a, P> {
        self.select_within(|| Limit::Until(Instant::NEVER)).expect("the wait has no limit")
    }

    /// Selects a receiver or a task that is ready now.
    ///
    /// # Errors
    ///
    /// If none is ready.
    #[inline]
    pub fn try_select(&mut self) -> Result<SelectedOperation<'a, P>, TrySelectError> {
        self.select_within(|| Limit::NoWait).ok_or(TrySelectError)
    }

    /// [`select`](Self::select), which waits at most `timeout`.
    ///
    /// # Errors
    ///
    /// If the time runs out.
    #[inline]
    pub fn select_timeout(
        &mut self,
        timeout: Duration,
    ) -> Result<SelectedOperation<'a, P>, SelectTimeoutError> {
        self.select_deadline(timeout)
    }

    /// [`select`](Self::select), which waits until `deadline`. That may be a `std::time::Instant`.
    ///
    /// # Errors
    ///
    /// If the time runs out.
    #[inline]
    pub fn select_deadline(
        &mut self,
        deadline: impl Deadline<P>,
    ) -> Result<SelectedOperation<'a, P>, SelectTimeoutError> {
        self.select_within(|| Limit::at::<P>(deadline)).ok_or(SelectTimeoutError)
    }

    /// Waits until a receiver or a task is ready, and returns its index. This receives nothing, so
    /// another receiver may take the item first.
    ///
    /// # Panics
    ///
    /// If the list is empty.
    #[track_caller]
    pub fn ready(&mut self) -> usize {
        self.ready_within(|| Limit::Until(Instant::NEVER)).expect("the wait has no limit")
    }

    /// The index of a receiver or a task that is ready now.
    ///
    /// # Errors
    ///
    /// If none is ready.
    pub fn try_ready(&mut self) -> Result<usize, TryReadyError> {
        self.ready_within(|| Limit::NoWait).ok_or(TryReadyError)
    }

    /// [`ready`](Self::ready), which waits at most `timeout`.
    ///
    /// # Errors
    ///
    /// If the time runs out.
    pub fn ready_timeout(&mut self, timeout: Duration) -> Result<usize, ReadyTimeoutError> {
        self.ready_deadline(timeout)
    }

    /// [`ready`](Self::ready), which waits until `deadline`. That may be a `std::time::Instant`.
    ///
    /// # Errors
    ///
    /// If the time runs out.
    pub fn ready_deadline(
        &mut self,
        deadline: impl Deadline<P>,
    ) -> Result<usize, ReadyTimeoutError> {
        self.ready_within(|| Limit::at::<P>(deadline)).ok_or(ReadyTimeoutError)
    }

    #[inline]
    #[track_caller]
    fn select_within(&mut self, limit: impl FnOnce() -> Limit) -> Option<SelectedOperation<'a, P>> {
        let mut item = Erased::empty();
        let found =
            wait_for_arm(&mut self.arms, self.start, limit, |arm| arm.try_select(&mut item));
        Some(SelectedOperation::new(self.choose(found?), item))
    }

    #[track_caller]
    fn ready_within(&mut self, limit: impl FnOnce() -> Limit) -> Option<usize> {
        let found = wait_for_arm(&mut self.arms, self.start, limit, Arm::is_ready)?;
        Some(self.choose(found).index)
    }

    /// Returns the arm at `position`, and decides where the next search starts.
    #[inline]
    fn choose(&mut self, position: usize) -> &Arm<'a, P> {
        if self.is_fair {
            self.repeats = match self.start {
                Start::At(start) if start == position + 1 => self.arms.len() / 4,
                Start::At(start) if start == position => self.repeats.saturating_sub(1),
                _ => 0,
            };
            self.start = Start::At(position + usize::from(self.repeats == 0));
        }
        &self.arms[position]
    }
}

impl Limit {
    /// The limit that ends at `deadline`.
    #[inline]
    pub fn at<P: Platform>(deadline: impl Deadline<P>) -> Self {
        const { assert!(P::Clock::EXISTS, "a timed call needs a platform with a `Clock`") };
        Self::Until(deadline.resolve(platform::now::<P>))
    }
}

/// One select over `arms`, which allocates no list. `seed` is as for [`Select::with_seed`].
#[inline]
#[track_caller]
pub fn select_once<'a, P: Platform, const N: usize>(
    mut arms: [Arm<'a, P>; N],
    seed: Option<u32>,
    limit: impl FnOnce() -> Limit,
) -> Option<SelectedOperation<'a, P>> {
    let start = seed.map_or(Start::At(0), Start::Shuffling);
    let mut item = Erased::empty();
    let found = wait_for_arm(&mut arms, start, limit, |arm| arm.try_select(&mut item))?;
    Some(SelectedOperation::new(&arms[found], item))
}

/// The receiver or the task that a [`Select`] has chosen.
///
/// A receiver's item has already left its channel. Call [`recv`](Self::recv) to get it.
///
/// # Panics
///
/// Dropping this panics if it holds an item, so that no item is lost quietly.
#[must_use = "call `recv` to get the item that was selected"]
pub struct SelectedOperation<'a, P: Platform> {
    index: usize,
    /// The id of the channel, which is borrowed for `'a`. It is `None` for a task.
    channel: Option<usize>,
    /// The item from that channel. It is empty if the channel is disconnected.
    item: Erased<'a>,
    platform: core::marker::PhantomData<fn() -> P>,
}

opaque_debug!(SelectedOperation<'_, P> where [P: Platform]);

impl<'a, P: Platform> SelectedOperation<'a, P> {
    #[inline]
    fn new(arm: &Arm<'a, P>, item: Erased<'a>) -> Self {
        Self { index: arm.index, channel: arm.channel_id(), item, platform: <_>::default() }
    }

    /// The index that [`Select::recv`] or [`Select::finished`] returned.
    #[inline]
    pub fn index(&self) -> usize {
        self.index
    }

    /// Returns the item that was selected from `receiver`.
    ///
    /// # Errors
    ///
    /// If the channel is empty and every sender has been dropped.
    ///
    /// # Panics
    ///
    /// If something other than the channel of `receiver` was selected.
    #[inline]
    #[track_caller]
    pub fn recv<T>(mut self, receiver: &Receiver<T, P>) -> Result<T, RecvError> {
        if self.channel != Some(receiver.0.id()) {
            // Dropping `self` with its item would panic a second time.
            self.item = Erased::empty();
            panic!("this receiver is not the one that was selected");
        }
        // SAFETY: both channels are alive and have one id, so they are the same channel. A channel
        // is invariant in `T`, so all of its ends have the same type.
        unsafe { self.item.take() }.ok_or(RecvError)
    }
}

impl<P: Platform> Drop for SelectedOperation<'_, P> {
    #[inline]
    fn drop(&mut self) {
        assert!(
            self.item.is_empty() || P::is_panicking(),
            "a selected item was dropped; call `recv` on the `SelectedOperation`"
        );
    }
}
