//! Says why a change is a suspect, with the measurements that make it one, and where it leads.

use hotdiff_change::ChangeKind;
use hotdiff_delta::is_shown;
use hotdiff_profile::TextId;
use hotdiff_schema::{
    Caveat, Explanation, NameChain, Pair, ProfileEvidence, ProfileLink, Reach, Side,
};
use rustc_hash::FxHashMap;

use crate::chains::Chain;
use crate::code::Subject;
use crate::evidence::{Candidate, Findings};
use crate::features::{BEST_CHAIN, Features, MOST_GROWTH, Words, lost_inlining, vanished};
use crate::measure::Piece;

/// Less than this share of the regression is not worth a sentence.
const WORTH_SAYING: f64 = 0.1;
const MOST_REACHES: usize = 2;

pub(crate) fn name_of(findings: &Findings<'_>, candidate: &Candidate<'_>) -> Option<String> {
    Some(match candidate.measured.subject? {
        Subject::Defined(side, at) => findings.code.definition(side, at).name.clone(),
        Subject::Named(name) => findings.delta.tree.text(name).to_owned(),
    })
}

pub(crate) fn why(
    findings: &Findings<'_>,
    candidate: &Candidate<'_>,
    features: &Features,
) -> Explanation {
    let is_measured = [MOST_GROWTH, BEST_CHAIN]
        .iter()
        .any(|it| features.get(it) >= Some(&WORTH_SAYING));
    match findings
        .trail
        .as_ref()
        .and_then(|trail| trail.fit(candidate))
    {
        Some((_, traced)) if is_measured => {
            Explanation::Both(by_delta(findings, candidate, features), traced)
        }
        Some((_, traced)) => Explanation::Traces(traced),
        None => Explanation::Profiles(by_delta(findings, candidate, features)),
    }
}

fn by_delta(
    findings: &Findings<'_>,
    candidate: &Candidate<'_>,
    features: &Features,
) -> ProfileEvidence {
    let Candidate {
        change,
        measured,
        function,
        chain,
        mention,
        ..
    } = candidate;
    let has = |feature: &str| {
        features
            .get(feature)
            .is_some_and(|value| *value >= WORTH_SAYING)
    };
    let names = |chain: &Chain| NameChain {
        names: chain.through.clone(),
        cost: chain.cost,
    };
    let words = Words::of(findings, candidate);
    let link = match change.kind {
        ChangeKind::Dependency if has("dependency") => ProfileLink::Dependency(function.total),
        ChangeKind::Build if has("build_flag") => {
            ProfileLink::BuildFlag(findings.measurements.unclaimed)
        }
        _ if has("inlining") && lost_inlining(candidate) > 0.5 => {
            ProfileLink::LostInlining(function.total)
        }
        _ if has("lines")
            && findings.share(measured.lines) >= 0.5 * findings.share(function.total) =>
        {
            ProfileLink::Lines(measured.lines)
        }
        _ if has("function") && vanished(candidate) > 0.3 => ProfileLink::OtherPath {
            lines: measured.lines,
            function: function.total,
        },
        _ if has("function") && words.branches() => ProfileLink::Branch(function.total),
        _ if has("function") => ProfileLink::Function(function.total),
        _ if has("definition_chain") || has("caller_chain") => {
            ProfileLink::Definition(names(chain))
        }
        _ if has("allocates") => ProfileLink::Allocation(findings.measurements.outside),
        _ if has("mention") || has("mention_lines") => ProfileLink::Mention(names(mention)),
        _ if function.total != Pair::default() => ProfileLink::LittleGrowth(function.total),
        _ => ProfileLink::Unlinked,
    };
    let is_in_function = matches!(
        link,
        ProfileLink::LostInlining(_)
            | ProfileLink::Lines(_)
            | ProfileLink::OtherPath { .. }
            | ProfileLink::Branch(_)
            | ProfileLink::Function(_)
    );
    let caveat = match () {
        () if !is_in_function => None,
        () if candidate.gist.is_rewording() => Some(Caveat::Rewording),
        () if findings.share(function.deepest) < 0.3 * findings.share(function.total) => {
            Some(Caveat::GrowthInChangedCallees)
        }
        () if function.blame.carried > 0.7 => Some(Caveat::CalledMore),
        () => None,
    };
    ProfileEvidence {
        link,
        caveat,
        function: name_of(findings, candidate),
        unit: findings.delta.metric.unit,
        total_growth: findings.delta.totals().growth(),
    }
}

