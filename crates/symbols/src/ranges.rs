//! Finds the range that holds an address.

use std::collections::BTreeMap;

/// Address ranges that do not overlap. A new range evicts those in its way, as new code does.
pub(crate) struct Ranges<T>(BTreeMap<u64, (u64, T)>);

impl<T> Ranges<T> {
    pub fn new() -> Self {
        Self(BTreeMap::new())
    }

    pub fn insert(&mut self, start: u64, length: u64, value: T) {
        let end = start.saturating_add(length);
        while let Some((&old, _)) = self
            .0
            .range(..end)
            .next_back()
            .filter(|(_, (old_end, _))| *old_end > start)
        {
            self.0.remove(&old);
        }
        self.0.insert(start, (end, value));
    }

    pub fn get(&self, address: u64) -> Option<&T> {
        let (_, (end, value)) = self.0.range(..=address).next_back()?;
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
        assert_eq!(
            [9, 12, 15, 25].map(|at| ranges.get(at).copied()),
            [Some("kept"), None, Some("new"), None]
        );
    }
}
