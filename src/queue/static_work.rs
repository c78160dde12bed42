//! The queues of a static pool. Each holds `N` jobs, for `WORKERS` consumers.
//!
//! A job can be large and a stack small, so both copy a job straight from its submitter's frame.

use super::blocking::Blocking;
use super::error::{PutError, TakeError};
use super::heap::Bound;
use super::locked::Locked;
use super::methods::forward;
use super::priority::StaticPriorityJobs;
use super::static_fifo::StaticFifo;
use super::work::WorkQueue;
use crate::platform::Platform;
use crate::wait::Wait;

/// The queue of a pool without priorities.
pub struct FifoQueue<T, P: Platform, const N: usize, const WORKERS: usize>(
    Blocking<StaticFifo<T, P, N>, P, WORKERS, 0>,
);

/// The queue of a pool with priorities.
pub struct PriorityQueue<T, P: Platform, const N: usize, const WORKERS: usize>(
    Blocking<Locked<StaticPriorityJobs<T, N>, P>, P, WORKERS, 0>,
);

impl<T: Send, P: Platform, const N: usize, const WORKERS: usize> WorkQueue<T, P>
    for FifoQueue<T, P, N, WORKERS>
{
    forward!(jobs_by_value => 0);

    #[inline]
    fn offer_job_from(&self, job: &mut Option<T>, _priority: i32) -> Result<(), PutError<()>> {
        let Some(item) = job else { return Ok(()) };
        // SAFETY: after a success `job` is overwritten, and so not dropped. Waking never unwinds.
        unsafe {
            self.0.offer_with(
                (),
                #[inline(always)]
                |fifo, ()| fifo.push_copy(item),
            )?;
            core::ptr::write(job, None);
        }
        Ok(())
    }
}

impl<T: Send, P: Platform, const N: usize, const WORKERS: usize> WorkQueue<T, P>
    for PriorityQueue<T, P, N, WORKERS>
{
    forward!(jobs_by_value => 0);

    fn offer_job_from(&self, job: &mut Option<T>, priority: i32) -> Result<(), PutError<()>> {
        self.0.offer_with((), |jobs, ()| jobs.push_from(job, priority))
    }
}

/// Gives an empty queue to a `const fn`, which cannot call the methods of a trait.
pub trait EmptyQueue {
    #[cfg(not(corepool_loom))]
    const EMPTY: Self;
    #[cfg(corepool_loom)]
    fn empty() -> Self;
}

const_fn! {
    pub(crate) const fn empty_queue<Q: EmptyQueue>() -> Q {
        #[cfg(not(corepool_loom))]
        return Q::EMPTY;
        #[cfg(corepool_loom)]
        Q::empty()
    }
}

macro_rules! impl_empty_queue {
    ($queue:ident, $container:expr) => {
        opaque_debug!($queue<T, P, N, WORKERS> where [T, P: Platform, const N: usize, const WORKERS: usize]);

        impl<T, P: Platform, const N: usize, const WORKERS: usize> EmptyQueue
            for $queue<T, P, N, WORKERS>
        {
            #[cfg(not(corepool_loom))]
            const EMPTY: Self = Self(Blocking::new($container));

            #[cfg(corepool_loom)]
            fn empty() -> Self {
                Self(Blocking::new($container))
            }
        }
    };
}

impl_empty_queue!(FifoQueue, StaticFifo::new());
impl_empty_queue!(PriorityQueue, Locked::new(StaticPriorityJobs::new(), Bound::OF_STORAGE));
