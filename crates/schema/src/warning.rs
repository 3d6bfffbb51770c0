//! Everything that can make a finding less sure without changing its verdict.
//!
//! Code adds, filters and compares these values. They become sentences only when a report is put
//! together, and a saved report keeps just the sentences.

use crate::Side;

/// Something that the reader of a report should know.
#[derive(Clone, Debug, PartialEq)]
pub enum Warning {
    /// It arose from results, traces or an alert, and not from profiles.
    Results(crate::ResultsWarning),
    /// The lines that a profile records for a file fall in other functions of that file.
    StaleSource {
        /// The side that has the profile.
        side: Side,
        /// The file, from the repository's root.
        path: String,
    },
    /// No function of the profiles is defined in the source.
    UnrelatedSource,
    /// The language model should have scored the suspects, and could not be used.
    ModelUnavailable {
        /// The message of the error that kept it from running.
        cause: String,
    },
}
