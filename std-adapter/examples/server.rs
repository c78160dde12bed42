//! A TCP server that sheds load, gives each request a deadline, shows what is stuck, and drains when
//! it stops.
//!
//! A request is a line with a number of milliseconds to work for. Its one reply is `done`, `busy`,
//! `timed out`, `failed` or `bad request`. Run it with `cargo run --example server`: it listens on
//! loopback, and sends itself a slow request and then more than it can take.

use std::error::Error;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{Ipv4Addr, SocketAddr, TcpListener, TcpStream};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::thread;
use std::time::Duration;

use corepool_std::{
    Dump, PoolHandle, Queue, Rejection, SchedulingHandle, Stats, ThreadPoolExecutor, executors,
};

type Result<T> = std::result::Result<T, Box<dyn Error + Send + Sync>>;
type Handler = Arc<dyn Fn(&str) -> &'static str + Send + Sync>;

const WORKERS: usize = 2;
const BACKLOG: usize = 4;
const LONGEST_REQUEST: u64 = 64;
const READ_TIMEOUT: Duration = Duration::from_secs(5);
const REPORT_PERIOD: Duration = Duration::from_millis(50);

/// What a reader needs to start a request.
#[derive(Clone)]
struct Pipeline {
    handler: Handler,
    deadline: Duration,
    workers: PoolHandle,
    timers: SchedulingHandle,
    writer: PoolHandle,
}

impl Pipeline {
    /// Reads the whole request first, since closing a socket with unread data could lose the reply.
    fn receive(self, mut client: TcpStream) -> io::Result<()> {
        client.set_nonblocking(false)?;
        client.set_read_timeout(Some(READ_TIMEOUT))?;
        let mut request = Vec::new();
        if BufReader::new((&client).take(LONGEST_REQUEST)).read_until(b'\n', &mut request)? == 0 {
            return Ok(());
        }
        let task = move || (self.handler)(String::from_utf8_lossy(&request).trim());
        let Ok(answer) = self.workers.submit(task) else {
            return writeln!(client, "busy");
        };
        // No thread waits for the answer. A client that has hung up needs no reply.
        answer.timeout(&self.timers, self.deadline).on_complete(&self.writer, move |answer| {
            let text = answer
                .unwrap_or_else(|why| if why.is_timed_out() { "timed out" } else { "failed" });
            writeln!(client, "{text}")
        });
        Ok(())
    }
}

struct Server {
    listener: TcpListener,
    is_stopping: AtomicBool,
}

impl Server {
    fn bind() -> io::Result<Self> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
        Ok(Self { listener, is_stopping: AtomicBool::new(false) })
    }

    /// Serves until `stop`, answers everyone who had connected by then, and returns the last counts.
    fn run(
        &self,
        handler: Handler,
        deadline: Duration,
        report: impl Fn(Dump) + Send + 'static,
    ) -> Result<Stats> {
        let builder = || ThreadPoolExecutor::builder().queue(Queue::Array(BACKLOG));
        let workers = builder().core_threads(WORKERS).thread_name("worker").build()?;
        let readers = builder().max_threads(32).rejection(Rejection::Block).build()?;
        let (timer, writer) = (executors::single_scheduled()?, executors::single()?);
        let watched = workers.handle();
        timer
            .schedule_at_fixed_rate(REPORT_PERIOD, REPORT_PERIOD, move || report(watched.dump()))?;
        let timers = timer.scheduling_handle();
        let pipeline = Pipeline {
            handler,
            deadline,
            workers: workers.handle(),
            timers,
            writer: writer.handle(),
        };

        for client in self.listener.incoming() {
            let client = match client {
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => break,
                Err(error) if error.kind() == io::ErrorKind::ConnectionAborted => continue,
                other => other?,
            };
            let pipeline = pipeline.clone();
            readers.execute(move || {
                if let Err(error) = pipeline.receive(client) {
                    eprintln!("a connection failed: {error}");
                }
            })?;
            if self.is_stopping.load(SeqCst) {
                self.listener.set_nonblocking(true)?;
            }
        }

        // Each pool feeds the next, so they end in this order.
        drop(readers);
        let closed = workers.close(deadline);
        if !closed.left_running.is_empty() {
            eprintln!("some workers are stuck: {closed}");
        }
        drop((timer, writer));
        Ok(pipeline.workers.stats())
    }

    fn stop(&self) -> io::Result<()> {
        self.is_stopping.store(true, SeqCst);
        // Wakes the call to `accept`.
        TcpStream::connect(self.listener.local_addr()?).map(drop)
    }
}

