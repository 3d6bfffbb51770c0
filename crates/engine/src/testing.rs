//! Makes tiny inputs for this crate's tests.

use hotdiff_profile::{ReadOptions, read_bytes};
use hotdiff_schema::{Pair, Timed, Timing, Unit, Verdict};

use crate::{CompareSettings, Findings, Run};

/// Makes one run a side from folded stacks.
pub fn runs(before: &str, after: &str) -> Pair<Vec<Run>> {
    Pair { before, after }.map(|folded| {
        vec![Run::derived(
            read_bytes(folded.as_bytes(), ReadOptions::default()).unwrap(),
        )]
    })
}

/// Returns the defaults of the command line.
pub fn settings() -> CompareSettings {
    CompareSettings::new(Pair::default())
}

/// Compares one run a side of folded stacks.
pub fn findings(before: &str, after: &str) -> Findings {
    Findings::of_runs(&runs(before, after), &settings()).unwrap()
}

/// Makes timed runs in which both clocks changed alike, give or take ten points.
pub fn timing(change: f64, verdict: Option<Verdict>) -> Timing {
    let clock = Timed {
        label: "time".to_owned(),
        unit: Unit::Nanoseconds,
        runs: Pair {
            before: vec![1e9],
            after: vec![1e9 * (1.0 + change)],
        },
        change,
        interval: [change - 0.1, change + 0.1],
        verdict,
    };
    Timing {
        verdict: verdict.unwrap_or(Verdict::Inconclusive),
        doubts: Vec::new(),
        metrics: [Timing::WALL, Timing::CPU]
            .map(|key| (key.to_owned(), clock.clone()))
            .into(),
    }
}
