//! The reasons why figures may not mean what they seem to. Readers, recorders and checks add to one
//! list of these, which [`Verdict::decide`](crate::Verdict::decide) weighs.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Pair, Side};

/// Something that bars a pass. Some doubts bar a regression too.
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
        /// The side that lost them.
        side: Side,
    },
    /// Something that was measured before was not measured after.
    NotMeasured {
        /// What it is called.
        name: String,
    },
    /// Something failed on the before side, or was not found there.
    NoBaseline {
        /// What it is called.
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
        /// What the figure is called.
        name: String,
    },
    /// The load tests had different numbers of virtual users.
    OtherLoad {
        /// How many each side had.
        users: Pair<u64>,
    },
    /// A clock or a person stopped the recordings, after different times.
    UnequalWindows {
        /// The mean length of each side's recordings.
        seconds: Pair<f64>,
    },
    /// A benchmark harness may have chosen how much work each side did.
    Harness {
        /// What the harness is called.
        name: String,
    },
    /// The sides were recorded with different arguments, or environment variables.
    OtherArguments,
    /// Files that count as separate runs were recorded at the same time.
    OverlappingRuns,
    /// The total did not grow, but some functions took a clearly larger share of it.
    ShapeMoved,
    /// Another cost in the files got clearly worse than the one that was compared.
    Unjudged {
        /// What that cost is called.
        name: String,
        /// The function in which it grew most, if that is known.
        function: Option<String>,
    },
    /// A figure moved clearly, and nothing says which way is better.
    UnknownDirection {
        /// What the figure is called.
        name: String,
    },
    /// The workload opened no file of its checkout, so both sides ran the same program.
    CheckoutUnused,
    /// The before side got slower once the after side was built, as if they shared a build.
    SharedBuild,
    /// A range of commits is slower as a whole, but bisection found no slow commit in it.
    NoSlowCommit,
}

impl Doubt {
    /// Whether this could make an unchanged program look slower.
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
            | Self::NoSlowCommit => false,
        }
    }
}
