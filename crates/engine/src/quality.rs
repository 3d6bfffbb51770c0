//! Warnings about how profiles were captured, and about whether two sides are comparable.

use hotdiff_delta::is_toolchain;
use hotdiff_profile::{Format, Frame, ModuleId, ReadWarning, StackId, names};
use hotdiff_schema::{Confidence, Pair, Side};
use hotdiff_symbols::Problem;

use crate::doubts::arguments;
use crate::load::Run;

/// Shares of a side's samples from which something is worth a warning.
const NOTABLE_OWN: f64 = 0.02;
const NOTABLE_ON_STACK: f64 = 0.1;
const NOTABLE_LOST: f64 = 0.01;
const NOTABLE_BROKEN: f64 = 0.25;

/// What is wrong with runs of one build. `label` says which they are.
pub(crate) fn of_runs(label: &str, runs: &[Run]) -> Vec<String> {
    let mut warnings = Vec::new();
    for run in runs {
        let is_relevant = |warning: &&ReadWarning| {
            !matches!(warning, ReadWarning::IncludesWaiting { .. })
                || run.metric == run.profile.default_metric
        };
        warnings.extend(
            run.profile
                .warnings
                .iter()
                .filter(is_relevant)
                .map(|warning| format!("{}: {warning}", run.path.display())),
        );
        let (lost, kept) = (
            run.profile.capture.lost_samples as f64,
            run.profile.weight(run.metric).samples,
        );
        if lost > NOTABLE_LOST * (lost + kept) {
            warnings.push(format!("{}: the recorder lost {:.0}% of its samples, so its totals are too low; sample at a lower rate, or give perf more --mmap-pages", run.path.display(), 100.0 * lost / (lost + kept)));
        }
    }
    let mean =
        |share: &dyn Fn(&Run) -> f64| runs.iter().map(share).sum::<f64>() / runs.len() as f64;
    let mut problems: Vec<(&str, &Problem)> = Vec::new();
    for run in runs {
        for (module, problem) in &run.problems {
            let named = (run.profile.tree.module(*module).name(), problem);
            if matters(run, *module, problem) && !problems.contains(&named) {
                problems.push(named);
            }
        }
    }
    warnings.extend(
        problems
            .iter()
            .map(|(module, problem)| format!("{label}: {module}: {problem}")),
    );
    let unnamed = mean(&|run| share(run, |frame| is_unnamed(run, frame), false));
    if unnamed > NOTABLE_ON_STACK {
        let advice = if problems.is_empty() {
            "; pass unstripped binaries or their debug files with --symbols"
        } else {
            ""
        };
        warnings.push(format!(
            "{label}: {:.0}% of the samples are in code without a name{advice}",
            unnamed * 100.0
        ));
    }
    let broken = mean(&broken_share);
    // Without its binary a stack cannot be unwound, and recording again would not help.
    if broken > NOTABLE_BROKEN && (problems.is_empty() || unnamed < NOTABLE_BROKEN) {
        warnings.push(format!("{label}: {:.0}% of the samples have lost their callers; record with --call-graph dwarf, or with -g and frame pointers in every library", broken * 100.0));
    }
    warnings
}

/// What makes two sides less comparable than they seem.
pub(crate) fn of_sides(runs: &Pair<Vec<Run>>) -> Vec<String> {
    let mut warnings: Vec<_> = Side::BOTH
        .iter()
        .flat_map(|side| of_runs(side.name(), &runs[*side]))
        .collect();
    let all: Vec<&Run> = runs.iter().flatten().collect();
    let mut differ = |what: &str, fact: &dyn Fn(&Run) -> Option<String>| {
        let mut facts = all.iter().filter_map(|run| fact(run));
        if let Some(first) = facts.next()
            && let Some(other) = facts.find(|other| *other != first)
        {
            let shown = |it: String| {
                if it.is_empty() {
                    "none".to_owned()
                } else {
                    format!("`{it}`")
                }
            };
            let [first, other] = [first, other].map(shown);
            warnings.push(format!("the runs differ in their {what} ({first} and {other}), which may cause the difference"));
        }
    };
    differ("event", &|run| {
        Some(run.profile.metric(run.metric).name.clone())
    });
    // A stored baseline is pprof, whatever recorded it.
    differ("format", &|run| {
        Some(run.profile.format)
            .filter(|it| *it != Format::PPROF)
            .map(|it| it.to_string())
    });
    differ("host", &|run| run.profile.capture.host.clone());
    differ("processor", &|run| run.profile.capture.cpu.clone());
    differ("arguments", &|run| arguments(&run.profile.capture));
    let place = |run: &Run| run.path.canonicalize().unwrap_or_else(|_| run.path.clone());
    let places: Vec<_> = all.iter().map(|run| place(run)).collect();
    if let Some((_, twice)) = all
        .iter()
        .enumerate()
        .find(|(at, _)| places[..*at].contains(&places[*at]))
    {
        warnings.push(format!(
            "{} is given twice; each run needs a recording of its own",
            twice.path.display()
        ));
    }
    warnings
}

