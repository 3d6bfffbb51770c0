//! The JVM's Flight Recorder. Every JVM reads `JAVA_TOOL_OPTIONS`, so it also works behind a script.

use std::process::Command;

use super::{Kind, Profiler, Request, Runtime};

pub(super) const PROFILER: Profiler = Profiler {
    name: "java",
    kind: Kind::Runtime(Runtime {
        interpreter: "java",
        extensions: &["java", "kt", "scala", "groovy", "clj"],
        tool: None,
        command,
    }),
};

/// Without `DebugNonSafepoints`, each sample is credited to the line of the nearest safepoint.
/// Without `stackdepth`, a stack loses all but its innermost 64 frames.
const OPTIONS: &str = "-XX:+UnlockDiagnosticVMOptions -XX:+DebugNonSafepoints \
                       -XX:FlightRecorderOptions=stackdepth=2048";

/// Makes the workload's own command, in which each JVM saves its recording in the folder `output`.
/// The user's own options are kept.
fn command(request: &Request<'_>) -> Command {
    // If this fails, the JVM says so when it starts.
    _ = std::fs::create_dir_all(request.output);

    let users_options = std::env::var("JAVA_TOOL_OPTIONS").unwrap_or_default();
    let start = format!(
        "-XX:StartFlightRecording=settings=profile,filename={}",
        request.output.display()
    );
    let mut command = request.target.command();
    command.env(
        "JAVA_TOOL_OPTIONS",
        format!("{OPTIONS} \"{start}\" {users_options}"),
    );
    command
}
