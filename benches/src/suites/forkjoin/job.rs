//! The jobs' inputs and serial parts. `java/ForkJoin.java` is the twin.
//!
//! The serial parts stay out of line, so that every library runs the same machine code for them.

use std::iter;

use crate::tasks::{Work, scramble};

const SEED: u64 = 0x9E37_79B9_7F4A_7C15;

#[derive(Clone, Copy)]
pub enum Job {
    Fib(u32),
    TreeSum { levels: u32 },
    Queens(u32),
    Search { leaves: u64 },
    Quicksort(usize),
    Multiply(usize),
    Leaves { depth: u32, work: Work },
}

pub enum Input {
    Fib(u32),
    TreeSum(Box<Node>),
    Queens(Board),
    Search(Branch),
    Quicksort(Vec<u64>),
    Multiply(Matrices),
    Leaves { depth: u32, work: Work },
}

impl Job {
    pub fn input(self) -> Input {
        match self {
            Self::Fib(n) => Input::Fib(n),
            Self::TreeSum { levels } => Input::TreeSum(Node::tree(levels)),
            Self::Queens(size) => {
                Input::Queens(Board { all: (1 << size) - 1, files: 0, rising: 0, falling: 0 })
            }
            Self::Search { leaves } => Input::Search(Branch { leaves, state: SEED }),
            Self::Quicksort(length) => Input::Quicksort(random_numbers().take(length).collect()),
            Self::Multiply(size) => {
                let mut cells = random_numbers().map(|number| (number % 16) as f64);
                let mut matrix = || cells.by_ref().take(size * size).collect();
                Input::Multiply(Matrices { size, left_rows: matrix(), right_columns: matrix() })
            }
            Self::Leaves { depth, work } => Input::Leaves { depth, work },
        }
    }

    pub fn in_java(self) -> String {
        match self {
            Self::Fib(n) => format!("fib {n}"),
            Self::TreeSum { levels } => format!("tree {levels}"),
            Self::Queens(size) => format!("queens {size}"),
            Self::Search { leaves } => format!("search {leaves}"),
            Self::Quicksort(length) => format!("quicksort {length}"),
            Self::Multiply(size) => format!("multiply {size}"),
            Self::Leaves { depth, work } => format!("leaves {depth} {}", work.steps),
        }
    }
}

/// Numbers of 63 bits, which Java orders in the same way.
fn random_numbers() -> impl Iterator<Item = u64> {
    iter::successors(Some(SEED), |state| Some(scramble(*state))).map(|state| state >> 1)
}

/// A checksum that depends on the order.
pub fn weighted_sum(numbers: impl Iterator<Item = u64>) -> u64 {
    numbers.zip(1..).fold(0, |sum, (number, place)| number.wrapping_mul(place).wrapping_add(sum))
}

pub struct Node {
    pub value: u64,
    pub children: Option<(Box<Node>, Box<Node>)>,
}

impl Node {
    fn tree(levels: u32) -> Box<Self> {
        let children = (levels > 1).then(|| (Self::tree(levels - 1), Self::tree(levels - 1)));
        Box::new(Self { value: levels.into(), children })
    }
}

/// The squares of the next rank that the queens so far attack, a bit for each.
#[derive(Clone, Copy)]
pub struct Board {
    all: u32,
    files: u32,
    rising: u32,
    falling: u32,
}

impl Board {
    pub fn free_squares(self) -> u32 {
        self.all & !(self.files | self.rising | self.falling)
    }

    pub fn with_queen(self, square: u32) -> Self {
        Self {
            all: self.all,
            files: self.files | square,
            rising: (self.rising | square) << 1,
            falling: (self.falling | square) >> 1,
        }
    }

    /// Whether what is left is too little to fork.
    pub fn is_deep(self) -> bool {
        self.files.count_ones() >= 4
    }

    #[inline(never)]
    pub fn solutions(self, mut squares: u32) -> u64 {
        let mut solutions = u64::from(self.files == self.all);
        while squares != 0 {
            let next = self.with_queen(squares & squares.wrapping_neg());
            solutions += next.solutions(next.free_squares());
            squares &= squares - 1;
        }
        solutions
    }
}

/// Part of a tree in which each fork gives one side, which side is random, at most an eighth.
#[derive(Clone, Copy)]
pub struct Branch {
    leaves: u64,
    state: u64,
}

impl Branch {
    pub fn split(self) -> Option<(Self, Self)> {
        if self.leaves == 1 {
            return None;
        }
        let state = scramble(self.state);
        let few = (self.leaves * ((state & 15) + 1) / 128).max(1);
        let left = if state & 16 == 0 { few } else { self.leaves - few };
        Some((Self { leaves: left, state }, Self { leaves: self.leaves - left, state: !state }))
    }

    #[inline(never)]
    pub fn evaluate(self) -> u64 {
        (0..256).fold(self.state, |state, _| scramble(state))
    }
}

pub const SORTED_SERIALLY: usize = 2_000;

/// Splits around the last number, which ends up between the two parts.
#[inline(never)]
pub fn partition(numbers: &mut [u64]) -> (&mut [u64], &mut [u64]) {
    let last = numbers.len() - 1;
    let (pivot, mut low) = (numbers[last], 0);
    for index in 0..last {
        let is_low = numbers[index] < pivot;
        numbers.swap(low, index);
        low += usize::from(is_low);
    }
    numbers.swap(low, last);
    let (low, rest) = numbers.split_at_mut(low);
    (low, &mut rest[1..])
}

/// Not the standard library's sort, which would make this a race between Rust's and Java's.
#[inline(never)]
pub fn serial_quicksort(numbers: &mut [u64]) {
    if numbers.len() > 1 {
        let (low, high) = partition(numbers);
        serial_quicksort(low);
        serial_quicksort(high);
    }
}

pub struct Matrices {
    pub size: usize,
    left_rows: Vec<f64>,
    right_columns: Vec<f64>,
}

impl Matrices {
    /// By dot products, whose order of addition leaves the compilers little to differ in.
    #[inline(never)]
    pub fn product_row(&self, index: usize, product: &mut [f64]) {
        let row = &self.left_rows[index * self.size..][..self.size];
        for (cell, column) in iter::zip(product, self.right_columns.chunks(self.size)) {
            *cell = iter::zip(row, column).map(|(a, b)| a * b).sum();
        }
    }
}
