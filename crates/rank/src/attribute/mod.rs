//! Works out what each change and each function costs, and where the growth starts.
//!
//! Inclusive cost alone cannot name a cause, because it grows in every function on the way from
//! `main` to the slow code. So the stacks are walked three times (`walk`). The first walk adds up
//! the costs (`tally`). The second measures the other work of each changed function's callers,
//! from which `blame` tells a function that got slower from one that is only called more. The
//! third hands each sample from the leaf to the root, and each function keeps its blame's worth.

mod blame;
mod hand_up;
mod tally;
mod walk;

use std::collections::BTreeMap;
use std::mem::discriminant;

use hotdiff_change::Gist;
use hotdiff_profile::{CallTree, TextId, names};
use hotdiff_schema::Pair;
use rustc_hash::FxHashMap;

pub(crate) use self::blame::{Blame, Scale, growth_beyond_surroundings};
use self::tally::Roles;
use self::walk::Walker;
use crate::Case;
use crate::locate::{Code, Places, Subject};

/// The costs of all changes and of all functions that ran.
pub(crate) struct Attribution {
    /// There is one for each change, in the order of the change set.
    pub changes: Vec<ChangeCosts>,
    pub functions: FxHashMap<Subject, FunctionCosts>,
    /// The cost of the samples that have no frame of the repository.
    pub outside_repository: Pair<f64>,
    /// The cost that no changed function is blamed for.
    pub unattributed: Pair<f64>,
    pub scale: Scale,
    /// The zeros that stand for any function without samples.
    unsampled: FunctionCosts,
}

/// The costs of one change's lines: the old lines before, and the new lines after.
#[derive(Clone, Default)]
pub(crate) struct ChangeCosts {
    /// The function or definition that the change is in.
    pub subject: Option<Subject>,
    /// The cost of its lines, with all that they call.
    pub inclusive: Pair<f64>,
    /// The inclusive cost of the samples in which no other change's line is nearer to the leaf.
    pub deepest: Pair<f64>,
    /// The cost attributed to its function, of the samples that pass through its lines.
    pub attributed: Pair<f64>,
    /// The inclusive cost of each part, in the order of `Change::all_parts`.
    pub parts: Vec<Pair<f64>>,
}

/// The costs of one function. A dependency whose version changed counts as one function.
#[derive(Default)]
pub(crate) struct FunctionCosts {
    /// Its cost with all that it calls.
    pub inclusive: Pair<f64>,
    /// Its cost with the libraries and new helpers that it calls, but no other function of ours.
    pub own: Pair<f64>,
    /// The inclusive cost of the samples in which no other changed function is nearer to the leaf.
    pub deepest: Pair<f64>,
    /// The cost that is blamed on it. From leaf to root, each changed function keeps the fraction
    /// [`Blame::fault`] of what is left of a sample.
    pub attributed: Pair<f64>,
    /// The cost that starts in it. This is handed up in the same way, but through all functions.
    pub originated: Pair<f64>,
    /// The part of the inclusive cost in which it was inlined into its caller.
    pub inlined: Pair<f64>,
    /// Whether the diff adds it, or brings it from another file.
    pub is_new: bool,
    /// The largest share of its time that the lines of any one change lost. In a recursion,
    /// `pieces` misses that, since it counts only the innermost frame.
    pub share_lost_by_a_change: f64,
    pub blame: Blame,
    /// Whether its frames tell where in it a sample was, and not only what it called.
    pub has_lines: bool,
    /// Its inclusive cost, split by where in it the samples were.
    pub pieces: FxHashMap<Piece, Pair<f64>>,
    /// Its inclusive cost under each function of the repository that calls it.
    pub callers: FxHashMap<Subject, Pair<f64>>,
    /// Its main caller, that one's main caller and so on, each with the cost of the samples that
    /// this function is not in. Only changed functions have this.
    pub other_work_of_callers: Vec<(Subject, Pair<f64>)>,
    /// The cost of everything that runs below it, by name. Only changed functions have this.
    callees: FxHashMap<TextId, Pair<f64>>,
    /// The same costs, by the last segment of each name.
    pub callees_by_name: FxHashMap<String, Vec<Pair<f64>>>,
    /// Its `pieces` in order, each with the cost of those of its kind up to it.
    running_totals: BTreeMap<Piece, Pair<f64>>,
}

/// Where in a function a sample was, in terms that mean the same on both sides.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Piece {
    /// It was on the lines of the change at this position in the change set.
    Changed(usize),
    /// It was on the unchanged line that has this number on the after side.
    Line(u32),
    /// The frame has no line. The sample was in this callee, or with `None` in the function itself.
    Call(Option<TextId>),
}

impl Attribution {
    /// Attributes all samples of a case. `gists` are those of its changes, in their order. The
    /// three visits of the samples are the three walks that the module's comment describes.
    pub fn new(case: &Case<'_>, code: &Code<'_>, places: &Places, gists: &[Gist]) -> Self {
        let delta = case.delta;
        let mut attribution = Self {
            changes: tally::empty_change_costs(&delta.tree, code, places),
            functions: FxHashMap::default(),
            outside_repository: Pair::default(),
            unattributed: Pair::default(),
            scale: Scale {
                per_sample: delta.sample_weight(),
                drift: case.judgement.drift,
            },
            unsampled: FunctionCosts::default(),
        };
        let roles = Roles::new(case, code, gists, &attribution.changes);
        let walker = Walker::new(delta, code, places, gists, &roles.is_harmless);

        walker.visit_samples(|sample| {
            attribution.tally_changes(sample, &roles);
            attribution.tally_functions(sample, &roles, &delta.tree);
        });
        attribution.compare_changes_with_functions(&case.changes.changes);

        attribution.find_main_callers(&roles);
        walker.visit_samples(|sample| attribution.subtract_from_other_work(sample));
        for function in attribution.functions.values_mut() {
            function.blame = Blame::of(function, attribution.scale);
            function.index(&delta.tree);
        }

        walker.visit_samples(|sample| attribution.hand_up(sample, &roles));
        attribution
    }

