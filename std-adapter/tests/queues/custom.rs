//! The blocking wrapper over a user's own container.

use std::sync::Mutex;
use std::thread;

use corepool::lockfree::{Container, PopError, PushError};
use corepool::queue::{Blocking, PutError, TakeError};

use crate::observed::{Observed, blocked};
use crate::support::{Counter, watchdog};

/// A stack of two that says `Busy` to two calls in three.
#[derive(Default)]
struct BusyStack {
    items_and_closed: Mutex<(Vec<u8>, bool)>,
    calls: Counter,
}

impl BusyStack {
    fn is_busy(&self) -> bool {
        self.calls.bump() % 3 < 2
    }
}

impl Container for BusyStack {
    type Item = u8;

    fn push(&self, item: u8) -> Result<(), PushError<u8>> {
        match &mut *self.items_and_closed.lock().unwrap() {
            _ if self.is_busy() => return Err(PushError::Busy(item)),
            (_, true) => return Err(PushError::Closed(item)),
            (items, _) if items.len() == 2 => return Err(PushError::Full(item)),
            (items, _) => items.push(item),
        }
        Ok(())
    }

    fn pop(&self) -> Result<u8, PopError> {
        match &mut *self.items_and_closed.lock().unwrap() {
            _ if self.is_busy() => Err(PopError::Busy),
            (items, true) => items.pop().ok_or(PopError::Closed),
            (items, false) => items.pop().ok_or(PopError::Empty),
        }
    }

    fn close(&self) {
        self.items_and_closed.lock().unwrap().1 = true;
    }

    fn is_closed(&self) -> bool {
        self.items_and_closed.lock().unwrap().1
    }

    fn len(&self) -> usize {
        self.items_and_closed.lock().unwrap().0.len()
    }

    fn capacity(&self) -> Option<usize> {
        Some(2)
    }
}

#[test]
fn busy_is_never_reported_as_full_or_empty() {
    let queue = Blocking::<_, Observed>::new(BusyStack::default());
    assert_eq!([1, 2, 3].map(|item| queue.offer(item)), [Ok(()), Ok(()), Err(PutError::Full(3))]);
    assert_eq!([(); 3].map(|()| queue.poll()), [Ok(2), Ok(1), Err(TakeError::Empty)]);
}

#[test]
fn a_drain_with_no_limit_ends_even_if_items_keep_coming() {
    /// Holds three items, however many are taken.
    struct Spring;

    impl Container for Spring {
        type Item = ();

        fn push(&self, (): ()) -> Result<(), PushError<()>> {
            Err(PushError::Full(()))
        }

        fn pop(&self) -> Result<(), PopError> {
            Ok(())
        }

        fn close(&self) {}

        fn is_closed(&self) -> bool {
            false
        }

        fn len(&self) -> usize {
            3
        }

        fn capacity(&self) -> Option<usize> {
            Some(3)
        }
    }

    let _watchdog = watchdog();
    assert_eq!(Blocking::<_, Observed>::new(Spring).drain_to(&mut Vec::new(), usize::MAX), 3);
}

#[test]
fn a_users_container_blocks_wakes_and_closes() {
    let _watchdog = watchdog();
    let queue = Blocking::<_, Observed>::new(BusyStack::default());
    thread::scope(|threads| {
        let consumer = blocked(threads, || queue.iter().map(u32::from).sum::<u32>());
        queue.put_batch(&mut Vec::from_iter(1..=100)).unwrap();
        queue.close();
        assert_eq!(consumer.join().unwrap(), 5050);
    });
}
