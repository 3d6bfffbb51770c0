//! Node.js writes one profile for each thread of a run, and names it
//! `CPU.DATE.TIME.PROCESS.THREAD.SEQUENCE.cpuprofile`. This joins them into the run that they are.

use std::collections::HashMap;
use std::path::Path;

use super::Run;

const MAIN_THREAD: u64 = 0;

/// What a file's name says. Names are ordered as their threads started.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Name {
    date: u64,
    time: u64,
    sequence: u64,
    process: u64,
    thread: u64,
}

/// Merges the files of worker threads into the run of their main thread. Runs that are not named
/// in this way stay as they are, and come first.
pub(super) fn join(mut runs: Vec<Run>) -> Vec<Run> {
    runs.sort_by_key(|run| Name::of(&run.path));

    let mut joined: Vec<Run> = Vec::new();
    let mut positions = HashMap::new();
    for run in runs {
        let name = Name::of(&run.path);
        // In a container every run has the same process id, so a main thread starts a new run.
        let worker = name.filter(|name| name.thread != MAIN_THREAD);
        if let Some(&position) = worker.and_then(|name| positions.get(&name.process)) {
            let whole: &mut Run = &mut joined[position];
            whole.profile.absorb(&run.profile);
            whole.other_files.push((run.path, run.sha256));
        } else {
            positions.extend(name.map(|name| (name.process, joined.len())));
            joined.push(run);
        }
    }
    joined
}

/// Tells whether one process of Node.js started while another ran, as the workers of a cluster do.
pub(crate) fn overlap(runs: &[Run]) -> bool {
    let span = |run: &Run| {
        let capture = Name::of(&run.path).map(|_| &run.profile.capture)?;
        Some((capture.started?, capture.started? + capture.seconds?))
    };
    let spans: Vec<_> = runs.iter().filter_map(span).collect();
    spans
        .iter()
        .any(|(start, end)| spans.iter().any(|(other, _)| start < other && other < end))
}

impl Name {
    /// Parses a file's name. Gives `None` for one that Node.js did not choose.
    fn of(path: &Path) -> Option<Self> {
        let fields = path.file_name()?.to_str()?.strip_prefix("CPU.")?.split('.');
        let numbers: Vec<u64> = fields.map_while(|field| field.parse().ok()).collect();
        let [date, time, process, thread, sequence] = numbers[..] else {
            return None;
        };
        Some(Self {
            date,
            time,
            sequence,
            process,
            thread,
        })
    }
}
