//! The command line, and the settings that it stands for.

use std::path::PathBuf;

use anyhow::{Result, bail};
use clap::{Args, Parser, Subcommand, ValueEnum};
use hotdiff_delta::{Mode, Pair};
use hotdiff_engine::{Comparison, Diff, DiffSource, Reading, Triage};
use hotdiff_profile::{Narrowing, TimeRange};
use hotdiff_report::Format;
use regex::Regex;

/// Which change made it slow? Ranks a diff's changes from the profiles of two builds, on this machine.
#[derive(Parser)]
#[command(
    version,
    after_help = "Exit status: 0 pass, 1 regression, 2 could not run, 3 inconclusive.\nStart with `hotdiff demo`."
)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Command,
    /// Record hotdiff's own CPU time, as a pprof file
    #[arg(long, global = true, value_name = "FILE", help_heading = "Output")]
    pub self_profile: Option<PathBuf>,
}

#[derive(Subcommand)]
pub enum Command {
    /// Decide whether a build got slower, and rank the diff's changes as suspects
    Triage(TriageFlags),
    /// Decide whether a build got slower, and show where
    Compare(CompareFlags),
    /// List the costliest functions of one profile
    Top(TopFlags),
    /// Triage a recorded example that is built into the program
    Demo(DemoFlags),
    /// Save a profile as a pprof file that needs no binaries
    Symbolize(SymbolizeFlags),
    /// Print the patch that reverts one suspect
    Verify(VerifyFlags),
    /// Manage the local language model
    #[command(subcommand)]
    Model(ModelCommand),
}

#[derive(Subcommand)]
pub enum ModelCommand {
    /// Download a model at its pinned revision, check its hash and quantize it
    Pull {
        /// One of `hotdiff model list` [default: the first]
        name: Option<String>,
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
    #[arg(long, required = true, num_args = 1.., value_name = "FILE")]
    before: Vec<PathBuf>,
    /// Profiles of the new build
    #[arg(long, required = true, num_args = 1.., value_name = "FILE")]
    after: Vec<PathBuf>,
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
    /// Also show this function's callers, callees and lines
    #[arg(long, value_name = "NAME")]
    function: Option<String>,
    #[command(flatten)]
    reading: ReadingFlags,
    #[command(flatten)]
    pub output: OutputFlags,
}

#[derive(Args)]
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
    /// Add the model's states to the JSON, for models/training
    #[arg(long, hide = true)]
    model_states: bool,
}

#[derive(Args)]
pub struct TopFlags {
    /// A profile of any known format
    pub file: PathBuf,
    /// How many functions to show; JSON has all
    #[arg(long, default_value_t = 20, value_name = "N")]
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
pub struct VerifyFlags {
    /// The suspect's id, from the report
    #[arg(long, value_name = "ID")]
    pub print_patch: String,
    #[command(flatten)]
    pub diff: DiffFlags,
}

#[derive(Args)]
#[command(next_help_heading = "The diff")]
pub struct DiffFlags {
    /// The revision of the old build
    #[arg(long, value_name = "REV", required_unless_present = "diff", conflicts_with = "diff")]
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

#[derive(Args)]
#[command(next_help_heading = "Output")]
pub struct OutputFlags {
    /// How to write the result
    #[arg(long, default_value = "text", ignore_case = true)]
    format: FormatName,
    /// Write the result to this file
    #[arg(short, long, value_name = "FILE")]
    pub output: Option<PathBuf>,
}

#[derive(Clone, Copy, ValueEnum)]
enum FormatName {
    Text,
    #[value(alias = "md")]
    Markdown,
    Json,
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

impl CompareFlags {
    pub fn comparison(&self) -> Result<Comparison> {
        let mut comparison =
            Comparison::new(Pair { before: self.before.clone(), after: self.after.clone() });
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
        (comparison.reading, comparison.threshold) = (self.reading.settings(), self.threshold);
        (comparison.workload, comparison.function) = (self.workload.clone(), self.function.clone());
        Ok(comparison)
    }
}

impl TriageFlags {
    pub fn triage(&self) -> Result<Triage> {
        let mut triage =
            Triage::new(self.compare.comparison()?, self.diff.settings(), crate::models::ranker()?);
        if let Some(count) = self.suspects {
            (triage.most_suspects, triage.parameters.thresholds.listed) = (count.into(), 0.0);
        }
        triage.keeps_states = self.model_states;
        Ok(triage)
    }
}

impl DiffFlags {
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
    pub fn settings(&self) -> Reading {
        let mut reading = Reading::default();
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

impl OutputFlags {
    pub fn format(&self) -> Format {
        match self.format {
            FormatName::Text => Format::Text,
            FormatName::Markdown => Format::Markdown,
            FormatName::Json => Format::Json,
        }
    }
}

fn non_negative(text: &str) -> Option<f64> {
    text.trim().parse().ok().filter(|number| *number >= 0.0)
}

/// A bare 0.05 could mean 5% or 0.05%, so it is refused.
fn threshold(text: &str) -> Result<f64, &'static str> {
    let percent = match text.strip_suffix('%') {
        Some(number) => non_negative(number),
        None => non_negative(text).filter(|number| *number > 1.0 || *number == 0.0),
    };
    percent
        .filter(|percent| percent.is_finite())
        .map(|percent| percent / 100.0)
        .ok_or("write a percentage with its sign, such as 5%")
}

fn operations(text: &str) -> Result<Pair<f64>, &'static str> {
    let count = |text| non_negative(text).filter(|count| count.is_normal());
    let pair = text
        .split_once(',')
        .and_then(|(before, after)| Some(Pair { before: count(before)?, after: count(after)? }));
    pair.ok_or("write two positive numbers, such as 1000,1200")
}

fn time_range(text: &str) -> Result<TimeRange, &'static str> {
    let seconds = |text: &str, open: f64| match text {
        "" => Some(open),
        _ => [("ms", 1e-3), ("s", 1.0), ("m", 60.0), ("", 1.0)]
            .iter()
            .find_map(|(unit, factor)| Some(non_negative(text.strip_suffix(unit)?)? * factor)),
    };
    let range = text.split_once("..").and_then(|(from, to)| {
        Some(TimeRange { from: seconds(from, 0.0)?, to: seconds(to, f64::INFINITY)? })
    });
    range
        .filter(|range| range.from < range.to)
        .ok_or("write a range such as 2..10, 500ms.. or ..1m")
}

fn replacement(text: &str) -> Result<(String, String), &'static str> {
    text.split_once('=')
        .map(|(old, new)| (old.to_owned(), new.to_owned()))
        .ok_or("write OLD=NEW, such as /build/src=src")
}
