//! `ThreadPoolExecutor::scope`.

use std::mem;
use std::panic::{self, AssertUnwindSafe};
use std::sync::atomic::{AtomicPtr, AtomicUsize, Ordering::SeqCst};
use std::time::Duration;

use corepool_std::{PoolHandle, Queue, Reason, Rejection, Scope, executors};

use crate::pools::{counting_panics, held, one_thread, until_cancelled};
use crate::support::{Counter, Gate, PanicOnDrop, eventually, watchdog};

/// Takes its time to count itself, so that a scope that did not wait for it would be seen.
struct SlowDrop<'a>(&'a AtomicUsize);

impl Drop for SlowDrop<'_> {
    fn drop(&mut self) {
        std::thread::sleep(Duration::from_millis(10));
        self.0.fetch_add(1, SeqCst);
    }
}

fn message_of(work: impl FnOnce()) -> &'static str {
    *panic::catch_unwind(AssertUnwindSafe(work)).unwrap_err().downcast().unwrap()
}

fn grow_tree<'s>(s: &'s Scope<'s, '_>, depth: u32, leaves: &'s AtomicUsize) {
    if depth == 0 {
        leaves.fetch_add(1, SeqCst);
        return;
    }
    s.execute(move || grow_tree(s, depth - 1, leaves)).unwrap();
    s.submit(move || grow_tree(s, depth - 1, leaves)).unwrap();
}

#[test]
fn tasks_borrow_and_return_borrows() {
    let _watchdog = watchdog();
    let (pool, text, mut squares) = (executors::fixed(2).unwrap(), String::from("ab"), [0; 100]);
    let first = pool.scope(|s| {
        for (n, square) in squares.iter_mut().enumerate() {
            s.execute(move || *square = n * n).unwrap();
        }
        s.submit(|| &text[..1]).unwrap().join().unwrap()
    });
    assert_eq!(first, "a");
    assert!(squares.into_iter().eq((0..100).map(|n| n * n)));
}

#[test]
fn the_scope_waits_for_tasks_that_tasks_add() {
    let _watchdog = watchdog();
    let pool = executors::fixed(3).unwrap();
    for depth in (0..300).map(|round| round % 7) {
        let leaves = AtomicUsize::new(0);
        pool.scope(|s| grow_tree(s, depth, &leaves));
        assert_eq!(leaves.into_inner(), 1 << depth);
    }
}

#[test]
fn a_worker_can_open_a_scope_on_its_own_pool() {
    let _watchdog = watchdog();
    for threads in [1, 2] {
        let pool = executors::fixed(threads).unwrap();
        let count_leaves = || {
            let (own, leaves) = (PoolHandle::current().unwrap(), AtomicUsize::new(0));
            own.scope(|s| s.execute(|| own.scope(|inner| grow_tree(inner, 6, &leaves))).unwrap());
            leaves.into_inner()
        };
        for leaves in pool.invoke_all([count_leaves; 20]).unwrap() {
            assert_eq!(leaves.unwrap(), 64);
        }
    }
}

#[test]
fn a_long_chain_on_the_only_worker_does_not_grow_its_stack() {
    fn link<'s>(s: &'s Scope<'s, '_>, links: &'s AtomicUsize) {
        if links.fetch_add(1, SeqCst) < 49_999 {
            s.execute(move || link(s, links)).unwrap();
        }
    }
    let _watchdog = watchdog();
    let pool =
        one_thread(Queue::Array(16), Rejection::Abort).stack_size(128 << 10).build().unwrap();
    let chain = pool.submit(|| {
        let links = AtomicUsize::new(0);
        PoolHandle::current().unwrap().scope(|s| link(s, &links));
        links.into_inner()
    });
    assert_eq!(chain.unwrap().join().unwrap(), 50_000);
}

#[test]
fn a_panic_leaves_the_scope_only_after_every_task() {
    type Body = for<'s> fn(&'s Scope<'s, '_>);
    let _watchdog = watchdog();
    let ((pool, panics), drops) = (counting_panics(2), AtomicUsize::new(0));
    let sources: [(&str, Body); 4] = [
        ("body", |_| panic!("body")),
        ("task", |s| s.execute(|| panic!("task")).unwrap()),
        ("unjoined", |s| drop(s.submit(|| panic!("unjoined")))),
        ("a destructor panicked on purpose", |s| drop(s.submit(|| PanicOnDrop))),
    ];
    for (round, (message, source)) in sources.into_iter().enumerate() {
        let slow = SlowDrop(&drops);
        let scope = || pool.scope(|s| (s.execute(|| drop(slow)).unwrap(), source(s)).0);
        assert_eq!(message_of(scope), message);
        assert_eq!(drops.load(SeqCst), round + 1);
    }
    assert_eq!(panics.get(), 0);
}

