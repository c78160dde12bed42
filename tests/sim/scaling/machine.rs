//! A machine with one core for each thread.
//!
//! Each [`Core`] is a coroutine with a clock of its own, to which each action adds its [`cost`]. The
//! core whose clock is furthest behind runs next, so the order is that of cores which run at once.
//! There is no chance in it, and memory is sequentially consistent.

use std::cell::{Cell, RefCell};
use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap};
use std::panic::Location;
use std::{env, mem, ptr};

use corepool::platform::Context;
use corosensei::stack::DefaultStack;
use corosensei::{Coroutine, CoroutineResult, Yielder};

use crate::caches::{LINE, Lines};

/// What each action takes, in simulated nanoseconds.
pub mod cost {
    /// An access to a line that the core holds.
    pub const HIT: u64 = 2;
    /// A fence, or the extra time of a read-modify-write.
    pub const FENCE: u64 = 6;
    pub const TRANSFER: u64 = 50;
    /// One spin-loop hint.
    pub const PAUSE: u64 = 30;
    pub const YIELD: u64 = 1_000;
    /// The system call that wakes a sleeping thread, for its caller.
    pub const UNPARK: u64 = 2_000;
    /// From the end of that call until the thread runs.
    pub const WAKE_UP: u64 = 30_000;
    /// A process barrier, for its caller.
    pub const BARRIER: u64 = 5_000;
    /// A process barrier, for each other core that is awake.
    pub const INTERRUPT: u64 = 1_000;
}

/// How far a core that only hits its cache may run ahead of the others. This saves switches.
const LEAD: u64 = cost::TRANSFER / 2;
const STACK_BYTES: usize = 1 << 18;
const MOST_CORES: usize = 128;
/// No scenario takes this long, unless it never comes to rest.
const TIME_LIMIT: u64 = 5_000_000_000;

/// What has happened during [`measure`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Counts {
    pub transfers: u64,
    pub barriers: u64,
    /// How many different threads were woken from sleep.
    pub woken: u64,
    /// The longest series of wake-ups before a thread first woke. A wake-up follows the one that
    /// woke its caller, and those that its caller has made since.
    pub chain: u64,
    /// When the last of those threads woke.
    pub last_woken: u64,
    pub nanos: u64,
}

#[derive(Default)]
struct Core {
    yielder: Cell<Option<ptr::NonNull<Yielder<(), ()>>>>,
    clock: Cell<u64>,
    /// The time that barriers have taken from this core, and that its clock does not show yet.
    interrupted: Cell<u64>,
    /// When it runs next. An entry of `Machine::ready` with another time is out of date.
    due: Cell<Option<u64>>,
    is_asleep: Cell<bool>,
    token: Cell<bool>,
    was_woken: Cell<bool>,
    /// The length of the series of wake-ups that leads to its present state.
    chain: Cell<u64>,
    context: Cell<Option<ptr::NonNull<Context>>>,
}

struct Machine {
    cores: Box<[Core]>,
    started: Cell<usize>,
    newcomers: RefCell<Vec<Coroutine<(), (), ()>>>,
    current: Cell<usize>,
    ready: RefCell<BinaryHeap<Reverse<(u64, usize)>>>,
    lines: RefCell<Lines>,
    counts: Cell<Counts>,
    /// The transfers by their place in the source, if `COREPOOL_SITES` is set.
    sites: Option<RefCell<BTreeMap<&'static Location<'static>, u64>>>,
}

thread_local! {
    static MACHINE: Cell<*const Machine> = const { Cell::new(ptr::null()) };
}

fn machine<'a>() -> &'a Machine {
    // SAFETY: `simulate` sets the pointer only while its machine is alive.
    unsafe { MACHINE.get().as_ref() }.expect("this works only inside a simulation")
}

pub fn is_running() -> bool {
    !MACHINE.get().is_null()
}

