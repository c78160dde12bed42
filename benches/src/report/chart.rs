//! The chart: a bar for each row's ratio to the best peer, on a logarithmic scale.

use svg::node::element::{Group, Line, Rectangle, Text};
use svg::{Document, Node};

use super::Report;
use super::means::ratio_of_row;
use crate::harness::Outcome;

const COLUMN_WIDTH: usize = 530;
const LINE_HEIGHT: usize = 16;
const TOP: usize = 84;
/// Where the names end, and where a ratio of 1 lies.
const NAMES_X: f64 = 280.0;
const LEVEL_X: f64 = 350.0;
const PIXELS_A_DOUBLING: f64 = 32.0;
/// The ends of the scale. A bar stops there, and its label tells the rest.
const GRID: [f64; 7] = [0.25, 0.5, 1.0, 2.0, 4.0, 8.0, 16.0];

const INK: &str = "#1f2328";
const FAINT: &str = "#d1d9e0";
const AHEAD: &str = "#0969da";
const BEHIND: &str = "#bc4c00";

enum Entry<'a> {
    Suite(&'a str),
    Bar(&'a str, f64),
}

pub(super) fn render<'a>(report: &'a Report<'_>) -> String {
    let mut entries = Vec::new();
    for (suite, outcomes) in report.by_suite() {
        let bar =
            |outcome: &'a Outcome| Some(Entry::Bar(&outcome.spec.name, ratio_of_row(outcome)?));
        let bars: Vec<_> = outcomes.into_iter().filter_map(bar).collect();
        if !bars.is_empty() {
            entries.push(Entry::Suite(suite));
            entries.extend(bars);
        }
    }
    let mut lines = entries.len().div_ceil(2).max(1);
    // A suite's name never ends a column.
    lines += usize::from(matches!(entries.get(lines - 1), Some(Entry::Suite(_))));
    let (width, height) = (2 * COLUMN_WIDTH, TOP + (lines + 1) * LINE_HEIGHT);
    let title = "corepool against the best peer in each workload (right of 1x is ahead)";
    let subtitle = format!("{}. {}", report.setup.machine(), report.headline());
    let mut chart = Document::new()
        .set("viewBox", (0, 0, width, height))
        .set("font-family", "sans-serif")
        .set("font-size", 11)
        .set("fill", INK)
        .add(Rectangle::new().set("width", width).set("height", height).set("fill", "white"))
        .add(text(title, 16.0, 26).set("font-size", 16).set("font-weight", "bold"))
        .add(text(&subtitle, 16.0, 46).set("font-size", 12));
    for (index, entries) in entries.chunks(lines).enumerate() {
        let place = format!("translate({} {TOP})", index * COLUMN_WIDTH);
        chart.append(column(entries).set("transform", place));
    }
    format!("{chart}\n")
}

fn column(entries: &[Entry<'_>]) -> Group {
    let mut column = Group::new();
    for ratio in GRID {
        let x = x_of(ratio);
        let line = Line::new().set("x1", x).set("x2", x).set("y2", entries.len() * LINE_HEIGHT);
        column.append(line.set("stroke", if ratio == 1.0 { INK } else { FAINT }));
        column.append(text(&format!("{ratio}x"), x, 0).set("dy", -6).set("text-anchor", "middle"));
    }
    for (index, entry) in entries.iter().enumerate() {
        let baseline = index * LINE_HEIGHT + 12;
        let name = |name| text(name, NAMES_X, baseline).set("text-anchor", "end");
        match *entry {
            Entry::Suite(suite) => column.append(name(suite).set("font-weight", "bold")),
            Entry::Bar(workload, ratio) => {
                let end = x_of(ratio);
                let bar = Rectangle::new()
                    .set("x", end.min(LEVEL_X))
                    .set("y", baseline - 9)
                    .set("width", (end - LEVEL_X).abs().max(1.0))
                    .set("height", 10)
                    .set("fill", if ratio < 1.0 { BEHIND } else { AHEAD });
                column.append(name(workload));
                column.append(bar);
                column.append(text(&format!("{ratio:.2}"), end.max(LEVEL_X) + 4.0, baseline));
            }
        }
    }
    column
}

fn x_of(ratio: f64) -> f64 {
    (LEVEL_X + ratio.clamp(GRID[0], GRID[GRID.len() - 1]).log2() * PIXELS_A_DOUBLING).round()
}

fn text(words: &str, x: f64, y: usize) -> Text {
    Text::new(words).set("x", x).set("y", y)
}
