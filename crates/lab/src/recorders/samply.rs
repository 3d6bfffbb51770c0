//! samply, which works on macOS too.

use std::process::Command;

use super::{Kind, Profiler, Request, Target};

pub(super) const PROFILER: Profiler = Profiler {
    name: "samply",
    kind: Kind::Native {
        command,
        most_paranoid: 1,
        install: "`cargo install samply` installs it",
    },
    samples_cpu: true,
    views: &[],
};

/// Makes the command line. Without `--save-only`, samply would start a server and a browser.
fn command(request: &Request<'_>) -> Command {
    let mut command = Command::new("samply");
    command.args(["record", "--save-only", "--rate", &request.rate.to_string()]);
    command.arg("-o").arg(request.output);

    match request.target {
        Target::Command(words) => _ = command.arg("--").args(words),
        Target::Process { pid, duration } => {
            command.args(["-p", &pid.to_string()]);
            if let Some(duration) = duration {
                command.args(["--duration", &duration.as_secs_f64().to_string()]);
            }
        }
    }
    command
}
