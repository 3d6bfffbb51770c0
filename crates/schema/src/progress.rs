//! What a command tells the user before and while it works. No report holds any of this.

use std::ops::RangeInclusive;
use std::path::Path;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::{Location, Recipe, Side, Verified, Warning};

/// What an experiment is going to build and run.
#[derive(Clone, Debug)]
pub struct PlanOutline<'a> {
    /// The user's repository.
    pub repo: &'a Path,
    /// The hash of the before side.
    pub base: &'a str,
    /// What it is compared with.
    pub after: AfterSide<'a>,
    /// The commands.
    pub recipe: &'a Recipe,
    /// The build that is used if the command proves to need one.
    pub proposed_build: Option<&'a str>,
    /// The fewest and the most rounds of timed runs.
    pub rounds: RangeInclusive<usize>,
    /// After this long, no further round starts.
    pub budget: Duration,
    /// Whether suspects will be reverted.
    pub verifies: bool,
}

/// Where the after side of an experiment comes from.
#[derive(Clone, Copy, Debug)]
pub enum AfterSide<'a> {
    /// It is the commit with this hash.
    Commit(&'a str),
    /// It is the uncommitted changes that were kept with an earlier report.
    SavedChanges,
    /// It is the work tree as it is now.
    WorkTree,
}

/// What a command is doing.
#[derive(Clone, Copy, Debug)]
pub enum Progress<'a> {
    /// A step begins, and replaces the last one on the screen.
    Step(Step<'a>),
    /// Something has been found that is worth keeping on the screen.
    Note(Note<'a>),
    /// The report will have this warning, and the user may prefer to stop and mend its cause now.
    Warning(&'a Warning),
}

/// A step of a command's work.
#[derive(Clone, Copy, Debug)]
#[expect(missing_docs, reason = "each name says what begins")]
pub enum Step<'a> {
    Reading(&'a Path),
    ResolvingSymbols,
    Comparing,
    ReadingDiff,
    Ranking,
    Building(Side),
    Timing {
        round: usize,
    },
    Recording {
        side: Side,
        number: usize,
        count: usize,
    },
    Counting(Side),
    CountingInstructions,
    BuildingRevert {
        changes: usize,
    },
    ApplyingForwards {
        changes: usize,
    },
    /// A revert that looks like a cure is recorded, to see where it saves time.
    RecordingRevert,
    /// A revert that looks like a cure is built again from a clean checkout.
    BuildingClean,
    BuildingCommit {
        hash: &'a str,
        left: usize,
    },
}

/// An intermediate result of an experiment.
#[derive(Clone, Copy, Debug)]
#[expect(
    missing_docs,
    reason = "each variant's comment says what its fields mean"
)]
pub enum Note<'a> {
    /// A side was built, if it has a build, and run once. Each took this long.
    SideBuilt {
        side: Side,
        build: Option<Duration>,
        run: Duration,
    },
    /// The command needs a build, so this one is run first from now on.
    UsingBuild(&'a str),
    /// The command is so slow that even the fewest rounds of timing take this long.
    SlowCommand { timing: Duration },
    /// From now on, only this benchmark of a suite is run.
    Focusing { benchmark: &'a str },
    /// The clock cannot settle so small a change, so instructions are counted.
    CountingInstructions,
    /// An interrupted verification goes on, with this many results of reverts.
    Resuming { results: usize },
    /// The change at this place was reverted.
    Tried {
        place: &'a Location,
        verified: &'a Verified,
    },
    /// A search by reverts begins, and may take this long.
    SearchBegins { limit: Duration },
    /// A search by halves has this many changes left, and this much time.
    Halving { changes: usize, time_left: Duration },
    /// The cause is sought among this many changes of one commit.
    SearchingCommit { hash: &'a str, changes: usize },
    /// A confirmed change has been split down to this many of its places.
    Split { places: usize, of: usize },
    /// Incremental builds may have overlooked changes, so the reverts are built clean from now on.
    BuildingClean,
    /// A bisection begins among this many commits, and takes about this many builds.
    Bisecting { commits: usize, builds: u32 },
    /// The commit with this hash was built and timed.
    CommitJudged { hash: &'a str, speed: CommitSpeed },
}

/// How a commit between the two sides compares with them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum CommitSpeed {
    /// It is like the before side.
    Fast,
    /// It is like the after side.
    Slow,
    /// It was stopped, being far slower than both.
    FarSlower,
    /// It is like neither, or its runs vary too much.
    Unclear,
    /// It does not build or run.
    Broken,
}
