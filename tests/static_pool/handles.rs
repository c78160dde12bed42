//! Results from fixed slots.

use std::pin::pin;
use std::sync::Arc;
use std::task::{Context, Poll, Wake, Waker};

use corepool::platform::NoSpawner;
use corepool::pool::{StaticPool, StaticSubmitError};

use crate::port::{Host, Threads};
use crate::support::{Counter, watchdog};

type Pool<const HANDLES: usize> = StaticPool<Host, NoSpawner, 0, 4, 16, HANDLES>;

#[test]
fn running_out_of_slots_hands_the_closure_back() {
    static POOL: Pool<2> = StaticPool::new(NoSpawner);
    let [first, second] = [1, 2].map(|number| POOL.submit(move || number).unwrap());
    let Err(StaticSubmitError::NoSlot(third)) = POOL.submit(|| 3) else { panic!("a third slot") };
    while POOL.run_one() {}
    let error = POOL.submit(|| 4).unwrap_err();
    assert!(error.to_string().contains("`HANDLES`"), "an unread result holds its slot");

    assert_eq!(first.join().unwrap(), 1);
    assert_eq!(POOL.submit(third).unwrap().join().unwrap(), 3);
    assert_eq!((second.join().unwrap(), POOL.stats().rejected), (2, 2));
}

#[test]
fn however_a_task_ends_its_slot_comes_back_and_its_contents_are_dropped_once() {
    static POOL: Pool<1> = StaticPool::new(NoSpawner);
    for ending in ["join", "detach early", "detach late", "cancel", "keep a canceller"] {
        let drops = Counter::default();
        let value = drops.on_drop();
        let handle = POOL.submit(move || value).unwrap();
        match ending {
            "detach early" => drop(handle),
            "cancel" => assert!(handle.cancel() && handle.join().unwrap_err().is_cancelled()),
            "join" => assert!(POOL.run_one() && handle.join().is_ok()),
            "detach late" => assert!(POOL.run_one() && { handle }.is_finished()),
            _ => {
                let _canceller = handle.canceller();
                assert!(POOL.run_one() && handle.join().is_ok());
                assert!(POOL.submit(|| ()).is_err(), "the canceller holds the slot");
            }
        }
        while POOL.run_one() {}
        assert_eq!(drops.get(), 1, "{ending}");
    }
    assert!(POOL.submit(|| ()).is_ok());
}

#[test]
fn closures_and_results_may_fill_their_room_or_take_none() {
    static POOL: Pool<2> = StaticPool::new(NoSpawner);
    let words = [u64::MAX, 7];
    let (full, empty) = (POOL.submit(move || words).unwrap(), POOL.submit(|| ()).unwrap());
    while POOL.run_one() {}
    assert_eq!((full.join().unwrap(), empty.join().unwrap()), (words, ()));
}

#[test]
fn a_result_can_be_awaited() {
    struct Wakes(Counter);

    impl Wake for Wakes {
        fn wake(self: Arc<Self>) {
            self.0.bump();
        }
    }

    static POOL: Pool<1> = StaticPool::new(NoSpawner);
    let wakes = Counter::default();
    let waker = Waker::from(Arc::new(Wakes(wakes.clone())));
    let mut cx = Context::from_waker(&waker);
    let mut handle = pin!(POOL.submit(|| 42).unwrap());
    // More polls than there are waiter slots.
    (0..5).for_each(|_| assert!(handle.as_mut().poll(&mut cx).is_pending()));
    assert_eq!(wakes.get(), 0);
    assert!(POOL.run_one());
    assert_eq!(wakes.get(), 1);
    assert!(matches!(handle.poll(&mut cx), Poll::Ready(Ok(42))));
}

#[test]
fn one_spare_slot_for_each_worker_is_enough() {
    let _watchdog = watchdog();
    static POOL: StaticPool<Host, Threads, 2, 4, 16, 3> = StaticPool::new(Threads);
    for number in 0..2_000 {
        assert_eq!(POOL.submit(move || number).unwrap().join().unwrap(), number);
    }
    POOL.close();
}
