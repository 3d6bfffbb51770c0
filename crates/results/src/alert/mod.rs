//! Perfherder's alerts, and Mozilla's way of answering them. These types are also JSON.

mod clock;
mod close_out;
mod read;
mod reproduction;

use hotdiff_schema::{Commit, Confidence, Doubt, Pair, SCHEMA, Triage, Verdict, cause_of, percent};
use jiff::civil::Date;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use self::clock::Clock;
pub use self::close_out::Resolution;
pub use self::reproduction::{Remeasured, Reproduction};
use crate::Review;
use crate::review::counted;

/// Firefox's practice: ten runs confirm, more for a change under 3%, and five give a direction.
const USUAL_RUNS: u32 = 10;
const RUNS_FOR_SMALL: u32 = 15;
const SMALL: f64 = 0.03;
const QUICK_RUNS: u32 = 5;

/// What a bug or an alert summary says.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Alert {
    /// The alert summary's number.
    pub id: Option<u64>,
    /// Such as `browsertime`.
    pub framework: Option<String>,
    /// Such as `autoland`.
    pub repository: Option<String>,
    /// The revision of the push that is blamed.
    pub push: Option<String>,
    /// The push before it.
    pub base_revision: Option<String>,
    /// The revision that measured worse.
    pub new_revision: Option<String>,
    /// The day on which the bug was filed.
    pub filed: Option<String>,
    /// How soon it needs an answer.
    pub urgency: Urgency,
    /// Whether the bug leaves rows out of its tables.
    pub is_cut_short: bool,
    /// Regressions and improvements.
    pub tests: Vec<AlertedTest>,
}

/// How soon an alert needs an answer.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Urgency {
    /// Within three business days.
    Normal,
    /// The push is backed out at once.
    Critical,
    /// It needs none.
    Informational,
}

/// One test on one platform.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct AlertedTest {
    /// Its suite.
    pub suite: String,
    /// Its suite and its own name.
    pub name: String,
    /// Its platform.
    pub platform: String,
    /// Such as `fission`.
    pub options: Vec<String>,
    /// If not, it is an improvement.
    pub is_regression: bool,
    /// Its old and new values.
    pub values: Pair<f64>,
    /// The change of its value: a score that regressed has a negative one.
    pub change: f64,
    /// The unit of its values.
    pub unit: Option<String>,
    /// Where its profiles are.
    pub profile_links: Pair<Option<String>>,
}

/// What the alert's file cannot say.
#[derive(Clone, Copy, Debug)]
pub struct Circumstances {
    /// For the clock.
    pub today: Date,
    /// When the bug was filed, if the file does not say or is wrong.
    pub filed: Option<Date>,
    /// How the author means to close it.
    pub resolution: Option<Resolution>,
}

/// What `alert` finds.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Response {
    /// The version of the JSON.
    pub schema: u32,
    /// Always `alert`.
    pub kind: String,
    /// `None` without replicates or profiles.
    pub verdict: Option<Verdict>,
    /// The finding in one line.
    pub summary: String,
    /// What makes the finding less sure.
    pub warnings: Vec<String>,
    /// What keeps the replicates from settling it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub doubts: Vec<Doubt>,
    /// What the file says.
    pub alert: Alert,
    /// The time that is left to answer.
    pub clock: Clock,
    /// The command that confirms it, if the alert's number is known.
    pub confirm: Option<String>,
    /// How many runs a side that makes.
    pub runs: u32,
    /// A narrower command, for trying a fix.
    pub iterate: Option<String>,
    /// What the replicates say of the whole alert.
    pub reproduction: Option<Reproduction>,
    /// What they say of each regression that they measure.
    pub remeasured: Vec<Remeasured>,
    /// The commits of the push that have suspects, the likeliest first.
    pub patches: Vec<Patch>,
    /// Which change is to blame.
    #[serde(flatten)]
    pub triage: Triage,
    /// What fits the findings.
    pub resolution: Resolution,
    /// A draft for the bug, in Markdown.
    pub comment: String,
    /// The review of the replicates and profiles, without its suspects.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub review: Option<Review>,
}

/// One commit of a push.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Patch {
    /// Which it is.
    pub commit: Commit,
    /// That of its first suspect.
    pub confidence: Confidence,
    /// The ids of its suspects.
    pub suspects: Vec<String>,
}

impl Alert {
    /// Its regressions, the largest first.
    pub fn regressions(&self) -> Vec<&AlertedTest> {
        let mut tests: Vec<_> = self.tests.iter().filter(|it| it.is_regression).collect();
        tests.sort_by(|one, other| other.change.abs().total_cmp(&one.change.abs()));
        tests
    }

