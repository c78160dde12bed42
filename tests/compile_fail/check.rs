//! Compiles the files that the argument names, and compares their errors with the `.stderr` files.

use std::env;

fn main() {
    let cases = env::args().nth(1).unwrap_or("cases/*.rs".into());
    trybuild::TestCases::new().compile_fail(cases);
}
