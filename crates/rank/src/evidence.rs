//! Everything that is known about the regression, gathered once for all changes.

use hotdiff_change::{Change, ChangeKind, Gist, Part};
use hotdiff_delta::Delta;
use hotdiff_profile::names;
use hotdiff_schema::{FunctionDelta, Pair, Side};
use rustc_hash::FxHashMap;

use crate::chains::{Chain, Uses};
use crate::clue::Trail;
use crate::code::{Code, Subject};
use crate::measure::{InFunction, Measurements, OnChange};
use crate::places::Places;

pub(crate) struct Findings<'a> {
    pub delta: &'a Delta,
    pub code: &'a Code<'a>,
    pub places: &'a Places,
    pub measurements: &'a Measurements,
    /// Of each change.
    pub gists: &'a [Gist],
    pub drift: f64,
    /// What there is to explain.
    pub growth: f64,
    /// The largest share of it on the lines of any one change.
    pub most_in_one_change: f64,
    /// The cost of the costliest function that has each word in its name.
    pub by_word: FxHashMap<&'a str, Pair<f64>>,
    /// What traces add.
    pub trail: Option<Trail<'a>>,
}

/// A change, with what is known about it.
pub(crate) struct Candidate<'a> {
    /// Its position among the changes.
    pub position: usize,
    pub change: &'a Change,
    pub gist: &'a Gist,
    pub measured: &'a OnChange,
    pub function: &'a InFunction,
    /// Through what it defines.
    pub chain: Chain,
    /// Through a field or constant that it names.
    pub mention: Chain,
    /// The growth that starts in its file.
    pub nearby: f64,
}

impl<'a> Findings<'a> {
    pub fn new(
        delta: &'a Delta,
        code: &'a Code<'a>,
        places: &'a Places,
        measurements: &'a Measurements,
        gists: &'a [Gist],
        functions: &'a [FunctionDelta],
    ) -> Self {
        let drift = measurements.scale.drift;
        let growth = hotdiff_delta::growth(delta, drift);
        let mut by_word: FxHashMap<_, Pair<f64>> = FxHashMap::default();
        for function in functions {
            for word in names::segments(&function.name) {
                let most = by_word.entry(word).or_default();
                *most = Pair::from_fn(|side| most[side].max(function.total[side]));
            }
        }
        let on_lines = measurements
            .changes
            .iter()
            .zip(gists)
            .filter(|(_, gist)| !gist.is_rewording());
        let claim = |change: &OnChange| match measurements.function(change.subject) {
            function if function.is_newcomer => function.claimed,
            _ => change.claimed,
        };
        let most = on_lines
            .map(|(change, _)| claim(change).excess(drift))
            .fold(0.0, f64::max);
        let most_in_one_change = (most / growth).min(1.0);
        Self {
            delta,
            code,
            places,
            measurements,
            gists,
            drift,
            growth,
            most_in_one_change,
            by_word,
            trail: None,
        }
    }

    /// Every change that is not inert.
    pub fn candidates(&self) -> Vec<Candidate<'a>> {
        let uses = Uses::new(self.code, self.measurements, self.drift);
        let mut by_file: FxHashMap<usize, f64> = FxHashMap::default();
        for (subject, function) in &self.measurements.functions {
            if let Subject::Defined(Side::After, at) = subject {
                *by_file.entry(at.file).or_default() += function.originated.excess(self.drift);
            }
        }
        let candidate = |(position, change): (usize, &'a Change)| {
            let measured = &self.measurements.changes[position];
            let (chain, mention) = match change.kind {
                ChangeKind::Test | ChangeKind::Build | ChangeKind::Dependency => Default::default(),
                _ => (
                    uses.through_definition(change),
                    uses.through_mentions(change),
                ),
            };
            Candidate {
                position,
                change,
                gist: &self.gists[position],
                measured,
                function: self.measurements.function(measured.subject),
                chain,
                mention,
                nearby: by_file
                    .get(&change.parts[0].new.file)
                    .copied()
                    .unwrap_or(0.0),
            }
        };
        let changes = self.code.changes.changes.iter().enumerate();
        changes
            .filter(|(_, change)| change.kind != ChangeKind::Inert)
            .map(candidate)
            .collect()
    }

    /// The function that holds a part's lines.
    pub fn function_at(&self, part: &Part) -> &'a InFunction {
        let owner = self
            .code
            .owner(Side::After, part.new)
            .or(self.code.owner(Side::Before, part.old));
        self.measurements.function(owner)
    }

    /// The share of the regression that this cost's growth makes, from 0 to 1.
    pub fn share(&self, cost: Pair<f64>) -> f64 {
        self.fraction(cost.excess(self.drift))
    }

    pub fn fraction(&self, growth: f64) -> f64 {
        (growth / self.growth).clamp(0.0, 1.0)
    }
}
