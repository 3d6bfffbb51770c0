//! Gathers what is known about the regression as a whole, and about each change.
//!
//! A cost's **excess** is its value after, less its value before times the **drift**, which is how
//! many times slower the machine ran unaffected code on the after side. A **share of the
//! regression** is an excess over the whole program's excess.
//!
//! Growth **starts** in a function as far as it comes neither from a callee nor from more calls. It
//! is **attributed** to, or blamed on, a changed function in the same way, but with only the
//! changed functions to choose from. A change's **gist** is the names, literals and operators that
//! came or went, and a **rewording** is a change whose gist is empty.

use hotdiff_change::{Change, ChangeKind, Gist};
use hotdiff_profile::names;
use hotdiff_schema::{FunctionDelta, Pair, Side};
use rustc_hash::FxHashMap;

use crate::Case;
use crate::attribute::{Attribution, ChangeCosts, FunctionCosts};
use crate::connect::{Chain, TraceFit, TracedCode, Uses};
use crate::features::{FileUse, Words, growth_of_matching};
use crate::locate::{Code, Places, Subject};

/// What is known about the regression, worked out once for all changes.
pub(crate) struct Findings<'a> {
    pub case: Case<'a>,
    pub code: Code<'a>,
    pub places: Places,
    pub attribution: Attribution,
    /// The gist of each change, in the order of the change set.
    gists: Vec<Gist>,
    /// The excess cost that there is to explain. Shares of the regression are fractions of this.
    growth: f64,
    /// The largest share of the regression that is attributed to any one change.
    pub largest_attributed_share: f64,
    /// For each word in the profiles' function names, the highest inclusive cost of such a
    /// function.
    pub cost_by_word: FxHashMap<&'a str, Pair<f64>>,
    /// The excess cost of running regular expressions.
    pub growth_of_matching: f64,
    /// Whether each file of the diff ran.
    file_uses: Vec<FileUse>,
}

/// A change that could be the cause, with what is known about it.
pub(crate) struct Candidate<'a> {
    pub findings: &'a Findings<'a>,
    /// Its position in the change set.
    pub position: usize,
    pub change: &'a Change,
    pub gist: &'a Gist,
    pub words: Words<'a>,
    /// The costs of its lines.
    pub costs: &'a ChangeCosts,
    /// The costs of the function that it is in, which are zero if that never ran.
    pub function: &'a FunctionCosts,
    /// How the name that it defines leads to grown functions.
    pub definition_chain: Chain,
    /// How a field or a constant on its lines leads to grown functions.
    pub mention_chain: Chain,
    /// How a call on its lines leads to a grown function, where the stacks do not show that.
    pub hidden_call: Chain,
    /// The excess cost that starts in any function of its file.
    pub growth_in_file: f64,
    /// How it fits what traces say, if there are any and it does.
    pub trace_fit: Option<TraceFit>,
}

impl<'a> Findings<'a> {
    /// Places the profiles' frames in the source, and attributes their costs to the changes.
    pub fn gather(case: Case<'a>) -> Self {
        let mut code = Code::new(case.changes, case.sources);
        // The clue is what a load test's request traces say, if there are any. The method that it
        // points to may be in a file that neither the diff nor a frame names.
        code.load_files_named_after(case.clue.and_then(|clue| clue.method.as_deref()));
        let places = Places::new(case.delta, &mut code);

        let gists = case.changes.gists();
        let attribution = Attribution::new(&case, &code, &places, &gists);

        let growth = hotdiff_delta::growth(case.delta, case.judgement.drift);
        let largest_attributed = largest_attributed_excess(&attribution, &gists);
        Self {
            growth_of_matching: growth_of_matching(&case, &code, &attribution),
            file_uses: FileUse::of_each(&code, &attribution),
            case,
            code,
            places,
            attribution,
            gists,
            // What reverts have already explained is taken out, so that a second cause can have a
            // large share of the rest.
            growth: growth * case.unexplained_share(),
            // This is a share of the whole regression, since the change that has it may be one that
            // a revert has already convicted.
            largest_attributed_share: (largest_attributed / growth).min(1.0),
            cost_by_word: cost_by_word(&case.comparison.functions),
        }
    }

    /// Returns a candidate for each change that could have made a difference. That leaves out inert
    /// ones, which are only comments, formatting or renaming, and those known never to have run.
    pub fn candidates(&self) -> Vec<Candidate<'_>> {
        let uses = Uses::new(&self.code, &self.attribution);
        let traced = self
            .case
            .clue
            .map(|clue| TracedCode::find(clue, &self.code));
        let growth_by_file = self.growth_by_file();

