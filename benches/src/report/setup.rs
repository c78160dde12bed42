//! What the figures were measured on.

use std::path::Path;
use std::process::Command;
use std::{env, fmt, fs, thread};

use serde::{Deserialize, Serialize};
use sysinfo::{CpuRefreshKind, RefreshKind, System};

use crate::harness::Jvm;
use crate::options::Options;

const PEER_CRATES: [&str; 10] = [
    "chili",
    "crossbeam-channel",
    "crossfire",
    "flume",
    "kanal",
    "parking_lot",
    "rayon",
    "scheduled-thread-pool",
    "threadpool",
    "tokio",
];

#[derive(PartialEq, Serialize, Deserialize)]
pub struct Setup {
    machine: String,
    method: String,
    versions: Vec<String>,
}

impl Setup {
    pub(super) fn of_this_run(options: &Options) -> Self {
        let system =
            System::new_with_specifics(RefreshKind::nothing().with_cpu(CpuRefreshKind::nothing()));
        let processor = system.cpus().first().map_or("", |cpu| cpu.brand().trim());
        let cpus = thread::available_parallelism().map_or(1, usize::from);
        let Options { workers, rounds, round_length, .. } = options;
        let allocator =
            if cfg!(feature = "mimalloc") { "mimalloc" } else { "the system's allocator" };
        Self {
            machine: format!("{processor}, {cpus} CPUs, {} {}", env::consts::OS, env::consts::ARCH),
            method: format!(
                "{workers} workers; {allocator}; medians of {rounds} rounds of {round_length:?}"
            ),
            versions: compiler().into_iter().chain(Jvm::version()).chain(peer_crates()).collect(),
        }
    }

    pub(super) fn machine(&self) -> &str {
        &self.machine
    }
}

impl fmt::Display for Setup {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}; {}.\n{}.", self.machine, self.method, self.versions.join(", "))
    }
}

fn compiler() -> Option<String> {
    let output = Command::new("rustc").arg("--version").output().ok()?;
    Some(String::from_utf8(output.stdout).ok()?.split(" (").next()?.trim().to_owned())
}

fn peer_crates() -> impl Iterator<Item = String> {
    let lock = Path::new(env!("CARGO_MANIFEST_DIR")).with_file_name("Cargo.lock");
    let lock = fs::read_to_string(lock).unwrap_or_default();
    PEER_CRATES.into_iter().filter_map(move |name| {
        let (_, rest) = lock.split_once(&format!("name = \"{name}\"\nversion = \""))?;
        Some(format!("{name} {}", rest.split_once('"')?.0))
    })
}
