//! A thief reads a worker's frames, and the summary of the workers, while they change.

use std::sync::atomic::Ordering::{Relaxed, SeqCst};

use corepool::raw::{FramesModel, Summary};

use super::{SCHEDULES, dawdle, explore};
use crate::world::atomics::{AtomicBool, fence};
use crate::world::{chance, spawn};

/// The job at index 5 is in the outermost frame. The inner frames began at lower indices in their last use.
#[test]
fn a_job_is_never_given_to_a_frame_that_was_opened_after_its_push() {
    explore(SCHEDULES / 4, || {
        let frames = FramesModel::default();
        let open_two = |first_index| {
            frames.with_frame(2, None, first_index, &|_| {
                frames.with_frame(3, None, first_index, &|_| dawdle());
                dawdle();
            });
        };
        frames.with_frame(1, None, 0, &|_| {
            open_two(1);
            let _thief = spawn(|| {
                dawdle();
                assert!(frames.frame_of(5).unwrap().descends_from(1));
            });
            open_two(6);
        });
    });
}

/// The new parent lies in memory that its stack has just allocated.
#[test]
fn a_late_thief_follows_only_a_parent_whose_memory_it_sees() {
    explore(SCHEDULES / 4, || {
        let (victim, other) = (FramesModel::default(), FramesModel::default());
        let frame = std::cell::Cell::new(None);
        victim.with_frame(1, None, 0, &|_| frame.set(victim.frame_of(0)));
        let _thief = spawn(|| {
            dawdle();
            assert!(!frame.get().unwrap().descends_from(9));
        });
        other.with_frame(2, None, 0, &|_| {
            other.with_frame(3, None, 0, &|_| {
                other.with_frame(4, None, 0, &|parent| {
                    victim.with_frame(5, Some(parent), 0, &|_| ())
                });
            });
        });
    });
}

/// A worker that retires or blocks looks for forks with no fence.
#[test]
fn a_fenced_fork_and_a_seq_cst_write_cannot_miss_each_other() {
    explore(SCHEDULES / 10, || {
        let (frames, has_left) = (FramesModel::default(), AtomicBool::new(false));
        let leaver = std::cell::Cell::new(Some(spawn(|| {
            has_left.store(true, SeqCst);
            frames.open_frames()
        })));
        frames.with_frame(1, None, 0, &|_| {
            fence(SeqCst);
            assert!(has_left.load(Relaxed) | (leaver.take().unwrap().join() == 1));
        });
    });
}

#[test]
fn a_new_descendant_and_a_joiner_cannot_miss_each_other() {
    explore(SCHEDULES / 10, || {
        let (joiner, thief) = (FramesModel::default(), FramesModel::default());
        let is_sleepy = AtomicBool::new(false);
        joiner.with_frame(1, None, 0, &|origin| {
            let notifier = spawn(|| {
                thief.with_frame(2, Some(origin), 0, &|frame| frame.relate(1, origin));
                is_sleepy.load(SeqCst)
            });
            is_sleepy.store(true, Relaxed);
            fence(SeqCst);
            assert!(origin.has_descendant(1) | notifier.join());
        });
    });
}

/// A thief clears the mark while a job comes. Nobody fences, as after a steal and before a worker retires.
#[test]
fn a_notifier_and_a_leaving_worker_cannot_miss_each_other_through_the_summary() {
    explore(SCHEDULES, || {
        let (summary, [job, has_left]) = (Summary::default(), <[AtomicBool; 2]>::default());
        chance(2).then(|| summary.mark(0));
        let look = || summary.is_worth_trying(0, || job.load(SeqCst));
        let thief = spawn(look);
        let leaver = spawn(|| {
            has_left.store(true, SeqCst);
            look()
        });
        job.store(true, SeqCst);
        summary.mark(0);
        assert!(has_left.load(SeqCst) | leaver.join());
        thief.join();
        assert!(look());
    });
}
