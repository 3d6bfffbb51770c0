//! The command line, and the settings that it stands for.

mod config;
mod examples;
mod experiment;
mod output;
mod review;
mod values;

use std::path::{Path, PathBuf};

use anyhow::{Result, bail, ensure};
use clap::error::ContextKind;
use clap::{ArgGroup, Args, CommandFactory, Parser, Subcommand, ValueEnum};
use hotdiff_delta::{Mode, Pair};
use hotdiff_engine::{Comparison, Diff, DiffSource, Reading, Steps, Triage};
use hotdiff_profile::{Narrowing, TimeRange};
use hotdiff_rank::Verified;
use hotdiff_results::Role;
use regex::Regex;

pub use self::experiment::{LabFlags, RecordFlags, RunFlags, VerifyFlags};
pub use self::output::{OutputFlags, Shape};
use self::review::StoreFlags;
pub use self::review::{AlertFlags, BaselineCommand, ReviewFlags, SetFlags};
use self::values::{operations, replacement, threshold, time_range, tried};

pub const TOP_ROWS: usize = 20;

/// Which change made it slow? Ranks a diff's changes from the profiles of two builds, on this machine.
#[derive(Parser)]
#[command(version, after_help = examples::ALL)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Command,
    /// Record hotdiff's own CPU time, as a pprof file
    #[arg(long, global = true, value_name = "FILE", help_heading = "For every command")]
    pub self_profile: Option<PathBuf>,
    /// Where the settings are [default: the repository's hotdiff.toml]
    #[arg(long, global = true, value_name = "FILE|none", help_heading = "For every command")]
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

#[derive(Args)]
pub struct CompareFlags {
    /// Profiles of the old build, one for each run, or folders of them
    #[arg(long, required_unless_present = "baseline", num_args = 1.., value_name = "FILE")]
    before: Vec<PathBuf>,
    /// Profiles of the new build
    #[arg(long, required = true, num_args = 1.., value_name = "FILE")]
    after: Vec<PathBuf>,
    /// Stored profiles instead of --before
    #[arg(long, value_name = "NAME[@N]", conflicts_with = "before")]
    baseline: Option<String>,
    #[command(flatten)]
    store: StoreFlags,
    /// Also show this function's callers, callees and lines
    #[arg(long, value_name = "NAME")]
    function: Option<String>,
    #[command(flatten)]
    judging: JudgingFlags,
    #[command(flatten)]
    pub output: OutputFlags,
}

#[derive(Args)]
pub struct JudgingFlags {
    /// The growth that counts as a regression
    #[arg(long, default_value = "5%", value_parser = threshold, value_name = "PERCENT")]
    threshold: f64,
    /// What to compare [default: total]
    #[arg(long)]
    mode: Option<ModeName>,
    /// How many operations a run of each side did; implies --mode per-operation
    #[arg(long, value_parser = operations, value_name = "BEFORE,AFTER")]
    operations: Option<Pair<f64>>,
    /// What was measured; it heads the report
    #[arg(long, value_name = "TEXT")]
    workload: Option<String>,
    #[command(flatten)]
    reading: ReadingFlags,
}

#[derive(Args)]
#[command(group = ArgGroup::new("revisions").args(["base", "diff"]).required(true))]
pub struct TriageFlags {
    #[command(flatten)]
    pub compare: CompareFlags,
    #[command(flatten)]
    diff: DiffFlags,
    /// A model's name, a GGUF file, or `none` [default: the first that is installed]
    #[arg(long, value_name = "NAME|FILE|none", help_heading = "Ranking")]
    pub model: Option<String>,
    /// List this many suspects, however unlikely [default: the likely ones, up to 5]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..), help_heading = "Ranking")]
    suspects: Option<u16>,
    /// Reverting this suspect recovered this share of the regression; rank the rest again
    #[arg(long, value_parser = tried, value_name = "ID=PERCENT", help_heading = "Ranking")]
    tried: Vec<(String, Verified)>,
    /// Add the model's states to the JSON, for models/training
    #[arg(long, hide = true)]
    model_states: bool,
}

