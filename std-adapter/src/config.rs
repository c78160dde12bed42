//! Reading a builder from configuration. Each key is the name of one of its methods.

use std::fmt;
use std::time::Duration;

use serde::de::{Deserialize, Deserializer, Error, MapAccess, Visitor};

use crate::{
    AfterPanic, ForkJoinBuilder, MissedRuns, Queue, Rejection, ScheduledPoolBuilder,
    ThreadPoolBuilder,
};

/// A duration with its unit, such as `"90s"` or `"1m 30s"`.
struct Time(Duration);

impl<'de> Deserialize<'de> for Time {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        const REMEDY: &str = "write a number and a unit, such as \"60s\"";
        let refuse =
            |problem: &dyn fmt::Display| Error::custom(format_args!("{REMEDY}: {problem}"));
        let text = String::deserialize(deserializer).map_err(|error| refuse(&error))?;
        humantime::parse_duration(&text).map(Self).map_err(|error| refuse(&error))
    }
}

impl From<Time> for Duration {
    fn from(time: Time) -> Self {
        time.0
    }
}

/// Declares `$written`, which spells these variants of `$meant` in snake case.
macro_rules! choice {
    ($written:ident => $meant:ty { $($variant:ident),* }) => {
        #[derive(serde::Deserialize)]
        #[serde(rename_all = "snake_case")]
        enum $written {
            $($variant),*
        }

        impl From<$written> for $meant {
            fn from(written: $written) -> Self {
                match written {
                    $($written::$variant => Self::$variant),*
                }
            }
        }
    };
}

choice!(Policy => Rejection { Abort, CallerRuns, Discard, DiscardOldest, Block });
choice!(Missed => MissedRuns { CatchUp, Skip });
choice!(Aftermath => AfterPanic { EndSeries, Continue });

/// Implements `Deserialize`. A derived one would not say which key has a value of the wrong type.
macro_rules! configurable {
    ($builder:ty { $($key:ident: $written:ty $(=> $meant:ty)?),* $(,)? }) => {
        /// Reads a table with any of these keys, and names one that is wrong or unknown:
        $(#[doc = concat!("- [`", stringify!($key), "`](Self::", stringify!($key), ")")])*
        impl<'de> Deserialize<'de> for $builder {
            fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                const KEYS: &[&str] = &[$(stringify!($key)),*];

                struct Table;

                impl<'de> Visitor<'de> for Table {
                    type Value = $builder;

                    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                        f.write_str("a table of a pool's settings")
                    }

                    fn visit_map<M: MapAccess<'de>>(self, mut table: M) -> Result<$builder, M::Error> {
                        let (mut builder, mut seen) = (<$builder>::default(), Vec::new());
                        while let Some(key) = table.next_key::<String>()? {
                            builder = match key.as_str() {
                                $(stringify!($key) => {
                                    let value: $written = read(&mut table, stringify!($key), &mut seen)?;
                                    $(let value = <$meant>::from(value);)?
                                    builder.$key(value)
                                })*
                                unknown => return Err(Error::unknown_field(unknown, KEYS)),
                            };
                        }
                        Ok(builder)
                    }
                }

                deserializer.deserialize_map(Table)
            }
        }
    };
}

fn read<'de, M: MapAccess<'de>, T: Deserialize<'de>>(
    table: &mut M,
    key: &'static str,
    seen: &mut Vec<&'static str>,
) -> Result<T, M::Error> {
    if seen.contains(&key) {
        return Err(Error::duplicate_field(key));
    }
    seen.push(key);
    table.next_value().map_err(|error| Error::custom(format_args!("{key}: {error}")))
}

configurable!(ThreadPoolBuilder {
    core_threads: usize,
    max_threads: usize,
    max_spare_threads: usize,
    keep_alive: Time => Duration,
    core_timeout: bool,
    grow_first: bool,
    queue: Queue,
    rejection: Policy => Rejection,
    measure_times: bool,
    thread_name: String,
    stack_size: usize,
});

configurable!(ForkJoinBuilder {
    parallelism: usize,
    max_spare_threads: usize,
    keep_alive: Time => Duration,
    fifo: bool,
    measure_times: bool,
    process_barrier: bool,
    thread_name: String,
    stack_size: usize,
});

configurable!(ScheduledPoolBuilder {
    core_threads: usize,
    max_spare_threads: usize,
    keep_alive: Time => Duration,
    measure_times: bool,
    missed_runs: Missed => MissedRuns,
    after_panic: Aftermath => AfterPanic,
    run_delayed_after_shutdown: bool,
    continue_periodic_after_shutdown: bool,
    thread_name: String,
    stack_size: usize,
});
