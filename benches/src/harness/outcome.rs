//! The figures of a row that has run.

use serde::{Deserialize, Serialize};

use super::Role;
use super::round::Figures;
use super::row::{Contestant, Spec};

#[derive(Serialize, Deserialize)]
pub struct Outcome {
    pub spec: Spec,
    pub scores: Vec<Score>,
}

impl Outcome {
    pub fn best_peer(&self) -> Option<&Score> {
        self.best_peer_named("")
    }

    /// The best of the peers whose name starts with `prefix`.
    pub fn best_peer_named(&self, prefix: &str) -> Option<&Score> {
        (self.scores.iter())
            .filter(|score| score.role == Role::Peer && score.name.starts_with(prefix))
            .min_by(|a, b| a.median.total_cmp(&b.median))
    }

    /// How many times better than the best peer `score` is.
    pub fn ratio(&self, score: &Score) -> Option<f64> {
        self.best_peer().map(|peer| peer.median / score.median)
    }

    /// corepool's entries, the alternatives included.
    pub fn ours(&self) -> impl Iterator<Item = &Score> {
        self.scores.iter().filter(|score| matches!(score.role, Role::Ours | Role::Alternative))
    }
}

#[derive(Serialize, Deserialize)]
pub struct Score {
    pub name: String,
    pub role: Role,
    /// The row's measure, in nanoseconds or bytes an item.
    pub median: f64,
    /// The median distance of a round from the median, as a fraction of it.
    pub spread: f64,
    /// The median CPU time, in nanoseconds an item.
    pub cpu: f64,
}

impl Score {
    pub(super) fn new(contestant: &Contestant, rounds: &[Figures]) -> Self {
        let over_rounds = |figure: &dyn Fn(&Figures) -> f64| {
            let mut figures: Vec<f64> = rounds.iter().map(figure).collect();
            figures.sort_by(f64::total_cmp);
            figures[(figures.len() - 1) / 2].midpoint(figures[figures.len() / 2])
        };
        let median = over_rounds(&|round| round.measured);
        Self {
            name: contestant.name.clone(),
            role: contestant.role,
            median,
            spread: over_rounds(&|round| (round.measured - median).abs()) / median.max(1.0),
            cpu: over_rounds(&|round| round.cpu),
        }
    }
}