#[test]
fn a_joined_panic_stays_in_and_further_ones_go_to_the_handler() {
    let _watchdog = watchdog();
    let (pool, panics) = counting_panics(2);
    assert!(pool.scope(|s| s.submit(|| panic!("joined")).unwrap().join()).unwrap_err().is_panic());
    let three = || pool.scope(|s| (0..3).for_each(|_| s.execute(|| panic!("many")).unwrap()));
    assert_eq!((message_of(three), panics.get()), ("many", 2));
}

#[test]
fn the_scope_waits_for_the_destructor_of_a_result_that_nobody_takes() {
    let _watchdog = watchdog();
    let (pool, gate, drops) = (executors::single().unwrap(), Gate::default(), AtomicUsize::new(0));
    pool.scope(|s| {
        drop(s.submit(|| (gate.pass(), SlowDrop(&drops))).unwrap());
        gate.open();
    });
    assert_eq!(drops.into_inner(), 1);
}

#[test]
fn forgetting_a_handle_neither_ends_the_wait_nor_prolongs_it() {
    let _watchdog = watchdog();
    let (pool, drops) = (executors::single().unwrap(), AtomicUsize::new(0));
    let captured = SlowDrop(&drops);
    pool.scope(|s| {
        // Never dropped, but still reachable, so that a leak checker lets it pass.
        static FORGOTTEN: AtomicPtr<()> = AtomicPtr::new(std::ptr::null_mut());
        let handle = Box::into_raw(Box::new(s.submit(|| drop(captured))));
        std::hint::black_box(&FORGOTTEN).store(handle.cast(), SeqCst);
    });
    assert_eq!(drops.into_inner(), 1);
}

#[test]
fn a_task_that_finds_no_place_is_never_handed_out() {
    let _watchdog = watchdog();
    let keeper = Rejection::handler(|_, _, _| unreachable!("a handler could keep the job"));
    let refused = Err(Reason::Saturated);
    for (policy, expected) in
        [(Rejection::Abort, refused), (keeper, refused), (Rejection::Discard, Ok(()))]
    {
        let ((pool, gate), drops) = (held(Queue::Synchronous, policy), AtomicUsize::new(0));
        let (first, second) = (SlowDrop(&drops), SlowDrop(&drops));
        let outcomes = pool.scope(|s| {
            let submitted = s.submit(|| mem::forget(second));
            let discarded = submitted.map(|task| assert!(task.join().unwrap_err().is_discarded()));
            [s.execute(|| mem::forget(first)), discarded]
        });
        // A discarded task from `execute` runs after all, and forgets its value.
        let dropped = if expected.is_ok() { 1 } else { 2 };
        assert_eq!((outcomes, drops.into_inner()), ([expected; 2], dropped));
        gate.open();
    }
}

#[test]
fn the_scope_does_not_wait_for_the_slot_of_a_cancelled_task() {
    let _watchdog = watchdog();
    let (pool, gate) = held(Queue::Linked, Rejection::Abort);
    pool.scope(|s| {
        let task = s.submit(|| unreachable!()).unwrap();
        assert!(task.cancel() && task.join().unwrap_err().is_cancelled());
    });
    gate.open();
}

#[test]
fn a_running_task_that_is_cancelled_gives_its_real_outcome() {
    let _watchdog = watchdog();
    let (pool, started) = (executors::single().unwrap(), Counter::default());
    pool.scope(|s| {
        let task = s.submit(|| (started.bump(), until_cancelled(), 7).2).unwrap();
        eventually(|| started.get() == 1);
        assert!(!task.cancel());
        assert_eq!(task.join().unwrap(), 7);
    });
}

#[test]
fn after_shutdown_now_the_owner_runs_tasks_that_have_no_handle() {
    let _watchdog = watchdog();
    let (pool, started, drops) =
        (executors::single().unwrap(), Counter::default(), AtomicUsize::new(0));
    let (running, queued) = (SlowDrop(&drops), SlowDrop(&drops));
    pool.scope(|s| {
        s.execute(|| (started.bump(), until_cancelled(), drop(running)).2).unwrap();
        eventually(|| started.get() == 1);
        s.execute(|| (assert!(corepool_std::is_cancelled()), started.bump(), drop(queued)).2)
            .unwrap();
        let unstarted = s.submit(|| ()).unwrap();
        assert!(pool.shutdown_now().is_empty());
        assert!(unstarted.join().unwrap_err().is_cancelled());
        assert_eq!(s.execute(|| ()), Err(Reason::Shutdown));
    });
    assert_eq!((started.get(), drops.into_inner()), (2, 2));
}

#[test]
fn no_policy_and_no_shutdown_leaves_an_execute_task_unrun() {
    let _watchdog = watchdog();
    for policy in [Rejection::Discard, Rejection::DiscardOldest] {
        let ((pool, gate), runs) = (held(Queue::Array(2), policy), Counter::default());
        pool.scope(|s| {
            (0..10).for_each(|_| s.execute(runs.task()).unwrap());
            drop(pool.shutdown_now());
        });
        assert_eq!(runs.get(), 10);
        gate.open();
    }
}
