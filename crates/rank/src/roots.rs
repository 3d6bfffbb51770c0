//! Matches the source paths in profiles to the repository's.
//!
//! The build may have run anywhere, so paths match by their ends. But every crate has a
//! `src/lib.rs`, so a match is believed only if the functions recorded under that prefix are
//! defined in the files that it leads to.

use std::collections::BTreeMap;

use hotdiff_change::{DefinitionKind, Source};
use hotdiff_profile::{CallTree, Frame, TextId, base_name, names};
use hotdiff_schema::Side;
use rustc_hash::FxHashMap;

use crate::code::Code;

/// Where other people's code lives. The repository can be installed there too, but must prove it.
const FOREIGN_FOLDERS: [&str; 8] = [
    "/rustc/",
    "/.cargo/",
    "/site-packages/",
    "/node_modules/",
    "/usr/include/",
    "/usr/lib/",
    "/pkg/mod/",
    "/lib/python",
];
/// A bare file name can match many. More than this are not worth parsing.
const MOST_CANDIDATES: usize = 8;

/// The repository's file for a recorded one.
#[derive(Clone, Copy)]
pub(crate) struct Match {
    pub file: usize,
    /// False if the profile is of another version of the file.
    pub has_right_lines: bool,
}

#[derive(Clone, Copy, Default)]
struct Agreement {
    checked: f64,
    named: f64,
    placed: f64,
}

/// `frames` are those of one side.
pub(crate) fn match_files(
    code: &mut Code<'_>,
    tree: &CallTree,
    frames: &[&Frame],
    side: Side,
) -> FxHashMap<TextId, Match> {
    let mut recorded: BTreeMap<TextId, Vec<&Frame>> = BTreeMap::new();
    frames.iter().for_each(|frame| {
        frame
            .file
            .iter()
            .for_each(|file| recorded.entry(*file).or_default().push(frame))
    });
    let mut by_name: FxHashMap<&str, Vec<&str>> = FxHashMap::default();
    code.paths()
        .into_iter()
        .for_each(|path| by_name.entry(base_name(path)).or_default().push(path));

    let mut candidates = Vec::new();
    for &file in recorded.keys() {
        let path = normalize(tree.text(file));
        let namesakes = by_name.get(base_name(&path)).map_or(&[][..], Vec::as_slice);
        let longest = namesakes.iter().map(|own| shared_ending(&path, own)).max();
        let best = namesakes
            .iter()
            .filter(|own| Some(shared_ending(&path, own)) == longest)
            .take(MOST_CANDIDATES);
        candidates.extend(best.map(|own| (file, prefixes(&path, own), *own)));
    }
    code.load(candidates.iter().map(|(.., own)| *own));

    let mut roots: FxHashMap<&(String, String), Agreement> = FxHashMap::default();
    let mut found = Vec::new();
    for (file, root, own) in &candidates {
        let Some(number) = code.find(side, own) else {
            continue;
        };
        let agreement = Agreement::of(code.source(side, number), &recorded[file], tree);
        let sum = roots.entry(root).or_default();
        *sum = Agreement {
            checked: sum.checked + agreement.checked,
            named: sum.named + agreement.named,
            placed: sum.placed + agreement.placed,
        };
        found.push((*file, root, number, agreement));
    }
    // Of several candidates for one file, the best is inserted last.
    found.sort_by(|one, other| {
        (one.3.placed + one.3.named).total_cmp(&(other.3.placed + other.3.named))
    });
    let accept = |(file, root, number, own): (TextId, &(String, String), usize, Agreement)| {
        let (sum, is_suffix) = (roots[root], root.0.is_empty() || root.1.is_empty());
        let is_foreign = FOREIGN_FOLDERS.iter().any(|folder| root.0.contains(folder));
        let has_right_lines = match sum.checked {
            0.0 if is_suffix
                && !(is_foreign && code.source(side, number).is_whole)
                && !root.0.contains("/rustc/") =>
            {
                true
            }
            0.0 => return None,
            checked if sum.placed >= 0.6 * checked => {
                own.placed >= 0.3 * own.checked || own.checked < 3.0
            }
            checked
                if sum.named >= 0.6 * checked && is_suffix && (!is_foreign || checked >= 5.0) =>
            {
                false
            }
            _ => return None,
        };
        Some((
            file,
            Match {
                file: number,
                has_right_lines,
            },
        ))
    };
    found.into_iter().filter_map(accept).collect()
}

impl Agreement {
    /// Counts each function once: whether the file defines it, and whether at the recorded lines.
    fn of(source: &Source, frames: &[&Frame], tree: &CallTree) -> Self {
        let mut functions: FxHashMap<TextId, (f64, f64)> = FxHashMap::default();
        for frame in frames
            .iter()
            .filter(|_| source.is_whole && !source.definitions.is_empty())
        {
            let Some(function) = frame
                .function
                .filter(|name| !names::segments(tree.text(*name)).is_empty())
            else {
                continue;
            };
            let line = frame.line.or(frame.start_line);
            let owner = line
                .and_then(|line| source.line(line)?.owner)
                .map(|owner| &source.definitions[owner]);
            // A macro or a derive defines functions under any name.
            if owner.is_some_and(|owner| {
                matches!(owner.kind, DefinitionKind::Value | DefinitionKind::Type)
            }) {
                continue;
            }
            let segments = names::segments(tree.text(function));
            let (seen, placed) = functions.entry(function).or_default();
            let is_placed = match line {
                Some(_) => owner.is_some_and(|owner| {
                    owner
                        .segments
                        .iter()
                        .rev()
                        .take(2)
                        .any(|name| segments.last() == Some(&name.as_str()))
                        || segments.contains(&owner.short_name())
                }),
                None => defines(source, &segments),
            };
            (*seen, *placed) = (*seen + 1.0, *placed + f64::from(is_placed));
        }
        let named = functions
            .keys()
            .filter(|function| defines(source, &names::segments(tree.text(**function))));
        Self {
            checked: functions.len() as f64,
            named: named.count() as f64,
            placed: functions
                .values()
                .filter(|(seen, placed)| 2.0 * placed > *seen)
                .count() as f64,
        }
    }
}

fn defines(source: &Source, segments: &[&str]) -> bool {
    source
        .definitions
        .iter()
        .any(|it| segments.last() == Some(&it.short_name()))
}

/// Forward slashes, no `.` or `..`, and no URL around it.
pub(crate) fn normalize(recorded: &str) -> String {
    let path = match recorded.split_once("://") {
        Some((_, url)) => url
            .split(['?', '#'])
            .next()
            .unwrap_or(url)
            .replace("%20", " "),
        None => recorded.replace('\\', "/"),
    };
    let mut parts = Vec::new();
    for part in path.split('/') {
        match part {
            ".." => _ = parts.pop(),
            "." => {}
            "" if !parts.is_empty() => {}
            _ => parts.push(part),
        }
    }
    parts.join("/")
}

/// The length of the whole components that two paths end with.
fn shared_ending(one: &str, other: &str) -> usize {
    let shared = one
        .rsplit('/')
        .zip(other.rsplit('/'))
        .take_while(|(one, other)| one == other);
    shared
        .map(|(part, _)| part.len() + 1)
        .sum::<usize>()
        .saturating_sub(1)
}

fn prefixes(recorded: &str, own: &str) -> (String, String) {
    let shared = shared_ending(recorded, own);
    (
        recorded[..recorded.len() - shared].to_owned(),
        own[..own.len() - shared].to_owned(),
    )
}
