//! How waits spin and yield beside busy threads. The tests count yields, sleeps and attempts.

mod machine;

use std::cell::Cell;
use std::pin::pin;
use std::task::{Context, Waker};
use std::time::Duration;

use corepool::lockfree::{Container, PopError, PushError, StampedRing};
use corepool::platform::{Clock, NoSpawner, Platform};
use corepool::pool::StaticPool;
use corepool::queue::{
    ArrayBlockingQueue, Blocking, PutError, StaticArrayQueue, SynchronousQueue, TakeError,
};
use corepool::wait::{Wait, WaitSet};
use corepool_std::Std;
use machine::{BRIEF_SLEEPS, CLOCK_READS, Machine, TIME_SLICE, YIELD_TIME, YIELDS, pass};

const SECOND: Duration = Duration::from_secs(1);
/// This outlasts a spin, but is not a slow wait.
const SHORT: Duration = Duration::from_micros(150);
/// More waits than the longest back-off lasts.
const MANY: usize = 20_000;

fn queue(capacity: usize) -> Blocking<StampedRing<u8>, Machine> {
    Blocking::new(StampedRing::new(capacity).unwrap())
}

/// How many of `waits` calls of `wait` yield at all.
fn yielding(waits: usize, wait: impl Fn()) -> usize {
    let yields = |_: &usize| {
        YIELDS.set(0);
        wait();
        YIELDS.get() > 0
    };
    (0..waits).filter(yields).count()
}

/// Checks `wait`, which must reach the end of its spin, on a machine whose load comes and goes.
fn yields_only_while_yields_are_quick(wait: impl Fn()) {
    assert_eq!(yielding(100, &wait), 0, "the first waits of a process take no risk");
    yielding(2_000, &wait);
    assert_eq!(yielding(100, &wait), 100, "on a quiet machine");

    let quick = YIELD_TIME.replace(TIME_SLICE);
    assert!((1..=10).contains(&yielding(MANY, &wait)), "beside busy threads");

    YIELD_TIME.set(quick);
    yielding(MANY / 2, &wait);
    assert_eq!(yielding(100, &wait), 100, "once the machine is quiet again");
}

#[test]
fn a_consumer_yields_only_while_yields_are_quick() {
    let empty = queue(1024);
    yields_only_while_yields_are_quick(|| assert!(empty.poll_timeout(SECOND).is_err()));
}

#[test]
fn a_producer_yields_only_while_yields_are_quick() {
    let full = queue(1);
    full.offer(0).unwrap();
    yields_only_while_yields_are_quick(|| assert!(full.offer_timeout(1, SECOND).is_err()));
}

#[test]
fn a_join_yields_only_while_yields_are_quick() {
    static POOL: StaticPool<Machine, NoSpawner, 0, 4, 16, 1> = StaticPool::new(NoSpawner);
    let never_run = POOL.submit(|| ()).unwrap();
    yields_only_while_yields_are_quick(|| assert!(!never_run.wait_timeout(SHORT)));
}

#[test]
fn a_join_sleeps_at_once_while_results_are_slow() {
    static POOL: StaticPool<Machine, NoSpawner, 0, 4, 16, 1> = StaticPool::new(NoSpawner);
    let never_run = &POOL.submit(|| ()).unwrap();
    let wait = |timeout| move || assert!(!never_run.wait_timeout(timeout));
    yielding(2_000, wait(SHORT));
    assert_eq!(yielding(100, wait(SECOND)), 1);
    assert_eq!(yielding(100, wait(SHORT)), 99);
}

#[test]
fn a_thread_that_has_woken_another_yields_for_longer_while_that_pays() {
    let (empty, partners) = (queue(1024), StaticArrayQueue::<u8, Machine, 1, 1, 0>::new());
    // Wakes a future if `wakes`, and then counts the yields of a wait in which no item comes.
    let yields = |wakes: bool| {
        let mut partner = pin!(partners.take_async());
        assert!(partner.as_mut().poll(&mut Context::from_waker(Waker::noop())).is_pending());
        if wakes {
            partners.offer(0).unwrap();
            partners.poll().unwrap();
        }
        YIELDS.set(0);
        assert!(empty.poll_timeout(SECOND).is_err());
        YIELDS.get()
    };
    (0..2_000).for_each(|_| _ = yields(false));
    let usual = yields(false);
    assert!(yields(true) > 4 * usual);
    assert_eq!(yields(false), usual);
    assert!((1..MANY / 200).contains(&(0..MANY).filter(|_| yields(true) > usual).count()));
}

#[test]
fn a_hand_off_rarely_yields_or_spins_beside_busy_threads() {
    let queue = SynchronousQueue::<u8, Machine>::new();
    let wait = || assert!(queue.poll_timeout(SECOND).is_err());
    assert!(yielding(2_000, wait) > 1_000);
    YIELD_TIME.set(TIME_SLICE);
    assert!((1..=10).contains(&yielding(MANY, wait)));

    // A timed wait reads the clock at each of its pauses.
    let spins = |_: &usize| {
        CLOCK_READS.set(0);
        wait();
        CLOCK_READS.get() > 20
    };
    assert!((1..MANY / 200).contains(&(0..MANY).filter(spins).count()));
}

