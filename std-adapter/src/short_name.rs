//! The name under which Linux shows a worker in `top`, `perf` and debuggers.
//!
//! The kernel keeps 15 bytes. The standard library cuts the end off a longer name, and with it the
//! worker's number. We cut the prefix instead. `Thread::name` still gives the whole name.

use std::ffi::CString;
use std::thread;

const LIMIT: usize = 15;

/// Shortens the kernel's name for the calling thread, unless a factory has given it another `name`.
pub(crate) fn show(name: &str) {
    if name.len() > LIMIT
        && thread::current().name() == Some(name)
        && let Ok(short) = CString::new(shorten(name))
    {
        // Where a sandbox refuses, the thread keeps the name that it has.
        let _ = rustix::thread::set_name(&short);
    }
}

fn shorten(name: &str) -> String {
    let (prefix, number) = name.split_at(name.rfind('-').unwrap_or(0));
    // The default prefix has the pool's number in the middle.
    let prefix = prefix.strip_suffix("-thread").unwrap_or(prefix);
    let room = LIMIT.saturating_sub(number.len());
    if let Some(pool) = prefix.strip_prefix("pool-").filter(|pool| pool.parse::<u64>().is_ok())
        && prefix.len() > room
    {
        return format!("p{}{number}", &pool[pool.len().saturating_sub(room.saturating_sub(1))..]);
    }
    let end = (0..=room.min(prefix.len())).rfind(|&end| prefix.is_char_boundary(end)).unwrap_or(0);
    format!("{}{number}", &prefix[..end])
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_short_name_keeps_its_numbers() {
        for (name, short) in [
            ("pool-1-thread-10", "pool-1-10"),
            ("pool-12345-thread-1234", "pool-12345-1234"),
            ("pool-1234567-thread-12345", "p1234567-12345"),
            ("thumbnail-encoder-12", "thumbnail-en-12"),
            ("äöüäöüäöü-1", "äöüäöü-1"),
        ] {
            assert_eq!(super::shorten(name), short);
        }
    }
}
