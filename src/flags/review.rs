//! The flags of `review`, `baseline` and `alert`.

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use clap::{Args, Subcommand, ValueEnum};
use hotdiff_engine::{Baselines, NewBaseline, ReviewSettings, Steps};
use hotdiff_results::{Circumstances, Objective};
use hotdiff_schema::{Direction, Pair, Resolution, Role};
use jiff::civil::Date;

use super::OutputFlags;
use super::profiles::{DiffFlags, JudgingFlags, RankingFlags, ReadingFlags};

#[derive(Args)]
pub struct ReviewFlags {
    /// Only show what is read from these files
    #[arg(long, num_args = 1.., value_name = "FILE", conflicts_with_all = ["before", "after"])]
    pub list: Vec<PathBuf>,
    /// An objective for the new build, such as 'Checkout p95 < 100ms' or 'error rate < 1%'
    #[arg(long, value_name = "OBJECTIVE")]
    slo: Vec<Objective>,
    /// Keep the report under .perf-reviews/ [default: named by `git describe`]
    #[arg(long, value_name = "VERSION", conflicts_with = "list")]
    pub save: Option<Option<String>>,
    #[command(flatten)]
    pub sides: SideFlags,
}

#[derive(Args)]
pub struct AlertFlags {
    /// The bug's first comment, the bug as Bugzilla's JSON, or an alert summary; `-` reads standard input
    pub file: PathBuf,
    /// The day on which the bug was filed [default: from the JSON]
    #[arg(long, value_name = "YYYY-MM-DD")]
    filed: Option<Date>,
    /// The day to count from [default: today, in UTC]
    #[arg(long, value_name = "YYYY-MM-DD")]
    today: Option<Date>,
    /// Draft the comment for this ending [default: the one that the replicates support]
    #[arg(long, ignore_case = true)]
    resolution: Option<Ending>,
    #[command(flatten)]
    pub sides: SideFlags,
}

#[derive(Clone, Copy, ValueEnum)]
enum Ending {
    /// The after side has the fix
    Fixed,
    /// The regression is worth its cost
    Wontfix,
}

#[derive(Args)]
pub struct SideFlags {
    /// Results of the old build, or folders of them; traces and profiles may be among them
    #[arg(long, num_args = 1.., value_name = "FILE")]
    before: Vec<PathBuf>,
    /// Results of the new build
    #[arg(long, num_args = 1.., value_name = "FILE")]
    after: Vec<PathBuf>,
    /// Stored runs instead of --before
    #[arg(long, value_name = "NAME[@N]", conflicts_with = "before")]
    baseline: Option<String>,
    #[command(flatten)]
    store: StoreFlags,
    /// Traces of the old build: OTLP JSON, Tempo or Jaeger
    #[arg(long, num_args = 1.., value_name = "FILE")]
    before_traces: Vec<PathBuf>,
    /// Traces of the new build
    #[arg(long, num_args = 1.., value_name = "FILE")]
    after_traces: Vec<PathBuf>,
    /// Profiles of the old build
    #[arg(long, num_args = 1.., value_name = "FILE")]
    before_profiles: Vec<PathBuf>,
    /// Profiles of the new build
    #[arg(long, num_args = 1.., value_name = "FILE")]
    after_profiles: Vec<PathBuf>,
    /// Logs of the old build: plain, or exported from Loki
    #[arg(long, num_args = 1.., value_name = "FILE")]
    before_logs: Vec<PathBuf>,
    /// Logs of the new build
    #[arg(long, num_args = 1.., value_name = "FILE")]
    after_logs: Vec<PathBuf>,
    /// More is better for the metrics with this text in their name
    #[arg(long, value_name = "NAME")]
    higher_is_better: Vec<String>,
    /// Less is better for the metrics with this text in their name
    #[arg(long, value_name = "NAME")]
    lower_is_better: Vec<String>,
    #[command(flatten)]
    judging: JudgingFlags,
    #[command(flatten)]
    pub diff: DiffFlags,
    #[command(flatten)]
    pub ranking: RankingFlags,
    #[command(flatten)]
    pub output: OutputFlags,
}

#[derive(Args)]
pub struct StoreFlags {
    /// Where baselines are stored [default: .perf-baselines at the top of the repository]
    #[arg(long, value_name = "DIR")]
    baselines: Option<PathBuf>,
}

