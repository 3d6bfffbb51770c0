//! Figures as people read them, the noise note and the one-line summary.

use hotdiff_schema::{
    Basis, Confidence, Judgement, Mode, Narrowed, Outcome, Pair, Reason, Report, Suspect, Timing,
    Triage, Unit, Verdict, Verified, amount, percent,
};

use super::cause_of;

/// Gives a cost on both sides, as in `from 1.00 s to 1.40 s`.
pub fn from_to(cost: Pair<f64>, unit: Unit) -> String {
    let Pair { before, after } = cost.map(|cost| amount(*cost, unit));
    format!("from {before} to {after}")
}

/// Temporary.
pub fn noise_note(judgement: &Judgement, unit: Unit) -> String {
    let Judgement {
        shape,
        shape_threshold,
        samples,
        runs,
        ..
    } = judgement;
    let threshold = format!("{}%", (judgement.threshold * 1e4).round() / 100.0);
    let moved = format!(
        "{:.0}% of the samples moved between functions",
        shape * 100.0
    );
    let counted = match (runs.before.len(), runs.after.len()) {
        (1, 1) => "One run a side".to_owned(),
        (before, after) if before == after => format!("{before} runs a side"),
        (before, after) => format!("{before} and {after} runs"),
    };
    let range = |totals: &Vec<f64>| {
        let (least, most) = totals
            .iter()
            .fold((f64::MAX, f64::MIN), |(least, most), total| {
                (least.min(*total), most.max(*total))
            });
        if totals.len() == 1 {
            amount(least, unit)
        } else {
            format!("{} to {}", amount(least, unit), amount(most, unit))
        }
    };
    let spread = match judgement.interval {
        Some(interval) if interval.basis == Basis::Runs => {
            format!(
                " Runs took {} before, and {} after.",
                range(&runs.before),
                range(&runs.after)
            )
        }
        Some(_) => " The interval covers sampling only, not a busy machine.".to_owned(),
        None => String::new(),
    };
    let finding = match judgement.reason {
        Reason::TooFewSamples => "That is too few to tell: record at least 100 samples a side, with a longer run or a higher rate.".to_owned(),
        Reason::WithinThreshold => format!("The total did not grow past the threshold of {threshold}."),
        Reason::HiddenGrowth => format!("The total did not grow past {threshold}, but {moved}."),
        Reason::TooUncertain => format!(
            "The total did not grow past {threshold}, but twice that much would fit these runs too. To settle it, record longer runs, and at least {} a side, alternating between the builds.",
            runs_to_settle(judgement)
        ),
        Reason::CountedExactly => return "The costs were counted by simulation, so there is no noise.".to_owned(),
        Reason::ShapeMoved => format!("{moved}, where a slower machine would move under {:.0}%.", shape_threshold * 100.0),
        Reason::RunsSeparate => format!("The totals differ by more than the runs vary, and {moved}."),
        Reason::CouldBeStalls => format!(
            "{moved}, but to so few stacks that a busy machine could have stalled the program there. To settle it, record longer runs, and at least {} a side.",
            runs_to_settle(judgement)
        ),
        Reason::CouldBeNoise => format!(
            "The total grew past {threshold}, but only {moved}, as on a slower or busier machine. To settle it, record at least {} runs a side, alternating between the builds.",
            runs_to_settle(judgement)
        ),
    };
    format!(
        "{counted}, with {:.0} and {:.0} samples. {finding}{spread}",
        samples.before, samples.after
    )
}

/// Temporary.
pub fn timing_note(timing: &Timing, profiles: &Judgement) -> String {
    let rounds = timing.wall.runs.before.len();
    let clocks = [timing.wall.measurement(), timing.cpu.measurement()];
    let finding = match Verdict::decide(&clocks, &[]) {
        Verdict::Regression => "The builds differ by more than their runs vary, with allowance for having looked several times.".to_owned(),
        Verdict::Pass => format!("Neither clock grew past the threshold of {}%, and twice that much is ruled out.", (profiles.threshold * 1e4).round() / 100.0),
        Verdict::Inconclusive => "The runs vary too much to tell whether a clock grew past the threshold. To settle it, use a quieter machine, a longer workload or a larger --budget.".to_owned(),
    };
    let moved = match profiles.reason {
        Reason::ShapeMoved => format!(
            " In the profiles, {:.0}% of the samples moved between functions.",
            profiles.shape * 100.0
        ),
        _ => String::new(),
    };
    format!("{rounds} timed runs a side, in alternating order. {finding}{moved}")
}

