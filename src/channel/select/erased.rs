//! [`Erased`]: room for one value whose type only its user knows.
//!
//! A select over receivers of different types holds the item that it has received in one of these.

use alloc::boxed::Box;
use core::marker::PhantomData;
use core::mem::MaybeUninit;

type Words = [usize; 4];

/// Holds a value that lives for `'a`, or nothing. A small value is stored inline, and a larger one
/// in a box.
pub(super) struct Erased<'a> {
    words: MaybeUninit<Words>,
    /// Drops the value. It is `None` while there is none.
    drop_value: Option<unsafe fn(&mut MaybeUninit<Words>)>,
    /// The value may borrow, and need not be `Send`.
    value: PhantomData<*const &'a ()>,
}

const fn is_inline<T>() -> bool {
    size_of::<T>() <= size_of::<Words>() && align_of::<T>() <= align_of::<Words>()
}

/// # Safety
///
/// `words` holds a `T` from [`Erased::put`], which nobody reads again.
#[inline]
unsafe fn read<T>(words: &mut MaybeUninit<Words>) -> T {
    let words = words.as_mut_ptr();
    // SAFETY: `put` made the same choice between the two forms.
    unsafe {
        if is_inline::<T>() { words.cast::<T>().read() } else { *words.cast::<Box<T>>().read() }
    }
}

impl<'a> Erased<'a> {
    #[inline]
    pub(super) fn empty() -> Self {
        Self { words: MaybeUninit::uninit(), drop_value: None, value: PhantomData }
    }

    #[inline]
    pub(super) fn is_empty(&self) -> bool {
        self.drop_value.is_none()
    }

    /// Stores `value`. An earlier value is leaked.
    #[inline]
    pub(super) fn put<T: 'a>(&mut self, value: T) {
        let words = self.words.as_mut_ptr();
        // SAFETY: the words are large and aligned enough for an inline `T`, and for a box.
        unsafe {
            if is_inline::<T>() {
                words.cast::<T>().write(value);
            } else {
                words.cast::<Box<T>>().write(Box::new(value));
            }
        }
        // SAFETY: `drop` calls this once, and only while the value is there.
        self.drop_value = Some(|words| drop(unsafe { read::<T>(words) }));
    }

    /// Removes the value, if there is one.
    ///
    /// # Safety
    ///
    /// The value, if any, is a `T`.
    #[inline]
    pub(super) unsafe fn take<T>(&mut self) -> Option<T> {
        // SAFETY: `drop_value` shows that there is a value, and clearing it prevents a second read.
        self.drop_value.take().map(|_| unsafe { read(&mut self.words) })
    }
}

impl Drop for Erased<'_> {
    #[inline]
    fn drop(&mut self) {
        if let Some(drop_value) = self.drop_value {
            // SAFETY: `put` chose this function for the value, which has not been taken.
            unsafe { drop_value(&mut self.words) };
        }
    }
}
