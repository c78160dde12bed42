//! A task runs in the span that it was submitted in.

use std::cell::RefCell;
use std::sync::{Mutex, Once};
use std::time::Duration;

use corepool_std::{ExecutorExt, PoolHandle, executors};
use tracing::span::{Attributes, Id, Record};
use tracing::{Event, Metadata, Span, Subscriber, info_span};
use tracing_core::span::Current;

use crate::pools::every_kind;
use crate::support::watchdog;

thread_local! {
    static ENTERED: RefCell<Vec<Id>> = const { RefCell::new(Vec::new()) };
}

/// Knows which span each thread is in, and nothing else.
struct Tracker(Mutex<Vec<&'static Metadata<'static>>>);

impl Subscriber for Tracker {
    fn enabled(&self, _: &Metadata<'_>) -> bool {
        true
    }

    fn new_span(&self, span: &Attributes<'_>) -> Id {
        let mut spans = self.0.lock().unwrap();
        spans.push(span.metadata());
        Id::from_u64(spans.len() as u64)
    }

    fn record(&self, _: &Id, _: &Record<'_>) {}
    fn record_follows_from(&self, _: &Id, _: &Id) {}
    fn event(&self, _: &Event<'_>) {}

    fn enter(&self, span: &Id) {
        ENTERED.with_borrow_mut(|entered| entered.push(span.clone()));
    }

    fn exit(&self, _: &Id) {
        ENTERED.with_borrow_mut(Vec::pop);
    }

    fn current_span(&self) -> Current {
        ENTERED.with_borrow(|entered| entered.last().cloned()).map_or_else(Current::none, |id| {
            let metadata = self.0.lock().unwrap()[id.into_u64() as usize - 1];
            Current::new(id, metadata)
        })
    }
}

fn track_spans() {
    static ONCE: Once = Once::new();
    ONCE.call_once(|| tracing::subscriber::set_global_default(Tracker(Mutex::default())).unwrap());
}

fn span_name() -> Option<&'static str> {
    Span::current().metadata().map(Metadata::name)
}

#[test]
fn the_span_follows_each_task_and_leaves_with_it() {
    let _watchdog = watchdog();
    track_spans();
    for pool in every_kind(1) {
        let (sender, receiver) = std::sync::mpsc::channel();
        let request = info_span!("request").entered();
        pool.execute(move || sender.send(span_name()).unwrap()).unwrap();
        assert_eq!(receiver.recv().unwrap(), Some("request"));
        assert_eq!(pool.invoke_any([span_name]).unwrap(), Some("request"));
        assert!(pool.map(0..3, 2, |_| span_name()).flatten().eq([Some("request"); 3]));
        pool.submit(|| panic!("in a span")).unwrap().join().unwrap_err();
        drop(request);
        assert_eq!(pool.submit(span_name).unwrap().join().unwrap(), None);
    }
}

#[test]
fn the_span_follows_scoped_and_delayed_tasks_and_those_that_a_joiner_runs() {
    let _watchdog = watchdog();
    track_spans();
    let (pool, timers) = (executors::single().unwrap(), executors::scheduled(1).unwrap());
    let _request = info_span!("request").entered();
    let mut seen = None;
    pool.scope(|s| s.execute(|| seen = span_name())).unwrap();
    assert_eq!(seen, Some("request"));
    let delayed = timers.schedule(Duration::from_millis(1), span_name).unwrap();
    assert_eq!(delayed.join().unwrap(), Some("request"));
    let outer = pool.submit(|| {
        let own = PoolHandle::current().unwrap();
        info_span!("inner").in_scope(|| own.submit(span_name)).unwrap().join().unwrap()
    });
    assert_eq!(outer.unwrap().join().unwrap(), Some("inner"));
}

#[test]
fn the_span_follows_a_task_under_a_scoped_subscriber() {
    let _watchdog = watchdog();
    for pool in every_kind(1) {
        let scoped = tracing::Dispatch::new(Tracker(Mutex::default()));
        tracing::dispatcher::with_default(&scoped, || {
            let _request = info_span!("request").entered();
            let nested = || (span_name(), info_span!("nested").in_scope(span_name));
            let seen = pool.submit(nested).unwrap().join().unwrap();
            assert_eq!(seen, (Some("request"), Some("nested")));
        });
        assert_eq!(scoped.downcast_ref::<Tracker>().unwrap().0.lock().unwrap().len(), 2);
        assert_eq!(pool.submit(span_name).unwrap().join().unwrap(), None);
    }
}
