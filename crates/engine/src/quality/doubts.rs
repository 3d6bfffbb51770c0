//! Collects what is in doubt about two sides' profiles.

use hotdiff_delta::Normalization;
use hotdiff_profile::base_name;
use hotdiff_schema::{Doubt, Judgement, Pair, Reason, Side};

use super::{other_metrics, windows};
use crate::load::overlap;
use crate::{CompareSettings, Run};

/// Each entry has how the names of a harness's functions start, and what it is called. A harness
/// runs a benchmark for a set time unless it is told a count, so slower code does less work.
const HARNESSES: [(&str, &str); 5] = [
    ("testing.(*B).", "go test -bench"),
    ("criterion::bencher::", "criterion"),
    ("benchmark::internal::", "Google Benchmark"),
    ("org.openjdk.jmh.runner.", "JMH"),
    ("BenchmarkFixture.", "pytest-benchmark"),
];

/// Lists the doubts about some runs. The most specific come first, because a summary names only
/// the first. A user who states a metric or a mode has answered the doubts about those.
pub(crate) fn doubts(
    runs: &Pair<Vec<Run>>,
    judgement: &Judgement,
    settings: &CompareSettings,
) -> Vec<Doubt> {
    let mut doubts = Vec::new();
    for side in Side::BOTH {
        if runs[side].iter().any(|run| run.profile.is_cut_short()) {
            doubts.push(Doubt::CutShort { side });
        }
        if runs[side]
            .iter()
            .any(|run| run.profile.failed_with().is_some())
        {
            doubts.push(Doubt::RunFailed { side });
        }
        if lost_samples_matter(&runs[side], side, judgement) {
            doubts.push(Doubt::LostSamples { side });
        }
    }

    if settings.reading.metric.is_none() {
        doubts.extend(other_metrics::grown(runs, judgement));
    }
    if settings.normalization.is_none() {
        doubts.extend(windows::doubt(runs, judgement));
        if has_other_input(runs) {
            doubts.push(Doubt::OtherArguments);
        }
        if runs.iter().any(|runs| overlap(runs)) {
            doubts.push(Doubt::OverlappingRuns);
        }
    }

    // Costs per second are as blind to a fixed window as totals are.
    if matches!(
        settings.normalization,
        None | Some(Normalization::PerSecond)
    ) {
        doubts.extend(runs.after.first().and_then(harness));
        if judgement.reason == Reason::HiddenGrowth {
            doubts.push(Doubt::ShapeMoved);
        }
    }
    doubts
}

/// Tells whether the files say that the sides were given different arguments or variables.
pub(super) fn has_other_input(runs: &Pair<Vec<Run>>) -> bool {
    let given: Pair<Vec<_>> = runs.map(|runs| runs.iter().filter_map(arguments).collect());
    let are_known = given.iter().all(|arguments| !arguments.is_empty());
    let have_any_in_common = given
        .before
        .iter()
        .any(|arguments| given.after.contains(arguments));
    (are_known && !have_any_in_common) || other_variable(runs).is_some()
}

/// Returns the arguments of a run's command, if its file has them. Paths lose their folders, since
/// the two builds and their scripts may lie in different ones.
pub(super) fn arguments(run: &Run) -> Option<String> {
    let words = run.profile.capture.command.as_ref()?.iter().skip(1);
    Some(
        words
            .map(|word| base_name(word))
            .collect::<Vec<_>>()
            .join(" "),
    )
}

/// Names a variable that has one value in all runs of one side, and another in all of the other.
pub(super) fn other_variable(runs: &Pair<Vec<Run>>) -> Option<&String> {
    let first = runs.after.first()?;
    first.profile.capture.variables.keys().find(|name| {
        let values = runs.map(|runs| steady_value(runs, name));
        values
            .before
            .zip(values.after)
            .is_some_and(|(before, after)| before != after)
    })
}

/// Returns the fingerprint of a variable, if all of these runs have the same.
fn steady_value(runs: &[Run], name: &str) -> Option<u8> {
    let mut values = runs
        .iter()
        .map(|run| run.profile.capture.variables.get(name).copied());
    let first = values.next()??;
    values.all(|value| value == Some(first)).then_some(first)
}

/// Tells whether giving a side its lost samples back would take the change across the threshold.
fn lost_samples_matter(runs: &[Run], side: Side, judgement: &Judgement) -> bool {
    let Some(change) = judgement.change else {
        return false;
    };
    let lost: f64 = runs
        .iter()
        .map(|run| run.profile.capture.lost_samples as f64)
        .sum();
    let correction = 1.0 + lost / judgement.samples[side].max(1.0);

    let ratio = 1.0 + change;
    let corrected = if side == Side::After {
        ratio * correction
    } else {
        ratio / correction
    };
    let limit = 1.0 + judgement.threshold;
    (ratio > limit) != (corrected > limit)
}

/// Raises a doubt if a harness ran in this profile and chose its own number of iterations.
fn harness(run: &Run) -> Option<Doubt> {
    let tree = &run.profile.tree;
    let names = || {
        tree.frames()
            .filter_map(|(_, frame)| Some(tree.text(frame.function?)))
    };
    let (_, harness) = HARNESSES
        .iter()
        .find(|(prefix, _)| names().any(|name| name.starts_with(prefix)))?;

    let has_count = run
        .profile
        .capture
        .command
        .iter()
        .flatten()
        .any(|word| is_count(word));
    (!has_count).then(|| Doubt::Harness {
        name: (*harness).to_owned(),
    })
}

/// Tells whether an argument ends in a count such as `500x`, which Go and Google Benchmark take in
/// place of a time.
fn is_count(argument: &str) -> bool {
    let value = argument
        .rsplit('=')
        .next()
        .and_then(|value| value.strip_suffix('x'));
    value.is_some_and(|count| count.parse::<u64>().is_ok())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Findings;
    use crate::testing::{runs, settings};

    fn doubts_of(runs: &Pair<Vec<Run>>) -> Vec<Doubt> {
        Findings::of_runs(runs, &settings()).unwrap().doubts
    }

    #[test]
    fn a_harness_is_in_doubt_unless_it_was_given_a_count() {
        let mut runs = runs("testing.(*B).runN;a 9000", "testing.(*B).runN;a 9000");
        assert_eq!(
            doubts_of(&runs),
            [Doubt::Harness {
                name: "go test -bench".to_owned()
            }]
        );

        runs.after[0].profile.capture.command = Some(vec!["go".into(), "-benchtime=500x".into()]);
        assert_eq!(doubts_of(&runs), []);
    }

    #[test]
    fn lost_samples_are_a_doubt_only_if_they_could_flip_the_verdict() {
        let mut runs = runs("a 9000", "a 9000");
        runs.after[0].profile.capture.lost_samples = 100;
        assert_eq!(doubts_of(&runs), []);

        runs.after[0].profile.capture.lost_samples = 1000;
        assert_eq!(doubts_of(&runs), [Doubt::LostSamples { side: Side::After }]);
    }
}
