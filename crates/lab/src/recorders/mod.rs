//! The profilers that hotdiff can start around a command.
//!
//! To add one, write its module and name it in [`PROFILERS`]. `--recorder` and its help then know
//! it.

mod choose;
mod java;
mod node;
mod perf;
mod probe;
mod py_spy;
mod samply;
mod template;

use std::path::Path;
use std::process::Command;
use std::time::Duration;

pub(crate) use self::choose::Workload;
pub(crate) use self::probe::Obstacle;
use crate::Error;

/// For native code, the first native one of these that works is taken, if the user names none.
const PROFILERS: &[Profiler] = &[
    perf::WITH_COPIED_STACKS,
    perf::WITH_FRAME_POINTERS,
    samply::PROFILER,
    py_spy::PROFILER,
    node::PROFILER,
    java::PROFILER,
];

/// This many samples a second is no multiple of a common timer's rate, so that sampling does not
/// fall into step with periodic work.
pub(crate) const USUAL_RATE: u32 = 997;
/// perf and samply would ask the servers in this variable for the symbols of what they record.
const DEBUG_SERVERS: &str = "DEBUGINFOD_URLS";

/// A profiler that hotdiff knows by name.
#[derive(Debug)]
pub struct Profiler {
    /// What `--recorder` calls it.
    name: &'static str,
    kind: Kind,
}

/// What a profiler sees, and how it is started.
#[derive(Debug)]
enum Kind {
    /// It samples machine code through the kernel, which may forbid that.
    Native {
        /// Makes its command line.
        command: fn(&Request<'_>) -> Command,
        /// The highest `kernel.perf_event_paranoid` at which it may sample a user's own processes.
        most_paranoid: i32,
        /// How to install it, as a clause.
        install: &'static str,
    },
    /// It sees the functions of one language, where a native profiler sees only the interpreter.
    Runtime(Runtime),
}

/// A profiler of one language.
#[derive(Debug)]
struct Runtime {
    /// The interpreter's name, without a version.
    interpreter: &'static str,
    /// The extensions of the source files whose functions it sees.
    extensions: &'static [&'static str],
    /// The program that must be installed for it, unless the interpreter has it built in.
    tool: Option<Tool>,
    /// Makes its command line.
    command: fn(&Request<'_>) -> Command,
}

/// A program that users may have to install.
#[derive(Debug)]
struct Tool {
    program: &'static str,
    /// The command that installs it.
    install: &'static str,
}

/// What `--recorder` asks for.
#[derive(Clone, Debug)]
pub enum RecorderChoice {
    /// The one that suits the workload.
    Any,
    /// This one and no other.
    Only(Recorder),
    /// Runs are only timed.
    None,
}

/// A way to record a profile.
#[derive(Clone, Debug)]
pub enum Recorder {
    /// A profiler that hotdiff knows.
    Known(&'static Profiler),
    /// The user's own shell command, with the fields `{output}`, and `{command}` or `{pid}`.
    Custom(String),
}

/// What to record.
#[derive(Clone, Debug)]
pub enum Target {
    /// A program and its arguments.
    Command(Vec<String>),
    /// A running process, until it ends or the user interrupts.
    Process {
        /// Its id.
        pid: u32,
        /// The recording also ends after this long.
        duration: Option<Duration>,
    },
}

/// What a profiler is asked to do.
pub(crate) struct Request<'a> {
    pub target: &'a Target,
    /// The file to save the profile in. A profiler that saves one for each process makes it a folder.
    pub output: &'a Path,
    /// Samples a second. A template has no field for this, and keeps its own rate.
    pub rate: u32,
}

impl RecorderChoice {
    /// Reads the value of `--recorder`: the name of a known profiler, `none`, or a shell command of
    /// the user's own. That must have `{output}`, or hotdiff could not find its profile.
    pub fn parse(text: &str) -> Result<Self, Error> {
        match PROFILERS.iter().find(|profiler| profiler.name == text) {
            Some(profiler) => Ok(Self::Only(Recorder::Known(profiler))),
            None if text == "none" => Ok(Self::None),
            None if text.contains("{output}") => Ok(Self::Only(Recorder::Custom(text.to_owned()))),
            None => Err(Error::UnknownRecorder(text.to_owned())),
        }
    }

