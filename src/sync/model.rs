//! loom's atomics and cells, with the additions that the models and `ci/mutate` need.
//!
//! **The `SeqCst` order.** loom treats such accesses as `AcqRel`. So where [`between_seq_cst`] really
//! stands between a `SeqCst` write and a `SeqCst` read, a fence is put before that read.
//!
//! **Freeing.** Dropping an atomic or a cell counts as writing it, so loom reports a free that is not
//! ordered after every use. loom cannot see the order that a plain `Arc` gives, so a model joins its
//! threads before it drops what they share.

#![allow(dead_code, reason = "which methods are used depends on the features")]

extern crate std;

#[path = "mutation.rs"]
mod mutation;

use core::cell::Cell;
use core::sync::atomic::Ordering::{self, Relaxed, SeqCst};
use std::thread;

pub(crate) use loom::hint::spin_loop;

/// The ordering to use for the caller's `argument`th, which is `order` in the source.
#[track_caller]
fn in_force(argument: usize, order: Ordering) -> Ordering {
    mutation::replacement(argument, order).unwrap_or(order)
}

/// Does nothing, because a model joins its threads before it drops what they share.
pub(crate) fn after_other_owners() {}

/// How far a thread has come through the sequence write, [`between_seq_cst`], read.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Sequence {
    Unstarted,
    Written,
    FenceIsDue,
}

loom::thread_local! {
    static SEQUENCE: Cell<Sequence> = Cell::new(Sequence::Unstarted);
}

/// Moves this thread's sequence on if it is at `from`, and says whether it was.
fn advance(from: Sequence, to: Sequence) -> bool {
    SEQUENCE.try_with(|now| (now.get() == from).then(|| now.set(to))).is_ok_and(|set| set.is_some())
}

fn before_read(order: Ordering) {
    if order == SeqCst && advance(Sequence::FenceIsDue, Sequence::Unstarted) {
        loom::sync::atomic::fence(SeqCst);
    }
}

fn after_write(order: Ordering) {
    if order == SeqCst {
        advance(Sequence::Unstarted, Sequence::Written);
    }
}

/// Gives two `SeqCst` accesses the order that Rust promises and loom leaves out.
pub(crate) fn between_seq_cst() {
    advance(Sequence::Written, Sequence::FenceIsDue);
}

#[track_caller]
pub(crate) fn fence(order: Ordering) {
    match in_force(0, order) {
        Relaxed => {}
        order => loom::sync::atomic::fence(order),
    }
}

/// Read-modify-writes that always write.
macro_rules! updates {
    ($value:ty: $($method:ident)*) => {$(
        #[track_caller]
        pub(crate) fn $method(&self, value: $value, order: Ordering) -> $value {
            let order = in_force(0, order);
            before_read(order);
            after_write(order);
            self.0.$method(value, order)
        }
    )*};
}

/// Runs a read-modify-write that may fail.
#[track_caller]
fn attempt<T>(
    won: Ordering,
    lost: Ordering,
    update: impl FnOnce(Ordering, Ordering) -> Result<T, T>,
) -> Result<T, T> {
    let (won, lost) = (in_force(0, won), in_force(1, lost));
    before_read(won);
    before_read(lost);
    update(won, lost).inspect(|_| after_write(won))
}

macro_rules! atomic {
    ($name:ident $(<$pointee:ident>)? of $value:ty $(, $update:ident)*) => {
        #[derive(Debug, Default)]
        pub struct $name$(<$pointee>)?(loom::sync::atomic::$name$(<$pointee>)?);

        impl$(<$pointee>)? $name$(<$pointee>)? {
            #[track_caller]
            pub(crate) fn new(value: $value) -> Self {
                Self(loom::sync::atomic::$name::new(value))
            }

            #[track_caller]
            pub(crate) fn load(&self, order: Ordering) -> $value {
                let order = in_force(0, order);
                before_read(order);
                self.0.load(order)
            }

            #[track_caller]
            pub(crate) fn store(&self, value: $value, order: Ordering) {
                let order = in_force(0, order);
                after_write(order);
                self.0.store(value, order);
            }

            updates!($value: swap $($update)*);

            #[track_caller]
            pub(crate) fn compare_exchange(
                &self,
                old: $value,
                new: $value,
                won: Ordering,
                lost: Ordering,
            ) -> Result<$value, $value> {
                attempt(won, lost, |won, lost| self.0.compare_exchange(old, new, won, lost))
            }

            #[track_caller]
            pub(crate) fn fetch_update(
                &self,
                won: Ordering,
                lost: Ordering,
                change: impl FnMut($value) -> Option<$value>,
            ) -> Result<$value, $value> {
                attempt(won, lost, |won, lost| self.0.fetch_update(won, lost, change))
            }
        }
    };
}

/// Runs `touch` when a `$name` is dropped, unless the model has failed already.
macro_rules! checked_drop {
    ($($name:ident $(<$value:ident>)?: |$inner:ident| $touch:expr;)*) => {$(
        impl$(<$value>)? Drop for $name$(<$value>)? {
            fn drop(&mut self) {
                let $inner = &mut self.0;
                if !thread::panicking() {
                    $touch;
                }
            }
        }
    )*};
}

checked_drop! {
    // SAFETY: loom checks this very claim. It has no `with_mut` for this type.
    AtomicBool: |flag| unsafe { flag.unsync_load() };
    AtomicPtr<T>: |pointer| pointer.with_mut(|_| ());
    AtomicUsize: |word| word.with_mut(|_| ());
    AtomicU64: |word| word.with_mut(|_| ());
    UnsafeCell<T>: |cell| cell.with_mut(|_| ());
}

#[derive(Debug)]
pub(crate) struct UnsafeCell<T>(loom::cell::UnsafeCell<T>);

impl<T> UnsafeCell<T> {
    #[track_caller]
    pub(crate) fn new(value: T) -> Self {
        Self(loom::cell::UnsafeCell::new(value))
    }

    #[track_caller]
    pub(crate) fn with<R>(&self, read: impl FnOnce(*const T) -> R) -> R {
        self.0.with(read)
    }

    #[track_caller]
    pub(crate) fn with_mut<R>(&self, write: impl FnOnce(*mut T) -> R) -> R {
        self.0.with_mut(write)
    }
}

atomic!(AtomicBool of bool, fetch_and, fetch_or, fetch_xor);
atomic!(AtomicPtr<T> of *mut T);
atomic!(AtomicUsize of usize, fetch_add, fetch_sub, fetch_and, fetch_or, fetch_xor, fetch_max, fetch_min);
atomic!(AtomicU64 of u64, fetch_add, fetch_sub, fetch_and, fetch_or, fetch_xor, fetch_max, fetch_min);
