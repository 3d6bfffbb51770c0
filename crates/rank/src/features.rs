//! A change's evidence as numbers from 0 to 1, most of them shares of the regression.

use std::collections::BTreeMap;

use hotdiff_change::{ChangeKind, DefinitionKind, tokens};
use hotdiff_delta::Pair;
use hotdiff_profile::names;
use rustc_hash::FxHashSet;

use crate::evidence::{Candidate, Findings};
use crate::measure::Piece;

const BRANCHES: [&str; 15] = [
    "if", "else", "elif", "return", "break", "continue", "match", "switch", "case", "while", "for",
    "loop", "goto", "try", "range",
];
const ALLOCATIONS: [&str; 24] = [
    "clone",
    "cloned",
    "to_vec",
    "to_owned",
    "to_string",
    "collect",
    "format",
    "vec",
    "Vec",
    "String",
    "Box",
    "new",
    "malloc",
    "calloc",
    "realloc",
    "strdup",
    "memcpy",
    "memset",
    "copy",
    "deepcopy",
    "concat",
    "join",
    "list",
    "shrink_to_fit",
];
const INLINE_HINTS: [&str; 6] =
    ["inline", "cold", "noinline", "always_inline", "__forceinline", "never"];

/// By name. A feature that is zero is left out.
pub(crate) type Features = BTreeMap<&'static str, f64>;

pub(crate) fn features(findings: &Findings<'_>, candidate: &Candidate<'_>) -> Features {
    let Candidate { change, measured, function, .. } = *candidate;
    let words = Words::of(findings, candidate);
    let is = |kind| f64::from(change.kind == kind);
    let claimed = findings.share(function.claimed);
    let unclaimed = findings.share(findings.measurements.unclaimed);
    let is_sampled = function.total != Pair::default();
    let is_type =
        findings.code.changes.subject(change).is_some_and(|it| {
            it.kind == DefinitionKind::Type && it.lines.end() - it.lines.start() > 3
        });
    let chain = findings.fraction(candidate.chain.reached);
    let size: u32 = change.parts.iter().map(|part| part.old.length + part.new.length).sum();
    let allocates = words.came.iter().any(|word| ALLOCATIONS.contains(word));
    let outside = findings.fraction(
        findings.measurements.outside.values().map(|cost| cost.excess(findings.drift)).sum(),
    );
    let all = [
        ("lines", findings.share(measured.lines)),
        ("lines_deepest", findings.share(measured.deepest)),
        ("lines_claimed", findings.share(measured.claimed)),
        ("function", findings.share(function.total)),
        ("function_own", findings.share(function.own)),
        ("function_deepest", findings.share(function.deepest)),
        ("function_claimed", claimed),
        ("vanished", vanished(candidate) * findings.share(function.total)),
        (
            "new_calls",
            findings.fraction(
                named_callees(findings, candidate, &words.came)
                    .map(|cost| cost.excess(findings.drift))
                    .fold(0.0, f64::max),
            ),
        ),
        ("lost_calls", lost_calls(findings, candidate, &words) * findings.share(function.total)),
        (
            "branch",
            f64::from(words.branches()) * growth_below(findings, candidate) * function.fault,
        ),
        (
            "inlining",
            f64::from(words.hints_inlining())
                * lost_inlining(candidate).max(0.3)
                * findings.share(function.total).sqrt(),
        ),
        (
            "definition_chain",
            chain
                * (is(ChangeKind::Definition) + is(ChangeKind::Import))
                * if is_type { 0.5 } else { 1.0 },
        ),
        ("caller_chain", chain * is(ChangeKind::Function) * unclaimed),
        ("mention", findings.fraction(candidate.mention.reached) * unclaimed),
        ("dependency", chain * is(ChangeKind::Dependency)),
        (
            "build",
            is(ChangeKind::Build) * unclaimed * if words.is_feature_list { 0.5 } else { 1.0 },
        ),
        ("allocates", f64::from(allocates && is_sampled) * outside),
        ("sampled", f64::from(is_sampled)),
        ("lines_sampled", f64::from(measured.lines != Pair::default())),
        ("test", is(ChangeKind::Test)),
        ("size", f64::from(size).ln_1p().min(5.0) / 5.0),
    ];
    all.into_iter().filter(|(_, value)| *value > 0.0).collect()
}

