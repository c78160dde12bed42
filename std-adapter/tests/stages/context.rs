//! The hook that carries a value from a submitter to its task.

use std::cell::Cell;
use std::sync::mpsc;
use std::time::Duration;

use corepool_std::{
    AsPool, ExecutorExt, ForkJoinPool, Job, PoolHandle, Queue, ScheduledThreadPoolExecutor,
    ThreadPoolExecutor,
};

use crate::pools::AnyPool;
use crate::support::{Counter, watchdog};

thread_local!(static REQUEST: Cell<Option<u32>> = const { Cell::new(None) });

fn request() -> Option<u32> {
    REQUEST.get()
}

fn enter(id: u32, task: &mut dyn FnMut()) {
    let outer = REQUEST.replace(Some(id));
    task();
    REQUEST.set(outer);
}

#[test]
fn it_follows_every_way_to_submit_and_leaves_with_the_task() {
    let _watchdog = watchdog();
    let scheduler =
        ScheduledThreadPoolExecutor::builder().core_threads(1).task_context(request, enter);
    let pools: [Box<dyn AnyPool>; 3] = [
        Box::new(
            ThreadPoolExecutor::builder()
                .core_threads(1)
                .task_context(request, enter)
                .build()
                .unwrap(),
        ),
        Box::new(scheduler.clone().build().unwrap()),
        Box::new(
            ForkJoinPool::builder().parallelism(1).task_context(request, enter).build().unwrap(),
        ),
    ];
    for pool in pools {
        let (pool, (sender, seen)) = (pool.as_pool_handle(), mpsc::channel());
        let report = move || sender.send(request()).unwrap();
        REQUEST.set(Some(1));
        pool.execute(report.clone()).unwrap();
        pool.execute_job(Job::new(report.clone())).unwrap();
        pool.invoke_all([report.clone()]).unwrap();
        pool.scope(|s| s.execute(&report)).unwrap();
        let keyed = pool.keyed(2).unwrap();
        keyed.execute(0, report.clone()).unwrap();
        keyed.submit(0, report).unwrap();
        assert!(seen.iter().eq([Some(1); 6]));
        assert!(pool.map(0..3, 2, |_| request()).flatten().eq([Some(1); 3]));
        let nested = || {
            REQUEST.set(Some(2));
            PoolHandle::current().unwrap().submit(request).unwrap().join().unwrap()
        };
        let first = pool.submit(nested).unwrap();
        REQUEST.set(Some(3));
        assert_eq!(
            first.then(pool, |first| (first, request())).join().unwrap(),
            (Some(2), Some(3))
        );
        pool.submit(|| panic!("in a context")).unwrap().join().unwrap_err();
        REQUEST.set(None);
        assert_eq!(pool.submit(request).unwrap().join().unwrap(), None);
    }
    REQUEST.set(Some(4));
    let scheduler = scheduler.build().unwrap();
    assert_eq!(
        scheduler.schedule(Duration::from_millis(1), request).unwrap().join().unwrap(),
        Some(4)
    );
}

#[test]
fn hooks_nest_and_a_faulty_one_does_not_lose_the_task() {
    let _watchdog = watchdog();
    let panics = Counter::default();
    let count = panics.task();
    let builder =
        ThreadPoolExecutor::builder().on_panic(move |_| count()).task_context(|| Some(1), enter);
    let run = |inner: fn(u32, &mut dyn FnMut())| {
        let pool = builder.clone().task_context(|| Some(2), inner).build().unwrap();
        let runs = Counter::default();
        pool.submit(move || (runs.bump(), request())).unwrap().join().unwrap()
    };
    assert_eq!(run(enter), (0, Some(2)));
    assert_eq!(run(|_, task| (0..2).for_each(|_| task())), (0, Some(1)));
    assert_eq!(run(|_, _| {}).0, 0);
    assert_eq!((run(|_, _| panic!("a faulty hook")).0, panics.get()), (0, 1));
}

#[test]
fn a_job_that_is_refused_many_times_keeps_its_context_and_does_not_grow() {
    let _watchdog = watchdog();
    let builder = ThreadPoolExecutor::builder().core_threads(1).queue(Queue::Array(1));
    let builder = builder.stack_size(128 << 10).measure_times(true);
    let pool = builder.task_context(request, enter).build().unwrap();
    let retry = || {
        let (own, (sender, seen)) = (PoolHandle::current().unwrap(), mpsc::channel());
        own.execute(|| ()).unwrap();
        REQUEST.set(Some(1));
        let refused = own.execute(move || sender.send(request()).unwrap()).unwrap_err();
        REQUEST.set(Some(2));
        let tries = 0..if cfg!(miri) { 5 } else { 20_000 };
        tries.fold(refused, |it, _| own.execute_job(it.into_job()).unwrap_err()).into_job().run();
        seen.recv().unwrap()
    };
    assert_eq!(pool.submit(retry).unwrap().join().unwrap(), Some(1));
}
