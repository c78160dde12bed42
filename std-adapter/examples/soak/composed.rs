//! Loads in which tasks depend on each other: nested waits, stages and channels.

use std::thread;
use std::time::Duration;

use corepool_std::channel::{self, PipelineStage, Receiver, Sender};
use corepool_std::{PoolHandle, Queue, ThreadPoolExecutor, promise, when_all};

use crate::ledger::Ticket;
use crate::pools::{SUBMITTERS, builder, in_batches};
use crate::{THREADS, Workload, in_parallel};

/// Short, so that timeouts race with wake-ups.
const BRIEF: Duration = Duration::from_micros(50);

/// Too few threads for all the tasks that wait, so that they must lend their places.
fn small_pool() -> ThreadPoolExecutor {
    builder(Queue::Linked).core_threads(2).build().unwrap()
}

/// Runs each ticket at a leaf of a tree of tasks that join each other, and returns how many ran.
fn join_subtasks(pool: &PoolHandle, mut tickets: Vec<Ticket>) -> usize {
    if tickets.len() <= 4 {
        return tickets.into_iter().map(|ticket| ticket.promised().run()).map(|_| 1).sum();
    }
    let (half, handle) = (tickets.split_off(tickets.len() / 2), pool.clone());
    let subtask = pool.submit(move || join_subtasks(&handle, half)).unwrap();
    join_subtasks(pool, tickets) + subtask.join().unwrap()
}

fn nested_waits() -> Workload {
    let pool = small_pool();
    Workload::new("nested waits", 20_000, move |tickets| {
        in_parallel(SUBMITTERS, tickets, |share| {
            in_batches(share, |batch| {
                let count = batch.len();
                assert_eq!(join_subtasks(&pool.handle(), batch), count);
            });
        });
    })
}

/// Passes each ticket through a few stages, the last of which runs it.
fn chain_stages(pool: &ThreadPoolExecutor, batch: Vec<Ticket>) {
    let numbers = Vec::from_iter(batch.iter().map(Ticket::number));
    let chain = |ticket: Ticket| {
        let (promise, promised) = promise();
        let handle = pool.handle();
        let ready = match ticket.number() % 3 {
            0 => promised,
            1 => promised.then(pool, move |it| handle.submit(|| it).unwrap()).flatten(),
            _ => promised.zip(pool.submit(|| ()).unwrap()).then(pool, |(it, ())| it),
        };
        pool.execute(|| assert!(promise.set(ticket.promised()))).unwrap();
        ready.on_complete(pool, |ticket| ticket.unwrap().run())
    };
    assert_eq!(when_all(batch.into_iter().map(chain)).join().unwrap(), numbers);
}

fn stages() -> Workload {
    let pool = builder(Queue::Linked).build().unwrap();
    Workload::new("stages", 20_000, move |tickets| {
        in_parallel(SUBMITTERS, tickets, |share| in_batches(share, |it| chain_stages(&pool, it)));
    })
}

fn send(sender: &Sender<Ticket>, ticket: Ticket) {
    let refused = match fastrand::u8(..4) {
        0 => sender.try_send(ticket).err().map(|full| full.into_inner()),
        1 => sender.send_timeout(ticket, BRIEF).err().map(|late| late.into_inner()),
        2 => return futures_executor::block_on(sender.send_async(ticket)).unwrap(),
        _ => Some(ticket),
    };
    refused.into_iter().for_each(|ticket| sender.send(ticket).unwrap());
}

/// Runs what comes from either channel, until both have ended.
fn receive([first, second]: &[Receiver<Ticket>; 2]) {
    loop {
        let received = match fastrand::u8(..4) {
            0 => first
                .recv_timeout(BRIEF)
                .map(Some)
                .or_else(|it| it.is_timeout().then_some(None).ok_or(())),
            _ => channel::select! {
                recv(first) -> ticket => ticket.map(Some).map_err(drop),
                recv(second) -> ticket => ticket.map(Some).map_err(drop),
            },
        };
        let Ok(ticket) = received else { break };
        ticket.map(Ticket::run);
    }
    while let Ok(ticket) = futures_executor::block_on(first.recv_async()).or_else(|_| second.recv())
    {
        ticket.run();
    }
}

/// Two channels of random kinds, with many threads at each end.
fn channels(tickets: Vec<Ticket>) {
    let any_channel = || match fastrand::choice([Some(0), Some(1), Some(100), None]).unwrap() {
        Some(capacity) => channel::bounded(capacity),
        None => channel::unbounded(),
    };
    let ((first, from_first), (second, from_second)) = (any_channel(), any_channel());
    let receivers = &[from_first, from_second];
    thread::scope(|scope| {
        for _ in 0..THREADS / 4 {
            scope.spawn(|| receive(receivers));
        }
        in_parallel(THREADS / 4, tickets, move |share| {
            for ticket in share {
                send(if fastrand::bool() { &first } else { &second }, ticket.promised());
            }
        });
    });
}

fn pipeline() -> Workload {
    let pool = small_pool();
    Workload::new("pipeline", 20_000, move |tickets| {
        let numbers = Vec::from_iter(tickets.iter().map(Ticket::number));
        let (sender, input) = channel::bounded(8);
        let promised = PipelineStage::ordered(&pool, 16).map(input, Ticket::promised);
        let output = PipelineStage::ordered(&pool, 3).map(promised, |ticket| ticket.unwrap().run());
        thread::spawn(move || assert!(sender.send_all(tickets).is_ok()));
        assert!(output.iter().map(Result::unwrap).eq(numbers), "a pipeline lost its order");
    })
}

/// Each of these needs the OS to give it threads.
pub fn workloads() -> Vec<Workload> {
    vec![nested_waits(), stages(), Workload::new("channels", 10_000, channels), pipeline()]
}
