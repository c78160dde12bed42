//! What a saturated pool does.

use std::sync::{Arc, Mutex};

use corepool::platform::NoSpawner;
use corepool::pool::{Reason, StaticConfig, StaticPool, StaticRejection, StaticSubmitError};
use corepool::task::TaskHandle;

use crate::port::Host;

const POLICIES: [StaticRejection; 4] = {
    use StaticRejection::*;
    [Abort, CallerRuns, Discard, DiscardOldest]
};

struct Policy<const INDEX: usize>;

impl<const INDEX: usize> StaticConfig for Policy<INDEX> {
    const REJECTION: StaticRejection = POLICIES[INDEX];
}

type Pool<const POLICY: usize> = StaticPool<Host, NoSpawner, 0, 2, 16, 3, Policy<POLICY>>;

/// Gives three tasks to a queue of two. Returns the order in which they ran, and their fates.
fn overfill<const POLICY: usize>(pool: &'static Pool<POLICY>) -> (Vec<u8>, [&'static str; 3]) {
    let order = Arc::new(Mutex::new(Vec::new()));
    let submitted = [0, 1, 2].map(|number| {
        let order = order.clone();
        pool.submit(move || order.lock().unwrap().push(number))
    });
    pool.close();
    assert_eq!(pool.stats().rejected, 1);
    let fates = submitted.map(|submitted| match submitted.map(TaskHandle::join) {
        Ok(Ok(())) => "ran",
        Ok(Err(error)) if error.is_discarded() => "discarded",
        Err(StaticSubmitError::Rejected(error)) if error.reason() == Reason::Saturated => "refused",
        other => panic!("{other:?}"),
    });

    let late = pool.execute(|| unreachable!()).unwrap_err();
    assert_eq!(late.reason(), Reason::Shutdown, "no policy applies after shutdown");
    assert_eq!(Arc::strong_count(&order), 1, "every closure was dropped");
    (order.lock().unwrap().clone(), fates)
}

#[test]
fn abort_hands_the_new_task_back() {
    static POOL: Pool<0> = StaticPool::new(NoSpawner);
    assert_eq!(overfill(&POOL), (vec![0, 1], ["ran", "ran", "refused"]));
}

#[test]
fn caller_runs_runs_the_new_task_at_once() {
    static POOL: Pool<1> = StaticPool::new(NoSpawner);
    assert_eq!(overfill(&POOL), (vec![2, 0, 1], ["ran", "ran", "ran"]));
}

#[test]
fn discard_drops_the_new_task() {
    static POOL: Pool<2> = StaticPool::new(NoSpawner);
    assert_eq!(overfill(&POOL), (vec![0, 1], ["ran", "ran", "discarded"]));
}

#[test]
fn discard_oldest_drops_the_head_of_the_queue() {
    static POOL: Pool<3> = StaticPool::new(NoSpawner);
    assert_eq!(overfill(&POOL), (vec![1, 2], ["discarded", "ran", "ran"]));
}
