//! Turns a language model's opinions of the shortlist into bounded additions to their scores.
//!
//! The shortlist is the few best suspects, which are all that the model reads.

use super::{Head, Opinion, Parameters, Predictor, Values};

/// No signal counts for more than this many of its usual spreads, which bounds what any text in a
/// change can do to its score. It is set by hand.
const LARGEST_SIGNAL: f64 = 2.0;
/// The usual spread of [`Signal::Names`] among the suspects of one diff, in nats. It is set by
/// hand. The other signals are taken to have a spread of 1.
const SPREAD_OF_NAMES: f64 = 2.0;

/// A number that is read off a model's [`Opinion`] of a change.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Signal {
    /// The fitted [`Head`] applied to the model's state. It is zero for a model without a head.
    Head,
    /// How likely the names of the grown functions are after the change.
    Names,
    /// How unexpected the new lines are after the old ones.
    Surprise,
}

impl Predictor for Signal {
    const ALL: &[Self] = &[Self::Head, Self::Names, Self::Surprise];

    fn name(self) -> &'static str {
        match self {
            Self::Head => "head",
            Self::Names => "names",
            Self::Surprise => "surprise",
        }
    }
}

impl Signal {
    /// Returns this signal of one opinion, in units of its usual spread.
    fn measure(self, opinion: &Opinion, head: Option<&Head>) -> f64 {
        match (self, head) {
            (Self::Head, None) => 0.0,
            (Self::Head, Some(head)) => {
                let pairs = head.direction.iter().zip(&opinion.state);
                pairs
                    .map(|(coefficient, value)| f64::from(coefficient * value))
                    .sum()
            }
            (Self::Names, _) => opinion.names / SPREAD_OF_NAMES,
            (Self::Surprise, _) => opinion.surprise,
        }
    }
}

/// Returns the signals of each opinion that the model with this name gave of one shortlist.
///
/// Each is a bounded difference from the shortlist's mean. The model thus says only which suspects
/// it prefers to which, and a lone suspect's signals are zero.
pub fn signals(opinions: &[Opinion], model: &str, parameters: &Parameters) -> Vec<Values<Signal>> {
    let head = parameters.head_for(model);
    let mut signals = vec![Values::new(); opinions.len()];
    for &signal in Signal::ALL {
        let measured: Vec<_> = opinions
            .iter()
            .map(|opinion| signal.measure(opinion, head))
            .collect();
        let mean = measured.iter().sum::<f64>() / measured.len() as f64;
        for (values, value) in signals.iter_mut().zip(measured) {
            values.insert(
                signal,
                (value - mean).clamp(-LARGEST_SIGNAL, LARGEST_SIGNAL),
            );
        }
    }
    signals
}

/// Returns what each opinion adds to its suspect's score, which is the weighted sum of its signals.
/// A model for which a head was fitted has its own weights, and any other gets the general ones.
pub(super) fn votes(opinions: &[Opinion], model: &str, parameters: &Parameters) -> Vec<f64> {
    let weights = parameters
        .head_for(model)
        .map_or(&parameters.signals, |head| &head.signals);
    let signals = signals(opinions, model, parameters);
    signals
        .iter()
        .map(|signals| weights.apply(signals))
        .collect()
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use super::*;
    use crate::fixture::shipped_parameters;

    /// Returns the votes for opinions with these states and surprises. The model `fitted` has a
    /// head that doubles the state, and any other model's vote is its surprise.
    fn votes_of(model: &str, states_and_surprises: &[(f32, f64)]) -> Vec<f64> {
        let only = |wanted| {
            let all = Signal::ALL
                .iter()
                .map(|signal| (signal.name().to_owned(), f64::from(*signal == wanted)));
            all.collect::<BTreeMap<_, _>>().try_into().unwrap()
        };
        let parameters = Parameters {
            signals: only(Signal::Surprise),
            head: Some(Head {
                model: "fitted".to_owned(),
                direction: vec![2.0],
                signals: only(Signal::Head),
            }),
            ..shipped_parameters()
        };
        let opinions: Vec<_> = states_and_surprises
            .iter()
            .map(|&(state, surprise)| Opinion {
                names: 0.0,
                surprise,
                state: vec![state],
            })
            .collect();
        votes(&opinions, model, &parameters)
    }

    #[test]
    fn a_vote_is_a_bounded_difference_from_the_mean() {
        assert_eq!(votes_of("other", &[(0.0, 7.0)]), [0.0]);
        assert_eq!(votes_of("other", &[(0.0, 7.0), (0.0, 8.0)]), [-0.5, 0.5]);
        assert_eq!(votes_of("other", &[(0.0, 7.0), (0.0, 1e9)]), [-2.0, 2.0]);
    }

    #[test]
    fn the_head_is_used_only_for_the_model_that_it_was_fitted_for() {
        let opinions = [(1.0, 7.0), (0.0, 8.0)];
        assert_eq!(votes_of("fitted", &opinions), [1.0, -1.0]);
        assert_eq!(votes_of("other", &opinions), [-0.5, 0.5]);
    }
}
