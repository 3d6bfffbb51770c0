//! Guesses which other changes a revert needs, from what the compiler or interpreter said.

use std::collections::HashSet;

use hotdiff_change::{Change, ChangeKind, ChangeSet};
use hotdiff_profile::base_name;

/// The changes to revert as well: the fewest that could mend the failure. Empty if there are no more.
pub(crate) fn needed<'a>(
    set: &'a ChangeSet,
    reverted: &[&Change],
    output: &str,
) -> Vec<&'a Change> {
    let is_complaint =
        |line: &&str| ["error", "Error", "undefined", "-->"].iter().any(|word| line.contains(word));
    let complaints: Vec<_> = output.lines().filter(is_complaint).collect();
    let names: HashSet<_> = complaints.iter().flat_map(|line| quoted_names(line)).collect();
    let file = |change: &Change| change.parts[0].new.file;
    let is_blamed = |change: &Change| {
        complaints.iter().any(|line| line.contains(base_name(&set.files[file(change)].new.path)))
    };
    let words = |change: &'a Change| -> [HashSet<&str>; 2] {
        [change.removed_words(&set.files).collect(), change.added_words(&set.files).collect()]
    };

    let defines_a_name = |change: &'a Change| {
        let [removed, added] = words(change);
        let is_declaration =
            matches!(change.kind, ChangeKind::Inert | ChangeKind::Import | ChangeKind::Definition);
        set.subject(change).is_some_and(|it| names.contains(it.short_name()))
            || (is_declaration
                && removed.symmetric_difference(&added).any(|word| names.contains(word)))
    };
    let uses_what_was_reverted = |change: &'a Change| {
        let [removed, added] = words(change);
        let mut subjects = reverted.iter().filter_map(|it| set.subject(it));
        reverted.iter().any(|it| it.new.is_some() && it.new == change.new)
            || (is_blamed(change)
                && removed.symmetric_difference(&added).any(|word| names.contains(word)))
            || (is_blamed(change) && subjects.any(|it| added.contains(it.short_name())))
    };
    let is_in_the_same_files = |change: &'a Change| {
        is_blamed(change) || reverted.iter().any(|it| file(it) == file(change))
    };

    let others = || {
        set.changes.iter().filter(|change| {
            change.kind != ChangeKind::Test && reverted.iter().all(|it| it.id != change.id)
        })
    };
    let tiers: [&dyn Fn(&'a Change) -> bool; 3] =
        [&defines_a_name, &uses_what_was_reverted, &is_in_the_same_files];
    let mut found = tiers
        .iter()
        .map(|is_needed| others().filter(|change| is_needed(change)).collect::<Vec<_>>());
    found.find(|changes| !changes.is_empty()).unwrap_or_default()
}

/// Compilers quote a name in one of these ways, and Go writes `undefined: name`.
fn quoted_names(line: &str) -> impl Iterator<Item = &str> {
    let quoted = line.split(['`', '\'', '"', '‘', '’']).skip(1).step_by(2);
    let named = quoted.chain(line.split_once("undefined: ").map(|(_, name)| name));
    named.filter_map(|path| hotdiff_change::tokens::words(path).last())
}
