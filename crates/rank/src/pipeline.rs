//! The steps of a ranking, from gathering the evidence to describing the suspects.
//!
//! A candidate is a change that could run differently, and a contender is a candidate reduced to
//! numbers. Those that are probable enough to be listed are suspects, and a suspect is open until a
//! revert decides about it. Innocence is the answer that no change is the cause.

use hotdiff_schema::{Innocence, Warning};

use crate::describe::{self, FrameNames};
use crate::findings::{Candidate, Findings};
use crate::score::{self, Contender, Contest, Standings, Traces};
use crate::{Case, Ranking, Reply, Scorer, ScorerError, features};

/// Ranks the changes of a diff as causes of a regression that the profiles show. The measurements
/// decide the suspects and their confidences. The language model behind `scorer` can then only
/// choose among close rivals for first place.
///
/// `scorer` is asked at most once, and only if there are such rivals. Its error is the only one.
pub fn rank(case: Case<'_>, scorer: &dyn Scorer) -> Result<Ranking, ScorerError> {
    let findings = Findings::gather(case);
    let candidates = findings.candidates();
    let contest = contest(&findings, &candidates);
    let mut standings = Standings::by_evidence(&contest, case.parameters);
    let frame_names = FrameNames::new(&findings);

    let mut ranking = Ranking {
        suspects: Vec::new(),
        innocence: Innocence {
            share: standings.innocence,
            features: score::by_name(&contest.innocence),
        },
        // These are the changes in functions that ran, which a report lists even without suspects.
        touches: frame_names.touches(),
        model: None,
        model_origin: None,
        has_open_suspects: !standings.open.is_empty(),
        warnings: Vec::new(),
    };
    // The warnings are about frames that could not be found in the source. The steps of a request
    // trace are seldom named after functions, so for those that is no news.
    if !case.has_only_traces() {
        ranking.warnings.clone_from(&findings.places.warnings);
    }

    match ask_model(scorer, &standings, &candidates)? {
        Reply::Declined => {}
        Reply::Unavailable { cause } => ranking.warnings.push(Warning::ModelUnavailable { cause }),
        Reply::Read {
            model,
            origin,
            opinions,
        } => {
            standings.add_votes(opinions, case.parameters);
            ranking.model = Some(model);
            ranking.model_origin = origin;
        }
    }

    let listed = standings.into_order(case.most_suspects);
    ranking.suspects = describe::suspects(&frame_names, &candidates, &contest, &listed);
    Ok(ranking)
}

/// Reduces the evidence to the numbers that scoring needs, with a contender for each candidate.
fn contest(findings: &Findings<'_>, candidates: &[Candidate<'_>]) -> Contest {
    let case = &findings.case;
    let contenders = candidates.iter().map(|candidate| Contender {
        features: features::of_change(candidate),
        trace_fit: candidate.trace_fit.map(|fit| fit.strength),
        is_settled: case.is_settled(candidate.change),
    });

    // A larger input can pass for a regression, unless both sides are known to have had the same.
    // Traces (the `clue`) are compared request by request, so more input would not have made them
    // slower.
    let could_be_input = !case.has_same_input
        && case.clue.is_none()
        && score::looks_like_more_input(case.judgement.change, case.judgement.shape);

    Contest {
        contenders: contenders.collect(),
        innocence: features::of_innocence(findings),
        could_be_input,
        traces: match case.clue {
            None => Traces::Absent,
            Some(clue) if clue.is_alone => Traces::Alone,
            Some(_) => Traces::BesideProfiles,
        },
    }
}

/// Has the language model read the shortlist, which is the rivals for first place. Without any it
/// is not asked, and so not loaded, and the reply is as if the user had wanted no model.
fn ask_model(
    scorer: &dyn Scorer,
    standings: &Standings,
    candidates: &[Candidate<'_>],
) -> Result<Reply, ScorerError> {
    let prompts: Vec<_> = standings
        .shortlist()
        .iter()
        .map(|standing| score::prompt(scorer.template(), &candidates[standing.contender]))
        .collect();
    if prompts.is_empty() {
        return Ok(Reply::Declined);
    }
    scorer.read(&prompts)
}

#[cfg(test)]
mod tests {
    use hotdiff_schema::{Confidence, Verified};

    use super::*;
    use crate::fixture::{Fixture, Replying};

    /// Both functions changed. `first` grew by three times as much as `second` did.
    fn two_suspects() -> Fixture {
        Fixture::new(
            "def first():\n a()\n b()\ndef second():\n c()\n d()\n",
            "def first():\n a()\n slow()\ndef second():\n c()\n slower()\n",
            "first:2 100\nfirst:3 100\nsecond:5 100\nsecond:6 100",
            "first:2 100\nfirst:3 700\nsecond:5 100\nsecond:6 300",
        )
    }

    fn order(ranking: &Ranking) -> Vec<(&str, Confidence)> {
        let suspects = ranking.suspects.iter();
        suspects
            .map(|suspect| (suspect.function.as_deref().unwrap(), suspect.confidence))
            .collect()
    }

    #[test]
    fn the_change_with_most_growth_comes_first() {
        let expected = [("first", Confidence::High), ("second", Confidence::Low)];
        assert_eq!(order(&two_suspects().ranking()), expected);
    }

    #[test]
    fn after_a_revert_the_other_changes_are_measured_against_what_is_left() {
        let mut fixture = two_suspects();
        let first = fixture.changes.changes[0].id.clone();
        fixture.trials.push((first, Verified::measured(0.7, None)));

        let expected = [("second", Confidence::High), ("first", Confidence::Low)];
        assert_eq!(order(&fixture.ranking()), expected);
    }

    #[test]
    fn a_missing_model_is_a_warning_only_if_it_had_a_choice_to_make() {
        let cause = "it is gone".to_owned();
        let scorer = Replying(Reply::Unavailable {
            cause: cause.clone(),
        });
        let warnings = |fixture: Fixture| rank(fixture.case(), &scorer).unwrap().warnings;

        let rivals = Fixture::new(
            "def first():\n a()\ndef second():\n b()\n",
            "def first():\n slow()\ndef second():\n slower()\n",
            "first:2 100\nsecond:4 100\nidle 900",
            "first:2 700\nsecond:4 690\nidle 900",
        );
        assert_eq!(warnings(rivals), [Warning::ModelUnavailable { cause }]);
        assert_eq!(warnings(two_suspects()), []);
    }
}
