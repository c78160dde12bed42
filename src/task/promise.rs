//! [`Promise`]: a task that has no closure, and that its owner finishes.

use core::marker::PhantomData;

use super::cell::TaskCell;
use super::handle::TaskHandle;
use super::pool_id::PoolId;
use super::task_alloc::BoxAlloc;
use super::task_ref::Canceller;
use super::task_ref::Timing;
use super::waiters::TaskWaiters;
use crate::platform::Platform;

type PromiseCell<P, T> = TaskCell<P, (), T, TaskWaiters<P>>;

/// The right to give a [`TaskHandle`] its value. Dropping it cancels the handle.
#[must_use = "dropping a promise cancels its handle"]
pub struct Promise<T, P: Platform> {
    task: Canceller<P>,
    value: PhantomData<fn(T) -> T>,
}

opaque_debug!(Promise<T, P> where [T, P: Platform]);

impl<T: Send + 'static, P: Platform> Promise<T, P> {
    /// A promise, and the handle that waits for it.
    pub fn new() -> (Self, TaskHandle<T, P>) {
        let vtable = &const {
            let run = |_| unreachable!("a promise has no job, and belongs to no pool");
            PromiseCell::<P, T>::vtable::<BoxAlloc>(run, Timing::Immediate)
        };
        // SAFETY: the vtable is for this cell and for `BoxAlloc`, and `T` is `'static`.
        let (task, handle) = unsafe {
            PromiseCell::create(BoxAlloc, vtable, TaskWaiters::new(), (), PoolId::default())
        };
        (Self { task: Canceller(task), value: PhantomData }, handle)
    }

    /// Finishes the handle with `value`. If the handle has been cancelled, this drops the value and
    /// returns false. It never blocks, and runs no stage's closure.
    #[doc(alias = "complete")]
    pub fn set(self, value: T) -> bool {
        let task = &self.task.0;
        let is_claimed = task.state().claim();
        if is_claimed {
            // SAFETY: this thread has claimed a `PromiseCell<P, T>`, whose payload is an empty `()`.
            unsafe { task.finish(PromiseCell::<P, T>::store_outcome(task.0, Ok(value))) };
        }
        is_claimed
    }

    /// Whether the handle has been cancelled, so that nobody needs the value.
    pub fn is_cancelled(&self) -> bool {
        !self.task.is_waiting()
    }
}

impl<T, P: Platform> Drop for Promise<T, P> {
    fn drop(&mut self) {
        if !self.task.is_finished() {
            self.task.cancel_if_unstarted();
        }
    }
}
