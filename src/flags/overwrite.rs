//! Refuses a command line whose output would replace one of its inputs. A recording often cannot
//! be made again.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use clap::ArgMatches;

/// The ids of the flags that name a file to write, each with its spelling.
const OUTPUTS: [(&str, &str); 2] = [("output", "-o"), ("self_profile", "--self-profile")];
/// The ids of the arguments that are text, and may name a file all the same.
const MAY_NAME_FILES: [&str; 2] = ["model", "command"];

/// `config` is the hotdiff.toml that was read, if any.
pub fn check(mut given: &ArgMatches, config: Option<&Path>) -> Result<()> {
    while let Some((_, inner)) = given.subcommand() {
        given = inner;
    }
    let mut named: Vec<(&str, PathBuf)> = Vec::from_iter(config.map(|it| ("config", it.into())));
    for id in given.ids().map(clap::Id::as_str) {
        if given.try_get_many::<PathBuf>(id).is_ok() || MAY_NAME_FILES.contains(&id) {
            named.extend(
                given
                    .get_raw(id)
                    .into_iter()
                    .flatten()
                    .map(|value| (id, value.into())),
            );
        }
    }

    for (output_id, flag) in OUTPUTS {
        let Some((_, output)) = named.iter().find(|(id, _)| *id == output_id) else {
            continue;
        };
        let Some(target) = resolve(output) else {
            continue;
        };
        let mut others = named.iter().filter(|(id, _)| *id != output_id);
        if is_in_a_baseline(&target) || others.any(|(id, path)| uses(id, path, &target)) {
            bail!(
                "{}: this command also uses that file, so {flag} would replace it; name another file",
                output.display()
            );
        }
    }
    Ok(())
}

/// Whether the argument `id`, given as `path`, makes the command read or write `target`.
fn uses(id: &str, path: &Path, target: &Path) -> bool {
    if !path.is_dir() {
        let path = if path == Path::new("-") {
            Path::new("/dev/stdin")
        } else {
            path
        };
        let is_output = OUTPUTS.iter().any(|(output, _)| *output == id);
        return resolve(path).is_some_and(|it| it == target) && (is_output || target.is_file());
    }

    // An earlier report in a folder of runs is not read, and so may be replaced.
    let is_inside = path
        .canonicalize()
        .is_ok_and(|folder| target.starts_with(folder));
    match id {
        _ if !is_inside || !target.is_file() => false,
        "repo" | "command" => false,
        "symbols" => is_binary(target),
        _ if id.ends_with("logs") => true,
        _ => hotdiff_engine::is_recording(target),
    }
}

/// The file that writing to `path` would create or replace. `None` for a device or a pipe.
fn resolve(path: &Path) -> Option<PathBuf> {
    match path.canonicalize() {
        Ok(path) => path.is_file().then_some(path),
        Err(_) => std::path::absolute(path).ok(),
    }
}

fn is_in_a_baseline(file: &Path) -> bool {
    let is_version = |folder: &Path| folder.join("baseline.json").is_file();
    let is_numbered = |folder: &Path| {
        folder
            .file_name()
            .is_some_and(|name| name.to_string_lossy().parse::<u32>().is_ok())
    };
    file.is_file()
        && file
            .ancestors()
            .skip(1)
            .take(2)
            .any(|it| is_numbered(it) && is_version(it))
}

/// Programs and their debug files have a zero byte early on, and reports do not.
fn is_binary(file: &Path) -> bool {
    let mut start = Vec::new();
    _ = File::open(file).and_then(|file| file.take(64).read_to_end(&mut start));
    start.contains(&0) && !hotdiff_engine::is_recording(file)
}
