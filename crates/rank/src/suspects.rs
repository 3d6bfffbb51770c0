//! From a diff's changes to a report's suspects.

use hotdiff_change::{Change, ChangeSet, Line, Part};
use hotdiff_delta::{Comparison, Delta};
use hotdiff_schema::{
    Clue, Confidence, Evidence, Excerpt, Explanation, Innocence, Judgement, Location,
    ModelIdentity, Outcome, Pair, QuotedLine, Reach, Touch, Verified, Warning,
};
use rayon::prelude::*;

use crate::clue::Trail;
use crate::code::Code;
use crate::evidence::Findings;
use crate::features::{self, Features};
use crate::links::Links;
use crate::measure::Measurements;
use crate::places::Places;
use crate::ranking::{Ranked, looks_like_more_input};
use crate::{Parameters, Reply, Scorer, ScorerError, Sources, opinion, prompt, reasons};

/// How many suspects the model reads.
const SHORTLIST: usize = 5;
const MOST_QUOTED_A_SIDE: usize = 6;

/// A regression that the profiles show, and the diff in which to look for its cause.
#[derive(Clone, Copy)]
pub struct Case<'a> {
    /// The profiles of both sides.
    pub delta: &'a Delta,
    /// The figures behind the verdict on those profiles.
    pub judgement: &'a Judgement,
    /// The totals and the functions of the delta.
    pub comparison: &'a Comparison,
    /// What the program was doing, in the user's words. Only the language model reads it.
    pub workload: Option<&'a str>,
    /// The diff.
    pub changes: &'a ChangeSet,
    /// The rest of the source.
    pub sources: &'a dyn Sources,
    /// The weights and thresholds.
    pub parameters: &'a Parameters,
    /// What reverts have shown so far, by the id of the change. A later entry replaces an earlier.
    pub trials: &'a [(String, Verified)],
    /// What traces say about the regression, if there are any.
    pub clue: Option<&'a Clue>,
    /// Whether hotdiff ran both sides itself, so that they are known to have had the same input.
    pub has_same_input: bool,
    /// The most open suspects to list. Those that a revert has settled are listed besides.
    pub most_suspects: usize,
    /// Whether to return the language model's states, for fitting a head.
    pub keeps_states: bool,
}

/// The suspects for a regression.
#[derive(Clone, Debug)]
pub struct Ranking {
    /// The open suspects, best first, and then the changes that a revert has settled.
    pub suspects: Vec<RankedChange>,
    /// What speaks for no change of the diff being the cause.
    pub innocence: Innocence,
    /// The changes in functions that ran, suspects or not.
    pub touches: Vec<Touch>,
    /// The language model that scored the suspects, if one did.
    pub model: Option<ModelIdentity>,
    /// That model's repository and revision, if they are known.
    pub model_origin: Option<String>,
    /// Whether any suspect is left that no revert has settled.
    pub has_open_suspects: bool,
    /// What makes the ranking less sure. A warning about the model comes last.
    pub warnings: Vec<Warning>,
}

/// One change of the diff, with the evidence that it caused the regression.
#[derive(Clone, Debug)]
pub struct RankedChange {
    /// The change's id, which is the same in every run on this diff.
    pub id: String,
    /// Where its main part is, which is the part whose cost moved most.
    pub place: Location,
    /// Where all of its parts are.
    pub locations: Vec<Location>,
    /// The function or definition that it changes.
    pub function: Option<String>,
    /// How sure the measurements are. Reverts and the language model have no say in this.
    pub confidence: Confidence,
    /// Why it is a suspect.
    pub explanation: Explanation,
    /// The first lines of its main part.
    pub quote: Vec<QuotedLine>,
    /// Its parts in their surroundings, with the cost of each line.
    pub excerpts: Vec<Excerpt>,
    /// The profiles' names for its function, or for the grown functions that use what it defines.
    pub frames: Vec<String>,
    /// The grown functions that it leads to.
    pub reaches: Vec<Reach>,
    /// The measurements and the score.
    pub evidence: Evidence,
}

