//! Adjusts the confidence that the ranker gave, for what it does not know.
//!
//! Reverts outrank all other evidence, and only a revert raises a confidence. Doubtful profiles
//! only lower one.

use hotdiff_report::wording;
use hotdiff_schema::{Confidence, Outcome, Suspect, Trials, Verified};

/// Any rebuild moves code, and that alone can change a program's time by up to about this share
/// (Mytkowicz and others, 2009).
const LAYOUT_EFFECT: f64 = 0.08;

/// Lines that had this share of their waiting on the before side did not begin to wait with the
/// diff. It is set by hand.
const SHARE_OF_OLD_WAIT: f64 = 0.1;

/// The size of the regression that reverts are measured against.
#[derive(Clone, Copy)]
pub(crate) struct Regression {
    /// How much the profiles' total grew, in their unit.
    pub growth: f64,
    /// The relative change of the timed runs, if hotdiff made any and a clock leads them.
    pub timed_change: Option<f64>,
}

/// Gives each suspect that was tried its result and the confidence that follows. The causes then
/// come first, and the suspects that were ruled out come last.
pub(crate) fn apply_trials(suspects: &mut [Suspect], trials: &Trials, regression: Regression) {
    let accounted: f64 = trials
        .iter()
        .map(|(_, verified)| verified.accounts_for())
        .sum();
    let is_closed = accounted >= Verified::MOST;

    for suspect in suspects.iter_mut() {
        for (id, verified) in trials {
            if *id == suspect.id {
                apply_trial(suspect, verified, is_closed, regression);
            }
        }
        // Once the causes are known, nothing is left for the others to explain.
        if is_closed && suspect.accounts_for() == 0.0 {
            suspect.confidence = Confidence::Low;
        }
    }

    suspects.sort_by(|one, other| {
        (is_sure_cause(other).cmp(&is_sure_cause(one)))
            .then(other.accounts_for().total_cmp(&one.accounts_for()))
            .then(is_ruled_out(one).cmp(&is_ruled_out(other)))
    });
}

/// Lowers every suspect that no revert has tried to this confidence at most.
pub(crate) fn cap(suspects: &mut [Suspect], highest: Confidence) {
    for suspect in suspects
        .iter_mut()
        .filter(|suspect| suspect.verified.is_none())
    {
        suspect.confidence = suspect.confidence.min(highest);
    }
}

/// Lowers the untried suspects whose lines waited before too, in a regression that is waiting. Work
/// is done where it is written, but the length of a wait is often set elsewhere: by the size of a
/// pool, by whoever holds a lock, or by the function that computes a delay.
pub(crate) fn doubt_old_waits(suspects: &mut [Suspect]) {
    for suspect in suspects {
        let wait = suspect.evidence.on_lines;
        let is_old = wait.before >= SHARE_OF_OLD_WAIT * wait.after;
        if is_old && suspect.confidence == Confidence::High && suspect.verified.is_none() {
            suspect.confidence = Confidence::Medium;
            suspect.why += wording::OLD_WAIT;
        }
    }
}

/// Records that the cause is known to be among the changes whose ids pass a test. Those suspects
/// come first, in the order that they have, and all others become `low`.
pub(crate) fn confine(suspects: &mut [Suspect], may_be_cause: impl Fn(&str) -> bool) {
    for suspect in suspects
        .iter_mut()
        .filter(|suspect| !may_be_cause(&suspect.id))
    {
        suspect.confidence = Confidence::Low;
    }
    suspects.sort_by_key(|suspect| !may_be_cause(&suspect.id));
}

/// Tells whether any suspect is above `low`, which is when the diff explains the regression.
pub(crate) fn any_is_supported(suspects: &[Suspect]) -> bool {
    suspects
        .iter()
        .any(|suspect| suspect.confidence > Confidence::Low)
}

