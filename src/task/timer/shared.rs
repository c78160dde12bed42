//! [`SharedLink`]: the link from an allocated timer to its driver.

use alloc::sync::Arc;
use core::ops::Deref;

use super::cell::DriverRef;
use super::entry::TimerDriver;
use crate::platform::Platform;
use crate::task::waiters::{TimerWaiters, Waiters};

/// A counted reference to the driver `D`, and the timer's own wait set.
pub(crate) struct SharedLink<P: Platform, D> {
    waiters: TimerWaiters<P>,
    driver: Arc<D>,
}

impl<P: Platform, D> SharedLink<P, D> {
    #[inline]
    pub(crate) fn new(driver: &Arc<D>) -> Self {
        Self { waiters: TimerWaiters::new(), driver: Arc::clone(driver) }
    }
}

impl<P: Platform, D> Deref for SharedLink<P, D> {
    type Target = D;

    #[inline]
    fn deref(&self) -> &D {
        &self.driver
    }
}

impl<P: Platform, D: TimerDriver<P> + Send + 'static> DriverRef<P> for SharedLink<P, D> {
    fn waiters(&self) -> &dyn Waiters<P> {
        &self.waiters
    }
}
