//! The order in which the tasks of a static pool start, which decides the type of its queue.

use crate::platform::Platform;
use crate::queue::WorkQueue;
use crate::queue::static_work::{EmptyQueue, FifoQueue, PriorityQueue};

/// The order of a [`StaticPool`](super::StaticPool)'s queue: [`Fifo`] or [`Priorities`].
pub trait TaskOrder: 'static {
    #[doc(hidden)]
    type Queue<T: Send + 'static, P: Platform, const N: usize, const WORKERS: usize>: WorkQueue<T, P>
        + EmptyQueue
        + 'static;
}

/// Tasks start in the order in which they came.
#[derive(Clone, Copy, Debug)]
pub enum Fifo {}

/// The task with the smallest priority starts first, and equal ones in the order in which they came.
/// Each call on the queue takes the platform's short lock.
#[derive(Clone, Copy, Debug)]
pub enum Priorities {}

impl TaskOrder for Fifo {
    type Queue<T: Send + 'static, P: Platform, const N: usize, const WORKERS: usize> =
        FifoQueue<T, P, N, WORKERS>;
}

impl TaskOrder for Priorities {
    type Queue<T: Send + 'static, P: Platform, const N: usize, const WORKERS: usize> =
        PriorityQueue<T, P, N, WORKERS>;
}
