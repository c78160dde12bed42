//! Core 1 of a Raspberry Pi Pico counts primes for core 0, which blinks the LED for each right
//! answer. The HAL's critical section takes a hardware spin lock, so it covers both cores.

#![no_std]
#![no_main]

use core::hint::black_box;

use corepool::platform::{Bare, NoSpawner, WfeParker};
use corepool::pool::StaticPool;
use embedded_hal::delay::DelayNs;
use embedded_hal::digital::StatefulOutputPin;
use panic_halt as _;
use rp2040_hal::multicore::{Multicore, Stack};
use rp2040_hal::{Sio, Timer, Watchdog, clocks, gpio, pac};

#[unsafe(link_section = ".boot2")]
#[used]
static BOOT2: [u8; 256] = rp2040_boot2::BOOT_LOADER_GENERIC_03H;

const CRYSTAL_HZ: u32 = 12_000_000;

static POOL: StaticPool<Bare<WfeParker>, NoSpawner, 1, 16, 16, 2> = StaticPool::new(NoSpawner);
static CORE_1_STACK: Stack<1024> = Stack::new();

fn primes_below(limit: u32) -> usize {
    (2..limit).filter(|n| (2..=n.isqrt()).all(|divisor| n % divisor != 0)).count()
}

// The HAL's `entry` also frees the spin locks, which a reset by the debugger can leave taken.
#[rp2040_hal::entry]
fn main() -> ! {
    let mut chip = pac::Peripherals::take().unwrap();
    let clocks = clocks::init_clocks_and_plls(
        CRYSTAL_HZ,
        chip.XOSC,
        chip.CLOCKS,
        chip.PLL_SYS,
        chip.PLL_USB,
        &mut chip.RESETS,
        &mut Watchdog::new(chip.WATCHDOG),
    )
    .unwrap();
    let mut timer = Timer::new(chip.TIMER, &mut chip.RESETS, &clocks);
    let mut sio = Sio::new(chip.SIO);
    let pins = gpio::Pins::new(chip.IO_BANK0, chip.PADS_BANK0, sio.gpio_bank0, &mut chip.RESETS);
    let mut led = pins.gpio25.into_push_pull_output();

    let mut multicore = Multicore::new(&mut chip.PSM, &mut chip.PPB, &mut sio.fifo);
    multicore.cores()[1].spawn(CORE_1_STACK.take().unwrap(), || POOL.lend().unwrap()).unwrap();

    loop {
        let primes = POOL.submit(|| primes_below(black_box(10_000))).unwrap();
        timer.delay_ms(250);
        assert_eq!(primes.join().unwrap(), 1229);
        led.toggle().unwrap();
    }
}
