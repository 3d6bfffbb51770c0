//! The messages of pprof's `profile.proto`, as far as they are used.
//!
//! Every name, unit, path or other text is a position in [`Profile::strings`], whose first entry is
//! empty. Locations, mappings and functions are referred to by their `id`s, where zero means none.

use prost::Message;

/// A whole file.
#[derive(Clone, PartialEq, Message)]
pub struct Profile {
    #[prost(message, repeated, tag = "1")]
    pub sample_types: Vec<ValueType>,
    #[prost(message, repeated, tag = "2")]
    pub samples: Vec<Sample>,
    #[prost(message, repeated, tag = "3")]
    pub mappings: Vec<Mapping>,
    #[prost(message, repeated, tag = "4")]
    pub locations: Vec<Location>,
    #[prost(message, repeated, tag = "5")]
    pub functions: Vec<Function>,
    /// These are bytes, because real files hold names that are not UTF-8.
    #[prost(bytes = "vec", repeated, tag = "6")]
    pub strings: Vec<Vec<u8>>,
    #[prost(int64, tag = "10")]
    pub duration_nanos: i64,
    #[prost(message, optional, tag = "11")]
    pub period_type: Option<ValueType>,
    /// How much of `period_type` passed between one sample and the next.
    #[prost(int64, tag = "12")]
    pub period: i64,
    #[prost(uint64, repeated, tag = "13")]
    pub comments: Vec<u64>,
    /// The name of the sample type to show first.
    #[prost(uint64, tag = "14")]
    pub default_sample_type: u64,
}

/// What a number measures, such as `cpu` in `nanoseconds`.
#[derive(Clone, PartialEq, Message)]
pub struct ValueType {
    #[prost(uint64, tag = "1")]
    pub name: u64,
    #[prost(uint64, tag = "2")]
    pub unit: u64,
}

/// A stack and what was measured on it.
#[derive(Clone, PartialEq, Message)]
pub struct Sample {
    /// The ids of its locations, innermost first.
    #[prost(uint64, repeated, tag = "1")]
    pub locations: Vec<u64>,
    /// One value for each sample type, in their order.
    #[prost(int64, repeated, tag = "2")]
    pub values: Vec<i64>,
    #[prost(message, repeated, tag = "3")]
    pub labels: Vec<Label>,
}

/// A fact about a sample, such as its thread. Its value is either a text or a number.
#[derive(Clone, PartialEq, Message)]
pub struct Label {
    #[prost(uint64, tag = "1")]
    pub key: u64,
    #[prost(uint64, tag = "2")]
    pub text: u64,
    #[prost(int64, tag = "3")]
    pub number: i64,
}

/// A part of a binary that was in memory, from the address `start` to just before `limit`.
#[derive(Clone, PartialEq, Message)]
pub struct Mapping {
    #[prost(uint64, tag = "1")]
    pub id: u64,
    #[prost(uint64, tag = "2")]
    pub start: u64,
    #[prost(uint64, tag = "3")]
    pub limit: u64,
    /// The offset in the binary that was mapped at `start`.
    #[prost(uint64, tag = "4")]
    pub file_offset: u64,
    #[prost(uint64, tag = "5")]
    pub path: u64,
    #[prost(uint64, tag = "6")]
    pub build_id: u64,
    /// Whether the functions of its locations have been looked up already.
    #[prost(bool, tag = "7")]
    pub has_functions: bool,
}

/// A place in the code. It stands for several frames if calls were inlined there.
#[derive(Clone, PartialEq, Message)]
pub struct Location {
    #[prost(uint64, tag = "1")]
    pub id: u64,
    #[prost(uint64, tag = "2")]
    pub mapping: u64,
    #[prost(uint64, tag = "3")]
    pub address: u64,
    /// Its frames, innermost first. All but the last were inlined.
    #[prost(message, repeated, tag = "4")]
    pub lines: Vec<Line>,
}

/// One frame of a location.
#[derive(Clone, PartialEq, Message)]
pub struct Line {
    #[prost(uint64, tag = "1")]
    pub function: u64,
    #[prost(int64, tag = "2")]
    pub line: i64,
}

#[derive(Clone, PartialEq, Message)]
pub struct Function {
    #[prost(uint64, tag = "1")]
    pub id: u64,
    #[prost(uint64, tag = "2")]
    pub name: u64,
    /// Its name as the binary has it, which may be mangled.
    #[prost(uint64, tag = "3")]
    pub system_name: u64,
    #[prost(uint64, tag = "4")]
    pub file: u64,
    #[prost(int64, tag = "5")]
    pub start_line: i64,
}
