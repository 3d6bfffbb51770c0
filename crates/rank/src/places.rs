//! Finds each frame's place in the source, on each side.

use hotdiff_change::{DefinitionKind, DefinitionRef, Source};
use hotdiff_delta::{Delta, is_toolchain};
use hotdiff_profile::{Frame, FrameId, names};
use hotdiff_schema::{Pair, Side, Warning};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::code::{Code, Subject};
use crate::roots::{Match, match_files};

/// How many files are parsed beyond those that the diff or the profiles name.
const MOST_NEIGHBOURS: usize = 200;

/// Where a frame is in the repository.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Place {
    pub file: usize,
    pub line: Option<u32>,
    pub subject: Subject,
}

pub(crate) struct Places {
    by_frame: Pair<Vec<Option<Place>>>,
    pub warnings: Vec<Warning>,
}

impl Places {
    pub fn new(delta: &Delta, code: &mut Code<'_>) -> Self {
        let tree = &delta.tree;
        let present = Pair::from_fn(|side| frames_of(delta, side));
        let files = Pair::from_fn(|side| {
            match_files(
                code,
                tree,
                &present[side]
                    .iter()
                    .map(|id| tree.frame(*id))
                    .collect::<Vec<_>>(),
                side,
            )
        });
        load_neighbours(code);
        let by_frame = Pair::from_fn(|side| {
            let fileless = present[side]
                .iter()
                .map(|id| tree.frame(*id))
                .filter(|frame| frame.file.is_none());
            let finder = Finder::new(
                code,
                side,
                fileless.filter_map(|frame| Some(tree.text(frame.function?))),
            );
            let mut places = vec![None; tree.frames().len()];
            for id in &present[side] {
                places[id.index()] = finder.place(delta, tree.frame(*id), &files[side]);
            }
            places
        });

        let mut warnings = Vec::new();
        for side in Side::BOTH {
            let stale = files[side]
                .values()
                .filter(|found| !found.has_right_lines)
                .map(|found| &code.source(side, found.file).path)
                .min();
            warnings.extend(stale.map(|path| Warning::StaleSource {
                side,
                path: path.clone(),
            }));
        }
        let shows_functions = code.changes.files.iter().any(|file| file.new.is_whole);
        if shows_functions && by_frame.iter().flatten().all(Option::is_none) {
            warnings.push(Warning::UnrelatedSource);
        }
        Self { by_frame, warnings }
    }

    pub fn of(&self, side: Side, frame: FrameId) -> Option<Place> {
        self.by_frame[side][frame.index()]
    }
}

fn frames_of(delta: &Delta, side: Side) -> Vec<FrameId> {
    let tree = &delta.tree;
    let (mut is_used, mut has_frame) = (
        vec![false; tree.stacks().len()],
        vec![false; tree.frames().len()],
    );
    for stack in tree.stacks().rev() {
        if is_used[stack.index()] || delta.own(stack)[side] != 0.0 {
            has_frame[tree.leaf(stack).index()] = true;
            tree.parent(stack)
                .iter()
                .for_each(|parent| is_used[parent.index()] = true);
        }
    }
    tree.frames()
        .map(|(id, _)| id)
        .filter(|id| has_frame[id.index()])
        .collect()
}

/// Chains of names run through files that neither changed nor ran, and frames without a file
/// need definitions to match. Those are most likely beside the files that are already here.
fn load_neighbours(code: &mut Code<'_>) {
    let folders: FxHashSet<_> = (0..code.file_count())
        .map(|file| folder(&code.source(Side::After, file).path).to_owned())
        .collect();
    let mut paths = code.paths();
    paths.retain(|path| {
        Source::has_grammar(path)
            && code.find(Side::After, path).is_none()
            && folders.contains(folder(path))
    });
    code.load(paths.into_iter().take(MOST_NEIGHBOURS));
}

fn folder(path: &str) -> &str {
    path.rsplit_once('/').map_or("", |(folder, _)| folder)
}

struct Finder<'a> {
    code: &'a Code<'a>,
    side: Side,
    functions: FxHashMap<&'a str, Vec<DefinitionRef>>,
    /// How many of the functions that ran each folder defines, which tells namesakes apart.
    popularity: FxHashMap<&'a str, usize>,
}

