//! Turns the evidence about a change into numbers from 0 to 1, most of them shares of the
//! regression.
//!
//! The table below declares every feature. To add one, write a function from a `Candidate` to a
//! number, give it a line in the table, and give it a weight in `models/training/prior.json`. Then
//! `models/training/fit.py` puts that weight into `models/ranker.json`, which is refused without
//! it.

mod build;
mod calls;
mod control_flow;
mod files;
mod growth;
mod innocence;
mod kind;
mod names;
mod patterns;
mod summaries;
mod words;

use std::cmp::Ordering;

pub(crate) use self::calls::share_no_longer_inlined;
pub(crate) use self::control_flow::time_lost_by_lines;
pub(crate) use self::files::FileUse;
pub(crate) use self::names::swapped_types;
pub(crate) use self::patterns::growth_of_matching;
pub(crate) use self::words::Words;
use crate::findings::{Candidate, Findings};
use crate::score::{Predictor, Values};

/// How a feature is computed, and what it counts for in a suspect's confidence.
enum Formula {
    /// It measures growth that is in the change itself, which `high` confidence needs.
    Direct(fn(&Candidate<'_>) -> f64),
    /// It measures a link from the change to what grew, which is enough for `medium` confidence.
    Link(fn(&Candidate<'_>) -> f64),
    /// It moves the score, and earns no confidence by itself.
    Hint(fn(&Candidate<'_>) -> f64),
    /// It is computed from the features of the three kinds above.
    Summary(fn(&Candidate<'_>, &Values<Feature>) -> f64),
    /// It belongs to the answer that no change is the cause.
    OfInnocence(fn(&Findings<'_>) -> f64),
}

/// Declares [`Feature`] from lines of the form `Variant = "name in JSON", formula;`.
macro_rules! features {
    ($($(#[$doc:meta])+ $variant:ident = $name:literal, $formula:expr;)+) => {
        /// One kind of evidence. A score is the sum of features, each times its weight.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Feature {
            $($(#[$doc])+ $variant,)+
        }

        impl Predictor for Feature {
            const ALL: &[Self] = &[$(Self::$variant),+];

            fn name(self) -> &'static str {
                match self {
                    $(Self::$variant => $name,)+
                }
            }
        }

        impl Feature {
            fn formula(self) -> Formula {
                use Formula::*;
                match self {
                    $(Self::$variant => $formula,)+
                }
            }
        }
    };
}

features! {
    /// The change's lines grew, with all that they call.
    Lines = "lines", Link(growth::lines);
    /// Its lines grew, and no other change's line is deeper in those stacks.
    LinesDeepest = "lines_deepest", Direct(growth::lines_deepest);
    /// Growth that is attributed to its function passes through its lines.
    LinesAttributed = "lines_claimed", Direct(growth::lines_attributed);
    /// Its lines grew by more than the code around them did.
    LinesBeyond = "lines_beyond", Hint(growth::lines_beyond_surroundings);

    /// Its function grew, with all that it calls.
    Function = "function", Link(growth::function);
    /// Its function grew in its own code, or in libraries that it calls.
    FunctionOwn = "function_own", Direct(growth::function_own);
    /// Among the changed functions, growth is attributed to its function.
    FunctionAttributed = "function_claimed", Direct(growth::function_attributed);
    /// Among all functions, growth starts in its function.
    FunctionOrigin = "function_origin", Hint(growth::function_origin);
    /// Its function ran.
    Sampled = "sampled", Hint(growth::function_sampled);
    /// Growth that is attributed to no change starts in its file.
    Nearby = "nearby", Hint(growth::nearby);
    /// Its function seems only to be called more. This speaks against the change.
    CalledMore = "carried", Hint(growth::called_more);
    /// Its function's old lines only began to run. This speaks against the change.
    NewlyExecuted = "woke", Hint(growth::newly_executed);

    /// Its file has samples.
    FileSampled = "file_sampled", Hint(files::sampled);
    /// Its file is a copy of the code that ran. This speaks against the change.
    IdleCopy = "copy", Hint(files::idle_copy);

    /// It changes a branch, and the lines that the branch steers grew.
    Branch = "branch", Hint(control_flow::branch);
    /// Time left its lines while its function grew, as when a fast path is lost.
    Vanished = "vanished", Hint(control_flow::vanished);
    /// It removes a guarded `return`, `break` or `continue`.
    ExitLost = "exit_lost", Hint(control_flow::exit_lost);

    /// It adds a call of a function that grew.
    NewCalls = "new_calls", Hint(calls::new_calls);
    /// Its lines call a function that grew, in stacks that skip its own function.
    HiddenCall = "hidden_call", Link(calls::hidden_call);
    /// It removes a call that did much of its function's work, and the function grew.
    LostCalls = "lost_calls", Hint(calls::lost_calls);
    /// It changes an inlining hint of a function that grew.
    Inlining = "inlining", Direct(calls::inlining);
    /// It allocates or copies, and library code whose callers were lost grew.
    Allocates = "allocates", Link(calls::allocates);

    /// It changes a constant, a type or an import that grown functions use.
    DefinitionChain = "definition_chain", Link(names::definition_chain);
    /// It does so, and the growth is attributed to no changed function.
    DefinitionUnattributed = "definition_unclaimed", Hint(names::definition_unattributed);
    /// Growth starts on the very lines that use what it defines.
    DefinitionLines = "definition_lines", Link(names::definition_lines);
    /// It swaps one type for another, and the old one stopped running or the new one grew.
    NamesSwappedCode = "names_swapped_code", Link(names::swapped_code);
    /// It changes a function whose callers grew, as when a cache's key is spoilt.
    CallerChain = "caller_chain", Link(names::caller_chain);
    /// Its lines name a field or a constant that a grown function uses.
    Mention = "mention", Link(names::mention);
    /// Growth starts on the very lines that use that field or constant.
    MentionLines = "mention_lines", Link(names::mention_lines);

    /// It changes a dependency whose code grew.
    Dependency = "dependency", Link(build::dependency);
    /// It changes how code is optimized, and no single change accounts for the growth.
    BuildFlag = "build_flag", Link(build::flag);
    /// It changes how code is optimized, and the growth is attributed to no changed function.
    BuildUnattributed = "build_unclaimed", Hint(build::flag_unattributed);

    /// It changes only numbers, and the growth is attributed to no changed function.
    Number = "number", Hint(kind::number);
    /// It changes a regular expression, and running those grew.
    Pattern = "pattern", Link(patterns::pattern);
    /// It seems to say the same in other words. This speaks against the change.
    Reworded = "reworded", Hint(kind::reworded);
    /// It is in a test, a benchmark or an example. This speaks against the change.
    Test = "test", Hint(kind::test);

    /// This is the largest of the features that measure growth in the change itself.
    MostGrowth = "most_growth", Summary(summaries::most_growth);
    /// This is the largest of the features that link the change to what grew.
    BestLink = "best_chain", Summary(summaries::best_link);

    /// This is always 1, so its weight is the score that a change has to beat.
    Innocent = "innocent", OfInnocence(innocence::baseline);
    /// The growth is attributed to no changed function.
    InnocentUnattributed = "innocent_unclaimed", OfInnocence(innocence::unattributed);
    /// Everything grew alike, as it does with more input.
    InnocentAlike = "innocent_alike", OfInnocence(innocence::grew_alike);
}

/// Features are ordered by name, and are summed in that order. A score thus does not depend on the
/// order of the table, even in its last bit.
impl Ord for Feature {
    fn cmp(&self, other: &Self) -> Ordering {
        self.name().cmp(other.name())
    }
}

impl PartialOrd for Feature {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

/// Computes the features of a change. Those that are zero are left out.
pub(crate) fn of_change(candidate: &Candidate<'_>) -> Values<Feature> {
    let mut values = Values::new();
    for &feature in Feature::ALL {
        if let Formula::Direct(compute) | Formula::Link(compute) | Formula::Hint(compute) =
            feature.formula()
        {
            values.insert(feature, compute(candidate));
        }
    }
    for &feature in Feature::ALL {
        if let Formula::Summary(summarize) = feature.formula() {
            values.insert(feature, summarize(candidate, &values));
        }
    }
    // Zeros are dropped only now, since the summaries look up features that may be zero.
    values.retain(|_, value| *value > 0.0);
    values
}

/// Computes the features of the answer that no change is the cause.
pub(crate) fn of_innocence(findings: &Findings<'_>) -> Values<Feature> {
    let mut values = Values::new();
    for &feature in Feature::ALL {
        if let Formula::OfInnocence(compute) = feature.formula() {
            values.insert(feature, compute(findings));
        }
    }
    values
}
