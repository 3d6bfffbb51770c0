//! Ties changes that cost nothing themselves to the code that grew: through the names that they
//! define, or through a dependency's files.

use hotdiff_change::{Change, ChangeKind, DefinitionKind, DefinitionRef};
use hotdiff_delta::{Delta, Pair, Side};
use hotdiff_profile::{Frame, names};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::code::{Code, Subject};
use crate::measure::Measurements;
use crate::places::Places;
use crate::roots::normalize;

/// Each definition between a change and a grown function makes the tie this much weaker.
const DECAY: f64 = 0.8;
const MOST_HOPS: usize = 4;
/// A name that more definitions than this use leads everywhere.
const MOST_USERS: usize = 200;

/// A tie from a change to grown functions.
#[derive(Clone, Default)]
pub(crate) struct Chain {
    /// The growth that it reaches, weakened by distance.
    pub reached: f64,
    /// From the changed name to the function that grew most.
    pub through: Vec<String>,
    /// That function's cost.
    pub cost: Pair<f64>,
}

/// Which definitions of the after side use each word.
pub(crate) struct Uses<'a> {
    code: &'a Code<'a>,
    measurements: &'a Measurements,
    drift: f64,
    users: FxHashMap<&'a str, Vec<DefinitionRef>>,
}

impl<'a> Uses<'a> {
    pub fn new(code: &'a Code<'a>, measurements: &'a Measurements, drift: f64) -> Self {
        let mut users: FxHashMap<_, Vec<_>> = FxHashMap::default();
        for (at, _) in code
            .definitions(Side::After)
            .filter(|(_, it)| !it.is_test && it.kind != DefinitionKind::Container)
        {
            let words: FxHashSet<_> =
                code.source(Side::After, at.file).words_of(at.definition).collect();
            words.into_iter().for_each(|word| users.entry(word).or_default().push(at));
        }
        Self { code, measurements, drift, users }
    }

    /// Follows the names that a change defines to the functions that use them.
    pub fn from_definition(&self, change: &'a Change) -> Chain {
        let files = &self.code.changes.files;
        let names = match (change.kind, self.code.changes.subject(change)) {
            (ChangeKind::Import, _) => change
                .added_words(files)
                .filter(|word| {
                    word.starts_with(char::is_uppercase)
                        || change.added_words(files).last() == Some(word)
                })
                .collect(),
            (ChangeKind::Definition | ChangeKind::Function, Some(subject)) => {
                vec![subject.short_name()]
            }
            _ => Vec::new(),
        };
        let only_file = (change.kind == ChangeKind::Import).then_some(change.parts[0].new.file);
        self.follow(names, change.new, only_file, MOST_HOPS)
    }

    /// The rare name on a change's lines that leads to the most growth, such as a field that it
    /// sets and a hot loop reads.
    pub fn from_mentions(&self, change: &'a Change) -> Chain {
        let files = &self.code.changes.files;
        let mut words: Vec<_> = change
            .added_words(files)
            .chain(change.removed_words(files))
            .filter(|word| word.len() > 3)
            .collect();
        words.sort_unstable();
        words.dedup();
        let chains = words.into_iter().filter_map(|word| {
            let users = self.users.get(word)?.len();
            let chain = self.follow(vec![word], change.new, None, 1);
            Some(Chain { reached: chain.reached * (3.0 / users as f64).min(1.0), ..chain })
        });
        chains.max_by(|one, other| one.reached.total_cmp(&other.reached)).unwrap_or_default()
    }

