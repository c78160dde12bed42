//! [`PoolQueue`]: the queue that a pool is built with.

use alloc::sync::Arc;

use crate::lockfree::CapacityError;
use crate::platform::Platform;
use crate::queue::{LinkedBlockingQueue, WorkQueue};
use crate::task::Job;

/// The queue that a pool is built with.
pub struct PoolQueue<P: Platform> {
    pub(super) jobs: Arc<dyn WorkQueue<Job<P>, P>>,
    /// The same queue, if its capacity can change.
    pub(super) resizable: Option<Arc<LinkedBlockingQueue<Job<P>, P>>>,
}

opaque_debug!(PoolQueue<P> where [P: Platform]);

impl<P: Platform> PoolQueue<P> {
    /// Takes a queue, which should be empty and open.
    pub fn new(queue: impl WorkQueue<Job<P>, P> + 'static) -> Self {
        Self::shared(Arc::new(queue))
    }

    /// A linked queue whose capacity can change while its pool runs.
    ///
    /// # Errors
    ///
    /// If the capacity is zero or above the limit.
    pub fn resizable(capacity: usize) -> Result<Self, CapacityError> {
        let queue = Arc::new(LinkedBlockingQueue::bounded(capacity)?);
        Ok(Self { resizable: Some(Arc::clone(&queue)), jobs: queue })
    }

    /// Whether the queue can be full.
    pub fn is_bounded(&self) -> bool {
        self.jobs.is_bounded()
    }

    /// For a kind of pool that also uses the queue directly.
    pub(crate) fn shared(jobs: Arc<impl WorkQueue<Job<P>, P> + 'static>) -> Self {
        Self { jobs, resizable: None }
    }
}
