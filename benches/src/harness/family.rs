//! The groups of rows that weigh equally in the headline.

use serde::{Deserialize, Serialize};

/// A kind of use. Its weight does not depend on how many rows it has.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum Family {
    Pools,
    Queues,
    ForkJoin,
    Timers,
    Services,
    BusyMachine,
}

impl Family {
    pub const ALL: [Self; 6] = [
        Self::Pools,
        Self::Queues,
        Self::ForkJoin,
        Self::Timers,
        Self::Services,
        Self::BusyMachine,
    ];

    pub fn name(self) -> &'static str {
        match self {
            Self::Pools => "Pools",
            Self::Queues => "Queues and channels",
            Self::ForkJoin => "Fork/join and iterators",
            Self::Timers => "Timers",
            Self::Services => "Services",
            Self::BusyMachine => "Busy machine",
        }
    }
}
