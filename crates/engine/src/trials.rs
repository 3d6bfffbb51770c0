//! Puts the results of reverts into a report. They outrank all other evidence.

use hotdiff_change::ChangeSet;
use hotdiff_schema::{Confidence, Narrowed, Outcome, Report, Suspect, Verdict, Verified};

/// Any rebuild moves code, and that alone can change a program's time by up to about this share
/// (Mytkowicz and others, 2009).
const LAYOUT_EFFECT: f64 = 0.08;

/// Marks the suspects that were tried, adds those changes that were none yet, and orders them all
/// again. `revert` gives the command that reverts a change. Ids that the diff lacks are passed over.
pub fn settle(
    report: &mut Report,
    changes: &ChangeSet,
    trials: &[(String, Verified)],
    revert: &dyn Fn(&str) -> String,
) {
    let growth = (report.delta.after - report.delta.before).max(f64::MIN_POSITIVE);
    let slowdown = report
        .experiment
        .as_ref()
        .map(|it| it.timing.telling().1.change);
    let Some(triage) = report
        .triage
        .as_mut()
        .filter(|_| report.verdict == Verdict::Regression)
    else {
        return;
    };
    let is_closed = trials.iter().map(|(_, it)| it.accounts_for()).sum::<f64>() >= Verified::MOST;

    for (id, verified) in trials {
        if triage.suspects.iter().all(|suspect| suspect.id != *id) {
            let change = changes.changes.iter().find(|change| change.id == *id);
            triage.suspects.extend(change.map(|change| {
                suspect(
                    hotdiff_rank::RankedChange::without_evidence(changes, change),
                    revert,
                )
            }));
        }
        for suspect in triage
            .suspects
            .iter_mut()
            .filter(|suspect| suspect.id == *id)
        {
            let has_grown = suspect.evidence.in_function.growth() >= Verified::LITTLE * growth;
            let is_pointed_to = has_grown || suspect.confidence > Confidence::Low;
            let could_be_layout = !is_pointed_to && is_within_layout_effect(verified, slowdown);
            if could_be_layout && suspect.verified.is_none() {
                suspect.why +=
                    " Its revert gains so little that moving the code around it could do the same.";
            }

            suspect.confidence = match verified.outcome {
                Outcome::Confirmed if could_be_layout => Confidence::Medium,
                Outcome::Confirmed => Confidence::High,
                Outcome::Partial if is_closed && is_pointed_to => Confidence::High,
                Outcome::Partial => suspect.confidence.max(Confidence::Medium),
                Outcome::RuledOut => Confidence::Low,
                Outcome::DoesNotBuild => suspect.confidence,
                Outcome::Narrowed | Outcome::Inconclusive | Outcome::ChangesResult => {
                    suspect.confidence.min(Confidence::Medium)
                }
            };
            suspect.verified = Some(verified.clone());
        }
    }

    let accounted = |suspect: &Suspect| {
        suspect
            .verified
            .as_ref()
            .map_or(0.0, Verified::accounts_for)
    };
    for suspect in triage
        .suspects
        .iter_mut()
        .filter(|it| is_closed && accounted(it) == 0.0)
    {
        suspect.confidence = Confidence::Low;
    }
    let is_cleared = |suspect: &Suspect| {
        suspect
            .verified
            .as_ref()
            .is_some_and(|it| it.outcome == Outcome::RuledOut)
    };
    triage.suspects.sort_by(|one, other| {
        let is_sure = |it: &Suspect| it.confidence == Confidence::High && accounted(it) > 0.0;
        (is_sure(other).cmp(&is_sure(one)))
            .then(accounted(other).total_cmp(&accounted(one)))
            .then(is_cleared(one).cmp(&is_cleared(other)))
    });
    triage.explained = Some(
        triage
            .suspects
            .iter()
            .any(|suspect| suspect.confidence > Confidence::Low),
    );
    report.summary = hotdiff_report::wording::summary(report);
}

/// Puts a ranked change into words. `revert` gives the command that reverts a change.
pub(crate) fn suspect(
    ranked: hotdiff_rank::RankedChange,
    revert: &dyn Fn(&str) -> String,
) -> Suspect {
    Suspect {
        verify: revert(&ranked.id),
        why: hotdiff_report::wording::explanation(&ranked.explanation),
        id: ranked.id,
        place: ranked.place,
        locations: ranked.locations,
        function: ranked.function,
        confidence: ranked.confidence,
        quote: ranked.quote,
        excerpts: ranked.excerpts,
        frames: ranked.frames,
        reaches: ranked.reaches,
        evidence: ranked.evidence,
        verified: None,
        commit: None,
    }
}

/// `slowdown` is that of the whole diff, if it was timed here.
fn is_within_layout_effect(verified: &Verified, slowdown: Option<f64>) -> bool {
    let gain = verified.accounts_for() * slowdown.unwrap_or(f64::MAX);
    gain > 0.0 && gain < LAYOUT_EFFECT
}

/// Records that the regression is still there without the whole diff, or is not there with it.
pub fn acquit(report: &mut Report) {
    if let Some(triage) = report
        .triage
        .as_mut()
        .filter(|triage| triage.explained.is_some())
    {
        triage
            .suspects
            .iter_mut()
            .for_each(|suspect| suspect.confidence = Confidence::Low);
        triage.explained = Some(false);
    }
    report.summary = hotdiff_report::wording::summary(report);
}

/// Lowers every suspect that no revert has tried to this confidence at most.
pub fn cap(report: &mut Report, surest: Confidence) {
    if let Some(triage) = report
        .triage
        .as_mut()
        .filter(|triage| triage.explained.is_some())
    {
        for suspect in triage
            .suspects
            .iter_mut()
            .filter(|suspect| suspect.verified.is_none())
        {
            suspect.confidence = suspect.confidence.min(surest);
        }
        triage.explained = Some(
            triage
                .suspects
                .iter()
                .any(|it| it.confidence > Confidence::Low),
        );
    }
    report.summary = hotdiff_report::wording::summary(report);
}

/// Lowers every suspect that no revert has tried by one step. This is for sides that did different
/// work, where code grows through no fault of its own.
pub fn demote(report: &mut Report) {
    let suspects = report
        .triage
        .iter_mut()
        .flat_map(|triage| &mut triage.suspects);
    for suspect in suspects.filter(|suspect| suspect.verified.is_none()) {
        suspect.confidence = match suspect.confidence {
            Confidence::High => Confidence::Medium,
            Confidence::Medium | Confidence::Low => Confidence::Low,
        };
    }
    cap(report, Confidence::Medium);
}

/// Records that the cause lies in a set of changes. Its suspects come first, in the order of their
/// evidence, and all others are low. The report must have its verification.
pub fn narrow(report: &mut Report, narrowed: Narrowed) {
    if let Some(triage) = &mut report.triage {
        for suspect in triage
            .suspects
            .iter_mut()
            .filter(|it| !narrowed.holds(&it.id))
        {
            suspect.confidence = Confidence::Low;
        }
        triage
            .suspects
            .sort_by_key(|suspect| !narrowed.holds(&suspect.id));
        triage.explained = Some(true);
        if let Some(verification) = &mut triage.verification {
            verification.narrowed = Some(narrowed);
        }
    }
    report.summary = hotdiff_report::wording::summary(report);
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_small_gain_that_was_timed_here_could_be_layout() {
        let cure = Verified::measured(0.8, Some([0.6, 1.0]));
        let slowdowns = [Some(0.06), Some(0.5), None];
        assert_eq!(
            slowdowns.map(|it| is_within_layout_effect(&cure, it)),
            [true, false, false]
        );
    }
}
