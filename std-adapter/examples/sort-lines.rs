//! Prints a file's lines in byte order, as `LC_ALL=C sort` would.
//!
//! ```sh
//! cargo run --release -p corepool-std --example sort-lines -- FILE
//! ```

use std::io::{self, BufWriter, ErrorKind, Write};
use std::process::ExitCode;

use corepool_std::{ForkContext, ForkJoinPool};

/// Fewer lines than this sort too quickly to be worth sharing.
const GRAIN: usize = 2048;

fn main() -> ExitCode {
    let arguments: Vec<_> = std::env::args_os().skip(1).collect();
    let [file] = &arguments[..] else {
        eprintln!("usage: sort-lines FILE");
        return ExitCode::from(2);
    };
    let problem = match std::fs::read(file).map(|text| print_sorted(&text)) {
        Err(error) => format!("{}: {error}", file.display()),
        // A reader that closes the pipe has all that it wants, as `head` has.
        Ok(Err(error)) if error.kind() != ErrorKind::BrokenPipe => {
            format!("cannot write the output: {error}")
        }
        Ok(_) => return ExitCode::SUCCESS,
    };
    eprintln!("sort-lines: {problem}");
    ExitCode::FAILURE
}

fn print_sorted(text: &[u8]) -> io::Result<()> {
    let mut lines: Vec<&[u8]> = text
        .split_inclusive(|&byte| byte == b'\n')
        .map(|line| line.strip_suffix(b"\n").unwrap_or(line))
        .collect();

    // The workers borrow `lines` and `text` from this frame.
    ForkJoinPool::common().invoke(|cx| sort(cx, &mut lines));

    let mut output = BufWriter::new(io::stdout().lock());
    for line in lines {
        output.write_all(line)?;
        output.write_all(b"\n")?;
    }
    output.flush()
}

/// A quicksort around the true median, so no input makes it slow or deep.
fn sort(cx: &ForkContext, lines: &mut [&[u8]]) {
    if lines.len() <= GRAIN {
        return lines.sort_unstable();
    }
    let (lower, _median, higher) = lines.select_nth_unstable(lines.len() / 2);
    cx.join(|cx| sort(cx, lower), |cx| sort(cx, higher));
}
