//! The methods that every pool has.

/// Gives them to a type whose field `pool` dereferences to a `corepool::raw::PoolOwner`.
macro_rules! every_pool {
    ($name:ident) => {
        impl $crate::AsPool<$crate::Std> for $name {
            #[inline]
            fn as_pool_handle(&self) -> &$crate::PoolHandle {
                &self.pool
            }
        }

        impl $name {
            /// Runs `task` on a worker. A closure of up to 32 bytes needs no allocation.
            ///
            /// # Errors
            ///
            /// The task, if the pool is shut down, has no worker and cannot start one, or is
            /// saturated and its policy refuses.
            #[inline]
            pub fn execute(
                &self,
                task: impl FnOnce() + Send + 'static,
            ) -> Result<(), $crate::Rejected> {
                self.pool.execute(task)
            }

            /// Runs `task` on a worker, and gives a handle to its result.
            ///
            /// # Errors
            ///
            /// As for [`execute`](Self::execute).
            #[inline]
            pub fn submit<T: Send + 'static>(
                &self,
                task: impl FnOnce() -> T + Send + 'static,
            ) -> Result<$crate::TaskHandle<T>, $crate::SubmitError<T>> {
                self.pool.submit(task)
            }

            /// [`execute`](Self::execute) for a job, such as one that another pool handed back.
            ///
            /// # Errors
            ///
            /// As for [`execute`](Self::execute).
            pub fn execute_job(&self, job: $crate::Job) -> Result<(), $crate::Rejected> {
                self.pool.execute_job(job)
            }

            /// Waits for room without blocking a thread, and then gives `task` to the pool.
            ///
            /// No rejection policy applies. Futures are woken in the order in which they began to
            /// wait. Dropping one before it is ready drops its task unrun.
            ///
            /// # Errors
            ///
            /// The task, if the pool is shut down, or has no worker and cannot start one.
            pub async fn execute_async(
                &self,
                task: impl FnOnce() + Send + 'static,
            ) -> Result<(), $crate::Rejected> {
                self.pool.execute_async(task).await
            }

            /// Like [`execute_async`](Self::execute_async), with a handle to the result.
            ///
            /// ```
            /// # futures_executor::block_on(async {
            /// # let pool = corepool_std::executors::fixed(2)?;
            /// let answer = pool.submit_async(|| 6 * 7).await?;
            /// assert_eq!(answer.await?, 42);
            /// # Ok::<(), Box<dyn std::error::Error>>(())
            /// # }).unwrap();
            /// ```
            ///
            /// # Errors
            ///
            /// As for [`execute_async`](Self::execute_async).
            pub async fn submit_async<T: Send + 'static>(
                &self,
                task: impl FnOnce() -> T + Send + 'static,
            ) -> Result<$crate::TaskHandle<T>, $crate::SubmitError<T>> {
                self.pool.submit_async(task).await
            }

            /// A future that is ready once the pool has terminated. It starts no shutdown, and
            /// may outlive the pool.
            pub fn terminated(&self) -> impl Future<Output = ()> + Send + use<> {
                self.pool.terminated()
            }

            $crate::service::bulk_calls!(pub);

            /// A cloneable handle that can only submit, and does not keep the pool running.
            pub fn handle(&self) -> $crate::PoolHandle {
                self.pool.handle()
            }

            /// Refuses new tasks, and lets the queued ones finish. It does not wait.
            pub fn shutdown(&self) {
                self.pool.shutdown();
            }

            /// Refuses new tasks, raises the cancellation flag of every running one, and returns
            /// those that have not started. Run them, or drop them to cancel. It does not wait.
            #[doc(alias = "shutdownNow")]
            pub fn shutdown_now(&self) -> Vec<$crate::Job> {
                self.pool.shutdown_now()
            }

            /// Waits at most `timeout` for the pool to terminate, and says whether it has.
            ///
            /// It starts no shutdown. On one of the pool's own threads it returns false at once.
            #[doc(alias = "awaitTermination")]
            pub fn await_termination(&self, timeout: std::time::Duration) -> bool {
                self.pool.await_termination(timeout)
            }

            /// Waits at most `timeout` until no task is ready or running, and says whether that
            /// came about. Tasks that tasks submit count too. The pool keeps running.
            ///
            /// On one of the pool's own threads it returns false at once.
            #[doc(alias = "awaitQuiescence")]
            pub fn await_idle(&self, timeout: std::time::Duration) -> bool {
                self.pool.await_idle(timeout)
            }

            /// Whether the pool refuses new tasks.
            #[doc(alias = "isShutdown")]
            pub fn is_shutdown(&self) -> bool {
                self.pool.is_shutdown()
            }

            /// Whether the pool has shut down and its last worker has left.
            #[doc(alias = "isTerminated")]
            pub fn is_terminated(&self) -> bool {
                self.pool.is_terminated()
            }

            /// The pool's counters.
            pub fn stats(&self) -> $crate::Stats {
                self.pool.stats()
            }

            /// A way to submit tasks so that those with equal keys run one at a time, in order. At most
            /// `limit` of them wait, whatever the capacity of the pool's own queue.
            ///
            /// # Errors
            ///
            /// If `limit` is zero.
            pub fn keyed<K: std::hash::Hash + Eq + Send + 'static>(
                &self,
                limit: usize,
            ) -> Result<$crate::Keyed<K>, $crate::BuildError> {
                self.pool.keyed(limit)
            }

            /// What each of the pool's threads is doing, and for at least how long. It prints as a
            /// table. It needs no setting, and stops no thread.
            #[doc(alias = "jstack")]
            pub fn dump(&self) -> $crate::Dump {
                self.pool.dump()
            }

            /// Ends the pool within a time limit, and reports what became of its tasks.
            ///
            /// It shuts down as a drop does, and waits at most `grace`. It then cancels the unstarted
            /// tasks and asks the running ones to stop. They get another `grace`, but at least 0.1 s
            /// and at most 1 s. Threads that are still in a task are left to end by themselves.
            ///
            /// On one of the pool's own threads it neither waits nor cancels tasks.
            pub fn close(self, grace: std::time::Duration) -> $crate::CloseReport {
                self.pool.close(grace)
            }

            /// Shuts the pool down and lets go of it without waiting, for when a task is stuck.
            /// The queue is still run, and the threads end by themselves.
            pub fn detach(self) {
                self.pool.detach();
            }
        }

        $crate::service::impl_service!($name, |self| self.pool);

        impl std::fmt::Debug for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                self.pool.describe(stringify!($name), f)
            }
        }
    };
}

pub(crate) use every_pool;
