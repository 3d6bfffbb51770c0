//! Decides which definitions of the changed files are live: those that ran, and those that live
//! code may use.
//!
//! Uses are found by name alone, in strings too, and on both sides together. That finds too many,
//! which is the harmless mistake.

use std::collections::{BTreeMap, HashSet};

use hotdiff_change::{ChangeSet, Definition, DefinitionKind, Line, Source};
use hotdiff_rank::Sources;
use hotdiff_schema::{Pair, Side};

use super::{Counts, FileCounts, source_of};

/// With more unchanged source files than this, every name counts as used, and none is read. The
/// limit was set by hand.
const MOST_FILES_READ: usize = 5000;

/// Both versions of the changed files, as far as the counts speak for them.
pub(super) struct Liveness<'a> {
    /// The key is the side, and the file's position in the diff.
    versions: BTreeMap<(Side, usize), Version<'a>>,
}

/// One side's version of a changed file, with what ran of it.
pub(super) struct Version<'a> {
    pub side: Side,
    pub source: &'a Source,
    /// Whether each of the source's definitions is live.
    pub is_live: Vec<bool>,
    counts: &'a FileCounts,
    /// The other side's version.
    counterpart: &'a Source,
}

impl<'a> Liveness<'a> {
    /// Starts from the functions that ran, and follows names until nothing more becomes live.
    pub fn find(counts: &'a Pair<Counts>, diff: &'a ChangeSet, sources: &dyn Sources) -> Self {
        let mut versions = BTreeMap::new();
        let unchanged = unchanged_code(&counts.after, diff, sources);
        let mut used: HashSet<_> = unchanged
            .iter()
            .flatten()
            .flat_map(|text| words(text))
            .collect();

        for (position, file) in diff.files.iter().enumerate() {
            for (side, counterpart) in [(Side::Before, &file.new), (Side::After, &file.old)] {
                let source = source_of(file, side);
                match counts[side].get(&source.path) {
                    Some(counts) => {
                        let version = Version::new(side, source, counterpart, counts);
                        versions.insert((side, position), version);
                    }
                    None => used.extend(source.lines.iter().flat_map(|line| words(&line.code))),
                }
            }
        }

        let mut liveness = Self { versions };
        liveness.follow_names(used, unchanged.is_none());
        liveness
    }

    /// Returns a side's version of the file at this position in the diff, if it was counted.
    pub fn version(&self, side: Side, file: usize) -> Option<&Version<'a>> {
        self.versions.get(&(side, file))
    }

    /// Lists all versions that were counted.
    pub fn versions(&self) -> impl Iterator<Item = &Version<'a>> {
        self.versions.values()
    }

    /// Makes live each definition that can act without being called, once its name is `used`. The
    /// names in it are then used too.
    fn follow_names<'b>(&mut self, mut used: HashSet<&'b str>, is_all_used: bool)
    where
        'a: 'b,
    {
        let mut named = HashSet::new();
        let mut waiting = Vec::new();
        for (key, version) in &self.versions {
            let source = version.source;
            for line in &source.lines {
                let own_name = line
                    .owner
                    .map(|owner| source.definitions[owner].short_name());
                named.extend(words(&line.code).filter(|word| Some(*word) != own_name));
                if version.has_run(line) {
                    used.extend(words(&line.code));
                }
            }
            let idle = (0..source.definitions.len()).filter(|position| !version.is_live[*position]);
            waiting.extend(
                idle.filter(|idle| version.acts_by_name(*idle))
                    .map(|idle| (*key, idle)),
            );
        }

        let mut waited = usize::MAX;
        while waiting.len() < waited {
            waited = waiting.len();
            waiting.retain(|(key, position)| {
                let Some(version) = self.versions.get_mut(key) else {
                    return false;
                };
                let source = version.source;
                if is_all_used || is_used(&source.definitions[*position], &used, &named) {
                    version.is_live[*position] = true;
                    let lines = source.own_lines(Some(*position));
                    used.extend(lines.flat_map(|line| words(&line.code)));
                }
                !version.is_live[*position]
            });
        }
    }
}

impl<'a> Version<'a> {
    /// Marks as live what holds a function that ran, and what acts without being named.
    fn new(
        side: Side,
        source: &'a Source,
        counterpart: &'a Source,
        counts: &'a FileCounts,
    ) -> Self {
        let is_live = source
            .definitions
            .iter()
            .enumerate()
            .map(|(position, definition)| {
                let functions = counts.functions();
                let is_declaration = definition.kind != DefinitionKind::Function;
                functions
                    .iter()
                    .any(|function| definition.lines.contains(&function.line))
                    || match counts {
                        FileCounts::NotLoaded => false,
                        FileCounts::Interpreted(_) => is_declaration,
                        FileCounts::Compiled(_) => is_declaration && acts_unnamed(source, position),
                    }
            });
        Self {
            side,
            source,
            is_live: is_live.collect(),
            counts,
            counterpart,
        }
    }

