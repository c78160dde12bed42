//! [`SharedLink`]: the link from an allocated timer to its driver.
//!
//! A [`VariableLink`] also holds the period of a timer whose closure chooses it.

use alloc::sync::Arc;
use core::ops::Deref;

use super::cell::DriverRef;
use super::entry::{Period, TimerDriver};
use crate::platform::{Lock, Platform};
use crate::task::waiters::{RareWaiters, Waiters};

/// A counted reference to the driver `D`, and the timer's own wait set.
pub(crate) struct SharedLink<P: Platform, D> {
    waiters: RareWaiters<P>,
    driver: Arc<D>,
}

impl<P: Platform, D> SharedLink<P, D> {
    #[inline]
    pub(crate) fn new(driver: &Arc<D>) -> Self {
        Self { waiters: RareWaiters::new(), driver: Arc::clone(driver) }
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

pub(crate) struct VariableLink<P: Platform, D> {
    link: SharedLink<P, D>,
    next_period: Arc<Lock<Period, P>>,
}

impl<P: Platform, D> VariableLink<P, D> {
    pub(crate) fn new(driver: &Arc<D>, next_period: Arc<Lock<Period, P>>) -> Self {
        Self { link: SharedLink::new(driver), next_period }
    }
}

impl<P: Platform, D> Deref for VariableLink<P, D> {
    type Target = D;

    fn deref(&self) -> &D {
        &self.link
    }
}

impl<P: Platform, D: TimerDriver<P> + Send + 'static> DriverRef<P> for VariableLink<P, D> {
    fn waiters(&self) -> &dyn Waiters<P> {
        &self.link.waiters
    }

    fn next_period(&self, _fixed: Period) -> Period {
        self.next_period.with(|period| *period)
    }
}
