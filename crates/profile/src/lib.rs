//! One profile model, and a reader for each format that converts to it.
//!
//! ```
//! use hotdiff_profile::{ReadOptions, read_bytes};
//!
//! let profile = read_bytes(b"main;parse 30\nmain;print 10", ReadOptions::default())?;
//! assert_eq!(profile.weight(profile.default_metric).value, 40.0);
//! # Ok::<(), hotdiff_profile::ReadError>(())
//! ```

mod cursor;
mod error;
mod format;
mod formats;
mod input;
mod label;
pub mod limits;
mod metric;
pub mod names;
mod narrow;
mod profile;
mod tree;
mod trie;
mod unwind;

pub use error::ReadError;
pub use format::Format;
pub use formats::is_start_of_profile;
pub use formats::pprof::write as write_pprof;
pub use input::{
    ReadOptions, TimeRange, decode_text, read_at_most, read_bytes, read_file, read_inflated,
    read_whole, refuse_unmarked_utf16,
};
pub use metric::{Counting, Metric};
pub use narrow::Narrowing;
pub use profile::{Capture, MetricId, Profile, SampleKey, Thread, ThreadId, Weight};
pub use tree::{
    Address, CallTree, Frame, FrameId, Module, ModuleId, ModuleKind, StackId, TextId, base_name,
};
pub use trie::Trie;
pub use unwind::{Architecture, Registers, StackCopy, Unwinder};