    fn follow(
        &self,
        names: Vec<&'a str>,
        start: Option<DefinitionRef>,
        only_file: Option<usize>,
        hops: usize,
    ) -> Chain {
        let mut seen: FxHashSet<DefinitionRef> = start.into_iter().collect();
        let mut frontier: Vec<Vec<&str>> = names.into_iter().map(|name| vec![name]).collect();
        let (mut chain, mut own, mut strongest) = (Chain::default(), 0.0, 0.0);
        for hop in 0..hops {
            let strength = DECAY.powi(hop as i32);
            for path in std::mem::take(&mut frontier) {
                let users = path
                    .last()
                    .and_then(|name| self.users.get(name))
                    .filter(|users| users.len() <= MOST_USERS);
                for &at in users.into_iter().flatten().filter(|at| {
                    only_file.is_none_or(|file| hop > 0 || at.file == file) && seen.insert(**at)
                }) {
                    let user = self.code.definition(Side::After, at);
                    let function =
                        self.measurements.function(Some(Subject::Defined(Side::After, at)));
                    own += strength * function.own.excess(self.drift);
                    // What a user calls may be what grew, but that is a looser tie than its own code.
                    let (cost, growth) = [(function.own, 1.0), (function.total, 0.5)]
                        .map(|(cost, tie)| (cost, tie * strength * cost.excess(self.drift)))
                        .into_iter()
                        .max_by(|one, other| one.1.total_cmp(&other.1))
                        .unwrap_or_default();
                    if growth > strongest {
                        (strongest, chain.cost) = (growth, cost);
                        chain.through = path
                            .iter()
                            .map(|name| (*name).to_owned())
                            .chain([user.name.clone()])
                            .collect();
                    }
                    if user.kind != DefinitionKind::Function
                        || (hop == 0 && user.short_name().len() > 3)
                    {
                        frontier.push([&path[..], &[user.short_name()]].concat());
                    }
                }
            }
        }
        Chain { reached: own.max(strongest), ..chain }
    }
}

/// The samples that pass through a dependency's code.
pub(crate) fn through_dependency(name: &str, delta: &Delta, places: &Places, drift: f64) -> Chain {
    let tree = &delta.tree;
    let name = name.to_lowercase().replace('-', "_");
    let is_its = |frame: &Frame| match frame
        .file
        .map(|file| normalize(tree.text(file)).to_lowercase().replace('-', "_"))
    {
        // `name/`, `name-1.2.3/`, `name@v1.2.3/` or `name.py`.
        Some(path) => path.match_indices(&name).any(|(at, _)| {
            let (before, after) = (&path[..at], &path[at + name.len()..]);
            let is_version = after
                .strip_prefix('_')
                .is_some_and(|version| version.starts_with(|first: char| first.is_ascii_digit()));
            (before.is_empty() || before.ends_with('/'))
                && (is_version || after.starts_with(['/', '@']) || after == ".py")
        }),
        None => frame.function.is_some_and(|function| {
            let function = tree.text(function).to_lowercase();
            let segments = names::segments(&function);
            function.starts_with(&format!("{name}."))
                || segments.first() == Some(&&*name)
                || name.split('_').all(|word| segments.contains(&word))
        }),
    };
    let is_foreign = |id| Side::BOTH.iter().all(|side| places.of(*side, id).is_none());
    let owned: Vec<_> = tree
        .frames()
        .map(|(id, frame)| frame.function.filter(|_| is_foreign(id) && is_its(frame)))
        .collect();
    let innermost = tree.inherit(None, |above, frame| owned[frame.index()].or(above));
    let (mut all, mut functions) = (Pair::default(), FxHashMap::<_, Pair<f64>>::default());
    for (function, own) in
        delta.leaves().filter_map(|(stack, own)| Some((innermost[stack.index()]?, own)))
    {
        all += own;
        *functions.entry(function).or_default() += own;
    }
    let most = functions
        .into_iter()
        .max_by(|one, other| one.1.growth().total_cmp(&other.1.growth()).then(one.0.cmp(&other.0)));
    Chain {
        reached: all.excess(drift),
        through: most
            .map(|(function, _)| vec![name.clone(), tree.text(function).to_owned()])
            .unwrap_or_default(),
        cost: all,
    }
}
