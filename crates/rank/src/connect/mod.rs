//! Connects changes that cost nothing themselves, such as a constant's, to the code that grew.
//!
//! `uses` indexes which definitions use each name, and `spelling` drops those that only have a word
//! like it. `chains` follows that index from the name that a change defines, `mentions` from the
//! fields and constants on its lines, and `hidden_calls` from the calls there. `traces` does the like
//! for what distributed traces say.

mod chains;
mod hidden_calls;
mod mentions;
mod spelling;
mod traces;
mod uses;

pub(crate) use chains::Chain;
pub(crate) use spelling::owning_type;
pub(crate) use traces::{TraceFit, TracedCode};
pub(crate) use uses::Uses;
