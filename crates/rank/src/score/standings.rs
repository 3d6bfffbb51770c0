//! Gives each contender its probability and its confidence, and puts the suspects in order.
//!
//! The model is a conditional logit (McFadden, 1974): each contender, and innocence, is the cause
//! with a probability in proportion to the exponential of its score. The constants here are set by
//! hand, as are the thresholds in [`Parameters`].
//!
//! A contender is a change that could be the cause, and innocence is the answer that none is. A
//! contender is settled once a revert has decided about it, and open until then. Every suspect
//! starts at low confidence.

use std::cmp::Reverse;

use hotdiff_schema::Confidence;

use super::{Contender, Contest, Opinion, Parameters, Thresholds, Traces, vote};
use crate::Feature;

/// Only this many of the best contenders count towards the total odds. A thousand changes without
/// evidence are no more guilty together than a few of them.
const RIVALS: usize = 10;
/// The language model reads at most this many suspects, since each takes it a noticeable time.
const SHORTLIST: usize = 5;
/// Evidence that reaches a smaller share of the regression than this does not earn `medium`.
const SOME_EVIDENCE: f64 = 0.15;
/// Evidence must reach this share to earn `high`. It is under half, as there may be two causes.
const STRONG_EVIDENCE: f64 = 0.4;
/// Where more input would explain the growth, a suspect rises above `low` only if the probability
/// of innocence is at most this.
const MOST_INNOCENCE_WITH_MORE_INPUT: f64 = 0.1;

/// The outcome of a [`Contest`].
#[derive(Clone, Debug)]
pub struct Standings {
    /// The suspects that no revert has settled, best first.
    pub open: Vec<Standing>,
    /// The contenders that a revert has settled. They have scores, and nothing more.
    pub settled: Vec<Standing>,
    /// The probability that no change is the cause.
    pub innocence: f64,
}

/// How one contender did.
#[derive(Clone, Debug)]
pub struct Standing {
    /// Its position in [`Contest::contenders`].
    pub contender: usize,
    /// Its score from evidence, plus the language model's vote once that is added.
    pub score: f64,
    /// The probability that it is the cause, by evidence alone.
    pub probability: f64,
    /// How sure that is, by evidence alone.
    pub confidence: Confidence,
    /// What the language model made of it, if it read it.
    pub opinion: Option<Opinion>,
}

impl Standings {
    /// Scores the contenders, gives each a confidence, and keeps those that are worth listing.
    ///
    /// The probabilities of the best [`RIVALS`] and of innocence add up to one. Weaker contenders
    /// are put on the same scale, without taking anything from those.
    pub fn by_evidence(contest: &Contest, parameters: &Parameters) -> Self {
        let (settled, mut open): (Vec<_>, Vec<_>) = scores(contest, parameters)
            .partition(|standing| contest.contenders[standing.contender].is_settled);
        open.sort_by(|one, other| other.score.total_cmp(&one.score));

        let odds_of_rivals: f64 = open
            .iter()
            .take(RIVALS)
            .map(|rival| rival.score.exp())
            .sum();
        let odds_of_innocence = parameters.weights.apply(&contest.innocence).exp();
        let total_odds = odds_of_rivals + odds_of_innocence;
        for standing in &mut open {
            standing.probability = standing.score.exp() / total_odds;
        }

        let mut standings = Self {
            open,
            settled,
            innocence: odds_of_innocence / total_odds,
        };
        standings.assign_confidences(contest, &parameters.thresholds);
        standings.drop_unlikely(contest, &parameters.thresholds);
        standings.sort();
        standings
    }

    /// Returns the suspects that the language model is to read: the first, and those that its votes
    /// could put in that one's place. If there are none such, it is to read nothing.
    pub fn shortlist(&self) -> &[Standing] {
        let is_rival = |suspect: &&Standing| {
            let first = &self.open[0];
            suspect.confidence == first.confidence
                && first.score - suspect.score < 2.0 * vote::LARGEST_VOTE
        };
        match self
            .open
            .iter()
            .take(SHORTLIST)
            .take_while(is_rival)
            .count()
        {
            1 => &[],
            count => &self.open[..count],
        }
    }

    /// Adds the language model's votes to the scores. `opinions` go with the [`Self::shortlist`],
    /// whose suspects change places only among themselves.
    pub fn add_votes(&mut self, opinions: Vec<Opinion>, parameters: &Parameters) {
        let votes = vote::votes(&opinions, &parameters.signals);
        let read = &mut self.open[..votes.len()];
        for ((standing, opinion), vote) in read.iter_mut().zip(opinions).zip(votes) {
            standing.score += vote;
            standing.opinion = Some(opinion);
        }
        read.sort_by(|one, other| other.score.total_cmp(&one.score));
    }

