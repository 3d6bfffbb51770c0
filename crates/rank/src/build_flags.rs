//! Tells a change to how code is optimized from the many other changes to a build.

use hotdiff_change::{Change, DefinitionKind, tokens};
use hotdiff_schema::Side;

use crate::code::Subject;
use crate::evidence::{Candidate, Findings};
use crate::features::density;

#[rustfmt::skip]
const OPTIMIZATION: [&str; 37] = [
    "o", "o0", "o1", "o2", "o3", "os", "oz", "og", "ofast", "opt", "optimize", "optimization",
    "lto", "flto", "codegen", "inline", "unroll", "vectorize", "march", "mtune", "cpu", "avx2",
    "overflow", "ftrapv", "assertions", "ndebug", "dndebug", "fsanitize", "sanitizer", "protector",
    "fortify", "coverage", "instrument", "panic", "release", "channel", "toolchain",
];

/// From 0 to 1.
pub(crate) fn relevance(findings: &Findings<'_>, candidate: &Candidate<'_>) -> f64 {
    match optimization_flags(findings, candidate) {
        0.0 => 0.0,
        flags => flags * growth_below(findings, candidate.change),
    }
}

/// How far a change to the build is about settings that decide how fast code runs.
fn optimization_flags(findings: &Findings<'_>, candidate: &Candidate<'_>) -> f64 {
    let (changes, change) = (findings.code.changes, candidate.change);
    let setting = changes
        .subject(change)
        .filter(|it| it.kind == DefinitionKind::Setting);
    let mut text = Vec::from_iter(candidate.gist.terms());
    text.extend(setting.map(|it| it.name.rsplit('.').next().unwrap_or_default()));
    // Where only a value changed, the line says of what.
    if text
        .iter()
        .all(|term| !tokens::is_word(term) || matches!(*term, "true" | "false" | "ON" | "OFF"))
    {
        text.extend(change.added_words(&changes.files));
    }
    let words: Vec<_> = text
        .iter()
        .flat_map(|term| term.split(|letter: char| !letter.is_alphanumeric()))
        .filter(|word| !word.is_empty())
        .collect();
    density(
        words
            .iter()
            .filter(|word| OPTIMIZATION.contains(&word.to_lowercase().as_str()))
            .count(),
        words.len(),
    )
}

/// The share of the regression in the code below a build file's folder.
fn growth_below(findings: &Findings<'_>, change: &Change) -> f64 {
    let path = |file| findings.code.source(Side::After, file).path.split('/');
    let mut folders: Vec<_> = path(change.parts[0].new.file).collect();
    folders.pop();
    folders.pop_if(|folder| matches!(*folder, ".cargo" | "cmake" | "mk" | "build" | "gradle"));
    let is_below = |subject: &Subject| match subject {
        Subject::Defined(_, at) => path(at.file)
            .take(folders.len())
            .eq(folders.iter().copied()),
        Subject::Named(_) => false,
    };
    let below = findings
        .measurements
        .functions
        .iter()
        .filter(|(subject, _)| is_below(subject));
    let growth = below
        .map(|(_, function)| function.own.excess(findings.drift))
        .sum();
    if folders.is_empty() {
        1.0
    } else {
        findings.fraction(growth)
    }
}
