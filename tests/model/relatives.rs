//! The sets of workers that a frame of a large fork/join pool keeps.

use std::sync::Arc;

use corepool::raw::FramesModel;
use loom::sync::atomic::Ordering::{Relaxed, SeqCst};
use loom::sync::atomic::{AtomicBool, fence};
use loom::thread;

use crate::support::explore;

/// Each thief opens a descendant of the joiner's frame, and then looks for a sleepy joiner.
#[test]
fn a_joiner_finds_each_thief_that_has_missed_it() {
    explore(3, 0..=2, || {
        let shared = Arc::new((FramesModel::default(), AtomicBool::new(false)));
        let found = std::cell::Cell::new(0);
        shared.0.with_frame(1, None, 0, &|origin| {
            let thieves = [1, 2].map(|worker| {
                let shared = Arc::clone(&shared);
                thread::spawn(move || {
                    let origin = shared.0.frame_of(0).unwrap();
                    FramesModel::default()
                        .with_frame(2, Some(origin), 0, &|it| it.relate(worker, origin));
                    // The update and this load are `SeqCst`. loom needs a fence to say so.
                    fence(SeqCst);
                    shared.1.load(Relaxed)
                })
            });
            shared.1.store(true, Relaxed);
            fence(SeqCst);
            let is_found = [1, 2].map(|worker| origin.has_descendant(worker));
            for (thief, is_found) in thieves.into_iter().zip(is_found) {
                assert!(thief.join().unwrap() || is_found);
                found.update(|count| count + usize::from(is_found));
            }
            assert!(origin.has_descendant(1) && origin.has_descendant(2));
        });
        found.get()
    });
}
