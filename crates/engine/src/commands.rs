//! The shell commands of a report's verification steps.

use std::path::Path;

use hotdiff_schema::Pair;

use crate::audit::Settings;
use crate::diff::SourceTree;
use crate::{Comparison, Diff, DiffSource, Triage};

/// Enough of a hash to stay unambiguous in any repository.
const HASH_DIGITS: usize = 12;

pub(crate) struct Verification<'a> {
    pub triage: &'a Triage,
    pub tree: &'a SourceTree,
}

/// The shell command that reverts one change of a diff, in a checkout of its after side.
pub fn revert_command(diff: &Diff, id: &str) -> String {
    let mut print = Words::new(&["hotdiff", "verify", "--print-patch", id]);
    let mut apply = Words::new(&["git"]);
    if diff.folder.components().ne(Path::new(".").components()) {
        print.option("--repo", diff.folder.display());
        apply
            .0
            .extend(["-C".to_owned(), quote(&diff.folder.to_string_lossy())]);
    }
    let short = |revision: &str| match revision.bytes().all(|digit| digit.is_ascii_hexdigit()) {
        true => revision.chars().take(HASH_DIGITS).collect(),
        false => revision.to_owned(),
    };
    match &diff.source {
        DiffSource::Revisions { base, head } => {
            print.option("--base", short(base));
            head.iter()
                .for_each(|head| print.option("--head", short(head)));
        }
        DiffSource::Patch(path) if path == Path::new("-") => print.option("--diff", "PATCH"),
        DiffSource::Patch(path) => print.option("--diff", path.display()),
    }
    format!(
        "{} | {} apply --unidiff-zero",
        print.0.join(" "),
        apply.0.join(" ")
    )
}

impl Verification<'_> {
    pub fn revert(&self, id: &str) -> String {
        let source = match &self.tree.git {
            Some((_, base, head)) => DiffSource::Revisions {
                base: base.hash().to_owned(),
                head: head.as_ref().map(|head| head.hash().to_owned()),
            },
            None => self.triage.diff.source.clone(),
        };
        revert_command(
            &Diff {
                folder: self.tree.root.clone(),
                source,
            },
            id,
        )
    }

    pub fn recheck(&self) -> String {
        let comparison = &self.triage.comparison;
        recheck("compare", comparison, comparison.settings())
    }
}

/// The command that compares the before side with a reverted build.
pub(crate) fn recheck(command: &str, comparison: &Comparison, settings: Settings) -> String {
    let mut words = Words::new(&["hotdiff", command, "--before"]);
    words.0.extend(comparison.runs.before.iter().map(|path| {
        quote(
            &Path::new(if path.to_string_lossy().starts_with('-') {
                "."
            } else {
                ""
            })
            .join(path)
            .to_string_lossy(),
        )
    }));
    words.option("--after", "REVERTED");
    let mut usual = Comparison::new(Pair::default()).settings();
    usual.retain(|(flag, _)| !(*flag == "mode" && comparison.is_mode_stated));
    for setting in settings.iter().filter(|setting| !usual.contains(setting)) {
        words.option(&format!("--{}", setting.0), &setting.1);
    }
    words.0.join(" ")
}

/// Each is quoted for a POSIX shell.
struct Words(Vec<String>);

impl Words {
    fn new(words: &[&str]) -> Self {
        Self(words.iter().map(|word| quote(word)).collect())
    }

    fn option(&mut self, flag: &str, value: impl ToString) {
        let value = value.to_string();
        let joint = if value.starts_with('-') { '=' } else { ' ' };
        self.0.push(format!("{flag}{joint}{}", quote(&value)));
    }
}

/// A word as a POSIX shell needs it.
pub fn quote(word: &str) -> String {
    let is_plain = |letter: char| letter.is_ascii_alphanumeric() || "-_./:,%+@".contains(letter);
    if !word.is_empty() && word.chars().all(is_plain) {
        word.to_owned()
    } else {
        format!("'{}'", word.replace('\'', r"'\''"))
    }
}
