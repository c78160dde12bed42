//! [`Select`] and the `select!` macros. They add a source of chance to the core's select.

use std::cell::Cell;
use std::hash::{BuildHasher, RandomState};
use std::ops::{Deref, DerefMut};

use corepool::channel;

use crate::Std;

/// The next number of the calling thread's xorshift generator (Marsaglia, 2003).
#[inline]
fn random() -> u32 {
    thread_local!(static STATE: Cell<u32> = const { Cell::new(0) });
    let mut state = STATE.get();
    if state == 0 {
        state = RandomState::new().hash_one(()) as u32 | 1;
    }
    state ^= state << 13;
    state ^= state >> 17;
    state ^= state << 5;
    STATE.set(state);
    state
}

/// A list of receivers and tasks, of which a thread waits for the first that is ready. Use it where
/// their number is not fixed, and [`select!`](super::select!) where it is.
///
/// Its methods are those of [`channel::Select`].
///
/// ```
/// use corepool_std::channel::{self, Select};
///
/// let (senders, receivers): (Vec<_>, Vec<_>) = (0..3).map(|_| channel::unbounded()).unzip();
/// std::thread::spawn(move || senders.iter().try_for_each(|sender| sender.send(10)));
///
/// let mut select = Select::new();
/// receivers.iter().for_each(|receiver| _ = select.recv(receiver));
/// let (mut open, mut sum) = (receivers.len(), 0);
/// while open > 0 {
///     let selected = select.select();
///     let index = selected.index();
///     match selected.recv(&receivers[index]) {
///         Ok(number) => sum += number,
///         Err(_) => {
///             select.remove(index);
///             open -= 1;
///         }
///     }
/// }
/// assert_eq!(sum, 30);
/// ```
#[derive(Debug)]
pub struct Select<'a>(channel::Select<'a, Std>);

impl Select<'_> {
    /// An empty list. The receivers and tasks that are ready take turns.
    #[inline]
    pub fn new() -> Self {
        Self(channel::Select::with_seed(Some(random())))
    }

    /// An empty list that always chooses the lowest index among those that are ready.
    #[inline]
    pub fn new_biased() -> Self {
        Self(channel::Select::with_seed(None))
    }
}

impl Default for Select<'_> {
    fn default() -> Self {
        Self::new()
    }
}

impl<'a> Deref for Select<'a> {
    type Target = channel::Select<'a, Std>;

    #[inline]
    fn deref(&self) -> &Self::Target {
        &self.0
    }
}

impl DerefMut for Select<'_> {
    #[inline]
    fn deref_mut(&mut self) -> &mut Self::Target {
        &mut self.0
    }
}

/// What the macros expand to.
pub mod macro_support {
    use std::time::Duration;

    use corepool::channel;
    pub use corepool::channel::{Limit, select_once};
    use corepool::platform::Instant;

    use crate::Std;

    /// One receiver or task.
    pub type Arm<'a> = channel::Arm<'a, Std>;

    /// The limit of a select with no `default` arm.
    pub const FOREVER: Limit = Limit::Until(Instant::NEVER);

    /// The seed of a fair select.
    #[inline]
    pub fn seed() -> Option<u32> {
        Some(super::random())
    }

    /// The limit of `default(timeout)`.
    #[inline]
    pub fn after(timeout: Duration) -> Limit {
        Limit::at::<Std>(timeout)
    }
}

/// Waits for the first of several receivers and tasks, and runs its arm. If several are ready, it
/// chooses one at random.
///
/// | Arm | Runs |
/// |---|---|
/// | `recv(receiver) -> result => ..` | With the result of a `recv` that did not wait |
/// | `finished(handle) => ..` | Once the task has finished. The arm may `join` the handle. |
/// | `default(timeout) => ..` | If nothing is ready within the `Duration` |
/// | `default => ..` | If nothing is ready now |
///
/// ```
/// use corepool_std::channel::{self, select};
/// use std::time::Duration;
///
/// let pool = corepool_std::executors::fixed(1)?;
/// let (_stop, stopped) = channel::bounded::<()>(0);
/// let task = pool.submit(|| 6 * 7)?;
/// let answer = select! {
///     finished(task) => task.join().ok(),
///     recv(stopped) -> _ => None,
///     default(Duration::from_secs(60)) => None,
/// };
/// assert_eq!(answer, Some(42));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[doc(hidden)]
#[macro_export]
macro_rules! __select {
    ($($arms:tt)*) => {
        $crate::__select_arms!(@next [$crate::channel::macro_support::seed()] [0] [] [] $($arms)*)
    };
}

