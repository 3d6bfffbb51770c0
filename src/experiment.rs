//! `run`, `bisect`, `verify` and `record`: shows the plan, asks for consent, and shows progress.

use std::io::IsTerminal;
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use hotdiff_engine::{Ranker, ReadSettings};
use hotdiff_lab::{Listener, Plan, RecorderChoice, Target};
use hotdiff_report::wording;
use hotdiff_schema::{Progress, Report, TreeSize};

use crate::flags::{LabFlags, RecordFlags, RunFlags, VerifyFlags};
use crate::models::LocalModel;
use crate::saved::{self, Saved};
use crate::{output, progress};

/// The spinner is drawn this seldom, so that it does not disturb what is timed.
const BETWEEN_TICKS: Duration = Duration::from_millis(500);

/// What the lab is to do with a plan.
#[derive(Clone, Copy)]
enum Job<'a> {
    Run,
    Bisect,
    /// If `needs_consent` is set, the report chooses some of what is executed.
    Verify {
        report: &'a Report,
        needs_consent: bool,
    },
}

/// Carries out `run` or `bisect`. A dry run gives no report.
pub fn run(flags: &RunFlags, bisects: bool) -> Result<Option<Report>> {
    let mut plan = plan(&flags.repo, &flags.base, flags.head.as_deref(), &flags.lab)?;
    plan.verify = flags.verify;
    plan.workload.clone_from(&flags.workload);
    plan.recorder = recorder(flags.recorder.as_deref())?;
    plan.complete()?;
    carry_out(
        &plan,
        &flags.lab,
        if bisects { Job::Bisect } else { Job::Run },
    )
}

/// Verifies the report saved at `path`. Flags override what it says. A dry run gives no report.
pub fn verify(path: &Path, flags: &VerifyFlags) -> Result<Option<Report>> {
    let report = read_verifiable(path)?;
    let origin = report
        .triage
        .as_ref()
        .and_then(|triage| triage.origin.as_ref());
    let head = flags
        .head
        .as_deref()
        .or(origin.and_then(|origin| origin.head.as_deref()));
    let base = flags
        .base
        .as_deref()
        .or(origin.map(|origin| &*origin.base))
        .with_context(|| {
            let path = path.display();
            format!("{path}: this report names no revisions; pass them with --base and --head")
        })?;

    // The report may come from another machine, where its repository was elsewhere.
    let reports_repo = origin
        .map(|origin| &*origin.repo)
        .filter(|repo| flags.repo.is_none() && repo.is_dir() && !is_inside(repo));
    let repo = flags
        .repo
        .as_deref()
        .or(reports_repo)
        .unwrap_or(Path::new("."));

    let mut plan = plan(repo, base, head, &flags.lab)?;
    plan.threshold = flags
        .lab
        .threshold
        .unwrap_or(report.noise.judgement.threshold);
    plan.verify = true;
    let inherits = match &report.experiment {
        Some(earlier) => plan.inherit(earlier)?,
        None => plan.complete().map(|()| false)?,
    };

    let needs_consent = (inherits || reports_repo.is_some()) && !flags.yes;
    carry_out(
        &plan,
        &flags.lab,
        Job::Verify {
            report: &report,
            needs_consent,
        },
    )
}

/// Carries out `record`.
pub fn record(flags: &RecordFlags) -> Result<()> {
    let target = match flags.pid {
        Some(pid) => Target::Process {
            pid,
            duration: flags.duration,
        },
        None => Target::Command(flags.command.clone()),
    };
    let mut reading = ReadSettings {
        is_fresh: flags.pid.is_none(),
        ..ReadSettings::default()
    };
    reading.symbols.folders.clone_from(&flags.symbols);

    let recorder = recorder(flags.recorder.as_deref())?;
    let (profile, warnings) = hotdiff_lab::record(&recorder, &target, flags.resource, &reading)?;
    output::warnings(&wording::warnings(&warnings));
    output::save(&flags.output, |file| {
        hotdiff_profile::write_pprof(&profile, file)
    })
}

/// Lists the recorders for the help of `--recorder`.
pub fn recorder_names() -> String {
    RecorderChoice::names()
}

