//! V8's own profiler. A script that every Node.js process loads from `NODE_OPTIONS` switches it on,
//! so it also works behind npm, a shell script or a test runner.

use std::fs;
use std::process::Command;

use hotdiff_schema::Resource;

use super::view::{Values, View};
use super::{Kind, Profiler, Request, Runtime};

pub(super) const PROFILER: Profiler = Profiler {
    name: "node",
    kind: Kind::Runtime(Runtime {
        interpreter: "node",
        extensions: &["js", "cjs", "mjs", "jsx", "ts", "cts", "mts", "tsx"],
        compiles_as_it_runs: true,
        launcher: None,
        tool: None,
        command,
    }),
    samples_cpu: true,
    views: &[
        // The default metric would count the idling of npm, and of every other parent.
        View {
            resource: Resource::Cpu,
            metrics: &["cpu"],
            values: Values::Samples,
        },
        View {
            resource: Resource::Waiting,
            metrics: &["time"],
            values: Values::Sums,
        },
        View {
            resource: Resource::Memory,
            metrics: &["weight"],
            values: Values::Sums,
        },
    ],
};

const HOOK: &str = include_str!("node_profiler.cjs");

/// Makes the workload's own command, in which each process saves its profile in the folder
/// `output`. The user's own `NODE_OPTIONS` are kept.
fn command(request: &Request<'_>) -> Command {
    // If these fail, Node.js says so when it starts.
    let hook = request.output.with_extension("cjs");
    _ = fs::write(&hook, HOOK);
    _ = fs::create_dir_all(request.output);

    let users_options = std::env::var("NODE_OPTIONS").unwrap_or_default();
    let quoted = serde_json::Value::from(hook.to_string_lossy());
    let mut command = request.target.command();
    command
        .env(
            "NODE_OPTIONS",
            format!("--require {quoted} {users_options}"),
        )
        .env("HOTDIFF_OUTPUT", request.output)
        .env("HOTDIFF_RESOURCE", format!("{:?}", request.resource));
    command
}
