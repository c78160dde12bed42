//! Macros that give every queue type the same methods and trait implementations.
//!
//! The methods are inherent, so that users need not import a trait, and each queue's page lists
//! them.

/// Inside an inherent `impl` of a `BlockingQueue` of `$item`, defines the calls that every queue
/// has.
macro_rules! queue_methods {
    ($item:ty) => {
        $crate::queue::methods::producer_methods!($item);
        $crate::queue::methods::consumer_methods!($item,);
    };
}

/// The half of [`queue_methods`] that adds items.
macro_rules! producer_methods {
    ($item:ty) => {
        /// Adds an item, waiting for room.
        ///
        /// # Errors
        ///
        /// `Closed`, `Cancelled` inside a cancelled task, or `TooManyWaiters`, with the item.
        #[inline]
        pub fn put(&self, item: $item) -> Result<(), $crate::queue::PutError<$item>> {
            $crate::queue::BlockingQueue::put(self, item)
        }

        /// Adds an item if there is room now.
        ///
        /// # Errors
        ///
        /// `Full` or `Closed`, with the item.
        #[doc(alias = "add")]
        #[inline]
        pub fn offer(&self, item: $item) -> Result<(), $crate::queue::PutError<$item>> {
            $crate::queue::BlockingQueue::offer(self, item)
        }

        /// Adds an item, waiting at most `timeout` for room. Zero is one attempt.
        ///
        /// # Errors
        ///
        /// As for [`put`](Self::put), and `TimedOut`.
        #[inline]
        pub fn offer_timeout(
            &self,
            item: $item,
            timeout: core::time::Duration,
        ) -> Result<(), $crate::queue::PutError<$item>> {
            $crate::queue::BlockingQueue::offer_timeout(self, item, timeout)
        }

        /// [`put`](Self::put)s each item as `items` yields it.
        ///
        /// # Errors
        ///
        /// As for `put`, with an iterator over every item that was not added.
        #[doc(alias = "addAll")]
        pub fn put_all<Items: IntoIterator<Item = $item>>(
            &self,
            items: Items,
        ) -> Result<(), $crate::queue::PutError<$crate::queue::Unsent<Items>>> {
            $crate::queue::bulk::put_all(self, items)
        }

        /// Adds all of `items` in order, many at a time, and waits for room when necessary. Items
        /// from other producers may come between them.
        ///
        /// # Errors
        ///
        /// As for [`put`](Self::put). What was not added stays in `items`.
        #[cfg(feature = "alloc")]
        pub fn put_batch(
            &self,
            items: &mut alloc::vec::Vec<$item>,
        ) -> Result<(), $crate::queue::PutError<()>> {
            $crate::queue::bulk::put_batch(self, items)
        }
    };
}