/// Reports `refusal` to so many pops, and then gives an item. Its length is always `backlog`.
struct Scripted {
    refusal: PopError,
    refusals: Cell<usize>,
    backlog: Cell<usize>,
}

fn scripted(refusal: PopError) -> Blocking<Scripted, Machine> {
    Blocking::new(Scripted { refusal, refusals: Cell::new(0), backlog: Cell::new(0) })
}

impl Container for Scripted {
    type Item = ();

    fn push(&self, (): ()) -> Result<(), PushError<()>> {
        Err(PushError::Full(()))
    }

    fn pop(&self) -> Result<(), PopError> {
        let Some(left) = self.refusals.get().checked_sub(1) else { return Ok(()) };
        self.refusals.set(left);
        Err(self.refusal)
    }

    fn close(&self) {}

    fn is_closed(&self) -> bool {
        false
    }

    fn len(&self) -> usize {
        self.backlog.get()
    }

    fn capacity(&self) -> Option<usize> {
        None
    }
}

#[test]
fn a_retry_yields_only_while_yields_are_quick_and_ends_up_sleeping() {
    let queue = scripted(PopError::Busy);
    yields_only_while_yields_are_quick(|| {
        queue.container().refusals.set(30);
        BRIEF_SLEEPS.set(0);
        queue.poll().unwrap();
        assert!(BRIEF_SLEEPS.get() > 0, "yields alone never run a thread of lower priority");
    });
}

#[test]
fn a_consumer_makes_short_pauses_only_while_items_come_alone() {
    let queue = scripted(PopError::Empty);
    // Long pauses are over before this item comes, and short ones are not.
    let take = || {
        queue.container().refusals.set(7);
        queue.take().unwrap();
    };
    queue.container().backlog.set(1);
    let empty = self::queue(1);
    yielding(2_000, || assert!(empty.poll_timeout(SECOND).is_err()));
    assert_eq!(yielding(100, take), 100);
    queue.container().backlog.set(0);
    assert!((1..MANY / 200).contains(&yielding(MANY, take)));
    queue.container().backlog.set(1);
    yielding(2_000, take);
    assert_eq!(yielding(100, take), 100);
}

#[test]
fn one_slow_yield_on_a_quiet_machine_is_tolerated() {
    let empty = queue(1);
    let wait = || assert!(empty.poll_timeout(SECOND).is_err());
    yielding(2_000, wait);
    let quick = YIELD_TIME.replace(TIME_SLICE);
    yielding(1, wait);
    assert_eq!(YIELDS.get(), 1, "a slow yield is its wait's last");
    YIELD_TIME.set(quick);
    assert_eq!(yielding(100, wait), 100);
}

/// Makes one wait whose attempts each take `time`, and the `lucky`th of which succeeds. Returns how
/// many attempts it made.
fn attempts(timeout: Duration, time: Duration, lucky: usize) -> usize {
    let mut attempts = 0;
    let attempt = || {
        attempts += 1;
        pass(time);
        (attempts == lucky).then_some(())
    };
    let _outcome = WaitSet::<Machine, 1>::new().wait(&Wait::timeout(timeout), attempt, || false);
    attempts
}

#[test]
fn beside_busy_threads_a_thread_spins_only_while_that_pays() {
    YIELD_TIME.set(TIME_SLICE);
    // A wait that does not spin makes one attempt, immediately before it sleeps.
    let spinning =
        |waits, lucky| (0..waits).filter(|_| attempts(SECOND, Duration::ZERO, lucky) > 1).count();
    assert!(spinning(MANY, usize::MAX) < MANY / 200);
    spinning(2_000, 2);
    assert_eq!(spinning(100, 2), 100);
}

#[test]
fn a_spin_ends_at_the_deadline() {
    const STEP: Duration = Duration::from_micros(10);
    assert_eq!(attempts(STEP, STEP, usize::MAX), 2, "one in the spin, and a last one");

    let empty = queue(1);
    yielding(2_000, || assert!(empty.poll_timeout(SECOND).is_err()));
    YIELD_TIME.set(STEP);
    let start = Machine::now();
    assert!(empty.poll_timeout(STEP * 2).is_err());
    assert_eq!(Machine::now().saturating_duration_since(start), STEP * 2);
}

#[test]
fn a_small_array_queue_makes_a_real_attempt_even_with_no_time_to_watch() {
    let queue = ArrayBlockingQueue::<u8, Machine>::new(1).unwrap();
    assert_eq!(queue.poll_timeout(Duration::ZERO), Err(TakeError::TimedOut));
    assert_eq!(queue.offer_timeout(1, Duration::ZERO), Ok(()));
    assert_eq!(queue.offer_timeout(2, Duration::ZERO), Err(PutError::TimedOut(2)));
    queue.close();
    assert_eq!(queue.offer_timeout(3, Duration::ZERO), Err(PutError::Closed(3)));
    assert_eq!(queue.poll_timeout(Duration::ZERO), Ok(1));
    assert_eq!(queue.poll_timeout(Duration::ZERO), Err(TakeError::Closed));
}

#[test]
fn os_threads_keep_both_histories() {
    assert!(Std::yield_history().is_some() && Std::await_history().is_some());
}
