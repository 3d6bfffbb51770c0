//! Everything that can make a finding less sure without changing its verdict.
//!
//! Code adds, filters and compares these values. They become sentences only when a report is put
//! together, and a saved report keeps just the sentences.

use std::path::PathBuf;

use crate::{Flaw, ResultsWarning, Side};

/// Something that the reader of a report should know.
#[derive(Clone, Debug, PartialEq)]
pub enum Warning {
    /// Something is wrong with some profiles.
    Flawed {
        /// Which they are, or `None` for the one that was just recorded.
        runs: Option<Runs>,
        /// What is wrong.
        flaw: Flaw,
    },
    /// This file, in a folder of runs, is no profile and was passed over.
    NotAProfile(PathBuf),
    /// This file was given twice for one side, and counts once.
    RepeatedRun(PathBuf),
    /// This file was given for both sides.
    SharedRun(PathBuf),
    /// The runs were not all recorded in the same circumstances.
    RunsDiffer {
        /// What differs.
        circumstance: Circumstance,
        /// The first run's value, and the first other value.
        values: [String; 2],
    },
    /// The recordings were stopped after these two round numbers of seconds.
    UnequalWindows([f64; 2]),
    /// Every recording was stopped after this round number of seconds.
    EqualWindows(f64),

    /// git could not be run, so the diff is unknown.
    NoGit {
        /// The message of git's error.
        cause: String,
    },
    /// The diff has no change.
    EmptyDiff,
    /// The diff is a patch, and the whole text of some of its files is not here.
    PartialSource,
    /// The after side of the diff is an ancestor of its before side.
    BackwardsRange,
    /// A profile says that it was recorded at another commit than the diff has on its side.
    OtherRevision {
        /// The side that has the profile.
        side: Side,
        /// The commit that the profile names.
        recorded: String,
        /// The commit that the diff has.
        given: String,
    },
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

    /// The command starts an interpreter, whose program a native profiler would not see.
    InterpreterHidesProgram {
        /// The interpreter's name.
        interpreter: &'static str,
        /// The command that installs the profiler which sees its programs.
        install: &'static str,
    },
    /// A command turned out to spend its time in an interpreter, which a native profiler recorded.
    RecordedInterpreter {
        /// The interpreter's name.
        interpreter: &'static str,
        /// The name of the recorder that sees the program.
        recorder: &'static str,
    },
    /// No profiler could be used, so the sides were only timed.
    NotRecorded {
        /// The message of that error.
        cause: String,
    },
    /// The program names this environment variable, and the sides had different values of it.
    OtherVariable(String),
    /// No native profiler works here, so hotdiff's own sampler was used.
    SlowerRecorder {
        /// Why the others do not work, and how to mend that.
        cause: String,
    },
    /// The clock cannot settle a small change, and nothing here can count instructions.
    NoInstructionCounter,
    /// A harness ran several benchmarks, whose samples cannot be told apart.
    BenchmarksMixed {
        /// The name of the benchmark that got worst.
        slowest: String,
    },
    /// A submodule was not checked out, because its commit is not here.
    EmptySubmodule {
        /// Its path.
        path: String,
    },
    /// The after side was stopped at its time limit, and so was not recorded.
    AfterSideStopped,
    /// The workload did not do its work under the recorder.
    FailsUnderRecorder {
        /// The side on which that happened.
        side: Side,
        /// The end of what it printed.
        last_lines: Vec<String>,
    },
    /// A run was too short for the recorder to take a sample.
    NoSamples,
    /// The sides read data files that differ, and gave different results.
    OtherInput,
    /// A bisection ended at this commit, which then showed no regression against its parent.
    BisectionEnded {
        /// The commit's hash.
        commit: String,
    },

    /// It arose while results were read or judged.
    Results(ResultsWarning),
    /// Results show a regression, and their profiles do not.
    NotInProfiles,
    /// Results show a regression, and their traces do not.
    NotInTraces,
    /// A saved report has this warning, which is already in words.
    Saved(String),
}

/// The profiles that a warning is about.
#[derive(Clone, Debug, PartialEq)]
pub enum Runs {
    /// The one in this file.
    File(PathBuf),
    /// All of one side.
    Side(Side),
}

/// A fact about a recording that must be the same in all runs for a fair comparison.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Circumstance {
    /// What was sampled, such as cycles or CPU time.
    Event,
    /// The file's format, which stands for its profiler.
    Format,
    /// The machine's name.
    Host,
    /// The processor's model.
    Processor,
    /// The arguments of the recorded command.
    Arguments,
}
