//! Picks the evidence that best tells a reader why a change is a suspect.
//!
//! The thresholds here are set by hand. They choose among explanations, and never change a score.
//!
//! A share of the regression is a cost's growth over the whole program's, from 0 to 1, both without
//! what a slower machine would explain. A feature is notable if it reaches [`WORTH_SHOWING`]. A
//! link is the way in which a change is connected to the growth.

use hotdiff_change::ChangeKind;
use hotdiff_schema::{
    Caveat, Explanation, NameChain, Named, Pair, ProfileEvidence, ProfileLink, TraceEvidence,
};

use super::WORTH_SHOWING;
use crate::Feature;
use crate::connect::Chain;
use crate::features::{share_no_longer_inlined, swapped_types, time_lost_by_lines};
use crate::findings::Candidate;
use crate::score::Contender;

/// A function is said to be no longer inlined if that is so for more than this share of its time.
const MOSTLY_NOT_INLINED: f64 = 0.5;
/// The lines are named, and not their function, if they have this share of the function's growth.
const MOSTLY_ON_LINES: f64 = 0.5;
/// Work is said to take another path if a change's lines lost about a tenth of their function's
/// time. Lines whose only job was a fast path are cheap, so they seldom have more to lose. This is
/// the square root of that tenth, as [`time_lost_by_lines`] gives it, and is set by hand.
const CLEARLY_VANISHED: f64 = 0.3;
/// If a function is the deepest changed one for less than this share of its growth, it is said
/// that most of the growth is in its changed callees.
const LITTLE_OF_ITS_OWN: f64 = 0.3;
/// A function may only be called more if its callers explain more than this share of its growth.
const MOSTLY_CALLED_MORE: f64 = 0.7;

/// Explains a suspect by the profiles, by the traces, or by both if both have something to say. The
/// profiles have if they show notable growth in the change or a notable link to it. Without fitting
/// traces they are used in any case.
pub(super) fn explain(candidate: &Candidate<'_>, contender: &Contender) -> Explanation {
    let Some(traces) = trace_evidence(candidate) else {
        return Explanation::Profiles(profile_evidence(candidate, contender));
    };
    let in_profiles = contender
        .feature(Feature::MostGrowth)
        .max(contender.feature(Feature::BestLink));
    if in_profiles >= WORTH_SHOWING {
        Explanation::Both(profile_evidence(candidate, contender), traces)
    } else {
        Explanation::Traces(traces)
    }
}

/// Returns what the traces show, if there are any and the change fits them.
fn trace_evidence(candidate: &Candidate<'_>) -> Option<TraceEvidence> {
    let clue = candidate.findings.case.clue?;
    Some(TraceEvidence {
        growth: clue.growth,
        span: clue.span.clone(),
        method: clue.method.clone(),
        link: candidate.trace_fit?.link,
    })
}

/// Returns the most direct link that the profiles show between a change and the growth. Only a link
/// through the change's own function can have a caveat, since each caveat doubts that function's
/// growth.
fn profile_evidence(candidate: &Candidate<'_>, contender: &Contender) -> ProfileEvidence {
    let (link, caveat) = if let Some(link) = link_through_build(candidate, contender) {
        (link, None)
    } else if let Some(link) = link_through_function(candidate, contender) {
        (link, caveat(candidate))
    } else {
        (distant_link(candidate, contender), None)
    };

    let delta = candidate.findings.case.delta;
    ProfileEvidence {
        link,
        caveat,
        function: candidate.subject_name(),
        unit: delta.metric.unit,
        total_growth: delta.totals().growth(),
    }
}

/// Returns the link of a changed dependency or optimization setting, if it has a notable one.
fn link_through_build(candidate: &Candidate<'_>, contender: &Contender) -> Option<ProfileLink> {
    match candidate.change.kind {
        ChangeKind::Dependency if is_notable(contender, Feature::Dependency) => {
            Some(ProfileLink::Dependency(candidate.function.inclusive))
        }
        ChangeKind::Build if is_notable(contender, Feature::BuildFlag) => Some(
            ProfileLink::BuildFlag(candidate.findings.attribution.unattributed),
        ),
        _ => None,
    }
}

