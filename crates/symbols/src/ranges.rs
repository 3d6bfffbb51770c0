//! Finds the range that holds an address.

use std::collections::BTreeMap;

/// Address ranges that do not overlap. A new range evicts those in its way, as new code does.
pub(crate) struct Ranges<T> {
    /// Each range's end, which is not a part of it, and its value.
    by_start: BTreeMap<u64, (u64, T)>,
}

impl<T> Ranges<T> {
    pub fn new() -> Self {
        Self {
            by_start: BTreeMap::new(),
        }
    }

    /// Adds a range, and removes the whole of every range that it overlaps. An empty one overlaps
    /// nothing, and is left out.
    pub fn insert(&mut self, start: u64, length: u64, value: T) {
        if length == 0 {
            return;
        }

        let end = start.saturating_add(length);
        while let Some((&old_start, &(old_end, _))) = self.by_start.range(..end).next_back()
            && old_end > start
        {
            self.by_start.remove(&old_start);
        }
        self.by_start.insert(start, (end, value));
    }

    pub fn get(&self, address: u64) -> Option<&T> {
        let (_, (end, value)) = self.by_start.range(..=address).next_back()?;
        (address < *end).then_some(value)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn newer_code_replaces_what_it_overlaps() {
        let mut ranges = Ranges::new();
        ranges.insert(0, 10, "kept");
        ranges.insert(10, 10, "old");
        ranges.insert(15, 10, "new");
        ranges.insert(5, 0, "empty");
        assert_eq!(
            [9, 12, 15, 25].map(|address| ranges.get(address).copied()),
            [Some("kept"), None, Some("new"), None]
        );
    }
}
