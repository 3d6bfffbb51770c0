//! Pairs each definition of the before side with what it became, through renames and moves.

use std::cmp::Ordering;
use std::hash::Hash;

use rustc_hash::{FxHashMap, FxHashSet};

use crate::tokens::tokens;
use crate::{Definition, DefinitionKind, DefinitionRef, FileDiff, Source};

/// Comparing bodies takes time for each pair of candidates. Past this many pairs, which was set by
/// hand, only definitions with equal names are paired, in their order.
const MOST_COMPARISONS: usize = 40_000;

// The less two definitions' names and places agree, the more alike their bodies must be. These
// similarities were set by hand.

/// A definition with the same full name in the same file is the same, whatever its body.
const ANY_SIMILARITY: f64 = 0.0;
/// A definition that moved to another type or namespace in its file must be this similar.
const MOVED_IN_FILE: f64 = 0.3;
/// A definition that moved to another file must be this similar.
const MOVED_BETWEEN_FILES: f64 = 0.5;
/// A definition that was renamed must be this similar.
const RENAMED: f64 = 0.7;

/// Which definitions of the two sides are the same one.
#[derive(Default)]
pub(crate) struct Matching {
    /// What each definition of the before side became, unless it was deleted.
    pub successors: FxHashMap<DefinitionRef, DefinitionRef>,
    /// What each definition of the after side was, unless it is new.
    pub predecessors: FxHashMap<DefinitionRef, DefinitionRef>,
    /// The old and the new short name of each definition that was renamed.
    pub renames: FxHashSet<(String, String)>,
}

/// Unpaired definitions that have the same key, and so could be paired with each other.
#[derive(Default)]
struct Candidates {
    old: Vec<DefinitionRef>,
    new: Vec<DefinitionRef>,
}

impl Matching {
    /// Pairs the definitions in rounds, each of which takes what the stricter ones left: first
    /// those that stayed in place, then those that moved, and then those that were renamed.
    pub fn new(files: &[FileDiff]) -> Self {
        let mut matching = Self::default();
        matching.pair_up(files, ANY_SIMILARITY, |file, definition| {
            Some((
                file,
                definition.kind,
                &definition.name,
                &definition.interface,
            ))
        });
        matching.pair_up(files, MOVED_IN_FILE, |file, definition| {
            is_code(definition).then_some((file, definition.kind, definition.short_name()))
        });
        matching.pair_up(files, MOVED_BETWEEN_FILES, |_, definition| {
            is_code(definition).then_some((definition.kind, definition.short_name()))
        });
        matching.pair_up(files, RENAMED, |file, definition| {
            is_code(definition).then_some((file, definition.kind))
        });

        for (old, new) in &matching.successors {
            let old_name = old.on_old(files).short_name();
            let new_name = new.on_new(files).short_name();
            if old_name != new_name {
                matching
                    .renames
                    .insert((old_name.to_owned(), new_name.to_owned()));
            }
        }
        matching
    }

    /// Pairs unpaired definitions that have the same key and at least this similarity, the most
    /// similar first. `key_of` gets a definition and the position of its file.
    fn pair_up<'a, K: Hash + Eq>(
        &mut self,
        files: &'a [FileDiff],
        least_similarity: f64,
        key_of: impl Fn(usize, &'a Definition) -> Option<K>,
    ) {
        let needs_bodies = least_similarity > ANY_SIMILARITY;
        let mut groups: FxHashMap<K, Candidates> = FxHashMap::default();
        for (file, diff) in files.iter().enumerate() {
            for old in unpaired(file, &diff.old, &self.successors, needs_bodies) {
                if let Some(key) = key_of(file, old.on_old(files)) {
                    groups.entry(key).or_default().old.push(old);
                }
            }
            for new in unpaired(file, &diff.new, &self.predecessors, needs_bodies) {
                if let Some(key) = key_of(file, new.on_new(files)) {
                    groups.entry(key).or_default().new.push(new);
                }
            }
        }

        for candidates in groups.into_values() {
            for (old, new) in candidates.possible_pairs(files, least_similarity) {
                if !self.successors.contains_key(&old) && !self.predecessors.contains_key(&new) {
                    self.successors.insert(old, new);
                    self.predecessors.insert(new, old);
                }
            }
        }
    }
}

impl Candidates {
    /// Lists the pairs of an old and a new definition that are similar enough, the best first.
    /// Bodies are not compared if there is no choice to make, or if there are too many.
    fn possible_pairs(
        self,
        files: &[FileDiff],
        least_similarity: f64,
    ) -> Vec<(DefinitionRef, DefinitionRef)> {
        let comparisons = self.old.len() * self.new.len();
        if least_similarity == ANY_SIMILARITY && !(2..=MOST_COMPARISONS).contains(&comparisons) {
            return self.old.into_iter().zip(self.new).collect();
        }
        if !(1..=MOST_COMPARISONS).contains(&comparisons) {
            return Vec::new();
        }

        let new_bags: Vec<_> = self
            .new
            .iter()
            .map(|new| bag_of_words(&files[new.file].new, new.definition))
            .collect();
        let mut pairs = Vec::new();
        for old in &self.old {
            let old_bag = bag_of_words(&files[old.file].old, old.definition);
            for (new, new_bag) in self.new.iter().zip(&new_bags) {
                let similarity = dice_coefficient(&old_bag, new_bag);
                if similarity >= least_similarity {
                    pairs.push((similarity, (*old, *new)));
                }
            }
        }

        pairs.sort_by(|(one, _), (other, _)| other.total_cmp(one));
        pairs.into_iter().map(|(_, pair)| pair).collect()
    }
}

/// Lists the definitions of a file that are not yet in `paired`. If their bodies are needed, a file
/// of which only hunks are known has none to offer.
fn unpaired(
    file: usize,
    source: &Source,
    paired: &FxHashMap<DefinitionRef, DefinitionRef>,
    needs_bodies: bool,
) -> impl Iterator<Item = DefinitionRef> {
    let is_usable = source.is_whole || !needs_bodies;
    (0..source.definitions.len())
        .map(move |definition| DefinitionRef { file, definition })
        .filter(move |definition| is_usable && !paired.contains_key(definition))
}

/// Returns whether a definition is code. An entry of a manifest is known by its name alone, so it
/// can neither move nor be renamed.
fn is_code(definition: &Definition) -> bool {
    !matches!(
        definition.kind,
        DefinitionKind::Dependency | DefinitionKind::Setting
    )
}

/// Returns a definition's words and numbers, sorted. Its own name is left out, since it may change.
fn bag_of_words(source: &Source, definition: usize) -> Vec<&str> {
    let name = source.definitions[definition].short_name();
    let mut words: Vec<_> = source
        .own_lines(Some(definition))
        .flat_map(|line| tokens(&line.code))
        .filter(|token| *token != name && token.contains(char::is_alphanumeric))
        .collect();
    words.sort_unstable();
    words
}

/// Returns the share of the words in two sorted bags that have a match in the other bag, which is
/// Dice's coefficient. Two empty bags are alike.
fn dice_coefficient(mut one: &[&str], mut other: &[&str]) -> f64 {
    let size = one.len() + other.len();
    if size == 0 {
        return 1.0;
    }

    let mut shared = 0_usize;
    while let (Some(left), Some(right)) = (one.first(), other.first()) {
        match left.cmp(right) {
            Ordering::Less => one = &one[1..],
            Ordering::Greater => other = &other[1..],
            Ordering::Equal => {
                shared += 1;
                one = &one[1..];
                other = &other[1..];
            }
        }
    }
    2.0 * shared as f64 / size as f64
}