/// The most confidence that these runs can give a suspect.
pub(crate) fn surest(runs: &Pair<Vec<Run>>) -> Confidence {
    let unnamed = runs.map(|runs| {
        let shares = runs
            .iter()
            .map(|run| share(run, |frame| is_unnamed(run, frame), false));
        shares.sum::<f64>() / runs.len() as f64
    });
    // What only the after side can name would all seem to have grown from nothing.
    if -unnamed.growth() > NOTABLE_BROKEN {
        Confidence::Low
    } else {
        Confidence::High
    }
}

fn matters(run: &Run, module: ModuleId, problem: &Problem) -> bool {
    let is_inside = |frame: &Frame| frame.module == Some(module);
    let is_system = is_toolchain(
        &run.profile.tree,
        &Frame {
            module: Some(module),
            ..Frame::default()
        },
    );
    match problem {
        Problem::NoDebugInfo | Problem::Unverified { .. } if is_system => false,
        _ if is_system => share(run, is_inside, false) > NOTABLE_ON_STACK,
        _ => {
            share(run, is_inside, false) > NOTABLE_OWN
                || share(run, is_inside, true) > NOTABLE_ON_STACK
        }
    }
}

fn is_unnamed(run: &Run, frame: &Frame) -> bool {
    frame
        .function
        .is_none_or(|name| names::is_unresolved(run.profile.tree.text(name)))
}

/// The share of a run whose innermost frame passes a test, or with `anywhere`, any frame.
fn share(run: &Run, test: impl Fn(&Frame) -> bool, anywhere: bool) -> f64 {
    let tree = &run.profile.tree;
    let passes: Vec<bool> = tree.frames().map(|(_, frame)| test(frame)).collect();
    if !anywhere {
        return weigh(run, |stack| passes[tree.leaf(stack).index()]);
    }
    let stacks = tree.inherit(false, |above, frame| above || passes[frame.index()]);
    weigh(run, |stack| stacks[stack.index()])
}

/// A stack is broken if it starts nowhere, or has only library frames where others have callers.
fn broken_share(run: &Run) -> f64 {
    let tree = &run.profile.tree;
    let is_nowhere = |frame: &Frame| {
        frame
            .function
            .is_some_and(|name| tree.text(name) == names::UNKNOWN)
    };
    let kinds: Vec<_> = tree
        .frames()
        .map(|(_, it)| (!it.inlined, is_nowhere(it), is_toolchain(tree, it)))
        .collect();
    let stacks = tree.inherit(
        (0_u8, None, true),
        |(calls, starts_nowhere, is_only_library), frame| {
            let (is_call, is_nowhere, is_library) = kinds[frame.index()];
            (
                calls.saturating_add(is_call.into()),
                starts_nowhere.or(Some(is_nowhere)),
                is_only_library && is_library,
            )
        },
    );
    weigh(run, |stack| {
        let (calls, starts_nowhere, is_only_library) = stacks[stack.index()];
        let is_native = || tree.frame(tree.leaf(stack)).module.is_some();
        starts_nowhere == Some(true)
            || ((calls == 1 || (is_only_library && calls <= 3)) && is_native())
    })
}

fn weigh(run: &Run, is_counted: impl Fn(StackId) -> bool) -> f64 {
    let sizes = || {
        run.profile
            .samples_of(run.metric)
            .map(|(stack, weight)| (is_counted(stack), weight.value.abs()))
    };
    let all: f64 = sizes().map(|(_, size)| size).sum();
    sizes()
        .filter(|(is_counted, _)| *is_counted)
        .map(|(_, size)| size)
        .sum::<f64>()
        / all.max(f64::MIN_POSITIVE)
}