    /// Tells whether a line of this version ran, or belongs to something that live code may use.
    pub fn has_run(&self, line: &Line) -> bool {
        match (self.counts, line.owner) {
            (FileCounts::NotLoaded, _) => false,
            (_, None) => true,
            (FileCounts::Compiled(_), Some(owner)) => self.is_live[owner],
            (FileCounts::Interpreted(_), Some(owner)) => {
                self.is_live[owner] || runs_when_defined(self.source, owner, line)
            }
        }
    }

    /// Tells whether no line of it ran.
    pub fn is_idle(&self) -> bool {
        let mut lines = self.source.lines.iter();
        !lines.any(|line| line.has_code() && self.has_run(line))
    }

    /// Returns the calls of the definition at this position, if it is a function that was counted.
    pub fn calls(&self, position: usize) -> Option<u64> {
        let definition = &self.source.definitions[position];
        if definition.kind != DefinitionKind::Function {
            return None;
        }
        if !self.is_live[position] {
            return Some(0);
        }

        let named_alike = self.counts.functions().iter().filter(|function| {
            let owner = self.source.line(function.line).and_then(|line| line.owner);
            owner == Some(position) && words(&function.name).last() == Some(definition.short_name())
        });
        named_alike.min_by_key(|function| function.line)?.calls
    }

    /// Tells whether the definition at this position can matter though it is never called. Any
    /// declaration can. So can a function that only one side has, since code may ask whether it
    /// exists, and one with a decorator, which may compile it and run that instead.
    fn acts_by_name(&self, position: usize) -> bool {
        let definition = &self.source.definitions[position];
        let mut others = self.counterpart.definitions.iter();
        let mut lines = self.source.own_lines(Some(position));

        let is_interpreted = matches!(self.counts, FileCounts::Interpreted(_));
        *self.counts != FileCounts::NotLoaded
            && (definition.kind != DefinitionKind::Function
                || others.all(|other| other.name != definition.name)
                || (is_interpreted && lines.any(is_decorator)))
    }
}

/// Tells whether live code may use a definition. `used` has the words of that code, and `named`
/// those of all code but for each definition's own name.
fn is_used(definition: &Definition, used: &HashSet<&str>, named: &HashSet<&str>) -> bool {
    let name = definition.short_name();
    if definition.kind == DefinitionKind::Function {
        // Python looks for methods such as `__eq__` by itself.
        return used.contains(name) || name.starts_with("__");
    }

    // A field changes the size of its type. What no code names at all, such as `#define NDEBUG`,
    // is there for the compiler or for a library.
    let mut segments = definition.segments.iter();
    segments.any(|segment| used.contains(segment.as_str())) || !named.contains(name)
}

/// Tells whether a declaration in a compiled language can matter though its name is not used. An
/// enumeration is used through its members, a constant without a value numbers those after it, and
/// an initializer that calls something runs when the program starts.
fn acts_unnamed(source: &Source, position: usize) -> bool {
    let lines = source.own_lines(Some(position));
    let code = lines
        .map(|line| line.code.as_str())
        .collect::<Vec<_>>()
        .join(" ");

    match source.definitions[position].kind {
        DefinitionKind::Value if code.trim_start().starts_with("#define") => false,
        _ if words(&code).any(|word| word == "enum" || word == "iota") => true,
        DefinitionKind::Value => code.contains('(') || !code.contains('='),
        DefinitionKind::Type => false,
        _ => true,
    }
}

/// Tells whether a line of a function runs when an interpreter defines that function. Decorators
/// do, and calls in its heading, and whatever follows its closing brace.
fn runs_when_defined(source: &Source, function: usize, line: &Line) -> bool {
    if is_decorator(line) {
        return true;
    }
    let is_last = line.number == *source.definitions[function].lines.end();
    if is_last && line.code.trim_start().starts_with('}') {
        return words(&line.code).next().is_some();
    }

    let mut parentheses = 0;
    for heading in source.own_lines(Some(function)) {
        parentheses += heading.code.matches('(').count();
        if heading.code.trim_end().ends_with([':', '{']) {
            return line.number <= heading.number && parentheses > 1;
        }
    }
    parentheses > 1
}

fn is_decorator(line: &Line) -> bool {
    line.code.trim_start().starts_with('@')
}

/// Reads the source files outside the diff that may have run. It returns `None` if there are too
/// many, or if one cannot be read.
fn unchanged_code(counts: &Counts, diff: &ChangeSet, sources: &dyn Sources) -> Option<Vec<String>> {
    let changed: HashSet<_> = diff.files.iter().map(|file| &file.new.path).collect();
    let paths: Vec<_> = (sources.paths().iter())
        .filter(|path| Source::has_grammar(path) && !changed.contains(path))
        .filter(|path| counts.get(*path) != Some(&FileCounts::NotLoaded))
        .map(String::as_str)
        .collect();
    if paths.len() > MOST_FILES_READ {
        return None;
    }

    let texts: Vec<_> = sources.read(&paths).into_iter().flatten().collect();
    (texts.len() == paths.len()).then_some(texts)
}

/// Lists the words and numbers of some text, those in its strings too.
pub(super) fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|letter: char| !letter.is_alphanumeric() && letter != '_')
        .filter(|word| !word.is_empty())
}
