//! Indexes which definitions of the after side use each name, and which define it.
//!
//! A user of a name is a definition that has that word on its own lines. Unrelated definitions can
//! be namesakes, which `spelling` tells apart.

use std::cell::RefCell;

use hotdiff_change::{Definition, DefinitionKind, DefinitionRef, Source};
use hotdiff_schema::Side;
use rustc_hash::{FxHashMap, FxHashSet};

use super::spelling::{Usage, owning_type};
use crate::attribute::{Attribution, FunctionCosts};
use crate::locate::{Code, Subject};

/// A name that more definitions than this use leads everywhere, so it is not followed. The number
/// is set by hand.
const MOST_USERS: usize = 200;

/// The uses of names in the loaded files, tests aside, with the costs of the users.
pub(crate) struct Uses<'a> {
    pub(super) code: &'a Code<'a>,
    pub(super) attribution: &'a Attribution,
    users: FxHashMap<&'a str, Vec<DefinitionRef>>,
    definitions: FxHashMap<&'a str, Vec<DefinitionRef>>,
    /// Those of the `definitions` that have samples.
    sampled: FxHashMap<&'a str, Vec<DefinitionRef>>,
    /// The ways in which each user writes each plain word.
    usages: FxHashMap<(DefinitionRef, &'a str), Vec<Usage<'a>>>,
    /// The words on each file's imports, by the file's number.
    imported: Vec<FxHashSet<&'a str>>,
    /// This caches, by name and file, how close to that file the name's nearest definition is.
    nearest: RefCell<FxHashMap<(&'a str, usize), usize>>,
}

impl<'a> Uses<'a> {
    /// Indexes each definition as a user of the words on its own lines, other than its own name,
    /// and as a definition of that name.
    ///
    /// Tests are left out, since the program does not run them. So are containers, such as modules
    /// and `impl` blocks, which only group other definitions. A class is a type, and is indexed.
    pub fn new(code: &'a Code<'a>, attribution: &'a Attribution) -> Self {
        let mut users: FxHashMap<_, Vec<_>> = FxHashMap::default();
        let mut definitions: FxHashMap<_, Vec<_>> = FxHashMap::default();
        let mut usages: FxHashMap<_, Vec<_>> = FxHashMap::default();

        for (at, definition) in code.definitions(Side::After) {
            if definition.is_test || definition.kind == DefinitionKind::Container {
                continue;
            }
            let source = code.source(Side::After, at.file);
            let mut words: FxHashSet<_> = source.words_of(at.definition).collect();
            // A method uses its own type without naming it.
            words.extend(owning_type(definition));
            words.remove(definition.short_name());

            for word in words {
                users.entry(word).or_default().push(at);
            }
            definitions
                .entry(definition.short_name())
                .or_default()
                .push(at);

            let lines = source.own_lines(Some(at.definition));
            let mut written: Vec<_> = lines
                .flat_map(|line| Usage::of_plain_words(&line.code))
                .collect();
            written.sort_unstable();
            written.dedup();
            for usage in written {
                usages.entry((at, usage.name)).or_default().push(usage);
            }
        }

        let mut sampled = definitions.clone();
        for namesakes in sampled.values_mut() {
            namesakes.retain(|at| {
                attribution
                    .functions
                    .contains_key(&Subject::Defined(Side::After, *at))
            });
        }
        let files = (0..code.file_count()).map(|file| code.source(Side::After, file));
        Self {
            code,
            attribution,
            users,
            definitions,
            sampled,
            usages,
            imported: files.map(imported_words).collect(),
            nearest: RefCell::default(),
        }
    }

    /// Returns every definition that has this word in it, in their order.
    pub(super) fn all_users(&self, name: &str) -> &[DefinitionRef] {
        self.users.get(name).map_or(&[], Vec::as_slice)
    }

    /// Returns the users of a name that probably mean the definition `meant`. If `meant` is one of
    /// several definitions of the name, each user is taken to mean those that are nearest to its
    /// own file. Otherwise, as when `meant` is `None`, there is nothing to choose by and all are
    /// returned.
    ///
    /// A name with more than [`MOST_USERS`] users gets none, since it would lead to growth by
    /// chance.
    pub(super) fn users_of(
        &self,
        name: &'a str,
        meant: Option<DefinitionRef>,
    ) -> Vec<DefinitionRef> {
        let users = self.all_users(name);
        if users.len() > MOST_USERS {
            return Vec::new();
        }

        let namesakes = self.definitions_of(name);
        let mut users = users.to_vec();
        if let Some(meant) = meant.filter(|meant| namesakes.contains(meant)) {
            users.retain(|user| self.can_mean(*user, name, meant));
        }
        if let Some(meant) = meant
            && namesakes.len() > 1
            && namesakes.contains(&meant)
        {
            users.retain(|user| {
                self.closeness(meant.file, user.file) >= self.closeness_of_nearest(name, user.file)
            });
        }
        users
    }

    /// Returns the ways in which a user writes a plain word.
    pub(super) fn usages<'s>(&'s self, user: DefinitionRef, name: &'s str) -> &'s [Usage<'s>] {
        self.usages.get(&(user, name)).map_or(&[], Vec::as_slice)
    }

    /// Tells whether a word is on any import of a file.
    pub(super) fn imports(&self, file: usize, word: &str) -> bool {
        self.imported[file].contains(word)
    }

    /// Tells whether any function has this name.
    pub(super) fn is_function(&self, name: &str) -> bool {
        let mut namesakes = self.definitions_of(name).iter();
        namesakes.any(|at| self.definition(*at).kind == DefinitionKind::Function)
    }

    pub(super) fn definition(&self, at: DefinitionRef) -> &'a Definition {
        self.code.definition(Side::After, at)
    }

    pub(super) fn costs(&self, at: DefinitionRef) -> &'a FunctionCosts {
        self.attribution
            .function(Some(Subject::Defined(Side::After, at)))
    }

    /// Returns the definitions of a name that have samples, unless there are too many to follow.
    pub(super) fn sampled_definitions_of(&self, name: &str) -> &[DefinitionRef] {
        let namesakes = self.sampled.get(name);
        namesakes
            .filter(|namesakes| namesakes.len() <= MOST_USERS)
            .map_or(&[], Vec::as_slice)
    }

    fn definitions_of(&self, name: &str) -> &[DefinitionRef] {
        self.definitions.get(name).map_or(&[], Vec::as_slice)
    }

    /// Returns the greatest [`Self::closeness`] between a file and any definition of a name.
    fn closeness_of_nearest(&self, name: &'a str, file: usize) -> usize {
        *self
            .nearest
            .borrow_mut()
            .entry((name, file))
            .or_insert_with(|| {
                let namesakes = self.definitions_of(name).iter();
                namesakes
                    .map(|namesake| self.closeness(namesake.file, file))
                    .max()
                    .unwrap_or(0)
            })
    }

    /// Counts the components that the paths of two files start with alike. The more there are, the
    /// nearer the files are in the tree of folders.
    fn closeness(&self, one: usize, other: usize) -> usize {
        let one = self.code.source(Side::After, one).path.split('/');
        let other = self.code.source(Side::After, other).path.split('/');
        one.zip(other)
            .take_while(|(one, other)| one == other)
            .count()
    }
}

/// Collects the words of a file's imports, with those in their quoted paths.
fn imported_words(source: &Source) -> FxHashSet<&str> {
    let imports =
        (source.lines.iter()).filter(|line| line.is_import || line.code.contains("require("));
    imports
        .flat_map(|line| {
            line.code
                .split(|letter: char| !letter.is_alphanumeric() && letter != '_')
        })
        .collect()
}
