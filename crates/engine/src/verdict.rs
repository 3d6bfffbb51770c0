//! Weighs an experiment's timed runs together with its profiles. The timed runs decide, and the
//! profiles add only what a clock cannot see.

use hotdiff_schema::{Doubt, Judgement, Measurement, Reason, Resource, Timing, Verdict};

/// Returns what each timed metric shows. Where CPU time nearly shows a regression, a clear change
/// of the profiles' shape settles it, because a noisy machine would not cause both.
pub(crate) fn measurements(timing: &Timing, profiles: &Judgement) -> Vec<Measurement> {
    let cpu = timing.cpu();
    let is_nearly_worse = timing.lead_key() == Timing::CPU
        && cpu.verdict.is_none()
        && cpu.change > profiles.threshold
        && cpu.interval[0] > 0.0;

    let mut measurements = timing.measurements();
    if is_nearly_worse && profiles.reason == Reason::ShapeMoved {
        measurements.push(Measurement::Worse);
    }
    measurements
}

/// Returns the doubts about an experiment. Of the profiles' own, only a harness matters: it sets
/// its work by the clock, so equal times prove nothing. For the same reason, equal times are in
/// doubt whenever the shape has changed. Neither holds if the harness's own figures were read.
pub(crate) fn doubts(timing: &Timing, profiles: &Judgement, of_profiles: &[Doubt]) -> Vec<Doubt> {
    if timing.benchmarks().next().is_some() {
        return timing.doubts.clone();
    }

    let harnesses = of_profiles
        .iter()
        .filter(|doubt| matches!(doubt, Doubt::Harness { .. }));
    let mut doubts: Vec<_> = harnesses.chain(&timing.doubts).cloned().collect();

    let has_equal_times = timing.verdict == Verdict::Pass
        && timing
            .clocks()
            .iter()
            .any(|clock| clock.change.abs() <= profiles.threshold);
    let is_reshaped = profiles.shape > profiles.shape_threshold.max(profiles.threshold)
        && !matches!(
            profiles.reason,
            Reason::TooFewSamples | Reason::CouldBeStalls
        );
    if has_equal_times && is_reshaped {
        doubts.push(Doubt::ShapeMoved);
    }
    doubts
}

/// Returns the factor by which the after side's profiles must be scaled to grow as the time on the
/// processor did. Gives `None` if they show the regression as they are, if their shape cannot say
/// where it is, or if it is in another resource.
pub(crate) fn scale_to_timing(
    timing: &Timing,
    profiles: &Judgement,
    their_verdict: Verdict,
) -> Option<f64> {
    if matches!(timing.resource(), Resource::Waiting | Resource::Memory) {
        return None;
    }

    let timed = timing.lead();
    let recorded_change = profiles.change?;
    let is_reshaped =
        profiles.shape > profiles.shape_threshold && profiles.reason != Reason::TooFewSamples;
    let shows_it = their_verdict == Verdict::Regression && recorded_change > timed.change / 2.0;

    (timed.verdict == Some(Verdict::Regression) && is_reshaped && !shows_it)
        .then(|| (1.0 + timed.change) / (1.0 + recorded_change))
}

#[cfg(test)]
mod tests {
    use hotdiff_schema::Side;

    use super::*;
    use crate::testing::{findings, timing};

    fn judgement(after: &str) -> Judgement {
        findings("a 1000\nb 1000", after).judgement
    }

    #[test]
    fn profiles_with_a_new_shape_and_a_noisy_total_are_scaled_to_the_timing() {
        let timing = timing(0.5, Some(Verdict::Regression));
        let scale = |after| {
            let found = findings("a 1000\nb 1000", after);
            scale_to_timing(&timing, &found.judgement, found.verdict)
        };

        assert_eq!(scale("a 600\nb 1400"), Some(1.5));
        assert_eq!(scale("a 1000\nb 1000"), None);
        assert_eq!(scale("a 1000\nb 2000"), None);
    }

    #[test]
    fn a_change_of_shape_settles_a_nearly_clear_timing() {
        let timing = timing(0.3, None);
        let verdict = |after| Verdict::decide(&measurements(&timing, &judgement(after)), &[]);

        assert_eq!(verdict("a 1000\nb 1600"), Verdict::Regression);
        assert_eq!(verdict("a 1300\nb 1300"), Verdict::Inconclusive);
    }

    #[test]
    fn equal_times_are_in_doubt_if_the_shape_changed() {
        let timing = timing(0.0, Some(Verdict::Pass));
        let of_profiles = [Doubt::LostSamples { side: Side::After }];

        assert_eq!(
            doubts(&timing, &judgement("a 400\nb 1600"), &[]),
            [Doubt::ShapeMoved]
        );
        assert_eq!(
            doubts(&timing, &judgement("a 1000\nb 1000"), &of_profiles),
            []
        );
    }
}
