//! Words what reverts showed: each by itself, and the search as a whole.

use hotdiff_schema::{
    Narrowed, Outcome, SearchEnd, Stop, Timing, Trials, Verdict, Verified, percent,
};

use super::explain_doubts;

/// This is added to the reason of a suspect whose only evidence is a very small gain.
pub const COULD_BE_LAYOUT: &str =
    " Its revert gains so little that moving the code around it could do the same.";

/// This is added to the reason of a suspect whose lines wait longer than they did.
pub const OLD_WAIT: &str =
    " It waited there before too, and another change may decide for how long.";

/// This is added to the reason of a suspect that later commits may have made harmless.
pub const ONLY_IN_COMMIT: &str =
    " That was so in the slow commit, and could not be checked on the after side.";

/// This opens the conclusion of a search that was made inside the slow commit.
pub const SEARCHED_IN_COMMIT: &str =
    "The reverts were made on that commit, and its lines are shown where they are now. ";

/// A revert whose whole interval lies above this share did clearly better than the before side.
const BEATS_BEFORE: f64 = 1.1;

/// Returns what became of a suspect's revert, as it reads after "it is".
pub fn outcome(outcome: Outcome) -> &'static str {
    match outcome {
        Outcome::Confirmed => "confirmed",
        Outcome::Narrowed => "one of a guilty set",
        Outcome::ChangesResult | Outcome::SavesElsewhere => "not proven",
        Outcome::Partial => "confirmed in part",
        Outcome::RuledOut => "ruled out",
        Outcome::Inconclusive => "inconclusive",
        Outcome::DoesNotBuild => "not tested",
    }
}

/// Returns a revert's outcome with its figures, as it reads after "it is".
pub fn recovery(verified: &Verified) -> String {
    let detail = match (verified.outcome, verified.recovered) {
        (Outcome::DoesNotBuild, _) => "its revert does not build or run",
        (Outcome::ChangesResult, _) => "its revert changes the workload's result",
        (Outcome::SavesElsewhere, _) => "its revert saves time elsewhere, and leaves what grew",
        (_, None) => "the runs vary too much",
        (_, Some(share)) => &figures(verified, share),
    };
    format!("{}: {detail}", outcome(verified.outcome))
}

/// Names a guilty set by its size and its commit, and says what its revert recovers.
pub fn narrowed_set(narrowed: &Narrowed) -> String {
    let commit = narrowed
        .commit
        .as_ref()
        .map(|commit| format!(" of commit {:.12}", commit.hash));
    format!(
        "{} changes{} (reverting them all recovers {:.0}%)",
        narrowed.changes.len(),
        commit.unwrap_or_default(),
        narrowed.recovered * 100.0
    )
}

/// Says in a few sentences what a search by reverts found, and why it ended.
pub fn conclusion(trials: &Trials, end: &SearchEnd, narrowed: Option<&Narrowed>) -> String {
    let results = trials.iter().map(|(_, verified)| verified);
    let causes: Vec<_> = results
        .filter(|verified| verified.accounts_for() > 0.0)
        .collect();
    let mut sentences = about_causes(&causes);

    let obstacle = match end {
        SearchEnd::NotReproduced(timing) => return not_reproduced(timing),
        SearchEnd::Closed => None,
        SearchEnd::Innocent if narrowed.is_some() => None,
        SearchEnd::Innocent if causes.is_empty() => {
            Some("Reverting every change recovers nothing, so the diff is innocent.")
        }
        SearchEnd::Stopped(stop) => {
            sentences.push(stopped(stop));
            None
        }
        SearchEnd::Innocent => Some("Reverting all the others recovers nothing more."),
        SearchEnd::Entangled => Some(
            "The search ended where the remaining changes build and work only together, in either \
             direction.",
        ),
        SearchEnd::Unclear => Some(
            "No one change could be shown to cause what is left: it may be spread over many, or \
             lost in noise.",
        ),
    };
    sentences.extend(obstacle.map(str::to_owned));
    sentences.extend(narrowed.map(|set| format!("The cause is among {}:", narrowed_set(set))));
    sentences.join(" ")
}

/// Says why a search stopped early, and how to go on with it.
fn stopped(stop: &Stop) -> String {
    let (what, remedy) = match stop {
        Stop::TimeLimit { seconds } => (
            format!("The search reached its time limit of {seconds} s"),
            ", perhaps with a larger --time-limit",
        ),
        Stop::Interrupted => ("The search was interrupted".to_owned(), ""),
        Stop::Failed { text } => (
            format!("The search stopped because {text}"),
            " once that is mended",
        ),
    };
    format!("{what}. To go on from here, run the same command again{remedy}.")
}

/// Says what a revert recovers, and whether other changes had to go with it.
fn figures(verified: &Verified, share: f64) -> String {
    // Rounding must not leave a sign on a zero.
    let whole = |share: f64| (share * 100.0).round() as i64;
    let interval = verified
        .interval
        .map(|[low, high]| format!(" ({}% to {}%)", whole(low), whole(high)));

    let companions = match verified.with.len() {
        0 => String::new(),
        count if verified.accounts_for() > 0.0 => {
            format!(", apart from {count} more that it needs,")
        }
        count => format!(", with {count} more that it needs,"),
    };
    format!(
        "{}{}",
        effect(verified, &companions, whole(share)),
        interval.unwrap_or_default()
    )
}

/// Says what was done to a change, with an `aside`, and what share of the regression that moved.
pub(super) fn effect(verified: &Verified, aside: &str, percent: i64) -> String {
    if verified.applied_forwards {
        format!("applying it to the before side{aside} brings back {percent}%")
    } else {
        format!("reverting it{aside} recovers {percent}%")
    }
}

/// Says how much of the regression the confirmed changes account for, if there are any.
fn about_causes(causes: &[&Verified]) -> Vec<String> {
    let share = causes
        .iter()
        .map(|cause| cause.accounts_for())
        .sum::<f64>()
        .min(1.0)
        * 100.0;
    let mut sentences = match causes.len() {
        0 => Vec::new(),
        1 => vec![format!(
            "One change accounts for {share:.0}% of the regression."
        )],
        count => vec![format!(
            "{count} changes together account for {share:.0}% of the regression."
        )],
    };

    if causes
        .iter()
        .any(|cause| cause.interval.is_some_and(|[low, _]| low > BEATS_BEFORE))
    {
        let caution = "Without it the program beats the before side: either other changes speed \
                       it up, or it skips work that does not show in its output.";
        sentences.push(caution.to_owned());
    }
    sentences
}

/// Says that a report's regression did not show when its sides were built and timed here.
fn not_reproduced(timing: &Timing) -> String {
    let ending = if timing.verdict == Verdict::Pass {
        ": the diff is innocent, or this workload does not show it."
    } else if timing.doubts.is_empty() {
        ", which could be noise. Use a quieter machine or a larger --budget."
    } else {
        &format!(".{}", explain_doubts(&timing.doubts))
    };
    let change = percent(timing.lead().change);
    format!("Built and run here, the two sides differ by {change}{ending}")
}
