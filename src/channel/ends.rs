//! [`Ends`]: what a channel of any flavor knows about its ends.

use super::pipeline::PipelineLink;
use crate::platform::Platform;
use crate::sync::AtomicUsize;

/// It is a field of each flavor's queue, where it shares cache lines with other rarely written words.
pub(super) struct Ends<P: Platform> {
    /// How many senders exist. Neither count can exceed that of the pointer to the queue.
    pub(super) senders: AtomicUsize,
    pub(super) receivers: AtomicUsize,
    pub(super) pipeline: PipelineLink<P>,
}

impl<P: Platform> Ends<P> {
    /// Counts one sender and one receiver.
    #[inline]
    pub(super) fn new() -> Self {
        Self {
            senders: AtomicUsize::new(1),
            receivers: AtomicUsize::new(1),
            pipeline: PipelineLink::new(),
        }
    }
}
