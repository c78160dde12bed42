//! Prints each line that contains a text, in the files under a directory, as `grep -rnIF` would.
//!
//! ```sh
//! cargo run --release -p corepool-std --example pipeline -- TEXT DIR
//! ```
//!
//! It is a pipeline of three stages: a thread lists the files, one pool reads them, and another
//! searches them. Each stage has a bound, so only a few files are in memory at once. If the output
//! fails, dropping its receiver stops all three.

use std::error::Error;
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::{env, fs, thread};

use corepool_std::channel::{self, PipelineStage};
use corepool_std::executors;
use walkdir::WalkDir;

type Failure = Box<dyn Error + Send + Sync>;

/// Reading mostly waits for the disk, so it has more threads than a small machine has cores.
const READERS: usize = 8;

fn main() -> ExitCode {
    let arguments: Vec<_> = env::args_os().skip(1).collect();
    let [text, directory] = &arguments[..] else {
        eprintln!("usage: pipeline TEXT DIR");
        return ExitCode::from(2);
    };
    let output = BufWriter::new(io::stdout().lock());
    match search_tree(text.as_encoded_bytes(), Path::new(directory), output) {
        Ok(0) => return ExitCode::SUCCESS,
        Ok(failures) => eprintln!("pipeline: {failures} could not be read"),
        // Each file's own error has been printed, so an I/O error here comes from the output.
        Err(error) => match error.downcast_ref::<io::Error>().map(io::Error::kind) {
            // The reader has all that it wants, as `head` has.
            Some(io::ErrorKind::BrokenPipe) => return ExitCode::SUCCESS,
            Some(_) => eprintln!("pipeline: cannot write the output: {error}"),
            None => eprintln!("pipeline: {error}"),
        },
    }
    ExitCode::FAILURE
}

/// Writes the matches in the order of the walk, and returns how many entries could not be read.
fn search_tree(text: &[u8], directory: &Path, mut output: impl Write) -> Result<usize, Failure> {
    let (readers, searchers) = (executors::fixed(READERS)?, executors::work_stealing()?);
    thread::scope(|threads| {
        let (sender, paths) = channel::bounded(256);
        // This fails only if the later stages have stopped, and the walk then stops too.
        threads.spawn(move || sender.send_all(list_files(directory)).is_ok());
        let files = PipelineStage::ordered(&readers, 2 * READERS).and_then(paths, read);
        let text = text.to_vec();
        let search = move |(path, bytes): (PathBuf, Vec<u8>)| Ok(search(&text, &path, &bytes));
        let reports = PipelineStage::ordered(&searchers, 16).and_then(files, search);

        let mut failures = 0;
        for report in reports {
            match report {
                Ok(lines) => output.write_all(&lines)?,
                Err(error) => {
                    eprintln!("pipeline: {error}");
                    failures += 1;
                }
            }
        }
        output.flush()?;
        Ok(failures)
    })
}

fn list_files(directory: &Path) -> impl Iterator<Item = Result<PathBuf, Failure>> {
    WalkDir::new(directory).sort_by_file_name().into_iter().filter_map(|entry| match entry {
        Ok(entry) => {
            // A link is followed if it is the argument, and not if the walk finds it.
            let is_file =
                entry.file_type().is_file() || entry.depth() == 0 && entry.path().is_file();
            is_file.then(|| Ok(entry.into_path()))
        }
        Err(error) => Some(Err(error.into())),
    })
}

fn read(path: PathBuf) -> Result<(PathBuf, Vec<u8>), Failure> {
    let bytes = fs::read(&path).map_err(|error| format!("{}: {error}", path.display()))?;
    Ok((path, bytes))
}

/// The lines to print for one file. A file that contains a zero byte is binary, and has none.
fn search(text: &[u8], path: &Path, bytes: &[u8]) -> Vec<u8> {
    let mut report = Vec::new();
    if bytes.contains(&0) {
        return report;
    }
    for (number, line) in (1_u64..).zip(bytes.split_inclusive(|&byte| byte == b'\n')) {
        let line = line.strip_suffix(b"\n").unwrap_or(line);
        if text.is_empty() || line.windows(text.len()).any(|window| window == text) {
            let name = path.as_os_str().as_encoded_bytes();
            report.extend([name, format!(":{number}:").as_bytes(), line, b"\n"].concat());
        }
    }
    report
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A directory of 1,000 small files, which is removed when this is dropped.
    struct Tree(PathBuf);

    impl Tree {
        fn new(name: &str) -> Self {
            let root = env::temp_dir().join(format!("corepool-{name}-{}", std::process::id()));
            fs::create_dir(&root).unwrap();
            for number in 0..1000 {
                fs::write(root.join(format!("{number:03}")), format!("hay\nneedle {number}"))
                    .unwrap();
            }
            fs::write(root.join("binary"), "needle\0").unwrap();
            Self(root)
        }
    }

    impl Drop for Tree {
        fn drop(&mut self) {
            fs::remove_dir_all(&self.0).unwrap();
        }
    }

    #[test]
    fn prints_the_matches_in_the_order_of_the_files() {
        let (tree, mut output) = (Tree::new("matches"), Vec::new());
        assert_eq!(search_tree(b"needle", &tree.0, &mut output).unwrap(), 0);
        let line =
            |number| format!("{}:2:needle {number}", tree.0.join(format!("{number:03}")).display());
        assert!(str::from_utf8(&output).unwrap().lines().eq((0..1000).map(line)));
        assert_eq!(search_tree(b"", &tree.0.join("missing"), &mut output).unwrap(), 1);
    }

    #[test]
    fn a_failed_write_stops_every_stage() {
        let (tree, mut small) = (Tree::new("full"), [0; 100]);
        let error = search_tree(b"needle", &tree.0, &mut small[..]).unwrap_err();
        assert!(error.is::<io::Error>());
    }
}
