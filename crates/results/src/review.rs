//! The review of two sides' results. These types are also its JSON, so a field is never renamed or removed.

use hotdiff_schema::{
    Doubt, Drill, Measurement, Named, Pair, Provenance, QuotedLine, Report, SCHEMA, Suspect,
    Triage, Unit, Verdict, cause_of, explain_doubts, measured, obstacle, percent,
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    Cause, Failure, Judged, MetricChange, NewError, ObjectiveResult, Outcome, Test, figure,
};

const MOST_QUOTED: usize = 10;
const MOST_CALLERS: usize = 8;

/// What `review` finds.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Review {
    /// The version of the JSON.
    pub schema: u32,
    /// Always `review`.
    pub kind: String,
    /// A failed objective is a regression too.
    pub verdict: Verdict,
    /// The finding in one line.
    pub summary: String,
    /// What was measured, in the user's words.
    pub workload: Option<String>,
    /// What makes the finding less sure.
    pub warnings: Vec<String>,
    /// What bars a pass, and in some cases a regression too.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub doubts: Vec<Doubt>,
    /// What to do.
    pub decision: Decision,
    /// Every metric that both sides have, the worst first.
    pub metrics: Vec<MetricChange>,
    /// What failed on the after side alone. Any of it is a regression.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub failures: Vec<Failure>,
    /// How the objectives fared.
    pub objectives: Vec<ObjectiveResult>,
    /// Where the traces lost their time.
    pub cause: Option<Cause>,
    /// The method in which the time went.
    pub method: Option<Method>,
    /// The errors that only the current side logged. `None` without the logs of both sides.
    pub new_errors: Option<Vec<NewError>>,
    /// Which change is to blame.
    #[serde(flatten)]
    pub triage: Triage,
    /// Each input that was not given, and what it would add.
    pub missing: Vec<String>,
    /// How noise was decided.
    pub noise_note: String,
    /// The profiles, or the traces as a call tree, whichever the suspects rest on.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub comparison: Option<Report>,
    /// What it was made from.
    pub provenance: Provenance,
}

/// What to do about a build.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Decision {
    /// In one word.
    pub action: Action,
    /// Why, in one sentence.
    pub reason: String,
}

/// A decision in one word.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Action {
    /// It regressed, failed, or missed an objective.
    Block,
    /// It passed.
    Accept,
    /// It is inconclusive, or it passed and logged new errors.
    Investigate,
}

/// One method, and how far it reaches.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Method {
    /// Its full name.
    pub name: String,
    /// Its source file.
    pub file: Option<String>,
    /// At most ten lines of it, with `+` on those that the diff adds.
    pub quote: Vec<QuotedLine>,
    /// What the costs are of.
    pub metric: String,
    /// Their unit.
    pub unit: Unit,
    /// Its cost with all that it calls.
    pub total: Pair<f64>,
    /// The share of the current side's cost that passes through it.
    pub share: f64,
    /// Its cost under each of its costliest callers.
    pub callers: Vec<Named>,
}

impl Method {
    /// `report` is that of the delta that `drill` looks into.
    pub fn new(mut drill: Drill, report: &Report) -> Self {
        let lines: Vec<_> = drill
            .lines
            .iter()
            .filter(|it| it.number.after.is_some() && it.text.is_some())
            .collect();
        let telling = (0..lines.len()).rev().max_by(|one, other| {
            let weight =
                |at: &usize| (lines[*at].number.before.is_none(), lines[*at].cost.growth());
            weight(one)
                .partial_cmp(&weight(other))
                .unwrap_or(std::cmp::Ordering::Equal)
        });
        let first = telling
            .unwrap_or(0)
            .saturating_sub(MOST_QUOTED / 2)
            .min(lines.len().saturating_sub(MOST_QUOTED));
        let quote = lines.iter().skip(first).take(MOST_QUOTED).filter_map(|it| {
            let mark = if it.number.before.is_none() { '+' } else { ' ' };
            Some(QuotedLine {
                mark,
                line: it.number.after?,
                text: it.text.clone()?,
            })
        });
        drill.callers.truncate(MOST_CALLERS);
        Self {
            quote: quote.collect(),
            name: drill.name,
            file: drill.file,
            metric: report.delta.metric.clone(),
            unit: report.delta.unit,
            total: drill.total,
            share: drill.total.after / report.delta.after.max(f64::MIN_POSITIVE),
            callers: drill.callers,
        }
    }
}

