//! The features that say whether a change's file ran, or is a copy of one that did.
//!
//! A package often holds its code several times: as source, as a bundle for each module system, and
//! minified. Each copy has the same changes, and only one of them was run.

use hotdiff_change::{DefinitionKind, Source};
use hotdiff_schema::Side;
use rustc_hash::FxHashSet;

use crate::attribute::Attribution;
use crate::connect::owning_type;
use crate::findings::Candidate;
use crate::locate::{Code, Subject};

/// A copy has at least this many functions in common with the code that ran, since a few common
/// names agree by chance. The numbers here are set by hand.
const FEWEST_SHARED_FUNCTIONS: usize = 4;
/// Those are at least this share of its own functions, or of those in the files that ran.
const LEAST_SHARED: f64 = 0.7;
/// Only a minifier writes lines of more bytes than this.
const LONGEST_WRITTEN_LINE: usize = 2000;

/// What the profiles say of each file of the diff.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum FileUse {
    Sampled,
    /// It has no samples, and holds the same code as files that have.
    IdleCopy,
    Unsampled,
}

/// Returns 1 if any sample is in a change's file, and else 0.
pub(super) fn sampled(candidate: &Candidate<'_>) -> f64 {
    f64::from(candidate.file_use() == FileUse::Sampled)
}

/// Returns 1 if a change is in a copy of the code that ran, and else 0.
pub(super) fn idle_copy(candidate: &Candidate<'_>) -> f64 {
    f64::from(candidate.file_use() == FileUse::IdleCopy)
}

impl FileUse {
    /// Judges each file of the diff, in their order.
    pub fn of_each(code: &Code<'_>, attribution: &Attribution) -> Vec<Self> {
        let subjects = attribution.functions.keys();
        let sampled: FxHashSet<_> = subjects
            .filter_map(|subject| match subject {
                Subject::Defined(_, definition) => Some(definition.file),
                Subject::Named(_) => None,
            })
            .collect();
        let ran: FxHashSet<_> = (sampled.iter())
            .flat_map(|file| functions_of(code.source(Side::After, *file)))
            .collect();

        let files = code.changes.files.iter().enumerate();
        let judged = files.map(|(position, file)| {
            if sampled.contains(&position) {
                Self::Sampled
            } else if is_copy(&file.new, &ran) {
                Self::IdleCopy
            } else {
                Self::Unsampled
            }
        });
        judged.collect()
    }
}

/// Tells whether a file is a bundle of the functions that are in the files that `ran`, one of the
/// sources of such a bundle, or minified.
fn is_copy(source: &Source, ran: &FxHashSet<(Option<&str>, &str)>) -> bool {
    let own = functions_of(source);
    let shared = own.iter().filter(|function| ran.contains(function)).count();
    let is_minified = Source::has_grammar(&source.path)
        && (source.lines.iter())
            .any(|line| line.code.len() > LONGEST_WRITTEN_LINE && line.code.contains("function"));

    !ran.is_empty()
        && (is_minified
            || shared >= FEWEST_SHARED_FUNCTIONS
                && shared as f64 >= LEAST_SHARED * own.len().min(ran.len()) as f64)
}

/// Names a file's functions, each with its type. What a bundler wraps around those is left out.
fn functions_of(source: &Source) -> FxHashSet<(Option<&str>, &str)> {
    (source.definitions.iter())
        .filter(|definition| definition.kind == DefinitionKind::Function)
        .map(|function| (owning_type(function), function.short_name()))
        .collect()
}

#[cfg(test)]
mod tests {
    use crate::fixture::Fixture;

    #[test]
    fn a_bundled_copy_of_a_change_does_not_compete_with_the_one_that_ran() {
        let old = "const TABLE_SIZE = 64;\nfunction probe() {\n  scan(TABLE_SIZE);\n}\n\
                   function a() {}\nfunction b() {}\nfunction c() {}\n";
        let new = old.replace("64", "8");
        let files = [["app.js", old, &new], ["app.umd.js", old, &new]];
        let mut fixture = Fixture::of_files(&files, "probe:3 100", "probe:3 900");
        fixture.parameters.thresholds.listed = 0.0;

        let suspects = fixture.ranking().suspects;
        let [ran, copy] = [0, 1].map(|place| &suspects[place].evidence);
        assert_eq!(suspects[0].place.file, "app.js");
        assert!(copy.features.contains_key("copy") && !ran.features.contains_key("copy"));
        assert!(copy.share < 0.001, "{}", copy.share);
    }
}
