//! Other work that keeps every CPU busy while a contestant plays.

use std::io::{self, Read, Write};
use std::process::{Child, Command, Stdio};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Barrier};
use std::thread::{self, JoinHandle};
use std::{env, fmt};

use crate::Result;
use crate::tasks::Work;

/// Where the busy threads are. There is one on each CPU, and it never sleeps.
#[derive(Clone, Copy)]
pub enum Neighbours {
    Threads,
    Process,
}

impl fmt::Display for Neighbours {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Threads => "busy threads",
            Self::Process => "busy process",
        })
    }
}

/// Neighbours that run until this is dropped.
pub(super) enum Running {
    Threads { stop: Arc<AtomicBool>, threads: Vec<JoinHandle<()>> },
    Process(Child),
}

impl Neighbours {
    /// Returns once all of them run.
    pub(super) fn start(self) -> Result<Running> {
        match self {
            Self::Threads => start_threads(),
            Self::Process => start_process(),
        }
    }
}

fn start_threads() -> Result<Running> {
    let cores = core_affinity::get_core_ids().ok_or("cannot list the CPUs")?;
    let stop = Arc::new(AtomicBool::new(false));
    let started = Arc::new(Barrier::new(cores.len() + 1));
    let threads = cores.into_iter().map(|core| {
        let (stop, started) = (Arc::clone(&stop), Arc::clone(&started));
        thread::spawn(move || {
            // Where pinning is refused, the system still spreads the threads over the CPUs.
            core_affinity::set_for_current(core);
            started.wait();
            // Relaxed: the flag publishes nothing.
            while !stop.load(Relaxed) {
                Work { steps: 1_000 }.run();
            }
        })
    });
    let threads = threads.collect();
    started.wait();
    Ok(Running::Threads { stop, threads })
}

fn start_process() -> Result<Running> {
    let mut child = Command::new(env::current_exe()?)
        .args(["--bench", "--neighbour"])
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()?;
    let mut started = child.stdout.take().expect("stdout is piped");
    let running = Running::Process(child);
    started.read_exact(&mut [0])?;
    Ok(running)
}

/// The whole of the busy process. It ends when its input is closed, so it cannot outlive its parent.
pub fn be_the_busy_process() -> Result<()> {
    let _running = start_threads()?;
    writeln!(io::stdout())?;
    io::copy(&mut io::stdin(), &mut io::sink())?;
    Ok(())
}

impl Drop for Running {
    fn drop(&mut self) {
        match self {
            Self::Threads { stop, threads } => {
                stop.store(true, Relaxed);
                threads.drain(..).for_each(|thread| thread.join().expect("it only computes"));
            }
            // `wait` first closes the child's input.
            Self::Process(child) => assert!(child.wait().is_ok_and(|status| status.success())),
        }
    }
}
