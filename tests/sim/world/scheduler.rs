//! Who runs next.
//!
//! A thread runs until it blocks, or until chance preempts it at a step. How likely that is varies
//! from seed to seed. Some preempted threads are also benched for many steps, since most races need
//! one thread to stand still while the others do a lot.
//!
//! Under strict priorities there is no chance: the most urgent thread that can go on runs, and a thread
//! below the *floor* does not run at all, as if a busy thread had that priority.

use std::backtrace::Backtrace;
use std::cell::{Cell, RefCell};
use std::ops::RangeBounds;
use std::panic::{self, AssertUnwindSafe};
use std::time::Duration;
use std::{mem, ptr};

use corepool::platform::{Context, Instant};
use corosensei::stack::DefaultStack;
use corosensei::{Coroutine, CoroutineResult, Yielder};

use super::hooks::{Signal, catch_up, with_memory};
use super::memory;
use super::weak::Memory;

const STACK_BYTES: usize = 1 << 20;
const MOST_THREADS: usize = 256;
/// A schedule that takes this many steps never comes to rest.
const STEP_LIMIT: u64 = 2_000_000;

const PANICKED: &str = "a thread panicked: see its message above";

/// What a platform may do at any moment, and a correct program survives.
#[derive(Clone, Copy, Default)]
pub struct Noise {
    pub spurious_wakes: bool,
    pub clock_jumps: bool,
}

/// Why a thread gave the processor up.
enum Pause {
    Preempted,
    Yielded,
    Blocked,
    Failed(String),
}

type Body = Coroutine<(), Pause, ()>;

/// One simulated thread.
#[derive(Default)]
pub(super) struct Record {
    yielder: Cell<Option<ptr::NonNull<Yielder<(), Pause>>>>,
    /// The value of `events` at which it last found that it could not go on.
    blocked_at: Cell<Option<u64>>,
    /// Where it last blocked, in a replay.
    place: RefCell<Option<Backtrace>>,
    benched_until: Cell<u64>,
    is_due_for_bench: Cell<bool>,
    is_settling: Cell<bool>,
    pub(super) is_finished: Cell<bool>,
    /// The steps that it may take before it freezes.
    pub(super) fuse: Cell<Option<u64>>,
    pub(super) priority: Cell<u8>,
    pub(super) token: Cell<bool>,
    /// Orders each `unpark` before the `park` that takes its token.
    pub(super) unparks: Signal,
    /// When its present sleep ends by itself.
    pub(super) alarm: Cell<Option<Instant>>,
    pub(super) context: Cell<Option<ptr::NonNull<Context>>>,
}

pub(super) struct World {
    seed: u64,
    pub(super) is_replay: bool,
    pub(super) memory: Option<RefCell<Memory>>,
    /// Orders the critical sections.
    pub(super) sections: Signal,
    random: RefCell<fastrand::Rng>,
    pub(super) records: Box<[Record]>,
    threads: Cell<usize>,
    newcomers: RefCell<Vec<(usize, Body)>>,
    pub(super) current: Cell<usize>,
    steps: Cell<u64>,
    /// Rises whenever a blocked thread might be able to go on.
    events: Cell<u64>,
    mean_run: u64,
    next_preemption: Cell<u64>,
    has_panicked: Cell<bool>,
    pub(super) is_atomic: Cell<bool>,
    /// The floor, if priorities are strict.
    pub(super) floor: Cell<Option<u8>>,
    /// The floor from the moment at which a thread freezes.
    pub(super) floor_at_freeze: Cell<u8>,
    noise: Cell<Noise>,
    now: Cell<Instant>,
    pub(super) cores: usize,
    pub(super) locks_mask_interrupts: Cell<bool>,
    pub(super) refuses_barrier: Cell<bool>,
}

thread_local! {
    static WORLD: Cell<*const World> = const { Cell::new(ptr::null()) };
    static STACKS: RefCell<Vec<DefaultStack>> = const { RefCell::new(Vec::new()) };
}

