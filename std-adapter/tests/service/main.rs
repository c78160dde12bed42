//! The traits, the bulk calls, scopes, futures, and the optional features.

#[path = "../support/allocator.rs"]
mod allocator;
mod awaiting;
mod completion;
#[cfg(feature = "serde")]
mod config;
mod invoke;
mod map;
#[cfg(feature = "metrics")]
mod metrics;
mod pools;
mod scope;
#[cfg(feature = "tracing")]
mod spans;
#[path = "../support/mod.rs"]
mod support;
mod times;
mod traits;
