//! The sizes past which a file is refused. Each is far above real use.

use crate::ReadError;

/// The largest file that is read into memory. `perf.data`, `perf script` and folded stacks
/// are streamed, and have no limit.
pub const FILE_BYTES: u64 = 2 << 30;
/// The most text of one sample in a file that is streamed.
pub const SAMPLE_BYTES: u64 = 128 << 20;
/// The most that a gzip file may inflate to.
pub const INFLATED_BYTES: u64 = 1 << 30;
/// The most that one compressed `perf.data` record, of at most 64 KiB, may inflate to.
pub const INFLATED_RECORD_BYTES: usize = 64 << 20;
/// The deepest call stack.
pub const STACK_DEPTH: usize = 65_536;
/// The deepest nesting of a tree that a file spells out recursively.
pub const NESTING: usize = 1_024;
/// The most events or sample types in one file.
pub const METRICS: usize = 1_024;
/// The most libraries of one process in a Gecko profile.
pub const MODULES: usize = 16_384;

pub(crate) fn check_depth(depth: usize) -> Result<(), ReadError> {
    if depth > STACK_DEPTH {
        return Err(ReadError::too_many("a stack's depth", STACK_DEPTH));
    }
    Ok(())
}
