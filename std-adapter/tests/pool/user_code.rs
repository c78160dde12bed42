//! Each place where user code runs, panicking there or calling back into the pool.

use std::panic::panic_any;
use std::pin::pin;
use std::sync::{Arc, Mutex, OnceLock, Weak};
use std::task::{Context, Wake, Waker};
use std::time::Duration;

use corepool_std::{Queue, Rejection, ThreadPoolBuilder, ThreadPoolExecutor};

use crate::sized;
use crate::support::{Counter, Gate, LONG, PanicOnDrop, eventually, watchdog};

type Mischief = Arc<dyn Fn() + Send + Sync>;

/// Does its mischief when it is dropped or woken.
struct Trap(Mischief);

impl Drop for Trap {
    fn drop(&mut self) {
        self.0();
    }
}

impl Wake for Trap {
    fn wake(self: Arc<Self>) {}
}

#[derive(Clone, Copy, Debug)]
enum Place {
    Closure,
    CancelledClosureDrop,
    EvictedClosureDrop,
    ResultDropOnWorker,
    ResultDropOnOwner,
    PayloadDrop,
    Waker,
    StartHook,
    StopHook,
    BeforeHook,
    AfterHook,
    PanicHook,
    TerminatedHook,
}

const PLACES: [Place; 13] = {
    use Place::*;
    [
        Closure,
        CancelledClosureDrop,
        EvictedClosureDrop,
        ResultDropOnWorker,
        ResultDropOnOwner,
        PayloadDrop,
        Waker,
        StartHook,
        StopHook,
        BeforeHook,
        AfterHook,
        PanicHook,
        TerminatedHook,
    ]
};

fn install(place: Place, builder: ThreadPoolBuilder, mischief: Mischief) -> ThreadPoolBuilder {
    match place {
        Place::StartHook => builder.on_thread_start(move || mischief()),
        Place::StopHook => builder.on_thread_stop(move || mischief()),
        Place::BeforeHook => builder.before_task(move || mischief()),
        Place::AfterHook => builder.after_task(move |_| mischief()),
        Place::PanicHook => builder.on_panic(move |_| mischief()),
        Place::TerminatedHook => builder.on_terminated(move || mischief()),
        _ => builder,
    }
}

/// Queues whatever leads to `place`, behind a worker that `gate` holds, and opens the gate.
fn provoke(place: Place, pool: &ThreadPoolExecutor, gate: &Gate, mischief: Mischief) {
    let trap = || Trap(Arc::clone(&mischief));
    let submit_trap = || {
        let trap = trap();
        pool.submit(|| trap).unwrap()
    };
    match place {
        Place::Closure => pool.execute(move || mischief()).unwrap(),
        Place::CancelledClosureDrop => assert!(submit_trap().cancel()),
        Place::EvictedClosureDrop => {
            let trap = trap();
            pool.execute(|| drop(trap)).unwrap();
            (0..8).for_each(|_| pool.execute(|| ()).unwrap());
        }
        Place::ResultDropOnWorker => drop(submit_trap()),
        Place::ResultDropOnOwner => {
            let handle = submit_trap();
            gate.open();
            assert!(handle.wait_timeout(LONG));
        }
        Place::PayloadDrop => {
            let trap = trap();
            pool.execute(|| panic_any(trap)).unwrap();
        }
        Place::Waker => {
            let mut handle = pin!(pool.submit(|| ()).unwrap());
            let waker = Waker::from(Arc::new(trap()));
            assert!(handle.as_mut().poll(&mut Context::from_waker(&waker)).is_pending());
            drop(waker);
            gate.open();
            assert!(handle.wait_timeout(LONG));
        }
        _ => pool.execute(|| panic!("on purpose")).unwrap(),
    }
    gate.open();
}