pub(super) fn try_world<'a>() -> Option<&'a World> {
    // SAFETY: `run` sets the pointer only while its world is alive, and no thread runs after that.
    unsafe { WORLD.get().as_ref() }
}

pub(super) fn world<'a>() -> &'a World {
    try_world().expect("this works only inside a simulation")
}

/// Dooms the present schedule, if there is one, and returns its seed.
pub(super) fn note_panic() -> Option<u64> {
    try_world().inspect(|world| world.has_panicked.set(true)).map(|world| world.seed)
}

pub(super) fn run(
    seed: u64,
    is_replay: bool,
    is_weak: bool,
    scenario: &dyn Fn(),
) -> Result<u64, String> {
    let mut random = fastrand::Rng::with_seed(seed);
    let world = World {
        seed,
        is_replay,
        memory: is_weak.then(|| RefCell::new(Memory::new(seed))),
        sections: Signal::new(),
        mean_run: 1 << random.u32(0..8),
        cores: random.usize(1..=3),
        random: RefCell::new(random),
        records: (0..MOST_THREADS).map(|_| Record::default()).collect(),
        threads: Cell::new(0),
        newcomers: RefCell::default(),
        current: Cell::new(0),
        steps: Cell::new(0),
        events: Cell::new(0),
        next_preemption: Cell::new(0),
        has_panicked: Cell::new(false),
        is_atomic: Cell::new(false),
        floor: Cell::new(None),
        floor_at_freeze: Cell::new(0),
        locks_mask_interrupts: Cell::new(false),
        refuses_barrier: Cell::new(false),
        noise: Cell::default(),
        now: Cell::new(Instant::ZERO),
    };
    WORLD.set(&raw const world);
    // SAFETY: no thread is resumed after this function returns.
    unsafe { world.start(Box::new(scenario)) };
    let mut live = Vec::new();
    let outcome = world.schedule(&mut live);
    WORLD.set(ptr::null());
    if outcome.is_err() {
        for (id, _) in &live {
            world.records[*id]
                .place
                .take()
                .inspect(|place| eprintln!("thread {id} was at:\n{place}"));
        }
        // Unwinding them would run the destructors of a broken pool.
        mem::forget((live, world.newcomers.take()));
    }
    outcome.map(|()| world.steps.get())
}

