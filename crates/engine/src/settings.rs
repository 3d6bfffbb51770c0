//! What the pipeline is asked to do.

use std::path::PathBuf;
use std::sync::Arc;

use hotdiff_delta::Normalization;
use hotdiff_profile::{Narrowing, TimeRange};
use hotdiff_rank::Parameters;
use hotdiff_results::Objective;
use hotdiff_schema::{Direction, Pair, Step, TreeSize};
use hotdiff_symbols::SymbolSearch;

/// This is the default of `--threshold`.
pub const USUAL_THRESHOLD: f64 = 0.05;
/// This is the default of `--suspects`.
const USUAL_SUSPECTS: usize = 5;

/// How profiles are read.
#[derive(Clone, Debug, Default)]
pub struct ReadSettings {
    /// Where symbols come from.
    pub symbols: SymbolSearch,
    /// The metric to compare, if not the first file's default.
    pub metric: Option<String>,
    /// If this is set, only the samples in this range of time count.
    pub time: Option<TimeRange>,
    /// The threads and stacks that count.
    pub narrowing: Narrowing,
    /// Beginnings of recorded source paths, each with what replaces it.
    pub source_map: Vec<(String, String)>,
    /// How much of their call tree the report keeps.
    pub tree: TreeSize,
    /// Whether to leave their SHA-256 empty, for a result that will not show it. Hashing a large
    /// file can take longer than all the rest.
    pub skips_hashes: bool,
    /// Whether they were recorded a moment ago, so that their binaries cannot be other builds.
    pub is_fresh: bool,
    /// Who is told how far the work has come.
    pub steps: Steps,
}

/// Two sides to compare.
#[derive(Clone, Debug)]
pub struct CompareSettings {
    /// Each file is one run. A folder stands for the profiles in it.
    pub runs: Pair<Vec<PathBuf>>,
    /// How they are read.
    pub reading: ReadSettings,
    /// The growth that counts as a regression, where 0.05 is 5%.
    pub threshold: f64,
    /// What the user says that the sides have in common. If this is `None`, they are taken to have
    /// done the same work, and the files are checked for signs that they did not.
    pub normalization: Option<Normalization>,
    /// What was measured, in the user's words.
    pub workload: Option<String>,
    /// A function to show in detail.
    pub function: Option<String>,
}

/// The diff between two builds.
#[derive(Clone, Debug)]
pub struct Diff {
    /// The user's repository, or any folder with the source.
    pub folder: PathBuf,
    /// Where the diff comes from.
    pub source: DiffSource,
}

/// Where a diff comes from.
#[derive(Clone, Debug)]
pub enum DiffSource {
    /// It is between two revisions of the user's repository.
    Revisions {
        /// The before side.
        base: String,
        /// The after side, or `None` for the work tree.
        head: Option<String>,
    },
    /// It is between two commits of a scratch repository, where the after side may be a snapshot
    /// of uncommitted changes. A report still speaks of the user's repository.
    Scratch {
        /// The scratch repository.
        repository: PathBuf,
        /// The hashes of the two commits.
        commits: Pair<String>,
    },
    /// It is in this patch file, or on standard input for `-`.
    Patch(PathBuf),
}

/// How a diff's changes are ranked.
#[derive(Clone, Debug)]
pub struct RankSettings {
    /// The ranker's weights and thresholds.
    pub parameters: Parameters,
    /// The most suspects to list.
    pub most_suspects: usize,
}

/// Two sides' results, and all that can explain them.
#[derive(Clone, Debug)]
pub struct ReviewSettings {
    /// Its runs are results, traces and profiles, which are told apart by their content.
    pub comparison: CompareSettings,
    /// Each side's logs.
    pub logs: Pair<Vec<PathBuf>>,
    /// What the after side must meet.
    pub objectives: Vec<Objective>,
    /// Which way is better for the metrics that have a text in their title.
    pub directions: Vec<(String, Direction)>,
    /// The diff, if there is one.
    pub diff: Option<Diff>,
    /// Where the source is looked for without a diff.
    pub folder: PathBuf,
    /// How the diff's changes are ranked.
    pub ranking: RankSettings,
}

/// A listener that is told of each step as it begins. The default tells no one.
#[derive(Clone, Default)]
pub struct Steps(Option<Arc<Listener>>);

type Listener = dyn Fn(Step<'_>) + Send + Sync;

impl ReadSettings {
    /// Tells whether these settings leave samples out or rewrite them, so that the profile which
    /// they give is not what the file holds.
    pub(crate) fn alters(&self) -> bool {
        self.flags()
            .iter()
            .any(|(flag, _)| !["symbols", "metric"].contains(flag))
    }
}

impl CompareSettings {
    /// Compares these runs with the defaults of the command line.
    pub fn new(runs: Pair<Vec<PathBuf>>) -> Self {
        Self {
            runs,
            reading: ReadSettings::default(),
            threshold: USUAL_THRESHOLD,
            normalization: None,
            workload: None,
            function: None,
        }
    }
}

impl RankSettings {
    /// Ranks by these parameters, with the defaults of the command line.
    pub fn new(parameters: Parameters) -> Self {
        Self {
            parameters,
            most_suspects: USUAL_SUSPECTS,
        }
    }
}

impl Steps {
    /// Wraps a listener, which may be called from any thread.
    pub fn new(listener: impl Fn(Step<'_>) + Send + Sync + 'static) -> Self {
        Self(Some(Arc::new(listener)))
    }

    pub(crate) fn begin(&self, step: Step<'_>) {
        if let Some(listener) = &self.0 {
            listener(step);
        }
    }
}

impl std::fmt::Debug for Steps {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        out.debug_struct("Steps").finish_non_exhaustive()
    }
}
