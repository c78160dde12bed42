//! Reads the firmware's FreeRTOS settings into Rust constants, and builds the kernel if asked to.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::{env, fs, process};

const KERNEL_FILES: [&str; 6] =
    ["tasks.c", "list.c", "queue.c", "timers.c", "event_groups.c", "stream_buffer.c"];

fn main() {
    if let Err(message) = build() {
        eprintln!("error: {message}");
        process::exit(1);
    }
}

fn build() -> Result<(), String> {
    let target = env::var("TARGET").unwrap_or_default();
    if !target.starts_with("thumb") || !target.contains("m-none") && !target.contains("m.") {
        return Err(format!("corepool-freertos runs on Cortex-M, and the target is {target}"));
    }
    let kernel = PathBuf::from(setting("FREERTOS_KERNEL", "the folder that holds tasks.c")?);
    let port = setting("FREERTOS_PORT", "the port's folder in `portable`, such as GCC/ARM_CM3")?;
    let port = kernel.join("portable").join(port);
    let config = setting("FREERTOS_CONFIG", "the folder that holds FreeRTOSConfig.h")?;

    let mut compiler = cc::Build::new();
    for folder in env::split_paths(&config).chain([kernel.join("include"), port.clone()]) {
        if !folder.is_dir() {
            return Err(format!("{} is not a folder", folder.display()));
        }
        println!("cargo::rerun-if-changed={}", folder.display());
        compiler.include(folder);
    }
    compiler.flag("-ffreestanding").pic(false);

    let has_basepri = !target.starts_with("thumbv6m") && !target.starts_with("thumbv8m.base");
    if has_basepri {
        println!("cargo::rustc-cfg=has_basepri");
    }
    let out = PathBuf::from(env::var_os("OUT_DIR").ok_or("cargo has set no OUT_DIR")?);
    fs::write(out.join("config.rs"), probe(&compiler, has_basepri)?).map_err(|e| e.to_string())?;

    if cfg!(feature = "build-kernel") {
        compiler.files(KERNEL_FILES.map(|file| kernel.join(file))).files(c_files(&port)?);
        compiler.try_compile("freertos").map_err(|error| error.to_string())?;
    }
    Ok(())
}

fn setting(name: &str, meaning: &str) -> Result<OsString, String> {
    println!("cargo::rerun-if-env-changed={name}");
    env::var_os(name).ok_or(format!("set {name} to {meaning}, under [env] in .cargo/config.toml"))
}

/// Compiles `probe.c`, and returns what it reports as Rust constants.
fn probe(compiler: &cc::Build, has_basepri: bool) -> Result<String, String> {
    println!("cargo::rerun-if-changed=probe.c");
    let mut command = compiler.try_get_compiler().map_err(|error| error.to_string())?.to_command();
    command.args(has_basepri.then_some("-DHAS_BASEPRI"));
    command.args(["-O1", "-fno-lto", "-S", "probe.c", "-o", "-"]);
    let name = command.get_program().to_owned();
    let output = command.output().map_err(|error| format!("cannot run {name:?}: {error}"))?;
    if !output.status.success() {
        return Err(String::from_utf8_lossy(&output.stderr).into_owned());
    }
    let assembly = String::from_utf8_lossy(&output.stdout);
    let reports =
        assembly.lines().filter_map(|line| line.trim().strip_prefix("->")?.split_once(' '));
    Ok(reports.map(|(name, value)| format!("pub(crate) const {name}: u32 = {value};\n")).collect())
}

fn c_files(folder: &Path) -> Result<Vec<PathBuf>, String> {
    let entries = fs::read_dir(folder).map_err(|error| format!("{}: {error}", folder.display()))?;
    let paths = entries.flatten().map(|entry| entry.path());
    let mut files =
        Vec::from_iter(paths.filter(|path| path.extension().is_some_and(|it| it == "c")));
    files.sort();
    Ok(files)
}