    fn title(&self) -> String {
        self.id
            .map_or_else(|| "The alert".to_owned(), |id| format!("Alert {id}"))
    }
}

impl Response {
    /// `quote` makes a word safe for a shell.
    pub fn new(
        alert: Alert,
        circumstances: Circumstances,
        mut review: Option<Review>,
        quote: fn(&str) -> String,
    ) -> Self {
        let regressions = alert.regressions();
        let runs = if regressions
            .first()
            .is_some_and(|it| it.change.abs() < SMALL)
        {
            RUNS_FOR_SMALL
        } else {
            USUAL_RUNS
        };
        let remeasured = review
            .as_ref()
            .map(|it| alert.remeasure(&it.metrics))
            .unwrap_or_default();
        let triage = review
            .as_mut()
            .map(|it| std::mem::take(&mut it.triage))
            .unwrap_or_default();
        let mut warnings = review
            .as_mut()
            .map(|it| std::mem::take(&mut it.warnings))
            .unwrap_or_default();
        warnings.extend(alert.is_cut_short.then(|| {
            "the bug leaves rows out of its tables; the alert summary's JSON has them all"
                .to_owned()
        }));
        warnings.extend(remeasured.iter().any(|it| it.metric.rests_on_one_run()).then(|| format!("this rests on one run of a side, which cannot show how runs vary; {runs} runs a side confirm an alert")));
        let reproduction = Reproduction::of_all(&remeasured);
        let (verdict, mut doubts) = match review.as_ref().zip(reproduction) {
            Some((review, reproduction)) => {
                let doubts = alert.doubts(review);
                (
                    Some(Verdict::decide(&[reproduction.measurement()], &doubts)),
                    doubts,
                )
            }
            None => (review.as_ref().map(|it| it.verdict), Vec::new()),
        };
        doubts.retain(|_| verdict == Some(Verdict::Inconclusive));

        let mut response = Self {
            schema: SCHEMA,
            kind: "alert".to_owned(),
            verdict,
            doubts,
            summary: String::new(),
            warnings,
            clock: Clock::new(&alert, circumstances),
            confirm: alert
                .id
                .filter(|_| !regressions.is_empty())
                .map(|id| format!("./mach try perf --alert {id} --rebuild {runs}")),
            runs,
            iterate: regressions.first().map(|worst| {
                format!(
                    "./mach try perf --tests {} --non-pgo --rebuild {QUICK_RUNS}",
                    quote(worst.suite.trim_start_matches('-'))
                )
            }),
            reproduction,
            remeasured,
            patches: patches(&triage),
            triage,
            resolution: Resolution::Open,
            comment: String::new(),
            review,
            alert,
        };
        response.close_out(circumstances.resolution);
        response.summary = response.summarize();
        response
    }

    fn summarize(&self) -> String {
        let regressions = self.alert.regressions();
        let found = regressions.first().map_or_else(
            || "no regression".to_owned(),
            |worst| {
                format!(
                    "{}, the largest {} in {}",
                    counted(regressions.len(), "regression"),
                    percent(worst.change),
                    worst.name
                )
            },
        );
        let reproduction = self
            .reproduction
            .map(|it| format!("; {}", it.phrase()))
            .unwrap_or_default();
        let doubt = self
            .doubts
            .first()
            .map(|it| format!(", but {}", cause_of(it)));
        let reproduction = reproduction + &doubt.unwrap_or_default();
        let suspect = self.triage.lead();
        let suspect = suspect.map(|it| {
            format!(
                "; suspect {} ({} confidence, not yet verified)",
                it.place,
                it.confidence.name()
            )
        });
        format!(
            "{}: {found}{reproduction}{}.",
            self.alert.title(),
            suspect.unwrap_or_default()
        )
    }
}

fn patches(triage: &Triage) -> Vec<Patch> {
    let mut patches: Vec<Patch> = Vec::new();
    for (suspect, commit) in triage
        .suspects
        .iter()
        .filter_map(|it| Some((it, it.commit.as_ref()?)))
    {
        match patches.iter_mut().find(|patch| patch.commit == *commit) {
            Some(patch) => patch.suspects.push(suspect.id.clone()),
            None => patches.push(Patch {
                commit: commit.clone(),
                confidence: suspect.confidence,
                suspects: vec![suspect.id.clone()],
            }),
        }
    }
    patches
}
