//! What can be wrong with a profile that could be read.

use std::path::PathBuf;

/// Something that makes a profile less than it seems.
#[derive(Clone, Debug, PartialEq)]
pub enum Flaw {
    /// Its reader found this.
    Read(ReadWarning),
    /// The recorder dropped samples.
    LostSamples {
        /// Their share of all samples.
        share: f64,
    },
    /// A module that matters lacks symbols, or has doubtful ones.
    Symbols {
        /// The module's file name.
        module: String,
        /// Why that is so.
        problem: SymbolProblem,
        /// What made it, which decides the advice.
        compiler: Compiler,
    },
    /// Many samples are in code whose function has no name.
    UnnamedCode {
        /// Their share of all samples.
        share: f64,
        /// Whether a [`Flaw::Symbols`] says why, and so what to do.
        is_explained: bool,
    },
    /// Many stacks end before their outermost caller.
    BrokenStacks {
        /// Their share of all samples.
        share: f64,
    },
}

/// What a profile's reader has to say about a file that it could read.
#[derive(Clone, Debug, PartialEq)]
pub enum ReadWarning {
    /// The file ends early.
    Truncated,
    /// A line has a stack, and no count that can be read.
    UnreadStack {
        /// The number of the first such line.
        line: usize,
    },
    /// The command that hotdiff recorded ended with an error.
    CommandFailed {
        /// Its exit status.
        status: i32,
    },
    /// Lines of a text format were not understood.
    SkippedLines {
        /// How many.
        count: usize,
        /// The number of the first.
        first: usize,
    },
    /// Copied stacks were not unwound.
    NotUnwound,
    /// The default metric includes much waiting.
    IncludesWaiting {
        /// How much of it.
        share: f64,
        /// The metric without it.
        running: String,
    },
    /// The format holds calls, not stacks.
    EstimatedPaths,
}

/// Why a module's symbols are missing or doubtful.
#[derive(Clone, Debug, PartialEq)]
pub enum SymbolProblem {
    /// No file has the module's id.
    NotFound {
        /// The id.
        needed: String,
    },
    /// A file of that name is another build.
    OtherBuild {
        /// The id in the profile.
        needed: String,
        /// The id of the file.
        found: String,
        /// The file.
        at: PathBuf,
    },
    /// The profile has no id, and the file is newer than the profile.
    RebuiltSince,
    /// The profile has no id, and no one file has the module's name.
    NoId,
    /// The profile has no id, and a file was taken by its name.
    Unverified {
        /// The file.
        at: PathBuf,
    },
    /// The right file has no DWARF.
    NoDebugInfo,
    /// The right file is damaged.
    Unreadable {
        /// The file.
        at: PathBuf,
        /// What is wrong with it.
        cause: String,
    },
    /// The kernel's symbols are not to be had.
    NoKernelSymbols,
    /// The runtime left no symbols.
    NoJitSymbols {
        /// The perf map that was looked for.
        map: String,
    },
}

/// The compilers whose users are told apart when a binary lacks debug information.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Compiler {
    /// It is rustc, which is usually run by Cargo.
    Rust,
    /// It is Go's, which writes debug information unless it is told not to.
    Go,
    /// It is probably one of C or C++.
    Other,
}
