//! The warnings that arise while results are read, paired and held to objectives.

use std::path::PathBuf;

use crate::{Pair, Side};

/// Something that the reader of a review or of an alert's answer should know.
#[derive(Clone, Debug, PartialEq)]
pub enum ResultsWarning {
    /// A reader passed over a part of a file.
    PartlyRead {
        /// The file, as it was given.
        path: PathBuf,
        /// What was passed over.
        omission: Omission,
    },
    /// This file, which was found in a folder, holds nothing that hotdiff reads.
    UnknownFile(PathBuf),
    /// This file, which was found in a folder, is a profile, and `review --list` lists none.
    UnlistedProfile(PathBuf),
    /// The before side has a file with the same bytes as this one of the after side.
    SameFile(PathBuf),
    /// Each side has one benchmark, and the two are compared although these names differ.
    Renamed(Pair<String>),
    /// Some series have no counterpart on the other side.
    Unpaired {
        /// The side that has them.
        side: Side,
        /// The title of each.
        titles: Vec<String>,
    },
    /// No figure was found to hold an objective to.
    UncheckedObjective {
        /// The objective, as it was written.
        objective: String,
        /// Why there is no figure.
        cause: Unchecked,
    },
    /// An alert's bug leaves rows out of its tables.
    AlertCutShort,
    /// An alert was measured again with a single run of a side.
    AlertRestsOnOneRun {
        /// How many runs a side would confirm it.
        runs_needed: u32,
    },
}

/// A part of a results file that its reader passed over.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Omission {
    /// The file ends in the middle of a record.
    BrokenEnd,
    /// The log holds several runs that are hours apart, and only the last is used.
    EarlierRuns {
        /// How many runs it holds, with the last.
        total: usize,
    },
    /// The tool skipped the benchmark of this name.
    SkippedBenchmark(String),
}

/// Why an objective could not be checked.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unchecked {
    /// No series has the name that it gives.
    UnknownName,
    /// It limits a time with a bare number, which could mean seconds or milliseconds.
    NeedsUnit,
    /// No series of that name is measured in its unit.
    OtherUnit,
    /// The file is a summary that does not state its statistic.
    MissingStatistic,
}
