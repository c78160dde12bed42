//! A deque has one owner. That includes a worker's own, which its `ForkContext` stands for.

use std::thread;

use corepool::lockfree::deque::{Owner, StaticOwner, Thief};
use corepool_std::ForkContext;

fn sync<T: Sync>() {}

fn shared() {
    sync::<Owner<u8>>(); //~ cannot be shared between threads
    sync::<StaticOwner<'_, u8, 2>>(); //~ cannot be shared between threads
    sync::<ForkContext>(); //~ cannot be shared between threads
}

fn a_half_uses_its_parents_context(cx: &ForkContext) {
    cx.join(|_| (), |_| cx.join(|_| (), |_| ())); //~ cannot be shared between threads
}

fn cloned(growing: Owner<u8>, fixed: StaticOwner<'_, u8, 2>) {
    growing.clone(); //~ no method named `clone`
    fixed.clone(); //~ no method named `clone`
}

fn a_thief_acts_as_the_owner(thief: Thief<u8>) {
    thief.push(1); //~ no method named `push`
    thief.pop(); //~ no method named `pop`
}

fn moved_to_one_thread_at_a_time(growing: Owner<u8>, fixed: StaticOwner<'static, u8, 2>) {
    thread::spawn(move || (growing.pop(), fixed.pop()));
    growing.push(1); //~ borrow of moved value
    fixed.push(1); //~ borrow of moved value
}
