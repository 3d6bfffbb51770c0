//! Tries the tools that only some experiments need, for `hotdiff doctor`.

use hotdiff_schema::{Resource, Warning};

use crate::recorders::{for_native_code, listed};
use crate::timing::Counter;
use crate::{Error, RecorderChoice};

/// Names the profiler that records the CPU time of native programs here. It comes with advice if
/// that is only a stand-in for a better one.
pub fn native_recorder() -> Result<(String, Option<Warning>), Error> {
    let chosen = for_native_code(Resource::Cpu)?;
    Ok((chosen.recorder.name().to_owned(), chosen.advice))
}

/// Names the tool that counts instructions here, if there is one.
pub fn instruction_counter() -> Option<&'static str> {
    Counter::available().map(|counter| counter.name)
}

/// Says why the profiler of this name does not work here, and how to mend that. Gives `None` if it
/// works.
pub fn obstacle_to(profiler: &str) -> Option<String> {
    match RecorderChoice::parse(profiler)
        .and_then(|choice| choice.check())
        .err()?
    {
        Error::NoRecorder(obstacles) => Some(listed(&obstacles)),
        other => Some(other.to_string()),
    }
}
