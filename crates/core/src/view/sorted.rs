//! Changes many items of a list at once, moving each of the others at most one time.

/// Inserts `item(n)` before the item that is now at `indexes[n]`. The indexes never fall.
#[inline]
pub(super) fn insert_all<T: Copy>(
    items: &mut Vec<T>,
    indexes: &[usize],
    item: impl Fn(usize) -> T,
) {
    let mut unmoved = items.len();
    reserve(items, indexes.len());
    items.extend((0..indexes.len()).map(&item));
    for (earlier, &index) in indexes.iter().enumerate().rev() {
        items.copy_within(index..unmoved, index + earlier + 1);
        items[index + earlier] = item(earlier);
        unmoved = index;
    }
}

/// Removes the items at the rising `indexes`.
#[inline]
pub(super) fn remove_all<T: Copy>(items: &mut Vec<T>, indexes: &[usize]) {
    for (earlier, &index) in indexes.iter().enumerate() {
        let end = indexes.get(earlier + 1).copied().unwrap_or(items.len());
        items.copy_within(index + 1..end, index - earlier);
    }
    items.truncate(items.len() - indexes.len());
    trim(items);
}

/// Views are many and their sizes steady, so doubling would waste a lot.
#[inline]
pub(super) fn reserve<T>(items: &mut Vec<T>, more: usize) {
    if items.capacity() - items.len() < more {
        items.reserve_exact(more + items.len() / 16);
    }
}

#[inline]
pub(super) fn trim<T>(items: &mut Vec<T>) {
    if items.capacity() > 2 * items.len() + 64 {
        items.shrink_to_fit();
    }
}
