//! From a diff's changes to a report's suspects.

use hotdiff_change::{Change, ChangeSet, Line, Part};
use hotdiff_delta::Delta;
use hotdiff_schema::{
    Clue, Confidence, Evidence, Innocence, Location, ModelIdentity, Outcome, Pair, QuotedLine,
    Report, Suspect, Triage, Verdict, Verified,
};
use rayon::prelude::*;

use crate::clue::Trail;
use crate::code::Code;
use crate::evidence::Findings;
use crate::features::{self, Features};
use crate::links::Links;
use crate::measure::Measurements;
use crate::places::Places;
use crate::ranking::{Ranked, looks_like_more_input, rank};
use crate::{Parameters, Scorer, Sources, opinion, prompt, reasons};

/// How many suspects the model reads.
const SHORTLIST: usize = 5;
const MOST_QUOTED_A_SIDE: usize = 6;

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
    /// Whether to report the model's states, for fitting a head.
    pub keeps_states: bool,
    /// What reverts have shown so far.
    pub trials: &'a [(String, Verified)],
}

/// [`triage`], with what traces say as more evidence.
pub fn triage_with<S: Scorer>(
    report: &mut Report,
    case: Case<'_>,
    clue: Option<&Clue>,
    scorer: &S,
) -> Result<(), S::Error> {
    let mut triage = Triage {
        changes: case.changes.changes.len(),
        ..Triage::default()
    };
    if report.verdict == Verdict::Regression && !report.is_blind() {
        let mut code = Code::new(case.changes, case.sources);
        code.load_homes(clue.and_then(|clue| clue.method.as_deref()));
        let places = Places::new(case.delta, &mut code);
        let drift = report.noise.judgement.drift;
        let changes = &case.changes.changes;
        let gists: Vec<_> = changes.par_iter().map(|it| case.changes.gist(it)).collect();
        let tried = |change: &Change| {
            case.trials
                .iter()
                .rfind(|(id, _)| *id == change.id)
                .map(|(_, it)| it)
        };
        // A change that was ruled out no longer takes the growth from the others.
        let is_cleared = |change| tried(change).is_some_and(|it| it.outcome == Outcome::RuledOut);
        let is_harmless: Vec<_> = changes
            .iter()
            .zip(&gists)
            .map(|(it, gist)| gist.is_rewording() || is_cleared(it))
            .collect();
        let measurements =
            Measurements::new(case.delta, &code, &places, &gists, &is_harmless, drift);
        let mut findings = Findings::new(
            case.delta,
            &code,
            &places,
            &measurements,
            &gists,
            &report.functions,
        );
        findings.trail = clue.map(|clue| Trail::new(clue, &code));
        let accounted: f64 = changes
            .iter()
            .filter_map(tried)
            .map(Verified::accounts_for)
            .sum();
        findings.growth *= if accounted < Verified::MOST {
            1.0 - accounted
        } else {
            1.0
        };

        let innocence = features::innocence(&findings, report.noise.judgement.shape);
        let (done, open): (Vec<_>, Vec<_>) = findings.candidates().into_iter().partition(|it| {
            is_cleared(it.change) || tried(it.change).is_some_and(|it| it.accounts_for() > 0.0)
        });
        // hotdiff's own runs give both sides the same input, and traces are compared by request.
        let could_be_input = report.experiment.is_none()
            && clue.is_none()
            && looks_like_more_input(&report.noise.judgement);
        let (mut ranked, share) =
            rank(&findings, open, &innocence, could_be_input, case.parameters);
        triage.innocence = Some(Innocence {
            share,
            features: owned(&innocence),
        });
        if !ranked.is_empty() {
            let shortlist = ranked.len().min(SHORTLIST);
            triage.model = consult(
                scorer,
                &mut ranked[..shortlist],
                &findings,
                report,
                case.parameters,
            )?;
            triage.recheck = Some(case.commands.recheck());
        }
        // So the model moves no suspect past one that has earned more confidence.
        ranked.sort_by(|one, other| {
            other
                .confidence
                .cmp(&one.confidence)
                .then(other.score.total_cmp(&one.score))
        });
        ranked.truncate(case.most_suspects);
        ranked.extend(
            done.into_iter()
                .map(|candidate| Ranked::new(&findings, candidate, case.parameters)),
        );
        let links = Links::new(
            &findings,
            &ranked.iter().map(|it| &it.candidate).collect::<Vec<_>>(),
        );
        triage.touches = links.touches();
        triage.suspects = ranked
            .iter()
            .map(|it| suspect(&findings, &links, it, case))
            .collect();
        // Spans are not expected to be functions of the source.
        if clue.is_none_or(|clue| !clue.is_alone) {
            report.warnings.extend(places.warnings.iter().cloned());
        }
    }
    report.triage = Some(triage);
    Ok(())
}

