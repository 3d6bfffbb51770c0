//! The two features that sum up the others. A suspect's confidence is decided by these.
//!
//! A rewording is a change that seems to say the same in other words.

use super::{Feature, Formula};
use crate::findings::Candidate;
use crate::score::Values;

/// Returns the largest of the features that measure growth in the change itself. For a rewording,
/// only growth that starts on its own lines counts, as that shows it not to be one after all.
pub(super) fn most_growth(candidate: &Candidate<'_>, values: &Values<Feature>) -> f64 {
    if candidate.gist.is_rewording() {
        return values[&Feature::LinesBeyond];
    }
    let direct = values
        .iter()
        .filter(|(feature, _)| matches!(feature.formula(), Formula::Direct(_)));
    direct.map(|(_, value)| *value).fold(0.0, f64::max)
}

/// Returns the largest of the features that link the change to what grew. A rewording has no link,
/// since it changes nothing that could take effect elsewhere. Nor has a copy that did not run.
pub(super) fn best_link(candidate: &Candidate<'_>, values: &Values<Feature>) -> f64 {
    if candidate.gist.is_rewording() || values[&Feature::IdleCopy] > 0.0 {
        return 0.0;
    }
    let links = values
        .iter()
        .filter(|(feature, _)| matches!(feature.formula(), Formula::Link(_)));
    links.map(|(_, value)| *value).fold(0.0, f64::max)
}
