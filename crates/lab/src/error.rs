//! Why an experiment gave no report.

use std::path::{Path, PathBuf};

use hotdiff_schema::Stop;

use crate::checkouts::Slot;
use crate::process::{Failure, last_lines};
use crate::recorders::{Obstacle, listed};

/// An error shows this many of the lines that a failed command printed.
const LINES_SHOWN: usize = 15;

/// A failure of an experiment. Each message has the cause and the next step.
#[derive(Debug, thiserror::Error)]
#[expect(
    missing_docs,
    reason = "each message says what its variant and fields mean"
)]
pub enum Error {
    #[error("{task}{} {}; {}", of_side(*.slot), .failure.ending, .task.advice())]
    Failed {
        task: Task,
        slot: Option<Slot>,
        failure: Box<Failure>,
    },
    #[error(
        "--ready succeeds before the server is started; stop the other server that answers, or \
         use another port"
    )]
    ReadyTooEarly,
    #[error(
        "{}: {cause}; check its permissions and the free space, or set HOTDIFF_RUNS to another \
         folder", .path.display()
    )]
    Io {
        path: PathBuf,
        cause: std::io::Error,
    },
    #[error("--copy {}: {cause}; name a file or folder inside the repository", .path.display())]
    Copy { path: PathBuf, cause: CopyFault },
    #[error(
        "{0} is in your own work tree, so every build would run the same file; give its path \
         from the current folder"
    )]
    OutsideScratch(String),
    #[error(
        "the workload opens {}, which is in your own work tree, so both sides would run the same \
         code; make it use the copy below $HOTDIFF_TREE", .0.display()
    )]
    UsesWorkTree(PathBuf),
    #[error(
        "the workload uses {}, which lies outside the checkout and which each side's build \
         replaces, so both sides would run the same code; make the build write below \
         $HOTDIFF_TREE, and unset any shared CARGO_TARGET_DIR", .0.display()
    )]
    SharedOutput(PathBuf),
    #[error(
        "standard input {0}, so not every run can be given the same; redirect it from a file, or \
         from /dev/null"
    )]
    Input(InputFault),
    #[error(
        "the workload of this report read its standard input; redirect the same input to this \
         command"
    )]
    InputNeeded,
    #[error(
        "--base is not an ancestor of --head; bisect needs a line of commits from the fast one \
         to the slow one"
    )]
    NoLine,
    #[error(
        "--recorder {0}: write {names}, none, or a command with {{output}} and {{command}} in it",
        names = crate::RecorderChoice::names()
    )]
    UnknownRecorder(String),
    #[error(
        "no recorder works here: {}; or pass --recorder with a command of your own, or `none`",
        listed(.0)
    )]
    NoRecorder(Vec<Obstacle>),
    #[error(
        "there is nothing to verify: this report has no regression, or no diff; pass one from \
         `triage` or `run` that has both"
    )]
    NothingToVerify,
    #[error("the instructions of the workload could not be counted; `hotdiff doctor` says why")]
    NotCounted,
    #[error(
        "a run gave no reading of what got worse; make it print every benchmark, and last over 10 ms"
    )]
    NotReported,
    #[error("the search was stopped")]
    Stopped(Stop),
    #[error(transparent)]
    Git(#[from] hotdiff_git::GitError),
    #[error(transparent)]
    Engine(#[from] hotdiff_engine::Error),
}

/// The part that a command plays in an experiment.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Task {
    #[error("the build")]
    Build,
    #[error("the workload")]
    Workload,
    #[error("the server")]
    Server,
    #[error("the load")]
    Load,
    #[error("the recorder")]
    Recorder,
    /// `hotdiff record` lets the recorder print to the terminal.
    #[error("the recorder")]
    VisibleRecorder,
}

/// What is wrong with a path that `--copy` names.
#[derive(Clone, Copy, Debug, thiserror::Error)]
pub enum CopyFault {
    #[error("it is not in the repository")]
    Outside,
    #[error("there is no such file")]
    Missing,
    #[error("it is a link into your work tree")]
    LinkIntoWorkTree,
}

/// Why standard input cannot be replayed.
#[derive(Clone, Copy, Debug, thiserror::Error)]
pub enum InputFault {
    #[error("began to arrive after the runs had started")]
    Late,
    #[error("did not end within --timeout")]
    Endless,
    #[error("is a pipe of over 4 GiB")]
    TooLarge,
}

impl Error {
    /// Returns the lines of a failed command's output that are likeliest to say why it failed.
    /// Those are the last, unless a build printed an error before them: compilers go on with
    /// warnings, and with errors that follow from the first.
    pub fn telling_lines(&self) -> Vec<&str> {
        let Self::Failed { task, failure, .. } = self else {
            return Vec::new();
        };
        let mut lines = last_lines(&failure.output, usize::MAX);

        let start_of_last = lines.len().saturating_sub(LINES_SHOWN);
        let first_error = lines[..start_of_last]
            .iter()
            .position(|line| *task == Task::Build && is_compiler_error(line));
        lines.drain(..first_error.unwrap_or(start_of_last));
        lines.truncate(LINES_SHOWN);
        lines
    }

    /// Adds which checkout a command failed in. Other errors stay as they are.
    pub(crate) fn in_slot(self, slot: Slot) -> Self {
        match self {
            Self::Failed { task, failure, .. } => Self::Failed {
                task,
                slot: Some(slot),
                failure,
            },
            other => other,
        }
    }

    /// Returns the conversion of an I/O error at this path, for `map_err`.
    pub(crate) fn io(path: &Path) -> impl Fn(std::io::Error) -> Self {
        |cause| Self::Io {
            path: path.to_owned(),
            cause,
        }
    }
}

impl Task {
    /// Makes the error for a failure of this task.
    pub(crate) fn failed(self, failure: Failure) -> Error {
        Error::Failed {
            task: self,
            slot: None,
            failure: Box::new(failure),
        }
    }

    /// Returns the next step for a user who sees this task fail.
    fn advice(self) -> &'static str {
        match self {
            Self::Build => {
                "it must succeed in a fresh checkout; --copy brings files that git does not track"
            }
            Self::Workload | Self::Server | Self::Load => {
                "it must succeed on both sides within --timeout; --copy brings files that git \
                 does not track"
            }
            Self::Recorder => "check --recorder, or pass `none`",
            Self::VisibleRecorder => "see its messages above",
        }
    }
}

/// Names a failed command's checkout in a message, if that is known.
fn of_side(slot: Option<Slot>) -> String {
    slot.map(|slot| format!(" of the {} side", slot.name()))
        .unwrap_or_default()
}

/// Tells whether a line begins an error as rustc, gcc, clang and javac write it.
fn is_compiler_error(line: &str) -> bool {
    line.starts_with("error") || line.contains(": error: ") || line.contains(": fatal error: ")
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::process::Ending;

    #[test]
    fn warnings_after_a_builds_error_do_not_hide_it() {
        let first_shown = |task: Task| {
            let output = "compiling\na.c:3: error: no such name\n".to_owned();
            let error = task.failed(Failure {
                output: output + &"warning: unused\n".repeat(LINES_SHOWN),
                ..Failure::new(Ending::Lost(std::io::ErrorKind::Other))
            });
            error.telling_lines()[0].to_owned()
        };

        assert_eq!(first_shown(Task::Build), "a.c:3: error: no such name");
        assert_eq!(first_shown(Task::Workload), "warning: unused");
    }
}
