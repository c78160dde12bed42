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
            pool.execute(task()); //~ 5 cannot be sent between threads
            pool.submit(task()); //~ 5 cannot be sent between threads
            pool.submit(local); //~ 5 cannot be sent between threads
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

fn other_ways_in(pool: &ThreadPoolExecutor, fixed: &'static Static) {
    pool.try_execute(task()); //~ cannot be sent between threads
    pool.execute_timeout(task(), SOON); //~ cannot be sent between threads
    pool.submit_timeout(task(), SOON); //~ cannot be sent between threads
    pool.submit_timeout(local, SOON); //~ cannot be sent between threads
    pool.submit_with_priority(0, task()); //~ cannot be sent between threads
    pool.submit_with_priority(0, local); //~ cannot be sent between threads
    Job::new(task()); //~ cannot be sent between threads
    Job::inline(task()); //~ cannot be sent between threads
    let interrupt = fixed.interrupt_submitter().unwrap();
    interrupt.execute(task()); //~ cannot be sent between threads
    interrupt.submit(task()); //~ cannot be sent between threads
    interrupt.submit(local); //~ cannot be sent between threads
}

fn bulk_and_async_calls(pool: &ThreadPoolExecutor, any: &dyn Executor) {
    pool.execute_async(task()); //~ cannot be sent between threads
    pool.submit_async(local); //~ cannot be sent between threads
    pool.invoke_all([task()]); //~ cannot be sent between threads
    pool.invoke_all([local]); //~ cannot be sent between threads
    pool.invoke_any([task()]); //~ cannot be sent between threads
    pool.invoke_any_ok([|| Err::<(), _>(local())]); //~ cannot be sent between threads
    pool.map([local()], 1, drop); //~ cannot be sent between threads
    pool.map([()], 1, |()| local()); //~ cannot be sent between threads
    pool.completion_service::<Local>(); //~ cannot be sent between threads
    pool.completion_service().submit(task()); //~ cannot be sent between threads
    any.execute(task()); //~ cannot be sent between threads
    any.submit(local); //~ cannot be sent between threads
}

fn scoped_tasks<'scope>(scope: &'scope Scope<'scope, '_>) {
    scope.execute(task()); //~ cannot be sent between threads
    scope.submit(task()); //~ cannot be sent between threads
    scope.submit(local); //~ cannot be sent between threads
}

fn timers(heap: &ScheduledThreadPoolExecutor, fixed: &'static StaticScheduler<Std, NoSpawner, 0, 4>) {
    let ends = || ControlFlow::<Local>::Break(local());
    heap.schedule(SOON, task()); //~ cannot be sent between threads
    heap.schedule(SOON, local); //~ cannot be sent between threads
    heap.schedule_at(Instant::now(), task()); //~ cannot be sent between threads
    heap.schedule_at_fixed_rate(SOON, SOON, task()); //~ cannot be sent between threads
    heap.schedule_at_fixed_rate(SOON, SOON, ends); //~ cannot be sent between threads
    heap.schedule_with_fixed_delay(SOON, SOON, task()); //~ cannot be sent between threads
    fixed.schedule(SOON, task()); //~ cannot be sent between threads
    fixed.schedule(SOON, local); //~ cannot be sent between threads
    fixed.schedule_at_fixed_rate(SOON, SOON, task()); //~ cannot be sent between threads
    fixed.schedule_with_fixed_delay(SOON, SOON, task()); //~ cannot be sent between threads
}

fn results_of_halves_and_forks(pool: &ForkJoinPool, cx: &ForkContext, guards: &mut [Local]) {
    pool.invoke(|_| local()); //~ cannot be sent between threads
    cx.join(|_| (), |_| local()); //~ cannot be sent between threads
    join(local, || ()); //~ cannot be sent between threads
    cx.scope(|scope| drop(scope.fork(|_| local()))); //~ cannot be sent between threads
    cx.split_for_each(guards, 1, |_, _| ()); //~ cannot be sent between threads
    cx.split_reduce(0..2_u8, 1, |_, _| local(), |a, _| a); //~ cannot be sent between threads
}

fn halves_and_forks(pool: &ForkJoinPool, cx: &ForkContext, half: impl Fn(&ForkContext) + Sync + Copy) {
    pool.invoke(half); //~ cannot be sent between threads
    cx.join(|_| (), half); //~ cannot be sent between threads
    join(|| (), task()); //~ cannot be sent between threads
    cx.scope(|scope| drop(scope.fork(half))); //~ cannot be sent between threads
}

fn shared_closures(cx: &ForkContext, work: impl Fn(&ForkContext, &[u8]) + Send, hook: impl Fn() + Send + 'static) {
    cx.split_for_each(&[1, 2][..], 1, work); //~ cannot be shared between threads
    ThreadPoolExecutor::builder().on_thread_start(hook); //~ cannot be shared between threads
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
            send::<With<Local>>(); //~ 20 cannot be sent between threads
            sync::<With<Local>>(); //~ 20 cannot be sent between threads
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
    send::<Owner<Local>>(); //~ cannot be sent between threads
    send::<StaticOwner<'_, Local, 2>>(); //~ cannot be sent between threads
    send::<Reservation<'_, Local, Fifo, 1, (), false>>(); //~ cannot be sent between threads
    send::<Fork<'_, Local>>(); //~ cannot be sent between threads
}