/// Reads a saved report, which must have a regression and a diff.
fn read_verifiable(path: &Path) -> Result<Report> {
    let name = path.display();
    let Saved::Report(report) = saved::read(path)? else {
        bail!(
            "{name}: only a report of `triage` or `run` can be verified; to prove another's \
             suspects, use `hotdiff run --verify`"
        )
    };
    ensure!(
        report.can_be_verified(),
        "{name}: {}",
        hotdiff_lab::Error::NothingToVerify
    );
    Ok(*report)
}

/// Makes a plan from the flags that all experiments share.
fn plan(folder: &Path, base: &str, head: Option<&str>, flags: &LabFlags) -> Result<Plan> {
    let mut plan = Plan::new(folder, base, head, flags.recipe())?;
    plan.threshold = flags.threshold.unwrap_or(plan.threshold);
    plan.budget = flags.budget;
    plan.timeout = flags.timeout;
    plan.time_limit = flags.time_limit;
    // A verification that is resumed may be asked for another format, which needs the tree.
    plan.tree = match flags.output.tree_size() {
        TreeSize::Nothing => TreeSize::Largest,
        size => size,
    };
    Ok(plan)
}

/// Reads `--recorder`.
fn recorder(flag: Option<&str>) -> Result<RecorderChoice> {
    Ok(flag.map_or(Ok(RecorderChoice::Any), RecorderChoice::parse)?)
}

/// Tells whether the current folder lies in `folder`.
fn is_inside(folder: &Path) -> bool {
    std::env::current_dir().is_ok_and(|here| here.starts_with(folder))
}

/// Shows a plan, and then has the lab do its job unless this is a dry run.
fn carry_out(plan: &Plan, flags: &LabFlags, job: Job<'_>) -> Result<Option<Report>> {
    ensure!(
        !plan.recipe.command.is_empty(),
        "there is nothing to run; end with `-- COMMAND`, and say how to build it with --build"
    );
    let model = LocalModel::choose(flags.ranking.model.as_deref())?;
    let ranker = Ranker {
        settings: &flags.ranking.settings()?,
        scorer: &model,
    };

    for line in wording::progress::plan(&plan.outline()) {
        output::note(&line);
    }
    if flags.dry_run {
        return Ok(None);
    }
    if let Job::Verify {
        needs_consent: true,
        ..
    } = job
    {
        ask_consent()?;
    }

    let outcome = with_spinner(|listener| match job {
        Job::Run => hotdiff_lab::run(plan, ranker, listener),
        Job::Bisect => hotdiff_lab::bisect(plan, ranker, listener),
        Job::Verify { report, .. } => hotdiff_lab::verify(report, plan, ranker, listener),
    });
    if let Err(cause) = &outcome {
        for line in cause.telling_lines() {
            output::note(&format!("  | {line}"));
        }
    }
    Ok(Some(outcome?))
}

/// Runs `work` with a listener that shows each step beside a spinner, and prints each note.
fn with_spinner<T>(work: impl FnOnce(Listener<'_>) -> T) -> T {
    let spinner = progress::spinner();
    spinner.enable_steady_tick(BETWEEN_TICKS);

    let outcome = work(&|event| match event {
        Progress::Step(step) => progress::show(&spinner, step),
        Progress::Warning(warning) => {
            let texts = wording::warnings(std::slice::from_ref(warning));
            spinner.suspend(|| output::warnings(&texts));
        }
        Progress::Note(note) => spinner.suspend(|| output::note(&wording::progress::note(note))),
    });
    spinner.finish_and_clear();
    outcome
}

/// Asks on the terminal whether commands from a report may run. Without a terminal they may not.
fn ask_consent() -> Result<()> {
    ensure!(
        std::io::stdin().is_terminal(),
        "the report chooses some of what runs above, so nothing was run; if you trust it, pass --yes"
    );

    output::note("The report chooses some of what runs above. Go on? [y/N]");
    let mut answer = String::new();
    std::io::stdin().read_line(&mut answer)?;
    ensure!(
        matches!(answer.trim().to_lowercase().as_str(), "y" | "yes"),
        "nothing was run"
    );
    Ok(())
}
