//! Collects what is in doubt about two sides' profiles.

use hotdiff_delta::Normalization;
use hotdiff_profile::{Capture, base_name};
use hotdiff_schema::{Doubt, Judgement, Pair, Reason, Side};

use crate::load::Run;
use crate::{Comparison, node_threads, other_metrics, windows};

/// How the names of a harness's functions start, and what it is called. Each runs a benchmark for
/// a set time unless it is told a count.
const HARNESSES: [(&str, &str); 5] = [
    ("testing.(*B).", "go test -bench"),
    ("criterion::bencher::", "criterion"),
    ("benchmark::internal::", "Google Benchmark"),
    ("org.openjdk.jmh.runner.", "JMH"),
    ("BenchmarkFixture.", "pytest-benchmark"),
];

/// Those that say most come first.
pub(crate) fn of_profiles(
    runs: &Pair<Vec<Run>>,
    judgement: &Judgement,
    comparison: &Comparison,
) -> Vec<Doubt> {
    let mut doubts = Vec::new();
    for side in Side::BOTH {
        let profiles = || runs[side].iter().map(|run| &run.profile);
        doubts.extend(
            profiles()
                .any(|it| it.is_cut_short())
                .then_some(Doubt::CutShort { side }),
        );
        let has_failed = profiles().any(|it| it.failed_with().is_some());
        doubts.extend(has_failed.then_some(Doubt::RunFailed { side }));
        doubts.extend(lost_samples(&runs[side], side, judgement));
    }

    // Whoever names a metric or a mode has said what counts, and what the sides have in common.
    if comparison.reading.metric.is_none() {
        doubts.extend(other_metrics::grown(runs, judgement));
    }
    if !comparison.is_mode_stated {
        doubts.extend(windows::doubt(runs, judgement));
        doubts.extend(has_other_arguments(runs).then_some(Doubt::OtherArguments));
        let overlaps = runs.iter().any(|runs| node_threads::overlap(runs));
        doubts.extend(overlaps.then_some(Doubt::OverlappingRuns));
    }
    if !comparison.is_mode_stated || comparison.mode == Normalization::PerSecond {
        doubts.extend(harness(runs));
        doubts.extend((judgement.reason == Reason::HiddenGrowth).then_some(Doubt::ShapeMoved));
    }
    doubts
}

/// Whether the files say that the sides were given different arguments, or environments.
pub(crate) fn has_other_arguments(runs: &Pair<Vec<Run>>) -> bool {
    let given: Pair<Vec<_>> = runs.map(|runs| {
        runs.iter()
            .filter_map(|run| arguments(&run.profile.capture))
            .collect()
    });
    let is_known = given.iter().all(|given| !given.is_empty());
    (is_known && !given.before.iter().any(|it| given.after.contains(it)))
        || has_other_variable(runs)
}

/// Whether a variable has one value in all runs of one side, and another in all of the other.
fn has_other_variable(runs: &Pair<Vec<Run>>) -> bool {
    let steady = |runs: &[Run], name: &str| {
        let mut values = runs
            .iter()
            .map(|run| run.profile.capture.variables.get(name).copied());
        values
            .next()?
            .filter(|first| values.all(|it| it == Some(*first)))
    };
    let mut names = runs
        .after
        .iter()
        .take(1)
        .flat_map(|run| run.profile.capture.variables.keys());
    names.any(|name| {
        steady(&runs.before, name)
            .zip(steady(&runs.after, name))
            .is_some_and(|it| it.0 != it.1)
    })
}

/// The two builds and their scripts may lie in different folders, under different names.
pub(crate) fn arguments(capture: &Capture) -> Option<String> {
    let words = capture.command.as_ref()?.iter().skip(1);
    Some(
        words
            .map(|word| base_name(word))
            .collect::<Vec<_>>()
            .join(" "),
    )
}

/// A loss counts if giving the samples back would take the change across the threshold.
fn lost_samples(runs: &[Run], side: Side, judgement: &Judgement) -> Option<Doubt> {
    let lost: f64 = runs
        .iter()
        .map(|run| run.profile.capture.lost_samples as f64)
        .sum();
    let whole = 1.0 + lost / judgement.samples[side].max(1.0);
    let ratio = 1.0 + judgement.change?;
    let restored = if side == Side::After {
        ratio * whole
    } else {
        ratio / whole
    };

    let limit = 1.0 + judgement.threshold;
    ((ratio > limit) != (restored > limit)).then_some(Doubt::LostSamples { side })
}

fn harness(runs: &Pair<Vec<Run>>) -> Option<Doubt> {
    let profile = &runs.after.first()?.profile;
    let tree = &profile.tree;
    let names = || {
        tree.frames()
            .filter_map(|(_, frame)| Some(tree.text(frame.function?)))
    };
    let (_, name) = HARNESSES
        .iter()
        .find(|(start, _)| names().any(|it| it.starts_with(start)))?;

    // Go and Google Benchmark take a count such as `500x` in place of a time.
    let is_count = |word: &String| {
        let value = word
            .rsplit('=')
            .next()
            .and_then(|value| value.strip_suffix('x'));
        value.is_some_and(|count| count.parse::<u64>().is_ok())
    };
    let has_count = profile.capture.command.iter().flatten().any(is_count);
    (!has_count).then(|| Doubt::Harness {
        name: (*name).to_owned(),
    })
}
