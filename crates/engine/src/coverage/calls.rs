//! Applies the counts to a report's suspects: to their reasons, their confidence and their order.

use hotdiff_change::{Change, ChangeKind, ChangeSet};
use hotdiff_report::wording;
use hotdiff_schema::{CallGrowth, Confidence, Coverage, EachCall, Judgement, Pair, Suspect};

use super::liveness::words;

/// With fewer samples than this, a cost is too uncertain to quote a factor: its standard error is
/// over 20%.
const LEAST_SAMPLES_FOR_FACTOR: f64 = 25.0;

/// What it takes to compare a function's costs in the two sides' profiles.
#[derive(Clone, Copy)]
pub(crate) struct Sampling {
    /// How much one sample adds to a cost on the before side. Costs are means per run.
    pub cost_of_sample: f64,
    /// How many times slower the machine ran on the after side.
    pub drift: f64,
}

impl Sampling {
    /// Takes the figures from the judgement of the profiles.
    pub fn of(judgement: &Judgement) -> Self {
        let runs = &judgement.runs.before;
        let mean_total = runs.iter().sum::<f64>() / runs.len() as f64;
        Self {
            cost_of_sample: mean_total / judgement.samples.before,
            drift: judgement.drift,
        }
    }
}

/// Gives each suspect its calls, and says what they show. A suspect that never ran becomes `low`
/// and comes last.
pub(crate) fn apply(
    suspects: &mut [Suspect],
    coverage: &Coverage,
    diff: &ChangeSet,
    sampling: Sampling,
) {
    for suspect in suspects.iter_mut() {
        if coverage.never_ran.contains(&suspect.id) {
            suspect.confidence = Confidence::Low;
            suspect.why += wording::NEVER_RAN;
        }
        // One that has its calls is from a saved report, and has its sentence too.
        let Some(calls) = coverage
            .calls
            .get(&suspect.id)
            .filter(|_| suspect.calls.is_none())
        else {
            continue;
        };

        let growth = CallGrowth {
            calls: *calls,
            each_call: each_call(*calls, suspect.evidence.in_function, sampling),
        };
        suspect.calls = Some(*calls);
        suspect.why += &wording::call_growth(growth);

        let is_only_called_more =
            growth.is_called_more() && growth.each_call == EachCall::NotSlower;
        if is_only_called_more && !can_explain_calls(&suspect.id, coverage, diff) {
            suspect.confidence = suspect.confidence.min(Confidence::Medium);
        }
    }
    suspects.sort_by_key(|suspect| coverage.never_ran.contains(&suspect.id));
}

/// Divides a function's inclusive `cost` by its calls on each side, and compares the results.
///
/// A function that was cheap has few samples on the before side. So a call is slower only if it
/// still is with the most that those samples could stand for. For a Poisson count of `n`, the 95%
/// upper limit is about `n + 2√n + 3`.
fn each_call(calls: Pair<u64>, cost: Pair<f64>, sampling: Sampling) -> EachCall {
    let has_figures = calls.before > 0 && calls.after > 0 && cost.after > 0.0;
    if !has_figures || !sampling.cost_of_sample.is_normal() {
        return EachCall::Unknown;
    }

    let samples = cost.before / sampling.cost_of_sample;
    let most_before = (samples + 2.0 * samples.sqrt() + 3.0) * sampling.cost_of_sample;
    let after_with_old_calls =
        cost.after / sampling.drift * calls.before as f64 / calls.after as f64;
    let ratio = after_with_old_calls / cost.before;
    if after_with_old_calls <= most_before || ratio < CallGrowth::SAME_WITHIN {
        return EachCall::NotSlower;
    }
    EachCall::Slower((samples >= LEAST_SAMPLES_FOR_FACTOR).then_some(ratio))
}

/// Tells whether the change with this id could itself make its function be called more. It could
/// if the function calls itself, if the change edits a decorator such as a cache, or if no other
/// change is left to blame.
fn can_explain_calls(id: &str, coverage: &Coverage, diff: &ChangeSet) -> bool {
    let Some(change) = diff.changes.iter().find(|change| change.id == id) else {
        return true;
    };
    let has_rival = diff.changes.iter().any(|other| {
        other.id != id && other.kind != ChangeKind::Inert && !coverage.never_ran.contains(&other.id)
    });
    let edits_decorator = (change.parts.iter())
        .flat_map(|part| diff.removed(part).iter().chain(diff.added(part)))
        .any(|line| line.code.trim_start().starts_with('@'));

    !has_rival || edits_decorator || is_recursive(change, diff)
}

/// Tells whether a change's function has its own name once more than in its heading.
fn is_recursive(change: &Change, diff: &ChangeSet) -> bool {
    change.new.is_some_and(|function| {
        let source = &diff.files[function.file].new;
        let definition = &source.definitions[function.definition];
        let lines = source.lines_in(definition.lines.clone());
        let all_words = lines.iter().flat_map(|line| words(&line.code));
        all_words
            .filter(|word| *word == definition.short_name())
            .count()
            > 1
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Judges a function that is called ten times as often, and has these samples.
    fn with_samples(before: f64, after: f64) -> EachCall {
        let sampling = Sampling {
            cost_of_sample: 1.0,
            drift: 1.0,
        };
        each_call(
            Pair {
                before: 1,
                after: 10,
            },
            Pair { before, after },
            sampling,
        )
    }

    #[test]
    fn few_samples_do_not_make_a_call_slower_or_give_a_factor() {
        assert_eq!(with_samples(100.0, 3000.0), EachCall::Slower(Some(3.0)));
        assert_eq!(with_samples(1.0, 30.0), EachCall::NotSlower);
        assert_eq!(with_samples(0.0, 3000.0), EachCall::Slower(None));
        assert_eq!(with_samples(0.0, 0.0), EachCall::Unknown);
    }
}
