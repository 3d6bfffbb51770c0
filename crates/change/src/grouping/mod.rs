//! Turns edits into changes. Edits that must be reverted together make one change.

mod joining;
mod support;

use rayon::prelude::*;
use rustc_hash::{FxHashMap, FxHashSet};
use sha2::{Digest, Sha256};

use self::joining::join_edits;
use self::support::attach_support;
use crate::edits::{Edit, Unit};
use crate::inert::Inertness;
use crate::matching::Matching;
use crate::roles::{Role, role};
use crate::{Change, ChangeKind, DefinitionKind, FileDiff, Part};

/// An id has this many bytes of a hash, which is short enough to type.
const ID_BYTES: usize = 4;

/// Turns the edits of all units into changes with ids, in the order of the after side's lines.
pub(crate) fn group(files: &[FileDiff], units: &[Unit], matching: &Matching) -> Vec<Change> {
    let mut changes: Vec<Change> = units
        .par_iter()
        .filter(|unit| !unit.edits.is_empty())
        .flat_map_iter(|unit| changes_of_unit(files, unit, matching))
        .collect();
    changes.sort_by_key(|change| change.parts[0].new);

    let changes = join_manifest_entries(files, changes);
    let mut changes = attach_support(files, changes);
    assign_ids(files, &mut changes);
    changes
}

/// Turns the edits of one unit into changes, as yet without ids. Its inert edits make one change
/// together, and the others are joined where they depend on each other.
fn changes_of_unit(files: &[FileDiff], unit: &Unit, matching: &Matching) -> Vec<Change> {
    let inertness = Inertness::new(files, matching, unit);
    let (inert, effective): (Vec<&Edit>, Vec<&Edit>) =
        unit.edits.iter().partition(|edit| inertness.is_inert(edit));

    let mut changes = Vec::new();
    for parts in join_edits(files, unit, &effective, &inertness) {
        // Edits that each seem to matter can cancel out, as when code is wrapped differently.
        let mut change = inert_change(unit, parts);
        if !inertness.is_inert(&change.parts) {
            change.kind = classify(files, &change);
        }
        changes.push(change);
    }

    let inert_parts: Vec<Part> = inert.into_iter().flatten().copied().collect();
    if !inert_parts.is_empty() {
        changes.push(inert_change(unit, inert_parts));
    }
    changes
}

/// Makes an inert change of these parts of a unit, with no id and no support.
fn inert_change(unit: &Unit, parts: Vec<Part>) -> Change {
    Change {
        id: String::new(),
        kind: ChangeKind::Inert,
        old: unit.old,
        new: unit.new,
        parts,
        support: Vec::new(),
    }
}

/// Says what kind of thing a change edits, going by its file's role and then by its definition.
fn classify(files: &[FileDiff], change: &Change) -> ChangeKind {
    let subject = change.subject(files);
    let mut lines = change
        .parts
        .iter()
        .flat_map(|part| part.removed(files).iter().chain(part.added(files)))
        .filter(|line| line.has_code());

    let file_role = role(&files[change.parts[0].new.file].new.path);
    match (file_role, subject.map(|definition| definition.kind)) {
        (Role::Prose, _) => ChangeKind::Inert,
        (Role::Test, _) => ChangeKind::Test,
        _ if subject.is_some_and(|definition| definition.is_test) => ChangeKind::Test,
        (Role::Build, _) | (_, Some(DefinitionKind::Setting)) => ChangeKind::Build,
        (_, Some(DefinitionKind::Dependency)) => ChangeKind::Dependency,
        (_, Some(DefinitionKind::Function)) => ChangeKind::Function,
        _ if lines.all(|line| line.is_import) => ChangeKind::Import,
        (_, Some(DefinitionKind::Type | DefinitionKind::Value)) => ChangeKind::Definition,
        _ => ChangeKind::Other,
    }
}

/// Joins the changes of one dependency, in its manifests and lock files, into the first of them.
/// A manifest's parts come first, because those are the lines that a person wrote.
fn join_manifest_entries(files: &[FileDiff], changes: Vec<Change>) -> Vec<Change> {
    let mut joined: Vec<Change> = Vec::new();
    let mut position_of_dependency = FxHashMap::default();
    for change in changes {
        let position = match change.subject(files) {
            Some(entry) if change.kind == ChangeKind::Dependency => *position_of_dependency
                .entry(&entry.name)
                .or_insert(joined.len()),
            _ => joined.len(),
        };
        match joined.get_mut(position) {
            Some(first) => first.parts.extend(change.parts),
            None => joined.push(change),
        }
    }

    for change in &mut joined {
        if change.kind == ChangeKind::Dependency {
            change
                .parts
                .sort_by_key(|part| is_lock_file(&files[part.new.file].new.path));
        }
    }
    joined
}

/// Returns whether the manifest at this path is one that a package manager writes.
fn is_lock_file(path: &str) -> bool {
    path.contains("lock") || path.contains(".sum")
}

/// Gives each change an id, which is a hash of its path, its definition's name and its text. Line
/// numbers have no part in it, so edits elsewhere in the file leave it the same.
fn assign_ids(files: &[FileDiff], changes: &mut [Change]) {
    let mut taken = FxHashSet::default();
    for change in changes {
        let mut hash = Sha256::new_with_prefix(&files[change.parts[0].new.file].new.path);
        hash.update(change.subject(files).map_or("", |subject| &subject.name));
        for part in &change.parts {
            for (mark, lines) in [("\n-", part.removed(files)), ("\n+", part.added(files))] {
                for line in lines {
                    hash.update([mark, line.text.trim()].concat());
                }
            }
        }

        // Equal edits in one function are told apart by their order.
        while change.id.is_empty() || !taken.insert(change.id.clone()) {
            change.id = hex::encode(&hash.clone().finalize()[..ID_BYTES]);
            hash.update(&change.id);
        }
    }
}
