//! Words a review: its summary, the reason for its decision, its noise note, its cause and the
//! inputs that it lacks.

use hotdiff_schema::{
    Assessment, Cause, GivenInputs, GrownSpan, Growth, Method, MetricChange, MetricOutcome,
    NewError, NoiseTest, Pair, Report, Side, Suspect, Triage, Unit, Verdict, amount, percent,
    series_unit,
};

use super::{cause_of, explain_doubts, measured, obstacle};

/// A p-value is written with three decimals, so a smaller one than this would read as zero.
const SMALLEST_WRITTEN_P: f64 = 0.001;

/// Returns the last line of a review: the verdict, the main finding, and the most exact place
/// that is known for the cause.
pub fn summary(
    assessment: &Assessment,
    comparison: Option<&Report>,
    triage: &Triage,
    method: Option<&Method>,
    cause: Option<&Cause>,
) -> String {
    let place = match (triage.lead(), method, cause) {
        (Some(suspect), _, _) => suspect_clause(suspect),
        (_, Some(method), _) => format!("; the time went into {}", method.name),
        (_, _, Some(cause)) => format!("; the time went into the span {}", cause.grown.span),
        _ => String::new(),
    };

    format!("{}{place}.", headline(assessment, comparison))
}

/// Returns the first clause of a review's summary: the verdict and the main finding.
pub(crate) fn headline(assessment: &Assessment, comparison: Option<&Report>) -> String {
    let verdict = match assessment.verdict {
        Verdict::Regression => "Regression",
        Verdict::Inconclusive => "Inconclusive",
        Verdict::Pass => "No regression",
    };
    format!("{verdict}: {}", main_finding(assessment, comparison))
}

/// Returns the sentence that follows "Block because", "Accept because" or "Investigate because".
pub fn decision_reason(
    assessment: &Assessment,
    comparison: Option<&Report>,
    new_errors: &[NewError],
) -> String {
    let finding = main_finding(assessment, comparison);
    if assessment.verdict != Verdict::Pass || new_errors.is_empty() {
        return format!("{finding}.");
    }

    let errors = counted(new_errors.len(), "error");
    format!("{finding}, but the logs have {errors} that the baseline's lack.")
}

/// Says how the worst metric was told from noise, and what would settle an unclear result.
/// Without a metric, the note is that of the profiles.
pub fn noise_note(assessment: &Assessment, profile_note: Option<&str>) -> String {
    let Some(worst) = assessment.metrics.first() else {
        return profile_note.unwrap_or("No metric is compared.").to_owned();
    };

    let mut note = how_judged(worst, assessment.metrics.len());
    if worst.rests_on_one_run() {
        note += " This rests on one run, which cannot show how runs vary: three a side, made in \
                 turns, can.";
    } else if worst.outcome == MetricOutcome::Inconclusive {
        note += " More runs a side, made in turns, would settle it.";
    }
    if assessment.verdict == Verdict::Inconclusive {
        note += &explain_doubts(&assessment.doubts);
    }
    note
}

/// Returns a sentence for each input that was not given, which says what it would add.
pub fn missing_inputs(given: &GivenInputs) -> Vec<String> {
    let mut sentences: Vec<_> = [
        missing_input(given.results, "results", "", "show what changed"),
        missing_input(given.traces, "traces", "-traces", "name the span that grew"),
        missing_input(
            given.profiles,
            "profiles",
            "-profiles",
            "name the function and the line",
        ),
        missing_input(given.logs, "logs", "-logs", "show new errors"),
    ]
    .into_iter()
    .flatten()
    .collect();

    if !given.diff {
        sentences.push("No diff: --base or --diff would rank its changes as suspects.".to_owned());
    }
    sentences
}

/// Makes a review's cause from the span that grew, by adding the sentence that explains it.
pub fn cause(grown: GrownSpan) -> Cause {
    let span = &grown.span;
    let own = grown.own.map(|time| amount(*time, Unit::Nanoseconds));
    let count = grown.count.map(|count| (count * 10.0).round() / 10.0);
    let went = format!(
        "went from {} to {} in each request of {}",
        own.before, own.after, grown.transaction
    );

    let finding = match grown.growth {
        Growth::MoreCalls => format!(
            "More calls: {span} runs {} times a request, not {}, and its time {went}",
            count.after, count.before
        ),
        Growth::Waiting => {
            format!("Waiting, as for an exhausted pool or a lock: the own time of {span} {went}")
        }
        Growth::SlowerCall => {
            format!("A slower call: {span} runs as often as before, and its time {went}")
        }
        Growth::SlowerCode => format!("Slower code: the own time of {span} {went}"),
    };
    let explanation = format!(
        "{finding}, which is {:.0}% of that request's growth.",
        grown.share * 100.0
    );
    Cause { grown, explanation }
}

/// Writes a value of a series for people. `unit` is one of [`series_unit`], or a file's own word.
pub fn figure(value: f64, unit: &str) -> String {
    match unit {
        series_unit::NANOSECONDS => amount(value, Unit::Nanoseconds),
        series_unit::BYTES => amount(value, Unit::Bytes),
        series_unit::COUNT => amount(value, Unit::Count),
        series_unit::RATIO => format!("{}%", amount(value * 100.0, Unit::Count)),
        _ => format!("{} {unit}", amount(value, Unit::Count)),
    }
}

/// Names the leading suspect, as the end of a summary. A review reverts nothing, so it is never
/// verified.
pub(super) fn suspect_clause(suspect: &Suspect) -> String {
    format!(
        "; suspect {} ({} confidence, not yet verified)",
        suspect.place,
        suspect.confidence.name()
    )
}