#[derive(Subcommand)]
pub enum BaselineCommand {
    /// Store runs as the next version of a baseline
    Set(SetFlags),
    /// Store runs that are slower on purpose, with who accepted that, when and why
    Accept {
        /// Why the regression is meant
        #[arg(long, alias = "why", value_name = "TEXT", value_parser = clap::builder::NonEmptyStringValueParser::new())]
        reason: String,
        /// Who accepts it [default: git's user]
        #[arg(long, value_name = "NAME")]
        by: Option<String>,
        #[command(flatten)]
        set: SetFlags,
    },
    /// List the latest version of each baseline
    List {
        #[command(flatten)]
        store: StoreFlags,
        #[command(flatten)]
        output: OutputFlags,
    },
    /// Show every version of a baseline
    Show {
        /// NAME, or NAME@2 for one version
        name: String,
        #[command(flatten)]
        store: StoreFlags,
        #[command(flatten)]
        output: OutputFlags,
    },
}

#[derive(Args)]
pub struct SetFlags {
    /// What to call it, such as `main` or `v1.4`
    pub name: String,
    /// Results, traces and profiles, or folders of them
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// Logs of the same runs
    #[arg(long, num_args = 1.., value_name = "FILE")]
    logs: Vec<PathBuf>,
    #[command(flatten)]
    pub store: StoreFlags,
    #[command(flatten)]
    reading: ReadingFlags,
    #[command(flatten)]
    pub output: OutputFlags,
}

impl ReviewFlags {
    pub fn settings(&self, steps: Steps) -> Result<ReviewSettings> {
        let mut settings = self.sides.settings(steps)?;
        let runs = &settings.comparison.runs;
        ensure!(
            !runs.after.is_empty(),
            "there is nothing to review; pass --before FILE... --after FILE..., or --list FILE"
        );
        ensure!(
            !runs.before.is_empty() || !self.slo.is_empty(),
            "there is nothing to compare with; pass --before, --baseline or --slo"
        );
        settings.objectives.clone_from(&self.slo);
        Ok(settings)
    }
}

impl AlertFlags {
    /// `None` if only the alert is to be read.
    pub fn settings(&self, steps: Steps) -> Result<Option<ReviewSettings>> {
        let settings = self.sides.settings(steps)?;
        let Pair { before, after } = settings.comparison.runs.map(|files| !files.is_empty());
        ensure!(
            before || !after,
            "there is nothing to compare with; pass --before or --baseline"
        );
        Ok(after.then_some(settings))
    }

    pub fn circumstances(&self) -> Circumstances {
        let today = || {
            jiff::tz::TimeZone::UTC
                .to_datetime(jiff::Timestamp::now())
                .date()
        };
        let resolution = self.resolution.map(|ending| match ending {
            Ending::Fixed => Resolution::Fixed,
            Ending::Wontfix => Resolution::Wontfix,
        });
        Circumstances {
            today: self.today.unwrap_or_else(today),
            filed: self.filed,
            resolution,
        }
    }
}

impl SideFlags {
    fn settings(&self, steps: Steps) -> Result<ReviewSettings> {
        let mut runs = Pair {
            before: [&self.before[..], &self.before_traces, &self.before_profiles].concat(),
            after: [&self.after[..], &self.after_traces, &self.after_profiles].concat(),
        };
        ensure!(
            runs.before.is_empty() || !runs.after.is_empty(),
            "only the old build has files; pass those of the new one with --after"
        );
        let mut logs = Pair {
            before: self.before_logs.clone(),
            after: self.after_logs.clone(),
        };
        if let Some(name) = &self.baseline {
            let store = self.store.open(&self.diff.repo);
            let baseline = store.find(name)?;
            runs.before
                .extend(store.files(&baseline, &[Role::Results, Role::Traces, Role::Profile])?);
            logs.before.extend(store.files(&baseline, &[Role::Logs])?);
        }
        let mut comparison = self.judging.comparison(runs, steps)?;
        self.output.suit(&mut comparison.reading);

        let higher = self
            .higher_is_better
            .iter()
            .map(|name| (name.clone(), Direction::Higher));
        let lower = self
            .lower_is_better
            .iter()
            .map(|name| (name.clone(), Direction::Lower));
        Ok(ReviewSettings {
            comparison,
            logs,
            objectives: Vec::new(),
            directions: higher.chain(lower).collect(),
            diff: self.diff.given()?,
            folder: self.diff.repo.clone(),
            ranking: self.ranking.settings()?,
        })
    }
}
impl SetFlags {
    pub fn settings(&self, steps: Steps) -> NewBaseline {
        let mut new = NewBaseline::default();
        (new.runs, new.logs, new.reading) = (
            self.files.clone(),
            self.logs.clone(),
            self.reading.settings(steps),
        );
        new
    }
}

impl StoreFlags {
    /// Those of the current folder's project, unless only `repo` has any.
    pub fn open(&self, repo: &Path) -> Baselines {
        let own = || {
            let here = Baselines::of_project(Path::new("."));
            if here.list().is_ok_and(|all| all.is_empty()) {
                Baselines::of_project(repo)
            } else {
                here
            }
        };
        self.baselines.clone().map_or_else(own, Baselines::at)
    }
}
