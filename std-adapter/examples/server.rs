//! A TCP server that sheds load, reports its statistics, and drains when it stops.
//!
//! A request is a line with a number of milliseconds to work for. Its one reply is `done`, `busy` or
//! `bad request`. Run it with `cargo run --example server`: it listens on loopback, and sends itself
//! more requests than it can take.

use std::error::Error;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{Ipv4Addr, SocketAddr, TcpListener, TcpStream};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::thread;
use std::time::Duration;

use corepool_std::{PoolHandle, Queue, Rejection, Stats, ThreadPoolExecutor, executors};

type Result<T> = std::result::Result<T, Box<dyn Error + Send + Sync>>;
type Handler = Arc<dyn Fn(&str) -> &'static str + Send + Sync>;

const WORKERS: usize = 2;
const BACKLOG: usize = 4;
const LONGEST_REQUEST: u64 = 64;
const READ_TIMEOUT: Duration = Duration::from_secs(5);
const REPORT_PERIOD: Duration = Duration::from_millis(50);

/// Answers when it is dropped. A closure is dropped exactly once, so each request is answered exactly
/// once, whether its task runs, panics or is refused.
struct Reply {
    client: TcpStream,
    text: &'static str,
}

impl Reply {
    fn answer(mut self, work: impl FnOnce() -> &'static str) {
        self.text = "failed";
        self.text = work();
    }
}

impl Drop for Reply {
    fn drop(&mut self) {
        // A client that has hung up needs no reply.
        let _ = writeln!(self.client, "{}", self.text);
    }
}

/// Reads the whole request first, since closing a socket with unread data could lose the reply.
fn receive(client: TcpStream, workers: &PoolHandle, handler: Handler) -> io::Result<()> {
    client.set_nonblocking(false)?;
    client.set_read_timeout(Some(READ_TIMEOUT))?;
    let mut request = Vec::new();
    if BufReader::new((&client).take(LONGEST_REQUEST)).read_until(b'\n', &mut request)? > 0 {
        let reply = Reply { client, text: "busy" };
        let task = move || reply.answer(|| handler(String::from_utf8_lossy(&request).trim()));
        // Dropping a refused task is what sheds the load.
        drop(workers.execute(task));
    }
    Ok(())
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
    fn run(&self, handler: Handler, report: impl Fn(Stats) + Send + 'static) -> Result<Stats> {
        let builder = || ThreadPoolExecutor::builder().queue(Queue::Array(BACKLOG));
        let workers = builder().core_threads(WORKERS).thread_name("worker").build()?;
        let readers = builder().max_threads(32).rejection(Rejection::Block).build()?;
        let (timer, watched) = (executors::single_scheduled()?, workers.handle());
        timer.schedule_at_fixed_rate(REPORT_PERIOD, REPORT_PERIOD, move || {
            report(watched.stats())
        })?;

        for client in self.listener.incoming() {
            let client = match client {
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => break,
                Err(error) if error.kind() == io::ErrorKind::ConnectionAborted => continue,
                other => other?,
            };
            let (workers, handler) = (workers.handle(), Arc::clone(&handler));
            readers.execute(move || {
                if let Err(error) = receive(client, &workers, handler) {
                    eprintln!("no request came: {error}");
                }
            })?;
            if self.is_stopping.load(SeqCst) {
                self.listener.set_nonblocking(true)?;
            }
        }

        // The readers feed the workers, so they finish first.
        drop(readers);
        workers.shutdown();
        workers.await_termination(Duration::MAX);
        Ok(workers.stats())
    }

    fn stop(&self) -> io::Result<()> {
        self.is_stopping.store(true, SeqCst);
        // Wakes the call to `accept`.
        TcpStream::connect(self.listener.local_addr()?).map(drop)
    }
}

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
        let serving = s.spawn(|| server.run(Arc::new(work), |stats| println!("{stats}")));
        let clients: io::Result<Vec<_>> = (0..10).map(|_| send(address, "60")).collect();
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
        let serving = s.spawn(|| server.run(handler, move |stats| reporter.send(stats).unwrap()));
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
    server.run(Arc::new(handler), drop).unwrap();
    let replies = clients.map(|client| io::read_to_string(client).unwrap());
    assert_eq!(replies, ["bad request\n", "failed\n"]);
}
