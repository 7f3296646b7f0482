//! Groups items by a key.

use std::hash::Hash;

use indexmap::IndexMap;

/// Keeps the order in which the keys and the items first appear.
pub fn grouped<Key: Hash + Eq, Item>(items: impl IntoIterator<Item = (Key, Item)>) -> Vec<(Key, Vec<Item>)> {
    let mut groups = IndexMap::<Key, Vec<Item>>::new();
    for (key, item) in items {
        groups.entry(key).or_default().push(item);
    }
    groups.into_iter().collect()
}
