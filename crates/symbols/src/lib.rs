//! Turns addresses into functions, files and lines, and unwinds copied stacks.
//!
//! Only local files are read. A file whose build id differs from the recorded one is never used.

mod elf;
mod jit;
mod kernel;
mod mapped;
mod portable;
mod ranges;
mod search;
mod symbolizer;
mod unwind;

use std::sync::Arc;

pub use search::SymbolSearch;
pub use symbolizer::{Recording, Symbolizer};
pub use unwind::StackUnwinder;

/// One function that is running at an address.
#[derive(Clone, Debug, Default, PartialEq)]
struct Symbol {
    /// Shared, as thousands of addresses have the same long names.
    function: Option<Arc<str>>,
    file: Option<Arc<str>>,
    line: Option<u32>,
}

/// What a lookup gives for one address: the function, then those inlined into it, outermost
/// first. Empty where nothing is known.
type Symbols = Vec<Symbol>;
