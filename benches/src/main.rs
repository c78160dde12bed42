//! corepool beside its peers, interleaved in one run. `benches/README.md` is the manual.

// A build with only some suites leaves parts of the shared code unused.
#![cfg_attr(not(feature = "default"), allow(dead_code, unused_imports))]

#[cfg(feature = "channels")]
mod channels;
#[cfg(feature = "executors")]
mod executors;
mod harness;
mod options;
mod report;
mod suites;
mod tasks;

use std::error::Error;
use std::process::ExitCode;

use harness::{Row, Runner, neighbours, one_cpu};
use options::Options;
use report::Report;

type Result<T, E = Box<dyn Error>> = std::result::Result<T, E>;

fn main() -> ExitCode {
    match run() {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error}");
            ExitCode::FAILURE
        }
    }
}

fn run() -> Result<()> {
    let Some(options) = Options::from_command_line()? else { return Ok(()) };
    if options.neighbour {
        return neighbours::be_the_busy_process();
    }
    if options.confined {
        one_cpu::confine_this_process()?;
    }
    let mut rows = suites::rows(options.workers);
    let report = (!options.confined && !options.list).then(|| Report::open(&options, &rows));
    rows.retain_mut(|row| options.select(row));
    if rows.is_empty() {
        return Err("the filters match nothing; --list shows the rows and contestants".into());
    }
    if options.list {
        rows.iter().for_each(report::terminal::print_listing);
        return Ok(());
    }
    let (confined, free): (Vec<Row>, Vec<Row>) = rows.into_iter().partition(|row| row.one_cpu);
    let Some(mut report) = report.transpose()? else {
        return Runner::new(&options).run_all(&confined, one_cpu::send_to_parent);
    };
    report::terminal::print_heading(&report.setup);
    Runner::new(&options).run_all(&free, |outcome| report.add(outcome))?;
    if !confined.is_empty() {
        one_cpu::run_in_child(|outcome| report.add(outcome))?;
    }
    report::terminal::print_summary(&report);
    Ok(())
}