    /// Returns at most `most_open` open suspects, best first, and then the settled ones.
    pub fn into_order(mut self, most_open: usize) -> Vec<Standing> {
        self.open.truncate(most_open);
        self.open.append(&mut self.settled);
        self.open
    }

    /// Puts confidence before score, so that no suspect stands above one that has earned more.
    fn sort(&mut self) {
        self.open
            .sort_by_key(|standing| Reverse(standing.confidence));
    }

    /// Raises each suspect to the confidence that it has earned. `High` takes much growth in the
    /// change itself and a high probability. `Medium` takes some measured evidence and a
    /// probability near the first suspect's.
    ///
    /// All stay `Low` if innocence is too probable beside the first suspect. Where more input could
    /// explain the growth, innocence must also be improbable in itself.
    fn assign_confidences(&mut self, contest: &Contest, thresholds: &Thresholds) {
        let Some(first) = self.open.first() else {
            return;
        };
        let first_probability = first.probability;

        // A loop that has lost its exit runs longer just as it would on more input. So if the first
        // suspect removes an early exit, growth of that look is not held against it.
        let exit_lost = contest.contenders[first.contender].feature(Feature::ExitLost);
        let could_be_input = contest.could_be_input && exit_lost < STRONG_EVIDENCE;
        let ceiling = if could_be_input {
            MOST_INNOCENCE_WITH_MORE_INPUT
        } else {
            1.0
        };
        let is_diff_to_blame =
            self.innocence <= ceiling.min(thresholds.innocent * first_probability);
        if !is_diff_to_blame {
            return;
        }

        for standing in &mut self.open {
            let contender = &contest.contenders[standing.contender];
            // A span's time holds that of all it calls, so it cannot show growth in one function.
            let has_growth = contest.traces != Traces::Alone
                && contender.feature(Feature::MostGrowth) >= STRONG_EVIDENCE;
            let is_close_to_first = standing.probability >= thresholds.medium * first_probability;

            if has_growth && standing.probability >= thresholds.high {
                standing.confidence = Confidence::High;
            } else if is_close_to_first && has_evidence(contender) {
                standing.confidence = Confidence::Medium;
            }
        }
    }

    /// Drops the suspects that would only distract: improbable ones, tests of low confidence, and
    /// those without evidence when the first is of high confidence and no full list was asked for.
    fn drop_unlikely(&mut self, contest: &Contest, thresholds: &Thresholds) {
        let has_clear_cause = self
            .open
            .first()
            .is_some_and(|first| first.confidence == Confidence::High);
        // A threshold of zero for being listed is how a full list is asked for.
        let needs_evidence = has_clear_cause && thresholds.listed > 0.0;

        self.open.retain(|standing| {
            let contender = &contest.contenders[standing.contender];
            let is_unlikely_test =
                contender.feature(Feature::Test) > 0.0 && standing.confidence == Confidence::Low;
            standing.probability >= thresholds.listed
                && !is_unlikely_test
                && (has_evidence(contender) || !needs_evidence)
        });
    }
}

/// Returns a standing for each contender that has its score, and as yet no probability.
fn scores(contest: &Contest, parameters: &Parameters) -> impl Iterator<Item = Standing> {
    contest
        .contenders
        .iter()
        .enumerate()
        .map(|(position, contender)| Standing {
            contender: position,
            score: contender.score(&parameters.weights, contest.traces),
            probability: 0.0,
            confidence: Confidence::Low,
            opinion: None,
        })
}

