//! The fork/join pools, as their users see them.

#[path = "../support/allocator.rs"]
mod allocator;
#[path = "../support/mod.rs"]
mod support;

mod blocking;
mod broadcast;
mod cancelling;
mod guests;
mod joining;
mod leapfrogging;
mod loops;
mod memory;
mod random;
mod recursive;
mod scopes;
mod static_pool;
mod tasks;

use std::panic::{self, AssertUnwindSafe};

use corepool_std::{ForkContext, ForkJoinPool};
use support::Gate;

fn pool(parallelism: usize) -> ForkJoinPool {
    ForkJoinPool::new(parallelism).unwrap()
}

fn fib(cx: &ForkContext, n: u32) -> u64 {
    if n < 2 {
        return n.into();
    }
    let (a, b) = cx.join(|cx| fib(cx, n - 1), |cx| fib(cx, n - 2));
    a + b
}

/// Returns once `parties` calls are inside at the same time.
fn meet(gate: &Gate, parties: usize) {
    gate.open();
    gate.pass();
    gate.await_arrivals(parties);
}

/// A join whose second half is sure to run on another worker.
fn stolen_join<A: Send, B: Send>(
    cx: &ForkContext,
    first: impl FnOnce(&ForkContext) -> A + Send,
    second: impl FnOnce(&ForkContext) -> B + Send,
) -> (A, B) {
    let stolen = Gate::default();
    cx.join(
        |cx| {
            meet(&stolen, 2);
            first(cx)
        },
        |cx| {
            meet(&stolen, 2);
            second(cx)
        },
    )
}

/// Panics without a word on the terminal.
fn fail(message: &'static str) -> ! {
    panic::resume_unwind(Box::new(message))
}

#[track_caller]
fn panic_of<R>(work: impl FnOnce() -> R) -> &'static str {
    let payload = panic::catch_unwind(AssertUnwindSafe(work)).err().expect("it did not panic");
    *payload.downcast().unwrap()
}
