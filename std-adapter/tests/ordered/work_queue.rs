use std::collections::BTreeSet;

use corepool::queue::{PriorityWorkQueue, WorkQueue};
use corepool_std::{PutError, Std};

#[test]
fn any_calls_agree_with_a_sorted_set() {
    let mut random = fastrand::Rng::with_seed(3);
    for capacity in [1, 2, 3, 7, 200] {
        let queue = PriorityWorkQueue::<_, Std>::bounded(capacity).unwrap();
        let mut model = BTreeSet::new();
        for serial in 0..10_000 {
            let priority = random.choice([i32::MIN, -2, -1, 0, 1, 2, 3, i32::MAX]).unwrap();
            let job = (priority, serial);
            match random.u32(..200) {
                0..120 if model.len() == capacity => {
                    assert_eq!(queue.offer_job(job, priority), Err(PutError::Full(job)));
                }
                0..120 => assert!(queue.offer_job(job, priority).is_ok() && model.insert(job)),
                120..160 => assert_eq!(queue.poll_job(0).ok(), model.pop_first()),
                160..199 if model.last() < Some(&job) => {
                    assert_eq!(queue.evict_job(priority), None)
                }
                160..199 => assert_eq!(queue.evict_job(priority), model.pop_last()),
                _ => {
                    let before = model.len();
                    model.retain(|job| job.1 % 4 != 0);
                    assert_eq!(queue.purge_jobs(&|job| job.1 % 4 == 0), before - model.len());
                }
            }
        }
        assert!(queue.drain().eq(model));
    }
}
