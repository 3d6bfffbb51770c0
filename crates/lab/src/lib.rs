//! Builds revisions in scratch checkouts, times and records them, and reverts or bisects until the
//! cause of a regression is a measured fact.
//!
//! The user's repository is only read. Everything is written below [`Plan::sessions`].
//!
//! # Terms
//!
//! - The **sides** are the two builds that are compared, `before` and `after`.
//! - The **gap** is how much more the after side costs than the before side.
//! - A **trial** is a third build: the after side with some changes reverted, or a commit between
//!   the sides. It **recovers** the share of the gap that it does not have.
//! - A **round** runs each build once, so that a drifting machine affects them all alike.
//!
//! # Where to start
//!
//! `run.rs` has the steps of `hotdiff run` in order. They use `checkouts` to build, `timing` to
//! judge, `record` to profile, `coverage` to count what ran, and `verify` to search by reverts.
#![cfg(unix)]

mod bisect;
mod checkouts;
mod checkup;
mod coverage;
mod error;
mod go_flags;
mod harnesses;
mod lab;
mod metrics;
mod plan;
mod process;
mod project;
mod record;
mod recorders;
mod run;
mod search_paths;
mod session;
mod timing;
mod verify;
mod workload;

pub use bisect::bisect;
pub use checkup::{instruction_counter, native_recorder, obstacle_to};
pub use error::Error;
pub use lab::Listener;
pub use plan::Plan;
pub use record::record;
pub use recorders::{Recorder, RecorderChoice, Target};
pub use run::{run, verify};
