use std::sync::Arc;
use std::time::Duration;

use crate::rig::{HOUR, Rig, SECOND, threads};
use crate::support::Counter;

#[test]
fn an_hour_passes_with_every_run_made() {
    let (rig, runs) = (Rig::new(threads(2)), Counter::default());
    let start = rig.clock.now();
    rig.pool.schedule_with_fixed_delay(10 * SECOND, 10 * SECOND, runs.task()).unwrap();
    rig.clock.advance(HOUR);
    assert_eq!((runs.get(), rig.clock.elapsed(), rig.clock.now()), (360, HOUR, start + HOUR));
}

#[test]
fn schedulers_that_share_a_clock_stay_in_step_when_they_feed_each_other() {
    let rig = Rig::new(threads(1));
    let [early, late] = [(); 2].map(|()| Arc::new(threads(1).clock(&rig.clock).build().unwrap()));
    let (target, relay, note) = (Arc::clone(&early), Arc::clone(&early), rig.note("relayed"));
    let second_leg = move || drop(relay.schedule(SECOND, note));
    late.schedule(SECOND, move || drop(target.schedule(Duration::ZERO, second_leg))).unwrap();
    rig.pool.schedule(3 * SECOND, rig.note("last")).unwrap();
    assert_eq!(rig.after(HOUR), "relayed@2 last@3");
}
