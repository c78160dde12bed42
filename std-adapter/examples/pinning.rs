//! Pins each worker to a core of its own, from the start hook.
//!
//! Run it with `cargo run --example pinning`. Some systems, such as macOS, may refuse to pin.

use std::cell::Cell;
use std::error::Error;
use std::sync::{Arc, Barrier, Mutex};

use core_affinity::CoreId;
use corepool_std::{BuildError, ThreadPoolExecutor};

thread_local! {
    static CORE: Cell<Option<CoreId>> = const { Cell::new(None) };
}

/// One worker for each of `cores`. They never time out, so none has to give its core back.
fn pinned_pool(cores: Vec<CoreId>) -> Result<ThreadPoolExecutor, BuildError> {
    let threads = cores.len();
    let free = Mutex::new(cores);
    let pin = move || {
        let core = free.lock().unwrap().pop();
        CORE.set(core.filter(|&core| core_affinity::set_for_current(core)));
    };
    ThreadPoolExecutor::builder().core_threads(threads).on_thread_start(pin).build()
}

/// Runs `ask` once on each worker: the barrier keeps any from taking two tasks.
fn ask_each_worker<T: Send + 'static>(
    pool: &ThreadPoolExecutor,
    ask: fn() -> T,
) -> Result<Vec<T>, Box<dyn Error>> {
    let workers = pool.settings().core_threads;
    let barriers = std::iter::repeat_n(Arc::new(Barrier::new(workers)), workers);
    let answers = pool.invoke_all(barriers.map(|barrier| {
        move || {
            barrier.wait();
            ask()
        }
    }))?;
    Ok(answers.into_iter().collect::<Result<_, _>>()?)
}

fn main() -> Result<(), Box<dyn Error>> {
    let cores = core_affinity::get_core_ids().ok_or("this system does not list its cores")?;
    for core in ask_each_worker(&pinned_pool(cores)?, || CORE.get())? {
        match core {
            Some(core) => println!("a worker runs on core {}", core.id),
            None => println!("a worker could not be pinned"),
        }
    }
    Ok(())
}

/// On Linux, the list of cores is that of the calling thread.
#[test]
#[cfg(target_os = "linux")]
fn each_worker_may_run_on_one_core_and_no_two_on_the_same() {
    let cores = core_affinity::get_core_ids().unwrap();
    let pool = pinned_pool(cores.clone()).unwrap();
    let mut allowed = ask_each_worker(&pool, || core_affinity::get_core_ids().unwrap()).unwrap();
    allowed.sort();
    assert_eq!(allowed, Vec::from_iter(cores.into_iter().map(|core| vec![core])));
}
