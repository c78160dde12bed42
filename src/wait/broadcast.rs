//! [`Broadcast`]: how a `WaitSet` waits and wakes under strict priorities.
//!
//! There a preempted thread may never run again, so no thread may rely on another to pass a wake-up
//! on. The platform also does not say which thread is the most urgent. So a notifier wakes every
//! waiter, and the system's scheduler chooses among them.
//!
//! - A *notifier* changes the condition, and then calls `notify`.
//! - A *listed thread* has a [`Node`] on its own stack, in the list that starts at `head`. It stays
//!   listed until its wait ends, so any number of threads can wait.
//! - A *listener* is a waiter whose handle is in a [`WaitSlot`], usually a future. Its slot is
//!   `WAITING` until a notifier makes it `WOKEN`, and keeps the handle in both states.
//! - A *pass* unparks each listed thread, newest first, and then wakes each `WOKEN` listener.
//!
//! # Who may access what
//!
//! 1. The list, a node's `thread`, and a slot that is `WAITING` or `WOKEN` are used only in the
//!    platform's critical section. The section orders those accesses, so they are `Relaxed`.
//! 2. A pass clones a handle in the section, and uses the clone after it. An RTOS may forbid its own
//!    calls in a critical section.
//!
//! # Why a preempted thread delays nobody
//!
//! A pass takes nothing from a waiter, and leaves no mark that would make a later pass skip it. So
//! the next notifier repeats the work of one that was preempted. A waiter leaves without waiting for
//! any notifier, so a timeout is never late. No thread is preempted in a critical section.
//!
//! # Why no wake-up is lost
//!
//! A waiter lists itself, issues a fence, and tests the condition. A notifier changes the condition,
//! and then loads `head`. These steps are in the `SeqCst` order, so at least one side sees the other.
//! A notifier that sees a thread sets its `is_notified`, and unparks it. The thread clears that flag
//! before each test of the condition, and parks only while it is clear.
//!
//! A pass counts positions down. Nodes are added only at the end of the list, and a removal moves
//! later nodes down. So a pass may visit a node twice, but skips none.
//!
//! # Why the most urgent waiter runs first
//!
//! A thread that a pass unparks may preempt the notifier, while a more urgent one is still asleep.
//! So the notifier marks every waiter before it wakes the first, and sets `IS_WAKING` while threads
//! remain. A marked waiter that finds a flag in `head` makes a pass of its own before it goes on.
//! That pass marks nobody, so each notification causes at most one more pass for each waiter.
//!
//! # Progress
//!
//! A critical section visits each waiter at most once, and a pass takes one section for each waiter.
//! On one core nothing waits. On several, a call can wait for another core's critical section.

use super::limit::{Wait, WaitError};
use super::list::{FLAGS, Node};
use super::slot::{FREE, OWNED, WAITING, WOKEN, WaitSlot, WakeHandle};
use super::spin::Spin;
use crate::lockfree::Table;
use crate::platform::{self, Platform, Unparker, abort_on_panic, critical_section};
use crate::sync::{Acquire, AtomicUsize, Relaxed, Release, SeqCst, SpinPolicy, fence};

/// A pass has more threads to unpark after the present one.
const IS_WAKING: usize = 1;
/// The set has had a listener. This is never cleared.
const HAS_LISTENERS: usize = 2;

/// One listed thread.
pub(super) struct Sleeper<P: Platform> {
    /// 1 from a notification until the thread has seen it, and otherwise 0.
    is_notified: AtomicUsize,
    thread: Unparker<P>,
}

impl<P: Platform> Sleeper<P> {
    #[inline(always)]
    fn mark(&self) {
        // Release: pairs with the swap in `take_notification`. If weaker, the thread could clear this
        // mark and still miss the change. This guards only progress.
        self.is_notified.store(1, Release);
    }

    #[inline(always)]
    fn unparker(&self) -> Unparker<P> {
        abort_on_panic(|| self.thread.clone())
    }
}

/// The two fields of a `WaitSet`, as this protocol sees them.
pub(super) struct Broadcast<'a, P: Platform, const N: usize> {
    /// The address of the oldest node or 0, and `FLAGS`.
    pub(super) head: &'a AtomicUsize,
    pub(super) slots: &'a Table<WaitSlot<P>, N>,
}

