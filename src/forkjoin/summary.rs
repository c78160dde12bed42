//! [`Summary`]: which workers may have a job, so that a thief need not read the deques of the others.
//!
//! Each worker has two bits. `MARKED` says that it may have a job. `CHECKING` says that a thief has
//! cleared `MARKED`, and has not yet confirmed that the deques are empty. A worker is *listed* while
//! either bit is set, and thieves look only at listed workers.
//!
//! # Why a job's worker is listed once the pool has been notified of the job
//!
//! 1. A notifier has pushed the job and fenced, or has seen the job. It then loads the bits, and sets
//!    `MARKED` if that is clear.
//! 2. A thief changes `MARKED` to `CHECKING` with one CAS, and then reads the deques. If it finds a
//!    job, it sets `MARKED` again. Only then does it clear `CHECKING`.
//! 3. All of these steps are in the `SeqCst` order. If the notifier's load follows the thief's CAS,
//!    the notifier sets `MARKED`. Otherwise the thief sees the job, unless it has been taken.
//!
//! No other thief begins step 2 while `CHECKING` is set. A thief that stops in it leaves the worker
//! listed, so it hides no job. Every call is wait-free, and nothing here counts or wraps.

use crate::sync::{AtomicUsize, Padded, Relaxed, SeqCst, between_seq_cst};

const MARKED: usize = 0b01;
const CHECKING: usize = 0b10;
const WORKERS_PER_WORD: usize = usize::BITS as usize / 2;

/// Further workers are always listed.
const WORDS: usize = if crate::sync::SHRUNK { 1 } else { 16 };

/// The two bits of each worker. It is public only so that a model can reach it.
#[derive(Debug, Default)]
pub struct Summary(Padded<[AtomicUsize; WORDS]>);

impl Summary {
    /// The word that holds the bits of `worker`, and their shift.
    #[inline]
    fn bits_of(&self, worker: usize) -> Option<(&AtomicUsize, usize)> {
        Some((self.0.get(worker / WORKERS_PER_WORD)?, worker % WORKERS_PER_WORD * 2))
    }

    /// Lists a worker. The caller has made a `SeqCst` fence since its push, or has just seen the job.
    #[inline]
    pub fn mark(&self, worker: usize) {
        // SeqCst, both: the load pairs with the CAS in `is_worth_trying`, and the update with the first
        // load there. If weaker, a worker could miss the mark and sleep, while the caller misses it.
        // This guards only progress.
        if let Some((word, shift)) = self.bits_of(worker)
            && word.load(SeqCst) & MARKED << shift == 0
        {
            word.fetch_or(MARKED << shift, SeqCst);
            between_seq_cst();
        }
    }

    /// Whether a thief should try `worker`. `has_job` reads all deques of that worker, with `SeqCst`
    /// loads. A worker that has none is no longer listed afterwards.
    #[inline]
    pub fn is_worth_trying(&self, worker: usize, has_job: impl Fn() -> bool) -> bool {
        let Some((word, shift)) = self.bits_of(worker) else { return true };
        let (marked, checking) = (MARKED << shift, CHECKING << shift);
        // SeqCst: pairs with the update in `mark`. This guards only progress.
        if word.load(SeqCst) & (marked | checking) == 0 {
            return false;
        } else if has_job() {
            return true;
        }
        // SeqCst: the CAS pairs with the load in `mark`. If weaker, we could miss a push whose notifier
        // still sees `MARKED`, and no thief would find that job.
        // Relaxed: if the CAS is not made or fails, the worker stays listed until a later thief comes.
        let seen = word.load(Relaxed);
        if seen & (marked | checking) != marked
            || word.compare_exchange(seen, seen ^ (marked | checking), SeqCst, Relaxed).is_err()
        {
            return false;
        }
        between_seq_cst();
        let has_job = has_job();
        if has_job {
            self.mark(worker);
        }
        // Relaxed: it follows any mark of ours in the order of this word, and publishes nothing.
        word.fetch_and(!checking, Relaxed);
        has_job
    }
}
