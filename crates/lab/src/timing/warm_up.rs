//! Builds the two sides, and watches the first run of each to see which files it uses.
//!
//! The sides are the two commits that are compared, `before` and `after`. Each is built in a
//! checkout of its own, apart from the work tree in which the user edits. The files show whether a
//! side really runs its own code, and which of them belong to the result of the user's command.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use hotdiff_change::Source;
use hotdiff_schema::{Note, Side, Step};
use walkdir::WalkDir;

use super::result::{self, Expected};
use super::{TimedRun, same_code};
use crate::checkouts::Slot;
use crate::lab::Lab;
use crate::process::{Ending, FileUse, Usage, absolute_paths_in, observe};
use crate::{Error, workload};

/// Each file that counts as a workload's result is hashed after every run, so this many will do.
const MOST_RESULT_FILES: usize = 100;

/// What the first run of a side showed.
#[derive(Default)]
pub(crate) struct WarmUp {
    pub usage: Usage,
    /// How long the build before it took.
    pub build: Duration,
    /// The files that it was seen to use.
    pub used: FileUse,
    /// Whether it was stopped at its time limit, which only `bisect` allows.
    pub was_stopped: bool,
    /// Whether it opened a file of its checkout, or may have.
    pub(super) uses_checkout: bool,
    /// Whether the diff changes source code, and it opened no file of that language or of the diff.
    misses_source: bool,
    /// Whether it read a file that differs between the sides and is not code.
    reads_changed_data: bool,
    /// The files of the checkout that it wrote and left there, from the checkout's top.
    pub(super) written: Vec<PathBuf>,
}

impl Lab<'_> {
    /// Builds each side that is not built yet, and runs it once to warm the caches. It fails if
    /// that run shows that both sides would run the same code: either it uses the user's work tree,
    /// or the after side's build has replaced a file that the before side uses.
    ///
    /// A recipe without a build gets the plan's proposed one if the workload fails, or if it
    /// succeeds without the changed source, as a script does that ignores a missing program.
    pub fn build_sides(&mut self) -> Result<(), Error> {
        let outcome = self.build_sides_by_recipe();
        let needs_build = match &outcome {
            Ok(()) => self.allowance.is_none() && self.is_source_unused(),
            Err(Error::Failed { failure, .. }) => {
                !matches!(failure.ending, Ending::TimedOut(_) | Ending::Interrupted)
            }
            Err(_) => false,
        };
        let has_none = self.checkouts.recipe.build.is_none();
        let Some(build) = self
            .plan
            .proposed_build
            .as_ref()
            .filter(|_| has_none && needs_build)
        else {
            return outcome;
        };

        self.note(Note::UsingBuild(build));
        self.checkouts.use_build(build);
        self.build_sides_by_recipe()
    }

    /// Does the work of [`Self::build_sides`], with the recipe as it is.
    fn build_sides_by_recipe(&mut self) -> Result<(), Error> {
        let mut outputs = Vec::new();
        for side in Side::BOTH {
            let commit = self.sides[side].clone();
            if self.checkouts.has_built(Slot::Side(side), &commit) {
                continue;
            }

            self.step(Step::Building(side));
            let started = Instant::now();
            // The files that the build writes are recognised by times between these two readings.
            let began = same_code::file_clock(&self.session.path)?;
            self.checkouts
                .build(Slot::Side(side), &commit, self.time_left())?;
            let build = started.elapsed();
            self.longest_build = self.longest_build.max(build);
            let ended = same_code::file_clock(&self.session.path)?;

            let used = self.warm_up(side)?;
            match side {
                Side::Before => {
                    outputs = same_code::outputs_elsewhere(&used, began..ended, &self.session.path);
                }
                Side::After => same_code::check_unchanged(&outputs)?,
            }
            self.warm_ups[side].build = build;
            self.note(Note::SideBuilt {
                side,
                build: self.checkouts.recipe.build.is_some().then_some(build),
                run: self.warm_ups[side].usage.wall,
            });
        }
        Ok(())
    }

    /// Tells whether the diff changes source code that cannot have reached the workload: there is
    /// no build, and neither side opened a file of its language, or any other that changed.
    pub(super) fn is_source_unused(&self) -> bool {
        self.checkouts.recipe.build.is_none()
            && self.warm_ups.iter().all(|warm_up| warm_up.misses_source)
    }

    /// Tells whether the sides read data that differs, and so came to different results. Code can
    /// then be slower only because it has more to do.
    pub fn has_other_input(&self) -> bool {
        self.warm_ups
            .iter()
            .any(|warm_up| warm_up.reads_changed_data)
            && result::differ(&self.expected)
    }

    /// Runs a freshly built side, keeps what that showed, and returns the files that it used. It
    /// refuses a side that uses code of the user's own work tree, since that is the same for both.
    fn warm_up(&mut self, side: Side) -> Result<FileUse, Error> {
        let changed = self.changed_paths()?;
        let changed: BTreeSet<_> = changed.into_iter().map(PathBuf::from).collect();

        let (run, mut used) = self.observed_run(side, &changed)?;
        let warm_up = WarmUp::new(run, &used, &self.checkouts.current(), &changed);

        // An editor or an indexer may have opened the file, so it must happen twice.
        if self.work_tree_code(&used, &changed).is_some() {
            (_, used) = self.observed_run(side, &changed)?;
        }
        if let Some(path) = self.work_tree_code(&used, &changed) {
            return Err(Error::UsesWorkTree(path));
        }

        self.warm_ups[side] = warm_up;
        // What the side used and printed before was that of another commit.
        self.runs[side].clear();
        self.instructions[side].clear();
        self.expected[side] = Expected::default();
        Ok(used)
    }

    /// Runs a side once, and finds the files that it uses. `changed` are the paths that differ
    /// between the sides. The absolute paths in the command's own words count too, since a short
    /// process can end before it is seen.
    fn observed_run(
        &mut self,
        side: Side,
        changed: &BTreeSet<PathBuf>,
    ) -> Result<(TimedRun, FileUse), Error> {
        // Python closes its modules too quickly to be seen, so its hook lists them in this file.
        let imports = self.session.work().join("imports");
        let mut command = workload::command(&self.checkouts);
        command.env("HOTDIFF_IMPORTS", &imports);

        let folders = self.folders_to_watch(changed);
        let (run, mut used) = observe(folders, || self.run_in(Slot::Side(side), command));

        let imported = fs::read(&imports).unwrap_or_default();
        _ = fs::remove_file(&imports);
        let arguments = self.checkouts.recipe.command.iter().map(String::as_bytes);
        let words = imported.split(|byte| *byte == b'\n').chain(arguments);
        used.named.extend(words.flat_map(absolute_paths_in));
        Ok((run?, used))
    }

    /// Lists the folders of the work tree that hold a changed file, and then every folder of the
    /// checkout. The first show a run that strays into the user's files, and the others what it
    /// reads and writes. The first matter more, and the kernel may refuse the last watches.
    fn folders_to_watch(&self, changed: &BTreeSet<PathBuf>) -> Vec<PathBuf> {
        let parents: BTreeSet<_> = changed.iter().filter_map(|path| path.parent()).collect();
        let in_work_tree = parents
            .into_iter()
            .map(|parent| self.plan.repo.join(parent))
            // Python opens a compiled copy there in place of the source.
            .flat_map(|folder| [folder.join("__pycache__"), folder])
            .filter(|folder| folder.is_dir());

        let in_checkout = WalkDir::new(self.checkouts.current())
            .into_iter()
            .filter_entry(|entry| entry.file_type().is_dir() && entry.file_name() != ".git")
            .flatten()
            .map(walkdir::DirEntry::into_path);
        in_work_tree.chain(in_checkout).collect()
    }
}

