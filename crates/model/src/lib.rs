//! Stores, quantizes and runs a language model on this machine.
//!
//! The model scores text; it never writes any. Only the `pull` feature can use the network.

mod bundle;
mod catalogue;
mod convert;
mod decoder;
mod error;
mod import;
mod model;
mod processor;
#[cfg(feature = "pull")]
mod pull;
mod store;

pub use catalogue::{Catalogue, Entry, Hashes, Quantization};
pub use convert::Checkpoint;
pub use error::ModelError;
pub use import::Import;
pub use model::{Model, Passage, PassageOutput};
pub use processor::vector_instructions;
#[cfg(feature = "pull")]
pub use pull::pull;
pub use store::{Installed, Store, sha256};

/// How far the installation of a model has come.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Progress {
    /// Bytes fetched, and bytes in all.
    Downloading(u64, u64),
    /// Tensors converted, and tensors in all.
    Quantizing(u64, u64),
}
