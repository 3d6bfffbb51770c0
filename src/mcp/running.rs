//! The tools that execute commands, which exist only with `--allow-commands`. Their comments are
//! what an agent reads about them.
//!
//! Each starts hotdiff again as a child. The user's command must not read the protocol's standard
//! input, and a child can be stopped in good order, as by Ctrl-C.

use std::io::{BufRead, BufReader, Seek};
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};

use anyhow::{Result, ensure};
use hotdiff_engine::Inquiry;
use hotdiff_schema::Report;
use rmcp::handler::server::wrapper::Parameters;
use rmcp::model::CallToolResult;
use rmcp::service::RequestContext;
use rmcp::{RoleServer, tool, tool_router};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use super::Server;
use super::arguments::{CommandLine, Revisions};
use super::results::Kept;
use super::work::Call;

/// A failure is explained by this many of the last lines that the child printed.
const LINES_OF_FAILURE: usize = 12;

#[derive(Deserialize, JsonSchema)]
struct Experiment {
    /// The program to measure, and its arguments. It runs in a fresh checkout of each revision.
    /// The default of `run` is that of hotdiff.toml, and `verify` takes that of a result of `run`.
    #[serde(default)]
    command: Vec<String>,
    /// The line of shell that builds a checkout. The default is the project's evident build.
    build: Option<String>,
    /// The growth that counts as a regression. The default is "5%".
    threshold: Option<String>,
    /// How long the search by reverts may take. The default is "4m".
    time_limit: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
struct Run {
    #[serde(flatten)]
    revisions: Revisions,
    /// Whether to go on and revert suspects until one is confirmed.
    #[serde(default)]
    verify: bool,
    #[serde(flatten)]
    experiment: Experiment,
}

#[derive(Deserialize, JsonSchema)]
struct Verify {
    /// The number of a result of `triage` or `run` that shows a regression.
    result: u32,
    #[serde(flatten)]
    experiment: Experiment,
}

#[tool_router(router = running_tools, vis = "pub(super)")]
impl Server {
    /// Builds two revisions in scratch copies, times and profiles a command in both, and ranks the
    /// changes between them. It needs `base`, and can take minutes.
    #[tool]
    async fn run(
        &self,
        Parameters(run): Parameters<Run>,
        context: RequestContext<RoleServer>,
    ) -> CallToolResult {
        self.work(context, move |server, call| {
            let mut line = CommandLine::new("run", &server.folders);
            let folder = line.revisions(&run.revisions, true)?;
            line.words.extend(run.verify.then(|| "--verify".into()));
            server.experiment(line, &run.experiment, folder, call)
        })
        .await
    }

    /// Reverts the suspects of a result in scratch copies, and measures what each recovers, until
    /// one is confirmed. It can take minutes.
    #[tool]
    async fn verify(
        &self,
        Parameters(verify): Parameters<Verify>,
        context: RequestContext<RoleServer>,
    ) -> CallToolResult {
        self.work(context, move |server, call| {
            let kept = server.results.get(verify.result)?;
            let saved = tempfile::NamedTempFile::new()?;
            std::fs::write(&saved, kept.json.to_string())?;

            // The report is the server's own, so its commands are those that the agent gave.
            let mut line = CommandLine::new("verify", &server.folders);
            line.words.extend([saved.path().into(), "--yes".into()]);
            line.values("repo", [&kept.folder]);
            server.experiment(line, &verify.experiment, kept.folder.clone(), call)
        })
        .await
    }
}

impl Server {
    /// Has a child carry out a command in the repository at `folder`, and keeps its report.
    fn experiment(
        &self,
        mut line: CommandLine<'_>,
        experiment: &Experiment,
        folder: PathBuf,
        call: &Call,
    ) -> Result<Value> {
        line.values("build", &experiment.build);
        line.values("threshold", &experiment.threshold);
        line.values("time-limit", &experiment.time_limit);
        let separator = experiment.command.first().map(|_| "--");

        let mut printed = tempfile::tempfile()?;
        let mut child = Command::new(std::env::current_exe()?)
            .args(line.words)
            .args(separator)
            .args(&experiment.command)
            .current_dir(&folder)
            .stdin(Stdio::null())
            .stdout(printed.try_clone()?)
            .stderr(Stdio::piped())
            .spawn()?;
        let messages = follow(&mut child, call)?;

        let last = &messages[messages.len().saturating_sub(LINES_OF_FAILURE)..];
        ensure!(printed.metadata()?.len() > 0, "{}", last.join("\n"));
        printed.rewind()?;
        let report: Report = serde_json::from_reader(BufReader::new(printed))?;

        // The report stands by itself, so it is kept even if its recordings cannot be loaded.
        let inquiry = Inquiry::of_experiment(&report, &folder).ok();
        Ok(self.results.keep(Kept::new(&report, inquiry, folder)?))
    }
}

/// Reports each message of a child as progress until it ends, and returns them all.
fn follow(child: &mut Child, call: &Call) -> Result<Vec<String>> {
    #[cfg(unix)]
    {
        use nix::sys::signal::{Signal, kill};
        let id = nix::unistd::Pid::from_raw(child.id().cast_signed());
        call.stop_by(Some(Box::new(move || _ = kill(id, Signal::SIGTERM))));
    }

    let lines = child.stderr.take().map(|pipe| BufReader::new(pipe).lines());
    let messages = (lines.into_iter().flatten())
        .map_while(Result::ok)
        .inspect(|message| call.report(message))
        .collect();

    // Once the child has been waited for, its id may be another process's.
    call.stop_by(None);
    child.wait()?;
    Ok(messages)
}
