//! A chip has no cache lines to save, so its exchanger takes no memory and matches nobody.

use core::marker::PhantomData;

pub(crate) struct Exchanger<T>(PhantomData<fn(T)>);

impl<T> Exchanger<T> {
    pub(crate) const fn new() -> Self {
        Self(PhantomData)
    }

    pub(crate) fn offer(&self, _item: &mut Option<T>) -> bool {
        false
    }

    pub(crate) fn poll(&self) -> Option<T> {
        None
    }

    pub(crate) fn put(&self, _item: &mut Option<T>, _keeps_waiting: impl FnMut() -> bool) -> bool {
        false
    }

    pub(crate) fn take(&self, _keeps_waiting: impl FnMut() -> bool) -> Option<T> {
        None
    }
}
