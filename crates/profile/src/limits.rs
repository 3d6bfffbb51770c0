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
/// The most values in JSON that is read into arrays of numbers.
pub const JSON_VALUES: usize = 50_000_000;
/// The most memory that JSON may take when it is read as a tree of values.
pub const JSON_TREE_BYTES: u64 = 3 << 30;

/// Refuses JSON whose tree of values would be too large. Two bytes of text can take a hundred times
/// as much memory, so the text's size says little.
pub fn check_json_tree(text: &str) -> Result<(), ReadError> {
    // What serde_json allocates, with the spare room of a growing array and of a map's first node.
    const BYTES_OF: [(u8, u64); 3] = [(b',', 64), (b'[', 128), (b'{', 640)];

    let bytes = BYTES_OF
        .iter()
        .map(|(mark, bytes)| count(*mark, text) as u64 * bytes);
    if bytes.sum::<u64>() > JSON_TREE_BYTES {
        return Err(ReadError::too_many_bytes(
            "the memory that its JSON needs",
            JSON_TREE_BYTES,
        ));
    }
    Ok(())
}

/// Refuses JSON with more than [`JSON_VALUES`] values, which are estimated by its commas.
pub(crate) fn check_json_values(text: &str) -> Result<(), ReadError> {
    if count(b',', text) > JSON_VALUES {
        return Err(ReadError::too_many(
            "the number of its JSON values",
            JSON_VALUES,
        ));
    }
    Ok(())
}

fn count(mark: u8, text: &str) -> usize {
    memchr::memchr_iter(mark, text.as_bytes()).count()
}

/// Refuses a stack that is deeper than [`STACK_DEPTH`].
pub(crate) fn check_depth(depth: usize) -> Result<(), ReadError> {
    if depth > STACK_DEPTH {
        return Err(ReadError::too_many("a stack's depth", STACK_DEPTH));
    }
    Ok(())
}
