//! Shows the figures: on the terminal, as Markdown and as a chart.

mod chart;
mod markdown;
mod means;
mod setup;
pub mod terminal;

use std::fs;
use std::path::Path;

use crate::Result;
use crate::harness::{Family, Measure, Outcome, Role, Row, Score};
use crate::options::Options;
use setup::Setup;

pub struct Report<'a> {
    options: &'a Options,
    pub setup: Setup,
    outcomes: Vec<Outcome>,
    /// The full name of each row that counts towards a mean, with its number of contestants.
    needed: Vec<(String, usize)>,
}

impl<'a> Report<'a> {
    /// Starts from the figures in the results file, if there is one. `rows` are all that exist.
    pub fn open(options: &'a Options, rows: &[Row]) -> Result<Self> {
        let setup = Setup::of_this_run(options);
        let mut outcomes = Vec::new();
        if let Some(path) = options.results.as_ref().filter(|path| path.exists()) {
            let earlier: Setup;
            (earlier, outcomes) = serde_json::from_slice(&fs::read(path)?)
                .map_err(|why| format!("{} holds no results: {why}", path.display()))?;
            if earlier != setup {
                let path = path.display();
                return Err(format!("{path} was measured with another setup: {earlier}").into());
            }
        }
        let counted = rows.iter().filter(|row| row.spec.in_mean);
        let needed = counted.map(|row| (row.spec.full_name(), row.contestants.len())).collect();
        Ok(Self { options, setup, outcomes, needed })
    }

    /// Prints a row and rewrites the files, so that a run which is cut short loses nothing.
    pub fn add(&mut self, outcome: Outcome) -> Result<()> {
        terminal::print_row(&outcome, &self.outcomes);
        let name = outcome.spec.full_name();
        match self.outcomes.iter_mut().find(|earlier| earlier.spec.full_name() == name) {
            Some(earlier) => *earlier = outcome,
            None => self.outcomes.push(outcome),
        }
        if let Some(path) = &self.options.results {
            write(path, &serde_json::to_string(&(&self.setup, &self.outcomes))?)?;
        }
        if let Some(path) = &self.options.markdown {
            write(path, &markdown::render(self))?;
        }
        if let Some(path) = &self.options.svg {
            write(path, &chart::render(self))?;
        }
        Ok(())
    }

    /// The outcomes of each suite, with the suites in the order in which they first ran.
    fn by_suite(&self) -> Vec<(&str, Vec<&Outcome>)> {
        let mut suites: Vec<(&str, Vec<&Outcome>)> = Vec::new();
        for outcome in &self.outcomes {
            match suites.iter_mut().find(|(suite, _)| *suite == outcome.spec.suite) {
                Some((_, outcomes)) => outcomes.push(outcome),
                None => suites.push((&outcome.spec.suite, vec![outcome])),
            }
        }
        suites
    }

    /// The mean of the families' means, as a sentence. A missing row or peer could flatter it.
    fn headline(&self) -> String {
        let has_run = |(name, contestants): &(String, usize)| {
            (self.outcomes.iter())
                .any(|row| row.spec.full_name() == *name && row.scores.len() == *contestants)
        };
        let ratios = Vec::from_iter(means::of_families(&self.outcomes).iter().map(|it| it.ratio));
        let is_whole = cfg!(feature = "default")
            && ratios.len() == Family::ALL.len()
            && self.needed.iter().all(has_run);
        match means::geometric_mean(&ratios).filter(|_| is_whole) {
            Some(mean) => format!("Geometric mean of the families: {mean:.2}x the best peer."),
            None => "No headline: it needs every row and every peer, the JDK included.".to_owned(),
        }
    }
}

fn write(path: &Path, text: &str) -> Result<()> {
    Ok(fs::write(path, text).map_err(|why| format!("cannot write {}: {why}", path.display()))?)
}

/// Each of the row's targets and whether `score` meets it.
fn verdicts(score: &Score, outcome: &Outcome, all: &[Outcome]) -> String {
    let targets = outcome.spec.targets.iter().filter(|_| score.role == Role::Ours);
    let verdicts = targets.map(|target| match target.is_met(score, outcome, all) {
        Some(true) => format!("{target}: met"),
        Some(false) => format!("{target}: MISSED"),
        None => format!("{target}: not compared"),
    });
    verdicts.collect::<Vec<_>>().join("; ")
}

fn figure(score: &Score, outcome: &Outcome) -> String {
    match outcome.spec.measure {
        Measure::Bytes => format!("{:.0} B", score.median),
        _ => time(score.median),
    }
}

/// Three significant digits and a unit.
fn time(nanoseconds: f64) -> String {
    let (scale, unit) = [(1e9, "s"), (1e6, "ms"), (1e3, "µs")]
        .into_iter()
        .find(|(scale, _)| nanoseconds >= *scale)
        .unwrap_or((1.0, "ns"));
    let value = nanoseconds / scale;
    let decimals = usize::from(value < 100.0) + usize::from(value < 10.0);
    format!("{value:.decimals$} {unit}")
}

fn times(ratio: Option<f64>) -> String {
    ratio.map_or_else(String::new, |ratio| format!("{ratio:.2}x"))
}