        let mut candidates = Vec::new();
        for (position, change) in self.case.changes.changes.iter().enumerate() {
            if change.kind == ChangeKind::Inert || self.case.never_ran(change) {
                continue;
            }
            let costs = &self.attribution.changes[position];
            let gist = &self.gists[position];
            let file = change.parts[0].new.file;
            candidates.push(Candidate {
                findings: self,
                position,
                change,
                gist,
                words: Words::of(self.case.changes, change),
                costs,
                function: self.attribution.function(costs.subject),
                definition_chain: Chain::from_definition(&uses, change),
                mention_chain: Chain::from_mentions(&uses, change),
                hidden_call: Chain::from_hidden_calls(&uses, change),
                growth_in_file: growth_by_file.get(&file).copied().unwrap_or(0.0),
                trace_fit: traced.as_ref().and_then(|traced| traced.fit(change, gist)),
            });
        }
        candidates
    }

    /// Returns how much a cost grew beyond the machine's drift.
    pub fn excess(&self, cost: Pair<f64>) -> f64 {
        self.attribution.scale.excess(cost)
    }

    /// Returns the share of the regression, from 0 to 1, that the growth of this cost makes up.
    pub fn share(&self, cost: Pair<f64>) -> f64 {
        self.share_of_excess(self.excess(cost))
    }

    /// Returns the share of the regression, from 0 to 1, that this excess cost makes up.
    pub fn share_of_excess(&self, excess: f64) -> f64 {
        (excess / self.growth).clamp(0.0, 1.0)
    }

    /// Returns the share of the regression that no changed function is blamed for. Evidence for
    /// an indirect cause is multiplied by this, so that it yields to a direct one.
    pub fn unattributed_share(&self) -> f64 {
        self.share(self.attribution.unattributed)
    }

    /// Sums, for each file by its number, the excess of the cost that starts in its functions: how
    /// much that cost grew beyond the machine's drift. It tells which changes are near the
    /// slowdown.
    fn growth_by_file(&self) -> FxHashMap<usize, f64> {
        let mut by_file = FxHashMap::default();
        for (subject, function) in &self.attribution.functions {
            // A deleted function cannot have grown, and one known only by name has no file here.
            if let Subject::Defined(Side::After, definition) = subject {
                *by_file.entry(definition.file).or_default() += self.excess(function.originated);
            }
        }
        by_file
    }
}

impl Candidate<'_> {
    /// Returns the name of the function, definition or dependency that the change is in.
    pub fn subject_name(&self) -> Option<String> {
        let Findings { code, case, .. } = self.findings;
        Some(match self.costs.subject? {
            Subject::Defined(side, definition) => code.definition(side, definition).name.clone(),
            Subject::Named(name) => case.delta.tree.text(name).to_owned(),
        })
    }

    /// Tells whether the change's file ran.
    pub fn file_use(&self) -> FileUse {
        self.findings.file_uses[self.change.parts[0].new.file]
    }

    /// Returns the share of the regression that is in the change's function and all that it calls.
    pub fn function_share(&self) -> f64 {
        self.findings.share(self.function.inclusive)
    }
}

/// Returns the most excess cost that is attributed to one change, or zero if none has any.
/// Rewordings are passed over, since growth on their lines is unlikely to be their doing. A change
/// in a new function counts with the whole function, all of which is new code.
fn largest_attributed_excess(attribution: &Attribution, gists: &[Gist]) -> f64 {
    let mut largest = 0.0_f64;
    for (change, gist) in attribution.changes.iter().zip(gists) {
        if gist.is_rewording() {
            continue;
        }
        let function = attribution.function(change.subject);
        let attributed = if function.is_new {
            function.attributed
        } else {
            change.attributed
        };
        largest = largest.max(attribution.scale.excess(attributed));
    }
    largest
}

/// Finds, for each word in the functions' names, the highest inclusive cost on each side. The
/// word `Cache` so stands for the costliest of `Cache::get` and `Cache::put`.
fn cost_by_word(functions: &[FunctionDelta]) -> FxHashMap<&str, Pair<f64>> {
    let mut by_word: FxHashMap<_, Pair<f64>> = FxHashMap::default();
    for function in functions {
        for word in names::segments(&function.name) {
            let highest = by_word.entry(word).or_default();
            *highest = Pair::from_fn(|side| highest[side].max(function.total[side]));
        }
    }
    by_word
}
