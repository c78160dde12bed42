//! Settings, good and bad.

use std::thread;
use std::time::Duration;

use corepool_std::{Queue, ThreadPoolExecutor, executors};

use crate::{bounded_queues, sized};

#[test]
fn a_bad_setting_is_refused_by_name() {
    let builder = ThreadPoolExecutor::builder;
    let mut cases = vec![
        ("max_threads", builder().max_threads(0)),
        ("max_threads", sized(4, 2, Queue::Array(8))),
        ("max_threads", sized(2, 3, Queue::Linked)),
        ("max_threads", sized(0, 2, Queue::Linked)),
        ("max_threads", sized(1, usize::MAX, Queue::Array(8))),
        ("core_threads", builder().core_threads(usize::MAX)),
        ("keep_alive", builder().core_timeout(true).keep_alive(Duration::ZERO)),
        ("thread_name", builder().thread_name("a\0b")),
        ("stack_size", builder().stack_size(0)),
        ("stack_size", builder().stack_size(usize::MAX)),
    ];
    let bad_queues = bounded_queues(0).into_iter().chain(bounded_queues(usize::MAX));
    cases.extend(bad_queues.map(|queue| ("queue", builder().queue(queue))));
    for (setting, builder) in cases {
        let error = builder.build().unwrap_err();
        assert_eq!(error.setting(), setting);
        assert!(error.to_string().starts_with(setting), "{error}");
    }
    assert!(executors::fixed(0).is_err());
}

#[test]
fn each_size_defaults_from_the_other() {
    let sizes = |builder: corepool_std::ThreadPoolBuilder| {
        let settings = builder.build().unwrap().settings();
        (settings.core_threads, settings.max_threads)
    };
    let cpus = thread::available_parallelism().unwrap().get();
    assert_eq!(sizes(ThreadPoolExecutor::builder()), (cpus, cpus));
    assert_eq!(sizes(ThreadPoolExecutor::builder().max_threads(1)), (1, 1));
    let large = || ThreadPoolExecutor::builder().max_threads(cpus + 500);
    assert_eq!(sizes(large()), (cpus + 500, cpus + 500));
    assert_eq!(sizes(large().queue(Queue::Array(8))), (cpus, cpus + 500));
    assert_eq!(sizes(large().grow_first(true)), (cpus, cpus + 500));
    assert_eq!(sizes(ThreadPoolExecutor::builder().core_threads(0)), (0, 1));
    assert_eq!(sizes(ThreadPoolExecutor::builder().core_threads(5)), (5, 5));
}

#[test]
fn threads_are_named_and_numbered() {
    let next_name = |pool: &ThreadPoolExecutor| {
        pool.submit(|| thread::current().name().unwrap().to_owned()).unwrap().join().unwrap()
    };
    let named = sized(2, 2, Queue::Linked).thread_name("größe {}").build().unwrap();
    assert_eq!([next_name(&named), next_name(&named)], ["größe {}-1", "größe {}-2"]);

    let default = next_name(&executors::single().unwrap());
    assert!(default.starts_with("pool-") && default.ends_with("-thread-1"), "{default}");
}

#[test]
fn the_stack_size_is_honoured() {
    let pool = ThreadPoolExecutor::builder().stack_size(64 << 20).build().unwrap();
    let deep = pool.submit(|| std::hint::black_box(&[std::hint::black_box(1_u8); 8 << 20]).len());
    assert_eq!(deep.unwrap().join().unwrap(), 8 << 20);
}

#[test]
fn debug_shows_the_state_and_the_counts() {
    let pool = executors::single().unwrap();
    assert!(format!("{pool:?}").contains(r#"-thread", state: "running", threads: 0"#));
    pool.shutdown();
    assert!(format!("{pool:?}").contains("terminated"));
}
