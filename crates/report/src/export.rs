//! Writes a report's call tree for other tools to draw.

use hotdiff_profile::{Counting, Format, Frame, Metric, Profile, Thread, Weight};
use hotdiff_schema::{Tree, TreePath, Unit};

use crate::printable::printable;

/// A call tree, and what it measures.
#[derive(Clone, Copy, Debug)]
pub struct Stacks<'a> {
    tree: &'a Tree,
    metric: &'a str,
    unit: Unit,
    has_sides: bool,
}

impl<'a> Stacks<'a> {
    pub(crate) fn new(
        tree: Option<&'a Tree>,
        metric: &'a str,
        unit: Unit,
        has_sides: bool,
    ) -> Option<Self> {
        tree.filter(|tree| tree.is_sound()).map(|tree| Self {
            tree,
            metric,
            unit,
            has_sides,
        })
    }

    /// Whether its smallest paths were merged.
    pub fn is_pruned(&self) -> bool {
        self.tree.pruned.is_some()
    }

    /// `outer;inner BEFORE AFTER` for each stack, as `flamegraph.pl` and inferno draw it. One
    /// profile has one count.
    pub fn folded(&self) -> String {
        let Tree { names, paths, .. } = self.tree;
        let names: Vec<_> = names
            .iter()
            .map(|name| printable(name).replace(';', ","))
            .collect();
        let mut lines = String::new();
        for (at, &TreePath(_, _, before, after, _)) in paths.iter().enumerate().skip(1) {
            if (before, after) != (0.0, 0.0) {
                let callers =
                    std::iter::successors(Some(at), |at| Some(paths[*at].0).filter(|it| *it > 0));
                let mut stack: Vec<_> = callers.map(|at| &*names[paths[at].1]).collect();
                stack.reverse();
                let counts =
                    [before, after].map(|count| format!(" {}", (count * 1e6).round() / 1e6));
                lines.extend([
                    &stack.join(";"),
                    &counts[usize::from(!self.has_sides)..].concat(),
                    "\n",
                ]);
            }
        }
        lines
    }

    /// Gzipped pprof, with the sample types `before`, `after` and `delta`, which is the default.
    pub fn write_pprof(&self, out: impl std::io::Write) -> std::io::Result<()> {
        let mut profile = Profile::new(Format::PPROF);
        let names = if self.has_sides {
            &["before", "after", "delta"][..]
        } else {
            &[self.metric]
        };
        let metric = |name: &str| Metric {
            name: printable(name),
            unit: self.unit,
            counting: Counting::Unknown,
        };
        let metrics: Vec<_> = names
            .iter()
            .map(|name| profile.add_metric(metric(name)))
            .collect();
        profile.default_metric = metrics[metrics.len() - 1];
        let (thread, mut stacks) = (profile.add_thread(Thread::default()), vec![None]);
        for &TreePath(parent, name, before, after, _) in &self.tree.paths[1..] {
            let function = Some(profile.tree.add_text(&printable(&self.tree.names[name])));
            let frame = profile.tree.add_frame(Frame {
                function,
                ..Frame::default()
            });
            let stack = profile.tree.push(stacks[parent], frame);
            stacks.push(Some(stack));
            let values = metrics
                .iter()
                .zip([before, after, after.round() - before.round()]);
            for (metric, value) in values.filter(|(_, value)| *value != 0.0) {
                profile.add_sample(*metric, thread, stack, Weight::one(value));
            }
        }
        hotdiff_profile::write_pprof(&profile, out)
    }
}
