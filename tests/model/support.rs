//! A platform made of loom's primitives, and a record of the outcomes that a model reached.

use std::cell::Cell;
use std::collections::BTreeSet;
use std::fmt::Debug;
use std::ptr;
use std::sync::{Arc, OnceLock};

use corepool::platform::{Clock, Context, Instant, Parker, Platform, RawLock};
use loom::sync::atomic::{AtomicBool, Ordering::Relaxed};
use loom::sync::{Condvar, Mutex};

/// Explores `scenario`, and asserts that its outcomes are exactly `expected`.
///
/// `LOOM_MAX_PREEMPTIONS` overrides `preemptions`.
pub fn explore<T>(
    preemptions: usize,
    expected: impl IntoIterator<Item = T>,
    scenario: impl Fn() -> T + Send + Sync + 'static,
) where
    T: Ord + Debug + Send + 'static,
{
    assert_eq!(outcomes(preemptions, scenario), BTreeSet::from_iter(expected));
}

/// Explores `scenario`, and gives every outcome that it had.
pub fn outcomes<T: Ord + Send + 'static>(
    preemptions: usize,
    scenario: impl Fn() -> T + Send + Sync + 'static,
) -> BTreeSet<T> {
    let reached = Arc::new(std::sync::Mutex::new(BTreeSet::new()));
    let mut model = loom::model::Builder::new();
    model.preemption_bound.get_or_insert(preemptions);
    model.max_branches = 20_000;
    let record = Arc::clone(&reached);
    model.check(move || {
        let outcome = scenario();
        record.lock().unwrap().insert(outcome);
    });
    std::mem::take(&mut *reached.lock().unwrap())
}

/// One thread's sticky token. loom's own `unpark` orders memory even when nobody parks.
#[derive(Default)]
pub struct ParkToken {
    is_set: Mutex<bool>,
    changed: Condvar,
}

impl ParkToken {
    /// Uses an unpark up, as user code that parks for a purpose of its own may do.
    pub fn consume(&self) {
        *self.is_set.lock().unwrap() = false;
    }
}

loom::thread_local! {
    static TOKEN: Arc<ParkToken> = Arc::default();
    static CONTEXT: Cell<*const Context> = Cell::new(ptr::null());
    static IS_IN_SECTION: Cell<bool> = Cell::new(false);
    static NOW: Cell<Instant> = Cell::new(Instant::ZERO);
}

/// The platform of the models. Each thread has its own clock, and a timed sleep ends at once, so a
/// timeout races with everything else.
pub enum Model {}

impl Parker for Model {
    type Unparker = Arc<ParkToken>;

    fn unparker() -> Arc<ParkToken> {
        TOKEN.with(Arc::clone)
    }

    fn park() {
        let token = Self::unparker();
        let mut is_set = token.is_set.lock().unwrap();
        while !*is_set {
            is_set = token.changed.wait(is_set).unwrap();
        }
        *is_set = false;
    }

    fn unpark(token: Arc<ParkToken>) {
        *token.is_set.lock().unwrap() = true;
        token.changed.notify_one();
    }

    fn yield_now() {
        loom::thread::yield_now();
    }
}

impl Clock for Model {
    const RESOLUTION: Option<std::time::Duration> = Some(std::time::Duration::ZERO);

    fn now() -> Instant {
        NOW.with(Cell::get)
    }

    fn park_until(deadline: Instant) {
        NOW.with(|now| now.set(now.get().max(deadline)));
    }
}

// SAFETY: the context is a thread-local, and the other defaults are kept.
unsafe impl Platform for Model {
    type Parker = Self;
    type Clock = Self;
    type Lock = ModelLock;

    fn context() -> *const Context {
        CONTEXT.with(Cell::get)
    }

    unsafe fn set_context(context: *const Context) {
        CONTEXT.with(|cell| cell.set(context));
    }
}

/// [`Model`] with the waking protocol for strict priorities, on several cores.
pub enum Strict {}

loom::lazy_static! {
    static ref SECTION: Mutex<()> = Mutex::new(());
}

// SAFETY: loom's mutex excludes and orders, and the other defaults are kept.
unsafe impl Platform for Strict {
    type Parker = Model;
    type Clock = Model;
    type Lock = ModelLock;

    const STRICT_PRIORITIES: bool = true;

    fn critical_section<R>(section: impl FnOnce() -> R) -> R {
        if IS_IN_SECTION.with(|is_in| is_in.replace(true)) {
            return section();
        }
        let _locked = SECTION.lock().unwrap();
        let result = section();
        IS_IN_SECTION.with(|is_in| is_in.set(false));
        result
    }
}

/// loom's mutex, made at first use because it has no `const` constructor.
pub struct ModelLock(OnceLock<Mutex<()>>);

// SAFETY: loom's mutex excludes and orders, and reports re-entry as a deadlock, by panicking.
unsafe impl RawLock for ModelLock {
    const UNLOCKED: Self = Self(OnceLock::new());

    fn with<R>(&self, section: impl FnOnce() -> R) -> R {
        let _locked = self.0.get_or_init(Mutex::default).lock().unwrap();
        section()
    }
}

/// A flag that orders nothing, so that only the code under test can.
#[derive(Default)]
pub struct Flag(AtomicBool);

impl Flag {
    pub fn raise(&self) {
        self.0.store(true, Relaxed);
    }

    pub fn is_raised(&self) -> bool {
        self.0.load(Relaxed)
    }
}