/// Returns what became of a suspect's revert, as it reads after "it is".
pub fn outcome_phrase(outcome: Outcome) -> &'static str {
    match outcome {
        Outcome::Confirmed => "confirmed",
        Outcome::Narrowed => "one of a guilty set",
        Outcome::ChangesResult => "not proven",
        Outcome::Partial => "confirmed in part",
        Outcome::RuledOut => "ruled out",
        Outcome::Inconclusive => "inconclusive",
        Outcome::DoesNotBuild => "not tested",
    }
}

/// What a revert showed, as a phrase.
pub fn recovery(verified: &Verified) -> String {
    let outcome = outcome_phrase(verified.outcome);
    if verified.outcome == Outcome::DoesNotBuild {
        return format!("{outcome}: its revert does not build or run");
    }
    if verified.outcome == Outcome::ChangesResult {
        return format!("{outcome}: its revert changes the workload's result");
    }
    let Some(share) = verified.recovered else {
        return format!("{outcome}: the runs vary too much");
    };
    // Rounding must not leave a sign on a zero.
    let whole = |share: f64| (share * 100.0).round() as i64;
    let interval = verified
        .interval
        .map(|[low, high]| format!(" ({}% to {}%)", whole(low), whole(high)));
    let with = match verified.with.len() {
        0 => String::new(),
        count if verified.accounts_for() > 0.0 => {
            format!(", apart from {count} more that it needs,")
        }
        count => format!(", with {count} more that it needs,"),
    };
    format!(
        "{outcome}: reverting it{with} recovers {}%{}",
        whole(share),
        interval.unwrap_or_default()
    )
}

/// An interval narrows with the root of the number of runs.
fn runs_to_settle(judgement: &Judgement) -> usize {
    let runs = judgement.runs.before.len().min(judgement.runs.after.len());
    let needed = judgement
        .interval
        .filter(|interval| interval.basis == Basis::Runs && runs > 2)
        .map_or(0.0, |interval| {
            let (low, high) = (interval.low.ln_1p(), interval.high.ln_1p());
            // The interval must shrink until it leaves out either zero or twice the threshold.
            let room = match judgement.reason {
                Reason::TooUncertain => 2.0 * (2.0 * judgement.threshold).ln_1p() - (high + low),
                _ => high + low,
            };
            runs as f64 * ((high - low) / room).powi(2)
        });
    (needed.ceil().min(30.0) as usize).max(runs + 2).max(5)
}

/// What a report compared and how that changed, as a phrase.
pub fn measured(report: &Report) -> String {
    let delta = &report.delta;
    let change = delta.change.map_or_else(|| "changed".to_owned(), percent);
    match delta.mode {
        _ if let Some(experiment) = &report.experiment => {
            let (name, clock) = experiment.timing.telling();
            let Pair { before, after } = clock.means().map(|mean| amount(*mean, Unit::Nanoseconds));
            format!("{name} {} ({before} → {after})", percent(clock.change))
        }
        Mode::Share => format!(
            "{:.0}% of {} moved between functions",
            report.noise.judgement.shape * 100.0,
            delta.metric
        ),
        _ => format!(
            "{} {change} ({} → {})",
            delta.metric,
            amount(delta.before, delta.unit),
            amount(delta.after, delta.unit)
        ),
    }
}

/// Temporary.
pub fn summary(report: &Report) -> String {
    let headline = headline(report);
    let (Verdict::Regression, Some(triage)) = (report.verdict, &report.triage) else {
        return format!("{headline}.");
    };

    match blame(triage) {
        Some(blame) => format!("{headline}; {blame}."),
        None if report.is_blind() => format!("{headline}; no profile shows where."),
        None => format!("{headline}; the diff does not account for it."),
    }
}

