//! Runs rows: each contestant in turn, round after round, and checks what they return.

mod family;
pub mod heap_meter;
mod jvm;
pub mod neighbours;
pub mod one_cpu;
mod outcome;
mod round;
mod row;
mod runner;
mod target;

pub use family::Family;
pub use jvm::Jvm;
pub use neighbours::Neighbours;
pub use outcome::{Outcome, Score};
pub use round::{Round, Sample};
pub use row::{Measure, Role, Row};
pub use runner::{Runner, wait_until_quiet};
pub use target::Target;
