//! Waiting for several receivers and tasks.

use std::panic::{self, AssertUnwindSafe};
use std::thread;
use std::time::{Duration, Instant};

use corepool_std::channel::{self, RecvError, Select, select, select_biased};
use corepool_std::{
    ForkJoinPool, PoolHandle, ScheduledThreadPoolExecutor, ThreadPoolExecutor, executors,
};

use crate::flavors;
use crate::polled::Polled;
use crate::support::{Counter, Gate, eventually, watchdog};

const BRIEF: Duration = Duration::from_millis(5);

#[test]
fn two_selecting_threads_receive_each_item_of_each_flavor_once() {
    let _watchdog = watchdog();
    let (senders, receivers): (Vec<_>, Vec<_>) = flavors().into_iter().unzip();
    for (first, sender) in (0..).step_by(1000).zip(senders) {
        thread::spawn(move || sender.send_all(first..first + 1000).unwrap());
    }
    let consume = || {
        let (mut select, mut items) = (Select::new(), Vec::new());
        receivers.iter().for_each(|receiver| _ = select.recv(receiver));
        for _ in &receivers {
            let index = loop {
                let selected = select.select();
                let index = selected.index();
                let Ok(item) = selected.recv(&receivers[index]) else { break index };
                items.push(item);
            };
            select.remove(index);
        }
        items
    };
    let mut all = thread::scope(|threads| {
        [threads.spawn(consume), threads.spawn(consume)].map(|it| it.join().unwrap()).concat()
    });
    all.sort_unstable();
    assert!(all.into_iter().eq(0..3000));
}

#[test]
fn ready_arms_take_turns_and_a_new_select_chooses_evenly() {
    let channels: Vec<_> = (0..16).map(|_| channel::unbounded()).collect();
    channels[..2].iter().for_each(|(sender, _)| sender.send_all(0..10).unwrap());
    fn with_all<'a>(
        mut select: Select<'a>,
        channels: &'a [(channel::Sender<u8>, channel::Receiver<u8>)],
    ) -> Select<'a> {
        channels.iter().for_each(|(_, receiver)| _ = select.recv(receiver));
        select
    }
    let mut select = with_all(Select::new(), &channels);
    assert!((0..10).all(|_| select.ready() + select.ready() == 1));
    let ones: usize = (0..4000).map(|_| with_all(Select::new(), &channels).ready()).sum();
    assert!((1600..2400).contains(&ones), "{ones}");
    let mut biased = with_all(Select::new_biased(), &channels);
    assert!((0..10).all(|_| biased.ready() == 0));
}

#[test]
fn a_busy_arm_starves_none_of_the_idle_ones() {
    let channels: Vec<_> = (0..16).map(|_| channel::unbounded()).collect();
    channels[0].0.send(()).unwrap();
    let mut select = Select::new();
    channels.iter().for_each(|(_, receiver)| _ = select.recv(receiver));
    for (index, (sender, receiver)) in channels.iter().enumerate().skip(1) {
        assert!((0..index).all(|_| select.ready() == 0));
        sender.send(()).unwrap();
        assert!((0..6).any(|_| select.ready() == index));
        receiver.recv().unwrap();
    }
}

#[test]
fn the_macro_chooses_evenly_unless_it_is_biased() {
    let [(_open, idle), (first, a), (second, b)] = [(); 3].map(|()| channel::unbounded::<()>());
    drop((first, second));
    let choose = |_| select! { recv(idle) -> _ => 9999, recv(a) -> _ => 0, recv(b) -> _ => 1 };
    assert!((1600..2400).contains(&(0..4000).map(choose).sum::<u32>()));
    assert!((0..100).all(|_| select_biased! { recv(b) -> _ => true, recv(a) -> _ => false }));
}

#[test]
fn a_select_times_out_and_leaves_no_registration() {
    for (sender, receiver) in flavors() {
        let (mut select, start) = (Select::new(), Instant::now());
        select.recv(&receiver);
        assert!(select.try_select().is_err() && select.try_ready().is_err());
        assert!(select.select_timeout(BRIEF).is_err());
        assert!(select.ready_deadline(start + 2 * BRIEF).is_err());
        select! {
            recv(receiver) -> _ => panic!("nothing was sent"),
            default(BRIEF) => {}
        }
        assert!(start.elapsed() >= 3 * BRIEF);
        let receive = Polled::pending(receiver.recv_async());
        sender.try_send(1).unwrap();
        assert_eq!(receive.finish(), Ok(1));
    }
    assert!(Select::new().select_timeout(BRIEF).is_err());
    assert!(panic::catch_unwind(|| Select::new().ready()).is_err());
}