impl Review {
    /// Decides the verdict. Beside metrics, the profiles' `comparison` only explains them.
    pub fn new(
        Judged {
            metrics,
            failures,
            mut doubts,
        }: Judged,
        objectives: Vec<ObjectiveResult>,
        comparison: Option<Report>,
    ) -> Self {
        let mut measurements: Vec<_> = metrics.iter().map(|it| it.outcome.measurement()).collect();
        measurements.extend(objectives.iter().map(ObjectiveResult::measurement));
        measurements.extend(failures.iter().map(|_| Measurement::Worse));
        if let Some(report) = comparison.as_ref().filter(|_| metrics.is_empty()) {
            measurements.push(report.noise.judgement.measurement());
            doubts.extend(report.doubts.iter().cloned());
        }

        // A failure or an objective is about the after side alone, so no comparison touches it.
        if !failures.is_empty() || objectives.iter().any(|it| it.met == Some(false)) {
            doubts.retain(|doubt| !doubt.could_fake_a_regression());
        }
        let verdict = Verdict::decide(&measurements, &doubts);

        let mut noise_note = noise_note(&metrics, comparison.as_ref());
        if verdict == Verdict::Inconclusive && !metrics.is_empty() {
            noise_note += &explain_doubts(&doubts);
        }
        let mut review = Self {
            schema: SCHEMA,
            kind: "review".to_owned(),
            verdict,
            summary: String::new(),
            workload: None,
            warnings: Vec::new(),
            decision: Decision {
                action: Action::Accept,
                reason: String::new(),
            },
            doubts,
            noise_note,
            metrics,
            failures,
            objectives,
            cause: None,
            method: None,
            new_errors: None,
            triage: Triage::default(),
            missing: Vec::new(),
            comparison,
            provenance: Provenance::default(),
        };
        review.conclude();
        review
    }

    /// Whether a measurement got worse beyond noise. An objective can fail without that.
    pub fn has_regressed(&self) -> bool {
        match self.metrics.first() {
            Some(worst) => {
                worst.outcome == Outcome::Regression && self.verdict == Verdict::Regression
            }
            None => self
                .comparison
                .as_ref()
                .is_some_and(|it| it.verdict == Verdict::Regression),
        }
    }

    /// The first suspect, if the measurements support it.
    pub fn suspect(&self) -> Option<&Suspect> {
        self.triage.lead()
    }

    /// Words the decision and the summary, from the other fields.
    pub fn conclude(&mut self) {
        let finding = self.finding();
        let errors = self.new_errors.as_ref().map_or(0, Vec::len);
        let (word, action, reason) = match self.verdict {
            Verdict::Regression => ("Regression", Action::Block, format!("{finding}.")),
            Verdict::Inconclusive => ("Inconclusive", Action::Investigate, format!("{finding}.")),
            Verdict::Pass if errors > 0 => (
                "No regression",
                Action::Investigate,
                format!(
                    "{finding}, but the logs have {} that the baseline's lack.",
                    counted(errors, "error")
                ),
            ),
            Verdict::Pass => ("No regression", Action::Accept, format!("{finding}.")),
        };
        let place = match (self.suspect(), &self.method, &self.cause) {
            (Some(it), ..) => format!(
                "; suspect {} ({} confidence, not yet verified)",
                it.place,
                it.confidence.name()
            ),
            (_, Some(method), _) => format!("; the time went into {}", method.name),
            (_, _, Some(cause)) => format!("; the time went into the span {}", cause.span),
            _ => String::new(),
        };
        self.summary = format!("{word}: {finding}{place}.");
        self.decision = Decision { action, reason };
    }

