//! Finds the frames that run the code of a dependency whose entry in a manifest changed.

use hotdiff_change::ChangeKind;
use hotdiff_delta::Delta;
use hotdiff_profile::{Frame, FrameId, names};
use hotdiff_schema::Side;
use rustc_hash::FxHashMap;

use crate::code::{Code, Subject};
use crate::places::Places;
use crate::roots::normalize;

/// For each frame, the manifest's entry for its code.
pub(crate) fn by_frame(delta: &Delta, code: &Code<'_>, places: &Places) -> Vec<Option<Subject>> {
    let tree = &delta.tree;
    let changed = code
        .changes
        .changes
        .iter()
        .filter(|change| change.kind == ChangeKind::Dependency);
    let entries: Vec<_> = changed
        .filter_map(|change| {
            Some((
                plain(&code.changes.subject(change)?.name),
                code.subject_of(change)?,
            ))
        })
        .collect();
    let mut known = FxHashMap::default();
    let entry = |(id, frame): (FrameId, &Frame)| {
        if entries.is_empty() || Side::BOTH.iter().any(|side| places.of(*side, id).is_some()) {
            return None;
        }
        let text = frame.file.or(frame.function)?;
        *known.entry(text).or_insert_with(|| {
            let (text, is_its): (_, fn(&str, &str) -> bool) = match frame.file {
                Some(_) => (plain(&normalize(tree.text(text))), holds_path),
                None => (plain(tree.text(text)), holds_function),
            };
            entries
                .iter()
                .find(|(name, _)| is_its(name, &text))
                .map(|(_, subject)| *subject)
        })
    };
    tree.frames().map(entry).collect()
}

fn plain(text: &str) -> String {
    text.to_lowercase().replace('-', "_")
}

/// `name/`, `name-1.2.3/`, `name@v1.2.3/` or `name.py`.
fn holds_path(name: &str, path: &str) -> bool {
    !path.starts_with("/rustc/")
        && path.match_indices(name).any(|(at, _)| {
            let (before, after) = (&path[..at], &path[at + name.len()..]);
            let version = after.strip_prefix('_');
            let is_version =
                version.is_some_and(|it| it.starts_with(|first: char| first.is_ascii_digit()));
            (before.is_empty() || before.ends_with('/'))
                && (is_version || after.starts_with(['/', '@']) || after == ".py")
        })
}

fn holds_function(name: &str, function: &str) -> bool {
    let segments = names::segments(function);
    function
        .strip_prefix(name)
        .is_some_and(|rest| rest.starts_with('.'))
        || segments.first() == Some(&name)
        || name.split('_').all(|word| segments.contains(&word))
}
