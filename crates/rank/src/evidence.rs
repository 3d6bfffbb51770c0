//! Everything that is known about the regression, gathered once for all changes.

use hotdiff_change::{Change, ChangeKind};
use hotdiff_delta::{Delta, Pair};

use crate::chains::{Chain, Uses, through_dependency};
use crate::code::Code;
use crate::measure::{InFunction, Measurements, OnChange};
use crate::places::Places;

pub(crate) struct Findings<'a> {
    pub delta: &'a Delta,
    pub code: &'a Code<'a>,
    pub places: &'a Places,
    pub measurements: &'a Measurements,
    pub drift: f64,
    /// What there is to explain.
    pub growth: f64,
}

/// A change, with what is known about it.
pub(crate) struct Candidate<'a> {
    /// Its position among the changes.
    pub position: usize,
    pub change: &'a Change,
    pub measured: &'a OnChange,
    pub function: &'a InFunction,
    /// Through what it defines, or through the dependency that it changes.
    pub chain: Chain,
    pub mention: Chain,
}

impl<'a> Findings<'a> {
    /// Every change that is not inert.
    pub fn candidates(&self) -> Vec<Candidate<'a>> {
        let uses = Uses::new(self.code, self.measurements, self.drift);
        let candidate = |(position, change): (usize, &'a Change)| {
            let measured = &self.measurements.changes[position];
            let (chain, mention) = match (change.kind, self.code.changes.subject(change)) {
                (ChangeKind::Dependency, Some(it)) => (
                    through_dependency(&it.name, self.delta, self.places, self.drift),
                    Chain::default(),
                ),
                (ChangeKind::Test | ChangeKind::Build, _) => Default::default(),
                _ => (uses.from_definition(change), uses.from_mentions(change)),
            };
            Candidate {
                position,
                change,
                measured,
                function: self.measurements.function(measured.subject),
                chain,
                mention,
            }
        };
        self.code
            .changes
            .changes
            .iter()
            .enumerate()
            .filter(|(_, change)| change.kind != ChangeKind::Inert)
            .map(candidate)
            .collect()
    }

    /// The share of the regression that this cost's growth makes, from 0 to 1.
    pub fn share(&self, cost: Pair<f64>) -> f64 {
        self.fraction(cost.excess(self.drift))
    }

    pub fn fraction(&self, growth: f64) -> f64 {
        (growth / self.growth).clamp(0.0, 1.0)
    }
}
