//! Prints the SHA-256 of every regular file under a directory, as `sha256sum` would.
//!
//! ```sh
//! cargo run --release -p corepool-std --example checksum -- DIR
//! ```

use std::error::Error;
use std::fs::File;
use std::io::{self, BufRead, BufReader, BufWriter, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use corepool_std::{Queue, Rejection, ThreadPoolExecutor};
use indicatif::{ProgressBar, ProgressFinish};
use sha2::{Digest, Sha256};
use walkdir::WalkDir;

fn main() -> ExitCode {
    let arguments: Vec<_> = std::env::args_os().skip(1).collect();
    let [directory] = &arguments[..] else {
        eprintln!("usage: checksum DIR");
        return ExitCode::from(2);
    };
    match checksum_tree(Path::new(directory)) {
        Ok(0) => return ExitCode::SUCCESS,
        Ok(failures) => eprintln!("checksum: {failures} could not be read"),
        // Each file's own error has been printed, so an I/O error here comes from the output.
        Err(error) => match error.downcast_ref::<io::Error>().map(io::Error::kind) {
            // The reader has all that it wants, as `head` has.
            Some(io::ErrorKind::BrokenPipe) => return ExitCode::SUCCESS,
            Some(_) => eprintln!("checksum: cannot write the output: {error}"),
            None => eprintln!("checksum: {error}"),
        },
    }
    ExitCode::FAILURE
}

/// Prints a line for each file, and returns how many files and folders could not be read.
fn checksum_tree(directory: &Path) -> Result<usize, Box<dyn Error>> {
    // With a bounded queue and `Block`, the walk never runs far ahead of the hashing.
    let pool = ThreadPoolExecutor::builder()
        .queue(Queue::Array(256))
        .rejection(Rejection::Block)
        .thread_name("checksum")
        .build()?;
    let (files, mut failures) = list_files(directory);
    let progress = ProgressBar::new(files.len() as u64).with_finish(ProgressFinish::AndClear);

    let mut digests = Vec::with_capacity(files.len());
    for file in &files {
        let (file, progress) = (file.clone(), progress.clone());
        digests.push(pool.submit(move || {
            let digest = sha256(&file);
            progress.inc(1);
            digest
        })?);
    }
    pool.shutdown();
    pool.await_termination(std::time::Duration::MAX);
    drop(progress);

    let mut output = BufWriter::new(io::stdout().lock());
    for (file, digest) in files.iter().zip(digests) {
        match digest.join()? {
            Ok(digest) => write_line(&mut output, &digest, file)?,
            Err(error) => {
                eprintln!("checksum: {}: {error}", file.display());
                failures += 1;
            }
        }
    }
    output.flush()?;
    eprintln!("pool: {}", pool.stats());
    Ok(failures)
}

/// The regular files, sorted by the bytes of their paths, and the count of unreadable folders.
fn list_files(directory: &Path) -> (Vec<PathBuf>, usize) {
    let (mut files, mut failures) = (Vec::new(), 0);
    for entry in WalkDir::new(directory) {
        match entry {
            Ok(entry) if entry.file_type().is_file() => files.push(entry.into_path()),
            // A link is followed if it is the argument, and not if the walk finds it.
            Ok(entry) if entry.depth() == 0 && entry.path().is_file() => {
                files.push(entry.into_path())
            }
            Ok(_) => {}
            Err(error) => {
                eprintln!("checksum: {error}");
                failures += 1;
            }
        }
    }
    files.sort_unstable_by(|a, b| a.as_os_str().cmp(b.as_os_str()));
    (files, failures)
}

fn sha256(file: &Path) -> io::Result<[u8; 32]> {
    let mut reader = BufReader::with_capacity(64 << 10, File::open(file)?);
    let mut hasher = Sha256::new();
    loop {
        let chunk = reader.fill_buf()?;
        if chunk.is_empty() {
            return Ok(hasher.finalize().into());
        }
        hasher.update(chunk);
        let length = chunk.len();
        reader.consume(length);
    }
}

/// `sha256sum` escapes three characters in a name, and then starts the line with a backslash.
fn write_line(output: &mut impl Write, digest: &[u8; 32], file: &Path) -> io::Result<()> {
    let name = file.as_os_str().as_encoded_bytes();
    let mut escaped = Vec::with_capacity(name.len());
    for &byte in name {
        match byte {
            b'\\' | b'\n' | b'\r' => escaped.extend(byte.escape_ascii()),
            _ => escaped.push(byte),
        }
    }
    if escaped != name {
        output.write_all(b"\\")?;
    }
    digest.iter().try_for_each(|byte| write!(output, "{byte:02x}"))?;
    output.write_all(b"  ")?;
    output.write_all(&escaped)?;
    writeln!(output)
}
