//! The part of the report that comes from building and running. Like the rest, it is also its JSON.

use std::path::PathBuf;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Commit, Pair, Timing};

/// How to build and run a revision. The commands run in a scratch copy of the repository.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Recipe {
    /// A shell command.
    pub build: Option<String>,
    /// The workload or the server, with its arguments.
    pub command: Vec<String>,
    /// For a server: a shell command that succeeds once it is up.
    pub ready: Option<String>,
    /// For a server: the shell command that drives it.
    pub load: Option<String>,
    /// Where they run, from the repository's root.
    pub folder: PathBuf,
    /// What git does not track and the build needs, from the repository's root.
    pub copy: Vec<PathBuf>,
}

/// What was built and run.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Experiment {
    /// How.
    pub recipe: Recipe,
    /// The hashes of the commits. Uncommitted changes get one, in a repository in `kept_in`.
    pub built: Pair<String>,
    /// Where its profiles and binaries are kept.
    pub kept_in: PathBuf,
    /// The recordings. There are none if no recorder was used.
    pub profiles: Pair<Vec<PathBuf>>,
    /// The runs that were timed without a recorder.
    pub timing: Timing,
    /// Whether the workload read from hotdiff's standard input.
    #[serde(default)]
    pub reads_standard_input: bool,
    /// Whether the sides read data files that differ, and gave different results.
    #[serde(default)]
    pub has_other_input: bool,
    /// Only `bisect` has this.
    pub bisection: Option<Bisection>,
}

/// The search for the first slow commit.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Bisection {
    /// The first that is known to be slow.
    pub first_slow: Commit,
    /// Commits just before it that could not be judged, and so may be the first.
    pub undecided: Vec<Commit>,
    /// How many commits there were to choose from.
    pub commits: usize,
}

impl Experiment {
    /// With no bisection.
    pub fn new(
        recipe: Recipe,
        built: Pair<String>,
        kept_in: PathBuf,
        profiles: Pair<Vec<PathBuf>>,
        timing: Timing,
    ) -> Self {
        Self {
            recipe,
            built,
            kept_in,
            profiles,
            timing,
            reads_standard_input: false,
            has_other_input: false,
            bisection: None,
        }
    }
}

impl Bisection {
    /// From its fields.
    pub fn new(first_slow: Commit, undecided: Vec<Commit>, commits: usize) -> Self {
        Self {
            first_slow,
            undecided,
            commits,
        }
    }
}
