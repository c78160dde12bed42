//! Pipeline stages on a small pool, whose own worker may be the producer or the consumer.

use corepool::channel::{PipelineStage, Select};
use corepool::pool::{Rejection, Settings};
use corepool::queue::ArrayBlockingQueue;
use corepool::raw::{Hooks, PoolQueue, ThreadPool};

use super::ends::any_channel;
use crate::world::{Sim, Threads, chance, detach, explore, pick, planned_panic, random};

fn small_pool() -> ThreadPool<Sim> {
    let (threads, queue) = (pick(&[1, 1, 2]), PoolQueue::new(ArrayBlockingQueue::new(1).unwrap()));
    let settings = Settings::new(threads, threads);
    ThreadPool::new(settings, queue, Rejection::Abort, Hooks::default(), Threads::default())
        .unwrap()
}

#[test]
fn every_result_arrives_unless_the_consumer_leaves() {
    const ITEMS: u32 = 4;
    const PANICS: u32 = 2;
    explore(10_000, || {
        let (pool, (sender, input)) = (small_pool(), any_channel());
        let (is_ordered, wanted) = (chance(2), pick(&[0, 1, ITEMS + 1, ITEMS + 1]) as usize);
        let produce = move || drop(sender.send_all(0..ITEMS));
        // At most one end is on the pool, since a worker lends its place only to a stage's tasks.
        let on_pool = random(0..3);
        if on_pool == 0 {
            pool.execute(produce).unwrap()
        } else {
            detach(produce)
        }

        let new = if is_ordered { PipelineStage::ordered } else { PipelineStage::unordered };
        let stage = new(&pool.handle(), pick(&[1, 2, 8]));
        let first = stage.map(input, |item| if item == PANICS { planned_panic() } else { item });
        let output = stage.and_then(first, |item| Ok(item + 10));
        let consume = move || {
            let mut select = Select::with_seed(None);
            select.recv(&output);
            let next =
                || if chance(2) { output.recv() } else { select.select().recv(&output) }.ok();
            Vec::from_iter(std::iter::from_fn(next).take(wanted).map(Result::ok))
        };
        let mut results = match on_pool {
            1 => super::finish(Box::pin(pool.submit_async(consume))).ok().unwrap().join().unwrap(),
            _ => consume(),
        };
        let mut expected = vec![Some(10), Some(11), None, Some(13)];
        if is_ordered {
            expected.truncate(wanted);
            assert_eq!(results, expected);
        } else if wanted > expected.len() {
            results.sort_unstable();
            expected.sort_unstable();
            assert_eq!(results, expected);
        }
    });
}
