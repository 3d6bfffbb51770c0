//! Builds the inputs of unit tests from folded stacks, with ` / ` between their lines.

use hotdiff_profile::{Profile, ReadOptions, read_bytes};
use hotdiff_schema::Pair;

use crate::{Delta, Input, Normalization};

/// Reads a profile such as `main;parse 30 / main;print 10`.
pub(crate) fn profile(stacks: &str) -> Profile {
    let text = stacks.replace(" / ", "\n");
    let mut profile = read_bytes(text.as_bytes(), ReadOptions::default()).unwrap();
    profile.settle_names();
    profile
}

/// Selects the profile's default metric.
pub(crate) fn input(profile: &Profile) -> Input<'_> {
    Input {
        profile,
        metric: profile.default_metric,
    }
}

/// Joins one run of each side, and compares their totals as they are.
pub(crate) fn delta(before: &str, after: &str) -> Delta {
    let profiles = Pair { before, after }.map(|stacks| profile(stacks));
    let inputs = profiles.map(input);
    Delta::new(inputs.map(std::slice::from_ref), Normalization::Total).unwrap()
}

/// Writes a pair on one line.
pub(crate) fn pair(before: f64, after: f64) -> Pair<f64> {
    Pair { before, after }
}
