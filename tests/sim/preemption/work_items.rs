//! Every call of a work item.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use corepool::schedule::WorkItem;

use super::ms;
use crate::world::{
    HIGH, LOW, LOWEST, Preemption, Rtos, Tasks, chance, each_preemption, pick, random, settle,
    spawn_at, step, with_static,
};

fn count_run(runs: &mut Arc<AtomicUsize>) {
    step();
    runs.fetch_add(1, Relaxed);
}

macro_rules! work_item_sweep {
    ($($test:ident: $workers:literal $priorities:expr,)*) => {$(
        #[test]
        fn $test() {
            type Queue = corepool::static_scheduler! { platform: Rtos, spawner: Tasks, workers: $workers };
            each_preemption(400, |preemption| with_static(Queue::new(Tasks(pick(&$priorities))), |queue| {
                let runs = [(); 3].map(|()| Arc::new(AtomicUsize::new(0)));
                let items = runs.clone().map(|runs| WorkItem::with_state(queue, runs, count_run));
                with_static(items, |[item, later @ ..]| {
                    queue.prestart();
                    // These make the victim's search take several sections.
                    later.iter().for_each(|other| assert_eq!(other.schedule(ms(50)), Ok(true)));
                    if chance(2) {
                        item.schedule(ms(30)).unwrap();
                    }
                    settle();
                    let (call, delay) = (random(0..7), ms(pick(&[0, 1, 40])));
                    let victim = || match call {
                        0 | 1 => _ = item.submit(),
                        2 => _ = item.schedule(delay),
                        3 => _ = item.reschedule(delay),
                        4 => _ = item.cancel(),
                        5 => _ = item.cancel_and_wait(),
                        _ => _ = item.flush(),
                    };
                    let check = || {
                        let before = runs[0].load(Relaxed);
                        // Each request may find the item pending, by the victim's hand or from before.
                        let longest = match random(0..4) {
                            0 => item.submit().map(|_| ms(40)),
                            1 => item.schedule(ms(2)).map(|_| ms(40)),
                            2 => item.reschedule(ms(2)).map(|_| ms(2)),
                            _ => item.reschedule(Duration::ZERO).map(|_| ms(0)),
                        };
                        settle();
                        if runs[0].load(Relaxed) == before {
                            Preemption::after(longest.unwrap());
                        }
                        assert_eq!(runs[0].load(Relaxed), before + 1, "call {call} has delayed a run");

                        item.schedule(ms(500)).unwrap();
                        let flusher = spawn_at(HIGH + 1, || item.flush() && !item.cancel_and_wait());
                        assert!(flusher.is_finished(), "call {call} has delayed a flush");
                        assert!(flusher.join());
                        Preemption::after(ms(50));
                        let are_done = runs[1..].iter().all(|runs| runs.load(Relaxed) == 1);
                        assert!(are_done, "call {call} has delayed another item");
                    };
                    preemption.run(LOW, victim, check, || ());
                    queue.shutdown_now(drop);
                    queue.close();
                });
            }));
        }
    )*};
}

work_item_sweep! {
    work_items_on_one_worker: 1 [[HIGH; 2]],
    work_items_on_two_workers: 2 [[HIGH; 2], [LOWEST, HIGH], [HIGH, LOWEST]],
}