/// [`select!`](crate::channel::select!), which chooses the first of the arms that are ready.
///
/// ```
/// use corepool_std::channel::{self, select_biased};
///
/// let ((urgent, first), (usual, second)) = (channel::unbounded(), channel::unbounded());
/// usual.send("later")?;
/// urgent.send("now")?;
/// let item = select_biased! {
///     recv(first) -> item => item?,
///     recv(second) -> item => item?,
/// };
/// assert_eq!(item, "now");
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[doc(hidden)]
#[macro_export]
macro_rules! __select_biased {
    ($($arms:tt)*) => {
        $crate::__select_arms!(@next [::core::option::Option::None] [0] [] [] $($arms)*)
    };
}

/// Reads the arms of a select one at a time, and then expands it. Its state is four groups: the
/// seed, the next index, the arms that it has read, and the `default` arm.
#[doc(hidden)]
#[macro_export]
macro_rules! __select_arms {
    // The head of an arm. Each expansion makes a `source` of its own.
    (@next $seed:tt $index:tt $arms:tt $default:tt
        recv($receiver:expr $(,)?) -> $result:pat => $($rest:tt)*
    ) => {
        $crate::__select_arms!(@body [$seed $index $arms $default]
            [recv source ($receiver) ($result)] $($rest)*)
    };
    (@next $seed:tt $index:tt $arms:tt $default:tt finished($handle:expr $(,)?) => $($rest:tt)*) => {
        $crate::__select_arms!(@body [$seed $index $arms $default]
            [finished source ($handle) (())] $($rest)*)
    };
    (@next $seed:tt $index:tt $arms:tt [] default $(($($timeout:expr $(,)?)?))? => $($rest:tt)*) => {
        $crate::__select_arms!(@body [$seed $index $arms []] [default ($($($timeout)?)?)] $($rest)*)
    };
    (@next [$seed:expr] $count:tt
        [$([$kind:ident $source:ident ($target:expr) ($result:pat) ($index:expr) $body:expr])*]
        [$($timeout:tt $default:expr)?]
    ) => {{
        $(let $source = &$target;)*
        let limit = $crate::__select_arms!(@limit $($timeout)?);
        let arms: [$crate::channel::macro_support::Arm<'_>; $crate::__select_arms!(@count $count)] =
            [$($crate::channel::macro_support::Arm::$kind($index, $source)),*];
        let selected = $crate::channel::macro_support::select_once(arms, $seed, limit);
        // Each branch consumes `selected` first, so that its body may move what the arms borrowed.
        $(if selected.as_ref().is_some_and(|selected| selected.index() == $index) {
            let $result = $crate::__select_arms!(@finish $kind selected $source);
            $body
        } else)* {
            ::core::mem::drop(selected);
            $crate::__select_arms!(@otherwise $($default)?)
        }
    }};
    (@next $($rest:tt)*) => {
        ::core::compile_error!(
            "a select has arms `recv(receiver) -> result => ..` and `finished(handle) => ..`, and \
             at most one `default => ..` or `default(timeout) => ..`"
        )
    };

    // The body of an arm. A block needs no comma after it.
    (@body $state:tt $head:tt $body:expr $(, $($rest:tt)*)?) => {
        $crate::__select_arms!(@add $state $head ($body) $($($rest)*)?)
    };
    (@body $state:tt $head:tt $body:block $($rest:tt)*) => {
        $crate::__select_arms!(@add $state $head ($body) $($rest)*)
    };
    (@add [$seed:tt $index:tt $arms:tt []] [default $timeout:tt] ($body:expr) $($rest:tt)*) => {
        $crate::__select_arms!(@next $seed $index $arms [$timeout $body] $($rest)*)
    };
    (@add [$seed:tt [$index:expr] [$($arms:tt)*] $default:tt] [$($head:tt)*] ($body:expr)
        $($rest:tt)*
    ) => {
        $crate::__select_arms!(@next $seed [$index + 1] [$($arms)* [$($head)* ($index) $body]]
            $default $($rest)*)
    };

    (@count [$count:expr]) => { $count };
    (@limit) => { || $crate::channel::macro_support::FOREVER };
    (@limit ()) => { || $crate::channel::macro_support::Limit::NoWait };
    (@limit ($timeout:expr)) => {{
        let timeout = $timeout;
        move || $crate::channel::macro_support::after(timeout)
    }};
    (@finish recv $selected:ident $source:ident) => { $selected.unwrap().recv($source) };
    (@finish finished $selected:ident $source:ident) => { ::core::mem::drop($selected) };
    (@otherwise) => { ::core::unreachable!("a select with no limit has chosen an arm") };
    (@otherwise $body:expr) => { $body };
}
