//! Pairs each definition of the before side with what it became.

use std::hash::Hash;

use rustc_hash::{FxHashMap, FxHashSet};

use crate::{Definition, DefinitionKind, DefinitionRef, FileDiff, Source};

/// Past this many candidate pairs, only equal names are paired, in order.
const MOST_COMPARISONS: usize = 40_000;

#[derive(Default)]
pub(crate) struct Matching {
    pub successors: FxHashMap<DefinitionRef, DefinitionRef>,
    pub predecessors: FxHashMap<DefinitionRef, DefinitionRef>,
    /// Short names, as (old, new).
    pub renames: FxHashSet<(String, String)>,
}

impl Matching {
    pub fn new(files: &[FileDiff]) -> Self {
        let mut this = Self::default();
        // Each round takes what the stricter ones left: unmoved, then moved, then renamed.
        this.pair_up(files, 0.0, |file, it| {
            Some((file, it.kind, &it.name, &it.interface))
        });
        let is_code = |it: &Definition| {
            !matches!(
                it.kind,
                DefinitionKind::Dependency | DefinitionKind::Setting
            )
        };
        this.pair_up(files, 0.3, |file, it| {
            is_code(it).then_some((file, it.kind, it.short_name()))
        });
        this.pair_up(files, 0.5, |_, it| {
            is_code(it).then_some((it.kind, it.short_name()))
        });
        this.pair_up(files, 0.7, |file, it| {
            is_code(it).then_some((file, it.kind))
        });
        let names = this.successors.iter().map(|(old, new)| {
            (
                old.on_old(files).short_name(),
                new.on_new(files).short_name(),
            )
        });
        this.renames = names
            .filter(|(old, new)| old != new)
            .map(|(old, new)| (old.to_owned(), new.to_owned()))
            .collect();
        this
    }

    /// Pairs definitions that have the same key and at least this likeness, the most alike first.
    fn pair_up<'a, K: Hash + Eq>(
        &mut self,
        files: &'a [FileDiff],
        least: f64,
        key: impl Fn(usize, &'a Definition) -> Option<K>,
    ) {
        let mut groups: FxHashMap<K, [Vec<DefinitionRef>; 2]> = FxHashMap::default();
        for (file, diff) in files.iter().enumerate() {
            for (side, (source, taken)) in [
                (&diff.old, &self.successors),
                (&diff.new, &self.predecessors),
            ]
            .into_iter()
            .enumerate()
            {
                for (definition, it) in source.definitions.iter().enumerate() {
                    let at = DefinitionRef { file, definition };
                    let is_free = !taken.contains_key(&at) && (source.is_whole || least == 0.0);
                    if let Some(key) = key(file, it).filter(|_| is_free) {
                        groups.entry(key).or_default()[side].push(at);
                    }
                }
            }
        }
        for [old, new] in groups.into_values() {
            let comparisons = old.len() * new.len();
            let pairs = match comparisons {
                _ if least == 0.0 && !(2..=MOST_COMPARISONS).contains(&comparisons) => {
                    old.into_iter().zip(new).collect()
                }
                1..=MOST_COMPARISONS => by_likeness(files, &old, &new, least),
                _ => Vec::new(),
            };
            for (old, new) in pairs {
                if !self.successors.contains_key(&old) && !self.predecessors.contains_key(&new) {
                    self.successors.insert(old, new);
                    self.predecessors.insert(new, old);
                }
            }
        }
    }
}

fn by_likeness(
    files: &[FileDiff],
    old: &[DefinitionRef],
    new: &[DefinitionRef],
    least: f64,
) -> Vec<(DefinitionRef, DefinitionRef)> {
    let old_bags: Vec<_> = old
        .iter()
        .map(|at| bag(&files[at.file].old, at.definition))
        .collect();
    let new_bags: Vec<_> = new
        .iter()
        .map(|at| bag(&files[at.file].new, at.definition))
        .collect();
    let mut pairs = Vec::new();
    for (old, old_bag) in old.iter().zip(&old_bags) {
        pairs.extend(
            new.iter()
                .zip(&new_bags)
                .map(|(new, new_bag)| (likeness(old_bag, new_bag), *old, *new))
                .filter(|pair| pair.0 >= least),
        );
    }
    pairs.sort_by(|one, other| other.0.total_cmp(&one.0));
    pairs.into_iter().map(|(_, old, new)| (old, new)).collect()
}

/// A definition's words and numbers, sorted, without its own name.
fn bag(source: &Source, definition: usize) -> Vec<&str> {
    let name = source.definitions[definition].short_name();
    let tokens = source
        .own_lines(Some(definition))
        .flat_map(|line| crate::tokens::tokens(&line.code));
    let mut words: Vec<_> = tokens
        .filter(|token| *token != name && token.contains(char::is_alphanumeric))
        .collect();
    words.sort_unstable();
    words
}

/// Dice's coefficient of two sorted bags.
fn likeness(mut one: &[&str], mut other: &[&str]) -> f64 {
    let size = one.len() + other.len();
    let mut shared = 0;
    while let (Some(left), Some(right)) = (one.first(), other.first()) {
        shared += usize::from(left == right);
        (one, other) = (
            &one[usize::from(left <= right)..],
            &other[usize::from(right <= left)..],
        );
    }
    if size == 0 {
        1.0
    } else {
        2.0 * shared as f64 / size as f64
    }
}
