//! A change's evidence as numbers from 0 to 1, most of them shares of the regression.

use std::collections::BTreeMap;

use hotdiff_change::{ChangeKind, DefinitionKind, tokens};
use hotdiff_profile::names;
use hotdiff_schema::Pair;
use rustc_hash::FxHashSet;

use crate::blame::beyond;
use crate::build_flags;
use crate::evidence::{Candidate, Findings};
use crate::measure::Piece;

#[rustfmt::skip]
const BRANCHES: [&str; 14] = [
    "if", "else", "elif", "break", "continue", "match", "switch", "case", "while", "for",
    "loop", "goto", "try", "range",
];
#[rustfmt::skip]
const ALLOCATIONS: [&str; 25] = [
    "clone", "cloned", "to_vec", "to_owned", "to_string", "collect", "format", "vec", "Box",
    "with_capacity", "reserve", "resize", "shrink_to_fit", "make", "malloc", "calloc",
    "realloc", "strdup", "memcpy", "memset", "copy", "deepcopy", "concat", "join", "list",
];
const EXITS: [&str; 3] = ["return", "break", "continue"];
const INLINE_HINTS: [&str; 6] = [
    "inline",
    "cold",
    "noinline",
    "always_inline",
    "__forceinline",
    "never",
];

/// The largest of the features that are growth on a change's lines or in its function.
pub(crate) const EXIT_LOST: &str = "exit_lost";
pub(crate) const MOST_GROWTH: &str = "most_growth";
#[rustfmt::skip]
const GROWTH: [&str; 5] = ["lines_deepest", "lines_claimed", "function_claimed", "function_own", "inlining"];
/// The largest of those that are a chain from it to what grew.
pub(crate) const BEST_CHAIN: &str = "best_chain";
#[rustfmt::skip]
const CHAINS: [&str; 10] = [
    "definition_chain", "names_swapped_code", "caller_chain", "mention", "dependency", "build_flag",
    "allocates", "lines", "function", "mention_lines",
];

/// By name. A feature that is zero is left out.
pub(crate) type Features = BTreeMap<&'static str, f64>;

