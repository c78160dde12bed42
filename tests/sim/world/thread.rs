//! Starting, freezing and joining simulated threads.

use std::cell::Cell;
use std::marker::PhantomData;
use std::rc::Rc;

use super::hooks::with_memory;
use super::scheduler::{Record, pause_until, settle, world};
use super::weak::Memory;

/// A thread that may borrow. Dropping it joins it.
pub struct Thread<'a, T> {
    id: usize,
    result: Rc<Cell<Option<T>>>,
    borrows: PhantomData<&'a ()>,
}

pub fn spawn<'a, T: 'a>(work: impl FnOnce() -> T + 'a) -> Thread<'a, T> {
    let result = Rc::new(Cell::new(None));
    let outlet = Rc::clone(&result);
    // SAFETY: the `Thread` waits for it when dropped, and no test forgets one.
    let id = unsafe { world().start(Box::new(move || outlet.set(Some(work())))) };
    Thread { id, result, borrows: PhantomData }
}

/// Starts a thread that nobody joins. The schedule goes on until it has finished.
pub fn detach(work: impl FnOnce() + 'static) {
    // SAFETY: it borrows nothing.
    unsafe { world().start(Box::new(work)) };
}

impl<T> Thread<'_, T> {
    pub(super) fn record(&self) -> &Record {
        &world().records[self.id]
    }

    pub fn is_finished(&self) -> bool {
        self.record().is_finished.get()
    }

    /// Lets a new thread take at most `steps` steps, and waits until it can go no further.
    pub fn freeze_after(self, steps: u64) -> Self {
        self.record().fuse.set(Some(steps));
        settle();
        self
    }

    pub fn is_frozen(&self) -> bool {
        !self.is_finished() && self.record().fuse.get() == Some(0)
    }

    pub fn thaw(&self) {
        self.record().fuse.set(None);
    }

    pub fn join(self) -> T {
        self.finish();
        self.result.take().expect("the thread has finished")
    }

    fn finish(&self) {
        self.thaw();
        pause_until(|| self.is_finished());
        with_memory(|memory| memory.join(self.id));
    }
}

impl<T> Drop for Thread<'_, T> {
    fn drop(&mut self) {
        self.finish();
    }
}

/// Lends `value` as if it were a `static`. `work` must leave no thread or handle that still uses it.
pub fn with_static<T: 'static>(value: T, work: impl FnOnce(&'static T)) {
    let value = Box::into_raw(Box::new(value));
    // SAFETY: it is freed only below.
    work(unsafe { &*value });
    settle();
    with_memory(Memory::join_all);
    // SAFETY: `work` has let go of it, and so have the threads that were on their way out.
    drop(unsafe { Box::from_raw(value) });
}