    fn finding(&self) -> String {
        let objective = |met| self.objectives.iter().find(|it| it.met == met);
        let worst = |outcome| self.metrics.first().filter(|it| it.outcome == outcome);
        if let Some(doubt) = self
            .doubts
            .first()
            .filter(|_| self.verdict == Verdict::Inconclusive)
        {
            return cause_of(doubt);
        }
        if let [Failure { name, .. }, others @ ..] = &self.failures[..] {
            let others = (!others.is_empty()).then(|| format!(", and {} more", others.len()));
            return format!("{name} failed{}", others.unwrap_or_default());
        }
        if let Some(metric) = worst(Outcome::Regression) {
            let others = self
                .metrics
                .iter()
                .filter(|it| it.outcome == Outcome::Regression)
                .count()
                - 1;
            let others =
                (others > 0).then(|| format!(", and {} regressed", counted(others, "more metric")));
            return format!("{}{}", metric.went(), others.unwrap_or_default());
        }
        if let Some(ObjectiveResult {
            objective,
            value,
            unit,
            ..
        }) = objective(Some(false))
        {
            let value = value.map(|value| format!(" at {}", figure(value, unit)));
            return format!(
                "the objective `{objective}` failed{}",
                value.unwrap_or_default()
            );
        }
        match (
            worst(Outcome::Inconclusive),
            objective(None),
            &self.comparison,
        ) {
            (Some(metric), ..) => {
                format!(
                    "{}, and noise could hide or explain a slowdown",
                    metric.went()
                )
            }
            (_, Some(unchecked), _) => {
                format!(
                    "the objective `{}` could not be checked",
                    unchecked.objective
                )
            }
            (_, _, Some(report)) if self.metrics.is_empty() => match report.verdict {
                Verdict::Inconclusive => format!("{}, {}", measured(report), obstacle(report)),
                Verdict::Pass | Verdict::Regression => measured(report),
            },
            _ if self.metrics.is_empty() => "every objective is met".to_owned(),
            _ => format!(
                "nothing got worse in {}",
                counted(self.metrics.len(), "metric")
            ),
        }
    }
}

impl MetricChange {
    /// Its title and its change, as a phrase.
    pub fn went(&self) -> String {
        let change = self
            .change
            .map(|change| format!(" {}", percent(change)))
            .unwrap_or_default();
        format!(
            "{}{change} ({} → {})",
            self.title(),
            figure(self.before, &self.unit),
            figure(self.after, &self.unit)
        )
    }
}

pub(crate) fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

fn noise_note(metrics: &[MetricChange], comparison: Option<&Report>) -> String {
    let Some(first) = metrics.first() else {
        return comparison.map_or("No metric is compared.".to_owned(), |it| {
            it.noise.note.clone()
        });
    };
    let test = match first.test {
        Test::RanksOfRuns => "the Mann-Whitney test of the runs",
        Test::StudentOfRuns => "Student's test of the runs, which are too few for ranks",
        Test::WithinRuns => "the values within the runs, so a change must also pass 15%",
        Test::Failures => "Fisher's test of the failures",
        Test::Assumed => "an assumed spread, because there is no replicate",
    };
    let delta = first
        .cliffs_delta
        .map(|delta| format!(", and Cliff's delta is {delta:.2}"));
    let p = if first.adjusted_p < 0.001 {
        "under 0.001".to_owned()
    } else {
        format!("{:.3}", first.adjusted_p)
    };
    let mut note = format!(
        "{} has {} before and {} after, and is judged by {test}. Its p-value, corrected for {}, is {p}{}.",
        first.title(),
        counted(first.runs.before, "run"),
        first.runs.after,
        counted(metrics.len(), "metric"),
        delta.unwrap_or_default()
    );
    if first.rests_on_one_run() {
        note += " This rests on one run, which cannot show how runs vary: three a side, made in turns, can.";
    } else if first.outcome == Outcome::Inconclusive {
        note += " More runs a side, made in turns, would settle it.";
    }
    note
}
