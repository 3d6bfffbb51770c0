//! `hotdiff init`: writes a hotdiff.toml for the project in the current folder, and a job for CI.
//! It only adds files, and never replaces one.

mod job;
mod project;

use std::io::Write;
use std::path::Path;

use anyhow::{Context, Result};
use hotdiff_git::{Git, Repository};
use hotdiff_report::shell_line;

use self::project::Project;
use crate::flags::{CiService, InitFlags};
use crate::output;

const SETTINGS: &str = "hotdiff.toml";

pub fn run(flags: &InitFlags) -> Result<()> {
    let repository = Repository::open(Path::new("."))?;
    let project = Project::in_current_folder();

    if Path::new(SETTINGS).exists() {
        output::note(&format!("{SETTINGS} is there already, and stays as it is."));
    } else {
        let given = Some(flags.command.clone()).filter(|words| !words.is_empty());
        let command = given.or_else(|| project.command()).context(
            "this folder has no benchmarks or tests that hotdiff knows; name the command to \
             measure, as in `hotdiff init -- ./app input.txt`",
        )?;
        let base = main_branch(&repository);
        create(Path::new(SETTINGS), &settings(&base, &command))?;
        output::note(&format!(
            "Wrote {SETTINGS}. `hotdiff run --verify` now compares your work tree with {base}, by: {}",
            shell_line(&command)
        ));
    }

    if let Some(service) = flags.ci {
        let folder = Git::at(Path::new(".")).run(&["rev-parse", "--show-prefix"])?;
        let (path, text) = job::write(service, &folder, &project.preparation());
        create(&repository.root().join(path), &text)?;
        output::note(&format!(
            "Wrote {path}. Unless your runners have hotdiff, set the variable HOTDIFF_GIT to the \
             URL of its repository."
        ));
        if matches!(service, CiService::Gitlab) {
            output::note(&format!(
                "Add `include: {path}` to .gitlab-ci.yml. The job is in the stage `test`."
            ));
        }
    }
    Ok(())
}

/// Finds the branch that changes are merged into.
fn main_branch(repository: &Repository) -> String {
    let of_remote =
        Git::at(repository.root()).run(&["symbolic-ref", "--short", "refs/remotes/origin/HEAD"]);
    let usual = ["main", "master", "trunk", "develop"].map(str::to_owned);
    let mut branches = of_remote.into_iter().chain(usual);
    branches
        .find(|branch| repository.resolve(branch).is_ok())
        .unwrap_or_else(|| "HEAD".to_owned())
}

fn settings(base: &str, command: &[String]) -> String {
    format!(
        "# Each setting is a flag of hotdiff. One on the command line takes its place.

# Your work tree is compared with this revision.
base = {}
# Growth beyond this is a regression.
# threshold = \"5%\"

[run]
# What is measured. A run of about a second, which always does the same work, is best.
command = {}
",
        toml::Value::from(base),
        toml::Value::from(command.to_vec())
    )
}

/// Writes a new file, whole or not at all.
fn create(path: &Path, text: &str) -> Result<()> {
    let path = std::path::absolute(path)?;
    let folder = path.parent().unwrap_or(&path);
    let written = std::fs::create_dir_all(folder)
        .and_then(|()| output::stage(folder, |file| file.write_all(text.as_bytes())))
        .and_then(|staged| Ok(staged.persist_noclobber(&path)?));

    written.map(drop).map_err(|cause| {
        anyhow::anyhow!(
            "{}: it cannot be written ({}); move it away, or check its folder",
            path.display(),
            cause.kind()
        )
    })
}
