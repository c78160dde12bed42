//! The parallel halves of the jobs.
//!
//! This is a macro because the libraries' contexts differ in kind (a shared reference, a unique
//! one, or none), and a trait over them would add an indirection to some and not to others.

/// Makes a module whose `run` does any job through the `join` method of `$context`.
macro_rules! algorithms {
    ($module:ident, $context:ty) => {
        algorithms!($module, $context, runs_second_first: false);
    };
    ($module:ident, $context:ty, runs_second_first: $runs_second_first:literal) => {
        pub mod $module {
            use $crate::suites::forkjoin::job::*;
            use $crate::tasks::Work;

            pub fn run(cx: $context, input: &Input) -> u64 {
                match input {
                    Input::Fib(n) => fib(cx, *n),
                    Input::TreeSum(root) => tree_sum(cx, root),
                    Input::Queens(board) => queens(cx, *board, board.free_squares()),
                    Input::Search(root) => search(cx, *root),
                    Input::Quicksort(numbers) => {
                        let mut numbers = numbers.clone();
                        quicksort(cx, &mut numbers);
                        weighted_sum(numbers.into_iter())
                    }
                    Input::Multiply(matrices) => {
                        let mut product = vec![0.0; matrices.size * matrices.size];
                        multiply(cx, matrices, 0, &mut product);
                        weighted_sum(product.into_iter().map(|cell| cell as u64))
                    }
                    Input::Leaves { depth, work } => leaves(cx, *depth, *work),
                }
            }

            fn fib(cx: $context, n: u32) -> u64 {
                if n < 2 {
                    return n.into();
                }
                let (a, b) = cx.join(|cx| fib(cx, n - 1), |cx| fib(cx, n - 2));
                a + b
            }

            fn tree_sum(cx: $context, node: &Node) -> u64 {
                let Some((left, right)) = &node.children else { return node.value };
                // Everyone starts with the child that was allocated last, and so walks memory in one
                // direction. The other order is several times slower, whichever library takes it.
                let (left, right) = if $runs_second_first { (left, right) } else { (right, left) };
                let (a, b) = cx.join(|cx| tree_sum(cx, left), |cx| tree_sum(cx, right));
                node.value + a + b
            }

            /// Counts the solutions whose next queen stands on one of `squares`.
            fn queens(cx: $context, board: Board, squares: u32) -> u64 {
                if squares == 0 || board.is_deep() {
                    return board.solutions(squares);
                }
                let square = squares & squares.wrapping_neg();
                let next = board.with_queen(square);
                let (a, b) = cx.join(
                    |cx| queens(cx, next, next.free_squares()),
                    |cx| queens(cx, board, squares ^ square),
                );
                a + b
            }

            fn search(cx: $context, branch: Branch) -> u64 {
                let Some((left, right)) = branch.split() else { return branch.evaluate() };
                let (a, b) = cx.join(|cx| search(cx, left), |cx| search(cx, right));
                a.wrapping_add(b)
            }

            fn quicksort(cx: $context, numbers: &mut [u64]) {
                if numbers.len() <= SORTED_SERIALLY {
                    return serial_quicksort(numbers);
                }
                let (low, high) = partition(numbers);
                cx.join(|cx| quicksort(cx, low), |cx| quicksort(cx, high));
            }

            /// Fills `rows`, which start at row `first` of the product.
            fn multiply(cx: $context, matrices: &Matrices, first: usize, rows: &mut [f64]) {
                let half = rows.len() / matrices.size / 2;
                if half == 0 {
                    return matrices.product_row(first, rows);
                }
                let (top, bottom) = rows.split_at_mut(half * matrices.size);
                cx.join(
                    |cx| multiply(cx, matrices, first, top),
                    |cx| multiply(cx, matrices, first + half, bottom),
                );
            }

            fn leaves(cx: $context, depth: u32, work: Work) -> u64 {
                let leaf = || {
                    work.run();
                    1
                };
                let (a, b) = match depth {
                    0 => cx.join(|_| leaf(), |_| leaf()),
                    _ => cx.join(|cx| leaves(cx, depth - 1, work), |_| 1),
                };
                a + b
            }
        }
    };
}

pub(super) use algorithms;