/// Records one revert's result in its suspect. `is_closed` tells whether all the causes that were
/// found together explain the regression.
fn apply_trial(
    suspect: &mut Suspect,
    verified: &Verified,
    is_closed: bool,
    regression: Regression,
) {
    let least_growth = Verified::LITTLE * regression.growth.max(f64::MIN_POSITIVE);
    let is_in_profiles = suspect.confidence > Confidence::Low
        || suspect.evidence.in_function.growth() >= least_growth;
    let could_be_layout = !is_in_profiles && is_within_layout_effect(verified, regression);
    if could_be_layout && suspect.verified.is_none() {
        suspect.why += wording::COULD_BE_LAYOUT;
    }

    suspect.confidence = match verified.outcome {
        Outcome::Confirmed if could_be_layout => Confidence::Medium,
        // Applied alone, a change can be slow for want of another that the after side has.
        Outcome::Confirmed if verified.applied_forwards && !is_in_profiles => Confidence::Medium,
        Outcome::Confirmed => Confidence::High,
        Outcome::Partial if is_closed && is_in_profiles => Confidence::High,
        Outcome::Partial => suspect.confidence.max(Confidence::Medium),
        Outcome::RuledOut | Outcome::SavesElsewhere => Confidence::Low,
        Outcome::DoesNotBuild => suspect.confidence,
        Outcome::Narrowed | Outcome::Inconclusive | Outcome::ChangesResult => {
            suspect.confidence.min(Confidence::Medium)
        }
    };
    suspect.verified = Some(verified.clone());
}

/// Tells whether a revert speeds the program up by so little that moving code could do the same.
fn is_within_layout_effect(verified: &Verified, regression: Regression) -> bool {
    regression.timed_change.is_some_and(|change| {
        let gain = verified.accounts_for() * change;
        gain > 0.0 && gain < LAYOUT_EFFECT
    })
}

fn is_sure_cause(suspect: &Suspect) -> bool {
    suspect.confidence == Confidence::High && suspect.accounts_for() > 0.0
}

fn is_ruled_out(suspect: &Suspect) -> bool {
    suspect
        .verified
        .as_ref()
        .is_some_and(|verified| verified.outcome == Outcome::RuledOut)
}

#[cfg(test)]
mod tests {
    use hotdiff_schema::Confidence::{High, Low, Medium};
    use hotdiff_schema::{Evidence, Location};

    use super::*;

    fn suspect(id: &str, confidence: Confidence) -> Suspect {
        Suspect {
            id: id.to_owned(),
            place: Location {
                file: "a.c".to_owned(),
                lines: [1, 1],
            },
            locations: Vec::new(),
            function: None,
            confidence,
            why: String::new(),
            quote: Vec::new(),
            excerpts: Vec::new(),
            frames: Vec::new(),
            reaches: Vec::new(),
            evidence: Evidence::default(),
            calls: None,
            verify: String::new(),
            verified: None,
            commit: None,
        }
    }

    /// Reverts the second of three suspects, in a program that got slower by `timed_change`.
    fn after_revert(recovered: f64, timed_change: f64) -> [Suspect; 3] {
        let mut suspects = [suspect("a", High), suspect("b", Low), suspect("c", Low)];
        let trials = vec![("b".to_owned(), Verified::measured(recovered, None))];
        apply_trials(
            &mut suspects,
            &trials,
            Regression {
                growth: 1.0,
                timed_change: Some(timed_change),
            },
        );
        suspects
    }

    fn standings(suspects: &[Suspect]) -> Vec<(&str, Confidence)> {
        suspects
            .iter()
            .map(|suspect| (suspect.id.as_str(), suspect.confidence))
            .collect()
    }

    #[test]
    fn a_confirmed_suspect_comes_first_and_clears_the_others() {
        assert_eq!(
            standings(&after_revert(1.0, 0.5)),
            [("b", High), ("a", Low), ("c", Low)]
        );
    }

    #[test]
    fn a_partial_cause_leaves_room_for_the_others() {
        assert_eq!(
            standings(&after_revert(0.4, 0.5)),
            [("b", Medium), ("a", High), ("c", Low)]
        );
    }

    #[test]
    fn a_suspect_that_is_ruled_out_comes_last() {
        assert_eq!(
            standings(&after_revert(0.0, 0.5)),
            [("a", High), ("c", Low), ("b", Low)]
        );
    }

    #[test]
    fn a_small_gain_that_the_profiles_do_not_show_could_be_layout() {
        assert_eq!(after_revert(1.0, 0.06)[0].confidence, Medium);
    }

    #[test]
    fn only_a_new_wait_is_sure_to_be_its_own_cause() {
        let mut suspects = [0.0, 3.0].map(|before| {
            let mut waiting = suspect("a", High);
            waiting.evidence.on_lines = hotdiff_schema::Pair { before, after: 9.0 };
            waiting
        });
        doubt_old_waits(&mut suspects);

        assert_eq!(standings(&suspects), [("a", High), ("a", Medium)]);
    }

    #[test]
    fn a_cap_lowers_only_what_no_revert_has_tried() {
        let mut suspects = after_revert(0.4, 0.5);
        cap(&mut suspects, Low);

        assert_eq!(
            standings(&suspects),
            [("b", Medium), ("a", Low), ("c", Low)]
        );
    }
}