/// The paths from a change to the functions that grew most.
pub(crate) fn reaches(findings: &Findings<'_>, candidate: &Candidate<'_>) -> Vec<Reach> {
    if findings.share(candidate.function.total) >= WORTH_SAYING {
        return match candidate.change.kind {
            ChangeKind::Dependency => inside_dependency(findings, candidate).into_iter().collect(),
            _ => by_calls(findings, candidate),
        };
    }
    let chain = [&candidate.chain, &candidate.mention]
        .into_iter()
        .find(|chain| findings.fraction(chain.reached) >= WORTH_SAYING);
    let reach = |chain: &Chain| Reach {
        through: chain.through.clone(),
        by_calls: false,
        cost: chain.cost,
    };
    chain.map(reach).into_iter().collect()
}

fn inside_dependency(findings: &Findings<'_>, candidate: &Candidate<'_>) -> Option<Reach> {
    let functions = candidate
        .function
        .pieces
        .iter()
        .filter_map(|(piece, cost)| match piece {
            Piece::Call(function) => Some((findings.delta.tree.text((*function)?), *cost)),
            _ => None,
        });
    let (name, cost) = functions.max_by(|one, other| {
        one.1
            .growth()
            .total_cmp(&other.1.growth())
            .then(one.0.cmp(other.0))
    })?;
    Some(Reach {
        through: vec![name_of(findings, candidate)?, name.to_owned()],
        by_calls: true,
        cost,
    })
}

fn by_calls(findings: &Findings<'_>, candidate: &Candidate<'_>) -> Vec<Reach> {
    let (delta, tree) = (findings.delta, &findings.delta.tree);
    let mut paths: FxHashMap<Vec<TextId>, Pair<f64>> = FxHashMap::default();
    for (stack, own) in delta.leaves() {
        for side in Side::BOTH.into_iter().filter(|side| own[*side] != 0.0) {
            let is_subject = |frame| {
                findings.places.of(side, frame).map(|place| place.subject)
                    == candidate.measured.subject
            };
            if let Some(height) = tree.walk(stack).position(is_subject) {
                let shown = tree
                    .walk(stack)
                    .take(height)
                    .filter(|frame| is_shown(delta, *frame));
                let mut below: Vec<_> = shown
                    .filter_map(|frame| tree.frame(frame).function)
                    .collect();
                below.dedup();
                paths.entry(below).or_default()[side] += own[side];
            }
        }
    }
    let mut paths: Vec<_> = paths.into_iter().collect();
    paths.sort_by(|one, other| {
        other
            .1
            .growth()
            .total_cmp(&one.1.growth())
            .then_with(|| one.0.cmp(&other.0))
    });
    let most = paths.first().map_or(0.0, |(_, cost)| cost.growth());
    let reach = |(below, cost): (Vec<TextId>, Pair<f64>)| {
        let callees = below
            .into_iter()
            .rev()
            .map(|name| tree.text(name).to_owned());
        Reach {
            through: name_of(findings, candidate)
                .into_iter()
                .chain(callees)
                .collect(),
            by_calls: true,
            cost,
        }
    };
    paths
        .into_iter()
        .take(MOST_REACHES)
        .filter(|(_, cost)| cost.growth() >= 0.25 * most)
        .map(reach)
        .collect()
}
