//! What is found about an alert before any of it is put into words. None of this is saved as JSON.

use crate::{Doubt, Remeasured, Reproduction, Resolution, Verdict};

/// What new runs say of an alert, and how its bug should go on.
#[derive(Clone, Debug, PartialEq)]
pub struct AlertAssessment {
    /// The verdict, which is `None` without replicates or profiles.
    pub verdict: Option<Verdict>,
    /// What keeps the replicates from settling it.
    pub doubts: Vec<Doubt>,
    /// What the replicates say of the whole alert.
    pub reproduction: Option<Reproduction>,
    /// What they say of each regression that they measure, with the worst news first.
    pub remeasured: Vec<Remeasured>,
    /// The names of the regressions that they do not measure, with the largest first.
    pub unmeasured: Vec<String>,
    /// What the author should tell the bug.
    pub closing: Closing,
}

/// When an alert must be answered.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Deadline {
    /// A critical test regressed, so there is no grace period.
    Immediate,
    /// The alert needs no answer.
    NotNeeded,
    /// It is not known when the bug was filed.
    Unknown,
    /// An answer was due on this day, which is written as `2026-01-31`.
    Passed(String),
    /// An answer is due today or later.
    Ahead {
        /// The last day for an answer.
        due: String,
        /// How many business days are left after today.
        business_days_left: usize,
    },
}

/// The conclusion with which the comment on an alert's bug ends.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Closing {
    /// The alert reports improvements only.
    NoRegression,
    /// The author has a fix, and no run speaks against it.
    Fixed,
    /// The author has a fix, but the runs do not show that it works.
    FixUnproven,
    /// The author holds that the change is worth its cost.
    WorthItsCost,
    /// The regression does not reproduce, but a doubt keeps the push from being cleared.
    NotCleared,
    /// The largest regression does not reproduce, and nothing is in doubt.
    Noise,
    /// What was measured does not reproduce, but the largest regression is not among it.
    LargestUnmeasured,
    /// The runs neither confirm the regression nor rule it out.
    Ambiguous,
    /// The regression reproduces, but no change of the push accounts for it.
    RealButUnexplained,
    /// The regression reproduces, and needs a fix.
    Real,
    /// Nothing has been measured again yet.
    Unconfirmed,
}

impl Closing {
    /// Returns the resolution that it proposes for the bug.
    pub fn resolution(self) -> Resolution {
        match self {
            Self::Fixed => Resolution::Fixed,
            Self::WorthItsCost => Resolution::Wontfix,
            Self::Noise => Resolution::Invalid,
            _ => Resolution::Open,
        }
    }
}

impl Deadline {
    /// Returns the last day for an answer, if a clock runs and its start is known.
    pub fn due(&self) -> Option<&str> {
        match self {
            Self::Passed(due) | Self::Ahead { due, .. } => Some(due),
            Self::Immediate | Self::NotNeeded | Self::Unknown => None,
        }
    }

    /// Returns how many business days are left after today, if that is known.
    pub fn business_days_left(&self) -> Option<usize> {
        match self {
            Self::Immediate | Self::Passed(_) => Some(0),
            Self::Ahead {
                business_days_left, ..
            } => Some(*business_days_left),
            Self::NotNeeded | Self::Unknown => None,
        }
    }
}
