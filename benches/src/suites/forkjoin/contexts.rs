//! The algorithms, compiled once for each library's `join`.

use super::algorithms::algorithms;

algorithms!(with_corepool, &corepool_std::ForkContext);
algorithms!(with_free_join, super::FreeJoin);
algorithms!(with_chili, &mut chili::Scope<'_>, runs_second_first: true);
algorithms!(with_rayon, super::Rayon);
algorithms!(with_serial, super::Serial);

/// Makes a context, of no size, for a `join` that takes none.
macro_rules! free_join {
    ($context:ident, $join:path) => {
        #[derive(Clone, Copy)]
        pub struct $context;

        impl $context {
            #[inline(always)]
            fn join<A: Send, B: Send>(
                self,
                a: impl FnOnce(Self) -> A + Send,
                b: impl FnOnce(Self) -> B + Send,
            ) -> (A, B) {
                $join(move || a(Self), move || b(Self))
            }
        }
    };
}

free_join!(FreeJoin, corepool_std::join);
free_join!(Rayon, rayon::join);
free_join!(Serial, one_after_the_other);

#[inline(always)]
fn one_after_the_other<A, B>(a: impl FnOnce() -> A, b: impl FnOnce() -> B) -> (A, B) {
    (a(), b())
}
