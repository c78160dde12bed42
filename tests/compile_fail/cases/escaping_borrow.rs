//! No task, handle or item outlives what it borrows.

use std::time::Duration;

use corepool::lockfree::deque::{Owner, StaticDeque, Thief};
use corepool::lockfree::{self, DualQueue};
use corepool::platform::NoSpawner;
use corepool::pool::StaticPool;
use corepool::queue::StaticArrayQueue;
use corepool_std::*;

fn a_plain_task_borrows(pool: &ThreadPoolExecutor, timers: &ScheduledThreadPoolExecutor) {
    let (one, two, three) = (1, 2, 3);
    pool.execute(|| assert_eq!(one, 1));
    pool.submit(|| two + 1);
    timers.schedule(Duration::ZERO, || three + 1);
}

fn a_static_pool_lies_on_the_stack() {
    let pool = StaticPool::<Std, NoSpawner, 0, 1>::new(NoSpawner);
    pool.execute(|| ());
}

fn a_scoped_task_borrows_from_the_body(pool: &ThreadPoolExecutor) {
    pool.scope(|scope| {
        let (one, two) = (1, 2);
        scope.execute(|| assert_eq!(one, 1));
        scope.submit(|| two + 1);
    });
}

fn a_scoped_handle_is_returned(pool: &ThreadPoolExecutor) {
    pool.scope(|scope| scope.submit(|| 1));
}

fn a_scope_is_kept(pool: &ThreadPoolExecutor) {
    let mut kept = None;
    pool.scope(|scope| kept = Some(scope));
}

fn a_scope_is_shortened<'short, 'long>(scope: &'short Scope<'long, 'long>) {
    let _: &Scope<'short, 'long> = scope;
}

fn a_fork_borrows_from_the_body(cx: &ForkContext) {
    cx.scope(|scope| {
        let local = 1;
        scope.fork(|_| local + 1);
    });
}

fn a_fork_borrows_from_its_parent(cx: &ForkContext) {
    cx.scope(|scope| {
        scope.fork(move |_| {
            let local = 1;
            scope.fork(|_| local + 1);
        });
    });
}

fn a_fork_is_returned(cx: &ForkContext) {
    cx.scope(|scope| scope.fork(|_| 1));
}

fn a_fork_scope_is_kept(cx: &ForkContext) {
    let mut kept = None;
    cx.scope(|scope| kept = Some(scope));
}

fn a_context_is_kept() {
    let mut kept = None;
    ForkContext::with_current(|cx| kept = cx);
}

fn two_forks_change_one_value(cx: &ForkContext, mut count: u8) {
    cx.scope(|scope| {
        scope.fork(|_| count += 1);
        scope.fork(|_| count += 1);
    });
}

fn a_fork_scope_is_shortened<'short, 'long>(scope: &'short ForkScope<'long, 'long>) {
    let _: &ForkScope<'short, 'long> = scope;
}

/// A container that could be seen as one of shorter borrows would give them out as long ones.
macro_rules! every_container {
    ($($name:ident: $container:ty;)*) => {$(
        mod $name {
            use super::*;

            type With<T> = $container;

            fn shorten<'short>(long: With<&'static u8>) -> With<&'short u8> {
                long
            }
        }
    )*};
}

every_container! {
    array: ArrayBlockingQueue<T>;
    lock_free: LockFreeBlockingQueue<T>;
    linked: LinkedBlockingQueue<T>;
    deque: LinkedBlockingDeque<T>;
    priority: PriorityBlockingQueue<T>;
    delay: DelayQueue<T>;
    synchronous: SynchronousQueue<T>;
    static_array: StaticArrayQueue<T, Std, 1, 1>;
    ring: lockfree::StaticRing<T, 1>;
    stamped_ring: lockfree::StampedRing<T>;
    segment_queue: lockfree::SegmentQueue<T>;
    dual: DualQueue<T, 1>;
    static_deque: StaticDeque<T, 2>;
    owner: Owner<T>;
    thief: Thief<T>;
}

fn main() {}
