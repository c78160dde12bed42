//! What is not `Send` stays on its thread, whichever pool or queue it is given to.

use std::cell::Cell;
use std::ops::ControlFlow;
use std::sync::MutexGuard;
use std::time::{Duration, Instant};

use corepool::lockfree::deque::{Owner, StaticDeque, StaticOwner, StaticThief, Thief};
use corepool::lockfree::{self, DualQueue, DualStack, Fifo, Reservation};
use corepool::platform::NoSpawner;
use corepool::pool::StaticPool;
use corepool::queue;
use corepool::schedule::StaticScheduler;
use corepool_std::*;

const SOON: Duration = Duration::from_secs(1);

/// Is `Sync` and not `Send`, so a bound on the wrong one of the two lets it through.
type Local = MutexGuard<'static, ()>;

fn local() -> Local {
    unimplemented!()
}

fn task() -> impl FnMut() + Sync + 'static {
    let local = local();
    move || drop(&local)
}

macro_rules! every_pool {
    ($($name:ident: $pool:ty;)*) => {$(
        fn $name(pool: &'static $pool) {
            pool.execute(task());
            pool.submit(task());
            pool.submit(local);
        }
    )*};
}

type Static = StaticPool<Std, NoSpawner, 0, 8, 16, 2>;

every_pool! {
    thread_pool: ThreadPoolExecutor;
    scheduler: ScheduledThreadPoolExecutor;
    fork_join_pool: ForkJoinPool;
    pool_handle: PoolHandle;
    static_pool: Static;
}

fn other_ways_in(pool: &ThreadPoolExecutor, in_static: &'static Static) {
    pool.try_execute(task());
    pool.execute_timeout(task(), SOON);
    pool.submit_timeout(task(), SOON);
    pool.submit_timeout(local, SOON);
    pool.submit_with_priority(0, task());
    pool.submit_with_priority(0, local);
    Job::new(task());
    Job::inline(task());
    let interrupt = in_static.interrupt_submitter().unwrap();
    interrupt.execute(task());
    interrupt.submit(task());
    interrupt.submit(local);
}

fn bulk_and_async_calls(pool: &ThreadPoolExecutor, any: &dyn Executor) {
    pool.execute_async(task());
    pool.submit_async(local);
    pool.invoke_all([task()]);
    pool.invoke_all([local]);
    pool.invoke_any([task()]);
    pool.invoke_any_ok([|| Err::<(), _>(local())]);
    pool.map([local()], 1, drop);
    pool.map([()], 1, |()| local());
    pool.completion_service::<Local>();
    pool.completion_service().submit(task());
    any.execute(task());
    any.submit(local);
}

fn scoped_tasks<'scope>(scope: &'scope Scope<'scope, '_>) {
    scope.execute(task());
    scope.submit(task());
    scope.submit(local);
}

fn timers(
    allocated: &ScheduledThreadPoolExecutor,
    in_static: &'static StaticScheduler<Std, NoSpawner, 0, 4>,
) {
    let ends = || ControlFlow::<Local>::Break(local());
    allocated.schedule(SOON, task());
    allocated.schedule(SOON, local);
    allocated.schedule_at(Instant::now(), task());
    allocated.schedule_at_fixed_rate(SOON, SOON, task());
    allocated.schedule_at_fixed_rate(SOON, SOON, ends);
    allocated.schedule_with_fixed_delay(SOON, SOON, task());
    in_static.schedule(SOON, task());
    in_static.schedule(SOON, local);
    in_static.schedule_at_fixed_rate(SOON, SOON, task());
    in_static.schedule_with_fixed_delay(SOON, SOON, task());
}

fn results_of_halves_and_forks(pool: &ForkJoinPool, cx: &ForkContext, guards: &mut [Local]) {
    pool.invoke(|_| local());
    cx.join(|_| (), |_| local());
    join(local, || ());
    cx.scope(|scope| drop(scope.fork(|_| local())));
    cx.split_for_each(guards, 1, |_, _| ());
    cx.split_reduce(0..2_u8, 1, |_, _| local(), |a, _| a);
}

fn halves_and_forks(
    pool: &ForkJoinPool,
    cx: &ForkContext,
    half: impl Fn(&ForkContext) + Sync + Copy,
) {
    pool.invoke(half);
    cx.join(|_| (), half);
    join(|| (), task());
    cx.scope(|scope| drop(scope.fork(half)));
}

fn shared_closures(
    cx: &ForkContext,
    work: impl Fn(&ForkContext, &[u8]) + Send,
    hook: impl Fn() + Send + 'static,
) {
    cx.split_for_each(&[1, 2][..], 1, work);
    ThreadPoolExecutor::builder().on_thread_start(hook);
}

fn send<T: Send>() {}
fn sync<T: Sync>() {}

/// Each type crosses threads with items that are only `Send`, and in no way with those that are not.
macro_rules! every_container {
    ($($name:ident: $container:ty;)*) => {$(
        fn $name() {
            type With<T> = $container;
            send::<With<Cell<u8>>>();
            sync::<With<Cell<u8>>>();
            send::<With<Local>>();
            sync::<With<Local>>();
        }
    )*};
}

every_container! {
    array: ArrayBlockingQueue<T>;
    lock_free: LockFreeBlockingQueue<T>;
    linked: LinkedBlockingQueue<T>;
    deque: LinkedBlockingDeque<T>;
    priority: PriorityBlockingQueue<T, fn(&T, &T) -> std::cmp::Ordering>;
    delay: DelayQueue<T>;
    synchronous: SynchronousQueue<T>;
    static_array: queue::StaticArrayQueue<T, Std, 1, 1>;
    static_delay: queue::StaticDelayQueue<T, Std, 1, 1>;
    static_priority: queue::StaticPriorityQueue<T, Std, 1, 1, fn(&T, &T) -> std::cmp::Ordering>;
    static_synchronous: queue::StaticSynchronousQueue<T, Std, 1>;
    static_ring: lockfree::StaticRing<T, 1>;
    heap_ring: lockfree::HeapRing<T>;
    stamped_ring: lockfree::StampedRing<T>;
    segment_queue: lockfree::SegmentQueue<T>;
    dual_stack: DualStack<T, 1>;
    dual_queue: DualQueue<T, 1>;
    static_deque: StaticDeque<T, 2>;
    static_thief: StaticThief<'static, T, 2>;
    thief: Thief<T>;
}

fn ends_and_handles() {
    send::<Owner<Local>>();
    send::<StaticOwner<'_, Local, 2>>();
    send::<Reservation<'_, Local, Fifo, 1, (), false>>();
    send::<Fork<'_, Local>>();
}

fn main() {}
