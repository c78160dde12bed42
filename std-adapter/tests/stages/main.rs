//! Stages, order by key, contexts, and what a pool tells when it is stuck.

mod combining;
mod context;
mod convenience;
mod diagnosis;
mod keyed;
mod pools;
mod scheduling;
#[path = "../support/mod.rs"]
mod support;
mod workers;