pub(crate) fn features(findings: &Findings<'_>, candidate: &Candidate<'_>) -> Features {
    let Candidate {
        change,
        gist,
        measured,
        function,
        ..
    } = *candidate;
    let words = Words::of(findings, candidate);
    let is = |kind| f64::from(change.kind == kind);
    let total = findings.share(function.total);
    let unclaimed = findings.share(findings.measurements.unclaimed);
    let is_sampled = function.total != Pair::default();
    let is_structure =
        findings.code.changes.subject(change).is_some_and(|it| {
            it.kind == DefinitionKind::Type && it.lines.end() - it.lines.start() > 3
        });
    let defines = (is(ChangeKind::Definition) + is(ChangeKind::Import))
        * if is_structure { 0.5 } else { 1.0 };
    let chain = findings.fraction(candidate.chain.reached);
    let new_calls =
        named_callees(findings, candidate, &words.came).map(|cost| cost.excess(findings.drift));
    let steered = f64::from(words.branches()) * growth_below(findings, candidate);
    let allocating = gist
        .came
        .iter()
        .filter(|term| ALLOCATIONS.contains(&term.as_str()))
        .count();
    let allocating = density(allocating, gist.came.len());
    let flags = if change.kind == ChangeKind::Build {
        build_flags::relevance(findings, candidate)
    } else {
        0.0
    };
    let is_number = |term: &str| term.starts_with(|first: char| first.is_ascii_digit());
    let all = [
        ("lines", findings.share(measured.lines)),
        ("lines_deepest", findings.share(measured.deepest)),
        ("lines_claimed", findings.share(measured.claimed)),
        (
            "lines_beyond",
            findings
                .fraction(beyond(
                    measured.lines,
                    function,
                    findings.measurements.scale,
                ))
                .min(findings.share(measured.deepest)),
        ),
        ("function", total),
        ("function_own", findings.share(function.own)),
        ("function_deepest", findings.share(function.deepest)),
        ("function_claimed", findings.share(function.claimed)),
        ("function_origin", findings.share(function.originated)),
        ("carried", function.blame.carried * total),
        ("woke", f64::from(function.blame.woke) * total),
        ("vanished", vanished(candidate) * total),
        (
            "new_calls",
            findings.fraction(new_calls.fold(0.0, f64::max)),
        ),
        (
            "lost_calls",
            lost_calls(findings, candidate, &words) * total,
        ),
        (
            "branch",
            steered
                * if function.blame.woke {
                    1.0 - function.blame.carried
                } else {
                    function.blame.fault
                },
        ),
        (
            "inlining",
            f64::from(words.hints_inlining()) * lost_inlining(candidate).max(0.3) * total.sqrt(),
        ),
        ("definition_chain", chain * defines),
        ("definition_unclaimed", chain * defines * unclaimed),
        (
            "names_swapped_code",
            defines.ceil() * swapped_code(findings, candidate),
        ),
        ("caller_chain", chain * is(ChangeKind::Function) * unclaimed),
        (
            "mention",
            findings.fraction(candidate.mention.reached) * unclaimed,
        ),
        (
            "mention_lines",
            findings.fraction(candidate.mention.on_lines),
        ),
        ("nearby", findings.fraction(candidate.nearby) * unclaimed),
        ("dependency", is(ChangeKind::Dependency) * total),
        ("build_flag", flags * (1.0 - findings.most_in_one_change)),
        ("build_unclaimed", flags * unclaimed),
        (
            "allocates",
            allocating * f64::from(is_sampled) * findings.share(findings.measurements.outside),
        ),
        ("reworded", f64::from(gist.is_rewording())),
        (
            EXIT_LOST,
            exit_lost(candidate, &words, total) * is(ChangeKind::Function),
        ),
        (
            "number",
            f64::from(!gist.went.is_empty() && gist.terms().all(is_number)) * unclaimed,
        ),
        ("sampled", f64::from(is_sampled)),
        (
            "lines_sampled",
            f64::from(measured.lines != Pair::default()),
        ),
        ("test", is(ChangeKind::Test)),
    ];
    let mut features: Features = all.into_iter().collect();
    for (summary, names) in [(MOST_GROWTH, &GROWTH[..]), (BEST_CHAIN, &CHAINS[..])] {
        features.insert(
            summary,
            names.iter().map(|name| features[name]).fold(0.0, f64::max),
        );
    }
    if gist.is_rewording() {
        // Only growth that starts on its own lines shows that it does not say the same after all.
        features.extend([(MOST_GROWTH, features["lines_beyond"]), (BEST_CHAIN, 0.0)]);
    }
    features.retain(|_, value| *value > 0.0);
    features
}

/// The features of the answer that no change is the cause. `shape` is the share of samples that moved.
pub(crate) fn innocence(findings: &Findings<'_>, shape: f64) -> Features {
    const PLAINLY_MOVED: f64 = 0.15;
    let unclaimed = findings.share(findings.measurements.unclaimed);
    let all = findings.delta.totals().after;
    let inside = findings
        .measurements
        .functions
        .values()
        .map(|it| it.blame.moved * it.total.after / all);
    let alike = (1.0 - inside.fold(shape, f64::max) / PLAINLY_MOVED).max(0.0);
    Features::from([
        ("innocent", 1.0),
        ("innocent_unclaimed", unclaimed),
        ("innocent_alike", alike),
    ])
}

/// Whether a guarded exit is gone. If another condition has taken its place, that counts only as
/// far as the function `grew`.
fn exit_lost(Candidate { change, gist, .. }: &Candidate<'_>, words: &Words<'_>, grew: f64) -> f64 {
    match change.new.is_some() && EXITS.iter().any(|exit| gist.went.contains(*exit)) {
        true if gist.went.contains("if") => 1.0,
        true if words.all.contains("if") => grew,
        _ => 0.0,
    }
}

/// A long change has any word by chance.
pub(crate) fn density(found: usize, words: usize) -> f64 {
    const WORDS_PER_FIND: f64 = 6.0;
    (WORDS_PER_FIND * found as f64 / words.max(1) as f64).min(1.0)
}

