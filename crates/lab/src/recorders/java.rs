//! The JVM's Flight Recorder. Every JVM reads `JAVA_TOOL_OPTIONS`, so it also works behind a
//! script.

use std::process::Command;

use hotdiff_schema::Resource;

use super::view::{Values, View};
use super::{Kind, Profiler, Request, Runtime};

pub(super) const PROFILER: Profiler = Profiler {
    name: "java",
    kind: Kind::Runtime(Runtime {
        interpreter: "java",
        extensions: &["java", "kt", "scala", "groovy", "clj"],
        compiles_as_it_runs: true,
        launcher: None,
        tool: None,
        command,
    }),
    samples_cpu: true,
    views: &[
        View {
            resource: Resource::Waiting,
            metrics: &["cpu", "lock", "monitor-wait", "park", "sleep", "io"],
            values: Values::Sums,
        },
        View {
            resource: Resource::Memory,
            metrics: &["alloc"],
            values: Values::Samples,
        },
    ],
};

/// Without `DebugNonSafepoints`, each sample is credited to the line of the nearest safepoint.
/// Without `stackdepth`, a stack loses all but its innermost 64 frames.
const OPTIONS: &str = "-XX:+UnlockDiagnosticVMOptions -XX:+DebugNonSafepoints \
                       -XX:FlightRecorderOptions=stackdepth=2048";

/// Flight Recorder's own settings leave out these events if they last under 10 ms.
const WAITS: [&str; 9] = [
    "JavaMonitorEnter",
    "JavaMonitorWait",
    "ThreadPark",
    "ThreadSleep",
    "FileForce",
    "FileRead",
    "FileWrite",
    "SocketRead",
    "SocketWrite",
];

/// Makes the workload's own command, in which each JVM saves its recording in the folder `output`.
/// The user's own options are kept.
fn command(request: &Request<'_>) -> Command {
    // If this fails, the JVM says so when it starts.
    _ = std::fs::create_dir_all(request.output);

    let users_options = std::env::var("JAVA_TOOL_OPTIONS").unwrap_or_default();
    let mut start = format!(
        "-XX:StartFlightRecording=filename={},settings=profile",
        request.output.display()
    );
    if request.resource == Resource::Waiting {
        let settings = request.output.with_extension("jfc");
        _ = std::fs::write(&settings, settings_for_short_waits());
        start += &format!(",settings={}", settings.display());
    }

    let mut command = request.target.command();
    command.env(
        "JAVA_TOOL_OPTIONS",
        format!("{OPTIONS} \"{start}\" {users_options}"),
    );
    command
}

/// Returns a file of settings that records each wait of a tenth of a millisecond or more.
fn settings_for_short_waits() -> String {
    let events = WAITS.map(|event| {
        format!(r#"<event name="jdk.{event}"><setting name="threshold">100 us</setting></event>"#)
    });
    format!(
        r#"<configuration version="2.0">{}</configuration>"#,
        events.concat()
    )
}
