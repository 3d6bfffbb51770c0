//! Counts calls in Node.js, with V8's precise coverage, which `NODE_V8_COVERAGE` switches on.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use hotdiff_engine::FunctionCount;
use serde::Deserialize;

use super::names_in;
use super::scripts::{Interpreter, Loaded};

pub(super) const NODE: Interpreter = Interpreter {
    programs: &["node", "libnode"],
    extensions: &["js", "cjs", "mjs"],
    switch_on,
    read,
};

const HOOK: &str = include_str!("node_hook.cjs");

/// What one thread wrote. The format is that of `Profiler.takePreciseCoverage` in the Chrome
/// DevTools Protocol.
#[derive(Deserialize)]
struct ThreadCoverage {
    result: Vec<Script>,
}

#[derive(Deserialize)]
struct Script {
    url: String,
    /// The first stands for the script's own code.
    functions: Vec<Function>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Function {
    function_name: String,
    /// The first covers the whole function, and the others are blocks in it.
    ranges: Vec<Range>,
}

/// A part of a script, measured in UTF-16 code units, and how often it ran.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Range {
    start_offset: usize,
    end_offset: usize,
    count: u64,
}

/// Makes every Node.js process of a command write its coverage into `folder`. Each also loads a
/// hook that notes there that a thread has started, so that one which writes no coverage is
/// noticed. The user's own `NODE_OPTIONS` are kept.
fn switch_on(command: &mut Command, folder: &Path) -> Option<()> {
    let hook = folder.join("hook.cjs");
    fs::write(&hook, HOOK).ok()?;

    let users_options = std::env::var("NODE_OPTIONS").unwrap_or_default();
    let quoted = serde_json::to_string(&hook).ok()?;
    command.env("NODE_V8_COVERAGE", folder).env(
        "NODE_OPTIONS",
        format!("--require {quoted} {users_options}"),
    );
    Some(())
}

/// Reads the coverage of all threads. V8 writes `coverage-PROCESS-TIME-THREAD.json` as each ends,
/// and hotdiff's hook writes `started-PROCESS-THREAD`. It returns `None` if one started and wrote
/// no coverage, since code may then have run unseen.
fn read(folder: &Path) -> Option<Loaded> {
    let mut started = BTreeSet::new();
    let mut finished = BTreeSet::new();
    let mut scripts: BTreeMap<PathBuf, Vec<Script>> = BTreeMap::new();

    let names = names_in(folder)?;
    for name in &names {
        match name
            .trim_end_matches(".json")
            .split('-')
            .collect::<Vec<_>>()[..]
        {
            ["started", process, thread] => _ = started.insert((process, thread)),
            ["coverage", process, _time, thread] => {
                finished.insert((process, thread));
                let json = fs::read(folder.join(name)).ok()?;
                for script in serde_json::from_slice::<ThreadCoverage>(&json).ok()?.result {
                    if let Some(path) = path_of(&script.url) {
                        scripts.entry(path).or_default().push(script);
                    }
                }
            }
            _ => {}
        }
    }

    let loaded = scripts.into_iter().map(|(path, loads)| {
        let text = fs::read_to_string(&path).ok();
        (path, text.and_then(|text| functions_of(&text, &loads)))
    });
    started.is_subset(&finished).then(|| loaded.collect())
}

/// Returns the path that a `file:` URL names, without any query or fragment. Other URLs, such as
/// those of Node.js's own modules, give `None`.
fn path_of(url: &str) -> Option<PathBuf> {
    let encoded = url.strip_prefix("file://")?.split(['?', '#']).next()?;
    let path = percent_encoding::percent_decode_str(encoded)
        .decode_utf8()
        .ok()?;
    Some(PathBuf::from(path.as_ref()))
}

/// Adds up the calls of each function that ran, over all `loads` of a script with this text. It
/// returns `None` if a load has another length, since a transpiler has then changed it.
fn functions_of(text: &str, loads: &[Script]) -> Option<Vec<FunctionCount>> {
    let units: Vec<_> = text.encode_utf16().collect();
    let line_ends: Vec<_> = (0..units.len())
        .filter(|at| units[*at] == u16::from(b'\n'))
        .collect();

    let mut totals: BTreeMap<(usize, &str), u64> = BTreeMap::new();
    for script in loads {
        let (whole, functions) = script.functions.split_first()?;
        let whole = whole.ranges.first()?;
        if whole.start_offset != 0 || whole.end_offset != units.len() {
            return None;
        }
        for function in functions {
            let range = function.ranges.first()?;
            let total = totals
                .entry((range.start_offset, &function.function_name))
                .or_default();
            *total = total.saturating_add(range.count);
        }
    }

    let ran = totals.into_iter().filter(|(_, calls)| *calls > 0);
    let functions = ran.map(|((offset, name), calls)| FunctionCount {
        line: line_ends.partition_point(|end| *end < offset) as u32 + 1,
        name: name.to_owned(),
        calls: Some(calls),
    });
    Some(functions.collect())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    /// Reads a folder in which the main thread of process 7 has covered a script of 43 units.
    fn read_with(text: &str, started: &str) -> Option<Option<Vec<FunctionCount>>> {
        let folder = tempfile::tempdir().unwrap();
        let script = folder.path().join("a b.js");
        let function = |name, start, end, count| {
            let range = json!({"startOffset": start, "endOffset": end, "count": count});
            json!({"functionName": name, "ranges": [range]})
        };
        let coverage = json!({"result": [{
            "url": format!("file://{}/a%20b.js?v=1", folder.path().display()),
            "functions": [
                function("", 0, 43, 1), function("f", 9, 24, 5), function("g", 25, 40, 0),
            ],
        }]});

        fs::write(&script, text).unwrap();
        fs::write(
            folder.path().join("coverage-7-1-0.json"),
            coverage.to_string(),
        )
        .unwrap();
        fs::write(folder.path().join(started), "").unwrap();
        read(folder.path())?.remove(&script)
    }

    const TEXT: &str = "// 😀ééé\nfunction f() {}\nfunction g() {}\n\n\n";

    #[test]
    fn offsets_become_lines() {
        let expected = FunctionCount {
            line: 2,
            name: "f".to_owned(),
            calls: Some(5),
        };
        assert_eq!(read_with(TEXT, "started-7-0"), Some(Some(vec![expected])));
    }

    #[test]
    fn a_transpiled_script_is_unknown() {
        assert_eq!(read_with("other text", "started-7-0"), Some(None));
    }

    #[test]
    fn a_thread_without_counts_leaves_nothing() {
        assert_eq!(read_with(TEXT, "started-7-1"), None);
    }
}
