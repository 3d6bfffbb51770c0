//! `run`, `bisect`, `verify` and `record`: shows the plan, asks for consent, and shows progress.

use std::io::IsTerminal;
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};
use hotdiff_engine::{Comparison, Reading, Triage};
use hotdiff_lab::{Plan, Progress, Ranker, Recorder, Target};
use hotdiff_schema::{Report, TreeSize};

use crate::flags::{LabFlags, RecordFlags, RunFlags, VerifyFlags};
use crate::models::LocalModel;
use crate::output;
use crate::saved::{self, Saved};

type Work<'a> =
    &'a dyn Fn(&Plan, Ranker<'_>, &dyn Fn(Progress<'_>)) -> Result<Report, hotdiff_lab::Error>;

/// `None` after a dry run.
pub fn run(flags: &RunFlags, bisects: bool) -> Result<Option<Report>> {
    let mut plan = plan(&flags.repo, &flags.base, flags.head.as_deref(), &flags.lab)?;
    (plan.verify, plan.recorder) = (flags.verify, recorder(flags.recorder.as_deref())?);
    output::warnings(plan.recorder.doubt(&plan.recipe.command).as_slice());
    let work: Work = if bisects {
        &hotdiff_lab::bisect
    } else {
        &hotdiff_lab::run
    };
    carry_out(&plan, &flags.lab, flags.workload.as_deref(), false, work)
}

/// `None` after a dry run.
pub fn verify(path: &Path, flags: &VerifyFlags) -> Result<Option<Report>> {
    let Saved::Report(report) = saved::read(path)? else {
        bail!(
            "{}: only a report of `triage` or `run` can be verified; to prove another's suspects, use `hotdiff run --verify`",
            path.display()
        )
    };
    if report
        .triage
        .as_ref()
        .is_none_or(|triage| triage.explained.is_none())
    {
        bail!(
            "{}: {}",
            path.display(),
            hotdiff_lab::Error::NothingToVerify
        )
    }
    let origin = report
        .triage
        .as_ref()
        .and_then(|triage| triage.origin.as_ref());
    let base = flags.base.as_deref().or(origin.map(|it| &*it.base));
    let base = base.with_context(|| {
        format!(
            "{}: this report names no revisions; pass them with --base and --head",
            path.display()
        )
    })?;
    let head = flags
        .head
        .as_deref()
        .or(origin.and_then(|it| it.head.as_deref()));
    // The report may come from another machine, where its repository was elsewhere.
    let elsewhere = origin
        .map(|it| &*it.repo)
        .filter(|repo| flags.repo.is_none() && repo.is_dir() && !is_inside(repo));
    let mut plan = plan(
        flags
            .repo
            .as_deref()
            .or(elsewhere)
            .unwrap_or(Path::new(".")),
        base,
        head,
        &flags.lab,
    )?;
    let inherits = report
        .experiment
        .as_ref()
        .map(|earlier| plan.inherit(earlier))
        .transpose()?;
    let runs_stored = elsewhere.is_some() || inherits == Some(true);
    plan.threshold = flags
        .lab
        .threshold
        .unwrap_or(report.noise.judgement.threshold);
    plan.verify = true;
    let work: Work =
        &|plan, ranker, progress| hotdiff_lab::verify(*report.clone(), plan, ranker, progress);
    carry_out(
        &plan,
        &flags.lab,
        report.workload.as_deref(),
        runs_stored && !flags.yes,
        work,
    )
}

pub fn record(flags: &RecordFlags) -> Result<()> {
    let target = flags.pid.map_or_else(
        || Target::Command(flags.command.clone()),
        |pid| Target::Process(pid, flags.duration),
    );
    let mut reading = Reading::default();
    reading.symbols.folders.clone_from(&flags.symbols);
    reading.is_fresh = flags.pid.is_none();
    let recorder = recorder(flags.recorder.as_deref())?;
    output::warnings(recorder.doubt(&flags.command).as_slice());
    let (profile, warnings) = hotdiff_lab::record(&recorder, &target, &reading)?;
    output::warnings(&warnings);
    output::save(&flags.output, |file| {
        hotdiff_profile::write_pprof(&profile, file)
    })
}

/// For `doctor`.
pub fn working_recorder() -> Result<String> {
    Ok(match Recorder::Any.working()? {
        Recorder::Samply => "samply may record your programs",
        _ => "perf may record your programs",
    }
    .to_owned())
}

fn plan(folder: &Path, base: &str, head: Option<&str>, flags: &LabFlags) -> Result<Plan> {
    let mut plan = Plan::new(folder, base, head, flags.recipe())?;
    plan.threshold = flags.threshold.unwrap_or(plan.threshold);
    (plan.budget, plan.timeout) = (flags.budget, flags.timeout);
    Ok(plan)
}

fn recorder(flag: Option<&str>) -> Result<Recorder> {
    flag.map_or(Ok(Recorder::Any), |text| {
        text.parse()
            .map_err(|cause| anyhow!("--recorder {text}: {cause}"))
    })
}

fn is_inside(folder: &Path) -> bool {
    std::env::current_dir().is_ok_and(|here| here.starts_with(folder))
}

fn carry_out(
    plan: &Plan,
    flags: &LabFlags,
    workload: Option<&str>,
    asks: bool,
    work: Work<'_>,
) -> Result<Option<Report>> {
    ensure!(
        !plan.recipe.command.is_empty(),
        "there is nothing to run; end with `-- COMMAND`, and say how to build it with --build"
    );
    let (model, parameters) = (
        LocalModel::choose(flags.ranking.model.as_deref())?,
        flags.ranking.parameters()?,
    );
    plan.outline().iter().for_each(|line| output::note(line));
    if flags.dry_run {
        return Ok(None);
    }
    if asks {
        ask_consent()?;
    }
    let ranker: Ranker = &|runs, diff, experiment, trials| {
        let mut comparison = Comparison::new(runs);
        (comparison.threshold, comparison.workload) = (plan.threshold, workload.map(str::to_owned));
        // A verification that is resumed may be asked for another format.
        comparison.reading.tree = match flags.output.tree_size() {
            TreeSize::Nothing => TreeSize::Largest,
            size => size,
        };
        let mut triage = Triage::new(comparison, diff, parameters.clone());
        (triage.experiment, triage.trials) = (Some(experiment), trials);
        triage.most_suspects = flags.ranking.most_suspects(triage.most_suspects);
        hotdiff_engine::triage(&triage, &model)
    };
    let spinner = crate::progress::spinner();
    // Seldom, so that drawing does not disturb what is timed.
    spinner.enable_steady_tick(Duration::from_millis(500));
    let outcome = work(plan, ranker, &|progress| match progress {
        Progress::Step(text) => spinner.set_message(hotdiff_report::printable(text)),
        Progress::Note(text) => spinner.suspend(|| output::note(text)),
        _ => {}
    });
    spinner.finish_and_clear();
    if let Err(cause) = &outcome {
        cause
            .last_lines()
            .iter()
            .for_each(|line| output::note(&format!("  | {line}")));
    }
    Ok(Some(outcome?))
}

fn ask_consent() -> Result<()> {
    if !std::io::stdin().is_terminal() {
        bail!(
            "the report chooses some of what runs above, so nothing was run; if you trust it, pass --yes"
        );
    }
    output::note("The report chooses some of what runs above. Go on? [y/N]");
    let mut answer = String::new();
    std::io::stdin().read_line(&mut answer)?;
    ensure!(
        matches!(answer.trim().to_lowercase().as_str(), "y" | "yes"),
        "nothing was run"
    );
    Ok(())
}
