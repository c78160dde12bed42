//! One contestant's turn: its workload, run in steps until the time is up.
//!
//! Speeds here differ a thousandfold between contestants and tenfold between rounds, so each step
//! is sized from the one before, and a round can neither end early nor overrun by much.

use std::thread;
use std::time::{Duration, Instant};

use cpu_time::ProcessTime;

use super::{Measure, Row};

/// How many times larger than the last a step may be.
const GROWTH: f64 = 8.0;

/// What one or more steps took and returned.
#[derive(Default)]
pub struct Sample {
    pub wall: Duration,
    pub cpu: Duration,
    pub checksum: u64,
    /// Latencies or sizes, for the rows that compare those.
    pub readings: Vec<u64>,
}

impl Sample {
    /// Times `work`, which returns its checksum.
    pub fn of(work: impl FnOnce() -> u64) -> Self {
        let (cpu, wall) = (ProcessTime::now(), Instant::now());
        let checksum = work();
        Self { wall: wall.elapsed(), cpu: cpu.elapsed(), checksum, readings: Vec::new() }
    }

    /// Times `work`, which returns its checksum and its readings.
    pub fn with_readings(work: impl FnOnce() -> (u64, Vec<u64>)) -> Self {
        let mut readings = Vec::new();
        let sample = Self::of(|| {
            let checksum;
            (checksum, readings) = work();
            checksum
        });
        Self { readings, ..sample }
    }

    /// Calls `call` with the values 1 to `calls`, sleeping for `pause` before each. The readings are
    /// the times of the calls, and the checksum is the sum of their results.
    pub fn of_each_call(calls: u64, pause: Duration, mut call: impl FnMut(u64) -> u64) -> Self {
        Self::with_readings(|| {
            let mut sum = 0;
            let times = (1..=calls).map(|value| {
                thread::sleep(pause);
                let start = Instant::now();
                sum += call(value);
                start.elapsed().as_nanos() as u64
            });
            let times = times.collect();
            (sum, times)
        })
    }

    fn plus(mut self, other: Self) -> Self {
        self.wall += other.wall;
        self.cpu += other.cpu;
        self.checksum = self.checksum.wrapping_add(other.checksum);
        self.readings.extend(other.readings);
        self
    }
}

/// A contestant's latest step, from which the next is sized.
#[derive(Clone, Copy)]
pub(super) struct Pace {
    items: u64,
    took: Duration,
}

/// The figures of one round, in nanoseconds or bytes an item.
pub(super) struct Figures {
    pub(super) measured: f64,
    pub(super) cpu: f64,
}

pub struct Round<'a> {
    row: &'a Row,
    length: Duration,
    warm_up: Duration,
    pace: &'a mut Option<Pace>,
    figures: Result<Figures, String>,
}

impl<'a> Round<'a> {
    pub(super) fn new(
        row: &'a Row,
        length: Duration,
        warm_up: Duration,
        pace: &'a mut Option<Pace>,
    ) -> Self {
        Self { row, length, warm_up, pace, figures: Err("it never ran".to_owned()) }
    }

    /// Times `work`, which gets a number of items to process and returns their checksum.
    pub fn run(&mut self, mut work: impl FnMut(u64) -> u64) {
        self.run_sampled(&mut |items| Sample::of(|| work(items)));
    }

    /// Times `job`, called once for each batch. The checksum is the sum of its results.
    pub fn repeat(&mut self, mut job: impl FnMut() -> u64) {
        let batch = self.row.batch;
        self.run(|items| (0..items / batch).fold(0, |sum, _| job().wrapping_add(sum)));
    }

    /// Like [`run`](Self::run), for work that times only a part of itself or takes readings.
    pub fn run_sampled(&mut self, work: &mut dyn FnMut(u64) -> Sample) {
        self.figures = self.play(work);
    }

    /// Like [`repeat`](Self::repeat), for a job that times only a part of itself or takes readings.
    pub fn repeat_sampled(&mut self, job: &mut dyn FnMut() -> Sample) {
        let batch = self.row.batch;
        self.run_sampled(&mut |items| {
            (0..items / batch).fold(Sample::default(), |sum, _| sum.plus(job()))
        });
    }

    pub(super) fn finish(self) -> Result<Figures, String> {
        self.figures
    }

    fn play(&mut self, work: &mut dyn FnMut(u64) -> Sample) -> Result<Figures, String> {
        // Warming up starts the threads and touches the memory, which a long batch does not feel.
        if self.batch_time().is_none_or(|batch| batch < self.warm_up * 4) {
            self.steps(self.warm_up, work)?;
        }
        let (items, mut total) = self.steps(self.length, work)?;
        let an_item = |time: Duration| time.as_nanos() as f64 / items as f64;
        let measured = match self.row.spec.measure {
            Measure::Wall => an_item(total.wall),
            Measure::Cpu => an_item(total.cpu),
            Measure::Latency { percentile } => nearest_rank(&mut total.readings, percentile)?,
            Measure::Bytes => nearest_rank(&mut total.readings, 50)?,
        };
        Ok(Figures { measured, cpu: an_item(total.cpu) })
    }

    /// Runs and checks steps until `length` has passed. Returns their items and their sum.
    fn steps(
        &mut self,
        length: Duration,
        work: &mut dyn FnMut(u64) -> Sample,
    ) -> Result<(u64, Sample), String> {
        let (mut all_items, mut total, mut spent) = (0, Sample::default(), Duration::ZERO);
        while spent < length {
            let items = self.items_for((length - spent + length / 32).min(length * 17 / 32));
            let start = Instant::now();
            let sample = work(items);
            let took = start.elapsed();
            let expected = (self.row.checksum)(items);
            if sample.checksum != expected {
                return Err(format!("{items} items gave {}, not {expected}", sample.checksum));
            }
            *self.pace = Some(Pace { items, took });
            spent += took;
            all_items += items;
            total = total.plus(sample);
        }
        Ok((all_items, total))
    }

    fn items_for(&self, time: Duration) -> u64 {
        let items = self
            .pace
            .map_or(0.0, |last| last.items as f64 * time.div_duration_f64(last.took).min(GROWTH));
        (items as u64).max(1).next_multiple_of(self.row.batch)
    }

    fn batch_time(&self) -> Option<Duration> {
        self.pace.map(|last| last.took.mul_f64(self.row.batch as f64 / last.items as f64))
    }
}

fn nearest_rank(readings: &mut [u64], percentile: u8) -> Result<f64, String> {
    let rank = (readings.len() * usize::from(percentile)).div_ceil(100);
    let index = rank.checked_sub(1).ok_or("it took no readings")?;
    Ok(*readings.select_nth_unstable(index).1 as f64)
}
