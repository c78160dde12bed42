//! The standard litmus tests. Each names one outcome, which must appear with orderings that allow it,
//! and never with those that forbid it. They run on the library's own simulated atomics.

use std::cell::{Cell, OnceCell};
use std::sync::atomic::Ordering::{self, AcqRel, Acquire, Relaxed, Release, SeqCst};

use corepool::platform::{Parker, Platform, RawLock};

use crate::world::atomics::{AtomicPtr, AtomicUsize, UnsafeCell, fence, light_fence};
use crate::world::{Sim, allow_early_loads, catch_up, chance, settle, simulate, spawn};

/// The shared variables of a test, and the registers into which its threads load.
struct Shared {
    x: AtomicUsize,
    y: AtomicUsize,
    cell: UnsafeCell<()>,
    lock: <Sim as Platform>::Lock,
    registers: [Cell<usize>; 4],
}

type Program<'a> = &'a dyn Fn(&Shared);

impl Shared {
    fn load(&self, register: usize, atomic: &AtomicUsize, order: Ordering) {
        self.registers[register].set(atomic.load(order));
    }

    fn write(&self) {
        self.cell.with_mut(|_| ());
    }

    fn read(&self) {
        self.cell.with(|_| ());
    }
}

/// Whether some schedule's result is `wanted`. That is the registers and then the last `x` and `y`,
/// or else the failure.
fn finds(threads: &[Program<'_>], wanted: impl Fn(Result<[usize; 6], String>) -> bool) -> bool {
    let outcome = Cell::new([0; 6]);
    let scenario = || {
        chance(2).then(allow_early_loads);
        let (x, y, registers) = Default::default();
        let shared =
            &Shared { x, y, cell: UnsafeCell::new(()), lock: RawLock::UNLOCKED, registers };
        drop(Vec::from_iter(threads.iter().map(|thread| spawn(move || thread(shared)))));
        let [a, b, c, d] = shared.registers.each_ref().map(Cell::get);
        outcome.set([a, b, c, d, shared.x.load(Relaxed), shared.y.load(Relaxed)]);
    };
    (1..6000).step_by(2).any(|seed| wanted(simulate(seed, scenario).map(|_| outcome.get())))
}

/// Whether the first registers can end with these values.
fn allows(registers: &[usize], threads: &[Program<'_>]) -> bool {
    finds(threads, |outcome| outcome.unwrap().starts_with(registers))
}

fn races(threads: &[Program<'_>]) -> bool {
    finds(threads, |outcome| outcome.is_err_and(|failure| failure.starts_with("data race")))
}

fn nothing() {}

fn full_fence() {
    fence(SeqCst);
}

fn barrier() {
    assert!(Sim::barrier());
}

/// One thread of a test with two accesses: their orderings, and what stands between them.
type Side = (Ordering, fn(), Ordering);

fn store_buffering(left: Side, right: Side) -> bool {
    let side = |it: &Shared,
                register,
                own: &AtomicUsize,
                other: &AtomicUsize,
                (store, between, load): Side| {
        own.store(1, store);
        between();
        it.load(register, other, load);
    };
    allows(
        &[0, 0],
        &[&|it| side(it, 0, &it.x, &it.y, left), &|it| side(it, 1, &it.y, &it.x, right)],
    )
}

#[test]
fn store_buffering_needs_seq_cst_on_both_sides() {
    let (accesses, fenced): (Side, Side) =
        ((SeqCst, nothing, SeqCst), (Relaxed, full_fence, Relaxed));
    assert!(!store_buffering(accesses, accesses));
    assert!(!store_buffering(fenced, fenced));
    assert!(!store_buffering(fenced, accesses));
    let weaker: [Side; 3] = [
        (Release, nothing, SeqCst),
        (SeqCst, nothing, Acquire),
        (Release, || fence(AcqRel), Acquire),
    ];
    for side in weaker {
        assert!(store_buffering(side, accesses) && store_buffering(side, fenced));
    }
}

#[test]
fn a_light_fence_orders_only_with_a_heavy_one() {
    let side = |between: fn()| (Relaxed, between, Relaxed);
    assert!(!store_buffering(side(light_fence), side(barrier)));
    assert!(!store_buffering(side(full_fence), side(barrier)));
    assert!(store_buffering(side(light_fence), side(light_fence)));
    assert!(store_buffering(side(light_fence), side(full_fence)));
    assert!(store_buffering(side(nothing), side(barrier)));
}

#[test]
fn message_passing_needs_a_release_and_an_acquire() {
    let check = |is_allowed, (release, store): (fn(), _), (load, acquire): (_, fn())| {
        let send = |it: &Shared| {
            it.x.store(1, Relaxed);
            release();
            it.y.store(1, store);
        };
        let receive = |it: &Shared| {
            it.load(0, &it.y, load);
            acquire();
            it.load(1, &it.x, Relaxed);
        };
        assert_eq!(allows(&[1, 0], &[&send, &receive]), is_allowed);
        let write = |it: &Shared| {
            it.write();
            send(it);
        };
        let read = |it: &Shared| {
            receive(it);
            (it.registers[0].get() == 1).then(|| it.read());
        };
        assert_eq!(races(&[&write, &read]), is_allowed);
    };
    check(false, (nothing, Release), (Acquire, nothing));
    check(false, (|| fence(Release), Relaxed), (Acquire, nothing));
    check(false, (nothing, Release), (Relaxed, || fence(Acquire)));
    check(false, (|| fence(Release), Relaxed), (Relaxed, || fence(Acquire)));
    check(true, (nothing, Relaxed), (SeqCst, nothing));
    check(true, (nothing, SeqCst), (Relaxed, nothing));
    check(true, (|| fence(Acquire), Relaxed), (Acquire, nothing));
    check(true, (nothing, Release), (Relaxed, || fence(Release)));
}

#[test]
fn only_a_read_modify_write_continues_a_release_sequence() {
    let is_broken_by = |next: Program<'_>| {
        let send = |it: &Shared| {
            it.write();
            it.y.store(1, Release);
            next(it);
        };
        races(&[&send, &|it| _ = (it.y.load(Acquire) == 2).then(|| it.read())])
    };
    assert!(!is_broken_by(&|it| _ = it.y.fetch_add(1, Relaxed)));
    assert!(!is_broken_by(&|it| drop(spawn(|| it.y.fetch_add(1, Relaxed)))));
    assert!(is_broken_by(&|it| it.y.store(2, Relaxed)));
}

#[test]
fn independent_reads_of_independent_writes_agree_only_under_seq_cst() {
    let disagree = |store, (first, between, second): Side| {
        let read = |it: &Shared, register, one: &AtomicUsize, other: &AtomicUsize| {
            it.load(register, one, first);
            between();
            it.load(register + 1, other, second);
        };
        allows(
            &[1, 0, 1, 0],
            &[
                &|it| it.x.store(1, store),
                &|it| it.y.store(1, store),
                &|it| read(it, 0, &it.x, &it.y),
                &|it| read(it, 2, &it.y, &it.x),
            ],
        )
    };
    assert!(disagree(SeqCst, (Acquire, nothing, Acquire)));
    assert!(!disagree(SeqCst, (SeqCst, nothing, SeqCst)));
    assert!(!disagree(Relaxed, (Relaxed, full_fence, Relaxed)));
}

#[test]
fn write_to_read_causality_passes_through_a_release() {
    let is_lost = |store| {
        let relay = |it: &Shared| {
            it.load(0, &it.x, Relaxed);
            it.y.store(1, store);
        };
        let receive = |it: &Shared| {
            it.load(1, &it.y, Acquire);
            it.load(2, &it.x, Relaxed);
        };
        allows(&[1, 1, 0], &[&|it| it.x.store(1, Relaxed), &relay, &receive])
    };
    assert!(is_lost(Relaxed) && !is_lost(Release));
}

#[test]
fn one_atomic_is_coherent() {
    let write = |it: &Shared| (1..=2).for_each(|value| it.x.store(value, Relaxed));
    let read = |it: &Shared| (0..2).for_each(|register| it.load(register, &it.x, Relaxed));
    assert!(allows(&[1, 2], &[&write, &read]) && !allows(&[2, 1], &[&write, &read]));
    assert!(!finds(&[&write], |outcome| outcome.unwrap()[4] != 2));
    let add = |it: &Shared| _ = it.x.fetch_update(Relaxed, Relaxed, |x| Some(x + 1));
    let overwrite = |it: &Shared| it.x.store(10, Relaxed);
    assert!(!finds(&[&add, &add, &overwrite], |outcome| outcome.unwrap()[4] < 10));
    assert!(!finds(&[&add, &add, &add], |outcome| outcome.unwrap()[4] != 3));
}

#[test]
fn two_plus_two_writes_may_each_lose_their_last() {
    let both_lose = |order| {
        let write = |first: &AtomicUsize, second: &AtomicUsize| {
            first.store(1, order);
            second.store(2, order);
        };
        let threads: [Program<'_>; 2] = [&|it| write(&it.x, &it.y), &|it| write(&it.y, &it.x)];
        finds(&threads, |outcome| outcome.unwrap().ends_with(&[1, 1]))
    };
    assert!(both_lose(Release) && !both_lose(SeqCst));
}

#[test]
fn a_failed_cas_is_a_load_with_the_second_ordering() {
    let is_stale = |lost| {
        let send = |it: &Shared| {
            it.x.store(1, Relaxed);
            it.y.store(1, Release);
        };
        let receive = |it: &Shared| {
            it.registers[0].set(it.y.compare_exchange(9, 9, SeqCst, lost).unwrap_err());
            it.registers[1].set(it.x.compare_exchange(9, 9, SeqCst, Relaxed).unwrap_err());
        };
        allows(&[1, 0], &[&send, &receive])
    };
    assert!(is_stale(Relaxed) && !is_stale(Acquire));
}

#[test]
fn cells_race_unless_one_access_happens_before_the_other() {
    assert!(races(&[&Shared::write, &Shared::read]) && races(&[&Shared::write, &Shared::write]));
    assert!(!races(&[&Shared::read, &Shared::read]));
    let locked = |it: &Shared| it.lock.with(|| it.write());
    let masked = |it: &Shared| Sim::critical_section(|| it.write());
    assert!(!races(&[&locked, &locked]) && !races(&[&masked, &masked]));
    let fenced = |it: &Shared| {
        fence(SeqCst);
        catch_up();
        it.write();
        fence(SeqCst);
    };
    assert!(races(&[&fenced, &fenced]));
    let after = |wait: fn()| {
        races(&[&|it| {
            let me = Sim::unparker();
            let _writer = spawn(move || {
                it.write();
                Sim::unpark(me);
            });
            wait();
            it.read();
        }])
    };
    assert!(!after(Sim::park) && after(settle));
}

#[test]
fn a_new_block_must_be_published() {
    let races_with = |store, load| {
        races(&[&|_| {
            let (link, block) =
                (AtomicPtr::<AtomicUsize>::default(), OnceCell::<Box<AtomicUsize>>::new());
            let publish = || {
                let block: &AtomicUsize = block.get_or_init(Box::default);
                link.store(std::ptr::from_ref(block).cast_mut(), store);
            };
            // SAFETY: `block` outlives both threads.
            let follow = || unsafe { link.load(load).as_ref() }.map(|it| it.load(Relaxed));
            drop((spawn(publish), spawn(follow)));
        }])
    };
    assert!(!races_with(Release, Acquire));
    assert!(races_with(Relaxed, Acquire) && races_with(Release, Relaxed));
}

#[test]
fn seq_cst_accesses_do_not_order_a_relaxed_one_between_them() {
    let is_missed = |store, load| {
        let send = |it: &Shared| {
            it.x.store(1, SeqCst);
            it.y.store(1, store);
        };
        let receive = |it: &Shared| {
            it.load(0, &it.y, load);
            it.load(1, &it.x, SeqCst);
        };
        allows(&[1, 0], &[&send, &receive])
    };
    assert!(is_missed(Relaxed, SeqCst) && is_missed(SeqCst, Relaxed));
    assert!(!is_missed(Release, Acquire) && !is_missed(SeqCst, SeqCst));
}

#[test]
fn reading_a_relaxed_store_back_does_not_put_it_in_the_seq_cst_order() {
    let relaxed = |it: &Shared| {
        it.x.store(1, Relaxed);
        it.x.load(SeqCst);
        it.load(0, &it.y, SeqCst);
    };
    let strong = |it: &Shared| {
        it.y.store(1, SeqCst);
        it.load(1, &it.x, SeqCst);
    };
    assert!(allows(&[0, 0], &[&relaxed, &strong]));
}