/// Puts a count before a noun whose plural ends in "s".
pub(super) fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// Returns the one finding that best accounts for the verdict, as a clause.
fn main_finding(assessment: &Assessment, comparison: Option<&Report>) -> String {
    if let (Verdict::Inconclusive, Some(doubt)) = (assessment.verdict, assessment.doubts.first()) {
        return cause_of(doubt);
    }

    what_is_worse(assessment)
        .or_else(|| what_is_unclear(assessment))
        .unwrap_or_else(|| match (assessment.metrics.len(), comparison) {
            (0, Some(report)) if report.verdict == Verdict::Inconclusive => {
                format!("{}, {}", measured(report), obstacle(report))
            }
            (0, Some(report)) => measured(report),
            (0, None) => "every objective is met".to_owned(),
            (count, _) => format!(
                "nothing got worse in {}{}",
                counted(count, "metric"),
                what_is_better(assessment)
            ),
        })
}

/// Says how many metrics improved, as the end of a clause. It is empty if none did.
fn what_is_better(assessment: &Assessment) -> String {
    let metrics = assessment.metrics.iter();
    match metrics
        .filter(|metric| metric.outcome == MetricOutcome::Improvement)
        .count()
    {
        0 => String::new(),
        count => format!(", and {count} improved"),
    }
}

/// Names the first failure, or else the worst regression, or else the first failed objective.
fn what_is_worse(assessment: &Assessment) -> Option<String> {
    if let Some((first, others)) = assessment.failures.split_first() {
        return Some(match others.len() {
            0 => format!("{} failed", first.name),
            more => format!("{} failed, and {more} more", first.name),
        });
    }

    let metrics = assessment.metrics.iter();
    let mut regressions = metrics.filter(|metric| metric.outcome == MetricOutcome::Regression);
    if let Some(worst) = regressions.next() {
        return Some(match regressions.count() {
            0 => change_of(worst),
            more => format!(
                "{}, and {} regressed",
                change_of(worst),
                counted(more, "more metric")
            ),
        });
    }

    let mut objectives = assessment.objectives.iter();
    let failed = objectives.find(|result| result.met == Some(false))?;
    let value = failed
        .value
        .map(|value| format!(" at {}", figure(value, &failed.unit)));
    Some(format!(
        "the objective `{}` failed{}",
        failed.objective,
        value.unwrap_or_default()
    ))
}

/// Names the worst metric if noise leaves it open, or else the first objective without a figure.
fn what_is_unclear(assessment: &Assessment) -> Option<String> {
    if let Some(worst) = assessment.metrics.first()
        && worst.outcome == MetricOutcome::Inconclusive
    {
        return Some(format!(
            "{}, and noise could hide or explain a slowdown",
            change_of(worst)
        ));
    }

    let mut objectives = assessment.objectives.iter();
    let unchecked = objectives.find(|result| result.met.is_none())?;
    Some(format!(
        "the objective `{}` could not be checked",
        unchecked.objective
    ))
}

/// Gives a metric's title and figures, as in `latency p95 +40% (100 ms → 140 ms)`.
fn change_of(metric: &MetricChange) -> String {
    let change = metric.change.map(|change| format!(" {}", percent(change)));
    format!(
        "{}{} ({} → {})",
        metric.title(),
        change.unwrap_or_default(),
        figure(metric.before, &metric.unit),
        figure(metric.after, &metric.unit)
    )
}

/// Gives a metric's runs, its test and its p-value, which was corrected for `metric_count` metrics.
fn how_judged(metric: &MetricChange, metric_count: usize) -> String {
    let test = match metric.test {
        NoiseTest::RanksOfRuns => "the Mann-Whitney test of the runs",
        NoiseTest::StudentOfRuns => "Student's test of the runs, which are too few for ranks",
        NoiseTest::WithinRuns => "the values within the runs, so a change must also pass 15%",
        NoiseTest::Failures => "Fisher's test of the failures",
        NoiseTest::Assumed => "an assumed spread, because there is no replicate",
    };
    let p_value = if metric.adjusted_p < SMALLEST_WRITTEN_P {
        format!("under {SMALLEST_WRITTEN_P}")
    } else {
        format!("{:.3}", metric.adjusted_p)
    };
    let effect = metric
        .cliffs_delta
        .map(|delta| format!(", and Cliff's delta is {delta:.2}"));

    format!(
        "{} has {} before and {} after, and is judged by {test}. Its p-value, corrected for {}, \
         is {p_value}{}.",
        metric.title(),
        counted(metric.runs.before, "run"),
        metric.runs.after,
        counted(metric_count, "metric"),
        effect.unwrap_or_default()
    )
}

/// Names the flags that would give an input to the sides that lack it. They are `--before` and
/// `--after`, followed by `flag_suffix`. Returns `None` if both sides have the input.
fn missing_input(
    is_given: Pair<bool>,
    input: &str,
    flag_suffix: &str,
    benefit: &str,
) -> Option<String> {
    let lacking = Side::BOTH.into_iter().filter(|side| !is_given[*side]);
    let flags: Vec<_> = lacking
        .map(|side| format!("--{}{flag_suffix}", side.name()))
        .collect();

    let lack = match flags.len() {
        0 => return None,
        1 => "Only one side has",
        _ => "No",
    };
    Some(format!(
        "{lack} {input}: {} would {benefit}.",
        flags.join(" and ")
    ))
}