/// Runs `scenario` on a new machine, until it and every thread that it has started have ended.
pub fn simulate<R: 'static>(scenario: impl FnOnce() -> R + 'static) -> R {
    let machine = Machine {
        cores: (0..MOST_CORES).map(|_| Core::default()).collect(),
        started: Cell::new(0),
        newcomers: RefCell::default(),
        current: Cell::new(0),
        ready: RefCell::default(),
        lines: RefCell::default(),
        counts: Cell::default(),
        sites: env::var_os("COREPOOL_SITES").map(|_| RefCell::default()),
    };
    MACHINE.set(&raw const machine);
    let (sender, result) = std::sync::mpsc::channel();
    spawn(move || sender.send(scenario()).expect("the receiver waits"));
    // After a panic the threads are leaked, since unwinding them would run a broken pool's destructors.
    let mut threads = mem::ManuallyDrop::new(Vec::new());
    while let Some(id) = machine.next_core() {
        threads.append(&mut machine.newcomers.borrow_mut());
        if let CoroutineResult::Return(()) = threads[id].resume(()) {
            machine.cores[id].yielder.set(None);
        }
    }
    MACHINE.set(ptr::null());
    assert!(threads.iter().all(Coroutine::done), "deadlock: nothing can wake the threads");
    drop(mem::ManuallyDrop::into_inner(threads));
    result.recv().expect("the scenario has ended")
}

impl Machine {
    fn me(&self) -> &Core {
        &self.cores[self.current.get()]
    }

    fn count(&self, change: impl FnOnce(&mut Counts)) {
        let mut counts = self.counts.get();
        change(&mut counts);
        self.counts.set(counts);
    }

    fn schedule(&self, id: usize, time: u64) {
        self.cores[id].due.set(Some(time));
        self.ready.borrow_mut().push(Reverse((time, id)));
    }

    fn next_core(&self) -> Option<usize> {
        loop {
            let Reverse((time, id)) = self.ready.borrow_mut().pop()?;
            let core = &self.cores[id];
            if core.due.get() == Some(time) {
                assert!(time < TIME_LIMIT, "the threads do not come to rest");
                core.due.set(None);
                core.clock.set(time);
                self.current.set(id);
                return Some(id);
            }
        }
    }

    fn suspend(&self) {
        let yielder = self.me().yielder.get().expect("the thread has started");
        // SAFETY: it is the running coroutine's own, which lives on that coroutine's stack.
        unsafe { yielder.as_ref() }.suspend(());
    }

    /// Lets every core run that is more than `lead` behind the calling one.
    fn wait_for_others(&self, lead: u64) {
        let now = self.me().clock.get();
        let next = self.ready.borrow().peek().map_or(TIME_LIMIT, |Reverse((time, _))| *time);
        if next.saturating_add(lead) < now {
            self.schedule(self.current.get(), now);
            self.suspend();
        }
    }

    fn touch(&self, line: usize, is_write: bool, site: &'static Location<'static>) {
        let (id, clock) = (self.current.get(), &self.me().clock);
        spend(cost::HIT);
        self.wait_for_others(LEAD);
        let mut lines = self.lines.borrow_mut();
        let state = lines.entry(line).or_default();
        if !state.needs_transfer(id, is_write) {
            return state.give_to(id, is_write);
        }
        clock.set(state.queue_transfer(clock.get(), cost::TRANSFER, is_write));
        drop(lines);
        self.count(|counts| counts.transfers += 1);
        if let Some(sites) = &self.sites {
            *sites.borrow_mut().entry(site).or_default() += 1;
        }
        // The line's holders go on using it until the transfer is over.
        self.wait_for_others(0);
        self.lines.borrow_mut().entry(line).or_default().give_to(id, is_write);
    }
}

/// Starts a thread on a new core.
pub fn spawn(work: impl FnOnce() + 'static) {
    let machine = machine();
    let id = machine.started.replace(machine.started.get() + 1);
    let stack = DefaultStack::new(STACK_BYTES).expect("there is memory for a stack");
    machine.newcomers.borrow_mut().push(Coroutine::with_stack(stack, move |yielder, ()| {
        self::machine().me().yielder.set(Some(yielder.into()));
        work();
    }));
    machine.schedule(id, now());
}

