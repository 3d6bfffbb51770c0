//! `--self-profile`: hotdiff profiles itself with the pprof crate.

use std::path::Path;

use anyhow::Result;

/// Runs `work`, and saves its profile if there is a path to save it to.
#[cfg(unix)]
pub fn around<T>(path: Option<&Path>, work: impl FnOnce() -> Result<T>) -> Result<T> {
    use std::io::Write;

    use pprof::protos::Message;

    let Some(path) = path else { return work() };
    // Unwinding from a signal that interrupts one of these libraries can deadlock.
    let profiler = pprof::ProfilerGuardBuilder::default()
        .frequency(997)
        .blocklist(&["libc", "libgcc", "pthread", "vdso"])
        .build()?;
    let outcome = work()?;
    let report = profiler.report().build()?;
    drop(profiler);
    let profile = report.pprof()?;
    crate::output::save(path, |file| file.write_all(&profile.encode_to_vec()))?;
    Ok(outcome)
}

/// The pprof crate needs Unix signals.
#[cfg(not(unix))]
pub fn around<T>(path: Option<&Path>, work: impl FnOnce() -> Result<T>) -> Result<T> {
    anyhow::ensure!(
        path.is_none(),
        "--self-profile works on Unix only; profile hotdiff with samply instead"
    );
    work()
}
