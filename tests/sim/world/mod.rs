//! The simulator: threads, time, memory and chance, all decided by one seed.
//!
//! An odd seed has weak memory and looks for data races. An even one is sequentially consistent.

/// The library's simulated atomics, for a test's own variables.
#[path = "../../../src/sync/simulated.rs"]
pub mod atomics;
mod hooks;
mod memory;
mod platform;
mod priorities;
mod scheduler;
#[cfg(feature = "alloc")]
mod spawner;
mod stall;
mod tests;
mod thread;
mod weak;

use std::io::Write;
use std::ops::RangeInclusive;
use std::sync::{LazyLock, Mutex, Once, PoisonError};
use std::{env, io, panic};

pub use hooks::{Data, Signal, allow_early_loads, catch_up, enter_seq_cst_order, moment};
pub use platform::{Planned, Sim, lock_by_masking_interrupts, planned_panic, survive};
pub use priorities::{HIGH, LOW, LOWEST, Preemption, Rtos, Tasks, each_preemption, spawn_at};
pub use scheduler::{
    Noise, add_noise, advance_clock, atomically, block_until, chance, now, pick, random, settle,
    step, yield_now,
};
pub use stall::each_stall;
pub use thread::{Thread, detach, spawn, with_static};
#[cfg(feature = "alloc")]
pub use {hooks::ignore_order_of_fences, platform::refuse_barrier, spawner::Threads};

/// Runs `scenario` under `schedules` seeds, and panics with the first seed that fails.
///
/// A schedule fails if a thread panics other than by [`planned_panic`], if the threads deadlock or
/// never come to rest, if there is a data race, or if memory leaks.
pub fn explore(schedules: u64, scenario: impl Fn()) {
    seeds(schedules).for_each(|seed| run_or_panic(seed, &scenario));
}

fn seeds(schedules: u64) -> RangeInclusive<u64> {
    match (setting("COREPOOL_SEED"), setting("COREPOOL_EFFORT")) {
        (Some(seed), _) => seed..=seed,
        (None, percent) => {
            let first = setting("COREPOOL_FIRST_SEED").unwrap_or(1);
            first..=first + (schedules * percent.unwrap_or(100)).div_ceil(100) - 1
        }
    }
}

fn run_or_panic(seed: u64, scenario: impl Fn()) {
    if let Err(failure) = simulate(seed, scenario) {
        panic!("{failure}\n{}", how_to_replay(seed));
    }
}

/// Whether only a part of the schedules runs, so that rare outcomes may be missing.
pub fn is_partial() -> bool {
    setting("COREPOOL_SEED").is_some() || setting("COREPOOL_EFFORT").is_some_and(|part| part < 100)
}

/// Runs one schedule, and returns how many steps it took.
pub fn simulate(seed: u64, scenario: impl Fn()) -> Result<u64, String> {
    // Pools share a few statics, through which one test could change another's schedule.
    static ONE_AT_A_TIME: Mutex<()> = Mutex::new(());
    let _alone = ONE_AT_A_TIME.lock().unwrap_or_else(PoisonError::into_inner);
    announce_seed_on_panic();
    static IS_REPLAY: LazyLock<bool> = LazyLock::new(|| setting("COREPOOL_SEED").is_some());
    let is_replay = *IS_REPLAY;
    static IS_ALWAYS_WEAK: LazyLock<bool> = LazyLock::new(|| setting("COREPOOL_WEAK") == Some(1));
    let is_weak = seed % 2 == 1 || *IS_ALWAYS_WEAK;
    let blocks = memory::live_blocks();
    let steps = scheduler::run(seed, is_replay, is_weak, &scenario)?;
    match memory::live_blocks() - blocks {
        0 => Ok(steps),
        leaked => Err(format!("{leaked} blocks of memory leaked")),
    }
}

fn setting(name: &str) -> Option<u64> {
    let text = env::var(name).ok()?;
    Some(text.parse().unwrap_or_else(|_| panic!("{name} must be a whole number, not {text:?}")))
}

fn how_to_replay(seed: u64) -> String {
    let test = std::thread::current().name().unwrap_or_default().to_owned();
    format!("replay it with: COREPOOL_SEED={seed} ci/simulate {test}")
}

/// Planned panics bypass the hook, so each that comes here fails its schedule. One that aborts
/// never reaches `explore`, so the hook names the seed too.
fn announce_seed_on_panic() {
    static INSTALLED: Once = Once::new();
    INSTALLED.call_once(|| {
        let report = panic::take_hook();
        panic::set_hook(Box::new(move |panic| {
            report(panic);
            if let Some(seed) = scheduler::note_panic() {
                let _ = writeln!(io::stderr(), "{}", how_to_replay(seed));
            }
        }));
    });
}

/// Outcomes that the schedules of one test must reach between them, or the test proves too little.
#[derive(Default)]
pub struct Coverage(Mutex<std::collections::BTreeSet<&'static str>>);

impl Coverage {
    pub const fn new() -> Self {
        Self(Mutex::new(std::collections::BTreeSet::new()))
    }

    pub fn note(&self, outcome: &'static str) {
        memory::uncounted(|| self.0.lock().unwrap().insert(outcome));
    }

    #[track_caller]
    pub fn assert_reached(&self, outcomes: &[&str]) {
        let reached = self.0.lock().unwrap();
        let missing: Vec<_> = outcomes.iter().filter(|name| !reached.contains(*name)).collect();
        assert!(missing.is_empty() || is_partial(), "no schedule reached {missing:?}");
    }
}