#[derive(Args)]
pub struct TopFlags {
    /// A profile of any known format
    pub file: PathBuf,
    /// How many functions to show; JSON has all
    #[arg(long, default_value_t = TOP_ROWS, value_name = "N")]
    pub limit: usize,
    /// Show this function's callers, callees and lines instead
    #[arg(long, value_name = "NAME")]
    pub function: Option<String>,
    #[command(flatten)]
    pub reading: ReadingFlags,
    #[command(flatten)]
    pub output: OutputFlags,
}

#[derive(Args)]
pub struct DemoFlags {
    /// First download the model, unless it is installed
    #[arg(long)]
    pub pull_model: bool,
    /// A model's name, a GGUF file, or `none` [default: the first that is installed]
    #[arg(long, value_name = "NAME|FILE|none")]
    pub model: Option<String>,
    #[command(flatten)]
    pub output: OutputFlags,
}

#[derive(Args)]
pub struct ReportFlags {
    /// What a command saved with --format json; `-` reads standard input
    pub report: PathBuf,
    #[command(flatten)]
    pub output: OutputFlags,
}

#[derive(Args)]
pub struct SymbolizeFlags {
    /// A profile of any known format
    pub file: PathBuf,
    /// The pprof file to write
    #[arg(short, long, value_name = "FILE")]
    pub output: PathBuf,
    #[command(flatten)]
    pub reading: ReadingFlags,
}

#[derive(Args)]
#[command(next_help_heading = "The diff")]
pub struct DiffFlags {
    /// The revision of the old build
    #[arg(long, value_name = "REV", conflicts_with = "diff")]
    base: Option<String>,
    /// The revision of the new build [default: the work tree]
    #[arg(long, value_name = "REV", conflicts_with = "diff")]
    head: Option<String>,
    /// A patch instead of revisions; `-` reads standard input
    #[arg(long, value_name = "FILE")]
    diff: Option<PathBuf>,
    /// The repository, or any folder with the source
    #[arg(long, value_name = "DIR", default_value = ".")]
    repo: PathBuf,
}

#[derive(Args)]
#[command(next_help_heading = "Reading profiles")]
pub struct ReadingFlags {
    /// A folder of binaries or debug files, searched recursively and matched by build id
    #[arg(long, value_name = "DIR")]
    symbols: Vec<PathBuf>,
    /// The event or sample type [default: the file's own]
    #[arg(long, value_name = "NAME")]
    metric: Option<String>,
    /// Only threads with this id, or with this text in their name
    #[arg(long, value_name = "NAME|ID")]
    thread: Vec<String>,
    /// Only processes with this id, or with this text in their name
    #[arg(long, value_name = "NAME|ID")]
    process: Vec<String>,
    /// Only stacks with a function or file that matches
    #[arg(long, value_name = "REGEX")]
    focus: Option<Regex>,
    /// No stacks with a function or file that matches
    #[arg(long, value_name = "REGEX")]
    ignore: Option<Regex>,
    /// Only samples in this range, counted from the first: `2..10`, `500ms..`, `..1m`
    #[arg(long, value_parser = time_range, value_name = "FROM..TO")]
    time: Option<TimeRange>,
    /// Replace the beginning of recorded source paths
    #[arg(long, value_parser = replacement, value_name = "OLD=NEW")]
    source_map: Vec<(String, String)>,
}

#[derive(Clone, Copy, ValueEnum)]
enum ModeName {
    /// Each run did the same work
    Total,
    /// The load was the same, and the recordings differ in length
    PerSecond,
    /// The sides did different amounts of work; needs --operations
    PerOperation,
    /// Neither is known: compare each function's share
    Share,
}

