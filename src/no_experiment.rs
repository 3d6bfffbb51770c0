//! `run`, `bisect`, `verify` and `record` need Unix process groups.

use std::path::Path;

use anyhow::{Result, bail};
use hotdiff_schema::Report;

use crate::flags::{RecordFlags, RunFlags, VerifyFlags};

const UNIX_ONLY: &str = "this command works on Linux and macOS only; record each build with samply, and use `hotdiff triage`";

pub fn run(_: &RunFlags, _: bool) -> Result<Option<Report>> {
    bail!(UNIX_ONLY)
}

pub fn verify(_: &Path, _: &VerifyFlags) -> Result<Option<Report>> {
    bail!(UNIX_ONLY)
}

pub fn record(_: &RecordFlags) -> Result<()> {
    bail!(UNIX_ONLY)
}

pub fn working_recorder() -> Result<String> {
    bail!(
        "hotdiff starts a recorder on Linux and macOS only; record with samply, and use `hotdiff triage`"
    )
}

pub fn recorder_names() -> String {
    "samply".to_owned()
}
