//! [`KeyedRegistry`]: what a pool knows of the [`Keyed`](super::Keyed) values that submit to it.

use alloc::sync::{Arc, Weak};
use alloc::vec::Vec;

use crate::platform::{Lock, Platform};
use crate::sync::{AtomicUsize, Relaxed};
use crate::task::Job;
use crate::wait::WaitSet;

/// One `Keyed`, whatever its type of key.
pub(in crate::pool) trait KeyedMember<P: Platform>: Send + Sync {
    /// Refuses new tasks, and keeps the pool from terminating until the waiting ones have run.
    fn close(self: Arc<Self>);

    /// Refuses new tasks, and moves the waiting jobs to `jobs`, each key's in their order.
    fn drain(&self, jobs: &mut Vec<Job<P>>);

    /// How many tasks wait, less the runners, which the pool's queue counts as tasks.
    fn uncounted_tasks(&self) -> isize;
}

/// The key whose task a thread is running.
#[derive(Clone, Copy)]
pub(in crate::pool) struct HeldKey {
    /// The address of the key's table, and the number in its id.
    pub(super) identity: (usize, usize),
    /// Whether the task is counted in `KeyedRegistry::joining`.
    pub(super) has_joined: bool,
}

pub(in crate::pool) struct KeyedRegistry<P: Platform> {
    members: Lock<Members<P>, P>,
    /// How many running keyed tasks have waited for another task. Relaxed: the fence of a `wake_all`
    /// follows each addition, and pairs with that with which a thread registers in `blocked_workers`.
    joining: AtomicUsize,
    /// The pool's own threads that wait for room in a `Keyed`.
    pub(super) blocked_workers: WaitSet<P, 0>,
}

struct Members<P: Platform> {
    list: Vec<Weak<dyn KeyedMember<P>>>,
    is_closed: bool,
}

impl<P: Platform> KeyedRegistry<P> {
    pub(in crate::pool) fn new() -> Self {
        let members = Lock::new(Members { list: Vec::new(), is_closed: false });
        Self { members, joining: AtomicUsize::new(0), blocked_workers: WaitSet::new() }
    }

    pub(super) fn add(&self, member: &Arc<impl KeyedMember<P> + 'static>) {
        let is_closed = self.members.with(|members| {
            if members.list.len() == members.list.capacity() {
                // Dropped members must not pile up. Leaving half of the room free makes this rare.
                members.list.retain(|member| member.strong_count() > 0);
                members.list.reserve(members.list.len());
            }
            members.list.push(Arc::downgrade(member) as _);
            members.is_closed
        });
        if is_closed {
            Arc::clone(member).close();
        }
    }

    fn members(&self, closes: bool) -> Vec<Arc<dyn KeyedMember<P>>> {
        self.members.with(|members| {
            members.is_closed |= closes;
            members.list.iter().filter_map(Weak::upgrade).collect()
        })
    }

    /// The pool calls this before it shuts down.
    pub(in crate::pool) fn close(&self) {
        self.members(true).into_iter().for_each(KeyedMember::close);
    }

    /// Closes every member, and takes their waiting jobs.
    pub(in crate::pool) fn drain(&self) -> Vec<Job<P>> {
        let mut jobs = Vec::new();
        for member in self.members(true) {
            member.drain(&mut jobs);
            member.close();
        }
        jobs
    }

    pub(in crate::pool) fn uncounted_tasks(&self) -> isize {
        self.members(false).iter().map(|member| member.uncounted_tasks()).sum()
    }

    /// Whether a keyed task may be waiting for a task that in turn waits for room.
    pub(super) fn has_joiner(&self) -> bool {
        self.joining.load(Relaxed) > 0
    }

    pub(super) fn add_joiner(&self) {
        self.joining.fetch_add(1, Relaxed);
        self.blocked_workers.wake_all();
    }

    pub(super) fn remove_joiner(&self) {
        self.joining.fetch_sub(1, Relaxed);
    }

    /// The caller has made room or queued a key, under the lock that the waiters also take.
    #[inline]
    pub(super) fn wake_blocked_workers(&self) {
        if self.blocked_workers.has_waiters() {
            self.blocked_workers.wake_all();
        }
    }
}
