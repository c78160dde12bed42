//! A deque has one owner. That includes a worker's own, which its `ForkContext` stands for.

use std::thread;

use corepool::lockfree::deque::{Owner, StaticOwner, Thief};
use corepool_std::ForkContext;

fn sync<T: Sync>() {}

fn shared() {
    sync::<Owner<u8>>();
    sync::<StaticOwner<'_, u8, 2>>();
    sync::<ForkContext>();
}

fn a_half_uses_its_parents_context(cx: &ForkContext) {
    cx.join(|_| (), |_| cx.join(|_| (), |_| ()));
}

fn cloned(growing: Owner<u8>, in_static: StaticOwner<'_, u8, 2>) {
    growing.clone();
    in_static.clone();
}

fn a_thief_acts_as_the_owner(thief: Thief<u8>) {
    thief.push(1);
    thief.pop();
}

fn moved_to_one_thread_at_a_time(growing: Owner<u8>, in_static: StaticOwner<'static, u8, 2>) {
    thread::spawn(move || (growing.pop(), in_static.pop()));
    growing.push(1);
    in_static.push(1);
}

fn main() {}
