//! The flags of the commands that build and run.

use std::path::PathBuf;
use std::time::Duration;

use clap::Args;
use hotdiff_engine::Diff;
use hotdiff_schema::{Recipe, Resource};

use super::OutputFlags;
use super::profiles::{DiffFlags, RankingFlags};
use super::values::{duration, resource, threshold};

#[derive(Args)]
pub struct RunFlags {
    /// The fast revision
    #[arg(long, value_name = "REV")]
    pub base: String,
    /// The slow revision [default: the work tree, with its uncommitted changes]
    #[arg(long, value_name = "REV")]
    pub head: Option<String>,
    /// The folder of the repository in which the commands run
    #[arg(long, value_name = "DIR", default_value = ".")]
    pub repo: PathBuf,
    /// Revert suspects until the cause is confirmed
    #[arg(long)]
    pub verify: bool,
    #[arg(long, value_name = "NAME|CMD", help = recorder_help("none, or a command with {output} and {command}"))]
    pub recorder: Option<String>,
    /// What is measured; it heads the report
    #[arg(long, value_name = "TEXT")]
    pub workload: Option<String>,
    #[command(flatten)]
    pub lab: LabFlags,
}

#[derive(Args)]
pub struct VerifyFlags {
    /// A report that `triage` or `run` saved with --format json
    #[arg(
        required_unless_present = "print_patch",
        conflicts_with = "print_patch"
    )]
    pub report: Option<PathBuf>,
    /// Run the commands that the report holds without asking
    #[arg(long)]
    pub yes: bool,
    /// Only print the patch that reverts the suspect with this id
    #[arg(long, value_name = "ID", requires = "changes")]
    pub print_patch: Option<String>,
    /// The fast revision [default: the report's]
    #[arg(long, value_name = "REV", group = "changes")]
    pub base: Option<String>,
    /// The slow revision [default: the report's, or the work tree]
    #[arg(long, value_name = "REV", conflicts_with = "diff")]
    pub head: Option<String>,
    /// With --print-patch: a patch instead of revisions; `-` reads standard input
    #[arg(long, value_name = "FILE", group = "changes", requires = "print_patch")]
    pub diff: Option<PathBuf>,
    /// The repository [default: the report's, or the current folder]
    #[arg(long, value_name = "DIR")]
    pub repo: Option<PathBuf>,
    #[command(flatten)]
    pub lab: LabFlags,
}

#[derive(Args)]
#[command(next_help_heading = "Building and running")]
pub struct LabFlags {
    /// The shell command that builds a fresh checkout, whose path is in $HOTDIFF_TREE
    /// [default: the project's evident build, if the command needs one]
    #[arg(long, value_name = "CMD")]
    build: Option<String>,
    /// A file or folder that git does not track and that the build or the workload needs
    #[arg(long, value_name = "PATH")]
    copy: Vec<PathBuf>,
    /// For a server: a shell command that succeeds once it is up
    #[arg(long, value_name = "CMD", requires = "load")]
    ready: Option<String>,
    /// For a server: the shell command that sends it a fixed amount of work
    #[arg(long, value_name = "CMD")]
    load: Option<String>,
    /// The growth that counts as a regression [default: a saved report's, or else 5%]
    #[arg(long, value_parser = threshold, value_name = "PERCENT")]
    pub threshold: Option<f64>,
    /// How long each comparison may go on adding runs
    #[arg(long, default_value = "5m", value_parser = duration, value_name = "TIME")]
    pub budget: Duration,
    /// How long the search by reverts may take [default: 4m, or ten builds and runs if longer]
    #[arg(long, value_parser = duration, value_name = "TIME")]
    pub time_limit: Option<Duration>,
    /// How long one run may take
    #[arg(long, default_value = "10m", value_parser = duration, value_name = "TIME")]
    pub timeout: Duration,
    /// Print what would be built and run, and stop
    #[arg(long)]
    pub dry_run: bool,
    #[command(flatten)]
    pub ranking: RankingFlags,
    /// The workload or the server, with its arguments
    #[arg(last = true, value_name = "COMMAND")]
    command: Vec<String>,
    #[command(flatten)]
    pub output: OutputFlags,
}

#[derive(Args)]
pub struct RecordFlags {
    /// The pprof file to write
    #[arg(short, long, value_name = "FILE")]
    pub output: PathBuf,
    /// Record this running process, until it ends or you press Ctrl-C
    #[arg(long, conflicts_with = "command")]
    pub pid: Option<u32>,
    /// With --pid: stop after this long
    #[arg(long, value_parser = duration, value_name = "TIME", requires = "pid")]
    pub duration: Option<Duration>,
    #[arg(long, value_name = "NAME|CMD", help = recorder_help("or a command with {output} and {command} or {pid}"))]
    pub recorder: Option<String>,
    /// What to record: cpu, waiting, memory or instructions
    #[arg(long, default_value = "cpu", value_parser = resource, value_name = "NAME")]
    pub resource: Resource,
    /// A folder of debug files, searched recursively and matched by build id
    #[arg(long, value_name = "DIR")]
    pub symbols: Vec<PathBuf>,
    /// The program to record, with its arguments
    #[arg(last = true, required_unless_present = "pid", value_name = "COMMAND")]
    pub command: Vec<String>,
}

impl VerifyFlags {
    /// For --print-patch.
    pub fn diff(&self) -> Diff {
        let (base, head, diff) = (self.base.clone(), self.head.clone(), self.diff.clone());
        DiffFlags {
            base,
            head,
            diff,
            repo: self.repo.clone().unwrap_or_else(|| ".".into()),
        }
        .settings()
    }
}

impl LabFlags {
    pub fn recipe(&self) -> Recipe {
        Recipe {
            build: self.build.clone(),
            command: self.command.clone(),
            ready: self.ready.clone(),
            load: self.load.clone(),
            folder: PathBuf::new(),
            copy: self.copy.clone(),
        }
    }
}

/// Lists the known recorders, and then the `other` values that a command's `--recorder` takes.
fn recorder_help(other: &str) -> String {
    format!(
        "{}, {other} [default: the one that suits the command]",
        crate::experiment::recorder_names()
    )
}
