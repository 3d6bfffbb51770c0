//! Builds revisions in scratch work trees, times and records them, and reverts or bisects until
//! the cause of a regression is a measured fact.
//!
//! The user's repository is only read. Everything is written below [`Plan::sessions`].
#![cfg(unix)]

mod attempt;
mod bench;
mod bisect;
mod conclusion;
mod error;
mod git;
mod input;
mod lab;
mod observe;
mod own_code;
mod plan;
mod process;
mod recorder;
mod recording;
mod result;
mod rounds;
mod search;
mod session;
mod sides;
mod variables;
mod widen;
mod workload;

pub use bisect::bisect;
pub use error::Error;
pub use lab::{Ranker, run, verify};
pub use plan::{Plan, Progress};
pub use process::Ending;
pub use recorder::{Recorder, Target, record};
