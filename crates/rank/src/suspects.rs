//! Ranks the changes, settles their confidence, and lets the model reorder the shortlist.

use hotdiff_change::{ChangeKind, ChangeSet, Line, Part};
use hotdiff_delta::{Delta, Verdict};

use crate::code::Code;
use crate::evidence::{Candidate, Findings};
use crate::features::{Features, features};
use crate::measure::Measurements;
use crate::places::Places;
use crate::{
    Confidence, Evidence, Location, ModelIdentity, Parameters, QuotedLine, Report, Sources,
    Suspect, Triage, comparison, prompt, reasons, wording,
};

/// The share of the regression that growth or a chain must reach to count as measured.
const MEASURED: f64 = 0.15;
const MOSTLY: f64 = 0.4;
const MOST_QUOTED_A_SIDE: usize = 6;
/// Log-likelihoods closer than this say little, so the model's votes shrink.
const SMALLEST_SPREAD: f64 = 1.0;

/// A language model, which the ranking uses without knowing how it runs.
pub trait Scorer {
    /// Why it could not run.
    type Error;

    /// The text that it reads before it is scored, with the fields `{name}`, `{diff}` and `{workload}`.
    fn template(&self) -> &str;

    /// Which model this is, and the log-likelihood of `continuation` after each context.
    /// `None` if there turns out to be no model.
    fn score(
        &self,
        contexts: &[String],
        continuation: &str,
    ) -> Result<Option<(ModelIdentity, Vec<f64>)>, Self::Error>;
}

/// The shell commands that a report's verification steps are made of.
pub trait Commands {
    /// Reverts the change with this id.
    fn revert(&self, id: &str) -> String;
    /// Compares a recording of the reverted build with the before side.
    fn recheck(&self) -> String;
}

/// What a triage looks at.
#[derive(Clone, Copy)]
pub struct Case<'a> {
    /// The profiles.
    pub delta: &'a Delta,
    /// The diff.
    pub changes: &'a ChangeSet,
    /// The rest of the source.
    pub sources: &'a dyn Sources,
    /// The ranker.
    pub parameters: &'a Parameters,
    /// For the verification steps.
    pub commands: &'a dyn Commands,
    /// The most suspects to list.
    pub most_suspects: usize,
}

struct Ranked<'a> {
    candidate: Candidate<'a>,
    features: Features,
    score: f64,
    share: f64,
    confidence: Confidence,
    model: Option<f64>,
}

/// Adds the suspects to the report that [`compare`](crate::compare) made of `case.delta`.
/// The scorer is not called unless there are suspects.
pub fn triage<S: Scorer>(report: &mut Report, case: Case<'_>, scorer: &S) -> Result<(), S::Error> {
    let mut triage = Triage { changes: case.changes.changes.len(), ..Triage::default() };
    if report.verdict == Verdict::Regression {
        let mut code = Code::new(case.changes, case.sources);
        let places = Places::new(case.delta, &mut code);
        let measurements = Measurements::new(case.delta, &code, &places);
        let drift = report.noise.judgement.drift;
        let findings = Findings {
            delta: case.delta,
            code: &code,
            places: &places,
            measurements: &measurements,
            drift,
            growth: comparison::growth(case.delta, drift),
        };
        let mut shortlist = shortlist(&findings, case);
        if !shortlist.is_empty() {
            let contexts: Vec<_> = shortlist
                .iter()
                .map(|it| prompt::context(scorer.template(), &findings, &it.candidate, report))
                .collect();
            if let Some((identity, likelihoods)) =
                scorer.score(&contexts, &prompt::continuation(report))?
            {
                triage.model = Some(identity);
                reorder(&mut shortlist, &likelihoods, case.parameters.model_weight);
            }
            triage.recheck = Some(case.commands.recheck());
        }
        triage.suspects =
            shortlist.iter().map(|ranked| suspect(&findings, ranked, case.commands)).collect();
        triage.explained =
            Some(triage.suspects.iter().any(|suspect| suspect.confidence > Confidence::Low));
        report.warnings.extend(places.warnings.iter().cloned());
    }
    report.triage = Some(triage);
    report.summary = wording::summary(report);
    Ok(())
}

