//! The reasons why figures may not mean what they seem to. Readers, recorders and checks add to one
//! list of these, which [`Verdict::decide`](crate::Verdict::decide) weighs.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Pair, Side};

/// A reason why the figures may not mean what they seem to. Any doubt bars a pass, and one that
/// could make an unchanged program look slower bars a regression too.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "kind", rename_all = "kebab-case")]
pub enum Doubt {
    /// A file ends early, or a part of it could not be read.
    CutShort {
        /// The side that has the file.
        side: Side,
    },
    /// The command that was recorded ended with an error.
    RunFailed {
        /// The side that has the run.
        side: Side,
    },
    /// The recorder dropped enough samples to matter.
    LostSamples {
        /// The side whose samples were dropped.
        side: Side,
    },
    /// Something that was measured before was not measured after.
    NotMeasured {
        /// The name of what the after side lacks.
        name: String,
    },
    /// Something failed on the before side, or was not found there.
    NoBaseline {
        /// The name of what has no result on the before side.
        name: String,
    },
    /// A run is shorter and has fewer records than the other side's, as if it had been stopped.
    ShorterRun {
        /// The side that has the run.
        side: Side,
    },
    /// A log has earlier runs in it, which were faster than its last one.
    EarlierRuns {
        /// The side that has the log.
        side: Side,
    },
    /// A time or a size all but vanished, as when requests are answered with nothing.
    LessWork {
        /// The name of the figure that vanished.
        name: String,
    },
    /// The load tests had different numbers of virtual users.
    OtherLoad {
        /// The number of virtual users, before and after.
        users: Pair<u64>,
    },
    /// A clock or a person stopped the recordings, after different times.
    UnequalWindows {
        /// The mean length of the recordings in seconds, before and after.
        seconds: Pair<f64>,
    },
    /// A benchmark harness may have chosen how much work each side did.
    Harness {
        /// The name of the harness.
        name: String,
    },
    /// The sides were recorded with different arguments, or environment variables.
    OtherArguments,
    /// Files that count as separate runs were recorded at the same time.
    OverlappingRuns,
    /// The total did not grow, but some functions took a clearly larger share of it.
    ShapeMoved,
    /// A cost in the files, other than the one that was compared, got clearly worse.
    Unjudged {
        /// The name of the cost that got worse.
        name: String,
        /// The function in which that cost grew most, if that is known.
        function: Option<String>,
    },
    /// A figure moved clearly, and nothing says which way is better.
    UnknownDirection {
        /// The name of the figure that moved.
        name: String,
    },
    /// The workload opened no file of its checkout, so both sides ran the same program.
    CheckoutUnused,
    /// The before side got slower once the after side was built, as if they shared a build.
    SharedBuild,
    /// There was no build, and the workload opened no source of the languages that the diff
    /// changes.
    NotBuilt,
    /// The diff changes a lockfile, and both sides were given the same installed packages.
    SharedPackages,
    /// A range of commits is slower as a whole, but bisection found no slow commit in it.
    NoSlowCommit,
}

impl Doubt {
    /// Returns whether this doubt could make an unchanged program look slower.
    pub fn could_fake_a_regression(&self) -> bool {
        match self {
            Self::CutShort { side }
            | Self::EarlierRuns { side }
            | Self::RunFailed { side }
            | Self::LostSamples { side } => *side == Side::Before,
            Self::UnequalWindows { .. } => true,
            Self::OtherLoad { users } => users.after > users.before,
            Self::NotMeasured { .. }
            | Self::NoBaseline { .. }
            | Self::ShorterRun { .. }
            | Self::LessWork { .. }
            | Self::Harness { .. }
            | Self::OtherArguments
            | Self::OverlappingRuns
            | Self::ShapeMoved
            | Self::Unjudged { .. }
            | Self::UnknownDirection { .. }
            | Self::CheckoutUnused
            | Self::SharedBuild
            | Self::NotBuilt
            | Self::SharedPackages
            | Self::NoSlowCommit => false,
        }
    }
}
