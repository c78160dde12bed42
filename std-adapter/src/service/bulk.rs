//! The calls that run many tasks.

/// Writes them as methods, for a pool or for the extension trait.
macro_rules! bulk_calls {
    ($($visibility:ident)?) => {
        /// Runs every task, and gives their results in the order of the tasks. One that panics does
        /// not stop the others. A task may call this on its own pool, even on one thread.
        ///
        /// ```
        /// let pool = corepool_std::executors::fixed(2)?;
        /// let squares = pool.invoke_all((1..=3).map(|n| move || n * n))?;
        /// assert_eq!(squares.into_iter().collect::<Result<Vec<_>, _>>()?, [1, 4, 9]);
        /// # Ok::<(), Box<dyn std::error::Error>>(())
        /// ```
        ///
        /// # Errors
        ///
        /// If a task is refused, or the calling task is cancelled. The rest are then cancelled.
        #[doc(alias = "invokeAll")]
        $($visibility)? fn invoke_all<T: Send + 'static>(
            &self,
            tasks: impl IntoIterator<Item: FnOnce() -> T + Send + 'static>,
        ) -> Result<Vec<Result<T, $crate::TaskError>>, $crate::InvokeError> {
            corepool::raw::invoke_all(&$crate::service::dispatcher(self), tasks)
        }

        /// Runs tasks for at most `timeout` in all, and gives a handle for each, in order.
        ///
        /// When the time is up, unstarted tasks are cancelled. Running ones have their flag raised
        /// and are not waited for: theirs are the only handles that may not be finished.
        ///
        /// # Errors
        ///
        /// As for [`invoke_all`](Self::invoke_all).
        $($visibility)? fn invoke_all_timeout<T: Send + 'static>(
            &self,
            tasks: impl IntoIterator<Item: FnOnce() -> T + Send + 'static>,
            timeout: std::time::Duration,
        ) -> Result<Vec<$crate::TaskHandle<T>>, $crate::InvokeError> {
            corepool::raw::invoke_all_timeout(&$crate::service::dispatcher(self), tasks, timeout)
        }

        /// Gives the value of the first task that returns, and cancels the rest. Later tasks may
        /// never be submitted. For tasks that can fail, see [`invoke_any_ok`](Self::invoke_any_ok).
        ///
        /// # Errors
        ///
        /// If there is no task, one is refused, none returns, or the calling task is cancelled.
        #[doc(alias = "invokeAny")]
        $($visibility)? fn invoke_any<T: Send + 'static>(
            &self,
            tasks: impl IntoIterator<Item: FnOnce() -> T + Send + 'static>,
        ) -> Result<T, $crate::InvokeError> {
            self.invoke_any_timeout(tasks, std::time::Duration::MAX)
        }

        /// Like [`invoke_any`](Self::invoke_any), but waits at most `timeout`.
        ///
        /// # Errors
        ///
        /// As for [`invoke_any`](Self::invoke_any), and if the time runs out.
        $($visibility)? fn invoke_any_timeout<T: Send + 'static>(
            &self,
            tasks: impl IntoIterator<Item: FnOnce() -> T + Send + 'static>,
            timeout: std::time::Duration,
        ) -> Result<T, $crate::InvokeError> {
            let wait = corepool::wait::Wait::timeout(timeout);
            corepool::raw::invoke_any($crate::service::dispatcher(self), tasks, |_| true, &wait)
        }

        /// Gives the first `Ok` that a task returns, and cancels the rest. If there is none, it
        /// gives the last failure.
        ///
        /// ```
        /// let pool = corepool_std::executors::fixed(2)?;
        /// let tasks = ["one", "2", "three"].map(|text| move || text.parse::<u8>());
        /// assert_eq!(pool.invoke_any_ok(tasks)?, Ok(2));
        /// # Ok::<(), Box<dyn std::error::Error>>(())
        /// ```
        ///
        /// # Errors
        ///
        /// As for [`invoke_any`](Self::invoke_any).
        $($visibility)? fn invoke_any_ok<T: Send + 'static, E: Send + 'static>(
            &self,
            tasks: impl IntoIterator<Item: FnOnce() -> Result<T, E> + Send + 'static>,
        ) -> Result<Result<T, E>, $crate::InvokeError> {
            self.invoke_any_ok_timeout(tasks, std::time::Duration::MAX)
        }

        /// Like [`invoke_any_ok`](Self::invoke_any_ok), but waits at most `timeout`.
        ///
        /// # Errors
        ///
        /// As for [`invoke_any`](Self::invoke_any), and if the time runs out.
        $($visibility)? fn invoke_any_ok_timeout<T: Send + 'static, E: Send + 'static>(
            &self,
            tasks: impl IntoIterator<Item: FnOnce() -> Result<T, E> + Send + 'static>,
            timeout: std::time::Duration,
        ) -> Result<Result<T, E>, $crate::InvokeError> {
            let wait = corepool::wait::Wait::timeout(timeout);
            corepool::raw::invoke_any($crate::service::dispatcher(self), tasks, Result::is_ok, &wait)
        }

        /// Applies `function` to each item in parallel, and yields the results in order. It reads at
        /// most `in_flight` items ahead, so the input may be endless.
        ///
        /// Quick items travel many to a task, so an item must not wait for a later one. A full pool is
        /// waited for, whatever its policy. An item that a pool refuses after shutdown is reported
        /// as cancelled. Dropping the iterator cancels what is in flight.
        ///
        /// ```
        /// let pool = corepool_std::executors::fixed(2)?;
        /// let squares = pool.map(1_u64.., 1024, |n| n * n).take(3);
        /// assert_eq!(squares.collect::<Result<Vec<_>, _>>()?, [1, 4, 9]);
        /// # Ok::<(), Box<dyn std::error::Error>>(())
        /// ```
        ///
        /// # Panics
        ///
        /// If `in_flight` is zero.
        #[track_caller]
        $($visibility)? fn map<A: Send + 'static, T: Send + 'static>(
            &self,
            items: impl IntoIterator<Item = A>,
            in_flight: usize,
            function: impl Fn(A) -> T + Send + Sync + 'static,
        ) -> impl Iterator<Item = Result<T, $crate::TaskError>> {
            let executor = $crate::service::dispatcher(self);
            corepool::raw::Map::new(executor, items.into_iter(), in_flight, function)
        }

        /// A service that submits tasks here, and delivers their results as they finish.
        $($visibility)? fn completion_service<T: Send + 'static>(
            &self,
        ) -> $crate::CompletionService<'_, T> {
            $crate::CompletionService::new(self)
        }
    };
}

pub(crate) use bulk_calls;