/// Whether the types that a definition stops naming stopped running, or those that it starts naming grew.
fn swapped_code(findings: &Findings<'_>, candidate: &Candidate<'_>) -> f64 {
    let cost = |term: &String| {
        findings
            .by_word
            .get(term.as_str())
            .filter(|_| term.starts_with(char::is_uppercase))
    };
    let few = 5.0 * findings.measurements.scale.per_sample.before;
    let stopped = candidate
        .gist
        .went
        .iter()
        .filter_map(cost)
        .any(|it| it.before >= few && it.after < 0.1 * it.before);
    let started = candidate
        .gist
        .came
        .iter()
        .filter_map(cost)
        .filter(|it| it.before < 0.1 * it.after);
    let started = started
        .map(|cost| findings.share(*cost).sqrt())
        .fold(0.0, f64::max);
    (f64::from(stopped) * 0.7 + started).min(1.0)
}

/// The words on a change's lines.
pub(crate) struct Words<'a> {
    pub came: FxHashSet<&'a str>,
    pub went: FxHashSet<&'a str>,
    all: FxHashSet<&'a str>,
    /// Whether it is in a condition that starts on a line above.
    continues_branch: bool,
    /// Whether it only gives another value to a `return` that stays, which steers nothing.
    only_returns: bool,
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
        let returns = |code: &str| tokens::words(code).any(|word| word == "return");
        let lines = || {
            let parts = change.parts.iter();
            parts.flat_map(|part| changes.added(part).iter().chain(changes.removed(part)))
        };
        Self {
            came: &added - &removed,
            went: &removed - &added,
            all: &added | &removed,
            continues_branch: lines().any(|line| is_logic(&line.code)),
            only_returns: added.contains("return")
                && removed.contains("return")
                && lines().all(|line| returns(&line.code)),
        }
    }

    pub fn branches(&self) -> bool {
        let moves_return = self.all.contains("return") && !self.only_returns;
        self.continues_branch || moves_return || BRANCHES.iter().any(|word| self.all.contains(word))
    }

    pub fn hints_inlining(&self) -> bool {
        INLINE_HINTS
            .iter()
            .any(|word| self.came.contains(word) || self.went.contains(word))
    }
}

/// How much of its function's time the change's lines lost.
pub(crate) fn vanished(candidate: &Candidate<'_>) -> f64 {
    let (lines, total) = (candidate.measured.lines, candidate.function.total);
    if total.before > 0.0 {
        ((lines.before - lines.after) / total.before)
            .clamp(0.0, 1.0)
            .sqrt()
    } else {
        0.0
    }
}

/// How much of its function's time was inlined before, and is not after.
pub(crate) fn lost_inlining(candidate: &Candidate<'_>) -> f64 {
    let (inlined, total) = (candidate.function.inlined, candidate.function.total);
    let before = if total.before > 0.0 {
        inlined.before / total.before
    } else {
        1.0
    };
    if total.after > 0.0 {
        (before - inlined.after / total.after).max(0.0)
    } else {
        0.0
    }
}

/// The share of the regression on unchanged lines of its function that a branch here can steer:
/// those below it in full, and those above, which only a loop reaches, by half.
pub(crate) fn growth_below(findings: &Findings<'_>, candidate: &Candidate<'_>) -> f64 {
    let first = candidate.change.parts[0].new.above;
    let steered = candidate
        .function
        .pieces
        .iter()
        .map(|(piece, cost)| match *piece {
            Piece::Changed(other) if other == candidate.position => 0.0,
            Piece::Line(line) if line <= first => 0.5 * cost.excess(findings.drift),
            Piece::Changed(other) if other < candidate.position => {
                0.5 * cost.excess(findings.drift)
            }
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
    let is_named = |name: &str| {
        names::segments(name)
            .last()
            .is_some_and(|name| words.contains(name))
    };
    let callees = candidate
        .function
        .callees
        .iter()
        .filter(move |_| !words.is_empty());
    callees
        .filter(move |(callee, _)| is_named(findings.delta.tree.text(**callee)))
        .map(|(_, cost)| *cost)
}

/// How much of its function's time was in calls that the change removes.
fn lost_calls(findings: &Findings<'_>, candidate: &Candidate<'_>, words: &Words<'_>) -> f64 {
    let lost = named_callees(findings, candidate, &words.went)
        .map(|cost| -cost.growth())
        .fold(0.0, f64::max);
    if lost > 0.0 {
        (lost / candidate.function.total.before).min(1.0).sqrt()
    } else {
        0.0
    }
}
