//! Finds the code that runs the span which traces show to have grown, and judges how well a change
//! fits the way in which it grew.
//!
//! All numbers here are set by hand: no set of traced regressions is large enough to fit them.
//!
//! A span is one timed step of a traced request, and a clue says which span grew and how. A
//! change's gist is the names, literals and operators that came or went.

use hotdiff_change::{
    Change, ChangeKind, Definition, DefinitionKind, DefinitionRef, Gist, Line, tokens,
};
use hotdiff_profile::names;
use hotdiff_schema::{Clue, Growth, Side, TraceLink};
use rustc_hash::FxHashSet;

use crate::locate::Code;

/// The change is just the kind of edit that makes a span grow in this way.
const EXACT_FIT: f64 = 1.0;
/// The change is in the right code, and nothing more is known.
const RIGHT_PLACE: f64 = 0.7;
/// The change adds a lock or a pause, but not in the method that waits.
const LOCK_ELSEWHERE: f64 = 0.6;
/// The change is in code that waits. That says less, since waiting is mostly caused elsewhere.
const NEAR_WAITING: f64 = 0.4;

/// Lines have a query if they have this many of its words, so that `SELECT … FROM` is not enough.
const FEWEST_QUERY_WORDS: usize = 3;
/// They must also have this percentage of its words. The rest may be filled in at run time.
const LEAST_QUERY_PERCENT: usize = 80;
/// A route's annotation or decorator is looked for on this many first lines of a function.
const ANNOTATION_LINES: usize = 2;

/// The words that name how much can go on at once. A smaller such number makes requests wait.
#[rustfmt::skip]
const CAPACITIES: [&str; 16] = [
    "pool", "conn", "conns", "connection", "connections", "thread", "threads", "worker", "workers",
    "permits", "semaphore", "concurrency", "concurrent", "parallelism", "slots", "sockets",
];
/// The words of code that makes a thread wait.
const BLOCKS: [&str; 6] = [
    "lock",
    "mutex",
    "synchronized",
    "semaphore",
    "acquire",
    "sleep",
];
/// The words of code that repeats something.
const LOOPS: [&str; 7] = ["for", "while", "loop", "each", "map", "range", "retry"];

/// The code that runs a clue's span.
pub(crate) struct TracedCode<'a> {
    clue: &'a Clue,
    code: &'a Code<'a>,
    /// The functions that may be the span's method.
    methods: Vec<DefinitionRef>,
    /// The words in those functions.
    used_names: FxHashSet<&'a str>,
}

/// How a change fits a clue.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct TraceFit {
    /// This is from 0 to 1.
    pub strength: f64,
    pub link: TraceLink,
}

impl<'a> TracedCode<'a> {
    /// Finds the method that the clue names, or else the functions that seem to serve its span.
    pub fn find(clue: &'a Clue, code: &'a Code<'a>) -> Self {
        let methods = match &clue.method {
            Some(method) => functions_named(code, method),
            None => functions_serving(code, clue),
        };
        let used_names = methods
            .iter()
            .flat_map(|at| code.source(Side::After, at.file).words_of(at.definition))
            .collect();
        Self {
            clue,
            code,
            methods,
            used_names,
        }
    }

    /// Judges how well a change explains the way in which the span grew, by where the change is and
    /// by the words in it. It returns `None` if nothing connects them.
    pub fn fit(&self, change: &Change, gist: &Gist) -> Option<TraceFit> {
        // A change that only says the same in other words, or is in a test, slows no request.
        if gist.is_rewording() || change.kind == ChangeKind::Test {
            return None;
        }

        let changes = self.code.changes;
        let added: Vec<_> = change
            .parts
            .iter()
            .flat_map(|part| changes.added(part))
            .collect();
        // `written` has all words of the new lines, and `came` only those that the old lines lack.
        let written: FxHashSet<_> = added.iter().flat_map(|line| subwords(&line.text)).collect();
        let came: FxHashSet<_> = gist.came.iter().flat_map(|term| subwords(term)).collect();
        let has_loop = has_any(&written, &LOOPS);
        // The change may be in the span's method, or in a definition that the method names.
        let is_inside = change.new.is_some_and(|at| self.methods.contains(&at));
        let is_used = changes
            .subject(change)
            .is_some_and(|subject| self.used_names.contains(subject.short_name()));

        // Each kind of growth has its typical cause. Waiting comes of a smaller pool or a new lock,
        // slower or more calls of a changed query, more calls also of a loop or a count, and slower
        // code of a loop. Without that cause, only the change's place speaks for it.
        let (strength, link) = match self.clue.growth {
            Growth::Waiting if gist.has_number() && has_any(&written, &CAPACITIES) => {
                (EXACT_FIT, TraceLink::Capacity)
            }
            Growth::Waiting if has_any(&came, &BLOCKS) => {
                let strength = if is_inside { EXACT_FIT } else { LOCK_ELSEWHERE };
                (strength, TraceLink::LockOrPause)
            }
            Growth::Waiting if is_inside || is_used => (NEAR_WAITING, TraceLink::NearWaiting),
            Growth::Waiting => return None,
            Growth::SlowerCall | Growth::MoreCalls if has_query(self.clue, &added) => {
                (EXACT_FIT, TraceLink::Query)
            }
            Growth::MoreCalls if is_inside && (has_loop || gist.has_number()) => {
                (EXACT_FIT, TraceLink::LoopOrCount)
            }
            Growth::SlowerCode if (is_inside || is_used) && has_loop => {
                (EXACT_FIT, TraceLink::Loop)
            }
            _ if is_inside => (RIGHT_PLACE, TraceLink::InMethod),
            _ if is_used => (RIGHT_PLACE, TraceLink::UsedByMethod),
            _ => return None,
        };
        Some(TraceFit { strength, link })
    }
}

