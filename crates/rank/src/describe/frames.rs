//! Finds the names that changed functions have in the profiles, so that a flame graph can mark
//! them.

use std::collections::BTreeSet;

use hotdiff_change::{ChangeKind, Definition, DefinitionKind};
use hotdiff_profile::names;
use hotdiff_schema::{Reach, Side, Touch};
use rustc_hash::{FxHashMap, FxHashSet};

use super::location;
use crate::findings::{Candidate, Findings};
use crate::locate::{Subject, changed_dependency_by_frame};

/// A report lists this many touched functions at most, to bound its size for a huge diff.
const MOST_TOUCHES: usize = 500;
/// A change lists this many names at most, since a generic function or a dependency has many.
const MOST_NAMES: usize = 200;

/// The names that each function of the source, and each changed dependency, has in the profiles.
pub(crate) struct FrameNames<'a> {
    pub(super) findings: &'a Findings<'a>,
    by_subject: FxHashMap<Subject, BTreeSet<&'a str>>,
}

impl<'a> FrameNames<'a> {
    /// Collects the name of every frame under the function or the dependency that it is in.
    pub fn new(findings: &'a Findings<'a>) -> Self {
        let Findings {
            case, code, places, ..
        } = findings;
        let tree = &case.delta.tree;
        let dependencies = changed_dependency_by_frame(tree, code, places);

        let mut by_subject: FxHashMap<_, BTreeSet<_>> = FxHashMap::default();
        for ((id, frame), dependency) in tree.frames().zip(dependencies) {
            let functions = Side::BOTH.map(|side| places.of(side, id).map(|place| place.subject));
            for subject in functions.into_iter().chain([dependency]).flatten() {
                let name = frame.function.map(|function| tree.text(function));
                by_subject.entry(subject).or_default().extend(name);
            }
        }

        for (subject, names) in &mut by_subject {
            if let Subject::Defined(side, at) = *subject {
                drop_names_of_neighbours(code.definition(side, at), names);
            }
        }
        Self {
            findings,
            by_subject,
        }
    }

    /// Returns a [`Touch`], which is a change's id, place and frame names, for each change in a
    /// function that ran, suspect or not. Changes to only comments, formatting or names are left
    /// out. The functions that cost most on both sides together come first, and so survive the
    /// limit.
    pub fn touches(&self) -> Vec<Touch> {
        let Findings {
            case, attribution, ..
        } = self.findings;
        let mut touched = Vec::new();
        for (change, costs) in case.changes.changes.iter().zip(&attribution.changes) {
            if change.kind != ChangeKind::Inert
                && let Some(names) = costs
                    .subject
                    .and_then(|subject| self.by_subject.get(&subject))
            {
                let cost = attribution.function(costs.subject).inclusive;
                touched.push((cost.before + cost.after, change, names));
            }
        }
        touched.sort_by(|(one, ..), (other, ..)| other.total_cmp(one));
        touched.truncate(MOST_TOUCHES);

        let touches = touched.into_iter().map(|(_, change, names)| Touch {
            id: change.id.clone(),
            place: location(case.changes, &change.parts[0]),
            frames: first_names(names),
        });
        touches.collect()
    }

    /// Returns the names of a suspect's function, and of the functions that it reaches by name.
    /// The latter are all that a suspect has if it never runs, as a constant does not.
    pub(super) fn of_suspect(&self, candidate: &Candidate<'_>, reaches: &[Reach]) -> Vec<String> {
        let by_name = reaches.iter().filter(|reach| !reach.by_calls);
        let reached: FxHashSet<_> = by_name.filter_map(|reach| reach.through.last()).collect();

        let mut found = BTreeSet::new();
        for (subject, names) in &self.by_subject {
            let is_reached = match *subject {
                Subject::Defined(side, at) => {
                    reached.contains(&self.findings.code.definition(side, at).name)
                }
                Subject::Named(_) => false,
            };
            if is_reached || candidate.costs.subject == Some(*subject) {
                found.extend(names);
            }
        }
        first_names(&found)
    }
}

/// Keeps only the frame names that have a function's own name in them, if any has. A compiler may
/// give a function one of its neighbour's lines, which puts its frame in the wrong function.
fn drop_names_of_neighbours(definition: &Definition, frame_names: &mut BTreeSet<&str>) {
    let is_own = |name: &&str| names::segments(name).contains(&definition.short_name());
    if definition.kind == DefinitionKind::Function && frame_names.iter().any(is_own) {
        frame_names.retain(is_own);
    }
}

fn first_names(names: &BTreeSet<&str>) -> Vec<String> {
    names
        .iter()
        .copied()
        .take(MOST_NAMES)
        .map(str::to_owned)
        .collect()
}