/// The half of [`queue_methods`] that removes items or reads the state. It calls the
/// `BlockingQueue` at `self$path`.
macro_rules! consumer_methods {
    ($item:ty, $($path:tt)*) => {
        /// Removes the next item, waiting for one.
        ///
        /// # Errors
        ///
        /// `Closed` once the queue is closed and drained, `Cancelled` inside a cancelled task, or
        /// `TooManyWaiters`.
        #[inline]
        pub fn take(&self) -> Result<$item, $crate::queue::TakeError> {
            $crate::queue::BlockingQueue::take(&(*self)$($path)*)
        }

        /// Removes the next item if one is ready now.
        ///
        /// # Errors
        ///
        /// `Empty`, or `Closed` once the queue is closed and drained.
        #[doc(alias = "remove")]
        #[inline]
        pub fn poll(&self) -> Result<$item, $crate::queue::TakeError> {
            $crate::queue::BlockingQueue::poll(&(*self)$($path)*)
        }

        /// Removes the next item, waiting at most `timeout` for one. Zero is one attempt.
        ///
        /// # Errors
        ///
        /// As for [`take`](Self::take), and `TimedOut`.
        #[inline]
        pub fn poll_timeout(
            &self,
            timeout: core::time::Duration,
        ) -> Result<$item, $crate::queue::TakeError> {
            $crate::queue::BlockingQueue::poll_timeout(&(*self)$($path)*, timeout)
        }

        /// Refuses producers from now on, lets consumers drain the rest, and wakes both.
        pub fn close(&self) {
            $crate::queue::BlockingQueue::close(&(*self)$($path)*);
        }

        /// Whether the queue has been closed.
        pub fn is_closed(&self) -> bool {
            $crate::queue::BlockingQueue::is_closed(&(*self)$($path)*)
        }

        /// How many items the queue holds.
        #[doc(alias = "size")]
        pub fn len(&self) -> usize {
            $crate::queue::BlockingQueue::len(&(*self)$($path)*)
        }

        /// Whether the queue holds nothing.
        #[doc(alias = "isEmpty")]
        pub fn is_empty(&self) -> bool {
            $crate::queue::BlockingQueue::is_empty(&(*self)$($path)*)
        }

        /// The most items that the queue can hold, or `None` if it has no bound.
        pub fn capacity(&self) -> Option<usize> {
            $crate::queue::BlockingQueue::capacity(&(*self)$($path)*)
        }

        /// How many more items fit, or `None` if the queue has no bound.
        #[doc(alias = "remainingCapacity")]
        pub fn remaining_capacity(&self) -> Option<usize> {
            $crate::queue::BlockingQueue::remaining_capacity(&(*self)$($path)*)
        }

        /// Waits for an item, appends up to `limit` items to `items`, and returns their number. A
        /// limit of 0 returns at once.
        ///
        /// # Errors
        ///
        /// As for [`take`](Self::take).
        #[cfg(feature = "alloc")]
        pub fn take_batch(
            &self,
            items: &mut alloc::vec::Vec<$item>,
            limit: usize,
        ) -> Result<usize, $crate::queue::TakeError> {
            $crate::queue::bulk::take_batch(&(*self)$($path)*, items, limit)
        }

        /// Appends up to `limit` items that are ready now to `items`, and returns their number.
        #[cfg(feature = "alloc")]
        #[doc(alias = "drainTo")]
        pub fn drain_to(&self, items: &mut alloc::vec::Vec<$item>, limit: usize) -> usize {
            $crate::queue::BlockingQueue::drain_to(&(*self)$($path)*, items, limit)
        }

        /// An iterator that removes items until none is ready. Items that it does not reach stay
        /// queued.
        pub fn drain(&self) -> impl Iterator<Item = $item> {
            core::iter::from_fn(move || self.poll().ok())
        }

        /// An iterator that waits for each item. It ends only when the queue is closed and drained.
        /// A loop that should stop when its task is cancelled calls [`take`](Self::take) instead.
        pub fn iter(&self) -> $crate::queue::Iter<'_, Self> {
            $crate::queue::Iter(self)
        }
    };
}

/// Inside an inherent `impl` of a tuple struct around a static `Blocking` queue of `T`, defines the
/// calls that return futures.
macro_rules! async_methods {
    () => {
        /// [`put`](Self::put) as a future, for any executor. It needs no allocator, and uses a
        /// producer's waiter slot while it waits. Dropping it drops the item, which it has not added.
        ///
        /// # Errors
        ///
        /// `Closed` or `TooManyWaiters`, with the item.
        pub fn put_async(
            &self,
            item: T,
        ) -> impl Future<Output = Result<(), $crate::queue::PutError<T>>> + Unpin {
            self.0.put_async(item)
        }

        /// [`take`](Self::take) as a future, for any executor. It needs no allocator, and uses a
        /// consumer's waiter slot while it waits. Dropping it loses no item.
        ///
        /// # Errors
        ///
        /// `Closed` once the queue is closed and drained, or `TooManyWaiters`.
        pub fn take_async(
            &self,
        ) -> impl Future<Output = Result<T, $crate::queue::TakeError>> + Unpin {
            self.0.take_async()
        }
    };
}

/// Makes `iter()` and `&queue` iterate over the `BlockingQueue` at `queue$path`.
macro_rules! impl_iteration {
    ([$($generics:tt)*] $queue:ty => $item:ty, $($path:tt)*) => {
        impl<$($generics)*> Iterator for $crate::queue::Iter<'_, $queue> {
            type Item = $item;

            #[inline]
            fn next(&mut self) -> Option<$item> {
                $crate::queue::iter::next_until_closed(&(*self.0)$($path)*)
            }
        }

        impl<'a, $($generics)*> IntoIterator for &'a $queue {
            type Item = $item;
            type IntoIter = $crate::queue::Iter<'a, $queue>;

            fn into_iter(self) -> Self::IntoIter {
                self.iter()
            }
        }
    };
}

