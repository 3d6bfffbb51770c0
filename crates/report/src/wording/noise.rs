//! Words the noise note: why a difference is or is not beyond noise, and what would settle it.

use hotdiff_schema::{Basis, Judgement, Reason, Timing, Unit, Verdict, amount, percent};

use super::{Figures, explain_doubts};

/// Advice asks for at least this many runs a side, and for no more than this many.
const FEWEST_ADVISED_RUNS: usize = 5;
const MOST_ADVISED_RUNS: f64 = 30.0;

/// Returns a report's noise note. It is about the timed runs if there are any, since they decide.
pub fn noise_note(figures: Figures<'_>) -> String {
    let mut note = match figures.experiment {
        Some(experiment) => about_timing(&experiment.timing, figures.judgement),
        None => about_profiles(figures.judgement, figures.totals.unit),
    };
    if figures.verdict == Verdict::Inconclusive {
        note += &explain_doubts(figures.doubts);
    }
    note
}

/// Says how many runs and samples there were, what they show, and how far the runs vary.
fn about_profiles(judgement: &Judgement, unit: Unit) -> String {
    let Judgement { samples, runs, .. } = judgement;
    if judgement.reason == Reason::CountedExactly {
        return finding(judgement);
    }

    let counted = match (runs.before.len(), runs.after.len()) {
        (1, 1) => "One run a side".to_owned(),
        (before, after) if before == after => format!("{before} runs a side"),
        (before, after) => format!("{before} and {after} runs"),
    };
    let spread = match judgement.interval.map(|interval| interval.basis) {
        Some(Basis::Runs) => {
            let ranges = runs.map(|totals| range(totals, unit));
            &format!(
                " Runs took {} before, and {} after.",
                ranges.before, ranges.after
            )
        }
        Some(Basis::Sampling) => " The interval covers sampling only, not a busy machine.",
        None => "",
    };
    format!(
        "{counted}, with {:.0} and {:.0} samples. {}{spread}",
        samples.before,
        samples.after,
        finding(judgement)
    )
}

/// Says what the profiles' figures show, and what would settle an open question.
fn finding(judgement: &Judgement) -> String {
    let threshold = threshold(judgement);
    let moved = moved(judgement);
    let runs = runs_to_settle(judgement);
    match judgement.reason {
        Reason::TooFewSamples => "That is too few to tell: record at least 100 samples a side, \
             with a longer run or a higher rate."
            .to_owned(),
        Reason::WithinThreshold => {
            format!("The total did not grow past the threshold of {threshold}.")
        }
        Reason::HiddenGrowth => format!("The total did not grow past {threshold}, but {moved}."),
        Reason::TooUncertain => format!(
            "The total did not grow past {threshold}, but twice that much would fit these runs \
             too. To settle it, record longer runs, and at least {runs} a side, alternating \
             between the builds."
        ),
        Reason::CountedExactly => {
            "The costs were counted by simulation, so there is no noise.".to_owned()
        }
        Reason::ShapeMoved => format!(
            "{moved}, where a slower machine would move under {:.0}%.",
            judgement.shape_threshold * 100.0
        ),
        Reason::RunsSeparate => {
            format!("The totals differ by more than the runs vary, and {moved}.")
        }
        Reason::CouldBeStalls => format!(
            "{moved}, but to so few stacks that a busy machine could have stalled the program \
             there. To settle it, record longer runs, and at least {runs} a side."
        ),
        Reason::CouldBeNoise => format!(
            "The total grew past {threshold}, but only {moved}, as on a slower or busier machine. \
             To settle it, record at least {runs} runs a side, alternating between the builds."
        ),
    }
}

/// Says how many timed runs there were and what they show, and adds a clear change of shape.
fn about_timing(timing: &Timing, profiles: &Judgement) -> String {
    let counted = timing.metrics.get(Timing::INSTRUCTIONS);
    let finding = match Verdict::decide(&timing.measurements(), &[]) {
        Verdict::Regression if timing.lead_key() == Timing::INSTRUCTIONS => {
            "The change is too small to be timed well here, so it was judged by counting \
             instructions, which a busy machine does not affect."
        }
        Verdict::Pass if counted.is_some() => &format!(
            "The clock alone cannot settle so small a change, so instructions were counted, and \
             they did not grow past {}. They miss the effects of caches and locks, for which the \
             clock only rules out more than {}.",
            threshold(profiles),
            percent(timing.wall().interval[1].max(timing.cpu().interval[1]))
        ),
        Verdict::Regression => {
            "The builds differ by more than their runs vary, with allowance for having looked \
             several times."
        }
        Verdict::Pass => &format!(
            "Nothing that was measured grew past the threshold of {}, and twice that much is \
             ruled out.",
            threshold(profiles)
        ),
        Verdict::Inconclusive => {
            "The runs vary too much to tell whether a cost grew past the threshold. To settle it, \
             use a quieter machine, a longer workload or a larger --budget."
        }
    };

    let mut note = format!(
        "{} timed runs a side, in alternating order. {finding}",
        timing.rounds()
    );
    if timing.benchmarks().next().is_some() {
        note += " The harness sets its own number of iterations, so each benchmark is judged by \
                 the time of one operation.";
    }
    if profiles.reason == Reason::ShapeMoved {
        note += &format!(" In the profiles, {}.", moved(profiles));
    }
    note
}

/// Estimates how many runs a side would give a verdict. An interval narrows with the square root
/// of the number of runs, and must shrink until it leaves out either zero or twice the threshold.
fn runs_to_settle(judgement: &Judgement) -> usize {
    let runs = judgement.runs.before.len().min(judgement.runs.after.len());
    // Two runs a side say too little about how runs vary.
    let interval = judgement
        .interval
        .filter(|interval| interval.basis == Basis::Runs && runs > 2);

    let needed = interval.map_or(0.0, |interval| {
        let [low, high] = [interval.low, interval.high].map(f64::ln_1p);
        let allowed_width = match judgement.reason {
            Reason::TooUncertain => 2.0 * (2.0 * judgement.threshold).ln_1p() - (high + low),
            _ => high + low,
        };
        runs as f64 * ((high - low) / allowed_width).powi(2)
    });
    (needed.ceil().min(MOST_ADVISED_RUNS) as usize)
        .max(runs + 2)
        .max(FEWEST_ADVISED_RUNS)
}

/// Gives the least and the most of some runs' totals.
fn range(totals: &[f64], unit: Unit) -> String {
    let least = amount(totals.iter().copied().fold(f64::MAX, f64::min), unit);
    let most = amount(totals.iter().copied().fold(f64::MIN, f64::max), unit);
    if totals.len() == 1 {
        least
    } else {
        format!("{least} to {most}")
    }
}

/// Gives the threshold as a percentage with at most two decimals.
fn threshold(judgement: &Judgement) -> String {
    format!("{}%", (judgement.threshold * 1e4).round() / 100.0)
}

fn moved(judgement: &Judgement) -> String {
    format!(
        "{:.0}% of the samples moved between functions",
        judgement.shape * 100.0
    )
}
