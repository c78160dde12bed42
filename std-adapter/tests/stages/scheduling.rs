//! The scheduling handle, and tasks that choose their next delay.

use std::ops::ControlFlow::{Break, Continue};
use std::time::Duration;

use corepool_std::{ManualClock, Reason, ScheduledThreadPoolExecutor, executors};

use crate::support::{Counter, LONG, eventually, watchdog};

#[test]
fn a_task_that_owns_a_handle_does_not_keep_the_scheduler_alive() {
    let _watchdog = watchdog();
    let (scheduler, drops) = (executors::single_scheduled().unwrap(), Counter::default());
    let (timers, kept) = (scheduler.scheduling_handle(), scheduler.scheduling_handle());
    let captured = (timers, drops.on_drop());
    scheduler.schedule(2 * LONG, move || drop(captured)).unwrap();
    drop(scheduler);
    assert_eq!(drops.get(), 1);
    assert_eq!(kept.schedule(Duration::ZERO, || ()).unwrap_err().reason(), Reason::Shutdown);
}

#[test]
fn each_run_chooses_the_next_delay() {
    let _watchdog = watchdog();
    let (clock, second) = (ManualClock::new(), Duration::from_secs(1));
    let scheduler = ScheduledThreadPoolExecutor::builder().clock(&clock).build().unwrap();
    let mut delays = [2, 8, 0].into_iter();
    let next = move || delays.next().map_or(Break("done"), |n| Continue(n * second));
    let series = scheduler.schedule_with_variable_delay(second, next).unwrap();
    for seconds in [1, 2, 8] {
        eventually(|| series.time_left() == seconds * second);
        clock.advance(seconds * second);
    }
    assert_eq!(series.join().unwrap(), "done");
}
