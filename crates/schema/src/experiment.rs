//! What hotdiff built and ran, for the commands that do that themselves.

use std::path::PathBuf;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Commit, Pair, Resource, Timing, Totals, Unit};

/// Profiles that show less than this share of a growth in waiting or in memory have not seen its
/// cause. The share is set by hand.
const LEAST_SEEN: f64 = 1.0 / 3.0;

/// What was built and run.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Experiment {
    /// How each side was built and run.
    pub recipe: Recipe,
    /// The hashes of the commits. Uncommitted changes get one, in a repository in `kept_in`.
    pub built: Pair<String>,
    /// The folder in which the profiles and the binaries are kept.
    pub kept_in: PathBuf,
    /// Each side's recordings. There are none if no recorder was used.
    pub profiles: Pair<Vec<PathBuf>>,
    /// The runs that were measured without a recorder.
    pub timing: Timing,
    /// Whether the workload read from hotdiff's standard input.
    #[serde(default)]
    pub reads_standard_input: bool,
    /// Whether the sides read data files that differ, and gave different results.
    #[serde(default)]
    pub has_other_input: bool,
    /// How the two commits were found. Only `bisect` has this.
    pub bisection: Option<Bisection>,
}

/// How to build and run a revision. The commands run in a scratch copy of the repository.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Recipe {
    /// The shell command that builds it.
    pub build: Option<String>,
    /// The workload or the server, with its arguments.
    pub command: Vec<String>,
    /// For a server, a shell command that succeeds once it is up.
    pub ready: Option<String>,
    /// For a server, the shell command that drives it.
    pub load: Option<String>,
    /// The folder that the commands run in, from the repository's root.
    pub folder: PathBuf,
    /// The paths that git does not track and the build needs, from the repository's root.
    pub copy: Vec<PathBuf>,
}

/// The search for the first slow commit.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Bisection {
    /// The first commit that is known to be slow.
    pub first_slow: Commit,
    /// The commits just before it that could not be judged, and so may be the first.
    pub undecided: Vec<Commit>,
    /// How many commits there were to choose from.
    pub commits: usize,
}

impl Experiment {
    /// The folder of the scratch repository, inside the one that is kept.
    pub const REPOSITORY: &str = "git";

    /// Returns the path of the scratch repository that has the two commits which were built.
    pub fn repository(&self) -> PathBuf {
        self.kept_in.join(Self::REPOSITORY)
    }

    /// Tells whether the profiles, which have these totals, miss what the timed runs show. A
    /// profile of CPU time does when the program sleeps, or when it only needs more memory.
    pub fn is_blind(&self, profiles: &Totals) -> bool {
        let lead = self.timing.lead();
        let seen = match (profiles.unit, lead.unit) {
            (recorded, timed) if recorded == timed => profiles.after - profiles.before,
            (Unit::Bytes, _) | (_, Unit::Bytes) => 0.0,
            // Cycles or samples stand for CPU time.
            _ => profiles.change.unwrap_or(0.0) * self.timing.cpu().means().before,
        };
        let least = match self.timing.resource() {
            Resource::Waiting | Resource::Memory => LEAST_SEEN * lead.means().growth(),
            Resource::Cpu | Resource::Instructions => 0.0,
        };

        self.profiles.before.is_empty() || seen <= least
    }
}
