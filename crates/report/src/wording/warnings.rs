//! Words each warning: what is wrong, and what to do about it.

use hotdiff_schema::{Circumstance, Runs, Warning};

use super::flaws::flaw;
use super::results_warning;

/// Words a list of warnings, in order.
pub fn warnings(warnings: &[Warning]) -> Vec<String> {
    warnings.iter().map(warning).collect()
}

/// Returns the text that follows `warning:` on a terminal, and that the JSON lists.
fn warning(warning: &Warning) -> String {
    match warning {
        Warning::Flawed { runs, flaw: found } => match runs {
            Some(Runs::File(path)) => format!("{}: {}", path.display(), flaw(found)),
            Some(Runs::Side(side)) => format!("{}: {}", side.name(), flaw(found)),
            None => flaw(found),
        },
        Warning::NotAProfile(path) => {
            format!("{}: not a profile, so not counted as a run", path.display())
        }
        Warning::RepeatedRun(path) => format!("{} is given twice, and counts once", path.display()),
        Warning::SharedRun(path) => {
            format!(
                "{} is given twice; each run needs a recording of its own",
                path.display()
            )
        }
        Warning::RunsDiffer {
            circumstance,
            values: [first, other],
        } => format!(
            "the runs differ in their {} ({} and {}), which may cause the difference",
            name_of(*circumstance),
            quoted(first),
            quoted(other)
        ),
        Warning::OtherVariable(name) => format!(
            "the program names the variable {name}, and its value differs between the sides; if \
             both did the same work all the same, pass --mode total"
        ),
        Warning::UnequalWindows([first, other]) => format!(
            "the recordings are windows of {first} s and {other} s, so they are compared per \
             second; --mode total compares their totals"
        ),
        Warning::EqualWindows(seconds) => format!(
            "every recording lasts {seconds} s; unless each did the same work in that time, use \
             --operations or --mode share"
        ),

        Warning::NoGit { cause } => format!("there are no suspects, because {cause}"),
        Warning::EmptyDiff => "the diff is empty; check the revisions or the patch".to_owned(),
        Warning::PartialSource => "some of the patch's source is not here, so its changes are \
             placed by their lines and hunk headers alone; pass the source with --repo"
            .to_owned(),
        Warning::BackwardsRange => "--head is an ancestor of --base, so the diff undoes commits; \
             swap them unless the older commit is the slow one"
            .to_owned(),
        Warning::OtherRevision {
            side,
            recorded,
            given,
        } => format!(
            "the {} profile was recorded at commit {recorded:.12}, and the diff has {given:.12} \
             there; check the revisions",
            side.name()
        ),
        Warning::StaleSource { side, path } => format!(
            "the {} profile does not seem to come from this version of the source: its lines in \
             {path} fall in other functions, so only names are used there; check the revisions, \
             and the order of --before and --after",
            side.name()
        ),
        Warning::UnrelatedSource => "the profiles do not seem to come from this source: none of \
             their functions is defined in it; check --repo, --symbols and --source-map"
            .to_owned(),
        Warning::ModelUnavailable { cause } => format!("ranked by evidence alone: {cause}"),

        Warning::InterpreterHidesProgram {
            interpreter,
            install,
        } => format!(
            "a native profiler sees the code of {interpreter} itself, and not the program that it \
             runs; for that, run `{install}`"
        ),
        Warning::RecordedInterpreter {
            interpreter,
            recorder,
        } => format!(
            "this shows the code of {interpreter} itself, and not the program that it runs; for \
             that, pass --recorder {recorder}"
        ),
        Warning::NotRecorded { cause } => format!("the sides were only timed, since {cause}"),
        Warning::SlowerRecorder { cause } => format!(
            "hotdiff's own sampler stands in, which pauses the program for each sample, since {cause}"
        ),
        Warning::NoInstructionCounter => "the change is too small to be timed well here, and \
             counting instructions would settle it; for that, install the package valgrind"
            .to_owned(),
        Warning::BenchmarksMixed { slowest } => format!(
            "the profiles cannot tell the benchmarks apart, so only timings are compared; make \
             the command run only {slowest}"
        ),
        Warning::EmptySubmodule { path } => format!(
            "the submodule {path} is left empty, as its commit is not here; run `git submodule \
             update --init --recursive`"
        ),
        Warning::AfterSideStopped => "the after side was stopped before it ended, so it is slower \
             than shown, and was not recorded; a larger --timeout lets it end"
            .to_owned(),
        Warning::FailsUnderRecorder { side, last_lines } => format!(
            "the workload of the {} side fails under the recorder, so only timings are compared; \
             it ended with: {}",
            side.name(),
            last_lines.join(" | ")
        ),
        Warning::NoSamples => "a side has no samples, so only timings are compared; use a \
             longer workload"
            .to_owned(),
        Warning::OtherInput => "the sides read data files that differ, and their results differ \
             too; code may be slower only because it has more to do"
            .to_owned(),
        Warning::BisectionEnded { commit } => format!("bisection ended at commit {commit:.12}"),

        Warning::Results(warning) => results_warning(warning),
        Warning::NotInProfiles => "the profiles do not show this regression; it may be waiting, \
             which traces or a wall-clock profile would show"
            .to_owned(),
        Warning::NotInTraces => "no transaction got slower in the traces; check that they are of \
             the same runs as the results"
            .to_owned(),
        Warning::Saved(text) => text.clone(),
    }
}

fn name_of(circumstance: Circumstance) -> &'static str {
    match circumstance {
        Circumstance::Event => "event",
        Circumstance::Format => "format",
        Circumstance::Host => "host",
        Circumstance::Processor => "processor",
        Circumstance::Arguments => "arguments",
    }
}

/// Sets a value off from the sentence around it. An empty one would not be seen.
fn quoted(value: &str) -> String {
    if value.is_empty() {
        "none".to_owned()
    } else {
        format!("`{value}`")
    }
}
