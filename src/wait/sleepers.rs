//! [`Sleepers`]: the sleeping entries of a wait queue, ordered by their tickets.

use alloc::boxed::Box;
use alloc::collections::BTreeMap;
use core::mem;

/// A map from tickets to handles. Most queues have one sleeper at a time, which then needs no tree.
pub(super) struct Sleepers<H> {
    /// If it is set, it has the lowest ticket.
    first: Option<(u64, H)>,
    /// The box keeps a channel small enough for the allocator's quickest path.
    #[expect(clippy::box_collection)]
    rest: Option<Box<BTreeMap<u64, H>>>,
}

impl<H> Default for Sleepers<H> {
    fn default() -> Self {
        Self { first: None, rest: None }
    }
}

impl<H> Sleepers<H> {
    #[inline]
    pub(super) fn len(&self) -> usize {
        usize::from(self.first.is_some()) + self.rest.as_ref().map_or(0, |rest| rest.len())
    }

    pub(super) fn contains(&self, ticket: u64) -> bool {
        self.first.as_ref().is_some_and(|first| first.0 == ticket)
            || self.rest.as_ref().is_some_and(|rest| rest.contains_key(&ticket))
    }

    /// Returns the handle that `ticket` had before, if any.
    #[inline]
    pub(super) fn insert(&mut self, ticket: u64, handle: H) -> Option<H> {
        if self.len() == 0 {
            self.first = Some((ticket, handle));
            return None;
        }
        let (ticket, handle) = match &mut self.first {
            Some(first) if ticket == first.0 => return Some(mem::replace(&mut first.1, handle)),
            Some(first) if ticket < first.0 => mem::replace(first, (ticket, handle)),
            _ => (ticket, handle),
        };
        self.rest.get_or_insert_default().insert(ticket, handle)
    }

    pub(super) fn remove(&mut self, ticket: u64) -> Option<H> {
        let first = self.first.take_if(|first| first.0 == ticket);
        first.map(|first| first.1).or_else(|| self.rest.as_mut()?.remove(&ticket))
    }

    /// Removes the handle with the lowest ticket.
    #[inline]
    pub(super) fn pop_first(&mut self) -> Option<H> {
        self.first.take().or_else(|| self.rest.as_mut()?.pop_first()).map(|(_, handle)| handle)
    }

    pub(super) fn into_handles(self) -> impl Iterator<Item = H> {
        self.first
            .into_iter()
            .chain(self.rest.into_iter().flat_map(|rest| *rest))
            .map(|(_, handle)| handle)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_behaves_as_an_ordered_map() {
        let mut random = fastrand::Rng::with_seed(1);
        let (mut sleepers, mut model) = (Sleepers::default(), BTreeMap::new());
        for handle in 0..5_000 {
            let ticket = random.u64(0..4);
            match random.u8(0..3) {
                0 => assert_eq!(sleepers.insert(ticket, handle), model.insert(ticket, handle)),
                1 => assert_eq!(sleepers.remove(ticket), model.remove(&ticket)),
                _ => assert_eq!(sleepers.pop_first(), model.pop_first().map(|(_, it)| it)),
            }
            assert_eq!(sleepers.len(), model.len());
            assert_eq!(sleepers.contains(ticket), model.contains_key(&ticket));
        }
    }
}
