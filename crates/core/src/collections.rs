//! Two small indexes that several modules keep.

use std::collections::{BTreeSet, hash_map::Entry};
use std::hash::Hash;

use foldhash::HashMap;

/// Several values per key, in order. `V::default()` must be the least value.
#[derive(Default)]
pub(crate) struct MultiMap<K, V>(pub BTreeSet<(K, V)>);

impl<K: Ord + Copy, V: Ord + Copy + Default> MultiMap<K, V> {
    pub fn get(&self, key: K) -> impl Iterator<Item = V> {
        self.0.range((key, V::default())..).map_while(move |&(k, v)| (k == key).then_some(v))
    }

    /// Moves `value` from one key to another. `None` is no key.
    pub fn rekey(&mut self, value: V, old: Option<K>, new: Option<K>) {
        if let Some(old) = old {
            self.0.remove(&(old, value));
        }
        self.0.extend(new.map(|new| (new, value)));
    }

    /// Removes the key's values, and returns them.
    pub fn take(&mut self, key: K) -> Vec<V> {
        let values: Vec<V> = self.get(key).collect();
        values.iter().for_each(|&value| self.rekey(value, Some(key), None));
        values
    }
}

/// A count per key. A key whose count falls to zero takes no memory.
#[derive(Default)]
pub(crate) struct Counts<K>(HashMap<K, u32>);

impl<K: Eq + Hash> Counts<K> {
    #[inline]
    pub fn get(&self, key: K) -> u32 {
        self.0.get(&key).copied().unwrap_or(0)
    }

    pub fn increment(&mut self, key: K) {
        *self.0.entry(key).or_default() += 1;
    }

    pub fn decrement(&mut self, key: K) {
        if let Entry::Occupied(mut count) = self.0.entry(key) {
            *count.get_mut() -= 1;
            if *count.get() == 0 {
                count.remove();
            }
        }
    }
}
