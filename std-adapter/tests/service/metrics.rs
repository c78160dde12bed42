//! `publish_metrics`.

use std::collections::BTreeMap;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Arc, Mutex};

use corepool_std::{Queue, Rejection, publish_metrics};
use metrics::atomics::AtomicU64;
use metrics::{Counter, Gauge, Histogram, Key, KeyName, Metadata, Recorder, SharedString, Unit};

use crate::pools::one_thread;
use crate::support::{LONG, watchdog};

#[derive(Default)]
struct Board(Mutex<BTreeMap<String, Arc<AtomicU64>>>);

impl Board {
    fn cell(&self, name: &str) -> Arc<AtomicU64> {
        Arc::clone(self.0.lock().unwrap().entry(name.to_owned()).or_default())
    }

    fn register(&self, key: &Key) -> Arc<AtomicU64> {
        let labels: Vec<_> = key.labels().map(|label| (label.key(), label.value())).collect();
        assert!(matches!(labels[..], [("pool", "a \"b\"" | "rebuilt")]));
        self.cell(key.name())
    }
}

impl Recorder for Board {
    fn describe_counter(&self, _: KeyName, _: Option<Unit>, _: SharedString) {}
    fn describe_gauge(&self, _: KeyName, _: Option<Unit>, _: SharedString) {}
    fn describe_histogram(&self, _: KeyName, _: Option<Unit>, _: SharedString) {}

    fn register_counter(&self, key: &Key, _: &Metadata<'_>) -> Counter {
        Counter::from_arc(self.register(key))
    }

    fn register_gauge(&self, key: &Key, _: &Metadata<'_>) -> Gauge {
        Gauge::from_arc(self.register(key))
    }

    fn register_histogram(&self, _: &Key, _: &Metadata<'_>) -> Histogram {
        Histogram::noop()
    }
}

#[test]
fn publishing_twice_counts_nothing_twice() {
    let _watchdog = watchdog();
    let pool = one_thread(Queue::Linked, Rejection::Abort).measure_times(true).build().unwrap();
    (0..3).for_each(|_| pool.execute(|| {}).unwrap());
    assert!(pool.await_idle(LONG));
    let (board, stats) = (Board::default(), pool.stats());
    for _ in 0..2 {
        metrics::with_local_recorder(&board, || publish_metrics("a \"b\"", &stats));
    }
    let counter = |name| board.cell(name).load(SeqCst);
    let gauge = |name| f64::from_bits(counter(name));
    assert_eq!(
        (counter("corepool_completed_total"), counter("corepool_run_seconds_count")),
        (3, 3)
    );
    assert_eq!(gauge("corepool_threads"), 1.0);
    assert_eq!(gauge("corepool_run_seconds_sum"), stats.times.unwrap().run.total.as_secs_f64());
}

#[test]
fn a_rebuilt_pool_goes_on_counting_under_the_same_name() {
    let _watchdog = watchdog();
    let board = Board::default();
    let run_and_publish = |pool: &corepool_std::ThreadPoolExecutor, tasks| {
        (0..tasks).for_each(|_| pool.execute(|| {}).unwrap());
        assert!(pool.await_idle(LONG));
        metrics::with_local_recorder(&board, || publish_metrics("rebuilt", &pool.stats()));
        board.cell("corepool_completed_total").load(SeqCst)
    };
    let [old, smaller, larger] = [(); 3].map(|()| corepool_std::executors::single().unwrap());
    assert_eq!(run_and_publish(&old, 10), 10);
    assert_eq!(run_and_publish(&smaller, 2), 12);
    // The old pool is still draining, and publishes in turn with its successor.
    assert_eq!(run_and_publish(&old, 1), 13);
    assert_eq!(run_and_publish(&smaller, 1), 14);
    assert_eq!(run_and_publish(&larger, 100), 114);
}
