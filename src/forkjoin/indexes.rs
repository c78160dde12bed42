//! [`Indexes`]: which worker of the allocated pool has which index.
//!
//! A pool has `parallelism` indexes, but guests and spares may give it more threads than that. So a
//! worker *takes* an index when it first asks for one, and *releases* it when it becomes idle. Workers
//! that never ask cost nothing. A worker prefers its *home* index, which is the number of its slot.
//!
//! A worker that sleeps keeps its index, unless a running worker finds no free one. The thief that ends
//! a joiner's wait then *hands over* its own index. Otherwise the joiner could wait for an index while
//! it holds a lock that all holders of indexes wait for. No such thief exists for other waits, since
//! a thread outside the pool may end them.
//!
//! # Why a thief finds its joiner
//!
//! The thief finishes the job, and then looks for it in `joiners`, under the lock. The joiner lists
//! itself there under the lock, but only if the job is unfinished, and else keeps its index. A late
//! thief may find a newer job at the same address. Its joiner is then woken, and lists itself again.
//!
//! A joiner that runs a stolen job may hand its index over too. So it is listed in `helpers` meanwhile.
//! Its awaited job cannot have ended before that, since it waits for the stolen one. Once its own thief
//! has served it, a helper keeps its index.

use alloc::vec::Vec;
use core::ptr;

use super::context::ForkContext;
use super::frame::TaskId;
use super::worker::WorkerState;
use crate::platform::{Instant, Lock, Platform};
use crate::sync::{Relaxed, SeqCst, fence};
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
    /// Each worker that has slept in a join since it last took an index, and the address of that job.
    joiners: Vec<(usize, usize)>,
    /// The same for each joiner that runs a stolen job. The job is `None` once it needs no hand-over.
    helpers: Vec<(usize, Option<usize>)>,
}

impl Holders {
    fn index_of(&self, worker: usize) -> Option<usize> {
        let is_held = |it: &Holder| [Holder::Awake(worker), Holder::Asleep(worker)].contains(it);
        self.by_index.iter().position(is_held)
    }

    /// Gives the index of `worker`, if it has one, to `holder`.
    fn replace(&mut self, worker: usize, holder: Holder) {
        self.joiners.retain(|joiner| joiner.0 != worker);
        self.index_of(worker).into_iter().for_each(|it| self.by_index[it] = holder);
    }

    /// Removes `job` from the two lists, and returns its joiner.
    fn unlist(&mut self, job: usize) -> Option<usize> {
        let asleep = self.joiners.iter().position(|it| it.1 == job);
        let asleep = asleep.map(|at| self.joiners.swap_remove(at).0);
        let helper = self.helpers.iter_mut().find(|it| it.1 == Some(job));
        helper.and_then(|it| it.1.take().map(|_| it.0)).or(asleep)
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
        let holders = Lock::new(Holders {
            by_index: Vec::new(),
            for_guests: count - 1,
            joiners: Vec::new(),
            helpers: Vec::new(),
        });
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
            holders.replace(worker, Holder::Nobody);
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

    /// Lets another worker take the index of `cx`, which is about to sleep until `is_done`, and says
    /// whether it did. The worker is a joiner if it waits for a `job`.
    #[inline]
    pub(super) fn before_sleep(
        &self,
        cx: &ForkContext<P>,
        job: Option<TaskId>,
        is_done: &dyn Fn() -> bool,
    ) -> bool {
        // Relaxed, here and in `release`: the worker reads its own store.
        if !cx.worker.uses_index.load(Relaxed) || (job.is_none() && cx.occupant.is_joining.get()) {
            return false;
        }
        // SeqCst: pairs with the fence in `wake_joiner`. Either we see that the job is finished, or
        // its thief sees `uses_index`. This guards only progress.
        fence(SeqCst);
        let worker = address(&cx.worker);
        let sleeps = self.holders.with(|holders| {
            let sleeps = !is_done();
            if sleeps {
                cx.occupant.index.set(None);
                holders.replace(worker, Holder::Asleep(worker));
                holders.joiners.extend(job.map(|job| (worker, job.addr().get())));
            }
            sleeps
        });
        self.waiters.wake_all();
        sleeps
    }

    /// Whether `cx` has an index that no other worker may take. A sleeper that has one must wake up.
    pub(super) fn is_awake_holder(&self, cx: &ForkContext<P>) -> bool {
        self.holders.with(|holders| holders.by_index.contains(&Holder::Awake(address(&cx.worker))))
    }

    /// Calls `sleep` with its condition, for a worker that blocks until it has joined `job`.
    pub(super) fn while_joining(
        &self,
        cx: &ForkContext<P>,
        job: TaskId,
        is_done: &dyn Fn() -> bool,
        sleep: &dyn Fn(&dyn Fn() -> bool),
    ) {
        let sleeps = self.before_sleep(cx, Some(job), is_done);
        let outer = cx.occupant.is_joining.replace(true);
        sleep(&|| is_done() || (sleeps && self.is_awake_holder(cx)));
        cx.occupant.is_joining.set(outer);
    }

    /// Calls `help`, in which the joiner of `job` runs a stolen job. `help` does not unwind.
    #[inline]
    pub(super) fn while_helping(&self, cx: &ForkContext<P>, job: TaskId, help: impl FnOnce()) {
        let (worker, is_listed) = (address(&cx.worker), cx.worker.uses_index.load(Relaxed));
        if is_listed {
            self.holders.with(|holders| holders.helpers.push((worker, Some(job.addr().get()))));
        }
        help();
        if is_listed {
            self.holders.with(|holders| {
                let innermost = holders.helpers.iter().rposition(|it| it.0 == worker);
                let job = innermost.and_then(|at| holders.helpers.remove(at).1);
                holders.joiners.retain(|joiner| joiner.0 != worker);
                holders.joiners.extend(job.map(|job| (worker, job)));
            });
        }
    }

    #[inline]
    pub(super) fn release(&self, cx: &ForkContext<P>) {
        if cx.worker.uses_index.load(Relaxed) {
            cx.occupant.index.set(None);
            self.holders.with(|holders| {
                cx.worker.uses_index.store(false, Relaxed);
                let worker = address(&cx.worker);
                holders.replace(worker, Holder::Nobody);
                holders.helpers.iter_mut().filter(|it| it.0 == worker).for_each(|it| it.1 = None);
            });
            self.waiters.wake_all();
        }
    }

    /// Makes sure that the joiner of `finished` has an index. `thief` wakes that joiner afterwards.
    pub(super) fn hand_over(&self, thief: &ForkContext<P>, finished: TaskId) {
        let has_joiner = self.holders.with(|holders| {
            let (joiner, own) = (holders.unlist(finished.addr().get())?, address(&thief.worker));
            let index = holders.index_of(joiner).or_else(|| holders.free_index()).or_else(|| {
                let is_served =
                    holders.helpers.iter().rfind(|it| it.0 == own).is_some_and(|it| it.1.is_none());
                holders
                    .index_of(own)
                    .filter(|_| !is_served)
                    .inspect(|_| thief.occupant.index.set(None))
            });
            index.map(|index| holders.by_index[index] = Holder::Awake(joiner))
        });
        // The joiner may have woken already, and be waiting in `take`.
        has_joiner.inspect(|()| self.waiters.wake_all());
    }
}