/// Does `mischief` once at `place`, and checks that the pool carries on.
fn survives(place: Place, mischief: fn(&ThreadPoolExecutor)) {
    let (calls, target) =
        (Counter::default(), Arc::new(OnceLock::<Weak<ThreadPoolExecutor>>::new()));
    let once: Mischief = Arc::new({
        let (calls, target) = (calls.clone(), Arc::clone(&target));
        move || {
            if calls.bump() == 0 {
                mischief(&target.wait().upgrade().unwrap());
            }
        }
    });
    let builder = sized(1, 1, Queue::Array(8)).rejection(Rejection::DiscardOldest);
    let pool = Arc::new(install(place, builder, Arc::clone(&once)).build().unwrap());
    target.set(Arc::downgrade(&pool)).unwrap();

    let gate = Gate::default();
    pool.execute(gate.task()).unwrap();
    gate.await_arrivals(1);
    provoke(place, &pool, &gate, once);

    assert!(pool.await_idle(LONG), "{place:?}");
    assert_eq!(pool.submit(|| 1).unwrap().join().unwrap(), 1, "{place:?}");
    pool.shutdown();
    assert!(pool.await_termination(LONG), "{place:?}");
    assert!(calls.get() > 0, "{place:?} was never reached");
    assert_eq!((pool.stats().largest_threads, pool.stats().active), (1, 0), "{place:?}");
}

#[test]
fn a_panic_anywhere_costs_at_most_one_task() {
    let _watchdog = watchdog();
    for place in PLACES {
        survives(place, |_| panic!("on purpose"));
        survives(place, |_| panic_any(PanicOnDrop));
    }
}

#[test]
fn user_code_anywhere_may_call_back_into_the_pool() {
    let _watchdog = watchdog();
    for place in PLACES {
        survives(place, |pool| {
            drop(pool.try_execute(|| ()));
            pool.purge();
            pool.resize(1, 1).unwrap();
            pool.await_termination(Duration::ZERO);
            assert!(format!("{pool:?}").contains("threads"));
        });
    }
}

#[test]
fn the_handler_gets_exactly_the_panics_that_no_handle_sees() {
    let _watchdog = watchdog();
    let messages = Arc::new(Mutex::new(Vec::new()));
    let log = Arc::clone(&messages);
    let builder = sized(1, 1, Queue::Linked)
        .on_panic(move |panic| log.lock().unwrap().push(panic.message().unwrap().to_owned()));
    let pool = builder.build().unwrap();
    pool.execute(|| panic!("executed")).unwrap();
    assert!(pool.submit(|| panic!("joined")).unwrap().join().is_err());
    drop(pool.submit(|| panic!("detached")).unwrap());
    let outlives_the_pool = pool.submit(|| panic!("never joined")).unwrap();
    drop(pool);
    drop(outlives_the_pool);
    assert_eq!(*messages.lock().unwrap(), ["executed", "detached", "never joined"]);
}

#[test]
fn hooks_stay_paired_and_in_order_even_if_they_always_panic() {
    let _watchdog = watchdog();
    let events = Arc::new(Mutex::new(Vec::new()));
    let hook = |event: &'static str| {
        let events = Arc::clone(&events);
        move || {
            events.lock().unwrap().push(event);
            panic!("on purpose");
        }
    };
    let (after, after_panic) = (hook("after"), hook("after a panic"));
    let pool = sized(1, 1, Queue::Linked)
        .on_thread_start(hook("start"))
        .before_task(hook("before"))
        .after_task(move |panic| if panic.is_some() { after_panic() } else { after() })
        .on_thread_stop(hook("stop"))
        .on_terminated(hook("terminated"))
        .build()
        .unwrap();
    pool.execute(hook("task")).unwrap();
    pool.execute(|| ()).unwrap();
    pool.shutdown();
    eventually(|| pool.is_terminated());
    let expected =
        ["start", "before", "task", "after a panic", "before", "after", "stop", "terminated"];
    assert_eq!(*events.lock().unwrap(), expected);
}

#[test]
fn a_waker_that_panics_as_its_handle_is_dropped_costs_nothing() {
    let _watchdog = watchdog();
    let (pool, gate) = crate::occupied(sized(1, 1, Queue::Linked));
    let drops = Counter::default();
    let result = drops.on_drop();
    let mut handle = Box::pin(pool.submit(move || result).unwrap());
    let waker = Waker::from(Arc::new(Trap(Arc::new(|| panic!("on purpose")))));
    assert!(handle.as_mut().poll(&mut Context::from_waker(&waker)).is_pending());
    drop((waker, handle));
    gate.open();
    assert!(pool.await_idle(LONG));
    assert_eq!(drops.get(), 1);
}
