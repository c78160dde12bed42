//! `join`, on which rayon builds all of its parallel iterators.

use std::marker::PhantomData;
use std::ptr;

use corepool::platform::Platform;
use corepool::raw::join_in_order;
use corepool_std::{ForkContext, Std};

use crate::pool::Pool;
use crate::start::with_current_pool;

/// What a closure of [`join_context`] may ask about its call.
#[derive(Debug)]
pub struct FnContext {
    is_migrated: bool,
    not_send: PhantomData<*mut ()>,
}

impl FnContext {
    /// Whether the closure was stolen, or the `join_context` was called from outside the pool.
    #[inline]
    pub fn migrated(&self) -> bool {
        self.is_migrated
    }
}

/// Runs both closures, on two threads if one is free, and returns both results.
///
/// ```
/// assert_eq!(rayon_core::join(|| 6 * 7, || "answer"), (42, "answer"));
/// ```
///
/// # Panics
///
/// If either closure does, once both have ended. If both do, the panic of the first is resumed.
#[inline]
pub fn join<A, B, RA, RB>(oper_a: A, oper_b: B) -> (RA, RB)
where
    A: FnOnce() -> RA + Send,
    B: FnOnce() -> RB + Send,
    RA: Send,
    RB: Send,
{
    join_context(|_| oper_a(), |_| oper_b())
}

/// Like [`join`], and tells each closure whether it has moved to another thread.
#[inline]
pub fn join_context<A, B, RA, RB>(oper_a: A, oper_b: B) -> (RA, RB)
where
    A: FnOnce(FnContext) -> RA + Send,
    B: FnOnce(FnContext) -> RB + Send,
    RA: Send,
    RB: Send,
{
    Pool::with_own(|own| match own {
        Some(own) => own.core.with_forking_caller(|cx| match cx {
            Some(cx) => join_inside(cx, false, oper_a, oper_b),
            None => enter_and_join(oper_a, oper_b),
        }),
        None => enter_and_join(oper_a, oper_b),
    })
}

#[cold]
#[inline(never)]
fn enter_and_join<RA: Send, RB: Send>(
    first: impl FnOnce(FnContext) -> RA + Send,
    second: impl FnOnce(FnContext) -> RB + Send,
) -> (RA, RB) {
    with_current_pool(|pool| {
        pool.install(true, |cx, is_from_outside| join_inside(cx, is_from_outside, first, second))
    })
}

#[inline(always)]
fn join_inside<RA: Send, RB: Send>(
    cx: &ForkContext,
    is_from_outside: bool,
    first: impl FnOnce(FnContext) -> RA + Send,
    second: impl FnOnce(FnContext) -> RB + Send,
) -> (RA, RB) {
    let context = |is_migrated| FnContext { is_migrated, not_send: PhantomData };
    let origin = if is_from_outside { 0 } else { ptr::from_ref(cx).addr() };
    let join = move || {
        join_in_order(
            cx,
            move |_| first(context(is_from_outside)),
            move |cx| second(context(ptr::from_ref(cx).addr() != origin)),
        )
    };
    // Unoptimized, a join here needs more stack than one of rayon-core does.
    if cfg!(debug_assertions) { Std::with_stack(join) } else { join() }
}
