//! The flags of the commands that start from profiles, and the settings that they stand for.

use std::path::{Path, PathBuf};

use anyhow::{Result, bail, ensure};
use clap::{ArgGroup, Args, ValueEnum};
use hotdiff_delta::Normalization;
use hotdiff_engine::{CompareSettings, Diff, DiffSource, RankSettings, ReadSettings, Steps};
use hotdiff_profile::{Narrowing, TimeRange};
use hotdiff_schema::{Pair, Role, Verified};
use regex::Regex;

use super::OutputFlags;
use super::review::StoreFlags;
use super::values::{operations, replacement, threshold, time_range, tried};

const TOP_ROWS: usize = 20;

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
    /// What to compare [default: total, with checks that the sides did the same work]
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
    pub diff: DiffFlags,
    #[command(flatten)]
    pub ranking: RankingFlags,
    /// Reverting this suspect recovered this share of the regression; rank the rest again
    #[arg(long, value_parser = tried, value_name = "ID=PERCENT", help_heading = "Ranking")]
    pub tried: Vec<(String, Verified)>,
}

#[derive(Args)]
pub struct RankingFlags {
    /// A model's name, a GGUF file, or `none` [default: the first that is installed]
    #[arg(long, value_name = "NAME|FILE|none", help_heading = "Ranking")]
    pub model: Option<String>,
    /// List this many suspects, however unlikely [default: the likely ones, up to 5]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..), help_heading = "Ranking")]
    suspects: Option<u16>,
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
    /// How many functions to show, for a report of `top`
    #[arg(long, default_value_t = TOP_ROWS, value_name = "N")]
    pub limit: usize,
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
    pub base: Option<String>,
    /// The revision of the new build [default: the work tree]
    #[arg(long, value_name = "REV", conflicts_with = "diff")]
    pub head: Option<String>,
    /// A patch instead of revisions; `-` reads standard input
    #[arg(long, value_name = "FILE")]
    pub diff: Option<PathBuf>,
    /// The repository, or any folder with the source
    #[arg(long, value_name = "DIR", default_value = ".")]
    pub repo: PathBuf,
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

impl CompareFlags {
    /// `repo` is where baselines may be, too.
    pub fn comparison(&self, repo: &Path, steps: Steps) -> Result<CompareSettings> {
        let mut runs = Pair {
            before: self.before.clone(),
            after: self.after.clone(),
        };
        if let Some(name) = &self.baseline {
            let store = self.store.open(repo);
            runs.before = store.files(&store.find(name)?, &[Role::Profile])?;
            ensure!(
                !runs.before.is_empty(),
                "the baseline `{name}` holds no profile; `hotdiff review` compares its results"
            );
        }
        let mut comparison = self.judging.comparison(runs, steps)?;
        comparison.function.clone_from(&self.function);
        self.output.suit(&mut comparison.reading);
        Ok(comparison)
    }
}

impl JudgingFlags {
    pub fn comparison(&self, runs: Pair<Vec<PathBuf>>, steps: Steps) -> Result<CompareSettings> {
        let normalization = match (self.mode, self.operations) {
            (None, None) => None,
            (None | Some(ModeName::PerOperation), Some(operations)) => {
                Some(Normalization::PerOperation(operations))
            }
            (Some(_), Some(_)) => bail!("--operations goes only with --mode per-operation"),
            (Some(ModeName::PerOperation), None) => {
                bail!("--mode per-operation needs --operations BEFORE,AFTER")
            }
            (Some(ModeName::Total), None) => Some(Normalization::Total),
            (Some(ModeName::PerSecond), None) => Some(Normalization::PerSecond),
            (Some(ModeName::Share), None) => Some(Normalization::Share),
        };

        Ok(CompareSettings {
            runs,
            reading: self.reading.settings(steps),
            threshold: self.threshold,
            normalization,
            workload: self.workload.clone(),
            function: None,
        })
    }
}

impl RankingFlags {
    /// A user who asks for a number of suspects gets that many, however unlikely they are.
    pub fn settings(&self) -> Result<RankSettings> {
        let mut settings = RankSettings::new(crate::models::ranker()?);
        if let Some(count) = self.suspects {
            settings.most_suspects = count.into();
            settings.parameters.thresholds.listed = 0.0;
        }
        Ok(settings)
    }
}

impl DiffFlags {
    /// For the commands that can do without one.
    pub fn given(&self) -> Result<Option<Diff>> {
        ensure!(
            self.head.is_none() || self.base.is_some(),
            "--head needs --base"
        );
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
    pub fn settings(&self, steps: Steps) -> ReadSettings {
        let mut reading = ReadSettings {
            metric: self.metric.clone(),
            time: self.time,
            narrowing: Narrowing {
                threads: self.thread.clone(),
                processes: self.process.clone(),
                focus: self.focus.clone(),
                ignore: self.ignore.clone(),
            },
            source_map: self.source_map.clone(),
            steps,
            ..ReadSettings::default()
        };
        reading.symbols.folders.clone_from(&self.symbols);
        reading
    }
}
