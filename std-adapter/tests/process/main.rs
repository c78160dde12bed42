//! The pools in a process that pins its threads, forks, or runs in a sandbox.

#[path = "../support/mod.rs"]
mod support;

mod exit;
#[cfg(unix)]
mod fork;
#[cfg(target_os = "linux")]
mod placement;
#[cfg(target_os = "linux")]
mod sandbox;

use std::process::Command;
use std::{env, thread};

/// Runs `test` in a process of its own, because it changes what all threads share.
///
/// An emulator that the kernel does not start by itself names its command in `COREPOOL_RUNNER`.
#[track_caller]
fn isolated(test: impl FnOnce()) {
    let _watchdog = support::watchdog();
    if env::var_os("COREPOOL_ISOLATED").is_some() {
        return test();
    }
    let runner = env::var("COREPOOL_RUNNER").unwrap_or_default();
    let mut words = runner.split_whitespace().map(Into::into).chain([env::current_exe().unwrap()]);
    let output = Command::new(words.next().unwrap())
        .args(words)
        .args(["--exact", thread::current().name().unwrap(), "--nocapture", "--test-threads=2"])
        .env("COREPOOL_ISOLATED", "1")
        .output()
        .unwrap();
    let [out, errors] = [&output.stdout, &output.stderr].map(|text| String::from_utf8_lossy(text));
    assert!(
        output.status.success() && out.contains("1 passed"),
        "{}\n{out}{errors}",
        output.status
    );
}
