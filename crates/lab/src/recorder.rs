//! Starts a profiler around a command, and makes a profile that stands alone of what it saves.

use std::path::Path;
use std::process::Command;
use std::sync::LazyLock;
use std::time::Duration;

use hotdiff_engine::Reading;
use hotdiff_profile::{Profile, ReadWarning, base_name};
use nix::sys::signal::{SigSet, Signal};

use crate::git::Git;
use crate::process::{Process, shell};
use crate::{Ending, Error};

const PARANOID: &str = "/proc/sys/kernel/perf_event_paranoid";
/// perf and samply ask these servers for the symbols of what they record.
const DEBUG_SERVERS: &str = "DEBUGINFOD_URLS";
/// Samples a second. It is no multiple of a common timer's rate.
pub(crate) const USUAL_RATE: u32 = 997;

/// A language whose functions a native profiler does not see.
struct Runtime {
    program: &'static str,
    recorder: &'static str,
    command: &'static str,
}

const RUNTIMES: [Runtime; 3] = [
    Runtime {
        program: "python",
        recorder: "py-spy",
        command: "py-spy record -f speedscope -o {output} -- {command}",
    },
    Runtime {
        program: "node",
        recorder: "node",
        command: r#""$0" --cpu-prof --cpu-prof-dir=/ --cpu-prof-name={output} {arguments}"#,
    },
    Runtime {
        program: "java",
        recorder: "java",
        command: r#""$0" -XX:+UnlockDiagnosticVMOptions -XX:+DebugNonSafepoints -XX:StartFlightRecording=settings=profile,filename={output} {arguments}"#,
    },
];

/// Without privileges, perf leaves out the kernel's samples and still asks for its call chains,
/// which recent kernels refuse.
static MAY_WALK_KERNEL: LazyLock<bool> = LazyLock::new(|| {
    let mut probe = Command::new("perf");
    probe.args([
        "record",
        "--no-bpf-event",
        "-e",
        "cpu-clock",
        "-g",
        "-o",
        "-",
        "true",
    ]);
    probe
        .env(DEBUG_SERVERS, "")
        .output()
        .is_ok_and(|output| output.status.success())
});

/// A profiler.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Recorder {
    /// perf if it works here, or else samply.
    Any,
    /// perf, copying stacks, which needs no frame pointers.
    Perf,
    /// perf, following frame pointers, which costs less.
    PerfFramePointers,
    /// samply.
    Samply,
    /// A shell command with the fields `{output}`, and `{command}` or `{arguments}`.
    Command(String),
    /// Runs are only timed.
    None,
}

/// What to record.
#[derive(Clone, Debug)]
pub enum Target {
    /// A program and its arguments.
    Command(Vec<String>),
    /// A running process, until it ends, this time is over, or the user interrupts.
    Process(u32, Option<Duration>),
}

impl std::str::FromStr for Recorder {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        Ok(match text {
            "perf" => Self::Perf,
            "perf-fp" => Self::PerfFramePointers,
            "samply" => Self::Samply,
            "none" => Self::None,
            _ if let Some(own) = RUNTIMES.iter().find(|it| it.recorder == text) => {
                Self::Command(own.command.to_owned())
            }
            _ if text.contains("{output}") => Self::Command(text.to_owned()),
            _ => {
                return Err(
                    "write perf, perf-fp, samply, py-spy, node, java, none, or a command with {output} and {command} in it",
                );
            }
        })
    }
}

/// Records in the current folder, with the user's terminal. Returns the profile and its warnings.
pub fn record(
    recorder: &Recorder,
    target: &Target,
    reading: &Reading,
) -> Result<(Profile, Vec<String>), Error> {
    let starts_runtime = RUNTIMES
        .iter()
        .any(|it| *recorder == Recorder::Command(it.command.into()));
    if starts_runtime && matches!(target, Target::Process(..)) {
        return Err(Error::NoRecorder(
            "this one has no {pid}, which --pid needs".to_owned(),
        ));
    }
    let folder = tempfile::tempdir().map_err(Error::io(&std::env::temp_dir()))?;
    let raw = folder.path().join("profile");
    let mut command = recorder
        .working()?
        .command(target, &raw, USUAL_RATE)
        .ok_or_else(|| Error::NoRecorder("`none` records nothing".to_owned()))?;
    let failed = |how| Error::Failed {
        what: "the recorder".to_owned(),
        how: Ending::Other(how),
        advice: "see its messages above",
        output: String::new(),
    };
    let mut child = command
        .spawn()
        .map_err(|cause| failed(format!("could not be started ({cause})")))?;
    // Ctrl-C is for the recorder, which then saves what it has. No other thread runs yet.
    _ = SigSet::from(Signal::SIGINT).thread_block();
    let status = child.wait().map_err(|cause| failed(cause.to_string()))?;
    if raw.metadata().map_or(0, |it| it.len()) == 0 {
        return Err(failed(format!("saved nothing ({status})")));
    }
    let (mut profile, mut warnings) = hotdiff_engine::symbolize(&raw, reading)?;
    warnings
        .iter_mut()
        .for_each(|warning| *warning = warning.replace(&format!("{}: ", raw.display()), ""));
    // A shell reports an interrupt or a request to stop with these, and both are how a server ends.
    if let Some(status) = status.code().filter(|code| ![0, 130, 143].contains(code)) {
        let failure = ReadWarning::CommandFailed { status };
        warnings.push(failure.to_string());
        profile
            .warnings
            .extend(recorder.passes_status_on().then_some(failure));
    }
    if let Target::Command(words) = target {
        profile.capture.command = Some(words.clone());
        profile.capture.variables = crate::variables::named_by(words);
    }
    let git = Git(Path::new("."), &[]);
    let is_changed = git
        .run(&["status", "--porcelain", "--untracked-files=no"])
        .is_ok_and(|listing| !listing.is_empty());
    profile.capture.revision = git
        .run(&["rev-parse", "HEAD"])
        .ok()
        .map(|hash| hash + if is_changed { "+changes" } else { "" });
    Ok((profile, warnings))
}

