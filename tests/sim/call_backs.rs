//! Calls back into a pool from each place where it runs user code. `docs/audit.md` lists the places.
//!
//! Every call-back makes a `join`, which uses the deque that the thread's context names. No two
//! threads may ever be given the same deque. Code that is not part of the port also submits a task.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::pin::pin;
use std::sync::Arc;
use std::task::{Context as PollContext, RawWaker, RawWakerVTable, Waker};
use std::time::Duration;
use std::{panic, ptr};

use corepool::forkjoin::ForkContext;
use corepool::platform::{
    Clock, Context, Instant, Panic, Parker, Platform, RawLock, SpawnError, Spawner, Token,
};
use corepool::pool::{PoolHandle, Rejection, Settings};
use corepool::queue::ArrayBlockingQueue;
use corepool::raw::{ForkJoinPool, ForkJoinSettings, Hooks, PoolQueue, ThreadPool};
use corepool::wait::Wait;

use crate::world::{
    Coverage, Data, Noise, Sim, add_noise, chance, detach, explore, random, settle, spawn, step,
};

static COVERAGE: Coverage = Coverage::new();

const PORT_PLACES: [&str; 3] = ["unparker's drop", "clock", "spawner"];
const USER_PLACES: [&str; 14] = [
    "task",
    "closure's drop",
    "result's drop",
    "payload's drop",
    "waker's clone",
    "waker's wake",
    "waker's drop",
    "start hook",
    "stop hook",
    "before hook",
    "after hook",
    "panic hook",
    "terminated hook",
    "rejection handler",
];

#[derive(Default)]
struct State {
    pool: Option<PoolHandle<Meddler>>,
    /// How many more call-backs this schedule makes.
    calls_left: u64,
    /// How many locks each thread holds.
    locks: BTreeMap<usize, usize>,
    /// The threads that are inside a call-back.
    callers: BTreeSet<usize>,
    /// The thread that is inside a `join` on each context.
    owners: BTreeMap<*const ForkContext<Meddler>, usize>,
}

thread_local! {
    static STATE: RefCell<State> = RefCell::default();
}

fn call_back(place: &'static str) {
    let (me, is_port) = (Sim::unparker(), PORT_PLACES.contains(&place));
    let goes_ahead = STATE.with_borrow_mut(|state| {
        let is_locked = state.locks.get(&me).is_some_and(|&locks| locks > 0);
        assert!(!is_locked || place == "clock", "the {place} runs under a lock");
        let is_due = !is_locked && state.calls_left > 0 && chance(3) && state.callers.insert(me);
        state.calls_left -= u64::from(is_due);
        is_due
    });
    if !goes_ahead {
        return;
    }
    COVERAGE.note(place);
    ForkContext::<Meddler>::with_current(|cx| cx.map(|cx| divide(cx, 2)));
    if let Some(pool) = STATE.with_borrow(|state| state.pool.clone()).filter(|_| !is_port) {
        pool.stats();
        drop(pool.execute(|| call_back("task")));
    }
    // A sleep in this call-back may have taken a token that was meant for its caller.
    Sim::unpark(me);
    STATE.with_borrow_mut(|state| state.callers.remove(&me));
}

fn divide(cx: &ForkContext<Meddler>, depth: u32) {
    let Some(depth) = depth.checked_sub(1) else { return (0..random(0..8)).for_each(|_| step()) };
    let me = Sim::unparker();
    let owner = STATE.with_borrow_mut(|state| state.owners.insert(cx, me));
    assert!(owner.is_none_or(|owner| owner == me), "one deque has two owners");
    let halves = [Data::default(), Data::default()];
    let half = |cx: &ForkContext<Meddler>, data: &Data| {
        divide(cx, depth);
        data.write();
    };
    cx.join(|cx| half(cx, &halves[0]), |cx| half(cx, &halves[1]));
    halves.iter().for_each(Data::write);
    if owner.is_none() {
        STATE.with_borrow_mut(|state| state.owners.remove(&ptr::from_ref(cx)));
    }
}

