//! [`ForkState`]: what a pool keeps so that the `fork` module can decide its fate in a child process.

use super::fork_uses::ForkUses;
use super::settings::Settings;
use crate::task::InheritedPool;

pub(super) struct ForkState {
    pub(super) uses: ForkUses,
    pub(super) entry: InheritedPool,
    /// What an inherited pool reports, since the current settings are behind a lock.
    pub(super) first_settings: Settings,
}

impl ForkState {
    pub(super) fn new(first_settings: Settings) -> Self {
        Self { uses: ForkUses::default(), entry: InheritedPool::default(), first_settings }
    }
}