impl<P: Platform, const N: usize> Clone for Broadcast<'_, P, N> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<P: Platform, const N: usize> Copy for Broadcast<'_, P, N> {}

impl<'a, P: Platform, const N: usize> Broadcast<'a, P, N> {
    /// Wakes every waiter. The caller's change is before this call in the `SeqCst` order.
    #[inline(always)]
    pub(super) fn notify(self) {
        // SeqCst: pairs with the fences in `while_listed` and `register`. If weaker, a notifier that
        // issues no fence could miss a waiter that misses the change.
        match self.head.load(SeqCst) {
            0 => {}
            head if head & HAS_LISTENERS == 0 => unpark_threads::<P>(self.head, true),
            _ => self.pass(true),
        }
    }

    /// [`notify`](Self::notify) for a queue's usual path, with a short way for a set of one waiter. A chip
    /// without CAS is likely to have little flash, and goes without.
    #[inline(always)]
    pub(super) fn notify_quickly(self) {
        if N > 1 || cfg!(not(target_has_atomic = "ptr")) {
            return self.notify();
        }
        // SeqCst: as in `notify`. If weaker, this could miss a waiter that misses the change.
        if self.head.load(SeqCst) == 0 {
            return;
        }
        let only_thread = critical_section::<P, _>(
            #[inline(always)]
            || {
                let first = self.head.load(Relaxed);
                // SAFETY: the link was read from the list in this section.
                let node =
                    unsafe { Node::<Sleeper<P>>::at(first) }.filter(|_| first & FLAGS == 0)?;
                // SAFETY: `node` is in the list, and this is the same section.
                unsafe { node.next() }.is_none().then(|| {
                    node.value.mark();
                    node.value.unparker()
                })
            },
        );
        match only_thread {
            Some(thread) => platform::unpark::<P>(thread),
            None => self.notify(),
        }
    }

    /// Whether a thread is listed, or a listener has yet to be woken.
    pub(super) fn has_waiters(self) -> bool {
        // SeqCst, both: they pair with the fences in `while_listed` and `register`. If weaker, the
        // caller could miss a waiter that misses the caller's change.
        self.head.load(SeqCst) & !FLAGS != 0
            || self.slots.iter().any(|slot| slot.state.load(SeqCst) == WAITING)
    }

    /// Makes a pass. If it `notifies`, it first marks every waiter.
    #[inline(never)]
    fn pass(self, notifies: bool) {
        if notifies {
            critical_section::<P, _>(|| {
                for slot in self.slots.iter().filter(|slot| slot.state.load(Relaxed) == WAITING) {
                    slot.state.store(WOKEN, Relaxed);
                }
            });
        }
        unpark_threads::<P>(self.head, notifies);
        for slot in self.slots.iter() {
            // SAFETY: a `WOKEN` slot holds a handle, and rule 1 gives us access to it.
            let clone =
                || slot.handle.with(|handle| unsafe { (*handle).assume_init_ref() }.clone());
            let handle = critical_section::<P, _>(|| {
                (slot.state.load(Relaxed) == WOKEN).then(|| abort_on_panic(clone))
            });
            handle.into_iter().for_each(WakeHandle::wake);
        }
    }

    /// Makes a pass if the one that has woken the caller may be unfinished.
    #[inline]
    fn help(self) {
        // Relaxed: the flags decide only the order in which woken waiters run.
        if self.head.load(Relaxed) & FLAGS != 0 {
            self.pass(false);
        }
    }

    /// Waits until `attempt` gives a value.
    #[inline]
    pub(super) fn wait<R>(
        self,
        spin_policy: SpinPolicy,
        wait: &Wait<'_, P>,
        mut attempt: impl FnMut() -> Option<R>,
    ) -> Result<R, WaitError> {
        let mut spin = Spin::<P>::until(spin_policy, wait.deadline());
        self.while_listed(|node, position| {
            loop {
                if let Some(found) = attempt() {
                    return Ok(found);
                }
                if position >= N && !cfg!(feature = "alloc") && wait.needs_slot() {
                    return Err(WaitError::TooManyWaiters);
                }
                wait.check()?;
                if !spin.pause() {
                    // Relaxed: the swap in `take_notification` orders the next attempt.
                    wait.park_unless(|| node.is_notified.load(Relaxed) != 0);
                }
                self.take_notification(node);
            }
        })
    }

