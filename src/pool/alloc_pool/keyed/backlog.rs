//! [`Backlog`]: the waiting jobs of one key, oldest first.
//!
//! Each job has a number, by which it can be removed. That leaves a *tombstone*, and the tombstones
//! are dropped together once they fill half of the list.

use alloc::collections::VecDeque;
use core::mem;

/// A list that has room for no more than this keeps its memory.
const SHORT: usize = 512;

pub(super) struct Backlog<J> {
    /// The oldest job, if it came to an empty backlog. A key with one job thus needs no allocation.
    first: (usize, Option<J>),
    rest: VecDeque<(usize, Option<J>)>,
    tombstones: usize,
    next_number: usize,
}

impl<J> Backlog<J> {
    #[inline]
    pub(super) fn new() -> Self {
        Self { first: (0, None), rest: VecDeque::new(), tombstones: 0, next_number: 0 }
    }

    #[inline]
    pub(super) fn is_empty(&self) -> bool {
        self.first.1.is_none() && self.rest.len() == self.tombstones
    }

    /// The number that the next job will have.
    pub(super) fn next_number(&self) -> usize {
        self.next_number
    }

    #[inline(always)]
    pub(super) fn push(&mut self, job: J) {
        let number = self.next_number;
        self.next_number = number.wrapping_add(1);
        if self.is_empty() {
            self.first = (number, Some(job));
        } else {
            self.rest.push_back((number, Some(job)));
        }
    }

    pub(super) fn pop(&mut self) -> Option<J> {
        let mut job = None;
        self.pop_to(&mut job);
        job
    }

    /// Moves the oldest job to `place`, which is `None`. That spares the caller several copies of it.
    #[inline(always)]
    pub(super) fn pop_to(&mut self, place: &mut Option<J>) {
        if self.first.1.is_some() {
            return move_job(&mut self.first.1, place);
        }
        while let Some((_, job)) = self.rest.front_mut() {
            move_job(job, place);
            mem::forget(self.rest.pop_front());
            if place.is_some() {
                return shrink(&mut self.rest);
            }
            self.tombstones -= 1;
        }
    }

    /// Removes the job with this number, if it still waits.
    pub(super) fn remove(&mut self, number: usize) -> Option<J> {
        if let Some(job) = self.first.1.take_if(|_| self.first.0 == number) {
            return Some(job);
        }
        // Numbers wrap, so they are compared by their distance from the oldest.
        let oldest = self.rest.front()?.0;
        let distance = |number: usize| number.wrapping_sub(oldest);
        let index = self.rest.binary_search_by_key(&distance(number), |it| distance(it.0)).ok()?;
        let job = self.rest[index].1.take()?;
        self.tombstones += 1;
        if self.tombstones > self.rest.len() / 2 {
            self.rest.retain(|(_, job)| job.is_some());
            self.tombstones = 0;
            shrink(&mut self.rest);
        }
        Some(job)
    }
}

#[inline(always)]
fn move_job<J>(from: &mut Option<J>, empty: &mut Option<J>) {
    mem::forget(mem::replace(empty, from.take()));
}

/// Frees the memory of a list that is mostly unused.
#[inline]
pub(super) fn shrink<T>(list: &mut VecDeque<T>) {
    #[cold]
    fn move_to_smaller<T>(list: &mut VecDeque<T>) {
        // A buffer that is freed whole can be reused. One that shrinks returns its pages to the system,
        // and the next burst would have to fault them in again.
        let mut smaller = VecDeque::with_capacity((SHORT / 2).max(2 * list.len()));
        smaller.append(list);
        *list = smaller;
    }

    if list.capacity() > SHORT && list.len() < list.capacity() / 8 {
        move_to_smaller(list);
    }
}
