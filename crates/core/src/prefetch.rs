//! A large world does not fit the processor's cache, and a busy loop keeps few loads in flight.

use std::hint::black_box;

const LINE_BYTES: usize = 64;

/// Loads values that are about to be needed. This loop is so short that their misses overlap.
#[inline]
pub(crate) fn prefetch(values: impl Iterator<Item = u32>) {
    black_box(values.fold(0, |all, value| all ^ value));
}

/// One item from each cache line of the slice.
#[inline]
pub(crate) fn lines<T>(items: &[T]) -> impl Iterator<Item = &T> {
    items.iter().step_by((LINE_BYTES / size_of::<T>()).max(1))
}