    /// Lists the names of the known profilers, separated by commas.
    pub fn names() -> String {
        PROFILERS
            .iter()
            .map(|profiler| profiler.name)
            .collect::<Vec<_>>()
            .join(", ")
    }

    /// Returns the recorder to use, or `None` if none is wanted. A native profiler is first tried
    /// on a trivial command, so that one that cannot work here fails before anything is built.
    /// Other recorders need the real workload, and are taken on trust. No setting of the machine is
    /// changed.
    pub fn resolve(&self) -> Result<Option<Recorder>, Error> {
        let candidates: Vec<_> = match self {
            Self::None => return Ok(None),
            Self::Only(custom @ Recorder::Custom(_)) => return Ok(Some(custom.clone())),
            Self::Only(Recorder::Known(profiler)) => vec![*profiler],
            Self::Any => PROFILERS
                .iter()
                .filter(|profiler| profiler.is_native())
                .collect(),
        };
        probe::first_that_works(&candidates).map(|profiler| Some(Recorder::Known(profiler)))
    }
}

impl Recorder {
    /// Returns what to call it in a message.
    pub fn name(&self) -> &str {
        match self {
            Self::Known(profiler) => profiler.name,
            Self::Custom(template) => template,
        }
    }

    /// Makes the command that records. It empties the list of symbol servers, so that the profiler
    /// does not ask them over the network.
    pub(crate) fn command(&self, request: &Request<'_>) -> Command {
        let mut command = match self {
            Self::Custom(template) => template::command(template, request),
            Self::Known(profiler) => match profiler.kind {
                Kind::Native { command, .. } | Kind::Runtime(Runtime { command, .. }) => {
                    command(request)
                }
            },
        };
        command.env(DEBUG_SERVERS, "");
        command
    }

    /// Tells whether it exits with its workload's status, so that a failure of the recorder is one
    /// of the workload. py-spy does not, and of most users' own commands nothing is known.
    pub(crate) fn passes_status_on(&self) -> bool {
        match self {
            Self::Custom(template) => template::is_the_workload_itself(template),
            Self::Known(profiler) => match &profiler.kind {
                Kind::Native { .. } => true,
                Kind::Runtime(runtime) => runtime.tool.is_none(),
            },
        }
    }

    /// Tells whether it can record a process that is already running. A user's own is trusted to.
    pub(crate) fn can_attach(&self) -> bool {
        match self {
            Self::Known(profiler) => profiler.is_native(),
            Self::Custom(_) => true,
        }
    }
}

impl Profiler {
    fn is_native(&self) -> bool {
        matches!(self.kind, Kind::Native { .. })
    }
}

impl Tool {
    fn is_installed(&self) -> bool {
        Command::new(self.program).arg("--version").output().is_ok()
    }
}

impl Target {
    /// Makes the command that is to be recorded, for a profiler that its environment switches on.
    fn command(&self) -> Command {
        let mut words = self.words().into_iter();
        let mut command = Command::new(words.next().unwrap_or_default());
        command.args(words);
        command
    }

    /// Returns the command for a recorder to run. One that attaches to a process stops when its
    /// command ends, so a `sleep` limits that recording's length.
    fn words(&self) -> Vec<String> {
        match self {
            Self::Command(words) => words.clone(),
            Self::Process {
                duration: Some(duration),
                ..
            } => {
                vec!["sleep".to_owned(), duration.as_secs_f64().to_string()]
            }
            Self::Process { duration: None, .. } => Vec::new(),
        }
    }
}
