//! What the pipeline is asked to do.

use std::path::PathBuf;
use std::sync::Arc;

use hotdiff_delta::Normalization;
use hotdiff_profile::{Narrowing, TimeRange};
use hotdiff_rank::Parameters;
use hotdiff_results::Objective;
use hotdiff_schema::{Direction, Experiment, Pair, TreeSize, Trials};
use hotdiff_symbols::SymbolSearch;

const USUAL_SUSPECTS: usize = 5;

/// How profiles are read.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Reading {
    /// Where symbols come from.
    pub symbols: SymbolSearch,
    /// The metric, if not the first file's default.
    pub metric: Option<String>,
    /// Only samples in this range.
    pub time: Option<TimeRange>,
    /// Only these threads and stacks.
    pub narrowing: Narrowing,
    /// Beginnings of recorded source paths, each with what replaces it.
    pub source_map: Vec<(String, String)>,
    /// How much of their call tree the report keeps.
    pub tree: TreeSize,
    /// Whether they were recorded a moment ago, so that their binaries cannot be other builds.
    pub is_fresh: bool,
    /// Who is told how far the work has come.
    pub steps: Steps,
}

/// Is told, in a few words, of each step as it begins. The default tells no one.
#[derive(Clone, Default)]
pub struct Steps(Option<Arc<Listener>>);

type Listener = dyn Fn(&str) + Send + Sync;

/// Two sides to compare.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Comparison {
    /// Each file is one run. A folder stands for the profiles in it.
    pub runs: Pair<Vec<PathBuf>>,
    /// How they are read.
    pub reading: Reading,
    /// The growth that counts as a regression, where 0.05 is 5%.
    pub threshold: f64,
    /// What the sides have in common.
    pub mode: Normalization,
    /// Whether the user chose the mode. If not, the files are checked for signs of unequal work.
    pub is_mode_stated: bool,
    /// What was measured, in the user's words.
    pub workload: Option<String>,
    /// A function to show in detail.
    pub function: Option<String>,
}

/// The diff between two builds.
#[derive(Clone, Debug)]
pub struct Diff {
    /// The repository, or any folder with the source.
    pub folder: PathBuf,
    /// Where the diff comes from.
    pub source: DiffSource,
}

/// Where a diff comes from.
#[derive(Clone, Debug)]
pub enum DiffSource {
    /// From git.
    Revisions {
        /// The before side.
        base: String,
        /// The after side, if not the work tree.
        head: Option<String>,
    },
    /// From a patch file, or from standard input for `-`.
    Patch(PathBuf),
}

/// A comparison, and the diff to look for its cause in.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Triage {
    /// The profiles.
    pub comparison: Comparison,
    /// The diff.
    pub diff: Diff,
    /// The ranker.
    pub parameters: Parameters,
    /// The most suspects to list.
    pub most_suspects: usize,
    /// Whether to report the model's states, for fitting a head.
    pub keeps_states: bool,
    /// What reverts have shown so far.
    pub trials: Trials,
    /// The runs that the profiles belong to, if hotdiff made them.
    pub experiment: Option<Experiment>,
}

/// Two sides' results, and all that can explain them.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Reviewing {
    /// Its runs are results, traces and profiles, told apart by their content.
    pub comparison: Comparison,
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
    /// The ranker.
    pub parameters: Parameters,
    /// The most suspects to list.
    pub most_suspects: usize,
}

impl Reviewing {
    /// With the defaults of the command line.
    pub fn new(comparison: Comparison, parameters: Parameters) -> Self {
        Self {
            comparison,
            logs: Pair::default(),
            objectives: Vec::new(),
            directions: Vec::new(),
            diff: None,
            folder: ".".into(),
            parameters,
            most_suspects: USUAL_SUSPECTS,
        }
    }
}

impl Reading {
    /// Whether it leaves samples out or rewrites them.
    pub(crate) fn alters(&self) -> bool {
        let is_choice = |flag: &str| ["symbols", "metric"].contains(&flag);
        self.settings().iter().any(|(flag, _)| !is_choice(flag))
    }
}

impl Steps {
    /// `listener` may be called from any thread.
    pub fn new(listener: impl Fn(&str) + Send + Sync + 'static) -> Self {
        Self(Some(Arc::new(listener)))
    }

    pub(crate) fn begin(&self, step: &str) {
        self.0.iter().for_each(|listener| listener(step));
    }
}

impl std::fmt::Debug for Steps {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        out.debug_struct("Steps").finish_non_exhaustive()
    }
}

impl Comparison {
    /// With the defaults of the command line.
    pub fn new(runs: Pair<Vec<PathBuf>>) -> Self {
        Self {
            runs,
            reading: Reading::default(),
            threshold: 0.05,
            mode: Normalization::Total,
            is_mode_stated: false,
            workload: None,
            function: None,
        }
    }
}

impl Triage {
    /// With the defaults of the command line.
    pub fn new(comparison: Comparison, diff: Diff, parameters: Parameters) -> Self {
        Self {
            comparison,
            diff,
            parameters,
            most_suspects: USUAL_SUSPECTS,
            keeps_states: false,
            trials: Trials::new(),
            experiment: None,
        }
    }
}
