//! Says in a few sentences how a search by reverts ended.

use hotdiff_report::wording::narrowed_set;
use hotdiff_schema::{Narrowed, Trials, Verified};

/// A revert whose interval lies above this share did better than the before side.
const BEATS_BEFORE: f64 = 1.1;

/// Why a search ended with a gap left.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum DeadEnd {
    /// Reverting all that is left recovers nothing.
    Innocent,
    /// What is left cannot be taken apart.
    Entangled,
    /// The measurements do not tell where to go on.
    Unclear,
}

pub(crate) fn conclusion(
    trials: &Trials,
    dead_end: Option<DeadEnd>,
    narrowed: Option<&Narrowed>,
) -> String {
    let shares: Vec<_> = trials
        .iter()
        .map(|(_, it)| it.accounts_for())
        .filter(|share| *share > 0.0)
        .collect();
    let percent = shares.iter().sum::<f64>().min(1.0) * 100.0;
    let mut sentences = match shares.len() {
        0 => Vec::new(),
        1 => vec![format!(
            "One change accounts for {percent:.0}% of the regression."
        )],
        count => {
            vec![format!(
                "{count} changes together account for {percent:.0}% of the regression."
            )]
        }
    };

    let is_faster = |it: &Verified| it.interval.is_some_and(|[low, _]| low > BEATS_BEFORE);
    if trials
        .iter()
        .any(|(_, it)| it.accounts_for() > 0.0 && is_faster(it))
    {
        sentences.push("Without it the program beats the before side: either other changes speed it up, or it skips work that does not show in its output.".to_owned());
    }

    sentences.extend(dead_end.map(|it| obstacle(it, !shares.is_empty()).to_owned()));
    sentences.extend(narrowed.map(|it| format!("The cause is among {}:", narrowed_set(it))));
    sentences.join(" ")
}

fn obstacle(dead_end: DeadEnd, has_causes: bool) -> &'static str {
    match dead_end {
        DeadEnd::Innocent if has_causes => "Reverting all the others recovers nothing more.",
        DeadEnd::Innocent => {
            "Reverting every change of the text recovers nothing, so those changes are innocent. Look at binary files, submodules and files' modes."
        }
        DeadEnd::Entangled => {
            "The search ended where neither half of the remaining changes works without the other. `hotdiff bisect` narrows it by commits."
        }
        DeadEnd::Unclear => {
            "No one change could be shown to cause what is left: it may be spread over many, or lost in noise."
        }
    }
}
