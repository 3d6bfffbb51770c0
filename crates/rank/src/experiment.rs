//! The part of the report that comes from building and running. Like the rest, it is also its JSON.

use std::path::PathBuf;

use hotdiff_change::{Change, ChangeSet};
use hotdiff_delta::{Doubt, Pair, Timed, Verdict};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Location;

/// How to build and run a revision. The commands run in a scratch copy of the repository.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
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
#[non_exhaustive]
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

/// Both clocks.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Timing {
    /// What the two clocks and the doubts amount to.
    pub verdict: Verdict,
    /// What suggests that the sides ran the same code.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub doubts: Vec<Doubt>,
    /// From start to end. For a server, that of the load.
    pub wall: Timed,
    /// Of the command and all that it started. For a server, that of the server.
    pub cpu: Timed,
}

/// The search for the first slow commit.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Bisection {
    /// The first that is known to be slow.
    pub first_slow: Commit,
    /// Commits just before it that could not be judged, and so may be the first.
    pub undecided: Vec<Commit>,
    /// How many commits there were to choose from.
    pub commits: usize,
}

/// A commit.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Commit {
    /// In full.
    pub hash: String,
    /// Its author's name.
    pub author: String,
    /// The first line of its message.
    pub subject: String,
}

/// The revisions that a report's suspects are changes of.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Origin {
    /// The repository.
    pub repo: PathBuf,
    /// The hash of the before side.
    pub base: String,
    /// The hash of the after side, or `None` for the work tree.
    pub head: Option<String>,
}

/// How the reverts ended.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Verification {
    /// How many builds there were beyond the two sides.
    pub builds: usize,
    /// What they showed, in a sentence or two.
    pub conclusion: String,
    /// The smallest set that recovers the regression, if no one change could be shown to.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub narrowed: Option<Narrowed>,
}

/// Changes whose revert together recovers the regression. That says nothing of any one of them.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Narrowed {
    /// All of them, in the order of the diff.
    pub changes: Vec<Member>,
    /// The commit that made them, if one commit made them all.
    pub commit: Option<Commit>,
    /// The share of the regression that went with them.
    pub recovered: f64,
    /// Its 95% interval.
    pub interval: [f64; 2],
}

/// One change of a narrowed set.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Member {
    /// As a suspect's.
    pub id: String,
    /// Its first part.
    #[serde(flatten)]
    pub place: Location,
}

/// What reverting one change showed.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Verified {
    /// In a word.
    pub outcome: Outcome,
    /// The share of the regression that went with it. `None` if that could not be measured.
    pub recovered: Option<f64>,
    /// Its 95% interval, if it was measured here.
    pub interval: Option<[f64; 2]>,
    /// The ids of the changes that had to be reverted with it.
    pub with: Vec<String>,
}

/// What a revert says about a suspect.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Outcome {
    /// It accounts for most of the regression, and the workload's result is the same without it.
    Confirmed,
    /// It can be reverted only together with other changes, and that recovers most of the
    /// regression. Any of them may be the cause.
    Narrowed,
    /// It accounts for some.
    Partial,
    /// It accounts for next to none.
    RuledOut,
    /// The runs varied too much to tell.
    Inconclusive,
    /// Without it the program does not build, or the workload fails or hangs.
    DoesNotBuild,
    /// Without it the workload gives another result, so its time proves nothing.
    ChangesResult,
}

/// The results of reverts, by the id of the change, in the order in which they were tried.
pub type Trials = Vec<(String, Verified)>;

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

impl Verification {
    /// From its fields.
    pub fn new(builds: usize, conclusion: String) -> Self {
        Self {
            builds,
            conclusion,
            narrowed: None,
        }
    }
}

impl Timing {
    /// Whether what grew is time off the processor. On a busy machine, work takes some of that too.
    pub fn is_waiting(&self) -> bool {
        self.wall.verdict == Some(Verdict::Regression)
            && self.cpu.means().growth() < 0.25 * self.wall.means().growth()
    }

    /// The clock that shows the regression best, and its name.
    pub fn telling(&self) -> (&'static str, &Timed) {
        if self.is_waiting() {
            ("wall time", &self.wall)
        } else {
            ("CPU time", &self.cpu)
        }
    }
}

impl Verified {
    /// A revert that recovers this much has closed the gap.
    pub const MOST: f64 = 0.75;
    /// One that recovers less has next to nothing to do with it.
    pub const LITTLE: f64 = 0.2;
    /// An interval must lie above this to confirm a suspect, and below it to rule one out.
    pub const HALF: f64 = 0.5;

    /// With no figures.
    pub fn unmeasured(outcome: Outcome) -> Self {
        Self {
            outcome,
            recovered: None,
            interval: None,
            with: Vec::new(),
        }
    }

    /// Judges a measured share. Without an interval, it is taken to be exact.
    pub fn measured(recovered: f64, interval: Option<[f64; 2]>) -> Self {
        let [low, high] = interval.unwrap_or([recovered; 2]);
        let outcome = match recovered {
            Self::MOST.. if low > Self::HALF => Outcome::Confirmed,
            Self::LITTLE..Self::MOST if low > 0.0 => Outcome::Partial,
            ..Self::LITTLE if high < Self::HALF => Outcome::RuledOut,
            _ => Outcome::Inconclusive,
        };
        Self {
            outcome,
            recovered: Some(recovered),
            interval,
            with: Vec::new(),
        }
    }

    /// The share of the regression that it is known to account for.
    pub fn accounts_for(&self) -> f64 {
        self.recovered
            .filter(|_| matches!(self.outcome, Outcome::Confirmed | Outcome::Partial))
            .unwrap_or(0.0)
    }
}

impl Narrowed {
    /// Whether the change with this id is one of them.
    pub fn holds(&self, id: &str) -> bool {
        self.changes.iter().any(|member| member.id == id)
    }
}

impl Member {
    /// For one change of a diff.
    pub fn of(changes: &ChangeSet, change: &Change) -> Self {
        Self {
            id: change.id.clone(),
            place: Location::of(changes, &change.parts[0]),
        }
    }
}
