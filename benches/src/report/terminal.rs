//! The table on the terminal, printed a row at a time as the figures come.

use super::{Report, Setup, figure, means, time, times, verdicts};
use crate::harness::{Outcome, Row};

pub fn print_heading(setup: &Setup) {
    println!("{setup}\n");
    print_line(["", "an item", "spread", "CPU", "vs best", "target"]);
}

pub(super) fn print_row(outcome: &Outcome, earlier: &[Outcome]) {
    println!("{}", outcome.spec.full_name());
    let peers = outcome.scores.iter().filter(|score| !outcome.ours().any(|o| o.name == score.name));
    for score in outcome.ours().chain(peers) {
        print_line([
            &score.name,
            &figure(score, outcome),
            &format!("±{:.0}%", score.spread * 100.0),
            &time(score.cpu),
            &times(outcome.ratio(score)),
            &verdicts(score, outcome, earlier),
        ]);
    }
}

pub fn print_summary(report: &Report<'_>) {
    println!();
    for mean in means::of_families(&report.outcomes) {
        let (name, ratio) = (mean.family.name(), times(Some(mean.ratio)));
        let (rows, behind) = (mean.rows, mean.rows_behind);
        println!(
            "{name:<24} {ratio:>6} over {rows} rows, of which {behind} are more than 10% behind"
        );
    }
    println!("{}", report.headline());
}

pub fn print_listing(row: &Row) {
    let names: Vec<&str> = row.contestants.iter().map(|contestant| &*contestant.name).collect();
    println!("{}: {}", row.spec.full_name(), names.join(", "));
}

fn print_line([name, figure, spread, cpu, ratio, target]: [&str; 6]) {
    let line = format!("  {name:<32} {figure:>9} {spread:>6} {cpu:>9} {ratio:>8}  {target}");
    println!("{}", line.trim_end());
}