/// Runs `work`, and counts what all cores do meanwhile.
pub fn measure(work: impl FnOnce()) -> Counts {
    let (machine, start) = (machine(), now());
    machine.counts.take();
    machine.sites.as_ref().map(RefCell::take);
    for core in &machine.cores {
        core.chain.set(0);
        core.was_woken.set(false);
    }
    work();
    if let Some(sites) = &machine.sites {
        let mut sites = Vec::from_iter(sites.take());
        sites.sort_by_key(|&(_, transfers)| Reverse(transfers));
        sites.iter().take(16).for_each(|(site, transfers)| println!("{transfers:>9} {site}"));
    }
    let counts = machine.counts.get();
    Counts { nanos: now() - start, last_woken: counts.last_woken.saturating_sub(start), ..counts }
}

/// How many cores have been given a thread.
pub fn cores() -> usize {
    machine().started.get()
}

pub fn current_core() -> usize {
    machine().current.get()
}

pub fn context() -> &'static Cell<Option<ptr::NonNull<Context>>> {
    &machine().me().context
}

pub fn now() -> u64 {
    machine().me().clock.get()
}

/// Keeps the calling core busy with work that touches no shared memory.
pub fn spend(nanos: u64) {
    let me = machine().me();
    me.clock.set(me.clock.get() + nanos + me.interrupted.take());
}

/// Lets the other cores reach the caller's time, so that it may use a plain variable of the test.
pub fn synchronize() {
    machine().wait_for_others(0);
}

/// Reads or writes the cache line of `place`.
#[track_caller]
pub fn access<T>(place: &T, is_write: bool) {
    corepool_scaling_access(ptr::from_ref(place).addr(), 1, is_write);
}

/// Sleeps until the calling thread is unparked, or until `deadline`.
pub fn park(deadline: Option<u64>) {
    let (machine, me) = (machine(), machine().me());
    spend(cost::FENCE);
    synchronize();
    if !me.token.take() {
        me.is_asleep.set(true);
        deadline.inspect(|&time| machine.schedule(current_core(), time.max(now())));
        machine.suspend();
        me.is_asleep.set(false);
    }
}

/// Wakes a thread, or else makes its next `park` return at once. Either way it is one transfer.
pub fn unpark(id: usize) {
    let (machine, me, other) = (machine(), machine().me(), &machine().cores[id]);
    machine.count(|counts| counts.transfers += 1);
    spend(cost::TRANSFER);
    synchronize();
    if !other.is_asleep.take() {
        return other.token.set(true);
    }
    spend(cost::UNPARK);
    machine.schedule(id, now() + cost::WAKE_UP);
    me.chain.update(|chain| chain + 1);
    other.chain.set(me.chain.get());
    // The thread that measures is not one of the workers.
    if id != 0 && !other.was_woken.replace(true) {
        machine.count(|counts| {
            counts.woken += 1;
            counts.last_woken = now() + cost::WAKE_UP;
            counts.chain = counts.chain.max(other.chain.get());
        });
    }
}

/// Sleeps until [`wake_from_lock`]. An unpark does not end this sleep.
pub fn sleep_on_lock() {
    machine().suspend();
}

pub fn wake_from_lock(id: usize) {
    spend(cost::UNPARK);
    machine().schedule(id, now() + cost::WAKE_UP);
}

pub fn barrier() {
    let machine = machine();
    synchronize();
    machine.count(|counts| counts.barriers += 1);
    spend(cost::BARRIER);
    let others = machine.cores.iter().filter(|core| !ptr::eq(*core, machine.me()));
    for core in others.filter(|core| core.yielder.get().is_some() && !core.is_asleep.get()) {
        core.interrupted.update(|time| time + cost::INTERRUPT);
    }
}

#[unsafe(no_mangle)]
#[track_caller]
fn corepool_scaling_access(address: usize, bytes: usize, is_write: bool) {
    for line in address / LINE..(address + bytes).div_ceil(LINE) {
        machine().touch(line, is_write, Location::caller());
    }
}

#[unsafe(no_mangle)]
fn corepool_scaling_pause() {
    spend(cost::PAUSE);
}

#[unsafe(no_mangle)]
fn corepool_scaling_fence() {
    spend(cost::FENCE);
}
