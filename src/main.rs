//! hotdiff answers "which change made it slow?". This crate turns flags into settings, shows
//! progress and sets the exit status; the work is in the crates that it connects.

mod demo;
mod doctor;
#[cfg_attr(not(unix), path = "no_experiment.rs")]
mod experiment;
mod flags;
mod models;
mod output;
mod self_profile;

use std::process::ExitCode;

use anyhow::Result;
use clap::Parser;
use hotdiff_delta::Verdict;
use hotdiff_rank::Report;

use crate::flags::{Cli, Command, OutputFlags};
use crate::models::LocalModel;

const COULD_NOT_RUN: u8 = 2;

fn main() -> ExitCode {
    keep_downloads_anonymous();
    let cli = Cli::parse();
    self_profile::around(cli.self_profile.as_deref(), || run(cli.command)).unwrap_or_else(|error| {
        output::error(&error);
        ExitCode::from(COULD_NOT_RUN)
    })
}

fn run(command: Command) -> Result<ExitCode> {
    match command {
        Command::Compare(flags) => {
            let report = hotdiff_engine::compare(&flags.comparison()?)?;
            return finish(&report, &flags.output);
        }
        Command::Triage(flags) => {
            let model = LocalModel::choose(flags.model.as_deref())?;
            let report = model.triage(&flags.triage()?)?;
            return finish(&report, &flags.compare.output);
        }
        Command::Top(flags) => {
            let listing = hotdiff_engine::top(
                &flags.file,
                &flags.reading.settings(),
                flags.function.as_deref(),
            )?;
            output::warnings(&listing.warnings);
            output::result(
                &hotdiff_report::render_listing(&listing, flags.output.format(), flags.limit),
                &flags.output,
            )?;
        }
        Command::Demo(flags) => {
            if flags.pull_model {
                models::pull(flags.model.as_deref())?;
            }
            finish(&demo::run(&LocalModel::choose(flags.model.as_deref())?)?, &flags.output)?;
        }
        Command::Symbolize(flags) => {
            let (profile, warnings) =
                hotdiff_engine::symbolize(&flags.file, &flags.reading.settings())?;
            output::warnings(&warnings);
            output::save(&flags.output, |file| hotdiff_profile::write_pprof(&profile, file))?;
        }
        Command::Run(flags) => {
            return finish_any(experiment::run(&flags, false)?, &flags.lab.output);
        }
        Command::Bisect(flags) => {
            return finish_any(experiment::run(&flags, true)?, &flags.lab.output);
        }
        Command::Verify(flags) => match (&flags.report, &flags.print_patch) {
            (Some(report), _) => {
                return finish_any(experiment::verify(report, &flags)?, &flags.lab.output);
            }
            (None, id) => output::verbatim(&hotdiff_engine::revert_patch(
                &flags.diff(),
                id.as_deref().unwrap_or_default(),
            )?)?,
        },
        Command::Record(flags) => experiment::record(&flags)?,
        Command::Model(command) => models::run(command)?,
        Command::Doctor(flags) => output::result(
            &hotdiff_report::render_checks(&doctor::checks(), flags.format()),
            &flags,
        )?,
    }
    Ok(ExitCode::SUCCESS)
}

/// A dry run has no report.
fn finish_any(report: Option<Report>, output: &OutputFlags) -> Result<ExitCode> {
    report.map_or(Ok(ExitCode::SUCCESS), |report| finish(&report, output))
}

fn finish(report: &Report, output: &OutputFlags) -> Result<ExitCode> {
    output::warnings(&report.warnings);
    output::result(&hotdiff_report::render(report, output.format()), output)?;
    Ok(ExitCode::from(match report.verdict {
        Verdict::Pass => 0,
        Verdict::Regression => 1,
        Verdict::Inconclusive => 3,
    }))
}

/// hf-hub has no other switch for its telemetry, or for sending a stored token along.
#[expect(unsafe_code)]
fn keep_downloads_anonymous() {
    for name in ["HF_HUB_DISABLE_TELEMETRY", "HF_HUB_DISABLE_IMPLICIT_TOKEN"] {
        // SAFETY: this is the first thing that `main` does, so there is no other thread yet.
        unsafe { std::env::set_var(name, "1") };
    }
}
