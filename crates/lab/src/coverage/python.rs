//! Counts calls in Python, through `count_calls` in `sitecustomize.py`, which describes the log.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use hotdiff_engine::FunctionCount;

use super::scripts::{Interpreter, Loaded};

pub(super) const PYTHON: Interpreter = Interpreter {
    programs: &["python", "libpython", "pypy", "libpypy"],
    extensions: &["py"],
    switch_on,
    read: |folder| parse(&fs::read_to_string(folder.join(LOG)).ok()?),
};

/// All processes append to the file of this name.
const LOG: &str = "calls";

fn switch_on(command: &mut Command, folder: &Path) -> Option<()> {
    command.env("HOTDIFF_CALLS", folder.join(LOG));
    Some(())
}

/// Adds up the calls of all processes. Each logs `start` and `end`, and lines with a function's
/// calls, line, name and path. If one was killed before it wrote its totals, the log still shows
/// what ran, but not how often. Any other line, such as that of a process whose tracing function
/// was replaced, gives `None`, since code may then have run unseen.
fn parse(log: &str) -> Option<Loaded> {
    let mut unfinished = 0;
    let mut totals: BTreeMap<(&str, u32, &str), u64> = BTreeMap::new();
    for line in log.lines() {
        match line.splitn(4, '\t').collect::<Vec<_>>()[..] {
            ["start"] => unfinished += 1,
            ["end"] => unfinished -= 1,
            [calls, line, name, path] => {
                let total = totals.entry((path, line.parse().ok()?, name)).or_default();
                *total = total.saturating_add(calls.parse().ok()?);
            }
            _ => return None,
        }
    }

    let mut loaded = Loaded::new();
    for ((path, line, name), calls) in totals {
        // Any entry shows that its file was loaded, even if none of its functions ran. An empty
        // list says that, where `None` would say that nothing is known of the file.
        let functions = loaded.entry(PathBuf::from(path)).or_default();
        let functions = functions.get_or_insert_default();
        // A module's own code starts on line 1, where a function that never ran may start too.
        if name != "<module>" {
            functions.push(FunctionCount {
                line,
                name: name.to_owned(),
                // A function is logged with zero calls when it first runs, so zero is no total.
                calls: Some(calls).filter(|calls| *calls > 0 && unfinished == 0),
            });
        }
    }
    Some(loaded)
}

#[cfg(test)]
mod tests {
    use super::*;

    const ONE_PROCESS: &str = "start\n0\t1\t<module>\t/a.py\n0\t4\tf\t/a.py\n3\t4\tf\t/a.py\nend\n";

    fn calls(log: &str) -> Option<Vec<Option<u64>>> {
        let functions = parse(log)?.remove(Path::new("/a.py"))??;
        Some(functions.iter().map(|function| function.calls).collect())
    }

    #[test]
    fn the_calls_of_all_processes_are_added() {
        assert_eq!(calls(&ONE_PROCESS.repeat(2)), Some(vec![Some(6)]));
    }

    #[test]
    fn a_killed_process_leaves_only_what_ran() {
        assert_eq!(calls(&format!("{ONE_PROCESS}start\n")), Some(vec![None]));
    }

    #[test]
    fn a_process_that_lost_its_hook_leaves_nothing() {
        assert_eq!(calls(&format!("{ONE_PROCESS}lost\n")), None);
    }
}
