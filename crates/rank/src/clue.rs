//! What traces say about a regression, and how well a change fits that.

use hotdiff_change::{ChangeKind, DefinitionKind, DefinitionRef, Line};
use hotdiff_profile::names;
use hotdiff_schema::{Clue, Growth, Side, TraceEvidence, TraceLink};
use rustc_hash::FxHashSet;

use crate::code::Code;
use crate::evidence::Candidate;

/// The weights are set by hand: no set of traced regressions is large enough to fit them. Alone, a
/// perfect fit counts as a line's whole growth does, and the spans' times for little, since they hold
/// those of the functions that have no span. Beside profiles, which know more, it only breaks ties.
const WEIGHT_ALONE: f64 = 6.0;
const WEIGHT_OF_SPANS: f64 = 0.3;
const WEIGHT_BESIDE_PROFILES: f64 = 1.5;
pub(crate) const FEATURE: &str = "trace";

#[rustfmt::skip]
const CAPACITIES: [&str; 16] = [
    "pool", "conn", "conns", "connection", "connections", "thread", "threads", "worker", "workers", "permits",
    "semaphore", "concurrency", "concurrent", "parallelism", "slots", "sockets",
];
const BLOCKS: [&str; 6] = [
    "lock",
    "mutex",
    "synchronized",
    "semaphore",
    "acquire",
    "sleep",
];
const LOOPS: [&str; 7] = ["for", "while", "loop", "each", "map", "range", "retry"];

/// A clue, found in the source.
pub(crate) struct Trail<'a> {
    pub clue: &'a Clue,
    code: &'a Code<'a>,
    /// The method's definitions, or else those that hold its route or its query.
    homes: Vec<DefinitionRef>,
    /// The words in those.
    uses: FxHashSet<&'a str>,
}

impl<'a> Trail<'a> {
    pub fn new(clue: &'a Clue, code: &'a Code<'a>) -> Self {
        let source = |at: DefinitionRef| code.source(Side::After, at.file);
        let functions = || {
            code.definitions(Side::After)
                .filter(|(_, it)| it.kind == DefinitionKind::Function && !it.is_test)
        };
        let segments = names::segments(clue.method.as_deref().unwrap_or_default());
        let is_method = |own: &[String]| {
            segments
                .iter()
                .rev()
                .zip(own.iter().rev())
                .take(2)
                .all(|(one, other)| one == other)
        };
        let mut homes: Vec<_> = functions()
            .filter(|(_, it)| !segments.is_empty() && is_method(&it.segments))
            .map(|it| it.0)
            .collect();
        if clue.method.is_none() {
            let literals = clue
                .route
                .iter()
                .flat_map(|route| ['"', '\'', '`'].map(|it| format!("{it}{route}{it}")));
            let literals: Vec<_> = literals.collect();
            let is_routing = |line: &&Line| literals.iter().any(|it| line.text.contains(it));
            let routing = (0..code.file_count())
                .flat_map(|file| &code.source(Side::After, file).lines)
                .filter(is_routing);
            let handlers: FxHashSet<_> = routing
                .flat_map(|line| hotdiff_change::tokens::words(&line.text))
                .collect();
            let is_home = |at: DefinitionRef, name: &str| {
                let mut lines = source(at).own_lines(Some(at.definition));
                handlers.contains(name)
                    || name == clue.span
                    || lines.by_ref().take(2).any(|it| is_routing(&it))
                    || has_query(clue, lines)
            };
            homes = functions()
                .filter(|(at, it)| is_home(*at, it.short_name()))
                .map(|it| it.0)
                .collect();
        }
        let uses = homes
            .iter()
            .flat_map(|at| source(*at).words_of(at.definition))
            .collect();
        Self {
            clue,
            code,
            homes,
            uses,
        }
    }

    /// A change's score, from its fit and its score by the delta.
    pub fn score(&self, fit: f64, measured: f64) -> f64 {
        match self.clue.is_alone {
            true => WEIGHT_ALONE * fit + WEIGHT_OF_SPANS * measured,
            false => WEIGHT_BESIDE_PROFILES * fit + measured,
        }
    }

    /// From 0 to 1, with the reason. `None` if nothing ties them.
    pub fn fit(&self, candidate: &Candidate<'_>) -> Option<(f64, TraceEvidence)> {
        let (Candidate { change, gist, .. }, changes) = (candidate, self.code.changes);
        if gist.is_rewording() || change.kind == ChangeKind::Test {
            return None;
        }
        let added = || change.parts.iter().flat_map(|part| changes.added(part));
        let written: FxHashSet<_> = added().flat_map(|line| pieces(&line.text)).collect();
        let came: FxHashSet<_> = gist.came.iter().flat_map(|term| pieces(term)).collect();
        let has =
            |all: &FxHashSet<String>, words: &[&str]| words.iter().any(|word| all.contains(*word));
        let sets_number = gist.has_number();
        let is_inside = change.new.is_some_and(|at| self.homes.contains(&at));
        let is_used = changes
            .subject(change)
            .is_some_and(|it| self.uses.contains(it.short_name()));
        let Clue { span, growth, .. } = self.clue;
        let (fit, tie) = match growth {
            Growth::Waiting if sets_number && has(&written, &CAPACITIES) => {
                (1.0, TraceLink::Capacity)
            }
            Growth::Waiting if has(&came, &BLOCKS) => {
                (if is_inside { 1.0 } else { 0.6 }, TraceLink::LockOrPause)
            }
            Growth::Waiting if is_inside || is_used => (0.4, TraceLink::NearWaiting),
            Growth::Waiting => return None,
            Growth::SlowerCall | Growth::MoreCalls if has_query(self.clue, added()) => {
                (1.0, TraceLink::Query)
            }
            Growth::MoreCalls if is_inside && (has(&written, &LOOPS) || sets_number) => {
                (1.0, TraceLink::LoopOrCount)
            }
            Growth::SlowerCode if (is_inside || is_used) && has(&written, &LOOPS) => {
                (1.0, TraceLink::Loop)
            }
            _ if is_inside => (0.7, TraceLink::InMethod),
            _ if is_used => (0.7, TraceLink::UsedByMethod),
            _ => return None,
        };
        Some((
            fit,
            TraceEvidence {
                growth: *growth,
                span: span.clone(),
                method: self.clue.method.clone(),
                link: tie,
            },
        ))
    }
}

/// Whether some lines have most of the words of the clue's query.
fn has_query<'a>(clue: &Clue, lines: impl Iterator<Item = &'a Line>) -> bool {
    let Some(query) = &clue.query else {
        return false;
    };
    let wanted: FxHashSet<_> = pieces(query).collect();
    let found: FxHashSet<_> = lines
        .flat_map(|line| pieces(&line.text))
        .filter(|it| wanted.contains(it))
        .collect();
    found.len() >= 3 && found.len() * 5 >= wanted.len() * 4
}

/// `maxPoolSize` and `MAX_POOL_SIZE` as `max`, `pool` and `size`.
fn pieces(text: &str) -> impl Iterator<Item = String> {
    let words = text.as_bytes().chunk_by(|one, next| {
        one.is_ascii_alphabetic()
            && next.is_ascii_alphabetic()
            && !(one.is_ascii_lowercase() && next.is_ascii_uppercase())
    });
    words
        .filter(|word| word[0].is_ascii_alphabetic())
        .map(|word| String::from_utf8_lossy(word).to_lowercase())
}