impl Cli {
    /// The command line, with the settings of any hotdiff.toml. Exits on `--help` and on a mistake.
    pub fn read() -> Result<Self> {
        let words: Vec<_> = std::env::args_os().collect();
        let Some(added) = config::additions(Self::command(), &words)? else {
            return Ok(Self::parse_from(words));
        };
        let parsed = Self::try_parse_from(added.apply(&words));
        let blamed = parsed.as_ref().err().and_then(|error| error.get(ContextKind::InvalidArg));
        let blamed = blamed.map(ToString::to_string).unwrap_or_default();
        let is_blamed = |flag: &String| flag.split('=').next() == blamed.split(' ').next();
        match parsed {
            Err(error) if added.flags.iter().any(is_blamed) => {
                let said = error.to_string();
                let cause = said.lines().next().unwrap_or_default().trim_start_matches("error: ");
                bail!("{}: {cause}; mend the file, or pass --config none", added.file.display())
            }
            Err(error) => error.exit(),
            Ok(cli) => {
                let words =
                    added.flags.iter().chain(&added.command).map(|it| hotdiff_engine::quote(it));
                let words: Vec<_> = words.collect();
                if !words.is_empty() {
                    crate::output::note(&format!(
                        "{} adds: {}",
                        added.file.display(),
                        words.join(" ")
                    ));
                }
                Ok(cli)
            }
        }
    }
}

impl CompareFlags {
    /// `repo` is where baselines may be, too.
    pub fn comparison(&self, repo: &Path, steps: Steps) -> Result<Comparison> {
        let mut runs = Pair { before: self.before.clone(), after: self.after.clone() };
        if let Some(name) = &self.baseline {
            let store = self.store.open(repo);
            runs.before = store.files(&store.find(name)?, &[Role::Profile])?;
            ensure!(
                !runs.before.is_empty(),
                "the baseline `{name}` holds no profile; `hotdiff review` compares its results"
            );
        }
        let mut comparison = self.judging.comparison(runs, steps)?;
        (comparison.function, comparison.reading.tree) =
            (self.function.clone(), self.output.tree_size());
        Ok(comparison)
    }
}

impl JudgingFlags {
    fn comparison(&self, runs: Pair<Vec<PathBuf>>, steps: Steps) -> Result<Comparison> {
        let mut comparison = Comparison::new(runs);
        comparison.mode = match (self.mode, self.operations) {
            (None | Some(ModeName::PerOperation), Some(operations)) => {
                Mode::PerOperation(operations)
            }
            (Some(_), Some(_)) => bail!("--operations goes only with --mode per-operation"),
            (Some(ModeName::PerOperation), None) => {
                bail!("--mode per-operation needs --operations BEFORE,AFTER")
            }
            (None | Some(ModeName::Total), None) => Mode::Total,
            (Some(ModeName::PerSecond), None) => Mode::PerSecond,
            (Some(ModeName::Share), None) => Mode::Share,
        };
        (comparison.reading, comparison.threshold) = (self.reading.settings(steps), self.threshold);
        comparison.workload.clone_from(&self.workload);
        Ok(comparison)
    }
}

impl TriageFlags {
    pub fn triage(&self, steps: Steps) -> Result<Triage> {
        let mut triage = Triage::new(
            self.compare.comparison(&self.diff.repo, steps)?,
            self.diff.settings(),
            crate::models::ranker()?,
        );
        if let Some(count) = self.suspects {
            (triage.most_suspects, triage.parameters.thresholds.listed) = (count.into(), 0.0);
        }
        (triage.keeps_states, triage.trials) = (self.model_states, self.tried.clone());
        Ok(triage)
    }
}

impl DiffFlags {
    /// For the commands that can do without one.
    fn given(&self) -> Result<Option<Diff>> {
        ensure!(self.head.is_none() || self.base.is_some(), "--head needs --base");
        Ok((self.base.is_some() || self.diff.is_some()).then(|| self.settings()))
    }

    pub fn settings(&self) -> Diff {
        let revisions = || DiffSource::Revisions {
            base: self.base.clone().unwrap_or_default(),
            head: self.head.clone(),
        };
        Diff {
            folder: self.repo.clone(),
            source: self.diff.clone().map_or_else(revisions, DiffSource::Patch),
        }
    }
}

impl ReadingFlags {
    pub fn settings(&self, steps: Steps) -> Reading {
        let mut reading = Reading::default();
        reading.steps = steps;
        reading.symbols.folders.clone_from(&self.symbols);
        (reading.metric, reading.time, reading.source_map) =
            (self.metric.clone(), self.time, self.source_map.clone());
        reading.narrowing = Narrowing {
            threads: self.thread.clone(),
            processes: self.process.clone(),
            focus: self.focus.clone(),
            ignore: self.ignore.clone(),
        };
        reading
    }
}
