//! The core count is read once for the process, so this test has a process to itself.

use corepool::platform::Parker;
use corepool_std::{Std, ThreadPoolExecutor};

#[test]
fn a_pinned_worker_does_not_decide_the_core_count() {
    let cpus = std::thread::available_parallelism().unwrap().get();
    let pin = || {
        let first = core_affinity::get_core_ids().into_iter().flatten().next();
        first.map(core_affinity::set_for_current);
    };
    let pool = ThreadPoolExecutor::builder().core_threads(1).on_thread_start(pin).build().unwrap();
    let (report, seen) = std::sync::mpsc::channel();
    pool.execute(move || report.send(Std::cores()).unwrap()).unwrap();
    assert_eq!(seen.recv(), Ok(cpus));
}