#[test]
fn the_macro_takes_any_types_and_its_arms_may_leave_the_function() {
    #[derive(Debug, PartialEq)]
    #[repr(align(64))]
    struct Aligned(u8);

    let ((words, mut word), (large, block)) = (channel::unbounded(), channel::unbounded());
    words.send(String::from("word")).unwrap();
    large.send(Aligned(7)).unwrap();
    let mut seen = 0;
    loop {
        select! {
            default => break,
            recv(&word) -> item => {
                assert_eq!(item.unwrap(), "word");
                word = word.clone();
            }
            recv(block) -> item => assert_eq!(item, Ok(Aligned(7))),
        }
        seen += 1;
    }
    drop(words);
    assert_eq!((seen, select!(recv(word) -> item => item)), (2, Err(RecvError)));
}

#[test]
fn try_send_on_a_hand_off_reaches_a_sleeping_select() {
    let _watchdog = watchdog();
    let (sender, receiver) = channel::bounded(0);
    let selecting = thread::spawn(move || select!(recv(receiver) -> item => item));
    eventually(|| sender.try_send(1).is_ok());
    assert_eq!(selecting.join().unwrap(), Ok(1));
}

#[test]
fn a_selected_item_is_never_lost_quietly() {
    let ((sender, receiver), (_, other)) = (channel::unbounded(), channel::unbounded::<u8>());
    let drops = Counter::default();
    sender.send_all([(); 3].map(|()| drops.on_drop())).unwrap();
    let mut select = Select::new();
    select.recv(&receiver);
    let mut fails = |misuse: &dyn Fn(channel::SelectedOperation<'_>)| {
        panic::catch_unwind(AssertUnwindSafe(|| misuse(select.select()))).is_err()
    };
    assert!(fails(&|selected| drop(selected)));
    assert!(fails(&|selected| _ = selected.recv(&other)));
    assert!(fails(&|_selected| panic!("on purpose")));
    assert_eq!(drops.get(), 3);
}

#[test]
fn a_task_that_finishes_wakes_a_select() {
    let _watchdog = watchdog();
    let (pool, gate) = (executors::fixed(1).unwrap(), Gate::default());
    let (_sender, receiver) = channel::unbounded::<u8>();
    let (running, queued) = (pool.submit(gate.task()).unwrap(), pool.submit(|| 7).unwrap());
    assert!(
        select! { finished(running) => false, finished(queued) => false, default(BRIEF) => true }
    );
    thread::spawn(move || (thread::sleep(BRIEF), gate.open()));
    assert_eq!(select! { recv(receiver) -> _ => 0, finished(queued) => queued.join().unwrap() }, 7);
}

#[test]
fn a_worker_selects_on_tasks_of_its_own_full_pool() {
    let _watchdog = watchdog();
    let select_twice = |pool: PoolHandle| {
        let (_sender, receiver) = channel::unbounded::<u8>();
        let tasks = [1, 2].map(|value| pool.submit(move || value).unwrap());
        let mut select = Select::new();
        tasks.iter().for_each(|task| _ = select.finished(task));
        select.recv(&receiver);
        for _ in &tasks {
            let index = select.select().index();
            assert!(tasks[index].is_finished());
            select.remove(index);
        }
    };
    let thread_pool: ThreadPoolExecutor = executors::fixed(1).unwrap();
    let fork_join = ForkJoinPool::builder().parallelism(1).build().unwrap();
    let scheduler = ScheduledThreadPoolExecutor::builder().core_threads(1).build().unwrap();
    for pool in [thread_pool.handle(), fork_join.handle(), scheduler.handle()] {
        let inner = pool.clone();
        pool.submit(move || select_twice(inner)).unwrap().join().unwrap();
    }

    let timer = scheduler.schedule(10 * BRIEF, || 7).unwrap();
    let waiter = scheduler.submit(move || select!(finished(timer) => timer.join().unwrap()));
    assert_eq!(waiter.unwrap().join().unwrap(), 7);
}
