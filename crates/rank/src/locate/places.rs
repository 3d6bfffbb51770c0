//! Finds each frame's place in the source, on each side, and warns if the two do not fit.

use hotdiff_change::{DefinitionRef, Source};
use hotdiff_delta::{Delta, is_toolchain};
use hotdiff_profile::{CallTree, Frame, FrameId, TextId};
use hotdiff_schema::{Pair, Side, Warning};
use rustc_hash::{FxHashMap, FxHashSet};

use super::files::{FileMatch, match_files};
use super::function_names::FunctionIndex;
use super::paths::folder;
use super::{Code, Subject};

/// How many files are parsed beyond those that the diff or the profiles name. It bounds the time
/// in a large repository, and is set by hand.
const MOST_NEIGHBOURS: usize = 200;

/// Where a frame is in the repository.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Place {
    /// The file's number in [`Code`].
    pub file: usize,
    /// This is `None` if the frame has no line, or one that does not fit this source.
    pub line: Option<u32>,
    pub subject: Subject,
}

/// The place of every frame that is in the repository.
pub(crate) struct Places {
    by_frame: Pair<Vec<Option<Place>>>,
    /// The signs that the profiles are not of this source.
    pub warnings: Vec<Warning>,
}

impl Places {
    /// Places the frames of both sides, and loads into `code` the files that this needs. It warns
    /// of a side whose line numbers do not fit a file, and if no frame at all is in the source.
    pub fn new(delta: &Delta, code: &mut Code<'_>) -> Self {
        let tree = &delta.tree;
        let sampled = Pair::from_fn(|side| sampled_frames(delta, side));
        let files = Pair::from_fn(|side| {
            let frames: Vec<_> = sampled[side].iter().map(|id| tree.frame(*id)).collect();
            match_files(code, tree, &frames, side)
        });
        load_neighbours(code);

        let by_frame =
            Pair::from_fn(|side| place_frames(code, tree, side, &sampled[side], &files[side]));

        let mut warnings = Vec::new();
        for side in Side::BOTH {
            // One file is named for each side, the first by path, so that the warning is the same
            // in every run.
            let stale = files[side].values().filter(|found| !found.has_right_lines);
            if let Some(path) = stale.map(|found| &code.source(side, found.file).path).min() {
                warnings.push(Warning::StaleSource {
                    side,
                    path: path.clone(),
                });
            }
        }
        // A bare patch shows too few functions to expect that any of them ran.
        let has_whole_files = code.changes.files.iter().any(|file| file.new.is_whole);
        if has_whole_files && by_frame.iter().flatten().all(Option::is_none) {
            warnings.push(Warning::UnrelatedSource);
        }
        Self { by_frame, warnings }
    }

    /// Returns where a frame is in this side's source, or `None` if it is in other code.
    pub fn of(&self, side: Side, frame: FrameId) -> Option<Place> {
        self.by_frame[side][frame.index()]
    }
}

/// Returns the frames that are on the stack of any sample of this side.
fn sampled_frames(delta: &Delta, side: Side) -> Vec<FrameId> {
    let tree = &delta.tree;
    let mut has_sampled_child = vec![false; tree.stacks().len()];
    let mut is_sampled = vec![false; tree.frames().len()];

    // A stack comes after its parent, so going backwards visits the children first.
    for stack in tree.stacks().rev() {
        if has_sampled_child[stack.index()] || delta.own(stack)[side] != 0.0 {
            is_sampled[tree.leaf(stack).index()] = true;
            if let Some(parent) = tree.parent(stack) {
                has_sampled_child[parent.index()] = true;
            }
        }
    }
    tree.frames()
        .map(|(id, _)| id)
        .filter(|id| is_sampled[id.index()])
        .collect()
}

/// Loads the files beside those that are loaded. Chains of names run through files that neither
/// changed nor ran, and frames without a file need definitions to match. Both are most likely
/// there.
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

/// Places the `sampled` frames of one side. The result has an entry for every frame of the tree. A
/// frame with a path is placed only if `files` matched that path to the repository. One without is
/// placed by its function's name.
fn place_frames(
    code: &Code<'_>,
    tree: &CallTree,
    side: Side,
    sampled: &[FrameId],
    files: &FxHashMap<TextId, FileMatch>,
) -> Vec<Option<Place>> {
    let names_without_file = sampled
        .iter()
        .map(|id| tree.frame(*id))
        .filter(|frame| frame.file.is_none())
        .filter_map(|frame| Some(tree.text(frame.function?)));
    let functions = FunctionIndex::new(code, side, names_without_file);
    let placer = Placer {
        code,
        tree,
        side,
        functions,
    };

    let mut places = vec![None; tree.frames().len()];
    for id in sampled {
        let frame = tree.frame(*id);
        places[id.index()] = match frame.file {
            Some(path) => files
                .get(&path)
                .and_then(|found| placer.in_file(frame, *found)),
            None => placer.by_name(frame),
        };
    }
    places
}