/// The words on a change's lines.
pub(crate) struct Words<'a> {
    pub came: FxHashSet<&'a str>,
    pub went: FxHashSet<&'a str>,
    all: FxHashSet<&'a str>,
    /// Whether it is in a condition that starts on a line above.
    continues_branch: bool,
    is_feature_list: bool,
}

impl<'a> Words<'a> {
    pub fn of(findings: &Findings<'a>, candidate: &Candidate<'a>) -> Self {
        let (changes, change) = (findings.code.changes, candidate.change);
        let (added, removed): (FxHashSet<_>, FxHashSet<_>) = (
            change.added_words(&changes.files).collect(),
            change.removed_words(&changes.files).collect(),
        );
        let is_logic = |code: &str| {
            code.contains("&&")
                || code.contains("||")
                || tokens::words(code).any(|word| matches!(word, "and" | "or"))
        };
        Self {
            came: &added - &removed,
            went: &removed - &added,
            all: &added | &removed,
            continues_branch: change
                .parts
                .iter()
                .flat_map(|part| changes.added(part).iter().chain(changes.removed(part)))
                .any(|line| is_logic(&line.code)),
            is_feature_list: changes
                .subject(change)
                .is_some_and(|it| it.name.starts_with("features.")),
        }
    }

    pub fn branches(&self) -> bool {
        self.continues_branch || BRANCHES.iter().any(|word| self.all.contains(word))
    }

    pub fn hints_inlining(&self) -> bool {
        INLINE_HINTS.iter().any(|word| self.came.contains(word) || self.went.contains(word))
    }
}

/// How much of its function's time the change's lines lost.
pub(crate) fn vanished(candidate: &Candidate<'_>) -> f64 {
    let (lines, total) = (candidate.measured.lines, candidate.function.total);
    if total.before > 0.0 {
        ((lines.before - lines.after) / total.before).clamp(0.0, 1.0).sqrt()
    } else {
        0.0
    }
}

/// How much of its function's time was inlined before, and is not after.
pub(crate) fn lost_inlining(candidate: &Candidate<'_>) -> f64 {
    let (inlined, total) = (candidate.function.inlined, candidate.function.total);
    let before = if total.before > 0.0 { inlined.before / total.before } else { 1.0 };
    if total.after > 0.0 { (before - inlined.after / total.after).max(0.0) } else { 0.0 }
}

/// The share of the regression on unchanged lines of its function that a branch here can steer:
/// those below it in full, and those above, which only a loop reaches, by half.
pub(crate) fn growth_below(findings: &Findings<'_>, candidate: &Candidate<'_>) -> f64 {
    let first = candidate.change.parts[0].new.above;
    let steered = candidate.function.pieces.iter().map(|(piece, cost)| match *piece {
        Piece::Changed(other) if other == candidate.position => 0.0,
        Piece::Line(line) if line <= first => 0.5 * cost.excess(findings.drift),
        Piece::Changed(other) if other < candidate.position => 0.5 * cost.excess(findings.drift),
        _ => cost.excess(findings.drift),
    });
    findings.fraction(steered.sum())
}

/// The costs of the functions below its function that have one of these names.
fn named_callees<'a>(
    findings: &'a Findings<'_>,
    candidate: &'a Candidate<'_>,
    words: &'a FxHashSet<&str>,
) -> impl Iterator<Item = Pair<f64>> {
    let is_named =
        |name: &str| names::segments(name).last().is_some_and(|name| words.contains(name));
    let callees = candidate.function.callees.iter().filter(move |_| !words.is_empty());
    callees
        .filter(move |(callee, _)| is_named(findings.delta.tree.text(**callee)))
        .map(|(_, cost)| *cost)
}

/// How much of its function's time was in calls that the change removes.
fn lost_calls(findings: &Findings<'_>, candidate: &Candidate<'_>, words: &Words<'_>) -> f64 {
    let lost = named_callees(findings, candidate, &words.went)
        .map(|cost| -cost.growth())
        .fold(0.0, f64::max);
    if lost > 0.0 { (lost / candidate.function.total.before).min(1.0).sqrt() } else { 0.0 }
}
