//! Tests of the machine itself: it must count what is there, and show each fault that it looks for.

use std::rc::Rc;

use crate::machine::{
    Counts, access, barrier, cost, measure, park, simulate, spawn, spend, synchronize, unpark,
};

#[derive(Default)]
#[repr(align(64))]
struct Line([u64; 8]);

/// Counts what `cores` new threads do. Each gets its number, from 1, and one line for each thread.
fn on_cores(cores: usize, work: impl Fn(usize, &[Line]) + Copy + 'static) -> Counts {
    simulate(move || {
        let lines: Rc<[Line]> = (0..=cores).map(|_| Line::default()).collect();
        measure(|| {
            for core in 1..=cores {
                let lines = Rc::clone(&lines);
                spawn(move || {
                    work(core, &lines);
                    synchronize();
                });
            }
            while Rc::strong_count(&lines) > 1 {
                spend(10_000);
                synchronize();
            }
        })
    })
}

/// Runs `step` 100 times, far enough apart for every other core to have had its turn.
fn repeat(step: impl Fn()) {
    for _ in 0..100 {
        step();
        spend(10_000);
    }
}

#[test]
fn private_lines_need_no_transfer() {
    assert_eq!(on_cores(8, |core, lines| repeat(|| access(&lines[core], true))).transfers, 0);
}

#[test]
fn a_line_that_is_only_read_moves_once_to_each_core() {
    assert_eq!(on_cores(8, |_, lines| repeat(|| access(&lines[0], false))).transfers, 7);
}

#[test]
fn false_sharing_moves_the_line_for_each_write() {
    let counts = on_cores(8, |core, lines| repeat(|| access(&lines[0].0[core - 1], true)));
    assert_eq!(counts.transfers, 799);
}

#[test]
fn scanning_every_core_grows_with_the_cores() {
    let for_each_scan = |cores| {
        let counts = on_cores(cores, |core, lines| {
            repeat(|| {
                access(&lines[core], true);
                lines.iter().for_each(|line| access(line, false));
            });
        });
        counts.transfers / (100 * cores as u64)
    };
    assert!(for_each_scan(4) <= 5 && for_each_scan(64) >= 60);
}

#[test]
fn cores_run_at_once_but_a_line_serves_one_write_at_a_time() {
    let is_near = |nanos: u64, expected| (expected..expected + 20_000).contains(&nanos);
    assert!(is_near(
        on_cores(64, |core, lines| repeat(|| access(&lines[core], true))).nanos,
        1_000_000
    ));
    let counts = on_cores(64, |_, lines| (0..1_000).for_each(|_| access(&lines[0], true)));
    assert!(counts.nanos >= counts.transfers * cost::TRANSFER);
}

#[test]
fn a_barrier_is_counted_and_delays_the_other_cores() {
    let counts = on_cores(2, |core, lines| match core {
        1 => (0..100).for_each(|_| barrier()),
        _ => repeat(|| access(&lines[core], true)),
    });
    assert_eq!(counts.barriers, 100);
    assert!(counts.nanos >= 1_000_000 + 99 * cost::INTERRUPT);
}

/// The chain when core 1 wakes first, and each core that has woken wakes those that `next` names.
fn chain_of(next: fn(usize) -> Vec<usize>) -> u64 {
    let counts = on_cores(64, move |core, _| {
        if core == 1 {
            spend(1_000)
        } else {
            park(None)
        }
        next(core).into_iter().filter(|&other| other <= 64).for_each(unpark);
    });
    assert_eq!(counts.woken, 63);
    counts.chain
}

#[test]
fn only_a_tree_of_wake_ups_is_short() {
    assert_eq!(chain_of(|core| vec![core + 1]), 63);
    assert_eq!(chain_of(|core| if core == 1 { (2..=64).collect() } else { vec![] }), 63);
    assert_eq!(chain_of(|core| vec![2 * core, 2 * core + 1]), 10);
}