/// What is needed to place the frames of one side.
struct Placer<'a> {
    code: &'a Code<'a>,
    tree: &'a CallTree,
    side: Side,
    functions: FunctionIndex<'a>,
}

impl Placer<'_> {
    /// Places a frame whose file is known. It is in the definition that holds its line, or else in
    /// the one that has its name, or else in a function that is known by that name alone. The line
    /// is used only if the profile is of this version of the file, and finds the definition only if
    /// the whole file is known. A frame without a name has no place.
    fn in_file(&self, frame: &Frame, found: FileMatch) -> Option<Place> {
        let FileMatch {
            file,
            has_right_lines,
        } = found;
        let function = frame.function?;
        let source = self.code.source(self.side, file);

        let by_line = frame
            .line
            .or(frame.start_line)
            .filter(|_| has_right_lines && source.is_whole)
            .and_then(|line| source.line(line)?.owner)
            .map(|definition| DefinitionRef { file, definition });
        let definition = by_line.or_else(|| {
            self.functions
                .find(self.tree.text(function), Some(file), None)
        });

        Some(Place {
            file,
            line: frame.line.filter(|_| has_right_lines),
            subject: match definition {
                Some(definition) => self.code.subject(self.side, definition),
                None => Subject::Named(function),
            },
        })
    }

    /// Places a frame that has no file by its function's name. Its line is kept unless the source
    /// shows that it is outside that function.
    fn by_name(&self, frame: &Frame) -> Option<Place> {
        let at = self
            .functions
            .find(self.tree.text(frame.function?), None, frame.line)?;
        // A function of the standard library or the kernel may share its name with one of ours.
        if is_toolchain(self.tree, frame) {
            return None;
        }

        // A patch's hunks do not show where a function ends, so they cannot refute a line.
        let is_whole = self.code.source(self.side, at.file).is_whole;
        let lines = &self.code.definition(self.side, at).lines;
        Some(Place {
            file: at.file,
            line: frame.line.filter(|line| !is_whole || lines.contains(line)),
            subject: self.code.subject(self.side, at),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fixture::Fixture;

    const SOURCE: &str = "class Cart:\n def total():\n  a()\nclass Bill:\n def total():\n  b()\n\
                          def parse():\n c()\n";

    /// Places one frame in `SOURCE`, and returns `definition:line` and the warnings.
    fn place(frame: &str) -> (Option<String>, Vec<Warning>) {
        let stacks = format!("{frame} 100");
        let fixture = Fixture::of_files(&[["src/app.py", SOURCE, SOURCE]], &stacks, &stacks);
        let mut code = Code::new(&fixture.changes, &fixture);
        let places = Places::new(&fixture.delta, &mut code);

        let mut frames = fixture.delta.tree.frames();
        let place = frames
            .find_map(|(id, _)| places.of(Side::After, id))
            .map(|place| {
                let Subject::Defined(side, at) = place.subject else {
                    panic!("{place:?}")
                };
                format!(
                    "{}:{}",
                    code.definition(side, at).name,
                    place.line.unwrap_or(0)
                )
            });
        (place, places.warnings)
    }

    #[test]
    fn a_path_matches_by_its_end_and_the_line_picks_the_function() {
        let expected = (Some("Bill.total:6".to_owned()), vec![]);
        assert_eq!(place("total (/build/x/src/app.py:6)"), expected);
    }

    #[test]
    fn a_file_of_the_same_name_with_other_functions_is_not_ours() {
        let expected = (None, vec![Warning::UnrelatedSource]);
        assert_eq!(place("render (/other/src/app.py:6)"), expected);
    }

    #[test]
    fn lines_of_another_version_are_dropped_with_a_warning() {
        let stale = Side::BOTH.map(|side| Warning::StaleSource {
            side,
            path: "src/app.py".into(),
        });
        assert_eq!(
            place("parse (src/app.py:3)"),
            (Some("parse:0".to_owned()), stale.to_vec())
        );
    }

    #[test]
    fn one_name_does_not_prove_that_an_installed_package_is_ours() {
        assert_eq!(place("parse (/env/site-packages/src/app.py:3)").0, None);
    }

    #[test]
    fn without_a_file_the_qualifiers_pick_the_function() {
        assert_eq!(place("Bill.total").0.unwrap(), "Bill.total:0");
        assert_eq!(place("Order.total").0, None);
    }
}