impl WarmUp {
    /// Sums a first run up. `checkout` is the top of its checkout, and `changed` are the paths
    /// from there that differ between the sides.
    fn new(run: TimedRun, used: &FileUse, checkout: &Path, changed: &BTreeSet<PathBuf>) -> Self {
        let inside = |path: &PathBuf| Some(path.strip_prefix(checkout).ok()?.to_owned());

        // Opening a file in order to write it does not show that the checkout's code ran. If some
        // opens were missed, the run gets the benefit of the doubt.
        let uses_checkout = !used.saw_all
            || used
                .opened
                .difference(&used.written)
                .any(|path| inside(path).is_some());
        // A file counts as data unless it is in a language that hotdiff parses.
        let reads_changed_data = (used.opened.iter().filter_map(inside))
            .any(|path| changed.contains(&path) && !Source::has_grammar(&path.to_string_lossy()));

        let opened: Vec<_> = used.opened.iter().filter_map(inside).collect();
        let sources = changed
            .iter()
            .filter(|path| Source::has_grammar(&path.to_string_lossy()));
        let languages: BTreeSet<_> = sources.map(|path| path.extension()).collect();
        let is_of_diff =
            |path: &PathBuf| changed.contains(path) || languages.contains(&path.extension());
        let misses_source = used.saw_all && !languages.is_empty() && !opened.iter().any(is_of_diff);

        // A program that the workload builds and then runs is no result of it.
        let results = used
            .written
            .difference(&used.executed)
            .filter(|path| path.is_file());
        Self {
            usage: run.usage,
            build: Duration::ZERO,
            used: used.clone(),
            was_stopped: run.output.is_none(),
            uses_checkout,
            misses_source,
            reads_changed_data,
            written: results.filter_map(inside).take(MOST_RESULT_FILES).collect(),
        }
    }
}
