//! The ways to load a queue: as fast as it goes, and so slowly that the consumer sleeps.

use std::hint::black_box;
use std::ops::Range;
use std::thread;
use std::time::{Duration, Instant};

use super::{Put, Take, Traffic};
use crate::harness::{Round, Sample};
use crate::tasks::{batches, part};

/// Producers put items of `WORDS` words, and consumers take an equal share of them each.
#[derive(Clone, Copy)]
pub struct Stream<const WORDS: usize> {
    pub producers: usize,
    pub consumers: usize,
}

/// One thread's work on its part of the values. It returns the sum of those that it took.
type Side<'a> = Box<dyn FnMut(Range<u64>) -> u64 + Send + 'a>;

impl<const WORDS: usize> Stream<WORDS> {
    pub fn name(self) -> String {
        format!("{}x{}, {} bytes", self.producers, self.consumers, WORDS * 8)
    }
}

/// Plays a round with a thread for each producer and each consumer.
fn play_sides<'a>(round: &mut Round, mut sides: [Vec<Side<'a>>; 2]) {
    round.run(|items| {
        thread::scope(|scope| {
            let mut threads = Vec::new();
            for side in &mut sides {
                let parts = side.len() as u64;
                for (index, work) in (0..).zip(side) {
                    threads.push(scope.spawn(move || work(part(items, index, parts))));
                }
            }
            threads.into_iter().map(|thread| thread.join().unwrap()).sum()
        })
    });
}

/// How many items a call of [`play_batches`] moves at most.
pub const BATCH: u64 = 64;

/// Plays a round with `width` producers and as many consumers, which move batches.
pub fn play_batches(
    round: &mut Round,
    width: usize,
    put: impl Fn(&mut Vec<u64>) + Sync,
    take: impl Fn(&mut Vec<u64>, usize) -> usize + Sync,
) {
    let producer = |_| -> Side<'_> {
        Box::new(|values| {
            let mut items = Vec::new();
            for batch in batches(values, BATCH) {
                items.extend(batch);
                put(&mut items);
            }
            0
        })
    };
    let consumer = |_| -> Side<'_> {
        Box::new(|share| {
            let (mut items, mut left, mut sum) = (Vec::new(), share.count(), 0);
            while left > 0 {
                left -= take(&mut items, left.min(BATCH as usize));
                sum += items.drain(..).sum::<u64>();
            }
            sum
        })
    };
    play_sides(round, [(0..width).map(consumer).collect(), (0..width).map(producer).collect()]);
}

impl<const WORDS: usize> Traffic for Stream<WORDS> {
    type Item = [u64; WORDS];

    fn consumers(self) -> usize {
        self.consumers
    }

    fn play(self, round: &mut Round, put: impl Put<Self::Item>, takes: Vec<impl Take<Self::Item>>) {
        let (mut puts, mut takes) = (vec![put; self.producers], takes);
        let producers = puts.iter_mut().map(|put| -> Side<'_> {
            Box::new(move |values| {
                values.for_each(|value| put([value; WORDS]));
                0
            })
        });
        let consumers = takes.iter_mut().map(|take| -> Side<'_> {
            Box::new(move |share| share.map(|_| black_box(&take())[0]).sum())
        });
        play_sides(round, [consumers.collect(), producers.collect()]);
    }

    fn in_java(self) -> String {
        format!("stream {} {} {}", self.producers, self.consumers, WORDS * 8)
    }
}

/// A stream of words whose upper half is a scattered priority.
#[derive(Clone, Copy)]
pub struct Shuffled(pub Stream<1>);

impl Traffic for Shuffled {
    type Item = u64;

    fn consumers(self) -> usize {
        self.0.consumers
    }

    fn play(self, round: &mut Round, put: impl Put<u64>, takes: Vec<impl Take<u64>>) {
        let put = move |[value]: [u64; 1]| put(value.wrapping_mul(0x9E37_79B9) << 32 | value);
        let takes = takes.into_iter().map(|take| move || [take() & 0xFFFF_FFFF]);
        self.0.play(round, put, takes.collect());
    }

    fn in_java(self) -> String {
        format!("shuffled {} {}", self.0.producers, self.0.consumers)
    }
}

/// One producer puts an item now and then, and one consumer notes how long each took to arrive.
#[derive(Clone, Copy)]
pub struct WakeUp;

impl WakeUp {
    /// Long enough for a consumer to stop spinning.
    const PAUSE: Duration = Duration::from_micros(200);
}

impl Traffic for WakeUp {
    type Item = (u64, Instant);

    fn consumers(self) -> usize {
        1
    }

    fn play(self, round: &mut Round, put: impl Put<Self::Item>, takes: Vec<impl Take<Self::Item>>) {
        let mut take = takes.into_iter().next().expect("there is a consumer");
        round.run_sampled(&mut |items| {
            let take = &mut take;
            let consume = move || {
                let mut sum = 0;
                let delays = (0..items).map(|_| {
                    let (value, sent) = take();
                    sum += value;
                    sent.elapsed().as_nanos() as u64
                });
                let delays = delays.collect();
                (sum, delays)
            };
            Sample::with_readings(|| {
                thread::scope(|scope| {
                    let consumer = scope.spawn(consume);
                    for value in 1..=items {
                        thread::sleep(Self::PAUSE);
                        put((value, Instant::now()));
                    }
                    consumer.join().unwrap()
                })
            })
        });
    }

    fn in_java(self) -> String {
        format!("wake {}", Self::PAUSE.as_nanos())
    }
}
