//! Chooses the profiler that sees a workload's own functions, if the user has named none.
//!
//! A native profiler sees an interpreter's code, and not the program that it runs. So a workload
//! that spends its time in an interpreter needs that language's own profiler.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::Read;
use std::path::Path;

use hotdiff_profile::{Profile, base_name};
use hotdiff_schema::{Resource, Warning};

use super::probe::{first_that_works, listed};
use super::{Kind, PROFILERS, Profiler, Recorder, RecorderChoice, Runtime};
use crate::Error;

/// A change to a file with one of these extensions is in code that only a native profiler sees.
const NATIVE_SOURCES: [&str; 9] = ["c", "cc", "cpp", "cxx", "h", "hpp", "go", "rs", "pyx"];
/// Linux reads no more than this of a script's first line.
const LONGEST_SHEBANG: u64 = 256;

/// What is known of a workload when its profiler is chosen.
#[derive(Clone, Copy)]
pub(crate) struct Workload<'a> {
    /// Its program and arguments.
    pub command: &'a [String],
    /// How much CPU time each of its programs used in one run, by name, in any unit. It is empty if
    /// no run was watched, or if that was too short to see.
    pub cpu_by_program: &'a BTreeMap<String, u64>,
    /// The paths that differ between the sides, if there are two.
    pub changed: &'a [String],
}

/// The recorder for a workload.
#[derive(Clone)]
pub(crate) struct Chosen {
    pub recorder: Recorder,
    /// What it will record, which is CPU time if it cannot record what was wanted.
    pub resource: Resource,
    /// How the user could get a better one.
    pub advice: Option<Warning>,
}

impl RecorderChoice {
    /// Fails if the user has named a profiler that does not work here, before anything is built. A
    /// command of their own needs the real workload, and is taken on trust.
    pub(crate) fn check(&self) -> Result<(), Error> {
        match self {
            Self::Only(Recorder::Known(profiler)) => match first_that_works([*profiler])? {
                (None, obstacles) => Err(Error::NoRecorder(obstacles)),
                (Some(_), _) => Ok(()),
            },
            Self::Only(Recorder::Custom(_)) | Self::Any | Self::None => Ok(()),
        }
    }

    /// Returns the recorder for a workload and the `wanted` resource, or `None` if the user wants
    /// none. If the profiler of the workload's language is not installed, that is a native one,
    /// with advice on what to install. No setting of the machine is changed.
    pub(crate) fn for_workload(
        &self,
        workload: Workload<'_>,
        wanted: Resource,
    ) -> Result<Option<Chosen>, Error> {
        let recorder = match (self, runtime_of(workload)) {
            (Self::None, _) => return Ok(None),
            (Self::Only(recorder), _) => recorder.clone(),
            (Self::Any, None) => return for_native_code(locatable(wanted, workload)).map(Some),
            (Self::Any, Some((profiler, runtime))) => match &runtime.tool {
                Some(tool) if wanted != Resource::Memory && !tool.is_installed() => {
                    let advice = Warning::InterpreterHidesProgram {
                        interpreter: runtime.interpreter,
                        install: tool.install,
                    };
                    return Ok(Some(Chosen {
                        advice: Some(advice),
                        ..for_native_code(Resource::Cpu)?
                    }));
                }
                _ => Recorder::Known(profiler),
            },
        };

        let resource = match recorder {
            Recorder::Known(profiler) if profiler.can_record(wanted) => wanted,
            // Such a profiler records one other resource, whatever is wanted.
            Recorder::Known(Profiler {
                samples_cpu: false,
                views: [only],
                ..
            }) => only.resource,
            _ => Resource::Cpu,
        };
        Ok(Some(Chosen {
            recorder,
            resource,
            advice: None,
        }))
    }
}

/// Returns the resource by whose profile a growth in the `wanted` one can be located. Go switches
/// stacks in a way that callgrind takes for calls, so its instructions would get the wrong callers.
fn locatable(wanted: Resource, workload: Workload<'_>) -> Resource {
    let is_go = workload.changed.iter().any(|path| path.ends_with(".go"));
    if wanted == Resource::Instructions && is_go {
        Resource::Cpu
    } else {
        wanted
    }
}

/// Returns the first native profiler that works and records the `wanted` resource. Samples of CPU
/// time stand in for instructions, since they show the same work less exactly.
pub(crate) fn for_native_code(wanted: Resource) -> Result<Chosen, Error> {
    let candidates = PROFILERS
        .iter()
        .filter(|profiler| profiler.is_native() && profiler.can_record(wanted));
    match first_that_works(candidates)? {
        (Some(profiler), obstacles) => {
            let is_last_resort = matches!(profiler.kind, Kind::BuiltIn) && !obstacles.is_empty();
            Ok(Chosen {
                recorder: Recorder::Known(profiler),
                resource: wanted,
                advice: is_last_resort.then(|| Warning::SlowerRecorder {
                    cause: listed(&obstacles),
                }),
            })
        }
        (None, _) if wanted == Resource::Instructions => for_native_code(Resource::Cpu),
        (None, obstacles) => Err(Error::NoRecorder(obstacles)),
    }
}

