//! Words a report's last line. It is read alone, in chat and in commit statuses, so it claims no
//! more than the rest of the report does.

use hotdiff_schema::{
    Basis, Confidence, Doubt, Experiment, Judgement, Mode, Pair, Reason, Report, Suspect, Totals,
    Triage, Unit, Verdict, Verified, amount, percent,
};

use super::reverts::effect;
use super::{cause_of, narrowed_set};

/// The figures of a comparison that its summary and its noise note are made from.
#[derive(Clone, Copy)]
pub struct Figures<'a> {
    /// Whether the after side is slower.
    pub verdict: Verdict,
    /// What bars a pass.
    pub doubts: &'a [Doubt],
    /// The change of the profiles' total.
    pub totals: &'a Totals,
    /// The figures behind the verdict on the profiles.
    pub judgement: &'a Judgement,
    /// The timed runs, if hotdiff made any.
    pub experiment: Option<&'a Experiment>,
}

impl<'a> From<&'a Report> for Figures<'a> {
    fn from(report: &'a Report) -> Self {
        Self {
            verdict: report.verdict,
            doubts: &report.doubts,
            totals: &report.delta,
            judgement: &report.noise.judgement,
            experiment: report.experiment.as_ref(),
        }
    }
}

impl Figures<'_> {
    /// Tells whether the after side passes, and is better by more than the threshold and than noise
    /// explains. A faster machine lowers one run's total too, so then the shape must have moved.
    pub fn is_improvement(&self) -> bool {
        let judgement = self.judgement;
        let (change, is_beyond_noise) = match (self.experiment, judgement.interval) {
            (Some(experiment), _) => {
                let lead = experiment.timing.lead();
                (lead.change, lead.interval[1] < 0.0)
            }
            (None, Some(interval)) => {
                let is_not_machine = interval.basis != Basis::Sampling
                    || judgement.shape > judgement.shape_threshold;
                (
                    judgement.change.unwrap_or(0.0),
                    interval.high < 0.0 && is_not_machine,
                )
            }
            (None, None) => return false,
        };
        self.verdict == Verdict::Pass && change < -judgement.threshold && is_beyond_noise
    }
}

/// Returns the finding in one line: the verdict, the change, and the cause as far as it is known.
pub fn summary(figures: Figures<'_>, triage: Option<&Triage>) -> String {
    let headline = headline(figures, triage);
    match cause(figures, triage) {
        Cause::NotSought => format!("{headline}."),
        Cause::Blamed(blame) => format!("{headline}; {blame}."),
        Cause::Unseen => format!("{headline}; no profile shows where."),
        Cause::NotInDiff => format!("{headline}; the diff does not account for it."),
    }
}

/// Returns the first clause of a summary: the verdict and what was measured. If the profiles show
/// a regression that no change is blamed for, it names the function that grew most.
pub(crate) fn headline(figures: Figures<'_>, triage: Option<&Triage>) -> String {
    let measured = measured(figures);
    match (
        figures.verdict,
        cause(figures, triage),
        figures.totals.grown.first(),
    ) {
        (Verdict::Pass, ..) if figures.is_improvement() => format!("Improvement: {measured}"),
        (Verdict::Pass, ..) => format!("No regression: {measured}"),
        (Verdict::Inconclusive, ..) => format!("Inconclusive: {measured}, {}", obstacle(figures)),
        (Verdict::Regression, Cause::NotSought | Cause::NotInDiff, Some(function)) => {
            format!("Regression: {measured}, most of all in {}", function.name)
        }
        (Verdict::Regression, ..) => format!("Regression: {measured}"),
    }
}

/// Returns what was compared and how it changed, as a phrase.
pub fn measured<'a>(figures: impl Into<Figures<'a>>) -> String {
    let Figures {
        totals,
        judgement,
        experiment,
        ..
    } = figures.into();
    if let Some(experiment) = experiment {
        let lead = experiment.timing.lead();
        return change(&lead.label, Some(lead.change), lead.means(), lead.unit);
    }
    if totals.mode == Mode::Share {
        let shape = judgement.shape * 100.0;
        return format!("{shape:.0}% of {} moved between functions", totals.metric);
    }

    let cost = Pair {
        before: totals.before,
        after: totals.after,
    };
    change(&totals.metric, totals.change, cost, totals.unit)
}

