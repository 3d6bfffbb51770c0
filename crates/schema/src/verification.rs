//! What reverts showed.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Bisection, Commit, Location, Timing};

/// How the reverts ended.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Verification {
    /// How many builds there were beyond the two sides.
    pub builds: usize,
    /// What they showed, in a sentence or two.
    pub conclusion: String,
    /// The smallest set that recovers the regression, if no one change could be shown to.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub narrowed: Option<Narrowed>,
    /// The commit that brought the cost in, if the search went through the history.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub bisection: Option<Bisection>,
    /// Why the search stopped before it was done, if it did.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub stopped: Option<Stop>,
}

/// Changes whose revert together recovers the regression. That says nothing of any one of them.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Narrowed {
    /// The changes of the set, in the order of the diff.
    pub changes: Vec<Member>,
    /// The commit that made them, if one commit made them all.
    pub commit: Option<Commit>,
    /// The share of the regression that went with them.
    pub recovered: f64,
    /// The 95% interval of that share.
    pub interval: [f64; 2],
}

/// One change of a narrowed set.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Member {
    /// The change's id, as a suspect has it.
    pub id: String,
    /// Where the change's first part is.
    #[serde(flatten)]
    pub place: Location,
    /// Where all of its parts are, with those of its helpers.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub locations: Vec<Location>,
}

/// What reverting one change showed.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Verified {
    /// What the revert says about the change.
    pub outcome: Outcome,
    /// The share of the regression that went with it. `None` if that could not be measured.
    pub recovered: Option<f64>,
    /// Its 95% interval, if it was measured here.
    pub interval: Option<[f64; 2]>,
    /// The ids of the changes that had to be reverted with it.
    pub with: Vec<String>,
    /// Whether it could not be reverted, and was applied to the before side in place of that.
    /// `recovered` is then the share of the regression that it brought along.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub applied_forwards: bool,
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
    /// Without it the program is faster, but the functions that grew cost as much as with it.
    SavesElsewhere,
}

/// The results of reverts, by the id of the change, in the order in which they were tried.
pub type Trials = Vec<(String, Verified)>;

/// How a search by reverts ended.
#[derive(Clone, Debug, PartialEq)]
pub enum SearchEnd {
    /// The causes that were found account for most of the regression.
    Closed,
    /// Reverting all the changes that are left recovers nothing.
    Innocent,
    /// The changes that are left cannot be taken apart.
    Entangled,
    /// The measurements do not tell where to go on.
    Unclear,
    /// Nothing was reverted, because these runs of the two sides show no regression.
    NotReproduced(Timing),
    /// It was stopped before it was done.
    Stopped(Stop),
}

/// Why a search by reverts stopped before it was done.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "kind", rename_all = "kebab-case")]
pub enum Stop {
    /// It reached its time limit.
    TimeLimit {
        /// That limit.
        seconds: u64,
    },
    /// The user interrupted it.
    Interrupted,
    /// Something failed that it could not do without.
    Failed {
        /// The message of that error.
        text: String,
    },
}

impl Verified {
    /// A revert that recovers this share has closed the gap. It is below 1 to allow for noise.
    pub const MOST: f64 = 0.75;
    /// A revert that recovers less than this share has next to nothing to do with the regression.
    pub const LITTLE: f64 = 0.2;
    /// An interval must lie above this share to confirm a suspect, and below it to rule one out.
    pub const HALF: f64 = 0.5;

    /// Describes a revert that gave no figures.
    pub fn unmeasured(outcome: Outcome) -> Self {
        Self {
            outcome,
            recovered: None,
            interval: None,
            with: Vec::new(),
            applied_forwards: false,
        }
    }

    /// Judges a revert by the share of the regression that it recovered. Without an interval, as
    /// when the user states the share, it is taken to be exact.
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
            applied_forwards: false,
        }
    }

    /// Returns the recovered share with its interval, if hotdiff measured them.
    pub fn estimate(&self) -> Option<(f64, [f64; 2])> {
        self.recovered.zip(self.interval)
    }

    /// Returns the share of the regression that the change is known to cause. That is zero unless
    /// it is confirmed, in whole or in part.
    pub fn accounts_for(&self) -> f64 {
        match self.outcome {
            Outcome::Confirmed | Outcome::Partial => self.recovered.unwrap_or(0.0),
            _ => 0.0,
        }
    }
}

impl Narrowed {
    /// Whether the change with this id is one of them.
    pub fn holds(&self, id: &str) -> bool {
        self.changes.iter().any(|member| member.id == id)
    }
}
