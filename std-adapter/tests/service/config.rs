//! Builders from configuration.

use std::time::Duration;

use corepool_std::{ForkJoinBuilder, ScheduledPoolBuilder, ThreadPoolBuilder};

use crate::support::{Gate, watchdog};

fn read(json: &str) -> Result<ThreadPoolBuilder, String> {
    serde_json::from_str(json).map_err(|error| error.to_string())
}

#[test]
fn each_key_takes_effect() {
    let _watchdog = watchdog();
    let json = r#"{
        "core_threads": 1, "max_threads": 2, "keep_alive": "1m 30s", "core_timeout": true,
        "grow_first": true, "queue": { "array": 1 }, "rejection": "discard",
        "measure_times": true, "thread_name": "api", "stack_size": 262144
    }"#;
    let pool = read(json).unwrap().build().unwrap();
    let settings = pool.settings();
    assert_eq!((settings.core_threads, settings.max_threads), (1, 2));
    assert_eq!(settings.keep_alive, Duration::from_secs(90));
    assert!(settings.core_timeout && settings.grow_first && pool.stats().times.is_some());
    let gate = Gate::default();
    (0..2).for_each(|_| pool.execute(gate.task()).unwrap());
    gate.await_arrivals(2);
    let queued = pool.submit(|| std::thread::current().name().unwrap().to_owned()).unwrap();
    assert!(pool.submit(|| ()).unwrap().join().unwrap_err().is_discarded());
    gate.open();
    assert!(queued.join().unwrap().starts_with("api-"));
}

#[test]
fn an_error_names_its_key() {
    for (json, start) in [
        (r#"{ "core_thread": 2 }"#, "unknown field `core_thread`, expected one of `core_threads`"),
        (r#"{ "max_threads": "many" }"#, "max_threads: invalid type"),
        (r#"{ "max_threads": -1 }"#, "max_threads: invalid value"),
        (r#"{ "keep_alive": 60 }"#, "keep_alive: write a number and a unit"),
        (r#"{ "keep_alive": "60" }"#, "keep_alive: write a number and a unit"),
        (r#"{ "queue": "ring" }"#, "queue: unknown variant `ring`"),
        (r#"{ "rejection": "handler" }"#, "rejection: unknown variant `handler`"),
        (r#"{ "grow_first": true, "grow_first": false }"#, "duplicate field `grow_first`"),
    ] {
        let error = read(json).unwrap_err();
        assert!(error.starts_with(start), "{error}");
    }
    let at_odds = read(r#"{ "core_threads": 4, "max_threads": 2 }"#).unwrap();
    assert_eq!(at_odds.build().unwrap_err().setting(), "max_threads");
}

#[test]
fn the_other_pools_can_be_read_too() {
    let forks: ForkJoinBuilder = serde_json::from_str(r#"{ "parallelism": 5 }"#).unwrap();
    assert_eq!(forks.build().unwrap().parallelism(), 5);
    let json = r#"{ "core_threads": 3, "missed_runs": "skip", "after_panic": "continue" }"#;
    let timers: ScheduledPoolBuilder = serde_json::from_str(json).unwrap();
    assert_eq!(timers.build().unwrap().prestart(), 3);
}
