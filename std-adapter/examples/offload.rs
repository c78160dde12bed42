//! A tokio program that hands CPU work to a bounded pool. Requests that time out stop using it.
//!
//! Run it with `cargo run --release --example offload`.

use std::error::Error;
use std::time::Duration;

use corepool_std::{BuildError, PoolHandle, Queue, ThreadPoolExecutor};
use tokio::runtime::Builder;
use tokio::task::JoinSet;

type Result<T> = std::result::Result<T, Box<dyn Error + Send + Sync>>;

/// How many primes are below `limit`, or `None` if the task was cancelled first.
fn count_primes(limit: u64) -> Option<usize> {
    let is_prime = |n: u64| (2..=n.isqrt()).all(|divisor| !n.is_multiple_of(divisor));
    (2..limit).try_fold(0, |count, n| {
        (!corepool_std::is_cancelled()).then(|| count + usize::from(is_prime(n)))
    })
}

/// A timeout drops the inner future, which frees the pool at whichever stage the work is: waiting
/// for room, it is never submitted; queued, it never starts; running, it sees its flag.
async fn request(pool: PoolHandle, limit: u64, patience: Duration) -> Result<usize> {
    let answer = async {
        let task = pool.submit_async(move || count_primes(limit)).await?;
        task.cancel_on_drop().await?.ok_or_else(|| "the pool was stopped".into())
    };
    tokio::time::timeout(patience, answer).await?
}

fn bounded_pool() -> std::result::Result<ThreadPoolExecutor, BuildError> {
    ThreadPoolExecutor::builder().core_threads(2).queue(Queue::Array(2)).thread_name("cpu").build()
}

fn main() -> Result<()> {
    let pool = bounded_pool()?;
    Builder::new_current_thread().enable_time().build()?.block_on(async {
        let mut requests = JoinSet::new();
        for limit in (2..=12).map(|digits| 10_u64.pow(digits)) {
            let answer = request(pool.handle(), limit, Duration::from_secs(1));
            requests.spawn(async move { (limit, answer.await) });
        }
        while let Some(finished) = requests.join_next().await {
            match finished? {
                (limit, Ok(primes)) => println!("{primes} primes below {limit}"),
                (limit, Err(error)) => println!("no answer for {limit}: {error}"),
            }
        }
        pool.shutdown();
        pool.terminated().await;
        println!("{}", pool.stats());
        Ok(())
    })
}

#[cfg(test)]
#[path = "../tests/support/mod.rs"]
mod support;

#[test]
fn requests_that_time_out_leave_the_pool_to_the_others() {
    let _watchdog = support::watchdog();
    let pool = bounded_pool().unwrap();
    Builder::new_current_thread().enable_time().build().unwrap().block_on(async {
        let endless = || request(pool.handle(), u64::MAX, Duration::from_millis(50));
        let outcomes = (0..10).map(|_| endless()).collect::<JoinSet<_>>().join_all().await;
        for outcome in outcomes {
            assert!(outcome.unwrap_err().is::<tokio::time::error::Elapsed>());
        }
        assert_eq!(request(pool.handle(), 1000, support::LONG).await.unwrap(), 168);
    });
    assert!(pool.await_idle(support::LONG));
}