/// It ignores cancellation, as a call into a blocking library would.
fn work(request: &str) -> &'static str {
    let Ok(milliseconds @ ..=10_000) = request.parse() else { return "bad request" };
    thread::sleep(Duration::from_millis(milliseconds));
    "done"
}

fn send(server: SocketAddr, request: &str) -> io::Result<TcpStream> {
    let mut connection = TcpStream::connect(server)?;
    connection.write_all(format!("{request}\n").as_bytes())?;
    Ok(connection)
}

fn main() -> Result<()> {
    let server = Server::bind()?;
    let address = server.listener.local_addr()?;
    println!("listening on {address}");
    thread::scope(|s| {
        const DEADLINE: Duration = Duration::from_millis(400);
        let report = |dump: Dump| {
            if dump.stats.longest_running > DEADLINE - REPORT_PERIOD {
                println!("{dump}");
            }
        };
        let server = &server;
        let serving = s.spawn(move || server.run(Arc::new(work), DEADLINE, report));
        let requests = ["450"].into_iter().chain(["60"; 9]);
        let clients: io::Result<Vec<_>> = requests.map(|request| send(address, request)).collect();
        server.stop()?;
        for (number, client) in clients?.into_iter().enumerate() {
            print!("request {number}: {}", io::read_to_string(client)?);
        }
        println!("stopped: {}", serving.join().expect("the server does not panic")?);
        Ok(())
    })
}

#[cfg(test)]
#[path = "../tests/support/mod.rs"]
mod support;

#[test]
fn every_request_gets_one_reply_through_overload_and_shutdown() {
    const REQUESTS: usize = 30;
    const SHED: usize = REQUESTS - WORKERS - BACKLOG;
    let _watchdog = support::watchdog();
    let (server, gate) = (Server::bind().unwrap(), support::Gate::default());
    let address = server.listener.local_addr().unwrap();
    let (reporter, reports) = std::sync::mpsc::channel();
    let held = gate.clone();
    let handler: Handler = Arc::new(move |request| (held.pass(), work(request)).1);
    thread::scope(|s| {
        let serving = s.spawn(|| {
            server.run(handler, support::LONG, move |dump| reporter.send(dump.stats).unwrap())
        });
        let clients: Vec<_> = (0..REQUESTS).map(|_| send(address, "0").unwrap()).collect();
        server.stop().unwrap();
        reports.iter().find(|stats| stats.rejected == SHED as u64).unwrap();
        gate.open();
        let replies: Vec<_> = clients.iter().map(|c| io::read_to_string(c).unwrap()).collect();
        let count = |text| replies.iter().filter(|reply| *reply == text).count();
        assert_eq!((count("done\n"), count("busy\n")), (REQUESTS - SHED, SHED));
        assert_eq!(serving.join().unwrap().unwrap().completed, (REQUESTS - SHED) as u64);
    });
}

#[test]
fn a_bad_request_and_a_panic_are_answered_too() {
    let _watchdog = support::watchdog();
    let server = Server::bind().unwrap();
    let address = server.listener.local_addr().unwrap();
    let clients = ["soon", "crash"].map(|request| send(address, request).unwrap());
    server.stop().unwrap();
    let handler = |request: &str| if request == "crash" { panic!("a bug") } else { work(request) };
    server.run(Arc::new(handler), support::LONG, drop).unwrap();
    let replies = clients.map(|client| io::read_to_string(client).unwrap());
    assert_eq!(replies, ["bad request\n", "failed\n"]);
}

#[test]
fn a_stuck_request_times_out_shows_in_the_dump_and_does_not_keep_the_server_up() {
    let _watchdog = support::watchdog();
    let (server, gate) = (Server::bind().unwrap(), support::Gate::default());
    let address = server.listener.local_addr().unwrap();
    let ((reporter, reports), held) = (std::sync::mpsc::channel(), gate.clone());
    let handler: Handler = Arc::new(move |_| (held.pass(), "done").1);
    let report = move |dump| reporter.send(dump).unwrap();
    thread::scope(|s| {
        s.spawn(|| server.run(handler, Duration::from_millis(20), report).unwrap());
        // A request can also time out before it starts.
        let is_stuck = |dump: Dump| dump.workers.iter().any(|worker| worker.task.is_some());
        while !is_stuck(reports.recv().unwrap()) {
            assert_eq!(io::read_to_string(send(address, "0").unwrap()).unwrap(), "timed out\n");
        }
        server.stop().unwrap();
    });
    gate.open();
}
