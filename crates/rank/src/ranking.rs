//! Scores the changes, and settles the confidence of those that make the shortlist.

use hotdiff_change::ChangeKind;
use hotdiff_schema::{Confidence, Judgement};

use crate::evidence::{Candidate, Findings};
use crate::features::{BEST_CHAIN, EXIT_LOST, Features, MOST_GROWTH, features};
use crate::opinion::Opinion;
use crate::parameters::weigh;
use crate::{Parameters, Thresholds, clue};

/// How many changes share the belief.
const RIVALS: usize = 10;
/// The share of the regression that growth or a chain must reach to count as measured.
const MEASURED: f64 = 0.15;
const MOSTLY: f64 = 0.4;
/// Where another input would explain the growth, a suspect rises above `low` only if the diff's
/// innocence keeps less than this share of the belief.
const MOST_INNOCENCE_OF_INPUT: f64 = 0.1;

pub(crate) struct Ranked<'a> {
    pub candidate: Candidate<'a>,
    pub features: Features,
    pub score: f64,
    /// Of the belief.
    pub share: f64,
    pub confidence: Confidence,
    pub opinion: Option<Opinion>,
}

/// A change adds its cost in one place, so nearly all of the growth shows as a change of shape. More
/// or longer input makes most of the program grow together, and less than half of that shows.
pub(crate) fn looks_like_more_input(judgement: &Judgement) -> bool {
    let added_share = judgement
        .change
        .map_or(0.0, |change| change / (1.0 + change));
    judgement.shape < added_share / 2.0
}

/// Best first, with the share of the belief that is left for none of them being the cause.
/// `innocence` are the features of that answer, and `could_be_input` is [`looks_like_more_input`].
pub(crate) fn rank<'a>(
    findings: &Findings<'a>,
    candidates: Vec<Candidate<'a>>,
    innocence: &Features,
    could_be_input: bool,
    parameters: &Parameters,
) -> (Vec<Ranked<'a>>, f64) {
    let mut ranked: Vec<_> = candidates
        .into_iter()
        .map(|it| Ranked::new(findings, it, parameters))
        .collect();
    ranked.sort_by(|one, other| other.score.total_cmp(&one.score));
    // A thousand changes without evidence are no more guilty together than a few of them.
    let odds = ranked.iter().take(RIVALS).map(|it| it.score.exp());
    let innocent = weigh(&parameters.weights, innocence).exp();
    let belief = odds.sum::<f64>() + innocent;
    let first = ranked.first().map_or(0.0, |it| it.score.exp() / belief);
    let thresholds = &parameters.thresholds;
    let is_only_traced = findings
        .trail
        .as_ref()
        .is_some_and(|trail| trail.clue.is_alone);
    let surest = if is_only_traced {
        Confidence::Medium
    } else {
        Confidence::High
    };

    // A loop that has lost its exit runs longer just as it would on more input.
    let has_lost_exit = |it: &Ranked| it.features.get(EXIT_LOST).is_some_and(|it| *it >= MOSTLY);
    let could_be_input = could_be_input && !ranked.first().is_some_and(has_lost_exit);
    let most_innocence = if could_be_input {
        MOST_INNOCENCE_OF_INPUT
    } else {
        1.0
    };
    let most_innocence = most_innocence.min(thresholds.innocent * first);
    for it in &mut ranked {
        it.share = it.score.exp() / belief;
        if innocent / belief <= most_innocence {
            it.confidence = it.earned(first, thresholds).min(surest);
        }
    }
    let is_settled = ranked
        .first()
        .is_some_and(|it| it.confidence == Confidence::High);
    let is_listed = |it: &Ranked| {
        let is_idle_test =
            it.candidate.change.kind == ChangeKind::Test && it.confidence == Confidence::Low;
        let is_idle = is_settled && it.tie() < MEASURED && thresholds.listed > 0.0;
        it.share >= thresholds.listed && !is_idle_test && !is_idle
    };
    ranked.retain(is_listed);
    (ranked, innocent / belief)
}

impl<'a> Ranked<'a> {
    pub fn new(findings: &Findings<'_>, candidate: Candidate<'a>, parameters: &Parameters) -> Self {
        let mut features = features(findings, &candidate);
        let mut score = weigh(&parameters.weights, &features);
        if let Some(trail) = &findings.trail {
            let fit = trail.fit(&candidate).map(|(fit, _)| fit);
            features.extend(fit.map(|fit| (clue::FEATURE, fit)));
            score = trail.score(fit.unwrap_or(0.0), score);
        }
        Self {
            candidate,
            features,
            score,
            share: 0.0,
            confidence: Confidence::Low,
            opinion: None,
        }
    }

    /// The share of the regression that growth in it, or a chain from it, reaches.
    fn tie(&self) -> f64 {
        [MOST_GROWTH, BEST_CHAIN, clue::FEATURE]
            .iter()
            .filter_map(|name| self.features.get(name))
            .fold(0.0, |most, it| it.max(most))
    }

    fn earned(&self, first_share: f64, thresholds: &Thresholds) -> Confidence {
        let growth = *self.features.get(MOST_GROWTH).unwrap_or(&0.0);
        if self.share >= thresholds.high && growth >= MOSTLY {
            Confidence::High
        } else if self.share >= thresholds.medium * first_share && self.tie() >= MEASURED {
            Confidence::Medium
        } else {
            Confidence::Low
        }
    }
}