fn has_evidence(contender: &Contender) -> bool {
    contender.strongest_evidence() >= SOME_EVIDENCE
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use Confidence::{High, Low, Medium};
    use Feature::{BestLink, ExitLost, Innocent, Lines, MostGrowth, Test};

    use super::*;
    use crate::fixture::{rounded, shipped_parameters};
    use crate::score::Predictor;

    /// Only `Lines` and `Innocent` have weights, of 1, so those features are the scores.
    fn parameters() -> Parameters {
        let weights = Feature::ALL.iter().map(|feature| {
            (
                feature.name().to_owned(),
                f64::from(matches!(feature, Lines | Innocent)),
            )
        });
        Parameters {
            weights: weights.collect::<BTreeMap<_, _>>().try_into().unwrap(),
            thresholds: Thresholds {
                high: 0.75,
                medium: 0.25,
                innocent: 1.5,
                listed: 0.02,
            },
            ..shipped_parameters()
        }
    }

    /// Takes the odds of each contender against innocence, and the features that are 1 for it.
    fn contest(contenders: &[(f64, &[Feature])]) -> Contest {
        let contenders = contenders.iter().map(|(odds, features)| Contender {
            features: features
                .iter()
                .map(|feature| (*feature, 1.0))
                .chain([(Lines, odds.ln())])
                .collect(),
            ..Contender::default()
        });
        Contest {
            contenders: contenders.collect(),
            ..Contest::default()
        }
    }

    fn confidences(contest: &Contest) -> Vec<Confidence> {
        let standings = Standings::by_evidence(contest, &parameters());
        standings
            .open
            .iter()
            .map(|standing| standing.confidence)
            .collect()
    }

    #[test]
    fn high_needs_growth_and_no_close_rival() {
        assert_eq!(confidences(&contest(&[(9.0, &[MostGrowth])])), [High]);
        assert_eq!(confidences(&contest(&[(9.0, &[BestLink])])), [Medium]);
        assert_eq!(confidences(&contest(&[(9.0, &[])])), [Low]);

        let rivals = contest(&[
            (9.0, &[MostGrowth]),
            (8.0, &[MostGrowth]),
            (1.0, &[MostGrowth]),
        ]);
        assert_eq!(confidences(&rivals), [Medium, Medium, Low]);
    }

    #[test]
    fn all_are_low_if_innocence_is_more_probable() {
        assert_eq!(confidences(&contest(&[(0.5, &[MostGrowth])])), [Low]);
    }

    #[test]
    fn growth_like_that_of_more_input_needs_better_odds_unless_an_exit_was_lost() {
        let with_input = |odds, features| {
            confidences(&Contest {
                could_be_input: true,
                ..contest(&[(odds, features)])
            })
        };
        assert_eq!(with_input(5.0, &[MostGrowth]), [Low]);
        assert_eq!(with_input(50.0, &[MostGrowth]), [High]);
        assert_eq!(with_input(5.0, &[MostGrowth, ExitLost]), [High]);
    }

    #[test]
    fn traces_alone_earn_medium_at_most() {
        let traced = Contest {
            traces: Traces::Alone,
            ..contest(&[(1e9, &[MostGrowth])])
        };
        assert_eq!(confidences(&traced), [Medium]);
    }

    #[test]
    fn many_changes_without_evidence_do_not_crowd_out_innocence() {
        let crowd = contest(&[(1.0, &[][..]); 1000]);
        let innocence = Standings::by_evidence(&crowd, &parameters()).innocence;
        assert_eq!(rounded(innocence), rounded(1.0 / 11.0));
    }

    #[test]
    fn changes_that_would_only_distract_are_not_listed() {
        assert_eq!(
            confidences(&contest(&[(20.0, &[MostGrowth]), (2.0, &[])])),
            [High]
        );
        assert_eq!(
            confidences(&contest(&[(9.0, &[Test]), (9.0, &[]), (0.1, &[])])),
            [Low]
        );
    }

    #[test]
    fn the_model_reads_only_close_rivals_of_one_confidence() {
        let read = |contenders| {
            let standings = Standings::by_evidence(&contest(contenders), &parameters());
            standings.shortlist().len()
        };
        assert_eq!(
            read(&[(9.0, &[BestLink]), (8.9, &[BestLink]), (8.8, &[])]),
            2
        );
        assert_eq!(read(&[(9.0, &[BestLink]), (8.8, &[])]), 0);
        assert_eq!(read(&[(9.0, &[]), (1.0, &[])]), 0);
    }

    #[test]
    fn a_vote_can_change_the_first_suspect() {
        let parameters = parameters();
        let contest = contest(&[(9.0, &[BestLink]), (8.9, &[BestLink]), (8.8, &[])]);
        let mut standings = Standings::by_evidence(&contest, &parameters);

        let opinions = [1.0, 9.0].map(|signal| Opinion {
            names: signal,
            surprise: signal,
        });
        standings.add_votes(opinions.into(), &parameters);
        let order = standings.into_order(3).into_iter();
        let contenders: Vec<_> = order.map(|standing| standing.contender).collect();
        assert_eq!(contenders, [1, 0, 2]);
    }
}