/// Advises another recorder if a native one has mostly seen an interpreter. A command that is
/// recorded only once cannot be watched beforehand, and may start that behind a script.
pub(crate) fn advice_after(profile: &Profile) -> Option<Warning> {
    let mut cpu_by_program = BTreeMap::new();
    for (key, weight) in profile.samples() {
        let program = profile.thread(key.thread).process.clone();
        *cpu_by_program.entry(program).or_default() += weight.samples as u64;
    }

    let (profiler, runtime) = runtime_of(Workload {
        command: &[],
        cpu_by_program: &cpu_by_program,
        changed: &[],
    })?;
    Some(Warning::RecordedInterpreter {
        interpreter: runtime.interpreter,
        recorder: profiler.name,
    })
}

/// Tells whether any of these programs is a runtime that compiles code while it runs.
pub(crate) fn compiles_as_it_runs(cpu_by_program: &BTreeMap<String, u64>) -> bool {
    let mut runtimes = cpu_by_program
        .keys()
        .filter_map(|program| runtime_named(program));
    runtimes.any(|(_, runtime)| runtime.compiles_as_it_runs)
}

/// Returns the profiler of an interpreter, whose name may end in a version.
fn runtime_named(program: &str) -> Option<(&'static Profiler, &'static Runtime)> {
    let is_version = |letter: char| letter.is_ascii_digit() || letter == '.';
    PROFILERS.iter().find_map(|profiler| match &profiler.kind {
        Kind::Runtime(runtime) if runtime.interpreter == program.trim_end_matches(is_version) => {
            Some((profiler, runtime))
        }
        _ => None,
    })
}

/// Returns the profiler of the interpreter that a workload spends most of its time in, if there is
/// one. A diff that changes only native code, such as an extension module, needs a native one even
/// so.
fn runtime_of(workload: Workload<'_>) -> Option<(&'static Profiler, &'static Runtime)> {
    let (profiler, runtime) = runtime_named(&busiest_program(workload)?)?;

    let changes_any = |extensions: &[&str]| {
        let mut changed = workload
            .changed
            .iter()
            .filter_map(|path| path.rsplit_once('.'));
        changed.any(|(_, extension)| extensions.contains(&extension))
    };
    (changes_any(runtime.extensions) || !changes_any(&NATIVE_SOURCES))
        .then_some((profiler, runtime))
}

/// Names the program that used the most CPU time. If none was seen, it goes by the command.
fn busiest_program(workload: Workload<'_>) -> Option<String> {
    let seen = workload.cpu_by_program.iter().filter(|(_, cpu)| **cpu > 0);
    if let Some((name, _)) = seen.max_by_key(|(_, cpu)| **cpu) {
        return Some(name.clone());
    }

    let program = workload.command.first()?;
    interpreter_of_script(program).or_else(|| Some(base_name(program).to_owned()))
}

/// Names the interpreter on the first line of a program that is a script, such as pytest or npm.
fn interpreter_of_script(program: &str) -> Option<String> {
    let mut folders: Vec<_> = std::env::split_paths(&std::env::var_os("PATH")?).collect();
    if program.contains('/') {
        folders = vec![Path::new(".").to_owned()];
    }
    let path = folders
        .iter()
        .map(|folder| folder.join(program))
        .find(|path| path.is_file())?;

    let mut start = Vec::new();
    File::open(path)
        .ok()?
        .take(LONGEST_SHEBANG)
        .read_to_end(&mut start)
        .ok()?;
    let start = String::from_utf8_lossy(&start);
    let mut words = start
        .strip_prefix("#!")?
        .lines()
        .next()?
        .split_whitespace()
        .map(base_name);
    words
        .find(|word| *word != "env" && !word.starts_with('-'))
        .map(str::to_owned)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn chosen(program: &str, cpu: &[(&str, u64)], changed: &str) -> Option<&'static str> {
        let workload = Workload {
            command: &[program.to_owned()],
            cpu_by_program: &cpu
                .iter()
                .map(|(name, cpu)| (name.to_string(), *cpu))
                .collect(),
            changed: &[changed.to_owned()],
        };
        runtime_of(workload).map(|(profiler, _)| profiler.name)
    }

    #[test]
    fn the_busiest_program_decides_and_not_the_one_that_starts_it() {
        assert_eq!(
            chosen("make", &[("make", 1), ("python3.12", 90)], "a.py"),
            Some("py-spy")
        );
        assert_eq!(
            chosen("python3", &[("python3.12", 5), ("app", 90)], "a.py"),
            None
        );
    }

    #[test]
    fn a_diff_of_an_extension_module_needs_a_native_profiler() {
        assert_eq!(chosen("node", &[("node", 90)], "addon.cc"), None);
        assert_eq!(
            chosen("node", &[("node", 90)], "package.json"),
            Some("node")
        );
    }

    #[test]
    fn without_a_watched_run_a_scripts_first_line_decides() {
        let script = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&script, "#!/usr/bin/env -S node --no-warnings\n").unwrap();

        assert_eq!(
            chosen(script.path().to_str().unwrap(), &[], ""),
            Some("node")
        );
    }
}
