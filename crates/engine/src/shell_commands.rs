//! The shell commands with which a user can verify a suspect by hand.

use std::path::Path;

use hotdiff_report::shell_line;
use hotdiff_schema::Pair;

use crate::provenance::Flags;
use crate::{CompareSettings, Diff, DiffSource};

/// This much of a hash stays unambiguous in any repository.
const HASH_DIGITS: usize = 12;

/// Returns the command that reverts one change of a diff, in a checkout of its after side. The
/// diff's revisions must be hashes.
pub(crate) fn revert(diff: &Diff, id: &str) -> String {
    let mut print = words(&["hotdiff", "verify", "--print-patch", id]);
    let mut apply = words(&["git"]);
    if diff.folder.components().ne(Path::new(".").components()) {
        let folder = diff.folder.to_string_lossy();
        add_option(&mut print, "repo", &folder);
        apply.extend(words(&["-C", &folder]));
    }

    match &diff.source {
        DiffSource::Revisions { base, head } => add_revisions(&mut print, base, head.as_deref()),
        DiffSource::Scratch { commits, .. } => {
            add_revisions(&mut print, &commits.before, Some(&commits.after));
        }
        // What came through a pipe is gone, so the user has to fill its file in.
        DiffSource::Patch(path) if path == Path::new("-") => {
            add_option(&mut print, "diff", "PATCH")
        }
        DiffSource::Patch(path) => add_option(&mut print, "diff", &path.to_string_lossy()),
    }
    format!(
        "{} | {} apply --unidiff-zero",
        shell_line(&print),
        shell_line(&apply)
    )
}

/// Returns the command that compares the before side with a recording of a reverted build. It
/// repeats those of the `flags` that are not the defaults.
pub(crate) fn recheck(subcommand: &str, settings: &CompareSettings, flags: &Flags) -> String {
    let mut command = words(&["hotdiff", subcommand, "--before"]);
    for path in &settings.runs.before {
        // A path that starts with a dash would be read as a flag.
        let path = path.to_string_lossy();
        command.push(if path.starts_with('-') {
            format!("./{path}")
        } else {
            path.into_owned()
        });
    }
    add_option(&mut command, "after", "REVERTED");

    let defaults = CompareSettings::new(Pair::default()).flags();
    for flag @ (name, value) in flags {
        // Stating even the default mode switches the checks for unequal work off.
        let is_stated_mode = *name == "mode" && settings.normalization.is_some();
        if is_stated_mode || !defaults.contains(flag) {
            add_option(&mut command, name, value);
        }
    }
    shell_line(&command)
}

fn words(words: &[&str]) -> Vec<String> {
    words.iter().map(|word| (*word).to_owned()).collect()
}

fn add_revisions(command: &mut Vec<String>, base: &str, head: Option<&str>) {
    add_option(command, "base", &format!("{base:.HASH_DIGITS$}"));
    if let Some(head) = head {
        add_option(command, "head", &format!("{head:.HASH_DIGITS$}"));
    }
}

/// Adds `--name value`. A value that starts with a dash is joined on, or it would be read as a flag.
fn add_option(command: &mut Vec<String>, name: &str, value: &str) {
    if value.starts_with('-') {
        command.push(format!("--{name}={value}"));
    } else {
        command.extend([format!("--{name}"), value.to_owned()]);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_recheck_repeats_only_unusual_flags_and_quotes_its_paths() {
        let before = vec!["a b.data".into(), "-c".into()];
        let mut settings = CompareSettings::new(Pair {
            before,
            after: Vec::new(),
        });
        settings.reading.metric = Some("cycles".to_owned());

        assert_eq!(
            recheck("compare", &settings, &settings.flags()),
            "hotdiff compare --before 'a b.data' ./-c --after REVERTED --metric cycles"
        );
    }
}
