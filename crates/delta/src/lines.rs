//! Gives each source line's cost on both sides.

use hotdiff_profile::TextId;
use hotdiff_schema::Pair;

use crate::joint::map_in_parallel;
use crate::tally::Tally;
use crate::{Cost, Delta};

/// One line number on both sides. After an edit, it may stand for other code in the other build.
#[derive(Clone, Debug, PartialEq)]
pub struct LineDelta {
    /// The function that the line ran in.
    pub function: TextId,
    /// The source file, as the profile recorded it.
    pub file: TextId,
    /// The line's number.
    pub line: u32,
    /// The line's mean cost per run.
    pub cost: Cost<Pair<f64>>,
}

impl Delta {
    /// Lists every source line that a sample passed through, with its cost on both sides. A frame
    /// is left out unless its function, file and line are all known.
    pub fn lines(&self) -> Vec<LineDelta> {
        let by_line = Tally::new(&self.tree, |frame| {
            Some((frame.function?, frame.file?, frame.line?))
        });
        let costs = map_in_parallel(&self.mean_weights, |own| by_line.sum(&self.tree, own));

        let mut lines = Vec::new();
        for (key, &((function, file, line), _)) in by_line.keys.iter().enumerate() {
            let cost = Cost {
                own: costs.map(|costs| costs[key].own),
                total: costs.map(|costs| costs[key].total),
            };
            if cost != Cost::default() {
                lines.push(LineDelta {
                    function,
                    file,
                    line,
                    cost,
                });
            }
        }
        lines
    }
}