    /// Returns the costs of a function, which are all zero if it is unknown or has no samples.
    pub fn function(&self, subject: Option<Subject>) -> &FunctionCosts {
        subject
            .and_then(|subject| self.functions.get(&subject))
            .unwrap_or(&self.unsampled)
    }
}

impl FunctionCosts {
    /// Returns the cost of its unchanged lines down to this one, and of the changes that come before
    /// this position in the diff, which are higher up in the function.
    pub fn cost_above(&self, change: usize, line: u32) -> Pair<f64> {
        let of_changes = self.running_totals.range(..Piece::Changed(change));
        let of_lines = self
            .running_totals
            .range(Piece::Line(0)..=Piece::Line(line));

        let mut sum = Pair::default();
        for (_, total) in [of_changes, of_lines]
            .into_iter()
            .filter_map(|mut up_to| up_to.next_back())
        {
            sum += *total;
        }
        sum
    }

    /// Prepares the lookups that each of its changes makes, since it may have thousands.
    fn index(&mut self, tree: &CallTree) {
        for (callee, cost) in self.callees.drain() {
            let name = names::segments(tree.text(callee)).pop().unwrap_or_default();
            self.callees_by_name
                .entry(name.to_owned())
                .or_default()
                .push(cost);
        }

        self.running_totals = self
            .pieces
            .iter()
            .map(|(piece, cost)| (*piece, *cost))
            .collect();
        let mut earlier: Option<(Piece, Pair<f64>)> = None;
        for (piece, total) in &mut self.running_totals {
            if let Some((_, sum)) =
                earlier.filter(|(other, _)| discriminant(other) == discriminant(piece))
            {
                *total += sum;
            }
            earlier = Some((*piece, *total));
        }
    }
}

#[cfg(test)]
mod tests {
    use crate::Feature;
    use crate::fixture::{Fixture, rounded};

    /// `outer` calls `inner` and `other` from line 3 and line 4, and both it and `inner` changed.
    fn nested(after: &str) -> Fixture {
        let source = "def outer():\n setup()\n inner(A)\n other()\ndef inner():\n read()\n B()\n";
        Fixture::new(
            source,
            &source.replace('A', "C").replace('B', "D"),
            "outer:2 100\nouter:3;inner:6 100\nouter:3;inner:7 100\nouter:4 100",
            after,
        )
    }

    fn attributed_shares(fixture: &Fixture) -> [f64; 2] {
        ["outer", "inner"].map(|name| fixture.feature(name, Feature::FunctionAttributed))
    }

    #[test]
    fn a_callee_with_one_slower_line_keeps_the_growth() {
        let fixture = nested("outer:2 100\nouter:3;inner:6 100\nouter:3;inner:7 900\nouter:4 100");
        assert_eq!(attributed_shares(&fixture), [0.05, 0.95]);
    }

    #[test]
    fn a_callee_that_grew_evenly_hands_most_growth_to_its_caller() {
        let fixture = nested("outer:2 100\nouter:3;inner:6 500\nouter:3;inner:7 500\nouter:4 100");
        let [outer, inner] = attributed_shares(&fixture);
        assert!(outer > 0.6 && inner < 0.35, "{outer} {inner}");
    }

    #[test]
    fn a_function_that_grew_as_its_callers_other_work_did_is_only_called_more() {
        let fixture = nested("outer:2 500\nouter:3;inner:6 500\nouter:3;inner:7 500\nouter:4 500");
        let blame = fixture.inspect("inner", |candidate| candidate.function.blame);
        assert_eq!(
            [rounded(blame.explained_by_callers), blame.fault],
            [1.0, 0.1]
        );
    }

    #[test]
    fn a_rewording_hides_no_growth_from_the_change_above_it() {
        let fixture = Fixture::new(
            "def outer():\n inner(1)\ndef inner(n):\n n += 2\n",
            "def outer():\n inner(9)\ndef inner(n):\n n = n + 2\n",
            "outer:2;inner:4 100",
            "outer:2;inner:4 900",
        );
        assert_eq!(fixture.feature("outer", Feature::LinesDeepest), 1.0);
    }

    #[test]
    fn a_loop_with_another_bound_is_charged_for_its_body() {
        let source = "def f():\n for i in range(10):\n  work()\n done()\n";
        let new = source.replace("10", "90");
        let fixture = Fixture::new(source, &new, "f:3 100\nf:4 100", "f:3 900\nf:4 100");
        let cost = fixture.inspect("f", |candidate| candidate.costs.inclusive);
        assert_eq!([cost.before, cost.after], [100.0, 900.0]);
    }

    #[test]
    fn without_lines_a_change_is_charged_for_the_calls_that_only_it_makes() {
        let fixture = Fixture::new(
            "def f():\n read()\n",
            "def f():\n read()\n check(read)\n",
            "f;read 100",
            "f;read 100\nf;check 800",
        );
        let cost = fixture.inspect("f", |candidate| candidate.costs.inclusive);
        assert_eq!([cost.before, cost.after], [0.0, 800.0]);
    }
}
