//! Which of a diff's changes ran, and how often their functions were called.

use std::collections::{BTreeMap, BTreeSet};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Pair;

/// What one run of each side showed with counting switched on. Of a change that is neither among
/// those that ran nor among those that never ran, nothing is known.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Coverage {
    /// The number of changes that ran on either side, or that code which ran may use.
    pub ran: usize,
    /// The ids of the changes that are known to have run on neither side.
    pub never_ran: BTreeSet<String>,
    /// The paths of the diff's files of which nothing ran on either side.
    pub files_never_ran: BTreeSet<String>,
    /// The calls of each changed function that ran, before and after, by the id of the change.
    pub calls: BTreeMap<String, Pair<u64>>,
}

/// How the cost of a function divides into its calls and the cost of each.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct CallGrowth {
    /// How often it was called.
    pub calls: Pair<u64>,
    /// What became of the cost of one call.
    pub each_call: EachCall,
}

/// What the profiles show about the cost of one call of a function.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum EachCall {
    /// They have no samples of it, or one side has no calls.
    Unknown,
    /// The number of calls is enough to explain its cost.
    NotSlower,
    /// It costs more, by this factor if the before side has enough samples to give one.
    Slower(Option<f64>),
}

impl CallGrowth {
    /// Two figures within this factor of each other count as about the same. It was set by hand.
    pub const SAME_WITHIN: f64 = 1.25;

    /// Returns the calls after, divided by those before.
    pub fn call_ratio(self) -> f64 {
        self.calls.after as f64 / self.calls.before as f64
    }

    /// Tells whether it is called clearly more often.
    pub fn is_called_more(self) -> bool {
        self.call_ratio() >= Self::SAME_WITHIN
    }
}