/// Returns the functions of the after side that are not tests.
fn functions<'a>(code: &'a Code<'_>) -> impl Iterator<Item = (DefinitionRef, &'a Definition)> {
    code.definitions(Side::After).filter(|(_, definition)| {
        definition.kind == DefinitionKind::Function && !definition.is_test
    })
}

/// Returns the functions that have a method's name, and its class's name too if both have a class.
fn functions_named(code: &Code<'_>, method: &str) -> Vec<DefinitionRef> {
    let wanted = names::segments(method);
    if wanted.is_empty() {
        return Vec::new();
    }
    let named = functions(code).filter(|(_, definition)| {
        // Only the last two segments are compared, since a trace also names the package.
        let from_the_end = wanted.iter().rev().zip(definition.segments.iter().rev());
        from_the_end.take(2).all(|(wanted, found)| wanted == found)
    });
    named.map(|(at, _)| at).collect()
}

/// Returns the functions that seem to run a span whose method is unknown. Such a function is named
/// on a line that has the span's route, is annotated with that route, has the span's name, or has
/// its query.
fn functions_serving(code: &Code<'_>, clue: &Clue) -> Vec<DefinitionRef> {
    // A route is looked for as a whole string literal, so that `/cart` does not match `/cart/add`.
    let quoted_routes: Vec<_> = clue
        .route
        .iter()
        .flat_map(|route| ['"', '\'', '`'].map(|quote| format!("{quote}{route}{quote}")))
        .collect();
    let has_route = |line: &Line| quoted_routes.iter().any(|route| line.text.contains(route));
    let named_with_route: FxHashSet<_> = (0..code.file_count())
        .flat_map(|file| &code.source(Side::After, file).lines)
        .filter(|line| has_route(line))
        .flat_map(|line| tokens::words(&line.text))
        .collect();

    let serving = functions(code).filter(|(at, definition)| {
        let name = definition.short_name();
        let source = code.source(Side::After, at.file);
        let lines: Vec<_> = source.own_lines(Some(at.definition)).collect();
        named_with_route.contains(name)
            || name == clue.span
            || lines.iter().copied().take(ANNOTATION_LINES).any(has_route)
            || has_query(clue, &lines)
    });
    serving.map(|(at, _)| at).collect()
}

/// Tells whether some lines have most of the words of the clue's query, in any order.
fn has_query(clue: &Clue, lines: &[&Line]) -> bool {
    let Some(query) = &clue.query else {
        return false;
    };
    let wanted: FxHashSet<_> = subwords(query).collect();
    let found: FxHashSet<_> = lines
        .iter()
        .flat_map(|line| subwords(&line.text))
        .filter(|word| wanted.contains(word))
        .collect();
    found.len() >= FEWEST_QUERY_WORDS && found.len() * 100 >= wanted.len() * LEAST_QUERY_PERCENT
}

fn has_any(words: &FxHashSet<String>, wanted: &[&str]) -> bool {
    wanted.iter().any(|word| words.contains(*word))
}

/// Splits text into lowercase words, within identifiers too. Both `maxPoolSize` and
/// `MAX_POOL_SIZE` give `max`, `pool` and `size`.
fn subwords(text: &str) -> impl Iterator<Item = String> {
    let runs = text.as_bytes().chunk_by(|letter, next| {
        let is_hump = letter.is_ascii_lowercase() && next.is_ascii_uppercase();
        letter.is_ascii_alphabetic() && next.is_ascii_alphabetic() && !is_hump
    });
    runs.filter(|run| run[0].is_ascii_alphabetic())
        .map(|word| String::from_utf8_lossy(word).to_lowercase())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fixture::Fixture;

    /// Returns how the changes to a pool's size and to a route's handler fit a clue.
    fn links(growth: Growth) -> [Option<TraceLink>; 2] {
        let source = "maxPoolSize = 64\n@get('/cart')\ndef show():\n load(64)\n";
        let mut fixture = Fixture::new(source, &source.replace("64", "8"), "span 100", "span 900");
        let route = Some("/cart".to_owned());
        fixture.clue = Some(Clue {
            route,
            ..Clue::new(growth, "span".to_owned())
        });
        ["maxPoolSize", "show"]
            .map(|name| fixture.inspect(name, |candidate| Some(candidate.trace_fit?.link)))
    }

    #[test]
    fn a_query_is_found_in_the_first_lines_of_a_function() {
        let source = "def show():\n run('select price from carts where owner = 1')\n load(64)\n";
        let mut fixture = Fixture::new(source, &source.replace("64", "8"), "span 100", "span 900");
        fixture.clue = Some(Clue {
            query: Some("SELECT price FROM carts WHERE owner = ?".to_owned()),
            ..Clue::new(Growth::SlowerCode, "span".to_owned())
        });

        let link = fixture.inspect("show", |candidate| Some(candidate.trace_fit?.link));
        assert_eq!(link, Some(TraceLink::InMethod));
    }

    #[test]
    fn the_way_in_which_a_span_grew_decides_which_change_fits() {
        use TraceLink::{Capacity, InMethod, LoopOrCount, NearWaiting};
        assert_eq!(links(Growth::Waiting), [Some(Capacity), Some(NearWaiting)]);
        assert_eq!(links(Growth::MoreCalls), [None, Some(LoopOrCount)]);
        assert_eq!(links(Growth::SlowerCode), [None, Some(InMethod)]);
    }
}
