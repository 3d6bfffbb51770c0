//! The profilers that hotdiff can start around a command.
//!
//! To add one, write its module and name it in [`PROFILERS`]. `--recorder` and its help then know
//! it.

mod choose;
mod java;
mod node;
mod perf;
mod probe;
mod python;
mod samply;
mod template;
pub(crate) mod valgrind;
mod view;
mod wall_clock;

use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use hotdiff_engine::{ReadSettings, Run};
use hotdiff_profile::Narrowing;
use hotdiff_schema::Resource;
use regex::Regex;

pub(crate) use self::choose::{
    Chosen, Workload, advice_after, compiles_as_it_runs, for_native_code,
};
pub(crate) use self::probe::{Obstacle, listed};
use self::view::View;
use self::wall_clock::Sampler;
use crate::{Error, go_flags};

/// For native code, the first native one of these that records the resource and works is taken, if
/// the user names none.
const PROFILERS: &[Profiler] = &[
    perf::WITH_COPIED_STACKS,
    perf::WITH_FRAME_POINTERS,
    samply::PROFILER,
    wall_clock::PROFILER,
    valgrind::PROFILER,
    python::PROFILER,
    node::PROFILER,
    java::PROFILER,
];

/// This many samples a second is no multiple of a common timer's rate, so that sampling does not
/// fall into step with periodic work.
const USUAL_RATE: u32 = 997;
/// Memory is sampled once in this many bytes, or more seldom for a large program.
pub(crate) const USUAL_BYTES_PER_SAMPLE: u64 = 64 << 10;
/// perf and samply would ask the servers in this variable for the symbols of what they record.
const DEBUG_SERVERS: &str = "DEBUGINFOD_URLS";

/// A profiler that hotdiff knows by name.
#[derive(Debug)]
pub struct Profiler {
    /// What `--recorder` calls it.
    name: &'static str,
    kind: Kind,
    /// Whether it can record CPU time. That is its recordings' default metric, unless it has a
    /// view.
    samples_cpu: bool,
    /// How each resource that it can record is read.
    views: &'static [View],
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
    /// It is hotdiff's own sampler of machine code.
    BuiltIn,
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
    /// Whether it compiles a program while that runs, so that no two runs execute the same.
    compiles_as_it_runs: bool,
    /// The name of hotdiff's own script that starts the workload under the profiler, if one does.
    launcher: Option<&'static str>,
    /// The program that must be installed to record time, unless the interpreter has one built in.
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
    /// The file to save the profile in. A profiler that saves one for each process makes it a
    /// folder.
    pub output: &'a Path,
    /// Samples a second. A template has no field for this, and keeps its own rate.
    pub rate: u32,
    /// When memory is recorded, a sample is taken once in about this many bytes.
    pub bytes_per_sample: u64,
    /// What is recorded. The profiler is known to be able to.
    pub resource: Resource,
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
}

impl Recorder {
    /// Returns what to call it in a message.
    pub fn name(&self) -> &str {
        match self {
            Self::Known(profiler) => profiler.name,
            Self::Custom(template) => template,
        }
    }

    /// Makes the command that records, and has `run` carry it out. The list of symbol servers is
    /// emptied, so that the profiler does not ask them over the network.
    pub(crate) fn record<T>(&self, request: &Request<'_>, run: impl FnOnce(Command) -> T) -> T {
        let mut sampler = None;
        let mut command = match self {
            Self::Custom(template) => template::command(template, request),
            Self::Known(profiler) => match profiler.kind {
                Kind::Native { command, .. } | Kind::Runtime(Runtime { command, .. }) => {
                    command(request)
                }
                Kind::BuiltIn => {
                    sampler = Some(Sampler::start(request));
                    wall_clock::command(request)
                }
            },
        };
        command.env(DEBUG_SERVERS, "");
        if matches!(self, Self::Known(profiler) if profiler.is_native()) {
            go_flags::keep_programs(&mut command, &request.folder_of_programs());
        }

        let outcome = run(command);
        drop(sampler);
        outcome
    }

    /// Reads what it has recorded, as a profile of the requested resource.
    pub(crate) fn read(
        &self,
        request: &Request<'_>,
        reading: &ReadSettings,
    ) -> Result<Run, hotdiff_engine::Error> {
        let run = self.read_all_metrics(request, reading)?;
        let view = match self {
            Self::Known(profiler) => profiler.view_of(request.resource),
            Self::Custom(_) => None,
        };
        Ok(match view {
            Some(view) => run.edited(|profile| view.apply(profile)),
            None => run,
        })
    }

    /// Reads all that it has recorded of the workload. A launcher's samples are no part of that.
    pub(crate) fn read_all_metrics(
        &self,
        request: &Request<'_>,
        reading: &ReadSettings,
    ) -> Result<Run, hotdiff_engine::Error> {
        let run = Run::read_recording(request.output, reading)?;
        let Self::Known(Profiler {
            kind:
                Kind::Runtime(Runtime {
                    launcher: Some(launcher),
                    ..
                }),
            ..
        }) = self
        else {
            return Ok(run);
        };

        let without_launcher = Narrowing {
            ignore: Regex::new(&format!("{}$", regex::escape(launcher))).ok(),
            ..Narrowing::default()
        };
        let run = run.edited(|profile| without_launcher.apply(profile));
        run.has_samples()
            .then_some(run)
            .ok_or(hotdiff_engine::Error::NothingRecorded)
    }

    /// Tells whether it exits with its workload's status, so that a failure of the recorder is one
    /// of the workload. py-spy does not, and of most users' own commands nothing is known.
    pub(crate) fn passes_status_on(&self) -> bool {
        match self {
            Self::Custom(template) => template::is_the_workload_itself(template),
            Self::Known(profiler) => match &profiler.kind {
                Kind::Native { .. } | Kind::BuiltIn => true,
                Kind::Runtime(runtime) => runtime.tool.is_none(),
            },
        }
    }

    /// Tells whether it can record a process that is already running. A user's own is trusted to.
    pub(crate) fn can_attach(&self) -> bool {
        match self {
            Self::Known(profiler) => {
                profiler.samples_cpu && matches!(profiler.kind, Kind::Native { .. })
            }
            Self::Custom(_) => true,
        }
    }
}

impl Profiler {
    fn is_native(&self) -> bool {
        !matches!(self.kind, Kind::Runtime(_))
    }

    fn can_record(&self, resource: Resource) -> bool {
        (resource == Resource::Cpu && self.samples_cpu) || self.view_of(resource).is_some()
    }

    fn view_of(&self, resource: Resource) -> Option<&View> {
        self.views.iter().find(|view| view.resource == resource)
    }
}

impl<'a> Request<'a> {
    /// Asks for a resource at the usual rates.
    pub fn new(target: &'a Target, output: &'a Path, resource: Resource) -> Self {
        Self {
            target,
            output,
            rate: USUAL_RATE,
            bytes_per_sample: USUAL_BYTES_PER_SAMPLE,
            resource,
        }
    }

    /// Returns the folder in which programs are kept that the workload builds and would delete.
    pub fn folder_of_programs(&self) -> PathBuf {
        self.output.with_extension("programs")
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
