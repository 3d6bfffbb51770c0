//! The features of changes to a dependency, and to how the code is optimized.
//!
//! A share of the regression is a cost's growth over the whole program's, from 0 to 1, both without
//! what a slower machine would explain. A changed function is blamed for growth that seems to start
//! in it, rather than in a callee or in its being called more.

use hotdiff_change::{ChangeKind, DefinitionKind, tokens};
use hotdiff_schema::Side;

use super::words::density;
use crate::findings::Candidate;
use crate::locate::Subject;

/// The words, in lowercase, of the settings that decide how fast compiled code runs.
#[rustfmt::skip]
const OPTIMIZATION: [&str; 37] = [
    "o", "o0", "o1", "o2", "o3", "os", "oz", "og", "ofast", "opt", "optimize", "optimization",
    "lto", "flto", "codegen", "inline", "unroll", "vectorize", "march", "mtune", "cpu", "avx2",
    "overflow", "ftrapv", "assertions", "ndebug", "dndebug", "fsanitize", "sanitizer", "protector",
    "fortify", "coverage", "instrument", "panic", "release", "channel", "toolchain",
];
/// The words that are only a setting's value, and do not say what is set.
const SWITCHES: [&str; 4] = ["true", "false", "ON", "OFF"];
/// A build file in one of these folders governs the code of the folder above.
const SETTINGS_FOLDERS: [&str; 5] = [".cargo", "cmake", "mk", "build", "gradle"];

/// Returns the share of the regression in the code of a dependency whose entry changed.
pub(super) fn dependency(candidate: &Candidate<'_>) -> f64 {
    f64::from(candidate.change.kind == ChangeKind::Dependency) * candidate.function_share()
}

/// Returns the [`relevance`] of a changed setting, as far as no single change accounts for the
/// regression. A compiler's flag slows many functions, and some of those have changed by chance.
pub(super) fn flag(candidate: &Candidate<'_>) -> f64 {
    relevance(candidate) * (1.0 - candidate.findings.largest_attributed_share)
}

/// Returns the [`relevance`] of a changed setting, as far as no changed function is blamed.
pub(super) fn flag_unattributed(candidate: &Candidate<'_>) -> f64 {
    relevance(candidate) * candidate.findings.unattributed_share()
}

/// Returns how far a change to the build is about optimization, times the share of the regression
/// in the code that its file governs. Any other kind of change gets zero.
fn relevance(candidate: &Candidate<'_>) -> f64 {
    if candidate.change.kind != ChangeKind::Build {
        return 0.0;
    }
    // The share takes a pass over all functions, which is skipped if it cannot matter.
    match optimization_density(candidate) {
        0.0 => 0.0,
        density => density * governed_share(candidate),
    }
}

/// Returns how many of the words that a change to the build alters are about optimization, as a
/// [`density`]. The name of the setting that it is in counts among them.
fn optimization_density(candidate: &Candidate<'_>) -> f64 {
    let changes = candidate.findings.case.changes;
    let mut terms: Vec<_> = candidate.gist.terms().collect();
    if let Some(setting) = changes.subject(candidate.change)
        && setting.kind == DefinitionKind::Setting
    {
        terms.extend(setting.name.rsplit('.').next());
    }
    // Where only a value changed, the rest of the line says what it is the value of.
    if terms
        .iter()
        .all(|term| !tokens::is_word(term) || SWITCHES.contains(term))
    {
        terms.extend(candidate.change.added_words(&changes.files));
    }

    let words: Vec<_> = terms
        .iter()
        .flat_map(|term| term.split(|letter: char| !letter.is_alphanumeric()))
        .filter(|word| !word.is_empty())
        .collect();
    let found = words
        .iter()
        .filter(|word| OPTIMIZATION.contains(&word.to_lowercase().as_str()));
    density(found.count(), words.len())
}

/// Returns the share of the regression in the code below a build file's folder. A file at the
/// repository's root governs everything, dependencies included.
fn governed_share(candidate: &Candidate<'_>) -> f64 {
    let findings = candidate.findings;
    let components_of = |file| findings.code.source(Side::After, file).path.split('/');

    let mut folders: Vec<_> = components_of(candidate.change.parts[0].new.file).collect();
    // This drops the file's name, and then a folder such as `.cargo` that only holds settings.
    folders.pop();
    folders.pop_if(|folder| SETTINGS_FOLDERS.contains(folder));
    if folders.is_empty() {
        return 1.0;
    }

    let mut governed = 0.0;
    for (subject, function) in &findings.attribution.functions {
        if let Subject::Defined(_, at) = subject
            && components_of(at.file)
                .take(folders.len())
                .eq(folders.iter().copied())
        {
            // Own costs do not overlap, so they can be summed.
            governed += findings.excess(function.own);
        }
    }
    findings.share_of_excess(governed)
}

#[cfg(test)]
mod tests {
    use crate::Feature;
    use crate::fixture::Fixture;

    /// Returns a feature of a changed manifest, when `lib/app.py` and the crate `regex` grew alike.
    fn feature(feature: Feature, path: &str, old: &str, new: &str) -> f64 {
        let source = "def f():\n work()\n";
        let fixture = Fixture::of_files(
            &[["lib/app.py", source, source], [path, old, new]],
            "f:2 100\nfind (/registry/regex-1.0.0/src/lib.rs:9) 100",
            "f:2 900\nfind (/registry/regex-1.1.0/src/lib.rs:9) 900",
        );
        let name = &fixture
            .changes
            .subject(&fixture.changes.changes[0])
            .unwrap()
            .name;
        fixture.feature(name, feature)
    }

    #[test]
    fn only_a_setting_about_optimization_counts_and_only_for_the_code_below_it() {
        let flag = |path, setting: &str| {
            let [old, new] =
                [3, 1].map(|value| format!("[profile.release]\n{setting} = {value}\n"));
            feature(Feature::BuildFlag, path, &old, &new)
        };
        assert_eq!(flag("Cargo.toml", "opt-level"), 1.0);
        assert_eq!(flag("lib/Cargo.toml", "opt-level"), 0.5);
        assert_eq!(flag("Cargo.toml", "debug"), 0.0);
    }

    #[test]
    fn a_dependency_answers_for_the_growth_in_its_own_files() {
        let bump = |name: &str| {
            let [old, new] =
                [0, 1].map(|minor| format!("[dependencies]\n{name} = \"1.{minor}\"\n"));
            feature(Feature::Dependency, "Cargo.toml", &old, &new)
        };
        assert_eq!([bump("regex"), bump("serde")], [0.5, 0.0]);
    }
}
