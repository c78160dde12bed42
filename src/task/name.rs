//! The name of a task, for a pool's dump.
//!
//! A [`TaskName`] is a function that gives the type name of the task's closure. It is one word, so a
//! worker can publish it in a [`NameSlot`] with one store.

use core::sync::atomic::{AtomicPtr, Ordering::Relaxed};

pub(crate) type TaskName = fn() -> &'static str;

/// The name of the task that one thread runs. Every access is Relaxed, as a function needs no ordering.
#[derive(Debug, Default)]
pub struct NameSlot(AtomicPtr<()>);

impl NameSlot {
    #[inline]
    pub(crate) fn set(&self, name: Option<TaskName>) {
        self.0.store(name.map_or(core::ptr::null_mut(), |name| name as *mut ()), Relaxed);
    }

    pub(crate) fn get(&self) -> Option<&'static str> {
        // SAFETY: `set` stores null or a `TaskName`, and null is the representation of `None`.
        let name =
            unsafe { core::mem::transmute::<*mut (), Option<TaskName>>(self.0.load(Relaxed)) };
        name.map(|name| users_part(name()))
    }
}

/// Finds the user's closure among the generic arguments of this library's wrappers.
fn users_part(name: &str) -> &str {
    const LIBRARIES: [&str; 5] = ["corepool::", "corepool_std::", "core::", "alloc::", "std::"];
    let is_users = |path: &&str| {
        let end = path.find(['<', ',', '>', ' ']).unwrap_or(path.len());
        path[..end].contains("::")
            && path.starts_with(|first: char| first.is_alphabetic() || first == '_')
            && !LIBRARIES.iter().any(|library| path.starts_with(library))
    };
    if !name.starts_with("corepool::") && !name.starts_with("corepool_std::") {
        return name;
    }
    let starts = name.match_indices(['<', ' ']).map(|(index, _)| &name[index + 1..]);
    let mut arguments = starts.filter(is_users).map(first_argument);
    let closure = arguments.clone().find(|argument| argument.ends_with("{{closure}}"));
    closure.or_else(|| arguments.next()).unwrap_or(name)
}

/// The text up to the first comma or closing bracket that is outside all brackets. An arrow is no
/// bracket.
fn first_argument(list: &str) -> &str {
    let mut depth = 0_usize;
    let mut characters =
        list.char_indices().filter(|&(at, it)| it != '>' || !list[..at].ends_with('-'));
    let end = characters.find(|(_, character)| match character {
        ',' | '>' | ')' if depth == 0 => true,
        _ => {
            depth += usize::from(matches!(character, '<' | '('));
            depth -= usize::from(matches!(character, '>' | ')'));
            false
        }
    });
    &list[..end.map_or(list.len(), |(at, _)| at)]
}

#[cfg(test)]
mod tests {
    use super::users_part;

    #[test]
    fn wrappers_are_left_out_of_a_name() {
        assert_eq!(users_part("app::f<u8>::{{closure}}"), "app::f<u8>::{{closure}}");
        let wrapped =
            "corepool::a<corepool_std::Std, app::Row, app::f<u8, u8>::{{closure}}>::{{closure}}";
        assert_eq!(users_part(wrapped), "app::f<u8, u8>::{{closure}}");
        assert_eq!(users_part("corepool::a<u8, app::run>"), "app::run");
        assert_eq!(users_part("corepool::a<app::f<fn() -> u8>::g>"), "app::f<fn() -> u8>::g");
        assert_eq!(users_part("corepool::a<u8>"), "corepool::a<u8>");
    }
}
