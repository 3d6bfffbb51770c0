//! hotdiff answers "which change made it slow?". This crate turns flags into settings, shows
//! progress and sets the exit status; the work is in the crates that it connects.
// Without the lab, its flags are still read, so that the commands are refused in words.
#![cfg_attr(not(unix), allow(dead_code, unused_imports))]

mod demo;
mod doctor;
#[cfg_attr(not(unix), path = "no_experiment.rs")]
mod experiment;
mod flags;
mod init;
mod manual;
mod mcp;
mod models;
mod output;
mod progress;
mod review;
mod saved;
mod self_profile;

use std::process::ExitCode;

use anyhow::Result;
use hotdiff_engine::Ranker;
use hotdiff_report::{Finding, wording};
use hotdiff_schema::{Listing, Report, Verdict};

use crate::flags::{Cli, Command, CompareFlags, LabFlags, OutputFlags, TriageFlags};
use crate::models::LocalModel;
use crate::saved::Saved;

/// Reading symbols and source makes millions of small allocations, on every thread.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

const COULD_NOT_RUN: u8 = 2;

fn main() -> ExitCode {
    let outcome = Cli::read().and_then(|cli| {
        set_up_libraries(cli.threads);
        self_profile::around(cli.self_profile.as_deref(), || run(cli.command))
    });
    match outcome {
        Ok(None | Some(Verdict::Pass)) => ExitCode::SUCCESS,
        Ok(Some(Verdict::Regression)) => ExitCode::from(1),
        Ok(Some(Verdict::Inconclusive)) => ExitCode::from(3),
        Err(error) => {
            output::error(&error);
            ExitCode::from(COULD_NOT_RUN)
        }
    }
}

/// Carries a command out. Returns its verdict, if that is to decide the exit status.
fn run(command: Command) -> Result<Option<Verdict>> {
    match command {
        Command::Compare(flags) => return compare(&flags).map(Some),
        Command::Triage(flags) => return triage(&flags).map(Some),
        Command::Review(flags) => return review::review(&flags),
        Command::Alert(flags) => return review::alert(&flags),
        Command::Run(flags) => return show_if_run(experiment::run(&flags, false)?, &flags.lab),
        Command::Bisect(flags) => return show_if_run(experiment::run(&flags, true)?, &flags.lab),
        Command::Verify(flags) => match &flags.report {
            Some(path) => return show_if_run(experiment::verify(path, &flags)?, &flags.lab),
            None => {
                let id = flags.print_patch.as_deref().unwrap_or_default();
                let patch = hotdiff_engine::revert_patch(&flags.diff(), id)?;
                output::deliver(patch.as_bytes(), flags.lab.output.output.as_deref())?;
            }
        },
        Command::Baseline(command) => review::baseline(command)?,
        Command::Top(flags) => {
            let (listing, _) = progress::during(|steps| {
                let mut reading = flags.reading.settings(steps);
                flags.output.suit(&mut reading);
                hotdiff_engine::top(&flags.file, &reading, flags.function.as_deref())
            })?;
            show_listing(listing, flags.limit, &flags.output)?;
        }
        Command::Demo(flags) => {
            if flags.pull_model && flags.model.as_deref() != Some("none") {
                models::pull(flags.model.as_deref())?;
            }
            let model = LocalModel::choose(flags.model.as_deref())?;
            let report =
                progress::during(|steps| demo::run(&model, flags.output.tree_size(), steps))?;
            show(report, &flags.output)?;
        }
        Command::Report(flags) => {
            show_saved(saved::read(&flags.report)?, flags.limit, &flags.output)?
        }
        Command::Symbolize(flags) => {
            let (profile, warnings) = progress::during(|steps| {
                hotdiff_engine::symbolize(&flags.file, &flags.reading.settings(steps))
            })?;
            output::warnings(&wording::warnings(&warnings));
            output::save(&flags.output, |file| {
                hotdiff_profile::write_pprof(&profile, file)
            })?;
        }
        Command::Record(flags) => experiment::record(&flags)?,
        Command::Init(flags) => init::run(&flags)?,
        Command::Mcp(flags) => mcp::serve(&flags)?,
        Command::Model(command) => models::run(command)?,
        Command::Doctor(flags) => output::result(Finding::Checks(&doctor::checks()), &flags)?,
        Command::Completions { shell } => output::verbatim(manual::completions(shell))?,
        Command::Man => output::verbatim(manual::man_page()?)?,
        Command::Schema => output::verbatim(hotdiff_report::schema())?,
    }
    Ok(None)
}

fn compare(flags: &CompareFlags) -> Result<Verdict> {
    let (report, _) = progress::during(|steps| {
        let settings = flags.comparison(".".as_ref(), steps)?;
        anyhow::Ok(hotdiff_engine::compare(&settings)?)
    })?;
    show(report, &flags.output)
}

fn triage(flags: &TriageFlags) -> Result<Verdict> {
    let model = LocalModel::choose(flags.ranking.model.as_deref())?;
    let ranker = Ranker {
        settings: &flags.ranking.settings()?,
        scorer: &model,
    };

    let (report, _) = progress::during(|steps| {
        let settings = flags.compare.comparison(&flags.diff.repo, steps)?;
        anyhow::Ok(hotdiff_engine::triage(
            &settings,
            &flags.diff.settings(),
            &flags.tried,
            ranker,
        )?)
    })?;
    show(report, &flags.compare.output)
}

/// Shows an experiment's report. A dry run has none.
fn show_if_run(report: Option<Report>, flags: &LabFlags) -> Result<Option<Verdict>> {
    report.map(|report| show(report, &flags.output)).transpose()
}

/// Shows what an earlier command saved. Its verdict does not decide the exit status again.
fn show_saved(saved: Saved, rows: usize, flags: &OutputFlags) -> Result<()> {
    match saved {
        Saved::Report(report) => show(*report, flags).map(drop),
        Saved::Review(review) => review::show_review(*review, flags).map(drop),
        Saved::Alert(response) => review::show_response(*response, flags).map(drop),
        Saved::Listing(listing) => show_listing(*listing, rows, flags),
        Saved::Inventory(inventory) => review::show_inventory(inventory, flags),
        Saved::Baselines(all) => review::show_baselines(all, flags),
        Saved::Checks(checks) => output::result(Finding::Checks(&checks), flags),
    }
}

/// Prints a report's warnings, and writes it in the format that was asked for.
fn show(report: Report, flags: &OutputFlags) -> Result<Verdict> {
    output::warnings(&report.warnings);
    let report = flags.shared(report)?;
    output::result(Finding::Report(&report), flags)?;
    Ok(report.verdict)
}

fn show_listing(listing: Listing, rows: usize, flags: &OutputFlags) -> Result<()> {
    output::warnings(&listing.warnings);
    output::result(Finding::Listing(&flags.shared(listing)?, rows), flags)
}

/// hf-hub and candle take these settings from the environment only.
#[expect(unsafe_code)]
fn set_up_libraries(threads: Option<u16>) {
    let anonymous =
        ["HF_HUB_DISABLE_TELEMETRY", "HF_HUB_DISABLE_IMPLICIT_TOKEN"].map(|name| (name, 1));
    let pools = threads
        .into_iter()
        .flat_map(|count| ["RAYON_NUM_THREADS", "CANDLE_NUM_THREADS"].map(|name| (name, count)));
    for (name, value) in anonymous.into_iter().chain(pools) {
        // SAFETY: only the command line has been read so far, so there is no other thread yet.
        unsafe { std::env::set_var(name, value.to_string()) };
    }
}
