//! Finds what is wrong with the runs of one build: lost samples, missing names and broken stacks.

use hotdiff_delta::is_toolchain;
use hotdiff_profile::{Frame, ModuleId, StackId, names};
use hotdiff_schema::{Compiler, Flaw, Pair, ReadWarning, Runs, SymbolProblem, Warning};
use hotdiff_stats::mean;

use crate::Run;

// A flaw is worth a warning once it touches these shares of the samples. They are set by hand, so
// that an ordinary recording with a stripped system library gives none.
/// This share of the samples is in a module's own code.
const NOTABLE_OWN: f64 = 0.02;
/// This share has the module, or unnamed code, on its stack.
const NOTABLE_ON_STACK: f64 = 0.1;
/// The recorder lost this share.
const NOTABLE_LOST: f64 = 0.01;
/// This share has lost its callers.
const NOTABLE_BROKEN: f64 = 0.25;

/// A stack of no more calls than this, all of them in libraries, has lost the program above them.
const MOST_CALLS_OF_STUMP: u8 = 3;

impl Run {
    /// Lists all that is wrong with this one run.
    pub fn flaws(&self) -> Vec<Flaw> {
        [
            flaws_of_file(self),
            flaws_of_build(std::slice::from_ref(self)),
        ]
        .concat()
    }
}

/// Lists what is wrong with runs of one build. A flaw of one file names that file, and those that
/// the runs share name them as `all`.
pub(crate) fn warnings_of_runs(runs: &[Run], all: &Runs) -> Vec<Warning> {
    let mut warnings = Vec::new();
    for run in runs {
        for flaw in flaws_of_file(run) {
            warnings.push(Warning::Flawed {
                runs: Some(Runs::File(run.path.clone())),
                flaw,
            });
        }
    }
    for flaw in flaws_of_build(runs) {
        warnings.push(Warning::Flawed {
            runs: Some(all.clone()),
            flaw,
        });
    }
    warnings
}

/// Lists what is wrong with the runs of both sides. A flaw of the build or of the recorder that
/// both have is listed once, and names no side.
pub(super) fn warnings_of_both(runs: &Pair<Vec<Run>>) -> Vec<Warning> {
    let of_sides = Pair::from_fn(|side| warnings_of_runs(&runs[side], &Runs::Side(side)));
    let is_shared = |wanted: &Flaw| {
        let has_it =
            |warning: &Warning| matches!(warning, Warning::Flawed { flaw, .. } if flaw == wanted);
        matches!(
            wanted,
            Flaw::Symbols { .. } | Flaw::Read(ReadWarning::EstimatedPaths)
        ) && of_sides.iter().all(|warnings| warnings.iter().any(has_it))
    };

    let mut all = Vec::new();
    for warning in of_sides.iter().flatten().cloned() {
        let warning = match warning {
            Warning::Flawed { flaw, .. } if is_shared(&flaw) => {
                Warning::Flawed { runs: None, flaw }
            }
            other => other,
        };
        if !all.contains(&warning) {
            all.push(warning);
        }
    }
    all
}

/// Returns the mean share of some runs' samples that are in a function without a name.
pub(super) fn unnamed_share(runs: &[Run]) -> f64 {
    mean(runs.iter().map(|run| {
        let tree = &run.profile.tree;
        own_share(run, |frame| {
            frame
                .function
                .is_none_or(|name| names::is_unresolved(tree.text(name)))
        })
    }))
}

/// Lists what went wrong when one file was recorded or read.
fn flaws_of_file(run: &Run) -> Vec<Flaw> {
    // A user who chose another metric has already left the waiting out, or asked for it.
    let is_default_metric = run.metric == run.profile.default_metric;
    let relevant = run.profile.warnings.iter().filter(|warning| {
        is_default_metric || !matches!(warning, ReadWarning::IncludesWaiting { .. })
    });
    let mut flaws: Vec<_> = relevant.cloned().map(Flaw::Read).collect();

    let lost = run.profile.capture.lost_samples as f64;
    let share = lost / (lost + run.profile.weight(run.metric).samples);
    if share > NOTABLE_LOST {
        flaws.push(Flaw::LostSamples { share });
    }
    flaws
}

/// Lists what is wrong with the symbols and stacks of one build, each flaw once for all its runs.
fn flaws_of_build(runs: &[Run]) -> Vec<Flaw> {
    let mut flaws = Vec::new();
    for run in runs {
        for (module, problem) in &run.problems {
            let name = run.profile.tree.module(*module).name();
            let flaw = Flaw::Symbols {
                module: name.to_owned(),
                problem: problem.clone(),
                compiler: compiler_of(run, *module),
            };
            if !flaws.contains(&flaw) && matters(run, *module, problem) {
                flaws.push(flaw);
            }
        }
    }
    let lacks_symbols = !flaws.is_empty();

    let unnamed = unnamed_share(runs);
    if unnamed > NOTABLE_ON_STACK {
        flaws.push(Flaw::UnnamedCode {
            share: unnamed,
            is_explained: lacks_symbols,
        });
    }

    // Without its binary a stack cannot be unwound, and recording again would not help.
    let lacks_binary = lacks_symbols && unnamed >= NOTABLE_BROKEN;
    let broken = mean(runs.iter().map(broken_share));
    if broken > NOTABLE_BROKEN && !lacks_binary {
        flaws.push(Flaw::BrokenStacks { share: broken });
    }
    flaws
}

