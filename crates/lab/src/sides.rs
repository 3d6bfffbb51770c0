//! Builds the two sides, and checks on their first runs that they really are two.

use std::collections::BTreeSet;
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use hotdiff_change::Source;
use hotdiff_schema::{Doubt, Pair, Side, Timed, Unit, amount};
use walkdir::WalkDir;

use crate::Error;
use crate::lab::{Lab, SLOTS};
use crate::observe::{Uses, observe, paths_in};
use crate::result::{self, Expected, digest};
use crate::workload::{self, Took};

/// A folder that an argument names is searched this far for files that a build wrote.
const MOST_SEARCHED_ENTRIES: usize = 2000;
/// The most files of the checkout that count as a workload's result.
const MOST_RESULT_FILES: usize = 100;
/// A first run is usually the slowest. One that is this many times faster than every later run,
/// by this many nanoseconds at least, was of another program.
const OTHER_PROGRAM: (f64, f64) = (1.5, 2e7);

/// What the first run of a side showed.
#[derive(Default)]
pub(crate) struct WarmUp {
    pub took: Took,
    /// Whether it was stopped at its time limit, which only `bisect` allows.
    pub was_stopped: bool,
    /// Whether it opened a file of its checkout, or may have.
    uses_checkout: bool,
    /// Whether it read a file that differs between the sides and is not code.
    reads_changed_data: bool,
    /// The files of the checkout that it wrote and then left alone, from the checkout's top.
    pub written: Vec<PathBuf>,
}

/// A file outside the checkout that the before side's build wrote and its workload uses.
struct Output {
    path: PathBuf,
    digest: Option<u64>,
}