fn shortlist<'a>(findings: &Findings<'a>, case: Case<'_>) -> Vec<Ranked<'a>> {
    let Parameters { weights, innocent, thresholds, .. } = case.parameters;
    let mut ranked: Vec<_> = (findings.candidates().into_iter())
        .map(|candidate| {
            let features = features(findings, &candidate);
            let score = features
                .iter()
                .fold(0.0, |sum, (name, value)| sum + value * weights.get(*name).unwrap_or(&0.0));
            Ranked {
                candidate,
                features,
                score,
                share: 0.0,
                confidence: Confidence::Low,
                model: None,
            }
        })
        .collect();
    ranked.sort_by(|one, other| other.score.total_cmp(&one.score));
    let belief: f64 = ranked.iter().map(|it| it.score.exp()).sum::<f64>() + innocent.exp();
    ranked.truncate(case.most_suspects);
    for it in &mut ranked {
        it.share = it.score.exp() / belief;
        let most = |names: &[&str]| {
            names
                .iter()
                .filter_map(|name| it.features.get(name))
                .fold(0.0, |most: f64, value| most.max(*value))
        };
        let growth = most(&[
            "lines_deepest",
            "lines_claimed",
            "function_claimed",
            "function_own",
            "inlining",
        ]);
        let chain =
            most(&["definition_chain", "caller_chain", "dependency", "build", "lines", "function"]);
        it.confidence = match it.share {
            share if share >= thresholds.high && growth >= MOSTLY => Confidence::High,
            share if share >= thresholds.medium && growth.max(chain) >= MEASURED => {
                Confidence::Medium
            }
            _ => Confidence::Low,
        };
    }
    ranked.retain(|it| {
        it.share >= thresholds.listed
            && !(it.candidate.change.kind == ChangeKind::Test && it.confidence == Confidence::Low)
    });
    ranked
}

/// The model's vote is bounded, and moves no suspect past one that has earned more confidence.
fn reorder(shortlist: &mut [Ranked<'_>], likelihoods: &[f64], weight: f64) {
    let mean = likelihoods.iter().sum::<f64>() / likelihoods.len() as f64;
    let spread = likelihoods.iter().map(|it| (it - mean).abs()).fold(SMALLEST_SPREAD, f64::max);
    for (ranked, likelihood) in shortlist.iter_mut().zip(likelihoods) {
        ranked.model = Some(*likelihood);
        ranked.score += weight * (likelihood - mean) / spread;
    }
    shortlist.sort_by(|one, other| {
        other.confidence.cmp(&one.confidence).then(other.score.total_cmp(&one.score))
    });
}

fn suspect(findings: &Findings<'_>, ranked: &Ranked<'_>, commands: &dyn Commands) -> Suspect {
    let Ranked { candidate, features, .. } = ranked;
    let (changes, change) = (findings.code.changes, candidate.change);
    let location = |part: &Part| Location {
        file: changes.files[part.new.file].new.path.clone(),
        lines: part.new.bounds(),
    };
    // Its own part whose time moved most, or else the first.
    let own_parts = change.parts.iter().zip(&candidate.measured.parts).rev();
    let telling = own_parts
        .max_by(|one, other| one.1.growth().abs().total_cmp(&other.1.growth().abs()))
        .map_or(&change.parts[0], |(part, _)| part);
    let mut locations: Vec<_> = change.all_parts().map(location).collect();
    locations.dedup();
    Suspect {
        id: change.id.clone(),
        place: location(telling),
        locations,
        function: reasons::name_of(findings, candidate),
        confidence: ranked.confidence,
        why: reasons::why(findings, candidate, features),
        quote: quote('-', changes.removed(telling))
            .chain(quote('+', changes.added(telling)))
            .collect(),
        reaches: reasons::reaches(findings, candidate),
        evidence: Evidence {
            on_lines: candidate.measured.lines,
            in_function: candidate.function.total,
            share: ranked.share,
            model: ranked.model,
            score: ranked.score,
            features: features.iter().map(|(name, value)| ((*name).to_owned(), *value)).collect(),
        },
        verify: commands.revert(&change.id),
    }
}

/// Comments and blank lines are quoted only if there is room for all.
fn quote(mark: char, lines: &[Line]) -> impl Iterator<Item = QuotedLine> {
    let shown: Vec<_> =
        lines.iter().filter(|line| line.has_code() || lines.len() <= MOST_QUOTED_A_SIDE).collect();
    let left_out = shown.get(MOST_QUOTED_A_SIDE).map(|next| QuotedLine {
        mark: '…',
        line: next.number,
        text: format!("{} more", shown.len() - MOST_QUOTED_A_SIDE),
    });
    shown
        .into_iter()
        .take(MOST_QUOTED_A_SIDE)
        .map(move |line| QuotedLine { mark, line: line.number, text: line.text.clone() })
        .chain(left_out)
}
