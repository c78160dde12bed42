//! Runs rows on one CPU.
//!
//! Libraries read the core count once and keep it, so these rows need a process of their own. It
//! gets the same arguments, confines itself before it does anything else, and sends each outcome
//! back as a line of JSON. Its JVM inherits the confinement.

use std::env;
use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};

use super::Outcome;
use crate::Result;

pub fn run_in_child(mut each: impl FnMut(Outcome) -> Result<()>) -> Result<()> {
    if !cfg!(target_os = "linux") {
        eprintln!("Skipping the one-CPU rows: they rely on threads inheriting Linux's affinity.");
        return Ok(());
    }
    let mut child = Command::new(env::current_exe()?)
        .arg("--confined")
        .args(env::args_os().skip(1))
        .stdout(Stdio::piped())
        .spawn()?;
    for line in BufReader::new(child.stdout.take().expect("stdout is piped")).lines() {
        each(serde_json::from_str(&line?)?)?;
    }
    let status = child.wait()?;
    if status.success() {
        Ok(())
    } else {
        Err(format!("the one-CPU rows failed ({status})").into())
    }
}

/// Must be called while the process has one thread.
pub fn confine_this_process() -> Result<()> {
    let core = core_affinity::get_core_ids().and_then(|mut cores| cores.pop());
    if core.is_some_and(core_affinity::set_for_current) {
        Ok(())
    } else {
        Err("cannot confine the process to one CPU".into())
    }
}

pub fn send_to_parent(outcome: Outcome) -> Result<()> {
    println!("{}", serde_json::to_string(&outcome)?);
    Ok(())
}
