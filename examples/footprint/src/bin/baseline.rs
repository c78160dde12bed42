//! Runs the task with no pool. The other binaries are measured against this one.

#![no_std]
#![no_main]

#[cortex_m_rt::entry]
fn main() -> ! {
    footprint::task()();
    footprint::fail()
}
