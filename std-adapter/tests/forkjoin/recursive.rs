//! `RecursiveTask` and `RecursiveAction`.

use corepool_std::{ForkContext, RecursiveAction, RecursiveTask, scope};

use crate::support::{Counter, watchdog};
use crate::{fail, panic_of, pool};

struct Fib(u32);

impl RecursiveTask for Fib {
    type Output = u32;

    fn compute(self, cx: &ForkContext) -> u32 {
        match self.0 {
            u32::MAX => fail("too large"),
            small @ 0..2 => small,
            n => Self::invoke_all(cx, [Self(n - 1), Self(n - 2)]).iter().sum(),
        }
    }
}

struct Visit(u32, Counter);

impl RecursiveAction for Visit {
    fn compute(self, cx: &ForkContext) {
        self.1.bump();
        Self::invoke_all(cx, (0..self.0).map(|depth| Self(depth, self.1.clone())));
    }
}

#[test]
fn a_task_can_be_invoked_forked_and_submitted() {
    let _watchdog = watchdog();
    let pool = pool(3);
    assert_eq!(Fib(15).invoke(), 610);
    assert_eq!(Fib(15).invoke_in(&pool), 610);
    assert_eq!(scope(|scope| Fib(15).fork(scope).join()), 610);
    assert_eq!(Fib(15).submit_to(&pool).unwrap().join().unwrap(), 610);
}

#[test]
fn an_action_can_be_invoked_forked_and_submitted() {
    let _watchdog = watchdog();
    let (pool, visits) = (pool(3), Counter::default());
    let visit = || Visit(8, visits.clone());
    visit().invoke();
    visit().invoke_in(&pool);
    scope(|scope| visit().fork(scope).join());
    visit().submit_to(&pool).unwrap().join().unwrap();
    assert_eq!(visits.get(), 4 * 256);
}

#[test]
fn invoke_all_keeps_the_order_and_passes_a_panic_on() {
    pool(3).invoke(|cx| {
        assert_eq!(Fib::invoke_all(cx, (0..8).map(Fib)), [0, 1, 1, 2, 3, 5, 8, 13]);
        assert_eq!(Fib::invoke_all(cx, []), []);
        assert_eq!(panic_of(|| Fib::invoke_all(cx, [3, u32::MAX, 4].map(Fib))), "too large");
    });
}