impl<'a> Finder<'a> {
    /// `fileless` are the names of the frames that have no file.
    fn new<'n>(code: &'a Code<'a>, side: Side, fileless: impl Iterator<Item = &'n str>) -> Self {
        let mut functions: FxHashMap<_, Vec<_>> = FxHashMap::default();
        for (at, definition) in code
            .definitions(side)
            .filter(|(_, it)| it.kind == DefinitionKind::Function && !it.is_test)
        {
            functions
                .entry(definition.short_name())
                .or_default()
                .push(at);
        }
        let mut popularity = FxHashMap::default();
        for name in fileless
            .filter_map(|name| names::segments(name).pop())
            .collect::<FxHashSet<_>>()
        {
            let homes = functions
                .get(name)
                .into_iter()
                .flatten()
                .map(|at| folder(&code.source(side, at.file).path));
            homes
                .collect::<FxHashSet<_>>()
                .into_iter()
                .for_each(|home| *popularity.entry(home).or_default() += 1);
        }
        Self {
            code,
            side,
            functions,
            popularity,
        }
    }

    fn place(
        &self,
        delta: &Delta,
        frame: &Frame,
        files: &FxHashMap<hotdiff_profile::TextId, Match>,
    ) -> Option<Place> {
        let function = frame.function?;
        let name = delta.tree.text(function);
        let Some(recorded) = frame.file else {
            let at = self
                .by_name(name, None, frame.line)
                .filter(|_| !is_toolchain(&delta.tree, frame))?;
            let is_whole = self.code.source(self.side, at.file).is_whole;
            let line = frame.line.filter(|line| {
                !is_whole || self.code.definition(self.side, at).lines.contains(line)
            });
            return Some(Place {
                file: at.file,
                line,
                subject: self.code.subject(self.side, at),
            });
        };
        let Match {
            file,
            has_right_lines,
        } = *files.get(&recorded)?;
        let source = self.code.source(self.side, file);
        let owner = frame
            .line
            .or(frame.start_line)
            .filter(|_| has_right_lines && source.is_whole)
            .and_then(|line| source.line(line)?.owner);
        let at = owner
            .map(|definition| DefinitionRef { file, definition })
            .or_else(|| self.by_name(name, Some(file), None));
        let subject = at.map_or(Subject::Named(function), |at| {
            self.code.subject(self.side, at)
        });
        Some(Place {
            file,
            line: frame.line.filter(|_| has_right_lines),
            subject,
        })
    }

    /// The function whose name fits best. Without a file, whatever qualifies the frame's name
    /// must be found in the definition's name or path.
    fn by_name(&self, name: &str, file: Option<usize>, line: Option<u32>) -> Option<DefinitionRef> {
        let mut segments = names::segments(name);
        // The JVM's names for a constructor and for a lambda in a method.
        if name.ends_with(".<init>") {
            segments.pop();
            segments.extend(segments.last().copied());
        }
        segments.retain(|segment| *segment != "lambda");
        let (last, qualifiers) = segments.split_last()?;
        let fit = |at: &DefinitionRef| {
            let (source, definition) = (
                self.code.source(self.side, at.file),
                self.code.definition(self.side, *at),
            );
            let is_known = |word: &&&str| {
                definition.segments.iter().any(|own| own == *word)
                    || source
                        .path
                        .split(['/', '.'])
                        .any(|part| part.replace('-', "_") == **word)
            };
            let known = qualifiers.iter().rev().take_while(is_known).count();
            let owner = definition.segments.iter().rev().nth(1);
            let fits = match (file, owner) {
                (Some(file), _) => at.file == file,
                // Every build script and example has a `main`.
                (None, _) if known == 0 && !source.is_program() => false,
                (None, Some(owner)) => {
                    qualifiers.is_empty() || qualifiers.contains(&owner.as_str())
                }
                // One unknown qualifier can be the crate's or the package's name.
                (None, None) => qualifiers.len() <= 1 || known > 0 || !source.is_whole,
            };
            fits.then_some((
                known,
                line.is_some_and(|line| definition.lines.contains(&line)),
                self.popularity.get(folder(&source.path)),
                std::cmp::Reverse(*at),
            ))
        };
        self.functions
            .get(last)?
            .iter()
            .filter_map(fit)
            .max()
            .map(|(.., at)| at.0)
    }
}
