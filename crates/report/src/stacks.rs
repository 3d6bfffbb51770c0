//! A finding's call tree, as the outputs that export it for other tools take it.

use hotdiff_schema::{Tree, Unit};

/// A call tree whose indices have been checked, and what it measures.
#[derive(Clone, Copy, Debug)]
pub struct Stacks<'a> {
    pub(crate) tree: &'a Tree,
    pub(crate) metric: &'a str,
    pub(crate) unit: Unit,
    /// Whether it compares two sides. The tree of one profile has the same cost on both.
    pub(crate) has_sides: bool,
}

impl<'a> Stacks<'a> {
    /// Returns `None` if there is no tree, or if its indices are wrong, as they can be in a saved
    /// report that was edited.
    pub(crate) fn new(
        tree: Option<&'a Tree>,
        metric: &'a str,
        unit: Unit,
        has_sides: bool,
    ) -> Option<Self> {
        tree.filter(|tree| tree.is_sound()).map(|tree| Self {
            tree,
            metric,
            unit,
            has_sides,
        })
    }

    /// Tells whether its smallest paths were merged.
    pub fn is_pruned(&self) -> bool {
        self.tree.pruned.is_some()
    }
}