/// Gives a type that implements `BlockingQueue` for `T` the inherent methods, iteration and
/// `Debug`.
macro_rules! impl_queue_methods {
    ([$($generics:tt)*] $name:ident<$($argument:tt),*>) => {
        impl<$($generics)*> $name<$($argument),*> {
            $crate::queue::methods::queue_methods!(T);
        }

        $crate::queue::methods::impl_iteration!([$($generics)*] $name<$($argument),*> => T,);

        impl<$($generics)*> core::fmt::Debug for $name<$($argument),*> {
            fn fmt(&self, f: &mut core::fmt::Formatter<'_>) -> core::fmt::Result {
                f.debug_struct(stringify!($name))
                    .field("len", &self.len())
                    .field("capacity", &self.capacity())
                    .field("is_closed", &self.is_closed())
                    .finish()
            }
        }
    };
}

/// Makes a tuple struct around a queue of `T` on `P` a queue itself. It gets the inherent methods,
/// `Debug`, `BlockingQueue` and `WorkQueue`.
macro_rules! impl_queue_wrapper {
    ([$($generics:tt)*] $name:ident<$($argument:tt),*>) => {
        const _: () = {
            use $crate::queue::large::{Added, Step};
            use $crate::queue::methods::forward;
            use $crate::queue::{BlockingQueue, PutError, TakeError, WorkQueue};
            use $crate::wait::Wait;

            impl<$($generics)*> BlockingQueue for $name<$($argument),*> {
                type Item = T;
                type Platform = P;

                forward!(state => 0);
                forward! { 0 as BlockingQueue:
                    fn offer(item: T) -> Result<(), PutError<T>>;
                    fn poll() -> Result<T, TakeError>;
                    fn wait_to_put(item: T, wait: &Wait<'_, P>) -> Result<(), PutError<T>>;
                    fn wait_to_take(wait: &Wait<'_, P>) -> Result<T, TakeError>;
                    fn add_in_place(item: &mut Option<T>, step: Step<'_, P>) -> Added;
                }
                #[cfg(feature = "alloc")]
                forward! { 0 as BlockingQueue:
                    fn offer_batch(items: &mut alloc::collections::VecDeque<T>) -> ();
                    fn drain_to(items: &mut alloc::vec::Vec<T>, limit: usize) -> usize;
                }
            }

            impl<$($generics)*> WorkQueue<T, P> for $name<$($argument),*> where T: Send {
                forward!(jobs => 0);
            }
        };

        $crate::queue::methods::impl_queue_methods!([$($generics)*] $name<$($argument),*>);
    };
}

/// Inside a trait `impl`, defines methods that call the same method on a field.
///
/// `state` stands for the methods of `BlockingQueue` that move no item, and `jobs` for `WorkQueue`.
/// `jobs_by_value` leaves out the methods that only make a desktop pool faster.
macro_rules! forward {
    (state => $field:tt) => {
        forward! { $field as BlockingQueue:
            fn close() -> ();
            fn is_closed() -> bool;
            fn len() -> usize;
            fn capacity() -> Option<usize>;
        }
    };
    (jobs => $field:tt) => {
        forward!(jobs_by_value => $field);
        forward! { $field as WorkQueue:
            fn offer_job_from(job: &mut Option<T>, priority: i32) -> Result<(), PutError<()>>;
            fn watch_for_room() -> ();
            fn poll_job_into(job: &mut Option<T>, worker: usize) -> Result<(), TakeError>;
        }
    };
    (jobs_by_value => $field:tt) => {
        forward! { $field as WorkQueue:
            fn offer_job(job: T, priority: i32) -> Result<(), PutError<T>>;
            fn poll_job(worker: usize) -> Result<T, TakeError>;
            fn take_job(worker: usize, wait: &Wait<'_, P>) -> Result<T, TakeError>;
            fn evict_job(priority: i32) -> Option<T>;
            fn drain_job() -> Option<T>;
            fn purge_jobs(is_spent: &dyn Fn(&T) -> bool) -> usize;
            fn close_jobs() -> ();
            fn queued_jobs() -> usize;
            fn is_bounded() -> bool;
            fn has_priorities() -> bool;
        }
    };
    ($field:tt as $trait:ident: $(fn $method:ident($($name:ident: $kind:ty),*) -> $result:ty;)*) => {$(
        #[inline(always)]
        fn $method(&self, $($name: $kind),*) -> $result {
            $trait::$method(&self.$field, $($name),*)
        }
    )*};
}

/// Implements `Default` as a call of `new`. Deriving it would require `T: Default`.
macro_rules! impl_default {
    ([$($generics:tt)*] $queue:ty) => {
        impl<$($generics)*> Default for $queue {
            fn default() -> Self {
                Self::new()
            }
        }
    };
}

pub(super) use {
    async_methods, consumer_methods, forward, impl_default, impl_iteration, impl_queue_methods,
    impl_queue_wrapper, producer_methods, queue_methods,
};
