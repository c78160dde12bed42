//! This must panic: the kernel would clear the mask inside the section.

#![no_std]
#![no_main]

#[cortex_m_rt::entry]
fn main() -> ! {
    board::run(|| critical_section::with(|_| corepool_freertos::sleep(board::ms(1))))
}
