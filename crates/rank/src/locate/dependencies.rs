//! Finds the frames that run the code of a dependency whose entry in a manifest changed.

use hotdiff_change::ChangeKind;
use hotdiff_profile::{CallTree, Frame, names};
use hotdiff_schema::Side;
use rustc_hash::FxHashMap;

use super::paths::normalize;
use super::{Code, Places, Subject};

/// A dependency that the diff changes.
struct Dependency {
    /// Its name, as [`comparable`] spells it.
    name: String,
    /// Its entry in the manifest.
    entry: Subject,
}

/// Returns, for each frame of the tree, the manifest's entry of the changed dependency that the
/// frame is in. A frame that is placed in the repository is in no dependency.
pub(crate) fn changed_dependency_by_frame(
    tree: &CallTree,
    code: &Code<'_>,
    places: &Places,
) -> Vec<Option<Subject>> {
    let dependencies = changed_dependencies(code);
    let mut by_frame = vec![None; tree.frames().len()];
    if dependencies.is_empty() {
        return by_frame;
    }

    // Many frames share a file, so each path or name is searched only once.
    let mut by_text = FxHashMap::default();
    for (id, frame) in tree.frames() {
        let is_in_repository = Side::BOTH.iter().any(|side| places.of(*side, id).is_some());
        if !is_in_repository && let Some(text) = frame.file.or(frame.function) {
            by_frame[id.index()] = *by_text
                .entry(text)
                .or_insert_with(|| find_entry(&dependencies, tree, frame));
        }
    }
    by_frame
}

/// Lists the dependencies whose entries the diff changes. A change outside any entry names none.
fn changed_dependencies(code: &Code<'_>) -> Vec<Dependency> {
    let changes = code.changes.changes.iter();
    changes
        .filter(|change| change.kind == ChangeKind::Dependency)
        .filter_map(|change| {
            Some(Dependency {
                name: comparable(&code.changes.subject(change)?.name),
                entry: code.subject_of(change)?,
            })
        })
        .collect()
}

/// Returns the entry of the first dependency that a frame belongs to. The frame's path decides, or
/// its function's name if it has no path.
fn find_entry(dependencies: &[Dependency], tree: &CallTree, frame: &Frame) -> Option<Subject> {
    let mut dependencies = dependencies.iter();
    let found = if let Some(file) = frame.file {
        let path = comparable(&normalize(tree.text(file)));
        dependencies.find(|dependency| is_path_of(&dependency.name, &path))
    } else {
        let function = comparable(tree.text(frame.function?));
        dependencies.find(|dependency| is_function_of(&dependency.name, &function))
    };
    Some(found?.entry)
}

/// Spells a text so that `Serde-JSON` in a manifest equals `serde_json` in code.
fn comparable(text: &str) -> String {
    text.to_lowercase().replace('-', "_")
}

/// Tells whether a path is in the dependency with this name, by having a component `name/`,
/// `name_1.2.3/`, `name@v1.2.3/` or `name.py`. Both are spelt as [`comparable`] does. The copies of
/// crates in Rust's standard library, under `/rustc/`, do not count: no manifest changes them.
fn is_path_of(name: &str, path: &str) -> bool {
    if path.starts_with("/rustc/") {
        return false;
    }
    path.match_indices(name).any(|(start, _)| {
        let before = &path[..start];
        let after = &path[start + name.len()..];
        let has_version = after
            .strip_prefix('_')
            .is_some_and(|version| version.starts_with(|first: char| first.is_ascii_digit()));
        let starts_component = before.is_empty() || before.ends_with('/');
        starts_component && (has_version || after.starts_with(['/', '@']) || after == ".py")
    })
}

/// Tells whether a function's name starts with a dependency's name, or has each word of it as a
/// segment, as `com.fasterxml.jackson.core.Parser.next` has for `jackson_core`.
fn is_function_of(name: &str, function: &str) -> bool {
    let segments = names::segments(function);
    function
        .strip_prefix(name)
        .is_some_and(|rest| rest.starts_with('.'))
        || segments.first() == Some(&name)
        || name.split('_').all(|word| segments.contains(&word))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_dependency_owns_the_folder_of_its_name_and_version_only() {
        assert!(is_path_of("regex", "/registry/regex_1.9.0/src/lib.rs"));
        assert!(!is_path_of(
            "regex",
            "/registry/regex_syntax_0.8.0/src/lib.rs"
        ));
        assert!(!is_path_of(
            "regex",
            "/registry/fancy_regex_0.1.0/src/lib.rs"
        ));
    }
}
