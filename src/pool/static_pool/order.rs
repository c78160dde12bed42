//! The order in which the tasks of a static pool start, which decides the type of its queue.

use crate::platform::Platform;
use crate::queue::priority::StaticPriorityWorkQueue;
use crate::queue::{StaticArrayQueue, WorkQueue};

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
        StaticArrayQueue<T, P, N, WORKERS, 0>;
}

impl TaskOrder for Priorities {
    type Queue<T: Send + 'static, P: Platform, const N: usize, const WORKERS: usize> =
        StaticPriorityWorkQueue<T, P, N, WORKERS>;
}

/// Gives an empty queue to a `const fn`, which cannot call the methods of a trait.
pub trait EmptyQueue {
    #[cfg(not(corepool_loom))]
    const EMPTY: Self;
    #[cfg(corepool_loom)]
    fn empty() -> Self;
}

const_fn! {
    pub(super) const fn empty_queue<Q: EmptyQueue>() -> Q {
        #[cfg(not(corepool_loom))]
        return Q::EMPTY;
        #[cfg(corepool_loom)]
        Q::empty()
    }
}

macro_rules! impl_empty_queue {
    ($queue:ty) => {
        impl<T, P: Platform, const N: usize, const WORKERS: usize> EmptyQueue for $queue {
            #[cfg(not(corepool_loom))]
            const EMPTY: Self = Self::new();

            #[cfg(corepool_loom)]
            fn empty() -> Self {
                Self::new()
            }
        }
    };
}

impl_empty_queue!(StaticArrayQueue<T, P, N, WORKERS, 0>);
impl_empty_queue!(StaticPriorityWorkQueue<T, P, N, WORKERS>);
