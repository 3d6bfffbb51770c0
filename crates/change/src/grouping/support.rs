//! Attaches helpers and imports to the changes that need them.
//!
//! A new helper or import belongs to the changes that start to use it, and a deleted one to those
//! that stop. It is no suspect on its own, because it does nothing until it is called.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::{Change, ChangeKind, Definition, FileDiff, Source, Support};

/// Helpers that call helpers are followed this far. The limit was set by hand.
const DEEPEST_SUPPORT: usize = 4;
/// A name that more changes than this start or stop using is too common to tie them to a helper.
/// The limit was set by hand.
const MOST_USERS: usize = 64;

/// A name, and whether a change brings it in or takes it out.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Name<'a> {
    Added(&'a str),
    Removed(&'a str),
}

/// Moves each change that only adds or deletes a helper or an import into the `support` of the
/// changes that need it. Returns the changes that remain.
pub(super) fn attach_support(files: &[FileDiff], mut changes: Vec<Change>) -> Vec<Change> {
    let needs = direct_needs(files, &changes);
    let is_needed: FxHashSet<usize> = needs.iter().flatten().copied().collect();

    let mut helpers_of_change = vec![Vec::new(); changes.len()];
    let mut user_counts = vec![0; changes.len()];
    for index in (0..changes.len()).filter(|index| !is_needed.contains(index)) {
        helpers_of_change[index] = transitive_needs(&needs, index);
        for helper in &helpers_of_change[index] {
            user_counts[*helper] += 1;
        }
    }

    for (index, helpers) in helpers_of_change.iter().enumerate() {
        changes[index].support = helpers
            .iter()
            .map(|helper| Support {
                parts: changes[*helper].parts.clone(),
                is_shared: user_counts[*helper] > 1,
            })
            .collect();
    }
    std::iter::zip(changes, user_counts)
        .filter(|(_, users)| *users == 0)
        .map(|(change, _)| change)
        .collect()
}

/// Lists the helpers that one change needs, then the helpers that those need, and so on. `needs`
/// holds the direct helpers of each change.
fn transitive_needs(needs: &[Vec<usize>], change: usize) -> Vec<usize> {
    let mut found = vec![change];
    let mut level = 0..1;
    for _ in 0..DEEPEST_SUPPORT {
        for position in level.clone() {
            for helper in &needs[found[position]] {
                if !found.contains(helper) {
                    found.push(*helper);
                }
            }
        }
        level = level.end..found.len();
    }
    found.split_off(1)
}

/// Returns for each change the indices of the changes that add a name that it starts to use, or
/// delete a name that it stops using.
fn direct_needs(files: &[FileDiff], changes: &[Change]) -> Vec<Vec<usize>> {
    let old_names = defined_names(files.iter().map(|file| &file.old));
    let new_names = defined_names(files.iter().map(|file| &file.new));
    let users_of_name = users_of_names(files, changes);

    let mut needs = vec![Vec::new(); changes.len()];
    for (helper, change) in changes
        .iter()
        .enumerate()
        .filter(|(_, change)| is_code(change))
    {
        let is_import = change.kind == ChangeKind::Import;
        let provided = if is_import {
            changed_words(files, change)
        } else {
            let subject = change.subject(files);
            Vec::from_iter(subject.and_then(|subject| {
                name_that_came_or_went(change, subject, &old_names, &new_names)
            }))
        };

        let users = provided
            .iter()
            .filter_map(|name| users_of_name.get(name))
            .filter(|users| users.len() <= MOST_USERS);
        for &user in users.flatten() {
            // An import serves only its own file.
            let is_in_same_file = changes[user].parts[0].new.file == change.parts[0].new.file;
            if user != helper && (!is_import || is_in_same_file) {
                needs[user].push(helper);
            }
        }
    }
    needs
}

/// Returns the name of a change's definition, if the change adds or deletes the only one of that
/// name. `old_names` and `new_names` are all the names that each side defines.
///
/// Code that did not change can reach a trait's method, or a name that was defined all along. Such
/// a definition can have an effect by itself, so it is no helper.
fn name_that_came_or_went<'a>(
    change: &Change,
    subject: &'a Definition,
    old_names: &FxHashSet<&str>,
    new_names: &FxHashSet<&str>,
) -> Option<Name<'a>> {
    let name = subject.short_name();
    if subject.interface.is_some() {
        None
    } else if change.old.is_none() && !old_names.contains(name) {
        Some(Name::Added(name))
    } else if change.new.is_none() && !new_names.contains(name) {
        Some(Name::Removed(name))
    } else {
        None
    }
}

/// Finds for each name the indices of the changes that start to use it, or stop using it.
fn users_of_names<'a>(
    files: &'a [FileDiff],
    changes: &'a [Change],
) -> FxHashMap<Name<'a>, Vec<usize>> {
    let mut users: FxHashMap<_, Vec<usize>> = FxHashMap::default();
    for (index, change) in changes.iter().enumerate() {
        if is_code(change) && change.kind != ChangeKind::Import {
            for name in changed_words(files, change) {
                users.entry(name).or_default().push(index);
            }
        }
    }
    users
}

/// Lists the words that only a change's added lines have, or only its removed lines.
fn changed_words<'a>(files: &'a [FileDiff], change: &'a Change) -> Vec<Name<'a>> {
    let removed: FxHashSet<_> = change.removed_words(files).collect();
    let added: FxHashSet<_> = change.added_words(files).collect();

    let came = added.difference(&removed).copied().map(Name::Added);
    let went = removed.difference(&added).copied().map(Name::Removed);
    came.chain(went).collect()
}

/// Collects the short names of all definitions in these files.
fn defined_names<'a>(sources: impl Iterator<Item = &'a Source>) -> FxHashSet<&'a str> {
    sources
        .flat_map(|source| &source.definitions)
        .map(Definition::short_name)
        .collect()
}

/// Returns whether a change edits the program's own code. No other can be or need a helper.
fn is_code(change: &Change) -> bool {
    !matches!(
        change.kind,
        ChangeKind::Inert | ChangeKind::Test | ChangeKind::Dependency | ChangeKind::Build
    )
}
