//! The JDK as a peer: one child process that works only when it is asked to.

use std::cell::RefCell;
use std::io::{BufRead, BufReader, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, ChildStdout, Command, Stdio};
use std::time::Duration;
use std::{env, iter};

use super::{Round, Sample};
use crate::Result;

const OLDEST_RELEASE: u32 = 25;

/// The throughput collector, on a heap that neither grows nor faults pages in during a round.
const FLAGS: [&str; 5] = [
    "-XX:+UseParallelGC",
    "-Xms1500m",
    "-Xmx1500m",
    "-XX:+AlwaysPreTouch",
    "--enable-native-access=ALL-UNNAMED",
];

pub struct Jvm(RefCell<(Child, BufReader<ChildStdout>)>);

impl Jvm {
    pub(super) fn start() -> Result<Self> {
        let (java, _) = find().ok_or("neither JAVA_HOME nor PATH has Java 25 or later")?;
        let mut child = Command::new(java)
            .args(FLAGS)
            .arg(Path::new(env!("CARGO_MANIFEST_DIR")).join("java").join("Peer.java"))
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()?;
        let answers = BufReader::new(child.stdout.take().expect("stdout is piped"));
        let jvm = Self(RefCell::new((child, answers)));
        jvm.ask("settle")?;
        Ok(jvm)
    }

    /// The name and version of the JDK that would run.
    pub fn version() -> Option<String> {
        find().map(|(_, version)| version)
    }

    pub(super) fn play(&self, workload: &str, round: &mut Round) -> Result<()> {
        self.ask(&format!("open {workload}"))?;
        round.run_sampled(&mut |items| self.sample(items).expect("the JVM failed"));
        self.ask("close")?;
        self.ask("settle")?;
        Ok(())
    }

    fn sample(&self, items: u64) -> Result<Sample> {
        let answer = self.ask(&format!("run {items}"))?;
        let [wall, cpu, checksum, ref readings @ ..] = answer[..] else {
            return Err("the JVM's answer is too short".into());
        };
        let (wall, cpu) = (Duration::from_nanos(wall), Duration::from_nanos(cpu));
        Ok(Sample { wall, cpu, checksum, readings: readings.to_vec() })
    }

    fn ask(&self, request: &str) -> Result<Vec<u64>> {
        let (child, answers) = &mut *self.0.borrow_mut();
        let requests = child.stdin.as_mut().expect("stdin is piped");
        requests.write_all(format!("{request}\n").as_bytes())?;
        let mut answer = String::new();
        if answers.read_line(&mut answer)? == 0 {
            return Err(format!("the JVM ended on \"{request}\"").into());
        }
        Ok(answer.split_whitespace().map(str::parse).collect::<Result<_, _>>()?)
    }
}

impl Drop for Jvm {
    fn drop(&mut self) {
        // Waiting closes the child's input, which ends it. Its status no longer matters.
        let _ = self.0.get_mut().0.wait();
    }
}

fn find() -> Option<(PathBuf, String)> {
    let in_home = env::var_os("JAVA_HOME").map(|home| Path::new(&home).join("bin").join("java"));
    in_home.into_iter().chain(iter::once("java".into())).find_map(|java| {
        // It prints, for example, "openjdk 25.0.3+9-LTS".
        let output = Command::new(&java).arg("--full-version").output().ok()?;
        let version = String::from_utf8(output.stdout).ok()?.trim().to_owned();
        let release = version.split(|c: char| !c.is_ascii_digit()).find(|run| !run.is_empty())?;
        (release.parse::<u32>().ok()? >= OLDEST_RELEASE).then_some((java, version))
    })
}
