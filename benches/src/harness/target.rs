//! What corepool aims for in a row.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::{Outcome, Score};

#[derive(Clone, Serialize, Deserialize)]
pub enum Target {
    /// At least so many times as good as the best peer whose name starts with `peer`.
    Times { ratio: f64, peer: String },
    /// At most so many times the best peer's CPU time.
    CpuAtMost(f64),
    /// At most so many bytes.
    BytesAtMost(f64),
    /// At most so many times the same contestant's figure in another row of the suite.
    Scales { ratio: f64, row: String },
}

impl Target {
    pub fn times(ratio: f64, peer: &str) -> Self {
        Self::Times { ratio, peer: peer.to_owned() }
    }

    pub fn times_best(ratio: f64) -> Self {
        Self::times(ratio, "")
    }

    /// At most so many percent behind `peer`.
    pub fn within(percent: f64, peer: &str) -> Self {
        Self::times(100.0 / (100.0 + percent), peer)
    }

    pub fn within_best(percent: f64) -> Self {
        Self::within(percent, "")
    }

    /// Returns `None` if what the target compares with did not run.
    pub fn is_met(&self, ours: &Score, outcome: &Outcome, all: &[Outcome]) -> Option<bool> {
        Some(match self {
            Self::Times { ratio, peer } => {
                ours.median * ratio <= outcome.best_peer_named(peer)?.median
            }
            Self::CpuAtMost(ratio) => ours.cpu <= outcome.best_peer()?.cpu * ratio,
            Self::BytesAtMost(bytes) => ours.median <= *bytes,
            Self::Scales { ratio, row } => {
                let suite = &outcome.spec.suite;
                let other = all.iter().find(|o| o.spec.suite == *suite && o.spec.name == *row)?;
                ours.median <= other.ours().find(|score| score.name == ours.name)?.median * ratio
            }
        })
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Times { ratio, peer } => {
                let peer = if peer.is_empty() { "best" } else { peer };
                if *ratio < 1.0 {
                    write!(f, "within {:.0}% of {peer}", 100.0 / ratio - 100.0)
                } else {
                    write!(f, "{ratio}x {peer}")
                }
            }
            Self::CpuAtMost(ratio) => write!(f, "CPU at most {ratio}x"),
            Self::BytesAtMost(bytes) => write!(f, "at most {bytes} B"),
            Self::Scales { ratio, row } => write!(f, "at most {ratio}x \"{row}\""),
        }
    }
}
