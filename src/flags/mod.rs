//! The commands, and how the command line is read.

mod config;
mod examples;
mod experiment;
mod output;
mod overwrite;
mod profiles;
mod review;
mod setup;
mod values;

use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use clap::error::ContextKind;
use clap::{ArgMatches, CommandFactory, FromArgMatches, Parser, Subcommand};

pub use self::experiment::{LabFlags, RecordFlags, RunFlags, VerifyFlags};
pub use self::output::OutputFlags;
pub use self::profiles::{CompareFlags, TriageFlags};
use self::profiles::{DemoFlags, ReportFlags, SymbolizeFlags, TopFlags};
pub use self::review::{AlertFlags, BaselineCommand, ReviewFlags, SetFlags};
pub use self::setup::{CiService, InitFlags, McpFlags};

/// Which change made it slow? Ranks a diff's changes from the profiles of two builds, on this machine.
#[derive(Parser)]
#[command(version, after_help = examples::ALL)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Command,
    /// Record hotdiff's own CPU time, as a pprof file
    #[arg(
        long,
        global = true,
        value_name = "FILE",
        help_heading = "For every command"
    )]
    pub self_profile: Option<PathBuf>,
    /// Where the settings are [default: the repository's hotdiff.toml]
    #[arg(
        long,
        global = true,
        value_name = "FILE|none",
        help_heading = "For every command"
    )]
    config: Option<PathBuf>,
    /// How many threads read profiles and run the model [default: one for each core]
    #[arg(long, global = true, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=1024), help_heading = "For every command")]
    pub threads: Option<u16>,
}

#[derive(Subcommand)]
pub enum Command {
    /// Decide whether a build got slower, and rank the diff's changes as suspects
    #[command(after_help = examples::TRIAGE)]
    Triage(TriageFlags),
    /// Decide whether a build got slower, and show where
    #[command(after_help = examples::COMPARE)]
    Compare(CompareFlags),
    /// List the costliest functions of one profile
    #[command(after_help = examples::TOP)]
    Top(TopFlags),
    /// Triage a recorded example that is built into the program
    #[command(after_help = examples::DEMO)]
    Demo(DemoFlags),
    /// Save a profile as a pprof file that needs no binaries
    #[command(after_help = examples::SYMBOLIZE)]
    Symbolize(SymbolizeFlags),
    /// Build, time, record and triage two revisions
    #[command(after_help = examples::RUN)]
    Run(RunFlags),
    /// Revert the suspects of a saved report, and measure what each recovers
    #[command(after_help = examples::VERIFY)]
    Verify(VerifyFlags),
    /// Find the first slow commit, and the line in it
    #[command(after_help = examples::BISECT)]
    Bisect(RunFlags),
    /// Record one profile that needs no binaries, and names its revision
    #[command(after_help = examples::RECORD)]
    Record(RecordFlags),
    /// Judge benchmark results or a load test, and follow a regression to its method
    #[command(after_help = examples::REVIEW)]
    Review(ReviewFlags),
    /// Store runs by name, to compare with later
    #[command(subcommand)]
    #[command(after_help = examples::BASELINE)]
    Baseline(BaselineCommand),
    /// Read a Perfherder alert, check it against replicates, and draft the answer
    #[command(after_help = examples::ALERT)]
    Alert(AlertFlags),
    /// Render a saved report again, in any format
    #[command(after_help = examples::REPORT)]
    Report(ReportFlags),
    /// Write a hotdiff.toml for this project, and on request a job for its pull requests
    #[command(after_help = examples::INIT)]
    Init(InitFlags),
    /// Serve coding agents by the Model Context Protocol, on standard input and output
    #[command(after_help = examples::MCP)]
    Mcp(McpFlags),
    /// Manage the local language model
    #[command(subcommand)]
    #[command(after_help = examples::MODEL)]
    Model(ModelCommand),
    /// Check git, the recorder, the model and the processor, and say how to mend each
    Doctor(OutputFlags),
    /// Print the completion script for a shell
    #[command(after_help = examples::COMPLETIONS)]
    Completions { shell: clap_complete::Shell },
    /// Print the man page
    #[command(after_help = examples::MAN)]
    Man,
    /// Print the JSON Schema of the reports
    Schema,
}

#[derive(Subcommand)]
pub enum ModelCommand {
    /// Download a model at its pinned revision, check its hash and quantize it
    Pull {
        /// One of `hotdiff model list` [default: the first]
        name: Option<String>,
    },
    /// Install a model from this machine's files, with no network
    Import {
        /// A file from `model export`, a GGUF file, or a Hugging Face folder
        #[arg(value_name = "FILE|DIR")]
        source: PathBuf,
        /// What to call it [default: its own name, or its file's]
        #[arg(long)]
        name: Option<String>,
        /// Replace another model of that name
        #[arg(long)]
        replace: bool,
    },
    /// Write a model, its licence and its hashes as one file to carry to another machine
    Export {
        /// One of `hotdiff model list` [default: the first that is installed]
        name: Option<String>,
        /// The file to write [default: NAME.tar]
        #[arg(short, long, value_name = "FILE")]
        output: Option<PathBuf>,
    },
    /// List the known models, and which are installed
    List,
    /// Check installed models against their hashes
    Verify {
        /// Only this one
        name: Option<String>,
    },
}

impl Cli {
    /// The command line, with the settings of any hotdiff.toml. Exits on `--help` and on a mistake.
    pub fn read() -> Result<Self> {
        let words: Vec<_> = std::env::args_os().collect();
        let Some(added) = config::additions(Self::command(), &words)? else {
            return Self::checked(&Self::command().get_matches_from(words), None);
        };
        let parsed = Self::command().try_get_matches_from(added.apply(&words));
        let blamed = parsed
            .as_ref()
            .err()
            .and_then(|error| error.get(ContextKind::InvalidArg));
        let blamed = blamed.map(ToString::to_string).unwrap_or_default();
        let is_blamed = |flag: &String| flag.split('=').next() == blamed.split(' ').next();
        match parsed {
            Err(error) if added.flags.iter().any(is_blamed) => {
                let said = error.to_string();
                let cause = said
                    .lines()
                    .next()
                    .unwrap_or_default()
                    .trim_start_matches("error: ");
                bail!(
                    "{}: {cause}; mend the file, or pass --config none",
                    added.file.display()
                )
            }
            Err(error) => error.exit(),
            Ok(given) => {
                let words = [&added.flags[..], &added.command].concat();
                if !words.is_empty() {
                    crate::output::note(&format!(
                        "{} adds: {}",
                        added.file.display(),
                        hotdiff_report::shell_line(&words)
                    ));
                }
                Self::checked(&given, Some(&added.file))
            }
        }
    }

    fn checked(given: &ArgMatches, config: Option<&Path>) -> Result<Self> {
        overwrite::check(given, config)?;
        Ok(Self::from_arg_matches(given)?)
    }
}
