//! Counting and grouping, which most methods need.

use std::hash::Hash;

use foldhash::HashMap;

/// Counts how often each item occurs.
pub(crate) fn count_each<T: Hash + Eq>(items: impl Iterator<Item = T>) -> HashMap<T, usize> {
    let mut counts = HashMap::default();
    items.for_each(|item| *counts.entry(item).or_default() += 1);
    counts
}

/// Returns the item at `index`, after growing the list with default items if it is too short.
pub(crate) fn get_or_grow<T: Default>(items: &mut Vec<T>, index: usize) -> &mut T {
    items.resize_with(items.len().max(index + 1), T::default);
    &mut items[index]
}