/// Ranks the changes of a diff as causes of a regression that the profiles show.
pub fn rank(case: Case<'_>, scorer: &dyn Scorer) -> Result<Ranking, ScorerError> {
    let clue = case.clue;
    let mut code = Code::new(case.changes, case.sources);
    code.load_homes(clue.and_then(|clue| clue.method.as_deref()));
    let places = Places::new(case.delta, &mut code);
    let drift = case.judgement.drift;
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
    let measurements = Measurements::new(case.delta, &code, &places, &gists, &is_harmless, drift);
    let mut findings = Findings::new(
        case.delta,
        &code,
        &places,
        &measurements,
        &gists,
        &case.comparison.functions,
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

    let innocence = features::innocence(&findings, case.judgement.shape);
    let (done, open): (Vec<_>, Vec<_>) = findings.candidates().into_iter().partition(|it| {
        is_cleared(it.change) || tried(it.change).is_some_and(|it| it.accounts_for() > 0.0)
    });
    // hotdiff's own runs give both sides the same input, and traces are compared by request.
    let could_be_input =
        !case.has_same_input && clue.is_none() && looks_like_more_input(case.judgement);
    let (mut ranked, share) =
        crate::ranking::rank(&findings, open, &innocence, could_be_input, case.parameters);
    let mut ranking = Ranking {
        suspects: Vec::new(),
        innocence: Innocence {
            share,
            features: owned(&innocence),
        },
        touches: Vec::new(),
        model: None,
        model_origin: None,
        has_open_suspects: !ranked.is_empty(),
        warnings: Vec::new(),
    };
    // Spans are not expected to be functions of the source.
    if clue.is_none_or(|clue| !clue.is_alone) {
        ranking.warnings.clone_from(&places.warnings);
    }
    if !ranked.is_empty() {
        let length = ranked.len().min(SHORTLIST);
        let shortlist = &mut ranked[..length];
        let prompt =
            |it: &Ranked| prompt::prompt(scorer.template(), &findings, &it.candidate, &case);
        match scorer.read(&shortlist.iter().map(prompt).collect::<Vec<_>>())? {
            Reply::Declined => {}
            Reply::Unavailable { cause } => {
                ranking.warnings.push(Warning::ModelUnavailable { cause })
            }
            Reply::Read {
                model,
                origin,
                opinions,
            } => {
                let votes = opinion::votes(&opinions, &model, case.parameters);
                for ((ranked, opinion), vote) in shortlist.iter_mut().zip(opinions).zip(votes) {
                    (ranked.score, ranked.opinion) = (ranked.score + vote, Some(opinion));
                }
                (ranking.model, ranking.model_origin) = (Some(model), origin);
            }
        }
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
    ranking.touches = links.touches();
    ranking.suspects = ranked
        .iter()
        .map(|it| suspect(&findings, &links, it, case))
        .collect();
    Ok(ranking)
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
) -> RankedChange {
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
    let suspect = RankedChange {
        excerpts: links.excerpts(candidate, telling),
        function: reasons::name_of(findings, candidate),
        confidence: ranked.confidence,
        explanation: reasons::why(findings, candidate, features),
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
        ..placed(changes, change, telling, parts)
    };
    RankedChange {
        frames: links.frames(candidate, &suspect),
        ..suspect
    }
}

impl RankedChange {
    /// Describes a change that only a revert has made a suspect.
    pub fn without_evidence(changes: &ChangeSet, change: &Change) -> Self {
        placed(changes, change, &change.parts[0], change.all_parts())
    }
}

fn placed<'a>(
    changes: &ChangeSet,
    change: &Change,
    telling: &Part,
    parts: impl Iterator<Item = &'a Part>,
) -> RankedChange {
    let location = |part: &Part| crate::location(changes, part);
    let mut locations: Vec<_> = parts.map(location).collect();
    locations.dedup();
    RankedChange {
        id: change.id.clone(),
        place: location(telling),
        locations,
        function: changes.subject(change).map(|it| it.name.clone()),
        confidence: Confidence::Low,
        explanation: Explanation::NoEvidence,
        quote: quote('-', changes.removed(telling))
            .chain(quote('+', changes.added(telling)))
            .collect(),
        excerpts: Vec::new(),
        frames: Vec::new(),
        reaches: Vec::new(),
        evidence: Evidence::default(),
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
