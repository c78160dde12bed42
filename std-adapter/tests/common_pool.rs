//! The free `join` on a common pool with default settings, which no other test may be using.

use std::thread;

#[test]
fn the_caller_takes_part_unless_all_workers_are_busy() {
    let pool = corepool_std::ForkJoinPool::builder().parallelism(1).build_common().unwrap();
    let runner = || corepool_std::join(|| thread::current().id(), || ()).0;
    assert_eq!(runner(), thread::current().id());

    thread::scope(|threads| {
        let latecomer = corepool_std::scope(|_| {
            let latecomer = threads.spawn(|| runner() == thread::current().id());
            while pool.stats().queued == 0 && !latecomer.is_finished() {
                thread::yield_now();
            }
            latecomer
        });
        assert!(!latecomer.join().unwrap());
    });
}