/// Returns why a comparison is inconclusive, as the end of its summary.
pub fn obstacle<'a>(figures: impl Into<Figures<'a>>) -> String {
    let figures = figures.into();
    match (figures.doubts.first(), figures.judgement.reason) {
        (Some(doubt), _) => format!("but {}", cause_of(doubt)),
        _ if figures.experiment.is_some() => "but the runs vary too much to tell".to_owned(),
        (None, Reason::TooFewSamples) => "from too few samples".to_owned(),
        (None, Reason::TooUncertain) => "but noise could hide a slowdown".to_owned(),
        (None, _) => "which could be noise".to_owned(),
    }
}

/// Gives a cost on both sides, as in `from 1.00 s to 1.40 s`.
pub fn from_to(cost: Pair<f64>, unit: Unit) -> String {
    let Pair { before, after } = cost.map(|cost| amount(*cost, unit));
    format!("from {before} to {after}")
}

/// Gives a metric's change, as in `CPU time +40% (1.00 s → 1.40 s)`.
fn change(name: &str, change: Option<f64>, cost: Pair<f64>, unit: Unit) -> String {
    let change = change.map_or_else(|| "changed".to_owned(), percent);
    let Pair { before, after } = cost.map(|cost| amount(*cost, unit));
    format!("{name} {change} ({before} → {after})")
}

/// What a summary can say about the cause of a regression.
enum Cause {
    /// There is no regression, or no diff.
    NotSought,
    /// This clause names the changes to blame.
    Blamed(String),
    /// The profiles do not show the regression.
    Unseen,
    /// The profiles tie it to no change.
    NotInDiff,
}

fn cause(figures: Figures<'_>, triage: Option<&Triage>) -> Cause {
    let Some(triage) = triage.filter(|triage| triage.explained.is_some()) else {
        return Cause::NotSought;
    };
    match blame(triage) {
        Some(blame) => Cause::Blamed(blame),
        None if figures
            .experiment
            .is_some_and(|runs| runs.is_blind(figures.totals)) =>
        {
            Cause::Unseen
        }
        None => Cause::NotInDiff,
    }
}

/// Returns the most that the reverts and the evidence say of the cause, or `None` if they point to
/// no change.
fn blame(triage: &Triage) -> Option<String> {
    let causes: Vec<_> = (triage.suspects.iter())
        .filter(|suspect| suspect.confidence == Confidence::High && suspect.accounts_for() > 0.0)
        .collect();
    let names = causes
        .iter()
        .map(|cause| named(cause))
        .collect::<Vec<_>>()
        .join(" and by ");
    if causes.iter().map(|cause| cause.accounts_for()).sum::<f64>() >= Verified::MOST {
        return Some(format!("caused by {names}"));
    }

    let lead = triage
        .suspects
        .iter()
        .find(|suspect| suspect.confidence > Confidence::Low);
    let lead = lead.map(|lead| format!("suspect {}", named(lead)));
    match triage
        .verification
        .as_ref()
        .and_then(|verification| verification.narrowed.as_ref())
    {
        Some(narrowed) => {
            let lead = lead
                .map(|lead| format!(", among them {lead}"))
                .unwrap_or_default();
            Some(format!("narrowed to {}{lead}", narrowed_set(narrowed)))
        }
        None if causes.is_empty() => lead,
        None => Some(format!("partly caused by {names}")),
    }
}

/// Names a suspect by its place and its function, with how sure that is.
fn named(suspect: &Suspect) -> String {
    let function = suspect
        .function
        .as_ref()
        .map(|name| format!(" in {name}"))
        .unwrap_or_default();
    let confidence = suspect.confidence.name();
    let sureness = match &suspect.verified {
        Some(verified) if verified.accounts_for() > 0.0 => effect(
            verified,
            "",
            (verified.accounts_for() * 100.0).round() as i64,
        ),
        Some(_) => format!("{confidence} confidence, not confirmed"),
        None => format!("{confidence} confidence, not yet verified"),
    };

    // Only a cause is said to have come with its commit.
    let commit = suspect
        .commit
        .as_ref()
        .filter(|_| suspect.accounts_for() > 0.0);
    let commit = commit
        .map(|commit| format!(", from commit {:.12}", commit.hash))
        .unwrap_or_default();
    format!("{}{function}{commit} ({sureness})", suspect.place)
}
