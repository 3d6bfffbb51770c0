//! Words the warnings about results, traces and alerts.

use hotdiff_schema::{Omission, Pair, ResultsWarning, Unchecked};

/// A warning names this many series, and counts the rest. The number was set by hand.
const MOST_NAMED: usize = 5;

/// Returns the text that follows `warning:` on a terminal, and that the JSON lists.
pub fn results_warning(warning: &ResultsWarning) -> String {
    match warning {
        ResultsWarning::PartlyRead { path, omission } => {
            format!("{}: {}", path.display(), what_is_omitted(omission))
        }
        ResultsWarning::UnknownFile(path) => {
            format!(
                "{}: no results, traces or profile, so left out",
                path.display()
            )
        }
        ResultsWarning::UnlistedProfile(path) => {
            format!("{}: a profile, which `hotdiff top` lists", path.display())
        }
        ResultsWarning::SameFile(path) => {
            format!("both sides have the same file, {}", path.display())
        }
        ResultsWarning::Renamed(Pair { before, after }) => {
            format!("`{before}` is compared with `{after}`, as each is alone on its side")
        }
        ResultsWarning::Unpaired { side, titles } => format!(
            "only the {} side has {}, so that is not compared",
            side.name(),
            first_few(titles)
        ),
        ResultsWarning::UncheckedObjective { objective, cause } => {
            format!(
                "the objective `{objective}` is not checked: {}",
                why_unchecked(*cause)
            )
        }
        ResultsWarning::AlertCutShort => {
            "the bug leaves rows out of its tables; the alert summary's JSON has them all"
                .to_owned()
        }
        ResultsWarning::AlertRestsOnOneRun { runs_needed } => format!(
            "this rests on one run of a side, which cannot show how runs vary; {runs_needed} runs \
             a side confirm an alert"
        ),
    }
}

/// Says what a reader passed over, as a clause that follows the file's name.
fn what_is_omitted(omission: &Omission) -> String {
    match omission {
        Omission::BrokenEnd => "it ends early; what could be read is used".to_owned(),
        Omission::EarlierRuns { total } => {
            format!("it holds {total} runs, hours apart; only the last is used")
        }
        Omission::SkippedBenchmark(name) => format!("`{name}` was skipped"),
    }
}

/// Says why an objective has no figure, as a clause.
fn why_unchecked(cause: Unchecked) -> &'static str {
    match cause {
        Unchecked::UnknownName => {
            "nothing has that name; `hotdiff review --list FILE` shows the names"
        }
        Unchecked::NeedsUnit => "its limit needs a unit, such as ms",
        Unchecked::OtherUnit => "nothing of that name is measured in that unit",
        Unchecked::MissingStatistic => "the summary lacks that statistic",
    }
}

/// Lists the first few titles in backticks, and counts the others.
fn first_few(titles: &[String]) -> String {
    let named = titles.iter().take(MOST_NAMED);
    let named: Vec<_> = named.map(|title| format!("`{title}`")).collect();

    match titles.len() - named.len() {
        0 => named.join(", "),
        more => format!("{} and {more} more", named.join(", ")),
    }
}
