//! The tools that only read files. Their comments are what an agent reads about them.

use std::path::PathBuf;

use anyhow::{Result, bail};
use hotdiff_engine::Ranker;
use hotdiff_schema::Trials;
use rmcp::handler::server::wrapper::Parameters;
use rmcp::model::CallToolResult;
use rmcp::service::RequestContext;
use rmcp::{RoleServer, tool, tool_router};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use super::Server;
use super::arguments::{CommandLine, Reading, Revisions, Sides};
use super::results::Kept;
use super::work::Call;
use crate::flags::Command;
use crate::models::LocalModel;

#[derive(Deserialize, JsonSchema)]
struct Top {
    /// A profile of any format.
    file: PathBuf,
    #[serde(flatten)]
    reading: Reading,
}

#[derive(Deserialize, JsonSchema)]
struct Triage {
    #[serde(flatten)]
    sides: Sides,
    #[serde(flatten)]
    revisions: Revisions,
    /// A patch file, in place of `base` and `head`.
    diff: Option<PathBuf>,
}

#[derive(Deserialize, JsonSchema)]
struct Review {
    #[serde(flatten)]
    inputs: Triage,
    /// The old build's logs.
    #[serde(default)]
    before_logs: Vec<PathBuf>,
    /// The new build's.
    #[serde(default)]
    after_logs: Vec<PathBuf>,
    /// Objectives that the new build must meet, such as "Checkout p95 < 100ms".
    #[serde(default)]
    slo: Vec<String>,
    /// Parts of the names of metrics for which more is better, if a doubt asks for that.
    #[serde(default)]
    higher_is_better: Vec<String>,
    /// The same for those for which less is better.
    #[serde(default)]
    lower_is_better: Vec<String>,
}

#[derive(Deserialize, JsonSchema)]
struct Alert {
    /// The file with the bug's text, or with the alert summary's JSON.
    file: PathBuf,
    #[serde(flatten)]
    inputs: Triage,
}

#[tool_router(router = reading_tools, vis = "pub(super)")]
impl Server {
    /// Lists the costliest functions of one profile.
    #[tool(annotations(read_only_hint = true, open_world_hint = false))]
    async fn top(
        &self,
        Parameters(top): Parameters<Top>,
        context: RequestContext<RoleServer>,
    ) -> CallToolResult {
        self.read("top", context, move |line| {
            line.operand(&top.file)?;
            line.reading(&top.reading)
        })
        .await
    }

    /// Decides from profiles of two builds whether the new one is slower, and shows where.
    #[tool(annotations(read_only_hint = true, open_world_hint = false))]
    async fn compare(
        &self,
        Parameters(sides): Parameters<Sides>,
        context: RequestContext<RoleServer>,
    ) -> CallToolResult {
        self.read("compare", context, move |line| line.sides(&sides))
            .await
    }

    /// Compares profiles of two builds, and ranks the changes between them as suspects. It needs
    /// `before`, `after`, and either `base` or `diff`.
    #[tool(annotations(read_only_hint = true, open_world_hint = false))]
    async fn triage(
        &self,
        Parameters(triage): Parameters<Triage>,
        context: RequestContext<RoleServer>,
    ) -> CallToolResult {
        self.read("triage", context, move |line| triage.add_to(line))
            .await
    }

    /// Judges a load test or a benchmark, and follows a regression to its span, method and change.
    /// `before` and `after` take results, traces and profiles alike.
    #[tool(annotations(read_only_hint = true, open_world_hint = false))]
    async fn review(
        &self,
        Parameters(review): Parameters<Review>,
        context: RequestContext<RoleServer>,
    ) -> CallToolResult {
        self.read("review", context, move |line| {
            line.values("slo", &review.slo);
            line.values("higher-is-better", &review.higher_is_better);
            line.values("lower-is-better", &review.lower_is_better);
            line.inputs("before-logs", &review.before_logs)?;
            line.inputs("after-logs", &review.after_logs)?;
            review.inputs.add_to(line)
        })
        .await
    }

    /// Reads a Perfherder alert, and drafts the answer. With replicates or profiles as `before` and
    /// `after` it checks the alert, and with revisions it names the patch.
    #[tool(annotations(read_only_hint = true, open_world_hint = false))]
    async fn alert(
        &self,
        Parameters(alert): Parameters<Alert>,
        context: RequestContext<RoleServer>,
    ) -> CallToolResult {
        self.read("alert", context, move |line| {
            line.operand(&alert.file)?;
            alert.inputs.add_to(line)
        })
        .await
    }
}

impl Triage {
    fn add_to(&self, line: &mut CommandLine<'_>) -> Result<()> {
        line.sides(&self.sides)?;
        line.inputs("diff", self.diff.as_slice())?;
        line.revisions(&self.revisions, self.diff.is_some())
            .map(drop)
    }
}

impl Server {
    /// Carries out a command whose flags `fill` adds, and keeps its result.
    async fn read(
        &self,
        command: &'static str,
        context: RequestContext<RoleServer>,
        fill: impl FnOnce(&mut CommandLine<'_>) -> Result<()> + Send + 'static,
    ) -> CallToolResult {
        self.work(context, move |server, call| {
            let mut line = CommandLine::new(command, &server.folders);
            fill(&mut line)?;
            server.carry_out(line.parse()?, call)
        })
        .await
    }

    fn carry_out(&self, command: Command, call: &Call) -> Result<Value> {
        let model = LocalModel::choose(None)?;
        let folder = self.folders.first().to_owned();

        let kept = match command {
            Command::Top(flags) => {
                let reading = flags.reading.settings(call.steps());
                let (listing, inquiry) = hotdiff_engine::top(&flags.file, &reading, None)?;
                Kept::new(&listing, Some(inquiry), folder)
            }
            Command::Compare(flags) => {
                let settings = flags.comparison(&folder, call.steps())?;
                let (report, inquiry) = hotdiff_engine::compare(&settings)?;
                Kept::new(&report, Some(inquiry), folder)
            }
            Command::Triage(flags) => {
                let settings = flags.compare.comparison(&flags.diff.repo, call.steps())?;
                let ranker = Ranker {
                    settings: &flags.ranking.settings()?,
                    scorer: &model,
                };
                let diff = flags.diff.settings();
                let (report, inquiry) =
                    hotdiff_engine::triage(&settings, &diff, &Trials::new(), ranker)?;
                Kept::new(&report, Some(inquiry), diff.folder)
            }
            Command::Review(flags) => {
                let review = hotdiff_engine::review(&flags.settings(call.steps())?, &model)?;
                Kept::new(&review, None, folder)
            }
            Command::Alert(flags) => {
                let settings = flags.settings(call.steps())?;
                let when = flags.circumstances();
                let response = hotdiff_engine::alert(&flags.file, when, settings.as_ref(), &model)?;
                Kept::new(&response, None, folder)
            }
            _ => bail!("this command is no tool"),
        };
        Ok(self.results.keep(kept?))
    }
}
