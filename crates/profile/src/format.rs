//! What later stages may know about the file format that a profile came from.

use std::fmt;

/// A profile format: its name, and the facts about it that matter after a file has been read.
///
/// Each reader's module declares its own format as an associated constant, such as
/// [`Format::PPROF`]. Code that treats some formats differently asks for a fact, so that a new
/// format needs no change there.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Format {
    /// What messages call it.
    pub name: &'static str,
    /// Whether it can record when each sample was taken, which selecting a time range needs.
    pub has_sample_times: bool,
    /// Whether its sampler is a thread of the profiled program. Such a sampler mostly stalls
    /// with the program, so a stall adds fewer samples than it does from outside.
    pub sampler_runs_inside_program: bool,
    /// Whether its frames can be bare addresses, which only the profiled binaries can name.
    pub may_need_binaries: bool,
}

impl Format {
    /// The spans of distributed traces, arranged as a call tree. No reader here produces it.
    pub const TRACES: Self = Self {
        name: "traces",
        has_sample_times: true,
        sampler_runs_inside_program: false,
        may_need_binaries: false,
    };
}

impl fmt::Display for Format {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(self.name)
    }
}
