//! Turns addresses into functions, files and lines, and unwinds copied stacks.
//!
//! A *module* is a binary, a kernel or a region of generated code that a profile names. Its *build
//! id* is a mark that the linker leaves in a binary, and that its separate debug file has too. Any
//! other build has its functions at other addresses, and would give names that are wrong.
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
    /// The name is shared, because thousands of addresses have the same long names.
    function: Option<Arc<str>>,
    file: Option<Arc<str>>,
    line: Option<u32>,
}

/// What a lookup gives for one address: the function, then those inlined into it, outermost
/// first. It is empty where nothing is known.
type Symbols = Vec<Symbol>;