fn consult<S: Scorer>(
    scorer: &S,
    shortlist: &mut [Ranked<'_>],
    findings: &Findings<'_>,
    report: &Report,
    parameters: &Parameters,
) -> Result<Option<ModelIdentity>, S::Error> {
    let prompt = |it: &Ranked| prompt::prompt(scorer.template(), findings, &it.candidate, report);
    let Some((model, opinions)) = scorer.read(&shortlist.iter().map(prompt).collect::<Vec<_>>())?
    else {
        return Ok(None);
    };
    let votes = opinion::votes(&opinions, &model, parameters);
    for ((ranked, opinion), vote) in shortlist.iter_mut().zip(opinions).zip(votes) {
        (ranked.score, ranked.opinion) = (ranked.score + vote, Some(opinion));
    }
    Ok(Some(model))
}

fn owned(features: &Features) -> crate::Weights {
    features
        .iter()
        .map(|(name, value)| ((*name).to_owned(), *value))
        .collect()
}

fn suspect(
    findings: &Findings<'_>,
    links: &Links<'_>,
    ranked: &Ranked<'_>,
    case: Case<'_>,
) -> Suspect {
    let Ranked {
        candidate,
        features,
        opinion,
        ..
    } = ranked;
    let (changes, change) = (findings.code.changes, candidate.change);
    // Its own part whose time moved most, or else the first.
    let own_parts = change.parts.iter().zip(&candidate.measured.parts).rev();
    let telling = own_parts
        .max_by(|one, other| one.1.growth().abs().total_cmp(&other.1.growth().abs()))
        .map_or(&change.parts[0], |(part, _)| part);
    // What other changes need too is no part of this one, unless time went into it.
    let support = change.support.iter().filter(|support| {
        !support.is_shared
            || support
                .parts
                .iter()
                .any(|part| findings.function_at(part).total != Pair::default())
    });
    let parts = change
        .parts
        .iter()
        .chain(support.flat_map(|support| &support.parts));
    let suspect = Suspect {
        excerpts: links.excerpts(candidate, telling),
        function: reasons::name_of(findings, candidate),
        confidence: ranked.confidence,
        why: reasons::why(findings, candidate, features),
        reaches: reasons::reaches(findings, candidate),
        evidence: Evidence {
            on_lines: candidate.measured.lines,
            in_function: candidate.function.total,
            share: ranked.share,
            model: opinion.as_ref().map(|it| it.names),
            surprise: opinion.as_ref().map(|it| it.surprise),
            state: opinion
                .as_ref()
                .filter(|_| case.keeps_states)
                .map(|it| it.state.clone()),
            score: ranked.score,
            features: owned(features),
        },
        ..placed(
            changes,
            change,
            telling,
            parts,
            case.commands.revert(&change.id),
        )
    };
    Suspect {
        frames: links.frames(candidate, &suspect),
        ..suspect
    }
}

/// A change that only a revert has made a suspect.
pub fn without_evidence(changes: &ChangeSet, change: &Change, verify: String) -> Suspect {
    placed(
        changes,
        change,
        &change.parts[0],
        change.all_parts(),
        verify,
    )
}

fn placed<'a>(
    changes: &ChangeSet,
    change: &Change,
    telling: &Part,
    parts: impl Iterator<Item = &'a Part>,
    verify: String,
) -> Suspect {
    let location = |part: &Part| crate::location(changes, part);
    let mut locations: Vec<_> = parts.map(location).collect();
    locations.dedup();
    Suspect {
        id: change.id.clone(),
        place: location(telling),
        locations,
        function: changes.subject(change).map(|it| it.name.clone()),
        confidence: Confidence::Low,
        why: "The profiles did not point to it.".to_owned(),
        quote: quote('-', changes.removed(telling))
            .chain(quote('+', changes.added(telling)))
            .collect(),
        excerpts: Vec::new(),
        frames: Vec::new(),
        reaches: Vec::new(),
        evidence: Evidence::default(),
        verify,
        verified: None,
        commit: None,
    }
}

/// Comments and blank lines are quoted only if there is room for all.
fn quote(mark: char, lines: &[Line]) -> impl Iterator<Item = QuotedLine> {
    let shown: Vec<_> = lines
        .iter()
        .filter(|line| line.has_code() || lines.len() <= MOST_QUOTED_A_SIDE)
        .collect();
    let left_out = shown.get(MOST_QUOTED_A_SIDE).map(|next| QuotedLine {
        mark: '…',
        line: next.number,
        text: format!("{} more", shown.len() - MOST_QUOTED_A_SIDE),
    });
    shown
        .into_iter()
        .take(MOST_QUOTED_A_SIDE)
        .map(move |line| QuotedLine {
            mark,
            line: line.number,
            text: line.text.clone(),
        })
        .chain(left_out)
}

/// Where a part of a change is on the after side.
pub fn location(changes: &ChangeSet, part: &Part) -> Location {
    Location {
        file: changes.files[part.new.file].new.path.clone(),
        lines: part.new.bounds(),
    }
}
