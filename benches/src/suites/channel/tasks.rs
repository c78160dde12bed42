//! Channels under tokio: between tasks, and between a task and a thread.

use std::thread;

use corepool_std::channel;
use crossfire::mpmc;
use tokio::runtime;
use tokio::sync::mpsc;

use super::CAPACITY;
use crate::harness::{Round, Row, Target};
use crate::tasks::part;

#[derive(Clone, Copy)]
struct Shape {
    workers: usize,
    producers: u64,
}

/// Starts `$work` as a task or as a thread, and gives a closure that waits for its result.
macro_rules! start {
    (task, $runtime:ident, $work:expr) => {{
        let task = $runtime.spawn(async move { $work });
        || $runtime.block_on(task).unwrap()
    }};
    (thread, $runtime:ident, $work:expr) => {{
        let thread = thread::spawn(move || $work);
        || thread.join().unwrap()
    }};
}

/// A contestant with one consumer. Each side is a `task` or a `thread`, with the call that it makes.
macro_rules! pass {
    (
        $shape:ident, $open:expr,
        $from:ident |$sender:ident, $item:ident| $send:expr,
        $to:ident |$receiver:ident| $recv:expr
    ) => {
        move |round: &mut Round| {
            let runtime = &runtime::Builder::new_multi_thread()
                .worker_threads($shape.workers)
                .build()
                .unwrap();
            round.run(|items| {
                #[allow(unused_mut, reason = "only tokio's receiver needs it")]
                let (sender, mut $receiver) = $open;
                let consumer = start!($to, runtime, {
                    let mut sum = 0;
                    for _ in 0..items {
                        let value: u64 = $recv.unwrap();
                        sum += value;
                    }
                    sum
                });
                let producers = Vec::from_iter((0..$shape.producers).map(|index| {
                    let ($sender, values) = (sender.clone(), part(items, index, $shape.producers));
                    start!($from, runtime, {
                        for $item in values {
                            assert!($send.is_ok());
                        }
                    })
                }));
                producers.into_iter().for_each(|join| join());
                consumer()
            });
        }
    };
}

pub fn rows(workers: usize) -> Vec<Row> {
    crossfire::detect_backoff_cfg();
    let shape = |producers| Shape { workers, producers };
    vec![
        task_to_task(shape(1), CAPACITY),
        task_to_task(shape(4), CAPACITY),
        task_to_task(shape(1000), CAPACITY),
        task_to_task(shape(1), 1),
        unbounded(shape(1)),
        thread_to_task(shape(1), CAPACITY),
        thread_to_task(shape(1), 16),
        task_to_thread(shape(1), CAPACITY),
        task_to_thread(shape(1), 16),
    ]
}

fn row(name: String) -> Row {
    Row::new(name).target(Target::times(2.0, "tokio")).target(Target::times_best(1.0))
}

#[rustfmt::skip]
fn task_to_task(shape: Shape, size: usize) -> Row {
    row(format!("task to task {}x1, capacity {size}", shape.producers))
        .ours("", pass! { shape, channel::bounded(size),
            task |s, v| s.send_async(v).await, task |r| r.recv_async().await
        })
        .peer("tokio", pass! { shape, mpsc::channel(size),
            task |s, v| s.send(v).await, task |r| r.recv().await
        })
        .peer("flume", pass! { shape, flume::bounded(size),
            task |s, v| s.send_async(v).await, task |r| r.recv_async().await
        })
        .peer("kanal", pass! { shape, kanal::bounded_async(size),
            task |s, v| s.send(v).await, task |r| r.recv().await
        })
        .peer("crossfire", pass! { shape, mpmc::bounded_async(size),
            task |s, v| s.send(v).await, task |r| r.recv().await
        })
        .peer("async-channel", pass! { shape, async_channel::bounded(size),
            task |s, v| s.send(v).await, task |r| r.recv().await
        })
}

#[rustfmt::skip]
fn unbounded(shape: Shape) -> Row {
    row(format!("task to task {}x1, unbounded", shape.producers))
        .ours("", pass! { shape, channel::unbounded(),
            task |s, v| s.send(v), task |r| r.recv_async().await
        })
        .peer("tokio", pass! { shape, mpsc::unbounded_channel(),
            task |s, v| s.send(v), task |r| r.recv().await
        })
        .peer("flume", pass! { shape, flume::unbounded(),
            task |s, v| s.send(v), task |r| r.recv_async().await
        })
        .peer("kanal", pass! { shape, kanal::unbounded_async(),
            task |s, v| s.try_send(v), task |r| r.recv().await
        })
        .peer("crossfire", pass! { shape, mpmc::unbounded_async(),
            task |s, v| s.send(v), task |r| r.recv().await
        })
        .peer("async-channel", pass! { shape, async_channel::unbounded(),
            task |s, v| s.try_send(v), task |r| r.recv().await
        })
}

#[rustfmt::skip]
fn thread_to_task(shape: Shape, size: usize) -> Row {
    row(format!("thread to task, capacity {size}"))
        .ours("", pass! { shape, channel::bounded(size),
            thread |s, v| s.send(v), task |r| r.recv_async().await
        })
        .peer("tokio", pass! { shape, mpsc::channel(size),
            thread |s, v| s.blocking_send(v), task |r| r.recv().await
        })
        .peer("flume", pass! { shape, flume::bounded(size),
            thread |s, v| s.send(v), task |r| r.recv_async().await
        })
        .peer("kanal", pass! { shape, kanal::bounded(size),
            thread |s, v| s.send(v), task |r| r.as_async().recv().await
        })
        .peer("crossfire", pass! { shape, mpmc::bounded_blocking_async(size),
            thread |s, v| s.send(v), task |r| r.recv().await
        })
        .peer("async-channel", pass! { shape, async_channel::bounded(size),
            thread |s, v| s.send_blocking(v), task |r| r.recv().await
        })
}

#[rustfmt::skip]
fn task_to_thread(shape: Shape, size: usize) -> Row {
    row(format!("task to thread, capacity {size}"))
        .ours("", pass! { shape, channel::bounded(size),
            task |s, v| s.send_async(v).await, thread |r| r.recv()
        })
        .peer("tokio", pass! { shape, mpsc::channel(size),
            task |s, v| s.send(v).await, thread |r| r.blocking_recv()
        })
        .peer("flume", pass! { shape, flume::bounded(size),
            task |s, v| s.send_async(v).await, thread |r| r.recv()
        })
        .peer("kanal", pass! { shape, kanal::bounded(size),
            task |s, v| s.as_async().send(v).await, thread |r| r.recv()
        })
        .peer("crossfire", pass! { shape, mpmc::bounded_async_blocking(size),
            task |s, v| s.send(v).await, thread |r| r.recv()
        })
        .peer("async-channel", pass! { shape, async_channel::bounded(size),
            task |s, v| s.send(v).await, thread |r| r.recv_blocking()
        })
}
