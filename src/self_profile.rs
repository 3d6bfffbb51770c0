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
    let started = cpu_nanoseconds()?;
    let outcome = work()?;
    let spent = cpu_nanoseconds()? - started;
    let report = profiler.report().build()?;
    drop(profiler);

    // The kernel sends no more signals than its own timer ticks, which may be 100 a second, and the
    // libraries above drop some more. So the samples share the time that was really spent.
    let mut profile = report.pprof()?;
    let count: i64 = profile.sample.iter().map(|sample| sample.value[0]).sum();
    profile.period = spent / count.max(1);
    for sample in &mut profile.sample {
        sample.value[1] = sample.value[0] * profile.period;
    }
    crate::output::save(path, |file| file.write_all(&profile.encode_to_vec()))?;
    Ok(outcome)
}

#[cfg(unix)]
fn cpu_nanoseconds() -> Result<i64> {
    use nix::sys::resource::{UsageWho, getrusage};
    use nix::sys::time::TimeValLike;

    let usage = getrusage(UsageWho::RUSAGE_SELF)?;
    Ok((usage.user_time() + usage.system_time()).num_nanoseconds())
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
