//! The mean of each family, and the headline, which is the mean of those.

use crate::harness::{Family, Outcome, Role};

/// No row counts for more, so that a few cannot carry their family.
const LARGEST_RATIO: f64 = 10.0;
/// A row below this is more than 10% behind its best peer.
const BEHIND: f64 = 1.0 / 1.1;

pub(super) struct FamilyMean {
    pub(super) family: Family,
    pub(super) ratio: f64,
    pub(super) rows: usize,
    pub(super) rows_behind: usize,
}

/// The mean of each family that has a row in `outcomes`.
pub(super) fn of_families(outcomes: &[Outcome]) -> Vec<FamilyMean> {
    let mean = |family| {
        let rows =
            outcomes.iter().filter(|row| row.spec.in_mean && row.spec.family == Some(family));
        let ratios = Vec::from_iter(rows.filter_map(ratio_of_row).map(|it| it.min(LARGEST_RATIO)));
        let rows_behind = ratios.iter().filter(|&&ratio| ratio < BEHIND).count();
        Some(FamilyMean {
            family,
            ratio: geometric_mean(&ratios)?,
            rows: ratios.len(),
            rows_behind,
        })
    };
    Family::ALL.into_iter().filter_map(mean).collect()
}

/// Our ratio to the best peer; the geometric mean of them where we have several entries.
pub(super) fn ratio_of_row(outcome: &Outcome) -> Option<f64> {
    let ours = outcome.ours().filter(|score| score.role == Role::Ours);
    geometric_mean(&ours.filter_map(|score| outcome.ratio(score)).collect::<Vec<_>>())
}

pub(super) fn geometric_mean(ratios: &[f64]) -> Option<f64> {
    let logarithms: f64 = ratios.iter().map(|ratio| ratio.ln()).sum();
    (!ratios.is_empty()).then(|| (logarithms / ratios.len() as f64).exp())
}
