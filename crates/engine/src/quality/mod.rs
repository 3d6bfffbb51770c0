//! Checks whether two sides' profiles are whole and comparable.
//!
//! What could flip the verdict becomes a [`Doubt`](hotdiff_schema::Doubt). Anything else that the
//! reader should know becomes a [`Warning`].

mod doubts;
mod flaws;
mod other_metrics;
mod windows;

use std::collections::BTreeSet;

use hotdiff_profile::Format;
use hotdiff_schema::{Circumstance, Confidence, Pair, Warning};
use hotdiff_stats::mean;

pub(crate) use self::doubts::doubts;
pub(crate) use self::flaws::warnings_of_runs;
pub(crate) use self::windows::normalization;
use crate::{CompareSettings, Run};

/// If the before side lacks names for this much more of its samples than the after side, whatever
/// only the after side can name seems to have grown from nothing. The share is set by hand.
const LOPSIDED_NAMES: f64 = 0.25;

/// Reads one fact about how a run was recorded, if its file says.
type ReadFact = fn(&Run) -> Option<String>;

/// These should be the same in every run.
const CIRCUMSTANCES: [(Circumstance, ReadFact); 5] = [
    (Circumstance::Event, |run| {
        Some(run.profile.metric(run.metric).name.clone())
    }),
    // A stored baseline is pprof, whatever recorded it.
    (Circumstance::Format, |run| {
        (run.profile.format != Format::PPROF).then(|| run.profile.format.to_string())
    }),
    (Circumstance::Host, |run| run.profile.capture.host.clone()),
    (Circumstance::Processor, |run| {
        run.profile.capture.cpu.clone()
    }),
    (Circumstance::Arguments, doubts::arguments),
];

/// How far profiles can be relied on to blame a change, whatever they say about the verdict.
#[derive(Clone, Copy)]
pub(crate) struct Trust {
    /// They alone can give a suspect no more confidence than this.
    pub highest_confidence: Confidence,
}

impl Default for Trust {
    fn default() -> Self {
        Self {
            highest_confidence: Confidence::High,
        }
    }
}

impl Trust {
    /// Profiles with this trust support no suspect.
    pub const NONE: Self = Self {
        highest_confidence: Confidence::Low,
    };

    /// Judges two sides' runs. A user who states a mode has said that their work is comparable.
    pub fn of(runs: &Pair<Vec<Run>>, settings: &CompareSettings) -> Self {
        let unnamed = runs.map(|runs| flaws::unnamed_share(runs));
        let totals = runs.map(|runs| mean(runs.iter().map(|run| run.weight().value)));
        let is_lopsided = lacks_names_only_before(unnamed, totals);
        // With another input, code grows through no fault of its own.
        let has_other_input = settings.normalization.is_none() && doubts::has_other_input(runs);
        if is_lopsided || has_other_input {
            Self::NONE
        } else {
            Self::default()
        }
    }
}

/// Tells from each side's share of `unnamed` code and its total cost whether much is unnamed only on
/// the before side. Shares alone would not do: a stripped tool that costs the same on both sides, as
/// `go` does around a test, is a smaller share of the slower one.
fn lacks_names_only_before(unnamed: Pair<f64>, totals: Pair<f64>) -> bool {
    let growth = (totals.after / totals.before).max(1.0);
    unnamed.before - unnamed.after * growth > LOPSIDED_NAMES
}

/// Lists what is wrong with each side, and what makes the two less comparable than they seem.
pub(crate) fn warnings_of_sides(runs: &Pair<Vec<Run>>, settings: &CompareSettings) -> Vec<Warning> {
    let mut warnings = flaws::warnings_of_both(runs);

    for (circumstance, read) in CIRCUMSTANCES {
        let mut values = runs.iter().flatten().filter_map(read);
        if let Some(first) = values.next()
            && let Some(other) = values.find(|other| *other != first)
        {
            warnings.push(Warning::RunsDiffer {
                circumstance,
                values: [first, other],
            });
        }
    }

    let mut seen = BTreeSet::new();
    if let Some(repeated) = runs
        .iter()
        .flatten()
        .find(|run| !seen.insert(run.real_path()))
    {
        warnings.push(Warning::SharedRun(repeated.path.clone()));
    }
    if settings.normalization.is_none() {
        warnings.extend(windows::warning(runs));
        warnings
            .extend(doubts::other_variable(runs).map(|name| Warning::OtherVariable(name.clone())));
    }
    warnings
}

#[cfg(test)]
mod tests {
    use hotdiff_schema::Side;

    use super::*;
    use crate::testing::{runs, settings};

    #[test]
    fn sides_with_other_input_support_no_suspect() {
        let mut runs = runs("main 900", "main 1800");
        for (side, value) in [(Side::Before, 1), (Side::After, 2)] {
            runs[side][0]
                .profile
                .capture
                .variables
                .insert("ORDER".to_owned(), value);
        }

        assert_eq!(
            Trust::of(&runs, &settings()).highest_confidence,
            Confidence::Low
        );
        assert!(
            matches!(warnings_of_sides(&runs, &settings()).last(), Some(Warning::OtherVariable(name)) if name == "ORDER")
        );
    }

    #[test]
    fn names_that_only_the_after_side_has_support_no_suspect() {
        let trust = |before, after| Trust::of(&runs(before, after), &settings()).highest_confidence;

        assert_eq!(
            trust("main;[unknown] 900", "main;parse 900"),
            Confidence::Low
        );
        assert_eq!(
            trust("main;parse 900", "main;[unknown] 900"),
            Confidence::High
        );
        assert_eq!(
            trust(
                "go;[unknown] 600\nmain;parse 400",
                "go;[unknown] 600\nmain;parse 2000"
            ),
            Confidence::High
        );
    }
}