impl Lab<'_> {
    /// Builds each side that is not built yet, and runs it once to warm the caches.
    pub fn build_sides(&mut self) -> Result<(), Error> {
        let mut outputs = Vec::new();
        for side in Side::BOTH {
            let commit = self.sides[side].clone();
            if self.bench.holds(SLOTS[side], &commit) {
                continue;
            }

            self.step(&format!("building the {} side", side.name()));
            let (started, build_began) = (Instant::now(), self.file_time()?);
            let advice =
                "it must succeed in a fresh checkout; --copy brings files that git does not track";
            let built = self.bench.build(SLOTS[side], &commit)?;
            built.map_err(|it| workload::failed("the build", advice)(it).on(side.name()))?;
            let (build_time, build_ended) = (started.elapsed(), self.file_time()?);

            let uses = self.warm_up(side)?;
            match side {
                Side::Before => outputs = self.outputs_elsewhere(&uses, build_began, build_ended),
                Side::After => check_unchanged(&outputs)?,
            }

            let [build, run] = [build_time.as_nanos() as f64, self.warm_ups[side].took.wall]
                .map(|nanoseconds| amount(nanoseconds, Unit::Nanoseconds));
            self.note(&format!(
                "The {} side builds in {build}, and runs in {run}.",
                side.name()
            ));
        }
        Ok(())
    }

    /// What suggests that the sides ran the same code, given each clock's timed runs.
    pub fn doubts_about_sides(&self, wall: &Timed, cpu: &Timed) -> Vec<Doubt> {
        let is_unused = self.warm_ups.iter().all(|it| !it.uses_checkout);

        let (factor, least) = OTHER_PROGRAM;
        let was_faster = |first: f64, clock: &Timed| {
            clock
                .runs
                .before
                .iter()
                .all(|later| *later > (factor * first).max(first + least))
        };
        let first = self.warm_ups.before.took;
        let is_shared = self.plan.recipe.build.is_some()
            && was_faster(first.wall, wall)
            && (was_faster(first.cpu, cpu) || first.cpu < first.wall / 2.0);

        let found = [
            (is_unused, Doubt::CheckoutUnused),
            (is_shared, Doubt::SharedBuild),
        ];
        let can_differ = self.sides.before != self.sides.after;
        found
            .into_iter()
            .filter(|(holds, _)| *holds && can_differ)
            .map(|(_, it)| it)
            .collect()
    }

    /// Whether the sides read data that differs, and so came to different results.
    pub fn has_other_input(&self) -> bool {
        self.warm_ups.iter().any(|it| it.reads_changed_data) && result::differ(&self.expected)
    }

    fn warm_up(&mut self, side: Side) -> Result<Uses, Error> {
        let changed = self.changed_paths()?;
        let (warm_up, mut uses) = self.observed_run(side, &changed)?;

        // An editor or an indexer may have opened the file, so it must happen twice.
        if self.work_tree_code(&uses, &changed).is_some() {
            (_, uses) = self.observed_run(side, &changed)?;
        }
        if let Some(path) = self.work_tree_code(&uses, &changed) {
            return Err(Error::UsesWorkTree(path));
        }

        self.warm_ups[side] = warm_up;
        self.expected[side] = Expected::default();
        Ok(uses)
    }

    fn observed_run(
        &mut self,
        side: Side,
        changed: &BTreeSet<PathBuf>,
    ) -> Result<(WarmUp, Uses), Error> {
        let (tree, imports) = (self.bench.tree(), self.session.work().join("imports"));
        let mut command = workload::command(&self.bench);
        command.env("HOTDIFF_IMPORTS", &imports);

        let folders = self.folders_to_watch(changed);
        let (run, mut uses) = observe(folders, || self.time_or_stop(SLOTS[side], command));
        let (took, output) = run?;

        let imported = fs::read(&imports).unwrap_or_default();
        _ = fs::remove_file(&imports);
        let words = self.plan.recipe.command.iter().map(String::as_bytes);
        uses.named.extend(
            imported
                .split(|byte| *byte == b'\n')
                .chain(words)
                .flat_map(paths_in),
        );

        let inside = |paths: &BTreeSet<PathBuf>| -> Vec<PathBuf> {
            paths
                .iter()
                .filter_map(|path| Some(path.strip_prefix(&tree).ok()?.into()))
                .collect()
        };
        let (opened, mut written) = (inside(&uses.opened), inside(&uses.written));
        let is_data = |path: &PathBuf| !Source::has_grammar(&path.to_string_lossy());
        let uses_checkout = !uses.saw_all || opened.iter().any(|path| !written.contains(path));
        written
            .retain(|path| tree.join(path).is_file() && !uses.executed.contains(&tree.join(path)));
        written.truncate(MOST_RESULT_FILES);

        let warm_up = WarmUp {
            took,
            was_stopped: output.is_none(),
            uses_checkout,
            reads_changed_data: opened
                .iter()
                .any(|path| changed.contains(path) && is_data(path)),
            written,
        };
        Ok((warm_up, uses))
    }

    fn changed_paths(&self) -> Result<BTreeSet<PathBuf>, Error> {
        let Pair { before, after } = &self.sides;
        let listing =
            self.bench
                .pool
                .git()
                .run(&["diff-tree", "-r", "-z", "--name-only", before, after])?;
        Ok(listing.split_terminator('\0').map(PathBuf::from).collect())
    }

    /// Those of the work tree that hold a changed file, and all of the checkout.
    fn folders_to_watch(&self, changed: &BTreeSet<PathBuf>) -> Vec<PathBuf> {
        let parents: BTreeSet<_> = changed.iter().filter_map(|path| path.parent()).collect();
        let own = parents
            .into_iter()
            .map(|folder| self.plan.repo.join(folder));
        let own = own.flat_map(|folder| [folder.join("__pycache__"), folder]);

        let entries = WalkDir::new(self.bench.tree()).into_iter();
        let entries =
            entries.filter_entry(|it| it.file_type().is_dir() && it.file_name() != ".git");
        let checkout = entries.flatten().map(walkdir::DirEntry::into_path);
        own.filter(|folder| folder.is_dir())
            .chain(checkout)
            .collect()
    }

    /// A file of the user's work tree that was used in place of the checkout's own version.
    fn work_tree_code(&self, uses: &Uses, changed: &BTreeSet<PathBuf>) -> Option<PathBuf> {
        let in_work_tree = |path: &Path| {
            let inside = path.strip_prefix(&self.plan.repo).ok()?;
            (!path.starts_with(&self.session.path)).then(|| source_of(inside))
        };
        let is_changed =
            |path: &&PathBuf| in_work_tree(path).is_some_and(|it| changed.contains(&it));
        let is_built = |path: &&PathBuf| {
            in_work_tree(path).is_some_and(|inside| {
                let is_copied = self
                    .plan
                    .recipe
                    .copy
                    .iter()
                    .any(|copy| inside.starts_with(copy));
                !is_copied && self.bench.tree().join(inside).is_file()
            })
        };
        let opened = uses.opened.iter().find(is_changed);
        opened
            .or_else(|| uses.executed.iter().find(is_built))
            .cloned()
    }

    /// A workload such as `cargo run` builds too, so code counts even if the workload wrote it.
    fn outputs_elsewhere(&self, uses: &Uses, began: Duration, ended: Duration) -> Vec<Output> {
        let is_elsewhere = |path: &&PathBuf| {
            let is_virtual = ["/proc", "/sys", "/dev"]
                .iter()
                .any(|top| path.starts_with(top));
            !is_virtual && !path.starts_with(&self.session.path)
        };
        let below = |path: &PathBuf| {
            let entries = WalkDir::new(path)
                .same_file_system(true)
                .into_iter()
                .flatten();
            entries
                .take(MOST_SEARCHED_ENTRIES)
                .map(walkdir::DirEntry::into_path)
        };
        // A folder as general as /tmp holds what other programs write.
        let is_particular = |path: &&PathBuf| path.is_file() || path.components().count() > 2;

        let named = uses
            .named
            .iter()
            .filter(is_elsewhere)
            .filter(is_particular)
            .flat_map(below);
        let named = named.filter(|path| is_elsewhere(&path));
        let named =
            named.filter(|path| changed_at(path).is_some_and(|at| began <= at && at < ended));
        let code = uses.executed.iter().filter(is_elsewhere).cloned();
        let code = code.filter(|path| changed_at(path).is_some_and(|at| began <= at));

        let paths: BTreeSet<_> = named.chain(code).collect();
        paths
            .into_iter()
            .map(|path| Output {
                digest: digest(&path),
                path,
            })
            .collect()
    }

    /// A time that is later than that of every file so far. The kernel stamps files by a coarse
    /// clock of its own.
    fn file_time(&self) -> Result<Duration, Error> {
        let marker = self.session.path.join("clock");
        let stamp = || {
            fs::write(&marker, ".").map_err(Error::io(&marker))?;
            let time = changed_at(&marker).unwrap_or(Duration::MAX);
            fs::remove_file(&marker)
                .map(|()| time)
                .map_err(Error::io(&marker))
        };
        let (first, started) = (stamp()?, Instant::now());
        loop {
            let now = stamp()?;
            if now > first || started.elapsed() > Duration::from_secs(2) {
                return Ok(now);
            }
            std::thread::sleep(Duration::from_millis(1));
        }
    }
}

fn check_unchanged(outputs: &[Output]) -> Result<(), Error> {
    let is_replaced = |it: &&Output| digest(&it.path).is_some_and(|now| Some(now) != it.digest);
    outputs
        .iter()
        .find(is_replaced)
        .map_or(Ok(()), |it| Err(Error::SharedOutput(it.path.clone())))
}

/// When a regular file last changed. Unlike its time of modification, no program can set that.
fn changed_at(path: &Path) -> Option<Duration> {
    let metadata = path.metadata().ok().filter(fs::Metadata::is_file)?;
    Some(Duration::new(
        metadata.ctime().try_into().ok()?,
        metadata.ctime_nsec().try_into().ok()?,
    ))
}

/// Python opens `a/__pycache__/b.cpython-311.pyc` in place of `a/b.py`.
fn source_of(path: &Path) -> PathBuf {
    let cache = path
        .parent()
        .filter(|folder| folder.ends_with("__pycache__"));
    match cache.zip(path.file_prefix()) {
        Some((cache, module)) => cache.with_file_name(module).with_extension("py"),
        None => path.to_owned(),
    }
}
