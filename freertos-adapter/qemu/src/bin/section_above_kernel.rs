//! This must panic: the mask does not keep this interrupt out of another section.

#![no_std]
#![no_main]

#[cortex_m_rt::entry]
fn main() -> ! {
    board::run(|| {
        board::set_interrupt_priority(board::ABOVE_KERNEL);
        board::interrupt_after(100, || critical_section::with(|_| ()));
        board::native::delay(2);
    })
}
