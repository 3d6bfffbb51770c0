//! Builds a [`Case`] for a test from two versions of some source and two tiny profiles.

use hotdiff_change::{ChangeSet, FileDiff};
use hotdiff_delta::{Comparison, Delta, Input, Normalization};
use hotdiff_profile::{Profile, ReadOptions, read_bytes};
use hotdiff_schema::{Clue, Judgement, Pair, Verdict, Verified};

use crate::findings::{Candidate, Findings};
use crate::{Case, Feature, Parameters, Prompt, Ranking, Reply, Scorer, ScorerError, Sources};

/// Owns all that a [`Case`] borrows.
pub(crate) struct Fixture {
    pub delta: Delta,
    pub judgement: Judgement,
    pub comparison: Comparison,
    pub changes: ChangeSet,
    pub parameters: Parameters,
    pub trials: Vec<(String, Verified)>,
    pub clue: Option<Clue>,
}

/// A scorer that always gives the same reply.
pub(crate) struct Replying(pub Reply);

impl Fixture {
    /// Takes the old and the new text of `app.py`, and the folded stacks of each side. In those,
    /// `name:7` is short for the frame `name (app.py:7)`.
    pub fn new(old: &str, new: &str, before: &str, after: &str) -> Self {
        Self::of_files(&[["app.py", old, new]], before, after)
    }

    /// Takes the path, the old text and the new text of each file. Short frames are in the first.
    pub fn of_files(files: &[[&str; 3]], before: &str, after: &str) -> Self {
        let profiles = Pair { before, after }.map(|stacks| profile(stacks, files[0][0]));
        let inputs = profiles.map(|profile| {
            [Input {
                profile,
                metric: profile.default_metric,
            }]
        });
        let delta = Delta::new(inputs.map(|inputs| &inputs[..]), Normalization::Total).unwrap();
        let judgement = Judgement {
            drift: 1.0,
            ..delta.judge(0.05)
        };
        let files = files
            .iter()
            .map(|[path, old, new]| FileDiff::new((path, old), (path, new)));
        Self {
            comparison: hotdiff_delta::compare(&delta, &judgement, Verdict::Regression),
            delta,
            judgement,
            changes: ChangeSet::new(files.collect()),
            parameters: shipped_parameters(),
            trials: Vec::new(),
            clue: None,
        }
    }

    pub fn case(&self) -> Case<'_> {
        Case {
            delta: &self.delta,
            judgement: &self.judgement,
            comparison: &self.comparison,
            workload: None,
            changes: &self.changes,
            sources: self,
            parameters: &self.parameters,
            trials: &self.trials,
            clue: self.clue.as_ref(),
            coverage: None,
            has_same_input: true,
            most_suspects: usize::MAX,
        }
    }

    /// Ranks the changes by evidence alone.
    pub fn ranking(&self) -> Ranking {
        crate::rank(self.case(), &Replying(Reply::Declined)).unwrap()
    }

    /// Returns what `look` makes of the change in the definition that has this name.
    #[track_caller]
    pub fn inspect<T>(&self, name: &str, look: impl FnOnce(&Candidate<'_>) -> T) -> T {
        let findings = Findings::gather(self.case());
        let candidates = findings.candidates();
        let names: Vec<_> = candidates.iter().map(Candidate::subject_name).collect();
        match names
            .iter()
            .position(|found| found.as_deref() == Some(name))
        {
            Some(position) => look(&candidates[position]),
            None => panic!("{name} is not among {names:?}"),
        }
    }

    /// Returns one feature, to two decimals, of the change in the definition that has this name.
    #[track_caller]
    pub fn feature(&self, name: &str, feature: Feature) -> f64 {
        let features = self.inspect(name, crate::features::of_change);
        rounded(features.get(&feature).copied().unwrap_or(0.0))
    }
}

/// A fixture has no files but those of its diff.
impl Sources for Fixture {
    fn paths(&self) -> &[String] {
        &[]
    }

    fn read(&self, paths: &[&str]) -> Vec<Option<String>> {
        vec![None; paths.len()]
    }
}

impl Scorer for Replying {
    fn template(&self) -> &str {
        "{old}{new}"
    }

    fn read(&self, _: &[Prompt]) -> Result<Reply, ScorerError> {
        Ok(self.0.clone())
    }
}

pub(crate) const SHIPPED_RANKER: &str = include_str!("../../../models/ranker.json");

pub(crate) fn shipped_parameters() -> Parameters {
    serde_json::from_str(SHIPPED_RANKER).unwrap()
}

/// Rounds to two decimals, so that a test can state the value that it expects.
pub(crate) fn rounded(value: f64) -> f64 {
    (value * 100.0).round() / 100.0
}

/// Reads folded stacks in which `name:7` stands for line 7 of the file at `path`.
fn profile(stacks: &str, path: &str) -> Profile {
    let mut folded = String::new();
    for line in stacks.lines() {
        let (stack, count) = line.trim().rsplit_once(' ').unwrap();
        let frames = stack.split(';').map(|frame| match frame.split_once(':') {
            Some((name, line)) if line.parse::<u32>().is_ok() => format!("{name} ({path}:{line})"),
            _ => frame.to_owned(),
        });
        folded += &format!("{} {count}\n", frames.collect::<Vec<_>>().join(";"));
    }

    let mut profile = read_bytes(folded.as_bytes(), ReadOptions::default()).unwrap();
    profile.settle_names();
    profile
}