    /// Clears the flag of the calling thread's node, and helps the notifier if there was one.
    #[inline]
    fn take_notification(self, node: &Sleeper<P>) {
        // Acquire: pairs with the store in `mark`. If weaker, the next attempt could miss
        // the change of a notifier whose mark this clears.
        if node.is_notified.swap(0, Acquire) != 0 {
            self.help();
        }
    }

    /// Runs `sleep` while the calling thread is listed. `sleep` gets the thread's node, and the number
    /// of threads that were listed before it.
    #[inline]
    pub(super) fn while_listed<R>(self, sleep: impl FnOnce(&Sleeper<P>, usize) -> R) -> R {
        /// Unlists the node, even if `sleep` panics.
        struct Listed<'a, P: Platform, const N: usize>(Broadcast<'a, P, N>, &'a Node<Sleeper<P>>);

        impl<P: Platform, const N: usize> Drop for Listed<'_, P, N> {
            #[inline]
            fn drop(&mut self) {
                let Self(set, node) = *self;
                // SAFETY: this removes the node that `while_listed` appended.
                unsafe { node.toggle::<P>(set.head) };
                // Relaxed: the critical section in `toggle` follows every store to the flag.
                if node.value.is_notified.load(Relaxed) != 0 {
                    set.help();
                }
            }
        }

        let thread = platform::unparker::<P>();
        let node = Node::new(Sleeper::<P> { is_notified: AtomicUsize::new(0), thread });
        // SAFETY: only this function adds to the list, and `_listed` removes the node.
        let position = unsafe { node.toggle::<P>(self.head) };
        let _listed = Listed(self, &node);
        // SeqCst: orders the listing before the caller's test of the condition. Pairs with the load
        // in `notify`.
        // If weaker, the test could miss a change whose notifier misses this waiter.
        fence(SeqCst);
        sleep(&node.value, position)
    }

    /// Stores a listener's handle, or returns `None` if no slot is free. The caller must then test
    /// the condition again.
    pub(super) fn register(self, handle: WakeHandle<P>) -> Option<(usize, &'a WaitSlot<P>)> {
        let (index, slot) = self.slots.claim(|slot| slot.try_transition(FREE, OWNED))?;
        // SAFETY: this thread moved `state` to `OWNED`, which gives it exclusive access to `handle`.
        slot.handle.with_mut(|cell| unsafe {
            (*cell).write(handle);
        });
        critical_section::<P, _>(|| {
            slot.state.store(WAITING, Relaxed);
            self.head.store(self.head.load(Relaxed) | HAS_LISTENERS, Relaxed);
        });
        // SeqCst: orders the writes above before the caller's test of the condition. Pairs with the
        // load in `notify`.
        // If weaker, the test could miss a change whose notifier misses this waiter.
        fence(SeqCst);
        Some((index, slot))
    }

    /// Removes the calling listener, and frees its slot.
    pub(super) fn deregister(self, slot: &WaitSlot<P>) {
        let (state, handle) = critical_section::<P, _>(|| {
            // SAFETY: the caller's slot holds a handle, and rule 1 gives us access to it.
            let taken = (slot.state.load(Relaxed), unsafe { slot.take_handle() });
            slot.free();
            taken
        });
        if state == WOKEN {
            self.help();
        }
        drop(handle);
    }
}

/// Unparks each thread in the list at `head`, newest first. If it `notifies`, it marks them first.
#[inline(never)]
fn unpark_threads<P: Platform>(head: &AtomicUsize, notifies: bool) {
    // The threads at higher positions than this have been unparked.
    let mut limit = usize::MAX;
    loop {
        let next = critical_section::<P, _>(|| {
            let first = head.load(Relaxed);
            // SAFETY: the link was read from the list in this section.
            let mut node = unsafe { Node::<Sleeper<P>>::at(first) }?;
            let mut position = 0;
            loop {
                if notifies {
                    node.value.mark();
                }
                // SAFETY: `node` is in the list, and this is the same section.
                match unsafe { node.next() } {
                    Some(next) if position < limit => (node, position) = (next, position + 1),
                    _ => break,
                }
            }
            head.store(first & !IS_WAKING | if position > 0 { IS_WAKING } else { 0 }, Relaxed);
            Some((position, node.value.unparker()))
        });
        let Some((position, thread)) = next else { return };
        platform::unpark::<P>(thread);
        let Some(below) = position.checked_sub(1) else { return };
        limit = below;
    }
}
