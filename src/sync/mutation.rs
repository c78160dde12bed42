//! Weakening one ordering at run time, so that one build serves every mutant of `ci/mutate`.
//!
//! `COREPOOL_WEAKEN=FILE:LINE:COLUMN:N:ORDERING` replaces the `N`th ordering (from 0) of the call at
//! that place. With `COREPOOL_LIST_SITES` set, each call that is stronger than `Relaxed` prints its
//! place the first time that it is reached. The loom backend and the simulator both use this file.

extern crate std;

use core::panic::Location;
use core::sync::atomic::Ordering::{self, AcqRel, Acquire, Relaxed, Release, SeqCst};
use std::collections::BTreeSet;
use std::sync::{LazyLock, Mutex};
use std::{env, eprintln, format, string::String, vec::Vec};

/// The one ordering that this process replaces.
struct Mutant {
    file: String,
    line_and_column: (u32, u32),
    argument: usize,
    weaker: Ordering,
}

impl Mutant {
    fn parse(text: &str) -> Option<Self> {
        let [file, line, column, argument, name] = Vec::from_iter(text.split(':'))[..] else {
            return None;
        };
        let orderings = [Relaxed, Acquire, Release, AcqRel, SeqCst];
        Some(Self {
            file: file.into(),
            line_and_column: (line.parse().ok()?, column.parse().ok()?),
            argument: argument.parse().ok()?,
            weaker: orderings.into_iter().find(|order| format!("{order:?}") == name)?,
        })
    }
}

static MUTANT: LazyLock<Option<Mutant>> = LazyLock::new(|| {
    let text = env::var("COREPOOL_WEAKEN").ok()?;
    Some(Mutant::parse(&text).expect("COREPOOL_WEAKEN must be FILE:LINE:COLUMN:N:ORDERING"))
});

static LISTED: LazyLock<Option<Mutex<BTreeSet<&Location<'_>>>>> =
    LazyLock::new(|| env::var_os("COREPOOL_LIST_SITES").map(|_| Mutex::default()));

/// What replaces the caller's `argument`th ordering, which is `order` in the source.
#[track_caller]
pub(crate) fn replacement(argument: usize, order: Ordering) -> Option<Ordering> {
    let site = Location::caller();
    if order != Relaxed && LISTED.as_ref().is_some_and(|seen| seen.lock().unwrap().insert(site)) {
        eprintln!("reached {site}");
    }
    let is_here = |mutant: &&Mutant| {
        (mutant.line_and_column, mutant.argument) == ((site.line(), site.column()), argument)
            && mutant.file == site.file()
    };
    MUTANT.as_ref().filter(is_here).map(|mutant| mutant.weaker)
}

/// Whether the caller is in the same file as the mutant, where its partner usually is.
#[track_caller]
pub(crate) fn is_in_file_of_mutant() -> bool {
    let file = Location::caller().file();
    MUTANT.as_ref().is_some_and(|mutant| mutant.file == file)
}
