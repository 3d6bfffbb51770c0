//! The tools that answer further questions about a result, from memory. Their comments are what an
//! agent reads about them.

use anyhow::{Context, ensure};
use hotdiff_engine::{RankSettings, Ranker};
use hotdiff_schema::Verified;
use rmcp::handler::server::wrapper::Parameters;
use rmcp::model::CallToolResult;
use rmcp::service::RequestContext;
use rmcp::{RoleServer, tool, tool_router};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use super::results::Kept;
use super::{Server, answer};
use crate::models::{self, LocalModel};

#[derive(Deserialize, JsonSchema)]
struct Function {
    /// The number of an earlier result.
    result: u32,
    /// The function's name, or a part of it that only one function has.
    name: String,
    /// "/callers", "/callees" or "/lines", to page through one of those.
    #[serde(default)]
    part: String,
    /// The page of that part, counted from 1.
    page: Option<usize>,
}

#[derive(Deserialize, JsonSchema)]
struct Suspect {
    /// The number of an earlier result.
    result: u32,
    /// The suspect's id.
    id: String,
    /// "/revert_patch" or another part that was left out, to page through it.
    #[serde(default)]
    part: String,
    /// The page of that part, counted from 1.
    page: Option<usize>,
}

#[derive(Deserialize, JsonSchema)]
struct Tried {
    /// The number of an earlier result.
    result: u32,
    /// The id of the suspect that was reverted.
    id: String,
    /// The share of the slowdown that went with it, as measured: 0 for none and 1 for all.
    recovered: f64,
}

#[derive(Deserialize, JsonSchema)]
struct Details {
    /// The number of an earlier result.
    result: u32,
    /// A JSON pointer into it, such as "/functions". A result's `left_out` lists some.
    part: String,
    /// The page of a list, counted from 1.
    page: Option<usize>,
}

#[tool_router(router = question_tools, vis = "pub(super)")]
impl Server {
    /// Gives a function's callers, its callees, and its source with the cost of each line. Each
    /// cost is a pair: before and after.
    #[tool(annotations(read_only_hint = true, open_world_hint = false))]
    async fn function(
        &self,
        Parameters(asked): Parameters<Function>,
        context: RequestContext<RoleServer>,
    ) -> CallToolResult {
        self.work(context, move |server, _| {
            let kept = server.results.get(asked.result)?;
            let function = kept.inquiry()?.function(&asked.name, &kept.folder)?;
            part_of(&serde_json::to_value(function)?, &asked.part, asked.page)
        })
        .await
    }

    /// Gives a suspect in full: its diff with the cost of each line, and the lines of the patch
    /// that reverts it, for `git apply --unidiff-zero`. If the patch is missing, the command under
    /// `verify` applies it.
    #[tool(annotations(read_only_hint = true, open_world_hint = false))]
    async fn suspect(
        &self,
        Parameters(asked): Parameters<Suspect>,
        context: RequestContext<RoleServer>,
    ) -> CallToolResult {
        self.work(context, move |server, _| {
            let kept = server.results.get(asked.result)?;
            let mut suspects = kept.json["suspects"].as_array().into_iter().flatten();
            let mut suspect = suspects
                .find(|suspect| suspect["id"] == asked.id)
                .context("this result has no suspect with that id")?
                .clone();

            // A suspect that was found inside one commit may be no change of the whole diff. A patch
            // that an answer would alter must not be applied.
            let inquiry = kept.inquiry.as_ref();
            if let Some(Ok(patch)) = inquiry.map(|inquiry| inquiry.revert_patch(&asked.id))
                && patch.split('\n').all(answer::is_kept_whole)
            {
                suspect["revert_patch"] = json!(patch.lines().collect::<Vec<_>>());
            }
            part_of(&suspect, &asked.part, asked.page)
        })
        .await
    }

    /// Takes what you measured after reverting a suspect, and ranks the others again. It gives a
    /// new result, which includes the reverts that the earlier one knew of.
    #[tool(annotations(read_only_hint = true, open_world_hint = false))]
    async fn tried(
        &self,
        Parameters(tried): Parameters<Tried>,
        context: RequestContext<RoleServer>,
    ) -> CallToolResult {
        self.work(context, move |server, _| {
            ensure!(
                tried.recovered.abs() <= MOST_RECOVERED,
                "`recovered` is a share, so 80% is 0.8"
            );
            let kept = server.results.get(tried.result)?;
            ensure!(
                kept.json.get("verification").is_none(),
                "hotdiff's own reverts are in this result; pass one from before they were made"
            );
            let mut trials = kept.trials.clone();
            trials.retain(|(id, _)| *id != tried.id);
            trials.push((tried.id, Verified::measured(tried.recovered, None)));

            let ranker = Ranker {
                settings: &RankSettings::new(models::ranker()?),
                scorer: &LocalModel::choose(None)?,
            };
            let report = kept.inquiry()?.report_after(&trials, ranker)?;
            Ok(server.results.keep(Kept {
                json: serde_json::to_value(report)?,
                inquiry: kept.inquiry.clone(),
                trials,
                folder: kept.folder.clone(),
            }))
        })
        .await
    }

    /// Gives any part of a result, a page at a time.
    #[tool(annotations(read_only_hint = true, open_world_hint = false))]
    async fn details(
        &self,
        Parameters(asked): Parameters<Details>,
        context: RequestContext<RoleServer>,
    ) -> CallToolResult {
        self.work(context, move |server, _| {
            let kept = server.results.get(asked.result)?;
            part_of(&kept.json, &asked.part, asked.page)
        })
        .await
    }
}

/// Noise can make a revert seem to recover more than all, but a number beyond this is a percentage.
const MOST_RECOVERED: f64 = 2.0;

/// Answers with a page of the part of a value that a JSON pointer names.
fn part_of(
    whole: &serde_json::Value,
    pointer: &str,
    page: Option<usize>,
) -> anyhow::Result<serde_json::Value> {
    let part = whole
        .pointer(pointer)
        .context("there is no such part; name one as in \"/suspects/0\"")?;
    answer::page(part, pointer, page.unwrap_or(1))
}
