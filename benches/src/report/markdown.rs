//! The Markdown table: corepool against the best peer, a line for each of our entries.

use super::{Report, figure, means, times, verdicts};
use crate::harness::{Outcome, Role, Score};

const HEADING: &str = "\
Figures are for one item. Ratio is the best peer's figure over corepool's, and CPU ratio the same
for CPU time: above 1, corepool is ahead. Rows marked † are not in the mean.

| Workload | corepool | Best peer | Ratio | CPU ratio | Target |
|---|--:|---|--:|--:|---|";

const FAMILIES: &str = "
| Family | Mean | Rows | More than 10% behind |
|---|--:|--:|--:|";

pub(super) fn render(report: &Report<'_>) -> String {
    let mut lines = vec![format!("{}\n", report.setup), HEADING.to_owned()];
    for (suite, outcomes) in report.by_suite() {
        lines.push(format!("| **{suite}** | | | | | |"));
        for outcome in outcomes {
            lines.extend(outcome.ours().map(|ours| line(ours, outcome, &report.outcomes)));
        }
    }
    lines.push(FAMILIES.to_owned());
    for mean in means::of_families(&report.outcomes) {
        let (name, ratio) = (mean.family.name(), times(Some(mean.ratio)));
        lines.push(format!("| {name} | {ratio} | {} | {} |", mean.rows, mean.rows_behind));
    }
    lines.push(format!("\n{}", report.headline()));
    lines.join("\n") + "\n"
}

fn line(ours: &Score, outcome: &Outcome, all: &[Outcome]) -> String {
    let mut workload = outcome.spec.name.clone();
    if let Some(variant) = ours.name.strip_prefix("corepool ") {
        workload += &format!(" (`{variant}`)");
    }
    if !outcome.spec.in_mean || ours.role != Role::Ours {
        workload += " †";
    }
    let peer = outcome.best_peer();
    let cells = [
        workload,
        figure(ours, outcome),
        peer.map_or_else(String::new, |peer| format!("{}, {}", peer.name, figure(peer, outcome))),
        times(outcome.ratio(ours)),
        times(peer.map(|peer| peer.cpu / ours.cpu)),
        verdicts(ours, outcome, all),
    ];
    format!("| {} |", cells.join(" | "))
}
