//! Decides whether an alert's bug can be closed, and if not, why it stays open.

use hotdiff_schema::{Closing, Reproduction, Resolution};

/// The facts that decide how an alert's bug goes on.
#[derive(Clone, Copy)]
pub(super) struct Situation {
    pub has_regressions: bool,
    /// What the replicates say, if there are any.
    pub reproduction: Option<Reproduction>,
    /// Whether the replicates measure the alert's largest regression.
    pub is_largest_measured: bool,
    /// Whether a doubt keeps the replicates from settling it.
    pub has_doubts: bool,
    /// Whether the push's diff was ranked, and accounts for none of the regression.
    pub is_unexplained: bool,
}

impl Situation {
    /// Grants the resolution that the author intends unless the runs speak against it, and
    /// otherwise concludes from the runs alone.
    pub fn closing(self, intended: Option<Resolution>) -> Closing {
        use Reproduction::{Ambiguous, DoesNotReproduce, Reproduces};

        match (intended, self.reproduction) {
            _ if !self.has_regressions => Closing::NoRegression,

            (Some(Resolution::Fixed), None | Some(DoesNotReproduce)) if !self.has_doubts => {
                Closing::Fixed
            }
            (Some(Resolution::Fixed), _) => Closing::FixUnproven,
            (Some(Resolution::Wontfix), None | Some(Reproduces)) => Closing::WorthItsCost,

            (_, Some(DoesNotReproduce)) if !self.is_largest_measured => Closing::LargestUnmeasured,
            (_, Some(DoesNotReproduce)) if self.has_doubts => Closing::NotCleared,
            (_, Some(DoesNotReproduce)) => Closing::Noise,
            (_, Some(Ambiguous)) => Closing::Ambiguous,
            (_, Some(Reproduces)) if self.is_unexplained => Closing::RealButUnexplained,
            (_, Some(Reproduces)) => Closing::Real,
            (_, None) => Closing::Unconfirmed,
        }
    }
}