/// Returns the most specific way in which a change's own lines or function grew, if they did. In
/// order, those are lost inlining, growth on the lines themselves, work that left the lines for
/// another path, a changed branch, and mere growth of the function.
fn link_through_function(candidate: &Candidate<'_>, contender: &Contender) -> Option<ProfileLink> {
    let lines = candidate.costs.inclusive;
    let function = candidate.function.inclusive;
    let is_on_lines =
        candidate.findings.share(lines) >= MOSTLY_ON_LINES * candidate.function_share();
    let has_lost_inlining = share_no_longer_inlined(candidate) > MOSTLY_NOT_INLINED;

    if is_notable(contender, Feature::Inlining) && has_lost_inlining {
        Some(ProfileLink::LostInlining(function))
    } else if is_notable(contender, Feature::Lines) && is_on_lines {
        Some(ProfileLink::Lines(lines))
    } else if !is_notable(contender, Feature::Function) {
        None
    } else if time_lost_by_lines(candidate) > CLEARLY_VANISHED {
        Some(ProfileLink::OtherPath { lines, function })
    } else if candidate.words.is_in_branch() {
        Some(ProfileLink::Branch(function))
    } else {
        Some(ProfileLink::Function(function))
    }
}

/// Returns how a change whose own function hardly grew is linked to growth elsewhere, if it is. A
/// hidden call is tried first, then a name that it defines, a swapped type, allocations, a name that
/// it only mentions, and a pattern. Failing those, the result says only whether its function ran.
fn distant_link(candidate: &Candidate<'_>, contender: &Contender) -> ProfileLink {
    let has = |feature| is_notable(contender, feature);
    let [stopped, started] = swapped_types(candidate);
    let is_used = [
        Feature::DefinitionChain,
        Feature::DefinitionLines,
        Feature::CallerChain,
    ];

    if has(Feature::HiddenCall) {
        ProfileLink::HiddenCall(name_chain(&candidate.hidden_call))
    } else if is_used.into_iter().any(has) {
        ProfileLink::Definition(name_chain(&candidate.definition_chain))
    } else if let Some((name, cost)) = started
        .or(stopped)
        .filter(|_| has(Feature::NamesSwappedCode))
    {
        ProfileLink::SwappedType(Named {
            name: name.to_owned(),
            cost,
        })
    } else if has(Feature::Allocates) {
        ProfileLink::Allocation(candidate.findings.attribution.outside_repository)
    } else if has(Feature::Mention) || has(Feature::MentionLines) {
        ProfileLink::Mention(name_chain(&candidate.mention_chain))
    } else if has(Feature::Pattern) {
        ProfileLink::Pattern(contender.feature(Feature::Pattern))
    } else if candidate.function.inclusive != Pair::default() {
        ProfileLink::LittleGrowth(candidate.function.inclusive)
    } else {
        ProfileLink::Unlinked
    }
}

/// Returns a reason why the growth of a change's function may not be that change's doing: the
/// change seems to say the same in other words, the growth is mostly in other changed functions
/// that it calls, or the function seems only to be called more. The first that holds is given.
fn caveat(candidate: &Candidate<'_>) -> Option<Caveat> {
    let as_deepest = candidate.findings.share(candidate.function.deepest);
    if candidate.gist.is_rewording() {
        Some(Caveat::Rewording)
    } else if as_deepest < LITTLE_OF_ITS_OWN * candidate.function_share() {
        Some(Caveat::GrowthInChangedCallees)
    } else if candidate.function.blame.explained_by_callers > MOSTLY_CALLED_MORE {
        Some(Caveat::CalledMore)
    } else {
        None
    }
}

fn is_notable(contender: &Contender, feature: Feature) -> bool {
    contender.feature(feature) >= WORTH_SHOWING
}

fn name_chain(chain: &Chain) -> NameChain {
    NameChain {
        names: chain.names.clone(),
        cost: chain.cost,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fixture::Fixture;

    #[test]
    fn a_caller_of_the_slow_change_is_explained_with_a_caveat() {
        let mut fixture = Fixture::new(
            "def outer():\n old()\n inner()\ndef inner():\n fast()\n",
            "def outer():\n new()\n inner()\ndef inner():\n slow()\n",
            "outer:3;inner:5 100",
            "outer:3;inner:5 900",
        );
        fixture.parameters.thresholds.listed = 0.0;

        let suspects = fixture.ranking().suspects.into_iter();
        let explained = suspects.map(|suspect| match suspect.explanation {
            Explanation::Profiles(evidence) => (evidence.link, evidence.caveat),
            other => panic!("{other:?}"),
        });
        let cost = Pair {
            before: 100.0,
            after: 900.0,
        };
        let expected = [
            (ProfileLink::Lines(cost), None),
            (
                ProfileLink::Function(cost),
                Some(Caveat::GrowthInChangedCallees),
            ),
        ];
        assert_eq!(explained.collect::<Vec<_>>(), expected);
    }
}
