//! Turns the recording of a benchmark harness into the profile of one operation of one benchmark.
//!
//! A harness gives each benchmark the same time, however slow it is. So the recording's total says
//! nothing, and only the shares within one benchmark do.

use hotdiff_profile::{Narrowing, Profile, Weight};
use regex::Regex;

use crate::harnesses;

/// The frames of Criterion and of libtest below which the measured code runs. Criterion spends much
/// of its time elsewhere, on statistics.
const MEASURING_LOOPS: &str = r"\bBencher\b|/bencher\.rs$|/test/src/bench\.rs$";
/// A function with under this share of the samples only has a benchmark's name by chance.
const LEAST_SHARE_OF_BENCHMARK: f64 = 0.01;

/// Keeps only the samples of one `benchmark`, and scales them so that they add up to the
/// `nanoseconds` of one of its operations. `is_alone` says that no other benchmark ran. Tells
/// whether that could be done.
pub(super) fn scale(
    profile: &mut Profile,
    benchmark: &str,
    is_alone: bool,
    nanoseconds: f64,
) -> bool {
    let is_in_loop = focus_on(profile, Regex::new(MEASURING_LOOPS).ok());
    // Those loops run benchmarks whose names are free text, so a function of that name is not
    // theirs.
    let is_apart = !is_in_loop && focus_on(profile, harnesses::function_of(benchmark));
    if !is_apart && !is_alone {
        return false;
    }

    let metric = profile.default_metric;
    let factor = nanoseconds / profile.weight(metric).value;
    let per_operation = hotdiff_profile::Metric {
        name: "benchmark time".to_owned(),
        unit: hotdiff_schema::Unit::Nanoseconds,
        ..profile.metric(metric).clone()
    };
    profile.keep_only(per_operation, &[metric], |weight| Weight {
        value: weight.value * factor,
        ..weight
    });
    true
}

/// Keeps only the stacks that match a pattern, and tells whether it did. It does not if those have
/// next to no samples.
fn focus_on(profile: &mut Profile, focus: Option<Regex>) -> bool {
    let total = |profile: &Profile| profile.weight(profile.default_metric).value;
    let is_given = focus.is_some();
    let mut focused = profile.clone();
    Narrowing {
        focus,
        ..Narrowing::default()
    }
    .apply(&mut focused);

    let is_found = is_given && total(&focused) > LEAST_SHARE_OF_BENCHMARK * total(profile);
    if is_found {
        *profile = focused;
    }
    is_found
}

#[cfg(test)]
mod tests {
    use hotdiff_profile::{ReadOptions, read_bytes};

    use super::*;

    /// Returns the weight of each stack that is left of a benchmark whose operation takes 8 ns.
    fn scaled(folded: &str, is_alone: bool) -> Option<Vec<f64>> {
        let mut profile = read_bytes(folded.as_bytes(), ReadOptions::default()).unwrap();
        let is_scaled = scale(&mut profile, "BenchmarkSum in shop", is_alone, 8.0);
        is_scaled.then(|| profile.samples().map(|(_, weight)| weight.value).collect())
    }

    #[test]
    fn only_the_benchmarks_own_samples_share_its_time() {
        let folded =
            "shop.BenchmarkSum;add 300\nshop.BenchmarkSum;load 100\nshop.BenchmarkSort;add 400";

        assert_eq!(scaled(folded, false), Some(vec![6.0, 2.0]));
    }

    #[test]
    fn benchmarks_without_functions_of_their_own_cannot_be_told_apart() {
        assert_eq!(scaled("Bencher::iter;add 300\nanalyse 100", false), None);
        assert_eq!(
            scaled("Bencher::iter;add 300\nanalyse 100", true),
            Some(vec![8.0])
        );
    }
}
