//! [`OsLock`]: the short lock on OS threads, which spins briefly and then sleeps in a [`Mutex`].

use std::marker::PhantomData;
use std::ptr;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Mutex, MutexGuard, PoisonError, TryLockError};

use corepool::platform::{Parker, RawLock};
use corepool::raw::{Backoff, SpinPolicy};

thread_local! {
    /// Its address identifies the thread.
    static THREAD: u8 = const { 0 };
}

/// A mutex that panics on re-entry instead of hanging. `P` tells the number of cores.
#[derive(Debug)]
pub struct OsLock<P> {
    mutex: Mutex<()>,
    /// The address of the holder's thread-local, or 0. Relaxed throughout: a thread only looks for
    /// its own address, which only it writes.
    holder: AtomicUsize,
    /// How often the lock has been taken. Only its holder writes it. Relaxed: it is a hint.
    turns: AtomicUsize,
    parker: PhantomData<fn() -> P>,
}

impl<P: Parker> OsLock<P> {
    /// More turns than this during one pause mean that the holder is in a tight loop.
    const FEW_TURNS: usize = 2;

    #[inline]
    fn try_lock(&self) -> Option<MutexGuard<'_, ()>> {
        match self.mutex.try_lock() {
            Ok(guard) => Some(guard),
            Err(TryLockError::Poisoned(poisoned)) => Some(poisoned.into_inner()),
            Err(TryLockError::WouldBlock) => None,
        }
    }

    #[cold]
    fn lock_contended(&self, this_thread: usize) -> MutexGuard<'_, ()> {
        let is_reentry = self.holder.load(Relaxed) == this_thread;
        assert!(!is_reentry, "a comparator or predicate called back into its queue");
        let mut backoff = Backoff::new(SpinPolicy::LOCK_BACKOFF);
        let (mut before, mut stalls) = (self.turns.load(Relaxed), 0);
        while P::cores() > 1 && backoff.spin() {
            // Taking the lock from a busy holder moves the data between caches, which costs more
            // than many calls. So the holder keeps the lock until it is done or our pauses are.
            let turns = self.turns.load(Relaxed);
            if turns.wrapping_sub(before) <= Self::FEW_TURNS
                && let Some(guard) = self.try_lock()
            {
                return guard;
            }
            // A holder that makes no progress has been preempted, perhaps by this very thread.
            stalls = if turns == before { stalls + 1 } else { 0 };
            if stalls == SpinPolicy::LOCK_STALLS {
                break;
            }
            before = turns;
        }
        self.mutex.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

// SAFETY: the mutex excludes and orders, its guard unlocks on a panic, and re-entry panics.
unsafe impl<P: Parker> RawLock for OsLock<P> {
    const UNLOCKED: Self = Self {
        mutex: Mutex::new(()),
        holder: AtomicUsize::new(0),
        turns: AtomicUsize::new(0),
        parker: PhantomData,
    };

    #[inline]
    fn with<R>(&self, section: impl FnOnce() -> R) -> R {
        struct Holding<'a>(&'a AtomicUsize);

        impl Drop for Holding<'_> {
            #[inline]
            fn drop(&mut self) {
                self.0.store(0, Relaxed);
            }
        }

        let this_thread = THREAD.with(|byte| ptr::from_ref(byte).addr());
        let _locked = self.try_lock().unwrap_or_else(|| self.lock_contended(this_thread));
        self.holder.store(this_thread, Relaxed);
        self.turns.store(self.turns.load(Relaxed).wrapping_add(1), Relaxed);
        let _holding = Holding(&self.holder);
        section()
    }
}
