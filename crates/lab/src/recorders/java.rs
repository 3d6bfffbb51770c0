//! The JVM's Flight Recorder. Without `DebugNonSafepoints`, it would credit each sample to the line
//! of the nearest safepoint.

use super::{Kind, Profiler};

pub(super) const PROFILER: Profiler = Profiler {
    name: "java",
    kind: Kind::Runtime {
        interpreter: "java",
        template: "\"$0\" -XX:+UnlockDiagnosticVMOptions -XX:+DebugNonSafepoints \
                   -XX:StartFlightRecording=settings=profile,filename={output} {arguments}",
    },
};
