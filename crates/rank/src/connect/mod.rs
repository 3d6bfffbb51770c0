//! Connects changes that cost nothing themselves, such as a constant's, to the code that grew.
//!
//! `uses` indexes which definitions use each name. `chains` follows that index from the name that
//! a change defines, and `mentions` from the fields and constants on its lines. `traces` does the
//! like for what distributed traces say. Names are matched by spelling, with no type checker.

mod chains;
mod mentions;
mod traces;
mod uses;

pub(crate) use chains::Chain;
pub(crate) use traces::{TraceFit, TracedCode};
pub(crate) use uses::Uses;