/// Calls back when it is dropped.
struct Trap(&'static str);

impl Drop for Trap {
    fn drop(&mut self) {
        call_back(self.0);
    }
}

fn waker() -> Waker {
    static VTABLE: RawWakerVTable = RawWakerVTable::new(
        |data| {
            call_back("waker's clone");
            RawWaker::new(data, &VTABLE)
        },
        |_| call_back("waker's wake"),
        |_| call_back("waker's wake"),
        |_| call_back("waker's drop"),
    );
    // SAFETY: the functions use no data, and every simulated thread runs on one OS thread.
    unsafe { Waker::new(ptr::null(), &VTABLE) }
}

/// [`Sim`] with a port that calls back.
struct Meddler;

impl Parker for Meddler {
    type Unparker = (usize, Arc<Trap>);

    fn unparker() -> Self::Unparker {
        (Sim::unparker(), Arc::new(Trap("unparker's drop")))
    }

    fn park() {
        Self::park_until(Instant::NEVER);
    }

    fn unpark((thread, _trap): Self::Unparker) {
        Sim::unpark(thread);
    }

    fn yield_now() {
        <Sim as Parker>::yield_now();
    }

    fn cores() -> usize {
        Sim::cores()
    }
}

impl Clock for Meddler {
    const RESOLUTION: Option<Duration> = Sim::RESOLUTION;

    fn now() -> Instant {
        call_back("clock");
        Sim::now()
    }

    fn park_until(deadline: Instant) {
        Sim::park_until(deadline);
    }
}

impl Spawner for Meddler {
    fn spawn(&self, _slot: usize, token: Token) -> Result<(), SpawnError> {
        detach(|| token.run());
        call_back("spawner");
        Ok(())
    }
}

struct CountedLock(<Sim as Platform>::Lock);

// SAFETY: the lock inside does the work.
unsafe impl RawLock for CountedLock {
    const UNLOCKED: Self = Self(RawLock::UNLOCKED);

    fn with<R>(&self, section: impl FnOnce() -> R) -> R {
        let me = Sim::unparker();
        STATE.with_borrow_mut(|state| *state.locks.entry(me).or_default() += 1);
        let result = self.0.with(section);
        STATE.with_borrow_mut(|state| *state.locks.entry(me).or_default() -= 1);
        result
    }
}

// SAFETY: `Sim` does the work. No schedule has pools of both platforms, so they share no context.
unsafe impl Platform for Meddler {
    type Parker = Self;
    type Clock = Self;
    type Lock = CountedLock;

    fn context() -> *const Context {
        Sim::context()
    }

    unsafe fn set_context(context: *const Context) {
        // SAFETY: the caller's promise.
        unsafe { Sim::set_context(context) }
    }

    fn catch_panic<R>(work: impl FnOnce() -> R) -> Result<R, Panic> {
        panic::catch_unwind(panic::AssertUnwindSafe(work)).map_err(Panic::new)
    }

    fn has_barrier() -> bool {
        Sim::has_barrier()
    }

    fn barrier() -> bool {
        Sim::barrier()
    }
}

fn hooks() -> Hooks {
    let mut hooks = Hooks::default();
    hooks.on_thread_start = Some(Arc::new(|| call_back("start hook")));
    hooks.on_thread_stop = Some(Arc::new(|| call_back("stop hook")));
    hooks.before_task = Some(Arc::new(|| call_back("before hook")));
    hooks.after_task = Some(Arc::new(|_| call_back("after hook")));
    hooks.on_terminated = Some(Arc::new(|| call_back("terminated hook")));
    hooks.on_panic = Some(Arc::new(|_| call_back("panic hook")));
    hooks
}

/// Tasks with every fate, and pauses in which the workers retire.
fn use_pool(pool: &PoolHandle<Meddler>) {
    for _ in 0..random(1..6) {
        let closure = Trap("closure's drop");
        let submitted = pool.submit(move || {
            let _closure = closure;
            ForkContext::<Meddler>::with_current(|cx| cx.map(|cx| divide(cx, 2)));
            Trap("result's drop")
        });
        let Ok(handle) = submitted else { continue };
        match random(0..6) {
            0 => _ = handle.cancel(),
            1 => _ = handle.join(),
            2 => drop(pool.execute(|| panic::resume_unwind(Box::new(Trap("payload's drop"))))),
            3 => {
                let mut handle = pin!(handle);
                if handle.as_mut().poll(&mut PollContext::from_waker(&waker())).is_pending() {
                    handle.wait_timeout(Duration::from_millis(random(0..3)));
                }
            }
            _ => _ = Wait::<Meddler>::timeout(KEEP_ALIVE).sleep(),
        }
    }
}

const KEEP_ALIVE: Duration = Duration::from_millis(1);

fn play<T>(pool: T, handle: fn(&T) -> PoolHandle<Meddler>) {
    let handle = handle(&pool);
    STATE.set(State { pool: Some(handle.clone()), calls_left: random(1..40), ..State::default() });
    add_noise(Noise { spurious_wakes: false, clock_jumps: chance(2) });
    drop([spawn(|| use_pool(&handle)), spawn(|| use_pool(&handle))]);
    drop(pool);
    settle();
    STATE.with_borrow_mut(|state| state.calls_left = 0);
    drop((handle, STATE.with_borrow_mut(|state| state.pool.take())));
    STATE.take();
}

#[test]
fn from_every_place() {
    explore(8000, || {
        let threads = random(1..=2) as usize;
        if !chance(4) {
            let mut settings = ForkJoinSettings::new(threads);
            settings.keep_alive = KEEP_ALIVE;
            return play(ForkJoinPool::new(settings, hooks(), Meddler).unwrap(), |it| it.handle());
        }
        let mut settings = Settings::new(0, threads);
        settings.keep_alive = KEEP_ALIVE;
        let queue = PoolQueue::new(ArrayBlockingQueue::<_, Meddler>::new(1).unwrap());
        let policy = Rejection::handler(|job, _, _| {
            call_back("rejection handler");
            Err(job)
        });
        play(ThreadPool::new(settings, queue, policy, hooks(), Meddler).unwrap(), |it| it.handle());
    });
    COVERAGE.assert_reached(&PORT_PLACES);
    COVERAGE.assert_reached(&USER_PLACES);
}
