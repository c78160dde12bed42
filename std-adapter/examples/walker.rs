//! Adds up a directory tree. Each directory is a task that spawns tasks, and the scope knows when
//! the last has ended.
//!
//! Run it with `cargo run --release --example walker -- DIRECTORY`.

use std::error::Error;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::{env, fs};

use corepool_std::{Scope, ThreadPoolExecutor};

#[derive(Debug, Default)]
struct Totals {
    directories: AtomicU64,
    files: AtomicU64,
    bytes: AtomicU64,
    errors: AtomicU64,
}

impl Totals {
    fn of(root: &Path, pool: &ThreadPoolExecutor) -> Self {
        let totals = Self::default();
        pool.scope(|s| totals.visit(s, root));
        totals
    }

    fn visit<'s>(&'s self, s: &'s Scope<'s, '_>, directory: &Path) {
        let entries = match fs::read_dir(directory) {
            Ok(entries) => entries,
            Err(error) => return self.complain(directory, &error),
        };
        self.directories.fetch_add(1, Relaxed);
        for entry in entries {
            if let Err(error) = entry.map_err(Box::from).and_then(|entry| self.add(s, &entry)) {
                self.complain(directory, &*error);
            }
        }
    }

    fn add<'s>(&'s self, s: &'s Scope<'s, '_>, entry: &fs::DirEntry) -> Result<(), Box<dyn Error>> {
        // This follows no symbolic link, so there are no cycles.
        let metadata = entry.metadata()?;
        if metadata.is_dir() {
            let directory = entry.path();
            s.execute(move || self.visit(s, &directory))?;
        } else {
            self.files.fetch_add(1, Relaxed);
            self.bytes.fetch_add(metadata.len(), Relaxed);
        }
        Ok(())
    }

    fn complain(&self, directory: &Path, error: &dyn Error) {
        self.errors.fetch_add(1, Relaxed);
        eprintln!("in {}: {error}", directory.display());
    }

    fn into_counts(self) -> [u64; 4] {
        [self.directories, self.files, self.bytes, self.errors].map(AtomicU64::into_inner)
    }
}

fn main() -> Result<ExitCode, Box<dyn Error>> {
    let root = env::args_os().nth(1).map_or_else(|| PathBuf::from("."), PathBuf::from);
    let pool = ThreadPoolExecutor::builder().build()?;
    let [directories, files, bytes, errors] = Totals::of(&root, &pool).into_counts();
    println!("{directories} directories, {files} files, {bytes} bytes");
    Ok(if errors == 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

#[cfg(test)]
#[path = "../tests/support/mod.rs"]
mod support;

#[test]
fn every_file_is_counted_once() {
    let _watchdog = support::watchdog();
    let root = env::temp_dir().join(format!("corepool-walker-{}", std::process::id()));
    for leaf in (0..27).map(|n| root.join(format!("{}/{}/{}", n / 9, n / 3 % 3, n % 3))) {
        fs::create_dir_all(&leaf).unwrap();
        fs::write(leaf.join("file"), "12345").unwrap();
    }
    let pool = corepool_std::executors::fixed(4).unwrap();
    let counts = Totals::of(&root, &pool).into_counts();
    fs::remove_dir_all(&root).unwrap();
    assert_eq!(counts, [1 + 3 + 9 + 27, 27, 27 * 5, 0]);
    assert_eq!(Totals::of(&root, &pool).into_counts(), [0, 0, 0, 1]);
}

#[test]
fn a_chain_of_a_million_tasks_does_not_grow_the_stack() {
    const LINKS: u64 = 1_000_000;
    fn link<'s>(s: &'s Scope<'s, '_>, links: &'s AtomicU64) {
        if links.fetch_add(1, Relaxed) + 1 < LINKS {
            s.execute(move || link(s, links)).unwrap();
        }
    }
    let _watchdog = support::watchdog();
    let pool = ThreadPoolExecutor::builder().core_threads(1).stack_size(128 << 10).build().unwrap();
    let links = AtomicU64::new(0);
    pool.scope(|s| link(s, &links));
    assert_eq!(links.into_inner(), LINKS);
}
