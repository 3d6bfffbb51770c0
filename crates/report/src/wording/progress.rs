//! Words what a command is about to do, and what it is doing.

use std::time::Duration;

use hotdiff_schema::{AfterSide, CommitSpeed, Note, PlanOutline, Step, Unit, amount};

use super::recovery;
use crate::shell_line;

/// Returns the lines that tell what an experiment will build and run.
pub fn plan(plan: &PlanOutline<'_>) -> Vec<String> {
    let after = match plan.after {
        AfterSide::Commit(hash) => &format!("{hash:.12}"),
        AfterSide::SavedChanges => "the uncommitted changes that were saved with the report",
        AfterSide::WorkTree => "the work tree",
    };
    let repo = plan.repo.display();
    let mut lines = vec![format!(
        "Comparing {:.12} with {after}, in scratch copies of {repo}.",
        plan.base
    )];

    let recipe = plan.recipe;
    if recipe.folder.file_name().is_some() {
        lines.push(format!("  in      {}", recipe.folder.display()));
    }
    lines.extend(
        recipe
            .copy
            .iter()
            .map(|path| format!("  copy    {}", path.display())),
    );
    lines.extend(
        recipe
            .build
            .iter()
            .map(|build| format!("  build   {build}")),
    );
    if let Some(build) = plan.proposed_build {
        lines.push(format!("  build   {build} (if the command needs it)"));
    }
    lines.push(format!("  run     {}", shell_line(&recipe.command)));
    lines.extend(
        recipe
            .ready
            .iter()
            .map(|ready| format!("  ready   {ready}")),
    );
    lines.extend(recipe.load.iter().map(|load| format!("  load    {load}")));

    let builds = match recipe.build {
        Some(_) => "two clean builds, and ",
        None => "",
    };
    lines.push(format!(
        "That takes {builds}{} to {} timed runs of each for up to about {} s.",
        plan.rounds.start(),
        plan.rounds.end(),
        plan.budget.as_secs()
    ));
    if plan.verifies {
        let reverts = "Each revert adds an incremental build and a few runs, within --time-limit.";
        lines.push(reverts.to_owned());
    }
    lines
}

/// Returns the few words that stand beside a spinner while a step lasts.
pub fn step(step: Step<'_>) -> String {
    match step {
        Step::Reading(path) => format!("reading {}", path.display()),
        Step::ResolvingSymbols => "resolving symbols".to_owned(),
        Step::Comparing => "comparing".to_owned(),
        Step::ReadingDiff => "reading the diff".to_owned(),
        Step::Ranking => "ranking the changes".to_owned(),
        Step::Building(side) => format!("building the {} side", side.name()),
        Step::Timing { round } => format!("timing, round {round}"),
        Step::Recording {
            side,
            number,
            count,
        } => {
            format!("recording the {} side, {number} of {count}", side.name())
        }
        Step::Counting(side) => format!("counting what runs on the {} side", side.name()),
        Step::CountingInstructions => "counting instructions".to_owned(),
        Step::BuildingRevert { changes } => format!("building without {changes} change(s)"),
        Step::RecordingRevert => "recording the revert".to_owned(),
        Step::BuildingClean => "building the revert again from a clean checkout".to_owned(),
        Step::ApplyingForwards { changes } => {
            format!("building the before side with {changes} change(s)")
        }
        Step::BuildingCommit { hash, left } => {
            format!("building {hash:.12}, with {left} commit(s) left")
        }
    }
}

/// Returns the line that reports an intermediate result.
pub fn note(note: Note<'_>) -> String {
    match note {
        Note::SideBuilt { side, build, run } => {
            let builds = build.map(|build| format!("builds in {}, and ", time(build)));
            let builds = builds.unwrap_or_default();
            format!("The {} side {builds}runs in {}.", side.name(), time(run))
        }
        Note::SlowCommand { timing } => format!(
            "Timing will take at least {} s. A shorter command, such as one test or one benchmark, gets an answer sooner.",
            timing.as_secs()
        ),
        Note::Focusing { benchmark } => format!("From here on, only {benchmark} is run."),
        Note::UsingBuild(build) => {
            format!("The command needs a build, so each side is built with `{build}`.")
        }
        Note::CountingInstructions => {
            "Any change is too small to be timed well here, so instructions are counted.".to_owned()
        }
        Note::Resuming { results } => {
            format!("Resuming an interrupted verification, with {results} result(s) kept.")
        }
        Note::Tried { place, verified } => format!("{place} is {}.", recovery(verified)),
        Note::SearchBegins { limit } => format!(
            "Searching for the cause, for at most {} s. Ctrl-C stops with a report of what is known.",
            limit.as_secs()
        ),
        Note::Halving { changes, time_left } => {
            format!(
                "Searching {changes} change(s) by halves, with {} s left.",
                time_left.as_secs()
            )
        }
        Note::SearchingCommit { hash, changes } => {
            format!("Commit {hash:.12} brought the cost in. Searching its {changes} change(s).")
        }
        Note::Split { places, of } => format!("Of its {of} places, {places} hold(s) the cause."),
        Note::BuildingClean => {
            "The build may not notice every change, so reverts now get clean builds.".to_owned()
        }
        Note::Bisecting { commits, builds } => format!(
            "Bisecting {commits} commit(s) takes about {builds} more builds, each with its runs."
        ),
        Note::CommitJudged { hash, speed } => format!("{hash:.12} is {}.", speed_of(speed)),
    }
}

fn speed_of(speed: CommitSpeed) -> &'static str {
    match speed {
        CommitSpeed::Fast => "fast",
        CommitSpeed::Slow => "slow",
        CommitSpeed::FarSlower => "far slower than both ends",
        CommitSpeed::Unclear => "skipped: it is like neither end, or the runs vary too much",
        CommitSpeed::Broken => "skipped: it does not build or run",
    }
}

fn time(duration: Duration) -> String {
    amount(duration.as_nanos() as f64, Unit::Nanoseconds)
}
