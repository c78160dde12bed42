//! The command line.

use std::num::{NonZeroU16, NonZeroUsize};
use std::path::PathBuf;
use std::time::Duration;

use lexopt::prelude::*;

use crate::Result;
use crate::harness::Row;

const USAGE: &str = "\
Usage: cargo bench -- [OPTIONS] [FILTER]...

Runs the rows whose name, such as \"pool/execute, 1 producer\", contains any FILTER.

Options:
      --skip FILTER     Leave out the rows whose name contains FILTER; may be repeated
      --only A,B        Run only the contestants whose name contains A or B
      --workers N       Threads in each pool [default: 2]
      --rounds N        Rounds for each contestant [default: 5]
      --round-ms N      The least length of a round [default: 100]
      --results FILE    Keep the figures in this JSON file, adding to those already there
      --markdown FILE   Write the figures as a Markdown table
      --svg FILE        Draw the figures as a chart
      --list            Name the rows and contestants, and run nothing
  -h, --help            Print this

Filters ignore case. Under Cargo, a relative path starts in benches/.";

pub struct Options {
    filters: Vec<String>,
    skipped: Vec<String>,
    contestants: Vec<String>,
    pub workers: usize,
    pub rounds: usize,
    pub round_length: Duration,
    pub results: Option<PathBuf>,
    pub markdown: Option<PathBuf>,
    pub svg: Option<PathBuf>,
    pub list: bool,
    /// This process is the child that runs the one-CPU rows.
    pub confined: bool,
    /// This process is the child that keeps the CPUs busy.
    pub neighbour: bool,
}

impl Options {
    /// Returns `None` if there is nothing to run.
    pub fn from_command_line() -> Result<Option<Self>> {
        let mut options = Self {
            filters: Vec::new(),
            skipped: Vec::new(),
            contestants: Vec::new(),
            workers: 2,
            rounds: 5,
            round_length: Duration::from_millis(100),
            results: None,
            markdown: None,
            svg: None,
            list: false,
            confined: false,
            neighbour: false,
        };
        let mut benchmarking = false;
        let mut parser = lexopt::Parser::from_env();
        while let Some(argument) = parser.next()? {
            match argument {
                Value(filter) => options.filters.push(filter.string()?.to_lowercase()),
                Long("skip") => options.skipped.push(parser.value()?.string()?.to_lowercase()),
                Long("only") => {
                    let names = parser.value()?.string()?.to_lowercase();
                    options.contestants.extend(names.split(',').map(str::to_owned));
                }
                Long("workers") => options.workers = count(&mut parser, "--workers")?,
                Long("rounds") => options.rounds = count(&mut parser, "--rounds")?,
                Long("round-ms") => {
                    let millis = count(&mut parser, "--round-ms")?;
                    options.round_length = Duration::from_millis(millis.try_into()?);
                }
                Long("results") => options.results = Some(parser.value()?.into()),
                Long("markdown") => options.markdown = Some(parser.value()?.into()),
                Long("svg") => options.svg = Some(parser.value()?.into()),
                Long("list") => options.list = true,
                Long("confined") => options.confined = true,
                Long("neighbour") => options.neighbour = true,
                Long("bench") => benchmarking = true,
                Short('h') | Long("help") => {
                    println!("{USAGE}");
                    return Ok(None);
                }
                _ => return Err(argument.unexpected().into()),
            }
        }
        // `cargo test --all-targets` runs this too, unoptimised and without `--bench`.
        Ok((benchmarking || !cfg!(debug_assertions)).then_some(options))
    }

    /// Removes the contestants that were not asked for, and says whether the row is to run.
    pub fn select(&self, row: &mut Row) -> bool {
        let wanted = |filters: &[String], name: &str| filters.is_empty() || matches(filters, name);
        row.contestants.retain(|contestant| wanted(&self.contestants, &contestant.name));
        let name = row.spec.full_name();
        wanted(&self.filters, &name)
            && !matches(&self.skipped, &name)
            && !row.contestants.is_empty()
    }
}

fn matches(filters: &[String], name: &str) -> bool {
    let name = name.to_lowercase();
    filters.iter().any(|filter| name.contains(filter))
}

fn count(parser: &mut lexopt::Parser, option: &str) -> Result<usize> {
    let count: NonZeroU16 = (parser.value()?.parse())
        .map_err(|_| format!("{option} takes a number from 1 to {}", u16::MAX))?;
    Ok(NonZeroUsize::from(count).get())
}
