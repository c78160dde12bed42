//! `AtomicUsize` for a chip without CAS, where each access is a critical section.
//!
//! The commonest accesses are never inlined, so that their code is in flash only once. Each is
//! `SeqCst`.

use core::ops::Deref;
use core::sync::atomic::Ordering::{self, SeqCst};

#[derive(Debug, Default)]
#[repr(transparent)]
pub struct AtomicUsize(portable_atomic::AtomicUsize);

macro_rules! outlined {
    ($(fn $method:ident($($name:ident),*; $($order:ident),+) -> $result:ty;)*) => {$(
        #[inline(always)]
        pub(crate) fn $method(&self, $($name: usize,)* $($order: Ordering),+) -> $result {
            #[inline(never)]
            fn access(word: &portable_atomic::AtomicUsize, $($name: usize),*) -> $result {
                $(let $order = SeqCst;)+
                word.$method($($name,)* $($order),+)
            }
            access(&self.0, $($name),*)
        }
    )*};
}

impl AtomicUsize {
    pub(crate) const fn new(value: usize) -> Self {
        Self(portable_atomic::AtomicUsize::new(value))
    }

    outlined! {
        fn load(; _order) -> usize;
        fn store(value; _order) -> ();
        fn compare_exchange(old, new; _won, _lost) -> Result<usize, usize>;
    }

    #[inline(always)]
    pub(crate) fn fetch_update(
        &self,
        won: Ordering,
        lost: Ordering,
        mut change: impl FnMut(usize) -> Option<usize>,
    ) -> Result<usize, usize> {
        loop {
            let old = self.load(lost);
            if self.compare_exchange(old, change(old).ok_or(old)?, won, lost).is_ok() {
                return Ok(old);
            }
        }
    }
}

impl Deref for AtomicUsize {
    type Target = portable_atomic::AtomicUsize;

    fn deref(&self) -> &Self::Target {
        &self.0
    }
}
