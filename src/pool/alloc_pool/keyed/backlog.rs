//! [`Backlog`]: the waiting jobs of one key, oldest first.
//!
//! Each job has a number, by which it can be removed. That leaves a *tombstone*, and the tombstones
//! are dropped together once they fill half of the list.

use alloc::collections::VecDeque;

/// A list that is no longer than this keeps its memory until its key is idle.
const SHORT: usize = 1024;

pub(super) struct Backlog<J> {
    /// The oldest job, if it came to an empty backlog. A key with one job thus needs no allocation.
    first: Option<(usize, J)>,
    rest: VecDeque<(usize, Option<J>)>,
    tombstones: usize,
    next_number: usize,
}

impl<J> Backlog<J> {
    #[inline]
    pub(super) fn new() -> Self {
        Self { first: None, rest: VecDeque::new(), tombstones: 0, next_number: 0 }
    }

    #[inline]
    pub(super) fn is_empty(&self) -> bool {
        self.first.is_none() && self.rest.len() == self.tombstones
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
            self.first = Some((number, job));
        } else {
            self.rest.push_back((number, Some(job)));
        }
    }

    #[inline(always)]
    pub(super) fn pop(&mut self) -> Option<J> {
        if let Some((_, job)) = self.first.take() {
            return Some(job);
        }
        self.shrink();
        loop {
            match self.rest.pop_front()? {
                (_, None) => self.tombstones -= 1,
                (_, job) => return job,
            }
        }
    }

    /// Removes the job with this number, if it still waits.
    pub(super) fn remove(&mut self, number: usize) -> Option<J> {
        if let Some((_, job)) = self.first.take_if(|(first, _)| *first == number) {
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
            self.shrink();
        }
        Some(job)
    }

    #[inline]
    fn shrink(&mut self) {
        if self.rest.capacity() > SHORT && self.rest.len() < self.rest.capacity() / 8 {
            self.rest.shrink_to(2 * self.rest.len());
        }
    }
}
