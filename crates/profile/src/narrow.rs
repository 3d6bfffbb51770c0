//! Keeps only some threads, processes or stacks of a profile.

use regex::Regex;

use crate::{CallTree, Profile, Thread};

/// Which samples to keep. The default keeps all.
#[derive(Clone, Debug, Default)]
pub struct Narrowing {
    /// Only threads with one of these ids, or with one of these texts in their name.
    pub threads: Vec<String>,
    /// The same for processes.
    pub processes: Vec<String>,
    /// Only stacks with a function or file that matches.
    pub focus: Option<Regex>,
    /// No stack with a function or file that matches.
    pub ignore: Option<Regex>,
}

impl Narrowing {
    /// Drops the samples that are not wanted.
    pub fn apply(&self, profile: &mut Profile) {
        let tree = &profile.tree;
        let focused = self
            .focus
            .as_ref()
            .map(|pattern| matching_stacks(tree, pattern));
        let ignored = self
            .ignore
            .as_ref()
            .map(|pattern| matching_stacks(tree, pattern));
        let threads: Vec<bool> = profile.threads().map(|thread| self.keeps(thread)).collect();

        let all = profile.weight(profile.default_metric).samples;
        profile.samples.retain(|key, _| {
            let stack = key.stack.index();
            threads[key.thread.index()]
                && focused.as_ref().is_none_or(|matches| matches[stack])
                && ignored.as_ref().is_none_or(|matches| !matches[stack])
        });

        let kept = profile.weight(profile.default_metric).samples;
        profile.capture.narrow_losses(kept, all);
    }

    fn keeps(&self, thread: &Thread) -> bool {
        is_among(&self.threads, &thread.name, thread.tid)
            && is_among(&self.processes, &thread.process, thread.pid)
    }
}

/// Tells for each stack whether any of its frames has a function or a file that matches.
fn matching_stacks(tree: &CallTree, pattern: &Regex) -> Vec<bool> {
    let frame_matches: Vec<bool> = tree
        .frames()
        .map(|(_, frame)| {
            let mut texts = [frame.function, frame.file].into_iter().flatten();
            texts.any(|text| pattern.is_match(tree.text(text)))
        })
        .collect();
    tree.inherit(false, |above, frame| above || frame_matches[frame.index()])
}

/// Tells whether a thread or a process is wanted. A number asks for its id, and other text for a
/// part of its name. An empty list asks for all.
fn is_among(wanted: &[String], name: &str, id: Option<u64>) -> bool {
    wanted.is_empty()
        || wanted
            .iter()
            .any(|wanted| match (wanted.parse::<u64>(), id) {
                (Ok(wanted), Some(id)) => wanted == id,
                _ => name.to_lowercase().contains(&wanted.to_lowercase()),
            })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{ReadOptions, read_bytes};

    #[test]
    fn a_part_keeps_only_its_share_of_the_lost_samples() {
        let mut profile = read_bytes(b"main;a 100\nmain;b 900\n", ReadOptions::default()).unwrap();
        profile.capture.lost_samples = 50;
        Narrowing {
            ignore: Regex::new("^b$").ok(),
            ..Narrowing::default()
        }
        .apply(&mut profile);
        assert_eq!(profile.capture.lost_samples, 5);
    }
}