/// Returns the first clause of a report's summary: the verdict and what was measured. If the
/// profiles show a regression that no change is blamed for, it names the function that grew most.
pub(crate) fn headline(report: &Report) -> String {
    let measured = measured(report);
    match (report.verdict, &report.triage) {
        (Verdict::Pass, _) => format!("No regression: {measured}"),
        (Verdict::Inconclusive, _) => format!("Inconclusive: {measured}, {}", obstacle(report)),
        (Verdict::Regression, Some(triage)) if blame(triage).is_some() || report.is_blind() => {
            format!("Regression: {measured}")
        }
        (Verdict::Regression, _) => format!("Regression: {measured}{}", most_grown(report)),
    }
}

/// Why a report is inconclusive, as the end of its summary.
pub fn obstacle(report: &Report) -> String {
    match (report.doubts.first(), report.noise.judgement.reason) {
        (Some(doubt), _) => format!("but {}", cause_of(doubt)),
        _ if report.experiment.is_some() => "but the runs vary too much to tell".to_owned(),
        (None, Reason::TooFewSamples) => "from too few samples".to_owned(),
        (None, Reason::TooUncertain) => "but noise could hide a slowdown".to_owned(),
        (None, _) => "which could be noise".to_owned(),
    }
}

fn most_grown(report: &Report) -> String {
    let function = report.delta.grown.first();
    function
        .map(|function| format!(", most of all in {}", function.name))
        .unwrap_or_default()
}

/// The most that the reverts and the evidence say of the cause.
fn blame(triage: &Triage) -> Option<String> {
    let share = |suspect: &Suspect| {
        suspect
            .verified
            .as_ref()
            .map_or(0.0, Verified::accounts_for)
    };
    let sure = triage
        .suspects
        .iter()
        .filter(|it| it.confidence == Confidence::High);
    let causes: Vec<_> = sure
        .clone()
        .filter(|it| share(it) > 0.0)
        .map(named)
        .collect();
    let is_whole = sure.map(share).sum::<f64>() >= Verified::MOST;
    let lead = triage
        .suspects
        .iter()
        .find(|it| it.confidence > Confidence::Low)
        .map(named);

    match triage
        .verification
        .as_ref()
        .and_then(|it| it.narrowed.as_ref())
    {
        _ if is_whole => Some(format!("caused by {}", causes.join(" and by "))),
        Some(narrowed) => {
            let lead = lead.map(|lead| format!(", among them suspect {lead}"));
            Some(format!(
                "narrowed to {}{}",
                narrowed_set(narrowed),
                lead.unwrap_or_default()
            ))
        }
        None if causes.is_empty() => lead.map(|lead| format!("suspect {lead}")),
        None => Some(format!("partly caused by {}", causes.join(" and by "))),
    }
}

/// The size and the commit of a set, and what its revert recovers.
pub fn narrowed_set(narrowed: &Narrowed) -> String {
    let commit = narrowed
        .commit
        .as_ref()
        .map(|it| format!(" of commit {:.12}", it.hash));
    format!(
        "{} changes{} (reverting them all recovers {:.0}%)",
        narrowed.changes.len(),
        commit.unwrap_or_default(),
        narrowed.recovered * 100.0
    )
}

fn named(suspect: &Suspect) -> String {
    let function = suspect
        .function
        .as_ref()
        .map(|name| format!(" in {name}"))
        .unwrap_or_default();
    let sureness = match suspect.verified.as_ref().map(Verified::accounts_for) {
        Some(share) if share > 0.0 => format!("reverting it recovers {:.0}%", share * 100.0),
        Some(_) => format!("{} confidence, not confirmed", suspect.confidence.name()),
        None => format!("{} confidence, not yet verified", suspect.confidence.name()),
    };
    format!("{}{function} ({sureness})", suspect.place)
}
