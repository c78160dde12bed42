//! Interleaves the contestants of a row.

use std::cell::LazyCell;
use std::thread;
use std::time::Duration;

use cpu_time::ProcessTime;

use super::jvm::Jvm;
use super::round::{Figures, Pace};
use super::row::{Contestant, Entry};
use super::{Measure, Neighbours, Outcome, Round, Row, Score};
use crate::Result;
use crate::options::Options;

/// The least that the JIT compiler gets before a workload's first round, however short the rounds.
const JVM_WARM_UP: Duration = Duration::from_millis(250);

/// How many times longer a round is for a p99, which would otherwise rest on one or two readings.
const P99_FACTOR: u32 = 5;

pub struct Runner<'a> {
    options: &'a Options,
    /// Started by the first row that needs it.
    jvm: LazyCell<Option<Jvm>>,
}

impl<'a> Runner<'a> {
    pub fn new(options: &'a Options) -> Self {
        let start = || Jvm::start().inspect_err(|why| eprintln!("Skipping the JDK: {why}.")).ok();
        Self { options, jvm: LazyCell::new(start) }
    }

    pub fn run_all(self, rows: &[Row], mut each: impl FnMut(Outcome) -> Result<()>) -> Result<()> {
        rows.iter().try_for_each(|row| each(self.run(row)?))
    }

    fn run(&self, row: &Row) -> Result<Outcome> {
        let mut field: Vec<_> = (row.contestants.iter())
            .filter(|contestant| matches!(contestant.entry, Entry::Rust(_)) || self.jvm.is_some())
            .map(|contestant| (contestant, None, Vec::new()))
            .collect();
        let size = field.len();
        for round in 0..self.options.rounds.min(row.most_rounds) {
            // A different contestant goes first each time.
            for place in 0..size {
                let (contestant, pace, rounds) = &mut field[(round + place) % size];
                rounds.push(self.play(row, contestant, pace).map_err(|why| {
                    format!("{} failed in \"{}\": {why}", contestant.name, row.spec.full_name())
                })?);
            }
        }
        let scores = field.iter().map(|(contestant, _, rounds)| Score::new(contestant, rounds));
        Ok(Outcome { spec: row.spec.clone(), scores: scores.collect() })
    }

    fn play(&self, row: &Row, contestant: &Contestant, pace: &mut Option<Pace>) -> Result<Figures> {
        let is_p99 = row.spec.measure == Measure::Latency { percentile: 99 };
        let length = self.options.round_length * if is_p99 { P99_FACTOR } else { 1 };
        let warm_up = match (&pace, &contestant.entry) {
            _ if row.spec.measure == Measure::Bytes => Duration::ZERO,
            (Some(_), _) => length / 25,
            (None, Entry::Rust(_)) => length / 5,
            (None, Entry::Java(_)) => JVM_WARM_UP,
        };
        let mut round = Round::new(row, length, warm_up, pace);
        let neighbours = row.neighbours.map(Neighbours::start).transpose()?;
        match &contestant.entry {
            Entry::Rust(play) => {
                play(&mut round);
                drop(neighbours);
                wait_until_quiet()?;
            }
            Entry::Java(workload) => {
                self.jvm.as_ref().ok_or("there is no JVM")?.play(workload, &mut round)?;
            }
        }
        Ok(round.finish()?)
    }
}

/// Waits for the threads of a pool whose drop does not, so that they take no time from the next.
pub fn wait_until_quiet() -> Result<()> {
    const WINDOW: Duration = Duration::from_millis(2);
    for _ in 0..2_000 {
        let cpu = ProcessTime::now();
        thread::sleep(WINDOW);
        if cpu.elapsed() < WINDOW / 8 {
            return Ok(());
        }
    }
    Err("its threads keep running after its round".into())
}
