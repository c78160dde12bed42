#![no_std]
#![no_main]
#![forbid(unsafe_code)]

use core::time::Duration;

use corepool::pool::InterruptSubmitter;
use corepool_freertos::{FreeRtos, Task, entry, sleep, spawner};
use cortex_m_rt as _;
use semihosting::{println, process};

spawner! {
    struct Workers { tasks: 2, priority: 3, stack_bytes: 1024 }
}

type Pool = corepool::static_pool! { platform: FreeRtos, spawner: Workers, workers: 2, handles: 3 };

static POOL: Pool = Pool::new(Workers);
static APP: Task<1024> = Task::new();

fn on_interrupt() {
    // A full or shut-down pool hands the task back. This handler drops it.
    let _refused = InterruptSubmitter::new(&POOL).execute(|| println!("from an interrupt"));
}

fn app() {
    let answer = POOL.submit(|| 6 * 7).unwrap();
    println!("the answer is {}", answer.join().unwrap());

    board::interrupt_after(1000, on_interrupt);
    sleep(Duration::from_millis(10));
    POOL.close();
    process::exit(0)
}

entry!(setup);

fn setup() {
    board::init();
    POOL.prestart();
    APP.start(c"app", 1, app).unwrap();
}