/// Tells which compiler made a module, by the functions of its runtime that were sampled.
fn compiler_of(run: &Run, module: ModuleId) -> Compiler {
    let tree = &run.profile.tree;
    let inside = tree
        .frames()
        .filter(|(_, frame)| frame.module == Some(module));
    let mut names = inside.filter_map(|(_, frame)| Some(tree.text(frame.function?)));
    let known = names.find_map(|name| match name {
        _ if name.starts_with("std::rt::") || name.starts_with("core::") => Some(Compiler::Rust),
        _ if name.starts_with("runtime.") => Some(Compiler::Go),
        _ => None,
    });
    known.unwrap_or(Compiler::Other)
}

/// Tells whether a module with a problem has enough samples to be worth a warning. A system
/// library needs more, and needs no lines at all, since no change of the diff is in it.
fn matters(run: &Run, module: ModuleId, problem: &SymbolProblem) -> bool {
    let is_inside = |frame: &Frame| frame.module == Some(module);
    let path = &run.profile.tree.module(module).path;
    let is_installed = ["/lib/", "/lib64/", "/usr/lib/", "/usr/lib64/"]
        .iter()
        .any(|folder| path.starts_with(folder));
    let is_system = is_installed
        || is_toolchain(
            &run.profile.tree,
            &Frame {
                module: Some(module),
                ..Frame::default()
            },
        );
    match problem {
        SymbolProblem::NoDebugInfo | SymbolProblem::Unverified { .. } if is_system => false,
        _ if is_system => own_share(run, is_inside) > NOTABLE_ON_STACK,
        _ => {
            own_share(run, is_inside) > NOTABLE_OWN
                || inclusive_share(run, is_inside) > NOTABLE_ON_STACK
        }
    }
}

/// Returns the share of a run whose innermost frame passes a test.
fn own_share(run: &Run, test: impl Fn(&Frame) -> bool) -> f64 {
    let tree = &run.profile.tree;
    let passes: Vec<bool> = tree.frames().map(|(_, frame)| test(frame)).collect();
    share_of_stacks(run, |stack| passes[tree.leaf(stack).index()])
}

/// Returns the share of a run that has any frame on its stack that passes a test.
fn inclusive_share(run: &Run, test: impl Fn(&Frame) -> bool) -> f64 {
    let tree = &run.profile.tree;
    let passes: Vec<bool> = tree.frames().map(|(_, frame)| test(frame)).collect();
    if !passes.contains(&true) {
        return 0.0;
    }

    let has_frame = tree.inherit(false, |in_caller, frame| in_caller || passes[frame.index()]);
    share_of_stacks(run, |stack| has_frame[stack.index()])
}

/// What is known about a stack, going from its outermost frame inwards.
#[derive(Clone, Copy, Default)]
struct StackShape {
    /// How many of its frames are real calls, and not inlined.
    calls: u8,
    /// Whether its outermost frame is unknown. This is `None` for the empty stack.
    starts_nowhere: Option<bool>,
    /// Whether any frame is the program's, and not a library's.
    has_program: bool,
}

/// Returns the share of a run whose stacks have lost their callers. Such a stack starts at an
/// unknown frame, or is native and implausibly short.
fn broken_share(run: &Run) -> f64 {
    let tree = &run.profile.tree;
    let is_all_source = tree.modules().len() == 0;
    if is_all_source && tree.find_text(names::UNKNOWN).is_none() {
        return 0.0;
    }

    let of_frames: Vec<_> = (tree.frames())
        .map(|(_, frame)| StackShape {
            calls: u8::from(!frame.inlined),
            starts_nowhere: Some(
                frame
                    .function
                    .is_some_and(|name| tree.text(name) == names::UNKNOWN),
            ),
            has_program: !is_toolchain(tree, frame),
        })
        .collect();
    let of_stacks = tree.inherit(StackShape::default(), |callers, frame| {
        let own = of_frames[frame.index()];
        StackShape {
            calls: callers.calls.saturating_add(own.calls),
            starts_nowhere: callers.starts_nowhere.or(own.starts_nowhere),
            has_program: callers.has_program || own.has_program,
        }
    });

    share_of_stacks(run, |stack| {
        let shape = of_stacks[stack.index()];
        let is_stump =
            shape.calls == 1 || (!shape.has_program && shape.calls <= MOST_CALLS_OF_STUMP);
        let is_native = tree.frame(tree.leaf(stack)).module.is_some();
        shape.starts_nowhere == Some(true) || (is_stump && is_native)
    })
}

/// Returns the share of a run's weight that is on the stacks which pass a test. Weights count by
/// their size, since those of a heap profile can be negative.
fn share_of_stacks(run: &Run, test: impl Fn(StackId) -> bool) -> f64 {
    let mut all = 0.0;
    let mut passed = 0.0;
    for (stack, weight) in run.profile.samples_of(run.metric) {
        all += weight.value.abs();
        if test(stack) {
            passed += weight.value.abs();
        }
    }
    passed / all.max(f64::MIN_POSITIVE)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::runs;

    #[test]
    fn stacks_that_start_nowhere_are_broken() {
        let runs = runs("main;a 60\n[unknown];a 40", "main;a 90\n[unknown];a 10");

        assert_eq!(runs.before[0].flaws(), [Flaw::BrokenStacks { share: 0.4 }]);
        assert_eq!(runs.after[0].flaws(), []);
    }
}