impl World {
    /// Adds a thread, and returns its number.
    ///
    /// # Safety
    ///
    /// The thread finishes, or is never resumed again, before what `work` borrows goes away.
    pub(super) unsafe fn start(&self, work: Box<dyn FnOnce() + '_>) -> usize {
        // SAFETY: the caller's promise.
        let work = unsafe { mem::transmute::<Box<dyn FnOnce() + '_>, Box<dyn FnOnce()>>(work) };
        let id = self.threads.replace(self.threads.get() + 1);
        assert!(id < MOST_THREADS, "threads are started without end");
        with_memory(Memory::spawn);
        let stack = STACKS.with_borrow_mut(Vec::pop);
        let stack = stack.unwrap_or_else(|| DefaultStack::new(STACK_BYTES).unwrap());
        let body = Coroutine::with_stack(stack, move |yielder, ()| {
            world().records[id].yielder.set(Some(yielder.into()));
            if let Err(payload) = panic::catch_unwind(AssertUnwindSafe(work)) {
                fail_with(&*payload);
            }
        });
        self.newcomers.borrow_mut().push((id, body));
        id
    }

    fn schedule(&self, live: &mut Vec<(usize, Body)>) -> Result<(), String> {
        loop {
            live.append(&mut self.newcomers.borrow_mut());
            if live.is_empty() {
                return Ok(());
            }
            let Some(turn) = self.choose(live) else {
                self.end_standstill(live)?;
                continue;
            };
            let (id, body) = &mut live[turn];
            let record = &self.records[*id];
            self.current.set(*id);
            record.blocked_at.set(None);
            self.next_preemption.set(self.steps.get() + 1 + random(0..2 * self.mean_run));
            match body.resume(()) {
                _ if self.has_panicked.get() => return Err(String::from(PANICKED)),
                CoroutineResult::Yield(Pause::Failed(why)) => return Err(why),
                CoroutineResult::Yield(Pause::Blocked) => {
                    record.blocked_at.set(Some(self.events.get()));
                }
                CoroutineResult::Yield(Pause::Yielded) => self.note_event(),
                CoroutineResult::Yield(Pause::Preempted) => {
                    let is_due = record.is_due_for_bench.take();
                    if is_due || chance(8) {
                        let bits = if is_due { random(5..13) } else { random(3..11) };
                        record.benched_until.set(self.steps.get() + random(0..1 << bits));
                    }
                    self.make_noise(live);
                    self.note_event();
                }
                CoroutineResult::Return(()) => {
                    record.is_finished.set(true);
                    self.note_event();
                    let stack = live.swap_remove(turn).1.into_stack();
                    memory::uncounted(|| STACKS.with_borrow_mut(|stacks| stacks.push(stack)));
                }
            }
        }
    }

    /// A thread that may be able to go on: any that is not benched, or else the first to come back.
    fn choose(&self, live: &[(usize, Body)]) -> Option<usize> {
        let record = |turn: usize| &self.records[live[turn].0];
        if self.floor.get().is_some() {
            return (0..live.len())
                .filter(|&turn| record(turn).blocked_at.get() != Some(self.events.get()))
                .filter(|&turn| !self.is_starved(record(turn)))
                .max_by_key(|&turn| {
                    (record(turn).priority.get(), record(turn).blocked_at.get().is_none())
                });
        }
        let first = random(0..live.len() as u64) as usize;
        (first..live.len())
            .chain(0..first)
            .filter(|&turn| record(turn).blocked_at.get() != Some(self.events.get()))
            .min_by_key(|&turn| record(turn).benched_until.get().max(self.steps.get()))
    }

    fn is_starved(&self, record: &Record) -> bool {
        self.floor.get().is_some_and(|floor| record.priority.get() < floor)
    }

    /// Every thread is blocked. One that waits for just that goes on, or else time does.
    fn end_standstill(&self, live: &[(usize, Body)]) -> Result<(), String> {
        with_memory(Memory::let_all_catch_up);
        if live.iter().any(|(id, _)| self.records[*id].is_settling.take()) {
            self.note_event();
        } else if !advance_clock() {
            let threads: Vec<_> = live.iter().map(|(id, _)| id).collect();
            return Err(format!("deadlock: threads {threads:?} wait, and nothing can wake them"));
        }
        Ok(())
    }

    fn make_noise(&self, live: &[(usize, Body)]) {
        let noise = self.noise.get();
        if noise.spurious_wakes && chance(32) {
            self.records[live[random(0..live.len() as u64) as usize].0].token.set(true);
        }
        if noise.clock_jumps && chance(32) {
            pass_time(Duration::from_millis(1 << random(0..7)));
        }
    }

    fn note_place(&self) {
        if self.is_replay {
            self.me().place.replace(Some(Backtrace::force_capture()));
        }
    }

    fn note_event(&self) {
        self.events.set(self.events.get() + 1);
    }

    pub(super) fn me(&self) -> &Record {
        &self.records[self.current.get()]
    }

    fn pause(&self, why: Pause) {
        let yielder = self.me().yielder.get().expect("the thread has started");
        // SAFETY: it is the running coroutine's own, which lives on that coroutine's stack.
        unsafe { yielder.as_ref() }.suspend(why);
    }
}

/// Ends the schedule as a failure, without unwinding.
pub(super) fn fail(why: String) -> ! {
    world().pause(Pause::Failed(why));
    unreachable!("a failed schedule is never resumed")
}

pub(super) fn fail_with(payload: &(dyn std::any::Any + Send)) -> ! {
    let is_planned = payload.is::<super::Planned>();
    fail(String::from(if is_planned { "a planned panic escaped" } else { PANICKED }))
}

/// Once in `times`, preempts the calling thread within its next few steps.
pub(super) fn preempt_soon(times: u64) {
    if let Some(world) = try_world().filter(|world| world.seed % 4 != 0 && chance(times)) {
        world.next_preemption.set(world.steps.get() + 1 + random(0..1 << random(1..4)));
        world.me().is_due_for_bench.set(!chance(4));
    }
}

/// A point at which the calling thread can be preempted or frozen.
#[inline]
pub fn step() {
    let Some(world) = try_world().filter(|world| !world.is_atomic.get()) else { return };
    let fuse = &world.me().fuse;
    if fuse.get() == Some(0) {
        world.floor.set(world.floor.get().map(|_| world.floor_at_freeze.get()));
        pause_until(|| fuse.get() != Some(0));
    }
    fuse.set(fuse.get().map(|steps| steps - 1));
    world.steps.set(world.steps.get() + 1);
    if world.steps.get() > STEP_LIMIT {
        world.note_place();
        fail(format!("livelock: thread {} still runs", world.current.get()));
    }
    if world.floor.get().is_none() && world.steps.get() >= world.next_preemption.get() {
        world.pause(Pause::Preempted);
    }
}

/// Lets the other threads run.
pub fn yield_now() {
    step();
    if !world().is_atomic.get() {
        world().pause(Pause::Yielded);
    }
}

/// Lets a more urgent thread run at once, if one has become ready.
pub(super) fn reschedule() {
    world().pause(Pause::Yielded);
}

/// Blocks the calling thread until `holds`, which must take no steps. It then sees every store.
pub fn block_until(holds: impl Fn() -> bool) {
    pause_until(holds);
    catch_up();
}

/// [`block_until`] with no effect on what the thread sees.
pub(super) fn pause_until(holds: impl Fn() -> bool) {
    let world = world();
    world.note_event();
    if !holds() {
        world.note_place();
    }
    while !holds() {
        assert!(!world.is_atomic.get(), "a call inside `atomically` has to wait");
        world.pause(Pause::Blocked);
    }
}

/// Blocks until every other thread is blocked, frozen or finished. The clock does not have to move.
pub fn settle() {
    let is_settling = &world().me().is_settling;
    is_settling.set(true);
    block_until(|| !is_settling.get());
}

/// Runs `work` while no other thread does.
pub fn atomically<R>(work: impl FnOnce() -> R) -> R {
    let was_atomic = world().is_atomic.replace(true);
    let result = work();
    world().is_atomic.set(was_atomic);
    result
}

pub fn add_noise(noise: Noise) {
    world().noise.set(noise);
}

pub fn now() -> Instant {
    world().now.get()
}

pub(super) fn pass_time(time: Duration) {
    world().now.set(now().saturating_add(time));
}

/// Moves the clock to the next alarm, and says whether there was one.
pub fn advance_clock() -> bool {
    let world = world();
    let alarms = world.records[..world.threads.get()]
        .iter()
        .filter(|record| !world.is_starved(record))
        .filter_map(|record| record.alarm.get());
    alarms
        .min()
        .inspect(|&alarm| world.now.set(alarm.max(now())))
        .inspect(|_| world.note_event())
        .is_some()
}

pub fn random(range: impl RangeBounds<u64>) -> u64 {
    world().random.borrow_mut().u64(range)
}

/// True once in `times`.
pub fn chance(times: u64) -> bool {
    random(0..times) == 0
}

pub fn pick<T: Copy>(options: &[T]) -> T {
    options[random(0..options.len() as u64) as usize]
}