impl Recorder {
    /// A warning, if no recorder was chosen and the command's language needs its own.
    pub fn doubt(&self, command: &[String]) -> Option<String> {
        let is_version = |letter: char| letter.is_ascii_digit() || letter == '.';
        let name = base_name(command.first()?).trim_end_matches(is_version);
        let own = RUNTIMES
            .iter()
            .find(|it| it.program == name && *self == Self::Any)?;
        Some(format!(
            "a native profiler sees the code of {name} itself, and not the program that it runs; for that, pass --recorder {}",
            own.recorder
        ))
    }

    /// Whether it exits as its command did. py-spy does not, and of a user's own nothing is known.
    pub(crate) fn passes_status_on(&self) -> bool {
        !matches!(self, Self::Command(line) if !line.starts_with(r#""$0""#))
    }

    /// This one, or the first that works. No setting of the machine is changed.
    pub fn working(&self) -> Result<Self, Error> {
        let choices = match self {
            Self::Command(_) | Self::None => return Ok(self.clone()),
            Self::Any => vec![Self::Perf, Self::Samply],
            named => vec![named.clone()],
        };
        let folder = tempfile::tempdir().map_err(Error::io(&std::env::temp_dir()))?;
        let mut obstacles = Vec::new();
        for recorder in choices {
            let Some(mut probe) = recorder.command(
                &Target::Command(vec!["true".to_owned()]),
                &folder.path().join("probe"),
                USUAL_RATE,
            ) else {
                continue;
            };
            let Err(failure) =
                Process::start(&mut probe).and_then(|it| it.finish(Duration::from_secs(30)))
            else {
                return Ok(recorder);
            };
            // What each needs in order to sample a user's own processes.
            let (name, most, package) = match recorder {
                Self::Samply => ("samply", 1, "`cargo install samply` installs it"),
                _ => ("perf", 2, "its package is linux-perf, linux-tools or perf"),
            };
            let level = std::fs::read_to_string(PARANOID)
                .ok()
                .and_then(|text| text.trim().parse::<i32>().ok());
            obstacles.push(match (failure.output.lines().find(|line| line.len() > 8), level.filter(|level| *level > most)) {
                (None, _) if matches!(failure.how, Ending::NotStarted(_)) => format!("{name} is not installed ({package})"),
                (None, _) => format!("{name} {}", failure.how),
                (_, Some(level)) => format!("{name} needs kernel.perf_event_paranoid at {most} or less, and it is {level} (`sudo sysctl kernel.perf_event_paranoid={most}` sets it)"),
                (Some(said), None) => format!("{name} says \"{}\" (a container must allow perf_event_open)", said.trim()),
            });
        }
        Err(Error::NoRecorder(obstacles.join("; ")))
    }

    pub(crate) fn command(&self, target: &Target, output: &Path, rate: u32) -> Option<Command> {
        let (pid, words) = match target {
            Target::Command(words) => (None, words.clone()),
            Target::Process(pid, time) => (
                Some(pid.to_string()),
                time.iter()
                    .flat_map(|time| ["sleep".to_owned(), time.as_secs_f64().to_string()])
                    .collect(),
            ),
        };
        let (rate, mut command) = (
            rate.to_string(),
            Command::new(if *self == Self::Samply {
                "samply"
            } else {
                "perf"
            }),
        );
        match self {
            Self::None => return None,
            Self::Command(line) => {
                let fields = [
                    ("{output}", r#""$HOTDIFF_OUTPUT""#),
                    ("{command}", r#""$0" "$@""#),
                    ("{arguments}", r#""$@""#),
                    ("{pid}", r#""$HOTDIFF_PID""#),
                ];
                command = shell(
                    &fields
                        .iter()
                        .fold(format!("trap : INT; {line}"), |line, (field, value)| {
                            line.replace(field, value)
                        }),
                );
                command
                    .env("HOTDIFF_OUTPUT", output)
                    .env(DEBUG_SERVERS, "")
                    .envs(pid.map(|pid| ("HOTDIFF_PID", pid)))
                    .args(words);
                return Some(command);
            }
            Self::Samply => command.args(["record", "--save-only", "--rate", &rate]),
            Self::Any | Self::Perf | Self::PerfFramePointers => {
                let stacks = if *self == Self::PerfFramePointers {
                    "fp"
                } else {
                    "dwarf,8192"
                };
                // With BPF events, perf waits up to a second before it exits.
                command.args([
                    "record",
                    "--quiet",
                    "--no-bpf-event",
                    "--no-buildid-cache",
                    "-e",
                    "cpu-clock",
                ]);
                command.args((!*MAY_WALK_KERNEL).then_some("--user-callchains"));
                command.args(["-F", &rate, "--call-graph", stacks])
            }
        };
        command
            .env(DEBUG_SERVERS, "")
            .arg("-o")
            .arg(output)
            .args(pid.iter().flat_map(|pid| ["-p", pid]));
        match target {
            Target::Process(_, Some(time)) if *self == Self::Samply => {
                command.args(["--duration", &time.as_secs_f64().to_string()])
            }
            _ => command
                .args((!words.is_empty()).then_some("--"))
                .args(words),
        };
        Some(command)
    }
}
