//! The waiting protocol for strict priorities. A lost wake-up shows as a deadlock.

use std::sync::Arc;
use std::task::{Context, Poll, Wake, Waker};
use std::time::Duration;

use corepool::platform::{NoSpawner, Parker};
use corepool::pool::StaticPool;
use corepool::queue::{StaticArrayQueue, StaticSynchronousQueue};
use corepool::wait::{Wait, WaitSet};
use loom::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use loom::thread;

use crate::support::{Model, ParkToken, Strict, explore};

/// Runs `work` on a new thread, with its own clone of `shared`.
fn spawn<T: 'static, R: 'static>(shared: &Arc<T>, work: fn(&T) -> R) -> thread::JoinHandle<R> {
    let shared = Arc::clone(shared);
    thread::spawn(move || work(&shared))
}

/// A semaphore whose own accesses order nothing.
#[derive(Default)]
struct Permits {
    free: AtomicUsize,
    waiters: WaitSet<Strict, 2>,
}

impl Permits {
    fn release(&self) {
        self.free.fetch_add(1, Relaxed);
        self.waiters.wake_one();
    }

    fn acquire(&self, wait: &Wait<'_, Strict>) -> bool {
        let attempt = || self.free.fetch_update(Relaxed, Relaxed, |free| free.checked_sub(1)).ok();
        self.waiters.wait(wait, attempt, || false).is_ok()
    }
}

#[test]
fn a_thread_that_leaves_the_list_hides_no_other() {
    explore(2, [true, false], || {
        let permits = Arc::new(Permits::default());
        let patient = spawn(&permits, |it| it.acquire(&Wait::forever()));
        let hasty = spawn(&permits, |it| it.acquire(&Wait::timeout(Duration::from_secs(1))));
        permits.release();
        let hasty_won = hasty.join().unwrap();
        if hasty_won {
            permits.release();
        }
        assert!(patient.join().unwrap());
        hasty_won
    });
}

#[test]
fn clearing_a_notification_loses_no_later_one() {
    explore(3, [()], || {
        let shared = Arc::new(Permits::default());
        let waiter = spawn(&shared, |it| {
            it.waiters.wait_until(&Wait::forever(), || it.free.load(Relaxed) == 2)
        });
        shared.release();
        shared.release();
        waiter.join().unwrap().unwrap();
    });
}

#[test]
fn items_pass_through_a_queue_of_one_place() {
    explore(2, [[1, 2]], || {
        let queue = Arc::new(StaticArrayQueue::<u32, Strict, 1, 1>::new());
        let producer = spawn(&queue, |queue| queue.put_all([1, 2]).is_ok());
        let items = [(); 2].map(|()| queue.take().unwrap());
        assert!(producer.join().unwrap());
        items
    });
}

#[test]
fn consumers_that_swap_reservations_get_one_item_between_them() {
    explore(2, [(None, Some(1)), (Some(1), None)], || {
        let queue = Arc::new(StaticSynchronousQueue::<u32, Strict, 3>::new());
        let consumers = [(); 2].map(|()| spawn(&queue, |queue| queue.take().ok()));
        queue.put(1).unwrap();
        queue.close();
        consumers.map(|consumer| consumer.join().unwrap()).into()
    });
}

struct Unpark(Arc<ParkToken>);

impl Wake for Unpark {
    fn wake(self: Arc<Self>) {
        Model::unpark(Arc::clone(&self.0));
    }
}

#[test]
fn a_future_is_woken_while_it_replaces_its_waker() {
    explore(3, [true, false], || {
        let pool = Box::into_raw(Box::new(StaticPool::<Strict, _, 0, 1, 16, 1>::new(NoSpawner)));
        // SAFETY: it is freed only below.
        let shared = unsafe { &*pool };
        let mut handle = Box::pin(shared.submit(|| 7).unwrap());
        let worker = thread::spawn(|| shared.run_one());
        let waker = Waker::from(Arc::new(Unpark(Model::unparker())));
        let mut polls = 0;
        while handle.as_mut().poll(&mut Context::from_waker(&waker)).map(Result::ok)
            != Poll::Ready(Some(7))
        {
            polls += 1;
            if polls > 1 {
                Model::park();
            }
        }
        assert!(worker.join().unwrap());
        drop(handle);
        // SAFETY: the worker and the handle are gone.
        drop(unsafe { Box::from_raw(pool) });
        polls > 1
    });
}

#[test]
fn a_waiter_whose_unpark_is_used_up_still_sees_the_change() {
    explore(3, [()], || {
        let permits = Arc::new(Permits::default());
        let notifier = spawn(&permits, Permits::release);
        let attempt = || {
            let is_free = permits.free.load(Relaxed) > 0;
            Model::unparker().consume();
            is_free.then_some(())
        };
        permits.waiters.wait(&Wait::forever(), attempt, || false).unwrap();
        notifier.join().unwrap();
    });
}
