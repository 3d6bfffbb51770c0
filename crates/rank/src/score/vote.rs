//! Turns a language model's opinions of the shortlist into bounded additions to their scores.
//!
//! The shortlist is the few suspects that are close rivals for first place, which are all that the
//! model reads.

use super::{Opinion, Predictor, Values, Weights};

/// No vote moves a score by more than this, which bounds what any text in a change can do to it. It
/// is set by hand.
pub(super) const LARGEST_VOTE: f64 = 1.0;

/// A number that is read off a model's [`Opinion`] of a change.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Signal {
    /// How likely the names of the grown functions are after the change.
    Names,
    /// How unexpected the new lines are after the old ones.
    Surprise,
}

impl Predictor for Signal {
    const ALL: &[Self] = &[Self::Names, Self::Surprise];

    fn name(self) -> &'static str {
        match self {
            Self::Names => "names",
            Self::Surprise => "surprise",
        }
    }
}

/// Returns what each opinion adds to its suspect's score: the weighted sum of its signals, less the
/// shortlist's mean. The model thus says only which suspects it prefers to which.
pub(super) fn votes(opinions: &[Opinion], weights: &Weights<Signal>) -> Vec<f64> {
    let sums = opinions.iter().map(|opinion| {
        weights.apply(&Values::from([
            (Signal::Names, opinion.names),
            (Signal::Surprise, opinion.surprise),
        ]))
    });
    let mean = sums.clone().sum::<f64>() / opinions.len() as f64;
    sums.map(|sum| (sum - mean).clamp(-LARGEST_VOTE, LARGEST_VOTE))
        .collect()
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use super::*;

    #[test]
    fn a_vote_is_a_bounded_difference_from_the_mean() {
        let weights = [("names".to_owned(), 0.0), ("surprise".to_owned(), 1.0)];
        let weights = BTreeMap::from(weights).try_into().unwrap();
        let votes_for = |surprises: [f64; 2]| {
            let opinion = |surprise| Opinion {
                names: -9.0,
                surprise,
            };
            votes(&surprises.map(opinion), &weights)
        };

        assert_eq!(votes_for([7.0, 8.0]), [-0.5, 0.5]);
        assert_eq!(votes_for([7.0, 1e9]), [-1.0, 1.0]);
    }
}
