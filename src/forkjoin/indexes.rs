//! [`Indexes`]: which worker of the allocated pool has which index.
//!
//! A pool has `parallelism` indexes, but guests and spares may give it more threads than that. So a
//! worker *takes* an index when it first asks for one, and *releases* it when it becomes idle. Workers
//! that never ask cost nothing. A worker prefers its *home* index, which is the number of its slot.
//!
//! A worker that sleeps keeps its index, unless a running worker finds no free one. The thief that ends
//! a joiner's wait then *hands over* its own index. Otherwise the joiner could wait for an index while
//! it holds a lock that all holders of indexes wait for.

use alloc::vec::Vec;
use core::ptr;

use super::context::ForkContext;
use super::worker::WorkerState;
use crate::platform::{Instant, Lock, Platform};
use crate::sync::Relaxed;
use crate::wait::{Wait, WaitSet};

#[derive(Clone, Copy, PartialEq, Eq)]
enum Holder {
    Nobody,
    /// The address of a `WorkerState`.
    Awake(usize),
    Asleep(usize),
}

struct Holders {
    /// It is empty until the first worker asks.
    by_index: Vec<Holder>,
    /// The index that a thread without a home tries first. Its own worker is probably parked.
    for_guests: usize,
}

impl Holders {
    fn index_of(&self, worker: usize) -> Option<usize> {
        let is_held = |it: &Holder| [Holder::Awake(worker), Holder::Asleep(worker)].contains(it);
        self.by_index.iter().position(is_held)
    }

    fn free_index(&self) -> Option<usize> {
        self.by_index.iter().rposition(|it| *it == Holder::Nobody)
    }

    fn choose(&mut self, worker: usize, home: Option<usize>) -> Option<usize> {
        let preferred = home.unwrap_or(self.for_guests);
        let is_free = self.by_index[preferred] == Holder::Nobody;
        self.index_of(worker).or(is_free.then_some(preferred)).or_else(|| {
            let of_sleeper = || self.by_index.iter().position(|it| matches!(it, Holder::Asleep(_)));
            self.free_index().or_else(of_sleeper).inspect(|&index| self.for_guests = index)
        })
    }
}

pub(super) struct Indexes<P: Platform> {
    count: usize,
    holders: Lock<Holders, P>,
    waiters: WaitSet<P, 0>,
}

fn address<P: Platform>(worker: &WorkerState<P>) -> usize {
    ptr::from_ref(worker).addr()
}

impl<P: Platform> Indexes<P> {
    pub(super) fn new(count: usize) -> Self {
        let holders = Lock::new(Holders { by_index: Vec::new(), for_guests: count - 1 });
        Self { count, holders, waiters: WaitSet::new() }
    }

    /// Takes an index for `cx`. During a broadcast it waits for the worker's home index.
    pub(super) fn take(&self, cx: &ForkContext<P>) -> usize {
        let (worker, home) =
            (address(&cx.worker), cx.occupant.slot.get().filter(|&it| it < self.count));
        let take = |holders: &mut Holders| {
            holders.by_index.resize(self.count, Holder::Nobody);
            let index = match home.filter(|_| cx.occupant.is_broadcasting.get()) {
                Some(home) if matches!(holders.by_index[home], Holder::Awake(it) if it != worker) => {
                    None
                }
                Some(home) => Some(home),
                None => holders.choose(worker, home),
            }?;
            holders
                .index_of(worker)
                .into_iter()
                .for_each(|old| holders.by_index[old] = Holder::Nobody);
            holders.by_index[index] = Holder::Awake(worker);
            cx.worker.uses_index.store(true, Relaxed);
            Some(index)
        };
        let has_taken = || {
            cx.occupant.index.set(self.holders.with(take));
            cx.occupant.index.get().is_some()
        };
        // The pool has too many running workers already, so this wait does not count as blocked.
        self.waiters.wait_until_even_if_full(&Wait::for_work(Instant::NEVER, &|| false), has_taken);
        cx.occupant.index.get().expect("only an index ends the wait")
    }

    /// Lets another worker take the index of `cx`, which is about to sleep.
    #[inline]
    pub(super) fn before_sleep(&self, cx: &ForkContext<P>) {
        // Relaxed, here and in `release`: the worker reads its own store.
        if cx.worker.uses_index.load(Relaxed) {
            self.replace(cx, Holder::Asleep(address(&cx.worker)));
        }
    }

    #[inline]
    pub(super) fn release(&self, cx: &ForkContext<P>) {
        if cx.worker.uses_index.load(Relaxed) {
            self.replace(cx, Holder::Nobody);
        }
    }

    fn replace(&self, cx: &ForkContext<P>, holder: Holder) {
        cx.occupant.index.set(None);
        self.holders.with(|holders| {
            cx.worker.uses_index.store(holder != Holder::Nobody, Relaxed);
            holders
                .index_of(address(&cx.worker))
                .into_iter()
                .for_each(|it| holders.by_index[it] = holder);
        });
        self.waiters.wake_all();
    }

    /// Makes sure that `joiner`, which `thief` is about to wake, has an index.
    pub(super) fn hand_over(&self, thief: &ForkContext<P>, joiner: &WorkerState<P>) {
        self.holders.with(|holders| {
            // A joiner that has just released its index, to run a broadcast, would never release this
            // one. Relaxed: `uses_index` is written under this lock.
            if !joiner.uses_index.load(Relaxed) {
                return;
            }
            let index =
                holders.index_of(address(joiner)).or_else(|| holders.free_index()).or_else(|| {
                    thief.occupant.index.set(None);
                    holders.index_of(address(&thief.worker))
                });
            index.into_iter().for_each(|it| holders.by_index[it] = Holder::Awake(address(joiner)));
        });
    }
}
